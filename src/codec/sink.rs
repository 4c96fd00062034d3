//! An output buffer that remembers how much of it is filled.

pub(super) struct Sink<'a> {
    pub buffer: &'a mut [u8],
    pub written: usize,
}

#[allow(dead_code, reason = "each codec uses a different subset")]
impl<'a> Sink<'a> {
    pub fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, written: 0 }
    }

    pub fn room(&self) -> usize {
        self.buffer.len() - self.written
    }

    pub fn unfilled(&mut self) -> &mut [u8] {
        &mut self.buffer[self.written..]
    }

    /// Appends all of `bytes`, or nothing.
    pub fn put(&mut self, bytes: &[u8]) -> Option<()> {
        self.unfilled().get_mut(..bytes.len())?.copy_from_slice(bytes);
        self.written += bytes.len();
        Some(())
    }

    /// Appends as much of `bytes` as fits, and returns how much that was.
    pub fn fill(&mut self, bytes: &[u8]) -> usize {
        let len = bytes.len().min(self.room());
        self.put(&bytes[..len]);
        len
    }
}
