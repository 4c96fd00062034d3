//! The one request that a connection is writing.

use crate::pool::{Chain, Pool};
use crate::wire::writer::{Encoded, SPLICE_BYTES};

#[derive(Debug, Default)]
pub(super) struct Outbox {
    request: Encoded,
    unwritten: Cursor,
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

    pub fn load(&mut self, request: Encoded) {
        *self = Self { request, unwritten: Cursor { rest: request, ..Cursor::default() } };
    }

    pub fn clear(&mut self, control: &mut Pool) {
        self.request.free(control);
        self.unwritten = Cursor::default();
    }

    /// Offers `write` the next bytes, gathered into `staging`, and returns how many it took.
    pub fn write<E>(
        &mut self,
        pools: Pools<'_>,
        staging: &mut [u8],
        write: impl FnOnce(&[u8]) -> Result<usize, E>,
    ) -> Result<usize, E> {
        let (mut after, mut len) = (self.unwritten, 0);
        after.take(pools, staging.len(), |pool, piece| len += pool.copy(piece, &mut staging[len..]));
        let written = write(&staging[..len])?.min(len);
        match written == len {
            true => self.unwritten = after,
            false => self.unwritten.take(pools, written, |_, _| {}),
        }
        Ok(written)
    }
}

impl Cursor {
    fn is_at_end(&self) -> bool {
        self.rest.framing.is_empty() && self.rest.splices.is_empty() && self.batch.is_empty()
    }

    /// Moves over up to `len` bytes, and shows each piece to `visit`.
    fn take(&mut self, pools: Pools<'_>, mut len: usize, mut visit: impl FnMut(&Pool, Chain)) {
        while len > 0 && !self.is_at_end() {
            if self.gap == 0 && self.batch.is_empty() {
                self.next_splice(pools.control);
            }
            let (pool, chain, available) = match self.gap {
                0 => (pools.records, &mut self.batch, usize::MAX),
                gap => (pools.control, &mut self.rest.framing, gap),
            };
            let piece = chain.prefix(len.min(available));
            visit(pool, piece);
            pool.skip(chain, piece.len());
            self.gap = self.gap.saturating_sub(piece.len());
            len -= piece.len();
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
        (self.gap, self.batch) = (gap as usize, Chain::from_words([head, len]));
    }
}
