//! The libraries, and running a program on each.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Pollka,
    Debian,
    /// The release whose interface ours is.
    Current,
}

impl Library {
    pub const BOTH: [Self; 2] = [Self::Pollka, Self::Debian];

    /// `program`, which is linked against librdkafka, with nothing changed but `LD_LIBRARY_PATH`.
    pub fn command(self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        match self {
            Self::Pollka => command.env("LD_LIBRARY_PATH", prefix().join("lib")),
            Self::Debian => command.env_remove("LD_LIBRARY_PATH"),
            Self::Current => command.env("LD_LIBRARY_PATH", current_prefix().join("lib")),
        };
        command
    }
}

/// Where `scripts/setup` has put the current librdkafka, and Python's binding for it.
pub fn current_prefix() -> PathBuf {
    let home = || std::env::home_dir().unwrap().join(".cache");
    let prefix = std::env::var_os("XDG_CACHE_HOME")
        .map_or_else(home, PathBuf::from)
        .join("pollka/confluent-kafka-2.14");
    assert!(prefix.exists(), "{} is missing: run scripts/setup", prefix.display());
    prefix
}

/// Where `make install` has put the library that Cargo built for these tests.
pub fn prefix() -> &'static Path {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        let beside_tests =
            fs::read_dir(std::env::current_exe().unwrap().parent().unwrap()).unwrap().flatten();
        let is_archive = |name: &str| name.starts_with("libpollka_capi") && name.ends_with(".a");
        let archives = beside_tests.filter(|entry| is_archive(&entry.file_name().to_string_lossy()));
        let archive =
            archives.max_by_key(|entry| entry.metadata().unwrap().modified().unwrap()).unwrap().path();
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("capi");
        let mut make = Command::new("make");
        make.args(["-C", env!("CARGO_MANIFEST_DIR"), "install", "LDFLAGS="]);
        for (name, path) in
            [("ARCHIVE", archive), ("BUILD", folder.join("build")), ("PREFIX", folder.join("prefix"))]
        {
            make.arg(format!("{name}={}", path.display()));
        }
        let output = make.output().expect("make should run; try scripts/setup");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        folder.join("prefix")
    });
    &PREFIX
}

#[test]
fn a_program_loads_the_library_that_it_is_meant_to() {
    for library in Library::BOTH {
        let version = library.command("kcat").arg("-V").output().unwrap().stdout;
        assert_eq!(String::from_utf8_lossy(&version).contains("pollka"), library == Library::Pollka);
    }
}
