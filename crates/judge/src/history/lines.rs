//! A history as JSON Lines: a header with the format and the case, and then one event on each line.

use std::io::BufRead;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::event::History;
use super::migrate::classify_stored_text;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header<C> {
    format: u32,
    case: C,
}

impl History {
    /// Writes the history as JSON Lines: a header, and then one line for each entry.
    pub fn to_lines(&self) -> Result<Vec<u8>> {
        let mut lines = serde_json::to_vec(&Header {
            format: FORMAT,
            case: &self.case,
        })?;
        lines.push(b'\n');
        for entry in &self.entries {
            serde_json::to_writer(&mut lines, entry)?;
            lines.push(b'\n');
        }
        Ok(lines)
    }

    /// Reads a history. `name` is its file's name, for errors.
    ///
    /// A last line that was cut off is dropped. The history then lacks its end, and is judged as one that was stopped.
    pub fn from_lines(name: &str, text: impl BufRead) -> Result<Self> {
        let mut lines = text.split(b'\n').enumerate().peekable();
        let (_, first) = lines.next().with_context(|| format!("{name} is empty"))?;
        let not_history = || format!("{name}:1: not a stackquake history");
        let Header { format, case } = serde_json::from_slice(&first?).with_context(not_history)?;
        if format > FORMAT {
            bail!(
                "{name}:1: history format {format} needs a newer stackquake (this one reads {FORMAT})"
            );
        }
        let case = serde_json::from_value(case).with_context(not_history)?;
        let mut entries = Vec::new();
        while let Some((index, line)) = lines.next() {
            match serde_json::from_slice(&line?) {
                Ok(entry) => entries.push(entry),
                Err(error) if error.is_eof() && lines.peek().is_none() => {}
                Err(error) => bail!("{name}:{}: damaged event: {error}", index + 1),
            }
        }
        let mut history = classify_stored_text(Self { case, entries });
        history.add_missing_facts();
        Ok(history)
    }
}
