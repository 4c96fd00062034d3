//! NOR flash that loses its power in the middle of a write or an erase, and panics at any misuse.

use std::sync::{Arc, Mutex, MutexGuard};

use embedded_storage::nor_flash::{self, ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }
}

pub struct Cells {
    pub bytes: Vec<u8>,
    /// A write has touched it since the last whole erase, even if no bit shows that.
    is_used: Vec<bool>,
    pub erases: Vec<usize>,
    /// The writes and the erases that are left before the cut.
    pub cut_after: [Option<usize>; 2],
    pub is_off: bool,
    pub torn: [usize; 2],
    /// The sectors that keep what they have, and do not say so.
    pub worn: Vec<usize>,
    random: Random,
}

#[derive(Clone)]
pub struct Chip<const WORD: usize, const SECTOR: usize>(Arc<Mutex<Cells>>);

impl<const WORD: usize, const SECTOR: usize> Chip<WORD, SECTOR> {
    /// It starts out full of something else.
    pub fn new(size: usize, seed: u64) -> Self {
        let mut random = Random(seed);
        let bytes = (0..size).map(|_| random.below(256) as u8).collect();
        let (is_used, erases) = (vec![true; size], vec![0; size / SECTOR]);
        Self(Arc::new(Mutex::new(Cells {
            bytes,
            is_used,
            erases,
            cut_after: [None; 2],
            is_off: false,
            torn: [0; 2],
            worn: Vec::new(),
            random,
        })))
    }

    pub fn cells(&self) -> MutexGuard<'_, Cells> {
        self.0.lock().unwrap()
    }
}

impl Cells {
    /// A cut leaves a start, an end or scattered bits done.
    fn change(&mut self, kind: usize, at: usize, wanted: &[u8]) -> Result<(), NorFlashErrorKind> {
        if self.worn.contains(&(at / 4096)) {
            return Ok(());
        }
        let is_cut = self.cut_after[kind] == Some(0);
        self.cut_after[kind] = self.cut_after[kind].and_then(|left| left.checked_sub(1));
        let (how, split) = (self.random.below(3), self.random.below(wanted.len() + 1));
        for (index, &byte) in wanted.iter().enumerate() {
            let done = match how {
                _ if !is_cut => 0xff,
                0 | 1 => 0xff * u8::from((index < split) == (how == 0)),
                _ => self.random.below(256) as u8,
            };
            self.bytes[at + index] = byte & done | self.bytes[at + index] & !done;
            self.is_used[at + index] = kind == 0 || is_cut;
        }
        self.torn[kind] += usize::from(is_cut);
        self.is_off = is_cut;
        if is_cut { Err(NorFlashErrorKind::Other) } else { Ok(()) }
    }

    fn check_power(&self) -> Result<(), NorFlashErrorKind> {
        if self.is_off { Err(NorFlashErrorKind::Other) } else { Ok(()) }
    }
}

impl<const WORD: usize, const SECTOR: usize> ErrorType for Chip<WORD, SECTOR> {
    type Error = NorFlashErrorKind;
}

impl<const WORD: usize, const SECTOR: usize> ReadNorFlash for Chip<WORD, SECTOR> {
    const READ_SIZE: usize = WORD;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        nor_flash::check_read(self, offset, bytes.len()).unwrap();
        let cells = self.cells();
        cells.check_power().map(|()| bytes.copy_from_slice(&cells.bytes[offset as usize..][..bytes.len()]))
    }

    fn capacity(&self) -> usize {
        self.cells().bytes.len()
    }
}

impl<const WORD: usize, const SECTOR: usize> NorFlash for Chip<WORD, SECTOR> {
    const WRITE_SIZE: usize = WORD;
    const ERASE_SIZE: usize = SECTOR;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        nor_flash::check_erase(self, from, to).unwrap();
        let mut cells = self.cells();
        (from as usize..to as usize).step_by(SECTOR).try_for_each(|at| {
            cells.check_power()?;
            cells.erases[at / SECTOR] += 1;
            cells.change(1, at, &[0xff; SECTOR])
        })
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        nor_flash::check_write(self, offset, bytes.len()).unwrap();
        let (mut cells, at) = (self.cells(), offset as usize);
        cells.check_power()?;
        let is_erased =
            cells.worn.contains(&(at / 4096)) || !cells.is_used[at..][..bytes.len()].contains(&true);
        assert!(is_erased || bytes.iter().all(|&byte| byte == 0), "{at} is written twice");
        let wanted: Vec<u8> = bytes.iter().zip(&cells.bytes[at..]).map(|(new, old)| new & old).collect();
        cells.change(0, at, &wanted)
    }
}
