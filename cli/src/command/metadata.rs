//! `pollka metadata`.

use std::io::{self, Write};

use anyhow::{Result, bail};
use pollka::{Admin, ErrorCode, ErrorKind, Metadata, TopicInfo};

use crate::command::console::Console;
use crate::command::{args, settings};
use crate::output::{self, Output};

pub fn run(args: &args::Metadata) -> Result<()> {
    let mut admin = Admin::new(settings::config(&args.client)?)?;
    let wanted = args.topic.as_deref().map(|name| [name]);
    let metadata = admin.metadata(wanted.as_ref().map(|names| &names[..]), args.client.timeout_ms)?;
    if args.topic.is_some() {
        metadata.topics.iter().try_for_each(check_topic)?;
    }
    Console::new(&args.client).events(|| admin.next_event());
    output::print(|output| write(output, &metadata))
}

/// Fails if the broker could not describe the topic.
pub fn check_topic(TopicInfo { name, error, .. }: &TopicInfo) -> Result<()> {
    match *error {
        Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => bail!("topic {name}: {}", ErrorKind::UnknownTopic),
        Some(code) => bail!("topic {name}: {code}"),
        None => Ok(()),
    }
}

/// The layout is that of `kcat -L`, which scripts already parse.
fn write(output: &mut Output, metadata: &Metadata) -> io::Result<()> {
    writeln!(output, "Metadata for cluster {}:", metadata.cluster_id)?;
    writeln!(output, " {} brokers:", metadata.brokers.len())?;
    for broker in &metadata.brokers {
        let role = if metadata.controller == Some(broker.id) { " (controller)" } else { "" };
        writeln!(output, "  broker {} at {}{role}", broker.id, broker.address)?;
    }
    writeln!(output, " {} topics:", metadata.topics.len())?;
    for topic in &metadata.topics {
        let (count, problem) = (topic.partitions.len(), problem(" ", topic.error));
        writeln!(output, "  topic \"{}\" with {count} partitions:{problem}", topic.name)?;
        for info in &topic.partitions {
            writeln!(
                output,
                "    partition {}, leader {}, replicas: {}, isrs: {}{}",
                info.partition,
                info.leader.unwrap_or(-1),
                ids(&info.replicas),
                ids(&info.in_sync_replicas),
                self::problem(", ", info.error),
            )?;
        }
    }
    Ok(())
}

fn ids(ids: &[i32]) -> String {
    ids.iter().map(i32::to_string).collect::<Vec<_>>().join(",")
}

fn problem(separator: &str, error: Option<ErrorCode>) -> String {
    error.map(|code| format!("{separator}{code}")).unwrap_or_default()
}
