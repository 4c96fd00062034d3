//! CreateAcls.

use std::string::ToString;

use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::{CreateAclsRequest, CreateAclsResponse};

use super::{Answer, Call, Cluster, Refusal, code_of, message_of};
use crate::mock::acl::Acl;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: CreateAclsRequest,
) -> Answer<CreateAclsResponse> {
    let mut reply = CreateAclsResponse::default().with_throttle_time_ms(call.throttle_ms());
    for creation in request.creations {
        let acl = Acl {
            resource_type: creation.resource_type,
            name: creation.resource_name.to_string(),
            pattern_type: creation.resource_pattern_type,
            principal: creation.principal.to_string(),
            host: creation.host.to_string(),
            operation: creation.operation,
            permission: creation.permission_type,
        };
        let created = call.attempt_explained(|| {
            acl.check().map_err(Refusal::invalid)?;
            log::debug!("mock: storing {acl:?}");
            Ok(cluster.acls.insert(acl))
        });
        let result = AclCreationResult::default().with_error_code(code_of(&created));
        reply.results.push(result.with_error_message(message_of(&created)));
    }
    Answer::Now(reply)
}
