//! Describing the cluster and its topics.

use std::ffi::{CStr, CString, c_char, c_int};

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use pollka::{Address, PartitionInfo, TopicInfo};

use super::options::Options;
use super::requests::{Asking, Fallible, Items, Request, Verdict, items, none};
use crate::error::Error;
use crate::event::{Kind, Taken};
use crate::ffi::{Many, Out, Text, c_string, destroyers, getters, or_null};
use crate::handle::Handle;
use crate::queue::QueueRef;

const INTERNAL_TOPICS: [&CStr; 3] = [c"__consumer_offsets", c"__transaction_state", c"__share_group_state"];

#[derive(Clone, Default)]
pub(super) struct Node {
    id: i32,
    host: Option<CString>,
    port: u16,
    rack: Option<CString>,
}

#[derive(Default)]
pub(super) struct Cluster {
    id: CString,
    controller: Option<Node>,
    nodes: Items<Node>,
}

impl Cluster {
    pub fn ask(asking: &mut Asking<'_>) -> Fallible<Self> {
        let info = asking.one(|admin, ms| admin.submit_describe_cluster(ms))?;
        let node = |id, address: &Address, rack: Option<String>| Node {
            id,
            host: Some(c_string(address.host())),
            port: address.port(),
            rack: rack.map(c_string),
        };
        let nodes =
            info.brokers.into_iter().map(|broker| node(broker.id, &broker.address, broker.rack)).collect();
        let cluster = Self { id: c_string(info.id), controller: None, nodes };
        Ok(Self { controller: info.controller.map(|id| cluster.node(id)), ..cluster })
    }

    /// A broker that is down has only its id.
    pub fn node(&self, id: i32) -> Node {
        let mut nodes = (0..).map_while(|index| self.nodes.get(index));
        nodes.find(|node| node.id == id).cloned().unwrap_or(Node { id, ..Node::default() })
    }
}

struct Topic {
    verdict: Verdict,
    id: Uuid,
    partitions: Items<Partition>,
}

struct Partition {
    number: i32,
    leader: Option<Node>,
    in_sync: Items<Node>,
    replicas: Items<Node>,
}

impl Topic {
    fn new(name: &str, result: Fallible<TopicInfo>, cluster: &Cluster) -> Self {
        let nodes = |ids: Vec<i32>| ids.into_iter().map(|id| cluster.node(id)).collect();
        let partition = |info: PartitionInfo| Partition {
            number: info.partition,
            leader: info.leader.map(|id| cluster.node(id)),
            in_sync: nodes(info.in_sync_replicas),
            replicas: nodes(info.replicas),
        };
        let verdict = Verdict::new(name, &result);
        let (id, partitions) = result.map(|info| (info.id, info.partitions)).unwrap_or_default();
        Self {
            verdict,
            id: Uuid::new(u128::from_be_bytes(id)),
            partitions: partitions.into_iter().map(partition).collect(),
        }
    }
}

#[derive(Clone)]
struct Uuid {
    bits: u128,
    text: CString,
}

