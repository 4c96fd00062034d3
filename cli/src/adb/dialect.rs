//! Where `COPY` takes a row to end, and how a field is written so that it stays one field.

use anyhow::{Result, bail, ensure};
use clap::{Args, ValueEnum};
use memchr::{memchr2, memchr3};

#[derive(Args)]
#[group(id = "table")]
#[command(next_help_heading = "The table's format, which Greenplum does not pass on")]
pub struct Flags {
    /// The table's FORMAT
    #[arg(long, default_value = "csv", ignore_case = true)]
    format: Format,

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

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Csv,
    Text,
}

pub struct Dialect {
    style: Style,
    pub delimiter: u8,
    pub null: Vec<u8>,
}

#[derive(Clone, Copy)]
enum Style {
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
    #[error("its key or timestamp needs an escape, and -escape is off")]
    NeedsEscape,
    #[error("its timestamp is past the year 9999")]
    FarTimestamp,
}

/// How far a row has been searched for its end.
#[derive(Default)]
pub struct Scan {
    at: usize,
    pub is_quoted: bool,
}

impl Dialect {
    pub fn new(flags: &Flags) -> Result<Self> {
        let (style, delimiter, null) = match flags.format {
            Format::Csv => {
                let quote = character("quote", &flags.quote, b'"')?;
                (Style::Csv { quote, escape: character("escape", &flags.escape, quote)? }, b',', "")
            }
            Format::Text => {
                ensure!(flags.quote.is_none(), "-quote is only for -format csv");
                let is_off = flags.escape.as_ref().is_some_and(|text| text.eq_ignore_ascii_case("off"));
                let escape = (!is_off).then(|| character("escape", &flags.escape, b'\\')).transpose()?;
                (Style::Text { escape }, b'\t', r"\N")
            }
        };
        let delimiter = character("delimiter", &flags.delimiter, delimiter)?;
        let special = match style {
            Style::Csv { quote, .. } => Some(quote),
            Style::Text { escape } => escape,
        };
        ensure!(Some(delimiter) != special, "-delimiter must differ from the quote and the escape");
        let dialect = Self { style, delimiter, null: flags.null.as_deref().unwrap_or(null).into() };
        let is_field = dialect.row(&dialect.null) == Ok(&dialect.null) && !dialect.null.contains(&delimiter);
        ensure!(is_field, "-null must be one field");
        Ok(dialect)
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

    /// Appends a field and the delimiter.
    pub fn put_field(&self, field: Option<&[u8]>, out: &mut Vec<u8>) -> Result<(), Flaw> {
        match (field, self.style) {
            (None, _) => out.extend(&self.null),
            (Some(field), Style::Csv { quote, escape }) => {
                out.push(quote);
                for &byte in field {
                    if byte == quote || byte == escape {
                        out.push(escape);
                    }
                    out.push(byte);
                }
                out.push(quote);
            }
            (Some(field), Style::Text { escape }) => {
                let looks_null = field == self.null;
                for &byte in field {
                    if looks_null
                        || Some(byte) == escape
                        || [self.delimiter, b'\\', b'\n', b'\r'].contains(&byte)
                    {
                        // Octal is the one form that means the same for every byte and every ESCAPE.
                        out.push(escape.ok_or(Flaw::NeedsEscape)?);
                        out.extend([6, 3, 0].map(|shift| b'0' + ((byte >> shift) & 7)));
                    } else {
                        out.push(byte);
                    }
                }
            }
        }
        out.push(self.delimiter);
        Ok(())
    }
}

fn check_marker(row: &[u8]) -> Result<(), Flaw> {
    if row == br"\." { Err(Flaw::EndMarker) } else { Ok(()) }
}

fn character(flag: &str, given: &Option<String>, default: u8) -> Result<u8> {
    match given.as_ref().map(String::as_bytes) {
        None => Ok(default),
        Some(br"\t") => Ok(b'\t'),
        Some(&[byte]) if !matches!(byte, b'\n' | b'\r' | b'0'..=b'9') => Ok(byte),
        Some(_) => bail!("-{flag} takes one ASCII character, other than a digit or a line end"),
    }
}
