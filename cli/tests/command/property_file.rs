//! `-F FILE`.

use tempfile::NamedTempFile;

use crate::commands::pollka;
use crate::running::{Finished, run};
use crate::support::secure::{self, Listener, PASSWORD};
use crate::support::{Cluster, Message, kcat};

fn with_file(text: impl AsRef<[u8]>, args: &[&str], input: &str) -> Finished {
    let file = tempfile::Builder::new().suffix(".conf").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    run(pollka(&[args, &["-F", file.path().to_str().unwrap()]].concat()), input)
}

#[test]
fn every_command_reads_a_file_as_editors_save_it() {
    let topic = Cluster::auto().topic("cli-file", 1);
    let brokers = topic.cluster().bootstrap();
    let text = format!("\u{feff}client.id=a=b#c\r\n\r\n  # a=comment\r\n\tbootstrap.servers = {brokers} ");
    with_file(&text, &["produce", "-t", topic.name()], "a\n").ok();
    assert_eq!(kcat::read(&topic, &[])[0].content(), Message::new("a"));
    assert_eq!(with_file(&text, &["consume", "-e", "-t", topic.name()], "").text(), "a\n");
    assert!(with_file(&text, &["metadata", "-t", topic.name()], "").text().contains(topic.name()));
}

#[test]
fn a_property_on_the_command_line_overrides_the_file() {
    let topic = Cluster::auto().topic("cli-override", 1);
    let text = format!("bootstrap.servers={}\ncompression.type=gzip\n", topic.cluster().bootstrap());
    with_file(text, &["produce", "-t", topic.name(), "-X", "compression.type=lz4"], &"a".repeat(999)).ok();
    assert_eq!(topic.stored_batches(0)[0].codec, "lz4");
}

#[test]
fn an_error_names_the_file_and_line_and_quotes_nothing() {
    let cases: [(&[u8], _); 7] = [
        (
            b"compression.type=\"hunter2\"",
            "compression.type must be one of none, gzip, snappy, lz4, zstd; quotes count",
        ),
        (b"password hunter2", "expected NAME=VALUE"),
        (b"sasl.pasword=hunter2", "unknown property; the nearest is sasl.password"),
        (b"hunter2==", "unknown property"),
        (b"linger.ms=5 sasl.password=hunter2", "sasl.password needs a line of its own"),
        (b"sasl.password=hunter2\xff", "the text is not UTF-8"),
        (b"a\0=\0hunter2", "the text is not UTF-8"),
    ];
    for (line, cause) in cases {
        let finished = with_file([b"# first\n\n", line].concat(), &["metadata"], "");
        let said = finished.fails(1, &format!(".conf: line 3: {cause}"));
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[test]
fn every_problem_of_the_file_and_the_flags_is_told_at_once() {
    let said = with_file("acks=7\nssl.trustore.location=a\n", &["metadata", "-Xlingr.ms=1"], "")
        .fails(1, "3 problems");
    for cause in ["line 1: acks must be", "nearest is ssl.truststore.location", "nearest is linger.ms"] {
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn a_missing_or_huge_file_is_named() {
    let path = NamedTempFile::new().unwrap().path().to_str().unwrap().to_owned();
    run(pollka(&["metadata", "-F", &path]), "").fails(1, &format!("cannot read {path}"));
    with_file(vec![b'#'; 2 << 20], &["metadata"], "").fails(1, ".conf is too large");
}

#[test]
fn a_file_logs_in_over_tls_and_a_failure_ends_the_start_with_its_cause() {
    let topic = Cluster::secure().topic("cli-secure", 1);
    let file = |ca: &str, password: &str| {
        format!(
            "bootstrap.servers={}\nsecurity.protocol=SASL_SSL\nssl.ca.location={}\n\
             sasl.mechanism=SCRAM-SHA-512\nsasl.username=gateway\nsasl.password = {password}\r\n",
            Listener::SaslTls.address(),
            secure::file(ca),
        )
    };
    let (produce, consume) = (["produce", "-t", topic.name()], ["consume", "-e", "-t", topic.name()]);
    let (good, patient) = (file("ca.pem", PASSWORD), ["-m", "30"]);
    with_file(&good, &[&produce[..], &patient].concat(), "a\n").ok();
    assert_eq!(with_file(&good, &[&consume[..], &patient].concat(), "").text(), "a\n");

    with_file(file("other-ca.pem", PASSWORD), &consume, "").fails(1, "certificate");
    let said = with_file(file("ca.pem", "hunter2"), &produce, "b\n").fails(1, "sasl.password");
    assert!(!said.contains("hunter2"), "{said}");
    assert_eq!(topic.watermarks(0), (0, 1));
}
