//! Encodes one request into the control pool.

use super::{Api, Uuid};
use crate::pool::{Chain, Pool};
use crate::varint::Sink;

/// What one [`Writer::attach`] stores beside the request.
pub(crate) const SPLICE_BYTES: usize = 12;

/// An encoded request. Record batches stay where they are, and are spliced in as it is written.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct Encoded {
    pub framing: Chain,
    /// For each batch: the framing bytes since the last one, and a cursor into the send pool.
    pub splices: Chain,
    /// How much of the request is still to be encoded, in later pieces.
    pub owed_bytes: u32,
}

impl Encoded {
    pub fn free(&mut self, pool: &mut Pool) {
        pool.clear(&mut self.framing);
        pool.clear(&mut self.splices);
    }
}

/// How a request names a topic.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TopicName<'a> {
    pub name: &'a str,
    pub id: Uuid,
}

impl PartialEq for TopicName<'_> {
    fn eq(&self, other: &Self) -> bool {
        core::ptr::eq(self.name, other.name) || self.name == other.name
    }
}

pub(crate) struct Writer<'a> {
    pub version: u8,
    flexible: bool,
    pool: &'a mut Pool,
    encoded: Encoded,
    spliced_at: usize,
    attached_bytes: usize,
    /// The length that the framing will have with all its later pieces, or 0 if there are none.
    promised_bytes: usize,
    overflowed: bool,
}

impl<'a> Writer<'a> {
    /// Starts a request with its header.
    pub fn new(pool: &'a mut Pool, api: Api, version: u8, correlation: i32, client_id: &str) -> Self {
        let mut writer = Self::empty(pool, version);
        writer.int32(0);
        writer.int16(api.spec().key);
        writer.int16(version.into());
        writer.int32(correlation);
        // The client id is never compact.
        writer.string(client_id);
        writer.flexible = version >= api.spec().flexible_since;
        writer.tags();
        writer
    }

    /// Starts a later piece of a request that still owes so many bytes.
    #[cfg(feature = "groups")]
    pub fn resume(pool: &'a mut Pool, api: Api, version: u8, owed_bytes: u32) -> Self {
        let flexible = version >= api.spec().flexible_since;
        Self { flexible, promised_bytes: owed_bytes as usize, ..Self::empty(pool, version) }
    }

    fn empty(pool: &'a mut Pool, version: u8) -> Self {
        Self {
            version,
            flexible: false,
            pool,
            encoded: Encoded::default(),
            spliced_at: 0,
            attached_bytes: 0,
            promised_bytes: 0,
            overflowed: false,
        }
    }

    /// Says that the request ends `len` bytes from here. What is not written now follows in later pieces.
    #[cfg(feature = "groups")]
    pub fn promise(&mut self, len: usize) {
        self.promised_bytes = self.encoded.framing.len() + len;
    }

    /// What has been encoded, with the batches.
    pub fn size_bytes(&self) -> usize {
        self.encoded.framing.len() + self.attached_bytes
    }

    /// Fills in the length. `None` if the pool ran out, in which case it is left as it was.
    pub fn finish(mut self) -> Option<Encoded> {
        let encoded = self.finish_piece()?;
        let len =
            encoded.framing.len() + encoded.owed_bytes as usize + self.attached_bytes - size_of::<i32>();
        self.pool.overwrite(encoded.framing, &(len as u32).to_be_bytes());
        Some(encoded)
    }

    /// The same for a later piece, which has no length of its own.
    pub fn finish_piece(&mut self) -> Option<Encoded> {
        if self.overflowed {
            self.encoded.free(self.pool);
            return None;
        }
        self.encoded.owed_bytes = self.promised_bytes.saturating_sub(self.encoded.framing.len()) as u32;
        Some(self.encoded)
    }

    pub fn int8(&mut self, value: i8) {
        self.put(&value.to_be_bytes());
    }

    pub fn int16(&mut self, value: i16) {
        self.put(&value.to_be_bytes());
    }

    pub fn int32(&mut self, value: i32) {
        self.put(&value.to_be_bytes());
    }

