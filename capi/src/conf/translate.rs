//! From librdkafka's properties to the settings of pollka's clients.

use pollka::{Config, ConfigReader, Error, OffsetReset, SecurityProtocol};

use super::table::{Level, Use};
use super::{Conf, TopicConf, Values};
use crate::event::Kind;

/// librdkafka counts 36 bytes of framing against `message.max.bytes`, and pollka at least 76.
const FRAMING_DIFFERENCE_BYTES: u32 = 42;
/// What a budget holds beside records: tables, requests and codec state.
const OVERHEAD_BYTES: u64 = 16 << 20;
/// More than this received ahead makes a consumer no faster.
const MAX_FETCH_QUEUE_BYTES: u32 = 2 << 20;
const MAX_TOPICS: u32 = 4096;
const TRUST: [&str; 3] = ["ssl.ca.location", "ssl.ca.pem", "ssl.crl.location"];
const TOKEN_SOURCES: [&str; 4] = [
    "enable.sasl.oauthbearer.unsecure.jwt",
    "sasl.oauthbearer.config",
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.token.endpoint.url",
];

impl Conf {
    /// What every client of a handle has, and the warning of settings that go unused.
    pub fn common(&self) -> Result<(Config, Option<String>), Error> {
        // librdkafka goes on in plain text, whatever else is set.
        let defaults = Config::default().security_protocol(SecurityProtocol::Plaintext);
        let mut reader = ConfigReader::new(defaults.client_id("rdkafka").lazy_memory(true));
        // pollka leaves out a certificate that has no key, but text that is none at all is a mistake.
        let certificate = self.values.0.get("ssl.certificate.pem");
        let has_tls = self.read::<String>("security.protocol").to_ascii_lowercase().ends_with("ssl");
        if has_tls && certificate.is_some_and(|text| !text.contains("-----BEGIN")) {
            return Err(
                Error::from(pollka::ErrorKind::InvalidSetting).with_detail("ssl.certificate.pem is not PEM")
            );
        }
        let verifies = self.read::<String>("enable.ssl.certificate.verification").to_ascii_lowercase();
        for (&name, value) in &self.values.0 {
            let is_passed = Level::Global.find(name).is_some_and(|property| property.usage == Use::Passed);
            // A program that gives the tokens itself makes of these what it likes.
            let is_programs = self.wants(Kind::TokenRefresh) && TOKEN_SOURCES.contains(&name);
            // librdkafka lets a CA stand when nothing is verified, and pollka would take that for a mistake.
            let is_moot = TRUST.contains(&name) && ["false", "f", "0"].contains(&&*verifies);
            if is_passed && !is_programs && !is_moot {
                reader.set(name, value);
            }
        }
        // librdkafka takes a session that is too short for its heartbeats, and then loses it again and again.
        let session_ms: u32 = self.read("session.timeout.ms");
        let (config, warning) = reader.finish()?;
        let is_too_rare = self.read::<u32>("heartbeat.interval.ms") >= session_ms;
        Ok((if is_too_rare { config.heartbeat_ms((session_ms / 3).max(1)) } else { config }, warning))
    }

    pub fn for_producer(&self, common: &Config, topic: &TopicConf) -> Result<Config, Error> {
        let max_bytes: u32 = self.read("message.max.bytes");
        let queue_bytes = self.read::<u64>("queue.buffering.max.kbytes") << 10;
        // The largest message must fit both the queue and the space for re-batching.
        let mut config = self
            .with_budget(common, queue_bytes + queue_bytes / 32, 3 * u64::from(max_bytes))
            .max_record_bytes(
                max_bytes.min(1_000_000_000 - FRAMING_DIFFERENCE_BYTES) + FRAMING_DIFFERENCE_BYTES,
            )
            .batch_bytes(self.read::<u32>("batch.size").min(max_bytes))
            .report_records(self.wants(Kind::Report))
            .partitioner(pollka::Partitioner::ConsistentRandom);
        topic.values.pass(&mut config)?;
        Ok(config)
    }

    pub fn for_consumer(&self, common: &Config) -> Config {
        let queue_bytes = self.read::<u32>("queued.max.messages.kbytes") << 10;
        // Over a seventh of a large budget is for decompressing, which a raw snappy batch needs whole.
        let receive_bytes = self.read::<u64>("receive.message.max.bytes");
        // Offsets are stored, committed and reset here, by librdkafka's rules and each topic's settings.
        self.with_budget(common, receive_bytes * 7, 0)
            .fetch_queue_bytes(queue_bytes.min(MAX_FETCH_QUEUE_BYTES))
            .auto_commit(false)
            .offset_reset(OffsetReset::Error)
    }

    /// The budget is lazy, but a kernel still refuses to promise more memory than the machine has.
    fn with_budget(&self, common: &Config, wanted_bytes: u64, needed_bytes: u64) -> Config {
        // SAFETY: `sysconf` has no conditions.
        let machine_bytes =
            unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 };
        let budget_bytes =
            wanted_bytes.min(machine_bytes.min(usize::MAX as u64) / 4) + needed_bytes + OVERHEAD_BYTES;
        let budget_bytes = budget_bytes.min(i32::MAX as u64) as usize;
        let mut config = common.clone();
        if !self.values.0.contains_key("memory.budget.bytes") {
            config = config.memory(budget_bytes);
            if !self.values.0.contains_key("memory.max.topics") {
                config = config.max_topics(MAX_TOPICS);
            }
        }
        config
    }
}

impl Values {
    fn pass(&self, config: &mut Config) -> Result<(), Error> {
        for (&name, value) in &self.0 {
            if Level::Topic.find(name).is_some_and(|property| property.usage == Use::Passed) {
                config.set(name, value)?;
            }
        }
        Ok(())
    }
}
