//! Parses YAML text into a tree of nodes, within limits on its depth and size.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

use super::node::{Content, Document, Node};
use crate::support::problem::{Problem, place_in};

const MAX_DEPTH: usize = 64;
/// The limits on nodes and on bytes count what aliases stand for, so that a small file cannot unfold into a huge one.
const MAX_NODES: usize = 250_000;
const MAX_UNFOLDED_BYTES: usize = 32 << 20;

/// The parser gives this id to a node that has no anchor.
const NO_ANCHOR: usize = 0;

/// Parses a text of any length. Only what its aliases add to it is limited.
pub fn parse_long(name: &str, text: &str) -> Result<Node, Problem> {
    let mut tree = Tree {
        allowance: text.len(),
        ..Tree::default()
    };
    build(name, text, &mut tree)
}

pub fn parse(name: &str, text: &str) -> Result<Node, Problem> {
    build(name, text, &mut Tree::default())
}

/// Returns the text's first problem, if that is a key which one map has twice.
pub fn repeated_key(name: &str, text: &str) -> Option<Problem> {
    let mut tree = Tree::default();
    match build(name, text, &mut tree) {
        Err(problem) if tree.has_repeated_key => Some(problem),
        _ => None,
    }
}

/// Parses the text into `tree`, and returns the root. Drops a byte order mark and normalises line endings first. An
/// empty document gives a null node.
fn build(name: &str, text: &str, tree: &mut Tree) -> Result<Node, Problem> {
    let text = text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let source = Arc::new(Document::new(name, text));
    for event in Parser::new_from_str(&source.text) {
        let (event, span) = event.map_err(|error| syntax_problem(&source, &error))?;
        tree.take(&source, event, span.byte_range().unwrap_or_default())?;
    }
    match tree.root.take() {
        Some(root) => Ok(root),
        None => Ok(Node::new(&source, 0..0, Content::Plain(String::new()))),
    }
}

/// Turns the parser's error into a problem, with a hint at its most likely cause.
fn syntax_problem(source: &Document, error: &ScanError) -> Problem {
    let offset = error.marker().byte_offset().unwrap_or_default();
    let place = place_in(&source.name, &source.text, offset, offset);
    let info = error.info();
    if info.contains("recursion") || info.contains("nesting") {
        return too_deep().at(place);
    }
    let mut lines_so_far = source.text.lines().take(place.line);
    let hint = if place.text.contains('\t') {
        "YAML is indented with spaces, not tabs"
    } else if source.text.trim_start().starts_with("```") {
        "the file starts with a Markdown fence; take out its first and last lines"
    } else if lines_so_far.any(|line| line.contains('\u{a0}')) {
        "this line or one above has a no-break space, as text copied from a web page does; use plain spaces"
    } else if place.text.contains("{{") {
        "quote a value that starts with `{{`, as in \"{{ prefix }}-app\""
    } else if info.contains("anchor") || info.contains("alias") {
        "`*` starts an alias, which needs an earlier `&anchor`; quote a glob, as in \"*:Create*\""
    } else {
        "check the indentation and brackets here and above, and quote values that hold `: ` or ` #`"
    };
    Problem::new(format!("not valid YAML: {info}"))
        .at(place)
        .hint(hint)
}

fn too_deep() -> Problem {
    Problem::new(format!(
        "nested deeper than the limit of {MAX_DEPTH} levels"
    ))
    .hint("write a deep value as a JSON string")
}

/// What a node amounts to once its aliases are unfolded.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
    depth: usize,
}

/// A list or a map whose end the parser has not reached yet.
struct Open {
    start: Range<usize>,
    anchor: usize,
    children: Vec<Node>,
    size: Size,
}

/// The tree that is being built from the parser's events.
#[derive(Default)]
struct Tree {
    open: Vec<Open>,
    anchors: HashMap<usize, (Node, Size)>,
    root: Option<Node>,
    has_repeated_key: bool,
    /// How many values, and how many bytes, the tree may have beyond the usual limits.
    allowance: usize,
}

