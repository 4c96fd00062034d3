//! The producer's side: one codec, with all of its memory allocated up front.

#![cfg_attr(
    not(any(feature = "gzip", feature = "lz4", feature = "snappy", feature = "zstd")),
    allow(unused_variables)
)]

#[cfg(any(feature = "lz4", feature = "snappy"))]
use super::decoder::Decode;
use super::sink::Sink;
use super::{CodecError, Compression};

pub(crate) struct Encoder {
    codec: Compression,
    state: State,
}

#[allow(clippy::large_enum_variant, reason = "a producer has only one")]
enum State {
    None,
    #[cfg(feature = "gzip")]
    Gzip(super::gzip::Encoder),
    #[cfg(feature = "snappy")]
    Snappy(super::snappy::Encoder),
    #[cfg(feature = "lz4")]
    Lz4(super::lz4::Encoder),
    #[cfg(feature = "zstd")]
    Zstd(super::zstd::Encoder),
}

impl Encoder {
    /// An upper bound on the heap, C's included, that [`Self::new`] and all later calls hold.
    pub(crate) fn size_bytes(
        codec: Compression,
        level: Option<i32>,
        typical_input_bytes: usize,
    ) -> Result<usize, CodecError> {
        let (level, input_log) = (resolve_level(codec, level)?, input_log(typical_input_bytes));
        match (codec, level) {
            (Compression::None, _) => Ok(0),
            #[cfg(feature = "gzip")]
            (Compression::Gzip, _) => Ok(super::gzip::Encoder::size_bytes(input_log)),
            #[cfg(feature = "snappy")]
            (Compression::Snappy, _) => Ok(super::snappy::Encoder::size_bytes(input_log)),
            #[cfg(feature = "lz4")]
            (Compression::Lz4, _) => Ok(super::lz4::Encoder::size_bytes(input_log)),
            #[cfg(feature = "zstd")]
            (Compression::Zstd, level) => Ok(super::zstd::Encoder::size_bytes(level, input_log)),
            #[allow(unreachable_patterns)]
            _ => Err(CodecError::NotBuilt(codec)),
        }
    }

    /// `typical_input_bytes` sizes the windows and tables. Larger inputs work, and take no more memory.
    pub(crate) fn new(
        codec: Compression,
        level: Option<i32>,
        typical_input_bytes: usize,
    ) -> Result<Self, CodecError> {
        let (level, input_log) = (resolve_level(codec, level)?, input_log(typical_input_bytes));
        let state = match (codec, level) {
            (Compression::None, _) => State::None,
            #[cfg(feature = "gzip")]
            (Compression::Gzip, level) => State::Gzip(super::gzip::Encoder::new(level, input_log)),
            #[cfg(feature = "snappy")]
            (Compression::Snappy, _) => State::Snappy(super::snappy::Encoder::new(input_log)),
            #[cfg(feature = "lz4")]
            (Compression::Lz4, _) => State::Lz4(super::lz4::Encoder::new(input_log)),
            #[cfg(feature = "zstd")]
            (Compression::Zstd, level) => State::Zstd(super::zstd::Encoder::new(level, input_log)?),
            #[allow(unreachable_patterns)]
            _ => return Err(CodecError::NotBuilt(codec)),
        };
        Ok(Self { codec, state })
    }

    /// Returns the compressed length, or `None` if the result does not fit `output`.
    pub(crate) fn compress(&mut self, input: &[u8], output: &mut [u8]) -> Option<usize> {
        let mut sink = Sink::new(output);
        match &mut self.state {
            State::None => sink.put(input),
            #[cfg(feature = "gzip")]
            State::Gzip(encoder) => encoder.compress(input, &mut sink),
            #[cfg(feature = "snappy")]
            State::Snappy(encoder) => encoder.compress(input, &mut sink),
            #[cfg(feature = "lz4")]
            State::Lz4(encoder) => encoder.compress(input, &mut sink),
            #[cfg(feature = "zstd")]
            State::Zstd(encoder) => encoder.compress(input, &mut sink),
        }?;
        Some(sink.written)
    }

    /// Undoes [`Self::compress`]. `output` has exactly the original length.
    pub(crate) fn restore(&mut self, input: &[u8], output: &mut [u8]) -> Result<(), CodecError> {
        let mut sink = Sink::new(output);
        let finished = match &mut self.state {
            State::None => sink.put(input).is_some(),
            #[cfg(feature = "gzip")]
            State::Gzip(encoder) => encoder.restore(input, &mut sink),
            // Every block fits the output, so these two need no memory.
            #[cfg(feature = "snappy")]
            State::Snappy(_) => super::snappy::Decoder::default().read(input, &mut sink, 0) == Ok(true),
            #[cfg(feature = "lz4")]
            State::Lz4(_) => super::lz4::Decoder::default().read(input, &mut sink, 0) == Ok(true),
            #[cfg(feature = "zstd")]
            State::Zstd(encoder) => encoder.restore(input, &mut sink),
        };
        if finished && sink.room() == 0 { Ok(()) } else { Err(CodecError::Corrupt(self.codec)) }
    }
}

fn resolve_level(codec: Compression, level: Option<i32>) -> Result<i32, CodecError> {
    // The defaults are below the libraries' own, 6 and 3: docs/performance.md compares them.
    let (min, default, max) = match codec {
        Compression::None | Compression::Snappy => return Ok(0),
        Compression::Gzip => (0, 5, 9),
        Compression::Lz4 => (0, 0, 17),
        Compression::Zstd => (-(1 << 17), 1, 22),
    };
    match level.unwrap_or(default) {
        // libzstd's own name for its default.
        0 if codec == Compression::Zstd => Ok(3),
        level if (min..=max).contains(&level) => Ok(level),
        level => Err(CodecError::Level { codec, level, min, max }),
    }
}

/// The batch size as a power of two, rounded up, from 4 KiB to 1 MiB.
fn input_log(typical_input_bytes: usize) -> u32 {
    typical_input_bytes.clamp(1 << 12, 1 << 20).next_power_of_two().ilog2()
}
