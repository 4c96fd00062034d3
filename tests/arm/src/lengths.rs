//! Each fuzz target on its seeds, and on those with a length that overflows 32 bits when added to.

/// Fixed-width in either byte order, then varints.
const LENGTHS: [&[u8]; 6] = [
    &[0x7f, 0xff, 0xff, 0xff],
    &[0xff, 0xff, 0xff, 0x7f],
    &[0xff; 8],
    &[0xfe, 0xff, 0xff, 0xff, 0x0f],
    &[0xff, 0xff, 0xff, 0xff, 0x0f],
    &[0x80, 0x80, 0x80, 0x80, 0x20],
];
/// For each target. Emulation is slow.
const CASES: usize = 120;

macro_rules! targets {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            use crate::harness::targets::$name::{run, seeds};
            check(run, &seeds());
        }
    )*};
}

targets!(batches, codecs, config, connection, logins, responses, spool);

/// `run` itself panics on a wrong result, and on a heap beyond the budget.
fn check(run: fn(&[u8]) -> usize, seeds: &[Vec<u8>]) {
    for (index, seed) in seeds.iter().enumerate() {
        assert!(run(seed) > 0, "seed {index} got nowhere");
    }
    for case in 0..CASES {
        let mut input = seeds[case % seeds.len()].clone();
        let at = input.len() * case / CASES;
        let length = LENGTHS[(case + case / seeds.len()) % LENGTHS.len()];
        input[at..].iter_mut().zip(length).for_each(|(old, new)| *old = *new);
        run(&input);
    }
}
