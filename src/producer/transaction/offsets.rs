//! A group's offsets, from when they join a transaction until its commit sends them.

use alloc::string::String;
use alloc::vec::Vec;

use crate::cluster::{MAX_TOPIC_BYTES, check_topic_name};
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::plan::Plan;
use crate::wire::requests::{Member, Query};
use crate::wire::writer::TopicName;

/// The most that the group's and the member's ids take, together with one offset's metadata.
pub(super) const MAX_TEXT_BYTES: usize = 2048;
/// What each topic of the table may have beside its name, which is enough for a spool's position.
const METADATA_BYTES: usize = 80;
/// What an offset adds to a request beside its topic's name and its metadata.
const FRAMING_BYTES: usize = 24;

/// Who commits offsets in a transaction. The group refuses them once the member has been replaced (KIP-447).
#[derive(Debug, Clone, Copy)]
pub struct GroupMetadata<'a>(pub(crate) Member<'a>);

impl<'a> GroupMetadata<'a> {
    /// For a program that is no member of `group`. A consumer's `group_metadata` gives a member's.
    pub fn new(group: &'a str) -> Self {
        Self(Member { group, id: "", instance: None, generation: -1 })
    }

    /// For a member whose identity was passed on, as from another client or another process.
    pub fn of_member(group: &'a str, generation: i32, id: &'a str, instance: Option<&'a str>) -> Self {
        Self(Member { group, id, instance, generation })
    }

    /// The member's generation, or its epoch under KIP-848. It is -1 for a program that is no member.
    pub fn generation(&self) -> i32 {
        self.0.generation
    }

    /// The id that the coordinator knows the member by.
    pub fn member_id(&self) -> &'a str {
        self.0.id
    }
}

/// A place in the text.
#[derive(Debug, Clone, Copy, Default)]
struct Span(u32, u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Waiting,
    Sent,
    Answered(Option<ErrorCode>),
}

#[derive(Debug, Clone, Copy)]
struct Entry {
    topic: Span,
    query: Query,
    metadata: Span,
    state: State,
}

#[derive(Debug)]
pub(super) struct Offsets {
    /// In order of topic and partition.
    entries: Vec<Entry>,
    /// The names, the ids and the metadata. It never grows.
    text: String,
    /// It outlives the transaction, since it says whose coordinator is known.
    group: String,
    member: Span,
    instance: Option<Span>,
    generation: i32,
    /// The topic that a reply is listing.
    replied_topic: Option<Span>,
}

fn max_entries(plan: &Plan) -> usize {
    (plan.base_bytes() / 2048).max(plan.topics).max(32)
}

fn text_bytes(plan: &Plan) -> usize {
    MAX_TEXT_BYTES + plan.topics * (MAX_TOPIC_BYTES + METADATA_BYTES)
}

fn refuse(why: impl core::fmt::Display) -> Error {
    Error::from(ErrorKind::InvalidArgument).with_detail(why)
}

fn no_room() -> Error {
    refuse("the transaction has no room for more offsets: commit more often, or raise memory.budget.bytes")
}

impl Offsets {
    /// Beside the group's id.
    pub fn size_bytes(plan: &Plan) -> usize {
        max_entries(plan) * size_of::<Entry>() + text_bytes(plan)
    }

    pub fn new(plan: &Plan) -> Self {
        Self {
            entries: plan.residency.table(max_entries(plan)),
            text: String::with_capacity(text_bytes(plan)),
            group: String::new(),
            member: Span::default(),
            instance: None,
            generation: -1,
            replied_topic: None,
        }
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.text.clear();
        self.member = Span::default();
        self.instance = None;
        self.replied_topic = None;
    }

