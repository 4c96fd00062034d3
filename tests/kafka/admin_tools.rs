//! Each admin call, beside what Kafka's own tools see or do.

use std::{env, fs};

use pollka::core::ScramHash;
use pollka::{
    Acl, AclFilter, AclOperation, AclPattern, AclPermission, AclResource, Admin, CallId, Config,
    ConfigChange, ConfigResource, ConfigSource, Election, Error, ErrorCode, ErrorKind, GroupOffset,
    Mechanism, NewScramCredential, NewTopic, OffsetSpec, Results, SecurityProtocol,
};

use crate::clients::*;
use crate::data::*;
use crate::support::secure::Listener;
use crate::support::{Cluster, unique_name};

const CONFIG_COMMAND: &str = "ConfigCommand";
const GROUP_COMMAND: &str = "consumer.group.ConsumerGroupCommand";

fn admin(cluster: &Cluster) -> Admin {
    Admin::new(Config::new(cluster.bootstrap())).unwrap()
}

#[track_caller]
fn call<T: 'static>(admin: &mut Admin, submit: impl FnOnce(&mut Admin) -> CallId<T>) -> T {
    let id = submit(admin);
    admin.wait(id).unwrap()
}

#[track_caller]
fn all<T: 'static>(admin: &mut Admin, submit: impl FnOnce(&mut Admin) -> CallId<Results<T>>) -> Vec<T> {
    call(admin, submit).into_iter().collect::<Result<_, Error>>().unwrap()
}

#[track_caller]
fn assert_shows(output: &str, parts: &[&str]) {
    let words = output.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(parts.iter().all(|part| words.contains(part)), "{parts:?} are not all in:\n{output}");
}

#[test]
fn topics_are_created_grown_configured_and_deleted_many_at_a_time() {
    for cluster in [Cluster::main(), Cluster::old()] {
        let (mut admin, prefix) = (admin(cluster), unique_name("many"));
        let names = [format!("{prefix}-a"), format!("{prefix}-b")];
        let [one, other] = names.each_ref().map(String::as_str);
        let mut configured = NewTopic::new(one, 2);
        configured.configs = &[("retention.ms", "86400000"), ("segment.ms", "7200000")];
        all(&mut admin, |admin| {
            admin.submit_create_topics(&[configured, NewTopic::new(other, 1)], PATIENCE_MS)
        });
        let grown = call(&mut admin, |admin| admin.submit_grow_topics(&[(one, 1), (other, 5)], PATIENCE_MS));
        assert_eq!(grown[0].as_ref().unwrap_err().kind(), ErrorKind::Broker(ErrorCode::INVALID_PARTITIONS));
        assert_eq!(grown[1], Ok(()));
        admin.wait_for_topic(other, 5, PATIENCE_MS).unwrap();
        let changes = [
            ConfigChange::Set("retention.ms", "3600000"),
            ConfigChange::Delete("segment.ms"),
            ConfigChange::Append("cleanup.policy", "compact"),
        ];
        all(&mut admin, |admin| {
            admin.submit_alter_configs(&[(ConfigResource::Topic(one), &changes)], PATIENCE_MS)
        });

        let shown = cluster.tool("TopicCommand", &format!("--describe --topic {prefix}-.*"));
        assert_shows(
            &shown,
            &["PartitionCount: 2", "PartitionCount: 5", "retention.ms=3600000", "delete,compact"],
        );
        assert!(!shown.contains("segment.ms"), "{shown}");
        for topic in all(&mut admin, |admin| admin.submit_describe_topics(&[one, other], PATIENCE_MS)) {
            for info in topic.partitions {
                let leader = info.leader.unwrap();
                assert_shows(
                    &shown,
                    &[&format!("{} Partition: {} Leader: {leader}", topic.name, info.partition)],
                );
            }
        }
        all(&mut admin, |admin| admin.submit_delete_topics(&[one, other], PATIENCE_MS));
        [one, other].iter().for_each(|name| admin.wait_for_deletion(name, PATIENCE_MS).unwrap());
        assert!(!cluster.tool("TopicCommand", "--list").contains(&prefix));
    }
}

