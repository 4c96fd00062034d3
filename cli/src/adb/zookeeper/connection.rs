//! ZooKeeper's wire protocol, as far as reading nodes needs it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use byteorder::{BE, ReadBytesExt};

use crate::deadline;

const GET_DATA: i32 = 4;
const GET_CHILDREN: i32 = 8;
const CLOSE: i32 = -11;
const NO_NODE: i32 = -101;
const NO_AUTH: i32 = -102;

/// Four times what a server allows a node by default.
const MAX_REPLY_BYTES: u32 = 4 << 20;
const SESSION_MS: i32 = 30_000;
const NOT_ZOOKEEPER: &str = "the reply is not ZooKeeper's";

pub struct Connection {
    stream: TcpStream,
    /// Bounds whole replies, so that a server which trickles bytes cannot hold the caller.
    pub deadline: Instant,
    last_id: i32,
}

impl Connection {
    pub fn open(address: SocketAddr, deadline: Instant) -> Result<Self> {
        let stream = TcpStream::connect_timeout(&address, time_left(deadline)?)?;
        let mut connection = Self { stream, deadline, last_id: 0 };
        // Version, last transaction seen, timeout, no session, its empty password, and "read-only will do".
        let hello = [&[0; 12][..], &SESSION_MS.to_be_bytes(), &[0; 8], &sized(&[0; 16]), &[1]].concat();
        let reply = connection.exchange(&hello)?;
        let mut reply = &reply[..];
        ensure!(reply.read_i32::<BE>().ok() == Some(0), NOT_ZOOKEEPER);
        ensure!(reply.read_i32::<BE>().context(NOT_ZOOKEEPER)? > 0, "the server refused a session");
        Ok(connection)
    }

    /// `None` if there is no such node.
    pub fn children(&mut self, path: &str) -> Result<Option<Vec<String>>> {
        let Some(reply) = self.ask(GET_CHILDREN, path)? else { return Ok(None) };
        let mut reply = &reply[..];
        let count = reply.read_i32::<BE>().context(NOT_ZOOKEEPER)?;
        (0..count).map(|_| text(&mut reply)).collect::<Result<_>>().map(Some)
    }

    /// `None` if there is no such node.
    pub fn data(&mut self, path: &str) -> Result<Option<String>> {
        self.ask(GET_DATA, path)?.map(|reply| text(&mut &reply[..])).transpose()
    }

    fn ask(&mut self, operation: i32, path: &str) -> Result<Option<Vec<u8>>> {
        let no_watch = [0];
        let request = [&self.header(operation)[..], &sized(path.as_bytes()), &no_watch].concat();
        let reply = self.exchange(&request)?;
        let mut body = &reply[..];
        let mut head =
            || io::Result::Ok((body.read_i32::<BE>()?, body.read_i64::<BE>()?, body.read_i32::<BE>()?));
        let (id, _transaction, error) = head().context(NOT_ZOOKEEPER)?;
        ensure!(id == self.last_id, NOT_ZOOKEEPER);
        match error {
            0 => Ok(Some(body.to_vec())),
            NO_NODE => Ok(None),
            NO_AUTH => bail!("reading {path} needs a login: name the brokers with -kafka-brokers instead"),
            _ => bail!("reading {path} failed with ZooKeeper's error {error}"),
        }
    }

    fn header(&mut self, operation: i32) -> Vec<u8> {
        self.last_id += 1;
        [self.last_id.to_be_bytes(), operation.to_be_bytes()].concat()
    }

    fn exchange(&mut self, request: &[u8]) -> Result<Vec<u8>> {
        self.stream.set_write_timeout(Some(time_left(self.deadline)?))?;
        self.stream.write_all(&sized(request))?;
        let len = self.read_u32::<BE>()?;
        ensure!(len <= MAX_REPLY_BYTES, NOT_ZOOKEEPER);
        let mut reply = vec![0; len as usize];
        self.read_exact(&mut reply)?;
        Ok(reply)
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(time_left(self.deadline)?))?;
        match self.stream.read(buffer) {
            Ok(0) => Err(io::Error::other("the server closed the connection")),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Err(ErrorKind::TimedOut.into()),
            result => result,
        }
    }
}

impl Drop for Connection {
    /// Spares the server from keeping the session until it expires.
    fn drop(&mut self) {
        let request = sized(&self.header(CLOSE));
        _ = self.stream.write_all(&request);
    }
}

fn time_left(deadline: Instant) -> io::Result<Duration> {
    let left = deadline::left(deadline);
    if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(left) }
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Null, whose length is -1, reads as empty.
fn text(reply: &mut &[u8]) -> Result<String> {
    let len = reply.read_i32::<BE>().context(NOT_ZOOKEEPER)?.max(0);
    let bytes = reply.split_off(..len as usize).context(NOT_ZOOKEEPER)?;
    Ok(String::from_utf8_lossy(bytes).into_owned())
}
