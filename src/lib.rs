//! A Kafka client that runs in one poll loop, inside a fixed memory budget.
//!
//! There is no async runtime and no I/O thread. A [`Producer`] or a [`Consumer`] sets its memory aside
//! when it is made, and moves bytes only while the application is inside its `poll`.
//!
//! ```no_run
//! use pollka::{Config, Consumer, Offset, Producer, Record};
//!
//! let mut producer = Producer::new(Config::new("broker:9092").memory(256 * 1024))?;
//! let readings = producer.topic("readings")?;
//! producer.produce(Record::to(readings).key("pump-7").value("41.5").token(17))?;
//! producer.flush(5_000, |report| println!("{}: {}", report.token, report.outcome))?;
//!
//! let mut consumer = Consumer::new(Config::new("broker:9092"))?;
//! consumer.assign("readings", 0, Offset::Beginning)?;
//! if let Some(batch) = consumer.poll(5_000)? {
//!     for record in &batch {
//!         println!("{:?} = {:?}", record.key, record.value);
//!     }
//! }
//! # Ok::<(), pollka::Error>(())
//! ```
//!
//! # A tour
//!
//! - [`Config`] holds every setting, by typed method, by name, or from a file for kcat or Java. The
//!   [`Plan`] shows how a client divided its budget.
//! - [`Producer`] copies each [`Record`] into a fixed queue, and gives one [`Report`] for it. With
//!   `spool.directory` set, records wait on disk and outlive outages and restarts. With `transactional.id` set, it
//!   writes in transactions.
//! - [`Consumer`] lends out each [`Batch`], whose records borrow from it. It reads partitions that are
//!   assigned by hand or by its group, and [`WorkQueue`] hands out a group's records as jobs.
//! - [`Admin`] inspects the cluster, and changes its topics, groups, configs, ACLs and users.
//! - [`Watch`], [`wait`] and [`Waker`] put clients inside another loop. [`Event`] and [`Stats`] say how
//!   the links and queues fare.
//! - [`core`] has the same clients with no sockets and no clock, for `no_std` hosts. `board` has a
//!   microcontroller's TCP and TLS for them.
//! - `mock` is a simulated cluster, which tests an application with nothing but cargo.
//!
//! # Features
//!
//! Those down to `spool` are on by default. A build that lacks one names it when it meets the need.
//!
//! | Feature | Adds |
//! |---|---|
//! | `std` | The clients with their own sockets (on Unix), and hardware checksums |
//! | `gzip`, `lz4`, `snappy`, `zstd` | That codec, both ways; `snappy` needs `std` |
//! | `groups` | Consumer groups, share groups, committed offsets, the work queue, and `Admin`'s calls for groups and topics |
//! | `transactions` | Transactions, and with `spool` a spool that delivers exactly once; needs `groups` |
//! | `admin` | `Admin`'s calls for configs, ACLs, users, elections, and deleting records and groups; needs `groups` and `std` |
//! | `patterns` | Subscribing by a regular expression; needs `groups` and `std` |
//! | `tls` | TLS by rustls, and the cryptography for SCRAM; needs `std` |
//! | `keystores` | PKCS#12 and JKS files; needs `tls` |
//! | `sasl` | Logging in with PLAIN, SCRAM, OAUTHBEARER or a [`SaslMechanism`] of your own |
//! | `spool` | The producer's spool, which is on a disk with `std` |
//! | `openssl` | TLS by the system's OpenSSL, which verifies older kinds of certificate, and has CRLs and TPM keys |
//! | `oidc` | Tokens from an OIDC endpoint |
//! | `aws-msk-iam` | Tokens for Amazon MSK's IAM access control |
//! | `kerberos` | Logging in with GSSAPI, by MIT's library, which is loaded when it is needed |
//! | `hooks` | Opening the sockets yourself |
//! | `smoltcp` | `board::Tcp`: the core's network on that TCP/IP stack |
//! | `embedded-tls` | `board::Tls` and `board::Crypto`: TLS 1.3 with P-256 certificates, and SCRAM, without `std` |
//! | `embedded-tls-rsa` | RSA and P-384 certificates there too |
//! | `flash` | The spool on raw NOR flash |
//! | `critical-section` | Chips with no compare-and-swap, such as the RP2040 and the ESP32-C3 |
//! | `mock` | A simulated cluster for tests, in memory or on loopback ports |

#![no_std]
// Only the calls into OpenSSL and GSSAPI need any.
#![cfg_attr(not(any(feature = "kerberos", feature = "openssl")), forbid(unsafe_code))]
#![warn(missing_docs)]

#[cfg(all(feature = "std", not(unix)))]
compile_error!(
    "pollka's sockets need Unix: on Windows use WSL, or turn off the default features for the core alone"
);
#[cfg(not(any(target_has_atomic = "ptr", feature = "critical-section")))]
compile_error!("this chip has no compare-and-swap: turn on pollka's Cargo feature `critical-section`");

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod address;
#[cfg(feature = "std")]
mod admin;
#[cfg(any(feature = "embedded-tls", feature = "smoltcp"))]
pub mod board;
mod cluster;
mod codec;
mod compression;
mod config;
mod connection;
mod consumer;
// Without `unix`, its errors would bury the one above.
#[cfg(all(feature = "std", unix))]
mod driver;
mod error;
mod metrics;
#[cfg(feature = "mock")]
pub mod mock;
mod network;
mod partitioner;
mod plan;
mod pool;
mod producer;
mod record;
#[cfg(feature = "sasl")]
mod sasl;
mod space;
#[cfg(feature = "spool")]
#[cfg_attr(not(feature = "std"), allow(dead_code, reason = "some of it serves only a folder or the driver"))]
mod spool;
mod status;
mod sync;
mod table;
mod time;
mod varint;
mod wire;

