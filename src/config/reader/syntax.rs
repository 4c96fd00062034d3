//! The lines of a file of properties.
//!
//! The dialects agree but for the backslash. Java escapes with it, and to kcat it is part of a password. So a
//! file has Java's escapes only if it names something that Java alone has.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;

use super::foreign;
use crate::config::Property;

pub(super) const EXPECTED_PAIR: &str = "expected NAME=VALUE";
const NOT_TEXT: &str = "the text is not UTF-8: save the file as UTF-8";

pub(super) struct Entry {
    pub name: String,
    pub value: String,
    /// False if it has one of Java's other separators, which any line of prose has too.
    pub has_equals: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    None,
    /// `\:` and `\=`, which Java's tools write into addresses. A line may also be continued.
    Kcats,
    Javas,
}

/// Each setting, or what is wrong with it, with the number of its first line.
pub(super) fn entries(bytes: &[u8]) -> Vec<(usize, Result<Entry, &'static str>)> {
    let bytes = as_utf8(bytes);
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let lines: Vec<&[u8]> =
        lines.flat_map(|line| line.split(|&byte| byte == b'\r')).map(<[u8]>::trim_ascii).collect();
    let is_java = lines.iter().any(|line| is_only_javas(name_of(line)));
    let (mut lines, mut entries) = ((1..).zip(lines), Vec::new());
    while let Some((number, line)) = lines.next() {
        if matches!(line, [] | [b'#' | b'!', ..]) {
            continue;
        }
        let mut whole = line.to_vec();
        let escapes = match Property::find(name_of(line)) {
            _ if is_java => Escapes::Javas,
            Some(property) if property.is_secret() => Escapes::None,
            _ => Escapes::Kcats,
        };
        while escapes != Escapes::None
            && whole.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
        {
            whole.pop();
            let Some((_, next @ [_, ..])) = lines.next() else { break };
            whole.extend(next);
        }
        entries.push((number, entry(&whole, escapes)));
    }
    entries
}

/// Without a byte-order mark. PowerShell and Notepad can also write UTF-16.
fn as_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    let (unit, rest): (fn([u8; 2]) -> u16, _) = match bytes {
        [0xff, 0xfe, rest @ ..] => (u16::from_le_bytes, rest),
        [0xfe, 0xff, rest @ ..] => (u16::from_be_bytes, rest),
        _ => return bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).into(),
    };
    let units: Vec<u16> = rest.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16_lossy(&units).into_bytes().into()
}

fn is_only_javas(name: &str) -> bool {
    foreign::find(name).is_some_and(|foreign| foreign.is_java)
}

fn name_of(line: &[u8]) -> &str {
    let name = line.split(|byte| b"=: \t".contains(byte)).next().unwrap_or_default();
    str::from_utf8(name).unwrap_or_default()
}

fn entry(line: &[u8], escapes: Escapes) -> Result<Entry, &'static str> {
    let line: Cow<'_, str> = match str::from_utf8(line) {
        _ if line.contains(&0) => return Err(NOT_TEXT),
        Ok(line) => line.into(),
        // That is how Java reads every file.
        Err(_) if escapes == Escapes::Javas => line.iter().map(|&latin_1| char::from(latin_1)).collect(),
        Err(_) => return Err(NOT_TEXT),
    };
    // A web page's no-break space counts as a space around a name.
    let line = line.trim_start();
    let (name, rest) =
        line.split_at(line.find(|c: char| c == '=' || c == ':' || c.is_whitespace()).ok_or(EXPECTED_PAIR)?);
    let rest = rest.trim_start();
    let value = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start();
    let value = match escapes {
        Escapes::None => value.into(),
        Escapes::Kcats => value.replace("\\:", ":").replace("\\=", "="),
        Escapes::Javas => unescaped(value)?,
    };
    Ok(Entry { name: name.into(), value: value.trim_ascii().into(), has_equals: rest.starts_with('=') })
}

/// As `java.util.Properties` has it.
fn unescaped(text: &str) -> Result<String, &'static str> {
    const BAD_ESCAPE: &str =
        "\\u must have four hexadecimal digits: in a file for Java, write a backslash twice";
    let (mut units, mut chars) = (Vec::<u16>::new(), text.chars());
    while let Some(next) = chars.next() {
        let literal = match (next == '\\').then(|| chars.next()).flatten() {
            None => next,
            Some('f') => '\x0c',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('u') => {
                let (digits, rest) = chars.as_str().split_at_checked(4).ok_or(BAD_ESCAPE)?;
                units.push(u16::from_str_radix(digits, 16).map_err(|_| BAD_ESCAPE)?);
                chars = rest.chars();
                continue;
            }
            Some(other) => other,
        };
        units.extend(&*literal.encode_utf16(&mut [0; 2]));
    }
    Ok(String::from_utf16_lossy(&units))
}
