//! `rd_kafka_headers_t`.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use pollka::Header;

use crate::code::Code;
use crate::ffi::{Out, Text};

/// The size of a null value.
const NULL: u32 = u32::MAX;
const SIZES_BYTES: usize = 2 * size_of::<u32>();

/// Each is the sizes of its name and value, and then the two with a NUL after each, since C reads them as strings.
/// It has an allocation of its own, so that what C was given stays where it is when another is added.
#[derive(Clone, Default)]
pub struct Headers(Vec<Box<[u8]>>);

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

/// The header that starts `bytes`.
#[inline]
fn read_entry(bytes: &[u8]) -> Option<Header<'_>> {
    let (name_len, rest) = bytes.split_first_chunk()?;
    let (value_len, rest) = rest.split_first_chunk()?;
    let (name, rest) = rest.split_at(u32::from_ne_bytes(*name_len) as usize);
    let value_len = Some(u32::from_ne_bytes(*value_len)).filter(|&len| len != NULL);
    Some(Header { name, value: value_len.map(|len| &rest[1..][..len as usize]) })
}

impl Headers {
    /// `None` if there are none.
    #[inline]
    pub fn copy(headers: pollka::Headers<'_>) -> Option<Box<Self>> {
        if headers.is_empty() {
            return None;
        }
        let mut copy = Box::<Self>::default();
        headers.iter().for_each(|header| copy.add(header));
        Some(copy)
    }

    #[inline]
    pub fn packed_bytes(headers: pollka::Headers<'_>) -> usize {
        headers.iter().map(entry_bytes).sum()
    }

    /// Writes them one after another, which allocates nothing for a program that never looks at them.
    pub fn pack(headers: pollka::Headers<'_>, mut space: &mut [MaybeUninit<u8>]) {
        let mut put = |bytes: &[u8]| {
            _ = space.split_off_mut(..bytes.len()).map(|place| place.write_copy_of_slice(bytes))
        };
        headers.iter().for_each(|header| write_entry(header, &mut put));
    }

    pub fn unpack(mut packed: &[u8]) -> Box<Self> {
        let next = || Some(packed.split_off(..entry_bytes(read_entry(packed)?))?.into());
        Box::new(Self(std::iter::from_fn(next).collect()))
    }

    pub fn add(&mut self, header: Header<'_>) {
        let mut entry = Vec::with_capacity(entry_bytes(header));
        write_entry(header, |bytes| entry.extend_from_slice(bytes));
        self.0.push(entry.into());
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Header<'_>> {
        self.0.iter().filter_map(|entry| read_entry(entry))
    }

    fn named<'a>(&'a self, name: Text<'a>) -> impl DoubleEndedIterator<Item = Header<'a>> {
        self.iter().filter(move |header| Some(header.name) == name.bytes())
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
    headers.0.len()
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
    let before = headers.0.len();
    headers.0.retain(|entry| read_entry(entry).map(|header| header.name) != name.bytes());
    if headers.0.len() < before { Code::NONE } else { Code::NOENT }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_header_get_last(
    headers: &Headers,
    name: Text,
    value: Out<*const u8>,
    size: Out<usize>,
) -> Code {
    give(headers.named(name).next_back(), value, size)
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
