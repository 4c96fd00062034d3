//! Has kcat say what is really in the log.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::support::Topic;
use crate::tally::{KEYS, Tally};

pub fn read(topic: &Topic) -> Tally {
    let mut kcat = Command::new("timeout");
    kcat.args([
        "--foreground",
        "900",
        "kcat",
        "-C",
        "-e",
        "-q",
        "-m",
        "30",
        "-F",
        "/dev/null",
        "-o",
        "beginning",
    ]);
    kcat.args(["-b", topic.cluster().bootstrap(), "-t", topic.name(), "-f", "%p %o %k %s\n"]);
    // By default it rests for a second whenever its queue is full.
    kcat.args(["-X", "check.crcs=true", "-X", "queued.min.messages=1000000"]);
    let mut child = kcat.stdout(Stdio::piped()).spawn().unwrap();
    let mut tally = Tally::new();
    for line in BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap) {
        let mut fields = line.split(' ').map(|field| field.parse::<u64>().expect(&line));
        let [partition, offset, key, number] = std::array::from_fn(|_| fields.next().expect(&line));
        assert_eq!(key, number % KEYS);
        tally.note(number, partition as i32, offset as i64);
    }
    assert!(child.wait().unwrap().success(), "kcat failed");
    tally
}
