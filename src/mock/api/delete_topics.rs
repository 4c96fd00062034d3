//! DeleteTopics, by name or by id.

use std::string::String;

use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse};
use uuid::Uuid;

use super::{Answer, Call, Cluster, Refusal, code_of, message_of, repeated, text};

pub(super) fn handle(
    cluster: &mut Cluster,
    call: Call,
    request: DeleteTopicsRequest,
) -> Answer<DeleteTopicsResponse> {
    let mut reply = DeleteTopicsResponse::default().with_throttle_time_ms(call.throttle_ms());
    let mut topics = request.topics;
    topics.extend(
        request.topic_names.into_iter().map(|name| DeleteTopicState::default().with_name(Some(name))),
    );
    let key = |topic: &DeleteTopicState| (topic.name.clone(), topic.topic_id);
    let repeated = repeated(&mut topics, key);
    for topic in topics {
        let deleted = call.attempt_explained(|| {
            if repeated.contains(&key(&topic)) {
                return Err(Refusal::invalid("Duplicate topic."));
            }
            delete(cluster, &topic)
        });
        let result = DeletableTopicResult::default()
            .with_error_code(code_of(&deleted))
            .with_error_message(message_of(&deleted));
        reply.responses.push(match deleted {
            Ok((name, id)) => result.with_name(Some(text(&name).into())).with_topic_id(id),
            Err(_) => result.with_name(topic.name).with_topic_id(topic.topic_id),
        });
    }
    Answer::Now(reply)
}

/// Returns the topic's name and id.
fn delete(cluster: &mut Cluster, asked: &DeleteTopicState) -> Result<(String, Uuid), Refusal> {
    if asked.name.is_some() != asked.topic_id.is_nil() {
        return Err(Refusal::invalid("Specify either a topic's name or its id."));
    }
    let name = cluster.topic_name(asked.name.as_ref().map_or("", |name| name.as_str()), asked.topic_id)?;
    let id = cluster.visible_topic(&name)?.id;
    log::debug!("mock: topic {name} is deleted");
    cluster.delete_topic(&name);
    // Kafka's coordinators forget the offsets of a deleted topic.
    for group in cluster.groups.values_mut() {
        group.offsets.retain(|(topic, _), _| *topic != name);
    }
    Ok((name, id))
}
