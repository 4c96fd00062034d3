//! `pollka group`.

mod describe;
mod reset;

use anyhow::Result;
use pollka::Admin;

use crate::command::args::{Client, Group};
use crate::command::console::Console;
use crate::command::{settings, table};
use crate::output;

pub fn run(command: &Group) -> Result<()> {
    match command {
        Group::List(client) => list(client),
        Group::Describe(args) => describe::run(args),
        Group::Reset(args) => reset::run(args),
    }
}

fn list(client: &Client) -> Result<()> {
    let mut admin = Admin::new(settings::config(client)?)?;
    let groups = admin.groups(client.timeout_ms)?;
    Console::new(client).events(|| admin.next_event());
    let rows: Vec<_> = groups.into_iter().map(|group| [group.id, table::cell(Some(group.state))]).collect();
    output::print(|output| table::write(output, ["GROUP", "STATE"], &rows))
}
