//! Reads a node as the type that its place calls for, or says what is wrong there.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::support::place::Place;
use crate::support::problem::{Problem, place_in};

const LONGEST_DURATION: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) struct Document {
    pub name: String,
    pub text: String,
    line_starts: Vec<usize>,
}

impl Document {
    pub fn new(name: &str, text: String) -> Self {
        let mut line_starts = vec![0];
        for (newline, _) in text.match_indices('\n') {
            line_starts.push(newline + 1);
        }
        Self {
            name: name.to_owned(),
            text,
            line_starts,
        }
    }

    /// Converts a span of bytes to a line and column. Every step of a suite asks for its place, so the line is found by
    /// binary search, and not by scanning the text.
    fn place(&self, span: &Range<usize>) -> Place {
        let line = self
            .line_starts
            .partition_point(|start| *start <= span.start);
        let start = self.line_starts[line - 1];
        Place {
            line,
            ..place_in(
                &self.name,
                &self.text[start..],
                span.start - start,
                span.end.saturating_sub(start),
            )
        }
    }
}

pub(super) enum Content {
    /// An unquoted scalar, kept as it was typed so that `5.40` is not `5.4`.
    Plain(String),
    Quoted(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

#[derive(Clone)]
pub struct Node {
    source: Arc<Document>,
    span: Range<usize>,
    content: Arc<Content>,
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.json())
    }
}

impl Node {
    pub(super) fn new(source: &Arc<Document>, span: Range<usize>, content: Content) -> Self {
        Self {
            source: source.clone(),
            span,
            content: Arc::new(content),
        }
    }

    pub(super) fn content(&self) -> &Content {
        &self.content
    }

    /// A null at this node's place: the body of a step that is written as a bare word.
    pub fn emptied(&self) -> Self {
        Self::new(
            &self.source,
            self.span.clone(),
            Content::Plain(String::new()),
        )
    }

    /// A map at this node's place. Of entries with one key, the last is kept.
    pub fn with_entries(&self, entries: impl IntoIterator<Item = (Node, Node)>) -> Self {
        let unique: indexmap::IndexMap<_, _> = entries
            .into_iter()
            .map(|entry| (entry.0.key().to_owned(), entry))
            .collect();
        Self::new(
            &self.source,
            self.span.clone(),
            Content::Map(unique.into_values().collect()),
        )
    }

    pub fn with_items(&self, items: Vec<Node>) -> Self {
        Self::new(&self.source, self.span.clone(), Content::List(items))
    }

    pub fn with_text(&self, text: String) -> Self {
        Self::new(&self.source, self.span.clone(), Content::Quoted(text))
    }

    /// The tree with each scalar, keys too, replaced by what `change` makes of it.
    pub fn rewritten(
        &self,
        change: &dyn Fn(&Node) -> Result<Node, Problem>,
    ) -> Result<Self, Problem> {
        match self.content() {
            Content::List(items) => {
                let mut rewritten = Vec::new();
                for item in items {
                    rewritten.push(item.rewritten(change)?);
                }
                Ok(self.with_items(rewritten))
            }
            Content::Map(entries) => {
                let mut rewritten = Vec::new();
                for (key, value) in entries {
                    rewritten.push((change(key)?, value.rewritten(change)?));
                }
                Ok(self.with_entries(rewritten))
            }
            _ => change(self),
        }
    }

    pub fn place(&self) -> Place {
        self.source.place(&self.span)
    }

    /// Converts a position in this scalar's text, such as an inline program, to a position in the YAML file. Returns
    /// the place of the whole scalar if that line is not in the file verbatim.
    pub fn place_within(&self, inner: &Place) -> Place {
        let Some(line_start) = self.start_of_inner_line(inner) else {
            return self.place();
        };
        let line = place_in(&self.source.name, &self.source.text, line_start, line_start);
        let outer_length = line.text.chars().count();
        let indent = outer_length.saturating_sub(inner.text.chars().count());
        Place {
            column: indent + inner.column,
            width: inner.width,
            ..line
        }
    }