impl Uuid {
    fn new(bits: u128) -> Self {
        Self { bits, text: c_string(BASE64_STANDARD_NO_PAD.encode(bits.to_be_bytes())) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DescribeCluster(handle: &Handle, options: Option<&Options>, queue: &QueueRef) {
    Request(handle, options, queue).run(Kind::DescribeCluster, Cluster::ask);
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_TopicCollection_of_topic_names(names: Many<Text>, count: usize) -> Box<Names> {
    Box::new(Names::new(names, count))
}

#[derive(Clone)]
pub(super) struct Names(Vec<String>);

impl Names {
    pub fn new(names: Many<Text>, count: usize) -> Self {
        Self(names.slice(count).iter().map(|name| name.text().into()).collect())
    }

    pub fn list(&self) -> Vec<&str> {
        self.0.iter().map(String::as_str).collect()
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_DescribeTopics(
    handle: &Handle,
    names: &Names,
    options: Option<&Options>,
    queue: &QueueRef,
) {
    let names = names.clone();
    Request(handle, options, queue).run(Kind::DescribeTopics, move |asking| {
        let (names, cluster) = (names.list(), Cluster::ask(asking)?);
        let results = asking.each(|admin, ms| admin.submit_describe_topics(&names, ms))?;
        Ok(Items::from_iter(
            names.iter().zip(results).map(|(name, result)| Topic::new(name, result, &cluster)),
        ))
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_Uuid_new(high: i64, low: i64) -> Box<Uuid> {
    Box::new(Uuid::new(u128::from(high as u64) << 64 | u128::from(low as u64)))
}

destroyers! {
    Names: rd_kafka_TopicCollection_destroy;
    Uuid: rd_kafka_Uuid_destroy;
}

getters! {
    rd_kafka_Uuid_copy(id: Uuid) -> Box<Uuid> = Box::new(id.clone());
    rd_kafka_Uuid_base64str(id: Uuid) -> *const c_char = id.text.as_ptr();
    rd_kafka_Uuid_most_significant_bits(id: Uuid) -> i64 = (id.bits >> 64) as i64;
    rd_kafka_Uuid_least_significant_bits(id: Uuid) -> i64 = id.bits as i64;
    rd_kafka_Node_id(node: Node) -> c_int = node.id;
    rd_kafka_Node_host(node: Node) -> *const c_char = or_null(&node.host);
    rd_kafka_Node_port(node: Node) -> u16 = node.port;
    rd_kafka_Node_rack(node: Node) -> *const c_char = or_null(&node.rack);
    rd_kafka_DescribeCluster_result_cluster_id(taken: Taken) -> *const c_char =
        taken.result().map_or(std::ptr::null(), |cluster: &Cluster| cluster.id.as_ptr());
    rd_kafka_DescribeCluster_result_controller(taken: Taken) -> Option<&Node> =
        taken.result().and_then(|cluster: &Cluster| cluster.controller.as_ref());
    rd_kafka_DescribeCluster_result_nodes(taken: Taken, count: Out<usize>) -> *const Box<Node> =
        match taken.result::<Cluster>() { Some(cluster) => cluster.nodes.give(count), None => none(count) };
    rd_kafka_DescribeCluster_result_authorized_operations(_taken: Taken, count: Out<usize>) -> *const c_int = none(count);
    rd_kafka_DescribeTopics_result_topics(taken: Taken, count: Out<usize>) -> *const Box<Topic> = items(taken, count);
    rd_kafka_TopicDescription_name(topic: Topic) -> *const c_char = topic.verdict.name.as_ptr();
    rd_kafka_TopicDescription_error(topic: Topic) -> Option<&Error> = topic.verdict.error.as_deref();
    rd_kafka_TopicDescription_topic_id(topic: Topic) -> &Uuid = &topic.id;
    rd_kafka_TopicDescription_is_internal(topic: Topic) -> c_int = INTERNAL_TOPICS.contains(&&*topic.verdict.name).into();
    rd_kafka_TopicDescription_partitions(topic: Topic, count: Out<usize>) -> *const Box<Partition> = topic.partitions.give(count);
    rd_kafka_TopicDescription_authorized_operations(_topic: Topic, count: Out<usize>) -> *const c_int = none(count);
    rd_kafka_TopicPartitionInfo_partition(partition: Partition) -> c_int = partition.number;
    rd_kafka_TopicPartitionInfo_leader(partition: Partition) -> Option<&Node> = partition.leader.as_ref();
    rd_kafka_TopicPartitionInfo_isr(partition: Partition, count: Out<usize>) -> *const Box<Node> = partition.in_sync.give(count);
    rd_kafka_TopicPartitionInfo_replicas(partition: Partition, count: Out<usize>) -> *const Box<Node> = partition.replicas.give(count);
}
