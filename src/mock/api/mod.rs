//! Decodes each request, hands it to its API's file, and encodes the answer.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod alter_user_scram_credentials;
mod api_versions;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod create_acls;
mod create_partitions;
mod create_topics;
mod delete_acls;
mod delete_groups;
mod delete_records;
mod delete_topics;
mod describe_acls;
mod describe_cluster;
mod describe_configs;
mod describe_groups;
mod describe_user_scram_credentials;
mod elect_leaders;
mod end_txn;
mod fetch;
mod find_coordinator;
mod heartbeat;
mod incremental_alter_configs;
mod init_producer_id;
mod join_group;
mod leave_group;
mod list_groups;
mod list_offsets;
mod metadata;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod offset_for_leader_epoch;
mod produce;
mod refusal;
mod share;
mod share_acknowledge;
mod share_fetch;
mod share_group_heartbeat;
mod sync_group;
mod transaction_version;
mod txn_offset_commit;

use std::borrow::ToOwned;
use std::boxed::Box;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use bytes::Bytes;
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{
    Encodable, HeaderVersion, Message, Request, StrBytes, decode_request_header_from_buffer,
};
use uuid::Uuid;

pub(super) use self::fetch::Session;
pub(super) use self::metadata::View;
use self::refusal::{Refusal, message_of, repeated};
use super::connection::Answer;
use super::{Cluster, ConnectionId, Fault, Injection, Partition, Topic};
use crate::error::ErrorCode;

macro_rules! apis {
    ($($name:ident: $request:ident => $module:ident,)*) => {
        /// The APIs that the simulated cluster serves.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Api {
            $(#[doc = concat!("Kafka's ", stringify!($name), ".")] $name),*
        }

        impl Api {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// Its key, and its lowest and highest versions.
            fn spec(self) -> (i16, i16, i16) {
                use kafka_protocol::messages::*;
                match self {
                    $(Self::$name => ($request::KEY, $request::VERSIONS.min, $request::VERSIONS.max),)*
                }
            }

            fn serve(self, cluster: &mut Cluster, call: Call, body: Bytes) -> Result<Answer<Vec<u8>>, String> {
                match self {
                    $(Self::$name => serve(cluster, call, body, $module::handle),)*
                }
            }
        }
    };
}

apis! {
    Produce: ProduceRequest => produce,
    Fetch: FetchRequest => fetch,
    ListOffsets: ListOffsetsRequest => list_offsets,
    Metadata: MetadataRequest => metadata,
    ApiVersions: ApiVersionsRequest => api_versions,
    InitProducerId: InitProducerIdRequest => init_producer_id,
    OffsetForLeaderEpoch: OffsetForLeaderEpochRequest => offset_for_leader_epoch,
    FindCoordinator: FindCoordinatorRequest => find_coordinator,
    JoinGroup: JoinGroupRequest => join_group,
    SyncGroup: SyncGroupRequest => sync_group,
    Heartbeat: HeartbeatRequest => heartbeat,
    LeaveGroup: LeaveGroupRequest => leave_group,
    OffsetCommit: OffsetCommitRequest => offset_commit,
    OffsetFetch: OffsetFetchRequest => offset_fetch,
    ConsumerGroupHeartbeat: ConsumerGroupHeartbeatRequest => consumer_group_heartbeat,
    CreateTopics: CreateTopicsRequest => create_topics,
    DeleteTopics: DeleteTopicsRequest => delete_topics,
    CreatePartitions: CreatePartitionsRequest => create_partitions,
    DescribeConfigs: DescribeConfigsRequest => describe_configs,
    IncrementalAlterConfigs: IncrementalAlterConfigsRequest => incremental_alter_configs,
    CreateAcls: CreateAclsRequest => create_acls,
    DescribeAcls: DescribeAclsRequest => describe_acls,
    DeleteAcls: DeleteAclsRequest => delete_acls,
    DeleteRecords: DeleteRecordsRequest => delete_records,
    ListGroups: ListGroupsRequest => list_groups,
    DescribeGroups: DescribeGroupsRequest => describe_groups,
    ConsumerGroupDescribe: ConsumerGroupDescribeRequest => consumer_group_describe,
    DeleteGroups: DeleteGroupsRequest => delete_groups,
    OffsetDelete: OffsetDeleteRequest => offset_delete,
    DescribeCluster: DescribeClusterRequest => describe_cluster,
    ElectLeaders: ElectLeadersRequest => elect_leaders,
    DescribeUserScramCredentials: DescribeUserScramCredentialsRequest => describe_user_scram_credentials,
    AlterUserScramCredentials: AlterUserScramCredentialsRequest => alter_user_scram_credentials,
    AddPartitionsToTxn: AddPartitionsToTxnRequest => add_partitions_to_txn,
    AddOffsetsToTxn: AddOffsetsToTxnRequest => add_offsets_to_txn,
    TxnOffsetCommit: TxnOffsetCommitRequest => txn_offset_commit,
    EndTxn: EndTxnRequest => end_txn,
    ShareGroupHeartbeat: ShareGroupHeartbeatRequest => share_group_heartbeat,
    ShareFetch: ShareFetchRequest => share_fetch,
    ShareAcknowledge: ShareAcknowledgeRequest => share_acknowledge,
}

