//! What went wrong, and where.

mod class;
mod code;
mod group;
mod security;
mod spool;
#[cfg(feature = "transactions")]
mod transaction;

use alloc::string::ToString;
use core::fmt;

pub use self::code::ErrorCode;
pub use self::group::GroupError;
pub use self::security::{LoginError, TlsError};
pub use self::spool::SpoolError;
#[cfg(feature = "transactions")]
pub use self::transaction::TransactionError;
use crate::address::Address;
use crate::compression::CodecError;
use crate::sync::Arc;

/// An [`ErrorKind`] with the broker, topic, partition and offset that it concerns.
///
/// Each is [retriable](Self::is_retriable), [abortable](Self::is_abortable) or [fatal](Self::is_fatal). None
/// ends a client, which can always be used further. Cloning one allocates nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    timed_out: bool,
    broker: Option<Address>,
    topic: Option<Arc<str>>,
    partition: Option<i32>,
    offset: Option<i64>,
    detail: Option<Arc<str>>,
}

impl Error {
    /// The cause. After a timeout, this is what stood in the way.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the call gave up because its timeout passed.
    pub fn timed_out(&self) -> bool {
        self.timed_out
    }

    /// The broker concerned.
    pub fn broker(&self) -> Option<&Address> {
        self.broker.as_ref()
    }

    /// The topic concerned.
    pub fn topic(&self) -> Option<&str> {
        self.topic.as_deref()
    }

    /// The partition concerned.
    pub fn partition(&self) -> Option<i32> {
        self.partition
    }

    /// The offset concerned.
    pub fn offset(&self) -> Option<i64> {
        self.offset
    }

    /// Adds words that explain the cause. This allocates.
    #[must_use]
    pub fn with_detail(self, detail: impl fmt::Display) -> Self {
        Self { detail: Some(detail.to_string().into()), ..self }
    }

    /// The cause in words, for a list of them that is already headed "invalid setting".
    pub(crate) fn detail(&self) -> impl fmt::Display + '_ {
        fmt::from_fn(|f| match (self.kind, &self.detail) {
            (ErrorKind::InvalidSetting, Some(detail)) => f.write_str(detail),
            _ => write!(f, "{}", self.cause()),
        })
    }

    /// Adds words after those that it has.
    #[cfg(feature = "groups")]
    pub(crate) fn with_more_detail(mut self, more: impl fmt::Display) -> Self {
        match self.detail.take() {
            Some(detail) => self.with_detail(format_args!("{detail}; {more}")),
            None => self.with_detail(more),
        }
    }

    #[cfg(any(feature = "transactions", all(feature = "groups", feature = "std")))]
    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Marks the error as what stood in the way when a timeout passed.
    #[must_use]
    pub fn after_timeout(self) -> Self {
        Self { timed_out: true, ..self }
    }

    pub(crate) fn at_broker(self, address: &Address) -> Self {
        Self { broker: Some(address.clone()), ..self }
    }

    pub(crate) fn in_topic(self, name: &Arc<str>) -> Self {
        Self { topic: Some(name.clone()), ..self }
    }

    pub(crate) fn in_partition(self, topic: &Arc<str>, partition: i32) -> Self {
        Self { partition: Some(partition), ..self.in_topic(topic) }
    }

    pub(crate) fn at_offset(self, offset: Option<i64>) -> Self {
        Self { offset, ..self }
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        Self {
            kind,
            timed_out: false,
            broker: None,
            topic: None,
            partition: None,
            offset: None,
            detail: None,
        }
    }
}

impl From<LinkError> for Error {
    fn from(error: LinkError) -> Self {
        ErrorKind::Link(error).into()
    }
}

impl From<ProduceError> for Error {
    fn from(error: ProduceError) -> Self {
        ErrorKind::Produce(error).into()
    }
}

