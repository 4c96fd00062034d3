//! Whether a distributed transaction committed.
//!
//! A segment's `gp_distributed_log` lists the commits. Absence from it means a rollback only if the log
//! still reaches back that far, since it is cut every 131,072 transactions.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{COORDINATOR, Segment};

/// How long the coordinator may take to begin a transaction, once it has started a program.
const BEGIN_TIMEOUT: Duration = Duration::from_secs(30);
const BEGIN_RECHECK: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Open,
    Committed,
    /// It has ended, and the log would have listed a commit.
    RolledBack,
    /// It has ended, and the log may have forgotten it.
    Forgotten,
}

/// What one reading of the log shows.
struct Reading {
    is_listed: bool,
    /// The id of its oldest entry. Ids sort by when their transactions began.
    oldest: Option<String>,
}

impl Segment<'_> {
    /// The transaction that the query's session has open, or is about to begin.
    pub fn await_transaction(&mut self) -> Result<String> {
        let sql = "select max(distributed_id) from gp_distributed_xacts
                   where gp_session_id = $1 and distributed_xid::text <> '0'";
        let due = Instant::now() + BEGIN_TIMEOUT;
        loop {
            if let Some(transaction) = self.value(sql, &[&self.process.session])? {
                return Ok(transaction);
            }
            ensure!(Instant::now() < due, "it has no transaction: put it between BEGIN and COMMIT");
            thread::sleep(BEGIN_RECHECK);
        }
    }

    pub fn is_open(&mut self, transaction: &str) -> Result<bool> {
        // A transaction moves from the first view to the second and on to the log, so this order misses none.
        let running = "select exists (select from gp_distributed_xacts where distributed_id = $1)";
        let prepared =
            format!("select exists (select from {} where gid = $1)", self.view("pg_prepared_xacts"));
        Ok(self.value(running, &[&transaction])? || self.value(&prepared, &[&transaction])?)
    }

    /// Keeps the log from being cut past the transactions that are open now, until the connection closes.
    ///
    /// A long transaction is what holds the cut back, so without this its commit could vanish at once.
    pub fn pin_log(&mut self) -> Result<()> {
        self.rows("begin isolation level repeatable read", &[])?;
        self.rows(&format!("select from {} limit 1", self.view("pg_database")), &[])?;
        Ok(())
    }

    pub fn outcome(&mut self, transaction: &str) -> Result<Outcome> {
        if self.is_open(transaction)? {
            return Ok(Outcome::Open);
        }
        let is_coordinator = self.process.segment == COORDINATOR;
        let mut reading = self.read_log(transaction)?;
        // The view is empty while its newest page of 4,096 transactions has yet to be written to disk.
        // The coordinator cannot tell whether that is so on some segment.
        for _ in 0..2 {
            if reading.is_listed || (reading.oldest.is_some() && !is_coordinator) {
                break;
            }
            self.rows("checkpoint", &[])?;
            reading = self.read_log(transaction)?;
        }
        Ok(match reading {
            Reading { is_listed: true, .. } => Outcome::Committed,
            Reading { oldest: Some(oldest), .. } if *oldest < *transaction && !is_coordinator => {
                Outcome::RolledBack
            }
            _ => Outcome::Forgotten,
        })
    }

    fn read_log(&mut self, transaction: &str) -> Result<Reading> {
        // The view lists the newest first, so the largest `age` is the oldest entry's.
        let sql = format!(
            "select coalesce(bool_or(distributed_id = $1), false),
                    (max(array[lpad(age::text, 12, '0'), distributed_id]))[2]
             from (select distributed_id, row_number() over () as age from {}) entries",
            self.view("gp_distributed_log")
        );
        let row = self.row(&sql, &[&transaction])?;
        Ok(Reading { is_listed: row.try_get(0)?, oldest: row.try_get(1)? })
    }

    /// The coordinator reads a view on all of the segments.
    fn view(&self, name: &str) -> String {
        if self.process.segment == COORDINATOR { format!("gp_dist_random('{name}')") } else { name.into() }
    }
}
