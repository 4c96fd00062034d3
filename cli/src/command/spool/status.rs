//! `pollka spool status`.

use std::io::Write;

use anyhow::Result;
use pollka::{SpoolStatus, SpoolTopic};
use serde_json::{Value, json};

use crate::command::{args, settings, table};
use crate::output;

pub fn run(args: &args::SpoolStatus) -> Result<()> {
    let directory = super::directory(&settings::offline_config(&args.client)?)?;
    let (status, topics) = (SpoolStatus::read(&directory)?, SpoolStatus::read_topics(&directory)?);
    output::print(|output| {
        if args.json {
            return writeln!(output, "{}", to_json(&status, &topics));
        }
        writeln!(output, "waiting records: {}", status.waiting_records)?;
        writeln!(output, "waiting bytes: {}", status.waiting_bytes)?;
        writeln!(output, "dropped records: {}", status.dropped_records)?;
        writeln!(output, "lost records: {}", status.lost_records)?;
        writeln!(output, "refused records: {}", status.refused_records)?;
        if topics.is_empty() {
            return Ok(());
        }
        writeln!(output)?;
        let rows = topics.iter().map(|topic| {
            [
                topic.name.clone(),
                topic.waiting_records.to_string(),
                topic.waiting_bytes.to_string(),
                table::cell(topic.oldest_age_ms.map(age)),
                table::cell(topic.obstacle.as_ref()),
            ]
        });
        table::write(output, ["TOPIC", "RECORDS", "BYTES", "AGE", "OBSTACLE"], rows)
    })
}

/// In its two largest units, as `-o` takes it.
fn age(ms: u64) -> String {
    match ms / 1000 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m{}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{}m", seconds / 3_600, seconds / 60 % 60),
        seconds => format!("{}d{}h", seconds / 86_400, seconds / 3_600 % 24),
    }
}

fn to_json(status: &SpoolStatus, topics: &[SpoolTopic]) -> Value {
    let topics = topics.iter().map(|topic| {
        json!({
            "topic": topic.name,
            "waiting_records": topic.waiting_records,
            "waiting_bytes": topic.waiting_bytes,
            "oldest_age_ms": topic.oldest_age_ms,
            "obstacle": topic.obstacle,
        })
    });
    json!({
        "waiting_records": status.waiting_records,
        "waiting_bytes": status.waiting_bytes,
        "refused_records": status.refused_records,
        "refused_bytes": status.refused_bytes,
        "dropped_records": status.dropped_records,
        "lost_records": status.lost_records,
        "topics": Vec::from_iter(topics),
    })
}
