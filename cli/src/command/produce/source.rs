//! The input as numbered records, for as long as they are taken.

use std::io::IsTerminal;
use std::os::fd::AsFd;

use anyhow::{Result, bail, ensure};
use pollka::{ProduceError, Record, Watch};

use super::input::{Input, Next};
use super::template::Template;
use crate::command::args;
use crate::command::console::Console;
use crate::command::numbering::Numbering;
use crate::signals;

pub struct Source<'a> {
    pub numbering: Numbering,
    input: Input,
    template: Template<'a>,
    console: Console,
    max_record_bytes: usize,
    lines: u64,
    /// How many more records `-c` allows.
    allowed: u64,
}

/// Why no more records can be offered for now.
pub enum Pause {
    NeedsInput,
    Full(ProduceError),
    End,
}

impl<'a> Source<'a> {
    /// `blank` has only the topic and the partition.
    pub fn open(args: &'a args::Produce, blank: Record<'a>, max_record_bytes: usize) -> Result<Self> {
        ensure!(
            args.whole || args.files.len() <= 1,
            "several files need --whole, which sends each as one record: for their lines, pipe them through cat"
        );
        let template = Template::new(args, blank)?;
        let delimiter = (!args.whole).then(|| args.delimiter());
        Ok(Self {
            numbering: Numbering::new(args),
            input: Input::open(&args.files, delimiter, template.max_line_bytes(max_record_bytes))?,
            template,
            console: Console::new(&args.client),
            max_record_bytes,
            lines: 0,
            allowed: args.count.unwrap_or(u64::MAX),
        })
    }

    /// Reads if the input `is_readable`, and gives `take` each record, whose token is its line's number.
    ///
    /// An error concerns the line after the last that was taken.
    #[inline]
    pub fn offer(
        &mut self,
        is_readable: bool,
        mut take: impl FnMut(Record<'_>) -> Result<(), ProduceError>,
    ) -> Result<Pause> {
        if is_readable {
            self.input.fill()?;
        }
        if signals::has_come() {
            self.input.stop();
        }
        while self.allowed > 0 {
            let line = match self.input.peek() {
                Next::Line(line) => line,
                Next::NeedsMore => return Ok(Pause::NeedsInput),
                Next::TooLong => bail!(
                    "the record is over the limit of {} bytes: \
                     raise message.max.bytes, and memory.budget.bytes with it",
                    self.max_record_bytes
                ),
                Next::End => {
                    if let held @ 1.. = self.input.stranded_bytes() {
                        let name = self.next_name();
                        self.console
                            .warn(format_args!("{name} is not sent: the signal came {held} bytes into it"));
                    }
                    break;
                }
            };
            match self.template.apply(line, self.lines + 1, &mut take)? {
                Some(Ok(())) => self.allowed -= 1,
                Some(Err(full @ (ProduceError::QueueFull | ProduceError::SpoolFull))) => {
                    return Ok(Pause::Full(full));
                }
                Some(Err(error)) => bail!(error),
                None => {}
            }
            self.lines += 1;
            self.input.advance();
        }
        Ok(Pause::End)
    }

    /// How many lines have been taken.
    pub fn lines(&self) -> u64 {
        self.lines
    }

    pub fn next_name(&self) -> String {
        self.numbering.name(self.lines + 1)
    }

    pub fn watch(&self) -> Watch<'_> {
        Watch::readable(&self.input)
    }

    pub fn percent(&self) -> Option<u64> {
        self.input.percent()
    }

    pub fn is_typed(&self) -> bool {
        self.input.as_fd().is_terminal()
    }
}
