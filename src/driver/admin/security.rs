//! The calls for ACLs and SCRAM users.

use std::vec::Vec;

use super::Admin;
use crate::admin::decoded::acl_types::{Acl, AclFilter};
use crate::admin::decoded::acls;
#[cfg(feature = "sasl")]
use crate::admin::decoded::scram::{self, NewScramCredential, ScramUser};
use crate::admin::{CallId, Results};
#[cfg(feature = "sasl")]
use crate::config::ScramHash;

impl Admin {
    /// Creates each ACL. One that exists already is no error.
    pub fn submit_create_acls(&mut self, acls: &[Acl], timeout_ms: u32) -> CallId<Results<()>> {
        self.submit(acls::create(acls), timeout_ms)
    }

    /// Lists the ACLs that a filter picks, in order.
    pub fn submit_list_acls(&mut self, filter: &AclFilter, timeout_ms: u32) -> CallId<Vec<Acl>> {
        self.submit(acls::list(filter), timeout_ms)
    }

    /// Deletes the ACLs that each filter picks, and gives them.
    pub fn submit_delete_acls(
        &mut self,
        filters: &[AclFilter],
        timeout_ms: u32,
    ) -> CallId<Results<Vec<Acl>>> {
        self.submit(acls::delete(filters), timeout_ms)
    }

    /// Lists the users who can log in with SCRAM, by name. This and the next two need Kafka 2.7.
    #[cfg(feature = "sasl")]
    pub fn submit_list_scram_users(&mut self, timeout_ms: u32) -> CallId<Vec<ScramUser>> {
        self.submit(scram::list(), timeout_ms)
    }

    /// Sets each password, and creates its user if need be. The passwords are hashed before it returns.
    #[cfg(feature = "sasl")]
    pub fn submit_set_scram_credentials(
        &mut self,
        credentials: &[NewScramCredential<'_>],
        timeout_ms: u32,
    ) -> CallId<Results<()>> {
        self.submit(scram::set(credentials, self.crypto.as_deref()), timeout_ms)
    }

    /// Deletes each user's credential for a mechanism. A user goes with the last one.
    #[cfg(feature = "sasl")]
    pub fn submit_delete_scram_credentials(
        &mut self,
        credentials: &[(&str, ScramHash)],
        timeout_ms: u32,
    ) -> CallId<Results<()>> {
        self.submit(scram::delete(credentials), timeout_ms)
    }
}
