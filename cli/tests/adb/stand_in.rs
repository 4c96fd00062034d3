//! Greenplum's views and variables, played by PostgreSQL and the test. `scripts/greenplum` has the real ones.

use std::cell::Cell;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::{fs, thread};

use crate::postgres::{folder, scratch, sql, table};
use crate::running::{Finished, Running, piped};
use crate::support::unique_name;

pub const SEGMENTS: [i32; 3] = [0, 1, 2];
const SESSION: i32 = 7;

pub struct StandIn {
    schema: String,
    /// The start of the names of the files behind the views. Like Greenplum's, those ignore snapshots.
    files: String,
    port: u16,
    commands: Cell<u32>,
}

/// An external table, and the segments that run its command.
pub struct External {
    name: String,
    words: Vec<String>,
    segments: Vec<i32>,
}

impl StandIn {
    pub fn new() -> Self {
        let (schema, files) = (unique_name("gp").replace('-', "_"), scratch("gp"));
        let ids =
            |file| format!("regexp_split_to_table(trim(pg_read_file('{files}.{file}')), ' ') distributed_id");
        sql(&format!(
            "create schema {schema}; set search_path = {schema};
             create view gp_distributed_xacts as select * from {};
             create view gp_distributed_log as select * from {};
             create table pg_exttable (reloid oid, execlocation text[], fmttype \"char\", fmtopts text, command text,
                 rejectlimit int, encoding int, writable bool);
             create table pg_locks (mppsessionid int, relation oid, mode text, transactionid xid);
             create table pg_stat_activity as select {SESSION} as sess_id, now() as backend_start;
             create function set_config(text, text, bool) returns text return $2",
            ids("open"),
            ids("log"),
        ));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stand_in =
            Self { schema, files, port: listener.local_addr().unwrap().port(), commands: Cell::new(0) };
        fs::create_dir(&stand_in.files).unwrap();
        stand_in.write("open", "");
        stand_in.write("log", "1700000000-0000000000");
        let schema = stand_in.schema.clone();
        thread::spawn(move || listener.incoming().for_each(|client| pass_on(client.unwrap(), &schema)));
        stand_in
    }

    fn write(&self, file: &str, ids: &str) {
        fs::write(format!("{}.new", self.files), ids).unwrap();
        fs::rename(format!("{}.new", self.files), format!("{}.{file}", self.files)).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(format!("{}.{file}", self.files)).unwrap()
    }

