//! Instructions for each record, counted by callgrind. They hardly move with the machine's load, so a
//! small regression in encoding or decoding shows.

use std::process::Command;

use crate::clients::Client;
use crate::job::{self, Job};
use crate::measure::Result;
use crate::row::{Mode, Row};

pub const NAME: &str = "Instructions";

pub fn print(rows: &[Row]) -> Result<()> {
    println!("\n| {NAME} a record | Produce | Consume |\n|---|--:|--:|");
    for row in rows {
        let cell = |wanted| match row.modes.iter().find(|(mode, _)| *mode == wanted) {
            Some(&(mode, records)) => {
                // The difference of two runs leaves out starting and connecting.
                let shorter = count(row, mode, records)?;
                Result::Ok((count(row, mode, 2 * records)?.saturating_sub(shorter) / records).to_string())
            }
            None => Ok(String::new()),
        };
        println!("| {} | {} | {} |", row.name, cell(Mode::Produce)?, cell(Mode::Consume)?);
    }
    Ok(())
}

fn count(row: &Row, mode: Mode, records: u64) -> Result<u64> {
    // pollka writes the log, as its batches vary less from run to run than librdkafka's.
    let row = &Row { writer: Client::Pollka, ..row.clone() };
    let job = Job { row, client: Client::Pollka, mode, records, topic: &job::new_topic(row) };
    if mode == Mode::Consume {
        job.fill_topic()?;
    }
    let (command, file) = (job.commands()?.remove(0), job::scratch("callgrind.out"));
    let mut valgrind = Command::new("valgrind");
    valgrind.args(["--tool=callgrind", &format!("--callgrind-out-file={}", file.display())]);
    valgrind.arg(command.get_program());
    let output = job::wrapped(valgrind, &command).output()?;
    if !output.status.success() {
        return Err(format!("pollka failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    let text = std::fs::read_to_string(file)?;
    let total =
        text.lines().find_map(|line| line.strip_prefix("totals: ")).ok_or("callgrind gave no total")?;
    Ok(total.parse()?)
}
