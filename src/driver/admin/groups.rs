//! Listing and describing groups, and reading and setting their offsets.

use std::string::String;
use std::vec::Vec;

use super::{Admin, Question, Target, Timeout};
use crate::cluster::check_topic_name;
use crate::config::GroupProtocol;
use crate::consumer::check_commit_metadata;
use crate::error::{Error, ErrorCode, ErrorKind, GroupError};
use crate::wire::Api;
use crate::wire::consumer_protocol::{Decoder, Item};
use crate::wire::parser::Fields;
use crate::wire::requests::{self, Member, Query};
use crate::wire::schema::{Field, Part};
use crate::wire::writer::{TopicName, Writer};

/// With their metadata, more might not fit the space for requests.
const OFFSETS_PER_REQUEST: usize = 200;

/// A group, as a list has it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct GroupListing {
    /// Its id.
    pub id: String,
    /// Such as `Stable` or `Empty`. An old broker does not say.
    pub state: String,
    /// Such as `consumer` or `connect`; empty for a group that has only had offsets set.
    pub kind: String,
    /// The id of the broker that coordinates it.
    pub coordinator: i32,
}

/// A group and its members.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupInfo {
    /// Such as `Stable` or `Empty`.
    pub state: String,
    /// Such as `consumer` or `connect`; empty for a group that has only had offsets set.
    pub kind: String,
    /// How its members agree.
    pub protocol: GroupProtocol,
    /// The assignor in use, if there are members.
    pub assignor: String,
    /// Its members.
    pub members: Vec<MemberInfo>,
}

/// A member of a group.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemberInfo {
    /// Its member id.
    pub id: String,
    /// Its `group.instance.id`, if it is static.
    pub instance_id: Option<String>,
    /// Its `client.id`.
    pub client_id: String,
    /// Where it connects from.
    pub host: String,
    /// The topics and partitions that it has.
    pub partitions: Vec<(String, i32)>,
}

/// The offset from which a group reads a partition next.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupOffset {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The offset.
    pub offset: i64,
    /// A text of the committer's own, stored with the offset. It is cut to 255 bytes when it is read.
    pub metadata: String,
}

impl Admin {
    /// Lists the groups of every live broker, by id.
    pub fn groups(&mut self, timeout_ms: u32) -> Result<Vec<GroupListing>, Error> {
        let (mut timeout, mut groups) = (Timeout::after(timeout_ms), Vec::new());
        for broker in self.describe(Some(&[]), &mut timeout)?.brokers {
            let mut question = List { coordinator: broker.id, groups: Vec::new() };
            self.ask(Target::Broker(broker.id), &mut question, &mut timeout)?;
            groups.append(&mut question.groups);
        }
        groups.sort_unstable();
        groups.dedup_by(|one, other| one.id == other.id);
        Ok(groups)
    }

