//! `pollka group reset`.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use pollka::{Admin, GroupError, GroupOffset, GroupProtocol, Offset, OffsetSpec, Watermarks};

use super::offsets::{self, Reading};
use crate::command::console::Console;
use crate::command::startup::{check_topic, chosen_partition};
use crate::command::table::{self, cell};
use crate::command::{args, settings};
use crate::output;

pub fn run(args: &args::Reset) -> Result<()> {
    let args::Reset { group, topic, client, .. } = args;
    let (mut admin, timeout_ms) = (settings::admin(client)?, client.timeout_ms);
    let info = admin.submit_describe_groups(&[group], timeout_ms);
    let before = Reading::start(&mut admin, group, timeout_ms);
    let metadata = admin.submit_metadata(Some(&[topic]), timeout_ms);
    // This connects to the leaders while the group is asked about.
    let _connecting = admin.submit_reach_brokers(timeout_ms);
    let info = admin.wait(info)?.remove(0)?;
    match &info {
        Some(info) => ensure!(info.members.is_empty(), "group {group}: {}", GroupError::HasMembers),
        // A broker would create a misspelt group, and the real one would stay where it was.
        None => ensure!(args.create, "group {group} does not exist: check its name, or give --create"),
    }
    let protocol = match &info {
        Some(info) => info.protocol,
        None if settings::has_share_protocol(&settings::config(client)?) => GroupProtocol::Share,
        None => GroupProtocol::Classic,
    };
    let topics = admin.wait(metadata)?.topics;
    topics.iter().try_for_each(check_topic)?;
    let count = topics.first().map_or(0, |info| info.partitions.len() as u32);
    let partitions =
        chosen_partition(topic, args.partition, count)?.map_or(0..count as i32, |one| one..one + 1);

    // Every offset is checked before any is set.
    let offsets = resolve_all(&mut admin, args, partitions)?;
    let before = if info.is_some() { before.finish(&mut admin, protocol)? } else { Vec::new() };
    offsets::set(&mut admin, group, protocol, &offsets, timeout_ms)?;
    Console::new(client).events(|| admin.next_event());

    let rows = offsets.iter().map(|new| {
        let old = before.iter().find(|old| old.partition == new.partition && old.topic == new.topic);
        [topic.clone(), new.partition.to_string(), cell(old.map(|old| old.offset)), new.offset.to_string()]
    });
    output::print(|output| table::write(output, ["TOPIC", "PARTITION", "WAS", "NOW"], rows))
}

fn resolve_all(admin: &mut Admin, args: &args::Reset, numbers: Range<i32>) -> Result<Vec<GroupOffset>> {
    let topic = &*args.topic;
    let wanted = args.offset.or(args.since.map(Offset::Timestamp)).context("give -o or --since")?;
    let partitions: Vec<_> = numbers.clone().map(|partition| (topic, partition)).collect();
    // Before the search by time, so that a record that arrives in between is not passed over.
    let call = admin.submit_watermarks(&partitions, args.client.timeout_ms);
    let ends = admin.wait(call)?.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut found = vec![Ok(None); partitions.len()];
    if let Offset::Timestamp(time_ms) = wanted {
        let queries: Vec<_> =
            numbers.clone().map(|partition| (topic, partition, OffsetSpec::Timestamp(time_ms))).collect();
        let call = admin.submit_list_offsets(&queries, args.client.timeout_ms);
        found = admin.wait(call)?;
    }
    let offsets = numbers.zip(ends).zip(found).map(|((partition, ends), found)| {
        let offset = resolve(topic, partition, wanted, ends, found?)?;
        Ok(GroupOffset { topic: topic.into(), partition, offset, metadata: String::new() })
    });
    offsets.collect()
}

/// `found` is what the search by time gave.
fn resolve(topic: &str, partition: i32, wanted: Offset, ends: Watermarks, found: Option<i64>) -> Result<i64> {
    let Watermarks { low, high, .. } = ends;
    Ok(match wanted {
        Offset::Beginning => low,
        Offset::End => high,
        Offset::FromEnd(back) => high.saturating_sub_unsigned(back).max(low),
        Offset::At(offset) if (low..=high).contains(&offset) => offset,
        Offset::At(offset) => bail!(
            "topic {topic} partition {partition}: offset {offset} is outside the log, \
             which runs from {low} to {high}"
        ),
        Offset::Timestamp(_) => found.unwrap_or(high),
        other => bail!("a group cannot be reset to {other:?}"),
    })
}
