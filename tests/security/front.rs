//! A TLS server with any certificate, in front of the cluster's plain listener or a web server.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use openssl::ssl::{NameType, Ssl, SslContext, SslFiletype, SslMethod, SslStream};
use pollka::Config;

use crate::setup::tls;
use crate::support::secure::{Listener, file};

pub struct Front {
    pub address: SocketAddr,
    pub seen: Arc<Seen>,
}

#[derive(Default)]
pub struct Seen {
    /// Writes to clients' sockets.
    pub pieces: AtomicUsize,
    /// The name that each client asked for.
    pub names: Mutex<Vec<Option<String>>>,
}

impl Front {
    pub fn new(certificate: &str) -> Self {
        Self::in_pieces(certificate, usize::MAX)
    }

    pub fn in_pieces(certificate: &str, piece_bytes: usize) -> Self {
        Self::serving(certificate, piece_bytes, relay)
    }

    pub fn before_web_server(certificate: &str, server: SocketAddr) -> Self {
        Self::serving(certificate, usize::MAX, move |mut client| {
            let (mut server, mut request) = (TcpStream::connect(server)?, [0; 4096]);
            let len = client.read(&mut request)?;
            server.write_all(&request[..len])?;
            io::copy(&mut server, &mut client).map(drop)
        })
    }

    fn serving(
        certificate: &str,
        piece_bytes: usize,
        serve: impl Fn(SslStream<Pieces>) -> io::Result<()> + Copy + Send + 'static,
    ) -> Self {
        let mut context = SslContext::builder(SslMethod::tls_server()).unwrap();
        context.set_certificate_chain_file(file(&format!("{certificate}.pem"))).unwrap();
        context.set_private_key_file(file(&format!("{certificate}.key")), SslFiletype::PEM).unwrap();
        let context = context.build();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let front = Self { address: listener.local_addr().unwrap(), seen: Arc::default() };
        let seen = front.seen.clone();
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                socket.set_nodelay(true).unwrap();
                let pieces = Pieces { socket, piece_bytes, seen: seen.clone() };
                let ssl = Ssl::new(&context).unwrap();
                thread::spawn(move || ssl.accept(pieces).map(serve).is_ok());
            }
        });
        front
    }

    /// A client that knows the broker as `host`, and whose every connection comes here.
    pub fn config(&self, host: &str) -> Config {
        let address = self.address;
        let bootstrap = Listener::Plain.address().replace("127.0.0.1", host);
        tls(Listener::Plain).brokers(&bootstrap).resolver(move |_, _| Ok(vec![address]))
    }
}

fn relay(mut client: SslStream<Pieces>) -> io::Result<()> {
    let mut request = read_frame(&mut client)?;
    let name = client.ssl().servername(NameType::HOST_NAME).map(Into::into);
    client.get_ref().seen.names.lock().unwrap().push(name);
    let mut broker = TcpStream::connect(Listener::Plain.address())?;
    loop {
        broker.write_all(&request)?;
        client.write_all(&read_frame(&mut broker)?)?;
        client.flush()?;
        request = read_frame(&mut client)?;
    }
}

/// With its length.
pub fn read_frame(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut len = [0; 4];
    stream.read_exact(&mut len)?;
    let mut frame = len.to_vec();
    frame.resize(4 + u32::from_be_bytes(len) as usize, 0);
    stream.read_exact(&mut frame[4..]).map(|()| frame)
}

struct Pieces {
    socket: TcpStream,
    piece_bytes: usize,
    seen: Arc<Seen>,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.read(buffer)
    }
}

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() > self.piece_bytes {
            thread::sleep(Duration::from_micros(500));
        }
        self.seen.pieces.fetch_add(1, Ordering::SeqCst);
        self.socket.write(&bytes[..bytes.len().min(self.piece_bytes)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
