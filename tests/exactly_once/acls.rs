//! Each ACL that transactions need: its lack is named, and nothing is committed without it.

use std::iter;

use pollka::AclOperation::{self, Describe, Read, Write};
use pollka::{
    Acl, AclResource, Admin, Config, Consumer, Error, ErrorCode, ErrorKind, Event, Offset, Producer,
};

use crate::common::{PATIENCE_MS, eventually};
use crate::folder::{Folder, config, deliver, spool_values};
use crate::support::secure::{Listener, PASSWORD};
use crate::support::{Cluster, Group, Message, Topic, TransactionalId, kcat};
use crate::transactions::{begin_with, initialized, values};

/// Logs in as a user who has only the ACLs that a test gives.
fn as_guest(mut config: Config) -> Config {
    let settings = [
        ("bootstrap.servers", &*Listener::Sasl.address()),
        ("security.protocol", "SASL_PLAINTEXT"),
        ("sasl.mechanism", "PLAIN"),
        ("sasl.username", "guest"),
        ("sasl.password", PASSWORD),
    ];
    for (name, value) in settings {
        config.set(name, value).unwrap();
    }
    config
}

fn allow(operation: AclOperation, resource: AclResource, name: &str) {
    let mut admin = Admin::new(Config::new(Cluster::secure().bootstrap())).unwrap();
    let acl = Acl::allow("User:guest", operation, resource, name);
    let call = admin.submit_create_acls(std::slice::from_ref(&acl), PATIENCE_MS);
    admin.wait(call).unwrap().remove(0).unwrap();
    eventually("the broker has the ACL", || {
        let call = admin.submit_list_acls(&Default::default(), PATIENCE_MS);
        admin.wait(call).unwrap().contains(&acl)
    });
}

/// A topic and a transactional id to which the guest may write.
fn writable() -> (Topic, TransactionalId) {
    let (topic, id) = (Cluster::secure().topic("acl", 1), TransactionalId::new(Cluster::secure()));
    allow(Write, AclResource::Topic, topic.name());
    allow(Write, AclResource::TransactionalId, &id.name);
    (topic, id)
}

#[track_caller]
fn assert_names(error: &Error, code: ErrorCode) {
    assert!(error.to_string().contains(&code.to_string()) && !error.timed_out(), "{error}");
}

#[test]
fn a_transactional_id_needs_write() {
    let id = TransactionalId::new(Cluster::secure());
    let init = || {
        Producer::new(as_guest(Config::default()).transactional_id(&id.name))?.init_transactions(PATIENCE_MS)
    };
    // FindCoordinator needs only Describe, so with that the refusal is InitProducerId's.
    for operation in [Describe, Write] {
        let error = init().unwrap_err();
        assert_eq!(
            error.kind(),
            ErrorKind::Broker(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED),
            "{error}"
        );
        assert!(error.is_fatal());
        allow(operation, AclResource::TransactionalId, &id.name);
    }
    init().unwrap();
}

#[test]
fn offsets_need_read_on_their_group() {
    let (output, id) = writable();
    let input = Cluster::secure().topic("acl", 1);
    allow(Read, AclResource::Topic, input.name());
    kcat::write(&input, &[Message::new("in")], &[]);
    let group = Group::of(&input);
    // The consumer's own user may do anything.
    let reading = Config::new(input.cluster().bootstrap()).group_id(&group.id).auto_commit(false);
    let mut consumer = Consumer::new(reading).unwrap();
    consumer.assign(input.name(), 0, Offset::At(0)).unwrap();
    let batch = consumer.poll(PATIENCE_MS).unwrap().unwrap();
    let copy = |value| {
        let mut producer = initialized(as_guest(Config::default()).transactional_id(&id.name));
        begin_with(&mut producer, &output, value);
        producer.send_offsets(&consumer, &batch)?;
        producer.commit_transaction(PATIENCE_MS, |_| {})
    };

    assert_names(&copy("refused").unwrap_err(), ErrorCode::GROUP_AUTHORIZATION_FAILED);
    assert_eq!(group.committed(0), -1);
    allow(Read, AclResource::Group, &group.id);
    copy("allowed").unwrap();
    assert_eq!(values(&output, &id), ["allowed"]);
    assert_eq!(group.committed(0), 1);
}

#[test]
fn a_spool_keeps_its_records_until_it_may_commit_its_position() {
    let ((topic, id), folder) = (writable(), Folder::new());
    let mut producer = Producer::new(as_guest(config(folder.path(), "")).transactional_id(&id.name)).unwrap();
    spool_values(&mut producer, &topic, &[(1, "kept")]);
    let grants = [
        (ErrorCode::GROUP_AUTHORIZATION_FAILED, AclResource::Group, &*id.name),
        (ErrorCode::TOPIC_AUTHORIZATION_FAILED, AclResource::Topic, topic.name()),
    ];
    for (code, resource, name) in grants {
        eventually(&format!("the spool meets {code}"), || {
            producer.poll(20, |report| panic!("{report:?}")).unwrap();
            iter::from_fn(|| producer.next_event()).any(
                |event| matches!(event, Event::Error(error) if error.to_string().contains(&code.to_string())),
            )
        });
        assert_names(&producer.obstacle().unwrap(), code);
        assert_eq!(producer.queued_records(), 1);
        allow(Read, resource, name);
    }
    assert_eq!(deliver(&mut producer), [1]);
    assert_eq!(values(&topic, &id), ["kept"]);
}
