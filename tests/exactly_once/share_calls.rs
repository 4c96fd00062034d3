//! Each way to settle a share group's job, and the admin calls, beside Java's share consumer.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use pollka::{Admin, Config, ErrorKind, GroupError, GroupProtocol, Job, Rejection, WorkQueue};

use crate::common::{PATIENCE_MS, eventually, lag};
use crate::support::java::ShareWorker;
use crate::support::{Cluster, Group, Message, Topic, kcat};

fn topic_of(cluster: &'static Cluster, jobs: usize) -> Topic {
    let topic = cluster.topic("share", 1);
    kcat::write(&topic, &vec![Message::new("job"); jobs], &[]);
    topic
}

fn join(group: &Group<'_>) -> WorkQueue {
    let config = Config::new(group.topic.cluster().bootstrap()).group_id(&group.id);
    WorkQueue::new(config.group_protocol(GroupProtocol::Share), &[group.topic.name()]).unwrap()
}

/// The next job, which must have this offset and delivery count.
#[track_caller]
fn expect(queue: &mut WorkQueue, offset: i64, attempt: u32) -> Job {
    let job = queue.receive(PATIENCE_MS).unwrap().expect("a job should come");
    assert_eq!((job.record().offset, job.attempt()), (offset, attempt));
    job
}

fn next_of(java: &ShareWorker) -> (i64, u32) {
    java.acknowledged.recv_timeout(Duration::from_millis(PATIENCE_MS.into())).expect("Java should get a job")
}

#[test]
fn java_gets_the_jobs_that_were_left_unsettled_and_none_that_was_accepted_or_rejected() {
    let topic = topic_of(Cluster::auto(), 4);
    let group = Group::sharing(&topic);
    let mut queue = join(&group);
    let [unsettled, mut accepted, mut released, mut rejected] =
        [0, 1, 2, 3].map(|at| expect(&mut queue, at, 1));
    queue.acknowledge(&mut accepted).unwrap();
    queue.reject(&mut rejected, Rejection::Discard).unwrap();
    queue.reject(&mut released, Rejection::Requeue).unwrap();
    let again = expect(&mut queue, 2, 2);
    queue.close(PATIENCE_MS).unwrap();
    drop((unsettled, again));

    let java = ShareWorker::start(&group, &[]);
    assert_eq!([next_of(&java), next_of(&java)], [(0, 2), (2, 3)]);
    eventually("every job is settled", || lag(&group) == Some(0));
    assert_eq!(java.stop(), []);
}

/// A reply lists the new records of some partitions ahead of its answer to the acknowledgements of others.
#[test]
fn one_worker_gets_every_job_of_many_partitions_on_its_first_delivery() {
    const JOBS: i32 = 4_800;
    let topic = Cluster::auto().topic("share", 24);
    let jobs = (0..JOBS).map(|number| Message::new("job").with_partition(number * 24 / JOBS));
    kcat::write(&topic, &Vec::from_iter(jobs), &[]);
    for budget_bytes in [512 << 10, 16 << 20] {
        let group = Group::sharing(&topic);
        let config = Config::new(topic.cluster().bootstrap()).group_id(&group.id).memory(budget_bytes);
        let config = config.group_protocol(GroupProtocol::Share).max_partitions(24);
        let (mut queue, mut seen) = (WorkQueue::new(config, &[topic.name()]).unwrap(), HashSet::new());
        for _ in 0..JOBS {
            let mut job = queue.receive(PATIENCE_MS).unwrap().expect("a job should come");
            assert!(job.attempt() == 1 && seen.insert((job.partition(), job.record().offset)), "{job:?}");
            queue.acknowledge(&mut job).unwrap();
        }
        queue.close(PATIENCE_MS).unwrap();
    }
}

