//! The examples that a newcomer runs first, with no Kafka installed.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// Cargo builds the example if it must, and then becomes it.
fn example(name: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--all-features", "--example", name, "--"]);
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo
}

fn output(name: &str, arguments: &[&str]) -> Vec<String> {
    let output = example(name).args(arguments).output().unwrap();
    assert!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout.lines().map(Result::unwrap).collect()
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

#[test]
fn produce_and_consume_work_against_mock_cluster_with_a_new_topic() {
    let mut cluster = Running(example("mock_cluster").stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(cluster.0.stdout.as_mut().unwrap()).lines();
    let brokers = lines.next().expect("a bootstrap list").unwrap();

    // From "a: stored in partition 1 at offset 0" to "1@0: a".
    let expect = |report: &String| {
        let (value, place) = report.split_once(": stored in partition ").expect(report);
        format!("{}: {value}", place.replace(" at offset ", "@"))
    };
    let mut expected: Vec<_> =
        output("produce", &[&brokers, "new", "a", "b", "c"]).iter().map(expect).collect();
    let mut found = output("consume", &[&brokers, "new"]);
    expected.sort();
    found.sort();
    assert_eq!((found.len(), found), (3, expected));
}
