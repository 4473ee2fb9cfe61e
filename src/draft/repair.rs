//! Makes valid HCL of a block that a reporter shortened, or that a paste cut off.

use std::sync::LazyLock;

use regex::Regex;

use crate::support::pattern;

/// Stands for a value that the reporter left out. Nothing defines it, so it gets a stand-in like any missing reference.
pub(super) const LEFT_OUT: &str = "local.left_out_by_reporter";
/// No more lines than this are dropped from the end of a block, since each attempt parses the block again.
const MOST_DROPPED: usize = 100;

static STRING_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|(?:#|//).*"#));
/// A line that only says that something is left out, such as `...` or `<snip>`.
static ELISION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*(?:[\[(]?(?:\.{2,}|…)[\w .…]*[\])]?|<[\w .-]+>),?$"));
/// An argument whose value is `...`, `xxx` or a list of that, or has a part such as `<account>` outside a string.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^([ \t]*[\w-]+ *= *)\[? *(?:\.{2,}|…|[\w.-]*<[\w .-]+>[\w.-]*|(?i:x{3,}|redacted)|\*{3,}) *\]?$",
    )
});

/// Updates the stack of brackets that are open with one line of code.
pub(super) fn track_brackets(line: &str, open: &mut Vec<char>) {
    for character in STRING_OR_COMMENT.replace_all(line, "").chars() {
        match character {
            '{' | '[' | '(' => open.push(character),
            '}' | ']' | ')' => {
                open.pop();
            }
            _ => {}
        }
    }
}

/// Returns the longest start of a block that `is_valid` once its brackets are closed, without the lines that only mark
/// a gap. Returns `None` if nothing of the block's body can be kept.
pub(super) fn repaired(block: &str, is_valid: &dyn Fn(&str) -> bool) -> Option<String> {
    let block = block.replace(['“', '”'], "\"").replace('\u{a0}', " ");
    let block = ELISION.replace_all(&block, "");
    let block = PLACEHOLDER.replace_all(&block, format!("${{1}}{LEFT_OUT}"));
    let lines: Vec<&str> = block
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    for kept in (1..=lines.len()).rev().take(MOST_DROPPED) {
        // Closing a bracket that has just opened would make an empty block, which can set off a bug of its own.
        let is_hollow = match lines[..kept] {
            [.., last] if last.ends_with(['{', '[', '(']) => true,
            [_, last] => last.trim() == "}",
            _ => false,
        };
        if is_hollow {
            continue;
        }
        let candidate = closed(&lines[..kept]);
        if is_valid(&candidate) {
            return Some(candidate);
        }
    }
    None
}

/// The lines, and after them a line to close each bracket that they leave open.
fn closed(lines: &[&str]) -> String {
    let mut text = String::new();
    let mut open = Vec::new();
    for line in lines {
        track_brackets(line, &mut open);
        text += &format!("{line}\n");
    }
    while let Some(bracket) = open.pop() {
        let closing = match bracket {
            '{' => '}',
            '[' => ']',
            _ => ')',
        };
        text += &format!("{}{closing}\n", "  ".repeat(open.len().min(20)));
    }
    text
}
