//! The external table that runs this program. A segment does not say which that is, so it is found by its
//! command, and by its name in the query.

use std::env;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use postgres::Row;
use regex_lite::Regex;

use super::{Process, Query, Segment};

/// `$3` chooses the tables that the transaction has made, changed or dropped, or else the others. Names and
/// commands come as bytes, because the program's own arguments are in the database's encoding.
const TABLES: &str = "
    select (select convert_to(relname::text, getdatabaseencoding()) from pg_class
            where oid = x.reloid order by xmax::text <> '0' limit 1) as name,
        convert_to(command, getdatabaseencoding()) as command,
        execlocation[1] as location,
        fmttype::text as format,
        convert_to(fmtopts, getdatabaseencoding()) as options,
        pg_encoding_to_char(encoding)::text as encoding,
        getdatabaseencoding()::text as database_encoding,
        rejectlimit is not null as has_reject_limit,
        array(select is_bytea from (
                  select distinct on (attnum) attnum, attisdropped, atttypid = 'bytea'::regtype as is_bytea
                  from pg_attribute where attrelid = x.reloid and attnum > 0 order by attnum, xmax::text <> '0'
              ) columns where not attisdropped order by attnum) as bytea_columns
    from pg_exttable x
    where writable = $2 and command is not null and (not $3 or x.xmax::text = '0') and $3 = (reloid in (
        select relation from pg_locks where mppsessionid = $1 and relation is not null and mode = 'AccessExclusiveLock'))";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Readable,
    Writable,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    /// Tables that have the same command and format cannot be told apart.
    pub names: Vec<String>,
    pub location: Location,
    /// `None` for a custom format.
    pub options: Option<Options>,
    pub encoding: String,
    pub database_encoding: String,
    /// Whether the database sets bad rows aside, under `SEGMENT REJECT LIMIT`.
    pub has_reject_limit: bool,
    /// For each column, whether its type is `bytea`.
    pub bytea_columns: Vec<bool>,
    /// Whether the command is this program and nothing else, with the same arguments on every segment.
    pub is_run_directly: bool,
}

/// The table's `ON` clause.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Location {
    All,
    /// This many processes, on segments that none of them knows.
    Count(u32),
    Unknown,
}

/// What follows `FORMAT`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Options {
    pub is_csv: bool,
    pub delimiter: String,
    pub null: String,
    pub escape: String,
    pub quote: Option<String>,
    pub has_header: bool,
    pub newline: Option<String>,
}

/// How well a table's command fits the way in which this program was called.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It has neither the program's name nor the topic's, but may be a script that has.
    Script,
    /// It names the program, with arguments that the shell may have expanded.
    Program,
    Topic,
    /// It has the arguments, among other words.
    Arguments,
    Exact,
}

impl Segment<'_> {
    /// `None` under `COPY ... PROGRAM`, which has no table. With `has_format`, the flags give the format.
    pub fn table(
        &mut self,
        direction: Direction,
        query: &Query,
        topic: &str,
        has_format: bool,
    ) -> Result<Option<Table>> {
        let Process { session, segment_count, .. } = *self.process;
        let is_writable = direction == Direction::Writable;
        let mut rows = self.rows(TABLES, &[&session, &is_writable, &false])?;
        // What the query's own transaction has created is not yet visible to this connection.
        self.rows("select set_config('gp_select_invisible', 'on', false)", &[])?;
        rows.extend(self.rows(TABLES, &[&session, &is_writable, &true])?);
        self.rows("select set_config('gp_select_invisible', 'off', false)", &[])?;

        let arguments: Vec<String> = env::args_os().map(|word| word.to_string_lossy().into()).collect();
        let names = query.names();
        let mut candidates = Vec::new();
        for row in &rows {
            if let Some(fit) = fit(&text(row, "command")?, &arguments, topic) {
                candidates.push(((names.contains(&text(row, "name")?), fit), row));
            }
        }
        let best = candidates.iter().map(|(rank, _)| *rank).max();
        if names.contains("copy") && names.contains("program") && best < Some((true, Fit::Script)) {
            return Ok(None);
        }
        candidates.retain(|(rank, _)| Some(*rank) == best);
        let mut tables = candidates.iter().map(|((_, fit), row)| Table::from_row(row, *fit, segment_count));
        let first = tables.next().context("no external table has this command")??;
        tables.try_fold(first, |merged, table| merged.merge(table?, has_format)).map(Some)
    }
}

