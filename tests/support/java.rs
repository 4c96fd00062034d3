//! Writing and reading through Apache's Java client, with its property names. Any message can be
//! expressed. `tests/peers/Peer.java` describes the lines that pass between the two.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::process::{run, script};
use super::{Cluster, Group, Message, Properties, Topic};

/// Writes messages, and returns them with the partition, offset and timestamp that each was given.
pub fn write(topic: &Topic, messages: &[Message], properties: Properties) -> Vec<Message> {
    Producer::start(topic.cluster(), properties).send(topic, messages)
}

/// Reads a whole topic, in order of partition and offset. Java's default is `read_uncommitted`.
pub fn read(topic: &Topic, properties: Properties) -> Vec<Message> {
    let output = run(&mut peer(&["consume", topic.cluster().bootstrap(), topic.name()], properties), &[]);
    let mut messages: Vec<_> = str::from_utf8(&output).unwrap().lines().map(parse).collect();
    messages.sort();
    messages
}

/// A Java producer that stays up between calls, so that a test can look at an open transaction.
/// Transactions need the `transactional.id` property.
pub struct Producer {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Producer {
    pub fn start(cluster: &Cluster, properties: Properties) -> Self {
        let mut command = peer(&["produce", cluster.bootstrap()], properties);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self { child, answers }
    }

    /// Like [`write`]. Every message is stored by the time it returns.
    pub fn send(&mut self, topic: &Topic, messages: &[Message]) -> Vec<Message> {
        let sends: String =
            messages.iter().map(|message| format!("send {topic} {}\n", format(message))).collect();
        let reports = self.ask(&(sends + "flush"));
        assert_eq!(reports.len(), messages.len());
        let stored = messages.iter().zip(reports).map(|(message, report)| {
            let Message { partition, offset, timestamp, .. } = parse(&report);
            Message { partition, offset, timestamp, ..message.clone() }
        });
        stored.collect()
    }

    pub fn begin(&mut self) {
        self.ask("begin");
    }

    /// Returns once the outcome is decided. The marker reaches each partition a moment later.
    pub fn commit(&mut self) {
        self.ask("commit");
    }

    /// Returns once the outcome is decided. The marker reaches each partition a moment later.
    pub fn abort(&mut self) {
        self.ask("abort");
    }

    fn ask(&mut self, commands: &str) -> Vec<String> {
        const FAILED: &str = "the Java producer failed: its exception is on stderr";
        writeln!(self.child.stdin.as_mut().unwrap(), "{commands}").expect(FAILED);
        let mut lines = Vec::new();
        loop {
            let line = (&mut self.answers).lines().next().expect(FAILED).unwrap();
            if line == "done" {
                return lines;
            }
            lines.push(line);
        }
    }
}

/// Like a crash, this leaves an open transaction open.
impl Drop for Producer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A Java share consumer that accepts every job, a millisecond apart. Dropping it kills it.
pub struct ShareWorker {
    child: Child,
    /// The offset and delivery count of each job whose acknowledgement the broker has confirmed.
    pub acknowledged: Receiver<(i64, u32)>,
}

impl ShareWorker {
    pub fn start(group: &Group<'_>, properties: Properties) -> Self {
        let arguments = ["share", group.topic.cluster().bootstrap(), group.topic.name()];
        let mut command = peer(&arguments, &[&[("group.id", &*group.id)], properties].concat());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, acknowledged) = mpsc::channel();
        thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| {
                let (offset, deliveries) = line.split_once(' ').expect(&line);
                sender.send((offset.parse().unwrap(), deliveries.parse().unwrap()))
            })
        });
        Self { child, acknowledged }
    }

    /// Has it leave its group, and returns what it acknowledged that has not been received yet.
    pub fn stop(mut self) -> Vec<(i64, u32)> {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success(), "the Java worker failed: its exception is on stderr");
        self.acknowledged.iter().collect()
    }
}

impl Drop for ShareWorker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn peer(arguments: &[&str], properties: Properties) -> Command {
    let mut command = script("java-peer");
    command.args(arguments).args(properties.iter().map(|(name, value)| format!("{name}={value}")));
    command
}

fn format(message: &Message) -> String {
    let Message { partition, offset, timestamp, key, value, headers } = message;
    let mut line =
        format!("{partition} {offset} {timestamp} {} {}", encode(key.as_deref()), encode(value.as_deref()));
    for (name, value) in headers {
        write!(line, " {} {}", encode(Some(name.as_bytes())), encode(value.as_deref())).unwrap();
    }
    line
}

/// Parses a record, or a delivery report, which ends after the timestamp.
fn parse(line: &str) -> Message {
    let mut words = line.split(' ');
    let mut number = || words.next().and_then(|word| word.parse::<i64>().ok()).expect(line);
    let (partition, offset, timestamp) = (number() as i32, number(), number());
    let mut fields = words.map(decode);
    let (key, value) = (fields.next().flatten(), fields.next().flatten());
    let mut headers = Vec::new();
    while let Some(name) = fields.next() {
        headers.push((String::from_utf8(name.unwrap()).unwrap(), fields.next().unwrap()));
    }
    Message { partition, offset, timestamp, key, value, headers }
}

fn encode(bytes: Option<&[u8]>) -> String {
    let Some(bytes) = bytes else { return "null".to_owned() };
    let mut word = String::from("x");
    bytes.iter().for_each(|byte| write!(word, "{byte:02x}").unwrap());
    word
}

fn decode(word: &str) -> Option<Vec<u8>> {
    let digits = word.strip_prefix('x')?;
    Some(
        (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect(),
    )
}
