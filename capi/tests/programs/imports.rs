//! Programs that bind at load need every name that they import, used or not.

use std::collections::BTreeSet;
use std::process::Command;

use crate::library::prefix;
use crate::running::Running;

/// `files` is a shell pattern.
fn names(option: &str, files: &str) -> BTreeSet<String> {
    let script = format!("nm --dynamic --just-symbols --without-symbol-versions {option} {files}");
    let listed = Running::start(Command::new("sh").args(["-c", &script]).current_dir(prefix())).succeed();
    listed.lines().filter(|name| name.starts_with("rd_kafka_")).map(String::from).collect()
}

#[test]
fn every_name_that_the_programs_import_is_exported() {
    let exported = names("--defined-only", "lib/librdkafka.so.1");
    let installed = [
        "/usr/bin/kcat",
        "/usr/lib/*/librdkafka++.so.1",
        "/usr/lib/*/rsyslog/omkafka.so",
        "/usr/lib/*/rsyslog/imkafka.so",
        "/usr/lib/python3/dist-packages/confluent_kafka/cimpl.*.so",
    ];
    let listed = [include_str!("../imports/php-rdkafka.txt"), include_str!("../imports/syslog-ng.txt")];
    let listed = listed.map(|list| list.lines().map(String::from).collect());
    for imported in installed.map(|files| names("--undefined-only", files)).into_iter().chain(listed) {
        assert!(imported.contains("rd_kafka_new"));
        assert_eq!(Vec::from_iter(imported.difference(&exported)), [""; 0]);
    }
}
