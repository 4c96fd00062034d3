//! `pollka produce`: one loop that waits on the input and the producer together.

mod input;
mod spooled;
mod tally;
mod template;

use anyhow::{Error, Result, anyhow, bail, ensure};
use pollka::{ProduceError, Producer, Record, Watch};

use self::input::{Input, Next};
use self::spooled::Spooled;
use self::tally::Tally;
use self::template::Template;
use crate::command::console::Console;
use crate::command::spool::Sender;
use crate::command::startup::{FirstContact, chosen_partition};
use crate::command::{args, settings};

pub fn run(args: &args::Produce) -> Result<()> {
    let template = Template::new(args)?;
    let mut config = settings::config(&args.client)?;
    if let Some(codec) = &args.compression {
        config.set("compression.type", codec)?;
    }
    let mut producer = Producer::new(config)?;
    let max_line_bytes = producer.plan().max_batch_bytes() + template.dropped_bytes();
    let input = Input::open(args.file.as_deref(), &args.delimiter, max_line_bytes)?;
    let console = Console::new(&args.client);
    console.detail(producer.plan());

    let topic = producer.topic(&args.topic)?;
    let mut blank = Record::to(topic);
    if producer.spool().is_some() {
        blank.partition = Some(args.partition).filter(|&partition| partition >= 0);
        return Spooled { args, input, template, blank, sender: Sender::new(producer, console) }.run();
    }
    ensure!(args.wait.is_none(), "--wait needs a spool: set spool.directory and spool.max.bytes");

    // Nothing is taken from the input until there is somewhere to send it.
    let partitions = producer.partition_count(topic, args.client.timeout_ms)?;
    blank.partition = chosen_partition(&args.topic, args.partition, partitions)?;

    Upload { args, console, input, template, blank, producer, lines: 0, tally: Tally::default() }.run()
}

fn too_long(producer: &Producer) -> Error {
    anyhow!(
        "the record is over the limit of {} bytes: raise message.max.bytes, and memory.budget.bytes with it",
        producer.plan().max_batch_bytes()
    )
}

struct Upload<'a> {
    args: &'a args::Produce,
    console: Console,
    input: Input,
    template: Template<'a>,
    /// A record with only its topic and partition.
    blank: Record<'a>,
    producer: Producer,
    /// How many lines the producer has accepted.
    lines: u64,
    tally: Tally,
}

/// Why no more lines can be queued for now.
#[derive(PartialEq)]
enum Pause {
    NeedsInput,
    QueueFull,
    End,
}

impl Upload<'_> {
    fn run(mut self) -> Result<()> {
        let Err(error) = self.send_all() else {
            self.console.detail(&self.tally);
            return Ok(());
        };
        // Records in flight get a moment to settle, so that the tally is exact. It counts the rest as failed.
        let grace_ms = if self.tally.cause().is_some() { self.args.client.timeout_ms } else { 0 };
        _ = self.producer.close(grace_ms, |report| self.tally.count(report));
        bail!("{error:#}\n{}; nothing after line {} was sent", self.tally, self.lines)
    }

    fn send_all(&mut self) -> Result<()> {
        let mut contact = FirstContact::new(self.args.client.timeout_ms);
        // Bad input ends the reading, and becomes the result once the lines before it are stored.
        let mut bad_input = None;
        loop {
            let pause = match bad_input {
                Some(_) => Pause::End,
                None => self.queue_lines().unwrap_or_else(|error| {
                    bad_input = Some(self.refuse_line(error));
                    Pause::End
                }),
            };
            if pause == Pause::End {
                if self.producer.queued_records() == 0 {
                    return bad_input.map_or(Ok(()), Err);
                }
                self.producer.end_linger();
            }
            self.console.events(|| self.producer.next_event());

            let wait_ms = contact.check(|| self.producer.obstacle())?;
            let input = (pause == Pause::NeedsInput).then(|| Watch::readable(&self.input));
            let [is_readable, _] = pollka::wait([input, Some(self.producer.watch())], wait_ms)?;
            if self.producer.poll(0, |report| self.tally.count(report))? > 0 {
                contact.made();
            }
            if let Some((line, outcome)) = self.tally.cause() {
                bail!("topic {}: line {line}: {outcome}", self.args.topic);
            }
            if is_readable && let Err(error) = self.input.fill() {
                bad_input = Some(self.refuse_line(error));
            }
        }
    }

    fn queue_lines(&mut self) -> Result<Pause> {
        while Some(self.lines) != self.args.count {
            let line = match self.input.peek() {
                Next::Line(line) => line,
                Next::NeedsMore => return Ok(Pause::NeedsInput),
                Next::End => break,
                Next::TooLong => return Err(too_long(&self.producer)),
            };
            match self.producer.produce(self.template.fill(self.blank, line).token(self.lines + 1)) {
                Ok(()) => self.lines += 1,
                Err(ProduceError::QueueFull) => return Ok(Pause::QueueFull),
                Err(error) => return Err(anyhow!(error)),
            }
            self.input.advance();
        }
        Ok(Pause::End)
    }

    /// Blames the line after the last that was accepted.
    fn refuse_line(&mut self, error: Error) -> Error {
        self.tally.note_failed(self.lines + 1);
        error.context(format!("line {}", self.lines + 1))
    }
}