    pub fn member(&self) -> Member<'_> {
        let instance = self.instance.map(|instance| self.at(instance));
        Member { group: &self.group, id: self.at(self.member), instance, generation: self.generation }
    }

    /// Adds a partition's offset, or replaces it.
    ///
    /// The member stays as it was at the first one. If the group has rebalanced since, another member may have read
    /// those records too, and the old generation has the commit refused.
    pub fn add(
        &mut self,
        member: Member<'_>,
        topic: &str,
        query: Query,
        metadata: &str,
    ) -> Result<(), Error> {
        let id_bytes = member.group.len() + member.id.len() + member.instance.map_or(0, str::len);
        if member.group.is_empty() || id_bytes + metadata.len() > MAX_TEXT_BYTES {
            return Err(refuse(format_args!(
                "the group's id, the member's ids and the metadata must take 1 to {MAX_TEXT_BYTES} bytes together"
            )));
        }
        if self.entries.is_empty() {
            self.clear();
            self.group.replace_range(.., member.group);
            self.member = self.keep(member.id)?;
            self.instance = member.instance.map(|instance| self.keep(instance)).transpose()?;
            self.generation = member.generation;
        } else if member.group != self.group {
            return Err(refuse("a transaction takes the offsets of one group only"));
        }
        match self.find(topic, query.partition) {
            Ok(index) => {
                if self.at(self.entries[index].metadata) != metadata {
                    self.entries[index].metadata = self.keep(metadata)?;
                }
                self.entries[index].query = query;
            }
            Err(_) if self.entries.len() == self.entries.capacity() => return Err(no_room()),
            Err(index) => {
                check_topic_name(topic)?;
                let topic = self.find_topic(topic).map_or_else(|| self.keep(topic), Ok)?;
                let metadata = self.keep(metadata)?;
                self.entries.insert(index, Entry { topic, query, metadata, state: State::Waiting });
            }
        }
        Ok(())
    }

    pub fn is_answered(&self) -> bool {
        self.entries.iter().all(|entry| matches!(entry.state, State::Answered(_)))
    }

    /// Marks the offsets for the next request: at least one, and as many as fit `room_bytes`.
    pub fn choose(&mut self, room_bytes: usize) {
        let mut chosen_bytes = 0;
        let mut last_topic = None;
        for entry in self.entries.iter_mut().filter(|entry| !matches!(entry.state, State::Answered(_))) {
            let is_first = last_topic.is_none();
            if last_topic.replace(entry.topic.0) != Some(entry.topic.0) {
                chosen_bytes += entry.topic.len();
            }
            chosen_bytes += FRAMING_BYTES + entry.metadata.len();
            entry.state = if is_first || chosen_bytes <= room_bytes { State::Sent } else { State::Waiting };
        }
    }

    pub fn chosen(&self) -> impl Iterator<Item = (TopicName<'_>, (Query, &str))> + Clone {
        self.entries.iter().filter(|entry| entry.state == State::Sent).map(|entry| {
            (TopicName { name: self.at(entry.topic), id: [0; 16] }, (entry.query, self.at(entry.metadata)))
        })
    }

    /// Notes the topic whose partitions a reply lists next.
    pub fn begin_topic(&mut self, name: &str) {
        self.replied_topic = self.find_topic(name);
    }

    pub fn replied_topic(&self) -> &str {
        self.at(self.replied_topic.unwrap_or_default())
    }

    /// Takes the last word on a partition of that topic. A fetch also gives its metadata.
    pub fn answer(&mut self, partition: i32, error: Option<ErrorCode>, metadata: Option<&str>) {
        let Ok(index) = self.find(self.replied_topic(), partition) else { return };
        if let Some(metadata) = metadata.filter(|metadata| metadata.len() <= METADATA_BYTES) {
            // Without room the answer does not count, since empty metadata would say that nothing was committed.
            let Ok(kept) = self.keep(metadata) else { return };
            self.entries[index].metadata = kept;
        }
        self.entries[index].state = State::Answered(error);
    }

    /// Has a fetch start again, because a reply was not valid to its end.
    pub fn forget_answers(&mut self) {
        let end = self.entries.iter().map(|entry| entry.topic.1).max().unwrap_or(0);
        self.text.truncate(end as usize);
        for entry in &mut self.entries {
            entry.metadata = Span::default();
            entry.state = State::Waiting;
        }
    }

    /// What a fetch has found for a topic's first partition.
    #[cfg(feature = "spool")]
    pub fn fetched(&self, topic: &str) -> Option<Result<&str, ErrorCode>> {
        let entry = self.entries[self.find(topic, 0).ok()?];
        let State::Answered(error) = entry.state else { return None };
        Some(error.map_or(Ok(self.at(entry.metadata)), Err))
    }

    fn find(&self, topic: &str, partition: i32) -> Result<usize, usize> {
        self.entries
            .binary_search_by_key(&(topic, partition), |entry| (self.at(entry.topic), entry.query.partition))
    }

    fn find_topic(&self, name: &str) -> Option<Span> {
        let index = self.entries.binary_search_by_key(&name, |entry| self.at(entry.topic)).ok()?;
        Some(self.entries[index].topic)
    }

    fn at(&self, span: Span) -> &str {
        &self.text[span.0 as usize..span.1 as usize]
    }

    fn keep(&mut self, text: &str) -> Result<Span, Error> {
        let start = self.text.len();
        if text.len() > self.text.capacity() - start {
            return Err(no_room());
        }
        self.text.push_str(text);
        Ok(Span(start as u32, self.text.len() as u32))
    }
}

impl Span {
    fn len(self) -> usize {
        (self.1 - self.0) as usize
    }
}
