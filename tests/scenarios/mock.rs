//! A simulated cluster with one topic, which the helpers for real clusters can use.

use std::thread;

use pollka::mock::{Cluster, Partition, Server};

use crate::support::{self, Topic};

pub struct Mock {
    pub topic: Topic,
    pub server: Server,
}

impl Mock {
    /// Three brokers, which lead the partitions in turn.
    pub fn new(partitions: u32) -> Self {
        let server = Server::start(Cluster::new(3)).unwrap();
        let topic = support::Cluster::at(&server.bootstrap()).absent_topic("mock");
        server.with(|cluster| _ = cluster.create_topic(topic.name(), partitions));
        Self { topic, server }
    }

    pub fn partition<T>(&self, index: i32, act: impl FnOnce(&mut Partition) -> T) -> T {
        self.server.with(|cluster| act(cluster.partition(self.topic.name(), index)))
    }
}

/// Whatever a test is about, its clients must keep to the protocol.
impl Drop for Mock {
    fn drop(&mut self) {
        let errors = self.server.with(|cluster| cluster.protocol_errors().to_vec());
        assert!(errors.is_empty() || thread::panicking(), "{errors:?}");
    }
}
