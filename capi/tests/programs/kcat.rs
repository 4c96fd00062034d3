//! Debian's kcat, which must print on this library what it prints on its own.

use std::process::Command;

use serde_json::Value;

use crate::library::Library::{self, Debian, Pollka};
use crate::running::{Running, numbered_lines, sorted_lines, wait_until};
use crate::support::secure::{self, Listener, PASSWORD};
use crate::support::{Cluster, Group, OwnCluster, ProviderFile, Relay, Topic};

const READ_ALL: &str = "-C -e -o beginning";

/// `arguments` are separated by spaces.
fn command(library: Library, brokers: &str, arguments: &str) -> Command {
    let mut command = library.command("kcat");
    // The empty file keeps the user's own kcat.conf out.
    command.args(["-F", "/dev/null", "-m", "30", "-X", "fetch.wait.max.ms=20", "-b", brokers]);
    command.args(arguments.split_whitespace());
    command
}

fn start_at(library: Library, brokers: &str, topic: &Topic, arguments: &str) -> Running {
    Running::start(command(library, brokers, arguments).args(["-t", topic.name()]))
}

fn start(library: Library, topic: &Topic, arguments: &str) -> Running {
    start_at(library, topic.cluster().bootstrap(), topic, arguments)
}

fn write(library: Library, topic: &Topic, arguments: &str, input: &str) {
    start(library, topic, &format!("-P {arguments}")).feed(input).succeed();
}

/// The sorted lines that both libraries print.
#[track_caller]
fn on_both(start: impl Fn(Library) -> Running) -> Vec<String> {
    let [ours, theirs] = Library::BOTH.map(start).map(|mut kcat| sorted_lines(&kcat.succeed()));
    assert_eq!(ours, theirs);
    ours
}

#[track_caller]
fn read(topic: &Topic, arguments: &str) -> Vec<String> {
    on_both(|library| start(library, topic, arguments))
}

fn join(library: Library, group: &Group<'_>, arguments: &str) -> Running {
    let (id, topic) = (&group.id, group.topic.name());
    let arguments =
        format!("-u -X auto.offset.reset=earliest -X heartbeat.interval.ms=100 {arguments} -G {id} {topic}");
    Running::start(&mut command(library, group.topic.cluster().bootstrap(), &arguments))
}

#[test]
fn each_library_reads_every_codec_that_either_writes() {
    let codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
    let (topic, lines) = (Cluster::main().topic("kcat-codecs", 10), numbered_lines(0..500));
    for (partition, codec) in (0..).step_by(2).zip(codecs) {
        write(Pollka, &topic, &format!("-p {partition} -z {codec} -X linger.ms=100"), &lines);
        write(Debian, &topic, &format!("-p {} -z {codec}", partition + 1), &lines);
        assert!(topic.stored_batches(partition).iter().any(|batch| batch.codec == codec), "{codec}");
    }
    assert_eq!(read(&topic, &format!("{READ_ALL} -X check.crcs=true")), sorted_lines(&lines.repeat(10)));
}

#[test]
fn keys_nulls_and_headers_are_stored_alike_and_in_the_same_partitions() {
    let input: String = (0..40).map(|key| format!("key{key}:värde {key}\n")).collect::<String>() + "gone:\n";
    let [ours, theirs] = Library::BOTH.map(|library| {
        let topic = Cluster::main().topic("kcat-keys", 5);
        write(library, &topic, "-K: -Z -H one=1 -H empty= -H null -H one=again", &input);
        read(&topic, &format!(r"{READ_ALL} -Z -f %p|%o|%K|%k|%S|%s|%h\n"))
    });
    assert_eq!(ours, theirs);
    assert_eq!(ours.len(), 41);
    assert!(ours.iter().any(|line| line.ends_with("|gone|-1|NULL|one=1,empty=,null=NULL,one=again")));
}

#[test]
fn json_has_the_same_times_brokers_and_headers() {
    for (kind, name) in [("CreateTime", "create"), ("LogAppendTime", "logappend")] {
        let topic = Cluster::main().topic_with("kcat-json", 3, 1, &[("message.timestamp.type", kind)]);
        write(Pollka, &topic, "-K: -H trace=7", "a:1\nb:2\nc:\"3\"\nd:4\n");
        let lines = read(&topic, &format!("{READ_ALL} -J"));
        assert_eq!(lines.len(), 4);
        assert_eq!(serde_json::from_str::<Value>(&lines[0]).unwrap()["tstype"], name);
    }
}

