//! Reads the kinds of value that several keys of a target have.

use wildmatch::WildMatch;

use crate::support::yaml::Node;
use crate::support::{Problem, template};

/// Names with their texts, such as headers or environment variables.
pub type Settings = Vec<(String, String)>;

/// The placeholders in the commands and the files of a server that stackquake starts.
pub(super) const FOR_SERVER: [&str; 4] = ["port", "ports.NAME", "token", "here"];

/// The entries of a map that may be left out.
pub(super) fn entries_of(node: Option<&Node>) -> Result<&[(Node, Node)], Problem> {
    match node {
        Some(node) => node.entries(),
        None => Ok(&[]),
    }
}

/// Reads a value that may be left out, be one item, or be a list of items.
pub(super) fn each<T>(
    node: Option<&Node>,
    read: impl Fn(&Node) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    match node {
        Some(node) => node.one_or_many().iter().map(read).collect(),
        None => Ok(Vec::new()),
    }
}

/// Reads an optional glob, or list of globs.
pub(super) fn globs(node: Option<&Node>) -> Result<Vec<WildMatch>, Problem> {
    let Some(node) = node else {
        return Ok(Vec::new());
    };
    let globs = node.strings()?;
    Ok(globs.iter().map(|glob| WildMatch::new(glob)).collect())
}

/// Reads a map from names to texts, which may have these placeholders.
pub(super) fn settings(node: Option<&Node>, placeholders: &[&str]) -> Result<Settings, Problem> {
    let Some(node) = node else {
        return Ok(Vec::new());
    };
    template::check(node, placeholders)?;
    node.entries()?
        .iter()
        .map(|(name, value)| Ok((name.string()?, value.string()?)))
        .collect()
}

/// Reads the path of a URL.
pub(super) fn path(node: &Node) -> Result<String, Problem> {
    let text = node.string()?;
    if !text.starts_with('/') {
        return Err(node.problem("expected a path").hint("start it with `/`"));
    }
    Ok(text)
}
