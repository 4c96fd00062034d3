//! The tokens of a batch's records, in order.

use crate::pool::{Chain, Pool};

/// Tokens that count up evenly, or never change, take no space. The rest go into the pool.
#[derive(Debug, Default)]
pub(super) struct Tokens {
    first: u64,
    step: u64,
    /// How many tokens follow from `first` and `step`.
    regular: u32,
    pub irregular: Chain,
}

impl Tokens {
    /// The bytes of the pool that pushing `token` takes.
    #[inline(always)]
    pub fn cost(&self, token: u64) -> usize {
        if self.irregular.is_empty() && (token == self.expected() || self.regular < 2) {
            0
        } else {
            size_of::<u64>()
        }
    }

    #[inline]
    fn expected(&self) -> u64 {
        self.first.wrapping_add(self.step.wrapping_mul(self.regular.into()))
    }

    #[inline(always)]
    pub fn push(&mut self, pool: &mut Pool, token: u64) {
        if self.cost(token) > 0 {
            return pool.push_aligned(&mut self.irregular, token.to_ne_bytes());
        }
        match self.regular {
            0 => self.first = token,
            1 => self.step = token.wrapping_sub(self.first),
            _ => {}
        }
        self.regular += 1;
    }

    pub fn peek(&self, pool: &Pool) -> u64 {
        let mut bytes = self.first.to_ne_bytes();
        if self.regular == 0 {
            pool.copy(self.irregular, &mut bytes);
        }
        u64::from_ne_bytes(bytes)
    }

    #[inline]
    pub fn pop(&mut self, pool: &mut Pool) -> u64 {
        if self.regular > 0 {
            self.regular -= 1;
            let next = self.first.wrapping_add(self.step);
            return core::mem::replace(&mut self.first, next);
        }
        u64::from_ne_bytes(pool.pop_aligned(&mut self.irregular))
    }
}
