//! `-rewind`: returns the group to where its last query of the topic started.

use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use pollka::{Admin, GroupOffset};

use super::marks::Marks;
use crate::adb::consumer::{Source, load};
use crate::output;

const RECHECK: Duration = Duration::from_millis(200);

pub fn rewind(source: &Source<'_>) -> Result<()> {
    let &Source { ref group, topic, broker_timeout_ms, .. } = source;
    let mut admin = Admin::new(source.config.clone())?;
    // A segment that was killed stays a member until its session ends.
    let due = Instant::now() + source.broker_timeout();
    while admin.describe_group(group, broker_timeout_ms)?.is_some_and(|info| !info.members.is_empty()) {
        ensure!(Instant::now() < due, "group {group} is being read: let its queries end, and try again");
        thread::sleep(RECHECK);
    }

    let marks = Marks::read(&mut admin, source)?;
    // A load marks every partition, so a member's mark is the newer wherever there is one.
    let Some(query) = marks.last_query() else { return load::rewind(source, &mut admin) };
    // The marks stay, so that rewinding twice is the same as once.
    let starts: Vec<_> =
        marks.starts(query).map(|(stored, offset)| GroupOffset { offset, ..stored.clone() }).collect();
    admin.set_group_offsets(group, &starts, broker_timeout_ms)?;
    output::print(|output| {
        writeln!(output, "group {group} is back where query {} of topic {topic} started", query.id)?;
        marks.starts(query).try_for_each(|(stored, start)| {
            writeln!(output, "partition {}: from {} to {start}", stored.partition, stored.offset)
        })
    })
}
