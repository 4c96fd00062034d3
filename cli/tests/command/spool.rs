//! `pollka produce` with a spool, and `pollka spool`.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::commands::pollka;
use crate::running::{Finished, Running, eventually, piped, run};
use crate::support::{Cluster, DeadPort, Topic, TransactionalId, kcat};

struct Spool {
    folder: TempDir,
    dead: DeadPort,
}

impl Spool {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), dead: DeadPort::new() }
    }

    fn command(&self, args: &[&str]) -> Command {
        let directory = format!("spool.directory={}", self.folder.path().display());
        pollka(&[args, &["-X", &directory]].concat())
    }

    fn producer(&self, brokers: &str, topic: &Topic, args: &[&str]) -> Command {
        let limits = ["-X", "spool.max.bytes=4194304", "-X", "memory.budget.bytes=1048576"];
        self.command(&[&["produce", "-b", brokers, "-t", topic.name()], &limits[..], args].concat())
    }

    fn offline(&self, topic: &Topic, args: &[&str], input: &str) -> Finished {
        run(self.producer(&self.dead.address().to_string(), topic, &[&["--wait", "0"], args].concat()), input)
    }

    fn online(&self, topic: &Topic, args: &[&str], input: &str) -> Finished {
        run(self.producer(topic.cluster().bootstrap(), topic, &[&["--wait", "50"], args].concat()), input)
    }

    fn drain(&self, topic: &Topic) -> Finished {
        run(self.command(&["spool", "drain", "-b", topic.cluster().bootstrap(), "--wait", "50"]), "")
    }

    fn status(&self) -> String {
        run(self.command(&["spool", "status"]), "").text()
    }
}

#[track_caller]
fn ends(finished: Finished, code: i32, summary: &str) -> String {
    let is_so = finished.code == Some(code) && finished.stderr.ends_with(&format!("{summary}\n"));
    assert!(is_so, "wanted {summary:?}: {:?} {}", finished.code, finished.stderr);
    finished.stderr
}

fn stored(topic: &Topic) -> String {
    kcat::read(topic, &[])
        .into_iter()
        .map(|read| String::from_utf8(read.value.unwrap()).unwrap() + "\n")
        .collect()
}

/// Lines of a kilobyte.
fn lines(count: usize) -> String {
    (1..=count).map(|number| format!("{number:1000}\n")).collect()
}

#[test]
fn lines_spooled_with_no_broker_are_drained_in_order() {
    let (spool, topic) = (Spool::new(), Cluster::auto().topic("cli-spool", 1));
    ends(spool.offline(&topic, &[], "a\n"), 0, "1 record waits in the spool");
    let waited = run(spool.producer(&spool.dead.address().to_string(), &topic, &["--wait", "0.3"]), "b\nc");
    ends(waited, 0, "3 records wait in the spool");
    assert!(spool.status().starts_with("waiting records: 3\n"));

    let dead = spool.dead.address().to_string();
    let stuck = run(spool.command(&["spool", "drain", "-q", "-b", &dead, "--wait", "0.3"]), "");
    assert!(ends(stuck, 1, "3 records wait in the spool").starts_with("pollka: timed out"));

    ends(spool.drain(&topic), 0, "0 records wait in the spool, 3 delivered");
    assert_eq!(
        spool.status(),
        "waiting records: 0\nwaiting bytes: 0\ndropped records: 0\nlost records: 0\nrefused records: 0\n"
    );
    ends(
        spool.online(&topic, &["-X", "linger.ms=140000"], "d\n"),
        0,
        "0 records wait in the spool, 1 delivered",
    );
    assert_eq!(stored(&topic), "a\nb\nc\nd\n");
}

#[test]
fn status_works_while_a_second_producer_is_locked_out() {
    let (spool, topic) = (Spool::new(), Cluster::auto().absent_topic("cli-locked"));
    let mut running = Running::start(spool.producer(&spool.dead.address().to_string(), &topic, &[]));
    running.feed("a\nb\n");
    eventually("the lines are durable", || {
        run(spool.command(&["spool", "status"]), "").stdout.starts_with(b"waiting records: 2\n")
    });
    spool.offline(&topic, &[], "c\n").fails(1, "in use by another producer");
    spool.drain(&topic).fails(1, "in use by another producer");
    drop(running);
    ends(spool.offline(&topic, &[], ""), 0, "2 records wait in the spool");
}

