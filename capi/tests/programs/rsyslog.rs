//! Debian's rsyslog, as a private instance that reads a socket of its own.

use std::fs;
use std::os::unix::net::UnixDatagram;

use tempfile::TempDir;

use crate::compiler::compile_for_debian;
use crate::library::Library;
use crate::running::{Running, numbered_lines, sorted_lines, wait_until};
use crate::support::{Cluster, Group, Message, Relay, Topic, kcat};

struct Rsyslog {
    daemon: Running,
    folder: TempDir,
}

impl Rsyslog {
    /// `FOLDER` in `rules` stands for its own.
    fn start(rules: &str) -> Self {
        let folder = TempDir::new().unwrap();
        // Its own messages stay with it, and a busy machine does not make it give up on its inputs.
        let config = format!(
            r#"global(workDirectory="FOLDER" processInternalMessages="on" inputs.timeout.shutdown="60000")
               {rules}"#
        );
        fs::write(folder.path().join("conf"), config.replace("FOLDER", folder.path().to_str().unwrap()))
            .unwrap();
        let mut command = Library::Pollka.command("/usr/sbin/rsyslogd");
        command.arg("-n").arg("-f").arg(folder.path().join("conf")).arg("-i").arg(folder.path().join("pid"));
        Self { daemon: Running::start(&mut command), folder }
    }

    fn forwarding(brokers: &str, topic: &Topic, parameters: &str) -> Self {
        let rsyslog = Self::start(&format!(
            r#"module(load="imuxsock" SysSock.Use="off")
               module(load="omkafka")
               module(load="impstats" interval="1" log.syslog="off" log.file="FOLDER/statistics")
               template(name="bare" type="string" string="%msg:2:$%")
               input(type="imuxsock" socket="FOLDER/socket" ruleset="forward")
               ruleset(name="forward") {{
                 action(type="omkafka" broker="{brokers}" topic="{}" template="bare" {parameters})
               }}
               action(type="omfile" file="FOLDER/own")"#,
            topic.name()
        ));
        wait_until("it listens", || rsyslog.folder.path().join("socket").exists());
        rsyslog
    }

    fn log(&self, lines: &str) {
        let (socket, path) = (UnixDatagram::unbound().unwrap(), self.folder.path().join("socket"));
        for line in lines.lines() {
            socket.send_to(format!("<14>test: {line}").as_bytes(), &path).unwrap();
        }
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    /// The latest value of one of omkafka's counters.
    fn counter(&self, name: &str) -> u64 {
        let statistics = self.file("statistics");
        let lines = statistics.lines().filter(|line| line.contains("origin=omkafka"));
        let mut values = lines.flat_map(str::split_whitespace).filter_map(|pair| pair.strip_prefix(name));
        values.next_back().map_or(0, |value| value[1..].parse().unwrap())
    }
}

fn stored(topic: &Topic) -> Vec<String> {
    sorted_lines(&kcat::attempt("-C", topic, &["-e"]).unwrap())
}

#[test]
fn a_lone_log_line_arrives_with_no_further_call() {
    let topic = Cluster::auto().topic("rsyslog-lone", 1);
    let mut rsyslog = Rsyslog::forwarding(topic.cluster().bootstrap(), &topic, "");
    rsyslog.log("alone");
    wait_until("the line is stored", || topic.watermarks(0).1 == 1);
    rsyslog.daemon.stop();
    assert_eq!(stored(&topic), ["alone"]);
}

#[test]
fn omkafka_sends_a_burst_and_reads_the_statistics() {
    let topic = Cluster::auto().topic("rsyslog-burst", 3);
    let parameters = r#"partitions.auto="on" statsFile="FOLDER/json"
                        confParam=["compression.codec=lz4", "statistics.interval.ms=100"]"#;
    let (mut rsyslog, mut count) =
        (Rsyslog::forwarding(topic.cluster().bootstrap(), &topic, parameters), 5000);
    rsyslog.log(&numbered_lines(0..count));
    // omkafka polls only when it has a line to send.
    wait_until("the counters show it", || {
        rsyslog.log(&numbered_lines(count..count + 1));
        count += 1;
        rsyslog.counter("acked") >= 5000 && rsyslog.counter("rtt_avg_usec") > 0
    });
    wait_until("all is stored", || (0..3).map(|p| topic.watermarks(p).1).sum::<i64>() >= count as i64);
    rsyslog.daemon.stop();
    assert!(stored(&topic) == sorted_lines(&numbered_lines(0..count)));
    assert!(rsyslog.file("json").contains("msg_size_max"));
    assert!(
        rsyslog.file("own").contains("msg_max=100000 msg_size_max=1073741824"),
        "{}",
        rsyslog.file("own")
    );
}

#[test]
fn a_routine_disconnect_does_not_suspend_omkafka() {
    let (topic, relay) = (Cluster::auto().topic("rsyslog-cut", 1), Relay::before(Cluster::auto()));
    let mut rsyslog = Rsyslog::forwarding(&relay.address, &topic, "");
    for count in 1..=3 {
        rsyslog.log(&numbered_lines(count - 1..count));
        wait_until("the line is stored", || topic.watermarks(0).1 == count as i64);
        relay.cut();
    }
    rsyslog.daemon.stop();
    assert_eq!(stored(&topic), sorted_lines(&numbered_lines(0..3)));
    assert!(!rsyslog.file("own").contains("suspend"), "{}", rsyslog.file("own"));
}

#[test]
fn imkafka_reads_each_line_once_across_a_restart() {
    let topic = Cluster::auto().topic("rsyslog-input", 2);
    let group = Group::of(&topic);
    let rules = format!(
        r#"module(load="imkafka")
           template(name="raw" type="string" string="%rawmsg%\n")
           input(type="imkafka" broker="{}" topic="{}" consumergroup="{}" ruleset="keep"
                 confParam=["auto.offset.reset=earliest"])
           ruleset(name="keep") {{ action(type="omfile" file="FOLDER/lines" template="raw") }}
           action(type="omfile" file="FOLDER/own")"#,
        topic.cluster().bootstrap(),
        topic.name(),
        group.id
    );
    for lines in [0..200, 200..400].map(numbered_lines) {
        let messages = (0..).zip(lines.lines()).map(|(at, line)| Message::new(line).with_partition(at / 100));
        kcat::write(&topic, &messages.collect::<Vec<_>>(), &[]);
        let mut rsyslog = Rsyslog::start(&rules);
        wait_until("all is read", || rsyslog.file("lines").len() >= lines.len());
        rsyslog.daemon.stop();
        assert_eq!(sorted_lines(&rsyslog.file("lines")), sorted_lines(&lines));
    }
    assert_eq!([0, 1].map(|partition| group.committed(partition)), [200; 2]);
}

/// rsyslog cancels an input that takes more than a second to stop.
#[test]
fn a_thread_that_is_cancelled_in_a_call_does_not_abort_the_program() {
    let program = compile_for_debian("cancelled");
    for library in Library::BOTH {
        Running::start(&mut library.command(&program)).succeed();
    }
}
