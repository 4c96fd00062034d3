//! A PHP work queue with three workers, as the calls that it makes.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::compiler::compile_for_debian;
use crate::library::Library;
use crate::running::{Running, sorted_lines, wait_until};
use crate::support::{Cluster, Group};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| compile_for_debian("php_queue"));

/// What each worker was given of `count` messages, which have been checked to come once each.
fn share_out(count: usize, setting: &[&str]) -> [String; 3] {
    let topic = Cluster::auto().topic("php-queue", 3);
    let group = Group::of(&topic);
    let start = |mode, last: &str, setting: &[&str]| {
        let arguments = [mode, topic.cluster().bootstrap(), topic.name(), last];
        Running::start(Library::Pollka.command(&*PROGRAM).args(arguments).args(setting))
    };
    let mut workers = [(); 3].map(|()| start("work", &group.id, &[]));
    wait_until("each has a partition", || workers.iter().all(|w| w.errors().ends_with("reading 1 of 1\n")));
    start("send", &count.to_string(), setting).succeed();
    wait_until("all is acknowledged", || {
        (0..3).map(|p| group.committed(p).max(0)).sum::<i64>() >= count as i64
    });

    let shares = workers.each_mut().map(Running::stop);
    let sent: String = (0..count).map(|number| format!("hello world!{number}\n")).collect();
    assert_eq!(sorted_lines(&shares.concat()), sorted_lines(&sent));
    assert_eq!((0..3).map(|partition| topic.watermarks(partition).1).sum::<i64>(), count as i64);
    shares
}

#[test]
fn six_messages_are_delivered_once_each() {
    share_out(6, &[]);
}

#[test]
fn without_stickiness_messages_reach_every_worker() {
    let shares = share_out(300, &["sticky.partitioning.linger.ms", "0"]);
    assert!(shares.iter().all(|share| !share.is_empty()));
}
