//! Finding a partition's position, checking it after a change of leader, and resetting it.

use super::Reader;
use super::assignment::{Assigned, Key, Offset, Phase, Position};
use crate::cluster::{BrokerId, ConnectionId, Role, Topics, Update};
use crate::config::OffsetReset;
use crate::connection::{Call, ConsumerCall, Owner};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::network::Io;
use crate::status::Event;
use crate::time::Instant;
use crate::wire::Api;
use crate::wire::fields::{list_offsets, offset_for_leader_epoch};
use crate::wire::requests::{self, EARLIEST, LATEST, Query};
use crate::wire::schema::Part;

/// A retriable failure that has come this often in a row is worth an event.
const PERSISTENT_FAILURES: u8 = 8;

/// The next question to ask on the way to a position. Where there are two, the end is asked first
/// and kept in the position, so that a record that arrives in between is not skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lookup {
    /// The beginning, or the position so far if that is later.
    Beginning,
    End {
        back: u64,
    },
    EndThenTime(i64),
    /// The first record at this time, or else the position so far.
    Time(i64),
    /// The group's offset, which its coordinator is asked for.
    Committed,
}

impl Lookup {
    fn timestamp(self) -> Option<i64> {
        Some(match self {
            Self::Beginning => EARLIEST,
            Self::End { .. } | Self::EndThenTime(_) => LATEST,
            Self::Time(time_ms) => time_ms,
            Self::Committed => return None,
        })
    }
}

impl Assigned {
    /// What must be asked before the partition can be fetched.
    pub(super) fn question(&self) -> Option<(Api, i64)> {
        match self.phase {
            // A halted partition asks nothing, because this request may be the one that failed.
            _ if self.is_halted => None,
            Phase::Resolving(lookup) => Some((Api::ListOffsets, lookup.timestamp()?)),
            Phase::Validating => Some((Api::OffsetForLeaderEpoch, self.position.epoch.into())),
            Phase::Fetching => None,
        }
    }
}

impl Reader {
    /// Asks `broker` one kind of question for all of its partitions that have one.
    pub(super) fn ask_offsets(&mut self, broker: BrokerId, api: Api, io: &mut Io<'_>) {
        let Some(connection) = self.cluster.connection_to(broker, Role::Control, io) else { return };
        let now = io.now;
        let query = |assigned: &Assigned, topics: &Topics| {
            let Key { topic, partition } = assigned.key;
            let (route, (asks, value)) = (topics.route(topic, partition), assigned.question()?);
            let is_due = asks == api && route.leader == Some(broker) && now >= assigned.retry_at;
            (is_due && assigned.asked.is_none()).then_some(Query {
                partition,
                leader_epoch: route.epoch,
                value,
            })
        };
        let version = self.cluster.version(connection, api);
        if let Ok(version) = version {
            let call = Call { owner: Owner::Consumer(ConsumerCall::Offsets), api, version, wait_ms: Some(0) };
            let sent = self.cluster.request(connection, call, io, |w, topics| {
                let partitions = self.assignment.partitions.iter();
                let items =
                    partitions.filter_map(|a| Some((topics[a.key.topic].wire_name(), query(a, topics)?)));
                match api {
                    Api::ListOffsets => requests::list_offsets(
                        w,
                        self.fetch.read_committed,
                        self.settings.lookup_timeout_ms,
                        items,
                    ),
                    _ => requests::offset_for_leader_epoch(w, items),
                }
            });
            if sent.is_none() {
                return;
            }
            self.fetchers[broker.index()].is_asking = true;
        }
        for index in 0..self.assignment.partitions.len() {
            let assigned = &mut self.assignment.partitions[index];
            match (query(assigned, &self.cluster.topics), version) {
                (None, _) => {}
                (Some(query), Ok(_)) => {
                    assigned.asked = Some(broker);
                    assigned.checked_epoch = query.leader_epoch;
                }
                // A broker without OffsetForLeaderEpoch (KIP-320) gives no epochs to validate.
                (Some(query), Err(_)) if api == Api::OffsetForLeaderEpoch => {
                    assigned.phase = Phase::Fetching;
                    assigned.checked_epoch = query.leader_epoch;
                    self.cluster.wake();
                }
                (Some(_), Err(kind)) => self.assignment.halt(index, kind),
            }
        }
    }

    pub(super) fn receive_offsets(&mut self, connection: ConnectionId, update: Update, now: Instant) {
        match update {
            Update::Part(request, Part::Partition) => self.take_offset(connection, request.call.api, now),
            Update::Done(_) | Update::Lost(_) => self.end_offsets(self.cluster.broker_of(connection), now),
            _ => {}
        }
    }

