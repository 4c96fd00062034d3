//! From one name and value of any dialect to pollka's own properties.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use super::foreign::{self, Rule};
use super::{hints, jaas};
use crate::config::{Property, Settings, invalid};
use crate::error::Error;

/// A value that is longer is more likely a misplaced key or token than a typing error.
const MAX_QUOTED_BYTES: usize = 40;

pub(super) enum Problem {
    Unknown,
    /// `property` does not take the value.
    Invalid {
        property: &'static Property,
        expected: String,
    },
    /// A whole sentence, which holds no secret.
    Refused(String),
}

impl Problem {
    /// For a name and value that were given on their own.
    pub fn into_error(self, name: &str, value: &str) -> Error {
        match self {
            Self::Unknown => hints::unknown_property(name),
            Self::Invalid { property, expected }
                if !property.is_secret && value.len() <= MAX_QUOTED_BYTES =>
            {
                invalid(format_args!("{} is {value:?}, and must be {expected}", name.trim()))
            }
            other => invalid(other.without_quoting(name.trim(), value)),
        }
    }

    pub fn without_quoting(self, name: &str, value: &str) -> String {
        match self {
            Self::Unknown => {
                let shown = if hints::is_safe_to_show(name) { format!(" {name}") } else { String::new() };
                match hints::nearest(name) {
                    Some(nearest) => format!("unknown property; the nearest is {nearest}"),
                    None => format!("unknown property{shown}"),
                }
            }
            Self::Invalid { expected, .. } if value.starts_with(['"', '\'']) => {
                format!("{name} must be {expected}; quotes count as part of a value")
            }
            Self::Invalid { expected, .. } => format!("{name} must be {expected}"),
            Self::Refused(why) => why,
        }
    }
}

/// What a setting comes to.
#[derive(Default)]
pub(super) struct Translation {
    /// `None` restores the default.
    changes: Vec<(&'static str, Option<String>)>,
    skipped: Vec<String>,
}

impl Translation {
    pub fn set(&mut self, name: &'static str, value: impl Into<String>) {
        self.changes.push((name, Some(value.into())));
    }

    pub fn skip(&mut self, name: impl Into<String>) {
        self.skipped.push(name.into());
    }

    /// Sets one of pollka's own, for which the other clients have some more values.
    pub fn adapt(&mut self, name: &'static str, value: &str) {
        let word = value.trim().to_ascii_lowercase();
        match (name, &*word) {
            ("compression.type", "inherit")
            | ("ssl.ca.location" | "https.ca.location", "probe")
            | ("sasl.kerberos.keytab", "/dev/null")
            | ("fetch.max.bytes", "0") => self.changes.push((name, None)),
            ("ssl.endpoint.identification.algorithm" | "https.endpoint.identification.algorithm", "") => {
                self.set(name, "none");
            }
            (
                "connections.max.idle.ms" | "socket.send.buffer.bytes" | "socket.receive.buffer.bytes",
                "-1",
            ) => {
                self.set(name, "0");
            }
            ("metadata.max.age.ms", "-1" | "0") => self.set(name, i32::MAX.to_string()),
            (
                "auto.commit.interval.ms"
                | "batch.size"
                | "fetch.min.bytes"
                | "reconnect.backoff.ms"
                | "reconnect.backoff.max.ms"
                | "retry.backoff.ms"
                | "retry.backoff.max.ms",
                "0",
            ) => self.set(name, "1"),
            ("linger.ms", _) => self.set(name, rounded_up(&word).unwrap_or(word)),
            ("partition.assignment.strategy", _)
                if !word.contains(',') && simple_name(value) == "StickyAssignor" =>
            {
                self.skip("StickyAssignor");
            }
            ("partition.assignment.strategy", _) => self.set(name, assignors(value)),
            ("sasl.mechanism", "aws_msk_iam") => self.log_in_to_msk(),
            _ => self.set(name, value),
        }
    }

    /// MSK's IAM listeners also take OAUTHBEARER, for which AWS publishes its signers.
    pub fn log_in_to_msk(&mut self) {
        self.set("sasl.mechanism", "OAUTHBEARER");
        self.set("sasl.oauthbearer.method", "aws_msk_iam");
    }

