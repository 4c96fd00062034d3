//! What the brokers know of a transactional id.

use kafka_protocol::messages::{DescribeTransactionsRequest, FindCoordinatorRequest};
use kafka_protocol::protocol::StrBytes;

use super::wire::{ask_until_answered, call};
use super::{Cluster, unique_name};

const TRANSACTION_KEY_TYPE: i8 = 1;

/// A uniquely named transactional id.
pub struct TransactionalId {
    pub name: String,
    cluster: &'static Cluster,
}

impl TransactionalId {
    pub fn new(cluster: &'static Cluster) -> Self {
        Self { name: unique_name("transactions"), cluster }
    }

    /// The id of the broker that coordinates it.
    pub fn coordinator(&self) -> i32 {
        let request = FindCoordinatorRequest::default()
            .with_key(StrBytes::from_string(self.name.clone()))
            .with_key_type(TRANSACTION_KEY_TYPE);
        let ask = |address: &str| call(address, 3, &request).ok().filter(|found| found.error_code == 0);
        ask_until_answered(self.cluster, &self.name, ask).node_id.0
    }

    /// Such as `Ongoing`, `CompleteCommit` or `CompleteAbort`. It waits for a producer to have used the id.
    pub fn state(&self) -> String {
        let ids = vec![StrBytes::from_string(self.name.clone()).into()];
        let request = DescribeTransactionsRequest::default().with_transactional_ids(ids);
        ask_until_answered(self.cluster, &self.name, |address| {
            let found = call(address, 0, &request).ok()?.transaction_states.pop()?;
            (found.error_code == 0).then(|| found.transaction_state.to_string())
        })
    }
}
