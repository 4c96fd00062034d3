//! Ctrl-C, SIGTERM and SIGHUP: the first asks the command to finish what it holds, and the second ends it.

use std::io::{self, PipeReader};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use pollka::Watch;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::output;

/// Signals this close together are one request: `timeout` sends its own to the process and then to the group.
const ECHO: Duration = Duration::from_millis(200);

/// The longest sleep after a signal, so that no loop needs to know whether it has seen it yet.
pub const RECHECK_MS: u32 = 50;

static CAUGHT: OnceLock<Caught> = OnceLock::new();

struct Caught {
    /// The signal's number, or 0.
    signal: Arc<AtomicUsize>,
    /// Readable from the first signal on, for a wait that began just after it.
    alarm: PipeReader,
}

/// Call it once there is something to lose. Until then a signal ends the process.
pub fn catch() -> Result<()> {
    install().context("cannot handle signals")
}

/// The same, and the process ends this long after the signal, wherever it is stuck.
pub fn catch_for(grace: Duration) -> Result<()> {
    catch()?;
    thread::Builder::new().spawn(move || {
        // Nothing is ever written to it: it ends at the first signal.
        if let Some(mut alarm) = alarm() {
            io::copy(&mut alarm, &mut io::sink())?;
        }
        thread::sleep(grace);
        emulate_default_handler(signal() as i32)
    })?;
    Ok(())
}

fn install() -> io::Result<()> {
    let (signal, (alarm, bell)) = (Arc::default(), io::pipe()?);
    let mut signals = Signals::new([0; 0])?;
    for number in [SIGINT, SIGTERM].into_iter().chain(is_hangup_fatal().then_some(SIGHUP)) {
        // Set in the handler, so that it is seen before the end of an input whose writer got the same signal.
        flag::register_usize(number, Arc::clone(&signal), number as usize)?;
        signals.add_signal(number)?;
    }
    CAUGHT.get_or_init(|| Caught { signal, alarm });
    // A thread, so that the second signal works wherever the command is stuck.
    thread::Builder::new().spawn(move || {
        signals.forever().next();
        drop(bell);
        thread::sleep(ECHO);
        signals.pending().for_each(drop);
        signals.forever().try_for_each(emulate_default_handler)
    })?;
    Ok(())
}

/// False under `nohup`, which a handler would undo. Only Linux tells without `unsafe`.
fn is_hangup_fatal() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) == 0)
}

#[inline]
fn signal() -> usize {
    CAUGHT.get().map_or(0, |caught| caught.signal.load(Ordering::Relaxed))
}

#[inline]
pub fn has_come() -> bool {
    signal() != 0
}

/// What becomes readable at the first signal, unless that has come.
pub fn alarm() -> Option<&'static PipeReader> {
    CAUGHT.get().filter(|_| !has_come()).map(|caught| &caught.alarm)
}

/// Sleeps until `client` has work, `other` is ready or a signal comes. True if `other` is ready.
pub fn wait(other: Option<Watch<'_>>, client: Watch<'_>, wait_ms: u32) -> Result<bool> {
    let alarm = alarm().map(Watch::readable);
    let wait_ms = if alarm.is_some() { wait_ms } else { wait_ms.min(RECHECK_MS) };
    Ok(pollka::wait([other, Some(client), alarm], wait_ms)?[0])
}

/// Ends the process by the signal that stopped a command, unless there is an error to tell.
///
/// A script then stops too, and `produce FILE && rm FILE` does not take a part for the whole.
pub fn pass_on(result: Result<()>) -> Result<()> {
    if has_come() && result.as_ref().err().is_none_or(output::is_closed) {
        emulate_default_handler(signal() as i32)?;
    }
    result
}
