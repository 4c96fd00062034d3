//! librdkafka's properties, and what each means here. The rows are those that this library acts on itself, or
//! gives another default. The rest are as pollka's own reader of settings has them.

use pollka::{Config, ConfigReader, Scope, Treatment};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Level {
    Global,
    Topic,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Given to pollka.
    Passed,
    /// Read by this library.
    Flag,
    Number(i64, i64),
    Choice(&'static [&'static str]),
    Text,
    /// Tunes something that pollka does not have.
    Unused,
    /// Changes safety or meaning, so that pollka accepts only the default.
    Refused(&'static str),
}

#[derive(Clone, Copy)]
pub struct Property {
    pub name: &'static str,
    aliases: &'static [&'static str],
    pub usage: Use,
    /// Empty for none, or for pollka's own.
    default: &'static str,
}

const fn row(names: &'static [&'static str], usage: Use, default: &'static str) -> Property {
    Property { name: names[0], aliases: names.split_at(1).1, usage, default }
}

const MAX: i64 = i32::MAX as i64;
const DAY_MS: i64 = 86_400_000;
const FEATURES: &str = "gzip,snappy,ssl,sasl,regex,lz4,sasl_gssapi,sasl_plain,sasl_scram,plugins,zstd,sasl_oauthbearer,http,oidc";

const GLOBAL: &[Property] = &[
    row(&["enable_sasl_queue"], Use::Flag, "false"),
    row(&["pollka.io.thread"], Use::Flag, "true"),
    row(&["plugin.library.paths"], Use::Text, ""),
    row(&["test.mock.num.brokers"], Use::Number(0, 10_000), "0"),
    row(&["test.mock.broker.rtt"], Use::Number(0, 3_600_000), "0"),
    row(&["builtin.features"], Use::Text, FEATURES),
    row(&["client.id"], Use::Passed, "rdkafka"),
    row(&["message.max.bytes"], Use::Number(1000, 1_000_000_000), "1000000"),
    row(&["receive.message.max.bytes"], Use::Number(1000, MAX), "100000000"),
    row(&["statistics.interval.ms"], Use::Number(0, DAY_MS), "0"),
    row(&["enabled_events"], Use::Number(0, MAX), "0"),
    row(&["log_level"], Use::Number(0, 7), "6"),
    row(&["log.queue"], Use::Flag, "false"),
    row(&["debug"], Use::Text, ""),
    row(&["security.protocol"], Use::Passed, "plaintext"),
    row(&["sasl.mechanism", "sasl.mechanisms"], Use::Passed, "GSSAPI"),
    row(&["sasl.oauthbearer.method"], Use::Passed, "default"),
    row(&["enable.idempotence"], Use::Passed, "true"),
    row(&["queue.buffering.max.messages"], Use::Number(0, MAX), "100000"),
    row(&["queue.buffering.max.kbytes"], Use::Number(1, MAX), "1048576"),
    row(&["delivery.report.only.error"], Use::Flag, "false"),
    row(&["enable.auto.commit"], Use::Flag, "true"),
    row(&["auto.commit.interval.ms"], Use::Number(0, DAY_MS), "5000"),
    row(&["enable.auto.offset.store"], Use::Flag, "true"),
    row(&["queued.min.messages"], Use::Number(1, 10_000_000), "100000"),
    row(&["queued.max.messages.kbytes"], Use::Number(1, 2_097_151), "65536"),
];

const RESETS: &[&str] = &["smallest", "earliest", "beginning", "largest", "latest", "end", "error"];

const TOPIC: &[Property] = &[
    row(&["acks", "request.required.acks"], Use::Passed, "-1"),
    row(&["request.timeout.ms"], Use::Passed, ""),
    row(&["delivery.timeout.ms", "message.timeout.ms"], Use::Passed, "300000"),
    row(&["partitioner"], Use::Passed, "consistent_random"),
    row(&["compression.type", "compression.codec"], Use::Passed, "inherit"),
    row(&["compression.level"], Use::Passed, ""),
    row(&["auto.commit.enable", "enable.auto.commit"], Use::Unused, "true"),
    row(&["auto.offset.reset"], Use::Choice(RESETS), "largest"),
    row(&["offset.store.method"], Use::Choice(&["file", "broker"]), "broker"),
    row(&["offset.store.path"], Use::Text, "."),
    row(&["queuing.strategy"], Use::Refused("pollka keeps messages in order"), "fifo"),
];

const UNUSED_TOPIC: &str = "
    auto.commit.interval.ms consume.callback.max.messages offset.store.sync.interval.ms
    produce.offset.report";

/// What librdkafka gives for an unset property that has no effect here, or no fixed default.
const OTHER_DEFAULTS: &str = "
    client.software.name=librdkafka message.copy.max.bytes=65535 metadata.request.timeout.ms=10
    topic.metadata.refresh.fast.interval.ms=250 topic.metadata.refresh.fast.cnt=10 topic.metadata.refresh.sparse=true
    topic.metadata.propagation.max.ms=30000 debug= socket.blocking.max.ms=1000 socket.keepalive.enable=false
    socket.nagle.disable=false socket.max.fails=1 broker.address.ttl=1000 broker.address.family=any
    enable.sparse.connections=true reconnect.backoff.jitter.ms=0 log.thread.name=true enable.random.seed=true
    log.connection.close=true internal.termination.signal=0 api.version.request=true api.version.request.timeout.ms=10000
    api.version.fallback.ms=0 broker.version.fallback=0.10.0 allow.auto.create.topics=false ssl.ca.certificate.stores=Root
    ssl.engine.id=dynamic sasl.kerberos.principal=kafkaclient sasl.kerberos.kinit.cmd= sasl.kerberos.min.time.before.relogin=60000
    group.protocol.type=consumer coordinator.query.interval.ms=600000 fetch.wait.max.ms=500 max.partition.fetch.bytes=1048576
    fetch.max.bytes=52428800 fetch.error.backoff.ms=500 client.rack= enable.gapless.guarantee=false
    queue.buffering.backpressure.threshold=1 produce.offset.report=false auto.commit.interval.ms=60000
    offset.store.sync.interval.ms=-1 consume.callback.max.messages=0";

