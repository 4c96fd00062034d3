//! Name lookup that never blocks the loop.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::vec::Vec;

use crate::address::Address;
use crate::config::Resolver;

/// More addresses than this for one name are not tried.
const MAX_ADDRESSES: usize = 16;
/// The C library's resolver needs little, and the default would reserve megabytes.
const STACK_BYTES: usize = 256 << 10;

/// A lookup, which may still be running.
#[derive(Debug)]
pub(super) enum Lookup {
    Literal(SocketAddr),
    Name(Address, Arc<OnceLock<io::Result<Vec<SocketAddr>>>>),
}

impl Lookup {
    pub fn start(address: &Address, resolver: Option<&Resolver>, waker: &Waker) -> io::Result<Self> {
        let answer = Arc::new(OnceLock::new());
        if let Some(Resolver(resolve)) = resolver {
            answer.get_or_init(|| resolve(address.host(), address.port()));
            return Ok(Self::Name(address.clone(), answer));
        }
        let (name, slot, waker) = (address.clone(), answer.clone(), waker.clone());
        std::thread::Builder::new().name("pollka-lookup".into()).stack_size(STACK_BYTES).spawn(
            move || {
                let found = (name.host(), name.port()).to_socket_addrs();
                slot.get_or_init(|| found.map(|addresses| addresses.take(MAX_ADDRESSES).collect()));
                waker.wake();
            },
        )?;
        Ok(Self::Name(address.clone(), answer))
    }

    pub fn literal(address: &Address) -> Option<Self> {
        address.host().parse().ok().map(|ip: IpAddr| Self::Literal((ip, address.port()).into()))
    }

    /// Whether this is a lookup of `address` that has yet to end.
    pub fn is_running_for(&self, address: &Address) -> bool {
        matches!(self, Self::Name(name, answer) if name == address && answer.get().is_none())
    }

    pub fn answer(&self) -> Option<Result<&[SocketAddr], &io::Error>> {
        match self {
            Self::Literal(address) => Some(Ok(std::slice::from_ref(address))),
            Self::Name(_, answer) => answer.get().map(Result::as_deref),
        }
    }
}
