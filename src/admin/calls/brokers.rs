//! Asking every live broker for its own view: whether it answers, and whether a change has reached it.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::metadata::{BrokerInfo, Describe, MetadataReply, TopicInfo};
use crate::admin::question::{Body, Draft, Question, Target, is_retriable};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::{Api, requests};

/// What a broker is to show of a topic.
#[derive(Clone, Copy)]
pub(crate) enum Goal {
    /// At least this many partitions, each with a leader.
    Partitions(u32),
    Deleted,
}

impl Goal {
    /// Fails with what a broker's view still lacks.
    fn check(self, topic: &TopicInfo) -> Result<(), Error> {
        let count = topic.partitions.len() as u32;
        match (self, topic.error) {
            (Self::Deleted, Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)) => Ok(()),
            (_, Some(code)) => Err(ErrorKind::Broker(code).into()),
            (Self::Deleted, None) => Err(Error::from(ErrorKind::Broker(ErrorCode::TOPIC_ALREADY_EXISTS))
                .with_detail("this broker still shows it, or a client has created it again")),
            (Self::Partitions(wanted), None) if count < wanted => {
                Err(ErrorKind::UnknownPartition { count }.into())
            }
            (Self::Partitions(_), None) if topic.partitions.iter().all(|info| info.leader.is_some()) => {
                Ok(())
            }
            (Self::Partitions(_), None) => Err(ErrorKind::NoLeader.into()),
        }
    }
}

pub(super) fn with_brokers<T: Send + Sync + 'static>(
    next: impl FnOnce(Vec<BrokerInfo>) -> Step<T> + Send + Sync + 'static,
) -> Step<T> {
    Step::after(Describe::new(Some(&[])), |metadata| next(metadata.brokers))
}

pub(crate) fn reach_brokers() -> Step<Results<BrokerInfo>> {
    with_brokers(|brokers| Step::each(brokers.into_iter().map(|broker| Look { broker, topic: None })))
}

pub(crate) fn wait_for(topic: &str, goal: Goal) -> Step<()> {
    if let Err(error) = check_topic_name(topic) {
        return Step::end(Err(error));
    }
    let topic = Some((Arc::from(topic), goal));
    with_brokers(move |brokers| {
        let looks = brokers.into_iter().map(|broker| Look { broker, topic: topic.clone() });
        Step::ask(looks, |results| Step::end(results.into_iter().try_for_each(|result| result.map(drop))))
    })
}

struct Look {
    broker: BrokerInfo,
    topic: Option<(Arc<str>, Goal)>,
}

impl Question for Look {
    type Answer = BrokerInfo;
    type Reply = MetadataReply;

    fn api(&self) -> Api {
        Api::Metadata
    }

    fn target(&self) -> Target<'_> {
        Target::Broker(self.broker.id)
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let names = draft.items[0].topic.iter().map(|(name, _)| &**name);
        Ok(Box::new(|w| requests::metadata(w, Some(names), false)))
    }

    fn answer(&self, reply: &mut MetadataReply, _: usize) -> Result<BrokerInfo, Error> {
        if let Some((_, goal)) = &self.topic {
            goal.check(reply.take().topics.first().ok_or(ErrorKind::NoAnswer)?)?;
        }
        Ok(self.broker.clone())
    }

    /// A view that has not caught up is asked for again.
    fn is_retriable(error: &Error) -> bool {
        let is_behind = matches!(
            error.kind(),
            ErrorKind::UnknownPartition { .. } | ErrorKind::Broker(ErrorCode::TOPIC_ALREADY_EXISTS)
        );
        is_behind || is_retriable(error)
    }

    fn locate(&self, error: Error) -> Error {
        let error = error.at_broker(&self.broker.address);
        match &self.topic {
            Some((name, _)) => error.in_topic(name),
            None => error,
        }
    }
}
