//! Listing and describing groups.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use super::brokers::with_brokers;
use crate::admin::question::{Body, Draft, Ending, Question, Reply, Target, invalid, verdict};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::config::GroupProtocol;
use crate::error::{Error, ErrorCode, ErrorKind};
use crate::wire::consumer_protocol::{Decoder, Item};
use crate::wire::fields::{self, Fields};
use crate::wire::schema::Part;
use crate::wire::{Api, requests};

/// A member that joins between the first two questions can change the group's protocol.
const PROTOCOLS_TO_TRY: &[GroupProtocol] =
    &[GroupProtocol::Consumer, GroupProtocol::Classic, GroupProtocol::Consumer];

/// A group, as a list has it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct GroupListing {
    /// Its id.
    pub id: String,
    /// Such as `Stable` or `Empty`. An old broker does not say.
    pub state: String,
    /// Such as `consumer`, `share` or `connect`; empty for a group that has only had offsets set.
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
    /// Such as `consumer`, `share` or `connect`; empty for a group that has only had offsets set.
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
    /// The topics and partitions that it has. In a share group, other members may have them too.
    pub partitions: Vec<(String, i32)>,
}

pub(crate) fn list() -> Step<Vec<GroupListing>> {
    with_brokers(|brokers| {
        Step::ask(brokers.iter().map(|broker| List { broker: broker.id }), |lists| Step::end(merge(lists)))
    })
}

fn merge(lists: Results<Vec<GroupListing>>) -> Result<Vec<GroupListing>, Error> {
    let mut groups = Vec::new();
    for list in lists {
        groups.append(&mut list?);
    }
    groups.sort_unstable();
    groups.dedup_by(|one, other| one.id == other.id);
    Ok(groups)
}

pub(crate) fn describe(groups: &[&str]) -> Step<Results<Option<GroupInfo>>> {
    let questions = groups.iter().map(|&group| Describe { group: group.into(), protocols: PROTOCOLS_TO_TRY });
    #[cfg(feature = "admin")]
    {
        let groups = groups.iter().map(|&group| group.into()).collect();
        Step::ask(questions, |found| crate::admin::decoded::share_groups::describe_missing(groups, found))
    }
    #[cfg(not(feature = "admin"))]
    Step::each(questions)
}

pub(in crate::admin) fn check_group_id(group: &str) -> Result<(), Error> {
    if !(1..=i16::MAX as usize).contains(&group.len()) {
        return Err(invalid("a group id is 1 to 32,767 bytes"));
    }
    Ok(())
}

struct List {
    broker: i32,
}

impl Question for List {
    type Answer = Vec<GroupListing>;
    type Reply = ListReply;

    fn api(&self) -> Api {
        Api::ListGroups
    }

    fn target(&self) -> Target<'_> {
        Target::Broker(self.broker)
    }

    fn body(_: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        Ok(Box::new(requests::list_groups))
    }

    fn answer(&self, reply: &mut ListReply, _: usize) -> Result<Self::Answer, Error> {
        Ok(reply.0.drain(..).map(|group| GroupListing { coordinator: self.broker, ..group }).collect())
    }
}

#[derive(Default)]
struct ListReply(Vec<GroupListing>);

impl Reply for ListReply {
    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        let text = fields.text().into();
        match (part, self.0.last_mut()) {
            (Part::State, Some(group)) => group.state = text,
            (Part::Head, Some(group)) => group.kind = text,
            _ => self.0.push(GroupListing {
                id: text,
                state: String::new(),
                kind: String::new(),
                coordinator: -1,
            }),
        }
        size_of::<GroupListing>() + fields.text().len()
    }

    fn finish(&mut self, ending: &Ending<'_>) -> Result<(), Error> {
        verdict(ending.fields.error())
    }
}

struct Describe {
    group: String,
    /// The one that is being tried, and those that are left.
    protocols: &'static [GroupProtocol],
}

impl Question for Describe {
    type Answer = Option<GroupInfo>;
    type Reply = DescribeReply;

    fn check(&self) -> Result<(), Error> {
        check_group_id(&self.group)
    }

    fn api(&self) -> Api {
        if self.protocols[0] == GroupProtocol::Classic {
            Api::DescribeGroups
        } else {
            Api::ConsumerGroupDescribe
        }
    }

    fn target(&self) -> Target<'_> {
        Target::Coordinator(&self.group)
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let item = draft.items[0];
        let operations_since = if item.api() == Api::DescribeGroups { 3 } else { 0 };
        Ok(Box::new(move |w| requests::describe_group(w, &item.group, operations_since)))
    }

    fn answer(&self, reply: &mut DescribeReply, _: usize) -> Result<Self::Answer, Error> {
        let DescribeReply { state, kind, assignor, members, .. } = core::mem::take(reply);
        // Only DescribeGroups gives the kind, since the newer protocol is for consumers alone.
        let kind = kind.unwrap_or_else(|| "consumer".into());
        let info = GroupInfo { state, kind, protocol: self.protocols[0], assignor, members };
        Ok(Some(info).filter(|info| info.state != "Dead"))
    }

    fn review(&mut self, outcome: Result<Self::Answer, Error>) -> Option<Result<Self::Answer, Error>> {
        match outcome {
            Ok(None) => {}
            Err(error) if is_not_this_protocol(error.kind()) => {}
            outcome => return Some(outcome),
        }
        if self.protocols.len() == 1 {
            return Some(Ok(None));
        }
        self.protocols = &self.protocols[1..];
        None
    }
}

pub(in crate::admin) fn is_not_this_protocol(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::UnsupportedApi("ConsumerGroupDescribe" | "ShareGroupDescribe")
            | ErrorKind::Broker(ErrorCode::GROUP_ID_NOT_FOUND | ErrorCode::UNSUPPORTED_VERSION)
    )
}

#[derive(Default)]
struct DescribeReply {
    state: String,
    kind: Option<String>,
    assignor: String,
    members: Vec<MemberInfo>,
    topic: String,
    /// A classic member's assignment, while it is being read.
    assignment: Option<Vec<u8>>,
}

impl DescribeReply {
    fn end_member(&mut self) {
        let Some((bytes, member)) = self.assignment.take().zip(self.members.last_mut()) else { return };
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

impl Reply for DescribeReply {
    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        if part == Part::Member {
            self.end_member();
            self.members.push(MemberInfo::default());
        }
        let text = String::from(fields.text());
        let added_bytes = size_of::<MemberInfo>() + text.len() + self.topic.len();
        match (part, self.members.last_mut()) {
            (Part::State, _) => self.state = text,
            (Part::ProtocolType, _) => self.kind = Some(text),
            (Part::Assignor, _) => self.assignor = text,
            (Part::Head, _) => self.assignment = Some(Vec::new()),
            (Part::Topic, _) => self.topic = text,
            (Part::Member, Some(member)) => member.id = text,
            (Part::Instance, Some(member)) => member.instance_id = Some(text).filter(|id| !id.is_empty()),
            (Part::Client, Some(member)) => member.client_id = text,
            (Part::Host, Some(member)) => member.host = text.trim_start_matches('/').into(),
            (Part::Partition, Some(member)) => {
                member.partitions.push((self.topic.clone(), fields.get(fields::PARTITION)))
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

    fn finish(&mut self, ending: &Ending<'_>) -> Result<(), Error> {
        self.end_member();
        self.members.iter_mut().for_each(|member| member.partitions.sort_unstable());
        verdict(ending.fields.error())
    }
}