#[test]
fn reading_starts_and_ends_at_offsets_and_times() {
    let topic = Cluster::main().topic("kcat-offsets", 1);
    for first in [0, 4, 8] {
        write(Pollka, &topic, "", &numbered_lines(first..first + 4));
    }
    let time_of = |offset| read(&topic, &format!("-C -o {offset} -c 1 -f %T")).remove(0);
    let (second, third) = (time_of(4), time_of(8));
    for (arguments, expected) in [
        ("-o 5".into(), 5..12),
        ("-p 0 -o -3".into(), 9..12),
        ("-o -100".into(), 0..12),
        ("-o end".into(), 0..0),
        ("-o 2 -c 3".into(), 2..5),
        ("-o 99 -X auto.offset.reset=smallest".into(), 0..12),
        (format!("-o s@{second}"), 4..12),
        (format!("-o s@{second} -o e@{third}"), 4..8),
    ] {
        let lines = read(&topic, &format!("-C -e {arguments}"));
        assert_eq!(lines, sorted_lines(&numbered_lines(expected)), "{arguments}");
    }
    for (time, offset) in [(&*second, 4), ("1", 0), ("9999999999999", -1), ("-1", 12), ("-2", 0)] {
        let query = format!("-Q -t {}:0:{time}", topic.name());
        let lines =
            on_both(|library| Running::start(&mut command(library, topic.cluster().bootstrap(), &query)));
        assert_eq!(lines, [format!("{} [0] offset {offset}", topic.name())]);
    }
}

#[test]
fn a_reader_without_a_subscription_goes_on_from_its_stored_offset() {
    let topic = Cluster::main().topic("kcat-stored", 1);
    write(Pollka, &topic, "", &numbered_lines(0..6));
    for library in Library::BOTH {
        let group = Group::of(&topic);
        let arguments = format!("-C -p 0 -o stored -X group.id={} -X auto.offset.reset=smallest", group.id);
        assert_eq!(start(library, &topic, &format!("{arguments} -c 4")).succeed(), numbered_lines(0..4));
        assert_eq!(group.committed(0), 4);
        assert_eq!(start(library, &topic, &format!("{arguments} -e")).succeed(), numbered_lines(4..6));
    }
}

#[test]
fn metadata_is_listed_alike() {
    let (one, three) = (Cluster::old(), Cluster::main());
    for topic in [one.topic("kcat-list", 3), one.absent_topic("kcat-list")] {
        assert!(read(&topic, "-L").concat().contains(topic.name()));
        assert!(read(&topic, "-L -J").concat().contains(topic.name()));
    }
    // Any of several brokers may answer, and each names a controller at random.
    let topic = three.topic("kcat-list", 4);
    topic.await_replicas();
    let [ours, theirs] = Library::BOTH.map(|library| {
        let text = start(library, &topic, "-L").succeed().replace(" (controller)", "");
        sorted_lines(text.split_once('\n').unwrap().1)
    });
    assert_eq!(ours, theirs);
    let all = Running::start(&mut command(Pollka, three.bootstrap(), "-L")).succeed();
    assert!(all.contains(&format!("topic \"{}\" with 4 partitions", topic.name())));
}

#[test]
fn a_group_goes_on_where_the_other_library_stopped() {
    let topic = Cluster::main().topic("kcat-group", 3);
    let group = Group::of(&topic);
    for (round, library) in [Pollka, Debian, Pollka].into_iter().enumerate() {
        let lines = numbered_lines(round * 90..round * 90 + 90);
        write(library, &topic, "-X sticky.partitioning.linger.ms=0", &lines);
        let mut member = join(library, &group, "-e");
        assert_eq!(sorted_lines(&member.succeed()), sorted_lines(&lines));
        let all = [0, 1, 2].map(|partition| format!("{} [{partition}]", topic.name())).join(", ");
        for change in ["assigned", "revoked"] {
            assert!(member.errors().contains(&format!("{change}: {all}\n")), "{change}");
        }
    }
}

