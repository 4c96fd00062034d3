//! The calls of GSSAPI (RFC 2744) that a login needs.
//!
//! The library is loaded when it is first needed. Linking it would make every build need its headers and
//! libclang, and every run its memory, with Kerberos or without.

#![allow(unsafe_code, reason = "it calls a C library")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::string::{String, ToString};
use std::sync::OnceLock;
use std::vec::Vec;

use libloading::Library;

const LIBRARY: &str = "libgssapi_krb5.so.2";
const INITIATE: c_int = 1;
const MUTUAL: u32 = 2;
const SEQUENCE: u32 = 8;
const INTEGRITY: u32 = 32;
/// A status with none of these bits is a success, perhaps with more steps to come.
const ERROR_BITS: u32 = 0xffff_0000;
const MAJOR_CODE: c_int = 1;
const MINOR_CODE: c_int = 2;
const KERBEROS: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
const HOST_BASED_SERVICE: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";

type Handle = *mut c_void;

#[repr(C)]
struct Buffer {
    len: usize,
    bytes: *const u8,
}

#[repr(C)]
struct Oid {
    len: u32,
    bytes: *const u8,
}

#[repr(C)]
struct OidSet {
    count: usize,
    oids: *const Oid,
}

#[repr(C)]
struct Store {
    count: u32,
    pairs: *const [*const c_char; 2],
}

impl Buffer {
    const EMPTY: Self = Self { len: 0, bytes: null() };

    fn of(bytes: &[u8]) -> Self {
        Self { len: bytes.len(), bytes: bytes.as_ptr() }
    }
}

impl Oid {
    fn of(bytes: &'static [u8]) -> Self {
        Self { len: bytes.len() as u32, bytes: bytes.as_ptr() }
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        /// Each takes a place for its minor status first, and returns its major one.
        pub(super) struct Gssapi {
            $($name: unsafe extern "C" fn(&mut u32, $($argument),*) -> u32,)*
            _library: Library,
        }

        fn open() -> Result<Gssapi, libloading::Error> {
            // SAFETY: MIT's library runs nothing unsound when it is loaded. The signatures are those of its
            // headers, and the pointers are kept beside the library, which is never unloaded.
            unsafe {
                let library = Library::new(LIBRARY)?;
                Ok(Gssapi { $($name: *library.get(stringify!($name))?,)* _library: library })
            }
        }
    };
}

functions! {
    gss_import_name(&Buffer, &Oid, &mut Handle);
    gss_release_name(&mut Handle);
    gss_acquire_cred_from(Handle, u32, &OidSet, c_int, &Store, &mut Handle, *mut Handle, *mut u32);
    gss_release_cred(&mut Handle);
    gss_init_sec_context(Handle, &mut Handle, Handle, &Oid, u32, u32, Handle, &Buffer, *mut Handle, &mut Buffer, &mut u32, *mut u32);
    gss_delete_sec_context(&mut Handle, *mut Buffer);
    gss_wrap(Handle, c_int, u32, &Buffer, *mut c_int, &mut Buffer);
    gss_unwrap(Handle, &Buffer, &mut Buffer, *mut c_int, *mut u32);
    gss_display_status(u32, c_int, *const Oid, &mut u32, &mut Buffer);
    gss_release_buffer(&mut Buffer);
}

/// A name or a credential of the library's, which is released when it is dropped.
pub(super) struct Owned {
    library: &'static Gssapi,
    handle: Handle,
    release: unsafe extern "C" fn(&mut u32, &mut Handle) -> u32,
}

// SAFETY: MIT's handles belong to no thread, and this one has a single owner.
unsafe impl Send for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle is null, or came from the call that `release` undoes.
        unsafe { (self.release)(&mut 0, &mut self.handle) };
    }
}

