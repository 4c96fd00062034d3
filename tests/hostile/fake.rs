//! The scripted broker on a loopback port, with one lie to tell.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use crate::harness::broker::{Broker, Edit, Records, Session};

#[derive(Default)]
pub struct Script {
    /// What the first fetch gets.
    pub records: Vec<u8>,
    /// The API whose replies are changed, and how.
    pub lie: Option<(i16, Vec<Edit>)>,
    /// If this is not 0, those replies claim to be 2 GiB long, and break off after this many zeros.
    pub padding_bytes: usize,
    /// Added to the port that it advertises.
    pub port_shift: i32,
}

/// Serves until the process ends, and returns the port.
pub fn start(script: Script) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, script) = (listener.local_addr().unwrap().port(), Arc::new(script));
    thread::spawn(move || {
        for stream in listener.incoming() {
            let script = script.clone();
            thread::spawn(move || serve(stream?, port, &script));
        }
    });
    port
}

fn serve(mut stream: TcpStream, port: u16, script: &Script) -> io::Result<()> {
    let records = Records::Given(script.records.clone());
    let mut broker =
        Broker { nodes: 1, port: i32::from(port) + script.port_shift, records, ..Broker::default() };
    let mut session = Session::default();
    loop {
        let mut len = [0; 4];
        stream.read_exact(&mut len)?;
        let mut request = vec![0; u32::from_be_bytes(len) as usize];
        stream.read_exact(&mut request)?;
        let lie = script.lie.as_ref().filter(|(key, _)| request.starts_with(&key.to_be_bytes()));
        let mut frame = broker.answer(&request, &mut session, lie.map_or(&[], |(_, edits)| edits));
        if lie.is_some() && script.padding_bytes > 0 {
            frame[..4].copy_from_slice(&i32::MAX.to_be_bytes());
            stream.write_all(&frame)?;
            let zeros = vec![0; 1 << 20];
            return (0..script.padding_bytes >> 20).try_for_each(|_| stream.write_all(&zeros));
        }
        stream.write_all(&frame)?;
    }
}
