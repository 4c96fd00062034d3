//! Instructions for each record, counted by callgrind. They hardly move with the machine's load, so a
//! small regression in encoding or decoding shows.

use std::process::Command;

use crate::clients::Client;
use crate::measure::Result;
use crate::rows::{Mode, Row};
use crate::run;
use crate::support::Cluster;

pub const NAME: &str = "Instructions";

pub fn print(rows: &[Row]) -> Result<()> {
    println!("\n| {NAME} a record | Produce | Consume |\n|---|--:|--:|");
    for row in rows {
        let topic = Cluster::auto().topic("instructions", row.partitions);
        let count = |mode, records| {
            let file = run::scratch("callgrind.out");
            let mut command = Command::new("valgrind");
            command.args(["--tool=callgrind", &format!("--callgrind-out-file={}", file.display())]);
            command.arg(Client::Pollka.program());
            run::configure(&mut command, &Row { records, ..row.clone() }, mode, &topic)?;
            let text = command
                .output()?
                .status
                .success()
                .then(|| std::fs::read_to_string(file))
                .ok_or("pollka failed")??;
            let total = text
                .lines()
                .find_map(|line| line.strip_prefix("totals: "))
                .ok_or("callgrind gave no total")?;
            Result::Ok(total.parse::<u64>()?)
        };
        // The difference of two runs leaves out starting and connecting.
        let [produce, consume] = [Mode::Produce, Mode::Consume].map(|mode| {
            let shorter = count(mode, row.records)?;
            Result::Ok(count(mode, 2 * row.records)?.saturating_sub(shorter) / row.records)
        });
        println!("| {} | {} | {} |", row.name, produce?, consume?);
    }
    Ok(())
}
