//! Connections to brokers on smoltcp's sockets.

use alloc::vec::Vec;

use smoltcp::iface::{Interface, SocketHandle, SocketSet};
use smoltcp::socket::dns::{self, GetQueryResultError, QueryHandle};
use smoltcp::socket::tcp;
use smoltcp::wire::{DnsQueryType, IpAddress};

use super::all_in_use;
use crate::address::Address;
use crate::error::{Error, LinkError};
use crate::network::Network;

/// The dynamic ports of RFC 6335 are those with these bits set.
const DYNAMIC_PORTS: u16 = 0xc000;

/// Some of an application's TCP sockets, set aside for Kafka.
pub struct Tcp {
    slots: Vec<Slot>,
    hosts: Vec<(&'static str, IpAddress)>,
    dns: Option<SocketHandle>,
    last_port: u16,
}

struct Slot {
    handle: SocketHandle,
    /// The client's number for it, while it is in use.
    socket: Option<usize>,
    phase: Phase,
}

#[derive(Clone, Copy)]
enum Phase {
    LookingUp { dns: SocketHandle, query: QueryHandle, port: u16 },
    Connecting,
    Open,
}

impl Tcp {
    /// `sockets` are TCP sockets that nothing else uses. `seed` chooses the first local port.
    pub fn new(sockets: impl IntoIterator<Item = SocketHandle>, seed: u64) -> Self {
        let slots =
            sockets.into_iter().map(|handle| Slot { handle, socket: None, phase: Phase::Open }).collect();
        Self { slots, hosts: Vec::new(), dns: None, last_port: seed as u16 }
    }

    /// Looks brokers' names up with this DNS socket, which needs a query's place for each TCP socket.
    #[must_use]
    pub fn dns(mut self, socket: SocketHandle) -> Self {
        self.dns = Some(socket);
        self
    }

    /// Gives a broker's name an address, so that it is not looked up.
    #[must_use]
    pub fn host(mut self, name: &'static str, address: IpAddress) -> Self {
        self.hosts.push((name, address));
        self
    }

    /// The network for one turn. Poll `interface` before it and after it.
    pub fn on<'a, 'b>(
        &'a mut self,
        interface: &'a mut Interface,
        sockets: &'a mut SocketSet<'b>,
    ) -> impl Network + use<'a, 'b> {
        Stack { tcp: self, interface, sockets }
    }
}

struct Stack<'a, 'b> {
    tcp: &'a mut Tcp,
    interface: &'a mut Interface,
    sockets: &'a mut SocketSet<'b>,
}

impl<'b> Stack<'_, 'b> {
    fn place_of(&self, socket: usize) -> Option<usize> {
        self.tcp.slots.iter().position(|slot| slot.socket == Some(socket))
    }

    fn dial(&mut self, place: usize, address: IpAddress, port: u16) -> Result<(), Error> {
        let slot = &mut self.tcp.slots[place];
        slot.phase = Phase::Connecting;
        self.tcp.last_port = self.tcp.last_port.wrapping_add(1) | DYNAMIC_PORTS;
        let stream = self.sockets.get_mut::<tcp::Socket<'_>>(slot.handle);
        stream.set_nagle_enabled(false);
        let dialled = stream.connect(self.interface.context(), (address, port), self.tcp.last_port);
        dialled.map_err(|_| LinkError::Unreachable.into())
    }

