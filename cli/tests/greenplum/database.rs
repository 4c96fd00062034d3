//! Sessions of the cluster, and the reference's tables over a topic of Kafka 3 with ZooKeeper.

use std::env;
use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;

use postgres::{Client, NoTls, SimpleQueryMessage};

use crate::programs::{CONSUMER, put_numbers};
use crate::running::{eventually, piped, run};
use crate::support::{Cluster, Group, Topic, repo_root, unique_name, zookeeper};

pub const LOCATIONS: [&str; 2] = ["ALL", "2"];

/// Holds the cluster's data, the installed programs and their logs.
pub static FOLDER: LazyLock<String> = LazyLock::new(|| {
    let folder = env::var("POLLKA_GREENPLUM_DATA").expect("Greenplum is missing: run scripts/greenplum");
    let mut install = piped(repo_root().join("scripts/install-adb"));
    install.arg("--from").arg(Path::new(CONSUMER).parent().unwrap()).arg(&folder);
    let installed = run(install, "");
    assert_eq!(installed.code, Some(0), "{}", installed.stderr);
    folder
});

pub struct Session(pub Client);

impl Session {
    pub fn new() -> Self {
        Self::in_database("postgres")
    }

    pub fn in_database(name: &str) -> Self {
        Self::connect(-1, &format!("dbname={name}"))
    }

    pub fn on_segment(segment: i32) -> Self {
        Self::connect(segment, "dbname=postgres options='-c gp_session_role=utility'")
    }

    fn connect(segment: i32, settings: &str) -> Self {
        let port: i32 =
            env::var("PGPORT").expect("Greenplum is missing: run scripts/greenplum").parse().unwrap();
        let address = format!("host=127.0.0.1 port={} user=tester {settings}", port + segment + 1);
        let mut client = None;
        eventually("Greenplum answers", || {
            client = Client::connect(&address, NoTls).ok();
            client.is_some()
        });
        Self(client.unwrap())
    }

