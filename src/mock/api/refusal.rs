//! An error with a message, as the admin APIs give one for each item.

use std::collections::BTreeSet;

use kafka_protocol::protocol::StrBytes;

use super::text;
use crate::error::ErrorCode;

/// A message may quote a client's string, which alone can fill a field.
const MAX_MESSAGE_BYTES: usize = 1_000;

#[derive(Debug, Clone)]
pub(super) struct Refusal {
    pub code: ErrorCode,
    pub message: Option<StrBytes>,
}

impl Refusal {
    pub fn new(code: ErrorCode, message: &str) -> Self {
        Self { code, message: Some(text(&message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)])) }
    }

    /// INVALID_REQUEST.
    pub fn invalid(message: &str) -> Self {
        Self::new(ErrorCode::INVALID_REQUEST, message)
    }
}

impl From<ErrorCode> for Refusal {
    fn from(code: ErrorCode) -> Self {
        Self { code, message: None }
    }
}

impl From<Refusal> for ErrorCode {
    fn from(refusal: Refusal) -> Self {
        refusal.code
    }
}

pub(super) fn message_of<T>(result: &Result<T, Refusal>) -> Option<StrBytes> {
    result.as_ref().err()?.message.clone()
}

/// Keeps the first item of each key, and returns the keys that came again. Kafka refuses each of those once.
pub(super) fn repeated<T, K: Ord + Clone>(
    items: &mut std::vec::Vec<T>,
    key: impl Fn(&T) -> K,
) -> BTreeSet<K> {
    let mut seen = BTreeSet::new();
    let mut repeated = BTreeSet::new();
    items.retain(|item| {
        let is_first = seen.insert(key(item));
        if !is_first {
            repeated.insert(key(item));
        }
        is_first
    });
    repeated
}
