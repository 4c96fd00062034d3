//! Where a query starts and ends in each partition.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use pollka::{Admin, Consumer, ErrorKind, Offset};

use super::ranges::Range;
use super::{Source, check_signals};
use crate::pipe::Pipe;
use crate::{deadline, properties, signals};

const RECHECK: Duration = Duration::from_millis(100);

/// The first offset of each partition, and the last that can be read, by partition.
pub struct Ends(Vec<(i64, i64)>);

impl Ends {
    /// Waits until there is something after `starts`, or until `due`.
    pub fn await_data(
        source: &Source<'_>,
        consumer: &mut Consumer,
        pipe: &Pipe,
        start_of: impl Fn(i32) -> Option<i64>,
        due: Instant,
    ) -> Result<Self> {
        let count = consumer.partition_count(source.topic, source.broker_timeout_ms)? as i32;
        let firsts = look_up(source, consumer, count, Offset::Beginning)?;
        loop {
            let ends =
                Self(firsts.iter().copied().zip(look_up(source, consumer, count, Offset::End)?).collect());
            let has_data = (0..).zip(&ends.0).any(|(partition, &(first, last))| {
                start_of(partition).unwrap_or(if starts_at_end(source) { last } else { first }) != last
            });
            if has_data || Instant::now() >= due {
                return Ok(ends);
            }
            rest(pipe, consumer, RECHECK.min(deadline::left(due)))?;
        }
    }

    /// One range for each partition, from its start if it has one.
    pub fn ranges(
        &self,
        source: &Source<'_>,
        admin: &mut Admin,
        start_of: impl Fn(i32) -> Option<i64>,
    ) -> Result<Vec<Range>> {
        let mut ranges = Vec::new();
        for (partition, &(first, last)) in (0..).zip(&self.0) {
            let reset = if starts_at_end(source) { last } else { first };
            let mut start = start_of(partition).unwrap_or(reset);
            // An offset may lie among the records of an open transaction, or newer ones than `last` knows of.
            let is_past_end = start > last
                && start > admin.watermarks(source.topic, partition, source.broker_timeout_ms)?.high;
            if start < first || is_past_end {
                if !matches!(&*properties::value(&source.config, "auto.offset.reset"), "earliest" | "latest")
                {
                    bail!(
                        "topic {} partition {partition}: offset {start} is out of the range {first} to {last}, \
                         so messages were deleted unread or the topic was made again: \
                         go on with -X auto.offset.reset=earliest",
                        source.topic
                    );
                }
                start = reset;
            }
            ranges.push(Range { partition, start, end: last.max(start), max_rows: None });
        }
        Ok(ranges)
    }
}

/// Sleeps, unless the query ends first.
pub fn rest(pipe: &Pipe, consumer: &mut Consumer, time: Duration) -> Result<()> {
    let due = Instant::now() + time;
    while Instant::now() < due {
        pipe.wait(consumer.watch_io(), signals::alarm(), deadline::wait_ms(due))?;
        check_signals()?;
        consumer.poll_io(0)?;
    }
    Ok(())
}

fn starts_at_end(source: &Source<'_>) -> bool {
    properties::value(&source.config, "auto.offset.reset") == "latest"
}

/// The consumer asks each broker once for all of its partitions, and heeds `isolation.level`.
fn look_up(source: &Source<'_>, consumer: &mut Consumer, count: i32, offset: Offset) -> Result<Vec<i64>> {
    let (topic, mut offsets) = (source.topic, Vec::new());
    for partition in 0..count {
        consumer.assign(topic, partition, offset)?;
        consumer.pause(topic, partition)?;
    }
    let mut due = Instant::now() + source.broker_timeout();
    while offsets.len() < count as usize {
        if let Some(position) = consumer.position(topic, offsets.len() as i32) {
            offsets.push(position);
            due = Instant::now() + source.broker_timeout();
            continue;
        }
        // Every partition is paused, so this gives only errors.
        consumer.next_batch()?;
        if Instant::now() >= due {
            let cause = consumer.obstacle().unwrap_or(ErrorKind::NoAnswer.into());
            return Err(cause.after_timeout()).with_context(|| format!("cannot read topic {topic}"));
        }
        signals::wait(None, consumer.watch(), deadline::wait_ms(due))?;
        check_signals()?;
        consumer.poll_io(0)?;
    }
    Ok(offsets)
}
