//! Columns that line up for people, and split at spaces for scripts.

use std::io::{self, Write};
use std::{array, iter};

use crate::output::Output;

/// Stands for a value that there is none of, so that no cell is empty.
const NONE: &str = "-";

pub fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).filter(|text| !text.is_empty()).unwrap_or_else(|| NONE.into())
}

pub fn write<const N: usize>(
    output: &mut Output,
    heading: [&str; N],
    rows: &[[String; N]],
) -> io::Result<()> {
    let heading = heading.map(String::from);
    let lines = || iter::once(&heading).chain(rows);
    let widths: [usize; N] =
        array::from_fn(|column| lines().map(|line| line[column].chars().count()).max().unwrap_or(0));
    lines().try_for_each(|line| {
        let padded: Vec<String> =
            line.iter().zip(widths).map(|(text, width)| format!("{text:width$}")).collect();
        writeln!(output, "{}", padded.join("  ").trim_end())
    })
}
