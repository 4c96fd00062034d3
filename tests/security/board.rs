//! A microcontroller's TLS, against Kafka's listeners and OpenSSL's server.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, UNIX_EPOCH};
use std::{fs, thread};

use pollka::board::{After, Crypto, RecordSize, Tls, Trust};
use pollka::core::{Consumer, Instant, Network, Now, Producer};
use pollka::{
    Address, Config, Error, ErrorKind, Event, LinkError, Mechanism, Offset, Record, SecurityProtocol,
    TlsError,
};

use crate::front::Front;
use crate::support::secure::{Listener, PASSWORD, file};
use crate::support::{Cluster, kcat};

const CRYPTO: Crypto = Crypto(|bytes| openssl::rand::rand_bytes(bytes).unwrap());

#[derive(Default)]
struct Sockets {
    streams: std::collections::HashMap<usize, TcpStream>,
    front: Option<SocketAddr>,
    /// What the next read brings, as if from someone on the path.
    forged: Vec<u8>,
    calls: usize,
}

impl Sockets {
    /// Moves little at a time, and often nothing.
    fn transfer(
        &mut self,
        socket: usize,
        len: usize,
        act: impl FnOnce(&TcpStream, usize) -> io::Result<usize>,
    ) -> Result<usize, Error> {
        self.calls += 1;
        match len.min([0, 1, 64, 7, 64, 64, 64][self.calls % 7]) {
            0 => Ok(0),
            len => match act(&self.streams[&socket], len) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
                Ok(0) | Err(_) => Err(LinkError::Closed.into()),
                Ok(len) => Ok(len),
            },
        }
    }
}

impl Network for Sockets {
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        let stream =
            TcpStream::connect(self.front.unwrap_or(([127, 0, 0, 1], address.port()).into())).unwrap();
        stream.set_nonblocking(true).and(stream.set_nodelay(true)).unwrap();
        self.streams.insert(socket, stream);
        Ok(())
    }

    fn is_writable(&mut self, _: usize) -> bool {
        true
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        self.transfer(socket, bytes.len(), |mut stream, len| stream.write(&bytes[..len]))
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        if !self.forged.is_empty() {
            return Ok((&std::mem::take(&mut self.forged)[..]).read(buffer).unwrap());
        }
        self.transfer(socket, buffer.len(), |mut stream, len| stream.read(&mut buffer[..len]))
    }

    fn close(&mut self, socket: usize) {
        self.streams.remove(&socket);
    }
}

struct Board {
    sockets: Sockets,
    tls: Tls,
    started: std::time::Instant,
    has_clock: bool,
}

fn trust(name: &str) -> Trust {
    let pem = fs::read(file(&format!("{name}.pem"))).unwrap();
    let der = openssl::x509::X509::from_pem(&pem).unwrap().to_der().unwrap();
    // 2020, which is before every good certificate here was made.
    Trust { authorities: vec![&*der.leak()].leak(), earliest_unix_s: 1_577_836_800 }
}

impl Board {
    fn new(authority: &str, size: RecordSize) -> Self {
        let tls = Tls::new(4, trust(authority), CRYPTO, size).unwrap();
        Self { sockets: Sockets::default(), tls, started: std::time::Instant::now(), has_clock: true }
    }

    fn now(&self) -> Now {
        let elapsed_ms = self.started.elapsed().as_millis() as u64;
        let unix_ms =
            if self.has_clock { UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 } else { elapsed_ms as i64 };
        Now { instant: Instant::from_millis(elapsed_ms), unix_ms }
    }

    fn until<T>(&mut self, mut turn: impl FnMut(&mut dyn Network, Now) -> Option<T>) -> T {
        loop {
            let now = self.now();
            if let Some(result) = turn(&mut self.tls.over(&mut self.sockets, now), now) {
                return result;
            }
            assert!(self.started.elapsed() < Duration::from_secs(90));
            thread::sleep(Duration::from_micros(100));
        }
    }

    fn outcome(&mut self, producer: &mut Producer) -> Result<(), Error> {
        producer.start_probe(60_000, self.now().instant);
        self.until(|network, now| {
            producer.drive(network, now.instant);
            match producer.next_event() {
                Some(Event::LinkDown(error)) => Some(Err(error)),
                _ => producer.take_probe().map(|probe| probe.map(drop)),
            }
        })
    }

    fn reach(mut self, address: &str) -> Result<(), Error> {
        self.outcome(&mut producer(address))
    }

    fn reach_front(mut self, certificate: &str) -> Result<(), ErrorKind> {
        self.sockets.front = Some(Front::new(certificate).address);
        self.reach(&Listener::Plain.address()).map_err(|error| error.kind())
    }
}

fn producer(address: &str) -> Producer {
    Producer::new(&Config::new(address).security_protocol(SecurityProtocol::Ssl), 1).unwrap()
}

