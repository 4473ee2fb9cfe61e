//! The versions that a log or an issue names. The most reliable form wins, at its first mention.
//!
//! A *form* is one way of writing a tool's version, such as `hashicorp/aws v5.1.0`. `PROVIDER_FORMS` lists those
//! of Terraform's providers, and `FORMS` those of the other tools.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::fields::either;
use crate::model::{Language, Version};
use crate::support::pattern;

const NUMBER: &str = r"v?(\d{1,4}\.\d{1,4}\.\d{1,4})";

/// Each tool, by its name in a suite or on the command line, with what comes before its version. Most reliable first.
const FORMS: [(&str, &str); 8] = [
    (
        "pulumi-aws",
        r"provider=aws@|pulumi[/_-]aws\W+|^(?:resource +)?aws +",
    ),
    ("opentofu", r"OpenTofu(?: version: |[ /])"),
    ("terraform", r"Terraform version: "),
    ("terraform", r" Terraform/"),
    (
        "terraform",
        r"(?i)^\W*Terraform ?(?:(?:Core |CLI)?(?: ?Version)?[^\w~>]*)",
    ),
    ("pulumi", r"^CLI Version +"),
    ("pulumi", r"(?i)^pulumi +"),
    (
        "pulumi-aws-native",
        r"pulumi[/_-]aws[_-]native\W+|^(?:resource +)?aws-native +",
    ),
];

/// What comes before a provider's version, with the provider's name as the group. Most reliable first.
const PROVIDER_FORMS: [&str; 7] = [
    r"terraform-provider-(\w+)[_/]",
    r"(?i)^\W*(\w+) Provider Version[^\w~>]*",
    r"(?:hashicorp|registry\.[a-z.]+/[\w-]+)/(\w+)[/ ]",
    r"provider\.(\w+):? ",
    r"(?i)(?:\b(\w+)[ -]Provider(?: Version)?|terraform-provider-(\w+) )[^\w~>]*",
    r"(?i)^\W*(?:Terraform )?(Provider)(?: Version)?[^\w~>]*",
    r"(?i)[.,;] (Provider) ",
];
/// The name under which a version is kept if the report calls it only "the provider's".
const UNNAMED: &str = "provider";
/// A log names its providers at its start, so no more of its lines are searched for them.
const MOST_PROVIDER_LINES: usize = 5000;

static PROVIDER_PATTERNS: LazyLock<[Regex; PROVIDER_FORMS.len()]> = LazyLock::new(|| {
    let number = r"v?(?<minor>\d{1,4}\.\d{1,4})(?<patch>\.\d{1,4})?";
    PROVIDER_FORMS.map(|form| pattern(&format!("(?:{form}){number}")))
});
static PATTERNS: LazyLock<[Regex; FORMS.len()]> =
    LazyLock::new(|| FORMS.map(|(_, form)| pattern(&format!("(?:{form}){NUMBER}"))));

static PULUMI: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"urn:pulumi:|pulumi (?:up|about|preview|refresh|destroy)|pulumi/pulumi|^aws(?:-native)?:\w+:[A-Z]",
    )
});

#[derive(Default)]
pub(super) struct Versions {
    /// The first version that each of the `FORMS` has matched.
    found: [Option<Version>; FORMS.len()],
    /// The first version of each provider, by its name and the index of the form that matched.
    providers: BTreeMap<(String, usize), Version>,
    provider_lines: usize,
    /// An issue's form has a heading on one line, and the version on a later one.
    heading: String,
    names_pulumi: bool,
}

impl Versions {
    /// Looks for versions in the next line, both alone and after a heading such as "Terraform Version" on the line
    /// before.
    pub fn note(&mut self, line: &str) {
        let line = line.trim();
        if line.is_empty() {
            return;
        }
        self.names_pulumi = self.names_pulumi || PULUMI.is_match(line);
        let mut texts = Vec::new();
        if !self.heading.is_empty() {
            texts.push(Cow::from(format!("{} {line}", self.heading)));
        }
        texts.push(Cow::from(line));
        for (pattern, found) in PATTERNS.iter().zip(&mut self.found) {
            if found.is_none() {
                *found = texts
                    .iter()
                    .find_map(|text| pattern.captures(text)?[1].parse().ok());
            }
        }
        for text in &texts {
            self.note_providers(text);
        }
        self.heading.clear();
        if line.ends_with("Version") || line == "CLI" {
            self.heading.push_str(line);
        }
    }

    fn note_providers(&mut self, text: &str) {
        if self.provider_lines > MOST_PROVIDER_LINES
            || !(text.contains("rovider") || text.contains("hashicorp/"))
        {
            return;
        }
        self.provider_lines += 1;
        for (index, form) in PROVIDER_PATTERNS.iter().enumerate() {
            let Some(found) = form.captures(text) else {
                continue;
            };
            let patch = found.name("patch").map_or(".0", |patch| patch.as_str());
            if let Ok(version) = format!("{}{patch}", &found["minor"]).parse() {
                let name = either(&found).to_lowercase();
                self.providers.entry((name, index)).or_insert(version);
            }
        }
    }

    /// The version of one of Terraform's providers, from the most reliable form that named it. If the report
    /// `is_about` this provider, a version with no name will do.
    pub fn of_provider(&self, name: &str, is_about: bool) -> Option<&Version> {
        let named = |wanted: &str| {
            let mut versions = self.providers.iter();
            let (_, version) = versions.find(|((name, _), _)| name == wanted)?;
            Some(version)
        };
        match named(name) {
            None if is_about => named(UNNAMED),
            version => version,
        }
    }

    /// The language of a report that quotes no program. Any mention of Pulumi decides, since Pulumi's provider also
    /// names Terraform in its user agent.
    pub fn language(&self) -> Language {
        if self.names_pulumi {
            Language::Pulumi
        } else {
            Language::Terraform
        }
    }

    /// The version of an engine or of one of Pulumi's plugins, from the most reliable form that named it.
    pub fn of(&self, tool: &str) -> Option<&Version> {
        for ((name, _), version) in FORMS.iter().zip(&self.found) {
            if *name == tool && version.is_some() {
                return version.as_ref();
            }
        }
        None
    }
}
