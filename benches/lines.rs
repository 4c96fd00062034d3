//! The `pollka` command beside kcat, moving lines in and out. Run it with `scripts/bench lines`.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use measure::{Cost, Result};
use support::Cluster;

const ROUNDS: usize = 3;
const LINES: [u64; 2] = [1_000_000, 10_000_000];

const PRODUCE: [&str; 4] = ["acks=all", "enable.idempotence=true", "linger.ms=5", "batch.size=262144"];
const CONSUME: [&str; 2] = ["check.crcs=true", "isolation.level=read_committed"];

fn main() -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (sent, received) = (folder.join("lines-sent"), folder.join("lines-received"));
    println!("| Lines | CPU, ns a line | Ratio | Peak RSS, MiB |\n|---|---|---|---|");
    for lines in LINES {
        let mut file = BufWriter::new(File::create(&sent)?);
        (0..lines).try_for_each(|number| writeln!(file, "{number:0100}"))?;
        file.flush()?;
        // By direction, then by program.
        let mut costs: [[Vec<Cost>; 2]; 2] = Default::default();
        for is_kcat in [false, true].repeat(ROUNDS) {
            let topic = Cluster::auto().topic("lines", 1);
            let mut produce = program(is_kcat, ["produce", "-P"], topic.name(), &PRODUCE);
            costs[0][usize::from(is_kcat)].push(measure::run(produce.stdin(File::open(&sent)?), lines)?.0);
            let mut consume = program(is_kcat, ["consume", "-C"], topic.name(), &CONSUME);
            consume.args(["-o", "beginning", "-e"]).stdout(File::create(&received)?);
            costs[1][usize::from(is_kcat)].push(measure::run(&mut consume, lines)?.0);
            if !Command::new("cmp").args([&sent, &received]).status()?.success() {
                return Err("the lines did not come back as they went".into());
            }
        }
        for (direction, costs) in ["in", "out"].into_iter().zip(costs) {
            let [ours, kcat] = costs.map(|costs| Cost::median(&costs));
            let cpu = format!("{:.0} / {:.0} | {:.2}", ours.cpu_ns, kcat.cpu_ns, ours.cpu_ns / kcat.cpu_ns);
            let millions = lines / 1_000_000;
            println!(
                "| {millions} million {direction} | {cpu} | {:.1} / {:.1} |",
                ours.rss_mib, kcat.rss_mib
            );
        }
    }
    Ok([sent, received].iter().try_for_each(fs::remove_file)?)
}

/// `modes` is pollka's subcommand and kcat's flag.
fn program(is_kcat: bool, modes: [&str; 2], topic: &str, properties: &[&str]) -> Command {
    let pollka = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../release/pollka");
    let mut command = measure::timed(if is_kcat { "kcat".into() } else { pollka });
    command.args([modes[usize::from(is_kcat)], "-q", "-b", Cluster::auto().bootstrap(), "-t", topic]);
    command.args(properties.iter().flat_map(|property| ["-X", property]));
    command
}
