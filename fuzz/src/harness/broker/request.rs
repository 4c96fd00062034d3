//! Reads a request. Whatever it was told, the client must write whole ones, so a short one panics.

use super::APIS;

pub struct Request<'a> {
    pub key: i16,
    pub version: i16,
    pub is_flexible: bool,
    rest: &'a [u8],
}

/// A topic as the request named it.
#[derive(Clone, PartialEq)]
pub enum TopicName {
    Text(String),
    Id(i64),
}

/// Topics, each with what was asked of its partitions.
pub type Topics<T> = Vec<(TopicName, Vec<(i32, T)>)>;

impl<'a> Request<'a> {
    pub fn new(frame: &'a [u8]) -> Self {
        let mut request = Self { key: 0, version: 0, is_flexible: false, rest: frame };
        request.key = request.int(2) as i16;
        request.version = request.int(2) as i16;
        request.take(4); // correlation id
        request.sized(2); // client id
        let api = APIS.iter().find(|api| api.key == request.key).expect("the API should be known");
        request.is_flexible = request.version >= api.flexible_since;
        request.tags();
        request
    }

    pub fn int(&mut self, bytes: usize) -> i64 {
        let field = self.take(bytes);
        field[1..].iter().fold((field[0] as i8).into(), |value, &byte| value << 8 | i64::from(byte))
    }

    /// Skips a field that came with version `since`.
    pub fn skip(&mut self, bytes: usize, since: i16) {
        if self.version >= since {
            self.take(bytes);
        }
    }

    /// A string, whose length once took two bytes, or raw bytes, whose length took four.
    pub fn sized(&mut self, fixed_bytes: usize) -> &'a [u8] {
        let len = self.length(fixed_bytes);
        self.take(len)
    }

    /// `read` takes what follows each partition's number.
    pub fn topics<T>(&mut self, has_ids: bool, mut read: impl FnMut(&mut Self) -> T) -> Topics<T> {
        self.structs(|request| {
            let name = match has_ids {
                true => TopicName::Id(request.int(16)),
                false => TopicName::Text(str::from_utf8(request.sized(2)).unwrap().into()),
            };
            (name, request.structs(|request| (request.int(4) as i32, read(request))))
        })
    }

    fn structs<T>(&mut self, mut read: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.length(4)).map(|_| (read(self), self.tags()).0).collect()
    }

    fn tags(&mut self) {
        assert!(!self.is_flexible || self.int(1) == 0, "the client sends no tagged fields");
    }

    fn length(&mut self, fixed_bytes: usize) -> usize {
        if !self.is_flexible {
            return self.int(fixed_bytes).max(0) as usize;
        }
        let len = 1 + self.rest.iter().take_while(|&&byte| byte >= 0x80).count();
        self.take(len).iter().rfold(0, |value, &byte| value << 7 | usize::from(byte & 0x7f)).saturating_sub(1)
    }

    fn take(&mut self, len: usize) -> &'a [u8] {
        self.rest.split_off(..len).expect("the request should be whole")
    }
}