#[test]
fn two_clients_log_in_and_move_records_that_are_larger_than_a_tls_record() {
    let kinds = [
        (RecordSize::Small, Mechanism::ScramSha256),
        (RecordSize::Medium, Mechanism::ScramSha512),
        (RecordSize::Full, Mechanism::Plain),
    ];
    for (size, mechanism) in kinds {
        let (topic, mut board) = (Cluster::secure().topic("board", 1), Board::new("ca", size));
        let config = Config::new(&Listener::SaslTls.address()).security_protocol(SecurityProtocol::SaslSsl);
        let config =
            config.sasl_mechanism(mechanism).sasl_username("gateway").sasl_password(PASSWORD).crypto(CRYPTO);
        let (mut producer, mut consumer) =
            (Producer::new(&config, 1).unwrap(), Consumer::new(&config, 2).unwrap());
        let values =
            [1, 511, 512, 640, 40_000].map(|len| (0..len).map(|at| (at % 251) as u8).collect::<Vec<_>>());
        let handle = producer.topic(topic.name()).unwrap();
        values
            .iter()
            .for_each(|value| producer.produce(Record::to(handle).value(value), board.now()).unwrap());
        consumer.assign(topic.name(), 0, Offset::Beginning).unwrap();
        let mut read = Vec::new();
        board.until(|network, now| {
            producer.drive(network, now.instant);
            consumer.drive(&mut After(producer.plan().sockets(), network), now.instant);
            read.extend(
                consumer.next_batch().unwrap().iter().flatten().map(|record| record.value.unwrap().to_vec()),
            );
            (read.len() >= values.len()).then_some(())
        });
        assert!(read == values);
        assert!(kcat::read(&topic, &[]).into_iter().map(|message| message.value.unwrap()).eq(values));
    }
}

#[test]
fn a_certificate_is_judged_with_a_clock_and_without() {
    let refused = |error| Err(ErrorKind::Tls(error));
    let cases = [
        ("ca", "broker", Ok(())),
        ("ca", "address-only", Ok(())),
        ("ca", "p384", Ok(())),
        ("rsa-ca", "rsa-chain", Ok(())),
        ("other-ca", "broker", refused(TlsError::UnknownCa)),
        ("ca", "wrong-host", refused(TlsError::WrongHost)),
        ("ca", "name-only", refused(TlsError::WrongHost)),
        ("ca", "cn-only", refused(TlsError::WrongHost)),
        ("ca", "expired", refused(TlsError::Expired)),
        ("ca", "forged", refused(TlsError::Other)),
        ("ca", "v1", refused(TlsError::OldCertificate)),
        ("self-signed", "self-signed", refused(TlsError::CaAsBroker)),
    ];
    for has_clock in [true, false] {
        let board = |authority| Board { has_clock, ..Board::new(authority, RecordSize::Full) };
        for (authority, certificate, expected) in cases {
            assert_eq!(board(authority).reach_front(certificate), expected, "{certificate}, {has_clock}");
        }
        let expected = if has_clock { refused(TlsError::NotYetValid) } else { Ok(()) };
        assert_eq!(board("ca").reach_front("future"), expected);
    }
}

#[test]
fn a_listener_that_cannot_serve_a_board_gets_its_reason() {
    let cases = [
        (Listener::Plain, "does not answer in TLS"),
        (Listener::Mutual, "client certificate"),
        (Listener::MutualTls12, "TLS 1.3"),
        (Listener::Sha1, "in common"),
        (Listener::Rsa1024, "2048"),
    ];
    for (listener, reason) in cases {
        let error = Board::new("ca", RecordSize::Full).reach(&listener.address()).unwrap_err().to_string();
        assert!(error.contains(reason), "{listener:?}: {error}");
    }
    let pem = Trust { authorities: vec![&*fs::read(file("ca.pem")).unwrap().leak()].leak(), ..trust("ca") };
    assert!(Tls::new(1, pem, CRYPTO, RecordSize::Full).err().unwrap().to_string().contains("DER"));
}

#[test]
fn a_forged_record_ends_the_connection_and_the_next_one_works() {
    let finished = [&[22, 3, 3, 0, 36, 20, 0, 0, 32][..], &[0; 32]].concat();
    let sealed = |len: u8| [&[23, 3, 3, 0, len][..], &vec![0; len.into()]].concat();
    for forged in [finished, sealed(0), sealed(16), sealed(40), vec![23, 3, 3, 0xff, 0xff]] {
        let (mut board, mut producer) =
            (Board::new("ca", RecordSize::Small), producer(&Listener::Tls.address()));
        board.outcome(&mut producer).unwrap();
        board.sockets.forged = forged;
        assert_eq!(board.outcome(&mut producer).unwrap_err().kind(), ErrorKind::Tls(TlsError::Other));
        board.outcome(&mut producer).unwrap();
    }
}
