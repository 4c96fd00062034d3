//! `pollka produce`, with kcat as the reader.

use std::fs;

use crate::commands::{on, pollka, produce};
use crate::results::contents;
use crate::running::{Running, eventually, run};
use crate::support::secure::{self, Listener};
use crate::support::{Cluster, Message, kcat};

fn stored(args: &[&str], input: &str) -> Vec<Message> {
    let topic = Cluster::auto().topic("cli-produce", 1);
    assert_eq!(produce(&topic, args, input).text(), "");
    contents(&topic)
}

#[test]
fn empty_lines_and_a_last_line_with_no_newline_are_records() {
    assert_eq!(stored(&["-"], "\na\r\n\nlast"), ["", "a\r", "", "last"].map(Message::new));
}

#[test]
fn no_input_is_no_records() {
    assert_eq!(stored(&[], ""), []);
}

#[test]
fn the_first_key_delimiter_splits_and_a_fixed_key_fills_in() {
    let expected = [("a", "b\tc"), ("fixed", "plain"), ("", "v"), ("k", "")];
    let expected = expected.map(|(key, value)| Message::new(value).with_key(key));
    assert_eq!(stored(&["-K", r"\t", "-k", "fixed"], "a\tb\tc\nplain\n\tv\nk\t\n"), expected);
}

#[test]
fn empty_keys_and_values_become_null_on_request() {
    let expected = [Message::new("v"), Message::default().with_key("k"), Message::default()];
    assert_eq!(stored(&["-K:", "-Z"], ":v\nk:\n\n"), expected);
}

#[test]
fn a_delimiter_may_be_several_escaped_bytes() {
    assert_eq!(stored(&["-D", r"\0\x0d\n"], "a\nb\0\r\nc\0\0\r\n"), ["a\nb", "c\0"].map(Message::new));
}

#[test]
fn a_count_ends_it_while_the_input_is_open() {
    let topic = Cluster::auto().topic("cli-count", 1);
    let mut running = Running::start(on(&topic, "produce", &["-c", "2"]));
    running.feed("a\nb\nc\n");
    running.finish().ok();
    assert_eq!(topic.watermarks(0), (0, 2));
}

#[test]
fn a_chosen_partition_gets_everything() {
    let topic = Cluster::main().topic("cli-partition", 3);
    produce(&topic, &["-p", "2", "-K:"], "a:1\nb:2\nc:3\nd:4\n").ok();
    assert_eq!([0, 1, 2].map(|partition| topic.watermarks(partition).1), [0, 0, 4]);
}

#[test]
fn a_slow_pipes_lines_are_sent_without_waiting_for_more() {
    let topic = Cluster::main().topic("cli-slow", 1);
    let mut running = Running::start(on(&topic, "produce", &[]));
    for (count, input) in (1..).zip(["one\ntw", "o\n"]) {
        running.feed(input);
        eventually("the line is stored", || topic.watermarks(0).1 == count);
    }
    running.0.stdin = None;
    running.finish().ok();
    assert_eq!(contents(&topic), ["one", "two"].map(Message::new));
}

#[test]
fn the_end_of_the_input_ends_the_linger() {
    assert_eq!(stored(&["-X", "linger.ms=140000"], "a\n"), [Message::new("a")]);
}

#[test]
fn verbose_totals_tell_stored_from_merely_sent() {
    let topic = Cluster::auto().topic("cli-verbose", 1);
    for (acks, total) in [("acks=all", "2 records stored\n"), ("acks=0", "2 sent without acknowledgement\n")]
    {
        let finished = produce(&topic, &["-v", "-X", acks], "a\nb\n");
        assert_eq!(finished.code, Some(0));
        assert!(
            finished.stderr.contains("connected") && finished.stderr.ends_with(total),
            "{}",
            finished.stderr
        );
    }
    eventually("all are stored", || topic.watermarks(0).1 == 4);
}

