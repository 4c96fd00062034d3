//! The codecs against other implementations.

#![cfg_attr(
    not(all(feature = "gzip", feature = "lz4", feature = "snappy", feature = "zstd")),
    allow(dead_code, unused_imports)
)]

mod foreign;

use std::io::Write;
use std::prelude::rust_2024::*;
use std::{format, vec};

use ::lz4::{BlockMode, BlockSize};

use self::foreign::{foreign, foreign_decode, gzip, lz4, zstd};
use super::Compression::{Gzip, Lz4, Snappy, Zstd};
use super::{CodecError, Compression, Decoder, Encoder};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;
const ALLOWANCE: usize = 3 * MIB;
const OUTPUT: usize = 256 * KIB;
const SKIPPABLE: &[u8] = b"\x53\x2a\x4d\x18\x03\0\0\0abc";

struct Rng(u64);

impl Rng {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

fn json(len: usize) -> Vec<u8> {
    let (mut rng, mut text) = (Rng(len as u64), Vec::new());
    while text.len() < len {
        write!(text, r#"{{"pump":"p-{}","bar":{},"ok":true}}"#, rng.below(50), rng.below(9999)).unwrap();
    }
    text.truncate(len);
    text
}

fn noise(len: usize) -> Vec<u8> {
    let mut rng = Rng(len as u64);
    (0..len).map(|_| rng.below(256) as u8).collect()
}

/// Has both blocks that compress and blocks that do not.
fn mixed() -> Vec<u8> {
    [json(150 * KIB), noise(140 * KIB), json(110 * KIB + 7)].concat()
}

fn is_built(codec: Compression) -> bool {
    Encoder::size_bytes(codec, None, 0).is_ok()
}

fn built() -> impl Iterator<Item = Compression> {
    (0..8).filter_map(Compression::from_id).filter(|&codec| is_built(codec))
}

/// Reads a batch in pieces of `piece` bytes, checking the promises of `read` on the way.
fn decode(
    decoder: &mut Decoder,
    codec: Compression,
    input: &[u8],
    piece: usize,
) -> Result<Vec<u8>, CodecError> {
    let (mut data, mut output) = (Vec::new(), vec![0; piece]);
    decoder.start(codec);
    loop {
        let progress = decoder.read(input, &mut output)?;
        data.extend(&output[..progress.written]);
        if progress.finished {
            return Ok(data);
        }
        assert_eq!(progress.written, piece);
        output.fill(0xaa);
    }
}

fn compress(encoder: &mut Encoder, data: &[u8]) -> Vec<u8> {
    let mut output = vec![0; data.len() + data.len() / 8 + 64];
    let len = encoder.compress(data, &mut output).unwrap();
    output.truncate(len);
    output
}

#[test]
fn ids_and_names_are_kafkas() {
    let names: Vec<_> = (0..8).filter_map(Compression::from_id).map(|c| format!("{}={c}", c.id())).collect();
    assert_eq!(names, ["0=none", "1=gzip", "2=snappy", "3=lz4", "4=zstd"]);
}

#[test]
fn state_can_move_between_threads() {
    fn assert_send<T: Send>() {}
    assert_send::<(Encoder, Decoder)>();
}

#[test]
fn a_missing_codec_names_its_feature() {
    assert!(CodecError::NotBuilt(Lz4).to_string().contains("`lz4` Cargo feature"));
    for codec in [Gzip, Snappy, Lz4, Zstd].into_iter().filter(|&codec| !is_built(codec)) {
        assert_eq!(Encoder::new(codec, None, KIB).err(), Some(CodecError::NotBuilt(codec)));
        assert_eq!(decode(&mut Decoder::new(MIB), codec, b"x", 1), Err(CodecError::NotBuilt(codec)));
    }
}

#[test]
fn a_level_out_of_range_is_refused() {
    let error = CodecError::Level { codec: Gzip, level: 10, min: 0, max: 9 };
    assert_eq!(Encoder::size_bytes(Gzip, Some(10), KIB), Err(error));
    assert!(matches!(Encoder::new(Zstd, Some(23), KIB), Err(CodecError::Level { max: 22, .. })));
}

#[test]
fn others_read_what_we_write_and_so_does_restore() {
    let inputs = [vec![], json(1), json(3000), json(64 * KIB), noise(5000), mixed()];
    for codec in built() {
        for (level, typical) in [(None, 4 * KIB), (None, OUTPUT), (Some(0), 4 * KIB), (Some(1), 4 * KIB)] {
            let mut encoder = Encoder::new(codec, level, typical).unwrap();
            for data in &inputs {
                let packed = compress(&mut encoder, data);
                assert!(foreign_decode(codec, &packed) == *data, "{codec} {}", data.len());
                let mut restored = vec![0; data.len() + 1];
                assert_eq!(encoder.restore(&packed, &mut restored), Err(CodecError::Corrupt(codec)));
                restored.pop();
                assert_eq!(encoder.restore(&packed, &mut restored), Ok(()), "{codec} {}", data.len());
                assert!(restored == *data);
            }
        }
    }
}

#[test]
fn compress_declines_a_short_output_and_recovers() {
    let data = json(5000);
    for codec in built() {
        let mut encoder = Encoder::new(codec, None, 4 * KIB).unwrap();
        let len = compress(&mut encoder, &data).len();
        for short in (0..30).chain([len / 2, len - 1]) {
            assert_eq!(encoder.compress(&data, &mut vec![0; short]), None, "{codec} {short}");
        }
        // Far less than the worst case that lz4 and snappy ask for.
        let mut output = vec![0; len + 32];
        assert_eq!(encoder.compress(&data, &mut output), Some(len), "{codec}");
        assert!(foreign_decode(codec, &output[..len]) == data);
    }
}

#[cfg(feature = "lz4")]
#[test]
fn lz4_header_is_the_one_that_java_writes() {
    let packed = compress(&mut Encoder::new(Lz4, None, OUTPUT).unwrap(), &json(100));
    assert_eq!(packed[..7], [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82]);
}

#[test]
fn reads_every_producer_into_outputs_of_any_size() {
    let decoder = &mut Decoder::new(ALLOWANCE);
    let cases: [(_, &[usize]); 4] = [
        (vec![], &[1]),
        (json(3000), &[1, 2999, 3000, 3001]),
        (mixed(), &[1000, 64 * KIB, 100_000, OUTPUT, MIB]),
        (json(MIB), &[OUTPUT]),
    ];
    for (data, pieces) in cases {
        for (name, codec, input) in foreign(&data) {
            for &piece in pieces {
                assert!(decode(decoder, codec, &input, piece).expect(name) == data, "{name} by {piece}");
                assert!(decoder.held_bytes() <= ALLOWANCE);
            }
        }
    }
}

#[test]
fn a_batch_that_fits_the_output_needs_no_window() {
    let data = json(OUTPUT);
    for (name, codec, input) in foreign(&data) {
        let allowance = match codec {
            Gzip => 48 * KIB,
            Zstd => 96 * KIB,
            _ => 0,
        };
        let (mut decoder, mut output) = (Decoder::new(allowance), vec![0; OUTPUT]);
        decoder.start(codec);
        assert!(decoder.read(&input, &mut output).expect(name).finished && output == data, "{name}");
        assert!(decoder.held_bytes() <= allowance, "{name}");
    }
}

#[test]
fn reads_concatenated_and_skippable_frames() {
    let (first, second) = (json(70_000), json(90_000));
    let decoder = &mut Decoder::new(ALLOWANCE);
    for ((name, codec, a), (_, _, b)) in foreign(&first).into_iter().zip(foreign(&second)) {
        let input = match codec {
            Lz4 | Zstd => [SKIPPABLE, &a, SKIPPABLE, &b, SKIPPABLE].concat(),
            _ if name == "raw snappy" => continue,
            _ => [a, b].concat(),
        };
        for piece in [999, 70_000, 140_000, OUTPUT] {
            assert!(
                decode(decoder, codec, &input, piece).expect(name) == [&first[..], &second].concat(),
                "{name}"
            );
        }
    }
}

#[test]
fn the_size_that_a_memory_error_reports_is_enough() {
    let data = mixed();
    for (name, codec, input) in foreign(&data) {
        let (mut allowance, mut refusals) = (0, 0);
        loop {
            let mut decoder = Decoder::new(allowance);
            let result = decode(&mut decoder, codec, &input, 10_000);
            assert!(decoder.held_bytes() <= allowance, "{name}");
            let Err(CodecError::Memory { needed_bytes, allowed_bytes, .. }) = result else {
                assert!(result.expect(name) == data, "{name}");
                break;
            };
            assert!(allowed_bytes == allowance && needed_bytes > allowance, "{name}");
            allowance = needed_bytes;
            refusals += 1;
        }
        assert!((1..=2).contains(&refusals), "{name}");
    }
}

#[test]
fn mixed_codecs_keep_their_state_while_it_fits() {
    let data = mixed();
    let streams = foreign(&data);
    let round = |decoder: &mut Decoder| -> Vec<usize> {
        let held = streams.iter().map(|(name, codec, input)| {
            assert!(decode(decoder, *codec, input, 50_000).expect(name) == data, "{name}");
            decoder.held_bytes()
        });
        held.collect()
    };
    let roomy = &mut Decoder::new(ALLOWANCE);
    let settled = round(roomy).pop();
    assert!(round(roomy).into_iter().all(|held| Some(held) == settled));

    let tight = &mut Decoder::new(MIB);
    assert!([round(tight), round(tight)].concat().into_iter().all(|held| held <= MIB));
}

#[test]
fn an_abandoned_batch_leaves_nothing_behind() {
    let data = json(200_000);
    let decoder = &mut Decoder::new(ALLOWANCE);
    for (name, codec, input) in foreign(&data) {
        for piece in [5000, OUTPUT] {
            decoder.start(codec);
            decoder.read(&input, &mut [0; 100]).expect(name);
            assert!(decode(decoder, codec, &input, piece).expect(name) == data, "{name}");
        }
    }
}

#[test]
fn a_stream_cut_short_or_with_trailing_bytes_is_corrupt() {
    let decoder = &mut Decoder::new(ALLOWANCE);
    for (name, codec, input) in foreign(&json(600)) {
        let padded = [&input[..], b"x"].concat();
        // Xerial's framing has no end mark, so its header alone is a valid, empty stream.
        let whole = |len| len == input.len() || (name == "xerial snappy" && len == 16);
        for len in (0..=padded.len()).filter(|&len| !whole(len)) {
            for piece in [100, KIB] {
                let result = decode(decoder, codec, &padded[..len], piece);
                assert_eq!(result, Err(CodecError::Corrupt(codec)), "{name} cut to {len}");
            }
        }
    }
}

#[test]
fn mutated_streams_stay_in_bounds_and_checksums_catch_them() {
    let mut rng = Rng(1);
    for (data, rounds) in [(json(700), 1000), (json(140_000), 40)] {
        let decoder = &mut Decoder::new(MIB);
        for (name, codec, input) in foreign(&data) {
            let checked = codec == Gzip || matches!(name, "linked lz4" | "Go lz4" | "Go zstd");
            for _ in 0..rounds {
                let mut mutated = input.clone();
                for _ in 0..=rng.below(3) {
                    let span = [24, input.len()][rng.below(2)];
                    mutated[rng.below(span)] = rng.below(256) as u8;
                }
                let result = decode(decoder, codec, &mutated, 50 + rng.below(2 * data.len()));
                assert!(!checked || result.is_err() || result.unwrap() == data, "{name}");
                assert!(decoder.held_bytes() <= MIB, "{name}");
            }
            assert!(decode(decoder, codec, &input, 500).expect(name) == data, "{name}");
        }
    }
}

#[test]
fn a_batch_far_larger_than_the_allowance_streams() {
    let data = json(KIB).repeat(16 * KIB);
    let streams = [
        (Gzip, gzip(&data, flate2::GzBuilder::new())),
        (Lz4, lz4(&data, BlockSize::Max64KB, BlockMode::Linked, true)),
        (Zstd, zstd(&data, 21, false)),
        (Zstd, ::zstd::bulk::compress(&data, 3).unwrap()),
    ];
    let decoder = &mut Decoder::new(ALLOWANCE);
    for (codec, input) in streams.into_iter().filter(|&(codec, _)| is_built(codec)) {
        assert!(decode(decoder, codec, &input, OUTPUT - 1).unwrap() == data, "{codec}");
        assert!(decoder.held_bytes() <= ALLOWANCE);
    }
}

#[cfg(feature = "zstd")]
#[test]
fn zstd_reads_a_huge_window_only_as_far_as_is_sound() {
    // Flushing makes many small blocks, so the headers cannot show that the content is small.
    let flushed = |data: &[u8]| {
        let mut encoder = ::zstd::Encoder::new(Vec::new(), 3).unwrap();
        encoder.window_log(23).unwrap();
        for piece in data.chunks(4 * KIB) {
            encoder.write_all(piece).and_then(|()| encoder.flush()).unwrap();
        }
        encoder.finish().unwrap()
    };
    let decoder = &mut Decoder::new(MIB);
    let small = json(500 * KIB);
    assert!(decode(decoder, Zstd, &flushed(&small), OUTPUT).unwrap() == small);
    let result = decode(decoder, Zstd, &flushed(&json(900 * KIB).repeat(2)), 4 * MIB / 3);
    assert!(matches!(result, Err(CodecError::Memory { needed_bytes, .. }) if needed_bytes > 8 * MIB));
    assert!(decoder.held_bytes() <= MIB);
}

#[cfg(all(feature = "gzip", feature = "zstd"))]
#[test]
fn zstd_refuses_a_window_past_the_largest_whatever_the_allowance() {
    // A window of 256 MiB, and 137 MiB of zeros in run-length blocks.
    let run = |is_last: bool| ((128 * KIB as u32) << 3 | 2 | u32::from(is_last)).to_le_bytes();
    let frame = [&[0x28, 0xb5, 0x2f, 0xfd, 0, 18 << 3][..], &run(false).repeat(1100), &run(true)].concat();
    let (decoder, mut output) = (&mut Decoder::new(300 * MIB), vec![0; OUTPUT]);
    // An idle codec, whose memory could be freed for a second try.
    decode(decoder, Gzip, &gzip(b"x", flate2::GzBuilder::new()), KIB).unwrap();
    decoder.start(Zstd);
    let error = (0..1100).find_map(|_| decoder.read(&frame, &mut output).err());
    assert_eq!(error, Some(CodecError::Corrupt(Zstd)));
}

#[cfg(feature = "zstd")]
#[test]
fn zstd_encoder_keeps_one_size_within_its_bound() {
    use super::sink::Sink;
    use super::zstd::Encoder;

    let (data, mut output) = (json(300 * KIB), vec![0; 300 * KIB]);
    for level in [-5, 1, 2, 3, 4, 5, 6, 8, 11, 13, 16, 22] {
        for input_log in 12..=20 {
            let mut encoder = Encoder::new(level, input_log).unwrap();
            let size = encoder.measured_bytes();
            assert!(size <= Encoder::size_bytes(level, input_log), "level {level}, 2^{input_log}: {size}");
            // libzstd considers shrinking after 128 frames.
            let large = [20 * KIB, 60 * KIB, 200 * KIB, 300 * KIB].into_iter().filter(|_| level <= 5);
            for len in [20; 140].into_iter().chain([1500, 9000]).chain(large).chain([20, 20]) {
                encoder.compress(&data[..len], &mut Sink::new(&mut output)).unwrap();
                assert_eq!(encoder.measured_bytes(), size, "level {level}, 2^{input_log}, {len} bytes");
            }
        }
    }
}
