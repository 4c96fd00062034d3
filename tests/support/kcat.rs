//! Writing and reading through kcat, with librdkafka's property names.
//!
//! Keys and values may hold any bytes. Headers pass through kcat as text: see [`write`] and [`read`].

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::process::Command;

use super::process::run;
use super::{Message, Properties, Topic};

// kcat frames with delimiters, so these are strings that no test data holds.
const KEY_END: &str = "<key-end:7f3a9c51>";
const RECORD_END: &str = "[record-end:7f3a9c51]";

/// Writes messages in order. Properties choose the `compression.codec` and the `partitioner`.
///
/// Panics on what kcat cannot send: a timestamp, a null key with an empty value, a NUL in a header,
/// or `=` in a header's name.
pub fn write(topic: &Topic, messages: &[Message], properties: Properties) {
    // Options apply to a whole run of kcat, so only neighbours that need the same ones share it.
    for group in messages.chunk_by(|one, next| options(one) == options(next)) {
        let mut command = kcat("-P", topic, &[("message.timeout.ms", "60000")], properties);
        command.args(["-K", KEY_END, "-D", RECORD_END]).args(options(&group[0]));
        run(&mut command, &group.iter().flat_map(format).collect::<Vec<_>>());
    }
}

/// Reads a whole topic, in order of partition and offset. librdkafka's default is `read_committed`.
///
/// kcat prints headers as `name=value,name=NULL`. A header comes back wrong if it holds a comma or a
/// NUL, if its name holds `=`, or if its value is the text `NULL`.
pub fn read(topic: &Topic, properties: Properties) -> Vec<Message> {
    // The end of a partition is noticed only when a fetch comes back empty.
    let mut command = kcat("-C", topic, &[("check.crcs", "true"), ("fetch.wait.max.ms", "20")], properties);
    command.args(["-e", "-o", "beginning", "-f", &format!("%p %o %T %K %S;%k%s%h{RECORD_END}")]);
    let output = run(&mut command, &[]);
    let mut rest = output.as_slice();
    let mut messages = Vec::new();
    while !rest.is_empty() {
        messages.push(parse(&mut rest));
    }
    messages.sort();
    messages
}

/// Runs kcat in any mode, and returns what it printed, or else its complaint.
pub fn attempt(mode: &str, topic: &Topic, arguments: &[&str]) -> Result<String, String> {
    let output = kcat(mode, topic, &[("fetch.wait.max.ms", "20")], &[]).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn kcat(mode: &str, topic: &Topic, defaults: Properties, properties: Properties) -> Command {
    // kcat retries some failures for ever, and a test should fail instead of hanging.
    let mut command = Command::new("timeout");
    command.args(["--foreground", "120", "kcat", mode, "-m", "30"]);
    // kcat's -b overrides the property, by which a test chooses another listener.
    let chosen = properties.iter().find(|(name, _)| *name == "bootstrap.servers");
    let brokers = chosen.map_or(topic.cluster().bootstrap(), |(_, brokers)| brokers);
    // The empty file keeps the user's own kcat.conf out.
    command.args(["-F", "/dev/null", "-b", brokers]);
    // A query names its topic together with a partition and a time.
    if mode != "-Q" {
        command.args(["-t", topic.name()]);
    }
    for (name, value) in defaults.iter().chain(properties) {
        command.arg("-X").arg(format!("{name}={value}"));
    }
    command
}

fn options(message: &Message) -> Vec<OsString> {
    assert!(message.timestamp == -1, "kcat cannot set a timestamp: {message:?}");
    let mut options = vec!["-p".into(), message.partition.to_string().into()];
    if message.value.is_none() {
        options.push("-Z".into());
        // -Z makes an empty key null too, and -k then replaces a null key.
        if message.key.as_ref().is_some_and(Vec::is_empty) {
            options.extend(["-k".into(), "".into()]);
        }
    }
    for (name, value) in &message.headers {
        let mut header = name.clone().into_bytes();
        if let Some(value) = value {
            header.push(b'=');
            header.extend(value);
        }
        assert!(!name.contains('=') && !header.contains(&0), "kcat cannot send these headers: {message:?}");
        options.extend(["-H".into(), OsString::from_vec(header)]);
    }
    options
}

fn format(message: &Message) -> Vec<u8> {
    let key = message.key.as_deref().unwrap_or_default();
    match (&message.key, message.value.as_deref()) {
        (None, Some([])) => panic!("kcat skips a message with a null key and an empty value"),
        (None, Some(value)) => [value, RECORD_END.as_bytes()].concat(),
        (_, value) => [key, KEY_END.as_bytes(), value.unwrap_or_default(), RECORD_END.as_bytes()].concat(),
    }
}

fn parse(rest: &mut &[u8]) -> Message {
    let numbers = str::from_utf8(take_until(rest, ";")).unwrap();
    let numbers: Vec<i64> = numbers.split(' ').map(|number| number.parse().unwrap()).collect();
    let [partition, offset, timestamp, key_size, value_size] = numbers.try_into().unwrap();
    let key = take_sized(rest, key_size);
    let value = take_sized(rest, value_size);
    let headers = take_until(rest, RECORD_END).split(|&byte| byte == b',');
    let headers = headers.filter(|header| !header.is_empty()).map(parse_header).collect();
    Message { partition: partition as i32, offset, timestamp, key, value, headers }
}

fn parse_header(mut header: &[u8]) -> (String, Option<Vec<u8>>) {
    let name = String::from_utf8(take_until(&mut header, "=").to_vec()).unwrap();
    (name, (header != b"NULL").then(|| header.to_vec()))
}

/// A size of -1 means null.
fn take_sized(rest: &mut &[u8], size: i64) -> Option<Vec<u8>> {
    let size = usize::try_from(size).ok()?;
    Some(rest.split_off(..size).expect("kcat's output is cut short").to_vec())
}

fn take_until<'a>(rest: &mut &'a [u8], end: &str) -> &'a [u8] {
    let found = rest.windows(end.len()).position(|window| window == end.as_bytes());
    let at = found.unwrap_or_else(|| panic!("no {end:?} in kcat's output: {}", rest.escape_ascii()));
    let taken = &rest[..at];
    *rest = &rest[at + end.len()..];
    taken
}
