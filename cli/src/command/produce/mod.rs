//! `pollka produce`.
//!
//! `source` cuts the `input` into lines and makes each a record by the `template`. It offers them to the loop
//! of `direct`, whose reports go to the `tally`, or to that of `spooled`. With a `transactional.id`, the
//! first of those runs inside one `transaction`.

mod direct;
mod input;
mod source;
mod spooled;
mod tally;
mod template;
mod transaction;

use anyhow::{Result, ensure};
use pollka::{Producer, Record};

use self::source::Source;
use self::transaction::Transaction;
use crate::command::console::Console;
use crate::command::progress::Progress;
use crate::command::startup::{chosen_partition, patiently};
use crate::command::{args, settings};
use crate::signals;

pub fn run(args: &args::Produce) -> Result<()> {
    signals::pass_on(produce(args))
}

fn produce(args: &args::Produce) -> Result<()> {
    let mut config = settings::config(&args.client)?;
    if let Some(codec) = &args.compression {
        config.set("compression.type", codec)?;
    }
    let transaction = Transaction::configured(&config)?;
    let mut producer = Producer::new(config)?;
    // Only -J gives timestamps, and a copy must keep whatever its topic held.
    producer.allow_negative_timestamps();
    let topic = producer.topic(&args.topic)?;
    let mut blank = Record::to(topic);
    blank.partition = Some(args.partition).filter(|&partition| partition >= 0);
    let source = Source::open(args, blank, producer.plan().max_batch_bytes())?;
    Console::new(&args.client).detail(producer.plan());
    let progress = Progress::new(&args.client, !source.is_typed());

    if producer.spool().is_some() {
        signals::catch()?;
        return spooled::run(args, producer, source, progress);
    }
    ensure!(args.wait.is_none(), "--wait needs a spool: set spool.directory and spool.max.bytes");

    // Nothing is taken from the input until there is somewhere to send it.
    let partitions =
        patiently(&args.client, &mut producer, |producer, wait_ms| producer.partition_count(topic, wait_ms))?;
    chosen_partition(&args.topic, args.partition, partitions)?;
    if transaction.is_some() {
        transaction::begin(&mut producer, &args.client)?;
    }
    signals::catch()?;
    direct::run(args, producer, source, progress, transaction)
}
