//! `rd_kafka_topic_partition_list_t`. Callers write through its pointers, and give it memory from `malloc`.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr;

use pollka::Offset;

use crate::code::Code;
use crate::ffi::{Opaque, Text, array, guard, malloced};

pub const ANY_PARTITION: i32 = -1;
pub const OFFSET_END: i64 = -1;
pub const OFFSET_BEGINNING: i64 = -2;
pub const OFFSET_STORED: i64 = -1000;
pub const OFFSET_INVALID: i64 = -1001;
const OFFSET_TAIL_BASE: i64 = -2000;

/// An offset of librdkafka's, which may be one of the logical ones above.
pub fn to_offset(offset: i64) -> Result<Offset, Code> {
    match offset {
        0.. => Ok(Offset::At(offset)),
        OFFSET_END => Ok(Offset::End),
        OFFSET_BEGINNING => Ok(Offset::Beginning),
        OFFSET_STORED | OFFSET_INVALID => Ok(Offset::Committed),
        ..=OFFSET_TAIL_BASE => Ok(Offset::FromEnd(OFFSET_TAIL_BASE.abs_diff(offset))),
        _ => Err(Code::INVALID_ARG),
    }
}

#[repr(C)]
pub struct Element {
    topic: *mut c_char,
    pub partition: i32,
    pub offset: i64,
    metadata: *mut u8,
    metadata_size: usize,
    opaque: Opaque,
    pub code: Code,
    /// The header has a private pointer here.
    leader_epoch: isize,
}

impl Element {
    pub fn new(topic: impl AsRef<[u8]>, partition: i32) -> Self {
        Self {
            topic: malloced(topic),
            partition,
            offset: OFFSET_INVALID,
            metadata: ptr::null_mut(),
            metadata_size: 0,
            opaque: Opaque::default(),
            code: Code::NONE,
            leader_epoch: -1,
        }
    }

    fn topic_bytes(&self) -> &[u8] {
        // SAFETY: the topic is a string from `malloced`, which the element owns.
        unsafe { CStr::from_ptr(self.topic) }.to_bytes()
    }

    pub fn topic(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.topic_bytes())
    }

    /// A name that is not UTF-8 reads as empty, and both are illegal.
    pub fn topic_name(&self) -> &str {
        str::from_utf8(self.topic_bytes()).unwrap_or_default()
    }

    pub fn metadata(&self) -> &[u8] {
        // SAFETY: the metadata is NULL or has that size, whether C set it or this did.
        unsafe { array(self.metadata, self.metadata_size) }.unwrap_or_default()
    }

    pub fn set_metadata(&mut self, bytes: &[u8]) {
        // SAFETY: the metadata is NULL or from `malloc`, and is replaced at once.
        unsafe { libc::free(self.metadata.cast()) };
        self.metadata = if bytes.is_empty() { ptr::null_mut() } else { malloced(bytes).cast() };
        self.metadata_size = bytes.len();
    }
}

// SAFETY: it owns what it points to, but for the opaque, which it never follows.
unsafe impl Send for Element {}

impl Drop for Element {
    fn drop(&mut self) {
        // SAFETY: the topic is from `malloced`, and nothing else frees it.
        unsafe { libc::free(self.topic.cast()) };
        self.set_metadata(&[]);
    }
}

/// The parts of a `Vec`.
#[repr(C)]
pub struct List {
    len: c_int,
    capacity: c_int,
    elements: *mut Element,
}

// SAFETY: it owns its elements, which are `Send`.
unsafe impl Send for List {}

impl List {
    pub fn with_capacity(capacity: usize) -> Self {
        let mut elements = ManuallyDrop::new(Vec::with_capacity(capacity));
        Self { len: 0, capacity: elements.capacity() as c_int, elements: elements.as_mut_ptr() }
    }

    pub fn add(&mut self, topic: impl AsRef<[u8]>, partition: i32) -> &mut Element {
        let index = self.len();
        self.edit(|elements| elements.push(Element::new(topic, partition)));
        &mut self[index]
    }

    /// Has `act` give each element its error code.
    pub fn apply(&mut self, mut act: impl FnMut(&mut Element) -> Result<(), Code>) {
        self.iter_mut().for_each(|element| element.code = Code::of(act(element)));
    }

    pub fn first_error(&self) -> Code {
        self.iter().map(|element| element.code).find(|&code| code != Code::NONE).unwrap_or_default()
    }

    fn position(&self, topic: Text, partition: i32) -> Option<usize> {
        self.iter().position(|element| {
            element.partition == partition && Some(element.topic_bytes()) == topic.bytes()
        })
    }