/// pollka's own properties that this library sets itself, or has no use for.
const HIDDEN: [&str; 6] = [
    "memory.lazy",
    "delivery.report.records",
    "fetch.queue.bytes",
    "group.revoke.wait.ms",
    "queue.window",
    "queue.max.attempts",
];

impl Level {
    pub fn all(self) -> impl Iterator<Item = Property> {
        let (rows, unused) = if self == Self::Global { (GLOBAL, "") } else { (TOPIC, UNUSED_TOPIC) };
        let is_listed = |name: &str| {
            GLOBAL.iter().chain(TOPIC).any(|row| row.name == name)
                || UNUSED_TOPIC.split_whitespace().any(|unused| unused == name)
        };
        let shared = Config::properties().iter().filter(move |property| {
            let is_own = property.scope() == Scope::Spool || HIDDEN.contains(&property.name());
            // The codec is a property of both levels.
            self == Self::Global
                && (!is_listed(property.name()) && !is_own || property.name() == "compression.type")
        });
        let listed = |name, aliases, usage| Property { name, aliases, usage, default: "" };
        let shared = shared.map(move |property| listed(property.name(), property.aliases(), Use::Passed));
        let unused = unused.split_whitespace().map(move |name| listed(name, &[], Use::Unused));
        let foreign =
            ConfigReader::foreign_names().filter(move |(name, _)| self == Self::Global && !is_listed(name));
        let foreign = foreign.map(move |(name, treatment)| match treatment {
            Treatment::Skipped => listed(name, &[], Use::Unused),
            Treatment::Refused(why) => listed(name, &[], Use::Refused(why)),
            _ => listed(name, &[], Use::Passed),
        });
        rows.iter().copied().chain(shared).chain(unused).chain(foreign)
    }

    pub fn find(self, name: &str) -> Option<Property> {
        let is_name = |known: &str| known.eq_ignore_ascii_case(name.trim());
        self.all().find(|property| is_name(property.name) || property.aliases.iter().copied().any(is_name))
    }
}

impl Property {
    pub fn default_value(self) -> Option<String> {
        let native = || self.native()?.default();
        let other = |pair: &'static str| pair.strip_prefix(self.name)?.strip_prefix('=');
        Some(self.default.to_owned())
            .filter(|text| !text.is_empty())
            .or_else(native)
            .filter(|text| !text.is_empty())
            .or_else(|| OTHER_DEFAULTS.split_whitespace().find_map(other).map(String::from))
    }

    pub fn native(self) -> Option<&'static pollka::Property> {
        Config::properties().iter().find(|native| self.usage == Use::Passed && native.name() == self.name)
    }

    pub fn is_secret(self) -> bool {
        let is_javas = [".jaas.config", ".keystore.key", ".key.passphrase", ".key.pem"]
            .iter()
            .any(|end| self.name.ends_with(end));
        is_javas || self.native().is_some_and(pollka::Property::is_secret)
    }

    pub fn description(self) -> String {
        match self.usage {
            Use::Unused => "Accepted, with no effect.".into(),
            Use::Refused(why) => format!("Not supported: {why}."),
            _ => self.native().map_or("Supported.", |native| native.description()).into(),
        }
    }

    /// The value to keep, or why it is refused.
    pub fn check(self, value: &str) -> Result<String, String> {
        let (name, word) = (self.name, value.trim().to_ascii_lowercase());
        let expected = |what: &str| Err(format!("{name} is {value:?}, and must be {what}"));
        match self.usage {
            _ if (name, &*word) == ("group.protocol", "share") => expected("classic or consumer"),
            Use::Passed | Use::Refused(_) => {
                Config::default().set(name, value).map(|_| value.into()).map_err(|error| error.to_string())
            }
            Use::Flag if ["true", "t", "1"].contains(&&*word) => Ok("true".into()),
            Use::Flag if ["false", "f", "0"].contains(&&*word) => Ok("false".into()),
            Use::Flag => expected("true or false"),
            Use::Number(min, max) if word.parse().is_ok_and(|number| (min..=max).contains(&number)) => {
                Ok(word)
            }
            Use::Number(min, max) => expected(&format!("a whole number from {min} to {max}")),
            Use::Choice(words) if words.contains(&&*word) => Ok(word),
            Use::Choice(words) => expected(&format!("one of {}", words.join(", "))),
            // Setting this asks whether the library has the features.
            Use::Text if name == "builtin.features" => {
                let lacking =
                    word.split(',').find(|wanted| !FEATURES.split(',').any(|has| has == wanted.trim()));
                lacking.map_or(Ok(FEATURES.into()), |feature| Err(format!("{name}: pollka has no {feature}")))
            }
            Use::Text | Use::Unused => Ok(value.into()),
        }
    }
}