impl Api {
    /// Its number in Kafka's protocol.
    pub fn key(self) -> i16 {
        self.spec().0
    }

    /// The one that has this number, if it is served.
    pub fn from_key(key: i16) -> Option<Self> {
        Self::ALL.iter().copied().find(|api| api.key() == key)
    }
}

/// The circumstances of one request.
#[derive(Debug, Clone, Copy)]
struct Call {
    connection: ConnectionId,
    broker: i32,
    version: i16,
    correlation: i32,
    fault: Option<Fault>,
}

impl Call {
    /// Runs `effect`, unless a fault refuses the request, and applies a fault that follows it.
    fn attempt<T>(self, effect: impl FnOnce() -> Result<T, ErrorCode>) -> Result<T, ErrorCode> {
        self.attempt_explained(effect)
    }

    /// The same, for an effect whose error may have a message.
    fn attempt_explained<T, E: From<ErrorCode>>(self, effect: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        match self.fault {
            Some(Fault::Refuse(code)) => Err(code.into()),
            Some(Fault::FailAfterwards(code)) => effect().and(Err(code.into())),
            _ => effect(),
        }
    }

    /// Versions before `first_version` have no PRODUCER_FENCED, and say INVALID_PRODUCER_EPOCH for it.
    fn with_fenced_code<T>(self, first_version: i16, result: Result<T, ErrorCode>) -> Result<T, ErrorCode> {
        match result {
            Err(ErrorCode::PRODUCER_FENCED) if self.version < first_version => {
                Err(ErrorCode::INVALID_PRODUCER_EPOCH)
            }
            other => other,
        }
    }

    fn throttle_ms(self) -> i32 {
        if let Some(Fault::Throttle(throttle_ms)) = self.fault { throttle_ms as i32 } else { 0 }
    }
}

/// A request that [`Fault::Late`] holds back.
#[derive(Debug)]
pub(super) struct LateRequest {
    pub due_ms: u64,
    api: Api,
    call: Call,
    body: Bytes,
}

/// What DescribeGroups says of every member. The cluster does not see addresses.
const CLIENT_HOST: &str = "/127.0.0.1";

fn code_of<T, E: Clone + Into<ErrorCode>>(result: &Result<T, E>) -> i16 {
    result.as_ref().err().map_or(0, |error| error.clone().into().0)
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.into())
}

impl Cluster {
    pub(super) fn dispatch(
        &mut self,
        connection: ConnectionId,
        broker: i32,
        mut request: Bytes,
    ) -> Answer<Vec<u8>> {
        let answer = match request.len() {
            0..8 => Err("a request is shorter than its header".into()),
            _ => decode_request_header_from_buffer(&mut request).map_err(|error| error.to_string()),
        };
        answer.and_then(|header| self.route(connection, broker, &header, request)).unwrap_or_else(|error| {
            self.protocol_errors.push(error);
            Answer::Close
        })
    }