    /// For Java's properties that name a class or a kind. False if pollka has nothing like it.
    fn by_value(&mut self, name: &'static str, value: &str) -> bool {
        let is_type = |kind: &str| value.eq_ignore_ascii_case(kind);
        match (name, simple_name(value)) {
            (_, "") => {}
            // A store's format is told from its content.
            ("ssl.keystore.type" | "ssl.truststore.type", _) => {
                return ["JKS", "PKCS12", "PEM"].into_iter().any(is_type);
            }
            ("partitioner.ignore.keys", _) if is_type("false") => {}
            ("partitioner.ignore.keys", _) if is_type("true") => self.set("partitioner", "random"),
            ("partitioner.class", "DefaultPartitioner") => self.set("partitioner", "murmur2_random"),
            ("partitioner.class", "UniformStickyPartitioner") => self.set("partitioner", "random"),
            ("partitioner.class", "RoundRobinPartitioner") => {
                self.set("partitioner", "random");
                self.set("sticky.partitioning.linger.ms", "0");
            }
            // Others may encrypt or filter records.
            ("interceptor.classes", _) if value.split(',').all(|class| class.contains(".monitoring.")) => {
                self.skip(name);
            }
            (
                "sasl.login.callback.handler.class" | "sasl.client.callback.handler.class",
                "IAMClientCallbackHandler" | "IAMOAuthBearerLoginCallbackHandler",
            ) => self.log_in_to_msk(),
            // The endpoint's URL is what turns OIDC on.
            (
                "sasl.login.callback.handler.class",
                "OAuthBearerLoginCallbackHandler" | "JaasClientOauthLoginCallbackHandler",
            )
            | (
                "sasl.oauthbearer.jwt.retriever.class",
                "DefaultJwtRetriever" | "ClientCredentialsJwtRetriever" | "FileJwtRetriever",
            ) => {}
            _ => return false,
        }
        true
    }
}

/// Applies one setting, whole or not at all, and returns the names that were skipped.
pub(super) fn apply(settings: &mut Settings, name: &str, value: &str) -> Result<Vec<String>, Problem> {
    let Translation { changes, skipped } = translate(name.trim(), value)?;
    let before = (changes.len() > 1).then(|| settings.clone());
    for (name, value) in changes {
        let property = Property::find(name).ok_or(Problem::Unknown)?;
        let Some(value) = value else {
            (property.clear)(settings);
            continue;
        };
        if let Err(expected) = (property.set)(settings, &value) {
            before.into_iter().for_each(|before| *settings = before);
            return Err(Problem::Invalid { property, expected });
        }
    }
    Ok(skipped)
}

fn translate(name: &str, value: &str) -> Result<Translation, Problem> {
    // kcat takes a topic's property with this before it.
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    let mut translation = Translation::default();
    if let Some(property) = Property::find(name).or_else(|| Property::find(bare)) {
        translation.adapt(property.name(), value);
        return Ok(translation);
    }
    let foreign = foreign::find(name).or_else(|| foreign::find(bare)).ok_or(Problem::Unknown)?;
    let (name, word) = (foreign.name, value.trim());
    match foreign.rule {
        Rule::Rename(own) => translation.adapt(own, value),
        Rule::Skip => translation.skip(name),
        Rule::Refuse { default, .. } if word.is_empty() || word.eq_ignore_ascii_case(default) => {}
        Rule::Refuse { why, .. } => return Err(Problem::Refused(format!("{name} is not supported: {why}"))),
        Rule::ByValue if name == "sasl.jaas.config" => {
            jaas::translate(word, &mut translation)
                .map_err(|why| Problem::Refused(format!("{name}: {why}")))?;
        }
        Rule::ByValue if translation.by_value(name, word) => {}
        Rule::ByValue => {
            let remedy = match name {
                "ssl.keystore.type" | "ssl.truststore.type" => "must be JKS, PKCS12 or PEM",
                "partitioner.ignore.keys" => "must be true or false",
                _ => "names a Java class that pollka has no counterpart for",
            };
            return Err(Problem::Refused(format!("{name} {remedy}")));
        }
    }
    Ok(translation)
}

/// A Java class's name without its package.
pub(super) fn simple_name(class: &str) -> &str {
    class.trim().rsplit('.').next().unwrap_or_default()
}

/// librdkafka takes fractions of a millisecond.
fn rounded_up(number: &str) -> Option<String> {
    let (whole, fraction) = number.split_once('.')?;
    let (whole, fraction): (u32, u64) = (whole.parse().ok()?, fraction.parse().ok()?);
    Some(whole.saturating_add((fraction > 0).into()).to_string())
}

fn assignors(list: &str) -> String {
    let names = list.split(',').map(|class| match simple_name(class) {
        "RangeAssignor" => "range",
        "RoundRobinAssignor" => "roundrobin",
        "CooperativeStickyAssignor" => "cooperative-sticky",
        _ => class,
    });
    // A member need not offer every assignor of its group, so the one that pollka lacks can go.
    names.filter(|class| simple_name(class) != "StickyAssignor").collect::<Vec<_>>().join(",")
}
