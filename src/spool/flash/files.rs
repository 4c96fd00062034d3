//! Small files on flash, each in one block. Blocks are used in turn, and a file that never changes is moved
//! now and then, so that all wear alike.
//!
//! Memory holds only the files in use. Any other is found by reading the head of every block.

use embedded_storage::nor_flash::NorFlash;

use super::block::{Chip, ENTRIES_AT, Entry, Head, Key, PIECE_BYTES};
use crate::error::{Error, SpoolError};

/// A file is moved once this many times as many blocks have been begun as there are.
const RESTING_LAPS: u64 = 4;
/// How many blocks in a row may fail before a write does.
const ATTEMPTS: u32 = 4;

#[derive(Debug, Clone, Copy)]
struct File {
    key: Key,
    block: u32,
    sequence: u64,
    /// Where the next entry goes.
    end: u32,
    len: u32,
}

pub(super) struct Files<F> {
    chip: Chip<F>,
    /// Most recently used last.
    open: heapless::Vec<File, 8>,
    next_block: u32,
    next_sequence: u64,
    /// An older block may end in a write that was cut short, so nothing is added to it.
    trusted_from: u64,
}

impl<F: NorFlash> Files<F> {
    pub fn mount(mut chip: Chip<F>) -> Result<Self, Error> {
        let mut next = (0, 0);
        for block in 0..chip.blocks() {
            next = next.max(chip.head(block)?.map_or(next, |head| (head.sequence + 1, block + 1)));
        }
        let (next_sequence, next_block) = next;
        Ok(Self { chip, open: heapless::Vec::new(), next_block, next_sequence, trusted_from: next_sequence })
    }

    pub fn blocks(&self) -> u32 {
        self.chip.blocks()
    }

    /// It grows with the first write after each mount.
    pub fn sequence(&self) -> u64 {
        self.next_sequence
    }

    fn live_head(&mut self, block: u32) -> Result<Option<Head>, Error> {
        Ok(self.chip.head(block)?.filter(|head| !head.is_retired))
    }

    fn find(&mut self, key: Key) -> Result<Option<File>, Error> {
        if let Some(&file) = self.open.iter().find(|file| file.key == key) {
            return Ok(Some(self.remember(file)));
        }
        let mut newest: Option<(u64, u32)> = None;
        for block in 0..self.blocks() {
            let Some(head) = self.live_head(block)?.filter(|head| head.key == key) else { continue };
            let this = (head.sequence, block);
            // The power was cut while a file moved.
            if let Some(other) = newest {
                self.free(other.min(this).1);
            }
            newest = newest.max(Some(this));
        }
        let Some((sequence, block)) = newest else { return Ok(None) };
        let mut file = File { key, block, sequence, end: ENTRIES_AT, len: 0 };
        while let Some(entry) = self.chip.entry(block, file.end)? {
            Self::pass(&mut file, entry);
        }
        Ok(Some(self.remember(file)))
    }

    fn pass(file: &mut File, entry: Entry) {
        file.end += Chip::<F>::entry_bytes(entry.len);
        file.len = entry.start + entry.len;
    }

    fn remember(&mut self, file: File) -> File {
        self.open.retain(|open| open.key != file.key);
        if self.open.is_full() {
            self.open.remove(0);
        }
        self.open.extend([file]);
        file
    }

    /// `None` if the file is missing.
    pub fn len(&mut self, key: Key) -> Result<Option<u32>, Error> {
        Ok(self.find(key)?.map(|file| file.len))
    }

    /// Fills `buffer`, with zeros past the file's end, and returns the file's length.
    pub fn read(&mut self, key: Key, offset: u32, buffer: &mut [u8]) -> Result<Option<u32>, Error> {
        let Some(file) = self.find(key)? else { return Ok(None) };
        self.read_file(file, offset, buffer).map(|()| Some(file.len))
    }

    fn read_file(&mut self, file: File, offset: u32, buffer: &mut [u8]) -> Result<(), Error> {
        let (mut at, len) = (ENTRIES_AT, buffer.len());
        let place = |position: u32| len.min(position.saturating_sub(offset) as usize);
        buffer.fill(0);
        while let Some(entry) = self.chip.entry(file.block, at)? {
            buffer[place(entry.kept)..].fill(0);
            let from = at + Chip::<F>::UNIT_BYTES + offset.saturating_sub(entry.start);
            self.chip.read(
                file.block,
                from,
                &mut buffer[place(entry.start)..place(entry.start + entry.len)],
            )?;
            at += Chip::<F>::entry_bytes(entry.len);
        }
        Ok(())
    }

