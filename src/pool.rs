//! Fixed memory handed out in small blocks, which link into byte queues.

use alloc::vec::Vec;

use crate::plan::Residency;
use crate::space::{Lender, Space};

/// The lengths of the free runs, in blocks, that a growing chain looks for. Each starts at a multiple of its length.
const RUNS: [u32; 4] = [64, 16, 4, 1];

/// A queue of bytes in a [`Pool`]. An empty one holds no block.
///
/// A copy is a read cursor: [`Pool::skip`] moves it without freeing anything.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Chain {
    /// Address of the first byte.
    head: u32,
    /// Address after the last byte.
    tail: u32,
    len: u32,
}

impl Chain {
    pub fn len(self) -> usize {
        self.len as usize
    }

    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// A cursor over the first `len` bytes.
    pub fn prefix(self, len: usize) -> Self {
        Self { len: self.len.min(len as u32), ..self }
    }

    /// A cursor as two words, so that it can itself be stored in a chain.
    pub fn to_words(self) -> [u32; 2] {
        [self.head, self.len]
    }

    pub fn from_words([head, len]: [u32; 2]) -> Self {
        Self { head, tail: 0, len }
    }
}

/// Blocks go out lowest address first, so a lazy budget becomes resident only about as far as its fullest moment.
/// A chain that outgrows its place moves on to a long free run. Chains that grow side by side so stay in few
/// pieces, which makes copies and checksums long.
#[derive(Debug, Default)]
pub(crate) struct Pool {
    bytes: Space,
    next: Vec<u32>,
    /// One bit for each block, set while it is free.
    vacant: Vec<u64>,
    /// For each of [`RUNS`], a word of `vacant` before which there is no such run.
    first_words: [usize; RUNS.len()],
    free_blocks: usize,
    shift: u32,
}

impl Pool {
    /// The heap that one block takes, with its link and (rounded up) its bit.
    pub const fn cost_per_block(block_bytes: usize) -> usize {
        block_bytes + size_of::<u32>() + 1
    }

    pub fn new(blocks: usize, block_bytes: usize, residency: Residency, lender: &mut Lender) -> Self {
        let mut pool = Self {
            bytes: lender.take(blocks * block_bytes, residency),
            next: residency.zeroed(blocks),
            shift: block_bytes.trailing_zeros(),
            ..Self::default()
        };
        pool.add_vacant(0);
        pool
    }

    /// Moves to a lazy allocation of more `blocks`. Every chain stays as it is.
    pub fn enlarge(&mut self, blocks: usize) {
        let (mut bytes, before) = (Residency::Lazy.zeroed(blocks << self.shift), self.blocks());
        for block in (0..before).filter(|&block| !self.is_vacant(block)) {
            let place = block << self.shift..(block + 1) << self.shift;
            bytes[place.clone()].copy_from_slice(&self.bytes[place]);
        }
        self.bytes = Space::Own(bytes);
        self.next.resize(blocks, 0);
        self.add_vacant(before);
    }

    /// Marks the blocks from `first` on as free.
    fn add_vacant(&mut self, first: usize) {
        let (blocks, words) = (self.blocks(), self.blocks().div_ceil(64));
        self.vacant.reserve_exact(words - self.vacant.len());
        self.vacant.resize(words, 0);
        (first..blocks).for_each(|block| self.vacant[block / 64] |= 1 << (block % 64));
        self.free_blocks += blocks - first;
        self.first_words.fill(0);
    }

    pub fn blocks(&self) -> usize {
        self.next.len()
    }

    pub fn free_blocks(&self) -> usize {
        self.free_blocks
    }

    pub fn block_bytes(&self) -> usize {
        1 << self.shift
    }

    /// How many blocks `chain` holds.
    pub fn blocks_in(&self, chain: Chain) -> usize {
        (self.offset_in_block(chain.head) + chain.len() + self.block_bytes() - 1) >> self.shift
    }

    /// How many more blocks `chain` needs to take `len` more bytes.
    #[inline]
    pub fn blocks_to_append(&self, chain: Chain, len: usize) -> usize {
        (len + self.block_bytes() - 1 - self.room(chain)) >> self.shift
    }

    /// Grows `chain` by `len` bytes and returns them, if they can be had in one piece.
    #[inline(always)]
    pub fn extend(&mut self, chain: &mut Chain, len: usize) -> Option<&mut [u8]> {
        if len > self.room(*chain) && !self.claim_adjacent(*chain, len) {
            return None;
        }
        Some(self.grow(chain, len))
    }

