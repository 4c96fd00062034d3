//! What producing and consuming share of Kafka's protocol.

/// Where a batch has its fields. The length and the checksum each cover all that follows them.
pub const LENGTH_AT: usize = 8;
pub const MAGIC_AT: usize = 16;
pub const CRC_AT: usize = 17;
pub const LAST_DELTA_AT: usize = 23;
pub const PRODUCER_AT: usize = 43;
pub const COUNT_AT: usize = 57;
pub const RECORDS_AT: usize = 61;

/// A request up to the count of its one topic's partitions, with its length left open.
pub fn request(api: i16, version: i16, fields: &[u8], topic: &str, partitions: usize) -> Vec<u8> {
    let (one, name_len) = (1_i32.to_be_bytes(), (topic.len() as i16).to_be_bytes());
    let head = [&[0; 4][..], &api.to_be_bytes(), &version.to_be_bytes(), &[0; 6]].concat();
    [&head, fields, &one, &name_len, topic.as_bytes(), &(partitions as u32).to_be_bytes()].concat()
}

pub fn set_int(buffer: &mut [u8], at: usize, value: usize) {
    buffer[at..at + 4].copy_from_slice(&(value as u32).to_be_bytes());
}

pub fn int(buffer: &[u8], at: usize) -> usize {
    u32::from_be_bytes([buffer[at], buffer[at + 1], buffer[at + 2], buffer[at + 3]]) as usize
}
