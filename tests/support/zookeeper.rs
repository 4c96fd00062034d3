//! The ZooKeeper of [`Cluster::old`](super::Cluster::old), through its own shell.

use std::collections::BTreeSet;

use super::process::{run, script};

pub const ADDRESS: &str = "127.0.0.1:19300";

/// Creates nodes, given as paths and data without spaces, and the folders above them.
pub fn create(nodes: &[(String, String)]) {
    let folders: BTreeSet<&str> = nodes
        .iter()
        .flat_map(|(path, _)| path.match_indices('/').skip(1).map(|(at, _)| &path[..at]))
        .collect();
    let folders = folders.iter().map(|folder| format!("create {folder}\n"));
    let nodes = nodes.iter().map(|(path, data)| format!("create {path} {data}\n"));
    let commands: String = folders.chain(nodes).collect();
    run(script("kafka").args(["zookeeper", "old"]), commands.as_bytes());
}
