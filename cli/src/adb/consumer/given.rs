//! Reading from the offsets that `adb_kafka.load()` keeps in a table. The group has no part in it.
//!
//! The function starts its query with a comment, such as `/* adb-kafka-offsets 0:1200,1:790 */`.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use pollka::Admin;

use super::Source;
use super::ends::Ends;
use super::ranges::{self, Reader};
use super::rows::{self, Rows};
use crate::adb::greenplum::Process;
use crate::adb::log::Log;

/// Only at the very start of a query, where no value of a user's can be.
const PREFIX: &str = "/* adb-kafka-offsets ";

/// The next offset of each partition that has been read; `None` for any other query.
pub fn offsets(query: &str) -> Result<Option<BTreeMap<i32, i64>>> {
    let Some((list, _)) = query.strip_prefix(PREFIX).and_then(|rest| rest.split_once("*/")) else {
        return Ok(None);
    };
    let offsets: Result<_> = list.trim().split_terminator(',').map(rows::position).collect();
    offsets.map(Some).context("the query's adb-kafka-offsets")
}

pub fn run(
    source: &Source<'_>,
    process: &Process,
    offsets: &BTreeMap<i32, i64>,
    rows: Rows<'_>,
    log: &mut Log,
) -> Result<()> {
    ensure!(rows.has_position(), "adb_kafka.load() needs -position in the table's command");
    let mut reader = Reader::new(source, rows, log)?;
    let start_of = |partition| offsets.get(&partition).copied();
    let due = Instant::now() + source.data_timeout;
    let ends = Ends::await_data(source, &mut reader.consumer, &reader.pipe, start_of, due)?;
    let mut ranges = ends.ranges(source, &mut Admin::new(source.config.clone())?, start_of)?;
    // Segments see different ends of a busy topic, so only fixed shares are sure to add up to the limit.
    let readers = u64::from(process.segment_count).min(ranges.len() as u64).max(1);
    ranges.retain(|range| process.has_share_of(range.partition));
    if let Some(max_rows) = source.max_rows {
        ensure!(
            max_rows >= readers,
            "adb_kafka.load() needs -max-rows of at least {readers}, one for each segment"
        );
        let gets_one_more = (process.segment as u64) < max_rows % readers;
        ranges::limit(&mut ranges, max_rows / readers + u64::from(gets_one_more));
    }
    reader.read(&mut ranges)?;
    reader.finish()
}
