//! A folder as the spool's storage.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process;

use super::storage::{Name, Storage};
use crate::error::{Error, SpoolError};

pub(crate) const SEGMENT_BYTES: u64 = 256 << 10;
/// How much is given up on when a disk cannot read a place.
const SECTOR_BYTES: u64 = 4096;

pub(crate) struct Folder {
    path: PathBuf,
    /// Holds the lock.
    handle: File,
    /// The process that took the lock. Without one, the folder is only read.
    locked_by: Option<u32>,
    has_new_names: bool,
    /// The files in use, most recently used last.
    open: heapless::Vec<(Name, File), 3>,
}

impl Folder {
    /// Creates the folder if need be, and locks it until this is dropped or the process ends.
    pub fn lock(path: &Path) -> Result<Self, Error> {
        let lock = || {
            let path = std::path::absolute(path)?;
            let created = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
            DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
            // A new folder is itself only a name in its parent.
            path.ancestors().skip(1).take(created).try_for_each(|parent| File::open(parent)?.sync_all())?;
            let mut folder = Self::at(&path)?;
            folder.handle.try_lock()?;
            folder.locked_by = Some(process::id());
            Ok(folder)
        };
        lock().map_err(|error: io::Error| match error.kind() {
            ErrorKind::WouldBlock => Error::from(SpoolError::Locked).with_detail(path.display()),
            _ => failure_at(path, error),
        })
    }

    /// Opens the folder for reading, whoever has it locked.
    pub fn inspect(path: &Path) -> Result<Self, Error> {
        Self::at(path).map_err(|error| failure_at(path, error))
    }

    fn at(path: &Path) -> io::Result<Self> {
        let (handle, open) = (File::open(path)?, heapless::Vec::new());
        Ok(Self { path: path.into(), handle, locked_by: None, has_new_names: true, open })
    }

    fn with_path<T>(&mut self, name: Name, act: impl FnOnce(&Path) -> T) -> T {
        self.path.push(name.text().as_str());
        let result = act(&self.path);
        self.path.pop();
        result
    }

    /// `None` if it is missing and not to be created.
    fn file(&mut self, name: Name, create: bool) -> Result<Option<&File>, Error> {
        let file = match self.open.iter().position(|(open, _)| *open == name) {
            Some(index) => self.open.remove(index).1,
            None => {
                // Closing comes first, so that a process with no descriptor to spare can go on.
                if self.open.is_full() {
                    self.open.remove(0);
                }
                let mut options = OpenOptions::new();
                options.read(true).write(self.locked_by.is_some()).create(create).mode(0o600);
                self.has_new_names |= create;
                match self.with_path(name, |path| options.open(path)) {
                    Err(error) if error.kind() == ErrorKind::NotFound && !create => return Ok(None),
                    opened => opened.map_err(failure)?,
                }
            }
        };
        self.open.extend([(name, file)]);
        Ok(self.open.last().map(|(_, file)| file))
    }
}

impl Drop for Folder {
    /// Closing is not enough: a program that another thread is starting shares the lock until its `exec`.
    /// A forked child shares it too, and must leave it to its parent.
    fn drop(&mut self) {
        if self.locked_by == Some(process::id()) {
            _ = self.handle.unlock();
        }
    }
}

impl Storage for Folder {
    fn segment_bytes(&self) -> u64 {
        SEGMENT_BYTES
    }

    fn read(&mut self, name: Name, offset: u64, buffer: &mut [u8]) -> Result<usize, Error> {
        let Some(file) = self.file(name, false)? else { return Ok(0) };
        let (mut len, mut is_by_sector) = (0, false);
        while len < buffer.len() {
            let position = offset + len as u64;
            let sector_end = buffer.len().min(len + (SECTOR_BYTES - position % SECTOR_BYTES) as usize);
            let end = if is_by_sector { sector_end } else { buffer.len() };
            match file.read_at(&mut buffer[len..end], position) {
                Ok(0) => break,
                Ok(more) => len += more,
                Err(error) if error.raw_os_error() != Some(rustix::io::Errno::IO.raw_os_error()) => {
                    return Err(failure(error));
                }
                Err(_) if is_by_sector => {
                    buffer[len..end].fill(0);
                    len = end;
                }
                Err(_) => is_by_sector = true,
            }
        }
        Ok(len)
    }

    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        self.file(name, true)?.map_or(Ok(()), |file| file.write_all_at(bytes, offset)).map_err(failure)
    }

    fn truncate(&mut self, name: Name, len: u64) -> Result<(), Error> {
        match self.file(name, false)? {
            Some(file) if file.metadata().map_err(failure)?.len() > len => file.set_len(len).map_err(failure),
            _ => Ok(()),
        }
    }

    fn remove(&mut self, name: Name) -> Result<(), Error> {
        self.open.retain(|(open, _)| *open != name);
        match self.with_path(name, |path| std::fs::remove_file(path)) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(failure(error)),
            _ => Ok(()),
        }
    }

    fn sync(&mut self, name: Name) -> Result<(), Error> {
        // The kernel may drop the pages that it could not write, so no later sync proves anything.
        let broken = |error| Error::from(SpoolError::Broken).with_detail(error);
        self.file(name, false)?.map_or(Ok(()), File::sync_data).map_err(broken)?;
        if self.has_new_names {
            self.handle.sync_all().map_err(broken)?;
            self.has_new_names = false;
        }
        Ok(())
    }

    fn retain(&mut self, keep: &mut dyn FnMut(Name) -> bool) -> Result<(), Error> {
        self.open.clear();
        let (folder, mut removed) = (File::open(&self.path).map_err(failure)?, Ok(()));
        let mut visit = |text: &[u8]| {
            if let Some(name) = Name::parse(text).filter(|&name| !keep(name)) {
                removed = self.remove(name).and(removed.clone());
            }
        };
        list(folder, &mut visit).map_err(failure).and(removed)
    }
}

fn failure(error: io::Error) -> Error {
    let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    Error::from(if is_full { SpoolError::DiskFull } else { SpoolError::Disk }).with_detail(error)
}

fn failure_at(path: &Path, error: io::Error) -> Error {
    Error::from(SpoolError::Disk).with_detail(format_args!("{}: {error}", path.display()))
}

/// Not `read_dir`, for which glibc takes 32 KiB of heap that a small budget does not have.
#[cfg(target_os = "linux")]
fn list(folder: File, visit: &mut dyn FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = [std::mem::MaybeUninit::uninit(); 2048];
    let mut entries = rustix::fs::RawDir::new(folder, &mut buffer);
    while let Some(entry) = entries.next() {
        visit(entry?.file_name().to_bytes());
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn list(folder: File, visit: &mut dyn FnMut(&[u8])) -> io::Result<()> {
    rustix::fs::Dir::read_from(folder)?.try_for_each(|entry| Ok(visit(entry?.file_name().to_bytes())))
}

/// Tells this start of the machine from every other, so that its monotonic clock can be recognised.
pub(crate) fn boot_id() -> Option<u64> {
    let mut text = [0; 36];
    File::open("/proc/sys/kernel/random/boot_id").ok()?.read_exact_at(&mut text, 0).ok()?;
    Some(u64::from(crc32c::crc32c(&text[..18])) << 32 | u64::from(crc32c::crc32c(&text[18..])))
}
