//! Checks that turn a wrong start into an error, where the library would wait for things to mend.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use pollka::{Consumer, Error, ErrorCode, ErrorKind, LoginError, Producer, TopicInfo};

use crate::command::args::Client;

/// How often a late start is looked at again.
const RECHECK_MS: u32 = 250;

/// Fails if the broker could not describe the topic.
pub fn check_topic(TopicInfo { name, error, .. }: &TopicInfo) -> Result<()> {
    match *error {
        Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => bail!("topic {name}: {}", ErrorKind::UnknownTopic),
        Some(code) => bail!("topic {name}: {code}"),
        None => Ok(()),
    }
}

/// The partition that `-p` names, unless it is -1.
pub fn chosen_partition(topic: &str, partition: i32, count: u32) -> Result<Option<i32>> {
    let Ok(index) = u32::try_from(partition) else { return Ok(None) };
    ensure!(index < count, "topic {topic} partition {partition}: {}", ErrorKind::UnknownPartition { count });
    Ok(Some(partition))
}

/// Runs `wait` with the timeout of `-m`. Unless the user gave that, it runs it again for as long as nothing
/// has failed and bytes are arriving, since a slow link is no outage.
pub fn patiently<C: Receiver, T>(
    client: &Client,
    receiver: &mut C,
    mut wait: impl FnMut(&mut C, u32) -> Result<T, Error>,
) -> Result<T, Error> {
    loop {
        let received_bytes = receiver.received_bytes();
        let result = wait(receiver, client.timeout_ms);
        let is_slow = result.as_ref().is_err_and(|error| match error.kind() {
            ErrorKind::NoAnswer => receiver.received_bytes() > received_bytes,
            // That wait ends by itself, with the reason if it fails.
            kind => kind == ErrorKind::Login(LoginError::Waiting),
        });
        if !is_slow || client.has_own_timeout() {
            return result;
        }
    }
}

/// A client that counts what has arrived.
pub trait Receiver {
    fn received_bytes(&self) -> u64;
}

impl Receiver for Consumer {
    fn received_bytes(&self) -> u64 {
        self.stats().bytes_received
    }
}

impl Receiver for Producer {
    fn received_bytes(&self) -> u64 {
        self.stats().bytes_received
    }
}

/// Limits the wait for a first answer from a partition's leader. The bootstrap broker may answer
/// and yet advertise addresses that lead nowhere. Later outages are ridden out.
pub struct FirstContact {
    timeout: Duration,
    state: State,
}

enum State {
    NotNeededYet,
    DueAt(Instant),
    Made,
}

impl FirstContact {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, state: State::NotNeededYet }
    }

    pub fn made(&mut self) {
        self.state = State::Made;
    }

    /// Returns how long the caller may sleep, or the client's obstacle if a leader stayed out of reach.
    pub fn check(&mut self, obstacle: impl FnOnce() -> Option<Error>) -> Result<u32, Error> {
        if let State::Made = self.state {
            return Ok(u32::MAX);
        }
        let Some(obstacle) = obstacle() else { return Ok(u32::MAX) };
        let now = Instant::now();
        match (&self.state, obstacle.kind()) {
            (State::NotNeededYet, _) | (_, ErrorKind::Login(LoginError::Waiting)) => {
                self.state = State::DueAt(now + self.timeout);
            }
            (
                &State::DueAt(due),
                ErrorKind::Link(_) | ErrorKind::Tls(_) | ErrorKind::Login(_) | ErrorKind::NoLeader,
            ) if now >= due => {
                return Err(obstacle.after_timeout());
            }
            _ => {}
        }
        Ok(RECHECK_MS)
    }

    /// The same as [`check`](Self::check). A leader with nothing to send has answered too.
    pub fn check_consumer(&mut self, consumer: &Consumer) -> Result<u32, Error> {
        if !matches!(self.state, State::Made)
            && consumer.assignment().any(|(topic, partition)| consumer.lag(topic, partition).is_some())
        {
            self.made();
        }
        self.check(|| consumer.obstacle())
    }
}
