//! The least that any client must do: hash each key, frame or walk the records in reused buffers, checksum
//! them, and cross a blocking socket once. It knows one broker, and has no metadata, idempotence, clock or reports.

mod consume;
mod produce;
mod wire;

use std::net::TcpStream;

use pollka_peers::settings::{Result, mode, required};

fn main() -> Result {
    let socket = TcpStream::connect(required::<String>("BROKERS"))?;
    socket.set_nodelay(true)?;
    let run = match &*mode() {
        "produce" => produce::run,
        "paced" => produce::paced,
        _ => consume::run,
    };
    run(socket, &required::<String>("TOPIC"), required("PARTITIONS"), required("RECORDS"))
}
