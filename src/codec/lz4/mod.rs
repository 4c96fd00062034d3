//! The LZ4 frame format, over the block API of `lz4_flex`, whose own frames allocate for each batch.

mod decoder;
mod encoder;
mod frame;

pub(super) use self::decoder::Decoder;
pub(super) use self::encoder::Encoder;
