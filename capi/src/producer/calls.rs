//! The four ways to produce, and purging.

use std::borrow::Cow;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use pollka::{Header, Record};

use super::reports::Ticket;
use crate::code::Code;
use crate::error::Error;
use crate::ffi::{Opaque, Text, array, guard};
use crate::handle::{Context, Handle};
use crate::headers::Headers;
use crate::message::Visible;
use crate::partitions::ANY_PARTITION;
use crate::time::Timeout;
use crate::topic::{Topic, TopicId};

const FREE: c_int = 0x1;
const COPY: c_int = 0x2;
const BLOCK: c_int = 0x4;
const OWN_PARTITION: c_int = 0x8;

const PURGE_QUEUE: c_int = 0x1;
const PURGE_IN_FLIGHT: c_int = 0x2;
const PURGE_FLAGS: c_int = 0x7;

/// `rd_kafka_vtype_t`. It is no enum, because C may pass any number.
mod tag {
    use std::ffi::c_int;

    pub const END: c_int = 0;
    pub const TOPIC_NAME: c_int = 1;
    pub const TOPIC: c_int = 2;
    pub const PARTITION: c_int = 3;
    pub const VALUE: c_int = 4;
    pub const KEY: c_int = 5;
    pub const OPAQUE: c_int = 6;
    pub const FLAGS: c_int = 7;
    pub const TIMESTAMP: c_int = 8;
    pub const HEADER: c_int = 9;
    pub const HEADERS: c_int = 10;
}

enum Destination<'a> {
    Known(TopicId),
    Named(Cow<'a, str>),
}

impl Destination<'_> {
    #[inline]
    fn id(self, cx: &mut Context) -> TopicId {
        match self {
            Self::Known(id) => id,
            Self::Named(name) => cx.topics.id_of(cx.handle, &name),
        }
    }
}

struct Outgoing<'a> {
    partition: i32,
    flags: c_int,
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    /// As the caller gave it, so that it can be freed.
    value_pointer: Opaque,
    opaque: Opaque,
    /// 0 is now.
    timestamp_ms: i64,
    headers: &'a [Header<'a>],
}

impl Outgoing<'_> {
    #[inline]
    unsafe fn new(partition: i32, flags: c_int, value: Bytes, key: Bytes, opaque: Opaque) -> Self {
        // SAFETY: the caller vouches for the key and the value.
        let [key_bytes, value_bytes] =
            [key, value].map(|bytes| unsafe { array(bytes.start.cast(), bytes.len) });
        let value_pointer = Opaque(value.start);
        Self {
            partition,
            flags,
            key: key_bytes,
            value: value_bytes,
            value_pointer,
            opaque,
            timestamp_ms: 0,
            headers: &[],
        }
    }
}

impl Handle {
    #[inline]
    fn produce(&'static self, to: Destination<'_>, message: &Outgoing<'_>) -> Result<(), Code> {
        let chains = self.chains();
        match chains.send.is_empty() && chains.acknowledgement.is_empty() {
            true => self.enqueue(to, message),
            false => self.produce_intercepted(to, message),
        }
    }

    /// The interceptors see a copy, and may change its headers.
    #[cold]
    fn produce_intercepted(&'static self, to: Destination<'_>, message: &Outgoing<'_>) -> Result<(), Code> {
        let (id, mut shown) = {
            let cx = &mut self.lock().cx;
            let id = to.id(cx);
            (id, cx.store.make(cx.topics.pointer(id), message.key, message.value))
        };
        (shown.visible.partition, shown.visible.opaque) = (message.partition, message.opaque);
        message.headers.iter().for_each(|&header| shown.headers.get_or_insert_default().add(header));
        self.chains().send.show(self, &shown);
        let headers = Vec::from_iter(shown.headers.iter().flat_map(|headers| headers.iter()));
        self.enqueue(Destination::Known(id), &Outgoing { headers: &headers, ..*message }).inspect_err(
            |&code| {
                shown.visible.code = code;
                self.chains().acknowledgement.show(self, &shown);
            },
        )
    }

