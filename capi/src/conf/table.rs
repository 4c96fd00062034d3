//! librdkafka's properties, and what each means here. Those that pollka has under the same name and with
//! the same meaning come from its own table.

use pollka::{Config, Scope};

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
    /// Changes safety or meaning, so that only the default is accepted.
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
const FEATURES: &str = "gzip,snappy,ssl,sasl,lz4,sasl_plain,sasl_scram,zstd,sasl_oauthbearer";
const FIXED_TLS: Use = Use::Refused("the TLS ciphers, curves and providers are rustls's");
const PEM_ONLY: Use = Use::Refused("give PEM files in ssl.certificate.location and ssl.key.location");

const GLOBAL: &[Property] = &[
    row(&["pollka.io.thread"], Use::Flag, "true"),
    row(&["builtin.features"], Use::Text, FEATURES),
    row(&["client.id"], Use::Passed, "rdkafka"),
    row(&["message.max.bytes"], Use::Number(1000, 1_000_000_000), "1000000"),
    row(&["receive.message.max.bytes"], Use::Number(1000, MAX), "100000000"),
    row(&["statistics.interval.ms"], Use::Number(0, DAY_MS), "0"),
    row(&["enabled_events"], Use::Number(0, MAX), "0"),
    row(&["log_level"], Use::Number(0, 7), "6"),
    row(&["log.queue"], Use::Flag, "false"),
    row(&["debug"], Use::Text, ""),
    row(&["sasl.oauthbearer.config"], Use::Text, ""),
    row(&["enable.sasl.oauthbearer.unsecure.jwt"], Use::Flag, "false"),
    row(&["sasl.kerberos.service.name"], Use::Text, ""),
    row(&["sasl.kerberos.principal"], Use::Text, ""),
    row(&["sasl.kerberos.keytab"], Use::Text, ""),
    row(&["sasl.kerberos.kinit.cmd"], Use::Text, ""),
    row(&["sasl.kerberos.min.time.before.relogin"], Use::Text, ""),
    row(&["enable.idempotence"], Use::Passed, "true"),
    row(&["queue.buffering.max.messages"], Use::Number(0, MAX), "100000"),
    row(&["queue.buffering.max.kbytes"], Use::Number(1, MAX), "1048576"),
    row(&["delivery.report.only.error"], Use::Flag, "false"),
    row(&["enable.auto.commit"], Use::Flag, "true"),
    row(&["auto.commit.interval.ms"], Use::Number(0, DAY_MS), "5000"),
    row(&["enable.auto.offset.store"], Use::Flag, "true"),
    row(&["queued.min.messages"], Use::Number(1, 10_000_000), "100000"),
    row(&["queued.max.messages.kbytes"], Use::Number(1, 2_097_151), "65536"),
    row(&["transactional.id"], Use::Refused("pollka has no transactions"), ""),
    row(&["enable.gapless.guarantee"], Use::Refused("pollka goes on after a message has failed"), "false"),
    row(&["topic.blacklist"], Use::Refused("pollka hides no topics"), ""),
    row(&["plugin.library.paths"], Use::Refused("pollka has no plugins"), ""),
    row(&["group.protocol.type"], Use::Refused("pollka's groups are consumers"), "consumer"),
    row(&["sasl.oauthbearer.method"], Use::Refused("give tokens from the refresh callback"), "default"),
    row(&["ssl.crl.location"], Use::Refused("pollka does not check revocation"), ""),
    row(&["ssl.keystore.location"], PEM_ONLY, ""),
    row(&["ssl.engine.location"], PEM_ONLY, ""),
    row(&["ssl.cipher.suites"], FIXED_TLS, ""),
    row(&["ssl.curves.list"], FIXED_TLS, ""),
    row(&["ssl.sigalgs.list"], FIXED_TLS, ""),
    row(&["ssl.providers"], FIXED_TLS, ""),
];

