//! A header that owns its bytes, from `-H` or from a line of JSON.

use pollka::Header;

#[derive(Clone)]
pub struct OwnedHeader {
    pub name: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

impl OwnedHeader {
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let mut parts = text.splitn(2, |&byte| byte == b'=');
        // Java's consumer decodes names as UTF-8.
        let name = parts.next().filter(|name| !name.is_empty() && str::from_utf8(name).is_ok());
        let name = name.ok_or("expected NAME=VALUE or NAME, with the name in UTF-8")?;
        Ok(Self { name: name.into(), value: parts.next().map(Vec::from) })
    }

    pub fn borrowed(&self) -> Header<'_> {
        Header { name: &self.name, value: self.value.as_deref() }
    }
}
