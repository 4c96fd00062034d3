//! Finding and running the repository's scripts and other programs.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

/// The workspace's folder, whichever of its packages is being tested.
pub fn repo_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .find(|folder| folder.join("scripts/kafka").is_file())
        .expect("the package should be inside the pollka repository")
}

pub fn script(name: &str) -> Command {
    Command::new(repo_root().join("scripts").join(name))
}

/// Sends a signal, such as `STOP`, to a process that the test started.
pub fn signal(pid: u32, name: &str) {
    run(Command::new("sh").arg("-c").arg(format!("kill -s {name} {pid}")), &[]);
}

/// Runs a command on `input` and returns its output, or panics with its error output.
pub fn run(command: &mut Command, input: &[u8]) -> Vec<u8> {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child =
        command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; try scripts/setup"));
    let mut stdin = child.stdin.take().unwrap();
    // The command may fill an output pipe before it has read all of its input.
    let output = thread::scope(|scope| {
        if input.is_empty() {
            drop(stdin);
        } else {
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output().unwrap()
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed ({}):\n{errors}", output.status);
    output.stdout
}
