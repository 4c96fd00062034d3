//! A record as JSON, in kcat's envelope. Bytes that are not UTF-8 are `{"base64":"..."}` in place of a string.

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use pollka::{ConsumedRecord, Headers, RefusedRecord};
use serde_json::Value;

use crate::command::header::OwnedHeader;
use crate::command::origin::Origin;
use crate::command::time::LIKELY_SECONDS;

const WITHOUT_J: &str = "-J reads what `consume -J` prints; without -J, each line is sent as it is";

#[inline(never)]
pub fn write(output: &mut impl Write, origin: &impl Origin, record: &ConsumedRecord<'_>) -> io::Result<()> {
    output.write_all(br#"{"topic":"#)?;
    write_bytes(output, Some(origin.topic().as_bytes()))?;
    write!(output, r#","partition":{},"offset":{}"#, origin.partition(), record.offset)?;
    let kind = if origin.has_append_time() { "logappend" } else { "create" };
    write!(output, r#","tstype":"{kind}","ts":{}"#, record.timestamp_ms)?;
    write_content(output, record.headers, record.key, record.value)
}

/// A record that a spool keeps aside, which `produce -J` can read.
pub fn write_refused(output: &mut impl Write, record: &RefusedRecord<'_>) -> io::Result<()> {
    output.write_all(br#"{"topic":"#)?;
    write_bytes(output, Some(record.topic.as_bytes()))?;
    write!(output, r#","partition":{},"token":{},"reason":"#, record.partition.unwrap_or(-1), record.token)?;
    write_bytes(output, Some(record.reason.as_bytes()))?;
    write!(output, r#","tstype":"create","ts":{}"#, record.timestamp_ms)?;
    write_content(output, record.headers, record.key, record.value)
}

/// The end of an envelope.
#[inline]
fn write_content(
    output: &mut impl Write,
    headers: Headers<'_>,
    key: Option<&[u8]>,
    value: Option<&[u8]>,
) -> io::Result<()> {
    if !headers.is_empty() {
        // Names and values alternate, because names may repeat.
        let mut opening: &[u8] = br#","headers":["#;
        for part in headers.iter().flat_map(|header| [Some(header.name), header.value]) {
            output.write_all(opening)?;
            write_bytes(output, part)?;
            opening = b",";
        }
        output.write_all(b"]")?;
    }
    output.write_all(br#","key":"#)?;
    write_bytes(output, key)?;
    output.write_all(br#","payload":"#)?;
    write_bytes(output, value)?;
    output.write_all(b"}")
}

fn write_bytes(output: &mut impl Write, bytes: Option<&[u8]>) -> io::Result<()> {
    let Some(bytes) = bytes else { return output.write_all(b"null") };
    match str::from_utf8(bytes) {
        Ok(text) => Ok(serde_json::to_writer(output, text)?),
        Err(_) => write!(output, r#"{{"base64":"{}"}}"#, STANDARD.encode(bytes)),
    }
}

/// The parts of an envelope that a new record takes over.
#[derive(Default)]
pub struct Envelope {
    pub key: Option<Vec<u8>>,
    pub payload: Option<Vec<u8>>,
    pub headers: Vec<OwnedHeader>,
    pub timestamp_ms: Option<i64>,
}

pub fn parse(line: &[u8]) -> Result<Envelope> {
    let Value::Object(fields) = serde_json::from_slice(line).map_err(malformed)? else {
        bail!("expected a JSON object: {WITHOUT_J}");
    };
    // A missing payload must not pass for a tombstone, which deletes its key.
    ensure!(fields.contains_key("payload"), "there is no \"payload\": {WITHOUT_J}");
    let is_copy = fields.contains_key("tstype");
    let mut envelope = Envelope::default();
    for (name, value) in fields {
        envelope.set(&name, value, is_copy).with_context(|| format!("field {name:.40?}"))?;
    }
    Ok(envelope)
}

impl Envelope {
    fn set(&mut self, name: &str, value: Value, is_copy: bool) -> Result<()> {
        match (name, value) {
            ("key", value) => self.key = bytes(value)?,
            ("payload", value) => self.payload = bytes(value)?,
            ("topic" | "partition" | "offset" | "tstype" | "broker" | "token" | "reason", _)
            | ("headers" | "ts", Value::Null) => {}
            ("ts", value) => self.timestamp_ms = Some(timestamp_ms(&value, is_copy)?),
            ("headers", Value::Array(parts)) if parts.len() % 2 == 0 => {
                let mut parts = parts.into_iter().map(bytes);
                while let (Some(name), Some(value)) = (parts.next(), parts.next()) {
                    self.headers.push(OwnedHeader { name: name?.context("a name is null")?, value: value? });
                }
            }
            ("headers", _) => bail!(r#"expected names and values in turn, as ["name","value"]"#),
            _ => bail!("expected key, payload, headers or ts"),
        }
        Ok(())
    }
}

/// A copy, which has a `tstype`, holds what a topic held. Any other `ts` may be in the wrong unit, and would
/// have its record deleted as ancient, or refused or kept for ever as yet to come.
fn timestamp_ms(value: &Value, is_copy: bool) -> Result<i64> {
    if is_copy && let Some(exact) = value.as_i64() {
        return Ok(exact);
    }
    let as_it_is = r#"for milliseconds, or add "tstype":"create" to store it as it is"#;
    let not_whole = || anyhow!("{:.40} is not a whole number of milliseconds since 1970", value.to_string());
    let number = value.as_f64().ok_or_else(not_whole)?;
    let whole = number as i64;
    ensure!(!LIKELY_SECONDS.contains(&whole), "{value} looks like seconds: multiply it by 1000 {as_it_is}");
    ensure!(
        whole / 1000 < LIKELY_SECONDS.end,
        "{value} looks like microseconds or nanoseconds: divide it by 1000 or 1000000 {as_it_is}"
    );
    // Some writers have only floating-point numbers.
    let integral = (whole as f64 == number).then_some(whole);
    value.as_i64().or(integral).ok_or_else(not_whole)
}

fn bytes(value: Value) -> Result<Option<Vec<u8>>> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.into())),
        Value::Object(ref fields)
            if let (1, Some(Value::String(text))) = (fields.len(), fields.get("base64")) =>
        {
            STANDARD.decode(text).map(Some).map_err(|error| anyhow!("the base64 is malformed: {error}"))
        }
        _ => {
            bail!(r#"expected a string, null or {{"base64":"..."}}; jq's tojson makes a string of anything"#)
        }
    }
}

fn malformed(error: serde_json::Error) -> anyhow::Error {
    if error.is_eof() {
        return anyhow!("the JSON is cut off: each record must be whole on one line, as `jq -c` prints it");
    }
    // The parser saw one line, so its line number would mislead.
    anyhow!("the JSON is malformed: {}", error.to_string().replace(" at line 1 column ", " at column "))
}
