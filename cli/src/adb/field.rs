//! One field of a row, and the text form of `bytea`: written as `COPY` reads them, and read as it writes them.

use anyhow::{Context, Result, bail};

use super::dialect::{Dialect, Flaw, Style};

/// The letters that follow an escape in TEXT, and the bytes that they stand for.
const ESCAPES: [(u8, u8); 6] =
    [(b'b', 8), (b'f', 12), (b'n', b'\n'), (b'r', b'\r'), (b't', b'\t'), (b'v', 11)];

impl Dialect {
    /// Appends bytes so that they stay one field.
    pub fn put_field(&self, field: Option<&[u8]>, out: &mut Vec<u8>) -> Result<(), Flaw> {
        match (field, self.style) {
            (None, _) => out.extend(&self.null),
            (Some(field), Style::Csv { quote, escape }) => {
                out.push(quote);
                let mut copied = 0;
                for at in memchr::memchr2_iter(quote, escape, field) {
                    out.extend_from_slice(&field[copied..at]);
                    out.push(escape);
                    copied = at;
                }
                out.extend_from_slice(&field[copied..]);
                out.push(quote);
            }
            (Some(field), Style::Text { escape }) => {
                let looks_null = field == self.null;
                let is_special = |byte: &u8| {
                    looks_null
                        || Some(*byte) == escape
                        || [self.delimiter, b'\\', b'\n', b'\r'].contains(byte)
                };
                for piece in field.split_inclusive(is_special) {
                    let Some((byte, plain)) = piece.split_last().filter(|(byte, _)| is_special(byte)) else {
                        out.extend_from_slice(piece);
                        continue;
                    };
                    out.extend_from_slice(plain);
                    // Octal is the one form that means the same for every byte and every ESCAPE.
                    out.push(escape.ok_or(Flaw::NeedsEscape)?);
                    out.extend([6, 3, 0].map(|shift| b'0' + ((byte >> shift) & 7)));
                }
            }
        }
        Ok(())
    }

    /// Replaces `field` with the first field of `row`. It returns false if that is NULL, and the rest of the
    /// row if a delimiter follows.
    pub fn take_field<'a>(&self, row: &'a [u8], field: &mut Vec<u8>) -> (bool, Option<&'a [u8]>) {
        field.clear();
        let (mut rest, mut is_quoted) = (row, false);
        loop {
            let (byte, len) = match (rest, self.style) {
                ([], _) => break,
                (&[byte, ..], _) if byte == self.delimiter && !is_quoted => break,
                (&[byte, next, ..], Style::Csv { quote, escape })
                    if is_quoted && byte == escape && (next == quote || next == escape) =>
                {
                    (Some(next), 2)
                }
                (&[byte, ..], Style::Csv { quote, .. }) if byte == quote => {
                    is_quoted = !is_quoted;
                    (None, 1)
                }
                (&[byte, next, ..], Style::Text { escape }) if Some(byte) == escape => {
                    match octal(&rest[1..]) {
                        Some(byte) => (Some(byte), 4),
                        None => (
                            Some(
                                ESCAPES
                                    .iter()
                                    .find(|(letter, _)| *letter == next)
                                    .map_or(next, |pair| pair.1),
                            ),
                            2,
                        ),
                    }
                }
                (&[byte, ..], _) => (Some(byte), 1),
            };
            field.extend(byte);
            rest = &rest[len..];
        }
        (row[..row.len() - rest.len()] != self.null, rest.get(1..))
    }
}

pub fn encode_bytea(bytes: &[u8], text: &mut Vec<u8>) {
    text.clear();
    text.extend(br"\x");
    text.resize(2 + 2 * bytes.len(), 0);
    const_hex::encode_to_slice(bytes, &mut text[2..]).expect("it has room for two digits a byte");
}

/// Takes both settings of `bytea_output`: `hex`, and `escape`, which is Greenplum 6's default.
pub fn decode_bytea(text: &[u8]) -> Result<Vec<u8>> {
    if let Some(digits) = text.strip_prefix(br"\x") {
        return const_hex::decode(digits).context("a bytea column is not hexadecimal");
    }
    let (mut rest, mut bytes) = (text, Vec::with_capacity(text.len()));
    while let Some(at) = memchr::memchr(b'\\', rest) {
        bytes.extend_from_slice(&rest[..at]);
        let (byte, len) = match (&rest[at + 1..], octal(&rest[at + 1..])) {
            ([b'\\', ..], _) => (b'\\', 2),
            (_, Some(byte)) => (byte, 4),
            _ => bail!("a bytea column has a stray backslash"),
        };
        bytes.push(byte);
        rest = &rest[at + len..];
    }
    bytes.extend_from_slice(rest);
    Ok(bytes)
}

fn octal(text: &[u8]) -> Option<u8> {
    let digits = text.get(..3).filter(|digits| digits[0].is_ascii_digit())?;
    u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok()
}