    /// The offset in the file of a line of this scalar's own text. The line is found by its text, without its indentation.
    fn start_of_inner_line(&self, inner: &Place) -> Option<usize> {
        let wanted = inner.text.trim();
        if wanted.is_empty() {
            return None;
        }
        let earlier_lines = self.text().unwrap_or_default().lines().take(inner.line - 1);
        let mut copies_to_skip = earlier_lines.filter(|line| line.trim() == wanted).count();

        let file = &self.source.text;
        let mut start = file[..self.span.start]
            .rfind('\n')
            .map_or(0, |newline| newline + 1);
        for line in file[start..self.span.end.max(start)].split_inclusive('\n') {
            if line.trim() == wanted {
                if copies_to_skip == 0 {
                    return Some(start);
                }
                copies_to_skip -= 1;
            }
            start += line.len();
        }
        None
    }

    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.place())
    }

    /// Builds the error "expected `what`, found ...", which points at this node.
    fn expected(&self, what: &str) -> Problem {
        let found = match self.content() {
            _ if self.is_null() => "nothing".to_owned(),
            Content::Plain(text) | Content::Quoted(text) => {
                format!("`{}`", text.lines().next().unwrap_or(""))
            }
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "keys and values".to_owned(),
        };
        self.problem(format!("expected {what}, found {found}"))
    }

    pub fn is_null(&self) -> bool {
        let Content::Plain(text) = self.content() else {
            return false;
        };
        matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL")
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content(), Content::Map(_))
    }

    /// The text of a map's key, which is always a scalar.
    pub fn key(&self) -> &str {
        match self.content() {
            Content::Plain(text) | Content::Quoted(text) => text,
            _ => "",
        }
    }

    pub fn text(&self) -> Result<&str, Problem> {
        match self.content() {
            Content::Plain(text) | Content::Quoted(text) if !self.is_null() => Ok(text),
            Content::Map(_) => Err(self
                .expected("text")
                .hint("quote a value that holds `: ` or starts with `{`")),
            _ => Err(self
                .expected("text")
                .hint("write one value here, and quote it if it starts with `#` or `[`")),
        }
    }

    pub fn string(&self) -> Result<String, Problem> {
        self.text().map(str::to_owned)
    }

    pub fn strings(&self) -> Result<Vec<String>, Problem> {
        self.one_or_many().iter().map(Self::string).collect()
    }

    pub fn boolean(&self) -> Result<bool, Problem> {
        match self.key().to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    /// A whole number that is at least `least`.
    pub fn whole(&self, least: u32) -> Result<u32, Problem> {
        match self.key().parse() {
            Ok(number) if number >= least => Ok(number),
            _ => Err(self.expected(&format!("a whole number from {least}"))),
        }
    }

    pub fn duration(&self) -> Result<Duration, Problem> {
        if let Ok(duration) = humantime::parse_duration(self.key().trim())
            && !duration.is_zero()
            && duration <= LONGEST_DURATION
        {
            return Ok(duration);
        }
        let problem = self.expected("a duration of up to 7 days");
        Err(problem.hint("give a unit, as in `500ms`, `30s` or `2m`"))
    }

    /// One of a fixed set of words; `what` names the set.
    pub fn choice<T: Clone>(&self, what: &str, choices: &[(&str, T)]) -> Result<T, Problem> {
        let word = self.text()?;
        if let Some((_, value)) = choices.iter().find(|(name, _)| *name == word) {
            return Ok(value.clone());
        }
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        let problem = self.problem(format!("unknown {what} `{word}`"));
        Err(problem.suggest(word, &names))
    }

    /// The variant of an enum whose name this scalar is.
    pub fn variant<T: strum::VariantArray + Clone + ToString>(
        &self,
        what: &str,
    ) -> Result<T, Problem> {
        let names: Vec<_> = T::VARIANTS.iter().map(T::to_string).collect();
        let choices: Vec<_> = names.iter().map(String::as_str).zip(T::VARIANTS).collect();
        self.choice(what, &choices).cloned()
    }

    pub fn list(&self) -> Result<&[Node], Problem> {
        match self.content() {
            Content::List(items) => Ok(items),
            _ => Err(self.expected("a list").hint("start each item with `- `")),
        }
    }

    /// The items of a list. A null counts as no items, and any other node as a list of itself.
    pub fn one_or_many(&self) -> &[Node] {
        match self.content() {
            Content::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    /// A map's keys and values. Nothing at all counts as an empty map.
    pub fn entries(&self) -> Result<&[(Node, Node)], Problem> {
        match self.content() {
            Content::Map(entries) => Ok(entries),
            _ if self.is_null() => Ok(&[]),
            _ => Err(self
                .expected("keys and values")
                .hint("write `key: value`, with a space after the colon")),
        }
    }

    /// A map whose keys must be among `allowed`, or start with `x-`. `what` names it: "a case".
    pub fn fields<S: AsRef<str>>(&self, what: &str, allowed: &[S]) -> Result<Fields<'_>, Problem> {
        let entries = self.entries()?;
        for (key, value) in entries {
            let name = key.key();
            if name.starts_with("x-") || allowed.iter().any(|allowed| allowed.as_ref() == name) {
                continue;
            }
            let problem = key.problem(format!("unknown key `{name}` in {what}"));
            return Err(if name.contains(['\u{a0}', '\u{200b}', '\u{feff}']) {
                let hint = "it holds an invisible character, as text copied from a web page does; retype it";
                problem.hint(hint)
            } else if name.contains(':') && value.is_null() {
                problem.hint("put a space after the key's colon")
            } else {
                problem.suggest(name, allowed)
            });
        }
        Ok(Fields {
            node: self,
            what: what.to_owned(),
            entries,
        })
    }

    /// Follows a path of keys and indexes as far as it exists, and returns the node reached, for an error to point at.
    /// If the path ends on a map's key, returns the key's node and not its value.
    pub fn locate(&self, path: &[String]) -> &Node {
        let Some((first, rest)) = path.split_first() else {
            return self;
        };
        let child = match self.content() {
            Content::Map(entries) => {
                let entry = entries.iter().find(|(key, _)| key.key() == first);
                entry.map(|(key, value)| if rest.is_empty() { key } else { value })
            }
            Content::List(items) => first.parse().ok().and_then(|index: usize| items.get(index)),
            _ => None,
        };
        child.map_or(self, |child| child.locate(rest))
    }

    /// Every scalar value below this node.
    pub fn scalars(&self) -> Vec<&Node> {
        match self.content() {
            Content::List(items) => items.iter().flat_map(Self::scalars).collect(),
            Content::Map(entries) => entries
                .iter()
                .flat_map(|(_, value)| value.scalars())
                .collect(),
            _ => vec![self],
        }
    }

    /// The node as JSON. An unquoted number is a number only if it would be written back the same.
    pub fn json(&self) -> Value {
        match self.content() {
            _ if self.is_null() => Value::Null,
            Content::Plain(text) => match text.as_str() {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                _ => match text.parse::<serde_json::Number>() {
                    Ok(number) if number.to_string() == *text => number.into(),
                    _ => text.as_str().into(),
                },
            },
            Content::Quoted(text) => text.as_str().into(),
            Content::List(items) => items.iter().map(Self::json).collect(),
            Content::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.key(), value.json()))
                .collect(),
        }
    }
}

