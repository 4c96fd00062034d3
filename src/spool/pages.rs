//! The file `state` as two slots of any length, whose pages alternate. docs/spool-format.md gives the format.

use byteorder::{ByteOrder, LittleEndian};

use super::chunk::Text;
use super::storage::{Name, Storage};
use crate::error::{Error, SpoolError};
use crate::record::crc_append;
use crate::varint::{Sink, take_signed, take_unsigned};

pub(super) const PAGE_BYTES: usize = 4096;
pub(super) const MAGIC: &[u8; 12] = b"pollka spool";
pub(super) const VERSION: u32 = 2;
const GENERATION_AT: usize = 16;
/// The checksum of the page before, so that pages of two attempts at one generation never pass for a whole.
const LINK_AT: usize = 24;
const CONTENT_AT: usize = 28;
const CRC_AT: usize = PAGE_BYTES - 4;

pub(super) type Page = [u8; PAGE_BYTES];

fn offset(slot: u64, index: u64) -> u64 {
    (2 * index + slot) * PAGE_BYTES as u64
}

/// Reads a page, and returns its format's version if it is valid.
pub(super) fn read_page(
    storage: &mut dyn Storage,
    slot: u64,
    index: u64,
    page: &mut Page,
) -> Result<Option<u32>, Error> {
    let is_valid = storage.read(Name::State, offset(slot, index), page)? == PAGE_BYTES
        && page.starts_with(MAGIC)
        && LittleEndian::read_u32(&page[CRC_AT..]) == crc_append(0, &page[..CRC_AT]);
    match is_valid.then(|| LittleEndian::read_u32(&page[MAGIC.len()..])) {
        Some(version) if !(1..=VERSION).contains(&version) => Err(SpoolError::NewerFormat { version }.into()),
        version => Ok(version),
    }
}

pub(super) fn generation(page: &Page) -> u64 {
    LittleEndian::read_u64(&page[GENERATION_AT..])
}

/// Whether the file has neither a spool's start nor its length, one of which damage would leave. A first
/// write that was cut short leaves zeros at the start.
pub(super) fn is_foreign(storage: &mut dyn Storage) -> Result<bool, Error> {
    let mut start = [0; MAGIC.len()];
    storage.read(Name::State, 0, &mut start)?;
    let is_whole = storage.read(Name::State, offset(0, 1) - 1, &mut [0; 2])? == 1;
    Ok(start != *MAGIC && start != [0; MAGIC.len()] && !is_whole)
}

/// One slot, while it is written or read.
pub(super) struct Slot<'a> {
    storage: &'a mut dyn Storage,
    slot: u64,
    pub generation: u64,
    page: Page,
    /// The next page, and the next byte of this one.
    index: u64,
    at: usize,
    crc: u32,
    failure: Option<Error>,
}

impl<'a> Slot<'a> {
    pub fn to_write(storage: &'a mut dyn Storage, slot: u64, generation: u64) -> Self {
        Self { storage, slot, generation, page: [0; _], index: 0, at: CONTENT_AT, crc: 0, failure: None }
    }

    pub fn to_read(storage: &'a mut dyn Storage, slot: u64) -> Self {
        Self { at: CRC_AT, ..Self::to_write(storage, slot, 0) }
    }

    /// Writes the last page.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.write_page();
        self.result()
    }

    /// Whether the storage has worked so far.
    pub fn result(&mut self) -> Result<(), Error> {
        self.failure.take().map_or(Ok(()), Err)
    }

    fn write_page(&mut self) {
        let page = &mut self.page;
        page[..MAGIC.len()].copy_from_slice(MAGIC);
        LittleEndian::write_u32(&mut page[MAGIC.len()..], VERSION);
        LittleEndian::write_u64(&mut page[GENERATION_AT..], self.generation);
        LittleEndian::write_u32(&mut page[LINK_AT..], self.crc);
        page[self.at..].fill(0);
        self.crc = crc_append(0, &page[..CRC_AT]);
        LittleEndian::write_u32(&mut page[CRC_AT..], self.crc);
        if self.failure.is_none() {
            self.failure = self.storage.write(Name::State, offset(self.slot, self.index), page).err();
        }
        self.index += 1;
        self.at = CONTENT_AT;
    }

    /// `None`, here and below, if the slot is torn or cannot be read.
    fn byte(&mut self) -> Option<u8> {
        if self.at == CRC_AT {
            let version = read_page(self.storage, self.slot, self.index, &mut self.page);
            version
                .map_err(|error| self.failure = Some(error))
                .ok()?
                .filter(|&version| version == VERSION)?;
            (LittleEndian::read_u32(&self.page[LINK_AT..]) == self.crc).then_some(())?;
            self.crc = LittleEndian::read_u32(&self.page[CRC_AT..]);
            self.generation = generation(&self.page);
            self.index += 1;
            self.at = CONTENT_AT;
        }
        self.at += 1;
        Some(self.page[self.at - 1])
    }

    fn varint(&mut self) -> Option<heapless::Vec<u8, 10>> {
        let mut bytes = heapless::Vec::new();
        while bytes.last().is_none_or(|&byte| byte >= 0x80) {
            bytes.push(self.byte()?).ok()?;
        }
        Some(bytes)
    }

    pub fn unsigned(&mut self) -> Option<u64> {
        take_unsigned(&mut &self.varint()?[..])
    }

    pub fn below(&mut self, limit: u64) -> Option<u64> {
        self.unsigned().filter(|&number| number < limit)
    }

    pub fn signed(&mut self) -> Option<i64> {
        take_signed(&mut &self.varint()?[..])
    }

    pub fn text(&mut self) -> Option<Text> {
        let bytes = (0..self.byte()?).map(|_| self.byte()).collect::<Option<_>>()?;
        Text::from_utf8(bytes).ok()
    }
}

impl Sink for Slot<'_> {
    fn put(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            if self.at == CRC_AT {
                self.write_page();
            }
            self.page[self.at] = byte;
            self.at += 1;
        }
    }
}
