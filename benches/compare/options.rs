//! The arguments, which the top of scripts/bench describes.

use crate::clients::Client;
use crate::measure::Result;
use crate::row::{Mode, Row};

#[derive(Default)]
pub struct Options {
    words: Vec<String>,
    clients: Option<Vec<String>>,
    modes: Option<Vec<String>>,
    rounds: Option<usize>,
    scale: Option<f64>,
    pub is_showing: bool,
}

impl Options {
    pub fn parse() -> Result<Self> {
        let mut options = Self::default();
        let list = |text: &str| Some(text.split(',').map(str::to_owned).collect());
        for argument in std::env::args().skip(1).map(|argument| argument.to_lowercase()) {
            match argument.split_once('=') {
                Some(("clients", names)) => options.clients = list(names),
                Some(("modes", names)) => options.modes = list(names),
                Some(("rounds", number)) => options.rounds = Some(number.parse::<usize>()?.max(1)),
                Some(("scale", number)) => options.scale = Some(number.parse()?),
                Some((name, _)) => return Err(format!("there is no option {name}: see scripts/bench").into()),
                None if argument == "--bench" => {}
                None if argument == "show" => options.is_showing = true,
                None => options.words.push(argument),
            }
        }
        Ok(options)
    }

    /// Whether every row runs in full.
    pub fn is_everything(&self) -> bool {
        self.words.is_empty() && self.clients.is_none() && self.modes.is_none() && self.scale.is_none()
    }

    pub fn wants(&self, name: &str) -> bool {
        self.words.is_empty() || self.words.iter().any(|word| name.to_lowercase().contains(word))
    }

    /// What is to run of a row, if anything.
    pub fn narrow(&self, mut row: Row) -> Option<Row> {
        row.clients.retain(|&client| self.wants_client(client));
        row.modes.retain(|&(mode, _)| self.wants_mode(mode));
        row.rounds = self.rounds.unwrap_or(row.rounds);
        for (_, records) in &mut row.modes {
            // A paced run leaves its first record out.
            *records = ((*records as f64 * self.scale.unwrap_or(1.0)) as u64).max(2);
        }
        let is_empty = row.clients.is_empty() || row.modes.is_empty();
        if is_empty { None } else { Some(row) }
    }

    fn wants_client(&self, client: Client) -> bool {
        self.clients.as_ref().is_none_or(|names| names.contains(&client.name().to_lowercase()))
    }

    fn wants_mode(&self, mode: Mode) -> bool {
        let mode = if mode == Mode::Paced { Mode::Produce } else { mode };
        self.modes.as_ref().is_none_or(|names| names.iter().any(|name| name == mode.name()))
    }
}
