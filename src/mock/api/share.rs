//! What ShareFetch and ShareAcknowledge have in common: sessions, acknowledgements and leader hints.

use std::format;
use std::vec::Vec;

use kafka_protocol::messages::GroupId;
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use super::{Call, Cluster, Fault};
use crate::error::ErrorCode;
use crate::mock::share::partition::{Lock, Verdict};
use crate::mock::share::session::SessionKey;

/// Far more than a member can hold of one partition, and few enough to list.
const MAX_ACKNOWLEDGED: usize = 1 << 22;

/// An injected error that is one of these is a partition's. Any other is the whole request's.
const PARTITION_ERRORS: &[ErrorCode] = &[
    ErrorCode::CORRUPT_MESSAGE,
    ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode::NOT_LEADER_OR_FOLLOWER,
    ErrorCode::TOPIC_AUTHORIZATION_FAILED,
    ErrorCode::KAFKA_STORAGE_ERROR,
    ErrorCode::FENCED_LEADER_EPOCH,
    ErrorCode::UNKNOWN_TOPIC_ID,
    ErrorCode::INVALID_RECORD_STATE,
];

/// An AcknowledgementBatch of either request: its first offset, its last, and one type for all or for each.
pub(super) type Run<'a> = (i64, i64, &'a [i8]);

impl Cluster {
    /// Whose session a request belongs to, unless it is refused as a whole.
    pub(super) fn share_session_key(
        &mut self,
        call: Call,
        group: Option<&GroupId>,
        member: Option<&StrBytes>,
    ) -> Result<SessionKey, ErrorCode> {
        if let Some(Fault::Refuse(code)) = call.fault
            && !PARTITION_ERRORS.contains(&code)
        {
            return Err(code);
        }
        match (group, member) {
            (Some(group), Some(member)) if !group.is_empty() && !member.is_empty() => Ok(SessionKey {
                broker: call.broker,
                group: group.as_str().into(),
                member: member.as_str().into(),
            }),
            _ => Err(self.invalid_share_request("names no group or no member")),
        }
    }

    pub(super) fn invalid_share_request(&mut self, problem: &str) -> ErrorCode {
        self.protocol_errors.push(format!("a request of a share session {problem}"));
        ErrorCode::INVALID_REQUEST
    }

    /// A lock that the session's member takes or renews now.
    pub(super) fn share_lock<'a>(&mut self, key: &'a SessionKey) -> Lock<'a> {
        Lock {
            member: &key.member,
            until_ms: self.now_ms + u64::from(self.share_group(&key.group).lock_ms()),
        }
    }

    /// Applies one partition's acknowledgements, which succeed or fail together.
    pub(super) fn acknowledge<'a>(
        &mut self,
        key: &SessionKey,
        place: (Uuid, i32),
        runs: impl Iterator<Item = Run<'a>>,
        may_renew: bool,
    ) -> Result<(), ErrorCode> {
        let verdicts = verdicts(runs, may_renew).map_err(|problem| self.invalid_share_request(problem))?;
        let lock = self.share_lock(key);
        let result = self.share_partition(key.broker, &key.group, place)?.0.acknowledge(&verdicts, lock);
        log::debug!("mock: {} acknowledges {verdicts:?} of partition {}: {result:?}", key.member, place.1);
        result
    }

    /// The leader and its epoch, if `code` says that the partition has moved (KIP-951).
    pub(super) fn share_leader_hint(&self, (topic_id, index): (Uuid, i32), code: i16) -> Option<(i32, i32)> {
        if !matches!(ErrorCode(code), ErrorCode::NOT_LEADER_OR_FOLLOWER | ErrorCode::FENCED_LEADER_EPOCH) {
            return None;
        }
        let partition = self.find_partition(&self.topic_name("", topic_id).ok()?, index).ok()?;
        Some((self.live_leader(partition), partition.epoch()))
    }
}

fn verdicts<'a>(
    runs: impl Iterator<Item = Run<'a>>,
    may_renew: bool,
) -> Result<Vec<(i64, Verdict)>, &'static str> {
    let mut verdicts: Vec<(i64, Verdict)> = Vec::new();
    for (first, last, types) in runs {
        if first < 0 || first > last || verdicts.last().is_some_and(|&(previous, _)| previous >= first) {
            return Err("acknowledges offsets out of order");
        }
        if last - first >= (MAX_ACKNOWLEDGED - verdicts.len()) as i64 {
            return Err("acknowledges more than it can hold");
        }
        if types.len() != 1 && types.len() as i64 != last - first + 1 {
            return Err("has neither one acknowledge type nor one for each offset");
        }
        for (offset, code) in (first..=last).zip(types.iter().cycle()) {
            let verdict = match code {
                0 => Verdict::Gap,
                1 => Verdict::Accept,
                2 => Verdict::Release,
                3 => Verdict::Reject,
                4 if may_renew => Verdict::Renew,
                _ => return Err("has an unknown acknowledge type, or renews without IsRenewAck"),
            };
            verdicts.push((offset, verdict));
        }
    }
    Ok(verdicts)
}
