//! The same admin calls, good and bad, get the same answers from the mock as from Kafka.

use std::fmt::Debug;
use std::thread;
use std::time::Duration;

use pollka::core::ScramHash;
use pollka::mock::{self, Server};
use pollka::{
    Acl, AclFilter, AclOperation, AclResource, Admin, CallId, Config, ConfigChange, ConfigResource,
    ConfigSource, Election, GroupOffset, NewScramCredential, NewTopic, OffsetSpec, Results,
};

use crate::clients::PATIENCE_MS as MS;
use crate::support::{Cluster, unique_name};

struct Transcript {
    admin: Admin,
    lines: Vec<String>,
}

impl Transcript {
    fn note<T: Debug + 'static>(
        &mut self,
        what: &str,
        submit: impl FnOnce(&mut Admin) -> CallId<Results<T>>,
    ) {
        self.note_as(what, submit, |answer| answer);
    }

    fn note_as<T: 'static, U: Debug>(
        &mut self,
        what: &str,
        submit: impl FnOnce(&mut Admin) -> CallId<Results<T>>,
        show: impl Fn(T) -> U,
    ) {
        let call = submit(&mut self.admin);
        for (index, result) in self.admin.wait(call).unwrap().into_iter().enumerate() {
            self.lines.push(format!("{what} {index}: {:?}", result.map(&show).map_err(|error| error.kind())));
        }
    }
}

fn transcript(bootstrap: &str, name: &str) -> Vec<String> {
    let config = Config::new(bootstrap).topic_wait_ms(200);
    let mut t = Transcript { admin: Admin::new(config).unwrap(), lines: Vec::new() };
    let absent = &*format!("{name}-absent");
    let (mut crowded, mut misconfigured) = (NewTopic::new(absent, 1), NewTopic::new(absent, 1));
    crowded.replicas = Some(9);
    misconfigured.configs = &[("retention.ms", "soon")];
    t.note("create", |a| a.submit_create_topics(&[NewTopic::new(name, 2), crowded, misconfigured], MS));
    t.note("create again", |a| a.submit_create_topics(&[NewTopic::new(name, 2)], MS));
    t.note("grow", |a| a.submit_grow_topics(&[(name, 3), (name, 3), (absent, 3)], MS));
    t.admin.wait_for_topic(name, 3, MS).unwrap();
    t.note_as("describe", |a| a.submit_describe_topics(&[name, absent], MS), |topic| topic.partitions);

    let (topic, missing) = (ConfigResource::Topic(name), ConfigResource::Topic(absent));
    let good = [ConfigChange::Set("retention.ms", "5000"), ConfigChange::Append("cleanup.policy", "compact")];
    let bad = [ConfigChange::Set("no.such", "1")];
    t.note("alter", |a| a.submit_alter_configs(&[(topic, &good), (topic, &bad), (missing, &good)], MS));
    let acl = Acl::allow(&format!("User:{name}"), AclOperation::Read, AclResource::Topic, name);
    t.note("create ACLs", |a| a.submit_create_acls(&[acl.clone(), acl.clone()], MS));
    t.note("set SCRAM", |a| {
        a.submit_set_scram_credentials(&[NewScramCredential::new(name, ScramHash::Sha256, "p")], MS)
    });
    // A broker hears of these changes from its controller.
    thread::sleep(Duration::from_secs(2));
    t.note_as(
        "configs",
        |a| a.submit_describe_configs(&[topic, missing], MS),
        |mut entries| {
            entries.retain(|entry| entry.source == ConfigSource::Topic);
            entries
        },
    );
    t.note("delete ACLs", |a| a.submit_delete_acls(&[AclFilter::from(acl.clone())], MS));
    t.note("delete SCRAM", |a| {
        a.submit_delete_scram_credentials(&[(name, ScramHash::Sha512), (name, ScramHash::Sha256)], MS)
    });

    t.note("delete records", |a| a.submit_delete_records(&[(name, 0, 0), (name, 1, 5), (name, 9, 0)], MS));
    t.note("offsets", |a| {
        a.submit_list_offsets(&[(name, 0, OffsetSpec::Latest), (name, 1, OffsetSpec::Timestamp(5))], MS)
    });
    t.note("elect", |a| a.submit_elect_leaders(Election::Preferred, &[(name, 0), (absent, 0)], MS));
    let offset =
        |partition| GroupOffset { topic: name.into(), partition, offset: 4, metadata: "note".into() };
    t.note("commit", |a| a.submit_set_group_offsets(name, &[offset(0), offset(1), offset(9)], MS));
    t.note("delete offsets", |a| a.submit_delete_group_offsets(name, &[(name, 0), (absent, 0)], MS));
    t.note("delete offsets of no group", |a| a.submit_delete_group_offsets(absent, &[(name, 0)], MS));
    t.note("group offsets", |a| a.submit_group_offsets(&[name, absent], MS));
    t.note_as(
        "groups",
        |a| a.submit_describe_groups(&[name, absent], MS),
        |group| group.map(|group| group.state),
    );
    t.note("delete groups", |a| a.submit_delete_groups(&[name, absent], MS));
    t.note("delete", |a| a.submit_delete_topics(&[name, absent], MS));
    t.lines
}

#[test]
fn the_mock_answers_admin_calls_as_kafka_does() {
    let (server, name) = (Server::start(mock::Cluster::new(1)).unwrap(), unique_name("twin"));
    let (real, mocked) =
        (transcript(Cluster::secure().bootstrap(), &name), transcript(&server.bootstrap(), &name));
    let differences: Vec<_> = real.iter().zip(&mocked).filter(|(real, mocked)| real != mocked).collect();
    assert!(differences.is_empty() && real.len() == mocked.len(), "{differences:#?}");
    assert!(real.iter().filter(|line| line.contains("Err(")).count() >= 12, "{real:#?}");
    assert_eq!(server.with(|cluster| cluster.protocol_errors().to_vec()), [""; 0]);
}
