//! A disk in memory, which counts its wear, fills up, fails and loses power.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::string::{String, ToString};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::vec::Vec;

use crate::error::{Error, SpoolError};
use crate::spool::{Name, Storage};
use crate::time::Random;

const SECTOR_BYTES: usize = 512;
/// What a chunk starts with, which makes it the worst filling for a sector that was never written.
const GARBAGE: u8 = 0xf5;

/// What a [`Disk`] holds, and how it behaves.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Files {
    /// Each file as a program reads it.
    pub cached: BTreeMap<String, Vec<u8>>,
    /// What would certainly survive a power cut.
    synced: BTreeMap<String, Vec<u8>>,
    synced_names: BTreeSet<String>,
    /// How many more changes are made before the power goes.
    pub fuse: Option<u32>,
    /// The most that the files can take together.
    pub capacity_bytes: Option<usize>,
    /// Whether no file can be opened, as in a process that has used up its descriptors.
    pub lacks_descriptors: bool,
    /// The size of a spool's segments, if not the same as on a real disk.
    pub segment_bytes: Option<u64>,
    /// Bytes written so far.
    pub written_bytes: usize,
    /// Bytes read so far.
    pub read_bytes: usize,
    /// Syncs so far.
    pub syncs: usize,
}

impl Files {
    /// What the files take together.
    pub fn size_bytes(&self) -> usize {
        self.cached.values().map(Vec::len).sum()
    }

    /// Makes everything durable.
    pub fn sync_all(&mut self) {
        self.synced = self.cached.clone();
        self.synced_names = self.cached.keys().cloned().collect();
    }
}

/// A folder for a [`SpooledProducer`](super::SpooledProducer). Its clones share it.
#[derive(Debug, Clone, Default)]
pub struct Disk(Arc<Mutex<Files>>);

impl Disk {
    /// Its contents, to look at or to change.
    pub fn files(&self) -> MutexGuard<'_, Files> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A copy in which each unsynced name, length and sector is kept, lost or garbled at random.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        let (files, mut random, mut cached) = (self.files(), Random(seed), BTreeMap::new());
        for name in files.cached.keys().chain(&files.synced_names).collect::<BTreeSet<_>>() {
            let is_certain = files.cached.contains_key(name) && files.synced_names.contains(name);
            let old = files.synced.get(name).cloned().unwrap_or_default();
            let new = files.cached.get(name).unwrap_or(&old);
            let len =
                old.len().min(new.len()) + random.below(old.len().abs_diff(new.len()) as u32 + 1) as usize;
            let mut bytes = old.clone();
            bytes.resize(if random.below(2) == 0 { len } else { new.len() }, 0);
            let keeps = random.below(101);
            for (index, (sector, written)) in
                bytes.chunks_mut(SECTOR_BYTES).zip(new.chunks(SECTOR_BYTES)).enumerate()
            {
                if sector != written && random.below(100) < keeps {
                    let len = sector.len().min(written.len());
                    sector[..len].copy_from_slice(&written[..len]);
                } else if index > 0 && index * SECTOR_BYTES >= old.len() && random.below(4) == 0 {
                    sector.fill(GARBAGE);
                }
            }
            cached.extend((is_certain || random.below(2) == 0).then(|| (name.clone(), bytes)));
        }
        let mut survivor = Files { cached, segment_bytes: files.segment_bytes, ..Files::default() };
        survivor.sync_all();
        Self(Arc::new(Mutex::new(survivor)))
    }

    fn open(&self) -> Result<MutexGuard<'_, Files>, Error> {
        let lack = || Error::from(SpoolError::Disk).with_detail("too many open files");
        Some(self.files()).filter(|files| !files.lacks_descriptors).ok_or_else(lack)
    }

    fn change(&self) -> Result<MutexGuard<'_, Files>, Error> {
        let mut files = self.open()?;
        if let Some(left) = &mut files.fuse {
            *left =
                left.checked_sub(1).ok_or_else(|| Error::from(SpoolError::Broken).with_detail("no power"))?;
        }
        Ok(files)
    }
}

impl Storage for Disk {
    fn segment_bytes(&self) -> u64 {
        self.files().segment_bytes.unwrap_or(crate::spool::SEGMENT_BYTES)
    }

    fn read(&mut self, name: Name, offset: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        let mut files = self.open()?;
        files.read_bytes += buffer.len();
        let file = files.cached.get(name.text().as_str());
        Ok(file.and_then(|file| file.get(offset as usize..)).unwrap_or_default().read(buffer).unwrap_or(0))
    }

    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        let (mut files, offset) = (self.change()?, offset as usize);
        let free_bytes =
            files.capacity_bytes.map_or(usize::MAX, |capacity| capacity.saturating_sub(files.size_bytes()));
        let file = files.cached.entry(name.text().to_string()).or_default();
        let len = bytes.len().min(file.len().saturating_add(free_bytes).saturating_sub(offset));
        if len > 0 {
            file.resize(file.len().max(offset + len), 0);
            file[offset..][..len].copy_from_slice(&bytes[..len]);
        }
        files.written_bytes += len;
        if len < bytes.len() { Err(SpoolError::DiskFull.into()) } else { Ok(()) }
    }

    fn truncate(&mut self, name: Name, len: u64) -> Result<(), Error> {
        self.change()?.cached.entry(name.text().to_string()).and_modify(|file| file.truncate(len as usize));
        Ok(())
    }

    fn remove(&mut self, name: Name) -> Result<(), Error> {
        self.change()?.cached.remove(name.text().as_str());
        Ok(())
    }

    fn sync(&mut self, name: Name) -> Result<(), Error> {
        let (files, name) = (&mut *self.change()?, name.text().to_string());
        files.syncs += 1;
        files.synced.extend(files.cached.get(&name).map(|file| (name, file.clone())));
        if !files.synced_names.iter().eq(files.cached.keys()) {
            files.synced_names = files.cached.keys().cloned().collect();
            files.synced.retain(|name, _| files.synced_names.contains(name));
        }
        Ok(())
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Name) -> bool) -> Result<(), Error> {
        let names: Vec<_> =
            self.open()?.cached.keys().filter_map(|name| Name::parse(name.as_bytes())).collect();
        names.into_iter().filter(|&name| !keep(name)).try_for_each(|name| self.remove(name))
    }
}