#[test]
fn configs_and_the_cluster_are_described_as_the_tools_do() {
    let (cluster, mut admin) = (Cluster::main(), admin(Cluster::main()));
    // Longer than any string of a streamed reply.
    let replicas = Vec::from_iter((0..100).map(|partition| format!("{partition}:1"))).join(",");
    let topic = cluster.topic("configs", 1);
    let set = format!(
        "--alter --topic {} --add-config leader.replication.throttled.replicas=[{replicas}]",
        topic.name()
    );
    cluster.tool(CONFIG_COMMAND, &set);
    let shown = cluster.tool(CONFIG_COMMAND, "--describe --all --broker 2");
    let resources = [ConfigResource::Topic(topic.name()), ConfigResource::Broker(2)];
    let [of_topic, of_broker] =
        &all(&mut admin, |admin| admin.submit_describe_configs(&resources, PATIENCE_MS))[..]
    else {
        panic!()
    };
    let own = of_topic.iter().filter(|entry| entry.source == ConfigSource::Topic);
    assert_eq!(Vec::from_iter(own.map(|entry| entry.value.as_deref())), [Some(&*replicas)]);
    assert_eq!(of_broker.len(), shown.matches(" sensitive=").count());
    for entry in of_broker {
        let value = entry.value.as_deref().unwrap_or("null");
        assert!(
            shown.contains(&format!(" {}={value} sensitive={}", entry.name, entry.is_sensitive)),
            "{entry:?}"
        );
    }

    let info = call(&mut admin, |admin| admin.submit_describe_cluster(PATIENCE_MS));
    assert_shows(&cluster.tool("ClusterTool", "cluster-id"), &[&format!("Cluster ID: {}", info.id)]);
    assert!(info.brokers.iter().map(|broker| broker.address.to_string()).eq(cluster.brokers()));
}

#[test]
fn records_are_deleted_and_offsets_listed() {
    let (cluster, mut admin) = (Cluster::main(), admin(Cluster::main()));
    let topic = cluster.topic("trimmed", 3);
    let name = topic.name();
    write(config(&topic), &topic, &dealt(numbered(0..30, 20), 0..3));
    let starts = call(&mut admin, |admin| {
        admin.submit_delete_records(&[(name, 0, 4), (name, 1, 99), (name, 2, 10)], PATIENCE_MS)
    });
    let starts: Vec<_> = starts.into_iter().map(|start| start.map_err(|error| error.kind())).collect();
    assert_eq!(starts, [Ok(4), Err(ErrorKind::Broker(ErrorCode::OFFSET_OUT_OF_RANGE)), Ok(10)]);
    for (spec, time) in [(OffsetSpec::Earliest, "earliest"), (OffsetSpec::Latest, "latest")] {
        let offsets = all(&mut admin, |admin| {
            admin.submit_list_offsets(&[0, 1, 2].map(|index| (name, index, spec)), PATIENCE_MS)
        });
        let lines: String = (0..)
            .zip(offsets)
            .map(|(index, offset)| format!("{name}:{index}:{}\n", offset.unwrap()))
            .collect();
        assert_eq!(lines, cluster.tool("GetOffsetShell", &format!("--topic {name} --time {time}")));
    }
}

#[test]
fn groups_and_their_offsets_are_set_listed_and_deleted() {
    let (cluster, mut admin) = (Cluster::main(), admin(Cluster::main()));
    let (topic, group) = (cluster.topic("grouped", 2), unique_name(&"g".repeat(300)));
    let name = topic.name();
    let offset = |partition, offset| GroupOffset {
        topic: name.into(),
        partition,
        offset,
        metadata: "m".repeat(3_000),
    };
    admin.set_group_offsets(&group, &[offset(0, 7), offset(1, 9)], PATIENCE_MS).unwrap();
    all(&mut admin, |admin| admin.submit_delete_group_offsets(&group, &[(name, 0)], PATIENCE_MS));
    let shown = cluster.tool(GROUP_COMMAND, &format!("--describe --group {group}"));
    assert_shows(&shown, &[&format!("{name} 1 9 ")]);
    assert_eq!(shown.matches(name).count(), 1, "{shown}");
    assert_eq!(admin.group_offsets(&group, PATIENCE_MS).unwrap(), [offset(1, 9)]);
    assert!(admin.groups(PATIENCE_MS).unwrap().iter().any(|listing| listing.id == group));

    let deleted = call(&mut admin, |admin| admin.submit_delete_groups(&[&group, "never-was"], PATIENCE_MS));
    assert_eq!(deleted[0], Ok(()));
    assert_eq!(deleted[1].as_ref().unwrap_err().kind(), ErrorKind::Broker(ErrorCode::GROUP_ID_NOT_FOUND));
    assert!(!cluster.tool(GROUP_COMMAND, "--list").contains(&group));
}

#[test]
fn the_preferred_leader_is_elected() {
    let (cluster, mut admin) = (Cluster::main(), admin(Cluster::main()));
    let topic = cluster.topic_with("elected", 1, 2, &[]);
    let name = topic.name();
    let describe =
        |admin: &mut Admin| all(admin, |admin| admin.submit_describe_topics(&[name], PATIENCE_MS)).remove(0);
    let [first, second] = describe(&mut admin).partitions[0].replicas[..] else { panic!() };
    let file = env::temp_dir().join(name);
    let json = format!(
        r#"{{"version":1,"partitions":[{{"topic":"{name}","partition":0,"replicas":[{second},{first}]}}]}}"#
    );
    fs::write(&file, json).unwrap();
    cluster.tool(
        "reassign.ReassignPartitionsCommand",
        &format!("--execute --reassignment-json-file {}", file.display()),
    );
    fs::remove_file(file).unwrap();

    // The controller elects by itself every five minutes.
    let is_needed = describe(&mut admin).partitions[0].leader == Some(first);
    let mut elect = || {
        all(&mut admin, |admin| admin.submit_elect_leaders(Election::Preferred, &[(name, 0)], PATIENCE_MS))
    };
    assert_eq!([elect(), elect()], [[is_needed], [false]]);
    assert_shows(
        &cluster.tool("TopicCommand", &format!("--describe --topic {name}")),
        &[&format!("Leader: {second} ")],
    );
}

