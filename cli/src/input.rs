//! Reading an input that is waited on beside a client, and the marks that editors put at its start.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Standard input without the buffer of `Stdin`, whose contents a wait would not see.
pub fn standard() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Reads once. `None` means that the caller must wait again, and 0 is the end.
pub fn read(mut file: &File, buffer: &mut [u8]) -> io::Result<Option<usize>> {
    match file.read(buffer) {
        Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => Ok(None),
        result => result.map(Some),
    }
}

pub fn has_utf16_mark(start: &[u8]) -> bool {
    matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}