    fn route(
        &mut self,
        connection: ConnectionId,
        broker: i32,
        header: &RequestHeader,
        body: Bytes,
    ) -> Result<Answer<Vec<u8>>, String> {
        let (key, version) = (header.request_api_key, header.request_api_version);
        let api = Api::from_key(key).ok_or(format!("API {key} was not offered"))?;
        let Injection { fault, delay_ms, .. } = self.meet(broker, api);
        let due_ms = self.now_ms + u64::from(delay_ms.unwrap_or(self.broker(broker).latency_ms));
        if let Some(connection) = self.connections.get_mut(&connection) {
            header.client_id.as_deref().unwrap_or_default().clone_into(&mut connection.client_id);
            connection.held_until_ms = due_ms;
        }
        let call = Call { connection, broker, version, correlation: header.correlation_id, fault };
        if !self.versions(api).contains(&version) {
            return match api {
                Api::ApiVersions => Ok(Answer::Now(api_versions::refuse(self, call))),
                _ => Err(format!("version {version} of {api:?} was not offered")),
            };
        }
        if fault == Some(Fault::Disconnect) {
            return Ok(Answer::Close);
        }
        if let Some(Fault::Late(delay_ms)) = fault {
            let due_ms = self.now_ms + u64::from(delay_ms);
            self.late_requests.push(LateRequest { due_ms, api, call, body });
            return Ok(Answer::Close);
        }
        let answer = api.serve(self, call, body).map_err(|error| format!("{api:?} v{version}: {error}"))?;
        Ok(match fault {
            Some(Fault::DropReply) => Answer::Close,
            Some(Fault::Hang) => Answer::Later { until_ms: u64::MAX, retry: Box::new(|_| None) },
            _ if due_ms > self.now_ms => answer.delayed(due_ms),
            _ => answer,
        })
    }

    /// Carries out those that are due. Nobody is left to read the answers.
    pub(super) fn serve_late_requests(&mut self) {
        let due = Vec::from_iter(self.late_requests.extract_if(.., |late| late.due_ms <= self.now_ms));
        for LateRequest { api, call, body, .. } in due {
            if !self.is_running(call.broker) {
                continue;
            }
            log::debug!("mock: a late {api:?} reaches broker {}", call.broker);
            if let Err(error) = api.serve(self, call, body) {
                self.protocol_errors.push(format!("{api:?} v{}: {error}", call.version));
            }
        }
    }

    fn versions(&self, api: Api) -> std::ops::RangeInclusive<i16> {
        let (_, min, max) = api.spec();
        let max = match api {
            Api::OffsetFetch => offset_fetch::MAX_VERSION,
            Api::AddPartitionsToTxn => add_partitions_to_txn::MAX_VERSION,
            _ => max,
        };
        let min = self.min_versions.get(&api).map_or(min, |&limit| limit.max(min));
        min..=self.max_versions.get(&api).map_or(max, |&limit| limit.min(max))
    }

    /// The name of the topic that a request means, by id if it gives one.
    pub(super) fn topic_name(&self, name: &str, id: Uuid) -> Result<String, ErrorCode> {
        if id.is_nil() {
            return Ok(name.into());
        }
        self.topics
            .iter()
            .find(|(_, topic)| topic.id == id)
            .map(|(name, _)| name.clone())
            .ok_or(ErrorCode::UNKNOWN_TOPIC_ID)
    }