    /// `options` are as `pg_exttable` has them.
    pub fn external(&self, command: &Command, segments: &[i32], columns: &str, options: &str) -> External {
        let words = [command.get_program()].into_iter().chain(command.get_args());
        let words: Vec<String> = words.map(|word| word.to_str().unwrap().into()).collect();
        let (name, format) =
            (table(&format!("({columns})")), if options.contains("quote") { 'c' } else { 't' });
        sql(&format!(
            "insert into {}.pg_exttable values ('{name}'::regclass, '{{TOTAL_SEGS:{}}}', '{format}', $o${options}$o$,
                 $c${}$c$, null, pg_char_to_encoding('UTF8'), {})",
            self.schema,
            segments.len(),
            words.join(" "),
            words[0].ends_with("producer"),
        ));
        External { name, words, segments: segments.into() }
    }

    /// A CSV table of one number.
    pub fn numbers(&self, command: &Command, segments: &[i32]) -> External {
        self.external(command, segments, "n int", r#"delimiter ',' null '' escape '"' quote '"'"#)
    }

    pub fn begin(&self) -> String {
        let id = format!("1700000000-{:010}", 1000 + self.next_command());
        self.write("open", &format!("{} {id}", self.read("open")));
        id
    }

    pub fn commit(&self, id: &str) {
        self.write("log", &format!("{id} {}", self.read("log")));
        self.roll_back(id);
    }

    pub fn roll_back(&self, id: &str) {
        self.write("open", &self.read("open").replace(id, ""));
    }

    /// Leaves only a newer transaction in the log.
    pub fn cut_log(&self) {
        self.write("log", "1700000001-0000000001");
    }

    /// The session and its commands get the numbers that they had before.
    pub fn restart(&self) {
        sql(&format!("update {}.pg_stat_activity set backend_start = now()", self.schema));
        self.commands.set(0);
    }

    fn next_command(&self) -> u32 {
        self.commands.replace(self.commands.get() + 1)
    }

    /// Starts a statement, in which `TABLE` stands for the table's name.
    pub fn start(&self, table: &External, transaction: Option<&str>, query: &str) -> Vec<Running> {
        let number = self.next_command();
        let start = |segment: &i32| {
            let mut command = piped(&table.words[0]);
            command.args(&table.words[1..]).envs([
                ("GP_XID", transaction.map_or(format!("{SESSION}-{number:010}"), str::to_owned)),
                ("GP_SESSION_ID", SESSION.to_string()),
                ("GP_CID", format!("{number:x}")),
                ("GP_SN", "0".into()),
                ("GP_SEGMENT_ID", segment.to_string()),
                ("GP_SEGMENT_COUNT", SEGMENTS.len().to_string()),
                ("GP_SEG_PORT", self.port.to_string()),
                ("GP_SEG_DATADIR", self.files.clone()),
                ("GP_DATABASE", "postgres".into()),
                ("GP_QUERY_STRING", query.replace("TABLE", &table.name)),
            ]);
            Running::start(command)
        };
        table.segments.iter().map(start).collect()
    }

    pub fn run(&self, table: &External, transaction: Option<&str>, query: &str) -> Vec<Finished> {
        let scans = self.start(table, transaction, query).into_iter();
        let scans: Vec<_> = scans.map(|running| thread::spawn(move || running.finish())).collect();
        scans.into_iter().map(|scan| scan.join().unwrap()).collect()
    }

    /// The rows of a statement that succeeds, in order.
    #[track_caller]
    pub fn rows(&self, table: &External, transaction: Option<&str>, query: &str) -> Vec<String> {
        let mut rows = Vec::new();
        for scan in self.run(table, transaction, query) {
            rows.extend(scan.text().lines().take_while(|&line| line != r"\.").map(str::to_owned));
        }
        rows.sort_by_key(|row| (row.len(), row.clone()));
        rows
    }

    #[track_caller]
    pub fn read_numbers(&self, table: &External, transaction: Option<&str>) -> Vec<u32> {
        self.rows(table, transaction, "select * from TABLE").iter().map(|row| row.parse().unwrap()).collect()
    }

    /// The rows of a transaction that commits.
    #[track_caller]
    pub fn load(&self, table: &External) -> Vec<u32> {
        let transaction = self.begin();
        let numbers = self.read_numbers(table, Some(&transaction));
        self.commit(&transaction);
        numbers
    }
}

/// A watcher ends when its segment's folder is gone.
impl Drop for StandIn {
    fn drop(&mut self) {
        self.write("open", "");
        _ = fs::remove_dir(&self.files);
    }
}

/// Replaces the client's first message, since PostgreSQL refuses Greenplum's options, and copies the rest.
fn pass_on(mut client: TcpStream, schema: &str) {
    let mut len = [0; 4];
    client.read_exact(&mut len).unwrap();
    let mut startup = vec![0; u32::from_be_bytes(len) as usize - 4];
    client.read_exact(&mut startup).unwrap();
    assert!(String::from_utf8_lossy(&startup).contains("gp_session_role=utility"));
    let settings = format!("\0\x03\0\0user\0test\0database\0postgres\0search_path\0{schema},pg_catalog\0\0");
    let mut server = UnixStream::connect(format!("{}/.s.PGSQL.5432", folder())).unwrap();
    server.write_all(&[&(settings.len() as u32 + 4).to_be_bytes(), settings.as_bytes()].concat()).unwrap();
    client.set_nodelay(true).unwrap();
    let (mut to_client, mut from_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
    thread::spawn(move || (io::copy(&mut from_server, &mut to_client), to_client.shutdown(Shutdown::Both)));
    thread::spawn(move || (io::copy(&mut client, &mut server), server.shutdown(Shutdown::Both)));
}
