//! A fuzzer's bytes, read as a series of choices.

/// Past its end every number is 0, so that any input means something.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().map_or(0, |&byte| byte)
    }

    pub fn flag(&mut self) -> bool {
        self.byte() & 1 == 1
    }

    pub fn short(&mut self) -> u16 {
        u16::from_be_bytes([self.byte(), self.byte()])
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.byte()) % choices.len()]
    }

    /// Mostly a small number, and otherwise one near the edge of an integer type.
    pub fn number(&mut self) -> i64 {
        match self.byte() {
            small @ ..=207 => i64::from(small) - 2,
            208..=247 => {
                let edge =
                    self.pick(&[i16::MAX.into(), i32::MAX.into(), 1 << 32, i64::MAX - (1 << 32), i64::MAX]);
                edge.wrapping_add((self.byte() as i8).into())
            }
            248.. => i64::from_be_bytes([(); 8].map(|()| self.byte())),
        }
    }

    /// A two-byte length, then that many bytes or as many as are left.
    pub fn bytes(&mut self) -> &'a [u8] {
        let len = usize::from(self.short()).min(self.0.len());
        self.0.split_off(..len).unwrap()
    }
}
