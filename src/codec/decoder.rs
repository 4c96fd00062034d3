//! The consumer's side: every codec, sharing one memory allowance.

use super::sink::Sink;
use super::{CodecError, Compression, Fault, Progress};

pub(crate) struct Decoder {
    allowance_bytes: usize,
    codec: Compression,
    /// Kept so that a codec is never resumed after it failed.
    failure: Option<CodecError>,
    /// How much of an uncompressed batch has been read.
    copied: usize,
    #[cfg(feature = "gzip")]
    gzip: super::gzip::Decoder,
    #[cfg(feature = "snappy")]
    snappy: super::snappy::Decoder,
    #[cfg(feature = "lz4")]
    lz4: super::lz4::Decoder,
    #[cfg(feature = "zstd")]
    zstd: super::zstd::Decoder,
}

/// One codec's decoder. It allocates on first use, and keeps its memory from batch to batch.
pub(super) trait Decode {
    fn held_bytes(&self) -> usize;

    /// Frees all memory.
    fn release(&mut self);

    /// Forgets the current batch.
    fn restart(&mut self);

    /// Fills `sink`, holding at most `limit_bytes`, and returns whether the stream has ended.
    fn read(&mut self, input: &[u8], sink: &mut Sink<'_>, limit_bytes: usize) -> Result<bool, Fault>;
}

const CODECS: [Compression; 4] =
    [Compression::Gzip, Compression::Snappy, Compression::Lz4, Compression::Zstd];

impl Decoder {
    /// Allocates nothing yet. The state of all codecs together never passes `allowance_bytes`.
    pub(crate) fn new(allowance_bytes: usize) -> Self {
        Self {
            allowance_bytes,
            codec: Compression::None,
            failure: None,
            copied: 0,
            #[cfg(feature = "gzip")]
            gzip: Default::default(),
            #[cfg(feature = "snappy")]
            snappy: Default::default(),
            #[cfg(feature = "lz4")]
            lz4: Default::default(),
            #[cfg(feature = "zstd")]
            zstd: super::zstd::Decoder::new(allowance_bytes),
        }
    }

    /// The allowance that `codec` needs if the output always has room for a whole stream.
    #[cfg(feature = "spool")]
    pub(crate) fn least_bytes(codec: Compression) -> usize {
        match codec {
            #[cfg(feature = "gzip")]
            Compression::Gzip => super::gzip::INFLATE_BYTES,
            #[cfg(feature = "zstd")]
            Compression::Zstd => super::zstd::DCTX_BYTES,
            _ => 0,
        }
    }

    /// Begins a batch, abandoning any unfinished one.
    pub(crate) fn start(&mut self, codec: Compression) {
        self.codec = codec;
        self.failure = None;
        self.copied = 0;
        if let Some(state) = self.state(codec) {
            state.restart();
        }
    }

    /// Decodes the next part of the batch, and fills `output` unless the batch ends first.
    ///
    /// `input` is the whole compressed body, the same on every call. Bytes of `output` past those written
    /// may be overwritten. An error can follow good output, and repeats until the next [`Self::start`].
    pub(crate) fn read(&mut self, input: &[u8], output: &mut [u8]) -> Result<Progress, CodecError> {
        if let Some(error) = self.failure {
            return Err(error);
        }
        let mut sink = Sink::new(output);
        let finished = self.fill(input, &mut sink).inspect_err(|&error| self.failure = Some(error))?;
        Ok(Progress { written: sink.written, finished })
    }

    fn fill(&mut self, input: &[u8], sink: &mut Sink<'_>) -> Result<bool, CodecError> {
        let (codec, allowed_bytes) = (self.codec, self.allowance_bytes);
        if codec == Compression::None {
            self.copied += sink.fill(input.get(self.copied..).unwrap_or_default());
            return Ok(self.copied >= input.len());
        }
        loop {
            let limit_bytes = allowed_bytes.saturating_sub(self.idle().map(|(_, bytes)| bytes).sum());
            let state = self.state(codec).ok_or(CodecError::NotBuilt(codec))?;
            match state.read(input, sink, limit_bytes) {
                Ok(finished) => return Ok(finished),
                Err(Fault::Corrupt) => return Err(CodecError::Corrupt(codec)),
                Err(Fault::Needs(needed_bytes)) => {
                    if needed_bytes > allowed_bytes || self.release_largest_idle().is_none() {
                        return Err(CodecError::Memory { codec, needed_bytes, allowed_bytes });
                    }
                }
            }
        }
    }

    fn release_largest_idle(&mut self) -> Option<()> {
        let (codec, _) = self.idle().max_by_key(|&(_, bytes)| bytes)?;
        self.state(codec)?.release();
        Some(())
    }

    /// The codecs that hold memory which this batch does not use, and how much.
    fn idle(&mut self) -> impl Iterator<Item = (Compression, usize)> {
        CODECS.into_iter().filter_map(|codec| {
            let bytes = self.state(codec)?.held_bytes();
            (codec != self.codec && bytes > 0).then_some((codec, bytes))
        })
    }

    fn state(&mut self, codec: Compression) -> Option<&mut dyn Decode> {
        match codec {
            #[cfg(feature = "gzip")]
            Compression::Gzip => Some(&mut self.gzip),
            #[cfg(feature = "snappy")]
            Compression::Snappy => Some(&mut self.snappy),
            #[cfg(feature = "lz4")]
            Compression::Lz4 => Some(&mut self.lz4),
            #[cfg(feature = "zstd")]
            Compression::Zstd => Some(&mut self.zstd),
            _ => None,
        }
    }

    #[cfg(test)]
    pub(super) fn held_bytes(&mut self) -> usize {
        CODECS.into_iter().filter_map(|codec| Some(self.state(codec)?.held_bytes())).sum()
    }
}
