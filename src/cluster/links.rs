//! Choosing connections, and telling the application how they fare.

use super::brokers::Link;
use super::{BrokerId, Cluster, ConnectionId, Role, TopicId};
use crate::error::{Error, ErrorKind, LoginError};
use crate::network::Io;
use crate::status::Event;

/// How long a connection or an attempt may be silent before another broker is tried as well.
const FALLBACK_MS: u32 = 1_500;

impl Cluster {
    /// The connection to `broker` for `role`, if it can take a request now. If not, it is opened.
    pub fn connection_to(&mut self, broker: BrokerId, role: Role, io: &mut Io<'_>) -> Option<ConnectionId> {
        let id = self.id_of(broker, role);
        self.brokers[broker].used_since.get_or_insert(io.now);
        // The broker's partitions may have moved, or the broker itself.
        if self.connections[id].failure().is_some() {
            self.want_metadata();
        }
        self.prepare(id, io)
    }

    /// A connection for a request that any broker can answer. It goes through the known brokers and
    /// the bootstrap list in turn, so it finds the cluster again when every address has changed.
    pub fn any_connection(&mut self, io: &mut Io<'_>) -> Option<ConnectionId> {
        let roles = self.roles;
        let controls = self.brokers.ids().map(move |broker| ConnectionId(broker.index() * roles));
        let brokers = &self.brokers;
        let general = controls.clone().filter(|&id| !brokers.is_coordinator(BrokerId((id.0 / roles) as u16)));
        let responsive = general.clone().filter(|&id| {
            self.connections[id].is_ready() && self.connections[id].silent_ms(io.now) < FALLBACK_MS.into()
        });
        if let Some(id) = responsive.min_by_key(|&id| self.connections[id].pending_requests()) {
            return self.prepare(id, io);
        }
        let is_connecting =
            |id: ConnectionId| !self.connections[id].is_ready() && !self.connections[id].is_closed();
        if io.now < self.attempted_at + FALLBACK_MS && general.clone().any(is_connecting) {
            self.shared.wake_by(self.attempted_at + FALLBACK_MS);
            return None;
        }
        let seed = self.id_of(BrokerId::BOOTSTRAP, Role::Control);
        if is_connecting(seed) && self.brokers.has_untried_seed() {
            self.connections[seed].close(&mut self.shared, io);
            self.brokers.next_seed();
            return None;
        }
        for id in controls.cycle().skip(self.next_candidate).take(self.brokers.len()) {
            let broker = self.broker_of(id);
            if self.brokers.is_listed(broker) && self.connections[id].may_connect(&mut self.shared, io.now) {
                self.attempted_at = io.now;
                self.next_candidate = broker.index() + 1;
                self.brokers[broker].address.as_ref()?;
                self.shared.wake_by(io.now + FALLBACK_MS);
                return self.prepare(id, io);
            }
        }
        None
    }

    pub(super) fn prepare(&mut self, id: ConnectionId, io: &mut Io<'_>) -> Option<ConnectionId> {
        let address = self.brokers[self.broker_of(id)].address.as_ref()?;
        self.connections[id].prepare(&mut self.shared, io, address).then_some(id)
    }

    /// Whether the last that was seen of `broker` was a failure.
    pub fn is_down(&self, broker: BrokerId) -> bool {
        matches!(self.brokers[broker].link, Link::Down(_))
    }

    pub(super) fn links_up(&self) -> u32 {
        self.brokers.ids().filter(|&broker| self.brokers[broker].link == Link::Up).count() as u32
    }

