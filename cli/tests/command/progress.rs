//! The progress line, on the terminal that `script` provides.

use std::fs::{self, File};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::commands::produce;
use crate::running::{Running, eventually};
use crate::support::{Cluster, Topic};

struct Terminal {
    running: Running,
    screen: NamedTempFile,
}

impl Terminal {
    /// Runs a shell's `line`, in which `$POLLKA` is the command and `$TOPIC` the flags for the topic.
    fn start(topic: &Topic, line: &str) -> Self {
        let (mut command, screen) = (Command::new("env"), NamedTempFile::new().unwrap());
        // Tests that run as a background job inherit an ignored SIGINT, which `cat` would keep.
        command
            .args(["--default-signal=INT", "script", "-qec", line, "/dev/null"])
            .stdin(Stdio::piped())
            .stdout(File::create(&screen).unwrap());
        command.envs([("SHELL", "/bin/sh"), ("TERM", "xterm"), ("POLLKA", env!("CARGO_BIN_EXE_pollka"))]);
        command.env("TOPIC", format!("-m 30 -b {} -t {topic}", topic.cluster().bootstrap()));
        Self { running: Running::start(command), screen }
    }

    fn await_text(&self, text: &str) {
        eventually(text, || fs::read_to_string(&self.screen).unwrap().contains(text));
    }

    /// Types Ctrl-C, and returns all that was written.
    fn interrupt(mut self) -> String {
        self.running.feed("\x03");
        _ = self.running.finish();
        fs::read_to_string(&self.screen).unwrap()
    }
}

#[test]
fn both_directions_count_their_records_and_erase_the_line() {
    const ERASE: &str = "\r\x1b[2K";
    let topic = Cluster::auto().topic("cli-progress", 1);
    // The shell outlives Ctrl-C, so that the terminal stays until the command has ended.
    let terminal = Terminal::start(&topic, r#"trap : INT; (seq 1500; cat) | "$POLLKA" produce $TOPIC"#);
    terminal.await_text("1,500 records sent");
    let screen = terminal.interrupt();
    assert!(
        screen.contains(&format!("{ERASE}pollka: stopped by a signal: 1500 records stored")),
        "{screen:?}"
    );

    let terminal = Terminal::start(&topic, r#"exec "$POLLKA" consume $TOPIC > /dev/null"#);
    terminal.await_text("1,500 records printed, 0/s, 0 behind");
    let screen = terminal.interrupt();
    assert!(screen.ends_with(ERASE), "{screen:?}");
}

#[test]
fn there_is_none_among_records_in_a_log_or_when_quiet() {
    let topic = Cluster::auto().topic("cli-no-progress", 1);
    produce(&topic, &[], "news\n").ok();
    let endings = ["", "| cat", "-q > /dev/null", "2>&1 > /dev/null | cat"];
    let terminals =
        endings.map(|ending| Terminal::start(&topic, &format!(r#""$POLLKA" consume $TOPIC {ending}"#)));
    terminals[..2].iter().for_each(|terminal| terminal.await_text("news"));
    thread::sleep(Duration::from_millis(1500));
    let screens = terminals.map(|terminal| terminal.interrupt().replace("^C", "").trim().to_owned());
    assert_eq!(screens, ["news", "news", "", ""]);
}