#[test]
fn a_refused_record_stops_nothing_and_is_blamed_on_its_own_run() {
    let topic = Cluster::auto().topic_with("cli-refused", 1, 1, &[("max.message.bytes", "2000")]);
    let (spool, large) = (Spool::new(), "x".repeat(5000));
    ends(spool.offline(&topic, &[], &format!("{large}\na\n")), 0, "2 records wait in the spool");
    let said = ends(spool.online(&topic, &[], &format!("b\n{large}\nc\n")), 1, "3 delivered, 2 failed");
    assert!(said.contains("an earlier run's record") && said.contains("line 2: not stored"), "{said}");
    assert!(!said.contains("line 1"), "{said}");
    assert_eq!(stored(&topic), "a\nb\nc\n");
}

#[test]
fn a_full_spool_with_no_broker_names_the_first_line_not_taken() {
    let (spool, topic) = (Spool::new(), Cluster::auto().topic("cli-full", 1));
    let said =
        spool.offline(&topic, &["-q", "-m", "0.2"], &lines(6000)).fails(1, "the spool or its disk is full");
    let line: usize = said.split(' ').nth(2).unwrap().parse().unwrap();
    assert!(line > 3500, "{said}");
    ends(spool.drain(&topic), 0, &format!("0 records wait in the spool, {} delivered", line - 1));
    assert!(stored(&topic) == lines(line - 1));
}

#[test]
fn a_full_spool_is_waited_out_while_deliveries_make_room() {
    let (spool, topic) = (Spool::new(), Cluster::auto().topic("cli-room", 1));
    ends(spool.online(&topic, &[], &lines(15_000)), 0, "0 records wait in the spool, 15000 delivered");
    assert!(stored(&topic) == lines(15_000));
}

#[test]
fn dropping_the_oldest_keeps_the_newest_and_counts_the_rest() {
    let (spool, topic) = (Spool::new(), Cluster::auto().topic("cli-drop", 1));
    let finished = spool.offline(&topic, &["-X", "spool.overflow=drop_oldest"], &lines(9000));
    ends(finished, 0, "dropped to make room");
    ends(spool.drain(&topic), 0, "delivered");
    let kept = stored(&topic);
    assert!(lines(9000).ends_with(&kept) && kept.lines().count() > 2500);
    assert!(spool.status().contains(&format!("dropped records: {}\n", 9000 - kept.lines().count())));
}

#[test]
fn damage_fails_the_drain_and_the_rest_is_delivered() {
    let (spool, topic) = (Spool::new(), Cluster::auto().topic("cli-damage", 1));
    ends(spool.offline(&topic, &[], "one\nspoilt\nthree\n"), 0, "3 records wait in the spool");
    let path = spool.folder.path().join("0-0.spool");
    let mut bytes = fs::read(&path).unwrap();
    let at = memchr::memmem::find(&bytes, b"spoilt").unwrap();
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
    ends(spool.drain(&topic), 1, "0 records wait in the spool, 2 delivered, 1 lost to damage");
    assert_eq!(stored(&topic), "one\nthree\n");
}

#[test]
fn a_line_that_can_never_be_spooled_ends_the_reading_and_keeps_those_before() {
    let (spool, topic) = (Spool::new(), Cluster::auto().absent_topic("cli-long"));
    let finished = spool.offline(&topic, &["-q"], &format!("a\n{}\nb\n", "x".repeat(2 << 20)));
    let said = finished.fails(1, "line 2 and those after it were not taken: the record is over the limit");
    assert!(said.ends_with("1 record waits in the spool\n"), "{said}");
}

#[test]
fn a_folder_with_no_spool_is_an_error_and_is_left_alone() {
    let (spool, topic) = (Spool::new(), Cluster::auto().absent_topic("cli-no-spool"));
    spool.drain(&topic).fails(1, "holds no spool");
    run(spool.command(&["spool", "status"]), "").fails(1, "no valid state file");
    assert_eq!(fs::read_dir(&spool.folder).unwrap().count(), 0);
    run(pollka(&["spool", "status"]), "").fails(1, "give -X spool.directory");
    let dead = spool.dead.address().to_string();
    run(pollka(&["produce", "-b", &dead, "-t", "a", "--wait", "1"]), "").fails(1, "--wait needs a spool");
}

