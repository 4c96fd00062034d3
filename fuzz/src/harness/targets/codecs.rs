//! The input, after five bytes of settings, as the body of a compressed batch.
//!
//! Valid batches come before and after it, because the codecs share their memory and keep their state.

use std::sync::LazyLock;

use pollka::Offset;

use super::super::batch::{self, Batch};
use super::super::broker::{Broker, Records};
use super::super::compress::FRAMINGS;
use super::super::host::Host;
use super::super::input::Input;
use super::super::reader::Reader;
use super::base_config;

const VALID_RECORDS: i32 = 2;
/// Past whatever the input's batch can hold.
const LATER_OFFSET: i64 = 1 << 20;

static VALID: LazyLock<[Vec<u8>; FRAMINGS.len()]> =
    LazyLock::new(|| FRAMINGS.map(|(_, compress)| compress(&batch::records(VALID_RECORDS, 40))));

pub fn run(input: &[u8]) -> usize {
    let input = &mut Input(input);
    let budget_bytes = input.pick(&[3 << 20, 1 << 20, 2 << 20, 8 << 20]);
    let [before, framing] = [(); 2].map(|()| usize::from(input.byte()) % FRAMINGS.len());
    let given = Batch {
        base_offset: VALID_RECORDS.into(),
        attributes: FRAMINGS[framing].0,
        count: input.short().into(),
        body: input.0,
        ..Batch::default()
    };
    let mut reader = Reader::new(&base_config(budget_bytes), 1, Offset::At(0)).unwrap();
    let mut host = Host::new(&mut reader);
    let records = Records::Given([valid(before, 0), given.encode()].concat());
    let mut broker = Broker { nodes: 1, records, ..Broker::default() };
    // Two handshakes and the metadata come first.
    (0..4).for_each(|_| host.serve(&mut broker));
    assert!(host.app.position() >= Some(VALID_RECORDS.into()), "the batch before was not read");

    host.app.assign(0, Offset::At(LATER_OFFSET));
    host.settle();
    // A fetch from the old position may come first, or a new connection's handshake.
    for _ in 0..2 {
        broker.records = Records::Given(valid(framing, LATER_OFFSET));
        host.serve(&mut broker);
    }
    let end = LATER_OFFSET + i64::from(VALID_RECORDS);
    assert_eq!(host.app.position(), Some(end), "the batch after was not read");
    host.finish() - 2 * VALID_RECORDS as usize
}

fn valid(framing: usize, base_offset: i64) -> Vec<u8> {
    let (attributes, body) = (FRAMINGS[framing].0, &VALID[framing]);
    Batch { base_offset, attributes, count: VALID_RECORDS, body, ..Batch::default() }.encode()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (framing, (_, compress)) in (0..).zip(FRAMINGS) {
        // The last two take several blocks, and in the smaller budgets several pieces.
        for (count, value_bytes) in [(1_u16, 0), (20, 30), (5, 30_000), (1, 150_000)] {
            let body = compress(&batch::records(count.into(), value_bytes));
            seeds.push([&[0, count as u8, framing][..], &count.to_be_bytes(), &body].concat());
        }
    }
    seeds
}
