//! `adb-kafka-producer`: each row of standard input becomes one message.

mod input;
mod message;

use std::num::NonZeroU32;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, iter};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::Parser;
use pollka::{Config, ProduceError, Producer, Record, Topic};

use self::input::{Input, Next};
use self::message::Messages;
use super::columns::Columns;
use super::flags::{self, Common};
use super::greenplum::{Direction, Process, Segment, Table, error_pipe};
use super::log::Log;
use crate::{deadline, properties};

const NAME: &str = "adb-kafka-producer";
/// A topic that the cluster creates on first use appears within this time.
const TOPIC_WAIT_MS: u32 = 5_000;

/// Sends the rows of a writable external table to Kafka. Flags take one dash or two
#[derive(Parser)]
#[command(name = NAME, version)]
struct Args {
    /// The most rows in a batch
    #[arg(long, value_name = "ROWS", default_value = "5000")]
    batch: NonZeroU32,

    /// How long to rest between batches; a bare number is milliseconds
    #[arg(long = "pause", value_name = "TIME", default_value = "0", value_parser = flags::milliseconds)]
    pause_ms: u32,

    #[command(flatten)]
    common: Common,
}

pub fn main() -> ExitCode {
    let args: Args = flags::parse();
    Log::around(NAME, args.common.verbose, error_pipe::open(), |log| run(&args, log))
}

fn run(args: &Args, log: &mut Log) -> Result<()> {
    let name = args.common.topic()?;
    let columns = Columns::new(&args.common.columns, find_table(args, log)?.as_ref(), 0)?;
    let timeout_ms = args.common.broker_timeout_ms;
    let defaults = Config::new("localhost:9092")
        .client_id(NAME)
        .batch_records(args.batch.get())
        .topic_wait_ms(TOPIC_WAIT_MS)
        .delivery_timeout_ms(timeout_ms.max(1));
    let config = args.common.config(defaults, log)?;
    for (name, is_refused) in [
        ("acks=0", properties::value(&config, "acks") == "0"),
        ("a spool", !properties::value(&config, "spool.directory").is_empty()),
    ] {
        ensure!(!is_refused, "{name} cannot be used: success must mean that Kafka has every row");
    }
    let mut producer = Producer::new(config)?;
    let topic = producer.topic(name)?;
    producer.partition_count(topic, timeout_ms)?;

    // Greenplum writes no byte order mark, so there it is part of the first value.
    let dialect = columns.dialect.clone();
    let input = Input::open(dialect, producer.plan().max_batch_bytes(), env::var_os("GP_XID").is_none())?;
    let messages = Messages::new(columns);
    let mut upload =
        Upload { args, producer, topic, input, messages, rows: 0, stored: 0, next_batch: NextBatch::Open };
    let sent = upload.send_all(log);
    let summary = format!("rows acknowledged in topic {name}: {} of {} sent", upload.stored, upload.rows);
    sent.map(|()| log.detail(&summary)).map_err(|error| anyhow!("{error:#}\n{summary}"))
}

/// Rows that were cut by the wrong format would become wrong messages, so the format is never guessed.
fn find_table(args: &Args, log: &mut Log) -> Result<Option<Table>> {
    let Some(process) = Process::from_environment()? else { return Ok(None) };
    let (topic, has_format) = (args.common.topic()?, args.common.columns.dialect.has_format());
    let find = || {
        let mut segment = Segment::connect(&process)?;
        let query = segment.query()?;
        segment.table(Direction::Writable, &query, topic, has_format)
    };
    match find() {
        Err(error) if has_format => {
            log.detail(format_args!("going by the flags alone: {error:#}"));
            Ok(None)
        }
        found => found.context("the table's format is unknown, unless you give -format"),
    }
}

struct Upload<'a> {
    args: &'a Args,
    producer: Producer,
    topic: Topic,
    input: Input,
    messages: Messages,
    /// How many rows the producer has accepted.
    rows: u64,
    stored: u64,
    next_batch: NextBatch,
}

#[derive(Clone, Copy)]
enum NextBatch {
    Open,
    AfterAcknowledgement,
    At(Instant),
}

/// Why no more rows can be queued for now.
enum Wait {
    Input,
    Broker,
    Pause(Instant),
    End,
}

impl Upload<'_> {
    fn send_all(&mut self, log: &mut Log) -> Result<()> {
        // A bad row ends the reading, and becomes the result once the rows before it are stored.
        let mut result = Ok(());
        loop {
            let mut wait = Wait::End;
            if result.is_ok() {
                result = self
                    .queue_rows()
                    .map(|next| wait = next)
                    .with_context(|| format!("row {}", self.rows + 1));
            }
            let (input, wait_ms) = match wait {
                Wait::Input => (Some(self.input.watch()), u32::MAX),
                Wait::Broker => (None, u32::MAX),
                Wait::Pause(due) => (None, deadline::wait_ms(due)),
                Wait::End if self.producer.queued_records() == 0 => return result,
                Wait::End => {
                    self.producer.end_linger();
                    (None, u32::MAX)
                }
            };
            let [is_readable, _] = pollka::wait([input, Some(self.producer.watch())], wait_ms)?;
            self.take_reports(log)?;
            if is_readable {
                result = self.input.fill();
            }
        }
    }

    fn queue_rows(&mut self) -> Result<Wait> {
        let pause = Duration::from_millis(self.args.pause_ms.into());
        loop {
            let row = match self.input.peek()? {
                Next::Row(row) => row,
                Next::NeedsMore => return Ok(Wait::Input),
                Next::End => return Ok(Wait::End),
            };
            match self.next_batch {
                NextBatch::Open => {}
                NextBatch::AfterAcknowledgement if self.producer.queued_records() > 0 => {
                    return Ok(Wait::Broker);
                }
                NextBatch::AfterAcknowledgement => {
                    self.next_batch = NextBatch::At(Instant::now() + pause);
                    continue;
                }
                NextBatch::At(due) if Instant::now() < due => return Ok(Wait::Pause(due)),
                NextBatch::At(_) => self.next_batch = NextBatch::Open,
            }
            let message = self.messages.of(row)?;
            let mut record = Record::to(self.topic).token(self.rows + 1);
            if let Some(key) = &message.key {
                record = record.key(key);
            }
            if let Some(value) = &message.value {
                record = record.value(value);
            }
            match self.producer.produce(record) {
                Err(ProduceError::QueueFull) => return Ok(Wait::Broker),
                accepted => accepted?,
            }
            self.input.advance();
            self.rows += 1;
            if !pause.is_zero() && self.rows.is_multiple_of(self.args.batch.get().into()) {
                self.producer.end_linger();
                self.next_batch = NextBatch::AfterAcknowledgement;
            }
        }
    }

    fn take_reports(&mut self, log: &mut Log) -> Result<()> {
        let mut failed = None;
        self.producer.poll(0, |report| match report.outcome.failure() {
            Some(_) => _ = failed.get_or_insert((report.token, report.outcome)),
            None => self.stored += 1,
        })?;
        iter::from_fn(|| self.producer.next_event()).for_each(|event| log.event(&event));
        let Some((row, outcome)) = failed else { return Ok(()) };
        bail!("row {row}: {outcome}")
    }
}