/// The version of rustls that [`Config::tls`] takes.
#[cfg(feature = "tls")]
pub use rustls;

pub use crate::address::Address;
#[cfg(all(feature = "groups", feature = "std"))]
pub use crate::admin::calls::{
    group_offsets::GroupOffset,
    groups::{GroupInfo, GroupListing, MemberInfo},
    topics::NewTopic,
};
#[cfg(all(feature = "admin", feature = "sasl"))]
pub use crate::admin::decoded::scram::{NewScramCredential, ScramUser};
#[cfg(feature = "admin")]
pub use crate::admin::decoded::{
    acl_types::{Acl, AclFilter, AclOperation, AclPattern, AclPermission, AclResource},
    cluster::{ClusterBroker, ClusterInfo},
    configs::{ConfigChange, ConfigEntry, ConfigResource, ConfigSource},
    partitions::Election,
    share_groups::ShareOffset,
};
#[cfg(feature = "std")]
pub use crate::admin::{
    CallId, CallOptions, Results,
    calls::metadata::{BrokerInfo, Metadata, PartitionInfo, TopicInfo},
    calls::offsets::OffsetSpec,
};
pub use crate::cluster::check_topic_name;
pub use crate::compression::{CodecError, Compression};
#[cfg(feature = "openssl")]
pub use crate::config::CertificateCheck;
#[cfg(all(feature = "sasl", feature = "std"))]
pub use crate::config::OAuthToken;
#[cfg(feature = "hooks")]
pub use crate::config::SocketHooks;
pub use crate::config::{
    Acks, Assignor, Config, ConfigReader, GroupProtocol, HostCheck, IsolationLevel, Mechanism, OffsetReset,
    Property, Scope, SecurityProtocol, SpoolOverflow, TlsBackend, TokenMethod, Treatment,
};
#[cfg(feature = "sasl")]
pub use crate::config::{SaslExchange, SaslMechanism};
#[cfg(feature = "groups")]
pub use crate::consumer::{Acknowledgement, Rebalance, RebalanceKind};
pub use crate::consumer::{Batch, Offset, Records, Watermarks};
#[cfg(all(feature = "std", unix))]
pub use crate::driver::{Admin, Consumer, Producer, Waker, Watch, wait};
#[cfg(all(feature = "groups", feature = "std", unix))]
pub use crate::driver::{Job, Rejection, WorkQueue};
#[cfg(feature = "transactions")]
pub use crate::error::TransactionError;
pub use crate::error::{
    Error, ErrorCode, ErrorKind, GroupError, LinkError, LoginError, ProduceError, SpoolError, TlsError,
};
pub use crate::metrics::{BrokerStats, Metrics, PartitionStats, TopicStats, Traffic};
pub use crate::partitioner::{CustomPartitioner, Partitioner};
pub use crate::plan::Plan;
#[cfg(feature = "transactions")]
pub use crate::producer::GroupMetadata;
pub use crate::producer::{Failure, Outcome, Report};
pub use crate::record::{ConsumedRecord, Header, Headers, Record, Topic};
#[cfg(feature = "spool")]
pub use crate::spool::{RefusedRecord, SpoolStatus, SpoolTopic};
pub use crate::status::{Event, Stats};

/// The clients with no I/O and no clock of their own, for `no_std + alloc` hosts.
///
/// The host supplies byte streams through [`Network`](core::Network), the time as an argument, and a
/// random seed.
pub mod core {
    #[cfg(feature = "sasl")]
    pub use crate::config::{Crypto, ScramHash};
    pub use crate::consumer::Consumer;
    pub use crate::network::Network;
    pub use crate::producer::Producer;
    #[cfg(feature = "flash")]
    pub use crate::spool::SpooledProducer;
    pub use crate::time::{Instant, Now};
}

/// Compiles the Rust snippets of the manual. tests/reference.rs checks that no page is left out.
#[cfg(all(
    doctest,
    feature = "admin",
    feature = "mock",
    feature = "sasl",
    feature = "spool",
    feature = "transactions"
))]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/admin.md")]
    mod admin {}
    #[doc = include_str!("../docs/configuration.md")]
    mod configuration {}
    #[doc = include_str!("../docs/embedding.md")]
    mod embedding {}
    #[cfg(all(feature = "embedded-tls", feature = "flash", feature = "smoltcp"))]
    #[doc = include_str!("../docs/firmware.md")]
    mod firmware {}
    #[doc = include_str!("../docs/gateways.md")]
    mod gateways {}
    #[doc = include_str!("../docs/groups.md")]
    mod groups {}
    #[doc = include_str!("../docs/mock.md")]
    mod mock {}
    #[doc = include_str!("../docs/monitoring.md")]
    mod monitoring {}
    #[doc = include_str!("../docs/security.md")]
    mod security {}
    #[doc = include_str!("../docs/spool.md")]
    mod spool {}
    #[doc = include_str!("../docs/share-groups.md")]
    mod share_groups {}
    #[doc = include_str!("../docs/transactions.md")]
    mod transactions {}
}
