//! The mock cluster's coordinators and groups.

use std::collections::BTreeMap;
use std::ffi::c_int;

use super::{MockCluster, known};
use crate::code::Code;
use crate::ffi::{Many, Text, destroyers};
use crate::partitions::List;

/// Each member's topics and partitions.
type Targets = BTreeMap<String, Vec<(String, i32)>>;

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_coordinator_set(mock: &MockCluster, kind: Text, key: Text, broker: i32) -> Code {
    mock.with(|cluster| {
        let (key, broker) = (key.text(), known(cluster, broker)?);
        match &*kind.text() {
            "group" => {
                while cluster.coordinator(&key) != broker {
                    cluster.group(&key).move_coordinator();
                }
            }
            "transaction" => {
                while cluster.transaction_coordinator(&key) != broker {
                    cluster.transaction(&key).move_coordinator();
                }
            }
            _ => return Err(Code::INVALID_ARG),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_group_initial_rebalance_delay_ms(mock: &MockCluster, delay_ms: i32) {
    mock.change(|cluster| cluster.options.initial_rebalance_delay_ms = delay_ms.max(0) as u32);
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_set_group_consumer_session_timeout_ms(mock: &MockCluster, timeout_ms: c_int) {
    mock.change(|cluster| cluster.options.consumer_session_ms = timeout_ms.try_into().ok());
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_set_group_consumer_heartbeat_interval_ms(mock: &MockCluster, interval_ms: c_int) {
    mock.change(|cluster| cluster.options.consumer_heartbeat_ms = interval_ms.try_into().ok());
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_cgrp_consumer_target_assignment_new(
    members: Many<Text>,
    count: c_int,
    lists: Many<&List>,
) -> Box<Targets> {
    let count = count.max(0) as usize;
    let partitions =
        |list: &&List| list.iter().map(|element| (element.topic().into(), element.partition)).collect();
    let members = members.slice(count).iter().map(|member| member.text().into());
    Box::new(members.zip(lists.slice(count).iter().map(partitions)).collect())
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_mock_cgrp_consumer_target_assignment(
    mock: &MockCluster,
    group: Text,
    targets: &Targets,
) {
    mock.change(|cluster| cluster.group(&group.text()).set_targets(targets.clone()));
}

destroyers! { Targets: rd_kafka_mock_cgrp_consumer_target_assignment_destroy; }
