//! The input as lines of `name=value`, then both clients made from them and put to work.

use pollka::{Address, Config, Error, ErrorKind, Offset, Scope};

use super::super::broker::Broker;
use super::super::host::{App, Host};
use super::super::reader::Reader;
use super::super::writer::Writer;
use super::base_config;

const BUDGET: &str = "memory.budget.bytes";
/// Larger budgets only take longer.
const MAX_BUDGET_BYTES: usize = 16 << 20;

pub fn run(input: &[u8]) -> usize {
    let mut config = base_config(1 << 20);
    for line in String::from_utf8_lossy(input).lines() {
        let (name, value) = line.split_once('=').unwrap_or(("bootstrap.servers", line));
        set(&mut config, name, value);
        if let Ok(address) = value.parse::<Address>() {
            assert_eq!(address.to_string().parse(), Ok(address));
        }
    }
    let budget_bytes: usize = config.get(BUDGET).unwrap().unwrap().parse().unwrap();
    let config = config.memory(budget_bytes.min(MAX_BUDGET_BYTES)).lazy_memory(true);
    work(&config, Writer::new).min(work(&config, |config| Reader::new(config, 2, Offset::Beginning)))
}

/// A value that is taken reads back as one that means the same. One that is refused changes nothing.
fn set(config: &mut Config, name: &str, value: &str) {
    let before = format!("{config:?}");
    if config.set(name, value).is_err() {
        assert_eq!(format!("{config:?}"), before);
    } else if let Ok(Some(shown)) = config.get(name) {
        assert_eq!(config.set(name, &shown).unwrap().get(name), Ok(Some(shown)));
    }
}

fn work<A: App>(config: &Config, make: impl Fn(&Config) -> Result<A, Error>) -> usize {
    let mut app = match make(config).map_err(|error| error.kind()) {
        Ok(app) => app,
        Err(ErrorKind::BudgetTooSmall { needed_bytes }) if needed_bytes <= MAX_BUDGET_BYTES => {
            match make(&config.clone().memory(needed_bytes)).map_err(|error| error.kind()) {
                Ok(app) => app,
                // Another setting can be wrong as well.
                Err(ErrorKind::InvalidSetting | ErrorKind::TableFull { .. }) => return 0,
                Err(kind) => panic!("the budget that was asked for was refused: {kind}"),
            }
        }
        Err(_) => return 0,
    };
    let (mut host, mut broker) = (Host::new(&mut app), Broker::default());
    (0..8).for_each(|_| host.serve(&mut broker));
    host.finish()
}

pub fn seeds() -> Vec<Vec<u8>> {
    // The core, in plain text, refuses these even at their defaults.
    let is_usable = |scope| {
        !matches!(
            scope,
            Scope::Tls
                | Scope::Sasl
                | Scope::OAuth
                | Scope::Oidc
                | Scope::Aws
                | Scope::Kerberos
                | Scope::Spool
        )
    };
    let defaults =
        Config::properties().iter().filter(|property| is_usable(property.scope())).filter_map(|property| {
            let value = property.default().filter(|value| !value.is_empty())?;
            let names = [property.name()].into_iter().chain(property.aliases().iter().copied());
            Some(names.map(|name| format!("{name}={value}\n")).collect())
        });
    let others = [
        "bootstrap.servers=localhost:9092, [::1]:9093 PLAINTEXT://127.0.0.1\nclient.id=gateway",
        "memory.budget.bytes=1\nmemory.max.brokers=2\nmemory.max.topics=2\nmemory.max.partitions=6",
        "acks=0\nenable.idempotence=false\nmessage.max.bytes=128\npartitioner=fnv1a",
        "allow.auto.create.topics=t\ntopic.metadata.propagation.max.ms=1\nauto.offset.reset=earliest",
        "fetch.wait.max.ms=10\nfetch.max.bytes=1\nmax.partition.fetch.bytes=1\n Linger.MS = 0",
    ];
    let codecs = ["gzip", "snappy", "lz4", "zstd"]
        .map(|codec| format!("compression.type={codec}\ncompression.level=2"));
    defaults.chain(others.map(String::from)).chain(codecs).map(String::into_bytes).collect()
}