#[test]
fn members_on_both_libraries_share_a_group() {
    for strategy in ["range", "roundrobin", "cooperative-sticky"] {
        let topic = Cluster::main().topic("kcat-share", 4);
        let group = Group::of(&topic);
        let arguments = format!("-X partition.assignment.strategy={strategy}");
        let mut members = Library::BOTH.map(|library| join(library, &group, &arguments));
        let (mut writer, mut count) = (start(Pollka, &topic, "-P -X sticky.partitioning.linger.ms=0"), 0);
        wait_until("both are reading", || {
            // kcat reads its input a kilobyte at a time.
            writer.feed(&numbered_lines(count..count + 100));
            count += 100;
            members.iter().all(|member| !member.output().is_empty())
        });
        writer.succeed();
        wait_until("all is read", || {
            members.iter().map(|m| m.output().lines().count()).sum::<usize>() >= count
        });
        let read = members.each_mut().map(Running::stop).concat();
        assert!(sorted_lines(&read) == sorted_lines(&numbered_lines(0..count)), "{strategy}");
    }
}

#[test]
fn tls_and_every_login_work() {
    let [ca, certificate, key] = ["ca.pem", "client.pem", "client.key"].map(secure::file);
    let tls = |protocol| format!("-X security.protocol={protocol} -X ssl.ca.location={ca}");
    let login = |mechanism| {
        format!("-X sasl.mechanisms={mechanism} -X sasl.username=gateway -X sasl.password={PASSWORD}")
    };
    let token = "-X sasl.mechanisms=OAUTHBEARER -X enable.sasl.oauthbearer.unsecure.jwt=true \
                 -X sasl.oauthbearer.config=principal=gateway";
    let topic = Cluster::secure().topic("kcat-secure", 1);
    let mut written = String::new();
    for (listener, settings) in [
        (Listener::Tls, tls("ssl")),
        (
            Listener::Mutual,
            format!("{} -X ssl.certificate.location={certificate} -X ssl.key.location={key}", tls("ssl")),
        ),
        (Listener::Sasl, format!("-X security.protocol=sasl_plaintext {}", login("PLAIN"))),
        (Listener::Sasl, format!("-X security.protocol=SASL_PLAINTEXT {}", login("SCRAM-SHA-256"))),
        (Listener::SaslTls, format!("{} {}", tls("sasl_ssl"), login("SCRAM-SHA-512"))),
        (Listener::Sasl, format!("-X security.protocol=sasl_plaintext {token}")),
    ] {
        let start =
            |library, mode| start_at(library, &listener.address(), &topic, &format!("{mode} {settings}"));
        let line = format!("{listener:?}\n");
        start(Pollka, "-P").feed(&line).succeed();
        written += &line;
        assert_eq!(start(Pollka, READ_ALL).succeed(), written);
        // Debian's librdkafka sends a SCRAM nonce that Kafka 4 refuses.
        if !settings.contains("SCRAM") {
            assert!(on_both(|library| start(library, "-L")).concat().contains(&listener.address()));
        }
    }
}

#[test]
fn the_files_of_hosted_clusters_work_as_they_are() {
    for file in ProviderFile::all(".conf") {
        let topic = Cluster::secure().topic("kcat-provider", 1);
        let start = |arguments: &str| {
            let mut kcat = Pollka.command("kcat");
            kcat.args(["-m", "30", "-t", topic.name(), "-F"]).arg(&file.path).args(arguments.split(' '));
            Running::start(file.surround(&mut kcat))
        };
        start("-P").feed("line\n").succeed();
        assert_eq!(start(READ_ALL).succeed(), "line\n", "{}", file.name);
    }
}

#[test]
fn certificates_lists_and_javas_names_are_as_in_the_library() {
    let topic = Cluster::secure().topic("kcat-openssl", 1);
    let list = |listener: Listener, settings: &str| {
        let trust =
            format!("-X security.protocol=ssl -X ssl.truststore.location={}", secure::file("trust.jks"));
        start_at(Pollka, &listener.address(), &topic, &format!("-L {trust} {settings}"))
    };
    list(Listener::Version1, "-X ssl.cipher.suites=HIGH -X ssl.curves.list=P-256").succeed();
    let mut revoked =
        list(Listener::Tls, &format!("-m 2 -X ssl.crl.location={}", secure::file("broker.crl")));
    assert!(!revoked.finish().success() && revoked.errors().contains("has been revoked"));
}