    /// Takes one partition's answer.
    fn take_offset(&mut self, connection: ConnectionId, api: Api, now: Instant) {
        let Some(index) = self.replied_partition(connection) else { return };
        let fields = self.cluster.fields(connection);
        let (offset, epoch) = match api {
            Api::ListOffsets => (list_offsets::OFFSET, list_offsets::LEADER_EPOCH),
            _ => (offset_for_leader_epoch::END_OFFSET, offset_for_leader_epoch::LEADER_EPOCH),
        };
        let (offset, epoch, error) = (fields.get(offset), fields.get(epoch), fields.error());
        let assigned = &mut self.assignment.partitions[index];
        if assigned.asked.take_if(|broker| *broker == self.cluster.broker_of(connection)).is_none() {
            return;
        }
        let so_far = assigned.position;
        let (position, next) = match (assigned.phase, error) {
            // Before Kafka 2.3 this needs an ACL that consumers lack, and they must still be able to read.
            (Phase::Validating, Some(ErrorCode::CLUSTER_AUTHORIZATION_FAILED)) => (so_far, None),
            (_, Some(code)) => return self.retry_later(index, code, now),
            (Phase::Validating | Phase::Fetching, None) => {
                return self.check_truncation(index, offset, epoch);
            }
            (Phase::Resolving(Lookup::Time(_)), None) if offset < 0 => (so_far, None),
            (_, None) if offset < 0 => return self.retry_later(index, ErrorCode::OFFSET_NOT_AVAILABLE, now),
            (Phase::Resolving(Lookup::Beginning), None) if so_far.offset > offset => (so_far, None),
            (Phase::Resolving(Lookup::End { back: back @ 1.. }), None) => {
                (Position::new(offset.saturating_sub_unsigned(back), -1), Some(Lookup::Beginning))
            }
            (Phase::Resolving(Lookup::EndThenTime(time_ms)), None) => {
                (Position::new(offset, epoch), Some(Lookup::Time(time_ms)))
            }
            (Phase::Resolving(_), None) => (Position::new(offset, epoch), None),
        };
        if next.is_none() {
            let Key { topic, partition } = assigned.key;
            let topic = &self.cluster.topics[topic].name;
            log::debug!("topic {topic} partition {partition}: the position is {}", position.offset);
        }
        self.assignment.set_position(index, position);
        let assigned = &mut self.assignment.partitions[index];
        assigned.phase = next.map_or(Phase::Fetching, Phase::Resolving);
        assigned.failures = 0;
    }

    /// Ends a request. Any partition that it still holds got no answer.
    fn end_offsets(&mut self, broker: BrokerId, now: Instant) {
        self.fetchers[broker.index()].is_asking = false;
        for index in 0..self.assignment.partitions.len() {
            if self.assignment.partitions[index].asked.take_if(|asked| *asked == broker).is_some() {
                self.retry_later(index, ErrorCode::NETWORK_EXCEPTION, now);
            }
        }
    }

    /// The new leader's latest epoch up to ours is `epoch`, and ends at `end_offset`.
    fn check_truncation(&mut self, index: usize, end_offset: i64, epoch: i32) {
        let assigned = &mut self.assignment.partitions[index];
        assigned.phase = Phase::Fetching;
        assigned.failures = 0;
        let position = assigned.position;
        // Compaction can empty an epoch, and a new replica then never hears of it. So only the end counts.
        if !(0..position.offset).contains(&end_offset) {
            return;
        }
        // If the leader never had our epoch, none of that epoch's records survive.
        let end_offset =
            if epoch < position.epoch { end_offset.min(position.epoch_start) } else { end_offset };
        self.lose_position(index, ErrorKind::Truncated { end_offset });
        self.assignment.set_position(index, Position::new(end_offset, epoch));
    }

    /// Says that a position is no good: as an event if the application chose a reset policy, which is
    /// returned, and otherwise as an error that pauses the partition.
    pub(super) fn lose_position(&mut self, index: usize, cause: ErrorKind) -> Option<Offset> {
        log::debug!("a position is lost: {}", self.error_in(index, cause));
        let reset = match self.settings.offset_reset {
            Some(OffsetReset::Earliest) => Offset::Beginning,
            Some(OffsetReset::Latest) => Offset::End,
            Some(OffsetReset::Error) | None => {
                self.assignment.halt(index, cause);
                return None;
            }
        };
        self.cluster.raise(Event::Error(self.error_in(index, cause)));
        Some(reset)
    }

    /// Backs a partition off after a refusal. Its next request goes to its leader.
    pub(super) fn retry_later(&mut self, index: usize, code: ErrorCode, now: Instant) {
        let assigned = &mut self.assignment.partitions[index];
        assigned.retry_at =
            now + self.settings.backoff.after_failure(&mut assigned.failures, self.cluster.random());
        assigned.session.invalidate();
        if assigned.replica.take().is_some() && assigned.failures > 1 {
            self.rack.suspend(now);
        }
        let Key { topic, partition } = assigned.key;
        let topic = &self.cluster.topics[topic].name;
        log::debug!("topic {topic} partition {partition}: backing off: {}", ErrorKind::Broker(code));
        self.cluster.status().stats.retries += 1;
        self.cluster.want_metadata();
        if !code.is_retriable() {
            self.assignment.report_once(index, ErrorKind::Broker(code));
        } else if assigned.failures == PERSISTENT_FAILURES && code != ErrorCode::NETWORK_EXCEPTION {
            self.cluster.raise(Event::Error(self.error_in(index, ErrorKind::Broker(code))));
        }
    }

    pub(super) fn error_in(&self, index: usize, kind: ErrorKind) -> Error {
        let assigned = &self.assignment.partitions[index];
        let (error, topic) = (Error::from(kind), &self.cluster.topics[assigned.key.topic].name);
        match kind {
            ErrorKind::UnknownTopic | ErrorKind::NoPartitions | ErrorKind::TableFull { .. } => {
                error.in_topic(topic)
            }
            ErrorKind::UnknownPartition { .. } => error.in_partition(topic, assigned.key.partition),
            _ => error.in_partition(topic, assigned.key.partition).at_offset(assigned.offset()),
        }
    }
}
