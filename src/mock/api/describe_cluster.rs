//! DescribeCluster.

use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{DescribeClusterRequest, DescribeClusterResponse};

use super::{Answer, Call, Cluster};
use crate::error::ErrorCode;

// The types of endpoint in KIP-919.
const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: DescribeClusterRequest,
) -> Answer<DescribeClusterResponse> {
    let mut reply = DescribeClusterResponse::default().with_throttle_time_ms(call.throttle_ms());
    let checked = call.attempt(|| match request.endpoint_type {
        BROKERS => Ok(()),
        CONTROLLERS => Err(ErrorCode::MISMATCHED_ENDPOINT_TYPE),
        _ => Err(ErrorCode::UNSUPPORTED_ENDPOINT_TYPE),
    });
    if let Err(code) = checked {
        return Answer::Now(reply.with_error_code(code.0));
    }
    for id in cluster.broker_ids().filter(|&id| request.include_fenced_brokers || cluster.is_running(id)) {
        let (host, port, rack) = cluster.endpoint(id);
        let broker = DescribeClusterBroker::default()
            .with_broker_id(id.into())
            .with_is_fenced(!cluster.is_running(id));
        reply.brokers.push(broker.with_host(host).with_port(port).with_rack(rack));
    }
    Answer::Now(reply.with_cluster_id(cluster.id().into()).with_controller_id(call.broker.into()))
}