#[test]
fn a_wrong_password_ends_it_and_is_named() {
    let topic = Cluster::secure().topic("kcat-refused", 1);
    let arguments = "-P -X security.protocol=sasl_plaintext -X sasl.mechanisms=PLAIN \
                     -X sasl.username=gateway -X sasl.password=wrong";
    let mut kcat = start_at(Pollka, &Listener::Sasl.address(), &topic, arguments);
    assert_eq!(kcat.feed("line\n").finish().code(), Some(1));
    assert!(kcat.errors().contains("Invalid username or password"));
}

#[test]
fn a_connection_closed_at_its_first_request_is_not_a_failed_login() {
    let topic = Cluster::secure().topic("kcat-closed", 1);
    let mut kcat = start_at(Pollka, &Listener::Sasl.address(), &topic, "-P -X message.timeout.ms=3000");
    assert_eq!(kcat.feed("line\n").finish().code(), Some(1));
    assert!(kcat.errors().contains("check security.protocol"));
    assert!(kcat.errors().contains("ERROR: Local: Broker transport failure"));
}

/// kcat holds its input back until it has a kilobyte, on any library.
fn whole_block(label: &str) -> String {
    format!("{label:.<1023}\n")
}

#[test]
fn a_lone_line_leaves_while_the_pipe_stays_open() {
    let topic = Cluster::main().topic("kcat-lone", 1);
    let mut writer = start(Pollka, &topic, "-P");
    writer.feed(&whole_block("alone"));
    wait_until("the line is stored", || topic.watermarks(0).1 == 1);
    writer.succeed();
}

#[test]
fn a_routine_disconnect_ends_nothing() {
    let (topic, relay) = (Cluster::auto().topic("kcat-cut", 1), Relay::before(Cluster::auto()));
    let [mut writer, mut reader] =
        ["-P", "-C -u -o beginning"].map(|mode| start_at(Pollka, &relay.address, &topic, mode));
    let mut written = String::new();
    for label in ["first", "second", "third"] {
        writer.feed(&whole_block(label));
        written += &whole_block(label);
        wait_until("the line is read", || reader.output() == written);
        relay.cut();
    }
    writer.succeed();
    reader.stop();
    assert!(!(writer.errors() + &reader.errors()).contains("ERROR"));
}

#[test]
fn dead_brokers_end_it() {
    let (topic, relay) = (Cluster::auto().topic("kcat-dead", 1), Relay::before(Cluster::auto()));
    write(Pollka, &topic, "", "line\n");
    let start = |library, mode| start_at(library, &relay.address, &topic, mode);
    let readers = Library::BOTH.map(|library| start(library, "-C -u -o beginning"));
    wait_until("both have read", || readers.iter().all(|reader| reader.output() == "line\n"));
    relay.die();
    let mut writers = Library::BOTH.map(|library| start(library, "-P"));
    writers.iter_mut().for_each(|writer| _ = writer.feed("line\n"));
    for mut kcat in readers.into_iter().chain(writers) {
        assert_eq!(kcat.finish().code(), Some(1));
        assert!(kcat.errors().contains("All broker connections are down"));
    }
    for mut kcat in Library::BOTH.map(|library| start(library, "-L -m 1")) {
        assert_eq!(kcat.finish().code(), Some(1));
        assert!(kcat.errors().contains("Failed to acquire metadata: Local: Broker transport failure"));
    }
}

#[test]
fn an_old_message_format_is_written_without_idempotence_unless_the_program_asked_for_it() {
    let cluster = OwnCluster::zookeeper(&["inter.broker.protocol.version=2.8"]);
    let topic = cluster.handle().topic_with("kcat-format", 1, 1, &[("message.format.version", "0.10.2")]);
    let mut unasked = start(Pollka, &topic, "-P");
    unasked.feed("stored\n").succeed();
    for words in ["idempotence is not available", "going on without it"] {
        assert!(unasked.errors().contains(words), "{}", unasked.errors());
    }

    let mut asked = start(Pollka, &topic, "-P -X enable.idempotence=true");
    assert!(!asked.feed("refused\n").finish().success());
    // The stand-in does not read formats from before Kafka 0.11.
    assert_eq!(start(Debian, &topic, READ_ALL).succeed(), "stored\n");
}
