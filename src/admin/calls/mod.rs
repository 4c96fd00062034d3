//! The calls whose replies stream through the schemas of `wire`.

#[cfg(feature = "groups")]
pub(crate) mod brokers;
#[cfg(feature = "groups")]
pub(crate) mod group_offsets;
#[cfg(feature = "groups")]
pub(crate) mod groups;
pub(super) mod lookup;
pub(crate) mod metadata;
pub(crate) mod offsets;
#[cfg(feature = "groups")]
pub(crate) mod topics;
