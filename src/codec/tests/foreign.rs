//! Other implementations, framed as real producers frame them.

use std::io::{Read, Write};
use std::vec;
use std::vec::Vec;

use ::lz4::{BlockMode, BlockSize, ContentChecksum, liblz4::BlockChecksum};

use super::{KIB, is_built};
use crate::codec::Compression::{self, Gzip, Lz4, Snappy, Zstd};

pub fn gzip(data: &[u8], builder: flate2::GzBuilder) -> Vec<u8> {
    let mut encoder = builder.write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).unwrap();
    encoder.finish().unwrap()
}

pub fn lz4(data: &[u8], size: BlockSize, mode: BlockMode, checked: bool) -> Vec<u8> {
    let mut builder = ::lz4::EncoderBuilder::new();
    builder.block_size(size).block_mode(mode);
    if checked {
        builder.content_size(data.len() as u64);
    } else {
        builder.checksum(ContentChecksum::NoChecksum).block_checksum(BlockChecksum::NoBlockChecksum);
    }
    let mut encoder = builder.build(Vec::new()).unwrap();
    encoder.write_all(data).unwrap();
    encoder.finish().0
}

/// A stream with no content size.
pub fn zstd(data: &[u8], window_log: u32, checksum: bool) -> Vec<u8> {
    let mut encoder = ::zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(window_log).unwrap();
    encoder.include_checksum(checksum).unwrap();
    encoder.write_all(data).unwrap();
    encoder.flush().unwrap();
    encoder.finish().unwrap()
}

fn raw_snappy(data: &[u8]) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(data).unwrap()
}

fn xerial(data: &[u8]) -> Vec<u8> {
    let mut stream = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for block in data.chunks(32 * KIB).map(raw_snappy) {
        stream.extend((block.len() as u32).to_be_bytes());
        stream.extend(block);
    }
    stream
}

/// `data` as each kind of producer would write it.
pub fn foreign(data: &[u8]) -> Vec<(&'static str, Compression, Vec<u8>)> {
    let named = flate2::GzBuilder::new().filename("batch").comment("c").extra([1, 0, 2]);
    let mut streams = vec![
        ("gzip", Gzip, gzip(data, flate2::GzBuilder::new())),
        ("gzip with optional fields", Gzip, gzip(data, named)),
        ("xerial snappy", Snappy, xerial(data)),
        ("raw snappy", Snappy, raw_snappy(data)),
        ("Java lz4", Lz4, lz4(data, BlockSize::Max64KB, BlockMode::Independent, false)),
        ("linked lz4", Lz4, lz4(data, BlockSize::Max64KB, BlockMode::Linked, true)),
        ("large linked lz4", Lz4, lz4(data, BlockSize::Max256KB, BlockMode::Linked, false)),
        ("Go lz4", Lz4, lz4(data, BlockSize::Max4MB, BlockMode::Independent, true)),
        ("Java zstd", Zstd, zstd(data, 21, false)),
        ("Go zstd", Zstd, zstd(data, 23, true)),
        ("small-window zstd", Zstd, zstd(data, 12, false)),
        ("sized zstd", Zstd, ::zstd::bulk::compress(data, 3).unwrap()),
    ];
    streams.retain(|&(_, codec, _)| is_built(codec));
    streams
}

pub fn foreign_decode(codec: Compression, input: &[u8]) -> Vec<u8> {
    let mut data = Vec::new();
    match codec {
        Compression::None => data.extend(input),
        Gzip => _ = flate2::read::GzDecoder::new(input).read_to_end(&mut data).unwrap(),
        Lz4 => _ = ::lz4::Decoder::new(input).unwrap().read_to_end(&mut data).unwrap(),
        Zstd => data = ::zstd::decode_all(input).unwrap(),
        Snappy => {
            let mut rest = input.strip_prefix(&xerial(&[])[..]).unwrap();
            while let Some((len, tail)) = rest.split_first_chunk() {
                let (block, tail) = tail.split_at(u32::from_be_bytes(*len) as usize);
                data.extend(snap::raw::Decoder::new().decompress_vec(block).unwrap());
                rest = tail;
            }
        }
    }
    data
}
