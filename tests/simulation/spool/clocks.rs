//! Timestamps and ages across restarts, with a wall clock that is wrong.

use super::rig::{MINUTE_MS, Rig, config, filled};
use crate::world::START_UNIX_MS;

const HOUR_MS: i64 = 3_600_000;

fn timestamps(rig: &mut Rig) -> Vec<i64> {
    rig.set_online(true);
    rig.drain();
    Vec::from_iter(rig.cluster().partition("readings", 0).records().iter().map(|record| record.timestamp_ms))
}

#[test]
fn stamps_follow_the_clock_until_the_machine_restarts() {
    for (wrong_ms, is_rebooted) in [(5_000, false), (5_000, true), (START_UNIX_MS + 2 * HOUR_MS, false)] {
        // In the journal, and in the topic's log.
        for len in [20, 40_000] {
            let mut rig = Rig::new(config(), &["readings"]);
            rig.set_online(false);
            rig.now.unix_ms = wrong_ms;
            rig.restart().unwrap();
            let topic = rig.producer.core.topic("readings").unwrap();
            for _ in 0..3 {
                while rig.producer.produce(pollka::Record::to(topic).value(&vec![0; len]), rig.now).is_err() {
                    rig.turn();
                }
                rig.producer.sync().unwrap();
            }
            rig.run(MINUTE_MS);
            if is_rebooted {
                rig.cut_power(0);
            }
            rig.now.unix_ms = START_UNIX_MS + MINUTE_MS as i64;
            rig.restart().unwrap();
            let age_ms = rig.producer.topics(rig.now)[0].oldest_age_ms;
            let expected = if is_rebooted { (None, -1) } else { (Some(MINUTE_MS), START_UNIX_MS) };
            assert_eq!((age_ms, timestamps(&mut rig)), (expected.0, vec![expected.1; 3]));
        }
    }
}

#[test]
fn a_right_stamp_outlives_a_restart_into_1970() {
    let mut rig = filled(1, 20);
    rig.cut_power(0);
    rig.now.unix_ms = 1_000;
    rig.restart().unwrap();
    assert_eq!(timestamps(&mut rig), [START_UNIX_MS]);
}

#[test]
fn the_age_is_that_of_the_oldest_record_that_waits_across_restarts() {
    let mut rig = filled(0, 0);
    for token in 0..200 {
        rig.fill("readings", token..token + 1, 1_000);
        rig.run(MINUTE_MS);
    }
    rig.cut_power(0);
    rig.config = config().max_queued_records(1);
    rig.restart().unwrap();
    let age_minutes = |rig: &Rig| rig.producer.topics(rig.now)[0].oldest_age_ms.unwrap() / MINUTE_MS;
    assert_eq!(age_minutes(&rig), 200);
    rig.set_online(true);
    rig.run_until(MINUTE_MS, |rig| rig.reports.len() == 21);
    rig.producer.sync().unwrap();
    rig.restart().unwrap();
    assert_eq!(age_minutes(&rig), 179);
}
