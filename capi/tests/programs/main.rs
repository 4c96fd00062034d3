//! Programs written for librdkafka, run on this library and on Debian's, against real Kafka.

mod compiler;
mod current_python;
mod examples;
mod header;
mod imports;
mod kcat;
mod library;
mod php_queue;
mod python;
mod rsyslog;
mod running;
mod scenarios;
#[path = "../../../tests/support/mod.rs"]
mod support;
mod wrapper;
