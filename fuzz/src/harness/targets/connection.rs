//! Arbitrary bytes from a connection's first byte on, in arbitrary pieces.
//!
//! The input is the kind of client, then deliveries: a socket, a piece size, what follows, and bytes.

use pollka::Offset;

use super::super::broker::{APIS, Broker};
use super::super::host::{App, Host};
use super::super::input::Input;
use super::super::network::PIECES;
use super::super::reader::Reader;
use super::super::writer::Writer;
use super::base_config;

const MAX_DELIVERIES: usize = 200;

pub fn run(input: &[u8]) -> usize {
    let input = &mut Input(input);
    let mut app = app(input.flag());
    let mut host = Host::new(&mut *app);
    for _ in 0..MAX_DELIVERIES {
        if !input.is_empty() {
            deliver(input, &mut host);
        }
    }
    host.finish()
}

fn app(is_reader: bool) -> Box<dyn App> {
    match is_reader {
        true => Box::new(Reader::new(&base_config(128 << 10), 2, Offset::Beginning).unwrap()),
        false => Box::new(Writer::new(&base_config(64 << 10).linger_ms(0)).unwrap()),
    }
}

fn deliver(input: &mut Input<'_>, host: &mut Host<'_>) {
    let (socket, piece_bytes, after, bytes) =
        (input.byte(), input.pick(&PIECES), input.byte() % 8, input.bytes());
    host.sockets.piece_bytes = piece_bytes;
    if let Some(socket) = host.sockets.choose(socket) {
        socket.to_client.extend(bytes);
        socket.is_ended |= after == 1;
        socket.is_clogged = after == 2;
    }
    host.settle();
    if after == 3 {
        host.sleep_until_deadline();
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let versions = [APIS.map(|api| api.newest), APIS.map(|api| api.oldest)];
    let cases =
        [false, true].into_iter().flat_map(|is_reader| versions.map(|versions| (is_reader, versions)));
    cases.flat_map(|(is_reader, versions)| [1, 2].map(|nodes| record(is_reader, versions, nodes))).collect()
}

/// Writes down what an honest broker says. The client is deterministic, so it can be said again.
fn record(is_reader: bool, versions: [i16; APIS.len()], nodes: i32) -> Vec<u8> {
    let (mut app, mut broker) = (app(is_reader), Broker { versions, nodes, ..Broker::default() });
    let (mut host, mut seed) = (Host::new(&mut *app), vec![is_reader.into()]);
    for choice in 0..30 {
        let Some(socket) = host.sockets.choose(choice) else { continue };
        let Some(request) = socket.take_request() else { continue };
        let frame = broker.answer(&request, &mut socket.session, &[]);
        let delivery = [&[choice, choice, 0][..], &(frame.len() as u16).to_be_bytes(), &frame].concat();
        deliver(&mut Input(&delivery), &mut host);
        seed.extend(delivery);
    }
    seed
}
