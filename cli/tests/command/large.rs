//! Records and batches that are far above Kafka's default limit, on the default budget.

use crate::commands::{consume, on, produce};
use crate::running::{piped, run};
use crate::support::{Cluster, Message, Topic, kcat, unique_name};

fn roomy_topic() -> Topic {
    Cluster::auto().topic_with("cli-large", 1, 1, &[("max.message.bytes", "100000000")])
}

fn with_one_record(size_bytes: usize) -> Topic {
    let topic = roomy_topic();
    let limits = ["-X", "message.max.bytes=100000000", "-X", "memory.budget.bytes=400000000"];
    let args = [&limits[..], &["-X", "memory.lazy=true", "-m", "30", "--whole"]].concat();
    produce(&topic, &args, vec![b'x'; size_bytes]).ok();
    topic
}

#[test]
fn a_record_of_5_mb_is_read_unless_a_smaller_budget_is_named() {
    let topic = with_one_record(5_000_000);
    assert_eq!(consume(&topic, &["-m", "30"]).ok().len(), 5_000_001);
    assert_eq!(consume(&topic, &["-m", "30", "-G", &unique_name("cli-large")]).ok().len(), 5_000_001);
    consume(&topic, &["-m", "30", "-X", "memory.budget.bytes=8388608"]).fails(1, "memory.budget.bytes");
}

#[test]
fn one_snappy_block_that_expands_to_5_mb_is_read() {
    let topic = roomy_topic();
    let messages = vec![Message::new([b'x'; 1_000]); 5_000];
    let limits = [("batch.size", "9000000"), ("message.max.bytes", "9000000"), ("linger.ms", "2000")];
    kcat::write(&topic, &messages, &[&limits[..], &[("compression.type", "snappy")]].concat());
    assert_eq!(topic.stored_batches(0)[0].records, 5_000);
    assert_eq!(consume(&topic, &["-m", "30"]).ok().len(), 5_005_000);
}

#[test]
fn a_system_that_refuses_the_default_budget_gets_a_smaller_one() {
    let topic = with_one_record(5_000_000);
    let command = on(&topic, "consume", &["-e", "-m", "30"]);
    let mut limited = piped("sh");
    limited.args(["-c", r#"ulimit -v 400000 && exec "$@""#, "sh"]);
    limited.arg(command.get_program()).args(command.get_args());
    assert_eq!(run(limited, "").ok().len(), 5_000_001);
}
