//! The bytes that pollka and librdkafka move over TLS, with equal settings. Run it with `scripts/metered`.
//!
//! Its arguments are librdkafka's program, and the seconds for which group members idle.

mod clients;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::thread::{self, sleep};
use std::time::Duration;

use clients::{Client, Library, Role};
use support::secure::{Listener, PASSWORD, file};
use support::{Cluster, Properties, Topic, unique_name};

/// Long enough for what a client does after a report, or after a cut, to be counted with it.
const SETTLING: Duration = Duration::from_millis(1_500);
const ROUNDS: usize = 5;
const TLS: Properties = &[("security.protocol", "ssl")];
const SCRAM: Properties = &[
    ("security.protocol", "sasl_ssl"),
    ("sasl.mechanism", "SCRAM-SHA-256"),
    ("sasl.username", "gateway"),
    ("sasl.password", PASSWORD),
];
/// Only a flush sends, so that the batches are the same.
const PRODUCER: Properties = &[("enable.idempotence", "true"), ("linger.ms", "60000")];
const THRIFTY_MEMBER: Properties = &[
    ("heartbeat.interval.ms", "60000"),
    ("session.timeout.ms", "180000"),
    ("fetch.wait.max.ms", "120000"),
    ("topic.metadata.refresh.interval.ms", "300000"),
    ("connections.max.idle.ms", "0"),
];

/// Up, and down.
type Bytes = (u64, u64);
type Measure<'a> = &'a (dyn Fn(Library) -> Bytes + Sync);

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let [program, seconds] = &arguments[..] else { return eprintln!("run this with scripts/metered") };
    let seconds: u64 = seconds.parse().unwrap();
    let (certificate, key) = (file("client.pem"), file("client.key"));
    let mutual = [TLS[0], ("ssl.certificate.location", &certificate), ("ssl.key.location", &key)];
    let rows: [(&str, Measure); _] = [
        ("One reading", &|library| readings(library, 1, "none")),
        ("100 readings together", &|library| readings(library, 100, "none")),
        ("100 readings together, zstd", &|library| readings(library, 100, "zstd")),
        ("A start with TLS 1.3 and SCRAM, and one reading", &|library| {
            start(library, Listener::SaslTls, SCRAM)
        }),
        ("A reconnect with the same, and one reading", &|library| {
            reconnect(library, Listener::SaslTls, SCRAM)
        }),
        ("A start with TLS 1.3 and a client certificate", &|library| {
            start(library, Listener::Mutual, &mutual)
        }),
        ("A reconnect with the same", &|library| reconnect(library, Listener::Mutual, &mutual)),
        ("A start with TLS 1.2 and a client certificate", &|library| {
            start(library, Listener::MutualTls12, &mutual)
        }),
        ("A reconnect with the same", &|library| reconnect(library, Listener::MutualTls12, &mutual)),
        ("An hour of an idle member, defaults", &|library| idle(library, &[], seconds)),
        ("An hour of an idle member, thrifty", &|library| idle(library, THRIFTY_MEMBER, seconds)),
    ];
    println!("| Bytes | pollka, up | down | librdkafka, up | down |\n|---|---|---|---|---|");
    thread::scope(|scope| {
        let libraries = [Library::Pollka, Library::Librdkafka(program)];
        let running: Vec<_> = rows[..rows.len() - if seconds == 0 { 2 } else { 0 }]
            .iter()
            .map(|&(name, measure)| (name, libraries.map(|library| scope.spawn(move || measure(library)))))
            .collect();
        for (name, threads) in running {
            let [ours, theirs] = threads.map(|thread| thread.join().unwrap());
            println!("| {name} | {} | {} | {} | {} |", ours.0, ours.1, theirs.0, theirs.1);
        }
    });
}

fn producer(library: Library, listener: Listener, settings: Properties) -> (Client, Topic) {
    let topic = Cluster::secure().topic("metered", 1);
    (Client::start(library, Role::Producer, listener, &topic, &[PRODUCER, settings].concat()), topic)
}

fn cost(client: &Client, action: impl FnOnce()) -> Bytes {
    let before = client.proxy.moved_bytes();
    action();
    sleep(SETTLING);
    let after = client.proxy.moved_bytes();
    (after.0 - before.0, after.1 - before.1)
}

/// The median cost of `action`, once the client has stored a first reading.
fn usual_cost(client: &Client, action: impl Fn()) -> Bytes {
    cost(client, || client.store(1));
    let mut costs = [(); ROUNDS].map(|()| cost(client, &action));
    costs.sort_by_key(|(up, down)| up + down);
    costs[ROUNDS / 2]
}

fn readings(library: Library, count: u32, codec: &str) -> Bytes {
    let (client, _topic) = producer(library, Listener::Tls, &[TLS[0], ("compression.type", codec)]);
    usual_cost(&client, || client.store(count))
}

fn start(library: Library, listener: Listener, security: Properties) -> Bytes {
    let (client, _topic) = producer(library, listener, security);
    cost(&client, || client.store(1));
    client.proxy.moved_bytes()
}

fn reconnect(library: Library, listener: Listener, security: Properties) -> Bytes {
    let (client, _topic) = producer(library, listener, security);
    usual_cost(&client, || {
        assert!(client.proxy.cut() > 0);
        sleep(SETTLING);
        client.store(1);
    })
}

fn idle(library: Library, tuning: Properties, seconds: u64) -> Bytes {
    let (writer, topic) = producer(Library::Pollka, Listener::Tls, TLS);
    let group = unique_name("metered");
    let mut settings = [TLS, &[("group.id", &group), ("auto.offset.reset", "earliest")], tuning].concat();
    // librdkafka refuses a fetch that may outlast this, where pollka adds the two.
    if matches!(library, Library::Librdkafka(_)) && !tuning.is_empty() {
        settings.push(("socket.timeout.ms", "135000"));
    }
    // A member that is stuck would be idle too, so it must read a record before and after.
    writer.store(1);
    let member = Client::start(library, Role::Member, Listener::Tls, &topic, &settings);
    member.await_record();
    sleep(Duration::from_secs(15));
    let (up, down) = cost(&member, || sleep(Duration::from_secs(seconds).saturating_sub(SETTLING)));
    writer.store(1);
    member.await_record();
    (up * 3_600 / seconds, down * 3_600 / seconds)
}
