//! A link with 50 ms of round trip and no limit on bandwidth, before a listener that advertises it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

const EACH_WAY: Duration = Duration::from_millis(25);
/// As scripts/lib/kafka-profiles.sh has them.
const FRONT: &str = "127.0.0.1:19212";
const BROKER: &str = "127.0.0.1:19211";

pub fn address() -> &'static str {
    static STARTED: LazyLock<()> = LazyLock::new(|| {
        let listener = TcpListener::bind(FRONT).expect("the delayed link's port should be free");
        thread::spawn(move || listener.incoming().flatten().try_for_each(connect));
    });
    LazyLock::force(&STARTED);
    FRONT
}

fn connect(client: TcpStream) -> io::Result<()> {
    let broker = TcpStream::connect(BROKER)?;
    pass(client.try_clone()?, broker.try_clone()?)?;
    pass(broker, client)
}

fn pass(mut from: TcpStream, mut to: TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 20];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            _ = sender.send((Instant::now() + EACH_WAY, buffer[..len].to_vec()));
        }
    });
    thread::spawn(move || {
        _ = receiver.iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        to.shutdown(Shutdown::Both)
    });
    Ok(())
}
