//! The pipe from which Greenplum takes the text of a failure, found again after `2>>` has replaced it.
//!
//! The backend keeps the reading end open, and Linux lets its owner open the other end through `/proc`.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use rustix::fs::{FileType, fstat};

/// The shell, and a script or two, may stand between the backend and this program.
const MAX_ANCESTORS: usize = 6;

/// `None` outside Greenplum, or if standard error is still a pipe.
///
/// Greenplum reads the pipe to its end, so it waits for a program that holds it.
pub fn open() -> Option<File> {
    let is_pipe = FileType::from_raw_mode(fstat(io::stderr()).ok()?.st_mode).is_fifo();
    if is_pipe || !super::is_running_us() {
        return None;
    }
    let (backend, child) = backend_and_child()?;
    let inode_of = |number| fs::metadata(format!("/proc/{child}/fd/{number}")).ok().map(|file| file.ino());
    let data = [inode_of(0), inode_of(1)];
    // This program has inherited every pipe that the backend had before it made the two for this command.
    let own = pipes_of("self");
    let mut others = pipes_of(&backend);
    others.retain(|inode, _| !own.contains_key(inode) && !data.contains(&Some(*inode)));
    // The backend may have started more scans since. A wrong choice would put the text among their rows.
    if others.len() > 1 {
        let held = pipes_of(&child);
        others.retain(|inode, _| held.contains_key(inode) || data.contains(&Some(inode - 1)));
    }
    let path = others.values().next().filter(|_| others.len() == 1)?;
    OpenOptions::new().write(true).open(path).ok()
}

/// The ids of the backend, and of the process that it started: a shell, or this program.
fn backend_and_child() -> Option<(String, String)> {
    let mut child = std::process::id().to_string();
    let mut process = std::os::unix::process::parent_id().to_string();
    for _ in 0..MAX_ANCESTORS {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        let field = |name| status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        if field("Name:")? == "postgres" {
            return Some((process, child));
        }
        child = std::mem::replace(&mut process, field("PPid:")?.into());
    }
    None
}

/// The pipes that a process has open, by inode.
fn pipes_of(process: &str) -> BTreeMap<u64, PathBuf> {
    let entries = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    let files = entries.filter_map(|entry| Some((fs::metadata(entry.path()).ok()?, entry.path())));
    files.filter(|(file, _)| file.file_type().is_fifo()).map(|(file, path)| (file.ino(), path)).collect()
}
