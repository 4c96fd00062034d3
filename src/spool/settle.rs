//! What a report means for the spool. A record leaves only when it is stored, or is given up by a timeout
//! that the application set. After any other failure it is set aside, or stays where it is.

use super::Spool;
use super::chunk::MAX_HEAD_BYTES;
use super::entry::{Entry, PREFIX_BYTES};
use super::moment::Moment;
use super::route::Hold;
use super::tickets::Ticket;
use crate::error::{Error, ErrorKind, SpoolError};
use crate::producer::{Producer, Report};
use crate::record::Record;
use crate::time::Instant;

impl Spool {
    /// Takes the producer's next report, with its record's own token.
    #[inline]
    pub fn next_report<'a>(&mut self, producer: &'a mut Producer) -> Option<Report<'a>> {
        while let Some((place, failure, len)) = producer.next_failure()
            && let Some(ticket) = self.tickets.get(place).filter(|_| !failure.timed_out)
        {
            let needed_bytes = len.map(|len| self.store.size_with(len + MAX_HEAD_BYTES + PREFIX_BYTES));
            let has_room = needed_bytes.is_some_and(|bytes| bytes <= self.limits.aside_bytes);
            if failure.kind != ErrorKind::Purged && has_room && self.health.is_good() {
                break;
            }
            producer.withdraw_next_reports(&mut |place| self.take_back(place));
            if failure.kind != ErrorKind::Purged {
                self.hold(ticket.backlog(), Hold::Refusal, SpoolError::NoRoomAside.into(), producer);
            }
        }
        Some(self.settle(producer.next_report()?))
    }

    /// Gives every report to `on_report`, and returns how many there were.
    #[inline]
    pub fn take_reports(&mut self, producer: &mut Producer, mut on_report: impl FnMut(Report<'_>)) -> usize {
        let mut count = 0;
        loop {
            count += producer.take_plain_reports(|report| on_report(self.settle(report)));
            let Some(report) = self.next_report(producer) else { return count };
            on_report(report);
            count += 1;
        }
    }

    #[inline(always)]
    fn settle<'a>(&mut self, mut report: Report<'a>) -> Report<'a> {
        let (place, failure) = (report.token, report.outcome.failure());
        let Some(ticket) = self.tickets.get(place) else { return report };
        report.token = ticket.token;
        if let Some(record) = &mut report.record {
            record.token = ticket.token;
        }
        let index = ticket.backlog();
        let number = ticket.number(self.store.backlogs[index].tail);
        let is_dropped = number < self.store.backlogs[index].head;
        match (failure, &report.record) {
            (None, _) if self.routes[index].hold == Hold::Refusal => self.clear_hold(index),
            (None, _) => self.routes[index].failures *= u8::from(self.routes[index].hold != Hold::None),
            (Some(failure), Some(record)) if !failure.timed_out && !is_dropped => {
                if let Err(error) = self.set_aside(ticket, record, &report) {
                    self.take_back(place);
                    self.note_refusing(error);
                    return report;
                }
                // The way is clear, or the broker would not have looked at the record.
                self.clear_hold(index);
            }
            (Some(_), _) => {}
        }
        self.release(place, index);
        match (is_dropped, failure) {
            (false, _) => self.store.finish(index, number),
            (true, None) => self.store.dropped_records = self.store.dropped_records.saturating_sub(1),
            (true, Some(_)) => {}
        }
        report
    }

    #[cold]
    fn set_aside(&mut self, ticket: Ticket, record: &Record<'_>, report: &Report<'_>) -> Result<(), Error> {
        #[cfg(feature = "transactions")]
        self.transactions.iter_mut().for_each(|transactions| transactions.note_set_aside());
        let timestamp = Moment { ms: record.timestamp_ms.unwrap_or(-1), is_since_boot: false };
        let entry = Entry {
            token: ticket.token,
            accepted: if ticket.has_timestamp() { Moment::at(self.now.instant) } else { timestamp },
            timestamp_ms: ticket.has_timestamp().then_some(timestamp.ms),
            partition: record.partition.filter(|_| ticket.has_partition()),
            spread: 0,
            checksum: None,
            body_len: record.body_len(),
        };
        self.store.set_aside(ticket.backlog(), &entry, record, report.outcome)
    }

    #[inline]
    fn release(&mut self, place: u64, index: usize) {
        self.tickets.remove(place);
        self.store.backlogs[index].queued -= 1;
        self.has_freed_room = true;
        self.feed_at = Instant::PAST;
    }

    /// Has a record that was in the queue read again.
    pub(super) fn take_back(&mut self, place: u64) {
        let Some(ticket) = self.tickets.get(place) else { return };
        let index = ticket.backlog();
        self.release(place, index);
        let backlog = &mut self.store.backlogs[index];
        self.store.progress.set_queued(index, ticket.number(backlog.tail), false);
        backlog.cursor = backlog.start();
    }

    /// Takes back from the queue all of a topic's records that can safely be sent later instead.
    pub(super) fn withdraw(&mut self, index: usize, producer: &mut Producer) {
        let Some(topic) = self.routes.get(index).and_then(|route| route.topic) else { return };
        let queued = self.store.backlogs[index].queued;
        if queued > 0 {
            producer.withdraw(topic, &mut |place| self.take_back(place));
        }
        if self.store.backlogs[index].queued < queued {
            self.store.progress.tidy(index, self.store.backlogs[index].head);
        }
    }

    /// Keeps the records that a purge has failed, and takes back their reports.
    pub fn withdraw_purged(&mut self, producer: &mut Producer) {
        producer.withdraw_purged(&mut |place| self.take_back(place));
    }
}
