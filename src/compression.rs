//! The names of Kafka's codecs, and the ways in which one can fail.

use core::fmt;

/// How the records of a batch are compressed. Each codec needs the Cargo feature of the same name.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// Not compressed.
    #[default]
    None,
    /// Levels 0 to 9, by default 6.
    Gzip,
    /// Has no levels, and ignores one that is set.
    Snappy,
    /// Accepts the levels that other clients do (0 to 17), but always uses the fast compressor.
    Lz4,
    /// Levels up to 22, by default 3. Negative levels trade ratio for speed.
    Zstd,
}

impl Compression {
    /// The name that `compression.type` gives this codec.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gzip => "gzip",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
        }
    }

    /// The low three bits of a batch's attributes.
    pub(crate) fn id(self) -> u8 {
        match self {
            Self::None => 0,
            Self::Gzip => 1,
            Self::Snappy => 2,
            Self::Lz4 => 3,
            Self::Zstd => 4,
        }
    }

    pub(crate) fn from_id(id: u8) -> Option<Self> {
        [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd].into_iter().find(|c| c.id() == id)
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Why a codec could not be set up, or a batch could not be decompressed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CodecError {
    /// The codec was left out of this build.
    #[error("this build has no {0} support; turn on pollka's `{0}` Cargo feature")]
    NotBuilt(Compression),
    /// The codec has no such compression level.
    #[error("{codec} has no compression level {level}; choose one from {min} to {max}")]
    Level {
        /// The configured codec.
        codec: Compression,
        /// The configured level.
        level: i32,
        /// The codec's lowest level.
        min: i32,
        /// The codec's highest level.
        max: i32,
    },
    /// The bytes are not a complete, valid stream, or need a dictionary or a zstd window above 128 MiB.
    #[error("the {0} data is corrupt or cut short; check the producer that wrote it, or seek past the batch")]
    Corrupt(Compression),
    /// The stream needs a larger window or block than the budget leaves room for.
    #[error(
        "{codec} needs {needed_bytes} bytes of working memory, but {allowed_bytes} are allowed; \
         raise the memory budget, or have the producer write smaller batches"
    )]
    Memory {
        /// The batch's codec.
        codec: Compression,
        /// An allowance that is enough to go on.
        needed_bytes: usize,
        /// The part of the budget that codecs may use.
        allowed_bytes: usize,
    },
}
