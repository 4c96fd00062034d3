//! The spool's files. Tests put a disk that loses power in their place.

use std::fmt::Write;
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    State,
    Segment(u64),
}

pub(super) trait Disk: Send {
    /// Fills as much of `buffer` as the file has. A missing file is empty.
    fn read(&mut self, name: Name, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;
    /// Creates the file if it is missing.
    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&mut self, name: Name, len: u64) -> io::Result<()>;
    /// False if there was no such file.
    fn remove(&mut self, name: Name) -> io::Result<bool>;
    /// Makes a file's bytes durable, and every creation and removal so far.
    fn sync(&mut self, name: Name) -> io::Result<()>;
    /// The lowest and highest segment. This alone grows with the backlog, and serves only for repair.
    fn segments(&mut self) -> io::Result<Option<(u64, u64)>>;
}

pub(super) struct Folder {
    path: PathBuf,
    /// Holds the lock.
    handle: File,
    /// The process that took the lock. Without one, the folder is only read.
    locked_by: Option<u32>,
    has_new_names: bool,
    /// The state, the segment being read and the one being written, most recently used last.
    open: heapless::Vec<(Name, File), 3>,
}

impl Folder {
    /// Creates the folder if need be, and locks it until this is dropped or the process ends. One that
    /// is locked already gives `WouldBlock`.
    pub fn lock(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let created = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
        // A new folder is itself only a name in its parent.
        path.ancestors().skip(1).take(created).try_for_each(|parent| File::open(parent)?.sync_all())?;
        let mut folder = Self::inspect(&path)?;
        folder.handle.try_lock()?;
        folder.locked_by = Some(process::id());
        Ok(folder)
    }

    /// Opens the folder for reading, whoever has it locked.
    pub fn inspect(path: &Path) -> io::Result<Self> {
        let (handle, open) = (File::open(path)?, heapless::Vec::new());
        Ok(Self { path: path.into(), handle, locked_by: None, has_new_names: true, open })
    }

    fn with_path<T>(&mut self, name: Name, act: impl FnOnce(&Path) -> T) -> T {
        let mut text = heapless::String::<32>::new();
        _ = match name {
            Name::State => text.write_str("state"),
            Name::Segment(index) => write!(text, "{index:012}.spool"),
        };
        self.path.push(text.as_str());
        let result = act(&self.path);
        self.path.pop();
        result
    }

    /// `None` if it is missing and not to be created.
    fn file(&mut self, name: Name, create: bool) -> io::Result<Option<&File>> {
        let file = match self.open.iter().position(|(open, _)| *open == name) {
            Some(index) => self.open.remove(index).1,
            None => {
                let mut options = OpenOptions::new();
                options.read(true).write(self.locked_by.is_some()).create(create).mode(0o600);
                self.has_new_names |= create;
                match self.with_path(name, |path| options.open(path)) {
                    Err(error) if error.kind() == ErrorKind::NotFound && !create => return Ok(None),
                    opened => opened?,
                }
            }
        };
        if self.open.is_full() {
            self.open.remove(0);
        }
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

impl Disk for Folder {
    fn read(&mut self, name: Name, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(file) = self.file(name, false)? else { return Ok(0) };
        let mut len = 0;
        while len < buffer.len() {
            match file.read_at(&mut buffer[len..], offset + len as u64)? {
                0 => break,
                more => len += more,
            }
        }
        Ok(len)
    }

    fn write(&mut self, name: Name, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file(name, true)?.map_or(Ok(()), |file| file.write_all_at(bytes, offset))
    }

    fn truncate(&mut self, name: Name, len: u64) -> io::Result<()> {
        self.file(name, false)?.map_or(Ok(()), |file| file.set_len(len))
    }

    fn remove(&mut self, name: Name) -> io::Result<bool> {
        self.open.retain(|(open, _)| *open != name);
        self.has_new_names = true;
        match self.with_path(name, |path| std::fs::remove_file(path)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    fn sync(&mut self, name: Name) -> io::Result<()> {
        self.file(name, false)?.map_or(Ok(()), File::sync_data)?;
        if self.has_new_names {
            self.handle.sync_all()?;
            self.has_new_names = false;
        }
        Ok(())
    }

    fn segments(&mut self) -> io::Result<Option<(u64, u64)>> {
        let mut range: Option<(u64, u64)> = None;
        list(&self.path, |name| {
            let digits = name.strip_suffix(b".spool").filter(|digits| digits.len() == 12);
            if let Some(index) = digits.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok()) {
                range =
                    Some(range.map_or((index, index), |(first, last)| (first.min(index), last.max(index))));
            }
        })?;
        Ok(range)
    }
}

/// Not `read_dir`, for which glibc takes 32 KiB of heap that a small budget does not have.
#[cfg(target_os = "linux")]
fn list(folder: &Path, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    let mut buffer = [std::mem::MaybeUninit::uninit(); 2048];
    let mut entries = rustix::fs::RawDir::new(File::open(folder)?, &mut buffer);
    while let Some(entry) = entries.next() {
        visit(entry?.file_name().to_bytes());
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn list(folder: &Path, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    std::fs::read_dir(folder)?
        .try_for_each(|entry| entry.map(|entry| visit(entry.file_name().as_encoded_bytes())))
}