/// A map whose keys have been checked against those that its place allows.
pub struct Fields<'a> {
    node: &'a Node,
    what: String,
    entries: &'a [(Node, Node)],
}

impl<'a> Fields<'a> {
    pub fn get(&self, name: &str) -> Option<&'a Node> {
        self.entries
            .iter()
            .find(|(key, _)| key.key() == name)
            .map(|(_, value)| value)
    }

    /// The node of the key itself, for a problem that is to point at the key and not at its value.
    pub fn key(&self, name: &str) -> Option<&'a Node> {
        self.entries
            .iter()
            .map(|(key, _)| key)
            .find(|key| key.key() == name)
    }

    /// The value of a key that must be given.
    pub fn need(&self, name: &str) -> Result<&'a Node, Problem> {
        if let Some(value) = self.get(name) {
            return Ok(value);
        }
        let problem = self.node.problem(format!("{} needs `{name}`", self.what));
        Err(problem.hint(format!("add `{name}: ...`")))
    }

    /// Reads a key that may be absent.
    pub fn read<T>(
        &self,
        name: &str,
        reader: impl FnOnce(&'a Node) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        self.get(name).map(reader).transpose()
    }

    /// Refuses keys that the map allows in general but not in this use; `reason` ends the message.
    pub fn refuse(&self, names: &[&str], reason: &str) -> Result<(), Problem> {
        match names.iter().find_map(|name| self.key(name)) {
            Some(key) => Err(key
                .problem(format!("`{}` {reason}", key.key()))
                .hint("remove it")),
            None => Ok(()),
        }
    }

    /// Returns the name and value of the one key among `names` that the map has. Fails if it has none, or several.
    pub fn one_of(&self, names: &[&'static str]) -> Result<(&'static str, &'a Node), Problem> {
        let mut given = names
            .iter()
            .filter_map(|name| Some((*name, self.get(name)?)));
        match (given.next(), given.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(self.node.problem(format!(
                "{} needs exactly one of `{}`",
                self.what,
                names.join("`, `")
            ))),
        }
    }
}
