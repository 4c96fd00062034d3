//! Runs a reply's schema over its bytes as they arrive, in constant memory.

use byteorder::{BigEndian, ByteOrder};

use super::Api;
use super::fields::{COUNT, Fields, HINTED_EPOCH, HINTED_LEADER, fetch};
use super::schema::{Op, Part, Step};
use crate::error::LinkError;
use crate::varint;

/// The most input that any step needs at once.
pub(crate) const LOOKAHEAD_BYTES: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Parsed {
    Part(Part),
    NeedMore,
    End,
}

/// A place in the schema: the whole reply, or the elements of one array.
#[derive(Debug)]
struct Level {
    steps: &'static [Step],
    next: u8,
    repeats: u32,
}

/// What becomes of the bytes that a length announced.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
enum Run {
    #[default]
    Skip,
    Text,
    Raw,
}

#[derive(Debug, Default)]
pub(crate) struct Parser {
    pub fields: Fields,
    levels: heapless::Vec<Level, 5, u8>,
    version: u8,
    flexible: bool,
    header_tags: bool,
    tags_left: u32,
    /// The tag among those that is a `CurrentLeader`.
    leader_tag: Option<u8>,
    #[cfg(feature = "transactions")]
    reads_features: bool,
    max_id_bytes: u16,
    run: Run,
    run_left: usize,
    frame_left: usize,
}

impl Parser {
    /// Begins a reply of `len` bytes after its correlation id. Ids of up to `max_id_bytes` are kept whole.
    pub fn start(&mut self, api: Api, version: u8, len: usize, max_id_bytes: u16) {
        let flexible = version >= api.spec().flexible_since;
        *self = Self {
            version,
            flexible,
            // This reply keeps the old header, so that a client of any age can read it.
            header_tags: flexible && api != Api::ApiVersions,
            frame_left: len,
            max_id_bytes,
            fields: core::mem::take(&mut self.fields),
            ..Self::default()
        };
        self.fields.start(api);
        self.levels.extend([Level { steps: api.spec().reply, next: 0, repeats: 0 }]);
    }

    /// Consumes `input` up to the next part. While raw bytes are left, that is [`Part::Bytes`].
    pub fn advance(&mut self, input: &mut &[u8]) -> Result<Parsed, LinkError> {
        loop {
            if self.raw_left() > 0 {
                return Ok(Parsed::Part(Part::Bytes));
            }
            let mut frame = &input[..input.len().min(self.frame_left)];
            let available = frame.len();
            let Some(parsed) = self.step(&mut frame)? else {
                return match available >= self.frame_left.min(LOOKAHEAD_BYTES) {
                    true => Err(LinkError::Malformed("a field is cut short")),
                    false => Ok(Parsed::NeedMore),
                };
            };
            *input = &input[available - frame.len()..];
            self.frame_left -= available - frame.len();
            if self.run_left > self.frame_left {
                return Err(LinkError::Malformed("a field is longer than its reply"));
            }
            if let Some(parsed) = parsed {
                return Ok(parsed);
            }
        }
    }

    /// Raw bytes that the receiver has yet to take.
    pub fn raw_left(&self) -> usize {
        if self.run == Run::Raw { self.run_left } else { 0 }
    }

    /// Bytes ahead that nobody will look at.
    pub fn skip_left(&self) -> usize {
        if self.run == Run::Skip { self.run_left } else { 0 }
    }

    /// Notes that raw or skipped bytes were taken from the stream directly.
    pub fn bypass(&mut self, len: usize) {
        self.run_left -= len;
        self.frame_left -= len;
    }

    /// Gives up on the rest of the raw bytes.
    pub fn skip_raw(&mut self) {
        self.run = Run::Skip;
    }

    /// Gives up on the rest of the reply.
    pub fn skip_rest(&mut self) {
        self.levels.clear();
        self.run = Run::Skip;
        self.run_left = self.frame_left;
        self.tags_left = 0;
    }

    /// Takes one step, or returns `None` with nothing changed if `input` is too short for it. The inner
    /// option is what the step has for the caller, if anything.
    fn step(&mut self, input: &mut &[u8]) -> Result<Option<Option<Parsed>>, LinkError> {
        if self.run_left > 0 {
            return Ok(self.continue_run(input).map(|()| None));
        }
        if self.tags_left > 0 {
            return Ok(self.start_tag(input).map(|part| part.map(Parsed::Part)));
        }
        if self.header_tags {
            return Ok(self.execute(Op::Tags, input).inspect(|_| self.header_tags = false).map(|_| None));
        }
        let depth = self.levels.len();
        let Some(level) = self.levels.last_mut() else {
            // A newer broker may append fields.
            self.skip_rest();
            return Ok(Some((self.frame_left == 0).then_some(Parsed::End)));
        };
        let Some(&Step { op, since, until }) = level.steps.get(usize::from(level.next)) else {
            match level.repeats.checked_sub(1) {
                Some(repeats) => (level.repeats, level.next) = (repeats, 0),
                None => drop(self.levels.pop()),
            }
            return Ok(Some(None));
        };
        let mut part = None;
        if (since..=until).contains(&self.version) {
            let Some(emitted) = self.execute(op, input) else { return Ok(None) };
            part = emitted;
        }
        self.levels[depth - 1].next += 1;
        if self.levels.len() > depth && self.fields.get(COUNT) > self.frame_left as i64 {
            return Err(LinkError::Malformed("an array is longer than its reply"));
        }
        Ok(Some(part.map(Parsed::Part)))
    }

