//! The README's chart: CPU and memory in the headline row, as SVG.

use std::fmt::Write;

use crate::clients::Client;
use crate::measure::Cost;
use crate::rows::HEADLINE;
use crate::run::Outcome;

const PANEL: (usize, usize) = (400, 191);
const LABEL_WIDTH: usize = 85;
const BAR: (f64, usize) = (250.0, 21);

pub fn draw(outcomes: &[Outcome]) -> String {
    let (width, height) = (2 * PANEL.0, 2 * PANEL.1);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"13\">\n<rect width=\"{width}\" height=\"{height}\" fill=\"white\"/>\n"
    );
    for (line, outcome) in outcomes.iter().filter(|outcome| outcome.row == HEADLINE).enumerate() {
        panel(&mut svg, (0, line), outcome, "CPU, ns a record", |cost| cost.cpu_ns);
        panel(&mut svg, (1, line), outcome, "peak RSS, MiB", |cost| cost.rss_mib);
    }
    svg + "</svg>\n"
}

fn panel(svg: &mut String, place: (usize, usize), outcome: &Outcome, title: &str, figure: fn(&Cost) -> f64) {
    let mut bars: Vec<_> =
        outcome.clients.iter().map(|(client, sample)| (*client, figure(&sample.cost))).collect();
    bars.sort_by(|one, other| one.1.total_cmp(&other.1));
    // The JVM would leave the others no room, so its bar is cut off, and ends in a point.
    let scale = 1.1 * bars.iter().filter(|bar| bar.0 != Client::Java).map(|bar| bar.1).fold(0.0, f64::max);
    let (left, top) = (place.0 * PANEL.0 + 10, place.1 * PANEL.1 + 22);
    _ = writeln!(
        svg,
        r#"<text x="{left}" y="{top}" font-weight="bold">{:?} {HEADLINE}: {title}</text>"#,
        outcome.mode
    );
    for (index, (client, value)) in bars.into_iter().enumerate() {
        let (x, y, length) = (left + LABEL_WIDTH, top + 10 + index * BAR.1, BAR.0 * (value / scale).min(1.0));
        let (point, decimals) = (if value > scale { 8 } else { 0 }, usize::from(value < 10.0));
        let colour = match client {
            Client::Pollka => "#0b6bcb",
            Client::Floor => "#d5d9de",
            _ => "#8a929c",
        };
        _ = writeln!(svg, r#"<text x="{left}" y="{}">{}</text>"#, y + 12, client.name());
        _ = writeln!(svg, r#"<path d="M{x} {y}h{length:.0}l{point} 8l-{point} 8H{x}z" fill="{colour}"/>"#);
        _ = writeln!(
            svg,
            r#"<text x="{:.0}" y="{}">{value:.decimals$}</text>"#,
            (x + point + 5) as f64 + length,
            y + 12
        );
    }
}
