//! The error codes that brokers send.

use core::fmt;

/// An error code from a broker.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ErrorCode(pub i16);

macro_rules! codes {
    ($($(#[$described:meta])? $number:literal $name:ident $retriable:literal $text:literal)*) => {
        impl ErrorCode {
            $(#[doc = concat!("Code ", $number, ": ", $text, ".")] pub const $name: Self = Self($number);)*

            fn describe(self) -> Option<(&'static str, &'static str)> {
                match self.0 {
                    $($(#[$described])? $number => Some((stringify!($name), $text)),)*
                    _ => None,
                }
            }

            /// Whether the same request can succeed later with nobody's help.
            pub fn is_retriable(self) -> bool {
                match self.0 {
                    $($number => $retriable,)*
                    _ => false,
                }
            }
        }
    };
}

// A build leaves out the words for codes that only answer requests which it cannot send.
codes! {
    -1 UNKNOWN_SERVER_ERROR false "the broker failed; its log says why"
    0 NONE false "no error"
    1 OFFSET_OUT_OF_RANGE false "the offset is outside the log"
    2 CORRUPT_MESSAGE true "a batch failed the broker's checks"
    3 UNKNOWN_TOPIC_OR_PARTITION true "the broker does not have this topic or partition"
    5 LEADER_NOT_AVAILABLE true "the partition has no leader"
    6 NOT_LEADER_OR_FOLLOWER true "the broker does not lead this partition"
    7 REQUEST_TIMED_OUT true "the broker timed out, usually waiting for replicas"
    8 BROKER_NOT_AVAILABLE true "a broker is not available"
    9 REPLICA_NOT_AVAILABLE true "the replica is not available"
    10 MESSAGE_TOO_LARGE false "the record is larger than the topic's max.message.bytes"
    13 NETWORK_EXCEPTION true "the broker lost a connection of its own"
    14 COORDINATOR_LOAD_IN_PROGRESS true "the coordinator is still loading"
    15 COORDINATOR_NOT_AVAILABLE true "the coordinator is not available"
    16 NOT_COORDINATOR true "the broker is not the coordinator"
    17 INVALID_TOPIC_EXCEPTION false "the topic's name is illegal, or the topic is internal"
    18 RECORD_LIST_TOO_LARGE false "the batch is larger than the topic's segment.bytes"
    19 NOT_ENOUGH_REPLICAS true "fewer replicas are in sync than min.insync.replicas"
    20 NOT_ENOUGH_REPLICAS_AFTER_APPEND true "the batch reached fewer replicas than min.insync.replicas"
    21 INVALID_REQUIRED_ACKS false "the broker does not accept this acks setting"
    #[cfg(feature = "groups")]
    22 ILLEGAL_GENERATION false "the group has moved on to another generation"
    #[cfg(feature = "groups")]
    23 INCONSISTENT_GROUP_PROTOCOL false "the group's other members have another group.protocol, or no assignor in common"
    #[cfg(feature = "groups")]
    24 INVALID_GROUP_ID false "the group id is not valid"
    #[cfg(feature = "groups")]
    25 UNKNOWN_MEMBER_ID false "the group does not have this member"
    #[cfg(feature = "groups")]
    26 INVALID_SESSION_TIMEOUT false "session.timeout.ms is outside the broker's limits"
    #[cfg(feature = "groups")]
    27 REBALANCE_IN_PROGRESS false "the group is rebalancing"
    29 TOPIC_AUTHORIZATION_FAILED false "no ACL allows this on the topic: grant this user Describe, and Read or Write"
    #[cfg(feature = "groups")]
    30 GROUP_AUTHORIZATION_FAILED false "no ACL allows this on the group: grant this user Read"
    31 CLUSTER_AUTHORIZATION_FAILED false "no ACL allows this on the cluster"
    32 INVALID_TIMESTAMP false "the record's timestamp is too far from the broker's clock"
    33 UNSUPPORTED_SASL_MECHANISM false "the broker does not offer this mechanism"
    34 ILLEGAL_SASL_STATE false "the broker did not expect this step of a login"
    35 UNSUPPORTED_VERSION false "the broker does not support this version of the request"
    #[cfg(feature = "groups")]
    36 TOPIC_ALREADY_EXISTS false "the topic already exists"
    37 INVALID_PARTITIONS false "the number of partitions is not valid"
    38 INVALID_REPLICATION_FACTOR false "the replication factor is not possible on this cluster"
    #[cfg(feature = "groups")]
    40 INVALID_CONFIG false "a setting of the topic is not valid"
    #[cfg(feature = "groups")]
    41 NOT_CONTROLLER true "the broker is not the controller"
    42 INVALID_REQUEST false "the broker found the request invalid; its log says why"
    43 UNSUPPORTED_FOR_MESSAGE_FORMAT false "the topic's message format is too old for this request"
    44 POLICY_VIOLATION false "a policy of the cluster forbids this"
    45 OUT_OF_ORDER_SEQUENCE_NUMBER false "the batch does not follow the last one that the broker has"
    46 DUPLICATE_SEQUENCE_NUMBER false "the broker already has this batch"
    47 INVALID_PRODUCER_EPOCH false "the broker has seen a newer epoch of this producer"
    49 INVALID_PRODUCER_ID_MAPPING false "the broker does not accept this producer id"
    56 KAFKA_STORAGE_ERROR true "the broker's disk failed"
    58 SASL_AUTHENTICATION_FAILED false "the broker refused the login"
    59 UNKNOWN_PRODUCER_ID false "the broker has forgotten this producer"
    #[cfg(feature = "groups")]
    69 GROUP_ID_NOT_FOUND false "there is no such group"
    70 FETCH_SESSION_ID_NOT_FOUND true "the broker has forgotten the fetch session"
    71 INVALID_FETCH_SESSION_EPOCH true "the fetch session is out of step"
    72 LISTENER_NOT_FOUND true "the leader has no listener like the one that was asked"
    #[cfg(feature = "groups")]
    73 TOPIC_DELETION_DISABLED false "the cluster does not delete topics"
    74 FENCED_LEADER_EPOCH true "the partition has a newer leader epoch"
    75 UNKNOWN_LEADER_EPOCH true "the broker has not yet learnt of this leader epoch"
    76 UNSUPPORTED_COMPRESSION_TYPE false "the broker is too old for this codec"
    78 OFFSET_NOT_AVAILABLE true "the new leader does not yet know its end offset"
    #[cfg(feature = "groups")]
    79 MEMBER_ID_REQUIRED false "the member must join with the id that it was given"
    #[cfg(feature = "groups")]
    81 GROUP_MAX_SIZE_REACHED false "the group has as many members as the broker allows"
    #[cfg(feature = "groups")]
    82 FENCED_INSTANCE_ID false "another consumer has taken over this group.instance.id"
    87 INVALID_RECORD false "the broker rejected the record; a compacted topic needs keys"
    #[cfg(feature = "groups")]
    88 UNSTABLE_OFFSET_COMMIT true "a transaction has yet to finish committing this offset"
    89 THROTTLING_QUOTA_EXCEEDED true "a quota is used up"
    100 UNKNOWN_TOPIC_ID true "the broker does not have a topic with this id"
    103 INCONSISTENT_TOPIC_ID true "the topic's id has changed"
    106 FETCH_SESSION_TOPIC_ID_ERROR true "the fetch session's topic ids are out of step"
    #[cfg(feature = "groups")]
    110 FENCED_MEMBER_EPOCH false "the group has moved on without this member"
    #[cfg(feature = "groups")]
    111 UNRELEASED_INSTANCE_ID false "another consumer still has this group.instance.id"
    #[cfg(feature = "groups")]
    112 UNSUPPORTED_ASSIGNOR false "the broker does not have this group.remote.assignor"
    #[cfg(feature = "groups")]
    113 STALE_MEMBER_EPOCH false "the member's epoch is out of date"
    129 REBOOTSTRAP_REQUIRED true "the client must return to its bootstrap list"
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
