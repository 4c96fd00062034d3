//! The few bytes that a connection has read and not yet parsed.

use alloc::boxed::Box;

#[derive(Debug)]
pub(super) struct Inbox {
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
}

impl Inbox {
    pub fn new(buffer: Box<[u8]>) -> Self {
        Self { buffer, start: 0, end: 0 }
    }

    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub fn consume(&mut self, len: usize) {
        self.start += len;
    }

    pub fn clear(&mut self) {
        self.start = self.end;
    }

    /// Lets `read` add to the bytes, and returns how many it added.
    pub fn fill<E>(&mut self, read: impl FnOnce(&mut [u8]) -> Result<usize, E>) -> Result<usize, E> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let len = read(&mut self.buffer[self.end..])?;
        self.end += len;
        Ok(len)
    }
}
