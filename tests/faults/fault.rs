//! What goes wrong, and in what order.

use std::thread::sleep;
use std::time::Duration;

use self::Fault::*;
use crate::support::{Link, Proxy, Topic};

/// Longer than the brokers' session and the clients' timeout, so that both give up.
const OUTAGE: Duration = Duration::from_secs(6);

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    /// kill -9, and a start once the others have taken over.
    Kill(i32),
    /// SIGSTOP, then SIGCONT.
    Freeze(i32),
    /// One step of a rolling restart.
    Restart(i32),
    /// Connections close, again and again, with requests on their way.
    Cut,
    Delay,
    /// Batches are stored and never acknowledged.
    LoseReplies,
    BlackHole,
}

pub fn short() -> Vec<Fault> {
    vec![Cut, Kill(1), LoseReplies, Freeze(2), BlackHole]
}

/// 21 faults of brokers, and 8 of links.
pub fn long() -> Vec<Fault> {
    let links = [Cut, Delay, LoseReplies, BlackHole];
    let (kills, freezes, rolling) = ([1, 2, 3].map(Kill), [1, 2, 3].map(Freeze), [1, 2, 3].map(Restart));
    [&links[..], &kills, &freezes, &rolling, &freezes, &links, &kills, &freezes, &rolling].concat()
}

impl Fault {
    /// Returns once the cluster is whole again, so that the next fault never takes a second replica.
    pub fn inflict(self, topic: &Topic, proxy: &Proxy) {
        let cluster = topic.cluster();
        let spell = |link| {
            proxy.set(link);
            sleep(OUTAGE);
            proxy.set(Link::Clear);
        };
        match self {
            Kill(broker) => {
                cluster.kill_broker(broker);
                sleep(OUTAGE / 2);
                cluster.restart_broker(broker);
            }
            Freeze(broker) => cluster.freeze_broker(broker, OUTAGE),
            Restart(broker) => {
                cluster.stop_broker(broker);
                cluster.restart_broker(broker);
            }
            Cut => {
                proxy.set(Link::Slow(Duration::from_millis(10)));
                for _ in 0..8 {
                    sleep(Duration::from_millis(400));
                    proxy.cut();
                }
                proxy.set(Link::Clear);
            }
            Delay => spell(Link::Slow(Duration::from_millis(700))),
            LoseReplies => spell(Link::OneWay),
            BlackHole => spell(Link::BlackHole),
        }
        topic.await_replicas();
    }
}