#[test]
fn refused_records_are_listed_retried_and_discarded() {
    let topic = Cluster::auto().topic_with("cli-aside", 1, 1, &[("max.message.bytes", "2000")]);
    let (spool, large) = (Spool::new(), format!("\"{}", "x".repeat(5000)));
    let said =
        ends(spool.online(&topic, &["-H", "unit=bar"], &format!("a\n{large}\n")), 1, "1 delivered, 1 failed");
    assert!(
        said.contains("pollka spool refused") && spool.status().ends_with("refused records: 1\n"),
        "{said}"
    );

    let listed = run(spool.command(&["spool", "refused"]), "").text();
    let envelope: Value = serde_json::from_str(&listed).unwrap();
    assert_eq!((&envelope["topic"], &envelope["payload"]), (&json!(topic.name()), &json!(large)));
    assert!(
        envelope["headers"] == json!(["unit", "bar"])
            && envelope["reason"].to_string().contains("MESSAGE_TOO_LARGE")
    );
    assert_eq!(run(spool.command(&["spool", "refused", "-t", "other"]), "").text(), "");
    let roomy = Cluster::auto().topic("cli-roomy", 1);
    run(pollka(&["produce", "-J", "-b", roomy.cluster().bootstrap(), "-t", roomy.name()]), &listed).text();
    assert_eq!(stored(&roomy), format!("{large}\n"));

    ends(run(spool.command(&["spool", "retry"]), ""), 0, "1 record waits in the spool again");
    ends(spool.drain(&topic), 1, "0 records wait in the spool, 1 failed");
    ends(run(spool.command(&["spool", "discard", "-t", "other"]), ""), 0, "0 records were discarded");
    ends(run(spool.command(&["spool", "discard"]), ""), 0, "1 record was discarded");
    assert!(spool.status().ends_with("refused records: 0\n"));
}

#[test]
fn status_shows_each_topics_age_and_obstacle_and_a_mistyped_topic_can_be_discarded() {
    let (spool, typo) = (Spool::new(), Cluster::main().absent_topic("cli-typo"));
    let topic = Cluster::main().topic("cli-meant", 1);
    ends(spool.offline(&typo, &[], "a\nb\n"), 0, "2 records wait in the spool");
    let mut running = Running::start(spool.producer(topic.cluster().bootstrap(), &topic, &[]));
    running.feed("c\n");
    eventually("the obstacle is stored", || spool.status().contains("the topic does not exist"));
    eventually("the other topic is stored", || stored(&topic) == "c\n");
    drop(running);

    let status: Value =
        serde_json::from_str(&run(spool.command(&["spool", "status", "-J"]), "").text()).unwrap();
    let row = status["topics"].as_array().unwrap().iter().find(|row| row["topic"] == typo.name()).unwrap();
    assert!(row["waiting_records"] == 2 && row["oldest_age_ms"].as_u64().unwrap() > 1_000, "{status}");
    let discarded = run(spool.command(&["spool", "discard", "--waiting", "-t", typo.name()]), "");
    ends(discarded, 0, "2 records were discarded");
    assert!(!spool.status().contains(typo.name()));
}

#[test]
fn a_disk_that_fills_with_no_broker_names_the_first_line_that_is_not_durable() {
    let (spool, topic) = (Spool::new(), Cluster::auto().topic("cli-disk", 1));
    let producer =
        spool.producer(&spool.dead.address().to_string(), &topic, &["-q", "-m", "0.2", "--wait", "0"]);
    // No file may pass 200 KiB, which fails a write as a full disk does.
    let mut limited = piped("bash");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 200; exec "$@""#, "bash"]);
    limited.arg(producer.get_program()).args(producer.get_args());
    let said = run(limited, lines(1000)).fails(1, "and those after it were not taken");
    let line: usize = said.split(' ').nth(2).unwrap().parse().unwrap();
    assert!(line > 50, "{said}");
    ends(spool.drain(&topic), 0, &format!("0 records wait in the spool, {} delivered", line - 1));
    assert!(stored(&topic) == lines(line - 1));
}

#[test]
fn with_a_transactional_id_a_spool_that_has_forgotten_its_deliveries_repeats_none() {
    let (spool, copy, topic) = (Spool::new(), Spool::new(), Cluster::auto().topic("cli-spool", 1));
    let id = TransactionalId::new(topic.cluster());
    let setting = ["-X", &format!("transactional.id={}", id.name)];
    ends(spool.offline(&topic, &setting, "a\nb\n"), 0, "2 records wait in the spool");
    for file in fs::read_dir(spool.folder.path()).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.folder.path().join(file.file_name())).unwrap();
    }
    let drain = ["spool", "drain", "-b", topic.cluster().bootstrap(), "--wait", "50"];
    ends(
        run(spool.command(&[&drain[..], &setting].concat()), ""),
        0,
        "0 records wait in the spool, 2 delivered",
    );
    let finished = copy.online(&topic, &setting, "c\n");
    assert!(finished.code == Some(0) && finished.stderr.contains(": 0 records wait"), "{}", finished.stderr);
    eventually("the markers are written", || id.state() == "CompleteCommit");
    assert_eq!(stored(&topic), "a\nb\nc\n");
}
