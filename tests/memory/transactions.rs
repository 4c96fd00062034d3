//! Transactions and share groups allocate nothing once they are warm.

use pollka::{Admin, ConfigChange, ConfigResource, Consumer, GroupProtocol, Producer, Record, WorkQueue};

use crate::heap::{Meter, allocations};
use crate::support::{Cluster, unique_name};
use crate::traffic::{TIMEOUT_MS, config, produce};

pub fn transactions_with_offsets_allocate_nothing_in_either_version() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let (input, output) =
            (cluster.topic_with("txn-in", 1, 1, &[]), cluster.topic_with("txn-out", 1, 1, &[]));
        produce(&mut Producer::new(config(&input)).unwrap(), &input, 1, 0..4_000);
        let config = config(&input).group_id(&unique_name("group")).auto_commit(false).max_poll_records(100);
        let mut consumer = Consumer::new(config.clone()).unwrap();
        consumer.subscribe(&[input.name()]).unwrap();
        let mut producer = Producer::new(config.transactional_id(&unique_name("id"))).unwrap();
        let (topic, mut warm) = (producer.topic(output.name()).unwrap(), None);
        while consumer.position(input.name(), 0) != Some(4_000) {
            let batch = consumer.poll(TIMEOUT_MS).unwrap().unwrap();
            producer.begin_transaction().unwrap();
            for record in &batch {
                producer.produce(Record::to(topic).value(record.value.unwrap())).unwrap();
            }
            producer.send_offsets(&consumer, &batch).unwrap();
            producer.commit_transaction(TIMEOUT_MS, |_| {}).unwrap();
            if batch.next_offset() >= 1_000 {
                warm.get_or_insert(allocations());
            }
        }
        assert_eq!(Some(allocations()), warm);
    }
}

pub fn a_share_worker_allocates_nothing_and_stays_within_256_kib() {
    let (topic, group) = (Cluster::main().topic_with("share", 1, 1, &[]), unique_name("group"));
    let earliest = [ConfigChange::Set("share.auto.offset.reset", "earliest")];
    let mut admin = Admin::new(config(&topic)).unwrap();
    let call = admin.submit_alter_configs(&[(ConfigResource::Group(&group), &earliest)], TIMEOUT_MS);
    admin.wait(call).unwrap().into_iter().for_each(Result::unwrap);
    produce(&mut Producer::new(config(&topic)).unwrap(), &topic, 1, 0..20_000);
    let config = config(&topic).group_id(&group).group_protocol(GroupProtocol::Share).memory(256 << 10);
    let meter = Meter::start();
    let (mut queue, mut warm) = (WorkQueue::new(config, &[topic.name()]).unwrap(), 0);
    for offset in 0..20_000 {
        let mut job = queue.receive(TIMEOUT_MS).unwrap().unwrap();
        assert_eq!((job.record().offset, job.attempt()), (offset, 1));
        queue.acknowledge(&mut job).unwrap();
        if offset == 2_000 {
            warm = allocations();
        }
    }
    assert_eq!(allocations(), warm);
    meter.assert_within(256 << 10, "share worker");
    queue.close(TIMEOUT_MS).unwrap();
}