    /// Adds `bytes` to the end of `chain`. The caller has checked that there are enough blocks.
    pub fn append(&mut self, chain: &mut Chain, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let mut room = self.room(*chain);
            if room == 0 {
                self.add_block(chain);
                room = self.block_bytes();
            }
            let (piece, rest) = bytes.split_at(room.min(bytes.len()));
            self.grow(chain, piece.len()).copy_from_slice(piece);
            bytes = rest;
        }
    }

    /// The longest contiguous start of `chain`.
    pub fn front(&self, chain: Chain) -> &[u8] {
        &self.bytes[chain.head as usize..][..self.stretch_len(chain)]
    }

    /// The contiguous pieces of `chain`, in order.
    pub fn pieces(&self, mut chain: Chain) -> impl Iterator<Item = &[u8]> {
        core::iter::from_fn(move || {
            let piece = Some(self.front(chain)).filter(|piece| !piece.is_empty())?;
            self.pass_stretch(&mut chain, piece.len());
            Some(piece)
        })
    }

    /// Copies the start of `chain` into `output`, and returns how much there was.
    pub fn copy(&self, chain: Chain, output: &mut [u8]) -> usize {
        self.pieces(chain.prefix(output.len())).fold(0, |at, piece| {
            output[at..][..piece.len()].copy_from_slice(piece);
            at + piece.len()
        })
    }

    /// Replaces the start of `chain`, which is at least as long, with `bytes`.
    pub fn overwrite(&mut self, chain: Chain, mut bytes: &[u8]) {
        let mut cursor = chain.prefix(bytes.len());
        while !cursor.is_empty() {
            let (piece, rest) = bytes.split_at(self.stretch_len(cursor));
            self.bytes[cursor.head as usize..][..piece.len()].copy_from_slice(piece);
            self.pass_stretch(&mut cursor, piece.len());
            bytes = rest;
        }
    }

    /// Moves a cursor forward.
    pub fn skip(&self, cursor: &mut Chain, mut len: usize) {
        while len > 0 {
            let step = self.stretch_len(cursor.prefix(len));
            self.pass_stretch(cursor, step);
            len -= step;
        }
    }

    /// Removes the first `len` bytes of `chain`, and frees the blocks that held only those.
    pub fn pop(&mut self, chain: &mut Chain, len: usize) {
        let (mut block, held) = (self.block_of(chain.head), self.blocks_in(*chain));
        match len == chain.len() {
            true => *chain = Chain::default(),
            false => self.skip(chain, len),
        }
        let mut lowest = usize::MAX;
        for _ in self.blocks_in(*chain)..held {
            debug_assert!(!self.is_vacant(block), "block {block} freed twice");
            self.vacant[block / 64] |= 1 << (block % 64);
            lowest = lowest.min(block);
            self.free_blocks += 1;
            block = self.next[block] as usize;
        }
        self.first_words = self.first_words.map(|word| word.min(lowest / 64));
    }

    /// Adds an item to a chain that holds only items of `N` bytes, a power of two.
    #[inline(always)]
    pub fn push_aligned<const N: usize>(&mut self, chain: &mut Chain, item: [u8; N]) {
        if self.room(*chain) == 0 {
            self.add_block(chain);
        }
        self.grow(chain, N).copy_from_slice(&item);
    }

    /// Removes the first item of a chain that holds only items of `N` bytes, a power of two.
    #[inline]
    pub fn pop_aligned<const N: usize>(&mut self, chain: &mut Chain) -> [u8; N] {
        let mut item = [0; N];
        item.copy_from_slice(&self.bytes[chain.head as usize..][..N]);
        if chain.len() > N && self.offset_in_block(chain.head + N as u32) > 0 {
            chain.head += N as u32;
            chain.len -= N as u32;
        } else {
            self.pop(chain, N);
        }
        item
    }

    pub fn clear(&mut self, chain: &mut Chain) {
        self.pop(chain, chain.len());
    }

    #[inline]
    fn block_of(&self, address: u32) -> usize {
        (address >> self.shift) as usize
    }

    #[inline]
    fn offset_in_block(&self, address: u32) -> usize {
        address as usize & (self.block_bytes() - 1)
    }

    /// Bytes left in the last block.
    #[inline]
    pub fn room(&self, chain: Chain) -> usize {
        self.offset_in_block(chain.tail.wrapping_neg())
    }

    /// Grows `chain` by `len` bytes, which its own blocks have room for in one piece, and returns them.
    #[inline(always)]
    pub fn grow(&mut self, chain: &mut Chain, len: usize) -> &mut [u8] {
        let start = chain.tail as usize;
        chain.tail += len as u32;
        chain.len += len as u32;
        &mut self.bytes[start..][..len]
    }

    fn stretch_len(&self, chain: Chain) -> usize {
        let mut block = self.block_of(chain.head);
        let mut len = self.block_bytes() - self.offset_in_block(chain.head);
        while len < chain.len() && self.next[block] as usize == block + 1 {
            block += 1;
            len += self.block_bytes();
        }
        len.min(chain.len())
    }

    /// Moves a cursor over `len` contiguous bytes.
    fn pass_stretch(&self, cursor: &mut Chain, len: usize) {
        cursor.head += len as u32;
        cursor.len -= len as u32;
        if self.offset_in_block(cursor.head) == 0 {
            cursor.head = self.next[self.block_of(cursor.head - 1)] << self.shift;
        }
    }

    #[inline]
    fn is_vacant(&self, block: usize) -> bool {
        self.vacant.get(block / 64).is_some_and(|word| word >> (block % 64) & 1 == 1)
    }

    #[inline]
    fn claim(&mut self, block: usize) {
        self.vacant[block / 64] &= !(1 << (block % 64));
        self.free_blocks -= 1;
    }

    /// Links the blocks right after the last one to `chain`, if all that `len` bytes need are free.
    #[inline]
    pub fn claim_adjacent(&mut self, chain: Chain, len: usize) -> bool {
        if chain.is_empty() {
            return false;
        }
        let first = self.block_of(chain.tail - 1) + 1;
        let blocks = first..first + self.blocks_to_append(chain, len);
        if !blocks.clone().all(|block| self.is_vacant(block)) {
            return false;
        }
        for block in blocks {
            self.claim(block);
            self.next[block - 1] = block as u32;
        }
        true
    }

    /// The first block of the first free run of one of [`RUNS`].
    fn find_run(&mut self, kind: usize) -> Option<usize> {
        let starts = u64::MAX / (u64::MAX >> (64 - RUNS[kind]));
        loop {
            let mut word = *self.vacant.get(self.first_words[kind])?;
            for step in 0..RUNS[kind].ilog2() {
                word &= word >> (1 << step);
            }
            if word & starts != 0 {
                return Some(self.first_words[kind] * 64 + (word & starts).trailing_zeros() as usize);
            }
            self.first_words[kind] += 1;
        }
    }

    fn add_block(&mut self, chain: &mut Chain) {
        if self.claim_adjacent(*chain, 1) {
            return;
        }
        // Most chains stay short, so each starts in the first gap.
        let mut kinds = if chain.is_empty() { RUNS.len() - 1 } else { 0 }..RUNS.len();
        let block =
            kinds.find_map(|kind| self.find_run(kind)).expect("the caller has counted the free blocks");
        self.claim(block);
        let address = (block as u32) << self.shift;
        if chain.is_empty() {
            chain.head = address;
        } else {
            let last = self.block_of(chain.tail - 1);
            self.next[last] = block as u32;
        }
        chain.tail = address;
    }
}

