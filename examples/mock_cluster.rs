//! Three simulated brokers on loopback, for trying the other examples, or any client, without Kafka.
//!
//! `cargo run --features mock --example mock_cluster`
//!
//! It prints its bootstrap list and serves until it is stopped. A topic is created when a producer
//! first asks for it, and records are kept in memory.

use std::{io, thread};

use pollka::mock::{Cluster, Server};

fn main() -> io::Result<()> {
    let mut cluster = Cluster::new(3);
    cluster.options.auto_create_partitions = Some(3);
    let server = Server::start(cluster)?;
    println!("{}", server.bootstrap());
    loop {
        thread::park();
    }
}
