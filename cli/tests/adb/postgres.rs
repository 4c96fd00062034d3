//! A private PostgreSQL with the connector installed beside it. Its sessions stand in for segments whose
//! transactions the programs cannot follow.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use crate::programs::CONSUMER;
use crate::running::{Running, eventually, piped, run};
use crate::support::{Group, Topic, repo_root, unique_name};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

/// Serves on a socket in its folder until its input ends, which is when the tests do, however they end.
const SERVE: &str = r#"
    if "$0/initdb" --auth trust --username test --encoding UTF8 --no-locale --no-sync data; then
        "$0/postgres" -D data -k "$PWD" -c listen_addresses= -c fsync=off -c autovacuum=off -c jit=off \
            -c max_parallel_workers_per_gather=0 -c work_mem=256MB -c timezone=UTC &
        read -r _
        kill -QUIT $!
        wait
        rm -rf "$PWD"
    fi"#;

struct Server {
    programs: PathBuf,
    folder: PathBuf,
    _keeper: Child,
}

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let versions = fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is missing: run scripts/setup");
    let programs = versions.map(|entry| entry.unwrap().path().join("bin"));
    let programs = programs.filter(|folder| folder.join("initdb").exists()).max().expect("run scripts/setup");
    let folder = tempfile::Builder::new().prefix("pollka-adb-").tempdir().unwrap().keep();

    let mut keeper = Command::new("sh");
    let log = File::create(folder.join("server.log")).unwrap();
    keeper.args(["-c", SERVE]).arg(&programs).current_dir(&folder).process_group(0);
    keeper.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
    let mut install = piped(repo_root().join("scripts/install-adb"));
    install.arg("--from").arg(Path::new(CONSUMER).parent().unwrap()).arg(&folder);
    let installed = run(install, "");
    assert_eq!(installed.code, Some(0), "{}", installed.stderr);
    if folder.metadata().unwrap().uid() == 0 {
        let mut chown = piped("chown");
        chown.args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(&folder);
        run(chown, "").ok();
        keeper.uid(NOBODY).gid(NOBODY);
    }

    let server = Server { programs, folder, _keeper: keeper.spawn().unwrap() };
    eventually("PostgreSQL answers", || server.start("select").finish().code == Some(0));
    server
});

impl Server {
    fn start(&self, sql: &str) -> Running {
        let mut psql = piped(self.programs.join("psql"));
        psql.env_clear().env("PGCLIENTENCODING", "UTF8").arg("--host").arg(&self.folder);
        psql.args(["-XAtq", "--username", "test", "--dbname", "postgres", "--command", sql]);
        Running::start(psql)
    }
}

/// The prefix of the installed programs, and a place where they can write.
pub fn folder() -> &'static str {
    SERVER.folder.to_str().unwrap()
}

/// A new file name that the server's programs can use.
pub fn scratch(label: &str) -> String {
    format!("{}/{}", folder(), unique_name(label))
}

#[track_caller]
pub fn sql(sql: &str) -> String {
    SERVER.start(sql).finish().text().trim_end().into()
}

/// Creates a table from what follows its name in the statement.
pub fn table(definition: &str) -> String {
    let name = unique_name("t").replace('-', "_");
    sql(&format!("create unlogged table {name} {definition}"));
    name
}

#[track_caller]
pub fn assert_same_rows(expected: &str, actual: &str) {
    let counts = sql(&format!("select count(*) from {expected} union all select count(*) from {actual}"));
    assert_eq!(counts.lines().next(), counts.lines().last(), "the tables differ in length");
    assert_eq!(sql(&format!("table {expected} except all table {actual} limit 3")), "", "rows are missing");
}

pub fn consumer(group: &Group<'_>, flags: &str) -> String {
    format!("{} -consumer-group {} -timeout 0 {flags}", installed("consumer", group.topic), group.id)
}

pub fn producer(topic: &Topic, flags: &str) -> String {
    format!("{} {flags}", installed("producer", topic))
}

fn installed(role: &str, topic: &Topic) -> String {
    let brokers = topic.cluster().bootstrap();
    format!("{}/usr/lib/adbkafka/adb-kafka-{role} -kafka-brokers {brokers} -kafka-topic {topic}", folder())
}

/// The sessions that together play one query of Greenplum's, with the variables that it sets.
pub struct Query {
    id: String,
    log: String,
    segments: Vec<Running>,
}

impl Query {
    pub fn new() -> Self {
        Self { id: unique_name("xid"), log: scratch("log"), segments: Vec::new() }
    }

    /// Starts `count` segments. In `statement`, `PROGRAM` gets `command` and `SEGMENT` is the segment's number.
    pub fn start(&mut self, count: usize, statement: &str, command: &str) -> &mut Self {
        for _ in 0..count {
            let (Self { id, log, .. }, segment) = (&*self, self.segments.len());
            let program =
                format!("program $p$export GP_XID={id} GP_SEGMENT_ID={segment}; exec 2>>{log}; {command}$p$");
            let statement = statement.replace("SEGMENT", &segment.to_string()).replace("PROGRAM", &program);
            self.segments.push(SERVER.start(&statement));
        }
        self
    }

    /// Waits for the segments. If one failed, the error is what the programs and then the server said.
    pub fn finish(&mut self) -> Result<(), String> {
        let finished: Vec<_> = self.segments.drain(..).map(Running::finish).collect();
        match finished.into_iter().find(|session| session.code != Some(0)) {
            Some(failed) => Err(fs::read_to_string(&self.log).unwrap_or_default() + &failed.stderr),
            None => Ok(()),
        }
    }
}

/// Runs one query into a new table, and returns its name.
pub fn load(columns: &str, segments: usize, command: &str, options: &str) -> Result<String, String> {
    let name = table(&format!("({columns})"));
    Query::new().start(segments, &format!("copy {name} from PROGRAM ({options})"), command).finish()?;
    Ok(name)
}

/// The rows of one query of a topic that holds numbers, in order.
#[track_caller]
pub fn load_numbers(group: &Group<'_>, segments: usize) -> Vec<u32> {
    numbers_in(&load("n int", segments, &consumer(group, ""), "format csv").unwrap())
}

pub fn numbers_in(table: &str) -> Vec<u32> {
    sql(&format!("select n from {table} order by n")).lines().map(|line| line.parse().unwrap()).collect()
}

/// Shell commands that pass their input on slowly, until the file `gate` exists.
pub fn crawl_until(gate: &str) -> String {
    format!("until [ -e {gate} ]; do head -c 16384; sleep 0.1; done; cat")
}
