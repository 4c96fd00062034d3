//! `pollka group`.

mod describe;
mod offsets;
mod reset;

use std::io::Write;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::command::args::{DeleteGroups, Group, List};
use crate::command::console::Console;
use crate::command::{settings, table};
use crate::output;

pub fn run(command: &Group) -> Result<()> {
    match command {
        Group::List(args) => list(args),
        Group::Describe(args) => describe::run(args),
        Group::Reset(args) => reset::run(args),
        Group::Delete(args) => delete(args),
    }
}

fn delete(DeleteGroups { groups, client }: &DeleteGroups) -> Result<()> {
    let mut admin = settings::admin(client)?;
    let mut names: Vec<&str> = groups.iter().map(String::as_str).collect();
    names.sort_unstable();
    names.dedup();
    let call = admin.submit_delete_groups(&names, client.timeout_ms);
    let results = admin.wait(call)?;
    Console::new(client).events(|| admin.next_event());
    let failure = |(name, result): (&&str, Result<(), pollka::Error>)| {
        Some(format!("group {}: {}", table::printable(name), result.err()?))
    };
    let failures: Vec<String> = names.iter().zip(results).filter_map(failure).collect();
    ensure!(failures.is_empty(), "{}", failures.join("; "));
    Ok(())
}

fn list(List { json, client }: &List) -> Result<()> {
    let mut admin = settings::admin(client)?;
    let groups = admin.groups(client.timeout_ms)?;
    Console::new(client).events(|| admin.next_event());
    output::print(|output| {
        if *json {
            let objects = groups
                .iter()
                .map(|group| json!({ "group": group.id, "state": group.state, "kind": group.kind }));
            return writeln!(output, "{}", objects.collect::<Value>());
        }
        let rows = groups
            .into_iter()
            .map(|group| [group.id, group.state, group.kind].map(|text| table::cell(Some(text))));
        table::write(output, ["GROUP", "STATE", "KIND"], rows)
    })
}
