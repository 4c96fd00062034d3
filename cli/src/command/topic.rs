//! `pollka topic`.

use std::io::Write;
use std::slice;

use anyhow::{Context, Result, bail};
use pollka::{
    Admin, ConfigChange, ConfigEntry, ConfigResource, ConfigSource, ErrorKind, NewTopic, TopicInfo,
};
use serde_json::{Value, json};

use crate::command::args::{Alter, Client, Create, DescribeTopic, Named, Partitioned, Topic};
use crate::command::console::Console;
use crate::command::metadata::write_partitions;
use crate::command::settings;
use crate::command::table::{self, cell};
use crate::output;

pub fn run(command: &Topic) -> Result<()> {
    match command {
        Topic::Create(args) => create(args),
        Topic::Describe(args) => describe(args),
        Topic::Alter(args) => alter(args),
        Topic::Grow(args) => grow(args),
        Topic::Delete(args) => delete(args),
    }
}

fn create(Create { replicas, configs, partitioned }: &Create) -> Result<()> {
    let Named { topic, client } = &partitioned.named;
    let mut admin = settings::admin(client)?;
    let configs: Vec<_> = configs.iter().map(|(name, value)| (&**name, &**value)).collect();
    let mut new = NewTopic::new(topic, partitioned.partitions);
    new.replicas = *replicas;
    new.configs = &configs;
    match admin.create_topic(&new, client.timeout_ms) {
        Err(error) if replicas.is_none() && matches!(error.kind(), ErrorKind::UnsupportedApi(_)) => {
            bail!("{error}: give --replicas COUNT")
        }
        created => created?,
    }
    await_brokers(admin, client, topic, Some(new.partitions))
}

fn grow(Partitioned { partitions, named: Named { topic, client } }: &Partitioned) -> Result<()> {
    let mut admin = settings::admin(client)?;
    admin.grow_topic(topic, *partitions, client.timeout_ms)?;
    await_brokers(admin, client, topic, Some(*partitions))
}

fn delete(Named { topic, client }: &Named) -> Result<()> {
    let mut admin = settings::admin(client)?;
    admin.delete_topic(topic, client.timeout_ms)?;
    await_brokers(admin, client, topic, None)
}

/// Waits until every broker shows so many partitions, or no topic, so that a script's next command does too.
fn await_brokers(mut admin: Admin, client: &Client, topic: &str, partitions: Option<u32>) -> Result<()> {
    let shown = match partitions {
        Some(partitions) => admin.wait_for_topic(topic, partitions, client.timeout_ms),
        None => admin.wait_for_deletion(topic, client.timeout_ms),
    };
    Console::new(client).events(|| admin.next_event());
    shown.context("the change is made, but not every broker shows it yet")
}

fn alter(Alter { configs, deletions, named: Named { topic, client } }: &Alter) -> Result<()> {
    let mut admin = settings::admin(client)?;
    let sets = configs.iter().map(|(name, value)| ConfigChange::Set(name, value));
    let changes: Vec<_> = sets.chain(deletions.iter().map(|name| ConfigChange::Delete(name))).collect();
    let call = admin.submit_alter_configs(&[(ConfigResource::Topic(topic), &changes)], client.timeout_ms);
    admin.wait(call)?.remove(0)?;
    Console::new(client).events(|| admin.next_event());
    Ok(())
}

fn describe(DescribeTopic { all, json, named: Named { topic, client } }: &DescribeTopic) -> Result<()> {
    let mut admin = settings::admin(client)?;
    let info = admin.submit_describe_topics(&[topic], client.timeout_ms);
    let configs = admin.submit_describe_configs(&[ConfigResource::Topic(topic)], client.timeout_ms);
    let info = admin.wait(info)?.remove(0)?;
    let mut configs = admin.wait(configs)?.remove(0)?;
    configs.retain(|config| *all || config.source == ConfigSource::Topic);
    Console::new(client).events(|| admin.next_event());
    output::print(|output| {
        if *json {
            return writeln!(output, "{}", to_json(&info, &configs));
        }
        write_partitions(output, slice::from_ref(&info))?;
        writeln!(output)?;
        let rows = configs
            .iter()
            .map(|config| [config.name.clone(), source(config).into(), cell(config.value.as_ref())]);
        table::write(output, ["CONFIG", "SOURCE", "VALUE"], rows)
    })
}

fn source(config: &ConfigEntry) -> &'static str {
    match config.source {
        ConfigSource::Topic => "topic",
        ConfigSource::Broker => "broker",
        ConfigSource::AllBrokers => "all-brokers",
        ConfigSource::BrokerFile => "broker-file",
        ConfigSource::Default => "default",
        _ => "unknown",
    }
}

fn to_json(info: &TopicInfo, configs: &[ConfigEntry]) -> Value {
    let partitions = info.partitions.iter().map(|info| {
        json!({
            "partition": info.partition,
            "leader": info.leader,
            "replicas": info.replicas,
            "in_sync": info.in_sync_replicas,
        })
    });
    let configs = configs
        .iter()
        .map(|config| json!({ "name": config.name, "value": config.value, "source": source(config) }));
    json!({ "topic": info.name, "partitions": partitions.collect::<Value>(), "configs": configs.collect::<Value>() })
}
