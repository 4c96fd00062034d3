//! What a client may do with the cluster's connections, and with the state that they share.

use super::{Cluster, ConnectionId, Topics};
use crate::connection::{Call, Connection, Meter};
use crate::error::ErrorKind;
use crate::network::Io;
use crate::pool::Pool;
use crate::status::{Event, Status};
use crate::time::{Instant, Random};
use crate::wire::Api;
use crate::wire::fields::Fields;
use crate::wire::writer::Writer;

impl Cluster {
    /// Has a turn come by `deadline`. Each turn clears this, so whatever still waits must say so again.
    #[inline]
    pub fn wake_by(&mut self, deadline: Instant) {
        self.shared.wake_by(deadline);
    }

    /// Has a turn come at once, because something has changed.
    #[inline]
    pub fn wake(&mut self) {
        self.shared.wake_by(Instant::PAST);
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn has_deadline_passed(&self, now: Instant) -> bool {
        now >= self.shared.deadline
    }

    /// Has a turn come, unless one will anyway with a reply that is half read, or that no broker holds back.
    #[cfg(feature = "mock")]
    pub fn force_turn(&mut self) {
        let awaits_reply =
            |broker| self.connection(self.id_of(broker, super::Role::Control)).pending_requests() > 0;
        if !self.connections.iter().any(Connection::is_inside_reply) && !self.broker_ids().any(awaits_reply) {
            self.wake();
        }
    }

    pub fn raise(&mut self, event: Event) {
        self.shared.status.raise(event);
    }

    #[inline]
    pub fn status(&mut self) -> &mut Status {
        &mut self.shared.status
    }

    pub fn random(&mut self) -> &mut Random {
        &mut self.shared.random
    }

    pub fn meter(&self) -> &Meter {
        &self.shared.meter
    }

    pub fn change_meter(&mut self, change: impl FnOnce(&mut Meter)) {
        change(&mut self.shared.meter);
        self.wake();
    }

    /// The pool that holds encoded requests.
    pub fn control_pool(&self) -> &Pool {
        &self.shared.control
    }

    #[inline]
    pub fn connection(&self, id: ConnectionId) -> &Connection {
        &self.connections[id]
    }

    pub fn version(&self, id: ConnectionId, api: Api) -> Result<u8, ErrorKind> {
        self.connection(id).version(api)
    }

    /// Sends a request on a connection that is ready for one, and returns its correlation id. `None` if there
    /// is no room for it now. Its reply comes from [`receive`](Self::receive), with `call.owner`.
    pub fn request(
        &mut self,
        id: ConnectionId,
        call: Call,
        io: &mut Io<'_>,
        body: impl FnOnce(&mut Writer<'_>, &Topics),
    ) -> Option<i32> {
        self.request_with_records(id, call, io, &Pool::default(), body)
    }

    /// The same for a request whose batches lie in `records`.
    pub fn request_with_records(
        &mut self,
        id: ConnectionId,
        call: Call,
        io: &mut Io<'_>,
        records: &Pool,
        body: impl FnOnce(&mut Writer<'_>, &Topics),
    ) -> Option<i32> {
        let connection = &mut self.connections[id];
        let correlation = connection.send(&mut self.shared, io.now, call, |w| body(w, &self.topics))?;
        connection.flush(&mut self.shared, io, records);
        Some(correlation)
    }

    /// Sends the next piece of a request that is larger than the control pool. False if there is no room now.
    #[cfg(feature = "groups")]
    pub fn send_piece(
        &mut self,
        id: ConnectionId,
        io: &mut Io<'_>,
        body: impl FnOnce(&mut Writer<'_>),
    ) -> bool {
        let connection = &mut self.connections[id];
        if !connection.send_piece(&mut self.shared, body) {
            return false;
        }
        connection.flush(&mut self.shared, io, &Pool::default());
        true
    }

    /// Closes a socket. Its requests come back as `Lost` from the next `receive`.
    pub fn close(&mut self, id: ConnectionId, io: &mut Io<'_>) {
        self.connections[id].close(&mut self.shared, io);
    }

    /// Closes those that have been idle for too long. Returns how many, and the milliseconds until the next has.
    #[cfg(feature = "std")]
    pub fn close_idle(&mut self, io: &mut Io<'_>) -> (usize, Option<u64>) {
        let (mut closed, mut next) = (0, Instant::NEVER);
        for id in self.connection_ids() {
            match self.connections[id].stale_at(&self.shared) {
                stale_at if io.now < stale_at => next = next.min(stale_at),
                _ => {
                    self.connections[id].close(&mut self.shared, io);
                    closed += 1;
                }
            }
        }
        (closed, (next != Instant::NEVER).then(|| next.millis_since(io.now)))
    }

    pub fn close_all(&mut self, io: &mut Io<'_>) {
        self.connection_ids().for_each(|id| self.close(id, io));
    }

    /// The fields of the reply that `id` is reading.
    #[inline]
    pub fn fields(&self, id: ConnectionId) -> &Fields {
        self.connection(id).fields()
    }

    /// The next `len` bytes of a `Part::Bytes` without taking them, once they have arrived.
    pub fn peek_raw(&mut self, id: ConnectionId, io: &mut Io<'_>, len: usize) -> Option<&[u8]> {
        self.connections[id].peek_raw(&mut self.shared, io, len)
    }

    /// Takes such bytes into `output`, which is no longer than what is left, and returns how many.
    pub fn read_raw(&mut self, id: ConnectionId, io: &mut Io<'_>, output: &mut [u8]) -> usize {
        self.connections[id].read_raw(&mut self.shared, io, output)
    }

    /// Shows such bytes to `take` as they arrive. True once there are no more.
    #[cfg(any(feature = "groups", feature = "std"))]
    pub fn pass_raw(
        &mut self,
        id: ConnectionId,
        io: &mut Io<'_>,
        mut take: impl FnMut(&[u8], &Topics),
    ) -> bool {
        self.connections[id].pass_raw(&mut self.shared, io, |bytes| take(bytes, &self.topics))
    }

    pub fn skip_raw(&mut self, id: ConnectionId) {
        self.connections[id].skip_raw();
    }

    /// Notes that the receiver, not the broker, is holding up the reply.
    pub fn excuse_delay(&mut self, id: ConnectionId, now: Instant) {
        self.connections[id].excuse_delay(now);
    }
}
