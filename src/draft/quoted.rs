//! Collects the code that an issue quotes. The code is a stranger's, so it is only ever read here.
//!
//! The issue is read line by line. A *fence* is a Markdown code block. A Terraform block is *open* until its brackets
//! balance, and is *cut short* if a fence, another block or the end of the issue comes before that.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::fields::either;
use super::repair::track_brackets;
use crate::model::Language;
use crate::support::pattern;

const MOST_BYTES: usize = 256 << 10;

/// The first line of a top-level block. People paste these with and without a fence.
static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:(resource|data|ephemeral) +"?([\w-]+)"? +"?([\w-]+)"?|(variable|output|provider|module) +"([\w-]+)"|(locals|terraform)) *\{"#,
    )
});
/// A block's name that the reporter has hidden, as in `"<redacted>" {`.
static HIDDEN_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[<\[][\w .-]+[>\]]" *\{$"#));
/// What a plan puts before a resource that it creates, updates or replaces.
static ACTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:-/\+|\+/-|[+~!]) +resource "));
static OTHER_LANGUAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"from ["']@pulumi/|= new (?i:aws)\w*\.|pulumi\.Run\(|^using Pulumi"#)
});

/// What tells a `provider` or a `locals` block from another: its alias, or its first name.
static DISTINCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\s*provider (?s:.*?)\balias\s*=\s*"([\w-]+)|^\s*locals\s*\{\s*(?:#.*\s*)*([\w-]+)"#)
});

/// A top-level block as the issue has it, which need not be valid.
pub(super) struct QuotedBlock {
    /// Such as `aws_vpc.main`, `data.aws_region.current` or `provider.aws.west`.
    pub address: String,
    pub text: String,
    /// The block is a resource as a plan shows it, and not a part of a program.
    pub is_from_plan: bool,
}

#[derive(Default)]
pub(super) struct Quoted {
    /// The blocks in the issue's order. A thread repeats blocks, and the first is the reporter's.
    pub blocks: Vec<QuotedBlock>,
    pub python: Option<String>,
    /// The first fenced text that is a Kubernetes manifest in YAML.
    pub manifest: Option<String>,
    pub has_other_language: bool,
    /// The brackets that the last block has left open.
    open_brackets: Vec<char>,
    /// The text so far of the fenced code that is being read.
    fence: Option<String>,
    /// The line before said that the next resource has changed outside Terraform, so that resource is no planned change.
    is_drift_next: bool,
    bytes: usize,
}

impl Quoted {
    /// Takes in the next line of the issue. Fenced text and Terraform blocks are collected, until the blocks exceed
    /// `MOST_BYTES`.
    pub fn note(&mut self, line: &str) {
        if self.bytes > MOST_BYTES {
            self.open_brackets.clear();
            return;
        }
        let line = &*HIDDEN_NAME.replace(line.trim_end(), "\"hidden\" {");
        let unindented = line.trim_start();
        self.has_other_language |= OTHER_LANGUAGE.is_match(unindented);
        if unindented.starts_with("```") {
            self.open_brackets.clear();
            self.open_or_close_fence();
            return;
        }
        if let Some(text) = &mut self.fence
            && text.len() < MOST_BYTES
        {
            *text += &format!("{line}\n");
        }
        let starts_block = self.start_block(unindented);
        if starts_block || self.is_in_block() {
            self.extend_last_block(line);
        }
        self.is_drift_next = line.ends_with("has changed") || line.ends_with("has been changed");
    }

    /// Whether the last line was inside a block that is still open.
    pub fn is_in_block(&self) -> bool {
        !self.open_brackets.is_empty()
    }

    /// Starts a block if the line is the first of one, and says whether it is.
    fn start_block(&mut self, line: &str) -> bool {
        let is_from_plan = ACTION.is_match(line) && !self.is_drift_next;
        let header = if is_from_plan {
            line.trim_start_matches(['-', '+', '/', '~', '!', ' '])
        } else {
            line
        };
        let Some(found) = BLOCK.captures(header) else {
            return false;
        };
        self.open_brackets.clear();
        self.blocks.push(QuotedBlock {
            address: address_of(&found),
            text: String::new(),
            is_from_plan,
        });
        true
    }

    /// Handles a Markdown code fence. The first fenced text that imports Pulumi is kept as the Python program.
    fn open_or_close_fence(&mut self) {
        let Some(text) = self.fence.take() else {
            self.fence = Some(String::new());
            return;
        };
        if self.python.is_none() && is_python(&text) {
            self.python = Some(text);
        } else if self.manifest.is_none()
            && text.lines().any(|line| line.starts_with("apiVersion:"))
        {
            self.manifest = Some(text);
        }
    }

    fn extend_last_block(&mut self, line: &str) {
        let Some(block) = self.blocks.last_mut() else {
            return;
        };
        block.text += &format!("{line}\n");
        self.bytes += line.len() + 1;
        track_brackets(line, &mut self.open_brackets);
        // Several `provider` or `locals` blocks have the same address, so an alias or a first name is added to it.
        if self.open_brackets.is_empty()
            && let Some(found) = DISTINCTION.captures(&block.text)
        {
            block.address += &format!(".{}", either(&found));
        }
    }

    /// The language of the program that the issue quotes. `None` if it quotes no Pulumi code and no resource.
    pub fn language(&self) -> Option<Language> {
        if self.python.is_some() || self.has_other_language {
            return Some(Language::Pulumi);
        }
        let mut addresses = self.blocks.iter().map(|block| &block.address);
        if addresses.any(|address| type_in(address).is_some()) {
            return Some(Language::Terraform);
        }
        None
    }
}

/// The type in the address of a resource, a data source or an ephemeral resource. `None` for any other block.
pub(super) fn type_in(address: &str) -> Option<&str> {
    let address = address
        .trim_start_matches("data.")
        .trim_start_matches("ephemeral.");
    let (first_word, _) = address.split_once('.')?;
    first_word.contains('_').then_some(first_word)
}

/// The address in a match of `BLOCK`, such as `aws_vpc.main` or `data.aws_region.current`.
fn address_of(found: &Captures<'_>) -> String {
    let mut words = Vec::new();
    for word in found.iter().skip(1).flatten() {
        if word.as_str() != "resource" {
            words.push(word.as_str());
        }
    }
    words.join(".")
}

fn is_python(text: &str) -> bool {
    text.lines()
        .any(|line| line.starts_with("import pulumi") || line.starts_with("from pulumi"))
}
