//! How a record is printed: kcat's format strings.

use std::io::{self, Write};

use pollka::{ConsumedRecord, Headers};

use crate::command::escape::take_escape;
use crate::command::origin::Origin;
use crate::command::{json, time};

const NULL: &[u8] = b"NULL";

#[derive(Clone)]
pub struct Format {
    pieces: Vec<Piece>,
    /// What stands for a null key or value.
    null: &'static [u8],
}

#[derive(Clone)]
enum Piece {
    Text(Vec<u8>),
    Value,
    ValueLength,
    BinaryValueLength,
    Key,
    KeyLength,
    Timestamp,
    Date,
    Json,
    Headers,
    Topic,
    Partition,
    Offset,
}

impl Format {
    pub const HELP: &str = r"Format tokens:
  %s  value        %S  its length, or -1 if null    %R  that length as 4 big-endian bytes
  %k  key          %K  its length, or -1 if null    %h  headers, as name=value,name=value
  %t  topic        %p  partition                    %o  offset
  %T  timestamp, in milliseconds since 1970         %D  that time as 2026-03-01T08:00:00.000Z
  %%  a percent sign";

    pub fn parse(mut text: &[u8]) -> Result<Self, String> {
        let mut format = Self { pieces: Vec::new(), null: b"" };
        while let Some(&byte) = text.split_off_first() {
            match byte {
                b'\\' => format.push_byte(take_escape(&mut text)?),
                b'%' => match text.split_off_first().ok_or("it ends in a lone %: write %% for one")? {
                    b'%' => format.push_byte(b'%'),
                    &letter => format.pieces.push(token(letter)?),
                },
                _ => format.push_byte(byte),
            }
        }
        Ok(format)
    }

    /// The value and a delimiter, after the key if that has a delimiter too.
    pub fn delimited(key_delimiter: Option<&[u8]>, delimiter: &[u8]) -> Self {
        let key = key_delimiter.into_iter().flat_map(|text| [Piece::Key, Piece::Text(text.into())]);
        Self { pieces: key.chain([Piece::Value, Piece::Text(delimiter.into())]).collect(), null: b"" }
    }

    pub fn json(delimiter: &[u8]) -> Self {
        Self { pieces: vec![Piece::Json, Piece::Text(delimiter.into())], null: b"" }
    }

    pub fn naming_nulls(self) -> Self {
        Self { null: NULL, ..self }
    }

    #[inline]
    pub fn write(
        &self,
        output: &mut impl Write,
        origin: &impl Origin,
        record: &ConsumedRecord<'_>,
    ) -> io::Result<()> {
        self.pieces.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => output.write_all(text),
            Piece::Value => output.write_all(record.value.unwrap_or(self.null)),
            Piece::ValueLength => write_number(output, length(record.value)),
            Piece::BinaryValueLength => output.write_all(&length(record.value).to_be_bytes()),
            Piece::Key => output.write_all(record.key.unwrap_or(self.null)),
            Piece::KeyLength => write_number(output, length(record.key)),
            Piece::Timestamp => write_number(output, record.timestamp_ms),
            Piece::Date => write!(output, "{}", time::Utc(record.timestamp_ms)),
            Piece::Json => json::write(output, origin, record),
            Piece::Headers => write_headers(output, record.headers),
            Piece::Topic => output.write_all(origin.topic().as_bytes()),
            Piece::Partition => write_number(output, origin.partition()),
            Piece::Offset => write_number(output, record.offset),
        })
    }

    fn push_byte(&mut self, byte: u8) {
        match self.pieces.last_mut() {
            Some(Piece::Text(text)) => text.push(byte),
            _ => self.pieces.push(Piece::Text(vec![byte])),
        }
    }
}

fn token(letter: u8) -> Result<Piece, String> {
    Ok(match letter {
        b's' => Piece::Value,
        b'S' => Piece::ValueLength,
        b'R' => Piece::BinaryValueLength,
        b'k' => Piece::Key,
        b'K' => Piece::KeyLength,
        b'T' => Piece::Timestamp,
        b'D' => Piece::Date,
        b'h' => Piece::Headers,
        b't' => Piece::Topic,
        b'p' => Piece::Partition,
        b'o' => Piece::Offset,
        _ => return Err(format!("unknown token %{}\n\n{}", letter.escape_ascii(), Format::HELP)),
    })
}

/// Kafka's lengths are 32-bit, so none is cut.
fn length(bytes: Option<&[u8]>) -> i32 {
    bytes.map_or(-1, |bytes| bytes.len() as i32)
}

fn write_number(output: &mut impl Write, number: impl itoa::Integer) -> io::Result<()> {
    output.write_all(itoa::Buffer::new().format(number).as_bytes())
}

fn write_headers(output: &mut impl Write, headers: Headers<'_>) -> io::Result<()> {
    headers.iter().enumerate().try_for_each(|(index, header)| {
        let separator: &[u8] = if index == 0 { b"" } else { b"," };
        let parts = [separator, header.name, b"=", header.value.unwrap_or(NULL)];
        parts.into_iter().try_for_each(|part| output.write_all(part))
    })
}