impl Tree {
    /// Adds one of the parser's events to the tree.
    fn take(
        &mut self,
        source: &Arc<Document>,
        event: Event<'_>,
        span: Range<usize>,
    ) -> Result<(), Problem> {
        let here = || place_in(&source.name, &source.text, span.start, span.end);
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let size = Size {
                    nodes: 1,
                    bytes: value.len(),
                    depth: 0,
                };
                let text = value.into_owned();
                let content = match (style, tag.as_ref().map(|tag| tag.suffix())) {
                    (ScalarStyle::Plain { .. }, None)
                    | (_, Some("int" | "float" | "bool" | "null")) => Content::Plain(text),
                    (_, None | Some("str")) => Content::Quoted(text),
                    (_, Some(tag)) => {
                        let problem =
                            Problem::new(format!("the YAML tag `!{tag}` is not supported"));
                        return Err(problem
                            .at(here())
                            .hint("quote a value that starts with `!`"));
                    }
                };
                self.attach(Node::new(source, span, content), size, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, size)) = self.anchors.get(&anchor_id).cloned() else {
                    let problem = Problem::new("this alias is inside the anchor that it names");
                    return Err(problem.at(here()));
                };
                self.attach(node, size, NO_ANCHOR)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if self.open.len() >= MAX_DEPTH {
                    return Err(too_deep().at(here()));
                }
                let size = Size {
                    nodes: 1,
                    ..Size::default()
                };
                self.open.push(Open {
                    start: span,
                    anchor: anchor_id,
                    children: Vec::new(),
                    size,
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else {
                    return Ok(());
                };
                let content = match event {
                    Event::MappingEnd { .. } => Content::Map(self.pairs(open.children)?),
                    _ => Content::List(open.children),
                };
                let node = Node::new(source, open.start.start..span.end, content);
                self.attach(node, open.size, open.anchor)
            }
            _ => Ok(()),
        }
    }

    /// Pairs keys with values, and folds in `<<` merges, which a written key overrides.
    fn pairs(&mut self, children: Vec<Node>) -> Result<Vec<(Node, Node)>, Problem> {
        let mut written = Vec::new();
        let mut merged = Vec::new();
        let mut seen = HashSet::new();
        let mut children = children.into_iter();
        while let (Some(key), Some(value)) = (children.next(), children.next()) {
            let name = match key.content() {
                Content::Plain(name) if name == "<<" => {
                    for map in value.one_or_many() {
                        merged.extend(map.entries()?.iter().cloned());
                    }
                    continue;
                }
                Content::Plain(name) | Content::Quoted(name) => name.clone(),
                _ => {
                    let hint = "quote a value that starts with `{{`, as in \"{{ prefix }}-app\"";
                    return Err(key
                        .problem("YAML reads this as a key, which must be plain text")
                        .hint(hint));
                }
            };
            if !seen.insert(name.clone()) {
                self.has_repeated_key = true;
                let hint = "remove one, or put `- ` before it if it starts a new item of a list";
                return Err(key
                    .problem(format!("the key `{name}` is given twice"))
                    .hint(hint));
            }
            written.push((key, value));
        }
        for (key, value) in merged {
            let is_new = seen.insert(key.key().to_owned());
            if is_new {
                written.push((key, value));
            }
        }
        Ok(written)
    }

    /// Adds a finished node to the list or map that is open, or else makes it the root. Enforces the limits.
    fn attach(&mut self, node: Node, size: Size, anchor: usize) -> Result<(), Problem> {
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        let level = self.open.len();
        let Some(parent) = self.open.last_mut() else {
            return self.set_root(node);
        };
        parent.size.nodes += size.nodes;
        parent.size.bytes += size.bytes;
        parent.size.depth = parent.size.depth.max(size.depth + 1);
        if level + size.depth > MAX_DEPTH {
            return Err(too_deep().at(node.place()));
        }
        if parent.size.nodes > MAX_NODES + self.allowance
            || parent.size.bytes > MAX_UNFOLDED_BYTES + self.allowance
        {
            let limits = format!("{MAX_NODES} values or {} MiB", MAX_UNFOLDED_BYTES >> 20);
            let hint = "use fewer aliases of aliases";
            return Err(node
                .problem(format!(
                    "with its aliases unfolded, the file passes the limit of {limits}"
                ))
                .hint(hint));
        }
        parent.children.push(node);
        Ok(())
    }

    /// Takes a whole document as the root. An empty document is ignored, and a second one is refused.
    fn set_root(&mut self, node: Node) -> Result<(), Problem> {
        if node.is_null() {
            return Ok(());
        }
        if self.root.is_some() {
            let problem = node.problem("a second YAML document starts here");
            return Err(problem.hint("a file holds one suite: remove the `---`, or split the file"));
        }
        self.root = Some(node);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn value(text: &str) -> serde_json::Value {
        parse("s.yaml", text).unwrap().json()
    }

    fn refusal(text: &str) -> String {
        parse("s.yaml", text).unwrap_err().to_string()
    }

    #[test]
    fn byte_order_marks_and_line_endings_change_nothing() {
        let expected = json!({"a": "x\ny\n"});
        assert_eq!(value("\u{feff}a: |\r\n  x\r\n  y\r\n"), expected);
    }

    #[test]
    fn a_written_key_overrides_a_merged_one() {
        assert_eq!(
            value("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")["b"],
            json!({"y": 3, "x": 1})
        );
    }

    #[test]
    fn a_number_that_would_lose_digits_stays_text() {
        assert_eq!(
            value("[5.40, 012, 1e3, 12, 1.5, no, true]"),
            json!(["5.40", "012", "1e3", 12, 1.5, "no", true])
        );
    }

    #[test]
    fn bombs_are_refused_at_a_stated_limit() {
        let mut bomb = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");
        for level in 1..30 {
            bomb += &format!(
                "a{level}: &a{level} [{}]\n",
                format!("*a{},", level - 1).repeat(9)
            );
        }
        assert!(refusal(&bomb).contains("limit of 250000 values"));
        assert!(refusal(&"[".repeat(100_000)).contains("limit of 64 levels"));
        assert!(refusal(&"- ".repeat(100_000)).contains("limit of 64 levels"));
        let chain: String = (1..99)
            .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
            .collect();
        assert!(refusal(&format!("a0: &a0 x\n{chain}")).contains("limit of 64 levels"));
        assert!(refusal("a: &a [*a]").contains("inside the anchor"));
    }

    #[test]
    fn common_slips_name_their_cause() {
        assert!(refusal("a: 1\na: 2").contains("given twice"));
        assert!(refusal("a: {{ prefix }}").contains("quote a value"));
        assert!(refusal("a: 1\n---\nb: 2").contains("second YAML document"));
        assert!(refusal("```yaml\na: 1\n```").contains("Markdown fence"));
        assert!(refusal("a:\u{a0}1\nb: 2").contains("no-break space"));
        assert!(refusal("a:\n\t- b").contains("not tabs"));
    }
}
