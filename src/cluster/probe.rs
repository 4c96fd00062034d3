//! Finding out whether the cluster can be reached, for a client that has nothing to send.

use super::Cluster;
use crate::error::Error;
use crate::time::Instant;

#[derive(Debug, Default)]
pub(super) enum Probe {
    #[default]
    None,
    Running {
        since: Instant,
        until: Instant,
        /// Whether a request has gone out since. The answer to an earlier one proves less.
        has_asked: bool,
    },
    Ended(Result<u32, Error>),
}

impl Cluster {
    pub fn start_probe(&mut self, timeout_ms: u32, now: Instant) {
        self.probe = Probe::Running { since: now, until: now + timeout_ms, has_asked: false };
        self.shared.wake_by(Instant::PAST);
    }

    pub fn take_probe(&mut self) -> Option<Result<u32, Error>> {
        match core::mem::take(&mut self.probe) {
            Probe::Ended(result) => Some(result),
            other => {
                self.probe = other;
                None
            }
        }
    }

    /// Whether the probe needs a metadata request. It stops needing one at its timeout, so an idle client
    /// that has no link goes back to sleep.
    pub(super) fn is_probe_due(&mut self, now: Instant) -> bool {
        let Probe::Running { until, has_asked, .. } = self.probe else { return false };
        if now >= until {
            self.end_probe(Err(self.obstacle().after_timeout()));
            return false;
        }
        self.shared.wake_by(until);
        !has_asked
    }

    pub(super) fn is_probing(&self) -> bool {
        !matches!(self.probe, Probe::None)
    }

    pub(super) fn note_probe_sent(&mut self) {
        if let Probe::Running { has_asked, .. } = &mut self.probe {
            *has_asked = true;
        }
    }

    pub(super) fn note_probe_answer(&mut self, is_answered: bool, now: Instant) {
        match &mut self.probe {
            Probe::Running { since, has_asked: true, .. } if is_answered => {
                let elapsed_ms = now.millis_since(*since) as u32;
                self.end_probe(Ok(elapsed_ms));
            }
            Probe::Running { has_asked, .. } => *has_asked = false,
            _ => {}
        }
    }

    fn end_probe(&mut self, result: Result<u32, Error>) {
        match &result {
            Ok(elapsed_ms) => log::debug!("the probe was answered in {elapsed_ms} ms"),
            Err(error) => log::debug!("the probe has failed: {error}"),
        }
        self.probe = Probe::Ended(result);
        self.shared.status.needs_attention = true;
    }
}
