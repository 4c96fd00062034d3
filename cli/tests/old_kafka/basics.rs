//! What must work on every release.

use pollka::Consumer;

use crate::admin;
use crate::clients::*;
use crate::data::*;
use crate::support::{kcat, unique_name};

#[test]
fn every_codec_goes_both_ways_between_pollka_and_kcat() {
    let topic = admin::topic("round-trip", 3, &[]);
    let messages = dealt(keyed(numbered(0..3_000, 100)), 0..3);
    let written = CODECS.map(|(codec, _)| write(config(&topic).compression(codec), &topic, &messages));
    assert_same(&kcat::read(&topic, &[]), &by_partition(written.concat()));

    for (_, name) in CODECS {
        kcat::write(&topic, &by_partition(messages.clone()), &[("compression.codec", name)]);
    }
    let found = read(config(&topic), &topic);
    assert_eq!(found.len(), 2 * CODECS.len() * messages.len());
    assert_same(&found, &kcat::read(&topic, &[]));
}

#[test]
fn a_group_shares_its_partitions_and_goes_on_from_its_commits() {
    let topic = admin::topic("group", 4, &[]);
    let group = unique_name("group");
    let join = || {
        let mut consumer = Consumer::new(config(&topic).group_id(&group)).unwrap();
        consumer.subscribe(&[topic.name()]).unwrap();
        consumer
    };
    let mut members = [join(), join()];
    until("each member to have two partitions", || {
        for member in &mut members {
            assert!(member.poll(20).unwrap().is_none());
        }
        members.iter().all(|member| member.assignment().count() == 2).then_some(())
    });
    let written = write(config(&topic), &topic, &dealt(numbered(0..40, 20), 0..4));
    let found = members.each_mut().map(|member| take(member, 20));
    assert_same(&by_partition(found.concat()), &by_partition(written));
    for member in members {
        member.close(PATIENCE_MS).unwrap();
    }

    let later = write(config(&topic), &topic, &dealt(numbered(40..44, 20), 0..4));
    assert_same(&by_partition(take(&mut join(), 4)), &later);
}
