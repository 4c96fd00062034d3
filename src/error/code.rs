//! The error codes that brokers send.

use core::fmt;

/// An error code from a broker.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ErrorCode(pub i16);

macro_rules! codes {
    ($($number:literal $name:ident $retriable:literal $text:literal)*) => {
        impl ErrorCode {
            $(#[doc = concat!("Code ", $number, ": ", $text, ".")] pub const $name: Self = Self($number);)*

            /// A line for each code, from -1 on. As one string, it needs no relocation for each when a program starts.
            const DESCRIPTIONS: &str = concat!($(stringify!($name), " ", $text, "\n"),*);

            /// Whether the same request can succeed later with nobody's help.
            pub fn is_retriable(self) -> bool {
                match self.0 {
                    $($number => $retriable,)*
                    _ => false,
                }
            }
        }

        #[test]
        fn each_code_has_its_own_line() {
            $(assert_eq!(ErrorCode($number).describe(), Some((stringify!($name), $text)));)*
        }
    };
}

codes! {
    -1 UNKNOWN_SERVER_ERROR false "the broker failed; its log says why"
    0 NONE false "no error"
    1 OFFSET_OUT_OF_RANGE false "the offset is outside the log"
    2 CORRUPT_MESSAGE true "a batch failed the broker's checks"
    3 UNKNOWN_TOPIC_OR_PARTITION true "the broker does not have this topic or partition"
    4 INVALID_FETCH_SIZE false "the fetch size is not valid"
    5 LEADER_NOT_AVAILABLE true "the partition has no leader"
    6 NOT_LEADER_OR_FOLLOWER true "the broker does not lead this partition"
    7 REQUEST_TIMED_OUT true "the broker timed out, usually waiting for replicas"
    8 BROKER_NOT_AVAILABLE true "a broker is not available"
    9 REPLICA_NOT_AVAILABLE true "the replica is not available"
    10 MESSAGE_TOO_LARGE false "the record is larger than the topic's max.message.bytes"
    11 STALE_CONTROLLER_EPOCH false "another broker has become the controller"
    12 OFFSET_METADATA_TOO_LARGE false "the commit's metadata is longer than offset.metadata.max.bytes"
    13 NETWORK_EXCEPTION true "the broker lost a connection of its own"
    14 COORDINATOR_LOAD_IN_PROGRESS true "the coordinator is still loading"
    15 COORDINATOR_NOT_AVAILABLE true "the coordinator is not available"
    16 NOT_COORDINATOR true "the broker is not the coordinator"
    17 INVALID_TOPIC_EXCEPTION false "the topic's name is illegal, or the topic is internal"
    18 RECORD_LIST_TOO_LARGE false "the batch is larger than the topic's segment.bytes"
    19 NOT_ENOUGH_REPLICAS true "fewer replicas are in sync than min.insync.replicas"
    20 NOT_ENOUGH_REPLICAS_AFTER_APPEND true "the batch reached fewer replicas than min.insync.replicas"
    21 INVALID_REQUIRED_ACKS false "the broker does not accept this acks setting"
    22 ILLEGAL_GENERATION false "the group has moved on to another generation"
    23 INCONSISTENT_GROUP_PROTOCOL false "the group's other members have another group.protocol, or no assignor in common"
    24 INVALID_GROUP_ID false "the group id is not valid"
    25 UNKNOWN_MEMBER_ID false "the group does not have this member"
    26 INVALID_SESSION_TIMEOUT false "session.timeout.ms is outside the broker's limits"
    27 REBALANCE_IN_PROGRESS false "the group is rebalancing"
    28 INVALID_COMMIT_OFFSET_SIZE false "the commit is too large for the offsets topic"
    29 TOPIC_AUTHORIZATION_FAILED false "no ACL allows this on the topic: to produce or consume, grant this user Describe, and Write or Read"
    30 GROUP_AUTHORIZATION_FAILED false "no ACL allows this on the group: to consume, grant this user Read"
    31 CLUSTER_AUTHORIZATION_FAILED false "no ACL allows this on the cluster"
    32 INVALID_TIMESTAMP false "the record's timestamp is too far from the broker's clock"
    33 UNSUPPORTED_SASL_MECHANISM false "the broker does not offer this mechanism"
    34 ILLEGAL_SASL_STATE false "the broker did not expect this step of a login"
    35 UNSUPPORTED_VERSION false "the broker does not support this version of the request"
    36 TOPIC_ALREADY_EXISTS false "the topic already exists"
    37 INVALID_PARTITIONS false "the number of partitions is not valid"
    38 INVALID_REPLICATION_FACTOR false "the replication factor is not possible on this cluster"
    39 INVALID_REPLICA_ASSIGNMENT false "the replicas named are not possible on this cluster"
    40 INVALID_CONFIG false "a setting is not valid"
    41 NOT_CONTROLLER true "the broker is not the controller"
    42 INVALID_REQUEST false "the broker found the request invalid; its log says why"
    43 UNSUPPORTED_FOR_MESSAGE_FORMAT false "the topic's message format is too old for this request"
    44 POLICY_VIOLATION false "a policy of the cluster forbids this"
    45 OUT_OF_ORDER_SEQUENCE_NUMBER false "the batch does not follow the last one that the broker has"
    46 DUPLICATE_SEQUENCE_NUMBER false "the broker already has this batch"
    47 INVALID_PRODUCER_EPOCH false "the broker has seen a newer epoch of this producer"
    48 INVALID_TXN_STATE false "the transaction's state does not allow this"
    49 INVALID_PRODUCER_ID_MAPPING false "the broker does not accept this producer id"
    50 INVALID_TRANSACTION_TIMEOUT false "the timeout is above the broker's transaction.max.timeout.ms"
    51 CONCURRENT_TRANSACTIONS true "the previous transaction has yet to end"
    52 TRANSACTION_COORDINATOR_FENCED false "another broker has become the transaction's coordinator"
    53 TRANSACTIONAL_ID_AUTHORIZATION_FAILED false "no ACL allows this transactional.id: grant this user Write"
    54 SECURITY_DISABLED false "the cluster has no authorizer, so it has no ACLs"
    55 OPERATION_NOT_ATTEMPTED false "it was not tried, because another part of the request failed"
    56 KAFKA_STORAGE_ERROR true "the broker's disk failed"
    57 LOG_DIR_NOT_FOUND false "the broker has no such log directory"
    58 SASL_AUTHENTICATION_FAILED false "the broker refused the login"
    59 UNKNOWN_PRODUCER_ID false "the broker has forgotten this producer"
    60 REASSIGNMENT_IN_PROGRESS false "partitions are being reassigned"
    61 DELEGATION_TOKEN_AUTH_DISABLED false "the cluster has no delegation tokens"
    62 DELEGATION_TOKEN_NOT_FOUND false "there is no such delegation token"
    63 DELEGATION_TOKEN_OWNER_MISMATCH false "this user neither owns nor may renew the token"
    64 DELEGATION_TOKEN_REQUEST_NOT_ALLOWED false "this kind of login may not ask for tokens"
    65 DELEGATION_TOKEN_AUTHORIZATION_FAILED false "no ACL allows this on the token"
    66 DELEGATION_TOKEN_EXPIRED false "the delegation token has expired"
    67 INVALID_PRINCIPAL_TYPE false "the broker does not know this type of principal"
    68 NON_EMPTY_GROUP false "the group still has members"
    69 GROUP_ID_NOT_FOUND false "there is no such group"
    70 FETCH_SESSION_ID_NOT_FOUND true "the broker has forgotten the fetch session"
    71 INVALID_FETCH_SESSION_EPOCH true "the fetch session is out of step"
    72 LISTENER_NOT_FOUND true "the leader has no listener like the one that was asked"
    73 TOPIC_DELETION_DISABLED false "the cluster does not delete topics"
    74 FENCED_LEADER_EPOCH true "the partition has a newer leader epoch"
    75 UNKNOWN_LEADER_EPOCH true "the broker has not yet learnt of this leader epoch"
    76 UNSUPPORTED_COMPRESSION_TYPE false "the broker is too old for this codec"
    77 STALE_BROKER_EPOCH false "the broker's epoch is out of date"
    78 OFFSET_NOT_AVAILABLE true "the new leader does not yet know its end offset"
    79 MEMBER_ID_REQUIRED false "the member must join with the id that it was given"
    80 PREFERRED_LEADER_NOT_AVAILABLE true "the preferred leader is down or out of sync"
    81 GROUP_MAX_SIZE_REACHED false "the group has as many members as the broker allows"
    82 FENCED_INSTANCE_ID false "another consumer has taken over this group.instance.id"
    83 ELIGIBLE_LEADERS_NOT_AVAILABLE true "no replica can become the leader"
    84 ELECTION_NOT_NEEDED false "the partition already has that leader"
    85 NO_REASSIGNMENT_IN_PROGRESS false "the partition is not being reassigned"
    86 GROUP_SUBSCRIBED_TO_TOPIC false "members of the group are reading this topic"
    87 INVALID_RECORD false "the broker rejected the record; a compacted topic needs keys"
    88 UNSTABLE_OFFSET_COMMIT true "a transaction has yet to finish committing this offset"
    89 THROTTLING_QUOTA_EXCEEDED true "a quota is used up"
    90 PRODUCER_FENCED false "another producer has taken over this transactional.id"
    91 RESOURCE_NOT_FOUND false "what the request names does not exist"
    92 DUPLICATE_RESOURCE false "the request names the same thing twice"
    93 UNACCEPTABLE_CREDENTIAL false "the broker does not accept this credential"
    94 INCONSISTENT_VOTER_SET false "the sender or the receiver is not a voter"
    95 INVALID_UPDATE_VERSION false "the update's version is not valid"
    96 FEATURE_UPDATE_FAILED false "the feature's level could not be changed"
    97 PRINCIPAL_DESERIALIZATION_FAILURE false "the controller cannot read the forwarded principal"
    98 SNAPSHOT_NOT_FOUND false "there is no such snapshot"
    99 POSITION_OUT_OF_RANGE false "the position is outside the snapshot"
    100 UNKNOWN_TOPIC_ID true "the broker does not have a topic with this id"
    101 DUPLICATE_BROKER_REGISTRATION false "another broker has this id"
    102 BROKER_ID_NOT_REGISTERED false "no broker has this id"
    103 INCONSISTENT_TOPIC_ID true "the topic's id has changed"
    104 INCONSISTENT_CLUSTER_ID false "the request is for another cluster"
    105 TRANSACTIONAL_ID_NOT_FOUND false "there is no such transactional.id"
    106 FETCH_SESSION_TOPIC_ID_ERROR true "the fetch session's topic ids are out of step"
    107 INELIGIBLE_REPLICA false "a replica may not join those in sync"
    108 NEW_LEADER_ELECTED false "the change was made, and gave the partition another leader"
    109 OFFSET_MOVED_TO_TIERED_STORAGE false "the offset is only in remote storage"
    110 FENCED_MEMBER_EPOCH false "the group has moved on without this member"
    111 UNRELEASED_INSTANCE_ID false "another consumer still has this group.instance.id"
    112 UNSUPPORTED_ASSIGNOR false "the broker does not have this group.remote.assignor"
    113 STALE_MEMBER_EPOCH false "the member's epoch is out of date"
    114 MISMATCHED_ENDPOINT_TYPE false "the request went to the wrong kind of node"
    115 UNSUPPORTED_ENDPOINT_TYPE false "the node does not know this kind of endpoint"
    116 UNKNOWN_CONTROLLER_ID false "no controller has this id"
    117 UNKNOWN_SUBSCRIPTION_ID false "the telemetry subscription is out of date"
    118 TELEMETRY_TOO_LARGE false "the telemetry is larger than the broker takes"
    119 INVALID_REGISTRATION false "the controller refused the broker's registration"
    120 TRANSACTION_ABORTABLE false "the transaction must be aborted, and can then be tried again"
    121 INVALID_RECORD_STATE false "this member does not hold the record that it acknowledged"
    122 SHARE_SESSION_NOT_FOUND true "the broker has forgotten the share session"
    123 INVALID_SHARE_SESSION_EPOCH true "the share session is out of step"
    124 FENCED_STATE_EPOCH false "the share partition's state has a newer epoch"
    125 INVALID_VOTER_KEY false "the request is for another voter"
    126 DUPLICATE_VOTER false "the node is already a voter"
    127 VOTER_NOT_FOUND false "the node is not a voter"
    128 INVALID_REGULAR_EXPRESSION false "the broker cannot read the pattern, which must be in RE2's syntax"
    129 REBOOTSTRAP_REQUIRED true "the client must return to its bootstrap list"
    130 STREAMS_INVALID_TOPOLOGY false "the Streams topology is not valid"
    131 STREAMS_INVALID_TOPOLOGY_EPOCH false "the Streams topology's epoch is not valid"
    132 STREAMS_TOPOLOGY_FENCED false "the group has a newer Streams topology"
    133 SHARE_SESSION_LIMIT_REACHED true "the broker has as many share sessions as it allows"
    134 GROUP_DELETION_FAILED false "the group could not be deleted"
    135 STREAMS_TOPOLOGY_DESCRIPTION_UPDATE_FAILED false "the Streams topology's description was not stored"
    136 CONTROLLER_ID_NOT_REGISTERED false "no controller is registered with this id"
}

impl ErrorCode {
    /// Kafka's name for it, and what it means.
    fn describe(self) -> Option<(&'static str, &'static str)> {
        let line = usize::try_from(i32::from(self.0) + 1).ok()?;
        Self::DESCRIPTIONS.lines().nth(line)?.split_once(' ')
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.describe() {
            Some((name, text)) => write!(f, "{text} ({name})"),
            None => write!(f, "Kafka error code {}", self.0),
        }
    }
}

impl fmt::Debug for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.describe() {
            Some((name, _)) => f.write_str(name),
            None => write!(f, "ErrorCode({})", self.0),
        }
    }
}
