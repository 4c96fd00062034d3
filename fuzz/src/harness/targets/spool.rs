//! A spool's files with any contents, opened and drained by a producer that has no brokers.
//!
//! The input is which checksums to correct, the start of each state slot, three logs, and a log of format 1
//! with its place. A record that is read back fails after a millisecond, which drains it as a delivery would.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crc32c::{crc32c, crc32c_append};
use pollka::{Compression, Config, ErrorKind, Event, Header, Producer, Record, SpoolError, SpoolStatus};

use super::super::heap::{self, charged};
use super::super::input::Input;

const BUDGET_BYTES: usize = 128 << 10;
const SEGMENT_BYTES: u64 = 1 << 20;
const SLOT_BYTES: usize = 4096;
/// The journal, the refused records and the first topic.
const LOGS: [u64; 3] = [0, 1, 2];
const OLD_STATE: &[u8] = include_bytes!("../../../../tests/spool/format-1/state");
const OLD_LOG: &[u8] = include_bytes!("../../../../tests/spool/format-1/000000000000.spool");
const OLD_TAIL_NUMBER_AT: usize = 48;
const HEAD_BYTES: usize = 14;
const STARTS: [u64; 4] = [0, 0, SEGMENT_BYTES - 100, 5 * SEGMENT_BYTES];
/// A state may claim a terabyte. Searching that for records takes many turns, and is not a hang.
const DRAINED_BYTES: u64 = 8 * SEGMENT_BYTES;
const PATIENCE: Duration = Duration::from_secs(20);

pub fn run(input: &[u8]) -> usize {
    let folder = Folder::new();
    folder.fill(&mut Input(input));
    let read = SpoolStatus::read(&folder.0).and(SpoolStatus::read_topics(&folder.0));
    if let Err(error) = read.and(SpoolStatus::read_refused(&folder.0, |_| {})) {
        assert!(matches!(error.kind(), ErrorKind::Spool(_)), "{error}");
    }
    heap::begin();
    let config = folder.config();
    let drained = charged(|| Producer::new(config)).and_then(drain);
    heap::assert_within(BUDGET_BYTES);
    match drained {
        Ok((reports, true)) => {
            let reopened = Producer::new(folder.config()).expect("a drained spool should open");
            assert_eq!(reopened.queued_records(), 0, "reported records came back");
            reports
        }
        Ok((reports, false)) => reports,
        Err(error) => {
            assert!(
                matches!(
                    error.kind(),
                    ErrorKind::Spool(_) | ErrorKind::BudgetTooSmall { .. } | ErrorKind::Produce(_)
                ),
                "{error}"
            );
            0
        }
    }
}

/// Returns how many records were reported, and whether that was all.
fn drain(mut producer: Producer) -> Result<(usize, bool), pollka::Error> {
    let (start, mut reports) = (Instant::now(), 0);
    charged(|| producer.retry_refused(|record| record.token % 2 == 0))?;
    loop {
        let status = producer.spool().unwrap();
        if (status.waiting_bytes, status.waiting_records) == (0, 0) {
            return charged(|| producer.close(0, |_| reports += 1)).map(|()| (reports, true));
        }
        reports += charged(|| producer.poll(2, |_| {}))?;
        // These wait for a run with another budget, or for the application to discard them.
        let is_held = |event| match event {
            Event::Error(error) => !matches!(
                error.kind(),
                ErrorKind::Spool(SpoolError::Damaged { .. } | SpoolError::StateLost)
                    | ErrorKind::WrongClock
                    | ErrorKind::NoBrokers
            ),
            _ => false,
        };
        if status.waiting_bytes > DRAINED_BYTES
            || charged(|| std::iter::from_fn(|| producer.next_event()).any(is_held))
        {
            return Ok((reports, false));
        }
        let is_stuck = start.elapsed() > PATIENCE && producer.spool() == Some(status);
        assert!(!is_stuck, "the spool never drains: {status:?}");
    }
}

/// In memory, where a sync costs nothing.
struct Folder(PathBuf);

