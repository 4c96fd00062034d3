//! Building C programs, as the library's users do.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::library::prefix;
use crate::support::run;

pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn text_of(command: &mut Command, input: &str) -> String {
    String::from_utf8(run(command, input.as_bytes())).unwrap()
}

pub fn pkg_config(options: &[&str]) -> Vec<String> {
    let mut command = Command::new("pkg-config");
    command.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig")).args(options).arg("rdkafka");
    text_of(&mut command, "").split_whitespace().map(String::from).collect()
}

/// Builds the program `name`, which no other test may use. Any warning fails it.
pub fn compile(compiler: &str, name: &str, sources: &[PathBuf], flags: &[String]) -> PathBuf {
    let program = prefix().with_file_name(name);
    let mut command = Command::new(compiler);
    run(
        command.args(["-Wall", "-Wextra", "-Werror", "-g", "-o"]).arg(&program).args(sources).args(flags),
        b"",
    );
    program
}

/// Builds `tests/c/NAME.c` against Debian's librdkafka, as a program from a package would have been.
pub fn compile_for_debian(name: &str) -> PathBuf {
    let flags = ["-pthread", "-lrdkafka"].map(String::from);
    compile("cc", name, &[source(&format!("tests/c/{name}.c"))], &flags)
}
