//! The `pollka` command and the ADB connector beside kcat, moving lines in and out. Run it with `scripts/bench lines`.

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
const LINES: [u64; 3] = [100, 1_000_000, 10_000_000];

const PRODUCE: [&str; 4] = ["acks=all", "enable.idempotence=true", "linger.ms=5", "batch.size=262144"];
const CONSUME: [&str; 2] = ["check.crcs=true", "isolation.level=read_committed"];

#[derive(Clone, Copy)]
enum Program {
    Command,
    Connector,
    Kcat,
}

const PROGRAMS: [Program; 3] = [Program::Command, Program::Connector, Program::Kcat];

fn main() -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (sent, received) = (folder.join("lines-sent"), folder.join("lines-received"));
    println!("| Command / connector / kcat | CPU, ns a line | Ratios | Peak RSS, MiB |\n|---|---|---|---|");
    for lines in LINES {
        let mut file = BufWriter::new(File::create(&sent)?);
        (0..lines).try_for_each(|number| writeln!(file, "{number:0100}"))?;
        file.flush()?;
        // By direction, then by program.
        let mut costs: [[Vec<Cost>; 3]; 2] = Default::default();
        for program in PROGRAMS.repeat(ROUNDS) {
            let topic = Cluster::auto().topic("lines", 1);
            let [mut produce, mut consume] = program.commands(topic.name());
            costs[0][program as usize].push(measure::run(produce.stdin(File::open(&sent)?), lines)?.0);
            costs[1][program as usize].push(measure::run(consume.stdout(File::create(&received)?), lines)?.0);
            if !Command::new("cmp").args([&sent, &received]).status()?.success() {
                return Err("the lines did not come back as they went".into());
            }
        }
        for (direction, costs) in ["in", "out"].into_iter().zip(costs) {
            let costs = costs.map(|costs| Cost::median(&costs));
            let cpu = costs.map(|cost| format!("{:.0}", cost.cpu_ns)).join(" / ");
            let ratios =
                [0, 1].map(|ours| format!("{:.2}", costs[ours].cpu_ns / costs[2].cpu_ns)).join(" / ");
            let rss = costs.map(|cost| format!("{:.1}", cost.rss_mib)).join(" / ");
            println!("| {lines} lines {direction} | {cpu} | {ratios} | {rss} |");
        }
    }
    Ok([sent, received].iter().try_for_each(fs::remove_file)?)
}

impl Program {
    /// The commands that write to `topic`, and that read it to its end.
    fn commands(self, topic: &str) -> [Command; 2] {
        let brokers = Cluster::auto().bootstrap();
        let ours =
            |name| measure::timed(Path::new(env!("CARGO_TARGET_TMPDIR")).join("../release").join(name));
        let mut commands = match self {
            Self::Command => ["pollka"; 2].map(ours),
            Self::Connector => ["adb-kafka-producer", "adb-kafka-consumer"].map(ours),
            Self::Kcat => ["kcat"; 2].map(measure::timed),
        };
        let (modes, common): ([&[&str]; 2], &[&str]) = match self {
            Self::Command => {
                ([&["produce"], &["consume", "-o", "beginning", "-e"]], &["-q", "-b", brokers, "-t", topic])
            }
            Self::Connector => (
                [&[], &["-consumer-group", topic, "-timeout", "1"]],
                &["-kafka-brokers", brokers, "-kafka-topic", topic],
            ),
            Self::Kcat => ([&["-P"], &["-C", "-o", "beginning", "-e"]], &["-q", "-b", brokers, "-t", topic]),
        };
        for ((command, mode), properties) in commands.iter_mut().zip(modes).zip([&PRODUCE[..], &CONSUME]) {
            command.args(mode).args(common).args(properties.iter().flat_map(|property| ["-X", property]));
        }
        commands
    }
}
