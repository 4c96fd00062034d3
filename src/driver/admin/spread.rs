//! Waiting until a change to a topic has reached every broker.

use super::metadata::Describe;
use super::{Admin, Question, Target, Timeout, TopicInfo};
use crate::cluster::check_topic_name;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::Api;
use crate::wire::parser::Fields;
use crate::wire::schema::Part;
use crate::wire::writer::Writer;

/// Says what a broker's view of a topic still lacks. A retriable cause has the broker asked again.
type Judge<'a> = &'a dyn Fn(&TopicInfo) -> Option<ErrorKind>;

impl Admin {
    /// Waits until every live broker shows the topic with at least `partitions`, each with a leader.
    pub fn wait_for_topic(&mut self, name: &str, partitions: u32, timeout_ms: u32) -> Result<(), Error> {
        self.wait_for_brokers(name, timeout_ms, &|topic| {
            let is_led = topic.partitions.len() >= partitions as usize
                && topic.partitions.iter().all(|partition| partition.leader.is_some());
            topic.error.or((!is_led).then_some(ErrorCode::LEADER_NOT_AVAILABLE)).map(ErrorKind::Broker)
        })
    }

    /// Waits until no live broker shows the topic.
    pub fn wait_for_deletion(&mut self, name: &str, timeout_ms: u32) -> Result<(), Error> {
        self.wait_for_brokers(name, timeout_ms, &|topic| match topic.error {
            Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => None,
            code => Some(code.map_or(ErrorKind::NoAnswer, ErrorKind::Broker)),
        })
    }

    fn wait_for_brokers(&mut self, name: &str, timeout_ms: u32, judge: Judge<'_>) -> Result<(), Error> {
        check_topic_name(name)?;
        let (mut timeout, names) = (Timeout::after(timeout_ms), [name]);
        for broker in self.describe(Some(&[]), &mut timeout)?.brokers {
            let describe = Describe { topics: Some(&names), ..Describe::default() };
            self.ask(Target::Broker(broker.id), &mut Look { describe, judge }, &mut timeout)
                .map_err(|error| error.in_topic(&name.into()).at_broker(&broker.address))?;
        }
        Ok(())
    }
}

struct Look<'a> {
    describe: Describe<'a>,
    judge: Judge<'a>,
}

impl Question for Look<'_> {
    fn api(&self) -> Api {
        self.describe.api()
    }

    fn write(&self, w: &mut Writer<'_>, leader_epoch: i32) {
        self.describe.write(w, leader_epoch);
    }

    fn reset(&mut self) {
        self.describe.reset();
    }

    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        self.describe.read(part, fields)
    }

    fn finish(&mut self, fields: &Fields) -> Result<(), Error> {
        self.describe.finish(fields)?;
        let lack = self.describe.answer.topics.first().map_or(Some(ErrorKind::NoAnswer), self.judge);
        lack.map_or(Ok(()), |kind| Err(kind.into()))
    }
}
