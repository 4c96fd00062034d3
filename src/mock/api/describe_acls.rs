//! DescribeAcls.

use std::vec::Vec;

use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};

use super::{Answer, Call, Cluster, Refusal, code_of, message_of, text};
use crate::mock::acl::{Acl, Filter};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: DescribeAclsRequest,
) -> Answer<DescribeAclsResponse> {
    let filter = Filter::from(&request);
    let found = call.attempt_explained(|| {
        filter.check().map_err(Refusal::invalid)?;
        Ok(cluster.acls.iter().filter(|acl| filter.matches(acl)).collect::<Vec<_>>())
    });
    let reply = DescribeAclsResponse::default()
        .with_throttle_time_ms(call.throttle_ms())
        .with_error_code(code_of(&found))
        .with_error_message(message_of(&found));
    let is_same_resource = |one: &&Acl, next: &&Acl| {
        one.resource_type == next.resource_type
            && one.name == next.name
            && one.pattern_type == next.pattern_type
    };
    Answer::Now(
        reply.with_resources(found.unwrap_or_default().chunk_by(is_same_resource).map(resource).collect()),
    )
}

fn resource(acls: &[&Acl]) -> DescribeAclsResource {
    let describe = |acl: &&Acl| {
        AclDescription::default()
            .with_principal(text(&acl.principal))
            .with_host(text(&acl.host))
            .with_operation(acl.operation)
            .with_permission_type(acl.permission)
    };
    DescribeAclsResource::default()
        .with_resource_type(acls[0].resource_type)
        .with_resource_name(text(&acls[0].name))
        .with_pattern_type(acls[0].pattern_type)
        .with_acls(acls.iter().map(describe).collect())
}