impl Folder {
    fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let path =
            format!("/dev/shm/pollka-fuzz-{}-{}", process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        fs::create_dir(&path).unwrap();
        Self(path.into())
    }

    fn config(&self) -> Config {
        let config =
            Config::new("").memory(BUDGET_BYTES).lazy_memory(true).linger_ms(0).delivery_timeout_ms(1);
        config.spool_directory(self.0.to_str().unwrap()).spool_max_bytes(4 * SEGMENT_BYTES)
    }

    fn segment(&self, position: u64) -> PathBuf {
        self.0.join(format!("{:012}.spool", position / SEGMENT_BYTES))
    }

    fn fill(&self, input: &mut Input<'_>) {
        let (seals_state, seals_frames, mut position) = (input.flag(), input.flag(), input.pick(&STARTS));
        let slots = [input.bytes(), input.bytes()].map(|start| slot(start, seals_state));
        fs::write(self.0.join("state"), slots.concat()).unwrap();
        for log in LOGS {
            let mut stream = input.bytes().to_vec();
            if seals_frames {
                (0..stream.len()).rev().for_each(|at| _ = seal_chunk(&mut stream[at..], log, at as u64));
            }
            if !stream.is_empty() {
                fs::write(self.0.join(format!("{log}-0.spool")), stream).unwrap();
            }
        }
        let mut stream = input.0.to_vec();
        if seals_frames {
            (0..stream.len()).rev().for_each(|at| _ = seal(&mut stream[at..], position + at as u64));
        }
        let room = (SEGMENT_BYTES - position % SEGMENT_BYTES) as usize;
        for piece in <[_; 2]>::from(stream.split_at(room.min(stream.len())))
            .into_iter()
            .filter(|piece| !piece.is_empty())
        {
            File::create(self.segment(position))
                .unwrap()
                .write_all_at(piece, position % SEGMENT_BYTES)
                .unwrap();
            position += piece.len() as u64;
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

fn slot(start: &[u8], is_sealed: bool) -> Vec<u8> {
    let mut slot = start.to_vec();
    slot.resize(SLOT_BYTES, 0);
    if is_sealed {
        let (body, crc) = slot.split_at_mut(SLOT_BYTES - 4);
        crc.copy_from_slice(&crc32c(body).to_le_bytes());
    }
    slot
}

/// Corrects the checksums of the chunk that starts `bytes`, if one does.
fn seal_chunk(bytes: &mut [u8], log: u64, position: u64) -> Option<()> {
    let mut rest = bytes.strip_prefix(&[0xf5, 2])?.get(1..)?;
    let mut numbers = [0; 7];
    for number in &mut numbers {
        let len = rest.iter().take(10).position(|&byte| byte < 0x80)? + 1;
        *number =
            rest.split_off(..len)?.iter().rfold(0, |number, &byte| number << 7 | usize::from(byte & 0x7f));
    }
    for _ in 0..2 {
        rest = rest.get(1 + usize::from(*rest.first()?)..)?;
    }
    let (head, rest) = bytes.split_at_mut(bytes.len() - rest.len());
    let (crc, rest) = rest.split_first_chunk_mut()?;
    *crc = crc32c(&[&log.to_le_bytes(), &position.to_le_bytes(), &*head].concat()).to_le_bytes();
    let (body, rest) = rest.split_at_mut_checked(numbers[4])?;
    *rest.first_chunk_mut()? = crc32c(body).to_le_bytes();
    Some(())
}

/// Corrects the checksums of the frame of format 1 that starts `bytes`, if one does.
fn seal(bytes: &mut [u8], position: u64) -> Option<()> {
    let (head, rest) =
        bytes.split_first_chunk_mut::<HEAD_BYTES>().filter(|(head, _)| head[..2] == [0xf5, 1])?;
    let crc = crc32c_append(crc32c(&position.to_le_bytes()), &head[..6]);
    head[6..10].copy_from_slice(&crc.to_le_bytes());
    let body = rest.get(..u32::from_le_bytes(*head[2..].first_chunk()?) as usize)?;
    head[10..].copy_from_slice(&crc32c_append(crc, body).to_le_bytes());
    Some(())
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

/// The start of both slots.
fn slots(state: &[u8], len: usize) -> Vec<u8> {
    state.chunks(SLOT_BYTES).flat_map(|slot| sized(&slot[..len])).collect()
}

/// The state and the logs of a spool with records in its journal and, by `codec`, in a topic's log.
fn written(codec: Compression) -> (Vec<u8>, Vec<u8>) {
    let folder = Folder::new();
    let config = folder.config().memory(2 << 20).max_record_bytes(1_024).compression(codec);
    let mut producer = Producer::new(config).unwrap();
    let topics = ["readings", "alarms"].map(|name| producer.topic(name).unwrap());
    let headers = [Header { name: b"unit", value: Some(b"bar") }];
    for token in 0..20 {
        let topic = topics[usize::from(token > 17)];
        let record = Record::to(topic).value(&b"01234567890123456789"[token..]).token(token as u64);
        let record = if token % 2 == 0 {
            record.key("pump").headers(&headers)
        } else {
            record.partition(1).timestamp_ms(1)
        };
        // A sync that finds the journal full moves the buffer to the log, and so empties it.
        producer.produce(record).unwrap();
        producer.sync().unwrap();
    }
    let logs = LOGS.map(|log| fs::read(folder.0.join(format!("{log}-0.spool"))).unwrap_or_default());
    let journal = fs::read_dir(&folder.0)
        .unwrap()
        .flatten()
        .find(|file| file.file_name().as_encoded_bytes()[0] == b'0');
    let journal = fs::read(journal.unwrap().path()).unwrap();
    let streams = [sized(&journal), sized(&logs[1]), sized(&logs[2])].concat();
    (slots(&fs::read(folder.0.join("state")).unwrap(), 200), streams)
}

/// An input with no state, and a log that has an empty record for each of `numbers`.
pub fn with_records_numbered(numbers: &[u64]) -> Vec<u8> {
    // No flags, a token and a time of 0, and three bytes that say: no key, no value and no headers.
    const ENTRY: [u8; 7] = [0, 0, 0, 3, 1, 1, 0];
    let mut log = Vec::new();
    for &number in numbers {
        log.extend([0xf5, 2, 0, LOGS[2] as u8]);
        log.extend((0..7).map(|place| (number >> (7 * place)) as u8 | 0x80).chain([0]));
        log.extend([1, ENTRY.len() as u8, ENTRY.len() as u8, 0, 0, 1, b't', 0]);
        log.extend([&[0; 4][..], &ENTRY, &[0; 4]].concat());
    }
    [&[0, 1, 0][..], &[0; 2 * 4], &sized(&log)].concat()
}

/// Real spools' files: as they were written, and with the state lost and the records anywhere.
pub fn seeds() -> Vec<Vec<u8>> {
    let choices = [[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 0, 0], [0, 1, 2], [0, 1, 3]];
    let old_logs = [&[0; 2 * LOGS.len()], OLD_LOG].concat();
    // A state that counts 65,536 more records than it has bytes for.
    let mut inflated = slots(OLD_STATE, 136);
    inflated.chunks_mut(2 + 136).for_each(|slot| slot[2 + OLD_TAIL_NUMBER_AT + 2] = 1);
    let mut seeds = vec![[&choices[0][..], &inflated, &old_logs].concat()];
    seeds.push(with_records_numbered(&[0, 1, 1 << 33]));
    seeds.extend(choices.map(|choices| [&choices[..], &slots(OLD_STATE, 136), &old_logs].concat()));
    for (slots, logs) in [Compression::None, Compression::Lz4, Compression::Snappy].map(written) {
        seeds.extend([[1, 0, 0], [1, 1, 0], [0, 1, 0]].map(|choices| [&choices[..], &slots, &logs].concat()));
    }
    seeds
}
