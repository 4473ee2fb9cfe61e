//! Reads a resource as a plan shows it, or a block with `+` and `-` before its lines, back into HCL.
//!
//! Such a *diff* has two *sides*: the block before the change, and the block after it. A line's *mark* says which sides
//! have the line. An arrow, as in `size = 1 -> 2`, gives each side a value of its own.

use std::sync::LazyLock;

use hcl_edit::structure::{Body, Structure};
use regex::Regex;

use super::repair::LEFT_OUT;
use crate::support::{escape_templates, pattern};

const UNKNOWN: &str = "(known after apply)";
/// A plan shows these attributes of a resource, and no program can set them.
const COMPUTED: [&str; 8] = [
    "id",
    "arn",
    "tags_all",
    "object",
    "accessor",
    "owner_id",
    "unique_id",
    "create_date",
];
/// Kubernetes sets these attributes in an object's `metadata` block.
const COMPUTED_METADATA: [&str; 4] = ["generation", "resource_version", "self_link", "uid"];

/// A line's mark, the name that it assigns to, and the rest of it without the plan's closing remark.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\s*(?:(?<mark>-/\+|\+/-|[-+~!])\s+)?(?:(?<name>[\w-]+|"(?:[^"\\]|\\.)*")\s*=\s*)?(?<value>.*?)(?:\s*# (?:forces replacement|whitespace changes))?\s*$"#,
    )
});
/// The two values round an arrow that is not inside a string.
static ARROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^((?:"(?:[^"\\]|\\.)*"|[^"])*?) -> (.*)$"#));

/// The two sides of a diff. Either may be cut short, as the diff was.
pub(super) struct Sides {
    pub before: String,
    pub after: String,
    /// The plan leaves out attributes, blocks or elements that do not change.
    pub hides_parts: bool,
}

/// One side of a diff while it is written.
#[derive(Default)]
struct Side {
    text: String,
    /// The values that span several lines and have not ended yet, outermost first.
    open: Vec<OpenValue>,
}

struct OpenValue {
    /// Where the value's first line starts in the side's text, or `None` if this side lacks the value.
    start: Option<usize>,
    name: Option<String>,
}

impl Side {
    fn is_writing(&self) -> bool {
        self.open.last().is_none_or(|value| value.start.is_some())
    }

    fn write(&mut self, name: Option<&str>, value: &str) {
        if !self.is_writing() {
            return;
        }
        let value = if value.starts_with("(sensitive") {
            LEFT_OUT
        } else {
            value
        };
        self.text += &"  ".repeat(self.open.len().min(20));
        match name {
            Some(name) => self.text += &format!("{name} = {value}\n"),
            None => self.text += &format!("{value}\n"),
        }
    }

    /// Starts a value that spans several lines. `first_line` is `None` if this side lacks the value.
    fn begin(&mut self, name: Option<&str>, first_line: Option<&str>) {
        let mut start = None;
        if let Some(first_line) = first_line
            && self.is_writing()
        {
            start = Some(self.text.len());
            self.write(name, first_line);
        }
        let name = name.map(str::to_owned);
        self.open.push(OpenValue { start, name });
    }

    /// Ends the innermost value with its last line.
    fn end(&mut self, last_line: &str) {
        if self.open.pop().is_some_and(|value| value.start.is_some()) {
            self.write(None, last_line);
        }
    }

    /// Takes the innermost value back, and writes `replacement` in its place if there is one.
    fn replace(&mut self, replacement: Option<&str>) {
        let Some(OpenValue {
            start: Some(start),
            name,
        }) = self.open.pop()
        else {
            return;
        };
        self.text.truncate(start);
        if let Some(replacement) = replacement {
            self.write(name.as_deref(), replacement);
        }
    }
}

