//! Runs each example against real Kafka, with kcat at the other end.

mod hosts;
mod program;
#[path = "../support/mod.rs"]
mod support;

use std::io::Read;
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::time::{Duration, Instant};
use std::{fs, thread};

use pollka::{Config, Consumer, Offset, Watch};

use self::program::{Dialogue, output};
use self::support::{Cluster, Link, Message, Proxy, Topic, kcat};

#[test]
fn produce_stores_more_than_its_queue_holds_and_reports_each_record() {
    let topic = Cluster::main().topic("example-produce", 1);
    let values: Vec<_> = (0..400).map(|number| format!("{number:01000}")).collect();
    let mut args = vec![topic.cluster().bootstrap(), topic.name()];
    args.extend(values.iter().map(String::as_str));
    let report = |(offset, value)| format!("{value}: stored in partition 0 at offset {offset}");
    assert_eq!(output("produce", &args), values.iter().enumerate().map(report).collect::<Vec<_>>());
    assert_eq!(stored(&topic), values);
}

#[test]
fn consume_prints_every_partition_and_stops_at_the_end() {
    let topic = Cluster::main().topic("example-consume", 3);
    let message = |(partition, value)| Message::new(value).with_partition(partition);
    kcat::write(&topic, &[(0, "a"), (0, "b"), (2, "c")].map(message), &[]);
    let mut lines = output("consume", &[topic.cluster().bootstrap(), topic.name()]);
    lines.sort();
    assert_eq!(lines, ["0@0: a", "0@1: b", "2@0: c"]);
}

