//! A producer that outlives its cluster, whose successor hands out the same producer ids.

use crate::clients::*;
use crate::data::*;
use crate::support::{Message, OwnCluster, kcat};

fn two_producers_keep_every_record(mut cluster: OwnCluster, serials: &[u32]) {
    let topic = cluster.handle().topic("rebuilt", 1);
    let mut old = Sender::connected(config(&topic), &topic);
    old.send(&numbered(0..3, 20));
    old.finish();
    for &serial in serials {
        cluster.rebuild(serial);
        topic.create(1, 1, &[]);
        old.ledger = Ledger::default();
        let mut new = Sender::connected(config(&topic), &topic);
        // In step, so that one's sequence numbers would pass for repeats of the other's.
        for round in 0..50 {
            for (name, sender) in [("new", &mut new), ("old", &mut old)] {
                sender.send(&[Message::new(format!("{name} {round}"))]);
                sender.finish();
            }
        }
        let mut reported = [old.finish(), new.finish()].concat();
        reported.sort_by_key(|message| message.offset);
        assert_same(&kcat::read(&topic, &[]), &reported);
        // The newcomer holds the first id of this cluster, as it will have to again in the next.
        old = new;
    }
}

#[test]
fn a_cluster_is_made_again_with_the_same_id_and_with_another() {
    two_producers_keep_every_record(OwnCluster::kraft(&[]), &[0, 1]);
}

#[test]
fn a_cluster_with_zookeeper_is_made_again() {
    two_producers_keep_every_record(OwnCluster::zookeeper(&[]), &[1]);
}
