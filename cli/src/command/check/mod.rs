//! `pollka check`.

mod probe;

use std::fmt::Display;
use std::io::Write;
use std::thread;

use anyhow::{Result, anyhow};
use pollka::{Address, Admin, BrokerInfo, Config, Metadata};

use self::probe::{Failure, Probe, Step, Timeout};
use crate::command::args::Client;
use crate::command::settings;
use crate::command::table::printable;
use crate::{output, properties};

/// How many addresses are tried at once. Each takes threads and a few descriptors.
const AT_ONCE: usize = 64;

pub fn run(client: &Client) -> Result<()> {
    let config = settings::config(client)?;
    // Bad settings are no address's fault.
    Admin::new(config.clone())?;
    let mut check = Check {
        config,
        timeout: Timeout { duration: client.timeout(), is_for_silence: !client.has_own_timeout() },
        is_quiet: client.quiet,
        failure: None,
        printed: Ok(()),
    };
    if let Some(cluster) = check.bootstrap()? {
        check.advertised(&cluster);
    }
    // A reader that has left must not turn a failure into a success.
    check.failure.map_or(check.printed, |failure| Err(anyhow!(printable(&failure))))
}

struct Check {
    config: Config,
    timeout: Timeout,
    is_quiet: bool,
    /// The first one.
    failure: Option<String>,
    printed: Result<()>,
}

impl Check {
    /// Shows every step to each address that the user gave, and returns the first answer.
    fn bootstrap(&mut self) -> Result<Option<Metadata>> {
        let list = properties::value(&self.config, "bootstrap.servers");
        let items = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty());
        let addresses = items.map(|item| item.split_once("://").map_or(item, |(_, rest)| rest).parse());
        let addresses: Vec<Address> = addresses.collect::<Result<_, _>>()?;
        let mut cluster = None;
        for (address, Probe { passed, outcome }) in addresses.iter().zip(self.probe(&addresses)) {
            self.print(format!("bootstrap address {address}"));
            for (step, found) in passed {
                match found {
                    Some(found) => self.row(step, "ok", &found),
                    None => self.row(step, "-", "not used"),
                }
            }
            match outcome.and_then(|answer| in_cluster(answer, cluster.as_ref())) {
                Ok(answer) => {
                    let (id, count) = (&answer.cluster_id, answer.brokers.len());
                    let plural = if count == 1 { "" } else { "s" };
                    self.row(Step::Metadata, "ok", &format!("cluster {id} has {count} broker{plural}"));
                    cluster.get_or_insert(answer);
                }
                Err(Failure { step, cause }) => {
                    self.row(step, "FAILED", &cause);
                    self.failure.get_or_insert(format!("{step} failed at {address}: {cause}"));
                }
            }
        }
        Ok(cluster)
    }

    /// Clients go on to these addresses, whichever they began with.
    fn advertised(&mut self, cluster: &Metadata) {
        self.print("advertised addresses".into());
        let addresses: Vec<_> = cluster.brokers.iter().map(|broker| broker.address.clone()).collect();
        for (broker, probe) in cluster.brokers.iter().zip(self.probe(&addresses)) {
            let BrokerInfo { id, address, .. } = broker;
            let name = format!("broker {id}");
            let outcome = probe.outcome.and_then(|answer| in_cluster(answer, Some(cluster)));
            let twin = cluster.brokers.iter().find(|other| other.address == *address && other.id != *id);
            let problem = match (outcome, twin) {
                (Err(Failure { step, cause }), _) => format!("{step} failed: {cause}"),
                (Ok(_), Some(twin)) => format!("broker {} advertises it too", twin.id),
                (Ok(_), None) => {
                    self.row(name, "ok", &address.to_string());
                    continue;
                }
            };
            self.row(&name, "FAILED", &format!("{address}: {problem}"));
            self.failure.get_or_insert(format!(
                "advertised address {address} of {name}: {problem}; \
                 if the address is wrong, correct that broker's advertised.listeners"
            ));
        }
    }

    fn probe(&self, addresses: &[Address]) -> Vec<Probe> {
        let (config, timeout) = (&self.config, self.timeout);
        let side_by_side = |addresses: &[Address]| {
            thread::scope(|scope| {
                let start = |address| scope.spawn(move || Probe::run(config, address, timeout));
                let threads: Vec<_> = addresses.iter().map(start).collect();
                threads.into_iter().map(|thread| thread.join().expect("a probe panicked")).collect::<Vec<_>>()
            })
        };
        addresses.chunks(AT_ONCE).flat_map(side_by_side).collect()
    }

    fn row(&mut self, name: impl Display, verdict: &str, text: &str) {
        self.print(format!("  {name:10} {verdict:7} {text}"));
    }

    fn print(&mut self, line: String) {
        if !self.is_quiet && self.printed.is_ok() {
            self.printed = output::print(|output| writeln!(output, "{}", printable(&line)));
        }
    }
}

/// An address such as `localhost:9092` may lead to a healthy broker of some other cluster.
fn in_cluster(answer: Metadata, cluster: Option<&Metadata>) -> Result<Metadata, Failure> {
    match cluster.filter(|cluster| cluster.cluster_id != answer.cluster_id) {
        None => Ok(answer),
        Some(Metadata { cluster_id, .. }) => Err(Failure {
            step: Step::Metadata,
            cause: format!("it is in cluster {}, not {cluster_id}: check the address", answer.cluster_id),
        }),
    }
}
