//! `pollka group reset`.

use anyhow::{Context, Result, bail, ensure};
use pollka::{Admin, GroupError, GroupOffset, Offset, Watermarks};

use crate::command::console::Console;
use crate::command::startup::{check_topic, chosen_partition};
use crate::command::table::{self, cell};
use crate::command::{args, settings};
use crate::output;

pub fn run(args: &args::Reset) -> Result<()> {
    let args::Reset { group, topic, client, .. } = args;
    let (mut admin, timeout_ms) = (settings::admin(client)?, client.timeout_ms);
    match admin.describe_group(group, timeout_ms)? {
        Some(info) => ensure!(info.members.is_empty(), "group {group}: {}", GroupError::HasMembers),
        // A broker would create a misspelt group, and the real one would stay where it was.
        None => ensure!(args.create, "group {group} does not exist: check its name, or give --create"),
    }
    let topics = admin.metadata(Some(&[topic]), timeout_ms)?.topics;
    topics.iter().try_for_each(check_topic)?;
    let count = topics.first().map_or(0, |info| info.partitions.len() as u32);
    let partitions =
        chosen_partition(topic, args.partition, count)?.map_or(0..count as i32, |one| one..one + 1);

    // Every offset is checked before any is set.
    let wanted = args.offset.or(args.since.map(Offset::Timestamp)).context("give -o or --since")?;
    let mut offsets = Vec::new();
    for partition in partitions {
        let offset = resolve(&mut admin, args, partition, wanted)?;
        offsets.push(GroupOffset { topic: topic.clone(), partition, offset, metadata: String::new() });
    }
    let before = admin.group_offsets(group, timeout_ms)?;
    admin.set_group_offsets(group, &offsets, timeout_ms)?;
    Console::new(client).events(|| admin.next_event());

    let rows = offsets.iter().map(|new| {
        let old = before.iter().find(|old| old.partition == new.partition && old.topic == new.topic);
        [topic.clone(), new.partition.to_string(), cell(old.map(|old| old.offset)), new.offset.to_string()]
    });
    output::print(|output| table::write(output, ["TOPIC", "PARTITION", "WAS", "NOW"], rows))
}

fn resolve(admin: &mut Admin, args: &args::Reset, partition: i32, wanted: Offset) -> Result<i64> {
    let (topic, timeout_ms) = (&args.topic, args.client.timeout_ms);
    // Before the search by time, so that a record that arrives in between is not passed over.
    let Watermarks { low, high, .. } = admin.watermarks(topic, partition, timeout_ms)?;
    Ok(match wanted {
        Offset::Beginning => low,
        Offset::End => high,
        Offset::FromEnd(back) => high.saturating_sub_unsigned(back).max(low),
        Offset::At(offset) if (low..=high).contains(&offset) => offset,
        Offset::At(offset) => bail!(
            "topic {topic} partition {partition}: offset {offset} is outside the log, \
             which runs from {low} to {high}"
        ),
        Offset::Timestamp(time_ms) => {
            admin.offset_for_time(topic, partition, time_ms, timeout_ms)?.unwrap_or(high)
        }
        other => bail!("a group cannot be reset to {other:?}"),
    })
}
