//! The mock cluster's topics and partitions. As in librdkafka's, naming one makes it.

use std::ffi::c_int;

use pollka::ErrorCode;
use pollka::mock::{Cluster, Partition};

use super::{MockCluster, PARTITIONS, known};
use crate::code::Code;
use crate::ffi::{Opaque, Text};

const TOPIC_ALREADY_EXISTS: Code = Code(36);

fn find<'a>(cluster: &'a mut Cluster, topic: Text, partition: i32) -> Result<&'a mut Partition, Code> {
    let (name, index) = (topic.text(), u16::try_from(partition).map_err(|_| Code::UNKNOWN_TOPIC_OR_PART)?);
    if cluster.topic(&name).is_none() {
        cluster.create_topic(&name, u32::from(index) + 1);
    }
    cluster
        .topic(&name)
        .and_then(|topic| topic.partitions.get_mut(usize::from(index)))
        .ok_or(Code::UNKNOWN_TOPIC_OR_PART)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_topic_create(
    mock: &MockCluster,
    topic: Text,
    partitions: c_int,
    replicas: c_int,
) -> Code {
    mock.with(|cluster| {
        if cluster.topic(&topic.text()).is_some() {
            return Err(TOPIC_ALREADY_EXISTS);
        }
        let partitions = u16::try_from(partitions).map_err(|_| Code::INVALID_ARG)?;
        let usual = std::mem::replace(&mut cluster.options.replicas, u16::try_from(replicas).ok());
        cluster.create_topic(&topic.text(), partitions.into());
        cluster.options.replicas = usual;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_topic_set_error(mock: &MockCluster, topic: Text, code: Code) {
    mock.change(|cluster| {
        let partitions = if cluster.topic(&topic.text()).is_some() { 0 } else { PARTITIONS };
        let error = (code != Code::NONE).then_some(ErrorCode(code.0 as i16));
        cluster.create_topic(&topic.text(), partitions).metadata_error = error;
    });
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_partition_set_leader(
    mock: &MockCluster,
    topic: Text,
    partition: i32,
    broker: i32,
) -> Code {
    mock.with(|cluster| {
        // -1 leaves the partition with no leader.
        let leader = if broker == -1 { broker } else { known(cluster, broker)? };
        find(cluster, topic, partition).map(|partition| partition.elect(leader))
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_partition_set_follower(
    mock: &MockCluster,
    topic: Text,
    partition: i32,
    broker: i32,
) -> Code {
    let broker = Some(broker).filter(|&id| id >= 0);
    mock.with(|cluster| {
        find(cluster, topic, partition).map(|partition| partition.preference().broker = broker)
    })
}

/// `high` is the last offset that the follower serves. -1 follows the leader.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_partition_set_follower_wmarks(
    mock: &MockCluster,
    topic: Text,
    partition: i32,
    low: i64,
    high: i64,
) -> Code {
    mock.with(|cluster| {
        let preference = find(cluster, topic, partition)?.preference();
        preference.start_offset = (low >= 0).then_some(low);
        preference.high_watermark = (high >= 0).then_some(high.saturating_add(1));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_partition_push_leader_response(
    _: Opaque,
    _: Opaque,
    _: c_int,
    _: i32,
    _: i32,
) -> Code {
    Code::NOT_IMPLEMENTED
}
