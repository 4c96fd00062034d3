//! Zstandard (RFC 8878), over libzstd.
//!
//! Left alone, libzstd sizes its buffers from each frame, and reallocates as frames grow and shrink. The
//! encoder and the decoder each keep it at one size that we choose.

mod decoder;
mod encoder;
mod frame;

pub(super) use self::decoder::Decoder;
pub(super) use self::encoder::Encoder;

const MAX_BLOCK_BYTES: usize = 128 * 1024;
/// A decompression context with no stream buffers.
pub(super) const DCTX_BYTES: usize = 96 * 1024;
