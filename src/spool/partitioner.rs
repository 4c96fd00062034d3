//! A custom partitioner is promised the application's token, but in the queue a record has its ticket's.

use std::sync::{Arc, Mutex, PoisonError};
use std::vec;
use std::vec::Vec;

use crate::producer::{Partitioner, Producer};

/// The application's token for each ticket, in a ring that the partitioner shares.
#[derive(Clone)]
pub(super) struct OwnTokens(Arc<Mutex<Vec<u64>>>);

impl OwnTokens {
    /// What they take beside each ticket.
    pub fn cost_bytes(partitioner: &Partitioner) -> usize {
        if matches!(partitioner, Partitioner::Custom(_)) { size_of::<u64>() } else { 0 }
    }

    /// Goes in front of the producer's partitioner, if that is one that looks at tokens.
    pub fn install(producer: &mut Producer, tickets: usize) -> Option<Self> {
        let partitioner @ Partitioner::Custom(_) = producer.partitioner_mut() else { return None };
        let tokens = Self(Arc::new(Mutex::new(vec![0; tickets])));
        let (custom, shared) = (partitioner.clone(), tokens.clone());
        *partitioner = Partitioner::custom(move |topic, key, count, ticket| {
            custom.partition(topic, key, count, shared.with(ticket, |token| *token))
        });
        Some(tokens)
    }

    pub fn note(&self, ticket: u64, token: u64) {
        self.with(ticket, |slot| *slot = token);
    }

    fn with<T>(&self, ticket: u64, act: impl FnOnce(&mut u64) -> T) -> T {
        let mut ring = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let index = ticket % ring.len() as u64;
        act(&mut ring[index as usize])
    }
}
