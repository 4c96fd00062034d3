//! `rd_kafka_mock_cluster_t`, on `pollka::mock`: making one, and its brokers.

mod groups;
mod requests;
mod topics;

use std::ffi::{CString, c_char, c_int};
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use pollka::Config;
use pollka::mock::{Cluster, Server};

use crate::code::Code;
use crate::ffi::{Opaque, Text, c_string, getters, guard};
use crate::handle::{Handle, without_signals};

/// What librdkafka's mock cluster gives a topic that is made by being used, and a new group.
const PARTITIONS: u32 = 4;
const REPLICAS: u16 = 3;
const INITIAL_REBALANCE_DELAY_MS: u32 = 3_000;
const ALL_BROKERS: i32 = -1;

static MADE: AtomicU32 = AtomicU32::new(0);

pub struct MockCluster {
    server: Mutex<Option<Server>>,
    bootstrap: CString,
    handle: Opaque,
    /// The monotonic clock when the cluster's own read 0.
    started_us: i64,
}

impl MockCluster {
    fn new(handle: &Handle, brokers: u32) -> io::Result<Self> {
        let mut cluster = Cluster::new(brokers);
        cluster.options.auto_create_partitions = Some(PARTITIONS);
        cluster.options.replicas = Some(REPLICAS);
        cluster.options.initial_rebalance_delay_ms = INITIAL_REBALANCE_DELAY_MS;
        cluster.set_id(MADE.fetch_add(1, Ordering::Relaxed));
        let latency_ms = handle.conf.read("test.mock.broker.rtt");
        cluster.broker_ids().for_each(|broker| cluster.set_latency(broker, latency_ms));
        let server = without_signals(|| Server::start(cluster))?;
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
        Ok(Self {
            bootstrap: c_string(server.bootstrap()),
            server: Mutex::new(Some(server)),
            handle: Opaque(std::ptr::from_ref(handle).cast_mut().cast()),
            started_us: now.tv_sec * 1_000_000 + now.tv_nsec / 1_000,
        })
    }

    /// Ends its thread. A handle's own cluster ends with the handle, which its queues may outlive.
    pub fn stop(&self) {
        self.server.lock().unwrap_or_else(PoisonError::into_inner).take();
    }

    fn with(&self, act: impl FnOnce(&mut Cluster) -> Result<(), Code>) -> Code {
        let server = || self.server.lock().unwrap_or_else(PoisonError::into_inner);
        guard(|| server().as_ref().map_or(Code::DESTROY, |server| Code::of(server.with(act))))
    }

    fn change(&self, change: impl FnOnce(&mut Cluster)) -> Code {
        self.with(|cluster| {
            change(cluster);
            Ok(())
        })
    }

    fn for_brokers(&self, id: i32, mut act: impl FnMut(&mut Cluster, i32)) -> Code {
        self.with(|cluster| {
            let brokers = if id == ALL_BROKERS { cluster.broker_ids() } else { known(cluster, id)?..=id };
            brokers.for_each(|broker| act(cluster, broker));
            Ok(())
        })
    }
}

fn known(cluster: &Cluster, broker: i32) -> Result<i32, Code> {
    const BROKER_NOT_AVAILABLE: Code = Code(8);
    if cluster.broker_ids().contains(&broker) { Ok(broker) } else { Err(BROKER_NOT_AVAILABLE) }
}

impl Handle {
    pub fn with_mock_cluster(&self, config: Config) -> io::Result<Config> {
        let brokers @ 1.. = self.conf.read("test.mock.num.brokers") else { return Ok(config) };
        let cluster = MockCluster::new(self, brokers)?;
        let cluster = self.mock.get_or_init(|| cluster);
        Ok(config.brokers(&cluster.bootstrap.to_string_lossy()))
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_cluster_new(handle: &Handle, brokers: c_int) -> Option<Box<MockCluster>> {
    let brokers = u32::try_from(brokers).ok().filter(|&count| count > 0)?;
    guard(|| MockCluster::new(handle, brokers).ok().map(Box::new))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_cluster_destroy(cluster: Option<Box<MockCluster>>) {
    guard(|| drop(cluster));
}

getters! {
    rd_kafka_handle_mock_cluster(handle: Handle) -> Option<&MockCluster> = handle.mock.get();
    rd_kafka_mock_cluster_handle(mock: MockCluster) -> Opaque = mock.handle;
    rd_kafka_mock_cluster_bootstraps(mock: MockCluster) -> *const c_char = mock.bootstrap.as_ptr();
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_broker_set_down(mock: &MockCluster, id: i32) -> Code {
    mock.for_brokers(id, |cluster, broker| cluster.set_reachable(broker, false))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_broker_set_up(mock: &MockCluster, id: i32) -> Code {
    mock.for_brokers(id, |cluster, broker| cluster.set_reachable(broker, true))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_broker_set_rtt(mock: &MockCluster, id: i32, latency_ms: c_int) -> Code {
    mock.for_brokers(id, |cluster, broker| cluster.set_latency(broker, latency_ms.max(0) as u32))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_broker_set_rack(mock: &MockCluster, id: i32, rack: Text) -> Code {
    mock.for_brokers(id, |cluster, broker| cluster.set_rack(broker, &rack.text()))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_broker_set_host_port(mock: &MockCluster, id: i32, host: Text, port: c_int) {
    mock.for_brokers(id, |cluster, broker| cluster.advertise(broker, &host.text(), port as u16));
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_broker_decommission(mock: &MockCluster, id: i32) -> Code {
    mock.for_brokers(id, Cluster::stop_broker)
}

/// Only a broker that was decommissioned has a port to come back on.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_broker_add(mock: &MockCluster, id: i32) -> Code {
    mock.with(|cluster| {
        if cluster.is_running(id) {
            return Err(Code::INVALID_ARG);
        }
        cluster.start_broker(known(cluster, id).map_err(|_| Code::NOT_IMPLEMENTED)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_telemetry_set_requested_metrics(_: Opaque, _: Opaque, _: usize) -> Code {
    Code::NOT_IMPLEMENTED
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_telemetry_set_push_interval(_: Opaque, _: i64) -> Code {
    Code::NOT_IMPLEMENTED
}
