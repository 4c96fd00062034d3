//! The table of topics, and each partition's leader.

use alloc::vec::Vec;

use super::BrokerId;
use crate::error::{Error, ErrorKind};
use crate::plan::Plan;
use crate::sync::Arc;
use crate::table::Table;
use crate::time::Instant;
use crate::wire::Uuid;
use crate::wire::writer::TopicName;

pub(crate) const MAX_TOPIC_BYTES: usize = 249;

/// A place in the table of topics.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TopicId(pub u16);

impl TopicId {
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Where a partition's requests go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Route {
    pub leader: Option<BrokerId>,
    /// The leader's id, or -1. It may be known of a broker that has no place in the table.
    pub(super) node_id: i32,
    /// -1 where the broker has no leader epochs.
    pub epoch: i32,
}

impl Route {
    pub const NONE: Self = Self { leader: None, node_id: -1, epoch: -1 };
}

#[derive(Debug)]
pub(crate) struct TopicState {
    pub name: Arc<str>,
    pub id: Uuid,
    /// The id that the topic had before it was created again. A broker that lags still reports it.
    pub(super) previous_id: Uuid,
    /// The last broker to report `id`.
    pub(super) id_source: BrokerId,
    /// What is known of the topic is from a cluster that has been replaced.
    pub(super) is_outdated: bool,
    /// Each partition's place in the table of routes. It outlives a shrinking `count`.
    slots: Vec<u32>,
    /// The number of partitions, or 0 until it is known.
    pub count: u32,
    pub(super) problem: Option<Problem>,
    /// The next metadata request must name it, even if that is not for every topic.
    pub(super) is_wanted: bool,
    /// The serial number of the newest connection when it was last asked about.
    pub(super) asked_after: u64,
    /// When a reply last named it.
    pub(super) refreshed_at: Instant,
    /// It has given up its partitions, and another topic may take its place.
    pub is_retired: bool,
}

/// What the last metadata said was wrong with a topic.
#[derive(Debug, Clone, Copy)]
pub(super) struct Problem {
    pub kind: ErrorKind,
    pub since: Instant,
    /// Whether waiting is no longer expected to help.
    pub is_final: bool,
    /// How many partitions it has, if they do not fit.
    pub count: u32,
}

impl TopicState {
    fn new(name: Arc<str>) -> Self {
        Self {
            name,
            id: Uuid::default(),
            previous_id: Uuid::default(),
            id_source: BrokerId::BOOTSTRAP,
            is_outdated: false,
            slots: Vec::new(),
            count: 0,
            problem: None,
            is_wanted: false,
            asked_after: 0,
            refreshed_at: Instant::PAST,
            is_retired: false,
        }
    }

    /// Whether the next refresh names it, or the one in flight does.
    #[cfg(feature = "spool")]
    pub fn is_wanted(&self) -> bool {
        self.is_wanted
    }

    /// What the last metadata said was wrong with it.
    #[cfg(feature = "spool")]
    pub fn problem(&self) -> Option<ErrorKind> {
        self.problem.map(|problem| problem.kind)
    }

    pub fn wire_name(&self) -> TopicName<'_> {
        TopicName { name: &self.name, id: self.id }
    }

    /// The number of partitions, or 0 if the topic has gone for good.
    #[cfg(feature = "groups")]
    pub fn live_count(&self) -> u32 {
        let is_gone =
            self.problem.is_some_and(|problem| problem.is_final && problem.kind == ErrorKind::UnknownTopic);
        if is_gone { 0 } else { self.count }
    }

    /// The partition's place among all of the client's partitions.
    #[inline]
    pub fn slot(&self, partition: i32) -> Option<usize> {
        self.slots[..self.count as usize].get(partition as usize).map(|&slot| slot as usize)
    }

    /// The place of every partition that the topic has ever had.
    pub fn all_slots(&self) -> &[u32] {
        &self.slots
    }
}

