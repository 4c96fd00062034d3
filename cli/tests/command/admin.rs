//! `topic describe`, `topic alter`, `group delete` and `acl`, and what `group describe` costs on a distant link.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use pollka::mock::{self, Server};
use pollka::{Admin, Config, GroupOffset};
use serde_json::{Value, json};

use crate::commands::{against, pollka};
use crate::running::{Finished, eventually, run};
use crate::support::secure::{Listener, PASSWORD};
use crate::support::{Cluster, unique_name};
use crate::test_group::Group;

fn say(cluster: &Cluster, words: &str) -> Finished {
    run(against(cluster, &words.split(' ').collect::<Vec<_>>(), &[]), "")
}

fn ask(cluster: &Cluster, words: &str) -> Value {
    serde_json::from_str(&say(cluster, &format!("{words} -J")).text()).unwrap()
}

#[test]
fn a_topic_is_altered_and_described() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let topic = cluster.topic_with("cli-alter", 2, 1, &[("segment.ms", "7200000")]);
        let name = topic.name();
        say(
            cluster,
            &format!("topic alter -t {name} --topic-config retention.ms=5000 --delete-config segment.ms"),
        )
        .ok();
        let own = json!([{ "name": "retention.ms", "value": "5000", "source": "topic" }]);
        eventually("it shows", || ask(cluster, &format!("topic describe -t {name}"))["configs"] == own);
        let all = say(cluster, &format!("topic describe -t {name} --all")).text();
        assert!(all.contains("cleanup.policy") && all.matches(name).count() == 2, "{all}");
        say(cluster, &format!("topic alter -t {name} --topic-config retention.ms=soon"))
            .fails(1, "retention.ms");
        say(cluster, &format!("topic describe -t {name}-not")).fails(1, "does not exist");
    }
}

#[test]
fn a_group_is_deleted_once() {
    Group::of_each_kind(|group| {
        let topic = group.topic(1, 1);
        assert_eq!(group.consume(&topic, &["-e"]), "0-0\n");
        let delete = || say(group.cluster, &format!("group delete -G {}", group.name));
        delete().ok();
        group.describe().fails(1, "does not exist");
        delete().fails(1, &group.name);
    });
}

#[test]
fn acls_are_created_listed_and_deleted_with_the_same_flags() {
    let (cluster, name) = (Cluster::secure(), unique_name("cli-acl"));
    let rules = format!("--principal User:{name} --operation read,describe -t {name} --prefixed");
    assert_eq!(say(cluster, &format!("acl create {rules}")).text().lines().count(), 3);
    let listed = || ask(cluster, &format!("acl list --principal User:{name} --operation read"));
    let rule = json!([{
        "principal": format!("User:{name}"), "permission": "allow", "operation": "read",
        "resource": "topic", "name": name, "pattern": "prefixed", "host": "*",
    }]);
    eventually("it shows", || listed() == rule);
    say(cluster, &format!("acl delete {rules}")).ok();
    eventually("it is gone", || listed() == json!([]));
    say(cluster, &format!("acl delete {rules}")).fails(1, "no such ACL");
    say(Cluster::main(), "acl list").fails(1, "uthorizer");
}

#[test]
fn a_refusal_names_the_operation_whose_acl_then_lets_the_command_through() {
    let (cluster, group) = (Cluster::secure(), unique_name("cli-forbidden"));
    let topic = cluster.topic("cli-forbidden", 1);
    let name = topic.name();
    say(cluster, &format!("group reset --create -G {group} -t {name} -o beginning")).ok();
    let login = format!(
        "-b {} -X security.protocol=sasl_plaintext -X sasl.mechanism=PLAIN -X sasl.username=guest -X sasl.password={PASSWORD}",
        Listener::Sasl.address()
    );
    for (command, resource, needed, operation) in [
        // Alter implies Describe, and AlterConfigs implies DescribeConfigs, so the order matters.
        ("topic grow --partitions 2", format!("-t {name}"), "Alter", "alter"),
        ("topic describe", format!("-t {name}"), "DescribeConfigs", "describe-configs"),
        ("topic alter --delete-config segment.ms", format!("-t {name}"), "AlterConfigs", "alter-configs"),
        ("group delete", format!("-G {group}"), "Delete", "delete"),
    ] {
        let attempt =
            || run(pollka(&format!("{command} {resource} {login}").split(' ').collect::<Vec<_>>()), "");
        attempt().fails(1, &format!("this call needs {needed}"));
        say(cluster, &format!("acl create --principal User:guest --operation {operation} {resource}")).ok();
        eventually("it is allowed", || attempt().code == Some(0));
    }
}

/// Relays a broker. A request is taken to follow from every reply that came before it, on any connection.
fn count_round_trips(broker: u16, depth: Arc<AtomicUsize>) -> u16 {
    fn copy(mut from: TcpStream, mut to: TcpStream, note: impl Fn()) {
        let mut buffer = [0; 65_536];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            note();
            _ = to.write_all(&buffer[..len]);
        }
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", broker)).unwrap();
            let (asked_at, depth) = (Arc::new(AtomicUsize::new(0)), depth.clone());
            let (from, to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            let (asking, seen) = (asked_at.clone(), depth.clone());
            thread::spawn(move || {
                copy(from, to, || asking.store(seen.load(Ordering::SeqCst), Ordering::SeqCst))
            });
            thread::spawn(move || {
                copy(server, client, || {
                    let reached = asked_at.load(Ordering::SeqCst) + 1;
                    // Requests that were sent together are all on their way before the first reply counts.
                    thread::sleep(std::time::Duration::from_millis(200));
                    depth.fetch_max(reached, Ordering::SeqCst);
                });
            });
        }
    });
    port
}

#[test]
fn describing_a_group_of_60_partitions_takes_under_ten_round_trips() {
    let server = Server::start(mock::Cluster::new(3)).unwrap();
    server.with(|cluster| _ = cluster.create_topic("wide", 60));
    let offset =
        |partition| GroupOffset { topic: "wide".into(), partition, offset: 0, metadata: String::new() };
    let offsets: Vec<_> = (0..60).map(offset).collect();
    Admin::new(Config::new(&server.bootstrap())).unwrap().set_group_offsets("far", &offsets, 60_000).unwrap();
    let depth = Arc::new(AtomicUsize::new(0));
    let ports = [1, 2, 3].map(|id| {
        server.with(|cluster| {
            let port = count_round_trips(cluster.address(id).1, depth.clone());
            cluster.advertise(id, "127.0.0.1", port);
            port
        })
    });
    let shown =
        run(pollka(&["group", "describe", "-G", "far", "-b", &format!("127.0.0.1:{}", ports[0])]), "").text();
    assert_eq!(shown.matches("wide").count(), 60, "{shown}");
    let round_trips = depth.load(Ordering::SeqCst);
    println!("{round_trips} round trips, beside TCP's handshakes");
    // A bootstrap connection, and then those to the brokers, each take one more to open.
    assert!(round_trips + 2 < 10, "{round_trips}");
}
