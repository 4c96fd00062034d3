//! Fetches are no larger than the link and the broker's quota can carry.

use pollka::Offset;

use crate::setup::*;
use crate::virtual_time::{Link, TOPIC, World};

#[test]
fn a_member_on_a_slow_link_keeps_its_partition_and_most_of_the_rate() {
    for style in BOTH_PROTOCOLS {
        for (lifetime_ms, percent) in [(u64::MAX, 80), (25_000, 50)] {
            let mut world = World::new(Link { bytes_per_second: 4_000, delay_ms: 600, lifetime_ms }, style);
            // A record takes 38 bytes.
            world.fill(500, 200);
            world.consumer.subscribe(&[TOPIC]).unwrap();
            world.run_for(400_000, |_| 0);
            world.assert_progress(400 * 4_000 / 38 * percent / 100);
        }
    }
}

#[test]
fn a_fetch_that_a_quota_never_admits_is_made_smaller() {
    let mut world = World::new(Link::FAST, &[]);
    world.cluster().options.fetch_quota_bytes = Some(10_000);
    world.fill(300, 100);
    world.consumer.assign(TOPIC, 0, Offset::Beginning).unwrap();
    world.run_for(120_000, |_| 0);
    world.assert_progress(30_000);
    assert!(world.consumer.stats().throttled_ms > 0);
}
