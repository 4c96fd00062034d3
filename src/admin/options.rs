//! What may be asked of a call beside its items.

use super::question::invalid;
use crate::error::Error;
use crate::wire::Api;

/// How an [`Admin`](crate::Admin) makes its calls. The default has none of these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallOptions {
    /// The cluster checks new topics, new partitions and changes of configs, and makes none. Any other change fails.
    pub validate_only: bool,
    /// Every request goes to this broker, whichever could answer it.
    pub broker: Option<i32>,
    /// A group's offsets are read only once no open transaction has committed any (KIP-447).
    pub require_stable: bool,
    /// A partition ends at its last stable offset, and not at its high watermark.
    pub read_committed: bool,
    /// A broker's error code ends its item as it stands, even if the request could be repeated.
    pub reports_refusals: bool,
}

impl CallOptions {
    /// A request that has no way to be only checked must not be sent in place of one that is.
    pub(super) fn check(self, api: Api) -> Result<(), Error> {
        const HARMLESS: [&str; 5] =
            ["CreateTopics", "CreatePartitions", "IncrementalAlterConfigs", "DescribeConfigs", "Metadata"];
        let name = api.spec().name;
        if self.validate_only && !HARMLESS.contains(&name) {
            return Err(invalid(format_args!("Kafka cannot validate {name} without carrying it out")));
        }
        Ok(())
    }
}
