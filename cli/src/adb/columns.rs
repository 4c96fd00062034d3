//! How the parts of a message lie in a table's columns, for both programs.

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::dialect::{self, Dialect};
use super::encoding::Transcoder;
use super::greenplum::Table;

#[derive(Args)]
#[group(id = "columns")]
pub struct Flags {
    /// A column holds the message's key
    #[arg(long)]
    key: bool,

    /// The last column holds the whole message, such as JSON or binary, which is then not a row
    #[arg(long)]
    raw: bool,

    /// Which of those two are of type bytea [default: as the table has them]
    #[arg(long, value_name = "PARTS", value_delimiter = ',', ignore_case = true)]
    bytea: Vec<Part>,

    /// Convert between UTF-8 messages and a database in another encoding [default: true]
    #[arg(long, value_name = "BOOL", require_equals = true, num_args = 0..=1, default_missing_value = "true")]
    transcode: Option<bool>,

    #[command(flatten)]
    pub dialect: dialect::Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    Key,
    Message,
}

/// The type of a column that holds a key or a whole message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Column {
    Text,
    Bytea,
}

pub struct Columns {
    pub dialect: Dialect,
    pub key: Option<Column>,
    /// `None` if the message is itself a row.
    pub message: Option<Column>,
    pub transcoder: Option<Transcoder>,
}

impl Columns {
    /// `key_index` is the column that a key would be in.
    pub fn new(flags: &Flags, table: Option<&Table>, key_index: usize) -> Result<Self> {
        let dialect = Dialect::new(&flags.dialect, table.and_then(|table| table.options.as_ref()))?;
        ensure!(dialect.has_delimiter() || !flags.key, "-key needs a table with a delimiter");
        let bytea_columns = table.map_or(&[][..], |table| &table.bytea_columns);
        let column = |part: Part, is_bytea: Option<&bool>| match flags.bytea.contains(&part)
            || is_bytea == Some(&true)
        {
            true => Column::Bytea,
            false => Column::Text,
        };
        let transcoder = match table.filter(|_| flags.transcode != Some(false)) {
            Some(table) => {
                Transcoder::for_table(table).with_context(|| format!("table {}", table.names[0]))?
            }
            None => None,
        };
        Ok(Self {
            dialect,
            key: flags.key.then(|| column(Part::Key, bytea_columns.get(key_index))),
            message: flags.raw.then(|| column(Part::Message, bytea_columns.last())),
            transcoder,
        })
    }
}
