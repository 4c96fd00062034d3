//! What every Rust program carries, for `scripts/size` to subtract.

fn main() {}
