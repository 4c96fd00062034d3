//! What the processors say of their transactions, held against what the logs and the group show.

use std::collections::BTreeSet;

use pollka::mock::Cluster;

use super::{COPIES, GROUP, INPUT, RESULTS};
use crate::markers::{Fate, Markers};

/// What a result is made from, and by which attempt. Its record's value starts with this.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Origin {
    pub attempt: usize,
    pub partition: usize,
    pub offset: usize,
}

impl Origin {
    pub fn encode(self, padding_bytes: usize) -> Vec<u8> {
        let mut value =
            [self.attempt, self.partition, self.offset].map(|n| (n as u32).to_be_bytes()).concat();
        value.resize(value.len() + padding_bytes, b'.');
        value
    }

    pub fn decode(value: &[u8]) -> Self {
        let field = |index: usize| u32::from_be_bytes(value.as_chunks().0[index]) as usize;
        Self { attempt: field(0), partition: field(1), offset: field(2) }
    }
}

/// What the application knows of a transaction.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Claim {
    /// It has not asked for a commit.
    Open,
    /// It has, and has no answer or was told that the outcome is unknown.
    InDoubt,
    /// It has, after another process had taken its id over.
    Zombie,
    Committed,
    /// It was told that the commit had failed.
    Failed,
}

#[derive(Debug)]
pub struct Attempt {
    pub claim: Claim,
    pub produced: usize,
    pub committed: usize,
}

#[derive(Default)]
pub struct Ledger {
    pub attempts: Vec<Attempt>,
    /// For each input partition, how many of its records have a committed result, and how many a committed copy.
    done: Vec<[usize; 2]>,
    markers: Markers,
    pub aborted_records: usize,
}

impl Ledger {
    pub fn new(partitions: usize) -> Self {
        Self { done: vec![[0; 2]; partitions], ..Self::default() }
    }

    pub fn begin(&mut self) -> usize {
        self.attempts.push(Attempt { claim: Claim::Open, produced: 0, committed: 0 });
        self.attempts.len() - 1
    }

    pub fn claim(&mut self, id: usize, claim: Claim) {
        log::debug!("attempt {id}: {claim:?}");
        let attempt = &mut self.attempts[id];
        let is_empty = attempt.produced == 0;
        assert!(
            claim != Claim::Committed || attempt.claim != Claim::Zombie || is_empty,
            "a zombie was told that attempt {id} was committed"
        );
        assert!(
            claim != Claim::Failed || attempt.committed == 0,
            "attempt {id} was committed, and is said to have failed"
        );
        attempt.claim = claim;
    }

    /// How many inputs have a committed result.
    pub fn results(&self) -> usize {
        self.done.iter().map(|[results, _]| results).sum()
    }

    /// Checks whatever has been committed since the last call.
    pub fn audit(&mut self, cluster: &mut Cluster) {
        let mut ended = BTreeSet::new();
        for (kind, topic) in [RESULTS, COPIES].into_iter().enumerate() {
            self.markers.follow(cluster, topic, |fate, value| {
                self.aborted_records += usize::from(fate == Fate::Aborted);
                if fate != Fate::Committed {
                    return;
                }
                let origin = Origin::decode(value);
                let attempt = &mut self.attempts[origin.attempt];
                match attempt.claim {
                    Claim::InDoubt | Claim::Committed => {}
                    Claim::Open => {
                        panic!("{origin:?} was committed, and its application never asked for that")
                    }
                    Claim::Zombie => panic!("{origin:?} was committed by a zombie"),
                    Claim::Failed => panic!("{origin:?} was committed, and is said to have failed"),
                }
                let next = &mut self.done[origin.partition][kind];
                assert_eq!(origin.offset, *next, "{origin:?} is repeated or out of order in {topic}");
                *next += 1;
                attempt.committed += 1;
                ended.insert(origin.attempt);
            });
        }
        for id in ended {
            let attempt = &self.attempts[id];
            assert_eq!(attempt.committed, attempt.produced, "only part of attempt {id} was committed");
        }
        // The mock writes all of a transaction's markers at once.
        for (partition, &done) in self.done.iter().enumerate() {
            let offset = cluster.group(GROUP).committed(INPUT, partition as i32).unwrap_or(0) as usize;
            assert_eq!(
                done, [offset; 2],
                "the results of partition {partition} and its offset have come apart"
            );
        }
    }

    /// Once no marker is left to come.
    pub fn check_claims(&self) {
        for (id, attempt) in self.attempts.iter().enumerate() {
            let is_lost = attempt.claim == Claim::Committed && attempt.committed != attempt.produced;
            assert!(!is_lost, "attempt {id} is said to have been committed, and was not");
        }
    }
}