#[derive(Debug)]
pub(crate) struct Topics {
    table: Table<TopicId, TopicState>,
    /// Places in the table, in the order of their names and of their ids, present and previous.
    by_name: Vec<TopicId>,
    by_id: Vec<(Uuid, TopicId)>,
    retired: usize,
    routes: Vec<Route>,
    /// How many routes retired topics have left, and the first. Each one's epoch is the place of the next.
    free_routes: usize,
    first_free_route: u32,
}

impl Topics {
    /// The heap that one topic takes here.
    pub const TOPIC_COST_BYTES: usize = size_of::<TopicState>()
        + MAX_TOPIC_BYTES
        + 3 * size_of::<usize>()
        + size_of::<TopicId>()
        + 2 * size_of::<(Uuid, TopicId)>();
    /// Its route, and its slot number twice over, because a growing list is copied.
    pub const PARTITION_COST_BYTES: usize = size_of::<Route>() + 2 * size_of::<u32>();

    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            table: plan.residency.table(plan.topics).into(),
            by_name: plan.residency.table(plan.topics),
            by_id: plan.residency.table(2 * plan.topics),
            retired: 0,
            routes: plan.residency.table(plan.partitions + plan.spare_routes),
            free_routes: 0,
            first_free_route: 0,
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = TopicId> + Clone + use<> {
        (0..self.table.len() as u16).map(TopicId)
    }

    pub fn find(&self, name: &str) -> Option<TopicId> {
        self.place_by_name(name).ok().map(|place| self.by_name[place])
    }

    fn place_by_name(&self, name: &str) -> Result<usize, usize> {
        self.by_name.binary_search_by(|&id| (*self[id].name).cmp(name))
    }

    pub fn find_by_id(&self, uuid: &Uuid) -> Option<TopicId> {
        self.by_id.binary_search_by(|(known, _)| known.cmp(uuid)).ok().map(|place| self.by_id[place].1)
    }

    /// Whether another topic can be added.
    pub fn has_room(&self) -> bool {
        self.table.len() < self.table.capacity() || self.retired > 0
    }

    pub(super) fn add(&mut self, name: &str) -> Result<TopicId, Error> {
        check_topic_name(name)?;
        let id = if self.table.len() < self.table.capacity() {
            self.table.push(TopicState::new(name.into()));
            TopicId(self.table.len() as u16 - 1)
        } else {
            let full = ErrorKind::TableFull { table: "topics", max: self.table.len() as u32 };
            let id = self.ids().find(|&id| self[id].is_retired).ok_or(full)?;
            self.by_name.retain(|&other| other != id);
            self.retired -= 1;
            self[id] = TopicState::new(name.into());
            id
        };
        let (Ok(place) | Err(place)) = self.place_by_name(name);
        self.by_name.insert(place, id);
        Ok(id)
    }

    /// Gives a topic the id that metadata reports. With `is_recreated`, the one that it had becomes its previous.
    pub(super) fn set_id(&mut self, topic: TopicId, uuid: Uuid, is_recreated: bool) {
        let state = &mut self.table[topic];
        if !is_recreated && (uuid == state.id || uuid == Uuid::default()) {
            return;
        }
        if is_recreated {
            state.previous_id = state.id;
        }
        state.id = uuid;
        self.by_id.retain(|&(_, other)| other != topic);
        for uuid in [state.id, state.previous_id].into_iter().filter(|uuid| *uuid != Uuid::default()) {
            let place = self.by_id.partition_point(|(known, _)| *known < uuid);
            self.by_id.insert(place, (uuid, topic));
        }
    }

    /// Forgets all of a topic but its name, and lets another take its place.
    pub(super) fn retire(&mut self, topic: TopicId) {
        self.forget_partitions(topic);
        self.by_id.retain(|&(_, other)| other != topic);
        self.retired += usize::from(!self[topic].is_retired);
        self[topic] = TopicState { is_retired: true, ..TopicState::new(self[topic].name.clone()) };
    }

