//! One question's way to its broker and back.

use super::{DEFAULT_BUDGET_BYTES, Question};
use crate::cluster::{BrokerId, Cluster, ConnectionId, Role, TopicId, Update};
use crate::connection::{Call, Request};
use crate::error::{Error, ErrorKind};
use crate::network::Io;
use crate::pool::Pool;
use crate::time::Instant;

/// Who is to be asked.
#[derive(Debug, Clone, Copy)]
#[cfg_attr(not(feature = "groups"), expect(dead_code))]
pub(super) enum Target<'a> {
    Any,
    Leader(TopicId, i32),
    Controller,
    Broker(i32),
    Coordinator(&'a str),
}

impl Target<'_> {
    fn connection(self, cluster: &mut Cluster, io: &mut Io<'_>) -> Result<Option<ConnectionId>, ErrorKind> {
        let broker: Option<BrokerId> = match self {
            Self::Leader(topic, partition) => cluster.topics.route(topic, partition).leader,
            Self::Controller => cluster.controller,
            #[cfg(feature = "groups")]
            Self::Broker(node_id) => cluster.find_broker(node_id),
            #[cfg(feature = "groups")]
            Self::Coordinator(group) => return cluster.coordinator(group, io),
            _ => return Ok(cluster.any_connection(io)),
        };
        if broker.is_none() {
            cluster.want_metadata();
        }
        Ok(broker.and_then(|broker| cluster.connection_to(broker, Role::Control, io)))
    }

    pub fn obstacle(self, cluster: &Cluster) -> Error {
        match self {
            Self::Leader(topic, partition) => cluster.obstacle_to(topic, Some(partition)),
            #[cfg(feature = "groups")]
            Self::Coordinator(_) => cluster.obstacle_to_coordinator(),
            _ => cluster.obstacle(),
        }
    }
}

/// How far one attempt has come.
#[derive(Debug, Default)]
pub(super) struct Attempt {
    asked: Option<(ConnectionId, i32)>,
    answer_bytes: usize,
    pub retry_at: Instant,
    pub failures: u8,
    pub refusal: Option<Error>,
}

impl Attempt {
    pub fn send(
        &mut self,
        cluster: &mut Cluster,
        io: &mut Io<'_>,
        target: Target<'_>,
        question: &mut dyn Question,
    ) -> Result<(), Error> {
        if self.asked.is_some() {
            return Ok(());
        }
        if io.now < self.retry_at {
            cluster.shared.wake_by(self.retry_at);
            return Ok(());
        }
        let Some(id) = target.connection(cluster, io)? else { return Ok(()) };
        let leader_epoch = if let Target::Leader(topic, partition) = target {
            cluster.topics.route(topic, partition).epoch
        } else {
            -1
        };
        question.reset();
        question.address_to(cluster.address_of(id));
        let (api, connection) = (question.api(), &mut cluster.connections[id.0]);
        // A broker holds a change until it is made, and the caller's own timeout bounds that.
        let wait_ms = Some(if matches!(target, Target::Controller) { 60_000 } else { 0 });
        let (call, correlation) =
            (Call { api, version: connection.version(api)?, wait_ms }, connection.next_correlation());
        question.check_version(call.version)?;
        if !connection.send(&mut cluster.shared, io.now, call, |w| question.write(w, leader_epoch)) {
            return Err(ErrorKind::BudgetTooSmall { needed_bytes: 8 * DEFAULT_BUDGET_BYTES }.into());
        }
        (self.asked, self.answer_bytes) = (Some((id, correlation)), 0);
        cluster.flush_control(id, io);
        Ok(())
    }

    /// Reads every connection, and returns how the attempt ended if it has.
    pub fn receive(
        &mut self,
        cluster: &mut Cluster,
        io: &mut Io<'_>,
        target: Target<'_>,
        question: &mut dyn Question,
        max_bytes: usize,
    ) -> Option<Result<(), Error>> {
        let mut outcome = None;
        for id in cluster.connection_ids() {
            cluster.begin_turn(id, io, &Pool::default());
            while let Some(update) = cluster.receive(id, io) {
                #[cfg(feature = "groups")]
                if let Update::Part(request, crate::wire::schema::Part::Bytes) = update {
                    let is_ours = self.asked == Some((id, request.correlation));
                    let take = |bytes: &[u8]| {
                        if is_ours && 2 * self.answer_bytes <= max_bytes {
                            self.answer_bytes += question.read_bytes(bytes);
                        }
                    };
                    match cluster.connections[id.0].pass_raw(&mut cluster.shared, io, take) {
                        true => continue,
                        false => break,
                    }
                }
                // Growing lists take up to twice what they hold.
                let is_too_large = 2 * self.answer_bytes > max_bytes;
                let ended = match is_too_large {
                    true => {
                        Some(Err(
                            ErrorKind::BudgetTooSmall { needed_bytes: max_bytes.saturating_mul(8) }.into()
                        ))
                    }
                    false => self.take(cluster, id, update, target, question),
                };
                if ended.is_some() && outcome.is_none() {
                    (self.asked, outcome) = (None, ended);
                }
            }
        }
        outcome
    }

    fn take(
        &mut self,
        cluster: &Cluster,
        id: ConnectionId,
        update: Update,
        target: Target<'_>,
        question: &mut dyn Question,
    ) -> Option<Result<(), Error>> {
        let is_ours = |request: Request| self.asked == Some((id, request.correlation));
        match (update, target) {
            (Update::Part(request, part), _) if is_ours(request) => {
                self.answer_bytes += question.read(part, cluster.fields(id));
                None
            }
            (Update::Done(request), _) if is_ours(request) => Some(question.finish(cluster.fields(id))),
            (Update::Lost(request), _) if is_ours(request) => Some(Err(ErrorKind::NoAnswer.into())),
            (Update::TopicFailed(failed, _), Target::Leader(topic, _)) if failed == topic => {
                Some(Err(cluster.obstacle_to(topic, None)))
            }
            (Update::Topic { topic: updated, .. }, Target::Leader(topic, partition)) if updated == topic => {
                cluster.topics[topic].slot(partition).is_none().then(|| Err(target.obstacle(cluster)))
            }
            #[cfg(feature = "groups")]
            (Update::CoordinatorRefused(code), Target::Coordinator(_)) => {
                Some(Err(ErrorKind::Broker(code).into()))
            }
            _ => None,
        }
    }
}
