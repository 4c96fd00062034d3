//! Which records are in the producer's queue, and which are done ahead of an older one.

use alloc::vec::Vec;
use core::ops::Range;

use crate::table::search_near;

const WORD_RECORDS: u64 = 64;
const INDEX_BITS: u32 = 48;

/// Sixty-four consecutive records of one backlog.
#[derive(Debug, Clone, Copy)]
pub(super) struct Word {
    /// The backlog's place in its table, then the first record's number divided by 64.
    key: u64,
    done: u64,
    queued: u64,
}

/// The words that have any bit set, in order of their keys.
pub(super) struct Progress {
    words: Vec<Word>,
    /// The rest of the table is kept so that each backlog can always send its oldest record.
    shared: usize,
    /// The word that was used last, near which the next usually is.
    hint: usize,
}

fn key(backlog: usize, number: u64) -> u64 {
    (backlog as u64) << INDEX_BITS | (number / WORD_RECORDS)
}

fn bit(number: u64) -> u64 {
    1 << (number % WORD_RECORDS)
}

/// The bits of `numbers` in the word that starts at `first`.
fn mask(first: u64, numbers: &Range<u64>) -> u64 {
    let below = |number: u64| !u64::MAX.unbounded_shl(number.saturating_sub(first).min(WORD_RECORDS) as u32);
    below(numbers.end) & !below(numbers.start)
}

impl Progress {
    pub fn new(words: Vec<Word>, backlogs: usize) -> Self {
        Self { shared: words.capacity().saturating_sub(backlogs), words, hint: 0 }
    }

    #[inline]
    fn find(&mut self, key: u64) -> Result<usize, usize> {
        // A backlog's words mostly have no gaps.
        let distance = |word: &Word| key.wrapping_sub(word.key) as usize;
        search_near(&self.words, &mut self.hint, key, |word| word.key, distance)
    }

    fn of(&self, backlog: usize) -> Range<usize> {
        let start_of = |backlog: usize| self.words.partition_point(|word| word.key < key(backlog, 0));
        start_of(backlog)..start_of(backlog + 1)
    }

    /// Whether a record is neither done nor queued. `None` if there is no room to keep track of it.
    #[inline]
    pub fn is_free(&mut self, backlog: usize, number: u64, head: u64) -> Option<bool> {
        let word = Word { key: key(backlog, number), done: 0, queued: 0 };
        match self.find(word.key) {
            Ok(at) => Some((self.words[at].done | self.words[at].queued) & bit(number) == 0),
            Err(at) => {
                let limit = if word.key == key(backlog, head) { self.words.capacity() } else { self.shared };
                (self.words.len() < limit).then(|| self.words.insert(at, word)).map(|()| true)
            }
        }
    }

    #[inline]
    pub fn set_queued(&mut self, backlog: usize, number: u64, is_queued: bool) {
        if let Ok(at) = self.find(key(backlog, number)) {
            let queued = &mut self.words[at].queued;
            *queued = if is_queued { *queued | bit(number) } else { *queued & !bit(number) };
        }
    }

    /// Marks a record that [`is_free`](Self::is_free) has seen as done, and returns the new head.
    #[inline]
    pub fn finish(&mut self, backlog: usize, number: u64, head: u64) -> u64 {
        if let Ok(at) = self.find(key(backlog, number)) {
            self.words[at].done |= bit(number);
            self.words[at].queued &= !bit(number);
        }
        if number == head { self.pass_done(backlog, head) } else { head }
    }

    /// Forgets the records before `head`, and returns the first from there on that is not done.
    pub fn skip_to(&mut self, backlog: usize, head: u64) -> u64 {
        let words = self.of(backlog);
        let passed = self.words[words.clone()].partition_point(|word| word.key < key(backlog, head));
        self.words.drain(words.start..words.start + passed);
        self.pass_done(backlog, head)
    }

    #[inline]
    fn pass_done(&mut self, backlog: usize, mut head: u64) -> u64 {
        while let Ok(at) = self.find(key(backlog, head)) {
            let done = (self.words[at].done >> (head % WORD_RECORDS)).trailing_ones();
            head += u64::from(done);
            if done == 0 || !head.is_multiple_of(WORD_RECORDS) {
                break;
            }
            self.words.remove(at);
        }
        head
    }

    /// Frees the words of a backlog that say nothing about the records from `head` on.
    pub fn tidy(&mut self, backlog: usize, head: u64) {
        self.words.retain(|word| {
            let from = if word.key == key(backlog, head) { head % WORD_RECORDS } else { 0 };
            word.key >> INDEX_BITS != backlog as u64 || (word.done | word.queued) >> from != 0
        });
    }

    /// The words that have records done among `numbers`: each one's first number, and those bits.
    pub fn done(&self, backlog: usize, numbers: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
        self.words[self.of(backlog)].iter().filter_map(move |word| {
            let first = (word.key & ((1 << INDEX_BITS) - 1)) * WORD_RECORDS;
            Some((first, word.done & mask(first, &numbers))).filter(|&(_, done)| done != 0)
        })
    }

    /// How many of `numbers` are not done.
    pub fn count_left(&self, backlog: usize, numbers: Range<u64>) -> u64 {
        let done: u64 =
            self.done(backlog, numbers.clone()).map(|(_, bits)| u64::from(bits.count_ones())).sum();
        numbers.end.saturating_sub(numbers.start) - done
    }

    /// Takes back what [`done`](Self::done) gave, in the same order.
    pub fn restore(&mut self, backlog: usize, first: u64, done: u64, numbers: Range<u64>) {
        let word = Word {
            key: key(backlog, first),
            done: done & mask(first - first % WORD_RECORDS, &numbers),
            queued: 0,
        };
        if word.done != 0
            && self.words.len() < self.words.capacity()
            && self.words.last().is_none_or(|last| last.key < word.key)
        {
            self.words.push(word);
        }
    }
}
