//! A sensor whose readings go to a spool on flash and out over TLS, and which takes commands from a topic.
//!
//! `scripts/firmware` builds it, starts Kafka and runs it under qemu.

#![no_std]
#![no_main]

extern crate alloc;

use alloc::boxed::Box;
use alloc::{format, vec};

use firmware::{BROKER, Board, Flash, WINDOW_BYTES, give_heap, now, print_peaks, random, seed, static_bytes};
use pollka::board::{After, Crypto, RecordSize, Tcp, Tls, Trust};
use pollka::core::{Consumer, SpooledProducer};
use pollka::{Config, Error, Event, Mechanism, Offset, ProduceError, Record, SecurityProtocol};
use semihosting::fs::File;
use semihosting::io::{self, Read};
use semihosting::{println, process};
use smoltcp::iface::SocketStorage;

/// The producer keeps one and the consumer two. The fourth lets either move from its bootstrap connection.
const CONNECTIONS: usize = 4;

/// Each start of the board numbers its readings from 0.
struct Readings {
    boot: u32,
    count: u64,
    interval_ms: u32,
}

impl Readings {
    fn obey(&mut self, command: &[u8]) {
        let interval = str::from_utf8(command).ok().and_then(|text| text.trim().strip_prefix("interval "));
        match interval.and_then(|ms| ms.parse().ok()) {
            Some(interval_ms) => {
                self.interval_ms = interval_ms;
                println!("interval is {interval_ms} ms");
            }
            None => println!("a command was not `interval MILLISECONDS`"),
        }
    }
}

/// A real board would have it in its image, by `include_bytes!`.
fn authority() -> io::Result<&'static [u8]> {
    let mut file = File::open(c"ca.der")?;
    let der = vec![0; file.metadata()?.len() as usize].leak();
    file.read_exact(der)?;
    Ok(der)
}

fn config() -> Config {
    Config::new("localhost:19811")
        .security_protocol(SecurityProtocol::SaslSsl)
        .sasl_mechanism(Mechanism::ScramSha256)
        .sasl_username("sensor")
        .sasl_password("correct-horse-battery")
        .crypto(Crypto(random))
        .max_brokers(1)
        .max_topics(1)
}

// Each part is made in a function of its own and kept in a box, so that the stack has no copy of it afterwards.

#[inline(never)]
fn tls() -> Result<Tls, Error> {
    let trust = Trust {
        authorities: Box::leak(Box::new([authority().expect("ca.der is there")])),
        earliest_unix_s: env!("BUILT_AT_UNIX_S").parse().expect("it is a number"),
    };
    Tls::new(CONNECTIONS, trust, Crypto(random), RecordSize::Small)
}

#[inline(never)]
fn producer() -> Result<Box<SpooledProducer>, Error> {
    let flash = Flash::open().expect("flash.bin is there");
    SpooledProducer::on_flash(flash, &config(), seed(), now(), Some(static_bytes!(19 * 1024))).map(Box::new)
}

#[inline(never)]
fn consumer() -> Result<Box<Consumer>, Error> {
    Consumer::new(&config().memory(43 * 1024), seed()).map(Box::new)
}

#[inline(never)]
fn run(mut producer: Box<SpooledProducer>, mut consumer: Box<Consumer>, mut tls: Tls) -> Result<(), Error> {
    let mut places = [SocketStorage::EMPTY; CONNECTIONS];
    let mut board = Board::start(&mut places);
    let sockets = board.add_sockets(static_bytes!(CONNECTIONS * 2 * WINDOW_BYTES));
    let mut tcp = Tcp::new(sockets, seed()).host("localhost", BROKER);
    let topic = producer.core.topic("readings")?;
    consumer.assign("commands", 0, Offset::Beginning)?;

    let mut readings = Readings { boot: seed() as u32, count: 0, interval_ms: 1000 };
    let (mut read_at, mut told_at, mut durable) = (now().instant, now().instant, None);
    println!("boot {} has {} readings waiting", readings.boot, producer.status().waiting_records);
    loop {
        if now().instant >= read_at {
            let value = format!("{} {}", readings.boot, readings.count);
            match producer
                .produce(Record::to(topic).key("sensor-1").value(&value).token(readings.count), now())
            {
                Ok(()) => {
                    (readings.count, read_at) = (readings.count + 1, now().instant + readings.interval_ms)
                }
                // The reading is offered again at the next turn.
                Err(ProduceError::QueueFull | ProduceError::SpoolFull) => {}
                Err(error) => return Err(error.into()),
            }
        }
        {
            let mut plain = tcp.on(&mut board.interface, &mut board.sockets);
            let mut network = tls.over(&mut plain, now());
            if let Err(error) = producer.drive(&mut network, now()) {
                println!("error: {error}");
            }
            consumer.drive(&mut After(producer.core.plan().sockets(), &mut network), now().instant);
        }
        while let Some(report) = producer.next_report() {
            report.outcome.failure().inspect(|failure| println!("a reading is kept aside: {}", failure.kind));
        }
        match consumer.next_batch() {
            Ok(batch) => {
                batch.iter().flatten().for_each(|command| readings.obey(command.value.unwrap_or_default()))
            }
            Err(error) => println!("error: {error}"),
        }
        while let Some(event) = producer.core.next_event().or_else(|| consumer.next_event()) {
            if let Event::LinkDown(error) | Event::Error(error) = event {
                println!("error: {error}");
            }
        }
        if let Some(token) = producer.status().durable_token.filter(|&token| durable < Some(token)) {
            durable = Some(token);
            println!("durable {} {token}, {} waiting", readings.boot, producer.status().waiting_records);
        }
        if now().instant >= told_at {
            told_at = now().instant + 1000;
            print_peaks();
        }
        board.wait();
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    give_heap(static_bytes!(72 * 1024 + 512));
    if let Err(error) = producer().and_then(|producer| run(producer, consumer()?, tls()?)) {
        println!("error: {error}");
    }
    process::exit(1)
}
