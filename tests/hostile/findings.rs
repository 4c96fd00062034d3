//! What the fuzz targets have found, written as scripts so that they outlive the targets' input formats.
//!
//! The host and the applications make their own checks at every turn.

use pollka::{Config, Offset};

use crate::harness::batch::{self, Batch};
use crate::harness::broker::{APIS, Broker, LIST_OFFSETS};
use crate::harness::host::Host;
use crate::harness::reader::Reader;
use crate::harness::targets::{batches, spool};

fn config() -> Config {
    Config::new("127.0.0.1:9092").memory(256 << 10)
}

#[test]
fn a_broker_that_cannot_list_offsets_halts_the_partition_until_it_is_sought() {
    let mut reader = Reader::new(&config(), 1, Offset::Beginning).unwrap();
    let versions = APIS.map(|api| if api.key == LIST_OFFSETS { 0 } else { api.newest });
    let (mut host, mut broker) = (Host::new(&mut reader), Broker { versions, ..Broker::default() });
    (0..6).for_each(|_| host.serve(&mut broker));
    assert_eq!(host.app.position(), None);
    host.app.assign(0, Offset::At(6));
    (0..6).for_each(|_| host.serve(&mut broker));
    assert_eq!(host.finish(), 6);
}

#[test]
fn a_backlog_that_spans_more_than_32_bits_of_records_drains() {
    for last in [1, (1 << 32) - 1, 1 << 32, 1 << 39, (1 << 40) - 2] {
        assert_eq!(spool::run(&spool::with_records_numbered(&[0, last])), 2, "{last}");
    }
}

#[test]
fn a_batch_that_is_handed_out_in_pieces_gives_each_whole_piece_before_its_fault() {
    let delivered = |count| {
        let records = Batch { count, body: &batch::records(7, 30), ..Batch::default() }.encode();
        // These settings ask for three records at a time.
        batches::run(&[&[0, 3, 0, 0, 0], &records[..]].concat())
    };
    assert_eq!([7, 8, 6, 5].map(delivered), [7, 6, 3, 3]);
}
