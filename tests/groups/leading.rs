//! pollka leads classic groups that are large in members, topics or partitions.

use std::collections::BTreeSet;

use pollka::{ErrorKind, Event};

use crate::member::Member;
use crate::mock::Mock;
use crate::setup::*;
use crate::support::members::{self, Java, SharedView};
use crate::support::{Cluster, Crowd, Group, Message, Topic, kcat};

const ASSIGNORS: [&str; 3] = ["range", "roundrobin", "cooperative-sticky"];
/// With its suffix, a name of about 60 characters.
const LABEL: &str = "production.billing.invoice-line-items.changes";

type Partitions = Vec<(String, i32)>;

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn it_leads_26_members_on_50_topics() {
    let topics: Vec<Topic> = (0..50).map(|_| Cluster::auto().topic(LABEL, 1)).collect();
    let names: Vec<&str> = topics.iter().map(Topic::name).collect();
    let java = Java::start(Cluster::auto());
    each(ASSIGNORS, |assignor| {
        let group = Group::of(&topics[0]);
        let mut leader = lead(&group, assignor, &names);
        let (_kcat, view) = members::kcat_on(&group, &names, &[("partition.assignment.strategy", assignor)]);
        let mut others = vec![view];
        let strategy = [
            ("partition.assignment.strategy", members::java_assignor(assignor)),
            ("heartbeat.interval.ms", "1000"),
        ];
        others.extend((0..24).map(|_| java.join_on(&group, &names, &strategy)));
        until("every member has joined, and each partition has one owner", || {
            let mut all = vec![held(leader.poll())];
            all.extend(others.iter().map(held_by));
            // The range assignor gives the only partition of every topic to the same member.
            let is_spread = assignor == "range" || all.iter().all(|held| !held.is_empty());
            is_spread && group.stable_members() == 26 && is_each_held_once(&all, 50)
        });
    });
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn it_leads_200_members_on_200_topics() {
    // The names are short because Kafka stores all the subscriptions in one record of at most 1 MiB.
    let topics: Vec<Topic> = (0..200).map(|_| Cluster::auto().topic("t", 1)).collect();
    let names: Vec<&str> = topics.iter().map(Topic::name).collect();
    for assignor in ASSIGNORS {
        lead_200_members(&Group::of(&topics[0]), assignor, &names, 1);
    }
}

#[test]
fn it_leads_200_members_on_200_topics_with_long_names_and_many_partitions() {
    let names: Vec<String> = (0..200).map(|index| format!("{LABEL}.{index:014}")).collect();
    for assignor in ASSIGNORS {
        let mock = Mock::new(1);
        mock.server.with(|cluster| names.iter().for_each(|name| _ = cluster.create_topic(name, 30)));
        lead_200_members(&Group::of(&mock.topic), assignor, &names, 30);
    }
}

fn lead_200_members(group: &Group<'_>, assignor: &str, topics: &[impl AsRef<str>], partitions: usize) {
    let mut leader = lead(group, assignor, topics);
    let crowd = Crowd::join(group, 199, assignor, topics);
    // The range assignor gives the first members one partition of every topic, and the rest none.
    let share = if assignor == "range" { topics.len() } else { partitions };
    until("each partition has one owner, and the shares are even", || {
        let ours = held(leader.poll());
        let Some(mut all) = crowd.assignments() else { return false };
        all.push(ours);
        let is_even = all.iter().all(|held| held.is_empty() || held.len() == share);
        is_even && is_each_held_once(&all, topics.len() * partitions)
    });
}

#[test]
fn it_assigns_far_more_partitions_than_its_own_tables_hold() {
    for (assignor, partitions) in ASSIGNORS.into_iter().zip([60_000, 60_000, 15_000]) {
        let mock = Mock::new(1);
        mock.server.with(|cluster| _ = cluster.create_topic("wide", partitions));
        let group = Group::of(&mock.topic);
        let mut leader = lead(&group, assignor, &[mock.topic.name()]);
        // One member's assignment alone is larger than the leader's space for requests.
        let crowd = Crowd::join(&group, 1, assignor, &["wide"]);
        until("the other member has every partition", || {
            let has_its_own = leader.poll().owned().len() == 1;
            has_its_own && crowd.assignments().is_some_and(|all| is_each_held_once(&all, partitions as usize))
        });
    }
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn it_shares_a_topic_of_2600_partitions_and_reads_its_half() {
    let topic = Cluster::auto().topic("wide", 2_600);
    let group = Group::of(&topic);
    let mut leader = Member::join(&group, &[EAGER, MANUAL, &[("memory.budget.bytes", "8388608")]]);
    // Alone it is given more than it can hold, and says so.
    until("it says so", || {
        let event = leader.poll().consumer.next_event();
        matches!(event, Some(Event::Error(error)) if matches!(error.kind(), ErrorKind::TableFull { .. }))
    });
    let (_kcat, other) = members::kcat(&group, &[EAGER[0], MANUAL[0]]);
    until("each has half", || {
        let all = [held(leader.poll()), held_by(&other)];
        all[0].len() == 1_300 && is_each_held_once(&all, 2_600)
    });
    let last = *leader.owned().last().unwrap();
    let message = Message::new("last").with_partition(last);
    kcat::write(&topic, &[message], &[]);
    leader.read_until(1);
    assert_eq!(leader.read, [(last, 0)]);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn it_assigns_topics_that_only_others_read_as_they_appear_and_grow() {
    let cluster = Cluster::main();
    let ours = cluster.topic_with("ours", 1, 1, &[]);
    let theirs = cluster.topic_with("theirs", 2, 1, &[]);
    let later = cluster.absent_topic("upcoming");
    // More than a consumer's table of topics holds, and all before the real ones in order of name.
    let absent: Vec<String> = (0..300).map(|index| format!("absent-{index}")).collect();
    let names: Vec<&str> = absent.iter().map(String::as_str).chain([theirs.name(), later.name()]).collect();
    let java = Java::start(cluster);
    let groups = [&[][..], &[("metadata.max.age.ms", "500")]].map(|settings| {
        let group = Group::of(&ours);
        let mut leader = Member::join(&group, &[settings]);
        until("the first member leads", || leader.poll().owned().len() == 1);
        (leader, java.join_on(&group, &names, &[]))
    });
    let [mut by_default, mut eager_to_ask] = groups;
    let await_count = |(leader, other): &mut (Member, SharedView), count| {
        until("the other member has all its partitions", || {
            leader.poll().owned().len() == 1 && held_by(other).len() == count
        });
    };
    await_count(&mut by_default, 2);
    later.create(3, 1, &[]);
    await_count(&mut by_default, 5);
    await_count(&mut eager_to_ask, 5);
    theirs.grow(4);
    await_count(&mut eager_to_ask, 7);
}

/// The first member of a classic group leads it.
fn lead(group: &Group<'_>, assignor: &str, topics: &[impl AsRef<str>]) -> Member {
    let mut leader = Member::join(group, &[&[("partition.assignment.strategy", assignor)], MANUAL]);
    leader.consumer.subscribe(topics).unwrap();
    until("the first member leads", || !leader.poll().owned().is_empty());
    leader
}

fn held(member: &mut Member) -> Partitions {
    member.consumer.assignment().map(|(topic, partition)| (topic.to_owned(), partition)).collect()
}

fn held_by(view: &SharedView) -> Partitions {
    view.lock().unwrap().held.iter().cloned().collect()
}

fn is_each_held_once(all: &[Partitions], count: usize) -> bool {
    all.iter().flatten().count() == count && all.iter().flatten().collect::<BTreeSet<_>>().len() == count
}
