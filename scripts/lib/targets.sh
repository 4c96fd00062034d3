# Building for other targets. Needs common.sh.
# Where rustup cannot supply a target, its standard library is built from conda-forge's Rust source.
# shellcheck shell=bash disable=SC2034,SC2154

rust_version=$(rustc --version | cut -d' ' -f2)
source_prefix=$cache/rust-src-$rust_version
library=$source_prefix/lib/rustlib/src/rust/library

have_target() {
  compgen -G "$(rustc --print target-libdir --target "$1")/libcore-*.rlib" >/dev/null && return
  # Cached source means that rustup failed before, and it can take long to fail.
  [[ ! -d $library ]] && have rustup && timeout 60 rustup target add "$1"
}

# select_target TRIPLE CRATES: sets $flags for Cargo. CRATES are the standard ones that it needs.
select_target() {
  flags=(--target "$1" --target-dir "$target/cross")
  have_target "$1" && return
  say "rustup has no $1: building $2 from source"
  [[ -d $library ]] || conda_install "$source_prefix" --no-deps "rust-src=$rust_version"
  # Both variables are unstable: one allows -Z on a stable compiler, the other locates the source.
  export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library
  flags+=("-Zbuild-std=$2")
}
