//! Copies a topic's records to another in upper case, exactly once, however often it is killed.
//!
//! ```text
//! cargo run --example exactly_once -- BROKERS INPUT OUTPUT GROUP TRANSACTIONAL_ID [NAME=VALUE...]
//! ```
//!
//! Each transaction holds some results and the offsets of the records that they came from. The output needs as many
//! partitions as the input. It exits when it is fenced, and is meant to run under a supervisor.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use pollka::{Batch, Config, Consumer, Error, ProduceError, Producer, Record, Topic};

/// How long a transaction takes records. Consumers see its results that much later.
const TRANSACTION_TIME: Duration = Duration::from_millis(100);
const WAIT_MS: u32 = 1_000;

struct Pipeline {
    consumer: Consumer,
    producer: Producer,
    output: Topic,
    value: Vec<u8>,
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, input, output, group, id, properties @ ..] = &arguments[..] else {
        eprintln!("usage: exactly_once BROKERS INPUT OUTPUT GROUP TRANSACTIONAL_ID [NAME=VALUE...]");
        return ExitCode::from(2);
    };
    let config = Config::new(brokers).group_id(group).auto_commit(false).transactional_id(id);
    let Err(error) = run(config, properties, input, output);
    eprintln!("exactly_once: {error}");
    ExitCode::FAILURE
}

fn run(
    mut config: Config,
    properties: &[String],
    input: &str,
    output: &str,
) -> Result<std::convert::Infallible, Error> {
    for property in properties {
        let (name, value) = property.split_once('=').unwrap_or((property, ""));
        config.set(name, value)?;
    }
    let mut producer = Producer::new(config.clone())?;
    let mut pipeline = Pipeline {
        output: producer.topic(output)?,
        consumer: Consumer::new(config)?,
        producer,
        value: Vec::new(),
    };
    pipeline.wait_for(|producer| producer.init_transactions(WAIT_MS))?;
    pipeline.consumer.subscribe(&[input])?;
    loop {
        let Some(batch) = pipeline.consumer.poll(WAIT_MS)? else { continue };
        pipeline.producer.begin_transaction()?;
        match pipeline.transact(batch) {
            Err(error) if error.is_abortable() => {
                eprintln!("exactly_once: {error}");
                pipeline.wait_for(|producer| producer.abort_transaction(WAIT_MS, |_| {}))?;
                pipeline.consumer.rewind()?;
                // The cause may last, as a missing ACL does.
                pipeline.consumer.poll_io(WAIT_MS)?;
            }
            committed => committed?,
        }
    }
}

impl Pipeline {
    /// Transforms `first` and whatever follows it at once, and commits.
    fn transact(&mut self, first: Batch) -> Result<(), Error> {
        let until = Instant::now() + TRANSACTION_TIME;
        let mut next = Some(first);
        while let Some(batch) = next {
            self.transform(&batch)?;
            self.producer.send_offsets(&self.consumer, &batch)?;
            drop(batch);
            next = if Instant::now() < until { self.consumer.poll(0)? } else { None };
        }
        self.wait_for(|producer| producer.commit_transaction(WAIT_MS, |_| {}))
    }

    fn transform(&mut self, batch: &Batch) -> Result<(), Error> {
        for input in batch {
            self.value.clear();
            self.value.extend(input.value.unwrap_or_default().iter().map(u8::to_ascii_uppercase));
            let mut record = Record::to(self.output).partition(batch.partition()).value(&self.value);
            record.key = input.key;
            loop {
                match self.producer.produce(record) {
                    Ok(()) => break,
                    Err(ProduceError::QueueFull) => {
                        self.producer.poll(WAIT_MS, |_| {})?;
                        self.consumer.poll_io(0)?;
                    }
                    // A commit that cannot succeed says why.
                    Err(ProduceError::TransactionFailed) => return self.producer.start_commit(),
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(())
    }

    /// Repeats a call until it ends. The consumer's heartbeats go on meanwhile, so it keeps its partitions.
    fn wait_for(&mut self, mut call: impl FnMut(&mut Producer) -> Result<(), Error>) -> Result<(), Error> {
        loop {
            match call(&mut self.producer) {
                Err(error) if error.timed_out() => self.consumer.poll_io(0)?,
                ended => return ended,
            }
        }
    }
}
