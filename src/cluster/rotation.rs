//! Taking turns, when the cluster has more brokers than the table has places.
//!
//! A broker that is needed and has no place gets that of another. The other first loses its routes, so that it
//! is sent nothing more, and answers what it has been asked. Metadata then brings the new broker's address.

use super::{BrokerId, Cluster, Role, TopicId};
use crate::network::Io;
use crate::time::Instant;

/// How long a broker that is in use keeps its place, so that connecting is not all that gets done.
const TURN_MS: u32 = 1_000;
/// How long one that has answered nothing keeps it. On a slow link its first answer takes many round trips.
const FRUITLESS_TURN_MS: u32 = 30_000;

#[derive(Debug, Default)]
pub(super) struct Rotation {
    /// Whether metadata has listed a broker for which there was no place.
    pub is_needed: bool,
    /// The id of the broker that gets the next place.
    wanted: Option<i32>,
    /// The place that is being cleared for it, and since when.
    vacating: Option<(BrokerId, Instant)>,
    /// Whether that place is clear, and metadata has been asked for in a hurry.
    is_vacant: bool,
    last_admitted: i32,
}

impl Cluster {
    /// Asks for what it takes to reach a partition that has no route.
    pub fn want_leader(&mut self, topic: TopicId, partition: i32) {
        self.want_topic(topic);
        self.want_broker(self.topics.route(topic, partition).node_id);
    }

    /// Has a broker given a place, if it lacks one.
    pub fn want_broker(&mut self, node_id: i32) {
        let rotation = &mut self.rotation;
        if !rotation.is_needed || node_id < 0 || self.brokers.find(node_id).is_some() {
            return;
        }
        // Brokers come in the order of their ids, round and round, so that none waits for ever.
        let distance = |id: i32| id.wrapping_sub(rotation.last_admitted).wrapping_sub(1) as u32;
        if rotation.wanted.is_none_or(|wanted| distance(node_id) < distance(wanted)) {
            rotation.wanted = Some(node_id);
        }
    }

    /// Clears a place for the broker that is wanted.
    pub(super) fn rotate(&mut self, io: &mut Io<'_>) {
        if self.rotation.wanted.is_none() || self.rotation.is_vacant {
            return;
        }
        let Some((broker, since)) = self.rotation.vacating.or_else(|| self.begin_vacating(io.now)) else {
            return;
        };
        let mut is_clear = true;
        for id in self.connections_of(broker) {
            let connection = &mut self.connections[id];
            // A broker holds a fetch for as long as it has nothing to send, and giving one up costs nothing.
            let is_waiting_fetch = id.0 % self.roles == Role::Fetch as usize
                && connection.silent_ms(io.now) >= TURN_MS.into()
                && io.now >= since + TURN_MS;
            if connection.pending_requests() == 0 || is_waiting_fetch {
                connection.close(&mut self.shared, io);
            }
            is_clear &= connection.is_closed();
        }
        if !is_clear {
            return self.shared.wake_by(io.now + TURN_MS);
        }
        self.rotation.is_vacant = true;
        self.want_brokers_now();
    }

    fn begin_vacating(&mut self, now: Instant) -> Option<(BrokerId, Instant)> {
        let ends_of_turns = self.brokers.ids().filter_map(|id| {
            let broker = &self.brokers[id];
            broker.node_id?;
            let turn_ms = match broker.used_since {
                None => return Some((Instant::PAST, id)),
                Some(_) if broker.has_answered || self.is_down(id) => TURN_MS,
                Some(_) => FRUITLESS_TURN_MS,
            };
            Some((broker.used_since? + turn_ms, id))
        });
        let (end, broker) = ends_of_turns.min_by_key(|(end, _)| *end)?;
        if now < end {
            self.shared.wake_by(end);
            return None;
        }
        log::debug!(
            "broker {} gives its place to broker {}",
            self.brokers[broker].node_id?,
            self.rotation.wanted?
        );
        self.brokers.reserve(broker);
        self.topics.point_routes(broker, None);
        self.rotation.vacating = Some((broker, now));
        self.rotation.vacating
    }

    /// Whether a broker that metadata lists may have the place that has been cleared.
    pub(super) fn admits(&mut self, node_id: i32) -> bool {
        let Some((broker, _)) = self.rotation.vacating else { return false };
        let is_clear = self.connections_of(broker).all(|id| self.connections[id].pending_requests() == 0);
        if !(self.rotation.is_vacant && self.rotation.wanted == Some(node_id) && is_clear) {
            return false;
        }
        self.rotation = Rotation { is_needed: true, last_admitted: node_id, ..Rotation::default() };
        true
    }

    /// The list of brokers has ended without the one that was wanted. The clear place waits for the next.
    pub(super) fn pass_over_wanted_broker(&mut self) {
        if let Some(wanted) = self.rotation.wanted.take_if(|_| self.rotation.is_vacant) {
            self.rotation.last_admitted = wanted;
        }
    }
}
