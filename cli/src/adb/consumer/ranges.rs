//! Writing known ranges of partitions as rows, with no group.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result};
use pollka::{Batch, Consumer, ErrorKind, Event, Offset};

use super::rows::Rows;
use super::{Source, check_signals, pipe};
use crate::adb::log::Log;
use crate::pipe::Pipe;

/// The least that TCP carries in a full segment.
const SEGMENT_BYTES: u64 = 536;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Range {
    pub partition: i32,
    pub start: i64,
    pub end: i64,
    /// It ends early after this many rows. Offsets would not do, since compaction leaves gaps in them.
    pub max_rows: Option<u64>,
}

/// Divides `max_rows` evenly, and gives what a short range leaves to the longer ones.
pub fn limit(ranges: &mut [Range], mut max_rows: u64) {
    let mut by_length: Vec<&mut Range> = ranges.iter_mut().collect();
    by_length.sort_by_key(|range| range.end - range.start);
    for (left, range) in (1..=by_length.len() as u64).rev().zip(by_length) {
        let share = (max_rows / left).min((range.end - range.start) as u64);
        max_rows -= share;
        range.max_rows = Some(share);
        if share == 0 {
            range.end = range.start;
        }
    }
}

pub struct Reader<'a> {
    source: &'a Source<'a>,
    pub consumer: Consumer,
    pub pipe: Pipe,
    pub log: &'a mut Log,
    rows: Rows<'a>,
    /// Whether the end marker has been written, and still lacks its line end.
    is_marker_open: bool,
}

/// A range that is being read.
struct Progress {
    position: i64,
    end: i64,
    rows_left: u64,
    /// Whether it has had a row, or an invalid message that other flags might make one.
    has_data: bool,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a Source<'a>, rows: Rows<'a>, log: &'a mut Log) -> Result<Self> {
        let mut pipe = Pipe::open()?;
        rows.put_header(pipe.buffer());
        Ok(Self { source, consumer: source.consumer()?, pipe, log, rows, is_marker_open: false })
    }

    /// Writes the ranges, and moves the end of each to where `max_rows` stopped it.
    ///
    /// If a range had only tombstones, markers of transactions and messages of `-skip`, its start moves to its end.
    pub fn read(&mut self, ranges: &mut [Range]) -> Result<()> {
        let (topic, mut open) = (self.source.topic, BTreeMap::new());
        for range in ranges.iter().filter(|range| range.start < range.end) {
            self.log.detail(format_args!(
                "partition {}: reading {} to {}",
                range.partition, range.start, range.end
            ));
            self.consumer.assign(topic, range.partition, Offset::At(range.start))?;
            let rows_left = range.max_rows.unwrap_or(u64::MAX);
            open.insert(
                range.partition,
                Progress { position: range.start, end: range.end, rows_left, has_data: false },
            );
        }
        let (mut finished, mut moved_at, mut trouble) = (BTreeMap::new(), Instant::now(), None);
        while !open.is_empty() {
            if let Some(batch) = self.consumer.next_batch()? {
                if let Some(progress) = open.get_mut(&batch.partition()) {
                    self.write(&batch, progress)?;
                }
                continue;
            }
            // Positions also pass the markers of transactions, for which no batch comes.
            for (&partition, progress) in &mut open {
                let position = self.consumer.position(topic, partition).unwrap_or(progress.position);
                if position != progress.position {
                    progress.position = position;
                    moved_at = Instant::now();
                }
            }
            for (partition, progress) in open.extract_if(.., |_, progress| progress.position >= progress.end)
            {
                self.consumer.pause(topic, partition)?;
                finished.insert(partition, progress);
            }
            if self.pipe.has_unwritten() {
                pipe::flush(&mut self.pipe, &mut self.consumer)?;
                moved_at = Instant::now();
            }
            self.take_events(&mut trouble);
            if moved_at.elapsed() > self.source.broker_timeout() {
                let cause = self.consumer.obstacle().or(trouble).unwrap_or(ErrorKind::NoAnswer.into());
                return Err(cause.after_timeout()).with_context(|| format!("cannot read topic {topic}"));
            }
            if !open.is_empty() {
                let received_bytes = self.consumer.stats().bytes_received;
                pipe::wait_for_batches(&self.pipe, &mut self.consumer)?;
                // On a slow link one batch can take longer than the timeout. Empty answers are far smaller.
                if self.consumer.stats().bytes_received >= received_bytes + SEGMENT_BYTES {
                    moved_at = Instant::now();
                }
            }
        }
        for range in ranges {
            let Some(progress) = finished.get(&range.partition) else { continue };
            range.end = progress.end;
            if !progress.has_data {
                range.start = range.end;
            }
        }
        Ok(())
    }

    fn write(&mut self, batch: &Batch, progress: &mut Progress) -> Result<()> {
        check_signals()?;
        let counts_before = (self.rows.count, self.rows.invalid_count);
        for record in batch {
            if record.offset >= progress.end {
                break;
            }
            let rows_before = self.rows.count;
            self.rows.put(batch, &record, self.pipe.buffer(), self.log)?;
            progress.rows_left -= self.rows.count - rows_before;
            if progress.rows_left == 0 {
                progress.end = record.offset + 1;
            }
            if self.pipe.is_full() {
                pipe::flush(&mut self.pipe, &mut self.consumer)?;
            }
        }
        progress.has_data |= (self.rows.count, self.rows.invalid_count) != counts_before;
        if batch.next_offset() >= progress.end {
            self.consumer.pause(self.source.topic, batch.partition())?;
        }
        Ok(())
    }

    fn take_events(&mut self, trouble: &mut Option<pollka::Error>) {
        while let Some(event) = self.consumer.next_event() {
            self.log.event(&event);
            match event {
                Event::LinkDown(error) | Event::Error(error) => *trouble = Some(error),
                Event::LinkUp(_) => *trouble = None,
                _ => {}
            }
        }
    }

    /// Returns once the database has taken every row, and where it can be known, found no fault in any.
    ///
    /// The scan then waits for [`Self::release`]. Under a nested loop or in a subquery, Greenplum does not wait
    /// for this process to exit, so whatever must precede the commit has to come between the two.
    pub fn finish(&mut self) -> Result<()> {
        pipe::drain(&mut self.pipe, &mut self.consumer)?;
        // A scan reads again only after it has parsed and passed on every row that it holds.
        self.is_marker_open = self.rows.count > 0 && self.rows.put_end_marker(self.pipe.buffer());
        if self.is_marker_open {
            pipe::drain(&mut self.pipe, &mut self.consumer)?;
        }
        self.log.detail(format_args!("done after {} rows", self.rows.count));
        Ok(())
    }

    /// Lets the scan end. Call it after a failure too, or the marker would be taken for a row.
    pub fn release(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_marker_open) {
            return Ok(());
        }
        self.rows.put_line_end(self.pipe.buffer());
        pipe::flush(&mut self.pipe, &mut self.consumer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_shared_evenly_and_used_in_full() {
        for (lengths, max_rows, expected) in [
            ([100, 100, 100], 100, [33, 33, 34]),
            ([500, 2, 0], 100, [98, 2, 0]),
            ([5, 9, 7], 1, [0, 1, 0]),
            ([1, 2, 3], 100, [1, 2, 3]),
        ] {
            let mut ranges =
                lengths.map(|length| Range { partition: 0, start: 10, end: 10 + length, max_rows: None });
            limit(&mut ranges, max_rows);
            assert_eq!(ranges.map(|range| range.max_rows.unwrap()), expected);
        }
    }
}