impl Table {
    fn from_row(row: &Row, fit: Fit, segment_count: u32) -> Result<Self> {
        let location: &str = row.try_get("location")?;
        let location = match location.split_once(':').unwrap_or((location, "")) {
            ("ALL_SEGMENTS", _) => Location::All,
            ("TOTAL_SEGS", count) if count.parse::<u32>()? >= segment_count => Location::All,
            ("TOTAL_SEGS", count) => Location::Count(count.parse()?),
            ("MASTER_ONLY" | "SEGMENT_ID", _) => Location::Count(1),
            _ => Location::Unknown,
        };
        let options = match row.try_get("format")? {
            format @ ("c" | "t") => Some(Options::parse(format == "c", &text(row, "options")?)?),
            _ => None,
        };
        Ok(Self {
            names: vec![text(row, "name")?],
            location,
            options,
            encoding: row.try_get("encoding")?,
            database_encoding: row.try_get("database_encoding")?,
            has_reject_limit: row.try_get("has_reject_limit")?,
            bytea_columns: row.try_get("bytea_columns")?,
            is_run_directly: fit == Fit::Exact,
        })
    }

    /// What holds for both of two tables, either of which may be ours.
    fn merge(mut self, other: Self, has_format: bool) -> Result<Self> {
        let has_bytea = self.bytea_columns.contains(&true) || other.bytea_columns.contains(&true);
        if (&self.options, &self.encoding) != (&other.options, &other.encoding)
            || (has_bytea && self.bytea_columns != other.bytea_columns)
        {
            let (one, another) = (&self.names[0], &other.names[0]);
            ensure!(
                has_format,
                "tables {one} and {another} have the same command and other formats: give -format"
            );
            self.options = None;
            self.encoding.clear();
            self.bytea_columns.clear();
        }
        if self.location != other.location {
            self.location = Location::Unknown;
        }
        self.has_reject_limit |= other.has_reject_limit;
        self.names.extend(other.names);
        Ok(self)
    }

    /// Whether every segment runs this program, so that they can divide the partitions by their numbers.
    pub fn runs_everywhere(&self) -> bool {
        self.location == Location::All && self.is_run_directly
    }
}

impl Options {
    /// Greenplum writes the options in this order, and escapes nothing in them.
    fn parse(is_csv: bool, text: &str) -> Result<Self> {
        let pattern = Regex::new(concat!(
            r"(?s)^delimiter '(?<delimiter>(?i:off)|.)' null '(?<null>.*?)' escape '(?<escape>(?i:off)|.)'",
            r"(?: quote '(?<quote>.)')?(?<header> header)?.*?(?: newline '(?<newline>\w+)')?$",
        ))?;
        let found =
            pattern.captures(text).with_context(|| format!("the table's options are unknown: {text}"))?;
        let optional = |name| found.name(name).map(|value| value.as_str().to_owned());
        Ok(Self {
            is_csv,
            delimiter: found["delimiter"].into(),
            null: found["null"].into(),
            escape: found["escape"].into(),
            quote: optional("quote"),
            has_header: found.name("header").is_some(),
            newline: optional("newline"),
        })
    }
}

fn text(row: &Row, column: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(row.try_get(column)?).into())
}