    pub(super) fn note_ready(&mut self, id: ConnectionId, io: &mut Io<'_>) {
        let (broker, seed) = (self.broker_of(id), self.id_of(BrokerId::BOOTSTRAP, Role::Control));
        self.last_failure = None;
        // The coordinator is one of the brokers, whose link is told of under its own name.
        if self.brokers.is_coordinator(broker) {
            self.brokers[broker].link = Link::Unknown;
            return;
        }
        let state = &mut self.brokers[broker];
        if let (Link::Unknown | Link::Down(_), Some(address)) = (state.link, &state.address) {
            self.shared.status.raise(Event::LinkUp(address.clone()));
            state.link = Link::Up;
        }
        // The bootstrap connection has done its work once a broker of the cluster can stand in.
        if id != seed
            && id == self.id_of(broker, Role::Control)
            && self.connections[seed].pending_requests() == 0
        {
            self.connections[seed].close(&mut self.shared, io);
            self.brokers[BrokerId::BOOTSTRAP].link = Link::Unknown;
        }
    }

    pub(super) fn note_failure(&mut self, id: ConnectionId) {
        let broker = self.broker_of(id);
        let Some(error) = self.failure_of(id) else { return };
        let link = Link::Down(error.kind());
        if core::mem::replace(&mut self.brokers[broker].link, link) != link {
            self.shared.status.raise(Event::LinkDown(error.clone()));
        }
        self.last_failure = Some(error);
        #[cfg(feature = "groups")]
        if self.brokers.is_coordinator(broker) {
            self.forget_coordinator();
        }
        if broker == BrokerId::BOOTSTRAP && self.brokers.next_seed() {
            self.connections[id].skip_backoff();
        }
    }

    pub(super) fn failure_of(&self, id: ConnectionId) -> Option<Error> {
        Some(self.at_broker(self.connections[id].failure()?.clone(), self.broker_of(id)))
    }

    pub fn at_broker(&self, error: Error, broker: BrokerId) -> Error {
        match &self.brokers[broker].address {
            Some(address) => error.at_broker(address),
            None => ErrorKind::NoBrokers.into(),
        }
    }

    /// What stands between the client and one broker, beside its silence.
    #[cfg(feature = "std")]
    pub fn obstacle_to_broker(&self, broker: BrokerId) -> Option<Error> {
        if self.login_obstacle().is_some() {
            return Some(self.obstacle());
        }
        self.failure_of(self.id_of(broker, Role::Control))
    }

    /// What holds up every connection alike, before any can fail.
    pub fn login_obstacle(&self) -> Option<LoginError> {
        #[cfg(feature = "sasl")]
        if self.last_failure.is_none() && self.awaits_mechanism() {
            return Some(LoginError::Waiting);
        }
        self.shared.lacks_token.then_some(LoginError::NoToken)
    }

    /// What stands between the client and the cluster.
    pub fn obstacle(&self) -> Error {
        if self.shared.meter.is_stopped() {
            return ErrorKind::SendingPaused.into();
        }
        if let Some(obstacle) = self.login_obstacle() {
            return obstacle.into();
        }
        self.last_failure
            .clone()
            .unwrap_or_else(|| self.at_broker(ErrorKind::NoAnswer.into(), BrokerId::BOOTSTRAP))
    }

    /// What stands between the client and a topic, or one of its partitions.
    pub fn obstacle_to(&self, topic: TopicId, partition: Option<i32>) -> Error {
        let state = &self.topics[topic];
        let leader = partition.and_then(|partition| self.topics.route(topic, partition).leader);
        let is_cut_off = self.last_failure.is_some() && self.links_up() == 0;
        let error = match (leader, state.problem) {
            _ if self.login_obstacle().is_some() || self.shared.meter.is_stopped() => self.obstacle(),
            (Some(leader), _) => {
                let failure = self.connections_of(leader).find_map(|id| self.failure_of(id));
                failure.unwrap_or_else(|| self.at_broker(ErrorKind::NoAnswer.into(), leader))
            }
            (None, Some(problem)) if !is_cut_off => problem.kind.into(),
            (None, None) if state.count > 0 && !is_cut_off => match partition {
                Some(partition) if state.slot(partition).is_none() => {
                    ErrorKind::UnknownPartition { count: state.count }.into()
                }
                _ => self.no_leader(topic, partition).into(),
            },
            (None, _) => self.obstacle(),
        };
        match partition {
            Some(partition) => error.in_partition(&state.name, partition),
            None => error.in_topic(&state.name),
        }
    }
}
