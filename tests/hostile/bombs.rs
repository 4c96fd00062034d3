//! A batch that expands to 1 GiB is streamed if it is many records, and refused if it is one.

use std::io::Write;

use flate2::{Compress, Crc, FlushCompress};

use crate::fake::Script;
use crate::harness::batch::{Batch, varint};
use crate::limited::{consume, divert_child};

const MIB: usize = 1 << 20;
const GIB: usize = 1 << 30;

/// Each record's first bytes. Zeros follow, as many as make [`GIB`] over all the records.
type Heads = [Vec<u8>];

#[test]
fn a_gzip_gibibyte_is_streamed_or_refused() {
    check(1, gzip);
}

#[test]
fn an_lz4_gibibyte_is_streamed_or_refused() {
    check(3, |heads| {
        let mut encoder = lz4::EncoderBuilder::new().build(Vec::new()).unwrap();
        write_records(heads, &mut encoder);
        encoder.finish().0
    });
}

#[test]
fn a_zstd_gibibyte_is_streamed_or_refused() {
    check(4, |heads| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        write_records(heads, &mut encoder);
        encoder.finish().unwrap()
    });
}

fn check(codec: i16, compress: fn(&Heads) -> Vec<u8>) {
    divert_child();
    let read = |count: usize| {
        let heads: Vec<_> = (0..count).map(|delta| head(delta, GIB / count)).collect();
        let batch =
            Batch { attributes: codec, count: count as i32, body: &compress(&heads), ..Batch::default() };
        (consume(Script { records: batch.encode(), ..Script::default() }, count), heads[0].len())
    };
    let (many, _) = read(1024);
    assert_eq!((many.records, many.value_bytes, &*many.error), (1024, GIB - 1024, ""));
    let (one, head_bytes) = read(1);
    let refusal = format!("BatchTooLarge {{ needed_bytes: {},", GIB + head_bytes);
    assert!(one.records == 0 && one.error.starts_with(&refusal), "{one:?}");
}

/// The last zero is the number of headers, and the others are the value.
fn head(delta: usize, zeros: usize) -> Vec<u8> {
    let fields = [vec![0, 0], varint(delta as i64), varint(-1), varint(zeros as i64 - 1)].concat();
    [varint((fields.len() + zeros) as i64), fields].concat()
}

fn write_records(heads: &Heads, output: &mut impl Write) {
    let zeros = vec![0; MIB];
    for head in heads {
        output.write_all(head).unwrap();
        (0..GIB / MIB / heads.len()).for_each(|_| output.write_all(&zeros).unwrap());
    }
}

/// Deflating a gibibyte is slow. Pieces that end in a full flush can be joined, so one is repeated.
fn gzip(heads: &Heads) -> Vec<u8> {
    let mut compressor = Compress::new(flate2::Compression::default(), false);
    let mut deflate = |bytes: &[u8], flush| {
        let (mut piece, mut crc) = (Vec::with_capacity(MIB / 16), Crc::new());
        compressor.compress_vec(bytes, &mut piece, flush).unwrap();
        crc.update(bytes);
        (piece, crc)
    };
    let (mut stream, mut whole) = (vec![0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff], Crc::new());
    let mut append = |(piece, crc): &(Vec<u8>, Crc)| {
        stream.extend(piece);
        whole.combine(crc);
    };
    let zeros = deflate(&vec![0; MIB], FlushCompress::Full);
    for head in heads {
        append(&deflate(head, FlushCompress::Full));
        (0..GIB / MIB / heads.len()).for_each(|_| append(&zeros));
    }
    append(&deflate(&[], FlushCompress::Finish));
    [&stream[..], &whole.sum().to_le_bytes(), &whole.amount().to_le_bytes()].concat()
}