/// `None` if the command runs this program in some other way.
fn fit(command: &str, arguments: &[String], topic: &str) -> Option<Fit> {
    // shlex would take a line that is continued after a space for an empty word.
    let words = shlex::split(&command.replace(" \\\n", " ")).unwrap_or_default();
    if let Some(at) = words.windows(arguments.len()).position(|window| window == arguments) {
        let (before, after) = (&words[..at], &words[at + arguments.len()..]);
        let is_alone = before.iter().all(|word| word == "exec") && redirects_only_errors(after);
        let has_more_flags = after.first().is_some_and(|word| word.starts_with('-'));
        return (!has_more_flags).then_some(if is_alone { Fit::Exact } else { Fit::Arguments });
    }
    let program = Path::new(arguments.first()?).file_name()?.to_str()?;
    let is_in_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let has_word = |word: &str| command.split(|letter| !is_in_name(letter)).any(|found| found == word);
    match (has_word(program), has_word(topic)) {
        (_, true) => Some(Fit::Topic),
        (true, false) => has_variable_arguments(command).then_some(Fit::Program),
        (false, false) => Some(Fit::Script),
    }
}

/// The name of the log does not count, since nearly every table has `$GP_SEGMENT_ID` there.
fn has_variable_arguments(command: &str) -> bool {
    let command = command.replace("2>> ", "2>>").replace("2> ", "2>");
    command.split_whitespace().any(|word| word.contains(['$', '`']) && !word.starts_with("2>"))
}

fn redirects_only_errors(words: &[String]) -> bool {
    let target = match words {
        [] => return true,
        [joined] => joined.strip_prefix("2>"),
        [operator, target] if operator == "2>" || operator == "2>>" => Some(target.as_str()),
        _ => None,
    };
    target.is_some_and(|target| !target.contains([';', '|', '&']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_whatever_characters_they_hold() {
        let csv =
            Options::parse(true, "delimiter ''' null 'a' b' escape ' ' quote ''' header newline 'CRLF'")
                .unwrap();
        assert_eq!([&csv.delimiter, &csv.null, &csv.escape], ["'", "a' b", " "]);
        assert_eq!(
            (csv.quote.as_deref(), csv.has_header, csv.newline.as_deref()),
            (Some("'"), true, Some("CRLF"))
        );
        let text =
            Options::parse(false, "delimiter 'OFF' null '\\N' escape 'off' fill missing fields").unwrap();
        assert_eq!([&text.delimiter, &text.null, &text.escape], ["OFF", "\\N", "off"]);
        assert_eq!((text.quote, text.has_header, text.newline), (None, false, None));
    }

    #[test]
    fn only_the_program_alone_with_literal_arguments_fits_exactly() {
        let arguments = ["/bin/consumer", "-kafka-topic", "a"].map(String::from);
        for (command, expected) in [
            ("/bin/consumer -kafka-topic a", Some(Fit::Exact)),
            ("exec /bin/consumer \\\n -kafka-topic 'a' 2>>/tmp/log_$GP_SEGMENT_ID.log\n", Some(Fit::Exact)),
            ("/bin/consumer -kafka-topic a 2>> log", Some(Fit::Exact)),
            ("/bin/consumer -kafka-topic a 2>log|sort", Some(Fit::Arguments)),
            ("/bin/consumer -kafka-topic a | sort", Some(Fit::Arguments)),
            ("[ $GP_SEGMENT_ID = 1 ] && /bin/consumer -kafka-topic a", Some(Fit::Arguments)),
            ("/bin/consumer -kafka-topic a; echo", Some(Fit::Topic)),
            ("/bin/consumer -kafka-topic $TOPIC", Some(Fit::Program)),
            ("/opt/load.sh", Some(Fit::Script)),
            ("/bin/consumer -kafka-topic a -key", None),
            ("/bin/consumer -kafka-topic b", None),
            ("/bin/consumer -kafka-topic b 2>> log_$GP_SEGMENT_ID", None),
        ] {
            assert!(fit(command, &arguments, "a") == expected, "{command}");
        }
    }
}
