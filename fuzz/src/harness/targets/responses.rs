//! A producer or a consumer against a broker that frames its replies well and lies inside them.
//!
//! The input is a version for each API, the client's settings, then a series of steps.

use pollka::{Acks, Compression, IsolationLevel, Offset, OffsetReset};

use super::super::batch::{CONTROL, TRANSACTIONAL};
use super::super::broker::{APIS, Broker, Edit, Records, frame};
use super::super::host::{App, Host};
use super::super::input::Input;
use super::super::network::PIECES;
use super::super::reader::Reader;
use super::super::writer::Writer;
use super::base_config;

const MAX_STEPS: usize = 200;
const SETTING_BYTES: usize = 7;
const FRAME_HEAD_BYTES: usize = 8;

#[derive(Clone, Copy)]
enum Step {
    Serve,
    Act,
    EditFields,
    EditBytes,
    ReplaceBody,
    Refuse,
    ChangeLog,
    ChangeCluster,
    ChangeLink,
    Sleep,
}

const STEPS: [Step; 10] = {
    use Step::*;
    [Serve, Act, EditFields, EditBytes, ReplaceBody, Refuse, ChangeLog, ChangeCluster, ChangeLink, Sleep]
};

pub fn run(input: &[u8]) -> usize {
    let input = &mut Input(input);
    let versions = APIS.map(|api| api.newest - i16::from(input.byte()) % (api.newest - api.oldest + 1));
    let mut broker = Broker { versions, ..Broker::default() };
    let mut app = if input.flag() { reader(input) } else { writer(input) };
    let mut host = Host::new(&mut *app);
    for _ in 0..MAX_STEPS {
        if !input.is_empty() {
            step(input, &mut host, &mut broker);
        }
    }
    host.finish()
}

fn writer(input: &mut Input<'_>) -> Box<dyn App> {
    // Codecs are slow to set up, so most inputs have none.
    let (codec, budget_bytes) = match input.byte() % 16 {
        8 => (Compression::Lz4, 128 << 10),
        9 => (Compression::Snappy, 192 << 10),
        10 => (Compression::Gzip, 512 << 10),
        11 => (Compression::Zstd, 512 << 10),
        _ => (Compression::None, 64 << 10),
    };
    let config = base_config(budget_bytes)
        .compression(codec)
        .acks(input.pick(&[Acks::All, Acks::All, Acks::Leader, Acks::None]))
        .batch_bytes(input.pick(&[4096, 400, 1]))
        .linger_ms(input.pick(&[0, 5, 1_000]))
        .retries(input.pick(&[1_000, 1, 0]))
        .delivery_timeout_ms(input.pick(&[300_000, 500, 0]))
        .max_in_flight(input.pick(&[5, 2, 1]));
    Box::new(Writer::new(&config).unwrap())
}

fn reader(input: &mut Input<'_>) -> Box<dyn App> {
    let config = base_config(input.pick(&[80 << 10, 128 << 10, 640 << 10]))
        .offset_reset(input.pick(&[OffsetReset::Error, OffsetReset::Earliest, OffsetReset::Latest]))
        .isolation_level(input.pick(&[IsolationLevel::ReadCommitted, IsolationLevel::ReadUncommitted]))
        .partition_eof(input.flag())
        .fetch_min_bytes(input.pick(&[1, 100]));
    let (partitions, start) = (input.pick(&[4, 2, 1]), input.pick(&[Offset::Beginning, Offset::At(1)]));
    Box::new(Reader::new(&config, partitions, start).unwrap())
}

fn step(input: &mut Input<'_>, host: &mut Host<'_>, broker: &mut Broker) {
    match input.pick(&STEPS) {
        Step::Serve => host.serve(broker),
        Step::Act => host.act(input),
        Step::EditFields => {
            let (socket, count) = (input.byte(), 1 + input.byte() % 4);
            let edits: Vec<_> = (0..count).map(|_| (input.byte().into(), input.number())).collect();
            answer(host, broker, socket, &edits, |_| {});
        }
        Step::EditBytes => {
            let (socket, at, removed, added) = (input.byte(), input.short(), input.byte(), input.bytes());
            answer(host, broker, socket, &[], |body| {
                let start = usize::from(at) % (body.len() + 1);
                body.splice(start..body.len().min(start + usize::from(removed)), added.iter().copied());
            });
        }
        Step::ReplaceBody => {
            let (socket, given) = (input.byte(), input.bytes());
            answer(host, broker, socket, &[], |body| *body = given.to_vec());
        }
        Step::Refuse => {
            (broker.error, broker.listed) = (input.number() as i16, input.byte() % 4);
            answer(host, broker, input.byte(), &[], |_| {});
            (broker.error, broker.listed) = (0, 0);
        }
        Step::ChangeLog => {
            let attributes = input.pick(&[0, TRANSACTIONAL, TRANSACTIONAL | CONTROL]);
            broker.records = Records::Generated { attributes, form: input.byte() };
            (broker.end_offset, broker.listed) = (input.number(), input.byte());
        }
        Step::ChangeCluster => change_cluster(input, broker),
        Step::ChangeLink => change_link(input, host),
        Step::Sleep => match input.pick(&[0, 1, 100, 2_000, 20_000, 400_000]) {
            0 => host.sleep_until_deadline(),
            millis => host.sleep(millis),
        },
    }
}

