//! Building and running the examples.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

/// Runs an example that must succeed, and returns the lines that it printed.
pub fn output(name: &str, args: &[&str]) -> Vec<String> {
    let output = example(name).args(args).output().unwrap();
    assert!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout.lines().map(Result::unwrap).collect()
}

/// An example that runs until this is dropped.
pub struct Server {
    pub address: SocketAddr,
    child: Child,
    printed: Arc<Mutex<String>>,
}

impl Server {
    pub fn start(name: &str, args: &[&str]) -> Self {
        let mut child = example(name).args(args).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let first = lines.next().expect("the example should print its address");
        let address = first.trim_start_matches("listening on ").parse().unwrap();
        let server = Self { address, child, printed: Arc::default() };
        assert!(server.address.ip().is_loopback());
        let printed = server.printed.clone();
        thread::spawn(move || lines.for_each(|line| printed.lock().unwrap().push_str(&line)));
        server
    }

    pub fn has_printed(&self, text: &str) -> bool {
        self.printed.lock().unwrap().contains(text)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Cargo does not build examples for a test that is run alone, so they might be missing or stale.
fn example(name: &str) -> Command {
    static ARTIFACTS: LazyLock<String> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["build", "--examples", "--message-format=json"]).current_dir(env!("CARGO_MANIFEST_DIR"));
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    });
    let mut paths = ARTIFACTS.split(r#""executable":""#).skip(1).filter_map(|rest| rest.split('"').next());
    Command::new(paths.find(|path| path.ends_with(&format!("/{name}"))).expect("the example should exist"))
}
