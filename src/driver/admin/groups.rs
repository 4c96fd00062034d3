//! The calls for groups and their offsets.

use std::vec::Vec;

use super::Admin;
use crate::admin::calls::group_offsets::{self, GroupOffset};
use crate::admin::calls::groups::{self, GroupInfo, GroupListing};
#[cfg(feature = "admin")]
use crate::admin::decoded::{self, share_groups::ShareOffset};
use crate::admin::{CallId, Results};
use crate::error::Error;

impl Admin {
    /// Lists the groups of every live broker, by id.
    pub fn groups(&mut self, timeout_ms: u32) -> Result<Vec<GroupListing>, Error> {
        self.run(groups::list(), timeout_ms)
    }

    /// Describes a group of any protocol; `None` if there is no such group.
    ///
    /// Share groups are found only with the feature `admin`.
    pub fn describe_group(&mut self, group: &str, timeout_ms: u32) -> Result<Option<GroupInfo>, Error> {
        self.run_one(groups::describe(&[group]), timeout_ms)
    }

    /// Every offset that a group has committed, in order.
    pub fn group_offsets(&mut self, group: &str, timeout_ms: u32) -> Result<Vec<GroupOffset>, Error> {
        self.run_one(group_offsets::fetch(&[group]), timeout_ms)
    }

    /// Sets offsets of a group that has no members. After a failure, some may have been set.
    pub fn set_group_offsets(
        &mut self,
        group: &str,
        offsets: &[GroupOffset],
        timeout_ms: u32,
    ) -> Result<(), Error> {
        self.run(group_offsets::commit(group, offsets), timeout_ms)?.into_iter().collect()
    }

    /// Submits [`groups`](Self::groups).
    pub fn submit_list_groups(&mut self, timeout_ms: u32) -> CallId<Vec<GroupListing>> {
        self.submit(groups::list(), timeout_ms)
    }

    /// Describes each group; `None` if there is no such group.
    pub fn submit_describe_groups(
        &mut self,
        groups: &[&str],
        timeout_ms: u32,
    ) -> CallId<Results<Option<GroupInfo>>> {
        self.submit(groups::describe(groups), timeout_ms)
    }

    /// Reads every offset that each group has committed.
    pub fn submit_group_offsets(
        &mut self,
        groups: &[&str],
        timeout_ms: u32,
    ) -> CallId<Results<Vec<GroupOffset>>> {
        self.submit(group_offsets::fetch(groups), timeout_ms)
    }

    /// Sets each offset of a group that has no members.
    pub fn submit_set_group_offsets(
        &mut self,
        group: &str,
        offsets: &[GroupOffset],
        timeout_ms: u32,
    ) -> CallId<Results<()>> {
        self.submit(group_offsets::commit(group, offsets), timeout_ms)
    }

    /// Reads each share group's start offsets and lag, in order. It leaves out partitions that have no start yet.
    #[cfg(feature = "admin")]
    pub fn submit_share_group_offsets(
        &mut self,
        groups: &[&str],
        timeout_ms: u32,
    ) -> CallId<Results<Vec<ShareOffset>>> {
        self.submit(decoded::share_groups::offsets(groups), timeout_ms)
    }

    /// Gives each topic and partition a start offset in a share group that has no members, or creates the group.
    ///
    /// The broker forgets which later records were settled, and how often each was delivered.
    #[cfg(feature = "admin")]
    pub fn submit_set_share_group_offsets(
        &mut self,
        group: &str,
        offsets: &[(&str, i32, i64)],
        timeout_ms: u32,
    ) -> CallId<Results<()>> {
        self.submit(decoded::share_groups::set_offsets(group, offsets), timeout_ms)
    }

    /// Deletes each group that has no members, with its offsets.
    #[cfg(feature = "admin")]
    pub fn submit_delete_groups(&mut self, groups: &[&str], timeout_ms: u32) -> CallId<Results<()>> {
        self.submit(decoded::groups::delete(groups), timeout_ms)
    }

    /// Deletes a group's offset of each partition whose topic no member subscribes to. It needs Kafka 2.4.
    #[cfg(feature = "admin")]
    pub fn submit_delete_group_offsets(
        &mut self,
        group: &str,
        partitions: &[(&str, i32)],
        timeout_ms: u32,
    ) -> CallId<Results<()>> {
        self.submit(decoded::groups::delete_offsets(group, partitions), timeout_ms)
    }
}
