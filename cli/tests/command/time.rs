//! Reading between two times, and resetting a group to one.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::commands::{against, consume, on, produce};
use crate::results::rows;
use crate::running::{Finished, Running, eventually, run};
use crate::support::{Cluster, Topic, kcat, unique_name};

/// 2025-03-01T08:00:00Z.
const EIGHT_MS: u64 = 1_740_816_000_000;
const HOUR_MS: u64 = 3_600_000;

/// Records `0`, `1` and so on at these times, beside a partition that stays empty.
fn stamped(times_ms: &[u64]) -> Topic {
    let topic = Cluster::auto().topic_with("cli-time", 2, 1, &[("retention.ms", "-1")]);
    let lines =
        times_ms.iter().enumerate().map(|(index, ms)| format!("{{\"payload\":\"{index}\",\"ts\":{ms}}}\n"));
    produce(&topic, &["-J", "-p", "0"], lines.collect::<String>()).ok();
    topic
}

fn hourly() -> Topic {
    stamped(&[0, 1, 2, 3].map(|hour| EIGHT_MS + hour * HOUR_MS))
}

fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

fn in_central_europe(topic: &Topic, args: &[&str]) -> Finished {
    let mut command = on(topic, "consume", &[&["-D", ""], args].concat());
    command.env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    run(command, "")
}

#[test]
fn milliseconds_choose_what_they_choose_in_kcat() {
    let topic = hourly();
    for (start, end, expected) in
        [(HOUR_MS, 3 * HOUR_MS, "1\n2\n"), (1, 2 * HOUR_MS + 1, "1\n2\n"), (0, 1, "0\n")]
    {
        let (start, end) = (format!("s@{}", EIGHT_MS + start), format!("e@{}", EIGHT_MS + end));
        let args = ["-p", "0", "-o", &start, "-o", &end];
        assert_eq!(kcat::attempt("-C", &topic, &[&args[..], &["-e"]].concat()).unwrap(), expected);
        assert_eq!(consume(&topic, &args).text(), expected);
    }
}

#[test]
fn readable_times_are_local_unless_they_have_a_zone_and_a_past_end_needs_no_exit_flag() {
    let topic = hourly();
    let cases = [
        ("2025-03-01T09:00:00Z", "2025-03-01T11:00:00.001Z", "123"),
        ("2025-03-01 12:00+03:00", "2025-03-01t11:00z", "12"),
        ("2025-03-01 11:00", " 2025-03-01 12:00:00 ", "2"),
        ("2025-03-01 09:00 UTC", "2025-03-01 06:00:00 -0500", "12"),
        ("2025-03-01", "2025-03-02", "0123"),
        ("2025-03-02", "now", ""),
    ];
    for (since, until, expected) in cases {
        assert_eq!(
            in_central_europe(&topic, &["--since", since, "--until", until]).text(),
            expected,
            "{since}"
        );
    }
    assert_eq!(in_central_europe(&topic, &["-c", "1", "-f", "%D"]).text(), "2025-03-01T08:00:00.000Z");
}

#[test]
fn an_age_counts_back_from_now() {
    let topic = stamped(&[72, 5, 2, 0].map(|hours| now_ms() - hours * HOUR_MS));
    for (since, expected) in
        [("30m", "3"), ("2h30m", "23"), ("-3h", "23"), ("1 day ago", "123"), ("7d", "0123")]
    {
        assert_eq!(consume(&topic, &["-D", "", "--since", since]).text(), expected, "{since}");
    }
}

#[test]
fn an_end_in_the_future_is_waited_for() {
    let (topic, until_ms) = (hourly(), now_ms() + 2_000);
    let running = Running::start(on(&topic, "consume", &["-D", "", "--until", &until_ms.to_string()]));
    assert_eq!(running.finish().text(), "0123");
    assert!(now_ms() >= until_ms);
}

#[test]
fn an_end_that_was_fetched_before_the_time_came_does_not_hide_later_records() {
    let topic = Cluster::auto().topic("cli-stale-end", 1);
    // More than a pipe holds, so that it fetches nothing until its output is read.
    produce(&topic, &[], "x".repeat(200_000)).ok();
    let blocked_in_time = |seconds: u64| {
        let until_ms = now_ms() + seconds * 1000;
        let running = Running::start(on(&topic, "consume", &["--until", &until_ms.to_string()]));
        eventually("it prints", || running.unread_bytes() > 0);
        (now_ms() < until_ms).then_some((running, until_ms))
    };
    let (running, until_ms) = [1, 4, 16].into_iter().find_map(blocked_in_time).expect("it should start");
    produce(&topic, &["-J"], format!(r#"{{"payload":"in time","ts":{}}}"#, until_ms - 1)).ok();
    eventually("the time comes", || now_ms() >= until_ms);
    assert!(running.finish().text().ends_with("x\nin time\n"));
}

#[test]
fn a_group_is_reset_to_the_first_record_from_a_time_on_or_to_the_end() {
    let (topic, group) = (hourly(), unique_name("cli-time"));
    let words = ["group", "reset", "-G", &group, "-t", topic.name(), "--create"];
    let reset = |args: &[&str]| run(against(topic.cluster(), &words, args), "");
    for (since, expected) in [("2025-03-01T09:30Z", ["0 - 2", "1 - 0"]), ("1h", ["0 2 4", "1 0 0"])] {
        assert_eq!(rows(&reset(&["--since", since]).text(), topic.name()), expected, "{since}");
    }
    reset(&["--since", "1h", "-o", "end"]).fails(2, "cannot be used with");
    reset(&[]).fails(2, "required");
}

#[test]
fn a_time_that_is_unclear_is_refused() {
    let topic = Cluster::auto().absent_topic("cli-no-time");
    let cases: [(&[&str], i32, &str); 10] = [
        (&["--since", "1740816000"], 2, "add 000 to seconds"),
        (&["--since", "01/03/2025"], 2, "this is not a time"),
        (&["--since", "08:00:00"], 2, "this is not a time"),
        (&["--until", "+5m"], 2, "this is not a time"),
        (&["--since", "2025-10-26 02:30"], 2, "add its offset"),
        (&["-o", "s@-1"], 2, "before 1970"),
        (&["-o", "e@1740816000000000"], 2, "after the year 9999"),
        (&["--since", "1h", "--until", "2h"], 1, "is after the end"),
        (&["--since", "1h", "-o", "end"], 1, "two starts"),
        (&["--since", "1h", "-G", "group"], 2, "cannot be used with"),
    ];
    for (args, code, cause) in cases {
        in_central_europe(&topic, args).fails(code, cause);
    }
}