    #[inline]
    fn enqueue(&'static self, to: Destination<'_>, message: &Outgoing<'_>) -> Result<(), Code> {
        let own_value = if message.flags & COPY == 0 { message.value_pointer } else { Opaque::default() };
        let ticket = Ticket::new(message.opaque, own_value, message.flags & (COPY | FREE) == FREE);
        let mut locked = self.lock();
        let id = to.id(&mut locked.cx);
        loop {
            let state = &mut *locked;
            let mut record = Record::to(state.producer.route(&mut state.cx, id)?.1).headers(message.headers);
            (record.key, record.value) = (message.key, message.value);
            record.partition = Some(message.partition).filter(|&partition| partition != ANY_PARTITION);
            record.timestamp_ms = Some(message.timestamp_ms).filter(|&timestamp_ms| timestamp_ms != 0);
            match state.producer.send(&mut state.cx, id, record, &ticket) {
                Err(Code::QUEUE_FULL) if message.flags & BLOCK != 0 => {
                    locked = locked.wait(&mut Timeout::Never).ok_or(Code::QUEUE_FULL)?;
                }
                result => return result,
            }
        }
    }

    /// # Safety
    /// Each field's value is the one that its tag says.
    unsafe fn produce_fields<'a>(&'static self, fields: impl Iterator<Item = Field<'a>>) -> Result<(), Code> {
        let (mut to, mut listed, mut given) = (None, Vec::new(), ptr::null_mut::<Headers>());
        let (mut partition, mut flags, mut timestamp_ms, mut opaque) =
            (ANY_PARTITION, 0, 0, Opaque::default());
        let (mut key, mut value) = (Bytes::default(), Bytes::default());
        for Field { tag, value: field } in fields {
            // SAFETY: the tag says which field of the union is set.
            unsafe {
                match tag {
                    tag::END => break,
                    tag::TOPIC_NAME => to = field.text.bytes().map(|_| Destination::Named(field.text.text())),
                    tag::TOPIC => {
                        // Another handle's number would name some other topic here.
                        let own = field.topic.filter(|topic| ptr::eq(topic.handle, self));
                        to = own.map(|topic| Destination::Known(topic.id));
                    }
                    tag::PARTITION => partition = field.number,
                    tag::VALUE => value = field.bytes,
                    tag::KEY => key = field.bytes,
                    tag::OPAQUE => opaque = field.opaque,
                    tag::FLAGS => flags = field.number,
                    tag::TIMESTAMP => timestamp_ms = field.long,
                    tag::HEADER => {
                        let Pair { name, value, len } = field.header;
                        listed
                            .push(Header { name: name.bytes().unwrap_or_default(), value: value.sized(len) });
                    }
                    tag::HEADERS => given = field.headers,
                    _ => return Err(Code::INVALID_ARG),
                }
            }
        }
        // SAFETY: the headers are NULL, or the caller's until this succeeds.
        if let Some(headers) = unsafe { given.as_ref() } {
            listed.is_empty().then_some(()).ok_or(Code::CONFLICT)?;
            listed.extend(headers.iter());
        }
        // SAFETY: the caller vouches for the key and the value.
        let message = unsafe { Outgoing::new(partition, flags, value, key, opaque) };
        self.produce(to.ok_or(Code::INVALID_ARG)?, &Outgoing { timestamp_ms, headers: &listed, ..message })?;
        // They pass to the library only on success.
        if !given.is_null() {
            // SAFETY: they are a box from `rd_kafka_headers_new`, and nothing borrows them any more.
            drop(unsafe { Box::from_raw(given) });
        }
        Ok(())
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Bytes {
    start: *mut c_void,
    len: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Pair<'a> {
    name: Text<'a>,
    value: Text<'a>,
    len: isize,
}

/// `rd_kafka_vu_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Field<'a> {
    tag: c_int,
    value: FieldValue<'a>,
}

