//! Ids and commit metadata that are longer than any topic's name.

use pollka::{Admin, Config, Consumer};

use crate::setup::{TIMEOUT_MS, until};
use crate::support::{Cluster, Message, kcat, unique_name};

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn members_with_long_ids_share_a_topic_and_commit_under_both_protocols() {
    for protocol in ["classic", "consumer"] {
        let cluster = Cluster::main();
        let (topic, group) = (cluster.topic("long-ids", 2), unique_name(&"g".repeat(300)));
        let client_ids = ["a".repeat(300), "b".repeat(3_000)];
        let mut members = client_ids.each_ref().map(|client_id| {
            let mut config =
                Config::new(cluster.bootstrap()).group_id(&group).client_id(client_id).heartbeat_ms(200);
            config.set("group.protocol", protocol).unwrap();
            let mut consumer = Consumer::new(config).unwrap();
            consumer.subscribe(&[topic.name()]).unwrap();
            consumer
        });
        until("each has a partition", || {
            members.iter_mut().for_each(|member| assert!(member.poll(10).unwrap().is_none()));
            members.iter().all(|member| member.assignment().count() == 1)
        });
        kcat::write(&topic, &[0, 1].map(|partition| Message::new("x").with_partition(partition)), &[]);
        let note = "n".repeat(4_096);
        for member in &mut members {
            let partition = member.poll(TIMEOUT_MS).unwrap().unwrap().partition();
            member.set_commit_metadata(topic.name(), partition, &note).unwrap();
            member.commit(TIMEOUT_MS).unwrap();
            let figures = member.metrics().topics[0].partitions[0];
            assert_eq!((figures.records, figures.committed, figures.lag), (Some(1), Some(1), Some(0)));
        }

        let mut admin = Admin::new(Config::new(cluster.bootstrap())).unwrap();
        let offsets = admin.group_offsets(&group, TIMEOUT_MS).unwrap();
        assert_eq!(
            Vec::from_iter(offsets.iter().map(|offset| (offset.offset, &offset.metadata))),
            [(1, &note); 2]
        );
        let described = admin.describe_group(&group, TIMEOUT_MS).unwrap().unwrap().members;
        assert!(client_ids.iter().all(|id| described.iter().any(|member| member.client_id == *id)));
    }
}
