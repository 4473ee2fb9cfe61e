//! The program that an issue quotes. It is a stranger's, so it is only ever read here.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;
use regex::Regex;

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

#[derive(Default)]
pub(super) struct Quoted {
    /// Each block by its address. A thread repeats blocks, and the first is the reporter's.
    blocks: IndexMap<String, String>,
    /// The block that is being read, and how many of its braces are open.
    open: Option<(String, String, isize)>,
    cut_short: BTreeSet<String>,
    fence: Option<String>,
    python: Option<String>,
    has_other_language: bool,
    bytes: usize,
}

impl Quoted {
    pub fn note(&mut self, line: &str) {
        if self.bytes > MOST_BYTES {
            return;
        }
        let (line, bare) = (line.trim_end(), line.trim());
        self.has_other_language |= OTHER_LANGUAGE.is_match(bare);
        let (is_fence, start) = (bare.starts_with("```"), BLOCK.captures(bare));
        if is_fence || start.is_some() {
            self.cut_short
                .extend(self.open.take().map(|(address, ..)| address));
        }
        if is_fence {
            match self.fence.take() {
                Some(text) if self.python.is_none() && is_python(&text) => self.python = Some(text),
                Some(_) => {}
                None => self.fence = Some(String::new()),
            }
            return;
        }
        if let Some(text) = self.fence.as_mut().filter(|text| text.len() < MOST_BYTES) {
            *text += &format!("{line}\n");
        }
        if let Some(found) = start {
            let words = found
                .iter()
                .skip(1)
                .flatten()
                .map(|word| word.as_str())
                .filter(|word| *word != "resource");
            self.open = Some((words.collect_vec().join("."), String::new(), 0));
        }
        let Some((_, text, depth)) = &mut self.open else {
            return;
        };
        *text += &format!("{line}\n");
        *depth += line.matches('{').count().cast_signed() - line.matches('}').count().cast_signed();
        self.bytes += line.len() + 1;
        if *depth <= 0
            && let Some((address, text, _)) = self.open.take()
        {
            let own = DISTINCTION
                .captures(&text)
                .map(|found| format!(".{}", either(&found)))
                .unwrap_or_default();
            self.blocks.entry(address + &own).or_insert(text);
        }
    }

    fn is_for_pulumi(&self) -> bool {
        self.python.is_some() || self.has_other_language
    }

    /// The program and its text if there is one that can run, and what is missing from it. `folder` is an empty one.
    pub fn program(&self, folder: &Path) -> (Option<(Program, String)>, Vec<String>) {
        if let Some(text) = &self.python {
            return (
                Program::inline_python(text, folder)
                    .ok()
                    .map(|program| (program, text.clone())),
                Vec::new(),
            );
        }
        let is_usable =
            |(_, text): &(&String, &String)| Program::quoted_hcl(text, folder).is_some();
        let (usable, unusable): (Vec<_>, Vec<_>) = self.blocks.iter().partition(is_usable);
        let text = usable.iter().map(|(_, text)| text).join("\n");
        let program = Program::quoted_hcl(&text, folder)
            .filter(|_| usable.iter().any(|(it, _)| is_about_aws(it)));
        let is_given = |address: &str| match address.strip_prefix("local.") {
            Some(name) => usable
                .iter()
                .any(|(it, text)| it.starts_with("locals.") && text.contains(name)),
            None => usable.iter().any(|(it, _)| *it == address),
        };
        let referred = REFERENCE
            .captures_iter(&text)
            .filter_map(|found| Some(found.get(1)?.as_str()));
        let open = self.open.iter().map(|(address, ..)| address);
        let broken = unusable
            .iter()
            .map(|(address, _)| *address)
            .chain(&self.cut_short)
            .chain(open);
        let lacking = broken
            .map(String::as_str)
            .chain(referred)
            .filter(|address| !is_given(address))
            .unique()
            .collect_vec();
        let more = if lacking.len() > MOST_NAMED {
            " and more"
        } else {
            ""
        };
        let mut unknowns = Vec::from_iter((!lacking.is_empty()).then(|| {
            let names = lacking.iter().take(MOST_NAMED).join(", ");
            format!("all of the program: {names}{more} cannot be read whole from it")
        }));
        if program.is_none() && self.has_other_language {
            unknowns.push(
                "a project for its Pulumi program: only Python can stand in a suite by itself"
                    .into(),
            );
        }
        // That text has no backend, and nothing that leads round the proxy.
        (
            program
                .and_then(|it| Some((it.as_text(None)?, it)))
                .map(|(text, program)| (program, text)),
            unknowns,
        )
    }

    pub fn language(&self) -> Option<Language> {
        let has_hcl = self.blocks.keys().any(|address| is_about_aws(address));
        self.is_for_pulumi()
            .then_some(Language::Pulumi)
            .or(has_hcl.then_some(Language::Terraform))
    }
}

fn is_about_aws(address: &str) -> bool {
    address.trim_start_matches("data.").starts_with("aws")
}

fn is_python(text: &str) -> bool {
    text.lines()
        .any(|line| line.starts_with("import pulumi") || line.starts_with("from pulumi"))
}
