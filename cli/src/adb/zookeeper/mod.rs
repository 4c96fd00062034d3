//! What Kafka 3 and older keep in ZooKeeper: their brokers, and the offsets of old consumers.

mod connection;
mod registration;

use std::net::ToSocketAddrs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use self::connection::Connection;

const DEFAULT_PORT: u16 = 2181;
/// Any one broker that answers tells of the others.
const MAX_ADDRESSES: usize = 16;

pub struct Session {
    connection: Connection,
    host: String,
    /// Empty, or a path with no slash at its end.
    chroot: String,
    timeout: Duration,
}

impl Session {
    /// Connects to the first of `hosts`, such as `h1:2181,h2/kafka`, that answers.
    pub fn open(hosts: &str, timeout: Duration) -> Result<Self> {
        let (list, chroot) = hosts.split_at(hosts.find('/').unwrap_or(hosts.len()));
        let list: Vec<&str> = list.split(',').map(str::trim).filter(|host| !host.is_empty()).collect();
        ensure!(!list.is_empty(), "-zookeeper-hosts names no host");
        let mut failures = Vec::new();
        for &host in &list {
            // A silent host must leave time for the others.
            match connect(host, timeout / list.len() as u32) {
                Ok(connection) => {
                    let chroot = chroot.trim().trim_end_matches('/').into();
                    return Ok(Self { connection, host: host.into(), chroot, timeout });
                }
                Err(error) => failures.push(format!("{host}: {error:#}")),
            }
        }
        bail!("cannot reach ZooKeeper: {}", failures.join("; "))
    }

    /// A bootstrap list of the listeners that speak `security_protocol`.
    pub fn brokers(&mut self, security_protocol: &str) -> Result<String> {
        self.read("/brokers/ids", |connection, folder| {
            let (mut addresses, mut protocols) = (Vec::new(), Vec::new());
            for id in connection.children(folder)?.unwrap_or_default() {
                // A broker that has stopped since the listing is gone.
                let Some(json) = connection.data(&format!("{folder}/{id}"))? else { continue };
                for (protocol, address) in registration::listeners(&json).with_context(|| format!("broker {id}"))? {
                    match protocol.eq_ignore_ascii_case(security_protocol) {
                        true => addresses.push(address),
                        false => protocols.push(protocol),
                    }
                }
                if addresses.len() >= MAX_ADDRESSES {
                    break;
                }
            }
            match (addresses.is_empty(), protocols.first()) {
                (false, _) => Ok(addresses[..addresses.len().min(MAX_ADDRESSES)].join(",")),
                (true, Some(other)) => {
                    bail!("no broker listens for {security_protocol}: set security.protocol, for instance to {other}")
                }
                (true, None) => bail!(
                    "no broker is registered under {folder}: if Kafka has a chroot, add it after the last host"
                ),
            }
        })
    }

    /// The partitions of `topic` for which `group` has an offset here, in order.
    pub fn offsets(&mut self, group: &str, topic: &str) -> Result<Vec<(i32, i64)>> {
        // Such a name would be a path to another node, or one that ZooKeeper refuses.
        let is_node = |name: &str| !matches!(name, "" | "." | "..") && !name.contains(is_illegal);
        if !is_node(group) || !is_node(topic) {
            return Ok(Vec::new());
        }
        self.read(&format!("/consumers/{group}/offsets/{topic}"), |connection, folder| {
            let mut offsets = Vec::new();
            for partition in connection.children(folder)?.unwrap_or_default() {
                let path = format!("{folder}/{partition}");
                let text = connection.data(&path)?.unwrap_or_default();
                if !text.trim().is_empty() {
                    let parsed = partition.parse().ok().zip(text.trim().parse().ok());
                    offsets
                        .push(parsed.with_context(|| format!("{path} is not a partition with an offset"))?);
                }
            }
            // Old consumers wrote -1 for "none yet".
            offsets.retain(|&(_, offset)| offset >= 0);
            offsets.sort_unstable();
            Ok(offsets)
        })
    }

    fn read<T>(&mut self, folder: &str, read: impl FnOnce(&mut Connection, &str) -> Result<T>) -> Result<T> {
        self.connection.deadline = Instant::now() + self.timeout;
        read(&mut self.connection, &format!("{}{folder}", self.chroot))
            .with_context(|| format!("ZooKeeper at {}", self.host))
    }
}

fn is_illegal(c: char) -> bool {
    c == '/' || c.is_control() || matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..)
}

fn connect(host: &str, timeout: Duration) -> Result<Connection> {
    let has_port = host.contains(':') && !host.ends_with(']');
    let host = if has_port { host.into() } else { format!("{host}:{DEFAULT_PORT}") };
    let addresses: Vec<_> = host.to_socket_addrs()?.collect();
    let mut result = Err(anyhow!("the name has no address"));
    for &address in &addresses {
        result =
            result.or_else(|_| Connection::open(address, Instant::now() + timeout / addresses.len() as u32));
    }
    result
}