    /// The rows, with `|` between their columns, or the server's message.
    pub fn attempt(&mut self, sql: &str) -> Result<Vec<String>, String> {
        let messages = self.0.simple_query(sql).map_err(|error| match error.as_db_error() {
            Some(error) => error.message().to_owned(),
            None => error.to_string(),
        })?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(
                (0..row.len()).map(|index| row.get(index).unwrap_or("NULL")).collect::<Vec<_>>().join("|"),
            ),
            _ => None,
        });
        Ok(rows.collect())
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) -> Vec<String> {
        self.attempt(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    #[track_caller]
    pub fn fails(&mut self, sql: &str, cause: &str) {
        let error = self.attempt(sql).map(|rows| rows.len()).expect_err(sql);
        assert!(error.contains(cause), "wanted {cause:?} of {sql}: {error}");
    }

    #[track_caller]
    pub fn numbers(&mut self, sql: &str) -> Vec<u32> {
        let mut numbers: Vec<u32> = self.run(sql).iter().map(|row| row.parse().unwrap()).collect();
        numbers.sort_unstable();
        numbers
    }

    /// Creates `kind`, such as `table`, from what follows its name, and returns the name.
    #[track_caller]
    pub fn create(&mut self, kind: &str, definition: &str) -> String {
        let name = unique_name("t").replace('-', "_");
        self.run(&format!("create {kind} {name} {definition}"));
        name
    }

    /// `rest` starts with what follows `ON`.
    #[track_caller]
    pub fn readable(&mut self, topic: &Topic, columns: &str, flags: &str, rest: &str) -> String {
        let command = consumer(topic, flags);
        self.create("external web table", &format!("({columns}) EXECUTE '{command}' ON {rest}"))
    }

    #[track_caller]
    pub fn writable(&mut self, topic: &Topic, columns: &str, flags: &str, format: &str) -> String {
        let (folder, brokers) = (&*FOLDER, topic.cluster().bootstrap());
        let command = format!(
            "{folder}/usr/lib/adbkafka/adb-kafka-producer -kafka-brokers {brokers} -kafka-topic {topic} {flags} \
             2>>{folder}/producer_$GP_SEGMENT_ID.log"
        );
        self.create(
            "writable external web table",
            &format!("({columns}) EXECUTE '{command}' FORMAT {format}"),
        )
    }
}

/// The reference's command. Only `-timeout` is added, so that an empty topic does not take five seconds.
pub fn consumer(topic: &Topic, flags: &str) -> String {
    let (folder, hosts) = (&*FOLDER, zookeeper::ADDRESS);
    format!(
        "{folder}/usr/lib/adbkafka/adb-kafka-consumer -kafka-topic {topic} -zookeeper-hosts {hosts} -timeout 0 {flags} \
         2>>{folder}/consumer_$GP_SEGMENT_ID.log"
    )
}

/// A topic of numbers, an external table over it, and a table to load them into.
pub struct Feed {
    pub topic: Topic,
    pub source: String,
    pub target: String,
    pub session: Session,
    /// The topic holds the numbers below this.
    pub count: u32,
}

impl Feed {
    pub const PARTITIONS: i32 = 4;

    pub fn new(location: &str, count: u32) -> Self {
        Self::with_flags(location, count, "")
    }

    pub fn with_flags(location: &str, count: u32, flags: &str) -> Self {
        let (topic, mut session) = (Cluster::old().topic("gp", Self::PARTITIONS), Session::new());
        let source = session.readable(&topic, "n int", flags, &format!("{location} FORMAT 'CSV'"));
        let target = session.create("table", "(n int) distributed by (n)");
        let mut feed = Self { topic, source, target, session, count: 0 };
        feed.add(count);
        feed
    }

    pub fn add(&mut self, count: u32) -> Range<u32> {
        let added = self.count..self.count + count;
        put_numbers(&self.topic, Self::PARTITIONS.min(count as i32), added.clone());
        self.count = added.end;
        added
    }

    /// Fills in `SOURCE` and `TARGET`, and `LOAD` as the statement that copies one to the other.
    pub fn sql(&self, sql: &str) -> String {
        let sql = sql.replace("LOAD", "insert into TARGET select * from SOURCE");
        sql.replace("SOURCE", &self.source).replace("TARGET", &self.target)
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) -> Vec<String> {
        self.session.run(&self.sql(sql))
    }

    #[track_caller]
    pub fn fails(&mut self, sql: &str, cause: &str) {
        self.session.fails(&self.sql(sql), cause);
    }

    #[track_caller]
    pub fn numbers(&mut self, sql: &str) -> Vec<u32> {
        self.session.numbers(&self.sql(sql))
    }

    /// Loads twice, and asserts that the table then holds each of the topic's numbers once.
    #[track_caller]
    pub fn assert_exact(&mut self) {
        self.run("LOAD");
        self.run("LOAD");
        let count = self.count;
        let found = self.run("select count(*), count(distinct n), coalesce(max(n) + 1, 0) from TARGET");
        assert_eq!(found, [format!("{count}|{count}|{count}")], "rows, distinct rows, and the end");
    }

    /// The sum of the default group's offsets.
    pub fn committed(&self) -> u32 {
        let group = Group { id: "ADB_consumers".into(), topic: &self.topic };
        // A new cluster has no topic for offsets until a coordinator is asked for.
        group.coordinator();
        (0..Self::PARTITIONS).map(|partition| group.committed(partition).max(0) as u32).sum()
    }
}

/// Uses up transaction ids on every segment. The log has pages of 4,096, and is cut every 131,072.
pub fn pass_transactions(count: u32) {
    for segment in 0..3 {
        let mut session = Session::on_segment(segment);
        for _ in 0..count.div_ceil(1024) {
            session.run(&"begin; select txid_current(); commit;".repeat(1024));
        }
    }
    // Only a distributed snapshot lets a segment cut its log.
    let mut session = Session::new();
    let table = session.create("table", "as select generate_series(1, 9) n distributed by (n)");
    session.run(&format!("table {table}"));
}
