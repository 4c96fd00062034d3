//! ApiVersions.

use std::vec::Vec;

use kafka_protocol::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey, SupportedFeatureKey};
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};

use super::{Answer, Api, Call, Cluster, code_of, encode};
use crate::error::ErrorCode;

/// From here on, the reply has the cluster's features (KIP-584).
const FEATURES_VERSION: i16 = 3;
const TRANSACTION_FEATURE: &str = "transaction.version";

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    _: ApiVersionsRequest,
) -> Answer<ApiVersionsResponse> {
    let mut reply = offer(cluster, Api::ALL).with_error_code(code_of(&call.attempt(|| Ok(()))));
    if call.version >= FEATURES_VERSION {
        let level = cluster.transaction_version();
        let supported = SupportedFeatureKey::default().with_name(TRANSACTION_FEATURE.into());
        let finalized = FinalizedFeatureKey::default().with_name(TRANSACTION_FEATURE.into());
        // What a broker supports is not what the cluster has turned on.
        reply.supported_features.push(supported.with_min_version(1).with_max_version(2));
        reply.finalized_features.push(finalized.with_min_version_level(level).with_max_version_level(level));
        reply.finalized_features_epoch = 1;
    }
    Answer::Now(
        reply.with_throttle_time_ms(call.throttle_ms()).with_unknown_tagged_fields(cluster.unknown_tags()),
    )
}

/// The answer to a version that is too new. It has the layout of version 0.
pub(super) fn refuse(cluster: &mut Cluster, call: Call) -> Vec<u8> {
    let reply = offer(cluster, &[Api::ApiVersions]).with_error_code(ErrorCode::UNSUPPORTED_VERSION.0);
    encode(cluster, Call { version: 0, ..call }, &reply)
}

fn offer(cluster: &Cluster, apis: &[Api]) -> ApiVersionsResponse {
    let describe = |&api: &Api| {
        let versions = Some(cluster.versions(api)).filter(|versions| !versions.is_empty())?;
        // Kafka 4 claims Produce from 0, because librdkafka compresses nothing otherwise.
        let min_version =
            if api == Api::Produce && cluster.min_versions.is_empty() { 0 } else { *versions.start() };
        Some(
            ApiVersion::default()
                .with_api_key(api.key())
                .with_min_version(min_version)
                .with_max_version(*versions.end()),
        )
    };
    ApiVersionsResponse::default().with_api_keys(apis.iter().filter_map(describe).collect())
}
