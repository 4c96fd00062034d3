//! Between the UTF-8 of messages and the encoding of a database that has another.

use std::borrow::Cow;

use anyhow::{Result, bail};
use encoding_rs::Encoding;

use super::dialect::Flaw;
use super::greenplum::Table;

/// PostgreSQL's names that differ from the labels of the Encoding Standard, after `WIN` has become `windows-`.
const LABELS: [(&str, &str); 8] = [
    ("WIN866", "ibm866"),
    ("KOI8R", "koi8-r"),
    ("KOI8U", "koi8-u"),
    ("EUC_CN", "gbk"),
    ("LATIN7", "iso-8859-13"),
    ("LATIN8", "iso-8859-14"),
    ("LATIN9", "iso-8859-15"),
    ("LATIN10", "iso-8859-16"),
];

#[derive(Clone, Copy)]
pub struct Transcoder {
    encoding: &'static Encoding,
    /// The Standard reads LATIN1 and LATIN5 as Windows code pages, which have letters where they have none.
    lacks_c1_letters: bool,
}

impl Transcoder {
    /// `None` where messages pass unchanged. A table that names an encoding other than its database's says
    /// what the messages are in, and Greenplum converts them.
    pub fn for_table(table: &Table) -> Result<Option<Self>> {
        let name = table.encoding.as_str();
        if name != table.database_encoding || matches!(name, "UTF8" | "SQL_ASCII") {
            return Ok(None);
        }
        let listed = LABELS.iter().find(|(listed, _)| *listed == name).map(|(_, label)| (*label).to_owned());
        let label = listed.unwrap_or_else(|| name.replace("WIN", "windows-").replace('_', "-"));
        let Some(encoding) = Encoding::for_label(label.as_bytes()) else {
            bail!(
                "messages cannot be converted to or from {name}: add ENCODING 'UTF8' to the table, or -transcode=false"
            );
        };
        Ok(Some(Self { encoding, lacks_c1_letters: name.starts_with("LATIN") }))
    }

    /// Bytes that are not UTF-8 are taken to be in the table's encoding already.
    pub fn encode(self, message: &[u8]) -> Result<Cow<'_, [u8]>, Flaw> {
        let Ok(text) = str::from_utf8(message) else { return Ok(message.into()) };
        let (bytes, _, is_lossy) = self.encoding.encode(text);
        if is_lossy || (self.lacks_c1_letters && bytes.iter().any(|byte| (0x80..0xa0).contains(byte))) {
            return Err(Flaw::ForeignCharacter);
        }
        Ok(bytes)
    }

    pub fn decode(self, row: &[u8]) -> Result<Cow<'_, [u8]>, Flaw> {
        match self.encoding.decode_without_bom_handling_and_without_replacement(row) {
            Some(Cow::Borrowed(text)) => Ok(text.as_bytes().into()),
            Some(Cow::Owned(text)) => Ok(text.into_bytes().into()),
            None => Err(Flaw::ForeignCharacter),
        }
    }
}
