//! The one request that a connection is writing.

use super::TURN_BYTES;
use crate::network::MAX_PIECES;
use crate::pool::{Chain, Pool};
use crate::wire::writer::{Encoded, SPLICE_BYTES};

/// From this length on, a piece of its own costs the kernel less than a copy costs here.
const LONG_BYTES: usize = 2048;

#[derive(Debug, Default)]
pub(super) struct Outbox {
    request: Encoded,
    unwritten: Cursor,
    /// Whether the socket has already been offered this request, and did not take it all.
    pub is_blocked: bool,
    /// Whether the rest waits for the rate limit, and not for the socket.
    pub is_held_back: bool,
    pub unwritten_bytes: u32,
}

/// A place in a request: `gap` bytes of framing come next, then `batch`, then the next splice.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Cursor {
    rest: Encoded,
    gap: usize,
    batch: Chain,
}

/// Where the bytes of a request lie.
#[derive(Clone, Copy)]
pub(super) struct Pools<'a> {
    pub control: &'a Pool,
    pub records: &'a Pool,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.request.framing.is_empty()
    }

    pub fn is_written(&self) -> bool {
        self.unwritten.is_at_end()
    }

    /// How much of the last request that was loaded is still to be encoded.
    pub fn owed_bytes(&self) -> u32 {
        self.request.owed_bytes
    }

    pub fn load(&mut self, request: Encoded, size_bytes: usize) {
        let unwritten = Cursor { rest: request, ..Cursor::default() };
        *self = Self { request, unwritten, unwritten_bytes: size_bytes as u32, ..Self::default() };
    }

    pub fn clear(&mut self, control: &mut Pool) {
        self.request.free(control);
        self.unwritten = Cursor::default();
        self.is_held_back = false;
    }

    /// Offers `write` up to `max_bytes`, and returns how many it took. Long stretches go from where they
    /// lie, and short ones are gathered into `staging`.
    pub fn write<E>(
        &mut self,
        pools: Pools<'_>,
        mut staging: &mut [u8],
        max_bytes: usize,
        write: impl FnOnce(&[&[u8]]) -> Result<usize, E>,
    ) -> Result<usize, E> {
        let (mut after, mut pieces) = (self.unwritten, heapless::Vec::<&[u8], MAX_PIECES>::new());
        let (mut len, mut gathered) = (0, 0);
        while pieces.len() + 2 <= MAX_PIECES && len < TURN_BYTES {
            let mut piece = after.front(pools);
            piece = &piece[..piece.len().min(max_bytes - len)];
            if piece.len() >= LONG_BYTES {
                let short = staging.split_off_mut(..core::mem::take(&mut gathered)).unwrap_or_default();
                pieces.extend([&*short, piece].into_iter().filter(|piece| !piece.is_empty()));
            } else {
                piece = &piece[..piece.len().min(staging.len() - gathered)];
                staging[gathered..][..piece.len()].copy_from_slice(piece);
                gathered += piece.len();
            }
            if piece.is_empty() {
                break;
            }
            after.skip(pools, piece.len());
            len += piece.len();
        }
        pieces.extend((gathered > 0).then_some(&staging[..gathered]));
        let written = write(&pieces)?.min(len);
        self.unwritten_bytes -= written as u32;
        match written == len {
            true => self.unwritten = after,
            false => self.unwritten.skip(pools, written),
        }
        Ok(written)
    }
}

impl Cursor {
    fn is_at_end(&self) -> bool {
        self.rest.framing.is_empty() && self.rest.splices.is_empty() && self.batch.is_empty()
    }

    /// The chain that comes next, its pool, and how much of it does.
    fn current<'a>(&mut self, pools: Pools<'a>) -> (&mut Chain, &'a Pool, usize) {
        if self.gap == 0 && self.batch.is_empty() {
            self.next_splice(pools.control);
        }
        match (self.gap, self.batch.len()) {
            (0, len) => (&mut self.batch, pools.records, len),
            (gap, _) => (&mut self.rest.framing, pools.control, gap),
        }
    }

    /// The next bytes that lie together; none at the end.
    fn front<'a>(&mut self, pools: Pools<'a>) -> &'a [u8] {
        match self.current(pools) {
            (_, _, 0) => &[],
            (chain, pool, len) => pool.front(chain.prefix(len)),
        }
    }

    fn skip(&mut self, pools: Pools<'_>, mut len: usize) {
        while len > 0 && !self.is_at_end() {
            let (chain, pool, available) = self.current(pools);
            let step = len.min(available);
            pool.skip(chain, step);
            self.gap = self.gap.saturating_sub(step);
            len -= step;
        }
    }

    fn next_splice(&mut self, control: &Pool) {
        if self.rest.splices.is_empty() {
            self.gap = self.rest.framing.len();
            return;
        }
        let mut words = [[0; 4]; 3];
        control.copy(self.rest.splices, words.as_flattened_mut());
        control.skip(&mut self.rest.splices, SPLICE_BYTES);
        let [gap, head, len] = words.map(u32::from_ne_bytes);
        self.gap = gap as usize;
        self.batch = Chain::from_words([head, len]);
    }
}
