//! The results as Markdown: one table for each figure, with the best client of a row in bold.

use std::collections::BTreeSet;

use crate::clients::Client;
use crate::row::Mode;
use crate::run::{Outcome, Sample};

struct Figure {
    title: &'static str,
    /// `None` where a row has no such figure.
    of: fn(Mode, &Sample) -> Option<f64>,
    decimals: usize,
    is_more_better: bool,
    has_ratio: bool,
}

const CPU: Figure = Figure {
    title: "CPU, ns a record",
    of: |_, s| Some(s.cost.cpu_ns),
    decimals: 0,
    is_more_better: false,
    has_ratio: true,
};
const RATE: Figure = Figure {
    title: "Thousand records a second",
    of: |mode, s| (mode != Mode::Paced).then_some(s.cost.records_per_s / 1e3),
    decimals: 0,
    is_more_better: true,
    has_ratio: false,
};
const RSS: Figure =
    Figure { title: "Peak RSS, MiB", of: |_, s| Some(s.cost.rss_mib), decimals: 1, has_ratio: false, ..CPU };
const LOG: Figure = Figure { title: "Bytes a record in the log", of: |_, s| s.log_bytes, ..RSS };
const P50: Figure = Figure { title: "p50, µs", of: |_, s| Some(s.latency_us?[0]), decimals: 0, ..RSS };
const P99: Figure = Figure { title: "p99, µs", of: |_, s| Some(s.latency_us?[1]), ..P50 };
const FIGURES: [Figure; 6] = [CPU, RATE, RSS, LOG, P50, P99];

impl Figure {
    fn values(&self, outcome: &Outcome) -> Vec<(Client, f64)> {
        let value = |(client, sample): &(Client, Sample)| Some((*client, (self.of)(outcome.mode, sample)?));
        outcome.clients.iter().filter_map(value).collect()
    }

    fn joined(&self, outcome: &Outcome) -> String {
        let values = self.values(outcome).into_iter().map(|(_, value)| format!("{value:.0$}", self.decimals));
        values.collect::<Vec<_>>().join(" / ")
    }
}

pub fn print(outcomes: &[Outcome]) {
    let (compared, others): (Vec<_>, Vec<_>) = outcomes.iter().partition(|outcome| outcome.clients.len() > 2);
    FIGURES.iter().for_each(|figure| by_client(figure, &compared));
    others.chunk_by(|one, next| names(one) == names(next)).for_each(by_figure);
}

/// One outcome on stderr, so that a run that is cut short is not lost.
pub fn print_progress(outcome: &Outcome) {
    eprintln!("  {} ({})", label(outcome), names(outcome));
    for figure in FIGURES.iter().filter(|figure| !figure.values(outcome).is_empty()) {
        eprintln!("    {}: {}", figure.title, figure.joined(outcome));
    }
}

fn label(outcome: &Outcome) -> String {
    match outcome.mode {
        Mode::Produce | Mode::Paced => format!("{}: produce", outcome.row),
        Mode::Consume => format!("{}: consume", outcome.row),
        Mode::Latency | Mode::Idle => outcome.row.clone(),
    }
}

fn names(outcome: &Outcome) -> String {
    outcome.clients.iter().map(|(client, _)| client.name()).collect::<Vec<_>>().join(" / ")
}

fn line(cells: &[impl AsRef<str>]) {
    cells.iter().for_each(|cell| print!("| {} ", cell.as_ref()));
    println!("|");
}

fn head(titles: &[&str]) {
    println!();
    line(titles);
    println!("|---|{}", "--:|".repeat(titles.len() - 1));
}

fn by_client(figure: &Figure, outcomes: &[&Outcome]) {
    let mut rows: Vec<_> = outcomes.iter().map(|outcome| (label(outcome), figure.values(outcome))).collect();
    rows.retain(|(_, values)| !values.is_empty());
    if rows.is_empty() {
        return;
    }
    let clients: BTreeSet<Client> = rows.iter().flat_map(|(_, values)| values).map(|entry| entry.0).collect();
    let mut titles = vec![figure.title];
    titles.extend(clients.iter().map(|client| client.name()));
    titles.extend(figure.has_ratio.then_some("Ratio"));
    head(&titles);
    for (label, values) in rows {
        let best_of = |counts: &dyn Fn(Client) -> bool| {
            let counted = values.iter().filter(|entry| counts(entry.0)).map(|entry| entry.1);
            counted.reduce(if figure.is_more_better { f64::max } else { f64::min })
        };
        // Figures that print alike are a tie.
        let text = |value: f64| format!("{value:.0$}", figure.decimals);
        let best = best_of(&|client| client != Client::Floor).map(text);
        let mut cells = vec![label];
        for &client in &clients {
            let value = best_of(&|other| other == client).map(text);
            let bold = if value == best && client != Client::Floor { "**" } else { "" };
            cells.push(value.map(|value| format!("{bold}{value}{bold}")).unwrap_or_default());
        }
        if figure.has_ratio {
            let both = best_of(&|client| client == Client::Pollka).zip(best_of(&Client::is_peer));
            cells.push(both.map(|(ours, theirs)| format!("{:.2}", ours / theirs)).unwrap_or_default());
        }
        line(&cells);
    }
}

/// For one or two clients. The ratio is the first one's CPU over the second's.
fn by_figure(outcomes: &[&Outcome]) {
    let names = names(outcomes[0]);
    let mut titles = vec![&*names, CPU.title];
    titles.extend((outcomes[0].clients.len() == 2).then_some("Ratio"));
    titles.extend([RATE.title, RSS.title]);
    head(&titles);
    for outcome in outcomes {
        let mut cells = vec![label(outcome), CPU.joined(outcome)];
        if let [(_, first), (_, second)] = CPU.values(outcome)[..] {
            cells.push(format!("{:.2}", first / second));
        }
        cells.extend([RATE.joined(outcome), RSS.joined(outcome)]);
        line(&cells);
    }
}
