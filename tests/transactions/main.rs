//! Transactions, the spool that uses them, and share groups, through the public clients on the simulated cluster.
//! `tests/exactly_once` has the same on real Kafka.

mod consuming;
mod link;
mod producing;
mod rig;
mod share;
mod slow_links;
mod spool;
mod work_queue;
