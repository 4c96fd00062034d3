//! TLS inside the loop: no stall, no spin and no signal.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use pollka::{Batch, Consumer, Watch};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::clients::{self, HOUR_MS, Sender, until};
use crate::data::assert_same;
use crate::front::Front;
use crate::setup::*;
use crate::support::secure::Listener;
use crate::support::{Link, Proxy};

/// Sleeps as an outer loop would. False if the client asked for no turn within `limit_ms`.
fn sleep(watch: Watch<'_>, limit_ms: u32) -> bool {
    let wait_ms = watch.timeout_ms.unwrap_or(limit_ms).min(limit_ms);
    let timeout = Timespec::try_from(Duration::from_millis(wait_ms.into())).unwrap();
    poll(&mut [PollFd::new(&watch.fd, PollFlags::IN)], Some(&timeout)).unwrap() > 0 || wait_ms < limit_ms
}

/// The next batch, with a turn only when the consumer asks for one. `None` if it asks for none.
fn next_batch(consumer: &mut Consumer, limit_ms: u32, turns: &mut usize, max_turns: usize) -> Option<Batch> {
    while sleep(consumer.watch(), limit_ms) {
        *turns += 1;
        assert!(*turns < max_turns, "the consumer spins");
        if let Some(batch) = consumer.poll(0).unwrap() {
            return Some(batch);
        }
    }
    None
}

#[test]
fn tls_records_that_come_a_few_bytes_at_a_time_cost_a_turn_each_at_most() {
    on_both(|| {
        let (topic, front) = (topic(), Front::in_pieces("broker", 7));
        let stored = clients::write(front.config("127.0.0.1"), &topic, &numbered(10, 1_000));
        let mut consumer = clients::consumer(front.config("127.0.0.1").socket_timeout_ms(HOUR_MS), &topic);
        let (before, mut turns) = (front.seen.pieces.load(Ordering::SeqCst), 0);
        let batch = next_batch(&mut consumer, 20_000, &mut turns, usize::MAX).expect("the consumer stalled");
        assert_same(&clients::messages(&batch), &stored);
        let pieces = front.seen.pieces.load(Ordering::SeqCst) - before;
        assert!(pieces > 1_400 && turns <= pieces + 50, "{turns} turns for {pieces} pieces");
    });
}

#[test]
fn plaintext_that_had_no_room_is_delivered_once_batches_are_released() {
    on_both(|| {
        let topic = topic();
        let stored = clients::write(
            with(tls(Listener::Tls), &[("batch.size", "5000")]),
            &topic,
            &numbered(600, 1_000),
        );
        let mut consumer =
            clients::consumer(tls(Listener::Tls).memory(128 << 10).socket_timeout_ms(HOUR_MS), &topic);
        let (mut found, mut turns, mut rounds) = (Vec::new(), 0, 0);
        while found.len() < stored.len() {
            // Holding every batch fills the budget, and the consumer must then fall quiet.
            let mut held =
                vec![next_batch(&mut consumer, 20_000, &mut turns, 3_000).expect("the consumer stalled")];
            held.extend(std::iter::from_fn(|| next_batch(&mut consumer, 300, &mut turns, 3_000)));
            found.extend(held.iter().flat_map(clients::messages));
            rounds += 1;
        }
        assert_same(&found, &stored);
        assert!(rounds >= 5 && consumer.stats().connects <= 3, "{rounds} rounds, {:?}", consumer.stats());
    });
}

/// A producer with half a request written, to a peer that has stopped reading.
fn blocked_sender(config: pollka::Config, topic: &crate::support::Topic, proxy: &Proxy) -> Sender {
    let config = config.memory(16 << 20).socket_send_buffer_bytes(16 << 10).linger_ms(0);
    let mut sender = Sender::new(config.resolver(proxy.resolver()), topic.name());
    sender.send(&numbered(1, 10));
    sender.finish();
    proxy.set(Link::Stalled);
    sender.send(&numbered(8, 900_000));
    let mut turns = 0;
    until("the socket to fill", || {
        sender.poll(0);
        turns += 1;
        (!sleep(sender.producer.watch(), 300)).then_some(())
    });
    assert!(turns < 1_000 && sender.producer.stats().bytes_sent < 4 * 900_000, "{turns} turns");
    sender
}

#[test]
fn a_producer_sleeps_on_a_full_socket_and_goes_on_when_it_drains() {
    on_both(|| {
        let (topic, proxy) = (topic(), Proxy::default());
        let mut sender = blocked_sender(tls(Listener::Tls), &topic, &proxy);
        let connects = sender.producer.stats().connects;
        proxy.set(Link::Clear);
        assert_eq!((sender.finish().len(), sender.producer.stats().connects), (9, connects));
    });
}

#[test]
fn a_flush_without_acknowledgements_leaves_nothing_inside_tls() {
    on_both(|| {
        let topic = topic();
        let config = with(tls(Listener::Tls), &[("acks", "0")]).socket_send_buffer_bytes(16 << 10);
        let mut sender = Sender::connected(config, &topic);
        sender.send(&numbered(5, 100_000));
        sender.finish();
        until("every record, with no further poll", || (topic.watermarks(0).1 == 5).then_some(()));
    });
}

/// Rust ignores SIGPIPE and a C host does not, so the test runs itself again in a process of its own.
#[test]
#[allow(unsafe_code, reason = "std cannot restore a signal's default")]
fn a_peer_that_closes_mid_write_raises_no_sigpipe() {
    if !in_own_process(&[]) {
        return;
    }
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    for config in [tls(Listener::Tls), on_openssl(|| tls(Listener::Tls)), at(Listener::Plain, &[])] {
        let (topic, proxy) = (topic(), Proxy::default());
        let mut sender = blocked_sender(config, &topic, &proxy);
        // An end of stream and then a reset make the next write fail with EPIPE.
        assert!(proxy.cut() > 0);
        proxy.set(Link::Clear);
        thread::sleep(Duration::from_millis(500));
        assert_eq!(sender.finish().len(), 9);
    }
}
