//! What a caller can do about an error.

use super::{Error, ErrorCode, ErrorKind, GroupError, LinkError, LoginError, ProduceError};

/// Every error is exactly one of these.
#[derive(PartialEq, Eq)]
enum Class {
    Retriable,
    Abortable,
    Fatal,
}

impl ErrorKind {
    /// Whether the same call can succeed later with nobody's help, as after a lost link or a change of leader.
    pub fn is_retriable(self) -> bool {
        self.class() == Class::Retriable
    }

    /// Whether the work in hand is void, and the client can go on from an earlier point or with other work:
    /// a record that was refused or purged, a position that was lost, partitions that the group took away.
    pub fn is_abortable(self) -> bool {
        self.class() == Class::Abortable
    }

    /// Whether it will fail in the same way until somebody changes a setting, an ACL, the cluster or the program.
    pub fn is_fatal(self) -> bool {
        self.class() == Class::Fatal
    }

    fn class(self) -> Class {
        match self {
            Self::Broker(code) => code.class(),
            #[cfg(feature = "transactions")]
            Self::Transaction(super::TransactionError::Failed | super::TransactionError::Aborted)
            | Self::Produce(ProduceError::TransactionFailed) => Class::Abortable,
            #[cfg(feature = "transactions")]
            Self::Transaction(_) | Self::Produce(ProduceError::NoTransaction) => Class::Fatal,
            Self::NoIdempotence(Some(code)) if code.is_retriable() => Class::Retriable,
            Self::Group(
                GroupError::WindowFull | GroupError::JobsFillBudget | GroupError::NoPartitionsLeft { .. },
            ) => Class::Retriable,
            Self::Group(
                GroupError::PartitionsLost
                | GroupError::SessionExpired
                | GroupError::UnfinishedBatch
                | GroupError::JobDropped
                | GroupError::LockLost
                | GroupError::OutOfAttempts,
            ) => Class::Abortable,
            Self::Link(LinkError::ExpectsTls | LinkError::NotKafka | LinkError::BadAdvertisedAddress) => {
                Class::Fatal
            }
            Self::Link(_)
            | Self::Login(LoginError::NoToken | LoginError::TokenUnavailable | LoginError::Waiting)
            | Self::Produce(
                ProduceError::QueueFull | ProduceError::SpoolFull | ProduceError::ReleasedTopic,
            )
            | Self::Interrupted
            | Self::SendingPaused
            | Self::NoAnswer
            | Self::NoLeader => Class::Retriable,
            Self::Produce(ProduceError::TooLarge { .. } | ProduceError::InvalidTimestamp)
            | Self::Purged
            | Self::NotAssigned
            | Self::TopicRecreated
            | Self::Overtaken
            | Self::OffsetOutOfRange
            | Self::Truncated { .. }
            | Self::BatchTooLarge { .. }
            | Self::UnreadableBatch(_)
            | Self::Codec(_) => Class::Abortable,
            Self::UnknownProperty
            | Self::InvalidSetting
            | Self::InvalidArgument
            | Self::BudgetTooSmall { .. }
            | Self::TableFull { .. }
            | Self::Produce(ProduceError::UnknownPartition { .. } | ProduceError::ForeignTopic)
            | Self::Spool(_)
            | Self::System
            | Self::NoBrokers
            | Self::Tls(_)
            | Self::Login(_)
            | Self::UnsupportedApi(_)
            | Self::UnknownTopic
            | Self::NoPartitions
            | Self::UnknownPartition { .. }
            | Self::NoIdempotence(_)
            | Self::WrongClock
            | Self::Group(_) => Class::Fatal,
        }
    }
}

impl ErrorCode {
    fn class(self) -> Class {
        match self {
            _ if self.is_retriable() => Class::Retriable,
            Self::OFFSET_OUT_OF_RANGE
            | Self::MESSAGE_TOO_LARGE
            | Self::RECORD_LIST_TOO_LARGE
            | Self::INVALID_RECORD
            | Self::INVALID_TIMESTAMP
            | Self::OUT_OF_ORDER_SEQUENCE_NUMBER
            | Self::DUPLICATE_SEQUENCE_NUMBER
            | Self::INVALID_PRODUCER_EPOCH
            | Self::UNKNOWN_PRODUCER_ID
            | Self::TRANSACTION_ABORTABLE
            | Self::ILLEGAL_GENERATION
            | Self::UNKNOWN_MEMBER_ID
            | Self::REBALANCE_IN_PROGRESS
            | Self::FENCED_MEMBER_EPOCH
            | Self::STALE_MEMBER_EPOCH
            | Self::INVALID_RECORD_STATE => Class::Abortable,
            _ => Class::Fatal,
        }
    }
}

impl Error {
    /// See [`ErrorKind::is_retriable`].
    pub fn is_retriable(&self) -> bool {
        self.kind.is_retriable()
    }

    /// See [`ErrorKind::is_abortable`].
    pub fn is_abortable(&self) -> bool {
        self.kind.is_abortable()
    }

    /// See [`ErrorKind::is_fatal`]. It concerns the [`topic`](Self::topic) or [`partition`](Self::partition)
    /// alone if the error names one, and otherwise the whole client.
    pub fn is_fatal(&self) -> bool {
        self.kind.is_fatal()
    }
}