    /// A topic that a client names, and may know of.
    pub(super) fn visible_topic(&self, name: &str) -> Result<&Topic, ErrorCode> {
        let topic = self.topics.get(name).ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)?;
        if topic.is_hidden {
            return Err(ErrorCode::TOPIC_AUTHORIZATION_FAILED);
        }
        Ok(topic)
    }

    pub(super) fn find_partition(&self, topic: &str, index: i32) -> Result<&Partition, ErrorCode> {
        let partition = self.topics.get(topic).and_then(|topic| topic.partition(index));
        partition.ok_or(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)
    }

    /// A partition, if `broker` is one of its replicas and its epoch is `leader_epoch` (or that is -1).
    fn held_by(
        &self,
        broker: i32,
        topic: &str,
        index: i32,
        leader_epoch: i32,
    ) -> Result<&Partition, ErrorCode> {
        let partition = self.find_partition(topic, index)?;
        match leader_epoch {
            _ if !partition.replicas().contains(&broker) && partition.preference_for(broker).is_none() => {
                Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)
            }
            0.. if leader_epoch < partition.epoch() => Err(ErrorCode::FENCED_LEADER_EPOCH),
            0.. if leader_epoch > partition.epoch() => Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
            _ => Ok(partition),
        }
    }

    /// The same, if `broker` also leads it.
    pub(super) fn led_by(
        &self,
        broker: i32,
        topic: &str,
        index: i32,
        leader_epoch: i32,
    ) -> Result<&Partition, ErrorCode> {
        let partition = self.held_by(broker, topic, index, leader_epoch)?;
        if partition.leader() != broker {
            return Err(ErrorCode::NOT_LEADER_OR_FOLLOWER);
        }
        Ok(partition)
    }

    /// A partition's leader, or -1 while that is stopped.
    fn live_leader(&self, partition: &Partition) -> i32 {
        if self.is_running(partition.leader()) { partition.leader() } else { -1 }
    }

    /// A broker's host, port and rack, as replies carry them.
    fn endpoint(&self, broker: i32) -> (StrBytes, i32, Option<StrBytes>) {
        let (host, port) = self.address(broker);
        (text(host), port.into(), self.rack(broker).map(text))
    }

    fn client_id(&self, call: Call) -> String {
        self.connections
            .get(&call.connection)
            .map(|connection| connection.client_id.clone())
            .unwrap_or_default()
    }
}

fn serve<R: Request<Response: 'static>>(
    cluster: &mut Cluster,
    call: Call,
    mut body: Bytes,
    handle: fn(&mut Cluster, Call, R) -> Answer<R::Response>,
) -> Result<Answer<Vec<u8>>, String> {
    let request = R::decode(&mut body, call.version).map_err(|error| error.to_string())?;
    if !body.is_empty() {
        return Err(format!("{} bytes follow the request", body.len()));
    }
    Ok(match handle(cluster, call, request) {
        Answer::Now(reply) => Answer::Now(encode(cluster, call, &reply)),
        Answer::Later { until_ms, mut retry } => {
            let retry = Box::new(move |cluster: &mut Cluster| {
                retry(cluster).map(|reply| encode(cluster, call, &reply))
            });
            Answer::Later { until_ms, retry }
        }
        Answer::Nothing => Answer::Nothing,
        Answer::Close => Answer::Close,
    })
}

fn encode<T: Encodable + HeaderVersion>(cluster: &mut Cluster, call: Call, reply: &T) -> Vec<u8> {
    let header = ResponseHeader::default().with_correlation_id(call.correlation);
    let header = header.with_unknown_tagged_fields(cluster.unknown_tags());
    let mut frame = std::vec![0; 4];
    let encoded = header.encode(&mut frame, T::header_version(call.version));
    // A string that came in a flexible version can be too long for an older one.
    if let Err(error) = encoded.and_then(|()| reply.encode(&mut frame, call.version)) {
        cluster.protocol_errors.push(format!("version {} cannot express a reply: {error}", call.version));
        if let Some(connection) = cluster.connections.get_mut(&call.connection) {
            connection.close();
        }
        return Vec::new();
    }
    let len = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&len.to_be_bytes());
    frame
}

impl Cluster {
    fn unknown_tags(&self) -> std::collections::BTreeMap<i32, Bytes> {
        self.options.adds_unknown_tags.then(|| (900, Bytes::from_static(&[0xff; 300]))).into_iter().collect()
    }
}
