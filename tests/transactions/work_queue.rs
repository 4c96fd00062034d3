//! A work queue with a `transactional.id`.

use pollka::mock::{Api, Fault};
use pollka::{ErrorCode, Job, Rejection, WorkQueue};

use crate::rig::{Rig, TIMEOUT_MS, eventually};

fn queue(rig: &Rig) -> WorkQueue {
    WorkQueue::new(rig.config().group_id("group").transactional_id("id"), &["in"]).unwrap()
}

fn receive(queue: &mut WorkQueue) -> Job {
    queue.receive(TIMEOUT_MS).unwrap().unwrap()
}

fn offset(rig: &Rig) -> i64 {
    rig.0.with(|cluster| cluster.group("group").committed("in", 0)).unwrap_or(0)
}

#[test]
fn a_copy_is_committed_only_with_the_offset_that_passes_its_job() {
    for rig in Rig::each() {
        rig.append("in", &["slow", "bad", "again", "next"]);
        let mut queue = queue(&rig);
        let [mut slow, mut bad, mut again, _next] = [(); 4].map(|()| receive(&mut queue));
        queue.reject(&mut bad, Rejection::DeadLetter("out")).unwrap();
        queue.reject(&mut again, Rejection::Requeue).unwrap();
        queue.keep_alive(300).unwrap();
        assert_eq!(
            (rig.committed("out"), offset(&rig)),
            (vec![], 0),
            "a crash now would bring both jobs back"
        );
        // Only a transaction can move the offset past the copies.
        queue.acknowledge(&mut slow).unwrap();
        let copy = receive(&mut queue);
        assert_eq!((copy.record().value, copy.attempt()), (Some(&b"again"[..]), 2));
        assert_eq!((rig.committed("out"), offset(&rig)), (vec!["bad".into()], 3));
        assert_eq!(rig.0.with(|cluster| cluster.transaction("id").commits()), 1);
    }
}

#[test]
fn a_transaction_that_fails_in_any_way_leaves_one_copy() {
    let faults = [
        vec![(Api::TxnOffsetCommit, Fault::Refuse(ErrorCode::ILLEGAL_GENERATION))],
        vec![(Api::EndTxn, Fault::Refuse(ErrorCode::PRODUCER_FENCED))],
        vec![(Api::EndTxn, Fault::DropReply), (Api::EndTxn, Fault::Refuse(ErrorCode::PRODUCER_FENCED))],
    ];
    for (faults, is_old) in faults.iter().flat_map(|faults| [(faults, false), (faults, true)]) {
        let rig = Rig::new(is_old);
        rig.append("in", &["bad"]);
        let mut queue = queue(&rig);
        rig.0.with(|cluster| faults.iter().for_each(|&(api, fault)| cluster.inject(api, fault)));
        let mut job = receive(&mut queue);
        queue.reject(&mut job, Rejection::DeadLetter("out")).unwrap();
        eventually(|| queue.receive(50).unwrap().is_none() && offset(&rig) == 1);
        queue.close(TIMEOUT_MS).unwrap();
        assert_eq!((rig.committed("out"), offset(&rig)), (vec!["bad".into()], 1), "{faults:?}");
    }
}
