//! Tests for a target whose `usize` has 32 bits. `scripts/cross` runs them under qemu.

#![cfg(test)]

mod budgets;
#[path = "../../hostile/findings.rs"]
mod findings;
#[path = "../../../fuzz/src/harness/mod.rs"]
#[allow(dead_code, reason = "these tests use only a part")]
mod harness;
mod lengths;
mod round_trip;
