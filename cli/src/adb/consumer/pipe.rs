//! Waiting for the database to take rows. Meanwhile the consumer keeps its place in the group, and gives
//! up no partition.

use anyhow::Result;
use pollka::Consumer;

use super::check_signals;
use crate::pipe::Pipe;
use crate::signals;

/// How often the time limits are looked at.
const TICK_MS: u32 = 100;

/// Returns once every row is written.
pub fn flush(pipe: &mut Pipe, consumer: &mut Consumer) -> Result<()> {
    loop {
        pipe.write_up_to(pipe.end())?;
        if !pipe.has_unwritten() {
            return Ok(());
        }
        wait(pipe, consumer)?;
    }
}

/// Returns once the reader has taken every row, and is still there.
pub fn drain(pipe: &mut Pipe, consumer: &mut Consumer) -> Result<()> {
    flush(pipe, consumer)?;
    loop {
        pipe.look()?;
        if pipe.taken() == pipe.end() {
            return Ok(pipe.wait(consumer.watch_io(), None, 0)?);
        }
        wait(pipe, consumer)?;
    }
}

/// Sleeps until the consumer or the reader has done something, and does the consumer's I/O.
pub fn wait_for_batches(pipe: &Pipe, consumer: &mut Consumer) -> Result<()> {
    pipe.wait(consumer.watch(), signals::alarm(), TICK_MS)?;
    check_signals()?;
    Ok(consumer.poll_io(0)?)
}

fn wait(pipe: &Pipe, consumer: &mut Consumer) -> Result<()> {
    check_signals()?;
    pipe.wait(consumer.watch_io(), signals::alarm(), pipe.recheck_ms().min(TICK_MS))?;
    Ok(consumer.poll_io(0)?)
}