    pub fn int64(&mut self, value: i64) {
        self.put(&value.to_be_bytes());
    }

    pub fn string(&mut self, text: &str) {
        match self.flexible {
            true => self.length(text.len()),
            false => self.int16(text.len() as i16),
        }
        self.put(text.as_bytes());
    }

    pub fn null_string(&mut self) {
        if self.flexible { self.int8(0) } else { self.int16(-1) }
    }

    #[inline]
    pub fn nullable_string(&mut self, text: Option<&str>) {
        match text {
            Some(text) => self.string(text),
            None => self.null_string(),
        }
    }

    #[cfg(feature = "sasl")]
    pub fn bytes(&mut self, bytes: &[u8]) {
        self.length(bytes.len());
        self.put(bytes);
    }

    /// The length of an array or of bytes.
    pub fn length(&mut self, len: usize) {
        if self.flexible { self.put_unsigned(len as u64 + 1) } else { self.int32(len as i32) }
    }

    /// What a string or bytes of `len` take, where the length has `fixed_bytes` unless it is compact.
    #[cfg(feature = "groups")]
    pub fn sized_bytes(&self, len: usize, fixed_bytes: usize) -> usize {
        len + if self.flexible { (len + 1).ilog2() as usize / 7 + 1 } else { fixed_bytes }
    }

    /// What [`tags`](Self::tags) writes.
    #[cfg(feature = "groups")]
    pub fn tags_bytes(&self) -> usize {
        self.flexible.into()
    }

    pub fn null_array(&mut self) {
        if self.flexible { self.int8(0) } else { self.int32(-1) }
    }

    /// Ends a structure, with no tagged fields.
    pub fn tags(&mut self) {
        if self.flexible {
            self.int8(0);
        }
    }

    /// Writes partitions as an array of topics, one for each run of the same topic. From version
    /// `ids_since` on, a topic goes by its id.
    pub fn topics<'t, T>(
        &mut self,
        ids_since: u8,
        items: impl Iterator<Item = (TopicName<'t>, T)> + Clone,
        mut partition: impl FnMut(&mut Self, T),
    ) {
        self.bare_topics(ids_since, items, |w, item| {
            partition(w, item);
            w.tags();
        });
    }

    /// The same where a partition is a plain value, and not a structure.
    pub fn bare_topics<'t, T>(
        &mut self,
        ids_since: u8,
        mut items: impl Iterator<Item = (TopicName<'t>, T)> + Clone,
        mut partition: impl FnMut(&mut Self, T),
    ) {
        let mut last = None;
        self.length(items.clone().filter(|&(topic, _)| last.replace(topic) != Some(topic)).count());
        while let Some((topic, _)) = items.clone().next() {
            if self.version >= ids_since {
                self.put(&topic.id)
            } else {
                self.string(topic.name)
            }
            let count = items.clone().take_while(|(other, _)| *other == topic).count();
            self.length(count);
            for (_, item) in items.by_ref().take(count) {
                partition(self, item);
            }
            self.tags();
        }
    }

    /// Places bytes of the send pool here, without copying them.
    pub fn attach(&mut self, bytes: Chain) {
        let gap =
            self.encoded.framing.len() - core::mem::replace(&mut self.spliced_at, self.encoded.framing.len());
        let [head, len] = bytes.to_words();
        let splice = [gap as u32, head, len].map(u32::to_ne_bytes);
        self.overflowed |= !try_append(self.pool, &mut self.encoded.splices, splice.as_flattened());
        self.attached_bytes += bytes.len();
    }
}

impl Sink for Writer<'_> {
    fn put(&mut self, bytes: &[u8]) {
        self.overflowed |= !try_append(self.pool, &mut self.encoded.framing, bytes);
    }
}

fn try_append(pool: &mut Pool, chain: &mut Chain, bytes: &[u8]) -> bool {
    let fits = pool.blocks_to_append(*chain, bytes.len()) <= pool.free_blocks();
    if fits {
        pool.append(chain, bytes);
    }
    fits
}
