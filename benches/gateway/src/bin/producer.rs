//! The minimal producer that `scripts/size` measures. It stores one record, or says why not.

use std::hint::black_box;

use pollka::{Config, Error, Producer, Record};

fn main() {
    // Hidden from the optimizer, which would drop what these constants do not need, such as name lookup.
    let (brokers, topic, value) = black_box(("localhost:9092", "readings", "41.5"));
    store(brokers, topic, value).unwrap_or_else(|error| panic!("{error}"));
}

fn store(brokers: &str, topic: &str, value: &str) -> Result<(), Error> {
    let mut producer = Producer::new(Config::new(brokers))?;
    let topic = producer.topic(topic)?;
    producer.produce(Record::to(topic).value(value))?;
    producer.close(30_000, |report| assert!(report.outcome.failure().is_none(), "{}", report.outcome))
}
