//! pollka without `std`, against the real Kafka that `scripts/cross` names.

#[path = "../src/sockets.rs"]
mod sockets;

use std::time::Duration;

use pollka::core::{Consumer, Instant};
use pollka::{Config, GroupProtocol};

use self::sockets::Sockets;

#[test]
fn two_boards_with_one_seed_share_the_partitions() {
    let (brokers, topic) = (std::env::var("POLLKA_BROKERS").unwrap(), std::env::var("POLLKA_TOPIC").unwrap());
    for protocol in [GroupProtocol::Classic, GroupProtocol::Consumer] {
        let config =
            Config::new(&brokers).group_id(&format!("{topic}-{protocol:?}")).group_protocol(protocol);
        let mut boards = [(); 2].map(|()| {
            let mut consumer = Consumer::new(&config, 7).unwrap();
            consumer.subscribe(&[&topic]).unwrap();
            (Sockets::new(consumer.plan().sockets()), consumer)
        });
        let started = std::time::Instant::now();
        loop {
            let held = boards.each_mut().map(|(sockets, consumer)| {
                consumer.drive(sockets, Instant::from_millis(started.elapsed().as_millis() as u64));
                consumer.next_batch().unwrap();
                consumer.assignment().map(|(_, partition)| partition).collect::<Vec<_>>()
            });
            if held == [[0], [1]] || held == [[1], [0]] {
                break;
            }
            assert!(started.elapsed() < Duration::from_secs(60), "{protocol:?}: {held:?}");
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

#[test]
fn a_share_group_refuses_a_seed_that_may_be_shared() {
    let config = Config::new("broker:9092").group_id("group").group_protocol(GroupProtocol::Share);
    assert!(Consumer::new(&config, 7).err().unwrap().to_string().contains("Config::crypto"));
}
