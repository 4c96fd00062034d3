//! Reading from the offsets that `adb_kafka.load()` keeps in a table. The group has no part in it.
//!
//! The function starts its query with a comment, such as `/* adb-kafka-offsets 0:1200,1:790 */`. A segment
//! gets only 1,023 bytes of a query, so many partitions take several queries, each with a [`Part`].

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use pollka::Admin;

use super::Source;
use super::ends::Ends;
use super::ranges::{self, Reader};
use super::rows::{self, Rows};
use crate::adb::greenplum::Process;
use crate::adb::log::Log;

/// Only at the very start of a query, where no value of a user's can be.
const PREFIX: &str = "/* adb-kafka-offsets ";

pub struct Given {
    /// The next offset of each partition that has been read.
    offsets: BTreeMap<i32, i64>,
    part: Part,
}

/// Which partitions a query reads. The comment may end with it, as `; INDEX COUNT WIDTH`.
struct Part {
    index: u32,
    count: u32,
    /// How many partitions each part has. The last also has all that follow.
    width: u32,
}

impl Given {
    /// `None` for a query that is not the function's.
    pub fn from_query(query: &str) -> Result<Option<Self>> {
        let Some(rest) = query.strip_prefix(PREFIX) else { return Ok(None) };
        Self::parse(rest).map(Some).context("the query's adb-kafka-offsets")
    }

    fn parse(text: &str) -> Result<Self> {
        let (comment, _) = text.split_once("*/").context("it is cut off: run adb-kafka.sql again")?;
        let (list, part) = comment.split_once(';').unwrap_or((comment, "0 1 1"));
        let offsets = list.trim().split_terminator(',').map(rows::position).collect::<Result<_>>()?;
        let numbers: Vec<u32> = part.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        match numbers[..] {
            [index, count, width] if index < count && width > 0 => {
                Ok(Self { offsets, part: Part { index, count, width } })
            }
            _ => bail!("expected INDEX COUNT WIDTH after the semicolon"),
        }
    }
}

impl Part {
    fn contains(&self, partition: i32) -> bool {
        (partition as u32 / self.width).min(self.count - 1) == self.index
    }
}

pub fn run(
    source: &Source<'_>,
    process: &Process,
    given: &Given,
    rows: Rows<'_>,
    log: &mut Log,
) -> Result<()> {
    ensure!(rows.has_position(), "adb_kafka.load() needs -position in the table's command");
    let Given { offsets, part } = given;
    let mut reader = Reader::new(source, rows, log)?;
    let start_of = |partition| offsets.get(&partition).copied();
    // One part cannot tell whether the others have data.
    let due = Instant::now() + if part.count == 1 { source.data_timeout } else { Duration::ZERO };
    let ends = Ends::await_data(source, &mut reader.consumer, &reader.pipe, start_of, due)?;
    let mut ranges = ends.ranges(source, &mut Admin::new(source.config.clone())?, start_of)?;
    ranges.retain(|range| part.contains(range.partition));

    // Segments see different ends of a busy topic, so only fixed shares are sure to add up to the limit.
    let readers = u64::from(process.segment_count).min(ranges.len() as u64).max(1);
    let rank = ranges.iter().position(|range| process.has_share_of(range.partition)).unwrap_or(0);
    ranges.retain(|range| process.has_share_of(range.partition));
    if let Some(max_rows) = source.max_rows {
        let least = readers * u64::from(part.count);
        ensure!(max_rows >= least, "adb_kafka.load() needs -max-rows of at least {least} for this topic");
        let part_rows = even_share(max_rows, part.index.into(), part.count.into());
        ranges::limit(&mut ranges, even_share(part_rows, rank as u64, readers));
    }
    reader.read(&mut ranges)?;
    reader.finish()?;
    reader.release()
}

/// What falls to number `index` of `count`. The first ones get the remainder.
fn even_share(total: u64, index: u64, count: u64) -> u64 {
    total / count + u64::from(index < total % count)
}
