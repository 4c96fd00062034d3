//! Where each query started, kept in the metadata of the group's commits.
//!
//! A segment marks a partition before it gives out any of its rows. Queries are numbered from the marks
//! that they find, so that no clocks need agree.

use std::collections::BTreeMap;
use std::{env, fmt};

use anyhow::Result;
use pollka::{Admin, GroupOffset};

use crate::adb::consumer::Source;

#[derive(Clone)]
pub struct Query {
    /// What its segments know each other by: Greenplum's transaction id.
    pub id: String,
    number: u64,
    /// It returns the rows of the failed queries from this number on, which is its own if there are none.
    first_number: u64,
    /// One of its segments exited with an error, so it has rolled back.
    pub has_failed: bool,
}

pub struct Mark {
    pub query: Query,
    pub start: i64,
    /// The [`tag`] of the member that stored it.
    pub member: String,
}

/// A topic's committed offsets by partition, each with its mark unless another program committed it.
pub struct Marks(BTreeMap<i32, (GroupOffset, Option<Mark>)>);

/// Where a query stands with a partition that one of its segments has been given.
pub enum Progress {
    /// The group has no offset.
    New,
    /// The query starts at the group's offset.
    Untouched,
    /// The query started here, and goes on from the group's offset.
    Started(i64),
    /// A failed query started here, and so must this one.
    RolledBack(i64),
}

impl Marks {
    pub fn read(admin: &mut Admin, source: &Source<'_>) -> Result<Self> {
        Ok(Self::new(source.offsets(admin)?))
    }

    pub fn new(offsets: Vec<GroupOffset>) -> Self {
        let marked = offsets.into_iter().map(|stored| (Mark::parse(&stored.metadata), stored));
        Self(marked.map(|(mark, stored)| (stored.partition, (stored, mark))).collect())
    }

    fn all(&self) -> impl Iterator<Item = (&GroupOffset, &Mark)> {
        self.0.values().filter_map(|(stored, mark)| Some((stored, mark.as_ref()?)))
    }

    pub fn last_query(&self) -> Option<&Query> {
        self.all().map(|(_, mark)| &mark.query).max_by_key(|query| (query.number, query.has_failed))
    }

    fn next_number(&self) -> u64 {
        self.last_query().map_or(1, |last| last.number.saturating_add(1))
    }

    /// The query with this id as its other segments have marked it, or else a new one.
    pub fn query(&self, id: &str) -> Query {
        let known = self.all().map(|(_, mark)| &mark.query).filter(|query| query.id == id);
        known.max_by_key(|query| query.has_failed).cloned().unwrap_or_else(|| {
            let (last, number) = (self.last_query(), self.next_number());
            let first_number = last.filter(|last| last.has_failed).map_or(number, |last| last.first_number);
            Query { id: id.into(), number, first_number, has_failed: false }
        })
    }

    pub fn progress(&self, query: &Query, partition: i32) -> Progress {
        match self.0.get(&partition) {
            None => Progress::New,
            Some((_, Some(mark))) if mark.query.id == query.id => Progress::Started(mark.start),
            Some((_, Some(mark))) if (query.first_number..query.number).contains(&mark.query.number) => {
                Progress::RolledBack(mark.start)
            }
            Some(_) => Progress::Untouched,
        }
    }

    pub fn has_read(&self, query: &Query) -> bool {
        self.all().any(|(stored, mark)| mark.query.id == query.id && stored.offset > mark.start)
    }

    /// The offsets that `query` has moved, each with where it was before.
    pub fn starts(&self, query: &Query) -> impl Iterator<Item = (&GroupOffset, i64)> {
        let moved = self.all().filter(|(_, mark)| mark.query.number >= query.first_number);
        moved.map(|(stored, mark)| (stored, mark.start))
    }
}

/// Where the next query must start the partitions that a failed query of members has moved.
pub fn failed_starts(offsets: &[GroupOffset]) -> BTreeMap<i32, i64> {
    let marks = Marks::new(offsets.to_vec());
    let failed = marks.last_query().filter(|query| query.has_failed).into_iter();
    failed.flat_map(|query| marks.starts(query)).map(|(stored, start)| (stored.partition, start)).collect()
}

/// Outside Greenplum, processes that run at the same time are one query. Call it before joining.
pub fn own_query_id(admin: &mut Admin, source: &Source<'_>) -> Result<String> {
    if let Some(id) = env::var("GP_XID").ok().filter(|id| !id.is_empty()) {
        return Ok(id);
    }
    // In this order: a process that has yet to mark anything has arrived at the same new id.
    let marks = Marks::read(admin, source)?;
    let group = admin.describe_group(&source.group, source.broker_timeout_ms)?;
    let members = group.map(|info| info.members).unwrap_or_default();
    let live = marks.all().find(|(_, mark)| members.iter().any(|member| tag(&member.id) == mark.member));
    Ok(live.map_or_else(|| format!("#{}", marks.next_number()), |(_, mark)| mark.query.id.clone()))
}

/// The end of a member id, which is random. The whole may be too long for a mark.
pub fn tag(member_id: &str) -> &str {
    member_id.rsplit('-').next().unwrap_or_default()
}

impl Mark {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.strip_prefix("adb ")?.splitn(6, ' ');
        let (number, first_number) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let (start, has_failed) = (words.next()?.parse().ok()?, words.next()? == "failed");
        let (member, id) = (words.next()?.into(), words.next()?.into());
        Some(Self { query: Query { id, number, first_number, has_failed }, start, member })
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { query: Query { id, number, first_number, has_failed }, start, member } = self;
        write!(
            f,
            "adb {number} {first_number} {start} {} {member} {id}",
            if *has_failed { "failed" } else { "ok" }
        )
    }
}
