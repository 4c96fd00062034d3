//! The values that the clients send.

use std::collections::HashSet;
use std::fmt::Write;

/// A prime, so a value returns to a partition only after that has had them all. A batch holds fewer mixed ones.
const LINES: usize = 4001;

#[derive(Debug, Clone, Copy)]
pub enum Values {
    Letters(usize),
    /// Numbers of six bytes.
    Tiny,
    /// Bare numbers, JSON readings and a few long reports, in random order. The mean is about 150 bytes.
    Mixed,
}

impl Values {
    /// One to a line.
    pub fn text(self) -> String {
        match self {
            Self::Letters(len) => ('a'..='z').cycle().take(len).chain(['\n']).collect(),
            Self::Tiny => distinct(|random, _| number(random, 6)),
            Self::Mixed => distinct(mixed),
        }
    }
}

struct Random(u64);

impl Random {
    fn between(&mut self, least: usize, most: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        least + (self.0 >> 33) as usize % (most - least + 1)
    }
}

fn distinct(make: fn(&mut Random, usize) -> String) -> String {
    let (mut random, mut seen, mut text) = (Random(1), HashSet::new(), String::new());
    while seen.len() < LINES {
        let value = make(&mut random, seen.len());
        if seen.insert(value.clone()) {
            _ = writeln!(text, "{value}");
        }
    }
    text
}

fn mixed(random: &mut Random, line: usize) -> String {
    match random.between(0, 99) {
        0..26 => {
            let len = random.between(2, 12);
            number(random, len)
        }
        26..98 => {
            let len = random.between(60, 300);
            reading(random, line, len)
        }
        _ => {
            let len = random.between(530, 2000);
            reading(random, line, len)
        }
    }
}

fn number(random: &mut Random, len: usize) -> String {
    let digit = |place| match place {
        0 => char::from(b'0' + random.between(1, 9) as u8),
        _ if len > 3 && place == len - 3 => '.',
        _ => char::from(b'0' + random.between(0, 9) as u8),
    };
    (0..len).map(digit).collect()
}

/// A JSON object with as many fields as fit in `max_len`. The first three always do.
fn reading(random: &mut Random, line: usize, max_len: usize) -> String {
    const SENSORS: [&str; 10] = [
        "temperature_c",
        "pressure_bar",
        "supply_v",
        "speed_rpm",
        "flow_lpm",
        "current_a",
        "vibration_mms",
        "level_pct",
        "power_kw",
        "runtime_h",
    ];
    let time_ms = 1_760_000_000_000 + 40 * line as u64 + random.between(0, 39) as u64;
    let status = ["normal", "normal", "normal", "warning", "service"][random.between(0, 4)];
    let mut text = format!(r#"{{"time":{time_ms},"sequence":{},"status":"{status}""#, 10_000 + line);
    for (index, sensor) in SENSORS.iter().cycle().enumerate() {
        let digits = random.between(4, 6);
        // A long report has the same sensors for each of several stages.
        let field = match index / SENSORS.len() {
            0 => format!(r#","{sensor}":{}"#, number(random, digits)),
            stage => format!(r#","stage{stage}_{sensor}":{}"#, number(random, digits)),
        };
        if text.len() + field.len() >= max_len {
            break;
        }
        text += &field;
    }
    text + "}"
}