    /// Describes a group of either protocol; `None` if there is no such group.
    pub fn describe_group(&mut self, group: &str, timeout_ms: u32) -> Result<Option<GroupInfo>, Error> {
        let mut timeout = Timeout::after(timeout_ms);
        // A member that joins between the first two questions can change the group's protocol.
        for protocol in [GroupProtocol::Consumer, GroupProtocol::Classic, GroupProtocol::Consumer] {
            // Only DescribeGroups gives the kind, since the newer protocol is for consumers alone.
            let kind = "consumer".into();
            let info = GroupInfo {
                state: String::new(),
                kind,
                protocol,
                assignor: String::new(),
                members: Vec::new(),
            };
            let mut question = Describe { group, info, topic: String::new(), assignment: None };
            match self.ask_coordinator(group, &mut question, &mut timeout) {
                Ok(()) if question.info.state == "Dead" => {}
                Ok(()) => return Ok(Some(question.info)),
                Err(error) if is_not_this_protocol(error.kind()) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// Every offset that a group has committed, in order.
    pub fn group_offsets(&mut self, group: &str, timeout_ms: u32) -> Result<Vec<GroupOffset>, Error> {
        let mut question = FetchOffsets { group, topic: String::new(), offsets: Vec::new(), refusal: None };
        self.ask_coordinator(group, &mut question, &mut Timeout::after(timeout_ms))?;
        question.offsets.sort_unstable();
        Ok(question.offsets)
    }

    /// Sets offsets of a group that has no members. After a failure, some may have been set.
    pub fn set_group_offsets(
        &mut self,
        group: &str,
        offsets: &[GroupOffset],
        timeout_ms: u32,
    ) -> Result<(), Error> {
        for GroupOffset { topic, partition, offset, metadata } in offsets {
            check_topic_name(topic)?;
            check_commit_metadata(metadata)?;
            if *partition < 0 || *offset < 0 {
                return Err(Error::from(ErrorKind::InvalidArgument)
                    .with_detail("a partition or an offset is negative"));
            }
        }
        let mut timeout = Timeout::after(timeout_ms);
        offsets.chunks(OFFSETS_PER_REQUEST).try_for_each(|offsets| {
            let mut question = CommitOffsets { group, offsets, topic: String::new(), refusal: None };
            self.ask_coordinator(group, &mut question, &mut timeout)
        })
    }

    fn ask_coordinator(
        &mut self,
        group: &str,
        question: &mut dyn Question,
        timeout: &mut Timeout,
    ) -> Result<(), Error> {
        if !(1..=255).contains(&group.len()) {
            return Err(Error::from(ErrorKind::InvalidArgument).with_detail("a group id is 1 to 255 bytes"));
        }
        if self.last_group != group {
            self.last_group = group.into();
            self.cluster.forget_coordinator();
        }
        self.ask(Target::Coordinator(group), question, timeout)
    }
}

fn is_not_this_protocol(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::UnsupportedApi("ConsumerGroupDescribe")
            | ErrorKind::Broker(ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::UNSUPPORTED_VERSION)
    )
}

fn verdict(code: Option<ErrorCode>) -> Result<(), Error> {
    code.map_or(Ok(()), |code| Err(ErrorKind::Broker(code).into()))
}

struct List {
    coordinator: i32,
    groups: Vec<GroupListing>,
}

impl Question for List {
    fn api(&self) -> Api {
        Api::ListGroups
    }

    fn write(&self, w: &mut Writer<'_>, _: i32) {
        requests::list_groups(w);
    }

    fn reset(&mut self) {
        self.groups.clear();
    }

    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        let (text, coordinator) = (fields.text().into(), self.coordinator);
        match (part, self.groups.last_mut()) {
            (Part::State, Some(group)) => group.state = text,
            (Part::Head, Some(group)) => group.kind = text,
            _ => self.groups.push(GroupListing {
                id: text,
                state: String::new(),
                kind: String::new(),
                coordinator,
            }),
        }
        size_of::<GroupListing>() + fields.text().len()
    }

    fn finish(&mut self, fields: &Fields) -> Result<(), Error> {
        verdict(fields.error())
    }
}

struct Describe<'a> {
    group: &'a str,
    info: GroupInfo,
    topic: String,
    /// A classic member's assignment, while it is being read.
    assignment: Option<Vec<u8>>,
}

impl Describe<'_> {
    fn end_member(&mut self) {
        let Some((bytes, member)) = self.assignment.take().zip(self.info.members.last_mut()) else { return };
        let mut decoder = Decoder::assignment();
        decoder.feed(&bytes, |item| match item {
            Item::Topic(name) => self.topic = name.into(),
            Item::Partition(number) => member.partitions.push((self.topic.clone(), number)),
            Item::Subscribed(_) => {}
        });
        // Groups of other kinds, such as Kafka Connect's, have assignments that are not partitions.
        member.partitions.retain(|(name, _)| decoder.is_complete() && check_topic_name(name).is_ok());
    }
}

