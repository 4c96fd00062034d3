//! Valid compressed streams, from encoders other than the library's own.

use std::io::Write;

use lz4::{BlockMode, BlockSize, ContentChecksum};

/// A codec's number in a batch's attributes, and one way to use it.
pub type Framing = (i16, fn(&[u8]) -> Vec<u8>);

pub const FRAMINGS: [Framing; 7] =
    [(1, gzip), (2, snappy), (2, xerial), (3, lz4), (3, linked_lz4), (4, zstd), (4, streamed_zstd)];

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn snappy(bytes: &[u8]) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(bytes).unwrap()
}

fn xerial(bytes: &[u8]) -> Vec<u8> {
    let mut stream = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for block in bytes.chunks(32 << 10).map(snappy) {
        stream.extend((block.len() as u32).to_be_bytes());
        stream.extend(block);
    }
    stream
}

pub fn lz4(bytes: &[u8]) -> Vec<u8> {
    lz4_frame(bytes, BlockMode::Independent, ContentChecksum::NoChecksum)
}

fn linked_lz4(bytes: &[u8]) -> Vec<u8> {
    lz4_frame(bytes, BlockMode::Linked, ContentChecksum::ChecksumEnabled)
}

fn lz4_frame(bytes: &[u8], mode: BlockMode, checksum: ContentChecksum) -> Vec<u8> {
    let mut builder = lz4::EncoderBuilder::new();
    builder.block_size(BlockSize::Max64KB).block_mode(mode).checksum(checksum);
    let mut encoder = builder.build(Vec::new()).unwrap();
    encoder.write_all(bytes).unwrap();
    let (stream, result) = encoder.finish();
    result.unwrap();
    stream
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).unwrap()
}

/// As Java writes it: with a window, and no content size.
fn streamed_zstd(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(15).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
