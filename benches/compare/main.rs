//! pollka beside other clients on a real broker, with equal settings. Run it with `scripts/bench`.

mod chart;
mod clients;
mod delay;
mod instructions;
mod job;
mod keys;
#[path = "../measure/mod.rs"]
mod measure;
mod options;
mod row;
mod rows;
mod run;
mod show;
mod stored;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod values;

use std::time::Instant;

use measure::Result;
use options::Options;

fn main() -> Result<()> {
    let options = Options::parse()?;
    let wanted = rows::all().into_iter().filter(|row| options.wants(&row.name));
    let chosen: Vec<_> = wanted.filter_map(|row| options.narrow(row)).collect();
    if chosen.is_empty() && !options.wants(instructions::NAME) {
        return Err("no row has such a name, client and mode: see benches/compare/rows.rs".into());
    }
    if options.is_showing {
        return chosen.iter().try_for_each(show::row);
    }
    let (start, mut results) = (Instant::now(), Vec::new());
    for rows in chosen.chunk_by(|row, next| row.pair.is_some() && row.pair == next.pair) {
        rows.iter().for_each(|row| eprintln!("[{}s] {}", start.elapsed().as_secs(), row.name));
        results.extend(run::rows(rows)?);
    }
    table::print(&results);
    if options.wants(instructions::NAME) {
        let counted: Vec<_> = rows::counted().into_iter().filter_map(|row| options.narrow(row)).collect();
        instructions::print(&counted)?;
    }
    if options.is_everything() {
        std::fs::write(support::repo_root().join("docs/chart.svg"), chart::draw(&results))?;
    }
    Ok(())
}
