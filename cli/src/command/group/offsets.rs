//! A consumer group's committed offsets and a share group's start offsets, behind one set of calls.

use anyhow::Result;
use pollka::{Admin, CallId, GroupOffset, GroupProtocol, Results};

pub struct Position {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    /// A share group's lag, which leaves out the later records that are settled.
    pub unsettled: Option<i64>,
}

/// Committed offsets are asked for before the group's protocol is known, which saves most groups a round trip.
pub struct Reading<'a> {
    group: &'a str,
    committed: CallId<Results<Vec<GroupOffset>>>,
    timeout_ms: u32,
}

impl<'a> Reading<'a> {
    pub fn start(admin: &mut Admin, group: &'a str, timeout_ms: u32) -> Self {
        Self { group, committed: admin.submit_group_offsets(&[group], timeout_ms), timeout_ms }
    }

    pub fn finish(self, admin: &mut Admin, protocol: GroupProtocol) -> Result<Vec<Position>> {
        if protocol != GroupProtocol::Share {
            let offsets = admin.wait(self.committed)?.remove(0)?.into_iter();
            let position = |GroupOffset { topic, partition, offset, .. }| Position {
                topic,
                partition,
                offset,
                unsettled: None,
            };
            return Ok(offsets.map(position).collect());
        }
        admin.cancel(self.committed);
        let call = admin.submit_share_group_offsets(&[self.group], self.timeout_ms);
        let positions = admin.wait(call)?.remove(0)?.into_iter().map(|start| Position {
            topic: start.topic,
            partition: start.partition,
            offset: start.start_offset,
            unsettled: start.lag,
        });
        Ok(positions.collect())
    }
}

pub fn set(
    admin: &mut Admin,
    group: &str,
    protocol: GroupProtocol,
    offsets: &[GroupOffset],
    timeout_ms: u32,
) -> Result<()> {
    let call = if protocol == GroupProtocol::Share {
        let starts: Vec<_> = offsets.iter().map(|new| (&*new.topic, new.partition, new.offset)).collect();
        admin.submit_set_share_group_offsets(group, &starts, timeout_ms)
    } else {
        admin.submit_set_group_offsets(group, offsets, timeout_ms)
    };
    Ok(admin.wait(call)?.into_iter().collect::<Result<(), _>>()?)
}
