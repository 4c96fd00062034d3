//! Sizes, waits and readings that all of these tests use.

use std::time::{Duration, Instant};
use std::{env, thread};

use pollka::{Admin, Config, Producer};

use crate::support::{Group, Message, Topic, TransactionalId, java};

/// Long enough for a broker to start on a busy machine.
pub const PATIENCE_MS: u32 = 180_000;

/// `full` under `scripts/exactly-once`.
pub fn size<T>(short: T, full: T) -> T {
    if env::var_os("POLLKA_SOAK").is_some() { full } else { short }
}

#[track_caller]
pub fn eventually(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed().as_millis() < (size(1, 5) * PATIENCE_MS).into(),
            "timed out waiting until {what}"
        );
        thread::sleep(Duration::from_millis(20));
    }
}

/// What Java reads once the transactions of `ids` have ended. It ends any that are open, and fences their owners.
pub fn committed(topic: &Topic, ids: &[&TransactionalId]) -> Vec<Message> {
    for id in ids {
        // An open transaction would hide whatever was committed after its first record.
        let config = Config::new(topic.cluster().bootstrap()).transactional_id(&id.name);
        Producer::new(config).unwrap().init_transactions(PATIENCE_MS).unwrap();
    }
    java::read(topic, &[("isolation.level", "read_committed")])
}

/// How many records the log has, aborted ones included.
pub fn written(topic: &Topic) -> usize {
    java::read(topic, &[("isolation.level", "read_uncommitted")]).len()
}

pub fn text(bytes: &Option<Vec<u8>>) -> &str {
    str::from_utf8(bytes.as_deref().unwrap()).unwrap()
}

/// How many jobs of a share group's one partition are unsettled, by the broker's count.
pub fn lag(group: &Group<'_>) -> Option<i64> {
    let mut admin = Admin::new(Config::new(group.topic.cluster().bootstrap())).unwrap();
    let call = admin.submit_share_group_offsets(&[&group.id], PATIENCE_MS);
    admin.wait(call).unwrap().remove(0).unwrap().pop()?.lag
}
