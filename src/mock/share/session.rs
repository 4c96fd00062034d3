//! Share sessions: what one member fetches from one broker, for as long as one connection lasts.

use std::string::String;
use std::vec::Vec;

use uuid::Uuid;

use crate::error::ErrorCode;
use crate::mock::{Cluster, ConnectionId};

/// The epoch of the request that opens a session.
pub(in crate::mock) const OPEN: i32 = 0;
/// The epoch of the request that closes it.
pub(in crate::mock) const CLOSE: i32 = -1;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::mock) struct SessionKey {
    pub broker: i32,
    pub group: String,
    pub member: String,
}

#[derive(Debug)]
pub(in crate::mock) struct ShareSession {
    connection: ConnectionId,
    next_epoch: i32,
    /// In the order in which they are served.
    pub partitions: Vec<(Uuid, i32)>,
}

impl Cluster {
    /// A session that this replaces releases nothing: the member keeps its locks.
    pub(in crate::mock) fn open_share_session(&mut self, key: &SessionKey, connection: ConnectionId) {
        let session = ShareSession { connection, next_epoch: 1, partitions: Vec::new() };
        self.share_sessions.insert(key.clone(), session);
    }

    /// Checks and counts a request's epoch. ShareFetch and ShareAcknowledge draw on the same sequence.
    pub(in crate::mock) fn continue_share_session(
        &mut self,
        key: &SessionKey,
        epoch: i32,
    ) -> Result<(), ErrorCode> {
        let session = self.share_sessions.get_mut(key).ok_or(ErrorCode::SHARE_SESSION_NOT_FOUND)?;
        if epoch != CLOSE && epoch != session.next_epoch {
            return Err(ErrorCode::INVALID_SHARE_SESSION_EPOCH);
        }
        session.next_epoch = session.next_epoch.checked_add(1).unwrap_or(1);
        Ok(())
    }

    /// Releases what the member holds of the session's partitions.
    pub(in crate::mock) fn close_share_session(&mut self, key: &SessionKey) {
        let Some(session) = self.share_sessions.remove(key) else { return };
        log::debug!("mock: broker {} closes the share session of {}", key.broker, key.member);
        for place in session.partitions {
            if let Ok((partition, _)) = self.share_partition(key.broker, &key.group, place) {
                partition.release_all(&key.member);
            }
        }
    }

    /// A session whose connection has closed.
    pub(in crate::mock) fn orphaned_share_session(&self) -> Option<&SessionKey> {
        self.share_sessions.iter().find(|(_, session)| !self.is_open(session.connection)).map(|(key, _)| key)
    }

    pub(in crate::mock) fn close_orphaned_share_sessions(&mut self) {
        while let Some(key) = self.orphaned_share_session().cloned() {
            self.close_share_session(&key);
        }
    }

    /// Forgets every share session, and releases nothing.
    pub fn evict_share_sessions(&mut self) {
        self.share_sessions.clear();
    }
}