impl Error {
    /// The cause in words, without the broker, topic and partition that come before it in the whole message.
    pub fn cause(&self) -> impl fmt::Display + '_ {
        fmt::from_fn(|f| {
            write!(f, "{}", self.kind)?;
            self.detail.iter().try_for_each(|detail| write!(f, ": {detail}"))
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.timed_out {
            f.write_str("timed out: ")?;
        }
        if let Some(topic) = &self.topic {
            write!(f, "topic {topic}")?;
            if let Some(partition) = self.partition {
                write!(f, " partition {partition}")?;
            }
            if let Some(offset) = self.offset {
                write!(f, " offset {offset}")?;
            }
            f.write_str(": ")?;
        }
        if let Some(broker) = &self.broker {
            write!(f, "broker {broker}: ")?;
        }
        self.cause().fmt(f)
    }
}

impl core::error::Error for Error {}

/// The cause of an [`Error`] or of a failed delivery.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No property has this name.
    #[error("unknown property")]
    UnknownProperty,
    /// A setting is malformed, out of range or at odds with another.
    #[error("invalid setting")]
    InvalidSetting,
    /// An argument can never be valid, such as an illegal topic name.
    #[error("invalid argument")]
    InvalidArgument,
    /// The settings cannot work inside the memory budget.
    #[error("the memory budget is too small: set memory.budget.bytes to at least {needed_bytes}")]
    BudgetTooSmall {
        /// A budget in which they work.
        needed_bytes: usize,
    },
    /// A table that was sized at the start is full.
    #[error("more than {max} {table}: raise memory.max.{table}")]
    TableFull {
        /// `brokers`, `topics` or `partitions`.
        table: &'static str,
        /// The table's size.
        max: u32,
    },
    /// `produce` did not accept a record.
    #[error(transparent)]
    Produce(ProduceError),
    /// The partition is not assigned to this consumer.
    #[error("the partition is not assigned")]
    NotAssigned,
    /// A waker ended the wait.
    #[error("interrupted by a waker")]
    Interrupted,
    /// The producer was purged or closed before the record's fate was known.
    #[error("the producer was purged or closed")]
    Purged,
    /// The application has paused the producer's sending, or its allowance of bytes is spent.
    #[error("sending is paused: resume it, or renew its allowance")]
    SendingPaused,
    /// The disk spool failed.
    #[error(transparent)]
    Spool(SpoolError),
    /// The operating system refused something other than a connection.
    #[error("system error")]
    System,

    /// There is no address to connect to.
    #[error("no brokers are configured: set bootstrap.servers")]
    NoBrokers,
    /// A connection could not be made, or failed.
    #[error(transparent)]
    Link(LinkError),
    /// A TLS handshake failed.
    #[error(transparent)]
    Tls(TlsError),
    /// A login failed.
    #[error(transparent)]
    Login(LoginError),
    /// Nothing has failed, but the answer has not come.
    #[error("no answer yet")]
    NoAnswer,

    /// A broker refused a request.
    #[error("{0}")]
    Broker(ErrorCode),
    /// The broker has no version of a request in common with pollka.
    #[error("the broker supports no version of {0} that pollka speaks")]
    UnsupportedApi(&'static str),
    /// The cluster has no such topic.
    #[error("the topic does not exist: check its name, or create it")]
    UnknownTopic,
    /// The topic exists but has no partitions.
    #[error("the topic has no partitions: create it again with at least one")]
    NoPartitions,
    /// The topic has no such partition.
    #[error("no such partition: the topic has {count}, numbered from 0")]
    UnknownPartition {
        /// How many it has.
        count: u32,
    },
    /// The partition has no leader.
    #[error("the partition has no leader: its brokers may be down")]
    NoLeader,
    /// The topic was deleted and created again.
    #[error("the topic was deleted and created again")]
    TopicRecreated,
    /// A later record was stored first, so storing this one would break the order.
    #[error("a later record was stored first, after the broker forgot this producer")]
    Overtaken,
    /// The cluster gives no producer id, or the topic's message format cannot hold one.
    #[error(
        "idempotence is not available: {}; enable.idempotence=false does without, but may repeat records",
        .0.as_ref().map_or(&"the broker has no InitProducerId" as &dyn fmt::Display, |code| code)
    )]
    NoIdempotence(Option<ErrorCode>),
    /// The wall clock is not set, or a broker refuses its time. The records are stored all the same.
    #[error("this machine's clock is wrong, so records are sent with no timestamp: set the clock")]
    WrongClock,

    /// The consumer's group has something to say.
    #[error(transparent)]
    Group(GroupError),
    /// The producer's transaction has failed, or was misused.
    #[cfg(feature = "transactions")]
    #[error(transparent)]
    Transaction(TransactionError),
    /// The offset was removed by retention, or lies past the end of the log.
    #[error("the offset is outside the log: seek, or set auto.offset.reset")]
    OffsetOutOfRange,
    /// An unclean leader election replaced records that were already delivered.
    #[error("the log was truncated: records delivered from offset {end_offset} on no longer exist")]
    Truncated {
        /// The first offset that differs.
        end_offset: i64,
    },
    /// A batch, one decompressed record of it, its codec's window, or the list of aborted transactions that were
    /// open at it is larger than the consumer can hold.
    #[error(
        "the batch needs {needed_bytes} bytes and the budget gives {available_bytes}: \
         {} seek to offset {next_offset} to skip it",
        match .budget_bytes {
            0 => "no budget can hold it, so".into(),
            bytes => alloc::format!("raise memory.budget.bytes to {bytes}, or"),
        }
    )]
    BatchTooLarge {
        /// The space that it needs.
        needed_bytes: u32,
        /// The most that the plan has for it.
        available_bytes: u32,
        /// The offset after the batch.
        next_offset: i64,
        /// A `memory.budget.bytes` that reads it, or 0 if none can.
        budget_bytes: u32,
    },
    /// A batch is damaged, or is in a format from before Kafka 0.11.
    #[error("unreadable batch: {0}")]
    UnreadableBatch(&'static str),
    /// A batch could not be compressed or decompressed.
    #[error(transparent)]
    Codec(CodecError),
}

