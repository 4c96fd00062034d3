//! pollka and librdkafka behind one interface, each with a proxy of its own that counts its bytes.

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};
use std::thread;
use std::time::Duration;

use pollka::{Config, Consumer, Producer, Record};

use crate::support::secure::{Listener, file};
use crate::support::{Properties, Proxy, Topic};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
pub enum Library<'a> {
    Pollka,
    /// The path of `benches/gateway/metered.c`, compiled.
    Librdkafka(&'a str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Producer,
    Member,
}

pub struct Client {
    pub proxy: Proxy,
    /// Readings to store. An empty one flushes.
    lines: Sender<String>,
    /// One for each record that was stored or read.
    records: Receiver<()>,
    child: Option<Child>,
}

impl Client {
    pub fn start(
        library: Library,
        role: Role,
        listener: Listener,
        topic: &Topic,
        settings: Properties,
    ) -> Self {
        let (address, ca) = (listener.address(), file("ca.pem"));
        let common = [("bootstrap.servers", &*address), ("ssl.ca.location", &ca), ("client.id", "gateway")];
        let settings = [&common, settings].concat();
        let (lines, input) = channel();
        let (output, records) = channel();
        let mut client = Self { proxy: Proxy::default(), lines, records, child: None };
        let topic = topic.name().to_owned();
        let Library::Librdkafka(program) = library else {
            let mut config = Config::default().resolver(client.proxy.resolver());
            settings.iter().for_each(|(name, value)| _ = config.set(name, value).unwrap());
            let run = if role == Role::Producer { produce } else { join };
            thread::spawn(move || run(config, &topic, &input, &output));
            return client;
        };
        let port = client.proxy.front(address.parse::<SocketAddr>().unwrap().port()).port();
        let mut child = Command::new(program)
            .args([if role == Role::Producer { "produce" } else { "join" }, &port.to_string(), &topic])
            .args(settings.iter().map(|(name, value)| format!("{name}={value}")))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        thread::spawn(move || input.iter().try_for_each(|line| writeln!(stdin, "{line}")));
        thread::spawn(move || BufReader::new(stdout).lines().try_for_each(|_| output.send(())));
        client.child = Some(child);
        client
    }

    /// Stores `count` readings together.
    pub fn store(&self, count: u32) {
        (0..count).map(reading).chain([String::new()]).for_each(|line| self.lines.send(line).unwrap());
        (0..count).for_each(|_| self.await_record());
    }

    pub fn await_record(&self) {
        self.records.recv_timeout(PATIENCE).expect("a record should get through");
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

/// 64 bytes of JSON.
fn reading(index: u32) -> String {
    let (time, value) = (1_800_000_000 + 60 * index, 10_000 + index * 7_919 % 90_000);
    format!(r#"{{"sensor":"pump-{}","time":{time},"unit":"Pa","value":{value}.5}}"#, index % 8)
}

fn produce(config: Config, topic: &str, lines: &Receiver<String>, stored: &Sender<()>) {
    let mut producer = Producer::new(config).unwrap();
    let topic = producer.topic(topic).unwrap();
    loop {
        match lines.try_recv() {
            Ok(line) if line.is_empty() => {
                let flushed = producer.flush(PATIENCE.as_millis() as u32, |report| {
                    assert_eq!(report.outcome.failure(), None);
                    stored.send(()).unwrap();
                });
                flushed.unwrap();
            }
            Ok(line) => producer.produce(Record::to(topic).value(&line)).unwrap(),
            Err(TryRecvError::Empty) => producer.poll_io(20).unwrap(),
            Err(TryRecvError::Disconnected) => return,
        }
    }
}

fn join(config: Config, topic: &str, lines: &Receiver<String>, read: &Sender<()>) {
    let mut consumer = Consumer::new(config).unwrap();
    consumer.subscribe(&[topic]).unwrap();
    while lines.try_recv() != Err(TryRecvError::Disconnected) {
        consumer.poll(1_000).unwrap().iter().flatten().for_each(|_| read.send(()).unwrap());
    }
}
