//! From the spool into the producer's queue, and from its reports back to the spool's head.

use super::log::Found;
use super::state::{Mark, WINDOW_RECORDS};
use super::{Spool, disk_error};
use crate::error::{Error, ErrorKind, ProduceError, SpoolError};
use crate::producer::{Producer, Report};
use crate::record::Record;
use crate::status::Event;
use crate::time::Now;

/// The most that one turn reads.
const TURN_BYTES: u64 = 1 << 20;

/// A record that has gone into the queue, where its token is its place among the tickets.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ticket {
    pub mark: Mark,
    token: u64,
    pub is_reported: bool,
}

impl Spool {
    /// Whether [`feed`](Self::feed) has something to do now.
    pub(super) fn can_feed(&self, queued_records: u64) -> bool {
        let span = self.tickets.front().map_or(0, |oldest| self.next.number - oldest.mark.number);
        let has_place = self.tickets.len() < self.tickets.capacity() && span < WINDOW_RECORDS as u64;
        let has_work = if self.is_rewinding { queued_records == 0 } else { !self.is_all_read() };
        has_work && (has_place || self.is_rewinding) && !self.is_refused
    }

    pub(super) fn is_all_read(&self) -> bool {
        self.next.position >= self.log.end.position && self.next.number >= self.log.end.number
    }

    /// Moves records into the queue until it is full.
    pub(super) fn feed(&mut self, producer: &mut Producer, now: Now) -> Result<(), Error> {
        self.is_refused = false;
        if self.is_rewinding && producer.queued_records() == 0 {
            self.note_progress();
            self.state.dropped_records += self.doomed_records();
            self.tickets.clear();
            self.damage_from = None;
            (self.next, self.is_rewinding) = (self.state.head, false);
        }
        let until = self.next.position + TURN_BYTES;
        while !self.is_rewinding && self.can_feed(0) && self.next.position < until {
            self.feed_one(producer, now).inspect_err(|_| self.is_refused = true)?;
        }
        // A missing topic or ACL may be mended. It is final only when it holds up another topic.
        producer.set_patience(self.head().number >= self.state.one_topic_since);
        Ok(())
    }

    fn feed_one(&mut self, producer: &mut Producer, now: Now) -> Result<(), Error> {
        let (position, numbers) = (self.next.position, self.next.number..self.log.end.number);
        if position >= self.log.end.position {
            // The state counts records for which it has no bytes. They would wait for ever.
            self.pass_damage(producer, 0);
            return Ok(());
        }
        let (frame, len) = match self.log.find(position).map_err(disk_error)? {
            Found::Frame { frame, len } if numbers.contains(&frame.number) => (frame, len),
            Found::TooLarge { len } => return Err(SpoolError::RecordTooLarge { size_bytes: len }.into()),
            Found::Frame { len, .. } | Found::Damage { len } => {
                self.pass_damage(producer, len);
                return Ok(());
            }
        };
        let mark = Mark { position, number: frame.number };
        if !self.state.is_reported(frame.number) {
            let topic = match self.last_topic.filter(|&topic| producer.topic_name(topic) == Some(frame.topic))
            {
                Some(topic) => topic,
                None => match producer.topic(frame.topic) {
                    Err(error) if error.kind() == ErrorKind::InvalidArgument => {
                        self.pass_damage(producer, len);
                        return Ok(());
                    }
                    topic => *self.last_topic.insert(topic?),
                },
            };
            let record =
                Record { topic, token: self.first_ticket + self.tickets.len() as u64, ..frame.record };
            if let Some(own_tokens) = &self.own_tokens {
                own_tokens.note(record.token, frame.record.token);
            }
            // A refusal moves keyless records on to another partition, which may have room.
            match producer
                .replay(record, crate::producer::Origin::Caller, 0, now)
                .or_else(|_| producer.replay(record, crate::producer::Origin::Caller, 0, now))
            {
                Ok(()) => {
                    self.tickets.push_back(Ticket { mark, token: frame.record.token, is_reported: false })
                }
                Err(ProduceError::QueueFull) => {
                    self.is_refused = true;
                    return Ok(());
                }
                Err(_) => return Err(SpoolError::RecordTooLarge { size_bytes: len }.into()),
            }
        }
        self.end_damage(producer, mark);
        self.next = Mark { position: position + len, number: mark.number + 1 };
        Ok(())
    }

    fn pass_damage(&mut self, producer: &mut Producer, len: u64) {
        self.damage_from.get_or_insert(self.next.position);
        self.next.position += len;
        if self.next.position >= self.log.end.position {
            self.end_damage(producer, self.log.end);
            self.next = self.log.end;
        }
    }

    /// Counts and reports what lay between the start of the damage and the sound record at `mark`.
    fn end_damage(&mut self, producer: &mut Producer, mark: Mark) {
        let Some(from) = self.damage_from.take().filter(|&from| from >= self.state.counted_until) else {
            return;
        };
        let records =
            mark.number - self.next.number - self.state.count_reported(self.next.number..mark.number);
        self.state.lost_records += records;
        self.state.counted_until = mark.position;
        let error = Error::from(SpoolError::Damaged { records, bytes: mark.position - from });
        let status = &mut producer.cluster().shared.status;
        status.raise(Event::Error(error.with_detail(format_args!("from record {} on", self.next.number))));
        status.needs_attention = true;
    }

    /// Gives a report its record's own token, and lets the spool forget the record.
    pub fn settle<'a>(&mut self, mut report: Report<'a>) -> Report<'a> {
        let Some(ticket) = self.tickets.get_mut(report.token.wrapping_sub(self.first_ticket) as usize) else {
            return report;
        };
        (ticket.is_reported, report.token) = (true, ticket.token);
        report.record.iter_mut().for_each(|record| record.token = ticket.token);
        while self.tickets.pop_front_if(|oldest| oldest.is_reported).is_some() {
            self.first_ticket += 1;
        }
        (self.is_refused, self.has_reports_to_sync) = (false, true);
        report
    }

    /// Has everything that was in the queue read again, once the queue is empty.
    pub fn rewind(&mut self) {
        (self.is_rewinding, self.is_refused) = (true, false);
    }

    /// In front of the oldest record that the files must keep.
    pub(super) fn head(&self) -> Mark {
        let floor = self.state.head.position;
        let first_kept = self.tickets.partition_point(|ticket| ticket.mark.position < floor);
        let oldest =
            self.tickets.range(first_kept..).find(|ticket| !ticket.is_reported).map(|ticket| ticket.mark);
        oldest.unwrap_or(Mark {
            position: self.damage_from.unwrap_or(self.next.position).max(floor),
            ..self.next
        })
    }

    /// Brings the state's head and its bitmap up to date.
    pub(super) fn note_progress(&mut self) {
        self.state.advance_head(self.head());
        for ticket in self.tickets.iter().filter(|ticket| ticket.is_reported) {
            self.state.mark_reported(ticket.mark.number);
        }
    }
}
