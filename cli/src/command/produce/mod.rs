//! `pollka produce`: one loop that waits on the input and the producer together.

mod input;
mod source;
mod spooled;
mod tally;
mod template;

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use pollka::{Producer, Record};

pub use self::source::Numbering;
use self::source::{Pause, Source};
use self::spooled::Spooled;
use self::tally::Tally;
pub use self::template::OwnedHeader;
use crate::command::console::Console;
use crate::command::progress::Progress;
use crate::command::spool::Sender;
use crate::command::startup::{FirstContact, chosen_partition};
use crate::command::{args, settings, signals};

pub fn run(args: &args::Produce) -> Result<()> {
    signals::pass_on(produce(args))
}

fn produce(args: &args::Produce) -> Result<()> {
    let mut config = settings::config(&args.client)?;
    if let Some(codec) = &args.compression {
        config.set("compression.type", codec)?;
    }
    let mut producer = Producer::new(config)?;
    let topic = producer.topic(&args.topic)?;
    let mut blank = Record::to(topic);
    blank.partition = Some(args.partition).filter(|&partition| partition >= 0);
    let source = Source::open(args, blank, producer.plan().max_batch_bytes())?;
    let console = Console::new(&args.client);
    console.detail(producer.plan());
    let progress = Progress::new(&args.client, !source.is_typed());

    if producer.spool().is_some() {
        signals::catch()?;
        let sender = Sender::new(producer, console, progress, source.numbering.clone());
        return Spooled { args, source, sender }.run();
    }
    ensure!(args.wait.is_none(), "--wait needs a spool: set spool.directory and spool.max.bytes");

    // Nothing is taken from the input until there is somewhere to send it.
    let partitions = producer.partition_count(topic, args.client.timeout_ms)?;
    chosen_partition(&args.topic, args.partition, partitions)?;
    signals::catch()?;

    let tally = Tally::new(source.numbering.clone());
    Upload { args, console, progress, source, producer, tally }.run()
}

struct Upload<'a> {
    args: &'a args::Produce,
    console: Console,
    progress: Progress,
    source: Source<'a>,
    producer: Producer,
    tally: Tally,
}

impl Upload<'_> {
    fn run(mut self) -> Result<()> {
        let sent = self.send_all();
        let extent = match self.source.lines() {
            0 => "nothing was sent".into(),
            last => format!("nothing after {} was sent", self.source.numbering.name(last)),
        };
        let Err(error) = sent else {
            if signals::has_come() {
                self.console.note(format_args!("stopped by a signal: {}; {extent}", self.tally));
            } else {
                self.console.detail(&self.tally);
            }
            return Ok(());
        };
        // Records in flight get a moment to settle, so that the tally is exact. It counts the rest as failed.
        let grace_ms = if self.tally.cause().is_some() { self.args.client.timeout_ms } else { 0 };
        _ = self.producer.close(grace_ms, |report| self.tally.count(report));
        bail!("{error:#}\n{}; {extent}", self.tally)
    }

    fn send_all(&mut self) -> Result<()> {
        let mut contact = FirstContact::new(self.args.client.timeout_ms);
        // Bad input ends the reading, and becomes the result once the lines before it are stored.
        let mut ending = None;
        let (mut is_readable, mut give_up_at) = (false, None);
        loop {
            let mut needs_input = false;
            if ending.is_none() {
                match self.source.offer(is_readable, |record| self.producer.produce(record)) {
                    Ok(Pause::NeedsInput) => needs_input = true,
                    Ok(Pause::Full(_)) => {}
                    Ok(Pause::End) => ending = Some(Ok(())),
                    Err(error) => {
                        self.tally.note_failed(self.source.lines() + 1);
                        ending = Some(Err(error.context(self.source.next_name())));
                    }
                }
            }
            if let Some(result) = ending.take_if(|_| self.producer.queued_records() == 0) {
                return result;
            }
            if ending.is_some() {
                self.producer.end_linger();
            }
            self.console.events(|| self.producer.next_event());
            self.progress.show(self.tally.delivered(), "sent", || {
                self.source.percent().map(|percent| format!(", {percent}% of the file")).unwrap_or_default()
            });

            let wait_ms = contact.check(|| self.producer.obstacle())?.min(self.progress.wait_ms());
            let input = needs_input.then(|| self.source.watch());
            is_readable = signals::wait(input, self.producer.watch(), wait_ms)?;
            if self.producer.poll(0, |report| self.tally.count(report))? > 0 {
                contact.made();
                give_up_at = None;
            }
            if let Some((line, outcome)) = self.tally.cause() {
                bail!("topic {}: {}: {outcome}", self.args.topic, self.source.numbering.name(line));
            }
            if signals::has_come() {
                self.check_patience(&mut give_up_at)?;
            }
        }
    }

    /// After a signal, an outage is waited out for `-m` rather than for the delivery timeout.
    fn check_patience(&self, give_up_at: &mut Option<Instant>) -> Result<()> {
        let patience = Duration::from_millis(self.args.client.timeout_ms.into());
        if Instant::now() >= *give_up_at.get_or_insert_with(|| Instant::now() + patience)
            && let Some(obstacle) = self.producer.obstacle()
        {
            bail!("cannot send what was queued when the signal came: {}", obstacle.after_timeout());
        }
        Ok(())
    }
}