#[test]
fn without_acknowledgements_nothing_is_left_inside_tls_at_the_exit() {
    let (address, folder) = (Listener::Tls.address(), tempfile::tempdir().unwrap());
    let ca = format!("-Xssl.ca.location={}", secure::file("ca.pem"));
    let spool = [&*format!("-Xspool.directory={}", folder.path().display()), "-Xspool.max.bytes=16777216"];
    for extra in [&[][..], &spool] {
        let topic = Cluster::secure().topic("cli-unacknowledged", 1);
        let mut command = pollka(&["produce", "-q", "-m", "30", "-b", &address, "-t", topic.name()]);
        command.args(["-Xsecurity.protocol=ssl", &ca, "-Xacks=0", "-Xsocket.send.buffer.bytes=16384"]);
        command.args(extra);
        run(command, format!("{}\n", "x".repeat(100_000)).repeat(5)).ok();
        eventually("all are stored", || topic.watermarks(0).1 == 5);
    }
}

#[test]
fn headers_are_those_that_kcat_sends() {
    let args = ["-H", "site=north=1", "-H", "null", "-H", "empty=", "-H", "site=south"];
    let (topic, file) = (Cluster::auto().topic("cli-headers", 1), tempfile::NamedTempFile::new().unwrap());
    fs::write(&file, "a\nb").unwrap();
    let args = [&args[..], &[file.path().to_str().unwrap()]].concat();
    kcat::attempt("-P", &topic, &args).unwrap();
    produce(&topic, &[&["--whole"], &args[..]].concat(), "").ok();
    let [theirs, ours] = &kcat::read(&topic, &[])[..] else { panic!("expected two records") };
    assert_eq!((ours.content(), ours.headers.len()), (theirs.content(), 4));
    assert_eq!(
        stored(&["-H", "n=v"], "a\nb"),
        ["a", "b"].map(|line| Message::new(line).with_header("n", Some(b"v")))
    );
}

#[test]
fn whole_files_are_records_and_one_that_is_too_large_is_named() {
    let (topic, folder) = (Cluster::auto().topic("cli-whole", 1), tempfile::tempdir().unwrap());
    let files =
        [(0..=u8::MAX).cycle().take(700_000).collect(), vec![], b"a\r\n".to_vec(), vec![0; 2_000_000]];
    let paths = [0, 1, 2, 3].map(|index| format!("{}/{index}", folder.path().display()));
    paths.iter().zip(&files).for_each(|(path, content)| fs::write(path, content).unwrap());
    let [binary, empty, text, large] = paths.each_ref().map(String::as_str);

    let error = produce(&topic, &["--whole", binary, empty, text, large, text], "")
        .fails(1, &format!("file {large}: the record is over the limit"));
    assert!(
        error.contains("3 records stored") && error.contains(&format!("nothing after file {text}")),
        "{error}"
    );
    produce(&topic, &["--whole"], &files[0]).ok();
    assert_eq!(contents(&topic), [0, 1, 2, 0].map(|index| Message::new(&files[index])));
}

#[test]
fn text_gives_the_same_records_however_it_was_saved() {
    let expected = [Message::new("a").with_key("k"), Message::new(""), Message::new("la\rst")];
    for input in ["k:a\n\nla\rst\n", "\u{feff}k:a\r\n\r\nla\rst\r\n", "k:a\r\n\nla\rst"] {
        assert_eq!(stored(&["--text", "-K:"], input), expected);
    }
    let topic = Cluster::auto().topic("cli-not-text", 1);
    produce(&topic, &["--text"], "a\rb\r").fails(0, "if lines end in CR alone");
    produce(&topic, &["--text"], b"\xff\xfea\0\n\0").fails(1, "UTF-16");
}

#[test]
fn what_an_editor_added_is_kept_with_one_warning() {
    let topic = Cluster::auto().topic("cli-marks", 1);
    for (input, cause) in
        [("a\r\nb\r\n", "CRLF line ends: --text"), ("\u{feff}c\n", "byte-order mark: --text")]
    {
        assert_eq!(produce(&topic, &[], input).fails(0, cause).lines().count(), 1);
    }
    assert_eq!(contents(&topic), ["a\r", "b\r", "\u{feff}c"].map(Message::new));
}