/// Why a connection could not be made, or ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The host name has no address.
    #[error("cannot look up the host name")]
    Lookup,
    /// Nothing listens on the port.
    #[error("connection refused: check the address, and that the broker is running")]
    Refused,
    /// There is no route to the host.
    #[error("the host is unreachable")]
    Unreachable,
    /// The peer closed or reset the connection.
    #[error("the broker closed the connection")]
    Closed,
    /// The connection was not ready within `socket.connection.setup.timeout.ms`.
    #[error("no answer while connecting")]
    ConnectTimeout,
    /// A request went unanswered for `socket.timeout.ms`.
    #[error("the broker stopped answering")]
    ReplyTimeout,
    /// The peer answered in TLS.
    #[error("the listener expects TLS: set security.protocol to ssl or sasl_ssl")]
    ExpectsTls,
    /// The peer answered in some other protocol.
    #[error("the peer does not speak Kafka's protocol: check the port")]
    NotKafka,
    /// A reply broke the protocol.
    #[error("malformed reply: {0}")]
    Malformed(&'static str),
    /// A broker has given an address that cannot be one.
    #[error("a broker's advertised address is not a host and a port: correct advertised.listeners")]
    BadAdvertisedAddress,
    /// Any other failure; the error's text says which.
    #[error("connection failed")]
    Other,
}

/// Why `produce` did not accept a record. Nothing was queued, and no report will come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ProduceError {
    /// There is no room now. Poll, then try again.
    #[error("the queue is full: poll, then try again")]
    QueueFull,
    /// The spool has reached `spool.max.bytes`, or its disk refuses writes. Only deliveries, or mending
    /// the disk, make room.
    #[error("the spool or its disk is full")]
    SpoolFull,
    /// The record can never fit.
    #[error(
        "the record takes {size_bytes} bytes and the limit is {max_bytes}: \
         raise message.max.bytes, and memory.budget.bytes with it"
    )]
    TooLarge {
        /// Its size with the framing of a batch.
        size_bytes: usize,
        /// The largest size accepted.
        max_bytes: u32,
    },
    /// The topic has no such partition.
    #[error("no partition {partition}: the topic has {count}, numbered from 0")]
    UnknownPartition {
        /// The partition asked for.
        partition: i32,
        /// How many the topic has, as far as is known.
        count: u32,
    },
    /// The timestamp is below -1, which stands for "none". See `allow_negative_timestamps`.
    #[error("the timestamp is negative")]
    InvalidTimestamp,
    /// The topic handle came from another producer.
    #[error("the topic handle belongs to another producer")]
    ForeignTopic,
    /// The producer has met more topics than `memory.max.topics`, and this one has given way to another.
    #[error("the topic handle has been released to make room for other topics: get a new one with `topic`")]
    ReleasedTopic,
    /// The producer has a `transactional.id`, and no transaction that takes records.
    #[cfg(feature = "transactions")]
    #[error("no transaction is open: call begin_transaction")]
    NoTransaction,
    /// The open transaction has failed. Committing it says why.
    #[cfg(feature = "transactions")]
    #[error("the transaction has failed, and must be aborted")]
    TransactionFailed,
}
