//! `pollka group describe`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Context, Result};
use pollka::{Admin, GroupInfo, GroupProtocol, MemberInfo, OffsetSpec};
use serde_json::{Value, json};

use super::offsets::Reading;
use crate::command::console::Console;
use crate::command::startup::check_topic;
use crate::command::table::{self, cell, printable};
use crate::command::{args, settings};
use crate::output::{self, Output};

#[derive(Default)]
struct Row<'a> {
    /// The committed offset, or a share group's start offset.
    offset: Option<i64>,
    unsettled: Option<i64>,
    end: Option<i64>,
    /// Only a share group gives a partition to more than one.
    members: Vec<&'a MemberInfo>,
}

impl Row<'_> {
    fn lag(&self) -> Option<i64> {
        self.unsettled.or_else(|| Some(self.end?.saturating_sub(self.offset?).max(0)))
    }
}

/// By topic and partition.
type Rows<'a> = BTreeMap<(String, i32), Row<'a>>;

pub fn run(args::Describe { group, json, client }: &args::Describe) -> Result<()> {
    let (mut admin, console) = (settings::admin(client)?, Console::new(client));
    let info = admin.submit_describe_groups(&[group], client.timeout_ms);
    let offsets = Reading::start(&mut admin, group, client.timeout_ms);
    // The leaders are not known yet, and connecting to them only then would add round trips.
    let _connecting = admin.submit_reach_brokers(client.timeout_ms);
    let info = admin.wait(info)?.remove(0)?;
    let info = info
        .with_context(|| format!("group {group} does not exist: `pollka group list` names those that do"))?;
    let mut rows = Rows::new();
    for position in offsets.finish(&mut admin, info.protocol)? {
        let row = rows.entry((position.topic, position.partition)).or_default();
        row.offset = Some(position.offset);
        row.unsettled = position.unsettled;
    }
    for member in &info.members {
        for partition in &member.partitions {
            rows.entry(partition.clone()).or_default().members.push(member);
        }
    }
    add_ends(&mut admin, &mut rows, console, client.timeout_ms)?;
    console.events(|| admin.next_event());
    output::print(|output| match json {
        true => writeln!(output, "{}", to_json(group, &info, &rows)),
        false => write(output, group, &info, &rows),
    })
}

/// Also adds the partitions that the group has never read. An end that cannot be had is a warning,
/// because an outage is when the rest is most wanted.
fn add_ends(admin: &mut Admin, rows: &mut Rows<'_>, console: Console, timeout_ms: u32) -> Result<()> {
    let mut names: Vec<&str> = rows.keys().map(|(topic, _)| &**topic).collect();
    names.dedup();
    let topics = admin.metadata(Some(&names), timeout_ms)?.topics;
    let mut queries = Vec::new();
    let mut leaders = Vec::new();
    for topic in &topics {
        check_topic(topic).unwrap_or_else(|error| console.warn(error));
        for info in &topic.partitions {
            queries.push((&*topic.name, info.partition, OffsetSpec::Latest));
            leaders.push(info.leader);
        }
    }
    let call = admin.submit_list_offsets(&queries, timeout_ms);
    let mut silent_leaders = Vec::new();
    for ((&(topic, partition, _), leader), end) in queries.iter().zip(leaders).zip(admin.wait(call)?) {
        let row = rows.entry((topic.into(), partition)).or_default();
        match end {
            Ok(end) => row.end = end,
            // A broker that is down gets one warning, not one for each of its partitions.
            Err(_) if silent_leaders.contains(&leader) => {}
            Err(error) => {
                silent_leaders.extend(error.timed_out().then_some(leader));
                console.warn(error);
            }
        }
    }
    Ok(())
}

