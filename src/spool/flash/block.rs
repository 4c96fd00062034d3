//! One erase block of a spool on flash: a head, and then entries. docs/spool-format.md gives the format.
//!
//! Nothing is written twice between erases, and whatever makes bytes count is written after them.

use byteorder::{ByteOrder, LittleEndian};
use embedded_storage::nor_flash::{NorFlash, NorFlashError};

use crate::error::{Error, SpoolError};
use crate::record::crc_append;

const MAGIC: &[u8; 3] = b"pkf";
const VERSION: u8 = 1;
pub(super) const HEAD_BYTES: u32 = 32;
/// Zeros here say that the block is free. It is erased only when it is next needed, so that an erase which
/// lost its power is never trusted.
const RETIRED_AT: u32 = HEAD_BYTES;
pub(super) const ENTRIES_AT: u32 = 2 * HEAD_BYTES;
/// The state's files have a log that is no other's.
pub(super) const STATE_LOG: u64 = u64::MAX;
const ENTRY_BYTES: usize = 16;
pub(super) const PIECE_BYTES: u32 = 128;

/// Many drivers move whole words, from memory that is aligned.
#[repr(align(8))]
struct Piece([u8; PIECE_BYTES as usize]);

/// Which file a block holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Key {
    pub log: u64,
    pub index: u64,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Head {
    /// How many blocks had been begun before this one.
    pub sequence: u64,
    pub key: Key,
    pub is_retired: bool,
}

/// A change to a file: it keeps its first `kept` bytes, has zeros up to `start`, and then `len` new bytes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub kept: u32,
    pub start: u32,
    pub len: u32,
}

pub(super) struct Chip<F>(pub F);

impl<F: NorFlash> Chip<F> {
    pub const BLOCK_BYTES: u32 = 4096_usize.next_multiple_of(F::ERASE_SIZE) as u32;
    /// Every write starts at a multiple of this, and fills whole ones.
    pub const UNIT_BYTES: u32 =
        ENTRY_BYTES.next_multiple_of(F::WRITE_SIZE).next_multiple_of(F::READ_SIZE) as u32;

    pub fn blocks(&self) -> u32 {
        (self.0.capacity() / Self::BLOCK_BYTES as usize) as u32
    }

    /// What an entry takes with its bytes.
    pub fn entry_bytes(len: u32) -> u32 {
        Self::UNIT_BYTES + len.next_multiple_of(Self::UNIT_BYTES)
    }

    pub fn erase(&mut self, block: u32) -> Result<(), Error> {
        self.0.erase(block * Self::BLOCK_BYTES, (block + 1) * Self::BLOCK_BYTES).map_err(failure)
    }

    pub fn read(&mut self, block: u32, mut at: u32, mut output: &mut [u8]) -> Result<(), Error> {
        let mut piece = Piece([0; _]);
        while !output.is_empty() {
            let skipped = at % Self::UNIT_BYTES;
            let end = (skipped + output.len() as u32).min(PIECE_BYTES);
            let whole = &mut piece.0[..end.next_multiple_of(Self::UNIT_BYTES) as usize];
            self.0.read(block * Self::BLOCK_BYTES + at - skipped, whole).map_err(failure)?;
            let (front, rest) = output.split_at_mut((end - skipped) as usize);
            front.copy_from_slice(&whole[skipped as usize..end as usize]);
            (at, output) = (at + end - skipped, rest);
        }
        Ok(())
    }

    /// Reads back what it writes, because a worn chip may not say that it has failed.
    pub fn write(&mut self, block: u32, mut at: u32, bytes: &[u8]) -> Result<(), Error> {
        for bytes in bytes.chunks(PIECE_BYTES as usize) {
            let mut piece = Piece([0xff; _]);
            piece.0[..bytes.len()].copy_from_slice(bytes);
            let whole = &mut piece.0[..bytes.len().next_multiple_of(Self::UNIT_BYTES as usize)];
            let address = block * Self::BLOCK_BYTES + at;
            self.0.write(address, whole).and_then(|()| self.0.read(address, whole)).map_err(failure)?;
            if !whole.starts_with(bytes) {
                return Err(
                    Error::from(SpoolError::Disk).with_detail("the flash did not keep what was written")
                );
            }
            at += PIECE_BYTES;
        }
        Ok(())
    }

    /// `None` if the block has never been finished.
    pub fn head(&mut self, block: u32) -> Result<Option<Head>, Error> {
        let mut bytes = [0; ENTRIES_AT as usize];
        self.read(block, 0, &mut bytes)?;
        let (head, mark) = bytes.split_at(RETIRED_AT as usize);
        if !head.starts_with(MAGIC) || LittleEndian::read_u32(&head[28..]) != crc_append(0, &head[..28]) {
            return Ok(None);
        }
        if head[3] != VERSION {
            return Err(SpoolError::NewerFormat { version: head[3].into() }.into());
        }
        let [sequence, log, index] = [4, 12, 20].map(|at| LittleEndian::read_u64(&head[at..]));
        // One bit that has flipped must not free a block. A mark that was cut short leaves an old file, which
        // the spool removes again.
        let is_retired = mark.iter().map(|byte| byte.count_zeros()).sum::<u32>() >= HEAD_BYTES;
        // Larger numbers are no spool's, and would overflow.
        let is_possible = sequence < 1 << 62 && index < 1 << 38 && (log < 1 << 39 || log == STATE_LOG);
        Ok(is_possible.then_some(Head { sequence, key: Key { log, index }, is_retired }))
    }

    pub fn write_head(&mut self, block: u32, sequence: u64, key: Key) -> Result<(), Error> {
        let mut head = [VERSION; HEAD_BYTES as usize];
        head[..3].copy_from_slice(MAGIC);
        LittleEndian::write_u64_into(&[sequence, key.log, key.index], &mut head[4..28]);
        let crc = crc_append(0, &head[..28]);
        LittleEndian::write_u32(&mut head[28..], crc);
        self.write(block, 0, &head)
    }

    pub fn retire(&mut self, block: u32) -> Result<(), Error> {
        self.write(block, RETIRED_AT, &[0; HEAD_BYTES as usize])
    }

    /// `None` after the last. The bytes have no checksum here, since the spool gives them its own.
    pub fn entry(&mut self, block: u32, at: u32) -> Result<Option<Entry>, Error> {
        if at + Self::UNIT_BYTES > Self::BLOCK_BYTES {
            return Ok(None);
        }
        let mut bytes = [0; ENTRY_BYTES];
        self.read(block, at, &mut bytes)?;
        let [kept, start, len, crc] = [0, 4, 8, 12].map(|at| LittleEndian::read_u32(&bytes[at..]));
        let is_valid = crc == crc_append(at, &bytes[..12])
            && kept <= start
            && start.saturating_add(len) <= Self::BLOCK_BYTES
            && at + Self::entry_bytes(len) <= Self::BLOCK_BYTES;
        Ok(is_valid.then_some(Entry { kept, start, len }))
    }

    /// The entry's bytes are already behind it.
    pub fn write_entry(&mut self, block: u32, at: u32, entry: Entry) -> Result<(), Error> {
        let mut bytes = [0; ENTRY_BYTES];
        LittleEndian::write_u32_into(&[entry.kept, entry.start, entry.len], &mut bytes[..12]);
        let crc = crc_append(at, &bytes[..12]);
        LittleEndian::write_u32(&mut bytes[12..], crc);
        self.write(block, at, &bytes)
    }
}

fn failure(error: impl NorFlashError) -> Error {
    Error::from(SpoolError::Disk).with_detail(format_args!("the flash failed: {error:?}"))
}
