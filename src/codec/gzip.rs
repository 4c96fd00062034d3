//! gzip (RFC 1952).
//!
//! Headers and trailers are read here, around raw deflate, because `Inflate::reset` drops gzip mode and a
//! new `Inflate` for each batch would allocate.

use zlib_rs::crc32::crc32;
use zlib_rs::{Deflate, DeflateConfig, DeflateFlush, Inflate, InflateFlush, Status};

use super::Fault;
use super::decoder::Decode;
use super::sink::Sink;

const MAX_WINDOW_LOG: u32 = 15;
/// zlib-rs allocates a 32 KiB window and its code tables, whatever the stream declares.
pub(super) const INFLATE_BYTES: usize = 48 * 1024;
/// The hash table, whose size is fixed, and the rest of the deflate state.
const DEFLATE_FIXED_BYTES: usize = (128 + 8) * 1024;

/// The magic number and the deflate method.
const MAGIC: [u8; 3] = [0x1f, 0x8b, 8];
const HAS_HEADER_CRC: u8 = 1 << 1;
const HAS_EXTRA: u8 = 1 << 2;
const HAS_NAME: u8 = 1 << 3;
const HAS_COMMENT: u8 = 1 << 4;
const RESERVED: u8 = 0b1110_0000;

pub(super) struct Encoder {
    deflate: Deflate,
    decoder: Decoder,
}

impl Encoder {
    pub fn size_bytes(input_log: u32) -> usize {
        let window = 1 << input_log.min(MAX_WINDOW_LOG);
        // Two windows, a 16-bit chain, and 7 bytes for each of `window / 2` buffered symbols.
        DEFLATE_FIXED_BYTES + 4 * window + 7 * (window / 2) + INFLATE_BYTES
    }

    pub fn new(level: i32, input_log: u32) -> Self {
        let window_log = input_log.min(MAX_WINDOW_LOG) as i32;
        // Adding 16 asks for gzip framing. The largest window gets zlib's default `mem_level` of 8.
        let config = DeflateConfig {
            level,
            window_bits: 16 + window_log,
            mem_level: window_log - 7,
            ..Default::default()
        };
        let decoder = Decoder { inflate: Some(raw_inflate()), ..Default::default() };
        Self { deflate: Deflate::new_with_config(config), decoder }
    }

    pub fn compress(&mut self, input: &[u8], sink: &mut Sink<'_>) -> Option<()> {
        self.deflate.reset();
        let status = self.deflate.compress(input, sink.unfilled(), DeflateFlush::Finish);
        sink.written += self.deflate.total_out() as usize;
        (status == Ok(Status::StreamEnd)).then_some(())
    }

    pub fn restore(&mut self, input: &[u8], sink: &mut Sink<'_>) -> bool {
        self.decoder.restart();
        self.decoder.read(input, sink, INFLATE_BYTES) == Ok(true)
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    inflate: Option<Inflate>,
    position: usize,
    /// The CRC of the current member so far. `None` between members.
    crc: Option<u32>,
}

impl Decode for Decoder {
    fn held_bytes(&self) -> usize {
        if self.inflate.is_some() { INFLATE_BYTES } else { 0 }
    }

    fn release(&mut self) {
        *self = Self::default();
    }

    fn restart(&mut self) {
        self.position = 0;
        self.crc = None;
    }

    fn read(&mut self, input: &[u8], sink: &mut Sink<'_>, limit_bytes: usize) -> Result<bool, Fault> {
        if limit_bytes < INFLATE_BYTES {
            return Err(Fault::Needs(INFLATE_BYTES));
        }
        let inflate = self.inflate.get_or_insert_with(raw_inflate);
        loop {
            let mut rest = input.get(self.position..).ok_or(Fault::Corrupt)?;
            if self.crc.is_none() {
                if rest.is_empty() && self.position > 0 {
                    return Ok(true);
                }
                rest = skip_header(rest).ok_or(Fault::Corrupt)?;
                inflate.reset(false);
            }

            let (in_before, out_before) = (inflate.total_in(), inflate.total_out());
            let status = inflate
                .decompress(rest, sink.unfilled(), InflateFlush::NoFlush)
                .map_err(|_| Fault::Corrupt)?;
            let written = (inflate.total_out() - out_before) as usize;
            let crc = crc32(self.crc.unwrap_or(0), &sink.unfilled()[..written]);
            sink.written += written;
            rest = &rest[(inflate.total_in() - in_before) as usize..];

            if status != Status::StreamEnd {
                self.position = input.len() - rest.len();
                self.crc = Some(crc);
                // All of the input is there, so only a full output is a reason to stop.
                return if sink.room() == 0 { Ok(false) } else { Err(Fault::Corrupt) };
            }
            let trailer = [crc.to_le_bytes(), (inflate.total_out() as u32).to_le_bytes()];
            rest = rest.strip_prefix(trailer.as_flattened()).ok_or(Fault::Corrupt)?;
            self.position = input.len() - rest.len();
            self.crc = None;
        }
    }
}

fn raw_inflate() -> Inflate {
    Inflate::new(false, MAX_WINDOW_LOG as u8)
}

/// Returns what follows a member's header.
fn skip_header(member: &[u8]) -> Option<&[u8]> {
    // The flags, then a time and two hints that do not affect decoding.
    let (&[flags, ..], mut rest) = member.strip_prefix(&MAGIC)?.split_first_chunk::<7>()?;
    if flags & RESERVED != 0 {
        return None;
    }
    if flags & HAS_EXTRA != 0 {
        let (len, extra) = rest.split_first_chunk()?;
        rest = extra.get(usize::from(u16::from_le_bytes(*len))..)?;
    }
    for text in [HAS_NAME, HAS_COMMENT] {
        if flags & text != 0 {
            rest = &rest[rest.iter().position(|&byte| byte == 0)? + 1..];
        }
    }
    if flags & HAS_HEADER_CRC != 0 {
        let crc = crc32(0, &member[..member.len() - rest.len()]) as u16;
        rest = rest.strip_prefix(&crc.to_le_bytes())?;
    }
    Some(rest)
}
