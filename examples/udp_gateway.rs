//! A gateway on one thread and one wait. Each datagram becomes a record of `UP_TOPIC`, and each new
//! record in partition 0 of `DOWN_TOPIC` goes to `DEVICE_ADDRESS` as a datagram.
//!
//! It starts without a broker. While its queue is full it leaves the socket unread, so it never
//! drops a datagram for want of room; the kernel does, once the socket's own buffer is full too.
//!
//! `cargo run --example udp_gateway -- BROKERS UP_TOPIC DOWN_TOPIC DEVICE_ADDRESS [LISTEN_ADDRESS]`

use std::error::Error;
use std::io::ErrorKind;
use std::net::{SocketAddr, UdpSocket};

use pollka::{Config, Consumer, Event, Offset, ProduceError, Producer, Record, Watch};

/// The most datagrams read in one turn, so that a flood cannot starve the clients.
const BURST: usize = 256;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, up, down, device, listen @ ..] = &args[..] else {
        return Err("usage: udp_gateway BROKERS UP_TOPIC DOWN_TOPIC DEVICE_ADDRESS [LISTEN_ADDRESS]".into());
    };
    let device: SocketAddr = device.parse()?;
    let socket = UdpSocket::bind(listen.first().map_or("127.0.0.1:0", String::as_str))?;
    socket.set_nonblocking(true)?;
    println!("listening on {}", socket.local_addr()?);

    // With no delivery timeout, records wait out an outage of any length.
    let mut producer = Producer::new(Config::new(brokers).memory(1 << 20).delivery_timeout_ms(0))?;
    let up = producer.topic(up)?;
    let mut consumer = Consumer::new(Config::new(brokers))?;
    consumer.assign(down, 0, Offset::End)?;

    let mut datagram = [0; 65_536];
    // The length of a datagram that was read, and that the queue has yet to take.
    let mut held = None;
    loop {
        let input = held.is_none().then(|| Watch::readable(&socket));
        pollka::wait([input, Some(producer.watch()), Some(consumer.watch())], u32::MAX)?;

        // Reports come first, because they make room.
        producer.poll(0, |report| {
            if report.outcome.failure().is_some() {
                eprintln!("a datagram was {}", report.outcome);
            }
        })?;
        for _ in 0..BURST {
            let len = match held.map_or_else(|| socket.recv(&mut datagram), Ok) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                result => result?,
            };
            match producer.produce(Record::to(up).value(&datagram[..len])) {
                Ok(()) => held = None,
                Err(ProduceError::QueueFull) => {
                    if held.replace(len).is_none() {
                        println!("the queue is full: reading is paused");
                    }
                    break;
                }
                Err(error) => return Err(error.into()),
            }
        }

        match consumer.poll(0) {
            Ok(batch) => {
                for record in batch.iter().flatten() {
                    if let Err(error) = socket.send_to(record.value.unwrap_or_default(), device) {
                        eprintln!("offset {} was not sent: {error}", record.offset);
                    }
                }
            }
            // Trouble on the way down must not cost the records that are queued to go up.
            Err(error) => eprintln!("{error}"),
        }

        while let Some(event) = producer.next_event() {
            if let Event::LinkDown(error) | Event::Error(error) = event {
                eprintln!("{error}");
            }
        }
    }
}
