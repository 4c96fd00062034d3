//! ApiVersions.

use std::vec::Vec;

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};

use super::{Answer, Api, Call, Cluster, code_of, encode};
use crate::error::ErrorCode;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    _: ApiVersionsRequest,
) -> Answer<ApiVersionsResponse> {
    let reply = offer(cluster, Api::ALL).with_error_code(code_of(&call.attempt(|| Ok(()))));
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
        let min_version = if api == Api::Produce { 0 } else { *versions.start() };
        Some(
            ApiVersion::default()
                .with_api_key(api.spec().0)
                .with_min_version(min_version)
                .with_max_version(*versions.end()),
        )
    };
    ApiVersionsResponse::default().with_api_keys(apis.iter().filter_map(describe).collect())
}
