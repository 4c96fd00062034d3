//! Reading the members of a JoinGroup reply as it streams in. Each topic's name is kept once, with a bit
//! for each member that reads it, so the list is far smaller than the reply.

use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;

use super::allowance::Allowance;
use super::demand::Demand;
use super::member_set::MemberSet;
use super::slot::Slot;
use crate::cluster::check_topic_name;
use crate::config::Assignor;
use crate::error::{Error, ErrorKind, GroupError, LinkError};
use crate::wire::consumer_protocol::{Decoder, Item};

/// What sorting and the assignors take for each member, and for each topic.
pub(super) const MEMBER_WORK_BYTES: usize = 8;
pub(super) const TOPIC_WORK_BYTES: usize = 4;

pub(super) struct Member {
    pub id: Box<str>,
    /// Empty unless it is a static member.
    instance: Box<str>,
    /// The generation of its claims.
    generation: i32,
    /// Its place in the reply.
    arrival: u16,
}

pub(super) struct Topic {
    pub name: Box<str>,
    pub readers: MemberSet,
    /// The number of partitions, or 0 if the topic is missing.
    pub count: u32,
    /// For the round-robin assignor, the place among the readers of the one that gets partition 0.
    pub first_reader: u16,
    /// For the sticky assignor, one for each partition.
    pub slots: Vec<Slot>,
    /// The lowest partition whose claim there was no room for. It may be one that does not exist.
    pub first_lost_claim: u32,
}

/// A group's members, and what they read.
pub(super) struct Subscriptions {
    pub assignor: Assignor,
    pub members: Vec<Member>,
    /// In order of name.
    pub topics: Vec<Topic>,
    pub allowance: Allowance,
    pub demand: Demand,
}

/// Takes the parts of the reply in their order.
pub(in crate::consumer::group) struct MemberList {
    list: Subscriptions,
    member_count: usize,
    /// The last member's subscription.
    decoder: Decoder,
    /// The topic whose partitions it is claiming.
    claimed_topic: Option<usize>,
    has_challenges: bool,
    /// Once there is one, the rest of the reply is only measured.
    failure: Option<Error>,
}

impl MemberList {
    pub fn new(assignor: Assignor, member_count: usize, share_bytes: usize) -> Self {
        let allowance = Allowance::new(share_bytes);
        let demand = Demand::new(member_count);
        let mut list = Subscriptions { assignor, members: Vec::new(), topics: Vec::new(), allowance, demand };
        Self {
            failure: list.reserve_members(member_count).err().map(Error::from),
            list,
            member_count,
            decoder: Decoder::subscription(),
            claimed_topic: None,
            has_challenges: false,
        }
    }

    pub fn add_member(&mut self, id: &str) {
        self.end_member();
        self.list.demand.add_id(id);
        self.attempt(|this| {
            let list = &mut this.list;
            if list.members.len() == this.member_count {
                return Err(LinkError::Malformed("a join lists more members than it counts").into());
            }
            let id = list.allowance.copy(id)?;
            let arrival = list.members.len() as u16;
            list.members.push(Member { id, instance: Box::default(), generation: -1, arrival });
            Ok(())
        });
    }

    /// The last member's id was cut, which would leave that member with nothing.
    pub fn refuse_long_id(&mut self) {
        let cause = "another member's client.id is too long for this budget: raise memory.budget.bytes";
        self.attempt(|_| Err(Error::from(ErrorKind::InvalidSetting).with_detail(cause)));
    }

    pub fn add_instance(&mut self, id: &str) {
        self.list.demand.add_id(id);
        self.attempt(|this| {
            if let Some(member) = this.list.members.last_mut() {
                member.instance = this.list.allowance.copy(id)?;
            }
            Ok(())
        });
    }

    /// Takes the next bytes of the last member's subscription. One that is cut short counts as far as it
    /// goes, so that the other members can go on.
    pub fn add_bytes(&mut self, bytes: &[u8]) {
        let member = self.list.members.len().checked_sub(1);
        let mut decoder = core::mem::replace(&mut self.decoder, Decoder::subscription());
        decoder.feed(bytes, |item| {
            self.note_demand(&item);
            if let Some(member) = member {
                self.attempt(|this| Ok(this.add_item(member, item)?));
            }
        });
        self.decoder = decoder;
    }

    pub(super) fn finish(mut self) -> Result<Subscriptions, Error> {
        self.end_member();
        let mut list = self.list;
        match self.failure {
            Some(error) if error.kind() == ErrorKind::Group(GroupError::TooLarge) => {
                return Err(list.refusal());
            }
            Some(error) => return Err(error),
            None => {}
        }
        // A member can claim partitions of a topic that nobody reads any more.
        list.topics.retain(|topic| topic.readers.len() > 0);
        let topic_count = list.topics.len();
        list.allowance.resize(&mut list.topics, topic_count)?;
        list.sort_members();
        Ok(list)
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<(), Error>) {
        if self.failure.is_none()
            && let Err(error) = step(self)
        {
            self.failure = Some(error);
        }
    }

