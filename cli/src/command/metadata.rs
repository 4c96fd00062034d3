//! `pollka metadata`.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use pollka::{ErrorCode, Metadata, PartitionInfo, TopicInfo};
use serde_json::{Value, json};

use crate::command::console::Console;
use crate::command::startup::check_topic;
use crate::command::table::{self, cell, printable};
use crate::command::{args, settings};
use crate::output::{self, Output};

const HEALTHY: &str = "ok";

pub fn run(args: &args::Metadata) -> Result<()> {
    let mut admin = settings::admin(&args.client)?;
    let wanted = args.topic.as_deref().map(|name| [name]);
    let metadata = admin.metadata(wanted.as_ref().map(|names| &names[..]), args.client.timeout_ms)?;
    if args.topic.is_some() {
        metadata.topics.iter().try_for_each(check_topic)?;
    }
    Console::new(&args.client).events(|| admin.next_event());
    output::print(|output| {
        if args.json {
            return writeln!(output, "{}", to_json(&metadata));
        }
        write_brokers(output, &metadata)?;
        match args.topic {
            Some(_) => write_partitions(output, &metadata.topics),
            None => write_topics(output, &metadata),
        }
    })
}

fn write_brokers(output: &mut Output, metadata: &Metadata) -> io::Result<()> {
    writeln!(output, "cluster: {}\n", printable(&cell(Some(&metadata.cluster_id))))?;
    let rows = metadata.brokers.iter().map(|broker| {
        let partitions = metadata.topics.iter().flat_map(|topic| &topic.partitions);
        let leads = partitions.filter(|info| info.leader == Some(broker.id)).count();
        [broker.id.to_string(), broker.address.to_string(), leads.to_string()]
    });
    table::write(output, ["BROKER", "ADDRESS", "LEADS"], rows)?;
    writeln!(output)
}

fn write_topics(output: &mut Output, metadata: &Metadata) -> io::Result<()> {
    let rows = metadata.topics.iter().map(|TopicInfo { name, error, partitions, .. }| {
        let mut counts = BTreeMap::<_, usize>::new();
        partitions.iter().filter_map(problem).for_each(|problem| *counts.entry(problem).or_default() += 1);
        let counts = counts.iter().map(|(problem, count)| format!("{count} {problem}"));
        let problems: Vec<_> = error.map(|code| code.to_string()).into_iter().chain(counts).collect();
        let state = if problems.is_empty() { HEALTHY.into() } else { problems.join(", ") };
        let replicas = partitions.iter().map(|info| info.replicas.len()).min();
        [name.clone(), partitions.len().to_string(), cell(replicas), state]
    });
    table::write(output, ["TOPIC", "PARTITIONS", "REPLICAS", "STATE"], rows)
}

pub fn write_partitions(output: &mut Output, topics: &[TopicInfo]) -> io::Result<()> {
    let ids = |ids: &[i32]| cell(Some(ids.iter().map(i32::to_string).collect::<Vec<_>>().join(",")));
    let rows = topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(move |info| {
            let (number, state) = (info.partition.to_string(), problem(info).unwrap_or(HEALTHY.into()));
            let (replicas, in_sync) = (ids(&info.replicas), ids(&info.in_sync_replicas));
            [topic.name.clone(), number, cell(info.leader), replicas, in_sync, state]
        })
    });
    table::write(output, ["TOPIC", "PARTITION", "LEADER", "REPLICAS", "IN-SYNC", "STATE"], rows)
}

fn problem(info: &PartitionInfo) -> Option<String> {
    match info.leader {
        None => Some("offline".into()),
        Some(_) if info.in_sync_replicas.len() < info.replicas.len() => Some("under-replicated".into()),
        Some(_) => info.error.map(|code| code.to_string()),
    }
}

/// The names are those of `kcat -L -J`, so that filters written for it carry over.
fn to_json(metadata: &Metadata) -> Value {
    let ids = |ids: &[i32]| ids.iter().map(|id| json!({ "id": id })).collect::<Value>();
    let with_error = |mut object: Value, error: Option<ErrorCode>| {
        if let Some(code) = error {
            object["error"] = code.to_string().into();
        }
        object
    };
    let partition = |info: &PartitionInfo| {
        let object = json!({
            "partition": info.partition,
            "leader": info.leader.unwrap_or(-1),
            "replicas": ids(&info.replicas),
            "isrs": ids(&info.in_sync_replicas),
        });
        with_error(object, info.error)
    };
    let topics = metadata.topics.iter().map(|topic| {
        let partitions: Value = topic.partitions.iter().map(partition).collect();
        with_error(json!({ "topic": topic.name, "partitions": partitions }), topic.error)
    });
    let brokers = metadata.brokers.iter().map(|one| json!({ "id": one.id, "name": one.address.to_string() }));
    json!({
        "clusterid": metadata.cluster_id,
        "controllerid": metadata.controller.unwrap_or(-1),
        "brokers": brokers.collect::<Value>(),
        "topics": topics.collect::<Value>(),
    })
}
