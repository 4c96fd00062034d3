//! Kafka's wire protocol: requests are written by functions, replies are parsed from schemas.

#[cfg(feature = "groups")]
pub(crate) mod consumer_protocol;
pub(crate) mod fields;
pub(crate) mod parser;
pub(crate) mod requests;
pub(crate) mod schema;
#[cfg(test)]
mod tests;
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
    ($($(#[$built:meta])? $name:ident = $key:literal, $min:literal..=$max:literal, $flexible:literal, $throttled:literal, $reply:ident;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[expect(clippy::enum_variant_names, reason = "these are Kafka's names")]
        pub(crate) enum Api {
            $($(#[$built])? $name),*
        }

        impl Api {
            pub const ALL: &[Self] = &[$($(#[$built])? Self::$name),*];

            pub fn spec(self) -> &'static Spec {
                const SPECS: &[Spec] = &[$($(#[$built])? Spec {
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
    #[cfg(feature = "groups")] OffsetCommit = 8, 2..=9, 8, 4, OFFSET_COMMIT;
    #[cfg(feature = "groups")] OffsetFetch = 9, 2..=7, 6, 4, OFFSET_FETCH;
    #[cfg(feature = "groups")] FindCoordinator = 10, 0..=3, 3, 2, FIND_COORDINATOR;
    #[cfg(feature = "groups")] JoinGroup = 11, 1..=9, 6, 3, JOIN_GROUP;
    #[cfg(feature = "groups")] Heartbeat = 12, 0..=4, 4, 2, HEARTBEAT;
    #[cfg(feature = "groups")] LeaveGroup = 13, 0..=5, 4, 2, LEAVE_GROUP;
    #[cfg(feature = "groups")] SyncGroup = 14, 0..=5, 4, 2, SYNC_GROUP;
    #[cfg(feature = "groups")] DescribeGroups = 15, 0..=5, 5, 2, DESCRIBE_GROUPS;
    #[cfg(feature = "groups")] ListGroups = 16, 0..=5, 3, 2, LIST_GROUPS;
    #[cfg(feature = "groups")] CreateTopics = 19, 2..=7, 5, 3, CREATE_TOPICS;
    #[cfg(feature = "groups")] DeleteTopics = 20, 1..=5, 4, 2, DELETE_TOPICS;
    #[cfg(feature = "groups")] CreatePartitions = 37, 0..=3, 2, 1, CREATE_PARTITIONS;
    #[cfg(feature = "groups")] ConsumerGroupHeartbeat = 68, 0..=1, 0, 0, CONSUMER_GROUP_HEARTBEAT;
    #[cfg(feature = "groups")] ConsumerGroupDescribe = 69, 0..=1, 0, 0, CONSUMER_GROUP_DESCRIBE;
    #[cfg(feature = "groups")] ShareGroupHeartbeat = 76, 1..=1, 0, 0, CONSUMER_GROUP_HEARTBEAT;
    // Version 1 cannot limit how many records it acquires (KIP-1206), nor renew their locks (KIP-1222).
    #[cfg(feature = "groups")] ShareFetch = 78, 2..=2, 0, 0, SHARE_FETCH;
    #[cfg(feature = "groups")] ShareAcknowledge = 79, 2..=2, 0, 0, SHARE_ACKNOWLEDGE;
    // Later versions are for brokers.
    #[cfg(feature = "transactions")] AddPartitionsToTxn = 24, 0..=3, 3, 1, PARTITION_RESULTS;
    #[cfg(feature = "transactions")] AddOffsetsToTxn = 25, 0..=4, 3, 1, ADD_OFFSETS_TO_TXN;
    #[cfg(feature = "transactions")] EndTxn = 26, 0..=5, 3, 1, END_TXN;
    // Earlier versions cannot say which member commits (KIP-447).
    #[cfg(feature = "transactions")] TxnOffsetCommit = 28, 3..=5, 3, 1, PARTITION_RESULTS;
    // No throttle is read from these. A broker enforces it anyway, by not reading the connection.
    #[cfg(feature = "admin")] DeleteRecords = 21, 0..=2, 2, 255, UNPARSED;
    #[cfg(feature = "admin")] DescribeAcls = 29, 1..=3, 2, 255, UNPARSED;
    #[cfg(feature = "admin")] CreateAcls = 30, 1..=3, 2, 255, UNPARSED;
    #[cfg(feature = "admin")] DeleteAcls = 31, 1..=3, 2, 255, UNPARSED;
    #[cfg(feature = "admin")] DescribeConfigs = 32, 1..=4, 4, 255, UNPARSED;
    #[cfg(feature = "admin")] DeleteGroups = 42, 0..=2, 2, 255, UNPARSED;
    #[cfg(feature = "admin")] ElectLeaders = 43, 0..=2, 2, 255, UNPARSED;
    #[cfg(feature = "admin")] IncrementalAlterConfigs = 44, 0..=1, 1, 255, UNPARSED;
    #[cfg(feature = "admin")] OffsetDelete = 47, 0..=0, 255, 255, UNPARSED;
    #[cfg(feature = "admin")] DescribeUserScramCredentials = 50, 0..=0, 0, 255, UNPARSED;
    #[cfg(feature = "admin")] AlterUserScramCredentials = 51, 0..=0, 0, 255, UNPARSED;
    #[cfg(feature = "admin")] DescribeCluster = 60, 0..=1, 0, 255, UNPARSED;
    #[cfg(feature = "admin")] ShareGroupDescribe = 77, 1..=1, 0, 255, UNPARSED;
    #[cfg(feature = "admin")] DescribeShareGroupOffsets = 90, 0..=1, 0, 255, UNPARSED;
    #[cfg(feature = "admin")] AlterShareGroupOffsets = 91, 0..=0, 0, 255, UNPARSED;
}

/// The version of each API that both sides of a connection speak.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Versions([u8; Api::ALL.len()]);

impl Default for Versions {
    fn default() -> Self {
        Self([Self::NONE; Api::ALL.len()])
    }
}

impl Versions {
    const NONE: u8 = u8::MAX;

    pub fn get(&self, api: Api) -> Option<u8> {
        Some(self.0[api as usize]).filter(|&version| version != Self::NONE)
    }

    /// Notes that the broker speaks `min..=max` of the API with this key.
    pub fn offer(&mut self, key: i16, min: i16, max: i16) {
        let Some(&api) = Api::ALL.iter().find(|api| api.spec().key == key) else { return };
        let best = max.min(api.spec().max_version.into());
        self.0[api as usize] =
            if best >= min.max(api.spec().min_version.into()) { best as u8 } else { Self::NONE };
    }
}
