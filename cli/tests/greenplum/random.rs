//! A hundred loads, of which most go wrong in some way.

use std::time::Duration;
use std::{env, thread};

use crate::database::*;
use crate::programs::*;

#[test]
fn a_hundred_loads_with_random_faults_leave_the_table_equal_to_the_topic() {
    let mut state: u64 = env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    };
    let mut feed = Feed::new("ALL", 0);
    // The lenient tables set the bad rows aside, and the others fail at them.
    let tables: Vec<[String; 2]> = (["ALL", "2"].iter())
        .map(|location| {
            ["", "SEGMENT REJECT LIMIT 1000"].map(|clause| {
                feed.session.readable(
                    &feed.topic,
                    "n int",
                    "-busy-timeout 60",
                    &format!("{location} FORMAT 'CSV' {clause}"),
                )
            })
        })
        .collect();
    let (mut committed, mut failed) = (0, 0);
    for _ in 0..100 {
        let count = [1, 50, 2000, 40_000][below(4) as usize];
        feed.add(count);
        let (fault, delay) = (below(7), Duration::from_millis(below(250)));
        if fault == 0 {
            put(&feed.topic, below(4) as i32, ["bad"]);
        }
        feed.source = tables[below(2) as usize][usize::from(fault != 0)].clone();
        let sql = feed.sql(match fault {
            1 => "begin; LOAD; rollback",
            2 => "begin; LOAD; LOAD; commit",
            _ => "LOAD",
        });
        let mut session = Session::new();
        let token = session.0.cancel_token();
        let query = thread::spawn(move || session.attempt(&sql));
        thread::sleep(delay);
        match fault {
            3 => token.cancel_query(postgres::NoTls).unwrap(),
            4 => processes(&feed.topic, false).iter().take(1).for_each(|id| signal("KILL", id)),
            5 => [false, true]
                .iter()
                .flat_map(|&kind| processes(&feed.topic, kind))
                .for_each(|id| signal("KILL", &id)),
            _ => {}
        }
        match query.join().unwrap() {
            Ok(_) => committed += u32::from(fault != 1),
            Err(error) => {
                assert!(matches!(fault, 0 | 3..=5), "fault {fault}: {error}");
                failed += 1;
            }
        }
    }
    println!("{committed} loads committed, and {failed} failed");
    assert!(committed >= 20 && failed >= 20);
    feed.source = tables[0][1].clone();
    feed.assert_exact();
}
