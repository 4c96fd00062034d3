//! IncrementalAlterConfigs, for topics.

use std::format;
use std::string::String;

use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};

use super::describe_configs::TOPIC;
use super::{Answer, Call, Cluster, Refusal, code_of, message_of, repeated};
use crate::error::ErrorCode;
use crate::mock::config::{self, Kind, Overrides};

// The operations of KIP-339.
const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: IncrementalAlterConfigsRequest,
) -> Answer<IncrementalAlterConfigsResponse> {
    let mut reply = IncrementalAlterConfigsResponse::default().with_throttle_time_ms(call.throttle_ms());
    let key = |resource: &AlterConfigsResource| (resource.resource_type, resource.resource_name.clone());
    let repeated = repeated(&mut request.resources.clone(), key);
    for resource in request.resources {
        let altered = call.attempt_explained(|| {
            if repeated.contains(&key(&resource)) {
                return Err(Refusal::invalid("Each resource must appear at most once."));
            }
            alter(cluster, &resource, request.validate_only)
        });
        let response = AlterConfigsResourceResponse::default()
            .with_error_code(code_of(&altered))
            .with_error_message(message_of(&altered))
            .with_resource_type(resource.resource_type)
            .with_resource_name(resource.resource_name);
        reply.responses.push(response);
    }
    Answer::Now(reply)
}

/// Makes all of one resource's changes, or none.
fn alter(cluster: &mut Cluster, resource: &AlterConfigsResource, validate_only: bool) -> Result<(), Refusal> {
    if resource.resource_type != TOPIC {
        return Err(Refusal::invalid("The mock alters the configs only of topics."));
    }
    if !repeated(&mut resource.configs.clone(), |change| change.name.clone()).is_empty() {
        return Err(Refusal::invalid("Error due to duplicate config keys"));
    }
    if resource.configs.iter().any(|change| change.config_operation != DELETE && change.value.is_none()) {
        return Err(Refusal::invalid("Only a deletion may have a null value."));
    }
    if resource.configs.iter().any(|change| !(SET..=SUBTRACT).contains(&change.config_operation)) {
        return Err(Refusal::invalid("Unknown config operation."));
    }
    let mut overrides = cluster.visible_topic(&resource.resource_name)?.overrides();
    for change in &resource.configs {
        apply(&mut overrides, change).map_err(|problem| Refusal::new(ErrorCode::INVALID_CONFIG, &problem))?;
    }
    if !validate_only && let Some(topic) = cluster.topic(&resource.resource_name) {
        log::debug!("mock: topic {} has the configs {overrides:?}", resource.resource_name);
        topic.set_overrides(overrides);
    }
    Ok(())
}

fn apply(overrides: &mut Overrides, change: &AlterableConfig) -> Result<(), String> {
    let name = change.name.as_str();
    let given = change.value.as_deref().unwrap_or_default();
    let value = match change.config_operation {
        DELETE => {
            overrides.remove(name);
            return Ok(());
        }
        SET => given.into(),
        operation => {
            let list = config::find(name).filter(|config| matches!(config.kind, Kind::List(_)));
            let list = list.ok_or_else(|| {
                format!("Can't append to or subtract from {name}, because its type is not LIST.")
            })?;
            let mut items = config::items(overrides.get(name).map_or(list.default, String::as_str));
            for item in config::items(given) {
                if operation != APPEND {
                    items.retain(|&kept| kept != item);
                } else if !items.contains(&item) {
                    items.push(item);
                }
            }
            items.join(",")
        }
    };
    overrides.insert(name.into(), config::check(name, &value)?);
    Ok(())
}
