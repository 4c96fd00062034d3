//! The values that the clients send.

use std::fmt::Write;

#[derive(Debug, Clone, Copy)]
pub enum Values {
    Letters(usize),
    /// Readings of about 250 bytes, and more of them than a batch holds, so that none repeats in one.
    Json,
}

impl Values {
    /// One to a line.
    pub fn text(self) -> String {
        match self {
            Self::Letters(len) => ('a'..='z').cycle().take(len).chain(['\n']).collect(),
            Self::Json => readings(),
        }
    }
}

fn readings() -> String {
    let mut state = 1_u64;
    let mut below = |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    };
    let (mut text, mut time_ms) = (String::new(), 1_760_000_000_000);
    for sequence in 0..1200 {
        time_ms += below(40);
        let (device, status) = (below(200), ["ok", "ok", "ok", "degraded", "maintenance"][below(5) as usize]);
        let (site, trace) = (device % 7, below(1 << 31) << 31 | below(1 << 31));
        let [celsius, bar, volts, rpm] = [9000, 1600, 2500, 3000].map(&mut below);
        _ = writeln!(
            text,
            concat!(
                r#"{{"device":"pump-{:03}","site":"plant-{}","sequence":{},"time":{},"trace":"{:016x}","status":"{}","#,
                r#""readings":{{"temperature_c":{:.2},"pressure_bar":{:.2},"supply_v":{:.1},"speed_rpm":{}}},"#,
                r#""firmware":"4.{}.1","tags":["line-{}","metered"]}}"#,
            ),
            device,
            site,
            sequence,
            time_ms,
            trace,
            status,
            celsius as f64 / 100.0,
            bar as f64 / 100.0,
            volts as f64 / 10.0,
            rpm,
            device % 3,
            device % 12,
        );
    }
    text
}
