//! The calls that change topics, their partitions, and configs.

use super::Admin;
use crate::admin::calls::brokers::{self, Goal};
use crate::admin::calls::topics::{self, NewTopic};
#[cfg(feature = "admin")]
use crate::admin::decoded::configs::{self, ConfigChange, ConfigEntry, ConfigResource};
#[cfg(feature = "admin")]
use crate::admin::decoded::partitions::{self, Election};
use crate::admin::{CallId, Results};
use crate::error::Error;

impl Admin {
    /// Creates a topic. It takes a moment more to reach every broker, which the other clients allow for,
    /// and [`wait_for_topic`](Self::wait_for_topic) waits for.
    pub fn create_topic(&mut self, topic: &NewTopic<'_>, timeout_ms: u32) -> Result<(), Error> {
        self.run_one(topics::create(&[*topic]), timeout_ms)
    }

    /// Gives a topic `partitions` in all. Keys then map to other partitions than before.
    pub fn grow_topic(&mut self, name: &str, partitions: u32, timeout_ms: u32) -> Result<(), Error> {
        self.run_one(topics::grow(&[(name, partitions)]), timeout_ms)
    }

    /// Deletes a topic and all of its records.
    pub fn delete_topic(&mut self, name: &str, timeout_ms: u32) -> Result<(), Error> {
        self.run_one(topics::delete(&[name]), timeout_ms)
    }

    /// Waits until every live broker shows the topic with at least `partitions`, each with a leader.
    pub fn wait_for_topic(&mut self, name: &str, partitions: u32, timeout_ms: u32) -> Result<(), Error> {
        self.run(brokers::wait_for(name, Goal::Partitions(partitions)), timeout_ms)
    }

    /// Waits until no live broker shows the topic.
    pub fn wait_for_deletion(&mut self, name: &str, timeout_ms: u32) -> Result<(), Error> {
        self.run(brokers::wait_for(name, Goal::Deleted), timeout_ms)
    }

    /// Creates each topic.
    pub fn submit_create_topics(&mut self, topics: &[NewTopic<'_>], timeout_ms: u32) -> CallId<Results<()>> {
        self.submit(topics::create(topics), timeout_ms)
    }

    /// Gives each topic so many partitions in all.
    pub fn submit_grow_topics(&mut self, topics: &[(&str, u32)], timeout_ms: u32) -> CallId<Results<()>> {
        self.submit(topics::grow(topics), timeout_ms)
    }

    /// Gives a topic so many partitions in all, and puts each new one on its brokers in `assignment`.
    pub fn submit_grow_topic_onto(
        &mut self,
        name: &str,
        partitions: u32,
        assignment: &[&[i32]],
        timeout_ms: u32,
    ) -> CallId<Results<()>> {
        self.submit(topics::grow_onto(name, partitions, assignment), timeout_ms)
    }

    /// Deletes each topic and all of its records.
    pub fn submit_delete_topics(&mut self, names: &[&str], timeout_ms: u32) -> CallId<Results<()>> {
        self.submit(topics::delete(names), timeout_ms)
    }

    /// Submits [`wait_for_topic`](Self::wait_for_topic).
    pub fn submit_wait_for_topic(&mut self, name: &str, partitions: u32, timeout_ms: u32) -> CallId<()> {
        self.submit(brokers::wait_for(name, Goal::Partitions(partitions)), timeout_ms)
    }

    /// Submits [`wait_for_deletion`](Self::wait_for_deletion).
    pub fn submit_wait_for_deletion(&mut self, name: &str, timeout_ms: u32) -> CallId<()> {
        self.submit(brokers::wait_for(name, Goal::Deleted), timeout_ms)
    }

    /// Reads all the configs of each resource, by name.
    #[cfg(feature = "admin")]
    pub fn submit_describe_configs(
        &mut self,
        resources: &[ConfigResource<'_>],
        timeout_ms: u32,
    ) -> CallId<Results<std::vec::Vec<ConfigEntry>>> {
        self.submit(configs::describe(resources), timeout_ms)
    }

    /// Makes each resource's changes, all of them or none. It needs Kafka 2.3.
    #[cfg(feature = "admin")]
    pub fn submit_alter_configs(
        &mut self,
        changes: &[(ConfigResource<'_>, &[ConfigChange<'_>])],
        timeout_ms: u32,
    ) -> CallId<Results<()>> {
        self.submit(configs::alter(changes), timeout_ms)
    }

    /// Deletes each partition's records before an offset, and gives the offset at which its log then starts.
    #[cfg(feature = "admin")]
    pub fn submit_delete_records(
        &mut self,
        partitions: &[(&str, i32, i64)],
        timeout_ms: u32,
    ) -> CallId<Results<i64>> {
        self.submit(partitions::delete_records(partitions), timeout_ms)
    }

    /// Elects a leader for each partition, and gives false for one that needed no election.
    #[cfg(feature = "admin")]
    pub fn submit_elect_leaders(
        &mut self,
        election: Election,
        partitions: &[(&str, i32)],
        timeout_ms: u32,
    ) -> CallId<Results<bool>> {
        self.submit(partitions::elect_leaders(election, partitions), timeout_ms)
    }
}
