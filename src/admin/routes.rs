//! The leaders and coordinators that earlier calls found.
//!
//! An item keeps its own route once it has one, so a full table is simply emptied.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::question::Target;
use crate::plan::Plan;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Route {
    pub node_id: i32,
    /// -1 for a coordinator, and where the broker has no leader epochs.
    pub leader_epoch: i32,
}

pub(super) struct Routes {
    /// By topic and partition.
    leaders: BTreeMap<String, Vec<Option<Route>>>,
    partitions: usize,
    #[cfg(feature = "groups")]
    coordinators: BTreeMap<String, Route>,
    max_names: usize,
    max_partitions: usize,
}

impl Routes {
    pub fn new(plan: &Plan) -> Self {
        Self {
            leaders: BTreeMap::new(),
            partitions: 0,
            #[cfg(feature = "groups")]
            coordinators: BTreeMap::new(),
            max_names: plan.topics,
            max_partitions: plan.partitions,
        }
    }

    pub fn find(&self, target: Target<'_>) -> Option<Route> {
        match target {
            Target::Leader(topic, partition) => *self.leaders.get(&**topic)?.get(partition as usize)?,
            #[cfg(feature = "groups")]
            Target::Coordinator(group) => self.coordinators.get(group).copied(),
            _ => None,
        }
    }

    pub fn forget(&mut self, target: Target<'_>) {
        match target {
            Target::Leader(topic, _) => self.forget_topic(topic),
            #[cfg(feature = "groups")]
            Target::Coordinator(group) => drop(self.coordinators.remove(group)),
            _ => {}
        }
    }

    pub fn set_leaders(&mut self, topic: &str, leaders: Vec<Option<Route>>) {
        self.forget_topic(topic);
        if leaders.is_empty() || leaders.len() > self.max_partitions {
            return;
        }
        if self.leaders.len() >= self.max_names || self.partitions + leaders.len() > self.max_partitions {
            self.leaders.clear();
            self.partitions = 0;
        }
        self.partitions += leaders.len();
        self.leaders.insert(topic.into(), leaders);
    }

    #[cfg(feature = "groups")]
    pub fn set_coordinator(&mut self, group: &str, route: Route) {
        if self.coordinators.len() >= self.max_names {
            self.coordinators.clear();
        }
        self.coordinators.insert(group.into(), route);
    }

    fn forget_topic(&mut self, topic: &str) {
        self.partitions -= self.leaders.remove(topic).map_or(0, |leaders| leaders.len());
    }
}
