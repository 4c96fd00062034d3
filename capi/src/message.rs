//! `rd_kafka_message_t`. Messages are copies, so that a program may hold any number of them for any time.

use std::alloc::{self, Layout};
use std::ffi::{c_char, c_int};
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use crate::code::Code;
use crate::ffi::{Opaque, Out};
use crate::headers::Headers;
use crate::partitions::{ANY_PARTITION, OFFSET_INVALID};
use crate::topic::Topic;

/// What a message that is held keeps allocated, unless it is larger.
const CHUNK_BYTES: usize = 32 << 10;

/// The part that C sees. Some callers make one of their own, with `code` set.
#[repr(C)]
pub struct Visible {
    pub code: Code,
    pub topic: *const Topic,
    pub partition: i32,
    pub value: *mut u8,
    pub value_len: usize,
    pub key: *mut u8,
    pub key_len: usize,
    pub offset: i64,
    pub opaque: Opaque,
}

#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimeKind {
    None,
    Create,
    Append,
}

#[repr(u8)]
#[derive(Clone, Copy)]
pub enum Status {
    NotStored,
    PossiblyStored,
    Stored,
}

#[repr(C)]
pub struct Body {
    pub visible: Visible,
    pub headers: Option<Box<Headers>>,
    /// The size of its record's headers, which lie packed behind this until the program asks for them.
    packed_bytes: u32,
    pub timestamp_ms: i64,
    pub latency_us: i64,
    pub broker: i32,
    pub leader_epoch: i32,
    pub time_kind: TimeKind,
    pub status: Status,
    /// The value is the application's, and goes to `free` with the message.
    pub frees_value: bool,
    pub is_report: bool,
    /// Where this lies, with its key and value.
    chunk: Arc<Chunk>,
}

impl Body {
    fn packed(body: NonNull<Self>) -> *mut u8 {
        body.as_ptr().wrapping_add(1).cast()
    }

    /// As in librdkafka, a consumed message has its headers again after they have been detached.
    ///
    /// # Safety
    /// `body` is a message's, and nothing else borrows it for `'a`.
    unsafe fn unpacked<'a>(mut body: NonNull<Self>) -> &'a mut Option<Box<Headers>> {
        // SAFETY: as the caller promises, and `make_with_headers` has written that many bytes.
        let (packed, body) = unsafe {
            (
                std::slice::from_raw_parts(Self::packed(body), body.as_ref().packed_bytes as usize),
                body.as_mut(),
            )
        };
        if body.headers.is_none() && !packed.is_empty() {
            body.headers = Some(Headers::unpack(packed));
        }
        if body.is_report {
            body.packed_bytes = 0;
        }
        &mut body.headers
    }
}

/// Owns a [`Body`], as a `Box` would.
#[repr(transparent)]
pub struct Message(NonNull<Body>);

// SAFETY: it owns its body, whose topic is shared and never changes.
unsafe impl Send for Message {}

impl Message {
    /// For C, which may change a message that it is only shown, by detaching its headers.
    #[inline]
    pub fn lend(&self) -> NonNull<Body> {
        self.0
    }
}

impl Deref for Message {
    type Target = Body;

    fn deref(&self) -> &Body {
        // SAFETY: the body is initialized, and its own count keeps its chunk alive.
        unsafe { self.0.as_ref() }
    }
}

impl DerefMut for Message {
    fn deref_mut(&mut self) -> &mut Body {
        // SAFETY: as above, and only this `Message` owns the body.
        unsafe { self.0.as_mut() }
    }
}

impl Drop for Message {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the body is not used again. It is moved out first, because dropping it may free its place.
        let body = unsafe { self.0.read() };
        if body.frees_value {
            // SAFETY: the application gave up this value, which is from `malloc`.
            unsafe { libc::free(body.visible.value.cast()) };
        }
    }
}

