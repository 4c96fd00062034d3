//! Turns a row into a message: its key and its value.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};

use crate::adb::columns::{Column, Columns};
use crate::adb::field;

pub struct Message<'a> {
    pub key: Option<Cow<'a, [u8]>>,
    /// `None` is a tombstone.
    pub value: Option<Cow<'a, [u8]>>,
}

pub struct Messages {
    columns: Columns,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Messages {
    pub fn new(columns: Columns) -> Self {
        Self { columns, key: Vec::new(), value: Vec::new() }
    }

    #[inline]
    pub fn of<'a>(&'a mut self, mut row: &'a [u8]) -> Result<Message<'a>> {
        let (columns, mut key) = (&self.columns, None);
        if let Some(column) = columns.key {
            let (is_set, rest) = columns.dialect.take_field(row, &mut self.key);
            row = rest.context("it has one column, and -key needs more after the key's")?;
            key = is_set.then(|| convert(columns, column, &self.key)).transpose()?;
        }
        let Some(column) = columns.message else {
            return Ok(Message { key, value: Some(convert(columns, Column::Text, row)?) });
        };
        let (is_set, rest) = columns.dialect.take_field(row, &mut self.value);
        ensure!(rest.is_none(), "it has too many columns: -raw takes one, after the key's if there is -key");
        Ok(Message { key, value: is_set.then(|| convert(columns, column, &self.value)).transpose()? })
    }
}

#[inline]
fn convert<'a>(columns: &Columns, column: Column, bytes: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    Ok(match (column, columns.transcoder) {
        (Column::Bytea, _) => field::decode_bytea(bytes)?.into(),
        (Column::Text, Some(transcoder)) => transcoder.decode(bytes)?,
        (Column::Text, None) => bytes.into(),
    })
}
