//! Kafka's wire protocol: requests are written by functions, replies are parsed from schemas.

pub(crate) mod parser;
pub(crate) mod requests;
pub(crate) mod schema;
#[cfg(test)]
mod tests;
pub(crate) mod varint;
pub(crate) mod writer;

use self::schema::Step;

/// A topic's id. It is all zeros where the broker has none.
pub(crate) type Uuid = [u8; 16];

/// What pollka knows of one API.
pub(crate) struct Spec {
    pub name: &'static str,
    pub key: i16,
    pub min_version: u8,
    pub max_version: u8,
    /// The first version with compact lengths and tagged fields.
    pub flexible_since: u8,
    /// The first version in which the client, not the broker, waits out a throttle (KIP-219).
    pub throttled_since: u8,
    pub reply: &'static [Step],
}

macro_rules! apis {
    ($($name:ident = $key:literal, $min:literal..=$max:literal, $flexible:literal, $throttled:literal, $reply:ident;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[expect(clippy::enum_variant_names, reason = "these are Kafka's names")]
        pub(crate) enum Api {
            $($name),*
        }

        impl Api {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn spec(self) -> &'static Spec {
                const SPECS: &[Spec] = &[$(Spec {
                    name: stringify!($name),
                    key: $key,
                    min_version: $min,
                    max_version: $max,
                    flexible_since: $flexible,
                    throttled_since: $throttled,
                    reply: schema::$reply,
                }),*];
                &SPECS[self as usize]
            }
        }
    };
}

apis! {
    // name = key, versions, flexible since, throttled since, reply
    Produce = 0, 3..=13, 9, 6, PRODUCE;
    Fetch = 1, 4..=18, 12, 8, FETCH;
    ListOffsets = 2, 1..=11, 6, 3, LIST_OFFSETS;
    Metadata = 3, 1..=13, 9, 6, METADATA;
    SaslHandshake = 17, 1..=1, 255, 255, SASL_HANDSHAKE;
    ApiVersions = 18, 0..=3, 3, 2, API_VERSIONS;
    InitProducerId = 22, 0..=5, 2, 1, INIT_PRODUCER_ID;
    OffsetForLeaderEpoch = 23, 2..=4, 4, 2, OFFSET_FOR_LEADER_EPOCH;
    SaslAuthenticate = 36, 0..=2, 2, 255, SASL_AUTHENTICATE;
}

/// The version of each API that both sides of a connection speak.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Versions([Option<u8>; Api::ALL.len()]);

impl Versions {
    pub fn get(&self, api: Api) -> Option<u8> {
        self.0[api as usize]
    }

    /// Notes that the broker speaks `min..=max` of the API with this key.
    pub fn offer(&mut self, key: i64, min: i64, max: i64) {
        let Some(&api) = Api::ALL.iter().find(|api| i64::from(api.spec().key) == key) else { return };
        let best = max.min(api.spec().max_version.into());
        self.0[api as usize] = (best >= min.max(api.spec().min_version.into())).then_some(best as u8);
    }
}