    /// `None` if `input` is too short, and otherwise the part that `op` completes, if any.
    fn execute(&mut self, op: Op, input: &mut &[u8]) -> Option<Option<Part>> {
        match op {
            Op::Int { bytes, slot } => self.fields.set(slot, take_int(input, bytes.into())?),
            Op::Skip { bytes } => _ = input.split_off(..usize::from(bytes))?,
            Op::Uuid => self.fields.uuid = input.split_off(..16)?.try_into().ok()?,
            Op::Text { is_id } => {
                self.run_left = self.take_length(input, 2)? as usize;
                self.run = Run::Text;
                self.fields.start_text(self.run_left, is_id.then_some(self.max_id_bytes.into()));
            }
            Op::SkipText => {
                self.run_left = self.take_length(input, 2)? as usize;
                self.run = Run::Skip;
            }
            Op::Bytes => {
                self.run_left = self.take_length(input, 4)? as usize;
                self.run = Run::Raw;
            }
            Op::Array { element, opens } => {
                let count = self.take_length(input, 4)?;
                self.fields.set(COUNT.slot, count.into());
                self.levels.extend(count.checked_sub(1).map(|repeats| Level {
                    steps: element,
                    next: 0,
                    repeats,
                }));
                return Some(opens);
            }
            #[cfg(feature = "groups")]
            Op::Optional { element } => {
                let is_present = take_int(input, 1)? >= 0;
                self.levels.extend(is_present.then_some(Level { steps: element, next: 0, repeats: 0 }));
            }
            Op::Tags | Op::TagsWithLeader(_) if !self.flexible => {}
            Op::Tags => {
                self.tags_left = take_size(input)?;
                self.leader_tag = None;
            }
            Op::TagsWithLeader(tag) => {
                self.tags_left = take_size(input)?;
                self.leader_tag = Some(tag);
            }
            #[cfg(feature = "transactions")]
            Op::TagsWithFeatures => {
                self.tags_left = take_size(input)?;
                self.reads_features = true;
            }
            Op::PreferredReplica => {
                let broker = take_int(input, 4)?;
                self.fields.set(fetch::PREFERRED_REPLICA.slot, broker);
                return Some((broker >= 0).then_some(Part::PreferredReplica));
            }
            #[cfg(feature = "admin")]
            Op::Rest => {
                self.run_left = self.frame_left;
                self.run = Run::Raw;
            }
            Op::Emit(part) => return Some(Some(part)),
        }
        Some(None)
    }

    /// The length of a string, an array or bytes. Null counts as empty.
    fn take_length(&self, input: &mut &[u8], fixed_bytes: usize) -> Option<u32> {
        match self.flexible {
            true => take_size(input).map(|length| length.saturating_sub(1)),
            false => take_int(input, fixed_bytes).map(|length| length.max(0) as u32),
        }
    }

    fn start_tag(&mut self, input: &mut &[u8]) -> Option<Option<Part>> {
        let tag = take_size(input)?;
        let mut size_bytes = take_size(input)? as usize;
        #[cfg(feature = "transactions")]
        if self.reads_features && tag == super::schema::FEATURES_TAG {
            // The tags behind it are skipped with the rest of the reply.
            self.reads_features = false;
            self.tags_left = 0;
            self.levels.extend([Level { steps: super::schema::FEATURES, next: 0, repeats: 0 }]);
            return Some(None);
        }
        let mut part = None;
        if self.leader_tag.is_some_and(|leader_tag| tag == u32::from(leader_tag)) && size_bytes >= 8 {
            let (leader, epoch) = (take_int(input, 4)?, take_int(input, 4)?);
            self.fields.set(HINTED_LEADER.slot, leader);
            self.fields.set(HINTED_EPOCH.slot, epoch);
            size_bytes -= 8;
            part = Some(Part::LeaderHint);
        }
        self.run_left = size_bytes;
        self.run = Run::Skip;
        self.tags_left -= 1;
        Some(part)
    }

    fn continue_run(&mut self, input: &mut &[u8]) -> Option<()> {
        let piece = input.split_off(..self.run_left.min(input.len())).filter(|piece| !piece.is_empty())?;
        if self.run == Run::Text {
            self.fields.add_text(piece);
        }
        self.run_left -= piece.len();
        Some(())
    }
}

fn take_int(input: &mut &[u8], bytes: usize) -> Option<i64> {
    input.split_off(..bytes).map(|field| BigEndian::read_int(field, bytes))
}

fn take_size(input: &mut &[u8]) -> Option<u32> {
    varint::take_unsigned(input).map(|size| size.try_into().unwrap_or(u32::MAX))
}
