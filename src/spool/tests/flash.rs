//! A disk in memory, which counts its wear, fills up and loses power.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::vec::Vec;

use crate::spool::disk::{Disk, Name};
use crate::spool::frame;
use crate::time::Random;

/// What the kernel has, and what would certainly survive a power cut.
#[derive(Default, Clone)]
pub struct Files {
    pub cached: BTreeMap<Name, Vec<u8>>,
    synced: BTreeMap<Name, Vec<u8>>,
    synced_names: BTreeSet<Name>,
    /// Changes left before the power goes.
    pub fuse: Option<u32>,
    pub free_bytes: Option<usize>,
    pub written_bytes: usize,
    pub read_bytes: usize,
    pub syncs: usize,
}

#[derive(Default, Clone)]
pub struct Flash(Arc<Mutex<Files>>);

impl Flash {
    pub fn files(&self) -> std::sync::MutexGuard<'_, Files> {
        self.0.lock().unwrap()
    }

    fn change<T>(&self, act: impl FnOnce(&mut Files) -> io::Result<T>) -> io::Result<T> {
        let mut files = self.files();
        if files.fuse == Some(0) {
            return Err(io::Error::other("no power"));
        }
        files.fuse = files.fuse.map(|left| left - 1);
        act(&mut files)
    }

    /// Each unsynced name, length and sector is kept, lost or garbled at random.
    pub fn after_power_cut(&self, random: &mut Random) -> Self {
        let files = self.files();
        let mut survivors = BTreeMap::new();
        for name in files.cached.keys().chain(&files.synced_names).copied().collect::<BTreeSet<_>>() {
            let is_certain = files.cached.contains_key(&name) && files.synced_names.contains(&name);
            let old = files.synced.get(&name).cloned().unwrap_or_default();
            let new = files.cached.get(&name).unwrap_or(&old);
            let len =
                old.len().min(new.len()) + random.below(old.len().abs_diff(new.len()) as u32 + 1) as usize;
            let mut bytes = old.clone();
            bytes.resize(if random.below(2) == 0 { len } else { new.len() }, 0);
            let keeps = random.below(101);
            for (index, (sector, written)) in bytes.chunks_mut(512).zip(new.chunks(512)).enumerate() {
                if sector != written && random.below(100) < keeps {
                    let len = sector.len().min(written.len());
                    sector[..len].copy_from_slice(&written[..len]);
                } else if index * 512 >= old.len() && random.below(4) == 0 {
                    sector.fill(frame::MARKER[0]);
                }
            }
            survivors.extend((is_certain || random.below(2) == 0).then_some((name, bytes)));
        }
        let synced_names = survivors.keys().copied().collect();
        Self(Arc::new(Mutex::new(Files {
            cached: survivors.clone(),
            synced: survivors,
            synced_names,
            ..Files::default()
        })))
    }
}

impl Disk for Flash {
    fn read(&mut self, name: Name, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut files = self.files();
        files.read_bytes += buffer.len();
        io::Read::read(
            &mut files.cached.get(&name).and_then(|file| file.get(offset as usize..)).unwrap_or_default(),
            buffer,
        )
    }

    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.change(|files| {
            let (file, offset) = (files.cached.entry(name).or_default(), offset as usize);
            let room = files.free_bytes.map_or(usize::MAX, |free| (file.len() + free).saturating_sub(offset));
            let (len, before) = (bytes.len().min(room), file.len());
            file.resize(before.max(offset + len), 0);
            file[offset..][..len].copy_from_slice(&bytes[..len]);
            files.free_bytes = files.free_bytes.map(|free| free.saturating_sub(file.len() - before));
            files.written_bytes += len;
            if len < bytes.len() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        })
    }

    fn truncate(&mut self, name: Name, len: u64) -> io::Result<()> {
        self.change(|files| {
            files.cached.entry(name).and_modify(|file| file.resize(len as usize, 0));
            Ok(())
        })
    }

    fn remove(&mut self, name: Name) -> io::Result<bool> {
        self.change(|files| {
            let removed = files.cached.remove(&name);
            files.free_bytes = files.free_bytes.map(|free| free + removed.as_ref().map_or(0, Vec::len));
            Ok(removed.is_some())
        })
    }

    fn sync(&mut self, name: Name) -> io::Result<()> {
        self.change(|files| {
            files.syncs += 1;
            files.synced.extend(files.cached.get(&name).map(|file| (name, file.clone())));
            files.synced_names = files.cached.keys().copied().collect();
            files.synced.retain(|name, _| files.synced_names.contains(name));
            Ok(())
        })
    }

    fn segments(&mut self) -> io::Result<Option<(u64, u64)>> {
        let files = self.files();
        let indexes = files
            .cached
            .keys()
            .filter_map(|name| if let Name::Segment(index) = *name { Some(index) } else { None });
        Ok(indexes.clone().min().zip(indexes.max()))
    }
}