    fn note_demand(&mut self, item: &Item<'_>) {
        match item {
            Item::Subscribed(name) => self.list.demand.add_topic(name),
            Item::Partition(_) if self.list.assignor == Assignor::CooperativeSticky => {
                self.list.demand.add_claim()
            }
            _ => {}
        }
    }

    fn add_item(&mut self, member: usize, item: Item<'_>) -> Result<(), GroupError> {
        match item {
            Item::Subscribed(name) => {
                if let Some(index) = self.intern(name)? {
                    self.list.topics[index].readers.insert(member);
                }
            }
            // Under the other assignors, every member has given up its partitions.
            _ if self.list.assignor != Assignor::CooperativeSticky => {}
            Item::Topic(name) => self.claimed_topic = self.intern(name)?,
            Item::Partition(partition) => self.add_claim(member, partition),
        }
        Ok(())
    }

    /// Finds a topic or adds it. `None` for a name that no topic can have.
    fn intern(&mut self, name: &str) -> Result<Option<usize>, GroupError> {
        let index = match self.list.find(name) {
            Ok(index) => return Ok(Some(index)),
            Err(_) if check_topic_name(name).is_err() => return Ok(None),
            Err(index) => index,
        };
        let Subscriptions { topics, allowance, .. } = &mut self.list;
        allowance.grow(topics, topics.len() + 1)?;
        allowance.charge(MemberSet::size_bytes(self.member_count) + TOPIC_WORK_BYTES)?;
        let topic = Topic {
            name: allowance.copy(name)?,
            readers: MemberSet::new(self.member_count),
            count: 0,
            first_reader: 0,
            slots: Vec::new(),
            first_lost_claim: u32::MAX,
        };
        topics.insert(index, topic);
        Ok(Some(index))
    }

    fn add_claim(&mut self, member: usize, partition: i32) {
        let Some(index) = self.claimed_topic else { return };
        let Ok(partition) = usize::try_from(partition) else { return };
        let topic = &mut self.list.topics[index];
        if self.list.allowance.grow(&mut topic.slots, partition + 1).is_err() {
            topic.first_lost_claim = topic.first_lost_claim.min(partition as u32);
            return;
        }
        if partition >= topic.slots.len() {
            topic.slots.resize(partition + 1, Slot::FREE);
        }
        self.has_challenges |= !topic.slots[partition].claim(member);
    }

    fn end_member(&mut self) {
        self.list.demand.end_member();
        let generation = self.decoder.generation();
        self.decoder = Decoder::subscription();
        self.claimed_topic = None;
        let Subscriptions { members, topics, .. } = &mut self.list;
        let Some(last) = members.len().checked_sub(1).filter(|_| self.failure.is_none()) else { return };
        members[last].generation = generation;
        if core::mem::take(&mut self.has_challenges) {
            for slot in topics.iter_mut().flat_map(|topic| &mut topic.slots) {
                slot.settle(last, |member| members[member].generation);
            }
        }
    }
}

impl Subscriptions {
    /// A topic's place, or where it would go.
    pub fn find(&self, name: &str) -> Result<usize, usize> {
        self.topics.binary_search_by_key(&name, |topic| &topic.name)
    }

    /// The error for a group that does not fit the allowance.
    pub fn refusal(&self) -> Error {
        self.demand.refusal(self.allowance.size_bytes)
    }

    /// Frees all but the topics' names and counts.
    pub fn forget_members(&mut self) {
        self.members = Vec::new();
        for topic in &mut self.topics {
            topic.readers = MemberSet::default();
            topic.slots = Vec::new();
        }
    }

    fn reserve_members(&mut self, count: usize) -> Result<(), GroupError> {
        if count > Slot::MAX_MEMBERS {
            return Err(GroupError::TooLarge);
        }
        self.allowance.charge(count * MEMBER_WORK_BYTES + MemberSet::size_bytes(count))?;
        self.allowance.resize(&mut self.members, count)
    }

    /// Static members come first, by an id that outlives their restarts, as in Java.
    fn sort_members(&mut self) {
        fn key(member: &Member) -> (bool, &str, &str) {
            (member.instance.is_empty(), &member.instance, &member.id)
        }
        self.members.sort_unstable_by(|one, other| key(one).cmp(&key(other)));
        let mut places = vec![0_u16; self.members.len()];
        for (place, member) in self.members.iter().enumerate() {
            places[usize::from(member.arrival)] = place as u16;
        }
        for topic in &mut self.topics {
            let mut readers = MemberSet::new(places.len());
            topic.readers.iter().for_each(|arrival| readers.insert(places[arrival].into()));
            topic.readers = readers;
            for slot in &mut topic.slots {
                if let Some(arrival) = slot.member() {
                    slot.renumber(places[arrival].into());
                }
            }
        }
    }
}