    fn edit(&mut self, change: impl FnOnce(&mut Vec<Element>)) {
        // SAFETY: the three fields are always the parts of a `Vec`, and go back below.
        let elements =
            unsafe { Vec::from_raw_parts(self.elements, self.len as usize, self.capacity as usize) };
        let mut elements = ManuallyDrop::new(elements);
        change(&mut elements);
        (self.len, self.capacity) = (elements.len() as c_int, elements.capacity() as c_int);
        self.elements = elements.as_mut_ptr();
    }
}

impl<T: AsRef<[u8]>> FromIterator<(T, i32, i64)> for List {
    fn from_iter<I: IntoIterator<Item = (T, i32, i64)>>(items: I) -> Self {
        let mut list = Self::with_capacity(0);
        items.into_iter().for_each(|(topic, partition, offset)| list.add(topic, partition).offset = offset);
        list
    }
}

impl Clone for List {
    fn clone(&self) -> Self {
        let mut list = Self::with_capacity(self.len());
        for element in self.iter() {
            let copy = list.add(element.topic_bytes(), element.partition);
            (copy.offset, copy.opaque, copy.code) = (element.offset, element.opaque, element.code);
            copy.leader_epoch = element.leader_epoch;
            copy.set_metadata(element.metadata());
        }
        list
    }
}

impl Drop for List {
    fn drop(&mut self) {
        self.edit(|elements| *elements = Vec::new());
    }
}

impl Deref for List {
    type Target = [Element];

    fn deref(&self) -> &[Element] {
        // SAFETY: the first `len` elements are initialized.
        unsafe { std::slice::from_raw_parts(self.elements, self.len as usize) }
    }
}

impl DerefMut for List {
    fn deref_mut(&mut self) -> &mut [Element] {
        // SAFETY: as above, and `&mut self` makes this the only borrow.
        unsafe { std::slice::from_raw_parts_mut(self.elements, self.len as usize) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_set_leader_epoch(element: &mut Element, epoch: i32) {
    element.leader_epoch = epoch as isize;
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_get_leader_epoch(element: &Element) -> i32 {
    element.leader_epoch as i32
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_destroy(_: Option<Box<Element>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_new(capacity: c_int) -> Option<Box<List>> {
    guard(|| Some(Box::new(List::with_capacity(capacity.max(0) as usize))))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_destroy(_: Option<Box<List>>) {}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_copy(list: &List) -> Option<Box<List>> {
    guard(|| Some(Box::new(list.clone())))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_add(
    list: &mut List,
    topic: Text,
    partition: i32,
) -> *mut Element {
    guard(|| ptr::from_mut(list.add(topic.bytes().unwrap_or_default(), partition)))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_add_range(list: &mut List, topic: Text, first: i32, last: i32) {
    (first..=last).for_each(|partition| _ = rd_kafka_topic_partition_list_add(list, topic, partition));
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_del(list: &mut List, topic: Text, partition: i32) -> c_int {
    let index = list.position(topic, partition);
    index.map_or(0, |index| rd_kafka_topic_partition_list_del_by_idx(list, index as c_int))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_del_by_idx(list: &mut List, index: c_int) -> c_int {
    let exists = (0..list.len).contains(&index);
    if exists {
        list.edit(|elements| drop(elements.remove(index as usize)));
    }
    exists.into()
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_find(list: &List, topic: Text, partition: i32) -> *mut Element {
    list.position(topic, partition).map_or(ptr::null_mut(), |index| list.elements.wrapping_add(index))
}

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_set_offset(
    list: &mut List,
    topic: Text,
    partition: i32,
    offset: i64,
) -> Code {
    let index = list.position(topic, partition).ok_or(Code::UNKNOWN_PARTITION);
    Code::of(index.map(|index| list[index].offset = offset))
}

type Compare = unsafe extern "C" fn(&Element, &Element, *mut c_void) -> c_int;

#[unsafe(no_mangle)]
extern "C" fn rd_kafka_topic_partition_list_sort(list: &mut List, compare: Option<Compare>, opaque: Opaque) {
    let order = |one: &Element, other: &Element| -> Ordering {
        match compare {
            // SAFETY: the application gave the callback for these arguments.
            Some(compare) => unsafe { compare(one, other, opaque.0) }.cmp(&0),
            None => (one.topic_bytes(), one.partition).cmp(&(other.topic_bytes(), other.partition)),
        }
    };
    guard(|| list.sort_by(order));
}
