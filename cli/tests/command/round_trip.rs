//! What goes in comes back.

use std::fs;

use crate::commands::{consume, produce};
use crate::results::sorted;
use crate::support::Cluster;

/// Every byte value, empty lines, CRLF, a BOM, and lines longer than one read, in more than a budget holds.
fn awkward_file() -> Vec<u8> {
    let mut file = b"\xef\xbb\xbfmarked\r\n\n\n\0\n \n\xff\xfe not UTF-8\n".to_vec();
    file.extend(0..=u8::MAX);
    for line in 0..100_000_usize {
        let len = if line % 25_000 == 7 { 900_000 } else { line % 131 };
        file.extend((0..len).map(|at| (line + at * at) as u8).filter(|&byte| byte != b'\n'));
        file.push(b'\n');
    }
    file.extend(b"\n\n");
    file
}

fn numbered_lines(count: u32) -> String {
    (0..count).map(|number| format!("{number:06} of the same text\n")).collect()
}

#[test]
fn a_file_of_awkward_bytes_comes_back_identical_from_three_brokers() {
    let (topic, sent) = (Cluster::main().topic("cli-file", 1), awkward_file());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &sent).unwrap();
    produce(&topic, &["-D", r"\n", file.path().to_str().unwrap()], "not the file\n").ok();
    assert!(consume(&topic, &[]).ok() == sent, "the file came back changed");
}

#[test]
fn every_cluster_gives_back_every_line_of_every_partition() {
    let sent = numbered_lines(50_000);
    for cluster in Cluster::all() {
        let topic = cluster.topic("cli-all", 6);
        produce(&topic, &["-K", " "], &sent).ok();
        assert!(sorted(&consume(&topic, &["-K", " "]).text()) == sorted(&sent), "on {}", cluster.name());
    }
}

#[test]
fn producing_creates_the_topic_where_the_cluster_allows_it() {
    for cluster in [Cluster::auto(), Cluster::old_auto()] {
        let topic = cluster.absent_topic("cli-created");
        produce(&topic, &["-m", "30"], "one\ntwo\n").ok();
        assert_eq!(sorted(&consume(&topic, &[]).text()), ["one", "two"]);
    }
}

#[test]
fn small_budgets_carry_far_more_than_they_hold() {
    let (topic, sent) = (Cluster::main().topic("cli-budget", 1), numbered_lines(50_000));
    produce(&topic, &["-X", "memory.budget.bytes=65536"], &sent).ok();
    assert!(consume(&topic, &["-X", "memory.budget.bytes=131072"]).text() == sent);
}

#[test]
fn every_codec_shrinks_what_is_sent_and_comes_back() {
    let sent = numbered_lines(5_000);
    // The topic refuses batches of this much text unless they are compressed.
    let configs = [("max.message.bytes", "100000")];
    for codec in ["gzip", "snappy", "lz4", "zstd"] {
        let topic = Cluster::auto().topic_with("cli-codec", 1, 1, &configs);
        let long_line = "x".repeat(150_000) + "\n";
        produce(&topic, &["-z", codec], long_line.clone() + &sent).ok();
        assert!(consume(&topic, &[]).text() == long_line + &sent, "with {codec}");
    }
}
