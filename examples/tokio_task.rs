//! A consumer as a Tokio task, which hands the batches of partition 0 to another over a channel.
//!
//! `cargo run --example tokio_task -- BROKERS TOPIC`

use std::time::Duration;

use pollka::{Batch, Config, Consumer, Offset};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::mpsc;
use tokio::{runtime, task, time};

type Error = Box<dyn std::error::Error + Send + Sync>;

fn main() -> Result<(), Error> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic] = &args[..] else { return Err("usage: tokio_task BROKERS TOPIC".into()) };
    let mut consumer = Consumer::new(Config::new(brokers))?;
    consumer.assign(topic, 0, Offset::Beginning)?;

    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        // The budget bounds this channel: no more is fetched while its batches fill the memory.
        let (sender, mut batches) = mpsc::unbounded_channel();
        let reader = task::spawn(read(consumer, sender));
        while let Some(batch) = batches.recv().await {
            for record in &batch {
                println!("{}: {}", record.offset, String::from_utf8_lossy(record.value.unwrap_or_default()));
            }
        }
        reader.await?
    })
}

async fn read(mut consumer: Consumer, batches: mpsc::UnboundedSender<Batch>) -> Result<(), Error> {
    let fd = consumer.watch().fd.try_clone_to_owned()?;
    // SAFETY: an `OwnedFd` keeps its one descriptor open for as long as it lives.
    #[allow(unsafe_code)]
    let fd =
        unsafe { AsyncFd::register_with_interest(fd, Interest::READABLE) }.map_err(std::io::Error::from)?;
    loop {
        // With a timeout of 0 this never blocks the runtime.
        if let Some(batch) = consumer.poll(0)? {
            batches.send(batch)?;
        }
        match consumer.watch().timeout_ms.unwrap_or(u32::MAX) {
            0 => task::yield_now().await,
            wait_ms => {
                if let Ok(ready) = time::timeout(Duration::from_millis(wait_ms.into()), fd.readable()).await {
                    // Cleared before the poll, so that whatever arrives after it sets it again.
                    ready?.clear_ready();
                }
            }
        }
    }
}
