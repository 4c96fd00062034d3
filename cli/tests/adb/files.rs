//! CSV and property files as people save them.

use std::time::Duration;
use std::{fs, thread};

use crate::postgres::{assert_same_rows, consumer, load, table};
use crate::programs::{PRODUCER, consume, produce, program, values};
use crate::running::{Running, eventually, run};
use crate::support::secure::{self, Listener};
use crate::support::{Cluster, Group};

#[test]
fn a_byte_order_mark_and_crlf_give_the_clean_files_rows() {
    let topic = Cluster::auto().topic("adb-windows", 1);
    produce(&topic, "", "\u{feff}\"1\",a\r\n2,\"b\r\nc\"\r\n3,\n").ok();
    assert_eq!(values(&topic), ["\"1\",a", "2,\"b\r\nc\"", "3,"]);
    let rows = load("n int, a text", 1, &consumer(&Group::of(&topic), ""), "format csv").unwrap();
    assert_same_rows(&table(r"as values (1, 'a'), (2, E'b\r\nc'), (3, null)"), &rows);
}

#[test]
fn rows_are_the_same_wherever_reads_end() {
    let topic = Cluster::auto().topic("adb-dribble", 1);
    let mut running = Running::start(program(PRODUCER, &topic, r"-escape \"));
    running.feed("\n");
    eventually("it is reading", || topic.watermarks(0).1 == 1);
    for byte in "a\r\n\"b\\\"\n\\\\\"\r\n\r\nc\n".bytes() {
        running.feed([byte]);
        thread::sleep(Duration::from_millis(10));
    }
    running.0.stdin = None;
    running.finish().ok();
    assert_eq!(values(&topic), ["", "a", "\"b\\\"\n\\\\\"", "", "c"]);
}

#[test]
fn a_first_value_from_greenplum_keeps_what_looks_like_a_byte_order_mark() {
    let topic = Cluster::auto().topic("adb-mark", 1);
    let mut command = program(PRODUCER, &topic, "");
    command.env("GP_XID", "1-0000000001");
    run(command, "\u{feff}a\n").ok();
    assert_eq!(values(&topic), ["\u{feff}a"]);
}

#[test]
fn files_that_cannot_be_read_as_rows_fail_with_the_cause() {
    let topic = Cluster::auto().topic("adb-unreadable", 1);
    let utf16: Vec<u8> = "\u{feff}1,a\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    produce(&topic, "", utf16).fails(1, "UTF-16");
    produce(&topic, "", "1,a\r2,b\r").fails(1, "lines must end in LF or CRLF");
    produce(&topic, "", "1,a").fails(1, "does not end with a newline");
    produce(&topic, "", "\\.\n").fails(1, "would end the load");
    for empty in ["", "\u{feff}"] {
        produce(&topic, "", empty).ok();
    }
    assert_eq!(topic.watermarks(0), (0, 0));
}

#[test]
fn a_property_file_saved_on_windows_logs_both_programs_in_over_tls() {
    let topic = Cluster::secure().topic("adb-login", 1);
    let (file, group) = (tempfile::NamedTempFile::new().unwrap(), Group::of(&topic));
    let save = |password: &str| {
        let lines = [
            "\u{feff}security.protocol = SASL_SSL",
            "# the cluster",
            &format!("ssl.ca.location ={}", secure::file("ca.pem")),
            "sasl.mechanism= SCRAM-SHA-256 ",
            "sasl.username = gateway",
            &format!("sasl.password = {password}"),
        ];
        fs::write(&file, lines.join("\r\n")).unwrap();
    };
    let flags = format!("-kafka-brokers {} -F {}", Listener::SaslTls.address(), file.path().display());
    save(secure::PASSWORD);
    produce(&topic, &flags, "row\n").ok();
    assert_eq!(consume(&group, &flags).text(), "row\n");

    save("wrong");
    consume(&group, &format!("{flags} -broker-timeout 5")).fails(1, "password");
    fs::write(&file, "password: hunter2").unwrap();
    let errors = consume(&group, &flags).fails(1, "line 1: expected NAME=VALUE");
    assert!(!errors.contains("hunter2"));
}
