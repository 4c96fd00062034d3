//! The board has no NOR flash, so the host's file `flash.bin` plays one. It changes a little at a time, so
//! that killing qemu can cut a write or an erase short.

use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use semihosting::fs::File;
use semihosting::io::{self, Read, Seek, SeekFrom, Write};

const STEP_BYTES: usize = 16;

pub struct Flash {
    file: File,
    capacity: usize,
}

impl Flash {
    pub fn open() -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(c"flash.bin")?;
        Ok(Self { capacity: file.metadata()?.len() as usize, file })
    }

    fn at(
        &mut self,
        offset: u32,
        act: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<(), NorFlashErrorKind> {
        let moved = self.file.seek(SeekFrom::Start(offset.into()));
        moved.and_then(|_| act(&mut self.file)).map_err(|_| NorFlashErrorKind::Other)
    }
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        self.at(offset, |file| file.read_exact(bytes))
    }

    fn capacity(&self) -> usize {
        self.capacity
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 4096;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.at(from, |file| {
            (from..to).step_by(STEP_BYTES).try_for_each(|_| file.write_all(&[0xff; STEP_BYTES]))
        })
    }

    /// Writing can only clear bits.
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        for (step, offset) in bytes.chunks(STEP_BYTES).zip((offset..).step_by(STEP_BYTES)) {
            let stored = &mut [0; STEP_BYTES][..step.len()];
            self.read(offset, stored)?;
            stored.iter_mut().zip(step).for_each(|(stored, byte)| *stored &= byte);
            self.at(offset, |file| file.write_all(stored))?;
        }
        Ok(())
    }
}