#[test]
fn a_slow_job_keeps_its_lock_and_holds_up_no_other() {
    const LOCK: Duration = Duration::from_secs(4);
    let topic = topic_of(Cluster::auto(), 1);
    let group = Group::sharing(&topic);
    group.configure(&[("share.record.lock.duration.ms", &LOCK.as_millis().to_string())]);
    let mut queue = join(&group);
    let mut slow = expect(&mut queue, 0, 1);
    let (taken_at, java) = (Instant::now(), ShareWorker::start(&group, &[]));

    // A fetch that the queue had already sent may take a later job, so they keep coming until Java has one.
    let mut javas = Vec::new();
    eventually("Java has a later job, and the lock would have run out twice", || {
        kcat::write(&topic, &[Message::new("quick")], &[]);
        queue.keep_alive(500).unwrap();
        javas.extend(java.acknowledged.try_iter());
        !javas.is_empty() && taken_at.elapsed() > 2 * LOCK
    });
    queue.acknowledge(&mut slow).unwrap();
    queue.close(PATIENCE_MS).unwrap();
    eventually("every job is settled", || lag(&group) == Some(0));
    javas.extend(java.stop());
    assert!(javas.iter().all(|&(offset, _)| offset > 0), "{javas:?}");
}

#[test]
fn admin_describes_javas_group_and_moves_it_only_once_it_is_empty() {
    let topic = topic_of(Cluster::main(), 5);
    let group = Group::of(&topic);
    let mut admin = Admin::new(Config::new(topic.cluster().bootstrap())).unwrap();
    let set_start = |admin: &mut Admin, partition, offset| {
        let call = admin.submit_set_share_group_offsets(
            &group.id,
            &[(topic.name(), partition, offset)],
            PATIENCE_MS,
        );
        admin.wait(call)?.remove(0)
    };
    assert_eq!(admin.describe_group(&group.id, PATIENCE_MS).unwrap(), None);
    assert_eq!(set_start(&mut admin, 0, -1).unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(set_start(&mut admin, 1, 0).unwrap_err().kind(), ErrorKind::UnknownTopic);
    set_start(&mut admin, 0, 3).unwrap();
    let call = admin.submit_share_group_offsets(&[&group.id], PATIENCE_MS);
    let [start] = &admin.wait(call).unwrap().remove(0).unwrap()[..] else { panic!("it has one partition") };
    assert_eq!(
        (&*start.topic, start.partition, start.start_offset, start.lag),
        (topic.name(), 0, 3, Some(2))
    );

    let java = ShareWorker::start(&group, &[("client.id", "from-java")]);
    assert_eq!([next_of(&java), next_of(&java)], [(3, 1), (4, 1)]);
    let info = admin.describe_group(&group.id, PATIENCE_MS).unwrap().unwrap();
    assert_eq!((info.protocol, &*info.kind, &*info.state), (GroupProtocol::Share, "share", "Stable"));
    let [member] = &info.members[..] else { panic!("{info:?}") };
    assert_eq!((&*member.client_id, &*member.host), ("from-java", "127.0.0.1"));
    assert_eq!(member.partitions, [(topic.name().into(), 0)]);
    let listing = admin.groups(PATIENCE_MS).unwrap().into_iter().find(|listing| listing.id == group.id);
    assert_eq!(listing.unwrap().kind, "share");
    assert_eq!(set_start(&mut admin, 0, 0).unwrap_err().kind(), ErrorKind::Group(GroupError::HasMembers));
    eventually("both jobs are settled", || lag(&group) == Some(0));
    assert_eq!(java.stop(), []);

    set_start(&mut admin, 0, 4).unwrap();
    let mut queue = join(&group);
    let mut job = expect(&mut queue, 4, 1);
    queue.acknowledge(&mut job).unwrap();
    queue.close(PATIENCE_MS).unwrap();
    let call = admin.submit_delete_groups(&[&group.id], PATIENCE_MS);
    admin.wait(call).unwrap().remove(0).unwrap();
    assert_eq!(admin.describe_group(&group.id, PATIENCE_MS).unwrap(), None);
}
