//! Programs written for librdkafka, run on this library and on Debian's, against real Kafka.

mod library;
#[path = "../../../tests/support/mod.rs"]
mod support;
