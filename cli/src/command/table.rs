//! Columns that line up for people, and split at spaces for scripts.

use std::io::{self, Write};
use std::{array, iter};

use crate::output::Output;

/// Stands for a value that there is none of, so that no cell is empty.
const NONE: &str = "-";

pub fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| NONE.into())
}

/// Any client chooses its own id and its group's, which must not add a row or steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() }).collect()
}

/// Columns of numbers are set to the right, except the first, which begins each line.
pub fn write<const N: usize>(
    output: &mut Output,
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> io::Result<()> {
    let heading = heading.map(String::from);
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|text| printable(&text))).collect();
    let lines = || iter::once(&heading).chain(&rows);
    let columns: [(usize, bool); N] = array::from_fn(|column| {
        let cells = || rows.iter().map(|row| &row[column]).filter(|text| *text != NONE);
        let is_numeric = cells().next().is_some() && cells().all(|text| text.parse::<i64>().is_ok());
        (lines().map(|line| line[column].chars().count()).max().unwrap_or(0), column > 0 && is_numeric)
    });
    lines().try_for_each(|line| {
        let padded = line.iter().zip(columns).map(|(text, (width, is_numeric))| {
            // A width in a format string cannot pass 65,535.
            let space = " ".repeat(width - text.chars().count());
            if is_numeric { space + text } else { text.clone() + &space }
        });
        writeln!(output, "{}", padded.collect::<Vec<_>>().join("  ").trim_end())
    })
}
