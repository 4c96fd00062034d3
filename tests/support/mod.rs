//! Real Kafka clusters, and other clients to compare with, for tests and benchmarks.
//!
//! Nothing here uses pollka, so a bug in it cannot hide itself. Everything panics on failure. A crate
//! that includes this module needs `kafka-protocol` as a dev-dependency.

// Each test binary uses only a part.
#![allow(dead_code, unused_imports)]

mod cluster;
mod crowd;
mod group;
pub mod java;
pub mod kcat;
pub mod members;
mod message;
mod own;
mod process;
mod provider_files;
mod proxy;
mod quota;
mod relay;
pub mod secure;
mod slow_link;
mod topic;
mod transactional_id;
mod web;
mod wire;
pub mod zookeeper;

pub use cluster::Cluster;
pub use crowd::Crowd;
pub use group::Group;
pub use message::Message;
pub use own::OwnCluster;
pub use process::{repo_root, run, script, signal};
pub use provider_files::{ProviderFile, without_aws};
pub use proxy::{Link, Proxy};
pub use quota::Quota;
pub use relay::{DeadPort, Relay};
pub use slow_link::{Shape, SlowLink};
pub use topic::{StoredBatch, Topic, unique_name};
pub use transactional_id::TransactionalId;
pub use web::{Request, TokenServer, serve};

/// Client properties or topic configs, as names and values.
pub type Properties<'a> = &'a [(&'a str, &'a str)];
