//! The program that an issue quotes. The program is a stranger's, so it is only ever read here.
//!
//! The issue is read line by line. A *fence* is a Markdown code block. A Terraform block is *open* until its braces
//! balance, is *cut short* if a fence or another block starts before that, and is *usable* if it parses by itself and
//! calls no module.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::{Captures, Regex};

use super::fields::either;
use crate::model::Language;
use crate::program::Program;
use crate::support::pattern;

const MOST_BYTES: usize = 256 << 10;
const MOST_NAMED: usize = 5;

/// The first line of a top-level block. People paste these with and without a fence.
static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:(resource|data) +"([\w-]+)" +"([\w-]+)"|(variable|output|provider|module) +"([\w-]+)"|(locals|terraform)) *\{"#,
    )
});
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|[^\w.])((?:data\.[a-z]\w+|aws(?:cc)?_\w+|(?:random|null|time|tls|terraform)_\w+|module|local)\.[\w-]+)",
    )
});
static OTHER_LANGUAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"from ["']@pulumi/|= new (?i:aws)\w*\.|pulumi\.Run\(|^using Pulumi"#)
});

/// What tells a `provider` or a `locals` block from another: its alias, or its first name.
static DISTINCTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^\s*provider (?s:.*?)\balias\s*=\s*"([\w-]+)|^\s*locals\s*\{\s*(?:#.*\s*)*([\w-]+)"#)
});

/// A top-level block whose last line has not come yet.
struct OpenBlock {
    address: String,
    text: String,
    open_braces: isize,
}

/// A quoted program that can run, with the text that a suite gives for it.
pub(super) struct Runnable {
    pub program: Program,
    pub text: String,
}

/// Collects the pieces of a program from the lines of an issue.
#[derive(Default)]
pub(super) struct Quoted {
    /// Each block by its address. A thread repeats blocks, and the first is the reporter's.
    blocks: IndexMap<String, String>,
    open: Option<OpenBlock>,
    /// The addresses of the blocks that a fence or another block interrupted.
    cut_short: BTreeSet<String>,
    /// The text so far of the fenced code that is being read.
    fence: Option<String>,
    python: Option<String>,
    has_other_language: bool,
    bytes: usize,
}

impl Quoted {
    /// Takes in the next line of the issue. Fenced text and Terraform blocks are collected, until the blocks exceed
    /// `MOST_BYTES`.
    pub fn note(&mut self, line: &str) {
        if self.bytes > MOST_BYTES {
            return;
        }
        let line = line.trim_end();
        let unindented = line.trim_start();
        self.has_other_language |= OTHER_LANGUAGE.is_match(unindented);
        if unindented.starts_with("```") {
            self.abandon_open_block();
            self.open_or_close_fence();
            return;
        }
        if let Some(text) = &mut self.fence
            && text.len() < MOST_BYTES
        {
            *text += &format!("{line}\n");
        }
        if let Some(found) = BLOCK.captures(unindented) {
            self.abandon_open_block();
            self.open = Some(OpenBlock {
                address: address_of(&found),
                text: String::new(),
                open_braces: 0,
            });
        }
        self.extend_open_block(line);
    }

    fn abandon_open_block(&mut self) {
        if let Some(block) = self.open.take() {
            self.cut_short.insert(block.address);
        }
    }

    /// Handles a Markdown code fence. The first fenced text that imports Pulumi is kept as the Python program.
    fn open_or_close_fence(&mut self) {
        let Some(text) = self.fence.take() else {
            self.fence = Some(String::new());
            return;
        };
        if self.python.is_none() && is_python(&text) {
            self.python = Some(text);
        }
    }

    /// Adds a line to the open block, and stores the block if the line closes it.
    fn extend_open_block(&mut self, line: &str) {
        let Some(mut block) = self.open.take() else {
            return;
        };
        block.text += &format!("{line}\n");
        block.open_braces += line.matches('{').count().cast_signed();
        block.open_braces -= line.matches('}').count().cast_signed();
        self.bytes += line.len() + 1;
        if block.open_braces > 0 {
            self.open = Some(block);
            return;
        }
        // Several `provider` or `locals` blocks have the same address, so an alias or a first name is added to it.
        if let Some(found) = DISTINCTION.captures(&block.text) {
            block.address += &format!(".{}", either(&found));
        }
        self.blocks.entry(block.address).or_insert(block.text);
    }

