//! How a line becomes a record.

use anyhow::{Result, ensure};
use memchr::memmem::{self, Finder};
use pollka::{Header, Record};

use crate::command::console::Console;
use crate::command::header::OwnedHeader;
use crate::command::{args, json, time};
use crate::input::{BYTE_ORDER_MARK, has_utf16_mark};

const UTF16: &str = "the input looks like UTF-16: convert it with `iconv -f UTF-16 -t UTF-8`";

pub struct Template<'a> {
    args: &'a args::Produce,
    /// The topic, the partition and the key of `-k`.
    blank: Record<'a>,
    headers: Vec<Header<'a>>,
    key_delimiter: Option<Finder<'a>>,
    is_text: bool,
    /// Whether the first line is yet to be checked for what an editor added. A `-D` says that the user knows.
    is_check_due: bool,
    has_warned_of_age: bool,
}

impl<'a> Template<'a> {
    pub fn new(args: &'a args::Produce, mut blank: Record<'a>) -> Result<Self> {
        let key_delimiter = args.key_delimiter.as_deref();
        ensure!(
            key_delimiter.is_none_or(|key_delimiter| memmem::find(key_delimiter, args.delimiter()).is_none()),
            "no line can have a key, because the key delimiter (-K) contains the record delimiter (-D)"
        );
        blank.key = args.key.as_deref().map(|key| key.as_encoded_bytes());
        Ok(Self {
            args,
            blank,
            headers: args.headers.iter().map(OwnedHeader::borrowed).collect(),
            key_delimiter: key_delimiter.map(Finder::new),
            is_text: args.text || args.json,
            is_check_due: args.delimiter.is_none() && !args.whole,
            has_warned_of_age: false,
        })
    }

    /// The longest line whose record may fit. A record's framing outweighs what `--text` drops.
    pub fn max_line_bytes(&self, max_record_bytes: usize) -> usize {
        // JSON spells a control character in six bytes.
        if self.args.json {
            max_record_bytes * 6 + 1024
        } else {
            max_record_bytes + self.key_delimiter_bytes()
        }
    }

    /// Gives `take` the record of line `number`. A blank line of JSON has none.
    #[inline]
    pub fn apply<T>(
        &mut self,
        mut line: &[u8],
        number: u64,
        take: impl FnOnce(Record<'_>) -> T,
    ) -> Result<Option<T>> {
        if self.is_text {
            line = without_marks(line, number)?;
            if self.args.json {
                return self.apply_json(line, number, take);
            }
        }
        if self.is_check_due {
            self.check_first(line);
        }
        let (key, value) = match self.key_delimiter.as_ref().and_then(|delimiter| delimiter.find(line)) {
            Some(at) => (Some(&line[..at]), &line[at + self.key_delimiter_bytes()..]),
            None => (None, line),
        };
        let is_present = |bytes: &&[u8]| !(self.args.null && bytes.is_empty());
        let mut record = self.blank.token(number).headers(&self.headers[..]);
        record.key = key.filter(is_present).or(record.key);
        record.value = Some(value).filter(is_present);
        Ok(Some(take(record)))
    }

    #[inline(never)]
    fn apply_json<T>(
        &mut self,
        line: &[u8],
        number: u64,
        take: impl FnOnce(Record<'_>) -> T,
    ) -> Result<Option<T>> {
        if line.trim_ascii().is_empty() {
            return Ok(None);
        }
        let envelope = json::parse(line)?;
        if let Some(timestamp_ms) = envelope.timestamp_ms {
            self.check_age(timestamp_ms, number);
        }
        let headers: Vec<_> =
            envelope.headers.iter().chain(&self.args.headers).map(OwnedHeader::borrowed).collect();
        let mut record = self.blank.token(number).headers(&headers[..]);
        record.key = envelope.key.as_deref().or(record.key);
        record.value = envelope.payload.as_deref();
        record.timestamp_ms = envelope.timestamp_ms;
        Ok(Some(take(record)))
    }

    /// A copy keeps the time of a board that had no clock, but not in silence.
    fn check_age(&mut self, timestamp_ms: i64, number: u64) {
        if self.has_warned_of_age || !(0..time::LIKELY_SECONDS.end).contains(&timestamp_ms) {
            return;
        }
        self.has_warned_of_age = true;
        Console::new(&self.args.client).warn(format_args!(
            "line {number}: the timestamp {timestamp_ms} is {}, and is stored as it is: unless the topic has \
             retention.ms=-1, such records may be deleted within minutes; remove \"ts\" to give them the present time",
            time::Utc(timestamp_ms)
        ));
    }

    /// The bytes may be meant, so they are kept, but not in silence.
    #[cold]
    fn check_first(&mut self, line: &[u8]) {
        self.is_check_due = false;
        let finding = match (line.starts_with(BYTE_ORDER_MARK), line.ends_with(b"\r")) {
            _ if has_utf16_mark(line) => UTF16,
            (true, true) => {
                "the input has a byte-order mark and CRLF line ends: --text drops the mark and each CR"
            }
            (true, false) => "the input has a byte-order mark: --text drops it",
            (false, true) => "the input has CRLF line ends: --text drops each CR",
            _ if str::from_utf8(line).is_ok_and(|text| text.contains('\r')) => {
                r"the first line holds a CR: if lines end in CR alone, give -D '\r'"
            }
            (false, false) => return,
        };
        let advice = r"every byte is sent as it is, and -D '\n' says that this is meant";
        Console::new(&self.args.client).warn(format_args!("{finding}; {advice}"));
    }

    fn key_delimiter_bytes(&self) -> usize {
        self.key_delimiter.as_ref().map_or(0, |delimiter| delimiter.needle().len())
    }
}

#[inline]
fn without_marks(mut line: &[u8], number: u64) -> Result<&[u8]> {
    if number == 1 {
        ensure!(!has_utf16_mark(line), UTF16);
        line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    }
    Ok(line.strip_suffix(b"\r").unwrap_or(line))
}
