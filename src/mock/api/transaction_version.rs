//! What a request's version says about its transaction (KIP-890).

use std::format;

use super::{Api, Call, Cluster};
use crate::error::ErrorCode;
use crate::mock::transaction::Enlist;

/// The first version of `api` that belongs to transaction version 2. The one before it has TRANSACTION_ABORTABLE.
fn first_new_version(api: Api) -> i16 {
    if api == Api::Produce { 12 } else { 5 }
}

impl Cluster {
    /// The level of the feature `transaction.version`. A cluster that is limited to old requests has the old one.
    pub(super) fn transaction_version(&self) -> i16 {
        let is_offered = |api: Api| self.versions(api).contains(&first_new_version(api));
        let has_requests = [Api::Produce, Api::TxnOffsetCommit, Api::EndTxn].into_iter().all(is_offered);
        if has_requests && !self.options.has_old_transactions { 2 } else { 1 }
    }

    pub(in crate::mock) fn has_new_transactions(&self) -> bool {
        self.transaction_version() == 2
    }

    /// Whether a transactional request follows version 2. Kafka goes by the request alone, and trusts the
    /// client to have looked at the feature.
    pub(super) fn asks_for_new_transactions(&mut self, api: Api, call: Call) -> bool {
        let is_new = call.version >= first_new_version(api);
        if is_new && !self.has_new_transactions() {
            self.protocol_errors.push(format!("{api:?} v{} needs transaction version 2", call.version));
        }
        is_new
    }

    pub(super) fn enlistment(&mut self, api: Api, call: Call) -> Enlist {
        if self.asks_for_new_transactions(api, call) {
            Enlist::Add
        } else if call.version == first_new_version(api) - 1 {
            Enlist::Verify(ErrorCode::TRANSACTION_ABORTABLE)
        } else {
            Enlist::Verify(ErrorCode::INVALID_TXN_STATE)
        }
    }
}
