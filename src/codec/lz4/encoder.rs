//! Writes one frame for each batch.

use alloc::boxed::Box;
use alloc::vec;

use lz4_flex::block::{CompressTable, compress_into_with_table, get_maximum_output_size};

use super::frame::{END_MARK, INDEPENDENT, MAGIC, STORED, VERSION, header_checksum};
use crate::codec::sink::Sink;

/// Independent blocks of at most 64 KiB: Java refuses linked ones.
const DESCRIPTOR: [u8; 2] = [VERSION | INDEPENDENT, 4 << 4];
const MAX_BLOCK_LOG: u32 = 16;
const TABLE_BYTES: usize = 16 * 1024;

pub(in crate::codec) struct Encoder {
    table: CompressTable,
    block_bytes: usize,
    /// `lz4_flex` wants room for its worst case, which the end of the output may lack.
    scratch: Box<[u8]>,
}

impl Encoder {
    pub fn size_bytes(input_log: u32) -> usize {
        TABLE_BYTES + get_maximum_output_size(block_bytes(input_log))
    }

    pub fn new(input_log: u32) -> Self {
        let block_bytes = block_bytes(input_log);
        let scratch = vec![0; get_maximum_output_size(block_bytes)].into_boxed_slice();
        Self { table: CompressTable::large(), block_bytes, scratch }
    }

    pub fn compress(&mut self, input: &[u8], sink: &mut Sink<'_>) -> Option<()> {
        sink.put(&MAGIC.to_le_bytes())?;
        sink.put(&DESCRIPTOR)?;
        sink.put(&[header_checksum(&DESCRIPTOR)])?;
        for block in input.chunks(self.block_bytes) {
            let (prefix, body) = sink.unfilled().split_first_chunk_mut()?;
            let in_place = body.len() >= get_maximum_output_size(block.len());
            let target = if in_place { &mut *body } else { &mut *self.scratch };
            let mut len = compress_into_with_table(block, target, &mut self.table).ok()?;
            let mut flag = 0;
            if len >= block.len() {
                len = block.len();
                flag = STORED;
                body.get_mut(..len)?.copy_from_slice(block);
            } else if !in_place {
                body.get_mut(..len)?.copy_from_slice(&self.scratch[..len]);
            }
            *prefix = (len as u32 | flag).to_le_bytes();
            sink.written += prefix.len() + len;
        }
        sink.put(&END_MARK)
    }
}

fn block_bytes(input_log: u32) -> usize {
    1 << input_log.min(MAX_BLOCK_LOG)
}