/// Answers one socket's request. The length and the correlation id stay right whatever `change` does.
fn answer(
    host: &mut Host<'_>,
    broker: &mut Broker,
    socket: u8,
    edits: &[Edit],
    change: impl FnOnce(&mut Vec<u8>),
) {
    let Some(socket) = host.sockets.choose(socket) else { return };
    let Some(request) = socket.take_request() else { return };
    let whole = broker.answer(&request, &mut socket.session, edits);
    let mut body = whole.get(FRAME_HEAD_BYTES..).unwrap_or_default().to_vec();
    change(&mut body);
    socket.to_client.extend(frame(&request, &body));
    host.settle();
}

fn change_cluster(input: &mut Input<'_>, broker: &mut Broker) {
    match input.byte() % 6 {
        0 => broker.leader_epoch += 1,
        1 => broker.generation += 1,
        2 => broker.partitions = input.pick(&[0, 1, 2, 3, 6, 20, 70]),
        3 => broker.nodes = input.pick(&[0, 1, 2, 3, 6, 20]),
        4 => broker.host = "h".repeat(input.pick(&[0, 1, 253, 254, 3000])),
        _ => broker.versions[usize::from(input.byte()) % APIS.len()] = (input.byte() % 20).into(),
    }
}

fn change_link(input: &mut Input<'_>, host: &mut Host<'_>) {
    let (change, choice) = (input.byte() % 4, input.byte());
    match (change, host.sockets.choose(choice)) {
        (0, Some(socket)) => socket.is_ended = true,
        (1, Some(socket)) => socket.is_clogged ^= true,
        (2, _) => host.sockets.piece_bytes = Input(&[choice]).pick(&PIECES),
        _ => host.sockets.refuses ^= true,
    }
    host.settle();
}

pub fn seeds() -> Vec<Vec<u8>> {
    use Step::*;
    let serve = |count| vec![Serve as u8; count];
    let work = [Act as u8, 0, 0, 1, 20, 3, ChangeLog as u8, 0, 0, 60, 0];
    let mut troubles: Vec<Vec<u8>> = vec![
        vec![EditFields as u8, 0, 0, 6, 9],
        vec![EditBytes as u8, 0, 0, 20, 1, 0, 1, 0xff],
        vec![ReplaceBody as u8, 0, 0, 4, 0, 0, 0, 0],
        vec![ChangeLog as u8, 1, 0, 90, 100],
        vec![Act as u8, 5, 0, 0, 0, 0],
        vec![ChangeLink as u8, 0, 0, ChangeLink as u8, 2, 6],
    ];
    troubles.extend((0..9).map(|form| vec![ChangeLog as u8, 0, form, 90, 0]));
    let refuse = |code: u8, socket| [Refuse as u8, code + 2, 1, socket];
    let refusals = |code| [0, 1, 2, 3].map(|socket| refuse(code, socket)).concat();
    troubles.extend([1, 6, 10, 45, 46, 59, 87].map(refusals));
    troubles.extend([0, 1].map(|change| [&[ChangeCluster as u8, change][..], &refusals(6)].concat()));

    let mut seeds = Vec::new();
    for is_reader in [0, 1] {
        let seed = |age: u8, budget: u8, trouble: &[u8]| {
            let mut settings = [0; SETTING_BYTES];
            settings[0] = budget;
            let head = [&[age; APIS.len()][..], &[is_reader], &settings].concat();
            [&head[..], &serve(12), &work, trouble, &serve(10)].concat()
        };
        seeds.extend((0..15).map(|age| seed(age, age, &[])));
        seeds.extend(troubles.iter().map(|trouble| seed(0, 2, trouble)));
    }
    seeds
}
