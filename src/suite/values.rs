//! Reads the values that several kinds of step share.

use regex::Regex;

use super::model::{MAIN_STACK, SETUP_STACK};
use crate::support::yaml::{Fields, Node};
use crate::support::{Problem, plain_text, template};

pub(super) const PLACEHOLDERS: [&str; 6] = [
    "prefix",
    "stack",
    "account",
    "region",
    "output.NAME",
    "state.NAME",
];

/// Reads the name of a step's stack.
pub(super) fn stack(fields: &Fields<'_>) -> Result<String, Problem> {
    let Some(node) = fields.get("stack") else {
        return Ok(MAIN_STACK.into());
    };
    let name = node.text()?;
    if name == SETUP_STACK {
        return Err(node
            .problem("this is the setup program's stack")
            .hint("choose another name"));
    }
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if name.is_empty() || !name.chars().all(is_allowed) {
        let problem = node.problem(format!("`{name}` cannot name a stack"));
        return Err(problem.hint("use letters, digits, `-` and `_`"));
    }
    Ok(name.to_owned())
}

/// Reads a regular expression, and returns its text unchanged. The text may hold placeholders, so it is checked with a
/// sample value in the place of each.
pub(super) fn regex(node: &Node) -> Result<String, Problem> {
    let sample = template::fill(&node.text()?.into(), &|_| Some("x".into())).unwrap_or_default();
    if let Err(error) = Regex::new(&plain_text(&sample)) {
        let error = error.to_string();
        let last_line = error.lines().last().unwrap_or_default();
        let reason = last_line.trim_start_matches("error: ");
        let problem = node.problem(format!("not a regular expression: {reason}"));
        return Err(problem.hint("put `\\` before a literal `(`, `[` or `*`"));
    }
    Ok(node.key().to_owned())
}

/// Reads a region's name, which must have the form of `eu-west-1`.
pub(super) fn region(node: &Node) -> Result<String, Problem> {
    let region = node.text()?;
    let plain = region
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if plain && region.matches('-').count() >= 2 && region.ends_with(|c: char| c.is_ascii_digit()) {
        return Ok(region.to_owned());
    }
    Err(node
        .problem(format!("`{region}` is not a region"))
        .hint("for example `eu-west-1`"))
}
