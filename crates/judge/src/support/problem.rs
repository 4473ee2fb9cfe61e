//! A mistake in the user's input, shown as a compiler would show it.

use std::fmt;

use super::place::Place;
use super::suggest::nearest;

/// How much of a long line is shown on each side of the caret.
const CONTEXT: usize = 70;

#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub message: String,
    pub place: Option<Box<Place>>,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            place: None,
            hint: None,
        }
    }

    pub fn at(mut self, place: Place) -> Self {
        self.place = Some(Box::new(place));
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn maybe_hint(mut self, hint: Option<String>) -> Self {
        self.hint = hint.or(self.hint);
        self
    }

    /// Adds a "did you mean" hint with the choice nearest to `word`. If none is near, the hint lists the choices.
    pub fn suggest<S: AsRef<str>>(self, word: &str, choices: &[S]) -> Self {
        let listed: Vec<_> = choices
            .iter()
            .map(|choice| format!("`{}`", choice.as_ref()))
            .collect();
        match nearest(word, choices) {
            Some(choice) => self.hint(format!("did you mean `{choice}`?")),
            None if listed.is_empty() => self,
            None => self.hint(format!("expected one of {}", listed.join(", "))),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(place) = &self.place {
            write!(f, "\n{}", excerpt(place))?;
        }
        if let Some(hint) = &self.hint {
            write!(f, "\n  hint: {hint}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Problem {}

/// Several mistakes, so that one run reports them all.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n\nerror: "))]
pub struct Problems(pub Vec<Problem>);

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

/// The place of a stretch of `text`, given in bytes.
pub fn place_in(file: &str, text: &str, start: usize, end: usize) -> Place {
    let start = text.floor_char_boundary(start);
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let line_end = text[start..]
        .find('\n')
        .map_or(text.len(), |newline| start + newline);
    let end = text.floor_char_boundary(end.clamp(start, line_end));
    Place {
        file: file.to_owned(),
        line: text[..start].bytes().filter(|byte| *byte == b'\n').count() + 1,
        column: text[line_start..start].chars().count() + 1,
        width: text[start..end].trim_end().chars().count().max(1),
        text: text[line_start..line_end].trim_end().to_owned(),
    }
}

/// Shows a place as a compiler would: the file, the line, and carets under the place. A long line is cut on both sides.
pub fn excerpt(place: &Place) -> String {
    if place.text.is_empty() && place.column > 1 {
        // The line has been withheld, since it may hold a secret.
        return format!("  --> {place}:{}", place.column);
    }
    let before = place.column.saturating_sub(1);
    let skipped = before.saturating_sub(CONTEXT);
    let shown_before = before - skipped;
    let width = place.width.clamp(1, CONTEXT);

    let line = place.text.replace(char::is_control, " ");
    let shown_length = shown_before + width + CONTEXT;
    let text: String = line.chars().skip(skipped).take(shown_length).collect();
    let lead: String = text.chars().take(shown_before).collect();
    let carets = " ".repeat(console::measure_text_width(&lead)) + &"^".repeat(width);

    let number = place.line.to_string();
    let gutter = " ".repeat(number.len());
    let column = place.column;
    format!(" {gutter}--> {place}:{column}\n {number} | {text}\n {gutter} | {carets}")
}
