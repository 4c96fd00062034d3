//! Waiting for the database to take rows. Meanwhile the consumer keeps its place in the group, and gives
//! up no partition.

use anyhow::Result;
use pollka::Consumer;

use crate::pipe::Pipe;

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

fn wait(pipe: &Pipe, consumer: &mut Consumer) -> Result<()> {
    pipe.wait(consumer.watch_io(), None, pipe.recheck_ms())?;
    Ok(consumer.poll_io(0)?)
}
