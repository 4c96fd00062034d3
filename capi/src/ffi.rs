//! What crosses the boundary: C's strings and buffers, and never a panic.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

/// A string argument, or NULL. Only C can make one, and vouches for it until the call returns.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text<'a>(*const c_char, std::marker::PhantomData<&'a CStr>);

impl<'a> Text<'a> {
    pub fn bytes(self) -> Option<&'a [u8]> {
        self.c_str().map(CStr::to_bytes)
    }

    pub fn c_str(self) -> Option<&'a CStr> {
        // SAFETY: C vouches for a string that is not NULL.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) })
    }

    /// NULL reads as empty.
    pub fn text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes().unwrap_or_default())
    }

    /// `len` bytes of it, or up to its NUL if `len` is negative.
    pub fn sized(self, len: isize) -> Option<&'a [u8]> {
        // SAFETY: `len` is the caller's own figure for it.
        usize::try_from(len).map_or_else(|_| self.bytes(), |len| unsafe { array(self.0.cast(), len) })
    }
}

/// The caller's buffer for text, or NULL.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Buffer(*mut c_char);

impl Buffer {
    pub const NULL: Self = Self(ptr::null_mut());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// Writes as much as fits in `size`, the caller's own figure, with a NUL.
    pub fn write(self, size: usize, text: impl Display) {
        if !self.0.is_null() && size > 0 {
            let text = text.to_string();
            let len = text.len().min(size - 1);
            // SAFETY: `len` bytes and the NUL fit in `size`, and `text` is another allocation.
            unsafe {
                ptr::copy_nonoverlapping(text.as_ptr(), self.0.cast(), len);
                self.0.add(len).write(0);
            }
        }
    }
}

/// A pointer of the application's, which is only ever handed back.
#[repr(transparent)]
#[derive(Clone, Copy, Default)]
pub struct Opaque(pub *mut c_void);

// SAFETY: it is never followed here.
unsafe impl Send for Opaque {}
// SAFETY: as above.
unsafe impl Sync for Opaque {}

/// # Safety
/// `start` is NULL, or has `len` items that outlive `'a`.
#[inline]
pub unsafe fn array<'a, T>(start: *const T, len: usize) -> Option<&'a [T]> {
    // SAFETY: as the caller promises.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start, len) })
}

/// Frees what an array points to, and not the array.
///
/// # Safety
/// `start` has `len` items, which the caller gives up.
pub unsafe fn destroy_each<T>(start: *mut Option<Box<T>>, len: usize) {
    // SAFETY: as the caller promises, and each is read once.
    (0..len).for_each(|index| drop(unsafe { start.add(index).read() }));
}

/// Stores a result where the caller asked for it, if it did. The place may be uninitialized.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(self, value: T) {
        if !self.0.is_null() {
            // SAFETY: C vouches for a place that is not NULL.
            unsafe { self.0.write(value) }
        }
    }
}

pub fn c_string(text: impl Display) -> CString {
    CString::new(text.to_string().replace('\0', "\u{fffd}")).unwrap_or_default()
}

/// A copy with a NUL after it, which C frees with `free`.
pub fn malloced(bytes: impl AsRef<[u8]>) -> *mut c_char {
    let bytes = bytes.as_ref();
    // SAFETY: `calloc` has no conditions.
    let copy = unsafe { libc::calloc(bytes.len() + 1, 1) };
    assert!(!copy.is_null(), "out of memory");
    // SAFETY: the copy is new, and has room.
    unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), copy.cast(), bytes.len()) };
    copy.cast()
}

/// Defines calls that only read their first argument, and cannot panic.
macro_rules! getters {
    ($($name:ident($this:ident: $type:ty $(, $argument:ident: $argument_type:ty)*) -> $result:ty = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($this: &$type $(, $argument: $argument_type)*) -> $result {
            $body
        }
    )*};
}

/// Defines the calls that destroy a value, or each value of an array.
macro_rules! destroyers {
    ($($type:ty: $one:ident $($each:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $one(_: Option<Box<$type>>) {}

        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $each(values: *mut Option<Box<$type>>, count: usize) {
            // SAFETY: the header asks for `count` values, which the caller gives up.
            unsafe { $crate::ffi::destroy_each(values, count) }
        })?
    )*};
}

pub(crate) use {destroyers, getters};

/// An array argument, or NULL. Only C can make one, and gives its length with it.
#[repr(transparent)]
pub struct Many<'a, T>(*const T, std::marker::PhantomData<&'a [T]>);

impl<'a, T> Many<'a, T> {
    /// `len` is the caller's own figure. NULL reads as empty.
    pub fn slice(self, len: usize) -> &'a [T] {
        // SAFETY: the caller vouches for `len` items until the call returns.
        unsafe { array(self.0, len) }.unwrap_or_default()
    }
}

/// NULL for `None`.
pub fn or_null(text: &Option<CString>) -> *const c_char {
    text.as_deref().map_or(ptr::null(), CStr::as_ptr)
}

/// What a call returns when it has panicked.
pub trait Failed {
    const VALUE: Self;
}

macro_rules! failed {
    ($($(<$parameter:ident>)? for $type:ty = $value:expr;)*) => {
        $(impl$(<$parameter>)? Failed for $type { const VALUE: Self = $value; })*
    };
}

failed! {
    for () = ();
    for c_int = -1;
    for isize = -1;
    <T> for Option<T> = None;
    <T> for *const T = ptr::null();
    <T> for *mut T = ptr::null_mut();
}

/// Runs the body of a call. A panic would otherwise abort the host, and so would the unwinding of a
/// cancelled thread: `pthread_cancel` takes effect only after the call.
#[inline]
pub fn guard<T: Failed>(call: impl FnOnce() -> T) -> T {
    // The libc crate lacks these on Linux.
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    // SAFETY: this is its signature in POSIX.
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, before: &mut c_int) -> c_int;
    }
    let mut before = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before);
    let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or(T::VALUE);
    pthread_setcancelstate(before, &mut 0);
    result
}

#[cfg(test)]
mod tests {
    use crate::code::Code;

    #[test]
    fn a_panic_becomes_the_failure_of_the_call() {
        assert_eq!(super::guard(|| -> Code { panic!("a bug") }), Code::FATAL);
    }
}
