//! `-J`, both ways.

use serde_json::{Value, json};

use crate::commands::{consume, produce};
use crate::results::contents;
use crate::support::{Cluster, Message, Topic, java, kcat};

fn objects(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn text_has_kcats_envelope_and_kcats_output_can_be_produced() {
    let first = Message::new("\"да\"\\\n\t\0\x7f😀")
        .with_key("k")
        .with_header("a", Some(b"1"))
        .with_header("a", None);
    let messages = [first, Message::new("").with_key(""), Message::default().with_key("tombstone")];
    for kind in ["CreateTime", "LogAppendTime"] {
        let topic = Cluster::auto().topic_with("cli-json", 1, 1, &[("message.timestamp.type", kind)]);
        kcat::write(&topic, &messages, &[]);
        let theirs = kcat::attempt("-C", &topic, &["-Jqe"]).unwrap();
        let mut expected = objects(&theirs);
        expected.iter_mut().for_each(|object| _ = object.as_object_mut().unwrap().remove("broker"));
        assert_eq!(objects(&consume(&topic, &["-J"]).text()), expected);

        let copy = Cluster::auto().topic("cli-json-copy", 1);
        produce(&copy, &["-J"], theirs).ok();
        assert_eq!(contents(&copy), messages);
    }
}

#[test]
fn any_bytes_survive_a_copy_with_their_timestamps() {
    let [topic, copy] = ["cli-binary", "cli-binary-copy"].map(|label| Cluster::auto().topic(label, 1));
    let messages = [
        Message::new(b"\xff\0").with_key(b"\xc3").with_header("h", Some(b"\x80,")).with_header("", Some(b"")),
        Message::new(r#"{"base64":"/wA="}"#),
        Message::new((0..=u8::MAX).collect::<Vec<_>>()),
        // Six times as long in JSON.
        Message::new(vec![1; 900_000]),
        Message::default(),
    ];
    let written = java::write(&topic, &messages, &[]);
    let text = consume(&topic, &["-J"]).text();
    let printed = objects(&text);
    assert_eq!(printed[0]["payload"], json!({"base64": "/wA="}));
    assert_eq!(printed[0]["headers"], json!(["h", {"base64": "gCw="}, "", ""]));
    assert_eq!(printed[1]["payload"], json!(r#"{"base64":"/wA="}"#));
    produce(&copy, &["-J"], text).ok();
    assert_eq!(java::read(&copy, &[]), written);
}

#[test]
fn json_is_read_as_editors_save_it_and_takes_the_flags_key_and_headers() {
    let topic = Cluster::auto().topic("cli-json-saved", 1);
    let input =
        "\u{feff}{\"payload\": \"a\"}\r\n\r\n {\"key\":\"own\",\"payload\":\"b\",\"headers\":[\"x\",\"1\"]}";
    produce(&topic, &["-J", "-c", "2", "-k", "fixed", "-H", "y"], input).ok();
    let second = Message::new("b").with_key("own").with_header("x", Some(b"1"));
    assert_eq!(
        contents(&topic),
        [Message::new("a").with_key("fixed"), second].map(|one| one.with_header("y", None))
    );
}

#[test]
fn a_bad_line_is_named_after_those_before_it_are_stored() {
    let topic = Cluster::auto().topic("cli-json-bad", 1);
    let cases = [
        (r#"{"payload":"cut of"#, "the JSON is cut off"),
        (r#"{"payload":"a"} x"#, "the JSON is malformed: trailing characters at column 17"),
        (r#"["a"]"#, "expected a JSON object"),
        (r#"{"key":"k","value":"a"}"#, r#"there is no "payload""#),
        (r#"{"payload":"a","kye":"k"}"#, r#"field "kye": expected key, payload"#),
        (r#"{"payload":{"a":1}}"#, r#"field "payload": expected a string"#),
        (r#"{"payload":{"base64":"!"}}"#, r#"field "payload": the base64 is malformed"#),
        (r#"{"payload":"a","headers":["n"]}"#, r#"field "headers": expected names and values"#),
        (
            r#"{"payload":"a","ts":1772352000}"#,
            r#"field "ts": 1772352000 looks like seconds: multiply it by"#,
        ),
        (r#"{"payload":"a","ts":1772352000.25}"#, r#"field "ts": 1772352000.25 looks like seconds"#),
        (
            r#"{"payload":"a","ts":1772352000000000}"#,
            r#"field "ts": 1772352000000000 looks like microseconds"#,
        ),
        (r#"{"payload":"a","ts":"noon"}"#, r#"field "ts": "noon" is not a whole number of milliseconds"#),
    ];
    for (line, cause) in cases {
        produce(&topic, &["-J"], format!("{{\"payload\":\"good\"}}\n\n{line}"))
            .fails(1, &format!("line 3: {cause}"));
    }
    assert_eq!(contents(&topic), cases.map(|_| Message::new("good")));
}

/// Envelopes as `consume -J` prints them.
fn printed(timestamps: &[i64]) -> String {
    let line =
        |ts| format!(r#"{{"topic":"t","partition":0,"offset":0,"tstype":"create","ts":{ts},"payload":"a"}}"#);
    timestamps.iter().map(|ts| line(ts) + "\n").collect()
}

fn lasting_topic() -> Topic {
    Cluster::auto().topic_with("cli-json-times", 1, 1, &[("retention.ms", "-1")])
}

#[test]
fn a_copy_keeps_timestamps_near_1970_and_warns_once() {
    let topic = lasting_topic();
    let warnings = produce(&topic, &["-J"], printed(&[1_772_352_000_000, 0, 93_000, 1_772_352_000]))
        .fails(0, "warning: line 2: the timestamp 0 is 1970-01-01T00:00:00.000Z");
    assert_eq!(warnings.lines().count(), 1, "{warnings}");
    assert_eq!(consume(&topic, &["-f", "%T "]).text(), "1772352000000 0 93000 1772352000 ");
}

#[test]
fn a_copy_keeps_timestamps_before_1970() {
    let [topic, copy] = [lasting_topic(), lasting_topic()];
    produce(&topic, &["-J"], printed(&[-86_400_000, -1, -5, 1_772_352_000_000])).ok();
    produce(&copy, &["-J"], consume(&topic, &["-J"]).ok()).ok();
    assert_eq!(consume(&copy, &["-f", "%T "]).text(), "-86400000 -1 -5 1772352000000 ");
}
