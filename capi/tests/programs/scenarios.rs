//! The scenarios in `tests/c/scenarios/`, which are one program. Each checks its own results, and where
//! the libraries should agree it runs on both and must print the same.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::thread;

use serde_json::Value;

use crate::compiler::{compile, pkg_config, source, text_of};
use crate::library::Library;
use crate::running::{Running, wait_until};
use crate::support::secure::{self, Listener, PASSWORD};
use crate::support::{Cluster, Relay, Topic};

fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        let files = fs::read_dir(source("tests/c/scenarios")).unwrap().map(|entry| entry.unwrap().path());
        let sources: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end == "c")).collect();
        let mut flags = pkg_config(&["--cflags", "--libs"]);
        // Debian's library lacks pollka's own two functions.
        flags.extend(["-Wno-unused-parameter", "-pthread", "-Wl,-z,lazy"].map(String::from));
        compile("cc", "scenarios", &sources, &flags)
    });
    &PROGRAM
}

/// Gives each scenario a topic.
fn prepare(command: &mut Command, scenarios: &[&str]) -> Vec<Topic> {
    let cluster = Cluster::main();
    let create = || cluster.topic_with("capi", 3, 1, &[("max.message.bytes", "30000000")]);
    let topics: Vec<_> = thread::scope(|scope| {
        let creating: Vec<_> = scenarios.iter().map(|_| scope.spawn(create)).collect();
        creating.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    command.arg(cluster.bootstrap());
    command.args(scenarios.iter().zip(&topics).flat_map(|(scenario, topic)| [scenario, topic.name()]));
    topics
}

fn play(library: Library, scenario: &str, input: &str) -> (String, Topic) {
    let mut command = library.command(program());
    let topic = prepare(&mut command, &[scenario]).remove(0);
    (text_of(&mut command, input), topic)
}

fn on_pollka(scenario: &str) {
    play(Library::Pollka, scenario, "");
}

fn on_both(scenario: &str) -> [Topic; 2] {
    let [ours, debians] = thread::scope(|scope| {
        let playing = Library::BOTH.map(|library| scope.spawn(move || play(library, scenario, "")));
        playing.map(|thread| thread.join().unwrap())
    });
    assert!(ours.0 == debians.0, "pollka printed\n{}\nand librdkafka\n{}", ours.0, debians.0);
    [ours.1, debians.1]
}

fn valgrind() -> Command {
    let mut command = Library::Pollka.command("valgrind");
    command
        .args(["--quiet", "--error-exitcode=9", "--leak-check=full", "--read-inline-info=no"])
        .arg(concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/tests/valgrind.supp"))
        .arg(program());
    // valgrind writes to all of a lazy budget.
    command.env("SETTINGS", "memory.budget.bytes=8000000");
    command
}

macro_rules! scenarios {
    ($run:ident, and under valgrind in $checked:ident: $($name:ident)*) => {
        scenarios!($run: $($name)*);

        #[test]
        fn $checked() {
            let mut command = valgrind();
            let _topics = prepare(&mut command, &[$(stringify!($name)),*]);
            text_of(&mut command, "");
        }
    };
    ($run:ident: $($name:ident)*) => {$(
        #[test]
        fn $name() {
            $run(stringify!($name));
        }
    )*};
}

scenarios! { on_both, and under valgrind in the_shared_scenarios_are_clean_under_valgrind:
    properties_are_set_read_and_copied
    the_settings_that_programs_make_unasked_are_accepted
    a_failed_new_leaves_the_configuration_to_the_caller
    partition_lists_grow_sort_and_copy
    headers_keep_order_repeats_and_nulls
    the_built_in_partitioners_agree
    payloads_are_copied_freed_or_borrowed_as_flagged
    payloads_are_freed_with_no_report_and_at_destroy
    fields_and_headers_go_through_producev_and_produceva
    a_batch_gives_each_message_its_own_result
    keys_go_to_the_same_partitions
    a_custom_partitioner_gets_both_opaques
    a_missing_partition_or_topic_fails_its_messages
    a_topic_has_its_own_timeout
    purging_reports_what_was_queued
    flush_does_not_wait_for_linger
    the_older_report_callback_gets_the_payload
    only_failures_are_reported_if_asked
    the_queue_is_full_at_its_limits
    delivery_makes_room_in_the_queue
    a_partition_starts_at_any_kind_of_offset
    an_offset_out_of_range_can_be_an_error
    seeking_drops_what_was_fetched
    partitions_share_a_queue_and_stop_from_its_callback
    stored_offsets_carry_on_in_the_next_handle
    timestamps_find_offsets_and_headers_outlive_their_message
    a_rebalance_callback_chooses_offsets_and_commits
    members_share_partitions_eagerly
    members_share_partitions_cooperatively
    a_name_that_starts_with_a_caret_is_a_pattern
    only_what_was_taken_is_committed_automatically
    commits_carry_metadata_and_reach_their_callbacks
    offsets_are_stored_by_hand
    a_commit_is_answered_on_the_main_queue
    a_failed_commit_that_nobody_hears_of_is_logged
    pausing_and_seeking_lose_nothing
    a_new_group_starts_at_the_end_by_default
    subscribing_to_a_missing_topic_says_so
    a_consume_callback_gets_the_messages_of_a_plain_poll
    destroying_without_closing_runs_no_rebalance_callback
    group_calls_need_a_group
    closing_follows_a_rebalance_that_was_taken_as_an_event
    a_revocation_event_waits_for_its_commit
    reports_come_as_events_on_a_forwarded_queue_with_a_descriptor
    a_refused_connection_is_logged_and_raised
    logs_and_errors_come_as_events
    statistics_have_the_fields_that_rsyslog_reads
    metadata_describes_the_cluster
    a_result_reaches_the_background_callback_with_no_poll
    the_first_poll_asks_for_a_token
    topics_are_created_grown_and_deleted
    blocked_producers_go_on_as_another_thread_polls
    flush_waits_for_a_callback_on_another_thread
    flush_ends_when_another_thread_takes_the_last_event
    a_message_leaves_with_no_further_call
    each_thread_has_its_own_last_error
    a_partition_has_a_queue_that_calls_back_when_it_fills
    a_consumer_closes_through_a_queue
    interceptors_see_a_message_from_sending_to_its_commit
    a_token_is_asked_for_in_the_background
    a_transaction_commits_messages_with_a_members_offsets
    a_stale_members_offsets_need_an_abort
    a_fenced_producer_has_a_fatal_error
    transactions_need_an_id_and_time_out_with_no_broker
    a_busy_member_with_no_callback_holds_up_no_other
    a_cooperative_round_that_adds_nothing_has_its_callback
    an_unused_handle_says_that_its_broker_is_down
    an_admin_request_ends_at_its_timeout
    purging_what_is_in_flight_keeps_the_queue
    a_partitioner_is_not_called_with_no_key
    settings_that_librdkafka_lets_disagree_are_accepted
    the_program_resolves_opens_connects_and_closes_its_sockets
    interceptors_see_a_request_that_is_cut_off_and_sent_again
    an_idle_connection_is_closed_and_logged_with_no_poll
    a_handles_own_mock_cluster_refuses_delays_and_goes_down
    a_mock_cluster_serves_other_handles_from_a_follower
    an_assignment_starts_after_a_commit_that_is_still_on_its_way
    a_batch_that_has_its_number_of_messages_does_not_linger
    closing_ends_a_poll_that_waits_for_it_and_cannot_be_repeated
    a_resumed_partition_says_again_that_it_is_at_its_end
    a_queued_log_line_is_an_event
    a_consumed_message_has_its_headers_again_after_detaching_them
    a_test_makes_a_fatal_error_and_an_error_object
    offsets_are_kept_in_a_file
    an_eager_rebalance_refuses_an_incremental_assign
    a_topic_is_validated_and_then_placed_by_hand
}

scenarios! { on_pollka, and under valgrind in pollkas_own_scenarios_are_clean_under_valgrind:
    a_log_queue_needs_its_property
    a_mock_cluster_lists_its_requests
    what_pollka_lacks_says_so_at_once
    every_kind_of_admin_result_is_freed_with_its_event
    threads_share_a_handle_that_has_no_io_thread
    commits_made_before_subscribing_are_kept
    an_assignment_made_straight_after_unsubscribing_holds
    a_number_may_have_space_around_it
    background_callbacks_come_one_at_a_time_and_end_with_the_handle
    reports_outlast_the_queue_that_they_are_forwarded_to
    a_destroyed_queue_that_nothing_leads_to_keeps_no_loop_awake
    the_queues_and_topics_of_another_handle_are_refused
    a_consumers_error_has_its_reason_as_an_event
}

// Debian's release is wrong in these, or right only if a race goes its way.
scenarios! { on_pollka, and under valgrind in the_scenarios_that_debians_fails_are_clean_under_valgrind:
    a_queue_may_be_destroyed_after_its_handle
    nothing_is_committed_while_a_batch_call_waits
    a_seek_or_an_unassign_withdraws_what_a_batch_call_has_gathered
    a_commit_or_an_assign_straight_after_subscribing_holds
    a_topic_that_is_made_again_is_read_from_its_start
    an_illegal_topic_name_holds_up_no_other_topic
}

// These are too large or too closely timed for valgrind.
scenarios! { on_both:
    metadata_lets_the_producer_refuse_a_missing_partition_at_once
    a_burst_while_offline_is_delivered_later
    a_missing_partition_has_no_offset_for_a_time
    a_large_message_goes_there_and_back
    a_large_batch_of_messages_can_be_held
    a_partition_that_is_ignored_holds_up_no_other
    a_member_that_stops_polling_leaves_and_comes_back
}

// These measure the process.
scenarios! { on_pollka:
    a_handle_has_one_thread_or_none
    an_idle_handle_stays_small_and_does_not_spin
    waiting_for_absent_brokers_does_not_spin
}

#[test]
fn errors_have_the_same_names_in_a_sparse_table() {
    let print = |library| play(library, "errors_have_the_same_names_in_a_sparse_table", "").0;
    assert_eq!(print(Library::Pollka), print(Library::Current));
}

#[test]
fn a_topic_has_its_own_codec_and_acks() {
    for topic in on_both("a_topic_has_its_own_codec_and_acks") {
        assert_eq!(topic.stored_batches(0)[0].codec, "lz4");
    }
}

#[test]
fn a_started_partition_hears_that_its_group_is_refused() {
    let topic = Cluster::secure().topic("capi", 1);
    let login = "security.protocol=sasl_plaintext sasl.mechanism=PLAIN sasl.username=guest";
    let mut command = Library::Pollka.command(program());
    command.env("SETTINGS", format!("{login} sasl.password={PASSWORD}")).arg(Listener::Sasl.address());
    text_of(command.args(["a_started_partition_hears_that_its_group_is_refused", topic.name()]), "");
}

#[test]
fn a_new_password_mends_a_refused_login() {
    for library in Library::BOTH {
        let topic = Cluster::secure().topic("capi", 1);
        let mut command = library.command(program());
        command.env(
            "SETTINGS",
            "security.protocol=sasl_plaintext sasl.mechanism=PLAIN sasl.username=gateway sasl.password=old",
        );
        command.env("PASSWORD", PASSWORD).arg(Listener::Sasl.address());
        text_of(command.args(["a_new_password_mends_a_refused_login", topic.name()]), "");
        assert_eq!(topic.watermarks(0), (0, 1));
    }
}

#[test]
fn an_unused_handle_says_that_its_password_is_wrong() {
    for library in Library::BOTH {
        let mut command = library.command(program());
        command.env(
            "SETTINGS",
            "security.protocol=sasl_plaintext sasl.mechanism=PLAIN sasl.username=gateway sasl.password=old",
        );
        command.arg(Listener::Sasl.address());
        text_of(command.args(["an_unused_handle_says_that_its_password_is_wrong", "none"]), "");
    }
}

#[test]
fn a_callback_judges_the_brokers_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let [ca, store] = ["ca.der", "client.p12"].map(|name| folder.path().join(name));
    let openssl = |arguments: String| text_of(Command::new("openssl").args(arguments.split(' ')), "");
    let [ca_pem, certificate, key] = ["ca.pem", "client.pem", "client.key"].map(secure::file);
    openssl(format!("x509 -in {ca_pem} -outform der -out {}", ca.display()));
    openssl(format!("pkcs12 -export -in {certificate} -inkey {key} -passout pass: -out {}", store.display()));
    for library in Library::BOTH {
        let mut command = library.command(program());
        command.env("CA", &ca).env("STORE", &store).arg(Listener::Mutual.address());
        text_of(command.args(["a_callback_judges_the_brokers_certificate", "none"]), "");
    }
}

#[test]
fn a_plugin_takes_a_property_of_its_own() {
    let flags = ["-shared", "-fPIC", "-Wno-unused-parameter", "-lrdkafka"].map(String::from);
    let plugin = compile("cc", "plugin.so", &[source("tests/c/plugin.c")], &flags);
    let path = plugin.with_extension("").display().to_string();
    for library in Library::BOTH {
        assert_eq!(play(library, "greet_through_a_plugin", &path).0, "greeting hello\n");
    }
}

#[test]
fn a_compressed_batch_of_60_megabytes_is_read() {
    const NAME: &str = "a_compressed_batch_of_60_megabytes_is_read";
    let (_, topic) = play(Library::Debian, NAME, "");
    assert_eq!(topic.stored_batches(0).len(), 1);
    text_of(Library::Pollka.command(program()).args([Cluster::main().bootstrap(), NAME, topic.name()]), "");
}

/// Each field of the statistics with its type, under any broker, topic and partition.
fn fields(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    found.insert(format!("{path} {:?}", std::mem::discriminant(value)));
    let is_by_name = ["brokers", "topics", "partitions"].iter().any(|end| path.ends_with(end));
    let is_optional = |name: &str| path.ends_with("req") || path.ends_with("toppars") || name == "cgrp";
    for (name, value) in value.as_object().into_iter().flatten().filter(|(name, _)| !is_optional(name)) {
        fields(value, &format!("{path}.{}", if is_by_name { "*" } else { name }), found);
    }
}

#[test]
fn statistics_have_every_field_of_librdkafkas() {
    let [ours, debians] = Library::BOTH.map(|library| {
        let mut found = BTreeSet::new();
        fields(&serde_json::from_str(&play(library, "print_statistics", "").0).unwrap(), "", &mut found);
        found
    });
    assert!(debians.len() > 100);
    assert_eq!(Vec::from_iter(debians.difference(&ours)), [""; 0]);
}

/// The names of the settings that fail, each of which its reason must name.
fn refused(settings: &str) -> Vec<String> {
    let (refusals, _) = play(Library::Pollka, "print_refused_settings", settings);
    let refusals = refusals.lines().map(|line| line.split_once('\t').unwrap());
    let named = refusals
        .inspect(|(name, why)| assert!(why.contains(name.trim_start_matches("topic.")), "{name}: {why}"));
    named.map(|(name, _)| name.into()).collect()
}

#[test]
fn librdkafkas_defaults_are_accepted() {
    let (defaults, _) = play(Library::Debian, "print_defaults", "");
    // Pointers and librdkafka's internals are left out.
    let is_plain = |line: &&str| !["_cb=", "test.mock", "sasl_queue"].iter().any(|word| line.contains(word));
    let settings: String = defaults.split_inclusive('\n').filter(is_plain).collect();
    assert!(settings.lines().count() > 80);
    assert_eq!(refused(&settings), [""; 0]);
    assert_eq!(play(Library::Pollka, "print_unknown_properties", &settings).0, "");
}

#[test]
fn what_would_change_safety_or_meaning_is_refused_by_name() {
    let settings = "group.protocol=share\nssl.engine.location=e\nsasl.oauthbearer.assertion.file=a\n\
        enable.gapless.guarantee=true\nqueuing.strategy=lifo\nplugin.library.paths=p\n";
    let names: Vec<_> = settings.lines().map(|line| line.split_once('=').unwrap().0).collect();
    assert_eq!(refused(settings), names);
}

fn destroy_after(death: fn(&Relay), mut command: Command) {
    let (relay, topic) = (Relay::before(Cluster::auto()), Cluster::auto().topic("capi", 3));
    let mut program =
        Running::start(command.args([&relay.address, "destroy_returns_with_the_brokers_dead", topic.name()]));
    wait_until("it has joined its group", || program.output() == "ready\n");
    death(&relay);
    program.feed("\n").succeed();
}

#[test]
fn destroy_returns_and_leaks_nothing_when_the_brokers_refuse() {
    destroy_after(Relay::die, valgrind());
}

#[test]
fn destroy_returns_when_the_brokers_are_silent() {
    destroy_after(Relay::fall_silent, Library::Pollka.command(program()));
}
