//! A second process, which runs the same test with arguments that give it another part to play.

use std::io::{BufRead, BufReader};
use std::process::{self, ChildStdout, Command, Stdio};
use std::{env, thread};

const VARIABLE: &str = "POLLKA_TEST_CHILD";
/// Tells the child's lines from the test harness's.
const PREFIX: &str = "child: ";

/// The arguments, if this process is a child.
pub fn arguments<const N: usize>() -> Option<[String; N]> {
    Some(env::var(VARIABLE).ok()?.split('\n').map(String::from).collect::<Vec<_>>().try_into().unwrap())
}

/// It panics once the parent is gone, so no child is left behind.
pub fn tell(name: &str, number: u64) {
    println!("{PREFIX}{name} {number}");
}

/// Yields what the child tells. Dropping it kills the process.
pub struct Child(pub process::Child, BufReader<ChildStdout>);

impl Child {
    pub fn start(arguments: &[&str]) -> Self {
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", "--nocapture", thread::current().name().unwrap()])
            .env(VARIABLE, arguments.join("\n"))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Self(process, output)
    }
}

impl Iterator for Child {
    type Item = (String, u64);

    fn next(&mut self) -> Option<Self::Item> {
        (&mut self.1).lines().find_map(|line| {
            let line = line.unwrap();
            let (name, number) = line.split_once(PREFIX)?.1.rsplit_once(' ')?;
            Some((name.into(), number.parse().unwrap()))
        })
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
