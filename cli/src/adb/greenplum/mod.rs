//! What a program can learn from the Greenplum segment that runs it.
//!
//! [`Process`] is what the environment says. `segment` is a connection for the rest: `table` finds the
//! external table, and `outcome` whether a transaction committed. `statement` reads the query's text, and
//! `error_pipe` gets a failure to the user.

pub mod error_pipe;
mod outcome;
mod segment;
mod statement;
mod table;

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub use self::outcome::Outcome;
pub use self::segment::Segment;
pub use self::statement::{Query, Statement};
pub use self::table::{Direction, Location, Options, Table};

/// The `GP_SEGMENT_ID` of a table that runs `ON MASTER`.
pub const COORDINATOR: i32 = -1;

/// This program's place in a query.
#[derive(Clone)]
pub struct Process {
    pub segment: i32,
    pub segment_count: u32,
    pub port: u16,
    pub data_folder: PathBuf,
    pub database: String,
    /// The distributed transaction. A `SELECT` outside `BEGIN` has none.
    pub transaction: Option<String>,
    pub session: i32,
    /// Counts the statements of a session.
    pub command: u32,
    /// Tells the scans of one statement apart.
    pub scan: u32,
    pub query: String,
}

impl Process {
    /// `None` outside Greenplum.
    pub fn from_environment() -> Result<Option<Self>> {
        if !is_running_us() {
            return Ok(None);
        }
        let session = number("GP_SESSION_ID", 10)?;
        let command = number("GP_CID", 16)?;
        // Greenplum makes an id of the session and the command where there is no transaction.
        let transaction = Some(text("GP_XID")?).filter(|id| *id != format!("{session}-{command:010}"));
        Ok(Some(Self {
            segment: number("GP_SEGMENT_ID", 10)?,
            segment_count: number::<u32>("GP_SEGMENT_COUNT", 10)?.max(1),
            port: number("GP_SEG_PORT", 10)?,
            data_folder: text("GP_SEG_DATADIR")?.into(),
            database: text("GP_DATABASE")?,
            transaction,
            session,
            command,
            scan: number("GP_SN", 16)?,
            query: text("GP_QUERY_STRING")?,
        }))
    }

    /// Whether `partition` falls to this segment when every segment reads.
    pub fn has_share_of(&self, partition: i32) -> bool {
        i64::from(partition) % i64::from(self.segment_count) == i64::from(self.segment)
    }
}

fn is_running_us() -> bool {
    env::var_os("GP_SEG_PORT").is_some()
}

fn text(name: &str) -> Result<String> {
    let value = env::var_os(name).with_context(|| format!("GP_SEG_PORT is set, but {name} is not"))?;
    Ok(value.to_string_lossy().into())
}

fn number<T: TryFrom<i64>>(name: &str, radix: u32) -> Result<T> {
    let value = text(name)?;
    let parsed = i64::from_str_radix(&value, radix).ok().and_then(|number| number.try_into().ok());
    parsed.with_context(|| format!("{name} is {value:?}, which Greenplum would not set"))
}
