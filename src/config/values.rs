//! The types of settings, and how each reads from and prints as text.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::ops::RangeInclusive;

use super::groups::GroupProtocol;
use super::security::{HostCheck, Mechanism, SecurityProtocol, TlsBackend, TokenMethod};
use crate::compression::Compression;
use crate::partitioner::Partitioner;

/// Who must have a record before the broker acknowledges it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Acks {
    /// Nobody: there is no acknowledgement, and a report says only that the record was sent.
    None,
    /// The leader alone. The record is lost if the leader fails before it is replicated.
    Leader,
    /// Every replica that is in sync.
    All,
}

/// Which records of transactions a consumer sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IsolationLevel {
    /// Only those of committed transactions, and those outside any.
    ReadCommitted,
    /// All, including those of open and aborted transactions.
    ReadUncommitted,
}

/// What a consumer does when its position is no longer in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OffsetReset {
    /// Go on from the oldest record.
    Earliest,
    /// Go on from the end.
    Latest,
    /// Pause the partition, and return an error from `poll`.
    Error,
}

/// What a full spool does with a new record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SpoolOverflow {
    /// Refuses it.
    Refuse,
    /// Takes it, and gives up the oldest records, which are counted and get no report.
    DropOldest,
}

pub(super) type Limits = RangeInclusive<i64>;

pub(super) trait Value: Sized {
    const IS_SECRET: bool = false;
    const IS_TEXT: bool = false;

    fn parse(text: &str) -> Option<Self>;
    fn show(&self) -> String;
    fn expected(limits: Limits) -> String;

    fn is_within(&self, _limits: Limits) -> bool {
        true
    }
}

impl Value for String {
    const IS_TEXT: bool = true;

    fn parse(text: &str) -> Option<Self> {
        Some(text.trim().into())
    }

    fn show(&self) -> String {
        self.clone()
    }

    fn expected(limits: Limits) -> String {
        format!("text of {} to {} bytes", limits.start(), limits.end())
    }

    fn is_within(&self, limits: Limits) -> bool {
        limits.contains(&(self.len() as i64))
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Value for $number {
            fn parse(text: &str) -> Option<Self> {
                text.trim().parse().ok()
            }

            fn show(&self) -> String {
                self.to_string()
            }

            fn expected(limits: Limits) -> String {
                format!("a whole number from {} to {}", limits.start(), limits.end())
            }

            fn is_within(&self, limits: Limits) -> bool {
                i64::try_from(*self).is_ok_and(|number| limits.contains(&number))
            }
        }
    )*};
}

numbers!(u32, i32, u64, usize);

/// The first word of each value is the one that is shown.
macro_rules! keywords {
    ($($name:ty { $($value:path = $word:literal $(| $alias:literal)*),* $(; else $other:literal)? })*) => {$(
        impl Value for $name {
            fn parse(text: &str) -> Option<Self> {
                let is = |word: &str| word.eq_ignore_ascii_case(text.trim());
                $(if is($word) $(|| is($alias))* {
                    return Some($value);
                })*
                None
            }

            fn show(&self) -> String {
                match *self {
                    $($value => $word,)*
                    $(_ => $other,)?
                }
                .into()
            }

            fn expected(_: Limits) -> String {
                format!("one of {}", Vec::from([$($word),*]).join(", "))
            }
        }
    )*};
}

const TRUE: bool = true;
const FALSE: bool = false;

keywords! {
    bool { TRUE = "true" | "t" | "1", FALSE = "false" | "f" | "0" }
    Acks { Acks::All = "all" | "-1", Acks::Leader = "1", Acks::None = "0" }
    IsolationLevel {
        IsolationLevel::ReadCommitted = "read_committed",
        IsolationLevel::ReadUncommitted = "read_uncommitted"
    }
    OffsetReset {
        OffsetReset::Earliest = "earliest" | "smallest" | "beginning",
        OffsetReset::Latest = "latest" | "largest" | "end",
        OffsetReset::Error = "error" | "none"
    }
    SecurityProtocol {
        SecurityProtocol::Plaintext = "plaintext",
        SecurityProtocol::Ssl = "ssl",
        SecurityProtocol::SaslPlaintext = "sasl_plaintext",
        SecurityProtocol::SaslSsl = "sasl_ssl"
    }
    Mechanism {
        Mechanism::Plain = "PLAIN",
        Mechanism::ScramSha256 = "SCRAM-SHA-256",
        Mechanism::ScramSha512 = "SCRAM-SHA-512",
        Mechanism::OAuthBearer = "OAUTHBEARER",
        Mechanism::Gssapi = "GSSAPI"
    }
    TokenMethod {
        TokenMethod::Default = "default",
        TokenMethod::Oidc = "oidc",
        TokenMethod::AwsMskIam = "aws_msk_iam"
    }
    TlsBackend { TlsBackend::Rustls = "rustls", TlsBackend::OpenSsl = "openssl" }
    SpoolOverflow { SpoolOverflow::Refuse = "refuse", SpoolOverflow::DropOldest = "drop_oldest" }
    GroupProtocol {
        GroupProtocol::Classic = "classic",
        GroupProtocol::Consumer = "consumer",
        GroupProtocol::Share = "share"
    }
    HostCheck { HostCheck::Https = "https", HostCheck::None = "none" }
    Compression {
        Compression::None = "none",
        Compression::Gzip = "gzip",
        Compression::Snappy = "snappy",
        Compression::Lz4 = "lz4",
        Compression::Zstd = "zstd"
    }
    Partitioner {
        Partitioner::Murmur2Random = "murmur2_random",
        Partitioner::Murmur2 = "murmur2",
        Partitioner::ConsistentRandom = "consistent_random",
        Partitioner::Consistent = "consistent",
        Partitioner::Fnv1aRandom = "fnv1a_random",
        Partitioner::Fnv1a = "fnv1a",
        Partitioner::Random = "random";
        else "custom"
    }
}