impl Question for Describe<'_> {
    fn api(&self) -> Api {
        if self.info.protocol == GroupProtocol::Classic {
            Api::DescribeGroups
        } else {
            Api::ConsumerGroupDescribe
        }
    }

    fn write(&self, w: &mut Writer<'_>, _: i32) {
        requests::describe_group(w, self.group, if self.api() == Api::DescribeGroups { 3 } else { 0 });
    }

    fn reset(&mut self) {
        (self.info.members, self.assignment) = (Vec::new(), None);
    }

    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        if part == Part::Member {
            self.end_member();
            self.info.members.push(MemberInfo::default());
        }
        let text = String::from(fields.text());
        let added_bytes = size_of::<MemberInfo>() + text.len() + self.topic.len();
        match (part, self.info.members.last_mut()) {
            (Part::State, _) => self.info.state = text,
            (Part::ProtocolType, _) => self.info.kind = text,
            (Part::Assignor, _) => self.info.assignor = text,
            (Part::Head, _) => self.assignment = Some(Vec::new()),
            (Part::Topic, _) => self.topic = text,
            (Part::Member, Some(member)) => member.id = text,
            (Part::Instance, Some(member)) => member.instance_id = Some(text).filter(|id| !id.is_empty()),
            (Part::Client, Some(member)) => member.client_id = text,
            (Part::Host, Some(member)) => member.host = text.trim_start_matches('/').into(),
            (Part::Partition, Some(member)) => {
                member.partitions.push((self.topic.clone(), fields.int32(Field::Partition)))
            }
            _ => {}
        }
        added_bytes
    }

    fn read_bytes(&mut self, bytes: &[u8]) -> usize {
        // Every four bytes may become a partition with a copy of its topic's name.
        self.assignment.as_mut().map_or(0, |assignment| {
            assignment.extend(bytes);
            bytes.len() * 72
        })
    }

    fn finish(&mut self, fields: &Fields) -> Result<(), Error> {
        self.end_member();
        self.info.members.iter_mut().for_each(|member| member.partitions.sort_unstable());
        verdict(fields.error())
    }
}

struct FetchOffsets<'a> {
    group: &'a str,
    topic: String,
    offsets: Vec<GroupOffset>,
    refusal: Option<ErrorCode>,
}

impl Question for FetchOffsets<'_> {
    fn api(&self) -> Api {
        Api::OffsetFetch
    }

    fn write(&self, w: &mut Writer<'_>, _: i32) {
        requests::offset_fetch(w, self.group, None::<std::iter::Empty<_>>, false);
    }

    fn reset(&mut self) {
        (self.offsets, self.refusal) = (Vec::new(), None);
    }

    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        let (partition, offset) = (fields.int32(Field::Partition), fields.int64(Field::Offset));
        match (part, fields.error()) {
            (Part::Topic, _) => self.topic = fields.text().into(),
            (_, Some(code)) => self.refusal = Some(code),
            (_, None) => self.offsets.extend((offset >= 0).then(|| GroupOffset {
                topic: self.topic.clone(),
                partition,
                offset,
                metadata: fields.text().into(),
            })),
        }
        size_of::<GroupOffset>() + self.topic.len() + fields.text().len()
    }

    fn finish(&mut self, fields: &Fields) -> Result<(), Error> {
        verdict(fields.error().or(self.refusal))
    }
}

struct CommitOffsets<'a> {
    group: &'a str,
    offsets: &'a [GroupOffset],
    topic: String,
    refusal: Option<Error>,
}

impl Question for CommitOffsets<'_> {
    fn api(&self) -> Api {
        Api::OffsetCommit
    }

    fn write(&self, w: &mut Writer<'_>, _: i32) {
        let offsets = self.offsets.iter().map(|GroupOffset { topic, partition, offset, metadata }| {
            (
                TopicName { name: topic, id: Default::default() },
                (Query { partition: *partition, leader_epoch: -1, value: *offset }, &**metadata),
            )
        });
        requests::offset_commit(
            w,
            Member { group: self.group, id: "", instance: None, generation: -1 },
            offsets,
        );
    }

    fn reset(&mut self) {
        self.refusal = None;
    }

    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        let kind = match (part, fields.error()) {
            (Part::Topic, _) => {
                self.topic = fields.text().into();
                return 0;
            }
            (_, None) => return 0,
            (_, Some(ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::REBALANCE_IN_PROGRESS)) => {
                ErrorKind::Group(GroupError::HasMembers)
            }
            (_, Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)) => ErrorKind::UnknownTopic,
            (_, Some(code)) => ErrorKind::Broker(code),
        };
        self.refusal =
            Some(Error::from(kind).in_partition(&self.topic.as_str().into(), fields.int32(Field::Partition)));
        0
    }

    fn finish(&mut self, _: &Fields) -> Result<(), Error> {
        self.refusal.take().map_or(Ok(()), Err)
    }
}
