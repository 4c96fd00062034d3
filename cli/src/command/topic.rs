//! `pollka topic`.

use anyhow::{Context, Result, bail};
use pollka::{ErrorKind, NewTopic};

use crate::command::args::{Create, Named, Partitioned, Topic};
use crate::command::console::Console;
use crate::command::settings;

pub fn run(command: &Topic) -> Result<()> {
    let (Topic::Create(Create { partitioned: Partitioned { named, .. }, .. })
    | Topic::Grow(Partitioned { named, .. })
    | Topic::Delete(named)) = command;
    let Named { topic, client } = named;
    let (mut admin, timeout_ms) = (settings::admin(client)?, client.timeout_ms);
    // Each waits for every broker, so that the next command of a script finds the change.
    let spread = match command {
        Topic::Create(Create { replicas, configs, partitioned }) => {
            let configs: Vec<_> = configs.iter().map(|(name, value)| (&**name, &**value)).collect();
            let mut new = NewTopic::new(topic, partitioned.partitions);
            new.replicas = *replicas;
            new.configs = &configs;
            match admin.create_topic(&new, timeout_ms) {
                Err(error) if replicas.is_none() && matches!(error.kind(), ErrorKind::UnsupportedApi(_)) => {
                    bail!("{error}: give --replicas COUNT")
                }
                created => created?,
            }
            admin.wait_for_topic(topic, new.partitions, timeout_ms)
        }
        Topic::Grow(Partitioned { partitions, .. }) => {
            admin.grow_topic(topic, *partitions, timeout_ms)?;
            admin.wait_for_topic(topic, *partitions, timeout_ms)
        }
        Topic::Delete(_) => {
            admin.delete_topic(topic, timeout_ms)?;
            admin.wait_for_deletion(topic, timeout_ms)
        }
    };
    Console::new(client).events(|| admin.next_event());
    spread.context("the change is made, but not every broker shows it yet")
}
