//! Settling jobs, and what the group's offset then is.

use pollka::{ErrorKind, GroupError, Job, Rejection, WorkQueue};

use crate::mock::Mock;
use crate::setup::*;
use crate::support::{Cluster, Group, Properties, kcat};

pub fn join(group: &Group<'_>, settings: &[Properties]) -> WorkQueue {
    WorkQueue::new(config(group, settings), &[group.topic.name()]).unwrap()
}

pub fn receive<const COUNT: usize>(queue: &mut WorkQueue) -> [Job; COUNT] {
    [(); COUNT].map(|()| queue.receive(TIMEOUT_MS).unwrap().expect("a job should come"))
}

/// The commit must reach `offset`, and stay there through several automatic ones.
#[track_caller]
pub fn assert_commit_rests_at(queue: &mut WorkQueue, group: &Group<'_>, offset: i64) {
    until("the commit is stored", || {
        queue.keep_alive(50).unwrap();
        group.committed(0) >= offset
    });
    queue.keep_alive(500).unwrap();
    assert_eq!(group.committed(0), offset);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn the_commit_never_passes_an_unsettled_job_and_settling_twice_changes_nothing() {
    each(BOTH_PROTOCOLS, |style| {
        let topic = Cluster::main().topic_with("settling", 1, 1, &[]);
        let group = Group::of(&topic);
        fill(&topic, 1, 4);
        let mut queue = join(&group, &[style]);
        let mut jobs = receive::<4>(&mut queue);
        for index in [3, 0, 2] {
            queue.acknowledge(&mut jobs[index]).unwrap();
            queue.reject(&mut jobs[index], Rejection::Requeue).unwrap();
        }
        assert_commit_rests_at(&mut queue, &group, 1);
        queue.reject(&mut jobs[1], Rejection::Discard).unwrap();
        assert_commit_rests_at(&mut queue, &group, 4);
        assert_eq!(topic.watermarks(0), (0, 4));
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_requeued_job_comes_again_and_a_dead_letter_goes_to_its_topic() {
    let [topic, dead] = ["rejected", "dead"].map(|label| Cluster::main().topic_with(label, 1, 1, &[]));
    let group = Group::of(&topic);
    let message = crate::support::Message::new("resize").with_key("photo").with_header("size", Some(b"8"));
    kcat::write(&topic, std::slice::from_ref(&message), &[]);
    let mut queue = join(&group, &[]);
    for (offset, rejection) in [(0, Rejection::Requeue), (1, Rejection::DeadLetter(dead.name()))] {
        let [mut job] = receive(&mut queue);
        assert_eq!(job.record().offset, offset);
        queue.reject(&mut job, rejection).unwrap();
    }
    queue.close(TIMEOUT_MS).unwrap();
    assert_eq!(kcat::read(&dead, &[]).iter().map(|copy| copy.content()).collect::<Vec<_>>(), [message]);
    assert_eq!((group.committed(0), topic.watermarks(0).1), (2, 2));
}

#[test]
fn the_commit_waits_until_a_copy_is_stored() {
    let mock = Mock::new(1);
    let group = Group::of(&mock.topic);
    fill(&mock.topic, 1, 3);
    mock.server.with(|cluster| {
        cluster.create_topic("dead", 1).partitions[0].elect(3);
        cluster.stop_broker(3);
    });
    let mut queue = join(&group, &[]);
    let rejections = [Rejection::Discard, Rejection::DeadLetter("dead"), Rejection::Discard];
    for (mut job, rejection) in receive::<3>(&mut queue).into_iter().zip(rejections) {
        queue.reject(&mut job, rejection).unwrap();
    }
    assert_commit_rests_at(&mut queue, &group, 1);
    mock.server.with(|cluster| cluster.start_broker(3));
    assert_commit_rests_at(&mut queue, &group, 3);
    assert_eq!(mock.server.with(|cluster| cluster.partition("dead", 0).records().len()), 1);
}

#[test]
fn a_spool_in_the_settings_is_left_to_producers() {
    let mock = Mock::new(1);
    let group = Group::of(&mock.topic);
    fill(&mock.topic, 1, 1);
    let folder = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), group.id);
    let config = config(&group, &[]).spool_directory(&folder).spool_max_bytes(1 << 30).spool_sync_ms(10);
    let mut queue = WorkQueue::new(config, &[mock.topic.name()]).unwrap();
    let [mut job] = receive(&mut queue);
    queue.reject(&mut job, Rejection::Requeue).unwrap();
    assert_eq!(receive::<1>(&mut queue)[0].record().offset, 1);
    assert!(!std::fs::exists(folder).unwrap());
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_full_window_holds_jobs_back_and_a_close_leaves_them_for_the_next_worker() {
    each(BOTH_PROTOCOLS, |style| {
        let topic = Cluster::main().topic_with("window", 1, 1, &[]);
        let group = Group::of(&topic);
        fill(&topic, 1, 10);
        let mut queue = join(&group, &[style, &[("queue.window", "2")]]);
        let [mut first, mut second] = receive(&mut queue);
        assert_eq!(queue.receive(0).unwrap_err().kind(), ErrorKind::Group(GroupError::WindowFull));
        queue.acknowledge(&mut second).unwrap();
        let [mut third] = receive(&mut queue);
        assert!(queue.is_full());
        queue.acknowledge(&mut first).unwrap();
        queue.acknowledge(&mut third).unwrap();
        queue.close(TIMEOUT_MS).unwrap();
        assert_eq!(receive::<1>(&mut join(&group, &[style]))[0].record().offset, 3);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn jobs_not_handed_out_at_a_revoke_are_neither_lost_nor_repeated() {
    const JOBS: u32 = 5_000;
    each(EVERY_STYLE, |style| {
        let topic = Cluster::main().topic_with("revoked-jobs", 2, 1, &[]);
        let group = Group::of(&topic);
        fill(&topic, 2, JOBS);
        let (mut queues, mut done) = (vec![join(&group, &[style])], Vec::new());
        let mut work = |queue: &mut WorkQueue, most: u32| {
            for _ in 0..most {
                let Some(mut job) = queue.receive(10).unwrap() else { break };
                done.push((job.partition(), job.record().offset));
                queue.acknowledge(&mut job).unwrap();
            }
            done.len() as u32
        };
        until("the first worker has begun", || work(&mut queues[0], 1) > 0);
        queues.push(join(&group, &[style]));
        // One job at a time, so that the revoke comes in the middle of a batch.
        until("each has a partition", || {
            queues.iter_mut().for_each(|queue| assert!(work(queue, 1) < JOBS));
            queues.iter().all(|queue| queue.consumer().assignment().count() == 1)
        });
        until("every job is done", || queues.iter_mut().any(|queue| work(queue, JOBS) >= 2 * JOBS));
        done.sort_unstable();
        let all = (0..2).flat_map(|partition| (0..i64::from(JOBS)).map(move |offset| (partition, offset)));
        assert!(done.iter().copied().eq(all), "{} jobs were done", done.len());
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_long_job_keeps_its_partition_through_a_rebalance() {
    const SETTINGS: Properties = &[("group.revoke.wait.ms", "100"), ("heartbeat.interval.ms", "200")];
    let topic = Cluster::main().topic_with("long-job", 1, 1, &[]);
    let group = Group::of(&topic);
    fill(&topic, 1, 1);
    let (mut busy, mut other) = (join(&group, &[EAGER, SETTINGS]), join(&group, &[EAGER, SETTINGS]));
    let [mut job] = receive(&mut busy);
    for _ in 0..30 {
        busy.keep_alive(100).unwrap();
        assert!(other.receive(50).unwrap().is_none(), "the job went to a second worker");
    }
    busy.acknowledge(&mut job).unwrap();
    assert_commit_rests_at(&mut busy, &group, 1);
}

#[test]
fn a_budget_that_is_too_small_names_one_that_works() {
    for window in [1, 256, 10_000] {
        let config = pollka::Config::new("127.0.0.1:1").group_id("workers").queue_window(window);
        let error = WorkQueue::new(config.clone().memory(1_000), &["jobs"]).unwrap_err();
        let ErrorKind::BudgetTooSmall { needed_bytes } = error.kind() else { panic!("{error}") };
        WorkQueue::new(config.memory(needed_bytes), &["jobs"]).unwrap();
    }
}
