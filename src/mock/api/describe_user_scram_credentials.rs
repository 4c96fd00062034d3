//! DescribeUserScramCredentials.

use std::vec::Vec;

use kafka_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use kafka_protocol::messages::{DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse};

use super::{Answer, Call, Cluster, code_of, repeated, text};
use crate::error::ErrorCode;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: DescribeUserScramCredentialsRequest,
) -> Answer<DescribeUserScramCredentialsResponse> {
    let mut reply = DescribeUserScramCredentialsResponse::default()
        .with_throttle_time_ms(call.throttle_ms())
        .with_error_message(None);
    if let Err(code) = call.attempt(|| Ok(())) {
        return Answer::Now(reply.with_error_code(code.0));
    }
    let mut users: Vec<_> = request.users.into_iter().flatten().map(|user| user.name).collect();
    if users.is_empty() {
        users.extend(cluster.scram_users.keys().map(|user| text(user)));
    }
    let repeated = repeated(&mut users, Clone::clone);
    for user in users {
        let found = match cluster.scram_users.get(user.as_str()) {
            _ if repeated.contains(&user) => Err(ErrorCode::DUPLICATE_RESOURCE),
            found => found.ok_or(ErrorCode::RESOURCE_NOT_FOUND),
        };
        let credentials = found.into_iter().flatten().map(|(&mechanism, &iterations)| {
            CredentialInfo::default().with_mechanism(mechanism).with_iterations(iterations)
        });
        let result = DescribeUserScramCredentialsResult::default()
            .with_user(user)
            .with_error_code(code_of(&found))
            .with_error_message(None)
            .with_credential_infos(credentials.collect());
        reply.results.push(result);
    }
    Answer::Now(reply)
}