impl Gssapi {
    pub fn load() -> Result<&'static Self, String> {
        static LOADED: OnceLock<Result<Gssapi, String>> = OnceLock::new();
        LOADED.get_or_init(|| open().map_err(|error| error.to_string())).as_ref().map_err(String::clone)
    }

    /// With a keytab this may ask the KDC, and so block.
    pub fn credential(
        &'static self,
        principal: Option<&str>,
        keytab: Option<&str>,
        ticket_cache: Option<&str>,
    ) -> Result<Owned, String> {
        let name = principal.map(|principal| self.name(principal, PRINCIPAL_NAME)).transpose()?;
        let name = name.as_ref().map_or(null_mut(), |name| name.handle);
        let mut texts = Vec::new();
        for (key, value) in [(c"client_keytab", keytab), (c"ccache", ticket_cache)] {
            texts.extend(
                value
                    .map(CString::new)
                    .transpose()
                    .map_err(|_| "a path has a NUL")?
                    .map(|value| (key, value)),
            );
        }
        let pairs: Vec<_> = texts.iter().map(|(key, value)| [key.as_ptr(), value.as_ptr()]).collect();
        let (store, kerberos) =
            (Store { count: pairs.len() as u32, pairs: pairs.as_ptr() }, Oid::of(KERBEROS));
        let mechanisms = OidSet { count: 1, oids: &kerberos };
        let mut credential = Owned { library: self, handle: null_mut(), release: self.gss_release_cred };
        // SAFETY: every pointer is to a local that outlives the call, and the last two outputs are optional.
        self.check(|minor| unsafe {
            let handle = &mut credential.handle;
            (self.gss_acquire_cred_from)(
                minor,
                name,
                0,
                &mechanisms,
                INITIATE,
                &store,
                handle,
                null_mut(),
                null_mut(),
            )
        })?;
        Ok(credential)
    }

    fn name(&'static self, text: &str, kind: &'static [u8]) -> Result<Owned, String> {
        let mut name = Owned { library: self, handle: null_mut(), release: self.gss_release_name };
        // SAFETY: the library copies the text, which outlives the call.
        self.check(|minor| unsafe {
            (self.gss_import_name)(minor, &Buffer::of(text.as_bytes()), &Oid::of(kind), &mut name.handle)
        })?;
        Ok(name)
    }

    /// Runs a call, and turns its failure into the library's words. They are kept for each thread.
    fn check(&self, call: impl FnOnce(&mut u32) -> u32) -> Result<u32, String> {
        let mut minor = 0;
        let major = call(&mut minor);
        if major & ERROR_BITS == 0 {
            return Ok(major);
        }
        let (code, kind) = if minor == 0 { (major, MAJOR_CODE) } else { (minor, MINOR_CODE) };
        let mut text = Buffer::EMPTY;
        // SAFETY: no mechanism need be named, and the output is an empty buffer.
        unsafe { (self.gss_display_status)(&mut 0, code, kind, null(), &mut 0, &mut text) };
        Err(crate::sasl::printable(&self.take(text)))
    }

    /// The same for a call that fills a buffer.
    fn bytes_of(&self, call: impl FnOnce(&mut u32, &mut Buffer) -> u32) -> Result<(u32, Vec<u8>), String> {
        let mut output = Buffer::EMPTY;
        let status = self.check(|minor| call(minor, &mut output));
        let bytes = self.take(output);
        status.map(|status| (status, bytes))
    }

    /// Copies and releases a buffer that the library has filled, or left empty.
    fn take(&self, mut buffer: Buffer) -> Vec<u8> {
        if buffer.bytes.is_null() {
            return Vec::new();
        }
        // SAFETY: the library allocated `len` bytes there, and they are not used after their release.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.bytes, buffer.len).to_vec();
            (self.gss_release_buffer)(&mut 0, &mut buffer);
            bytes
        }
    }
}

/// One login's security context.
pub(super) struct Context {
    handle: Handle,
    credential: Owned,
    target: Owned,
    is_mutual: bool,
}

// SAFETY: as for `Owned`.
unsafe impl Send for Context {}

impl Context {
    /// `target` is `service@host`.
    pub fn new(credential: Owned, target: &str) -> Result<Self, String> {
        let target = credential.library.name(target, HOST_BASED_SERVICE)?;
        Ok(Self { handle: null_mut(), credential, target, is_mutual: false })
    }

    /// Gives the next token. The first call may ask the KDC, and so block.
    pub fn step(&mut self, challenge: &[u8]) -> Result<Vec<u8>, String> {
        let (library, mut granted) = (self.credential.library, 0);
        // SAFETY: the handles are live, the input outlives the call, and what is null is optional.
        let (status, token) = library.bytes_of(|minor, output| unsafe {
            (library.gss_init_sec_context)(
                minor,
                self.credential.handle,
                &mut self.handle,
                self.target.handle,
                &Oid::of(KERBEROS),
                MUTUAL | SEQUENCE | INTEGRITY,
                0,
                null_mut(),
                &Buffer::of(challenge),
                null_mut(),
                output,
                &mut granted,
                null_mut(),
            )
        })?;
        self.is_mutual = status == 0 && granted & MUTUAL != 0;
        Ok(token)
    }

    /// Whether the exchange is complete, and the broker has proved itself in it.
    pub fn is_mutual(&self) -> bool {
        self.is_mutual
    }

    pub fn unwrap(&mut self, message: &[u8]) -> Result<Vec<u8>, String> {
        let (library, input) = (self.credential.library, Buffer::of(message));
        // SAFETY: the library checks the context, the input outlives the call, and what is null is optional.
        let unwrapped = library.bytes_of(|minor, output| unsafe {
            (library.gss_unwrap)(minor, self.handle, &input, output, null_mut(), null_mut())
        });
        unwrapped.map(|(_, bytes)| bytes)
    }

    /// Signs a message, without encrypting it.
    pub fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, String> {
        let (library, input) = (self.credential.library, Buffer::of(message));
        // SAFETY: as for `unwrap`.
        let wrapped = library.bytes_of(|minor, output| unsafe {
            (library.gss_wrap)(minor, self.handle, 0, 0, &input, null_mut(), output)
        });
        wrapped.map(|(_, bytes)| bytes)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the handle is null or live, and no output is asked for.
        unsafe { (self.credential.library.gss_delete_sec_context)(&mut 0, &mut self.handle, null_mut()) };
    }
}
