//! The current confluent-kafka. Each function of `tests/python/current.py` must print the same on both libraries.

use std::process::Command;

use crate::library::{current_prefix, prefix};
use crate::running::Running;
use crate::support::Cluster;

fn run(function: &str, cluster: &'static Cluster) {
    let [ours, theirs] = [prefix().to_owned(), current_prefix()].map(|library| {
        let (topic, mut python) =
            (cluster.topic("current", 4), Command::new(current_prefix().join("bin/python")));
        // The binding has its own library's folder built in, which LD_LIBRARY_PATH would not override.
        python.env("LD_PRELOAD", library.join("lib/librdkafka.so.1"));
        python.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python"));
        python.args([
            "-B",
            "-c",
            &format!("import current; print(current.libversion()[0]); current.{function}()"),
        ]);
        let printed =
            Running::start(python.env("BROKERS", cluster.bootstrap()).env("TOPIC", topic.name())).succeed();
        let (version, rest) = printed.split_once('\n').unwrap();
        assert_eq!(version.contains("pollka"), library == prefix());
        rest.replace(topic.name(), "TOPIC")
    });
    assert!(ours == theirs && !ours.is_empty(), "pollka printed\n{ours}\nand librdkafka\n{theirs}");
}

macro_rules! tests {
    ($($cluster:ident: $($function:ident)*;)*) => {$($(
        #[test]
        fn $function() {
            run(stringify!($function), Cluster::$cluster());
        }
    )*)*};
}

tests! {
    main: a_member_copies_in_a_transaction configs groups group_offsets partitions descriptions;
    secure: acls users;
}
