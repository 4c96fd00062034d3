//! The table of brokers, and the bootstrap list that leads to them.

use alloc::vec::Vec;

use crate::address::{Address, MAX_HOST_BYTES};
use crate::config::SecurityProtocol;
use crate::error::{Error, ErrorKind};
use crate::plan::Plan;
use crate::table::Table;
use crate::time::Instant;

/// The most addresses in a bootstrap list.
const MAX_SEEDS: usize = 256;

/// A place in the table of brokers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct BrokerId(pub u16);

impl BrokerId {
    /// Stands for whichever address of the bootstrap list is being tried.
    pub const BOOTSTRAP: Self = Self(0);

    /// Stands for the group's coordinator, in a client that has reserved it.
    pub const COORDINATOR: Self = Self(1);

    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// What the application was last told about a broker.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) enum Link {
    #[default]
    Unknown,
    Up,
    Down(ErrorKind),
}

#[derive(Debug, Default)]
pub(super) struct Broker {
    pub node_id: Option<i32>,
    pub address: Option<Address>,
    pub link: Link,
    /// When a client first had something for it, and whether it has answered any of that.
    pub used_since: Option<Instant>,
    pub has_answered: bool,
    /// The last metadata reply that listed it.
    listed_in: u64,
}

/// What learning of a broker changed.
pub(super) enum Listed {
    Unchanged,
    /// Connections in this place lead to the wrong address.
    Moved(BrokerId),
    TableFull,
}

#[derive(Debug)]
pub(super) struct Brokers {
    table: Table<BrokerId, Broker>,
    seeds: Vec<Address>,
    seeds_tried: usize,
    listing: u64,
    has_coordinator: bool,
    /// A place that only a certain broker may take.
    reserved: Option<BrokerId>,
}

impl Brokers {
    /// The heap that one broker takes here.
    pub const COST_BYTES: usize = size_of::<Broker>() + MAX_HOST_BYTES + 3 * size_of::<usize>();

    pub fn new(plan: &Plan) -> Self {
        let mut table = plan.residency.table(plan.brokers + 1);
        table.push(Broker::default());
        Self {
            table: table.into(),
            seeds: Vec::new(),
            seeds_tried: 0,
            listing: 0,
            has_coordinator: false,
            reserved: None,
        }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn max(&self) -> usize {
        self.table.capacity() - 1
    }

    pub fn ids(&self) -> impl Iterator<Item = BrokerId> + Clone + use<> {
        (0..self.table.len() as u16).map(BrokerId)
    }

    pub fn find(&self, node_id: i32) -> Option<BrokerId> {
        self.ids().find(|&id| self[id].node_id == Some(node_id))
    }

    /// Whether the latest metadata has this broker. The bootstrap list always counts.
    pub fn is_listed(&self, id: BrokerId) -> bool {
        id == BrokerId::BOOTSTRAP || (self[id].listed_in >= self.listing && !self.is_coordinator(id))
    }

    pub fn is_coordinator(&self, id: BrokerId) -> bool {
        self.has_coordinator && id == BrokerId::COORDINATOR
    }

    #[cfg(feature = "groups")]
    pub fn reserve_coordinator(&mut self) {
        self.has_coordinator = self.vacancy() == Some(BrokerId::COORDINATOR);
    }

    /// Adds to the bootstrap list, all or nothing, and returns how many addresses `list` has.
    pub fn add_seeds(&mut self, list: &str, protocol: SecurityProtocol) -> Result<usize, Error> {
        let count =
            Address::parse_list(list, protocol).try_fold(0, |count, address| address.map(|_| count + 1))?;
        let new =
            || Address::parse_list(list, protocol).flatten().filter(|address| !self.seeds.contains(address));
        let added: Vec<Address> = new().take(MAX_SEEDS + 1).collect();
        if self.seeds.len() + added.len() > MAX_SEEDS {
            return Err(crate::config::invalid(format_args!("more than {MAX_SEEDS} bootstrap addresses")));
        }
        self.seeds.reserve_exact(added.len());
        self.seeds.extend(added);
        if self.table[BrokerId::BOOTSTRAP].address.is_none() {
            self.table[BrokerId::BOOTSTRAP].address = self.seeds.first().cloned();
        }
        Ok(count)
    }

    /// Whether some address of the bootstrap list has never had its turn.
    pub fn has_untried_seed(&self) -> bool {
        self.seeds_tried + 1 < self.seeds.len()
    }

    /// Whether the last attempt at every known broker, and at the whole bootstrap list, has failed.
    pub fn are_all_down(&self) -> bool {
        let is_out = |id: BrokerId| matches!(self[id].link, Link::Down(_)) || !self.is_listed(id);
        self.seeds_tried >= self.seeds.len() && self.ids().all(is_out)
    }

    /// Moves to the next address of the bootstrap list. False if that starts the list over.
    pub fn next_seed(&mut self) -> bool {
        self.seeds_tried += 1;
        let index = self.seeds_tried % self.seeds.len().max(1);
        self.table[BrokerId::BOOTSTRAP].address = self.seeds.get(index).cloned();
        index > 0
    }

    /// Makes the brokers just listed the cluster. An empty list, from one that is starting, is ignored.
    pub fn end_listing(&mut self) {
        self.listing += u64::from(self.table.iter().any(|broker| broker.listed_in > self.listing));
    }

    /// Leaves only the bootstrap list to ask.
    pub fn unlist_all(&mut self) {
        self.listing += 1;
    }

    /// Takes a place from its broker, and keeps it for another.
    pub fn reserve(&mut self, id: BrokerId) {
        self[id].node_id = None;
        self[id].listed_in = 0;
        self.reserved = Some(id);
    }

    /// With `is_admitted`, a new broker takes the reserved place.
    pub fn list(&mut self, node_id: i32, host: &str, port: u16, is_admitted: bool) -> Listed {
        let known = self.find(node_id);
        let place = known.or_else(|| self.reserved.take_if(|_| is_admitted)).or_else(|| self.vacancy());
        let Some(id) = place else { return Listed::TableFull };
        let listed_in = self.listing + 1;
        let broker = &mut self.table[id];
        if known.is_some()
            && broker.address.as_ref().is_some_and(|known| known.host() == host && known.port() == port)
        {
            broker.listed_in = listed_in;
            return Listed::Unchanged;
        }
        log::debug!("broker {node_id} is at {host}:{port}");
        *broker = Broker {
            node_id: Some(node_id),
            address: Some(Address::new(host, port)),
            listed_in,
            ..Broker::default()
        };
        Listed::Moved(id)
    }

    /// An unused place, or else that of a broker that the previous list did not have.
    fn vacancy(&mut self) -> Option<BrokerId> {
        if self.table.len() < self.table.capacity() {
            self.table.push(Broker::default());
            return self.ids().last();
        }
        self.ids()
            .skip(1)
            .find(|&id| !self.is_listed(id) && !self.is_coordinator(id) && self.reserved != Some(id))
    }
}

impl core::ops::Index<BrokerId> for Brokers {
    type Output = Broker;

    fn index(&self, id: BrokerId) -> &Broker {
        &self.table[id]
    }
}

impl core::ops::IndexMut<BrokerId> for Brokers {
    fn index_mut(&mut self, id: BrokerId) -> &mut Broker {
        &mut self.table[id]
    }
}
