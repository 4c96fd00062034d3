//! Asking every live broker for its own view: whether it answers, and whether a change has reached it.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::metadata::{BrokerInfo, Describe, MetadataReply, TopicInfo};
use crate::admin::question::{Body, Draft, Question, Target};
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
    /// What a broker's view still lacks. A retriable cause has the broker asked again.
    fn lack(self, topic: &TopicInfo) -> Option<ErrorKind> {
        match (self, topic.error) {
            (Self::Deleted, Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)) => None,
            (_, Some(code)) => Some(ErrorKind::Broker(code)),
            (Self::Deleted, None) => Some(ErrorKind::NoAnswer),
            (Self::Partitions(count), None) => {
                let is_led = topic.partitions.len() >= count as usize
                    && topic.partitions.iter().all(|partition| partition.leader.is_some());
                (!is_led).then_some(ErrorKind::Broker(ErrorCode::LEADER_NOT_AVAILABLE))
            }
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
        if let Some((_, goal)) = &self.topic
            && let Some(lack) = goal.lack(reply.take().topics.first().ok_or(ErrorKind::NoAnswer)?)
        {
            return Err(lack.into());
        }
        Ok(self.broker.clone())
    }

    fn locate(&self, error: Error) -> Error {
        let error = error.at_broker(&self.broker.address);
        match &self.topic {
            Some((name, _)) => error.in_topic(name),
            None => error,
        }
    }
}