fn write(output: &mut Output, group: &str, info: &GroupInfo, rows: &Rows<'_>) -> io::Result<()> {
    let facts = [
        ("group", group),
        ("state", &info.state),
        ("protocol", protocol(info)),
        ("assignor", &info.assignor),
        ("members", &info.members.len().to_string()),
        ("lag", &total_lag(rows)),
    ];
    for (name, value) in facts {
        writeln!(output, "{name}: {}", printable(&cell(Some(value))))?;
    }
    writeln!(output)?;
    if info.protocol == GroupProtocol::Share {
        return write_shared(output, info, rows);
    }
    let lines = lines(rows, |row| cell(row.members.last().copied().map(name)));
    table::write(output, ["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "OWNER"], lines)?;
    let mut idle = info.members.iter().filter(|member| member.partitions.is_empty()).peekable();
    if idle.peek().is_some() {
        writeln!(output, "\nmembers with no partitions:")?;
    }
    idle.try_for_each(|member| writeln!(output, "  {}", printable(&name(member))))
}

/// A share group's partition may have hundreds of members, so they are counted there and named below.
fn write_shared(output: &mut Output, info: &GroupInfo, rows: &Rows<'_>) -> io::Result<()> {
    let lines = lines(rows, |row| row.members.len().to_string());
    table::write(output, ["TOPIC", "PARTITION", "START", "END", "LAG", "MEMBERS"], lines)?;
    if info.members.is_empty() {
        return Ok(());
    }
    writeln!(output)?;
    let lines = info.members.iter().map(|member| {
        let partitions: Vec<_> =
            member.partitions.iter().map(|(topic, index)| format!("{topic}:{index}")).collect();
        [name(member), cell(Some(partitions.join(",")))]
    });
    table::write(output, ["MEMBER", "PARTITIONS"], lines)
}

fn lines(rows: &Rows<'_>, last_cell: fn(&Row<'_>) -> String) -> impl Iterator<Item = [String; 6]> {
    rows.iter().map(move |((topic, partition), row)| {
        let [offset, end, lag] = [row.offset, row.end, row.lag()].map(cell);
        [topic.clone(), partition.to_string(), offset, end, lag, last_cell(row)]
    })
}

/// A partition with no commit, or whose leader is silent, may hide any lag.
fn total_lag(rows: &Rows<'_>) -> String {
    let sum = rows.values().filter_map(Row::lag).fold(0, i64::saturating_add);
    let is_whole = rows.values().all(|row| row.lag().is_some() || row.end == Some(0));
    if is_whole { sum.to_string() } else { format!("at least {sum}") }
}

fn to_json(group: &str, info: &GroupInfo, rows: &Rows<'_>) -> Value {
    let members = info.members.iter().map(|MemberInfo { id, instance_id, client_id, host, .. }| {
        json!({ "id": id, "instance_id": instance_id, "client_id": client_id, "host": host })
    });
    let partitions = rows.iter().map(|((topic, partition), row)| {
        let mut object = json!({ "topic": topic, "partition": partition, "end": row.end, "lag": row.lag() });
        let mut ids = row.members.iter().map(|member| &*member.id);
        if info.protocol == GroupProtocol::Share {
            object["start"] = row.offset.into();
            object["members"] = ids.collect();
        } else {
            object["committed"] = row.offset.into();
            object["owner"] = ids.next_back().into();
        }
        object
    });
    json!({
        "group": group,
        "state": info.state,
        "protocol": protocol(info),
        "assignor": info.assignor,
        "members": members.collect::<Value>(),
        "partitions": partitions.collect::<Value>(),
    })
}

fn protocol(info: &GroupInfo) -> &'static str {
    match info.protocol {
        GroupProtocol::Classic => "classic",
        GroupProtocol::Consumer => "consumer",
        GroupProtocol::Share => "share",
        _ => "unknown",
    }
}

/// A classic member's id begins with its client's, but one of the consumer protocol is only random.
fn name(member: &MemberInfo) -> String {
    let label = member.instance_id.as_ref().unwrap_or(&member.client_id);
    match member.id.starts_with(&format!("{label}-")) {
        true => format!("{}@{}", member.id, member.host),
        false => format!("{label}-{}@{}", member.id, member.host),
    }
}
