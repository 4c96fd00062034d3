//! The fields that the parser keeps of the reply that it is reading.
//!
//! Each reply names its own, with their types. Replies share the slots behind those names, so that a
//! connection needs only a few.

use alloc::vec::Vec;
use core::marker::PhantomData;

use super::{Api, Uuid};
use crate::error::ErrorCode;

/// Longer than any legal topic or host name. A longer message is cut.
const NAME_BYTES: usize = 255;
/// The fields that any reply may have come first.
const COMMON_SLOTS: u8 = 6;
/// Fetch has the most of its own.
const SLOTS: usize = COMMON_SLOTS as usize + 7;

/// An integer of a reply. `T` has its width on the wire.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Field<T> {
    pub(super) slot: u8,
    /// The reply that has it, unless any may.
    api: Option<Api>,
    value: PhantomData<T>,
}

impl<T> Field<T> {
    const fn new(slot: u8, api: Option<Api>) -> Self {
        assert!((slot as usize) < SLOTS);
        Self { slot, api, value: PhantomData }
    }
}

pub(crate) const ERROR: Field<i16> = Field::new(0, None);
pub(crate) const THROTTLE_MS: Field<i32> = Field::new(1, None);
/// The length of the array last opened.
pub(crate) const COUNT: Field<i64> = Field::new(2, None);
pub(crate) const PARTITION: Field<i32> = Field::new(3, None);
/// The `CurrentLeader` with which Produce and Fetch refuse a partition (KIP-951).
pub(crate) const HINTED_LEADER: Field<i32> = Field::new(4, None);
pub(crate) const HINTED_EPOCH: Field<i32> = Field::new(5, None);

macro_rules! fields {
    ($($(#[$built:meta])? $module:ident = $api:ident { $($name:ident: $type:ty),* })*) => {$(
        $(#[$built])?
        pub(crate) mod $module {
            use super::{Api, COMMON_SLOTS, Field};

            #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "it only numbers the constants")]
            enum Slot {
                $($name),*
            }

            $(pub(crate) const $name: Field<$type> = Field::new(COMMON_SLOTS + Slot::$name as u8, Some(Api::$api));)*
        }
    )*};
}

fields! {
    api_versions = ApiVersions { API_KEY: i16, MIN_VERSION: i16, MAX_VERSION: i16 }
    sasl_authenticate = SaslAuthenticate { SESSION_LIFETIME_MS: i64 }
    metadata = Metadata {
        NODE_ID: i32, PORT: i32, CONTROLLER_ID: i32, LEADER_ID: i32, LEADER_EPOCH: i32, REPLICA_ID: i32
    }
    init_producer_id = InitProducerId { PRODUCER_ID: i64, PRODUCER_EPOCH: i16 }
    produce = Produce { BASE_OFFSET: i64 }
    fetch = Fetch {
        SESSION_ID: i32, HIGH_WATERMARK: i64, LAST_STABLE_OFFSET: i64, LOG_START_OFFSET: i64,
        ABORTED_PRODUCER_ID: i64, ABORTED_FIRST_OFFSET: i64, PREFERRED_REPLICA: i32
    }
    list_offsets = ListOffsets { OFFSET: i64, LEADER_EPOCH: i32 }
    offset_for_leader_epoch = OffsetForLeaderEpoch { END_OFFSET: i64, LEADER_EPOCH: i32 }
    #[cfg(feature = "transactions")] features = ApiVersions { LEVEL: i16 }
    #[cfg(feature = "transactions")] end_txn = EndTxn { PRODUCER_ID: i64, PRODUCER_EPOCH: i16 }
    #[cfg(feature = "groups")] share_fetch = ShareFetch {
        LOCK_TIMEOUT_MS: i32, ACKNOWLEDGE_ERROR: i16, FIRST_OFFSET: i64, LAST_OFFSET: i64, DELIVERY_COUNT: i16
    }
    #[cfg(feature = "groups")] find_coordinator = FindCoordinator { NODE_ID: i32, PORT: i32 }
    #[cfg(feature = "groups")] join_group = JoinGroup { GENERATION_ID: i32, SKIP_ASSIGNMENT: i8 }
    #[cfg(feature = "groups")] offset_fetch = OffsetFetch { OFFSET: i64, LEADER_EPOCH: i32 }
    #[cfg(feature = "groups")]
    consumer_group_heartbeat = ConsumerGroupHeartbeat { MEMBER_EPOCH: i32, HEARTBEAT_INTERVAL_MS: i32 }
}

/// The fields of a reply, as of the last [`Part`](super::schema::Part).
#[derive(Debug, Default)]
pub(crate) struct Fields {
    api: Option<Api>,
    slots: [i64; SLOTS],
    pub uuid: Uuid,
    name: heapless::Vec<u8, NAME_BYTES, u8>,
    /// The last string instead, if it is one that applications choose and so may be long, such as a member id.
    /// Only a group's replies have those, so other connections allocate nothing for it.
    long_text: Vec<u8>,
    is_text_long: bool,
    is_text_cut: bool,
}

impl Fields {
    /// -1 if the version lacks the field.
    #[inline]
    pub fn get<T: TryFrom<i64> + Default>(&self, field: Field<T>) -> T {
        debug_assert!(field.api.is_none() || field.api == self.api, "{:?} has no such field", self.api);
        T::try_from(self.slots[usize::from(field.slot)]).unwrap_or_default()
    }

    #[cfg(feature = "std")]
    pub fn is_of(&self, api: Api) -> bool {
        self.api == Some(api)
    }

    pub fn error(&self) -> Option<ErrorCode> {
        Some(ErrorCode(self.get(ERROR))).filter(|&code| code != ErrorCode::NONE)
    }

    /// The last string, up to its first byte that is not UTF-8. Null reads as empty.
    pub fn text(&self) -> &str {
        let bytes = if self.is_text_long { &self.long_text[..] } else { &self.name[..] };
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    #[cfg(feature = "groups")]
    pub fn is_text_cut(&self) -> bool {
        self.is_text_cut
    }

    pub(super) fn start(&mut self, api: Api) {
        // A share group's heartbeat has the same reply as a consumer group's.
        #[cfg(feature = "groups")]
        let api = if api == Api::ShareGroupHeartbeat { Api::ConsumerGroupHeartbeat } else { api };
        *self = Self {
            api: Some(api),
            slots: [-1; SLOTS],
            long_text: core::mem::take(&mut self.long_text),
            ..Self::default()
        };
        self.set(ERROR.slot, 0);
    }

    pub(super) fn set(&mut self, slot: u8, value: i64) {
        self.slots[usize::from(slot)] = value;
    }

    #[cfg(test)]
    pub(super) fn slot(&self, slot: u8) -> i64 {
        self.slots[usize::from(slot)]
    }

    /// Starts a string of `len` bytes, of which it keeps up to `max_long_bytes` if that is given.
    pub(super) fn start_text(&mut self, len: usize, max_long_bytes: Option<usize>) {
        self.name.clear();
        self.long_text.clear();
        self.is_text_long = len > NAME_BYTES && max_long_bytes.is_some_and(|max| len <= max);
        self.is_text_cut = len > NAME_BYTES && !self.is_text_long;
        if self.is_text_long {
            self.long_text.reserve_exact(len);
        }
    }

    pub(super) fn add_text(&mut self, piece: &[u8]) {
        if self.is_text_long {
            return self.long_text.extend(piece);
        }
        self.name.extend(piece.iter().take(NAME_BYTES - self.name.len()).copied());
    }
}
