//! Kafka requests over a blocking socket, because starting one of Kafka's own tools takes seconds.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};

use super::Cluster;

/// Long enough to create thousands of partitions on a busy machine.
pub const TIMEOUT_MS: i32 = 120_000;

/// Sends one request on a connection of its own. `version` must suit every cluster.
pub fn call<R: Request>(address: &str, version: i16, request: &R) -> io::Result<R::Response> {
    let mut frame = vec![0; 4];
    RequestHeader::default()
        .with_request_api_key(R::KEY)
        .with_request_api_version(version)
        .with_client_id(Some("test-support".into()))
        .encode(&mut frame, R::header_version(version))
        .unwrap();
    request.encode(&mut frame, version).unwrap();
    let size = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&size.to_be_bytes());

    let mut socket = TcpStream::connect(address)?;
    socket.set_read_timeout(Some(Duration::from_millis(TIMEOUT_MS as u64)))?;
    socket.write_all(&frame)?;
    let mut size = [0; 4];
    socket.read_exact(&mut size)?;
    frame.resize(u32::from_be_bytes(size) as usize, 0);
    socket.read_exact(&mut frame)?;

    let mut reply = frame.as_slice();
    ResponseHeader::decode(&mut reply, R::Response::header_version(version)).unwrap();
    Ok(R::Response::decode(&mut reply, version).unwrap())
}

/// Tries every broker until one answers about `key`, since a coordinator's topic is made on first use.
pub fn ask_until_answered<T>(cluster: &Cluster, key: &str, attempt: impl Fn(&str) -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = cluster.brokers().find_map(&attempt) {
            return answer;
        }
        assert!(start.elapsed().as_millis() < TIMEOUT_MS as u128, "no broker answers about {key}");
        thread::sleep(Duration::from_millis(100));
    }
}
