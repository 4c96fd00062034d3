//! Compression of record batches, in the framings that Kafka uses, within stated memory bounds.

#[cfg(any(feature = "lz4", feature = "snappy"))]
mod blocks;
mod decoder;
mod encoder;
#[cfg(feature = "gzip")]
mod gzip;
#[cfg(feature = "lz4")]
mod lz4;
mod sink;
#[cfg(feature = "snappy")]
mod snappy;
#[cfg(test)]
mod tests;
#[cfg(feature = "zstd")]
mod zstd;

pub(crate) use decoder::Decoder;
pub(crate) use encoder::Encoder;

pub(crate) use crate::compression::{CodecError, Compression};

/// What one [`Decoder::read`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Progress {
    pub written: usize,
    pub finished: bool,
}

/// Why a codec stopped. [`Decoder`] adds the context that makes it a [`CodecError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "a build with no codec never fails")]
enum Fault {
    Corrupt,
    /// The codec must hold this many bytes in all. The call can be repeated once there is room.
    Needs(usize),
}