struct Chunk {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it is plain memory, and each message touches only its own part.
unsafe impl Send for Chunk {}
// SAFETY: as above.
unsafe impl Sync for Chunk {}

impl Chunk {
    fn new(size: usize) -> Arc<Self> {
        let layout = Layout::from_size_align(size, align_of::<Body>()).expect("a message is under 2 GiB");
        // SAFETY: the size is not 0, since it has room for a body.
        let start = NonNull::new(unsafe { alloc::alloc(layout) });
        Arc::new(Self { start: start.unwrap_or_else(|| alloc::handle_alloc_error(layout)), layout })
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and its last message has gone.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// Packs messages into shared chunks, which spares each a `malloc`.
pub struct Store {
    chunk: Arc<Chunk>,
    used: usize,
}

impl Store {
    pub fn new() -> Self {
        Self { chunk: Chunk::new(CHUNK_BYTES), used: 0 }
    }

    /// A message with copies of `key` and `value`. Each has a NUL after it, for those who print them.
    #[inline]
    pub fn make(&mut self, topic: *const Topic, key: Option<&[u8]>, value: Option<&[u8]>) -> Message {
        self.make_with_room(topic, key, value, 0)
    }

    #[inline]
    pub fn make_with_headers(
        &mut self,
        topic: *const Topic,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: pollka::Headers<'_>,
    ) -> Message {
        let packed_bytes = Headers::packed_bytes(headers);
        let message = self.make_with_room(topic, key, value, packed_bytes);
        if packed_bytes > 0 {
            // SAFETY: that many bytes were left there, and are this message's alone.
            Headers::pack(headers, unsafe {
                std::slice::from_raw_parts_mut(Body::packed(message.0).cast(), packed_bytes)
            });
        }
        message
    }

    #[inline]
    fn make_with_room(
        &mut self,
        topic: *const Topic,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        packed_bytes: usize,
    ) -> Message {
        let (key_len, value_len) = (key.map_or(0, <[u8]>::len), value.map_or(0, <[u8]>::len));
        let size =
            (size_of::<Body>() + packed_bytes + key_len + value_len + 2).next_multiple_of(align_of::<Body>());
        let (chunk, at) = if size > CHUNK_BYTES / 4 {
            (Chunk::new(size), 0)
        } else {
            if self.used + size > CHUNK_BYTES {
                *self = Self::new();
            }
            self.used += size;
            (self.chunk.clone(), self.used - size)
        };
        // SAFETY: these `size` bytes of the chunk are this message's alone.
        unsafe {
            let body = chunk.start.add(at).cast::<Body>();
            let copy = |bytes: Option<&[u8]>, skipped: usize| {
                bytes.map_or(ptr::null_mut(), |bytes| {
                    let to = body.add(1).cast::<u8>().add(packed_bytes + skipped).as_ptr();
                    ptr::copy_nonoverlapping(bytes.as_ptr(), to, bytes.len());
                    to.add(bytes.len()).write(0);
                    to
                })
            };
            body.write(Body {
                visible: Visible {
                    code: Code::NONE,
                    topic,
                    partition: ANY_PARTITION,
                    value: copy(value, key_len + 1),
                    value_len,
                    key: copy(key, 0),
                    key_len,
                    offset: OFFSET_INVALID,
                    opaque: Opaque::default(),
                },
                headers: None,
                packed_bytes: packed_bytes as u32,
                timestamp_ms: -1,
                latency_us: -1,
                broker: -1,
                leader_epoch: -1,
                time_kind: TimeKind::None,
                status: Status::NotStored,
                frees_value: false,
                is_report: false,
                chunk,
            });
            Message(body)
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_message_destroy(_: Option<Message>) {}

/// A consumer's error has its reason as its value.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_message_errstr(message: &Visible) -> *const c_char {
    match message.code {
        Code::NONE => ptr::null(),
        code if message.value.is_null() => code.label().as_ptr(),
        _ => message.value.cast(),
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_message_timestamp(message: *const Visible, kind: Out<c_int>) -> i64 {
    // SAFETY: a message that a caller has made itself has an error, and any other is the start of a `Body`.
    let body = unsafe { ((*message).code == Code::NONE).then(|| &*message.cast::<Body>()) };
    kind.set(body.map_or(TimeKind::None, |body| body.time_kind) as c_int);
    body.map_or(-1, |body| body.timestamp_ms)
}

/// A report's value is the message's own, so only its code has words.
#[unsafe(no_mangle)]
extern "C" fn rd_kafka_message_produce_errstr(message: &Visible) -> *const c_char {
    if message.code == Code::NONE { ptr::null() } else { message.code.label().as_ptr() }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_message_latency(message: &Body) -> i64 {
    message.latency_us
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_message_broker_id(message: &Body) -> i32 {
    message.broker
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_message_leader_epoch(message: &Body) -> i32 {
    message.leader_epoch
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_message_status(message: &Body) -> c_int {
    message.status as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_message_headers(message: NonNull<Body>, headers: Out<*mut Headers>) -> Code {
    // SAFETY: the header asks for a message of the library's.
    Code::of(
        unsafe { Body::unpacked(message) }.as_deref_mut().map(|found| headers.set(found)).ok_or(Code::NOENT),
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_message_detach_headers(
    message: NonNull<Body>,
    headers: Out<Box<Headers>>,
) -> Code {
    // SAFETY: as above.
    Code::of(unsafe { Body::unpacked(message) }.take().map(|found| headers.set(found)).ok_or(Code::NOENT))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_message_set_headers(message: &mut Body, headers: Option<Box<Headers>>) {
    (message.headers, message.packed_bytes) = (headers, 0);
}
