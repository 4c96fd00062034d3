//! Debian's confluent-kafka. Each test is the function of its name in `tests/python`. Those that pass on
//! Debian's librdkafka too show that what they expect is librdkafka's behaviour.

use crate::library::Library;
use crate::running::Running;
use crate::support::secure::Listener;
use crate::support::{Cluster, Message, Topic, java, unique_name};

fn run(library: Library, module: &str, function: &str, cluster: &'static Cluster, brokers: &str) {
    run_on(&cluster.topic("python", 4), library, module, function, brokers);
}

fn run_on(topic: &Topic, library: Library, module: &str, function: &str, brokers: &str) {
    let mut python = library.command("/usr/bin/python3");
    python.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python"));
    python.args(["-B", "-c", &format!("import {module}; {module}.{function}()")]);
    println!("on {library:?}");
    Running::start(python.env("BROKERS", brokers).env("TOPIC", topic.name())).succeed();
}

macro_rules! tests {
    ($($module:ident on $libraries:expr => $($function:ident)*;)*) => {$($(
        #[test]
        fn $function() {
            let cluster = Cluster::main();
            for library in $libraries {
                run(library, stringify!($module), stringify!($function), cluster, cluster.bootstrap());
            }
        }
    )*)*};
}

tests! {
    producing on Library::BOTH =>
        reports_and_messages_have_what_was_sent
        refusals_and_failed_deliveries_have_their_codes
        threads_share_a_producer_while_another_polls
        logs_and_statistics_come_on_the_polling_thread;
    consuming on Library::BOTH =>
        commits_are_stored_and_reported
        a_commit_of_what_is_stored_counts_from_what_the_group_has
        nothing_comes_of_a_subscription_that_has_ended
        closing_commits_only_what_was_stored
        seeking_and_pausing_skip_nothing
        a_missing_topic_is_reported;
    consuming on [Library::Pollka] =>
        threads_share_a_consumer
        an_idle_consumer_renews_its_automatic_commit
        an_exception_in_a_callback_reaches_the_caller;
    groups on Library::BOTH =>
        the_assign_callback_chooses_the_offsets
        a_pause_outlasts_rebalances;
    groups on [Library::Pollka] =>
        eager_members_come_and_go_with_nothing_lost_or_repeated
        cooperative_members_come_and_go_with_nothing_lost_or_repeated
        members_that_commit_on_revoke_repeat_nothing
        a_slow_handler_keeps_its_partitions_and_commits
        a_rebalance_does_not_wait_behind_fetched_messages
        a_member_that_stops_polling_loses_its_partitions_and_rejoins
        members_of_the_consumer_protocol_lose_and_repeat_nothing;
    admin on Library::BOTH => topics_are_created_grown_and_deleted;
}

#[test]
fn the_position_and_the_commit_pass_markers_and_aborted_records() {
    let cluster = Cluster::main();
    let topic = cluster.topic("python-markers", 4);
    let mut java = java::Producer::start(cluster, &[("transactional.id", &unique_name("id"))]);
    let records =
        |partitions: [i32; 2]| partitions.map(|partition| Message::new("r").with_partition(partition));
    java.begin();
    java.send(&topic, &records([0, 1]));
    java.commit();
    java.begin();
    java.send(&topic, &records([1, 2]));
    java.abort();
    for library in Library::BOTH {
        run_on(&topic, library, "consuming", "markers_are_passed", cluster.bootstrap());
    }
}

#[test]
fn tokens_come_from_the_callback() {
    for library in Library::BOTH {
        run(
            library,
            "producing",
            "tokens_come_from_the_callback",
            Cluster::secure(),
            &Listener::Sasl.address(),
        );
    }
}