    /// `None` until it is connected.
    fn stream(&mut self, socket: usize) -> Result<Option<&mut tcp::Socket<'b>>, Error> {
        let place = self.place_of(socket).ok_or(LinkError::Closed)?;
        if let Phase::LookingUp { dns, query, port } = self.tcp.slots[place].phase {
            let found = self.sockets.get_mut::<dns::Socket<'_>>(dns).get_query_result(query);
            if found == Err(GetQueryResultError::Pending) {
                return Ok(None);
            }
            // The query has been freed, and must not be named again.
            self.tcp.slots[place].phase = Phase::Connecting;
            self.dial(
                place,
                found.ok().and_then(|all| all.first().copied()).ok_or(LinkError::Lookup)?,
                port,
            )?;
        }
        let slot = &mut self.tcp.slots[place];
        let stream = self.sockets.get_mut::<tcp::Socket<'_>>(slot.handle);
        match (slot.phase, stream.state()) {
            (Phase::Connecting, tcp::State::SynSent | tcp::State::SynReceived) => return Ok(None),
            (Phase::Connecting, tcp::State::Closed) => return Err(LinkError::Refused.into()),
            _ => slot.phase = Phase::Open,
        }
        Ok(Some(stream))
    }

    fn release(&mut self, socket: usize) -> Option<&mut tcp::Socket<'b>> {
        let place = self.place_of(socket)?;
        let slot = &mut self.tcp.slots[place];
        slot.socket = None;
        if let Phase::LookingUp { dns, query, .. } = core::mem::replace(&mut slot.phase, Phase::Open) {
            self.sockets.get_mut::<dns::Socket<'_>>(dns).cancel_query(query);
        }
        Some(self.sockets.get_mut(slot.handle))
    }
}

impl Network for Stack<'_, '_> {
    fn connect(&mut self, socket: usize, address: &Address) -> Result<(), Error> {
        self.abort(socket);
        // One that is still saying goodbye is taken last.
        let is_closing =
            |slot: &Slot| self.sockets.get::<tcp::Socket<'_>>(slot.handle).remote_endpoint().is_some();
        let free = self.tcp.slots.iter().enumerate().filter(|(_, slot)| slot.socket.is_none());
        let (place, _) =
            free.min_by_key(|(_, slot)| is_closing(slot)).ok_or_else(|| all_in_use("TCP socket"))?;
        self.tcp.slots[place].socket = Some(socket);
        self.sockets.get_mut::<tcp::Socket<'_>>(self.tcp.slots[place].handle).abort();
        let (host, port) = (address.host(), address.port());
        let listed = self.tcp.hosts.iter().find(|(name, _)| name.eq_ignore_ascii_case(host));
        if let Some(known) = listed.map(|&(_, known)| known).or_else(|| host.parse().ok()) {
            return self.dial(place, known, port);
        }
        let failure = Error::from(LinkError::Lookup);
        let Some(dns) = self.tcp.dns else { return Err(failure.with_detail("use Tcp::dns or Tcp::host")) };
        let resolver = self.sockets.get_mut::<dns::Socket<'_>>(dns);
        let query = resolver.start_query(self.interface.context(), host, DnsQueryType::A);
        let query = query.map_err(|error| failure.with_detail(error))?;
        self.tcp.slots[place].phase = Phase::LookingUp { dns, query, port };
        Ok(())
    }

    /// Only a full socket says no, so that `write` moves a connection on and tells of its failure.
    fn is_writable(&mut self, socket: usize) -> bool {
        self.place_of(socket).is_none_or(|place| {
            let stream = self.sockets.get::<tcp::Socket<'_>>(self.tcp.slots[place].handle);
            stream.can_send() || !stream.may_send()
        })
    }

    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<usize, Error> {
        self.stream(socket)?
            .map_or(Ok(0), |stream| stream.send_slice(bytes).map_err(|_| LinkError::Closed.into()))
    }

    fn read(&mut self, socket: usize, buffer: &mut [u8]) -> Result<usize, Error> {
        self.stream(socket)?
            .map_or(Ok(0), |stream| stream.recv_slice(buffer).map_err(|_| LinkError::Closed.into()))
    }

    fn close(&mut self, socket: usize) {
        self.release(socket).into_iter().for_each(tcp::Socket::close);
    }

    fn abort(&mut self, socket: usize) {
        self.release(socket).into_iter().for_each(tcp::Socket::abort);
    }
}
