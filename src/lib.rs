//! A Kafka client that runs in one poll loop, inside a fixed memory budget.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;
