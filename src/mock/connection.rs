//! Clients' connections: bytes in, one request at a time, bytes out.

use std::boxed::Box;
use std::fmt;
use std::string::String;
use std::vec::Vec;

use bytes::{Buf, Bytes, BytesMut};

use super::{Cluster, Group, Transaction};

/// Kafka's own limit on a request.
const MAX_REQUEST_BYTES: usize = 100 << 20;

/// One client connection to a [`Cluster`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionId(u32);

/// What a request leads to.
pub(super) enum Answer<T> {
    Now(T),
    /// `retry` is called after every change, and at `until_ms`, until it gives the reply.
    Later {
        until_ms: u64,
        retry: Retry<T>,
    },
    Nothing,
    Close,
}

pub(super) type Retry<T> = Box<dyn FnMut(&mut Cluster) -> Option<T> + Send>;

impl<T: Send + 'static> Answer<T> {
    /// Holds the reply back until `due_ms`.
    pub fn delayed(self, due_ms: u64) -> Self {
        let (until_ms, mut retry, mut ready): (_, Retry<T>, _) = match self {
            Self::Now(reply) => (due_ms, Box::new(|_| None), Some(reply)),
            Self::Later { until_ms, retry } => (until_ms, retry, None),
            Self::Nothing | Self::Close => return self,
        };
        let retry = Box::new(move |cluster: &mut Cluster| {
            ready = ready.take().or_else(|| retry(cluster));
            ready.take_if(|_| cluster.now_ms >= due_ms)
        });
        Self::Later { until_ms: until_ms.max(due_ms), retry }
    }
}

pub(super) struct Connection {
    pub broker: i32,
    /// From its last request.
    pub client_id: String,
    input: BytesMut,
    output: Vec<u8>,
    waiting: Option<(u64, Retry<Vec<u8>>)>,
    /// When a delayed reply may go, if it is ready before its own wait has ended.
    pub held_until_ms: u64,
    is_open: bool,
}

impl Connection {
    pub fn close(&mut self) {
        self.is_open = false;
        self.waiting = None;
        self.input.clear();
    }

    fn next_request(&mut self, max_bytes: usize) -> Option<Bytes> {
        let len = u32::from_be_bytes(*self.input.first_chunk()?) as usize;
        if len > max_bytes {
            self.close();
        }
        (self.input.len() >= len.saturating_add(4)).then(|| {
            self.input.advance(4);
            self.input.split_to(len).freeze()
        })
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Connection(broker {})", self.broker)
    }
}

impl Cluster {
    /// Opens a connection, unless the broker is stopped.
    pub fn connect(&mut self, broker: i32) -> Option<ConnectionId> {
        if !self.is_running(broker) || !self.broker(broker).is_reachable {
            return None;
        }
        let id = ConnectionId(self.next_id());
        let connection = Connection {
            broker,
            client_id: String::new(),
            input: BytesMut::new(),
            output: Vec::new(),
            waiting: None,
            held_until_ms: 0,
            is_open: true,
        };
        self.connections.insert(id, connection);
        Some(id)
    }

    pub(super) fn close_connections(&mut self, broker: i32) {
        self.connections
            .values_mut()
            .filter(|connection| connection.broker == broker)
            .for_each(Connection::close);
    }

    /// Forgets a connection, and the requests on it that have not been served.
    pub fn disconnect(&mut self, id: ConnectionId) {
        self.connections.remove(&id);
    }

    /// Gives the broker bytes from the client. [`advance`](Self::advance) acts on them.
    pub fn send(&mut self, id: ConnectionId, bytes: &[u8]) {
        if let Some(connection) = self.connections.get_mut(&id).filter(|connection| connection.is_open) {
            connection.input.extend_from_slice(bytes);
        }
    }

    /// Takes the broker's bytes for the client.
    pub fn receive(&mut self, id: ConnectionId) -> Vec<u8> {
        self.connections
            .get_mut(&id)
            .map(|connection| std::mem::take(&mut connection.output))
            .unwrap_or_default()
    }

    /// Whether the broker still has the connection open.
    pub fn is_open(&self, id: ConnectionId) -> bool {
        self.connections.get(&id).is_some_and(|connection| connection.is_open)
    }

    /// Moves the clock to `now_ms`, and serves whatever can be served.
    pub fn advance(&mut self, now_ms: u64) {
        self.now_ms = now_ms;
        self.expire_members();
        self.advance_transactions();
        self.serve_late_requests();
        // Serving one request can complete another connection's.
        loop {
            self.advance_transactions();
            self.close_orphaned_share_sessions();
            let ids: Vec<ConnectionId> = self.connections.keys().copied().collect();
            if ids.into_iter().filter(|&id| self.serve(id)).count() == 0 {
                return;
            }
        }
    }

    /// When [`advance`](Self::advance) is next needed if no bytes come.
    pub fn deadline_ms(&self) -> Option<u64> {
        let waits = self.connections.values().filter_map(|connection| connection.waiting.as_ref());
        let waits = waits.map(|(until_ms, _)| *until_ms).filter(|&until_ms| until_ms != u64::MAX);
        let holds = self.connections.values().map(|connection| connection.held_until_ms);
        waits
            .chain(holds.filter(|&until_ms| until_ms > self.now_ms))
            .chain(self.groups.values().filter_map(Group::deadline_ms))
            .chain(self.transactions.values().filter_map(Transaction::deadline_ms))
            .chain(self.late_requests.iter().map(|late| late.due_ms))
            .chain(self.orphaned_share_session().map(|_| self.now_ms))
            .min()
    }

    /// Takes one connection a step further. False if it has nothing to do.
    fn serve(&mut self, id: ConnectionId) -> bool {
        let Some(connection) = self.connections.get_mut(&id) else { return false };
        let broker = connection.broker;
        let (answer, has_progressed) = match connection.waiting.take() {
            Some((until_ms, mut retry)) => match retry(self) {
                Some(reply) => (Answer::Now(reply), true),
                None => (Answer::Later { until_ms, retry }, false),
            },
            None => {
                match connection.next_request(self.options.max_request_bytes.unwrap_or(MAX_REQUEST_BYTES)) {
                    Some(request) => (self.dispatch(id, broker, request), true),
                    None => return false,
                }
            }
        };
        let Some(connection) = self.connections.get_mut(&id) else { return false };
        match answer {
            Answer::Now(reply) => connection.output.extend(reply),
            Answer::Later { until_ms, retry } => connection.waiting = Some((until_ms, retry)),
            Answer::Nothing => {}
            Answer::Close => connection.close(),
        }
        has_progressed
    }
}
