//! Lets one process at a time change the marks of a topic. Kafka has no conditional commit.
//!
//! A process holds the lock while it is the only member of a second group. It does not wait for its join
//! to complete, which takes `group.initial.rebalance.delay.ms`: DescribeGroups lists it at once. Of two
//! that meet there, the one with the higher client id leaves.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use pollka::{Admin, Consumer, ErrorCode, ErrorKind, OffsetReset};

use crate::adb::consumer::{NAME, PARTING_MS, Source, check_signals};
use crate::adb::greenplum::Process;
use crate::{budget, properties};

const MAX_GROUP_BYTES: usize = 255;
const MAX_RECHECK_MS: u32 = 100;

pub struct Lock(Holder);

enum Holder {
    Member {
        member: Member,
        expires_at: Instant,
    },
    /// An `flock` on the segment's folder, which lasts as long as it is open.
    Local {
        _folder: File,
    },
}

pub enum Attempt {
    Taken(Lock),
    /// Another process has it, or goes first.
    Busy,
    /// The cluster's ACLs do not allow the second group.
    Forbidden,
}

/// A consumer that leaves its group when it is dropped.
pub struct Member(Option<Box<Consumer>>);

pub fn group(source: &Source<'_>) -> String {
    let mut name = format!("{}.lock.{}", source.group, source.topic);
    // Topics whose names are cut to the same one merely share a lock.
    name.truncate(name.floor_char_boundary(MAX_GROUP_BYTES));
    name
}

impl Lock {
    pub fn attempt(source: &Source<'_>, admin: &mut Admin) -> Result<Attempt> {
        let group = group(source);
        match Self::join(source, admin, &group) {
            Err(error) if is_forbidden(&error) => Ok(Attempt::Forbidden),
            attempt => attempt.with_context(|| format!("cannot join group {group}")),
        }
    }

    /// Waits for the lock, for as long as `is_needed` says.
    pub fn wait(
        source: &Source<'_>,
        admin: &mut Admin,
        process: &Process,
        mut is_needed: impl FnMut(&mut Admin) -> Result<bool>,
    ) -> Result<Option<Self>> {
        let (due, mut recheck_ms) = (Instant::now() + source.busy_timeout + source.broker_timeout(), 2);
        loop {
            match Self::attempt(source, admin)? {
                Attempt::Taken(lock) => return Ok(Some(lock)),
                Attempt::Forbidden => return Self::local(process).map(Some),
                Attempt::Busy if !is_needed(admin)? => return Ok(None),
                Attempt::Busy => ensure!(Instant::now() < due, "group {} stays locked", group(source)),
            }
            thread::sleep(Duration::from_millis(recheck_ms.into()));
            recheck_ms = MAX_RECHECK_MS.min(2 * recheck_ms);
        }
    }

    /// For clusters that forbid the second group. It excludes only the processes of one segment.
    pub fn local(process: &Process) -> Result<Self> {
        let folder = File::open(&process.data_folder)?;
        folder.lock().with_context(|| format!("cannot lock {}", process.data_folder.display()))?;
        Ok(Self(Holder::Local { _folder: folder }))
    }

    fn join(source: &Source<'_>, admin: &mut Admin, group: &str) -> Result<Attempt> {
        let session = Duration::from_millis(properties::value(&source.config, "session.timeout.ms").parse()?);
        let id = format!("{NAME}-{:016x}", RandomState::new().hash_one(()));
        let mut member = Member::join(source, group, &id)?;
        // A member that was killed stays until its session ends.
        let (due, mut recheck_ms) = (Instant::now() + source.broker_timeout() + session, 1);
        loop {
            member.poll(recheck_ms)?;
            let asked_at = Instant::now();
            let described = admin.describe_group(group, source.broker_timeout_ms)?;
            let members = described.map(|info| info.members).unwrap_or_default();
            match &members[..] {
                [only] if only.client_id == id => {
                    return Ok(Attempt::Taken(Self(Holder::Member {
                        member,
                        expires_at: asked_at + session,
                    })));
                }
                _ if members.iter().any(|other| other.client_id < id) => return Ok(Attempt::Busy),
                _ if Instant::now() >= due => return Err(member.obstacle().after_timeout().into()),
                _ => recheck_ms = MAX_RECHECK_MS.min(recheck_ms + 1 + recheck_ms / 4),
            }
        }
    }

    /// Call it before a write and after it. The holder sends no heartbeats, so its session may have ended.
    pub fn check(&self) -> Result<()> {
        if let Holder::Member { member, expires_at } = &self.0 {
            ensure!(
                Instant::now() < *expires_at,
                "Kafka took longer than session.timeout.ms: {}",
                member.obstacle()
            );
        }
        Ok(())
    }
}

impl Member {
    pub fn join(source: &Source<'_>, group: &str, client_id: &str) -> Result<Self> {
        // It may be given partitions before it leaves, and should then find nothing to fetch.
        let config =
            source.config.clone().group_id(group).client_id(client_id).offset_reset(OffsetReset::Latest);
        let mut consumer = Consumer::new(budget::for_consumer(config))?;
        consumer.subscribe(&[source.topic])?;
        Ok(Self(Some(Box::new(consumer))))
    }

    /// Returns whether the join is complete.
    pub fn poll(&mut self, timeout_ms: u32) -> Result<bool> {
        let Some(consumer) = &mut self.0 else { bail!("the member has left") };
        consumer.poll(timeout_ms)?;
        check_signals()?;
        Ok(consumer.member_id().is_some())
    }

    pub fn obstacle(&self) -> pollka::Error {
        self.0.as_ref().and_then(|consumer| consumer.obstacle()).unwrap_or(ErrorKind::NoAnswer.into())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        // If this fails, the end of its session does the same.
        _ = self.0.take().map(|consumer| consumer.close(PARTING_MS));
    }
}

fn is_forbidden(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<pollka::Error>().map(pollka::Error::kind);
    kind == Some(ErrorKind::Broker(ErrorCode::GROUP_AUTHORIZATION_FAILED))
}
