//! kcat against the simulated cluster, so that it does not share pollka's misreadings.

use crate::clients::*;
use crate::data::*;
use crate::mock::Mock;
use crate::support::{Cluster, Message, Topic, kcat, repo_root};

/// Asks the same of a simulated topic and a real one, and returns the answer that both gave.
#[track_caller]
fn agreed<T: PartialEq + std::fmt::Debug>(ask: impl Fn(&Topic) -> T) -> T {
    let mock = Mock::new(1);
    mock.server.with(|cluster| cluster.topic(mock.topic.name()).unwrap().max_message_bytes = 1_000);
    let real = ask(&Cluster::main().topic_with("fidelity", 1, 1, &[("max.message.bytes", "1000")]));
    assert_eq!(ask(&mock.topic), real);
    real
}

/// Two batches, with timestamps that go back as well as forward.
fn fill(topic: &Topic) -> Vec<Message> {
    let messages = [100, 300, 200, 400, 600, 500].map(|time| Message::new("v").with_timestamp(time));
    write(config(topic).batch_records(3), topic, &messages)
}

/// The broker's error as librdkafka words it, without the names and addresses around it.
fn broker_error(text: &str) -> String {
    let (_, rest) = text.split_once("Broker: ").expect(text);
    rest.chars().take_while(|&c| c.is_alphabetic() || c == ' ').collect::<String>().trim().to_owned()
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn kcat_lists_the_brokers_and_leaders() {
    let mock = Mock::new(3);
    let listing = kcat::attempt("-L", &mock.topic, &[]).unwrap();
    for (id, address) in (1..).zip(mock.topic.cluster().brokers()) {
        assert!(listing.contains(&format!("broker {id} at {address}")), "{listing}");
        assert!(listing.contains(&format!("partition {}, leader {id},", id - 1)), "{listing}");
    }
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn kcat_writes_every_codec_idempotently_and_both_clients_read_it() {
    for (_, codec) in CODECS {
        let (mock, messages) = (Mock::new(1), keyed(numbered(0..200, 500)));
        // Each batch goes when it is full, however slowly kcat fills it.
        let batching = [("batch.num.messages", "50"), ("linger.ms", "30000")];
        let properties = [("compression.codec", codec), ("enable.idempotence", "true")];
        kcat::write(&mock.topic, &messages, &[batching, properties].concat());
        let batches = mock.topic.stored_batches(0);
        assert!(
            batches.iter().all(|batch| batch.codec == codec && batch.producer_epoch == 0),
            "{codec}: {batches:?}"
        );
        let found = kcat::read(&mock.topic, &[]);
        assert_same(&contents(&found), &messages);
        assert_same(&read(config(&mock.topic), &mock.topic), &found);
    }
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn kcat_reads_every_codec_that_pollka_wrote() {
    let (mock, mut written) = (Mock::new(3), Vec::new());
    for (codec, _) in CODECS {
        let messages = dealt([edge_cases(), numbered(0..90, 500)].concat(), 0..3);
        written.extend(write(config(&mock.topic).compression(codec), &mock.topic, &messages));
    }
    assert_same(&kcat::read(&mock.topic, &[]), &by_partition(written));
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn offsets_by_end_and_by_time_agree_with_kafka() {
    let found = agreed(|topic| {
        fill(topic);
        [-2, -1, 0, 200, 301, 500, 601].map(|time| {
            let answer = kcat::attempt("-Q", topic, &["-t", &format!("{topic}:0:{time}")]).unwrap();
            answer.split_whitespace().last().unwrap().parse::<i64>().unwrap()
        })
    });
    assert_eq!(found, [0, 6, 0, 1, 3, 4, -1]);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn timestamps_found_by_time_agree_with_kafka() {
    let found = agreed(|topic| {
        fill(topic);
        [-1, 0, 200, 601].map(|time| topic.timestamp_from(0, time))
    });
    assert_eq!(found, [-1, 100, 300, -1]);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn reading_from_inside_a_batch_and_from_the_end_agrees_with_kafka() {
    let found = agreed(|topic| {
        fill(topic);
        ["4", "-1", "6"]
            .map(|start| kcat::attempt("-C", topic, &["-e", "-o", start, "-f", "%o=%T "]).unwrap())
    });
    assert_eq!(found, ["4=600 5=500 ", "5=500 ", ""]);
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn an_offset_out_of_range_is_refused_as_by_kafka() {
    let arguments = ["-e", "-o", "7", "-X", "auto.offset.reset=error"];
    let error = agreed(|topic| {
        fill(topic);
        broker_error(&kcat::attempt("-C", topic, &arguments).unwrap_err())
    });
    assert_eq!(error, "Offset out of range");
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn an_unknown_topic_is_refused_as_by_kafka() {
    let error = agreed(|topic| {
        broker_error(&kcat::attempt("-C", &topic.cluster().absent_topic("absent"), &["-e"]).unwrap_err())
    });
    assert_eq!(error, "Unknown topic or partition");
}

#[test]
#[cfg_attr(not(feature = "kafka-tests"), ignore = "needs scripts/test")]
fn a_batch_that_is_too_large_is_refused_as_by_kafka() {
    // kcat sends a file as one record.
    let file = repo_root().join("LICENSE-APACHE");
    let error =
        agreed(|topic| broker_error(&kcat::attempt("-P", topic, &[file.to_str().unwrap()]).unwrap_err()));
    assert_eq!(error, "Message size too large");
}