const UNUSED_GLOBAL: &str = "
    api.version.fallback.ms api.version.request api.version.request.timeout.ms broker.address.family
    broker.address.ttl broker.version.fallback client.dns.lookup client.software.name
    client.software.version coordinator.query.interval.ms enable.metrics.push enable.random.seed
    enable.sparse.connections
    fetch.error.backoff.ms fetch.queue.backoff.ms https.ca.location https.ca.pem internal.termination.signal
    log.connection.close log.thread.name message.copy.max.bytes metadata.recovery.rebootstrap.trigger.ms
    metadata.recovery.strategy metadata.request.timeout.ms queue.buffering.backpressure.threshold
    reconnect.backoff.jitter.ms sasl.oauthbearer.client.id sasl.oauthbearer.client.secret sasl.oauthbearer.scope
    sasl.oauthbearer.token.endpoint.url socket.blocking.max.ms socket.keepalive.enable socket.max.fails
    socket.nagle.disable ssl.ca.certificate.stores ssl.engine.id ssl.keystore.password
    topic.metadata.refresh.fast.cnt topic.metadata.refresh.fast.interval.ms topic.metadata.refresh.sparse
    transaction.timeout.ms";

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
    row(&["offset.store.method"], Use::Refused("pollka keeps offsets in Kafka"), "broker"),
    row(&["queuing.strategy"], Use::Refused("pollka keeps messages in order"), "fifo"),
];

const UNUSED_TOPIC: &str = "
    auto.commit.interval.ms consume.callback.max.messages offset.store.path offset.store.sync.interval.ms
    produce.offset.report";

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
        let (rows, unused) =
            if self == Self::Global { (GLOBAL, UNUSED_GLOBAL) } else { (TOPIC, UNUSED_TOPIC) };
        let shared = Config::properties().iter().filter(move |property| {
            let is_listed = GLOBAL.iter().chain(TOPIC).any(|row| row.name == property.name());
            let is_own = property.scope() == Scope::Spool || HIDDEN.contains(&property.name());
            // The codec is a property of both levels.
            self == Self::Global && (!is_listed && !is_own || property.name() == "compression.type")
        });
        let listed = |name, aliases, usage| Property { name, aliases, usage, default: "" };
        let shared = shared.map(move |property| listed(property.name(), property.aliases(), Use::Passed));
        let unused = unused.split_whitespace().map(move |name| listed(name, &[], Use::Unused));
        rows.iter().copied().chain(shared).chain(unused)
    }

    pub fn find(self, name: &str) -> Option<Property> {
        let is_name = |known: &str| known.eq_ignore_ascii_case(name.trim());
        self.all().find(|property| is_name(property.name) || property.aliases.iter().copied().any(is_name))
    }
}

impl Property {
    pub fn default_value(self) -> Option<String> {
        let native = || self.native()?.default();
        Some(self.default.to_owned())
            .filter(|text| !text.is_empty())
            .or_else(native)
            .filter(|text| !text.is_empty())
    }

    pub fn native(self) -> Option<&'static pollka::Property> {
        Config::properties().iter().find(|native| self.usage == Use::Passed && native.name() == self.name)
    }

    pub fn is_secret(self) -> bool {
        [".password", ".secret", ".key.pem", ".token", "oauthbearer.config"]
            .iter()
            .any(|end| self.name.ends_with(end))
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
            Use::Passed if name == "sasl.mechanism" && word == "gssapi" => {
                Err("sasl.mechanism=GSSAPI is not supported: pollka has no Kerberos".into())
            }
            Use::Passed => match self.for_pollka(value) {
                Some(adapted) => {
                    Config::default().set(name, &adapted).map(|_| value.into()).map_err(|e| e.to_string())
                }
                None => Ok(value.into()),
            },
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
            Use::Refused(_) if word == self.default => Ok(word),
            Use::Refused(why) => Err(format!("{name} is not supported: {why}")),
        }
    }

    /// A value of librdkafka's as pollka takes it, or `None` for pollka's default.
    pub fn for_pollka(self, value: &str) -> Option<String> {
        Some(match (self.name, value.trim()) {
            ("compression.type", "inherit") | ("ssl.ca.location", "probe") | ("fetch.max.bytes", "0") => {
                return None;
            }
            ("metadata.max.age.ms", "-1" | "0") => MAX.to_string(),
            ("reconnect.backoff.ms" | "reconnect.backoff.max.ms", "0") => "1".into(),
            ("linger.ms", text) => text.parse::<f64>().map_or(value.into(), |ms| ms.ceil().to_string()),
            _ => value.into(),
        })
    }
}
