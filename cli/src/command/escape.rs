//! Backslash escapes in delimiters and formats.

pub fn unescape(mut text: &[u8]) -> Result<Box<[u8]>, String> {
    let mut bytes = Vec::new();
    while let Some(&byte) = text.split_off_first() {
        bytes.push(if byte == b'\\' { take_escape(&mut text)? } else { byte });
    }
    Ok(bytes.into())
}

/// Takes what follows a backslash, and returns the byte that it stands for.
pub fn take_escape(text: &mut &[u8]) -> Result<u8, String> {
    match text.split_off_first() {
        Some(b'n') => Ok(b'\n'),
        Some(b'r') => Ok(b'\r'),
        Some(b't') => Ok(b'\t'),
        // Before a digit it would be taken for octal.
        Some(b'0') if !text.first().is_some_and(u8::is_ascii_digit) => Ok(0),
        Some(b'\\') => Ok(b'\\'),
        Some(b'x') => {
            let digits = text.iter().take(2).map_while(|&digit| char::from(digit).to_digit(16));
            *text = &text[digits.clone().count()..];
            let byte = digits.reduce(|high, low| high * 16 + low);
            Ok(byte.ok_or(r"\x needs one or two hexadecimal digits")? as u8)
        }
        Some(other) => {
            Err(format!(r"unknown escape \{}: use \n, \r, \t, \0, \\ or \xNN", other.escape_ascii()))
        }
        None => Err(r"it ends in a lone backslash: write \\ for one".into()),
    }
}
