//! Subscribing by pattern, on real Kafka.

use std::collections::BTreeSet;

use pollka::{Consumer, ErrorKind, Event, Rejection, WorkQueue};

use crate::setup::*;
use crate::support::members::{self, Java};
use crate::support::{Cluster, Group, Properties, Topic, unique_name};
use crate::work_queue::receive;

const OFTEN: Properties = &[("metadata.max.age.ms", "500")];

/// Topics whose names start alike, and which no other test's pattern matches.
struct Family {
    cluster: &'static Cluster,
    prefix: String,
}

impl Family {
    fn on(cluster: &str) -> Self {
        Self { cluster: Cluster::named(cluster), prefix: unique_name("pattern") }
    }

    /// It stops short of the end of the names.
    fn pattern(&self) -> String {
        format!(r"^{}\.", self.prefix)
    }

    /// A topic with a record in each partition.
    fn add(&self, suffix: &str, partitions: i32) -> Topic {
        let topic = self.cluster.topic_with(&format!("{}{suffix}", self.prefix), partitions, 1, &[]);
        fill(&topic, partitions, 1);
        topic
    }
}

fn subscriber(group: &Group<'_>, topics: &[&str], settings: &[Properties]) -> Consumer {
    let mut consumer = Consumer::new(config(group, settings)).unwrap();
    consumer.subscribe(topics).unwrap();
    consumer
}

#[track_caller]
fn expect_record(consumer: &mut Consumer, topic: &Topic) {
    let batch = consumer.poll(TIMEOUT_MS).unwrap().expect("a record should come");
    assert_eq!((batch.topic(), batch.iter().count()), (topic.name(), 1));
}

