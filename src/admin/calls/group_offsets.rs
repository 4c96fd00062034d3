//! Reading and setting the offsets of groups.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::groups::check_group_id;
use super::offsets::{Partition, PartitionsReply};
use crate::admin::question::{
    Body, Draft, Ending, Question, Reply, Target, check_length, invalid, partition_verdict, verdict,
};
use crate::admin::{Results, Step};
use crate::cluster::check_topic_name;
use crate::error::{Error, ErrorCode, ErrorKind, GroupError};
use crate::wire::Api;
use crate::wire::fields::{self, Fields};
use crate::wire::requests::{self, Member, Query};
use crate::wire::schema::Part;

const STABLE_SINCE: u8 = 7;

/// The offset from which a group reads a partition next.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupOffset {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The offset.
    pub offset: i64,
    /// A text of the committer's own, stored with the offset.
    pub metadata: String,
}

pub(crate) fn fetch(groups: &[&str]) -> Step<Results<Vec<GroupOffset>>> {
    Step::each(groups.iter().map(|&group| Fetch { group: group.into() }))
}

pub(crate) fn commit(group: &str, offsets: &[GroupOffset]) -> Step<Results<()>> {
    let group = Arc::<str>::from(group);
    Step::each(offsets.iter().map(|offset| Commit {
        group: group.clone(),
        partition: Partition::new(&offset.topic, offset.partition),
        offset: offset.offset,
        metadata: offset.metadata.clone(),
    }))
}

struct Fetch {
    group: String,
}

impl Question for Fetch {
    type Answer = Vec<GroupOffset>;
    type Reply = FetchReply;

    fn check(&self) -> Result<(), Error> {
        check_group_id(&self.group)
    }

    fn api(&self) -> Api {
        Api::OffsetFetch
    }

    fn target(&self) -> Target<'_> {
        Target::Coordinator(&self.group)
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let group = &draft.items[0].group;
        let require_stable = draft.options.require_stable;
        if require_stable && draft.version < STABLE_SINCE {
            return Err(ErrorKind::UnsupportedApi("OffsetFetch with require_stable").into());
        }
        Ok(Box::new(move |w| requests::offset_fetch(w, group, None::<core::iter::Empty<_>>, require_stable)))
    }

    fn answer(&self, reply: &mut FetchReply, _: usize) -> Result<Self::Answer, Error> {
        reply.offsets.sort_unstable();
        Ok(core::mem::take(&mut reply.offsets))
    }
}

#[derive(Default)]
struct FetchReply {
    topic: String,
    offsets: Vec<GroupOffset>,
    refusal: Option<ErrorCode>,
}

impl Reply for FetchReply {
    fn read(&mut self, part: Part, fields: &Fields) -> usize {
        let offset = fields.get(fields::offset_fetch::OFFSET);
        match (part, fields.error()) {
            (Part::Topic, _) => self.topic = fields.text().into(),
            (_, Some(code)) => self.refusal = Some(code),
            (_, None) if offset < 0 => {}
            (_, None) => self.offsets.push(GroupOffset {
                topic: self.topic.clone(),
                partition: fields.get(fields::PARTITION),
                offset,
                metadata: fields.text().into(),
            }),
        }
        size_of::<GroupOffset>() + self.topic.len() + fields.text().len()
    }

    fn finish(&mut self, ending: &Ending<'_>) -> Result<(), Error> {
        verdict(ending.fields.error().or(self.refusal))
    }
}

struct Commit {
    group: Arc<str>,
    partition: Partition,
    offset: i64,
    metadata: String,
}

impl Question for Commit {
    type Answer = ();
    type Reply = PartitionsReply;

    /// A coordinator writes a request's offsets as one batch, which has a limit of its own.
    const MAX_ITEMS: usize = 200;

    fn check(&self) -> Result<(), Error> {
        check_topic_name(&self.partition.topic)?;
        check_length("commit metadata", &self.metadata)?;
        if self.partition.number < 0 || self.offset < 0 {
            return Err(invalid("a partition or an offset is negative"));
        }
        check_group_id(&self.group)
    }

    fn api(&self) -> Api {
        Api::OffsetCommit
    }

    fn target(&self) -> Target<'_> {
        Target::Coordinator(&self.group)
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.partition == other.partition
    }

    fn body(draft: Draft<'_, Self>) -> Result<Body<'_>, Error> {
        let member = Member { group: &draft.items[0].group, id: "", instance: None, generation: -1 };
        let offsets = draft.items.iter().map(|item| {
            let query = Query { partition: item.partition.number, leader_epoch: -1, value: item.offset };
            (item.partition.wire_name(), (query, &*item.metadata))
        });
        Ok(Box::new(move |w| requests::offset_commit(w, member, offsets)))
    }

    fn answer(&self, reply: &mut PartitionsReply, _: usize) -> Result<(), Error> {
        partition_verdict(reply.find(&self.partition)?.0, "")
    }

    fn review(&mut self, outcome: Result<(), Error>) -> Option<Result<(), Error>> {
        Some(outcome.map_err(|error| match error.kind() {
            ErrorKind::Broker(ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::REBALANCE_IN_PROGRESS) => {
                ErrorKind::Group(GroupError::HasMembers).into()
            }
            _ => error,
        }))
    }

    fn locate(&self, error: Error) -> Error {
        if error.timed_out() {
            return error;
        }
        error.in_partition(&self.partition.topic, self.partition.number)
    }
}
