//! `rd_kafka_headers_t`.

use std::ffi::c_char;

use pollka::Header;

use crate::code::Code;
use crate::ffi::{Out, Text};

/// Names and values, each with a NUL after it, since C reads them as strings.
#[derive(Clone, Default)]
pub struct Headers(Vec<(Vec<u8>, Option<Vec<u8>>)>);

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

    pub fn add(&mut self, header: Header<'_>) {
        let terminated = |bytes: &[u8]| [bytes, &[0]].concat();
        self.0.push((terminated(header.name), header.value.map(terminated)));
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Header<'_>> {
        fn bare(bytes: &[u8]) -> &[u8] {
            &bytes[..bytes.len() - 1]
        }
        self.0.iter().map(|(name, value)| Header { name: bare(name), value: value.as_deref().map(bare) })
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
    headers.0.retain(|(known, _)| known.strip_suffix(&[0]) != name.bytes());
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