/// No record and no error may come meanwhile.
#[track_caller]
fn await_assignment(consumer: &mut Consumer, topics: &[&Topic]) {
    let expected = BTreeSet::from_iter(topics.iter().map(|topic| topic.name()));
    until("the assignment has those topics", || {
        assert!(consumer.poll(10).unwrap().is_none());
        BTreeSet::from_iter(consumer.assignment().map(|(topic, _)| topic)) == expected
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn topics_are_picked_up_as_they_appear_and_their_places_freed_as_they_go() {
    each([("main", EAGER), ("main", COOPERATIVE), ("main", KIP_848), ("old", EAGER)], |(cluster, style)| {
        let family = Family::on(cluster);
        let (first, _unmatched) = (family.add(".first", 1), family.add("-other", 1));
        let group = Group::of(&first);
        let mut consumer =
            subscriber(&group, &[&family.pattern()], &[style, OFTEN, &[("memory.max.topics", "2")]]);
        expect_record(&mut consumer, &first);
        for _ in 0..2 {
            let later = family.add(".later", 1);
            expect_record(&mut consumer, &later);
            later.delete();
            await_assignment(&mut consumer, &[&first]);
        }
        assert_eq!(consumer.take_commit_error(), None);
        consumer.close(TIMEOUT_MS).unwrap();
        assert_eq!(group.committed(0), 1);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_topic_that_takes_a_deleted_ones_place_is_no_error_and_the_deleted_one_is_not_created_again() {
    each([EAGER, KIP_848], |style| {
        let family = Family::on("auto");
        let first = family.add(".first", 1);
        let tight: Properties = &[("memory.max.topics", "1"), ("allow.auto.create.topics", "true")];
        let mut consumer = subscriber(&Group::of(&first), &[&family.pattern()], &[style, OFTEN, tight]);
        expect_record(&mut consumer, &first);
        first.delete();
        let second = family.add(".second", 1);
        expect_record(&mut consumer, &second);
        assert!(!first.exists());
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn under_kip_848_the_broker_finds_new_topics_and_forgets_a_pattern_that_is_replaced() {
    let family = Family::on("main");
    let named = family.add("-named", 1);
    // The member's own next listing is an hour away.
    let rarely: Properties = &[("metadata.max.age.ms", "3600000")];
    let mut consumer = subscriber(&Group::of(&named), &[&family.pattern()], &[KIP_848, rarely]);
    until("the member has joined", || consumer.poll(10).unwrap().is_none() && consumer.member_id().is_some());
    let says_so =
        |event| matches!(event, Event::Error(error) if error.to_string().contains("no topic matches"));
    assert!(std::iter::from_fn(|| consumer.next_event()).any(says_so));

    let later = family.add(".later", 1);
    expect_record(&mut consumer, &later);
    consumer.subscribe(&[named.name()]).unwrap();
    expect_record(&mut consumer, &named);
    await_assignment(&mut consumer, &[&named]);
    consumer.subscribe(&[named.name(), &family.pattern()]).unwrap();
    await_assignment(&mut consumer, &[&named, &later]);
    consumer.close(TIMEOUT_MS).unwrap();
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_pattern_shares_its_topics_with_kcat_and_java() {
    let java = Java::start(Cluster::main());
    each([EAGER, KIP_848], |style| {
        let family = Family::on("main");
        let topics = [family.add(".a", 2), family.add(".b", 2)];
        let (group, _unmatched) = (Group::of(&topics[0]), family.add("-other", 2));
        let mut consumer = subscriber(&group, &[&family.pattern()], &[style]);
        let (_kcat, view) = if style == KIP_848 {
            (None, java.join_on(&group, &[topics[0].name(), topics[1].name()], style))
        } else {
            let (process, view) = members::kcat_on(&group, &[&family.pattern()], style);
            (Some(process), view)
        };
        let all = topics.iter().flat_map(|topic| [0, 1].map(|index| (topic.name().to_owned(), index)));
        let all = BTreeSet::from_iter(all);
        until("each has half of the partitions", || {
            consumer.poll(10).unwrap();
            let ours =
                BTreeSet::from_iter(consumer.assignment().map(|(name, index)| (name.to_owned(), index)));
            let theirs = &view.lock().unwrap().held;
            ours.len() == 2 && theirs.len() == 2 && &ours | theirs == all
        });
        consumer.close(TIMEOUT_MS).unwrap();
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn more_matches_than_the_table_holds_are_an_error_and_those_that_fit_are_read() {
    each(BOTH_PROTOCOLS, |style| {
        let family = Family::on("main");
        let topics = [family.add(".a", 1), family.add(".b", 1)];
        let settings = [style, OFTEN, &[("memory.max.topics", "1")]];
        let mut consumer = subscriber(&Group::of(&topics[0]), &[&family.pattern()], &settings);
        let error = consumer.poll(TIMEOUT_MS).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TableFull { table: "topics", max: 1 });
        let (left_out, read): (Vec<_>, Vec<_>) =
            topics.iter().partition(|topic| error.topic() == Some(topic.name()));
        expect_record(&mut consumer, read[0]);
        read[0].delete();
        expect_record(&mut consumer, left_out[0]);
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_work_queue_never_reads_its_own_dead_letters() {
    each(BOTH_PROTOCOLS, |style| {
        let family = Family::on("main");
        let jobs = family.add(".jobs", 1);
        let failed = format!("{jobs}-failed");
        let mut admin = pollka::Admin::new(pollka::Config::new(family.cluster.bootstrap())).unwrap();
        admin.create_topic(&pollka::NewTopic::new(&failed, 1), TIMEOUT_MS).unwrap();
        let group = Group::of(&jobs);
        let mut queue = WorkQueue::new(config(&group, &[style, OFTEN]), &[family.pattern()]).unwrap();
        let [mut job] = receive(&mut queue);

        let matched = format!("{}.dead", family.prefix);
        let refusal = queue.reject(&mut job, Rejection::DeadLetter(&matched)).unwrap_err();
        assert!(refusal.to_string().contains("so the job would come back"), "{refusal}");
        queue.reject(&mut job, Rejection::DeadLetter(&failed)).unwrap();
        until("the copy is stored", || queue.receive(50).unwrap().is_none() && group.committed(0) == 1);
        assert!(queue.receive(2_000).unwrap().is_none());
        assert_eq!(Vec::from_iter(queue.consumer().assignment()), [(jobs.name(), 0)]);
        queue.close(TIMEOUT_MS).unwrap();
        admin.delete_topic(&failed, TIMEOUT_MS).unwrap();
    });
}