/// Splits a diff into its sides. In a plan, `${` is plain text, and the attributes that no program can set are dropped.
pub(super) fn sides(diff: &str, is_from_plan: bool) -> Sides {
    let mut before = Side::default();
    let mut after = Side::default();
    let mut hides_parts = false;
    let mut is_in_heredoc = false;
    let diff = if is_from_plan {
        escape_templates(diff)
    } else {
        diff.to_owned()
    };
    for line in diff.lines() {
        let Some(found) = LINE.captures(line) else {
            continue;
        };
        let mark = found.name("mark").map_or("", |mark| mark.as_str());
        let name = found.name("name").map(|name| name.as_str());
        let value = &found["value"];
        let is_computed = is_from_plan && name.is_some_and(|name| is_computed(name, &after));
        let is_before = mark != "+" && !is_computed;
        let is_after = mark != "-" && !is_computed;

        if is_in_heredoc && !value.starts_with("EOT") {
            if is_before {
                before.write(name, value);
            }
            if is_after {
                after.write(name, value);
            }
            continue;
        }
        if value.is_empty() || value.starts_with('#') {
            hides_parts |= value.ends_with("hidden)");
            continue;
        }
        let (old, new) = match ARROW.captures(value) {
            Some(arrow) => (arrow.extract::<2>().1[0], arrow.extract::<2>().1[1]),
            None => (value, value),
        };
        let is_unknown = new.trim_end_matches(',').ends_with(UNKNOWN);
        if is_in_heredoc || old.starts_with(['}', ']', ')']) {
            is_in_heredoc = false;
            if is_unknown {
                before.replace(None);
                after.replace(None);
            } else if old == new {
                before.end(old);
                after.end(new);
            } else {
                before.end(old);
                after.replace((new != "null").then_some(new));
            }
        } else if new.ends_with(['{', '[', '(']) || new == "<<-EOT" {
            is_in_heredoc = new == "<<-EOT";
            if old != new && is_before {
                before.write(name, old);
            }
            before.begin(name, (is_before && old == new).then_some(old));
            after.begin(name, is_after.then_some(new));
        } else if !is_unknown {
            // A list's item has its comma only after the new value.
            let comma = if old != new && new.ends_with(',') {
                ","
            } else {
                ""
            };
            if is_before && old != "null" {
                before.write(name, &format!("{old}{comma}"));
            }
            if is_after && new != "null" {
                after.write(name, new);
            }
        }
    }
    Sides {
        before: before.text,
        after: after.text,
        hides_parts,
    }
}

/// Whether no program can set the attribute of this name, at the place that `side` has reached.
fn is_computed(name: &str, side: &Side) -> bool {
    let is_in_block = side.open.iter().all(|value| value.name.is_none());
    (side.open.len() == 1 && COMPUTED.contains(&name))
        || (is_in_block && COMPUTED_METADATA.contains(&name))
}

/// Returns a program's `block` as it was before the change between two sides of a plan. All three must be valid HCL.
/// A nested block that both sides have stays as it is, since the plan may hide a part of it. Returns `None` if nothing
/// is undone.
pub(super) fn undone(block: &str, before: &str, after: &str) -> Option<String> {
    let before = inner_body(before)?;
    let after = inner_body(after)?;
    let mut outer = hcl_edit::parser::parse_body(block).ok()?;
    let body = &mut outer.blocks_mut().next()?.body;
    body.set_prefer_oneline(false);
    let original = body.to_string();
    for structure in &after {
        match structure {
            Structure::Attribute(new) if !before.has_attribute(&new.key) => {
                body.remove_attribute(&new.key);
            }
            Structure::Block(new) if !before.has_blocks(&new.ident) => {
                body.remove_blocks(&new.ident);
            }
            _ => {}
        }
    }
    for structure in &before {
        match structure {
            Structure::Attribute(old) => {
                let new = after.get_attribute(&old.key);
                if new.is_none_or(|new| new.value.to_string() != old.value.to_string()) {
                    body.remove_attribute(&old.key);
                    body.push(old.clone());
                }
            }
            Structure::Block(old) if !after.has_blocks(&old.ident) => body.push(old.clone()),
            Structure::Block(_) => {}
        }
    }
    let is_changed = body.to_string() != original;
    is_changed.then(|| outer.to_string())
}

fn inner_body(block: &str) -> Option<Body> {
    let outer = hcl_edit::parser::parse_body(block).ok()?;
    Some(outer.into_blocks().next()?.body)
}