#[cfg(test)]
mod tests {
    use alloc::collections::VecDeque;
    use alloc::vec;
    use alloc::vec::Vec;

    use super::*;
    use crate::time::Random;

    #[test]
    fn chains_that_grow_in_turns_stay_in_few_pieces() {
        let mut pool = Pool::new(640, 16, Residency::Lazy, &mut Lender::default());
        let mut chains = [Chain::default(); 4];
        for _ in 0..200 {
            chains.iter_mut().for_each(|chain| pool.append(chain, &[7; 10]));
        }
        assert!(chains.iter().all(|&chain| pool.pieces(chain).count() <= 3));
    }

    #[test]
    fn chains_behave_as_byte_queues_and_give_every_block_back() {
        let mut pool = Pool::new(70, 16, Residency::Lazy, &mut Lender::default());
        let mut chains = vec![(Chain::default(), VecDeque::new()); 4];
        let mut random = Random(1);
        for step in 0..50_000 {
            if step == 25_000 {
                pool.enlarge(150);
            }
            let (chain, model) = &mut chains[random.below(4) as usize];
            let bytes: Vec<u8> = (0..random.below(60)).map(|_| random.below(256) as u8).collect();
            let (len, free) = (bytes.len().min(chain.len()), pool.free_blocks());
            let needed = pool.blocks_to_append(*chain, bytes.len());
            match random.below(5) {
                0 | 1 if needed <= free => {
                    match pool.extend(chain, bytes.len()) {
                        Some(space) => space.copy_from_slice(&bytes),
                        None => pool.append(chain, &bytes),
                    }
                    model.extend(&bytes);
                    assert_eq!(pool.free_blocks(), free - needed);
                }
                2 => {
                    pool.overwrite(*chain, &bytes[..len]);
                    model.make_contiguous()[..len].copy_from_slice(&bytes[..len]);
                }
                _ => {
                    pool.pop(chain, len);
                    model.drain(..len);
                }
            }
            assert!(pool.pieces(*chain).flatten().eq(model.iter()));
            let held: usize = chains.iter().map(|(chain, _)| pool.blocks_in(*chain)).sum();
            assert_eq!(held + pool.free_blocks(), if step < 25_000 { 70 } else { 150 });
        }
    }
}
