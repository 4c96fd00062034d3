//! Writes one frame for each batch, in a workspace that is laid out once.

use alloc::vec;

use zstd_safe::zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall;
use zstd_safe::{CCtx, CParameter, DCtx, Strategy};

use super::{DCTX_BYTES, MAX_BLOCK_BYTES};
use crate::codec::sink::Sink;
use crate::codec::{CodecError, Compression};

/// A compression context, its entropy tables and its fixed scratch space.
const CCTX_BYTES: usize = 32 * 1024;
/// The price tables of the optimal parser.
const OPTIMAL_PARSER_BYTES: usize = 152 * 1024;

pub(in crate::codec) struct Encoder {
    compressor: CCtx<'static>,
    decompressor: DCtx<'static>,
    block_bytes: usize,
}

impl Encoder {
    pub fn size_bytes(level: i32, input_log: u32) -> usize {
        let tuning = Tuning::new(level, input_log);
        // `new` frees its sample block before it makes the decompressor.
        tuning.compressor_bytes() + DCTX_BYTES.max(tuning.block_bytes())
    }

    pub fn new(level: i32, input_log: u32) -> Result<Self, CodecError> {
        let needed_bytes = Self::size_bytes(level, input_log);
        Self::try_new(level, Tuning::new(level, input_log)).ok_or(CodecError::Memory {
            codec: Compression::Zstd,
            needed_bytes,
            allowed_bytes: 0,
        })
    }

    /// Fails only if `malloc` does.
    fn try_new(level: i32, tuning: Tuning) -> Option<Self> {
        let mut compressor = CCtx::try_create()?;
        for parameter in [
            CParameter::CompressionLevel(level),
            CParameter::Strategy(tuning.strategy),
            CParameter::MinMatch(tuning.min_match),
            CParameter::WindowLog(tuning.window_log),
            CParameter::HashLog(tuning.hash_log),
            CParameter::ChainLog(tuning.chain_log),
        ] {
            compressor.set_parameter(parameter).ok()?;
        }
        let block_bytes = tuning.block_bytes();
        claim_workspace(&mut compressor, &vec![0; block_bytes])?;
        Some(Self { compressor, decompressor: DCtx::try_create()?, block_bytes })
    }

    pub fn compress(&mut self, input: &[u8], sink: &mut Sink<'_>) -> Option<()> {
        // libzstd shrinks its workspace when two frames in a row use little of it. The output serves as a
        // large input in between; it is never read.
        if input.len() < self.block_bytes / 2 {
            let len = sink.room().min(self.block_bytes);
            claim_workspace(&mut self.compressor, &sink.unfilled()[..len])?;
        }
        sink.written += self.compressor.compress2(sink.unfilled(), input).ok()?;
        Some(())
    }

    pub fn restore(&mut self, input: &[u8], sink: &mut Sink<'_>) -> bool {
        self.decompressor.decompress(sink.unfilled(), input).map(|len| sink.written += len).is_ok()
    }

    #[cfg(test)]
    pub fn measured_bytes(&self) -> usize {
        self.compressor.sizeof() + self.decompressor.sizeof()
    }
}

/// Lays out the workspace for an input as long as `sample`, and stops there for want of any output.
fn claim_workspace(compressor: &mut CCtx<'_>, sample: &[u8]) -> Option<()> {
    let code = compressor.compress2::<[u8]>(&mut [], sample).err()?;
    zstd_safe::is_error_kind(code, ZSTD_error_dstSize_tooSmall).then_some(())
}

/// Every parameter that affects memory. libzstd would otherwise pick them by the size of each input.
struct Tuning {
    strategy: Strategy,
    min_match: u32,
    window_log: u32,
    hash_log: u32,
    chain_log: u32,
}

impl Tuning {
    fn new(level: i32, window_log: u32) -> Self {
        let (strategy, min_match, hash_log, chain_log) = match level {
            ..=1 => (Strategy::ZSTD_fast, 7, 14, 6),
            2 => (Strategy::ZSTD_fast, 5, 15, 6),
            3 => (Strategy::ZSTD_dfast, 5, 15, 14),
            4 => (Strategy::ZSTD_dfast, 5, 16, 16),
            5 => (Strategy::ZSTD_greedy, 4, 17, 14),
            6..=7 => (Strategy::ZSTD_lazy, 4, 17, 14),
            8..=10 => (Strategy::ZSTD_lazy2, 4, 17, 14),
            11..=12 => (Strategy::ZSTD_btlazy2, 4, 17, 17),
            13..=15 => (Strategy::ZSTD_btopt, 3, 17, 17),
            16..=18 => (Strategy::ZSTD_btultra, 3, 17, 17),
            19.. => (Strategy::ZSTD_btultra2, 3, 17, 17),
        };
        let (hash_log, chain_log) = (window_log.min(hash_log), window_log.min(chain_log));
        Self { strategy, min_match, window_log, hash_log, chain_log }
    }

    fn block_bytes(&self) -> usize {
        MAX_BLOCK_BYTES.min(1 << self.window_log)
    }

    /// One-call compression reads its window from the input, so only blocks and tables count.
    fn compressor_bytes(&self) -> usize {
        let block = self.block_bytes();
        let sequences = 11 * (block / self.min_match.min(4) as usize);
        // A hash slot is an index, and with the lazy strategies also a one-byte tag.
        let tables = (5 << self.hash_log) + (4 << self.chain_log);
        // Only the optimal strategies look for three-byte matches, in a table of their own.
        let optimal = if self.min_match == 3 { OPTIMAL_PARSER_BYTES + 4 * block } else { 0 };
        CCTX_BYTES + block + sequences + tables + optimal
    }
}
