//! Usage: rust-binding BROKERS TOPIC. With rust-rdkafka, it creates the topic and copies a message in a transaction.

use std::error::Error;
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{Consumer, ConsumerContext, StreamConsumer};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, Statistics};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(60);

/// Keeps the statistics, which the binding hands over only if it can parse them.
#[derive(Default)]
struct Figures(std::sync::Mutex<Option<Statistics>>);

impl ClientContext for Figures {
    fn stats(&self, statistics: Statistics) {
        *self.0.lock().unwrap() = Some(statistics);
    }
}

impl ConsumerContext for Figures {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, brokers, topic] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give BROKERS TOPIC".into());
    };
    let config = ClientConfig::new().set("bootstrap.servers", brokers).clone();
    let admin: AdminClient<DefaultClientContext> = config.create()?;
    let new_topic = NewTopic::new(topic, 1, TopicReplication::Fixed(1));
    assert!(admin.create_topics([&new_topic], &AdminOptions::new()).await?[0].is_ok());

    let producer: FutureProducer = config.clone().set("transactional.id", topic).create()?;
    let consumer: StreamConsumer<Figures> = config
        .clone()
        .set("group.id", topic)
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.commit", "false")
        .set("statistics.interval.ms", "20")
        .create_with_context(Figures::default())?;
    producer.init_transactions(PATIENCE)?;
    let mut value = String::from("copy");
    for round in 0..2 {
        producer.begin_transaction()?;
        producer
            .send(FutureRecord::<(), _>::to(topic).payload(&value), PATIENCE)
            .await
            .map_err(|failed| failed.0)?;
        match round {
            0 => consumer.subscribe(&[topic])?,
            _ => producer.send_offsets_to_transaction(
                &consumer.position()?,
                &consumer.group_metadata().unwrap(),
                PATIENCE,
            )?,
        }
        producer.commit_transaction(PATIENCE)?;
        let message = timeout(PATIENCE, consumer.recv()).await??;
        value = format!("{} again", message.payload_view::<str>().unwrap()?);
    }
    assert_eq!(value, "copy again again");
    assert!(matches!(consumer.committed(PATIENCE)?.elements()[0].offset(), Offset::Offset(1 | 2)));
    assert!(timeout(Duration::from_millis(300), consumer.recv()).await.is_err());
    assert!(
        consumer
            .context()
            .0
            .lock()
            .unwrap()
            .as_ref()
            .is_some_and(|figures| figures.topics.contains_key(topic))
    );
    assert!(admin.delete_topics(&[topic], &AdminOptions::new()).await?[0].is_ok());
    println!("rust-rdkafka ran on {}", rdkafka::util::get_rdkafka_version().1);
    Ok(())
}
