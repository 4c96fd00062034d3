//! Turns a message into a row: its position, key and timestamp if they are asked for, then its value.

use std::io::Write;

use anyhow::{Context, Result, bail};
use clap::Args;
use jiff::Timestamp;
use pollka::{Batch, ConsumedRecord};

use crate::adb::dialect::{Dialect, Flaw};
use crate::adb::log::Log;

#[derive(Args)]
#[group(id = "rows")]
pub struct Flags {
    /// Start each row with the message's partition and offset
    #[arg(long)]
    position: bool,

    /// Then give its key
    #[arg(long)]
    key: bool,

    /// Then give its timestamp, in ISO 8601 and UTC
    #[arg(long)]
    timestamp: bool,

    /// Pass over these messages
    #[arg(long, value_name = "PARTITION:OFFSET", value_delimiter = ',', value_parser = position)]
    skip: Vec<(i32, i64)>,

    /// Pass over every message that is not exactly one row, and log it
    #[arg(long)]
    skip_invalid: bool,
}

fn position(text: &str) -> Result<(i32, i64)> {
    let (partition, offset) = text.split_once(':').context("expected PARTITION:OFFSET")?;
    Ok((partition.trim().parse()?, offset.trim().parse()?))
}

pub struct Rows<'a> {
    flags: &'a Flags,
    dialect: Dialect,
    /// How many have been made.
    pub count: u64,
}

impl<'a> Rows<'a> {
    pub fn new(flags: &'a Flags, dialect: Dialect) -> Self {
        Self { flags, dialect, count: 0 }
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
            bail!("{cause}: check -format, or get past it with -skip {partition}:{offset} or -skip-invalid");
        }
        log.note(format_args!("skipped {cause}"));
        Ok(())
    }

    #[inline]
    fn put_columns(
        &self,
        partition: i32,
        record: &ConsumedRecord<'_>,
        value: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Flaw> {
        if self.flags.position {
            for number in [partition.into(), record.offset] {
                out.extend(itoa::Buffer::new().format(number).as_bytes());
                out.push(self.dialect.delimiter);
            }
        }
        if self.flags.key {
            self.dialect.put_field(record.key, out)?;
        }
        if self.flags.timestamp {
            let text = (record.timestamp_ms >= 0).then(|| iso_8601(record.timestamp_ms)).transpose()?;
            self.dialect.put_field(text.as_ref().map(|text| &text[..]), out)?;
        }
        out.extend_from_slice(self.dialect.row(value)?);
        out.push(b'\n');
        Ok(())
    }
}

fn iso_8601(timestamp_ms: i64) -> Result<[u8; 24], Flaw> {
    let (time, mut text) =
        (Timestamp::from_millisecond(timestamp_ms).map_err(|_| Flaw::FarTimestamp)?, [0; 24]);
    write!(&mut text[..], "{time:.3}").map_err(|_| Flaw::FarTimestamp)?;
    Ok(text)
}