    /// Makes a change, whole or not at all. A new file must leave `spare_blocks` free.
    pub fn change(&mut self, key: Key, entry: Entry, bytes: &[u8], spare_blocks: u32) -> Result<(), Error> {
        let changed = match self.find(key)? {
            Some(mut file)
                if file.sequence >= self.trusted_from
                    && file.end + Chip::<F>::entry_bytes(entry.len) <= Chip::<F>::BLOCK_BYTES =>
            {
                self.append(&mut file, entry, bytes).map(|()| _ = self.remember(file))
            }
            old => {
                let spare_blocks = if old.is_some() { 0 } else { spare_blocks };
                self.relocate(key, old, entry, bytes, spare_blocks).and_then(|()| self.level_wear())
            }
        };
        changed.inspect_err(|_| {
            self.open.clear();
            self.trusted_from = self.next_sequence;
        })
    }

    fn append(&mut self, file: &mut File, entry: Entry, bytes: &[u8]) -> Result<(), Error> {
        self.chip.write(file.block, file.end + Chip::<F>::UNIT_BYTES, bytes)?;
        self.chip.write_entry(file.block, file.end, entry)?;
        Self::pass(file, entry);
        Ok(())
    }

    /// Makes a change in a new block. One that has worn out is passed over.
    fn relocate(
        &mut self,
        key: Key,
        old: Option<File>,
        entry: Entry,
        bytes: &[u8],
        spare_blocks: u32,
    ) -> Result<(), Error> {
        let mut attempts_left = ATTEMPTS;
        loop {
            let block = self.free_block(spare_blocks)?;
            attempts_left -= 1;
            match self.rewrite(key, old, block, entry, bytes) {
                Err(_) if attempts_left > 0 => {}
                rewritten => return rewritten,
            }
        }
    }

    /// A block that stays in use does no harm: a newer copy counts before it, and the spool's state does not name it.
    fn free(&mut self, block: u32) {
        _ = self.chip.retire(block).or_else(|_| self.chip.erase(block));
    }

    /// Begins `block` with what `entry` keeps of the old file, and then `entry`.
    fn rewrite(
        &mut self,
        key: Key,
        old: Option<File>,
        block: u32,
        entry: Entry,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let mut file = File { key, block, sequence: self.next_sequence, end: ENTRIES_AT, len: 0 };
        (self.next_block, self.next_sequence) = (block + 1, file.sequence + 1);
        self.chip.erase(block)?;
        if let Some(old) = old.filter(|_| entry.kept > 0) {
            let (len, mut piece) = (entry.kept.min(old.len), [0; PIECE_BYTES as usize]);
            for offset in (0..len).step_by(piece.len()) {
                let piece = &mut piece[..PIECE_BYTES.min(len - offset) as usize];
                self.read_file(old, offset, piece)?;
                self.chip.write(block, ENTRIES_AT + Chip::<F>::UNIT_BYTES + offset, piece)?;
            }
            self.append(&mut file, Entry { kept: 0, start: 0, len }, &[])?;
        }
        self.append(&mut file, entry, bytes)?;
        self.chip.write_head(block, file.sequence, key)?;
        self.remember(file);
        old.into_iter().for_each(|old| self.free(old.block));
        Ok(())
    }

    /// The next block that is free, if `spare_blocks` others are too.
    fn free_block(&mut self, spare_blocks: u32) -> Result<u32, Error> {
        let (blocks, mut first, mut count) = (self.blocks(), None, 0);
        for block in (self.next_block..self.next_block + blocks).map(|block| block % blocks) {
            if self.live_head(block)?.is_none() {
                let first = *first.get_or_insert(block);
                count += 1;
                if count > spare_blocks {
                    return Ok(first);
                }
            }
        }
        Err(SpoolError::DiskFull.into())
    }

    /// Looks at one block for each that is begun, and frees it if it has rested for long.
    fn level_wear(&mut self) -> Result<(), Error> {
        let blocks = u64::from(self.blocks());
        let head = self.live_head((self.next_sequence % blocks) as u32)?;
        let Some(head) = head.filter(|head| head.sequence + RESTING_LAPS * blocks < self.next_sequence)
        else {
            return Ok(());
        };
        let Some(file) = self.find(head.key)?.filter(|file| file.sequence == head.sequence) else {
            return Ok(());
        };
        self.relocate(file.key, Some(file), Entry { kept: file.len, start: file.len, len: 0 }, &[], 0)
    }

    pub fn remove(&mut self, key: Key) -> Result<(), Error> {
        let Some(file) = self.find(key)? else { return Ok(()) };
        self.open.retain(|open| open.key != key);
        self.free(file.block);
        Ok(())
    }

    pub fn retain(&mut self, mut keep: impl FnMut(Key) -> bool) -> Result<(), Error> {
        for block in 0..self.blocks() {
            if let Some(head) = self.live_head(block)?.filter(|head| !keep(head.key)) {
                self.remove(head.key)?;
            }
        }
        Ok(())
    }
}
