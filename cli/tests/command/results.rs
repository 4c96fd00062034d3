//! What a command printed or stored, in a form to compare.

use crate::support::{Message, Topic, kcat};

/// The other cells of a table's rows that begin with `first`, with one space between them.
pub fn rows(table: &str, first: &str) -> Vec<String> {
    let lines = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    lines.filter(|cells| cells.first() == Some(&first)).map(|cells| cells[1..].join(" ")).collect()
}

pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// The keys, values and headers that kcat reads.
pub fn contents(topic: &Topic) -> Vec<Message> {
    kcat::read(topic, &[]).iter().map(Message::content).collect()
}
