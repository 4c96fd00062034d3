//! A spool's files with any contents, opened and drained by a producer that has no brokers.
//!
//! The input is which checksums to correct, where the records lie, the start of each state slot, and the
//! records. A record that is read back fails after a millisecond, which drains it as a delivery would.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crc32c::{crc32c, crc32c_append};
use pollka::{Config, ErrorKind, Header, Producer, Record, SpoolStatus};

use super::super::heap::{self, charged};
use super::super::input::Input;

const BUDGET_BYTES: usize = 128 << 10;
const SEGMENT_BYTES: u64 = 1 << 20;
const SLOT_BYTES: usize = 4096;
const TAIL_NUMBER_AT: usize = 48;
const HEAD_BYTES: usize = 14;
const STARTS: [u64; 4] = [0, 0, SEGMENT_BYTES - 100, 5 * SEGMENT_BYTES];
/// A state may claim a terabyte. Searching that for records takes many turns, and is not a hang.
const DRAINED_BYTES: u64 = 8 * SEGMENT_BYTES;
const PATIENCE: Duration = Duration::from_secs(20);

pub fn run(input: &[u8]) -> usize {
    let folder = Folder::new();
    folder.fill(&mut Input(input));
    if let Err(error) = SpoolStatus::read(&folder.0) {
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
            assert!(matches!(error.kind(), ErrorKind::Spool(_) | ErrorKind::TableFull { .. }), "{error}");
            0
        }
    }
}

/// Returns how many records were reported, and whether that was all.
fn drain(mut producer: Producer) -> Result<(usize, bool), pollka::Error> {
    let (start, mut reports) = (Instant::now(), 0);
    loop {
        let status = producer.spool().unwrap();
        if (status.waiting_bytes, status.waiting_records) == (0, 0) {
            return charged(|| producer.close(0, |_| reports += 1)).map(|()| (reports, true));
        }
        reports += charged(|| producer.poll(2, |_| {}))?;
        if status.waiting_bytes > DRAINED_BYTES {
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

/// Corrects the checksums of the frame that starts `bytes`, if one does.
fn seal(bytes: &mut [u8], position: u64) -> Option<()> {
    let (head, rest) =
        bytes.split_first_chunk_mut::<HEAD_BYTES>().filter(|(head, _)| head[..2] == [0xf5, 1])?;
    let crc = crc32c_append(crc32c(&position.to_le_bytes()), &head[..6]);
    head[6..10].copy_from_slice(&crc.to_le_bytes());
    let body = rest.get(..u32::from_le_bytes(*head[2..].first_chunk()?) as usize)?;
    head[10..].copy_from_slice(&crc32c_append(crc, body).to_le_bytes());
    Some(())
}

/// A real spool's files: as they were written, and with the state lost and the records anywhere.
pub fn seeds() -> Vec<Vec<u8>> {
    let folder = Folder::new();
    let mut producer = Producer::new(folder.config()).unwrap();
    let topics = ["readings", "alarms"].map(|name| producer.topic(name).unwrap());
    let headers = [Header { name: b"unit", value: Some(b"bar") }];
    for token in 0..8 {
        let record = Record::to(topics[token / 3 % 2]).value(&b"0123456789"[token..]).timestamp_ms(1_000);
        let record = if token % 2 == 0 { record.key("pump").headers(&headers) } else { record.partition(1) };
        producer.produce(record.token(token as u64)).unwrap();
        if token % 4 == 3 {
            producer.sync().unwrap();
        }
    }
    let (state, stream) = (fs::read(folder.0.join("state")).unwrap(), fs::read(folder.segment(0)).unwrap());
    // Every field, and the start of the bitmap.
    let slots: Vec<u8> =
        state.chunks(SLOT_BYTES).flat_map(|slot| [&[0, 136], &slot[..136]].concat()).collect();
    let choices = [[1, 0, 0], [1, 1, 0], [1, 1, 1], [0, 0, 0], [0, 1, 2], [0, 1, 3]];
    // A state that counts 65,536 more records than it has bytes for.
    let mut inflated = slots.clone();
    inflated.chunks_mut(2 + 136).for_each(|slot| slot[2 + TAIL_NUMBER_AT + 2] = 1);
    let cases = choices.into_iter().map(|choices| (choices, &slots)).chain([(choices[0], &inflated)]);
    cases.map(|(choices, slots)| [&choices[..], slots, &stream].concat()).collect()
}