    pub(super) fn bring_back(&mut self, topic: TopicId) {
        self.retired -= usize::from(core::mem::take(&mut self[topic].is_retired));
    }

    /// Frees the places of a topic's partitions, until metadata is asked for again.
    pub(super) fn forget_partitions(&mut self, topic: TopicId) {
        self[topic].count = 0;
        for slot in core::mem::take(&mut self[topic].slots) {
            self.routes[slot as usize] = Route { epoch: self.first_free_route as i32, ..Route::NONE };
            self.first_free_route = slot;
            self.free_routes += 1;
        }
    }

    pub(super) fn max_partitions(&self) -> usize {
        self.routes.capacity()
    }

    /// Corrects the routes after a place in the table of brokers has gone to the broker `node_id`, or to none.
    pub(super) fn point_routes(&mut self, broker: BrokerId, node_id: Option<i32>) {
        for route in &mut self.routes {
            if Some(route.node_id) == node_id.filter(|&id| id >= 0) {
                route.leader = Some(broker);
            } else if route.leader == Some(broker) {
                route.leader = None;
            }
        }
    }

    pub fn route(&self, topic: TopicId, partition: i32) -> Route {
        self[topic].slot(partition).map_or(Route::NONE, |slot| self.routes[slot])
    }

    pub(super) fn route_mut(&mut self, topic: TopicId, partition: i32) -> Option<&mut Route> {
        self[topic].slot(partition).map(|slot| &mut self.routes[slot])
    }

    /// Whether one partition could be stuck while another is not: they differ in leader, or some
    /// topic has none yet.
    pub fn has_several_leaders(&self) -> bool {
        self.routes.windows(2).any(|pair| pair[0].leader != pair[1].leader)
            || (!self.routes.is_empty() && self.table.iter().any(|topic| topic.count == 0))
    }

    pub(super) fn set_count(&mut self, topic: TopicId, count: u32) -> Result<(), ErrorKind> {
        let state = &mut self.table[topic];
        let added = (count as usize).saturating_sub(state.slots.len());
        if added > self.routes.capacity() - self.routes.len() + self.free_routes {
            return Err(ErrorKind::TableFull { table: "partitions", max: self.routes.capacity() as u32 });
        }
        state.slots.reserve_exact(added);
        let reused = added.min(self.free_routes);
        for _ in 0..reused {
            let slot = self.first_free_route;
            state.slots.push(slot);
            self.first_free_route =
                core::mem::replace(&mut self.routes[slot as usize], Route::NONE).epoch as u32;
        }
        self.free_routes -= reused;
        state.slots.extend((self.routes.len() as u32..).take(added - reused));
        state.count = count;
        self.routes.extend(core::iter::repeat_n(Route::NONE, added - reused));
        Ok(())
    }

    /// Changes the route of every partition of `topic`.
    pub(super) fn change_routes(&mut self, topic: TopicId, change: impl Fn(&mut Route)) {
        for &slot in &self.table[topic].slots {
            change(&mut self.routes[slot as usize]);
        }
    }
}

impl core::ops::Index<TopicId> for Topics {
    type Output = TopicState;

    #[inline]
    fn index(&self, id: TopicId) -> &TopicState {
        &self.table[id]
    }
}

impl core::ops::IndexMut<TopicId> for Topics {
    fn index_mut(&mut self, id: TopicId) -> &mut TopicState {
        &mut self.table[id]
    }
}

/// Fails, with the rule, if Kafka would refuse `name` for a topic.
pub fn check_topic_name(name: &str) -> Result<(), Error> {
    let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if name.len() <= MAX_TOPIC_BYTES && name.bytes().all(is_legal) && !matches!(name, "" | "." | "..") {
        return Ok(());
    }
    Err(Error::from(ErrorKind::InvalidArgument).with_detail(format_args!(
        "topic name {name:?} must be 1 to {MAX_TOPIC_BYTES} ASCII letters, digits, '.', '_' and '-'"
    )))
}
