//! pollka beside other clients on a real broker, with equal settings. Run it with `scripts/bench`.
//!
//! Its arguments are words from the names of the rows to run, `rounds=N` and `clients=A,B`.

mod chart;
mod clients;
mod delay;
mod instructions;
#[path = "../measure/mod.rs"]
mod measure;
mod rows;
mod run;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;
mod values;

use measure::Result;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let option = |name: &str| arguments.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
    let words: Vec<&String> = arguments.iter().filter(|word| !word.contains('=')).collect();
    let rounds = option("rounds").map(str::parse).transpose()?;
    let is_chosen =
        |client: &clients::Client| option("clients").is_none_or(|list| list.contains(client.name()));

    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(*word));

    let mut chosen = rows::all();
    chosen.retain(|row| is_wanted(&row.name));
    for row in &mut chosen {
        row.clients.retain(is_chosen);
        row.rounds = rounds.unwrap_or(row.rounds);
    }
    let mut results = Vec::new();
    for rows in chosen.chunk_by(|row, next| row.pair.is_some() && row.pair == next.pair) {
        rows.iter().for_each(|row| eprintln!("{}", row.name));
        results.extend(run::rows(rows)?);
    }
    table::print(&results);
    if is_wanted(instructions::NAME) {
        instructions::print(&rows::counted())?;
    }
    if words.is_empty() && option("clients").is_none() {
        std::fs::write(support::repo_root().join("docs/chart.svg"), chart::draw(&results))?;
    }
    Ok(())
}
