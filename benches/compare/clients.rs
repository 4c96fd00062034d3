//! The programs in benches/peers, where `scripts/bench` has built them.

use std::path::PathBuf;
use std::process::Command;

use crate::support;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Client {
    Pollka,
    /// pollka in a budget of 2 MiB.
    Small,
    /// pollka with a spool.
    Spooled,
    Floor,
    Barnabas,
    FranzGo,
    Krafka,
    Librdkafka,
    Java,
    /// librdkafka's program, on pollka's stand-in for it.
    StandIn,
}

fn folder() -> PathBuf {
    support::repo_root().join("target/peers")
}

impl Client {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pollka => "pollka",
            Self::Small => "in 2 MiB",
            Self::Spooled => "spool",
            Self::Floor => "floor",
            Self::Barnabas => "barnabas",
            Self::FranzGo => "franz-go",
            Self::Krafka => "krafka",
            Self::Librdkafka => "librdkafka",
            Self::Java => "Java",
            Self::StandIn => "stand-in",
        }
    }

    /// Whether it is another project's client.
    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Pollka | Self::Small | Self::Spooled | Self::Floor | Self::StandIn)
    }

    fn program(self) -> PathBuf {
        match self {
            Self::Java => "java".into(),
            Self::Small | Self::Spooled => Self::Pollka.program(),
            Self::StandIn => Self::Librdkafka.program(),
            _ => folder().join(self.name()),
        }
    }

    pub fn command(self) -> Command {
        let (mut command, folder) = (Command::new(self.program()), folder());
        match self {
            Self::Java => command.arg(format!("@{}", folder.join("java-arguments").display())),
            Self::Small => command.env("BUDGET", (2 << 20).to_string()),
            Self::StandIn => command.env("LD_LIBRARY_PATH", folder.join("stand-in/lib")),
            _ => command.env_remove("LD_LIBRARY_PATH"),
        };
        command
    }
}