/// What a newcomer runs first, with no Kafka installed.
#[test]
fn produce_and_consume_work_against_mock_cluster_with_a_new_topic() {
    let cluster = Dialogue::start("mock_cluster", &[]);
    let brokers = cluster.next_line();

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

#[test]
fn mio_app_serves_the_latest_value_as_it_changes() {
    let topic = Cluster::main().topic("example-mio", 1);
    kcat::write(&topic, &[Message::new("old"), Message::new("first")], &[]);
    let (_server, address) = Dialogue::listening("mio_app", &[topic.cluster().bootstrap(), topic.name()]);
    let ask = || {
        let mut answer = String::new();
        TcpStream::connect(address).unwrap().read_to_string(&mut answer).unwrap();
        answer
    };
    eventually("the first value is served", || ask() == "first");
    kcat::write(&topic, &[Message::new("second")], &[]);
    eventually("the second value is served", || ask() == "second");
}

/// `mio_app` relies on this: mio does not report a descriptor again just because it is still readable.
#[test]
fn a_poll_that_leaves_the_descriptor_readable_asks_for_another_at_once() {
    let topic = Cluster::main().topic("example-edge", 1);
    kcat::write(&topic, &[Message::new("only")], &[]);
    let mut consumer = Consumer::new(Config::new(topic.cluster().bootstrap())).unwrap();
    consumer.assign(topic.name(), 0, Offset::Beginning).unwrap();
    eventually("the batch is waiting", || {
        consumer.poll_io(100).unwrap();
        consumer.stats().queued_bytes > 0 && consumer.watch_io().timeout_ms != Some(0)
    });
    consumer.waker().wake();
    let _batch = consumer.poll(0).unwrap().unwrap();
    let watch = consumer.watch();
    let [is_readable] = pollka::wait([Some(Watch::readable(&watch.fd))], 0).unwrap();
    assert!(!is_readable || watch.timeout_ms == Some(0), "{watch:?}");
}

#[test]
fn udp_gateway_carries_datagrams_both_ways() {
    let (up, down) = (Cluster::main().topic("example-up", 1), Cluster::main().topic("example-down", 1));
    let (_gateway, address, device) = start_gateway(Cluster::main().bootstrap(), &up, &down);
    let values = ["one", "", &"x".repeat(60_000)];
    for value in values {
        device.send_to(value.as_bytes(), address).unwrap();
    }
    eventually("the datagrams are stored", || up.watermarks(0).1 >= 3);
    assert_eq!(stored(&up), values);

    // Records from before the gateway found the end of the topic are not sent.
    eventually("the gateway is reading", || {
        kcat::write(&down, &[Message::new("probe")], &[]);
        receive(&device).is_some()
    });
    kcat::write(&down, &["open", "close"].map(Message::new), &[]);
    let mut received = Vec::new();
    eventually("the records arrive", || {
        received.extend(receive(&device).filter(|value| value != "probe"));
        received.len() == 2
    });
    assert_eq!(received, ["open", "close"]);
}

#[test]
fn udp_gateway_stops_reading_while_its_queue_is_full_and_loses_nothing() {
    let (up, down) = (Cluster::main().topic("example-up", 1), Cluster::main().topic("example-down", 1));
    let (proxy, broker) = (Proxy::default(), Cluster::main().brokers().next().unwrap());
    proxy.set(Link::Stalled);
    let front = proxy.front(broker.rsplit_once(':').unwrap().1.parse().unwrap());
    let (gateway, address, device) = start_gateway(&front.to_string(), &up, &down);
    let mut sent = Vec::new();
    let mut send = || {
        assert!(sent.len() < 300, "the gateway has read more than its budget holds");
        sent.push(format!("{:04000}", sent.len()));
        device.send_to(sent.last().unwrap().as_bytes(), address).unwrap();
    };
    // One at a time, so that the kernel never has to drop any.
    let mut is_full = false;
    while !is_full {
        send();
        eventually("the gateway reads or pauses", || {
            is_full = gateway.has_printed("the queue is full");
            is_full || unread_bytes(address) == 0
        });
    }
    (0..5).for_each(|_| send());
    thread::sleep(Duration::from_millis(500));
    assert!(unread_bytes(address) >= 5 * 4_000, "the gateway should leave its socket unread");
    assert_eq!(up.watermarks(0), (0, 0));

    proxy.set(Link::Clear);
    eventually("every datagram is stored", || up.watermarks(0).1 >= sent.len() as i64);
    assert_eq!(stored(&up), sent);
}

fn start_gateway(brokers: &str, up: &Topic, down: &Topic) -> (Dialogue, SocketAddr, UdpSocket) {
    let device = UdpSocket::bind("127.0.0.1:0").unwrap();
    device.set_read_timeout(Some(Duration::from_millis(500))).unwrap();
    let own = device.local_addr().unwrap().to_string();
    let (gateway, address) = Dialogue::listening("udp_gateway", &[brokers, up.name(), down.name(), &own]);
    (gateway, address, device)
}

fn receive(device: &UdpSocket) -> Option<String> {
    let mut datagram = [0; 100];
    let len = device.recv(&mut datagram).ok()?;
    Some(str::from_utf8(&datagram[..len]).unwrap().to_owned())
}

/// What the kernel holds for the UDP socket at this loopback address.
fn unread_bytes(address: SocketAddr) -> usize {
    let local = format!(": {:08X}:{:04X} ", u32::from_ne_bytes([127, 0, 0, 1]), address.port());
    let table = fs::read_to_string("/proc/net/udp").unwrap();
    let line = table.lines().find(|line| line.contains(&local)).expect("the socket should be open");
    let (_sending, unread) = line.split_whitespace().nth(4).unwrap().split_once(':').unwrap();
    usize::from_str_radix(unread, 16).unwrap()
}

fn stored(topic: &Topic) -> Vec<String> {
    let text = |message: Message| String::from_utf8(message.value.unwrap()).unwrap();
    kcat::read(topic, &[]).into_iter().map(text).collect()
}

fn eventually(goal: &str, mut is_met: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_met() {
        assert!(start.elapsed().as_secs() < 90, "timed out waiting until {goal}");
        thread::sleep((start.elapsed() / 4).min(Duration::from_millis(200)));
    }
}
