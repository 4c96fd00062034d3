//! What a spool takes of the memory budget, given what its files hold.

use alloc::borrow::Cow;

use super::Spool;
use super::backlog::Backlog;
use super::format1::Format1;
use super::progress::Word;
use super::route::Route;
use super::state::{MAX_BACKLOGS, Summary};
use super::store::{CHUNK_SLACK_BYTES, Sizes};
use super::tickets::Ticket;
use crate::cluster::MAX_TOPIC_BYTES;
use crate::codec::{Compression, Decoder};
use crate::config::{Config, Settings};
use crate::partitioner::Partitioner;
use crate::plan::Plan;
use crate::producer::Producer;

/// For a folder's path, and for reading one in format 1.
const FOLDER_BYTES: usize = if cfg!(feature = "std") { 4096 + size_of::<Format1>() } else { 0 };

/// More than a batch adds to its only record.
const RECORD_FRAMING_BYTES: usize = 128;

/// The most records that the queue holds at once.
pub(super) fn window(plan: &Plan) -> usize {
    (plan.base_bytes() / 500).clamp(64, 16_384)
}

pub(super) fn has_own_tokens(settings: &Settings) -> bool {
    matches!(settings.partitioner(), Partitioner::Custom(_))
}

/// What the files need of the tables.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Demand {
    backlogs: usize,
    words: usize,
    codecs: u8,
    /// There is room for a quarter as many new topics as this run can name, and not for all.
    is_frugal: bool,
}

impl Demand {
    /// The tables for `stored` and for `old_topics` of format 1, and the settings to go with them.
    ///
    /// The tables grow with the topics that wait. That must not lower the size of the largest record, or a
    /// run could not send what an earlier one with the same settings took. So the queue gives way first.
    pub fn fit<'a>(config: &'a Config, stored: &Summary, old_topics: usize) -> (Self, Cow<'a, Config>) {
        let largest_bytes = |demand: Self, config: &Config| {
            Producer::largest_record_bytes(config, &|plan| demand.table_bytes(plan, &config.settings))
        };
        let least =
            Self { backlogs: stored.backlogs, words: stored.words, codecs: stored.codecs, is_frugal: false };
        let roomy = Self { backlogs: stored.backlogs + old_topics, ..least };
        let Some(record_bytes) = largest_bytes(Self::default(), config) else {
            return (least, Cow::Borrowed(config));
        };
        if largest_bytes(roomy, config) >= Some(record_bytes) {
            return (roomy, Cow::Borrowed(config));
        }
        let mut pinned = config.clone().max_record_bytes(record_bytes as u32);
        pinned.keeps_default_request_size |= config.settings.max_record_bytes.is_none();
        if largest_bytes(roomy, &pinned).is_some() {
            return (roomy, Cow::Owned(pinned));
        }
        // Room for new topics comes before the size of records that nobody has written.
        let needed_bytes = stored.largest_bytes.map_or(record_bytes, |bytes| bytes + RECORD_FRAMING_BYTES);
        let frugal = Self { is_frugal: true, ..roomy };
        if largest_bytes(roomy, config) < Some(needed_bytes) && largest_bytes(frugal, &pinned).is_some() {
            return (frugal, Cow::Owned(pinned));
        }
        // The topics of format 1 can also be taken over a few at a time, as those before them drain.
        (if largest_bytes(roomy, config).is_some() { roomy } else { least }, Cow::Borrowed(config))
    }

    pub fn sizes(self, plan: &Plan, settings: &Settings) -> Sizes {
        let (topics, quarter) = (plan.topics, plan.topics / 4 + 1);
        let backlogs =
            (topics + quarter + 1).max(self.backlogs + if self.is_frugal { quarter } else { topics });
        let backlogs = backlogs.min(MAX_BACKLOGS);
        let stored_codecs = (0..8).filter(|id| self.codecs >> id & 1 == 1).filter_map(Compression::from_id);
        let foreign_codecs = stored_codecs.filter(|&codec| codec != settings.compression());
        Sizes {
            backlogs,
            words: (window(plan) / 32 + backlogs).max(self.words) + backlogs,
            record_bytes: plan.max_batch_bytes,
            // A topic whose codec needs more than this waits, with an error that says so.
            decoder_bytes: foreign_codecs
                .map(Decoder::least_bytes)
                .filter(|&bytes| bytes <= plan.base_bytes() / 4)
                .max()
                .unwrap_or(0),
            residency: plan.residency,
        }
    }

    /// The part of the budget that a spool takes beside its two buffers of one record each.
    pub fn table_bytes(self, plan: &Plan, settings: &Settings) -> usize {
        let sizes = self.sizes(plan, settings);
        let name_bytes = MAX_TOPIC_BYTES + 3 * size_of::<usize>();
        let ticket_bytes = size_of::<Ticket>() + usize::from(has_own_tokens(settings)) * size_of::<u64>();
        sizes.backlogs * (size_of::<Backlog>() + size_of::<Route>() + name_bytes)
            + sizes.words * size_of::<Word>()
            + window(plan) * ticket_bytes
            + plan.topics * size_of::<u16>()
            + sizes.decoder_bytes
            + (size_of::<Spool>() + CHUNK_SLACK_BYTES + FOLDER_BYTES)
    }
}
