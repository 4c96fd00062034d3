//! `rd_kafka_headers_t`.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use pollka::Header;

use crate::code::Code;
use crate::ffi::{Out, Text};

/// The size of a null value.
const NULL: u32 = u32::MAX;
const SIZES_BYTES: usize = 2 * size_of::<u32>();

/// In a name's size, the bit of a header that has been removed.
const REMOVED: u32 = 1 << 31;

/// A header is the sizes of its name and value, and then the two with a NUL after each, since C reads them as
/// strings. None ever moves, so that what C was given stays good when another is added or removed.
#[derive(Clone, Default)]
pub struct Headers {
    /// Those that came with a message, one after another.
    received: Box<[u8]>,
    added: Vec<Box<[u8]>>,
}

#[inline]
fn entry_bytes(header: Header<'_>) -> usize {
    SIZES_BYTES + header.name.len() + header.value.map_or(0, <[u8]>::len) + 2
}

#[inline]
fn write_entry(header: Header<'_>, mut put: impl FnMut(&[u8])) {
    put(&(header.name.len() as u32).to_ne_bytes());
    put(&header.value.map_or(NULL, |value| value.len() as u32).to_ne_bytes());
    for text in [header.name, header.value.unwrap_or_default()] {
        put(text);
        put(&[0]);
    }
}

/// Takes the header that starts `bytes`, and whether it has been removed.
#[inline]
fn take_entry<'a>(bytes: &mut &'a [u8]) -> Option<(Header<'a>, bool)> {
    let (name_len, rest) = bytes.split_first_chunk()?;
    let (value_len, rest) = rest.split_first_chunk()?;
    let (name_len, value_len) = (u32::from_ne_bytes(*name_len), u32::from_ne_bytes(*value_len));
    let (name, rest) = rest.split_at((name_len & !REMOVED) as usize);
    let header = Header { name, value: (value_len != NULL).then(|| &rest[1..][..value_len as usize]) };
    *bytes = &bytes[entry_bytes(header)..];
    Some((header, name_len & REMOVED != 0))
}

impl Headers {
    #[inline]
    pub fn packed_bytes(headers: pollka::Headers<'_>) -> usize {
        headers.iter().map(entry_bytes).sum()
    }

    /// Writes them one after another, which allocates nothing for a program that never looks at them.
    #[inline]
    pub fn pack(headers: pollka::Headers<'_>, mut space: &mut [MaybeUninit<u8>]) {
        let mut put = |bytes: &[u8]| {
            _ = space.split_off_mut(..bytes.len()).map(|place| place.write_copy_of_slice(bytes))
        };
        headers.iter().for_each(|header| write_entry(header, &mut put));
    }

    pub fn unpack(packed: &[u8]) -> Box<Self> {
        Box::new(Self { received: packed.into(), added: Vec::new() })
    }

    pub fn add(&mut self, header: Header<'_>) {
        let mut entry = Vec::with_capacity(entry_bytes(header));
        write_entry(header, |bytes| entry.extend_from_slice(bytes));
        self.added.push(entry.into());
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Header<'_>> {
        let (mut bytes, mut added) = (&*self.received, self.added.iter());
        let entries = std::iter::from_fn(move || {
            if bytes.is_empty() {
                bytes = added.next()?;
            }
            take_entry(&mut bytes)
        });
        entries.filter_map(|(header, is_removed)| (!is_removed).then_some(header))
    }

    fn named<'a>(&'a self, name: Text<'a>) -> impl Iterator<Item = Header<'a>> {
        let name = name.bytes();
        self.iter().filter(move |header| Some(header.name) == name)
    }

    fn remove(&mut self, name: Option<&[u8]>) {
        self.added.retain(|entry| take_entry(&mut &**entry).map(|(header, _)| header.name) != name);
        let mut at = 0;
        while let Some((header, _)) = take_entry(&mut &self.received[at..]) {
            let (len, marked_len) = (entry_bytes(header), header.name.len() as u32 | REMOVED);
            if Some(header.name) == name {
                self.received[at..][..size_of::<u32>()].copy_from_slice(&marked_len.to_ne_bytes());
            }
            at += len;
        }
    }
}

fn give(header: Option<Header<'_>>, value: Out<*const u8>, size: Out<usize>) -> Code {
    let Some(header) = header else { return Code::NOENT };
    value.set(header.value.map_or(std::ptr::null(), <[u8]>::as_ptr));
    size.set(header.value.map_or(0, <[u8]>::len));
    Code::NONE
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_headers_new(_expected: usize) -> Box<Headers> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_headers_destroy(_: Option<Box<Headers>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_headers_copy(headers: &Headers) -> Box<Headers> {
    Box::new(headers.clone())
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_header_cnt(headers: &Headers) -> usize {
    headers.iter().count()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_header_add(
    headers: &mut Headers,
    name: Text,
    name_len: isize,
    value: Text,
    value_len: isize,
) -> Code {
    headers.add(Header { name: name.sized(name_len).unwrap_or_default(), value: value.sized(value_len) });
    Code::NONE
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_header_remove(headers: &mut Headers, name: Text) -> Code {
    if headers.named(name).next().is_none() {
        return Code::NOENT;
    }
    headers.remove(name.bytes());
    Code::NONE
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_header_get_last(
    headers: &Headers,
    name: Text,
    value: Out<*const u8>,
    size: Out<usize>,
) -> Code {
    give(headers.named(name).last(), value, size)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_header_get(
    headers: &Headers,
    index: usize,
    name: Text,
    value: Out<*const u8>,
    size: Out<usize>,
) -> Code {
    give(headers.named(name).nth(index), value, size)
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_header_get_all(
    headers: &Headers,
    index: usize,
    name: Out<*const c_char>,
    value: Out<*const u8>,
    size: Out<usize>,
) -> Code {
    give(headers.iter().nth(index).inspect(|header| name.set(header.name.as_ptr().cast())), value, size)
}
