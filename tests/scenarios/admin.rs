//! Admin calls, and commits of several partitions, on a cluster that fails under them.

use pollka::mock::{Api, Cluster, Fault, Server};
use pollka::{Admin, Config, ConfigResource, Consumer, ErrorCode, ErrorKind, Offset};

const MS: u32 = 30_000;

fn start() -> (Server, Admin) {
    let mut cluster = Cluster::new(3);
    cluster.options.replicas = Some(3);
    cluster.create_topic("t", 6);
    let server = Server::start(cluster).unwrap();
    let admin = Admin::new(Config::new(&server.bootstrap())).unwrap();
    (server, admin)
}

#[test]
fn items_follow_their_leaders_and_coordinators_through_lost_answers() {
    let (server, mut admin) = start();
    let partitions = [0, 1, 2, 3, 4, 5].map(|partition| ("t", partition));
    for round in 1..=3 {
        let ends = admin.submit_watermarks(&partitions, MS);
        let offsets = admin.submit_group_offsets(&["g"], MS);
        assert!(admin.wait(ends).unwrap().iter().all(Result::is_ok));
        assert_eq!(admin.wait(offsets).unwrap(), [Ok(Vec::new())]);
        server.with(|cluster| {
            cluster.partition("t", 0).elect(round);
            cluster.group("g").move_coordinator();
            cluster.inject(Api::ListOffsets, Fault::DropReply);
            cluster.inject(Api::FindCoordinator, Fault::Refuse(ErrorCode::COORDINATOR_NOT_AVAILABLE));
        });
    }
    server.with(|cluster| cluster.stop_broker(2));
    let ends = admin.submit_watermarks(&partitions, MS);
    assert!(admin.wait(ends).unwrap().iter().all(Result::is_ok));
}

#[test]
fn a_refusal_ends_its_call_at_once_and_a_cancelled_call_leaves_the_next_its_own_answer() {
    let (server, mut admin) = start();
    server.with(|cluster| {
        cluster.inject(Api::DescribeConfigs, Fault::Refuse(ErrorCode::TOPIC_AUTHORIZATION_FAILED))
    });
    let describe =
        |admin: &mut Admin, name| admin.submit_describe_configs(&[ConfigResource::Topic(name)], MS);
    let refused = describe(&mut admin, "t");
    let error = admin.wait(refused).unwrap().remove(0).unwrap_err();
    assert!(error.is_fatal() && !error.timed_out() && error.topic() == Some("t"), "{error}");

    let cancelled = describe(&mut admin, "t");
    admin.poll(0).unwrap();
    admin.cancel(cancelled);
    let missing = describe(&mut admin, "none");
    assert_eq!(admin.wait(missing).unwrap().remove(0).unwrap_err().kind(), ErrorKind::UnknownTopic);
    assert_eq!(admin.take(cancelled).unwrap().unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn a_wait_that_runs_out_says_what_the_broker_still_shows() {
    let (_server, mut admin) = start();
    admin.wait_for_topic("t", 6, MS).unwrap();
    let error = admin.wait_for_topic("t", 7, 2_000).unwrap_err();
    assert!(error.timed_out() && error.kind() == ErrorKind::UnknownPartition { count: 6 }, "{error}");
    let error = admin.wait_for_deletion("t", 2_000).unwrap_err();
    assert!(error.timed_out() && error.to_string().contains("still shows it"), "{error}");
}

#[test]
fn calls_reach_brokers_that_have_no_place_in_the_table() {
    let (server, _) = start();
    let mut admin = Admin::new(Config::new(&server.bootstrap()).max_brokers(1)).unwrap();
    assert!((0..3).all(|partition| admin.watermarks("t", partition, MS).is_ok()));
    admin.grow_topic("t", 7, MS).unwrap();
}

#[test]
fn each_partition_of_a_commit_has_its_own_result() {
    let (server, _) = start();
    let mut consumer = Consumer::new(Config::new(&server.bootstrap()).group_id("g")).unwrap();
    for topic in ["t", "gone"] {
        consumer.assign(topic, 0, Offset::At(0)).unwrap();
        consumer.request_commit_of(topic, 0, 3).unwrap();
    }
    let refusal = ErrorKind::Broker(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(consumer.wait_for_commits(MS).unwrap_err().kind(), refusal);
    let results = ["t", "gone"].map(|topic| {
        (consumer.committed(topic, 0), consumer.commit_refusal(topic, 0).map(|error| error.kind()))
    });
    assert_eq!(results, [(Some(3), None), (None, Some(refusal))]);
}
