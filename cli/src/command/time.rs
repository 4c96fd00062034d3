//! Times as people type and read them, and as Kafka counts them: in milliseconds since 1970.

use std::fmt;
use std::ops::Range;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

pub const HELP: &str = "A TIME is one of:
  2026-03-01T08:00:00Z, 2026-03-01 11:00+03:00    a time with its zone
  2026-03-01 08:00, 2026-03-01                    local time
  90s, 15m, 2h30m, 7d, now                        that long ago
  1772352000000                                   milliseconds since 1970";

/// As milliseconds these are all before March 1973. As seconds they cover every date that is likely.
pub const LIKELY_SECONDS: Range<i64> = 1..100_000_000_000;

pub fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}

pub fn parse(text: &str) -> Result<i64, String> {
    let text = text.trim();
    let time_ms = match text.parse::<i64>() {
        // It would quietly mean "everything".
        Ok(number) if LIKELY_SECONDS.contains(&number) => {
            return Err("a number is milliseconds since 1970, and this one is too small: \
                        add 000 to seconds, or write a date as 2026-03-01 or an age as 15m"
                .into());
        }
        Ok(time_ms) => time_ms,
        Err(_) if text.eq_ignore_ascii_case("now") => now_ms(),
        Err(_) => readable(text)?.as_millisecond(),
    };
    // Kafka gives negative times other meanings.
    if time_ms < 0 {
        return Err("the time is before 1970".into());
    }
    Timestamp::from_millisecond(time_ms)
        .map(|_| time_ms)
        .map_err(|_| "the time is after the year 9999".into())
}

fn readable(text: &str) -> Result<Timestamp, String> {
    // The parser of spans would take the time of day 08:00:00 for eight hours.
    if let Ok(age) = text.parse::<Span>()
        && !text.starts_with('+')
        && !text.contains(':')
    {
        return Ok(ZonedDateTime::now()
            .checked_sub(age.abs())
            .map_err(|error| error.to_string())?
            .timestamp());
    }
    // Logs and `git log` set the zone apart.
    let joined = match text.rsplit_once(' ') {
        Some((time, zone)) if zone.eq_ignore_ascii_case("UTC") => format!("{time}Z"),
        Some((time, zone)) if zone.starts_with(['+', '-']) => format!("{time}{zone}"),
        _ => text.into(),
    };
    if let Ok(time) = joined.parse() {
        return Ok(time);
    }
    // The parser of local times would ignore a zone in brackets.
    let local = text.parse::<DateTime>().ok().filter(|_| !text.contains('['));
    let local = local.ok_or_else(|| format!("this is not a time\n\n{HELP}"))?;
    TimeZone::system().to_ambiguous_timestamp(local).unambiguous().map_err(|_| {
        "a change of the clocks skips or repeats this local time: add its offset, such as +01:00".into()
    })
}

/// Shows a time in UTC, or as its number if it is no date, as with Kafka's -1 for none.
pub struct Utc(pub i64);

impl fmt::Display for Utc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Timestamp::from_millisecond(self.0) {
            Ok(time) if self.0 >= 0 => write!(f, "{time:.3}"),
            _ => write!(f, "{}", self.0),
        }
    }
}