#[repr(C)]
#[derive(Clone, Copy)]
union FieldValue<'a> {
    text: Text<'a>,
    topic: Option<&'a Topic>,
    number: c_int,
    long: i64,
    bytes: Bytes,
    header: Pair<'a>,
    headers: *mut Headers,
    opaque: Opaque,
    padding: MaybeUninit<[u8; 64]>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_produce(
    topic: &Topic,
    partition: i32,
    flags: c_int,
    value: *mut c_void,
    value_len: usize,
    key: *mut c_void,
    key_len: usize,
    opaque: Opaque,
) -> c_int {
    let (value, key) = (Bytes { start: value, len: value_len }, Bytes { start: key, len: key_len });
    // SAFETY: the header asks for a key and a value of these lengths.
    let message = unsafe { Outgoing::new(partition, flags, value, key, opaque) };
    guard(|| Code::remember(topic.handle.produce(Destination::Known(topic.id), &message)).map_or(-1, |()| 0))
}

/// The body of `rd_kafka_producev`, whose C part reads each field from the arguments.
#[unsafe(no_mangle)]
unsafe extern "C" fn pollka_produce_arguments(
    handle: &'static Handle,
    read: unsafe extern "C" fn(Opaque, *mut Field),
    arguments: Opaque,
) -> Code {
    let next = || {
        let mut field = Field { tag: tag::END, value: FieldValue { long: 0 } };
        // SAFETY: `read` is the C part, and `arguments` its own list.
        unsafe { read(arguments, &mut field) };
        field
    };
    // SAFETY: the C part sets the field that each tag names.
    guard(|| Code::of(unsafe { handle.produce_fields(std::iter::repeat_with(next)) }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_produceva(
    handle: &'static Handle,
    fields: *const Field,
    count: usize,
) -> Option<Box<Error>> {
    Error::guard(|| {
        // SAFETY: the header asks for `count` fields, each with the value that its tag names.
        Code::of(unsafe { handle.produce_fields(array(fields, count).unwrap_or_default().iter().copied()) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rd_kafka_produce_batch(
    topic: &Topic,
    partition: i32,
    flags: c_int,
    messages: *mut Visible,
    count: c_int,
) -> c_int {
    guard(|| {
        let (mut accepted, mut is_full) = (0, false);
        // SAFETY: the header asks for `count` messages.
        for message in (0..count.max(0) as usize).map(|index| unsafe { &mut *messages.add(index) }) {
            let value = Bytes { start: message.value.cast(), len: message.value_len };
            let key = Bytes { start: message.key.cast(), len: message.key_len };
            let partition = if flags & OWN_PARTITION == 0 { partition } else { message.partition };
            // SAFETY: the header asks for a key and a value of these lengths.
            let outgoing = unsafe { Outgoing::new(partition, flags, value, key, message.opaque) };
            // None may overtake one that the caller will offer again.
            let produce = || Code::of(topic.handle.produce(Destination::Known(topic.id), &outgoing));
            message.code = if is_full { Code::QUEUE_FULL } else { produce() };
            is_full = message.code == Code::QUEUE_FULL;
            accepted += c_int::from(message.code == Code::NONE);
        }
        accepted
    })
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_purge(handle: &Handle, flags: c_int) -> Code {
    guard(|| match flags {
        _ if handle.is_consumer => Code::NOT_IMPLEMENTED,
        _ if flags & !PURGE_FLAGS != 0 => Code::INVALID_ARG,
        _ => {
            let mut state = handle.lock_to_change();
            for client in state.producer.clients() {
                match (flags & PURGE_QUEUE != 0, flags & PURGE_IN_FLIGHT != 0) {
                    (true, true) => client.purge(),
                    (true, false) => client.purge_waiting(),
                    (false, true) => client.purge_in_flight(),
                    (false, false) => {}
                }
            }
            state.refill();
            Code::NONE
        }
    })
}