    /// Builds the quoted program, and returns it with notes on what is missing from it. Python code is preferred.
    /// Otherwise the usable Terraform blocks are joined, and there is no program unless one of them is an AWS resource
    /// or data source. `folder` must be empty, since it becomes the program's root.
    pub fn program(&self, folder: &Path) -> (Option<Runnable>, Vec<String>) {
        if let Some(text) = &self.python {
            let runnable = Program::inline_python(text, folder)
                .ok()
                .map(|program| Runnable {
                    program,
                    text: text.clone(),
                });
            return (runnable, Vec::new());
        }
        let mut usable = IndexMap::new();
        for (address, text) in &self.blocks {
            if Program::quoted_hcl(text, folder).is_some() {
                usable.insert(address.as_str(), text.as_str());
            }
        }
        let text = usable.values().join("\n");
        let program = if usable.keys().any(|address| is_about_aws(address)) {
            Program::quoted_hcl(&text, folder)
        } else {
            None
        };

        let mut unknowns = Vec::new();
        let lacking = self.lacking_addresses(&usable, &text);
        if !lacking.is_empty() {
            let names = lacking.iter().take(MOST_NAMED).join(", ");
            let more = if lacking.len() > MOST_NAMED {
                " and more"
            } else {
                ""
            };
            unknowns.push(format!(
                "all of the program: {names}{more} cannot be read whole from it"
            ));
        }
        if program.is_none() && self.has_other_language {
            unknowns.push(
                "a project for its Pulumi program: only Python can stand in a suite by itself"
                    .into(),
            );
        }
        (program.and_then(with_own_text), unknowns)
    }

    /// The addresses that no usable block defines: those of broken blocks, and those that `text` refers to. `text` is
    /// the usable blocks together.
    fn lacking_addresses<'a>(
        &'a self,
        usable: &IndexMap<&str, &str>,
        text: &'a str,
    ) -> Vec<&'a str> {
        let mut addresses: Vec<&str> = self.blocks.keys().map(String::as_str).collect();
        addresses.retain(|address| !usable.contains_key(address));
        addresses.extend(self.cut_short.iter().map(String::as_str));
        if let Some(block) = &self.open {
            addresses.push(&block.address);
        }
        for found in REFERENCE.captures_iter(text) {
            addresses.extend(found.get(1).map(|address| address.as_str()));
        }
        addresses.retain(|address| !is_defined(address, usable));
        addresses.into_iter().unique().collect()
    }

    /// The language of the program that the issue quotes. `None` if it quotes no Pulumi code and no block for AWS.
    pub fn language(&self) -> Option<Language> {
        if self.python.is_some() || self.has_other_language {
            return Some(Language::Pulumi);
        }
        if self.blocks.keys().any(|address| is_about_aws(address)) {
            return Some(Language::Terraform);
        }
        None
    }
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

/// Whether one of the blocks, which are given by address, defines this address.
fn is_defined(address: &str, blocks: &IndexMap<&str, &str>) -> bool {
    let Some(local) = address.strip_prefix("local.") else {
        return blocks.contains_key(address);
    };
    blocks
        .iter()
        .any(|(block, text)| block.starts_with("locals.") && text.contains(local))
}

/// Pairs a program with its rewritten text, which has no backend and no setting that bypasses the proxy.
fn with_own_text(program: Program) -> Option<Runnable> {
    // `None` keeps every block.
    let text = program.as_text(None)?;
    Some(Runnable { program, text })
}

fn is_about_aws(address: &str) -> bool {
    address.trim_start_matches("data.").starts_with("aws")
}

fn is_python(text: &str) -> bool {
    text.lines()
        .any(|line| line.starts_with("import pulumi") || line.starts_with("from pulumi"))
}
