//! A table's format, and where `COPY` takes a row of it to end.

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use memchr::{memchr2, memchr3};

use super::greenplum::Options;

/// No text holds this byte, so it serves for `DELIMITER 'OFF'`.
const NO_DELIMITER: u8 = 0;

#[derive(Args)]
#[group(id = "table")]
#[command(next_help_heading = "The table's format, which in Greenplum comes from the table itself")]
pub struct Flags {
    /// The table's FORMAT [default: csv]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Its DELIMITER, with \t for a tab [default: a comma in CSV, a tab in TEXT]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<String>,

    /// Its QUOTE, in CSV [default: "]
    #[arg(long, value_name = "CHARACTER")]
    quote: Option<String>,

    /// Its ESCAPE, which may be `off` in TEXT [default: the quote in CSV, \ in TEXT]
    #[arg(long, value_name = "CHARACTER")]
    escape: Option<String>,

    /// Its NULL [default: nothing in CSV, \N in TEXT]
    #[arg(long, value_name = "TEXT")]
    null: Option<String>,
}

impl Flags {
    pub fn has_format(&self) -> bool {
        self.format.is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Csv,
    Text,
}

#[derive(Clone)]
pub struct Dialect {
    pub(super) style: Style,
    pub delimiter: u8,
    pub null: Vec<u8>,
    pub line_end: &'static [u8],
}

#[derive(Clone, Copy)]
pub(super) enum Style {
    Csv { quote: u8, escape: u8 },
    Text { escape: Option<u8> },
}

/// Why some bytes are not exactly one row.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error(r"it holds \. which would end the load")]
    EndMarker,
    #[error("a quote is never closed, which would merge rows")]
    OpenQuote,
    #[error("a line ends in a lone backslash, which would merge rows")]
    LastBackslash,
    #[error("it holds a bare line feed, which would split the row")]
    LineFeed,
    #[error("it holds a bare carriage return, which would split the row")]
    CarriageReturn,
    #[error("one of its columns needs an escape, and the table's ESCAPE is off")]
    NeedsEscape,
    #[error("its timestamp is past the year 9999")]
    FarTimestamp,
    #[error("it has a character that the table's encoding lacks")]
    ForeignCharacter,
    #[error("its key or value is binary, which needs a column of type bytea")]
    Binary,
}

/// How far a row has been searched for its end.
#[derive(Default)]
pub struct Scan {
    at: usize,
    pub is_quoted: bool,
}

impl Dialect {
    /// Each flag overrides what the table says.
    pub fn new(flags: &Flags, table: Option<&Options>) -> Result<Self> {
        let format_of = |table: &Options| if table.is_csv { Format::Csv } else { Format::Text };
        let format = flags.format.or(table.map(format_of)).unwrap_or(Format::Csv);
        let table = table.filter(|table| format_of(table) == format);
        let delimiter = flags.delimiter.as_deref().or(table.map(|table| &*table.delimiter));
        let escape = flags.escape.as_deref().or(table.map(|table| &*table.escape));
        let null = flags.null.as_deref().or(table.map(|table| &*table.null));
        let (style, usual_delimiter, usual_null) = match format {
            Format::Csv => {
                let quote = flags.quote.as_deref().or(table.and_then(|table| table.quote.as_deref()));
                let quote = character("quote", quote, b'"')?;
                (Style::Csv { quote, escape: character("escape", escape, quote)? }, b',', "")
            }
            Format::Text => {
                ensure!(flags.quote.is_none(), "-quote is only for -format csv");
                let escape = (!is_off(escape)).then(|| character("escape", escape, b'\\')).transpose()?;
                (Style::Text { escape }, b'\t', r"\N")
            }
        };
        let delimiter = if is_off(delimiter) {
            NO_DELIMITER
        } else {
            character("delimiter", delimiter, usual_delimiter)?
        };
        let special = match style {
            Style::Csv { quote, .. } => Some(quote),
            Style::Text { escape } => escape,
        };
        ensure!(Some(delimiter) != special, "-delimiter must differ from the quote and the escape");
        let line_end: &[u8] = match table.and_then(|table| table.newline.as_deref()) {
            Some(name) if name.eq_ignore_ascii_case("crlf") => b"\r\n",
            Some(name) if name.eq_ignore_ascii_case("cr") => b"\r",
            _ => b"\n",
        };
        let dialect = Self { style, delimiter, null: null.unwrap_or(usual_null).into(), line_end };
        let is_field = dialect.row(&dialect.null) == Ok(&dialect.null) && !dialect.null.contains(&delimiter);
        ensure!(is_field, "-null must be one field");
        Ok(dialect)
    }

    pub fn has_delimiter(&self) -> bool {
        self.delimiter != NO_DELIMITER
    }

    /// Finds the CR or LF that ends the row at the start of `bytes`. After `None`, call it again with more.
    #[inline]
    pub fn find_end(&self, bytes: &[u8], scan: &mut Scan) -> Result<Option<usize>, Flaw> {
        loop {
            let rest = &bytes[scan.at..];
            let found = match self.style {
                Style::Csv { quote, escape } if scan.is_quoted => memchr2(quote, escape, rest),
                Style::Csv { quote, .. } => memchr3(quote, b'\n', b'\r', rest),
                Style::Text { .. } => memchr3(b'\\', b'\n', b'\r', rest),
            };
            scan.at += found.unwrap_or(rest.len());
            scan.at += match (&bytes[scan.at..], self.style) {
                ([], _) => return Ok(None),
                ([b'\n' | b'\r', ..], _) => return check_marker(&bytes[..scan.at]).map(|()| Some(scan.at)),
                (&[byte, ..], Style::Csv { quote, .. }) if byte == quote => {
                    scan.is_quoted ^= true;
                    1
                }
                // What is left starts with an escape. In TEXT, rows are cut by backslashes whatever ESCAPE says.
                ([_], _) => return Ok(None),
                ([_, b'.', ..], Style::Text { .. }) => return Err(Flaw::EndMarker),
                ([_, b'\n' | b'\r', ..], Style::Text { .. }) => return Err(Flaw::LastBackslash),
                _ => 2,
            };
        }
    }

    /// The one row that a message holds, without the line end that it may have.
    #[inline]
    pub fn row<'a>(&self, message: &'a [u8]) -> Result<&'a [u8], Flaw> {
        let mut scan = Scan::default();
        match self.find_end(message, &mut scan)?.map(|end| message.split_at(end)) {
            Some((row, b"\n" | b"\r\n" | b"\r")) => Ok(row),
            Some((_, [b'\n', ..] | [_, b'\n', ..])) => Err(Flaw::LineFeed),
            Some(_) => Err(Flaw::CarriageReturn),
            None if scan.is_quoted => Err(Flaw::OpenQuote),
            None if scan.at < message.len() => Err(Flaw::LastBackslash),
            None => check_marker(message).map(|()| message),
        }
    }
}

fn check_marker(row: &[u8]) -> Result<(), Flaw> {
    if row == br"\." { Err(Flaw::EndMarker) } else { Ok(()) }
}

fn is_off(setting: Option<&str>) -> bool {
    setting.is_some_and(|text| text.eq_ignore_ascii_case("off"))
}

fn character(flag: &str, given: Option<&str>, default: u8) -> Result<u8> {
    match given.map(str::as_bytes) {
        None => Ok(default),
        Some(br"\t") => Ok(b'\t'),
        Some(&[byte]) if !matches!(byte, b'\n' | b'\r' | b'0'..=b'9') => Ok(byte),
        Some(_) => bail!("-{flag} takes one ASCII character, other than a digit or a line end"),
    }
}
