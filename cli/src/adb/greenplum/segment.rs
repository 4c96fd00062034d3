//! A connection to the program's own segment, and what it shows of the query's session.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use postgres::types::{FromSqlOwned, ToSql};
use postgres::{Client, Config, NoTls, Row};

use super::{COORDINATOR, Process};

/// A segment that is this slow to let a local user in is out of order.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The login is a superuser's, so nobody's schema may stand in for the catalog. A lock that is in the way
/// may be the query's own, which waits for this program.
const OPTIONS: &str = "-c search_path=pg_catalog -c lock_timeout=500";

pub struct Segment<'a> {
    pub process: &'a Process,
    client: Client,
}

impl<'a> Segment<'a> {
    /// Logs in as the user that runs the database, whom a segment trusts by default.
    pub fn connect(process: &'a Process) -> Result<Self> {
        // The coordinator has no distributed log, so it must be able to ask the segments.
        let role = if process.segment == COORDINATOR { "" } else { "-c gp_session_role=utility" };
        let mut config = Config::new();
        // The fifth line of this file names the folder of the server's socket.
        let pid_file = fs::read_to_string(process.data_folder.join("postmaster.pid")).unwrap_or_default();
        if let Some(folder) = pid_file.lines().nth(4).filter(|folder| folder.starts_with('/')) {
            config.host_path(folder);
        }
        config
            .host("127.0.0.1")
            .port(process.port)
            .dbname(&process.database)
            .application_name("adb-kafka")
            .options(&format!("{OPTIONS} {role}"))
            .connect_timeout(CONNECT_TIMEOUT);
        let client = config.connect(NoTls).with_context(|| {
            format!(
                "cannot log in to segment {}, whose pg_hba.conf must trust its local owner",
                process.segment
            )
        })?;
        Ok(Self { process, client })
    }

    /// When a session came to this segment, in microseconds. It tells apart sessions that have the same
    /// id, as they do after a restart. `None` if the session is gone.
    pub fn session_start(&mut self, session: i32) -> Result<Option<i64>> {
        self.value(
            "select (extract(epoch from min(backend_start)) * 1e6)::int8 from pg_stat_activity where sess_id = $1",
            &[&session],
        )
    }

    /// Whether the transaction writes to a temporary or unlogged table that it did not create or truncate.
    ///
    /// It may then write no WAL and commit in one phase, which only the segments that stored a row record.
    pub fn may_commit_unlogged(&mut self) -> Result<bool> {
        self.value(
            "select exists (
                 select from pg_locks l join pg_class c on c.oid = l.relation
                 where l.mppsessionid = $1 and l.mode = 'RowExclusiveLock' and c.relpersistence <> 'p'
                     and c.xmax::text not in (
                         select transactionid::text from pg_locks where mppsessionid = $1 and transactionid is not null))",
            &[&self.process.session],
        )
    }

    /// Takes a lock that lasts as long as this connection. False if another has it.
    pub fn try_lock(&mut self, name: i64) -> Result<bool> {
        self.value("select pg_try_advisory_lock($1::int8)", &[&name])
    }

    pub(super) fn rows(&mut self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        let segment = self.process.segment;
        self.client.query(sql, parameters).with_context(|| format!("segment {segment} refused a question"))
    }

    pub(super) fn row(&mut self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Row> {
        self.rows(sql, parameters)?.pop().context("the segment's answer is empty")
    }

    pub(super) fn value<T: FromSqlOwned>(
        &mut self,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<T> {
        Ok(self.row(sql, parameters)?.try_get(0)?)
    }
}
