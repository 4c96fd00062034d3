//! Java and kcat read what pollka wrote, and the reverse, with every codec.

use pollka::ErrorKind;

use crate::clients::*;
use crate::data::*;
use crate::support::{Cluster, Message, StoredBatch, Topic, java, kcat};

/// Timestamps that go back as well as forward within a batch.
fn timed(messages: Vec<Message>) -> Vec<Message> {
    let times = [TIMESTAMP_MS, 0, TIMESTAMP_MS + 1, 86_400_000].into_iter().cycle();
    messages.into_iter().zip(times).map(|(message, time)| message.with_timestamp(time)).collect()
}

/// Messages that a codec only halves, so that its output spans many of its blocks.
fn half_noise(count: u64) -> Vec<Message> {
    (0..count).map(|seed| Message::new([noise(seed, 500), vec![b'-'; 500]].concat())).collect()
}

#[track_caller]
fn assert_has_batch(topic: &Topic, partition: i32, codec: &str, is_wanted: impl Fn(&StoredBatch) -> bool) {
    let batches = topic.stored_batches(partition);
    assert!(batches.iter().any(|batch| batch.codec == codec && is_wanted(batch)), "{codec}: {batches:?}");
}

#[test]
fn java_and_kcat_read_every_codec_that_pollka_writes() {
    let topic = Cluster::auto().topic("to-peers", CODECS.len() as i32);
    let mut written = Vec::new();
    for (partition, (codec, name)) in (0..).zip(CODECS) {
        let config = config(&topic).compression(codec).memory(16 << 20).batch_bytes(600_000);
        let messages = dealt(timed([edge_cases(), half_noise(700)].concat()), partition..partition + 1);
        // Batches are small until the first round has shown that the link is fast.
        let mut sender = Sender::connected(config.linger_ms(HOUR_MS), &topic);
        sender.send(&messages);
        sender.finish();
        sender.send(&messages);
        written.extend(sender.finish());
        let batches = topic.stored_batches(partition);
        assert!(batches.iter().all(|batch| batch.codec == name), "{name}: {batches:?}");
        assert_has_batch(&topic, partition, name, |batch| batch.size_bytes > 250_000);
    }
    assert_same(&java::read(&topic, &[]), &written);
    assert_same(&kcat::read(&topic, &[]), &written);
    assert_same(&read(config(&topic), &topic), &written);
}

#[test]
fn pollka_reads_every_codec_that_java_writes() {
    for (_, codec) in CODECS {
        let topic = Cluster::auto().topic("from-java", 1);
        let properties = [("compression.type", codec), ("batch.size", "1000000"), ("linger.ms", "60000")];
        let mut java = java::Producer::start(topic.cluster(), &properties);
        let mut written = java.send(&topic, &timed([edge_cases(), half_noise(950)].concat()));
        written.extend(java.send(&topic, &numbered(0..950, 1_000)));
        assert_has_batch(&topic, 0, codec, |batch| batch.records > 900 && batch.size_bytes > 450_000);
        assert_has_batch(&topic, 0, codec, |batch| batch.records == 950);
        assert_same(&read(config(&topic), &topic), &written);
    }
}

#[test]
fn pollka_reads_every_codec_that_kcat_writes() {
    let mut edges = edge_cases();
    // kcat has no way to send this one.
    edges.retain(|message| *message != Message::new(""));
    for (_, codec) in CODECS {
        let topic = Cluster::old().topic("from-kcat", 1);
        kcat::write(&topic, &edges, &[("compression.codec", codec)]);
        // Each batch goes when it is full, however slowly kcat fills it.
        let properties = [("compression.codec", codec), ("batch.num.messages", "950"), ("linger.ms", "3000")];
        let bulk = [half_noise(950), numbered(0..950, 1_000)].concat();
        kcat::write(&topic, &bulk, &properties);
        assert_has_batch(&topic, 0, codec, |batch| batch.records == 950 && batch.size_bytes > 450_000);
        let found = read(config(&topic), &topic);
        assert_same(&contents(&found), &[edges.clone(), bulk].concat());
        assert_same(&found, &kcat::read(&topic, &[]));
    }
}

/// Has kcat store one batch that expands to 10 MB, which is more than a consumer's whole budget.
fn expanding_batch(codec: &str) -> (Topic, Vec<Message>) {
    let (topic, messages) = (Cluster::old().topic("expands", 1), numbered(0..1_000, 10_000));
    let properties = [
        ("compression.codec", codec),
        ("batch.size", "20000000"),
        ("message.max.bytes", "20000000"),
        ("batch.num.messages", "1000"),
        ("linger.ms", "10000"),
    ];
    kcat::write(&topic, &messages, &properties);
    assert_has_batch(&topic, 0, codec, |batch| batch.records == 1_000);
    (topic, messages)
}

#[test]
fn a_batch_that_expands_beyond_the_whole_budget_is_read_in_pieces() {
    for codec in ["gzip", "lz4", "zstd"] {
        let (topic, messages) = expanding_batch(codec);
        assert_same(&contents(&read(config(&topic), &topic)), &messages);
    }
}

/// librdkafka writes snappy as one block, which cannot be expanded in pieces.
#[test]
fn a_snappy_block_beyond_the_budget_is_named_and_a_larger_budget_reads_it() {
    let (topic, messages) = expanding_batch("snappy");
    let error = consumer(config(&topic), &topic).poll(PATIENCE_MS).unwrap_err();
    let is_named = matches!(
        error.kind(),
        ErrorKind::BatchTooLarge { needed_bytes: 10_000_000.., next_offset: 1_000, .. }
    );
    assert!(is_named, "{error}");
    assert_same(&contents(&read(config(&topic).memory(64 << 20), &topic)), &messages);
}

#[test]
fn a_topic_with_append_time_gives_the_brokers_timestamps() {
    let topic =
        Cluster::auto().topic_with("append-time", 1, 1, &[("message.timestamp.type", "LogAppendTime")]);
    write(config(&topic), &topic, &timed(numbered(0..4, 10)));
    let batch = next_batch(&mut consumer(config(&topic), &topic));
    assert!(batch.has_append_time());
    assert_same(&messages(&batch), &kcat::read(&topic, &[]));
}
