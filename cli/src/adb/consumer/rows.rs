//! Turns a message into a row: its position, key and timestamp if they are asked for, then its value.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use pollka::{Batch, ConsumedRecord};

use crate::adb::columns::{self, Column, Columns};
use crate::adb::dialect::Flaw;
use crate::adb::field;
use crate::adb::greenplum::Table;
use crate::adb::log::Log;

#[derive(Args)]
#[group(id = "rows")]
pub struct Flags {
    /// Start each row with the message's partition and offset
    #[arg(long)]
    position: bool,

    /// After those and the key, give its timestamp, in ISO 8601 and UTC
    #[arg(long)]
    timestamp: bool,

    /// Pass over these messages
    #[arg(long, value_name = "PARTITION:OFFSET", value_delimiter = ',', value_parser = position)]
    skip: Vec<(i32, i64)>,

    /// Pass over every message that is not exactly one row, and log it
    #[arg(long)]
    skip_invalid: bool,
}

pub fn position(text: &str) -> Result<(i32, i64)> {
    let (partition, offset) = text.split_once(':').context("expected PARTITION:OFFSET")?;
    Ok((partition.trim().parse()?, offset.trim().parse()?))
}

pub struct Rows<'a> {
    flags: &'a Flags,
    columns: Columns,
    /// Whether text that is not UTF-8 would fail the query anyway, with no word of the message at fault.
    needs_utf8: bool,
    has_header: bool,
    /// Whether the database reads this program's output as it is, and so will see an end marker.
    is_read_directly: bool,
    hex: Vec<u8>,
    /// How many have been made.
    pub count: u64,
    /// How many messages `-skip-invalid` has passed over.
    pub invalid_count: u64,
}

impl<'a> Rows<'a> {
    pub fn new(flags: &'a Flags, columns: &columns::Flags, table: Option<&Table>) -> Result<Self> {
        let columns = Columns::new(columns, table, if flags.position { 2 } else { 0 })?;
        let adds_columns = flags.position || flags.timestamp;
        ensure!(
            columns.dialect.has_delimiter() || !adds_columns,
            "-position and -timestamp need a table with a delimiter"
        );
        let options = table.and_then(|table| table.options.as_ref());
        Ok(Self {
            flags,
            columns,
            needs_utf8: table.is_some_and(|table| table.encoding == "UTF8" && !table.has_reject_limit),
            has_header: options.is_some_and(|options| options.has_header),
            is_read_directly: options.is_some() && table.is_some_and(|table| table.is_run_directly),
            hex: Vec::new(),
            count: 0,
            invalid_count: 0,
        })
    }

    pub fn has_position(&self) -> bool {
        self.flags.position
    }

    /// Appends a line for a table with `HEADER`, which drops the first that each segment gives it.
    pub fn put_header(&self, out: &mut Vec<u8>) {
        if self.has_header {
            out.extend(b"header");
            self.put_line_end(out);
        }
    }

    /// Appends the marker that ends a scan, without its line end. False if that is not safe.
    pub fn put_end_marker(&self, out: &mut Vec<u8>) -> bool {
        if self.is_read_directly {
            out.extend(br"\.");
        }
        self.is_read_directly
    }

    pub fn put_line_end(&self, out: &mut Vec<u8>) {
        out.extend(self.columns.dialect.line_end);
    }

    /// Appends the message's row, unless it is a tombstone or is to be skipped.
    #[inline]
    pub fn put(
        &mut self,
        batch: &Batch,
        record: &ConsumedRecord<'_>,
        out: &mut Vec<u8>,
        log: &mut Log,
    ) -> Result<()> {
        let (partition, offset, start) = (batch.partition(), record.offset, out.len());
        let Some(value) = record.value.filter(|_| !self.flags.skip.contains(&(partition, offset))) else {
            return Ok(());
        };
        let Err(flaw) = self.put_columns(partition, record, value, out) else {
            self.count += 1;
            return Ok(());
        };
        out.truncate(start);
        let cause = format!("topic {} partition {partition} offset {offset}: {flaw}", batch.topic());
        if !self.flags.skip_invalid {
            let advice = if self.columns.message.is_none() { "check -format and -raw, or " } else { "" };
            bail!("{cause}: {advice}get past it with -skip {partition}:{offset} or -skip-invalid");
        }
        self.invalid_count += 1;
        log.note(format_args!("skipped {cause}"));
        Ok(())
    }

    #[inline]
    fn put_columns(
        &mut self,
        partition: i32,
        record: &ConsumedRecord<'_>,
        value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        let delimiter = self.columns.dialect.delimiter;
        if self.flags.position {
            for number in [partition.into(), record.offset] {
                out.extend(itoa::Buffer::new().format(number).as_bytes());
                out.push(delimiter);
            }
        }
        if let Some(column) = self.columns.key {
            self.put_column(column, record.key, out)?;
            out.push(delimiter);
        }
        if self.flags.timestamp {
            let text = (record.timestamp_ms >= 0).then(|| iso_8601(record.timestamp_ms)).transpose()?;
            self.columns.dialect.put_field(text.as_ref().map(|text| &text[..]), out)?;
            out.push(delimiter);
        }
        match (self.columns.message, self.columns.transcoder) {
            (Some(column), _) => self.put_column(column, Some(value), out)?,
            (None, Some(transcoder)) => {
                out.extend_from_slice(self.columns.dialect.row(&transcoder.encode(value)?)?)
            }
            (None, None) => out.extend_from_slice(self.columns.dialect.row(value)?),
        }
        match self.columns.dialect.line_end {
            &[byte] => out.push(byte),
            line_end => out.extend_from_slice(line_end),
        }
        Ok(())
    }

    fn put_column(&mut self, column: Column, bytes: Option<&[u8]>, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let dialect = &self.columns.dialect;
        match (bytes, column, self.columns.transcoder) {
            (Some(bytes), Column::Bytea, _) => {
                field::encode_bytea(bytes, &mut self.hex);
                dialect.put_field(Some(&self.hex), out)
            }
            (Some(bytes), _, Some(transcoder)) => dialect.put_field(Some(&transcoder.encode(bytes)?), out),
            (Some(bytes), ..)
                if self.needs_utf8 && (bytes.contains(&0) || str::from_utf8(bytes).is_err()) =>
            {
                Err(Flaw::Binary)
            }
            _ => dialect.put_field(bytes, out),
        }
    }
}

fn iso_8601(timestamp_ms: i64) -> Result<[u8; 24], Flaw> {
    let (time, mut text) =
        (Timestamp::from_millisecond(timestamp_ms).map_err(|_| Flaw::FarTimestamp)?, [0; 24]);
    write!(&mut text[..], "{time:.3}").map_err(|_| Flaw::FarTimestamp)?;
    Ok(text)
}
