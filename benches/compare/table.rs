//! The results as Markdown: one table for each figure, with the best client of a row in bold.

use std::collections::BTreeSet;

use crate::clients::Client;
use crate::rows::Mode;
use crate::run::{Outcome, Sample};

struct Figure {
    title: &'static str,
    of: fn(&Sample) -> f64,
    decimals: usize,
    is_more_better: bool,
}

const CPU: Figure =
    Figure { title: "CPU, ns a record", of: |s| s.cost.cpu_ns, decimals: 0, is_more_better: false };
const RATE: Figure = Figure {
    title: "Thousand records a second",
    of: |s| s.cost.records_per_s / 1e3,
    decimals: 0,
    is_more_better: true,
};
const RSS: Figure =
    Figure { title: "Peak RSS, MiB", of: |s| s.cost.rss_mib, decimals: 1, is_more_better: false };
const P50: Figure = Figure { title: "p50, µs", of: |s| s.latency_us[0], ..CPU };
const P99: Figure = Figure { title: "p99, µs", of: |s| s.latency_us[1], ..CPU };

pub fn print(outcomes: &[Outcome]) {
    let (compared, others): (Vec<_>, Vec<_>) = outcomes.iter().partition(|outcome| outcome.clients.len() > 2);
    let timed: Vec<_> = compared.iter().copied().filter(|outcome| outcome.mode == Mode::Latency).collect();
    [CPU, RATE, RSS].iter().for_each(|figure| by_client(figure, &compared));
    [P50, P99].iter().for_each(|figure| by_client(figure, &timed));
    let names = |outcome: &Outcome| outcome.clients.iter().map(|entry| entry.0).collect::<Vec<_>>();
    others.chunk_by(|one, next| names(one) == names(next)).for_each(by_figure);
}

fn label(outcome: &Outcome) -> String {
    match outcome.mode {
        Mode::Produce | Mode::Consume => {
            format!("{}: {}", outcome.row, format!("{:?}", outcome.mode).to_lowercase())
        }
        Mode::Latency | Mode::Idle => outcome.row.clone(),
    }
}

fn line(cells: impl IntoIterator<Item = impl AsRef<str>>) {
    cells.into_iter().for_each(|cell| print!("| {} ", cell.as_ref()));
    println!("|");
}

fn head(titles: Vec<&str>) {
    println!();
    line(&titles);
    println!("|---|{}", "--:|".repeat(titles.len() - 1));
}

fn by_client(figure: &Figure, outcomes: &[&Outcome]) {
    let clients: BTreeSet<Client> =
        outcomes.iter().flat_map(|outcome| &outcome.clients).map(|entry| entry.0).collect();
    if !outcomes.is_empty() {
        head([figure.title].into_iter().chain(clients.iter().map(|client| client.name())).collect());
    }
    for outcome in outcomes {
        let rivals = outcome.clients.iter().filter(|(client, _)| *client != Client::Floor);
        let best = rivals.map(|(_, sample)| (figure.of)(sample)).reduce(if figure.is_more_better {
            f64::max
        } else {
            f64::min
        });
        let cell = |&client: &Client| {
            let value =
                outcome.clients.iter().find(|entry| entry.0 == client).map(|(_, sample)| (figure.of)(sample));
            let bold = if value == best { "**" } else { "" };
            value.map(|value| format!("{bold}{value:.0$}{bold}", figure.decimals)).unwrap_or_default()
        };
        line([label(outcome)].into_iter().chain(clients.iter().map(cell)));
    }
}

fn by_figure(outcomes: &[&Outcome]) {
    let Some(first) = outcomes.first() else { return };
    let names: Vec<&str> = first.clients.iter().map(|(client, _)| client.name()).collect();
    head(vec![&names.join(" / "), CPU.title, RATE.title, RSS.title]);
    for outcome in outcomes {
        let cell = |figure: Figure| {
            let values = outcome
                .clients
                .iter()
                .map(|(_, sample)| format!("{:.*}", figure.decimals, (figure.of)(sample)));
            values.collect::<Vec<_>>().join(" / ")
        };
        line([label(outcome)].into_iter().chain([CPU, RATE, RSS].map(cell)));
    }
}
