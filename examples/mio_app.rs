//! A consumer inside an application's own mio loop: a TCP server that tells each caller the latest
//! value in partition 0 of a topic.
//!
//! `cargo run --example mio_app -- BROKERS TOPIC [LISTEN_ADDRESS]`

use std::error::Error;
use std::io::{ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::time::Duration;

use mio::net::TcpListener;
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use pollka::{Config, Consumer, Offset};

const LISTENER: Token = Token(0);
const KAFKA: Token = Token(1);

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic, listen @ ..] = &args[..] else {
        return Err("usage: mio_app BROKERS TOPIC [LISTEN_ADDRESS]".into());
    };
    let mut listener = TcpListener::bind(listen.first().map_or("127.0.0.1:0", String::as_str).parse()?)?;
    println!("listening on {}", listener.local_addr()?);
    let mut consumer = Consumer::new(Config::new(brokers))?;
    consumer.assign(topic, 0, Offset::FromEnd(1))?;

    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(16));
    poll.registry().register(&mut listener, LISTENER, Interest::READABLE)?;
    // One descriptor stands for all of the consumer's sockets, for its whole life.
    poll.registry().register(&mut SourceFd(&consumer.watch().fd.as_raw_fd()), KAFKA, Interest::READABLE)?;

    let mut latest = Vec::new();
    loop {
        let timeout = consumer.watch().timeout_ms.map(|ms| Duration::from_millis(ms.into()));
        match poll.poll(&mut events, timeout) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            result => result?,
        }

        // One call is enough: while there is more to do, the next timeout is zero.
        if let Some(batch) = consumer.poll(0)?
            && let Some(record) = batch.iter().last()
        {
            record.value.unwrap_or_default().clone_into(&mut latest);
        }

        if events.iter().any(|event| event.token() == LISTENER) {
            while let Ok((mut caller, address)) = listener.accept() {
                if let Err(error) = caller.write_all(&latest) {
                    eprintln!("{address}: {error}");
                }
            }
        }
    }
}
