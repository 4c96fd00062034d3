//! The ADB connector on a real Greenplum with three segments. `scripts/greenplum` makes it and runs these.

mod database;
mod formats;
mod function;
mod outcomes;
#[path = "../adb/programs.rs"]
#[expect(dead_code)]
mod programs;
mod random;
#[path = "../running/mod.rs"]
#[expect(dead_code)]
mod running;
mod sessions;
mod statements;
#[path = "../../../tests/support/mod.rs"]
mod support;
