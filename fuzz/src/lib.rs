//! Joins the harness to libFuzzer.

pub mod harness;

use std::path::Path;
use std::{env, fs};

/// Makes a libFuzzer program of one module of [`harness::targets`].
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        use $crate::harness::targets::$name::{run, seeds};

        libfuzzer_sys::fuzz_target!(init: $crate::plant(seeds), |input: &[u8]| {
            run(input);
        });
    };
}

/// Writes the seeds into the folder that `POLLKA_FUZZ_SEEDS` names, before libFuzzer reads its corpus.
pub fn plant(seeds: fn() -> Vec<Vec<u8>>) {
    let Some(folder) = env::var_os("POLLKA_FUZZ_SEEDS") else { return };
    for (index, seed) in seeds().iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{index}")), seed).expect("the folder should exist");
    }
}
