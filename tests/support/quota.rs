//! Limits on the byte rate of one client id.

use kafka_protocol::messages::AlterClientQuotasRequest;
use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::protocol::StrBytes;

use super::wire::call;
use super::{Cluster, unique_name};

/// A limit both ways on a client id that no other test uses. Dropping it lifts the limit.
#[derive(Debug)]
pub struct Quota {
    cluster: &'static Cluster,
    client_id: String,
}

impl Quota {
    /// Brokers begin to enforce it a moment after this returns.
    pub fn new(cluster: &'static Cluster, bytes_per_second: u32) -> Self {
        let quota = Self { cluster, client_id: unique_name("limited") };
        assert_eq!(quota.alter(Some(bytes_per_second)), Some(0), "cannot set {quota:?}");
        quota
    }

    pub fn client_id(&self) -> &str {
        &self.client_id
    }

    /// Returns the error code, if a broker answers.
    fn alter(&self, rate: Option<u32>) -> Option<i16> {
        let entity = EntityData::default()
            .with_entity_type("client-id".into())
            .with_entity_name(Some(StrBytes::from_string(self.client_id.clone())));
        let changes = ["producer_byte_rate", "consumer_byte_rate"].map(|key| {
            OpData::default()
                .with_key(key.into())
                .with_value(rate.unwrap_or(0).into())
                .with_remove(rate.is_none())
        });
        let entry = EntryData::default().with_entity(vec![entity]).with_ops(changes.into());
        let request = AlterClientQuotasRequest::default().with_entries(vec![entry]);
        let response = self.cluster.brokers().find_map(|address| call(address, 1, &request).ok())?;
        Some(response.entries[0].error_code)
    }
}

impl Drop for Quota {
    fn drop(&mut self) {
        self.alter(None);
    }
}
