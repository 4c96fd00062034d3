//! AlterUserScramCredentials.

use std::ops::RangeInclusive;
use std::vec::Vec;

use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::{AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse};
use kafka_protocol::protocol::StrBytes;

use super::{Answer, Call, Cluster, Refusal, code_of, message_of, repeated};
use crate::error::ErrorCode;

/// SCRAM-SHA-256 and SCRAM-SHA-512.
const MECHANISMS: RangeInclusive<i8> = 1..=2;
const ITERATIONS: RangeInclusive<i32> = 4_096..=16_384;

struct Change {
    user: StrBytes,
    mechanism: i8,
    /// `None` deletes the credential.
    iterations: Option<i32>,
}

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: AlterUserScramCredentialsRequest,
) -> Answer<AlterUserScramCredentialsResponse> {
    let mut reply = AlterUserScramCredentialsResponse::default().with_throttle_time_ms(call.throttle_ms());
    let mut changes = Vec::new();
    for deletion in request.deletions {
        changes.push(Change { user: deletion.name, mechanism: deletion.mechanism, iterations: None });
    }
    for new in request.upsertions {
        changes.push(Change { user: new.name, mechanism: new.mechanism, iterations: Some(new.iterations) });
    }
    let repeated = repeated(&mut changes, |change| change.user.clone());
    for change in changes {
        let altered = call.attempt_explained(|| {
            check(cluster, &change)?;
            if repeated.contains(&change.user) {
                let message = "A user credential cannot be altered twice in the same request";
                return Err(Refusal::new(ErrorCode::DUPLICATE_RESOURCE, message));
            }
            apply(cluster, &change);
            Ok(())
        });
        let result = AlterUserScramCredentialsResult::default().with_user(change.user);
        reply
            .results
            .push(result.with_error_code(code_of(&altered)).with_error_message(message_of(&altered)));
    }
    Answer::Now(reply)
}

fn check(cluster: &Cluster, change: &Change) -> Result<(), Refusal> {
    if change.user.is_empty() {
        return Err(Refusal::new(ErrorCode::UNACCEPTABLE_CREDENTIAL, "Username must not be empty"));
    }
    if !MECHANISMS.contains(&change.mechanism) {
        return Err(Refusal::new(ErrorCode::UNSUPPORTED_SASL_MECHANISM, "Unknown SCRAM mechanism"));
    }
    let credentials = cluster.scram_users.get(change.user.as_str());
    match change.iterations {
        Some(iterations) if !ITERATIONS.contains(&iterations) => {
            Err(Refusal::new(ErrorCode::UNACCEPTABLE_CREDENTIAL, "The iterations must be from 4096 to 16384"))
        }
        None if !credentials.is_some_and(|credentials| credentials.contains_key(&change.mechanism)) => {
            Err(Refusal::new(
                ErrorCode::RESOURCE_NOT_FOUND,
                "Attempt to delete a user credential that does not exist",
            ))
        }
        _ => Ok(()),
    }
}

fn apply(cluster: &mut Cluster, change: &Change) {
    let user = change.user.as_str();
    log::debug!("mock: a SCRAM credential of {user} changes");
    let credentials = cluster.scram_users.entry(user.into()).or_default();
    match change.iterations {
        Some(iterations) => credentials.insert(change.mechanism, iterations),
        None => credentials.remove(&change.mechanism),
    };
    if credentials.is_empty() {
        cluster.scram_users.remove(user);
    }
}
