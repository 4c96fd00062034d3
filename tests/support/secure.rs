//! The listeners, users and certificates of the secure cluster. Its plain listener may do anything.

use std::sync::LazyLock;

use super::Cluster;
use super::process::{run, script};

/// The password of `gateway`, who may do anything, and of `guest`, who has PLAIN and no ACLs.
pub const PASSWORD: &str = "correct-horse-battery";

/// In the order of `scripts/lib/kafka-security.sh`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listener {
    Plain,
    Tls,
    Mutual,
    MutualTls12,
    Sasl,
    /// Its sessions last five seconds.
    SaslTls,
    OnlyScram512,
    /// Its certificate has no subject alternative name.
    CnOnly,
    Version1,
    /// The controller has number 9.
    SelfSigned = 10,
    P521,
    /// Its CA has a P-521 key.
    UnderP521,
    Rsa1024,
    Sha1,
    Dsa,
    /// It takes what [`super::TokenServer`] signs, and a session ends with its token.
    Jwt,
    /// It takes tokens for MSK in eu-west-1, whose key has the id `gateway` and the secret `PASSWORD`.
    Iam,
    /// Its sessions last three seconds.
    Kerberos,
}

impl Listener {
    pub fn address(self) -> String {
        let (host, port) = Cluster::secure().bootstrap().split_once(':').unwrap();
        let host =
            if matches!(self, Self::CnOnly | Self::Version1 | Self::Kerberos) { "localhost" } else { host };
        format!("{host}:{}", port.parse::<u16>().unwrap() + self as u16)
    }
}

/// The path of a file that `scripts/lib/kafka-certificates.sh` or `kafka-security.sh` made.
pub fn file(name: &str) -> String {
    static FOLDER: LazyLock<String> = LazyLock::new(|| {
        Cluster::secure();
        String::from_utf8(run(script("kafka").arg("certificates"), &[])).unwrap()
    });
    format!("{}/{name}", FOLDER.trim_end())
}
