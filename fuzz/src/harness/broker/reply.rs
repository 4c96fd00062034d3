//! Writes a reply field by field, with some fields changed.

/// Gives the field with this number, counted from 0 through the reply, another value.
pub type Edit = (usize, i64);

pub struct Reply<'a> {
    pub bytes: Vec<u8>,
    is_flexible: bool,
    edits: &'a [Edit],
    fields: usize,
}

impl<'a> Reply<'a> {
    pub fn new(is_flexible: bool, edits: &'a [Edit]) -> Self {
        Self { bytes: Vec::new(), is_flexible, edits, fields: 0 }
    }

    pub fn int8(&mut self, value: i8) {
        self.int(1, value.into());
    }

    pub fn int16(&mut self, value: i16) {
        self.int(2, value.into());
    }

    pub fn int32(&mut self, value: i32) {
        self.int(4, value.into());
    }

    pub fn int64(&mut self, value: i64) {
        self.int(8, value);
    }

    pub fn uuid(&mut self, value: i64) {
        self.bytes.extend([0; 8]);
        self.int64(value);
    }

    pub fn string(&mut self, text: &str) {
        self.length(2, text.len());
        self.bytes.extend(text.as_bytes());
    }

    pub fn array<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        let items = Vec::from_iter(items);
        self.length(4, items.len());
        items.into_iter().for_each(|item| write(self, item));
    }

    /// An array whose items each end in tagged fields.
    pub fn structs<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.array(items, |reply, item| {
            write(reply, item);
            reply.tags();
        });
    }

    /// Writes bytes behind their length.
    pub fn sized(&mut self, write: impl FnOnce(&mut Self)) {
        let start = self.bytes.len();
        write(self);
        let inner = self.bytes.split_off(start);
        self.length(4, inner.len());
        self.bytes.extend(inner);
    }

    /// None, unless an edit asks for one with a length of its choosing.
    pub fn tags(&mut self) {
        if !self.is_flexible {
            return;
        }
        let len = self.edited(0);
        self.bytes.push((len != 0).into());
        if len != 0 {
            self.bytes.push(9);
            self.unsigned(len as u64);
            self.bytes.resize(self.bytes.len() + len.clamp(0, 4096) as usize, 0);
        }
    }

    pub fn unsigned(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }

    fn length(&mut self, fixed_bytes: usize, len: usize) {
        if self.is_flexible {
            let len = self.edited(len as i64);
            self.unsigned(len.wrapping_add(1) as u64);
        } else {
            self.int(fixed_bytes, len as i64);
        }
    }

    fn int(&mut self, bytes: usize, value: i64) {
        let value = self.edited(value);
        self.bytes.extend(&value.to_be_bytes()[8 - bytes..]);
    }

    fn edited(&mut self, value: i64) -> i64 {
        self.fields += 1;
        self.edits.iter().find(|(field, _)| field + 1 == self.fields).map_or(value, |&(_, edited)| edited)
    }
}
