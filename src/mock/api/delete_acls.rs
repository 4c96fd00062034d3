//! DeleteAcls.

use std::vec::Vec;

use kafka_protocol::messages::delete_acls_response::{DeleteAclsFilterResult, DeleteAclsMatchingAcl};
use kafka_protocol::messages::{DeleteAclsRequest, DeleteAclsResponse};

use super::{Answer, Call, Cluster, Refusal, code_of, message_of, text};
use crate::mock::acl::{Acl, Filter};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: DeleteAclsRequest,
) -> Answer<DeleteAclsResponse> {
    let mut reply = DeleteAclsResponse::default().with_throttle_time_ms(call.throttle_ms());
    // Kafka lists an ACL under every filter that matches it.
    let before = cluster.acls.clone();
    for filter in request.filters.iter().map(Filter::from) {
        let deleted = call.attempt_explained(|| {
            filter.check().map_err(Refusal::invalid)?;
            cluster.acls.retain(|acl| !filter.matches(acl));
            Ok(before.iter().filter(|acl| filter.matches(acl)).map(describe).collect::<Vec<_>>())
        });
        let result = DeleteAclsFilterResult::default()
            .with_error_code(code_of(&deleted))
            .with_error_message(message_of(&deleted));
        reply.filter_results.push(result.with_matching_acls(deleted.unwrap_or_default()));
    }
    Answer::Now(reply)
}

fn describe(acl: &Acl) -> DeleteAclsMatchingAcl {
    DeleteAclsMatchingAcl::default()
        .with_error_message(None)
        .with_resource_type(acl.resource_type)
        .with_resource_name(text(&acl.name))
        .with_pattern_type(acl.pattern_type)
        .with_principal(text(&acl.principal))
        .with_host(text(&acl.host))
        .with_operation(acl.operation)
        .with_permission_type(acl.permission)
}
