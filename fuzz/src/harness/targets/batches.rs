//! The input, after five bytes of settings, as the records of a fetch reply.

use pollka::Offset;

use super::super::batch::{self, Batch, CONTROL, TRANSACTIONAL};
use super::super::broker::{Broker, Records};
use super::super::compress::FRAMINGS;
use super::super::host::Host;
use super::super::input::Input;
use super::super::network::PIECES;
use super::super::reader::Reader;
use super::base_config;

pub fn run(input: &[u8]) -> usize {
    let input = &mut Input(input);
    let budget_bytes = input.pick(&[640 << 10, 128 << 10, 80 << 10]);
    let (checks_crcs, max_records) =
        input.pick(&[(false, 1 << 20), (true, 1 << 20), (false, 1), (true, 3), (false, 3), (true, 1)]);
    let (start, listed, piece_bytes) = (input.byte().into(), input.byte(), input.pick(&PIECES));
    let mut records = input.0.to_vec();
    if checks_crcs {
        batch::sign_all(&mut records);
    }
    let config =
        base_config(budget_bytes).check_crcs(checks_crcs).partition_eof(true).max_poll_records(max_records);
    let mut reader = Reader::new(&config, 1, Offset::At(start)).unwrap();
    let mut host = Host::new(&mut reader);
    let mut broker = Broker { nodes: 1, listed, ..Broker::default() };
    host.sockets.piece_bytes = piece_bytes;
    // Two handshakes and the metadata come first. The second fetch gets the same records again.
    for _ in 0..5 {
        broker.records = Records::Given(records.clone());
        host.serve(&mut broker);
    }
    host.finish()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let body = batch::records(4, 30);
    let batch = |base_offset, attributes, body: &[u8]| {
        Batch { base_offset, attributes, count: 4, body, ..Batch::default() }.encode()
    };
    let transactions = [TRANSACTIONAL, TRANSACTIONAL | CONTROL, TRANSACTIONAL, 0];
    let mut logs = vec![
        batch(0, 0, &body),
        [batch(0, 0, &body), batch(10, 1 << 3, &batch::records(4, 0))].concat(),
        (0..).zip(transactions).flat_map(|(index, attributes)| batch(4 * index, attributes, &body)).collect(),
    ];
    logs.extend(
        FRAMINGS.map(|(codec, compress)| [batch(0, codec, &compress(&body)), batch(4, 0, &body)].concat()),
    );
    let settings = [[0, 0, 0, 0, 0], [0, 1, 2, 1, 6], [0, 2, 1, 0, 0], [0, 3, 0, 0, 0]];
    logs.iter().flat_map(|log| settings.map(|settings| [&settings[..], log].concat())).collect()
}
