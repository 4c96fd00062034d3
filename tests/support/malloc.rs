//! Replaces glibc's allocator with one that tells of each block, so that a C codec's are seen too.
//!
//! The module that includes this has `note_allocation(size) -> bool`, and `note_release(size)` for the
//! blocks of which that said true. Sizes are those asked for, and are kept behind a block's last byte.

#![allow(unsafe_code, reason = "the C allocator has no safe interface")]

use std::ffi::{c_int, c_void};

use super::{note_allocation, note_release};

const ENOMEM: c_int = 12;

unsafe extern "C" {
    fn __libc_calloc(count: usize, size: usize) -> *mut c_void;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut c_void;
    fn __libc_realloc(block: *mut c_void, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
    fn malloc_usable_size(block: *mut c_void) -> usize;
}

struct Trailer {
    size: usize,
    is_noted: bool,
}

/// `block` must be live, and come from [`count`].
unsafe fn trailer(block: *mut c_void) -> *mut Trailer {
    unsafe { block.byte_add(malloc_usable_size(block) - size_of::<Trailer>()).cast() }
}

/// `allocate` must return null, or a glibc block of the size that it is given.
unsafe fn count(size: usize, allocate: impl FnOnce(usize) -> *mut c_void) -> *mut c_void {
    let block = allocate(size.saturating_add(size_of::<Trailer>()));
    if !block.is_null() {
        unsafe { trailer(block).write(Trailer { size, is_noted: note_allocation(size) }) };
    }
    block
}

/// `block` must be live, and come from [`count`].
unsafe fn uncount(block: *mut c_void) {
    let Trailer { size, is_noted } = unsafe { trailer(block).read() };
    if is_noted {
        note_release(size);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn malloc(size: usize) -> *mut c_void {
    unsafe { memalign(1, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn calloc(items: usize, size: usize) -> *mut c_void {
    unsafe { count(items.saturating_mul(size), |size| __libc_calloc(1, size)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn memalign(alignment: usize, size: usize) -> *mut c_void {
    unsafe { count(size, |size| __libc_memalign(alignment, size)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn aligned_alloc(alignment: usize, size: usize) -> *mut c_void {
    unsafe { memalign(alignment, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(block: *mut *mut c_void, alignment: usize, size: usize) -> c_int {
    unsafe {
        *block = memalign(alignment, size);
        if (*block).is_null() { ENOMEM } else { 0 }
    }
}

/// Always moves a block that grows, which is the worst case for the peak. glibc shrinks one in place.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(old: *mut c_void, size: usize) -> *mut c_void {
    unsafe {
        if !old.is_null() && size < (*trailer(old)).size {
            uncount(old);
            return count(size, |size| __libc_realloc(old, size));
        }
        let new = memalign(1, size);
        if !old.is_null() && !new.is_null() {
            new.cast::<u8>().copy_from_nonoverlapping(old.cast(), (*trailer(old)).size);
            free(old);
        }
        new
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    if !block.is_null() {
        unsafe {
            uncount(block);
            __libc_free(block);
        }
    }
}