#[test]
fn acls_are_created_listed_and_deleted() {
    let (cluster, mut admin) = (Cluster::secure(), admin(Cluster::secure()));
    let (user, name) = (format!("User:{}", unique_name("acl")), unique_name("guarded"));
    let mut denial = Acl::allow(&user, AclOperation::Write, AclResource::Topic, &name);
    denial.permission = AclPermission::Deny;
    denial.pattern = AclPattern::Prefixed;
    denial.host = "10.0.0.7".into();
    all(&mut admin, |admin| admin.submit_create_acls(&[denial.clone()], PATIENCE_MS));
    cluster.tool("AclCommand", &format!("--add --allow-principal {user} --operation Read --group {name}"));
    let list = || cluster.tool("AclCommand", &format!("--list --principal {user}"));
    assert_shows(
        &list(),
        &[
            &format!("TOPIC, name={name}, patternType=PREFIXED"),
            "host=10.0.0.7, operation=WRITE, permissionType=DENY",
        ],
    );

    let mut filter = AclFilter::default();
    filter.principal = Some(user.clone());
    let both = [denial, Acl::allow(&user, AclOperation::Read, AclResource::Group, &name)];
    assert_eq!(call(&mut admin, |admin| admin.submit_list_acls(&filter, PATIENCE_MS)), both);
    let mut deleted = all(&mut admin, |admin| admin.submit_delete_acls(&[filter], PATIENCE_MS)).remove(0);
    deleted.sort();
    assert_eq!(deleted, both);
    assert!(!list().contains(&name));
}

#[test]
fn a_scram_user_is_made_logs_in_and_is_deleted() {
    let (cluster, mut admin) = (Cluster::secure(), admin(Cluster::secure()));
    let user = unique_name("scram");
    let mut strong = NewScramCredential::new(&user, ScramHash::Sha512, "pass word");
    strong.iterations = 8_192;
    let credentials = [NewScramCredential::new(&user, ScramHash::Sha256, "other"), strong];
    all(&mut admin, |admin| admin.submit_set_scram_credentials(&credentials, PATIENCE_MS));
    let describe = || cluster.tool(CONFIG_COMMAND, "--describe --entity-type users");
    assert_shows(&describe(), &[&user, "SCRAM-SHA-512=iterations=8192"]);
    let users = call(&mut admin, |admin| admin.submit_list_scram_users(PATIENCE_MS));
    let listed = users.iter().find(|listed| listed.name == user).unwrap();
    assert_eq!(listed.credentials, [(ScramHash::Sha256, 4_096), (ScramHash::Sha512, 8_192)]);

    let login = Config::new(&Listener::Sasl.address()).security_protocol(SecurityProtocol::SaslPlaintext);
    let login = login.sasl_mechanism(Mechanism::ScramSha512).sasl_username(&user).sasl_password("pass word");
    assert_eq!(Admin::new(login).unwrap().metadata(Some(&[]), PATIENCE_MS).unwrap().brokers.len(), 1);

    let both = [(&*user, ScramHash::Sha256), (&user, ScramHash::Sha512)];
    all(&mut admin, |admin| admin.submit_delete_scram_credentials(&both, PATIENCE_MS));
    assert!(!describe().contains(&user));
}

#[test]
fn calls_go_on_side_by_side_in_another_loop_and_end_by_their_timeouts() {
    let cluster = Cluster::main();
    let topic = cluster.topic("looped", 3);
    let mut admins = [admin(cluster), Admin::new(Config::new("127.0.0.1:1")).unwrap()];
    let calls = admins
        .each_mut()
        .map(|admin| admin.submit_watermarks(&[(topic.name(), 0), (topic.name(), 7)], 3_000));
    let mut results = [None, None];
    while results.contains(&None) {
        pollka::wait(admins.each_ref().map(|admin| Some(admin.watch())), 60_000).unwrap();
        for ((admin, call), result) in admins.iter_mut().zip(calls).zip(&mut results) {
            admin.poll(0).unwrap();
            *result = result.take().or_else(|| admin.take(call));
        }
    }
    let [answered, unreachable] = results.map(|result| result.unwrap().unwrap());
    assert_eq!(answered[0].as_ref().unwrap().high, 0);
    assert_eq!(answered[1].as_ref().unwrap_err().kind(), ErrorKind::UnknownPartition { count: 3 });
    assert!(unreachable.iter().all(|result| result.as_ref().is_err_and(Error::timed_out)));
}
