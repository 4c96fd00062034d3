//! Opening a spool: finding its ends after a clean exit, a crash or a power cut.
//!
//! It reads the state file and what was written since the last sync, however large the backlog is.

use std::io;

use super::disk::Name;
use super::disk_error;
use super::log::{Found, Log, SEGMENT_BYTES};
use super::state::{Mark, State};
use crate::config::MAX_SPOOL_BYTES;
use crate::error::{Error, SpoolError};

/// Returns the spool's state and whether it had to be rebuilt, and leaves `log` at its end. A spool that
/// is refused is not changed.
pub(super) fn open(log: &mut Log) -> Result<(State, bool), Error> {
    let loaded = State::load(&mut *log.disk).map_err(disk_error)??;
    let is_known = loaded.is_some();
    let mut state = loaded.unwrap_or_default();
    let segments = if is_known { None } else { log.disk.segments().map_err(disk_error)? };
    if let Some((first, last)) = segments {
        rebuild(log, &mut state, first.max(last.saturating_sub(MAX_SPOOL_BYTES / SEGMENT_BYTES - 1)), last)?;
    } else if !is_known && State::is_foreign(&mut *log.disk).map_err(disk_error)? {
        let advice = "the file called state is not a spool's: give spool.directory a folder of its own";
        return Err(Error::from(SpoolError::Disk).with_detail(advice));
    }
    // Records after the last sync were never reported durable. Those that are whole are kept, up to
    // the first that is torn.
    let synced_until = state.tail.position;
    // The end is not known yet, so the log may read as far as it likes.
    log.retract(Mark { position: u64::MAX, number: 0 });
    while let Found::Frame { frame, len } = check(log.find(state.tail.position))?
        && frame.number == state.tail.number
    {
        state.note_topic(frame.topic, frame.number);
        state.tail = Mark { position: state.tail.position + len, number: frame.number + 1 };
    }
    log.retract(state.tail);
    settle(log, &mut state, synced_until).map_err(disk_error)?;
    Ok((state, segments.is_some()))
}

fn check(found: io::Result<Found<'_>>) -> Result<Found<'_>, Error> {
    match found.map_err(disk_error)? {
        Found::TooLarge { len } => Err(SpoolError::RecordTooLarge { size_bytes: len }.into()),
        found => Ok(found),
    }
}

/// Takes every sound record in the files as waiting, since nothing says which were delivered.
fn rebuild(log: &mut Log, state: &mut State, first: u64, last: u64) -> Result<(), Error> {
    log.end.position = (last + 1) * SEGMENT_BYTES;
    state.oldest_segment = first;
    state.head.position = first * SEGMENT_BYTES;
    let (mut position, mut is_first) = (state.head.position, true);
    state.tail = state.head;
    while position < log.end.position {
        position += match check(log.find(position))? {
            Found::Frame { frame, len } if frame.number >= state.tail.number => {
                if core::mem::take(&mut is_first) {
                    state.head = Mark { position, number: frame.number };
                }
                state.note_topic(frame.topic, frame.number);
                state.tail = Mark { position: position + len, number: frame.number + 1 };
                len
            }
            Found::Frame { len, .. } | Found::Damage { len } | Found::TooLarge { len } => len,
        };
    }
    Ok(())
}

/// Cuts the torn tail, and makes what was found durable.
fn settle(log: &mut Log, state: &mut State, synced_until: u64) -> io::Result<()> {
    let last = state.tail.position / SEGMENT_BYTES;
    // Leftovers could pass for records later. A power cut may have kept a file and lost the one before it,
    // among those that were not synced: a buffer's worth, and `spool.sync.bytes`, which is a file at most.
    let unsynced_segments = (log.buffer_bytes() as u64).div_ceil(SEGMENT_BYTES) + 2;
    for index in last + 1.. {
        if !log.disk.remove(Name::Segment(index))? && index > last + unsynced_segments {
            break;
        }
    }
    log.disk.truncate(Name::Segment(last), state.tail.position % SEGMENT_BYTES)?;
    for index in state.oldest_segment..state.head.position / SEGMENT_BYTES {
        log.disk.remove(Name::Segment(index))?;
    }
    state.oldest_segment = state.head.position / SEGMENT_BYTES;
    log.sync(synced_until)?;
    log.disk.sync(Name::Segment(last))?;
    // Both slots, so that later syncs need no new disk space.
    state.store(&mut *log.disk)?;
    state.store(&mut *log.disk)
}
