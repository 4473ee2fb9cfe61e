//! The versions that a log or an issue names. The most reliable form wins, at its first mention.
//!
//! A *form* is one way of writing a tool's version, such as `hashicorp/aws v5.1.0`. `FORMS` lists them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::{Language, Version};
use crate::support::pattern;

const NUMBER: &str = r"v?(\d{1,4}\.\d{1,4}\.\d{1,4})";

/// Each tool, by its name in a suite or on the command line, with what comes before its version. Most reliable first.
const FORMS: [(&str, &str); 16] = [
    ("aws", r"terraform-provider-aws[_/]"),
    ("aws", r"(?i)^\W*AWS Provider Version[^\w~>]*"),
    ("aws", r"hashicorp/aws[/ ]"),
    ("aws", r"provider\.aws "),
    ("awscc", r"terraform-provider-awscc[_/]"),
    ("awscc", r"hashicorp/awscc[/ ]"),
    (
        "aws",
        r"(?i)(?:\bAWS Provider(?: Version)?|terraform-provider-aws )[^\w~>]*",
    ),
    (
        "awscc",
        r"(?i)(?:\bawscc provider(?: version)?|terraform-provider-awscc )[^\w~>]*",
    ),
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
        self.heading.clear();
        if line.ends_with("Version") || line == "CLI" {
            self.heading.push_str(line);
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

    /// The version of a tool, from the most reliable form that named it.
    pub fn of(&self, tool: &str) -> Option<&Version> {
        for ((name, _), version) in FORMS.iter().zip(&self.found) {
            if *name == tool && version.is_some() {
                return version.as_ref();
            }
        }
        None
    }
}
