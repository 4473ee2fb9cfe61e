//! The versions that a log or an issue names. The most reliable form wins, at its first mention.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::Version;
use crate::support::pattern;

const NUMBER: &str = r"v?(\d{1,4}\.\d{1,4}\.\d{1,4})";

/// Each tool, by its name in a suite or on the command line, with what comes before its version. Most reliable first.
const FORMS: [(&str, &str); 12] = [
    ("aws", r"terraform-provider-aws[_/]"),
    ("aws", r"(?i)^\W*AWS Provider Version\W*"),
    ("aws", r"hashicorp/aws[/ ]"),
    ("aws", r"provider\.aws "),
    ("awscc", r"terraform-provider-awscc[_/]"),
    ("awscc", r"hashicorp/awscc[/ ]"),
    ("pulumi-aws", r"provider=aws@|pulumi[/_-]aws\W+|^(?:resource +)?aws +"),
    ("opentofu", r"OpenTofu(?: version: |[ /])"),
    ("terraform", r"Terraform version: "),
    ("terraform", r" Terraform/"),
    ("terraform", r"(?i)^\W*Terraform (?:Core Version\W*)?"),
    ("pulumi", r"^CLI Version +"),
];

static PATTERNS: LazyLock<[Regex; FORMS.len()]> =
    LazyLock::new(|| FORMS.map(|(_, form)| pattern(&format!("(?:{form}){NUMBER}"))));

#[derive(Default)]
pub(super) struct Versions {
    found: [Option<Version>; FORMS.len()],
    /// An issue's form has a heading on one line, and the version on a later one.
    heading: String,
}

impl Versions {
    pub fn note(&mut self, line: &str) {
        let line = line.trim();
        if line.is_empty() {
            return;
        }
        let joined = (!self.heading.is_empty()).then(|| format!("{} {line}", self.heading));
        for (pattern, found) in PATTERNS.iter().zip(&mut self.found).filter(|(_, found)| found.is_none()) {
            let mut texts = joined.as_deref().into_iter().chain([line]);
            *found = texts.find_map(|text| pattern.captures(text)?[1].parse().ok());
        }
        self.heading.clear();
        if line.ends_with("Version") || line == "CLI" {
            self.heading.push_str(line);
        }
    }

    pub fn of(&self, tool: &str) -> Option<&Version> {
        let mut found = FORMS.iter().zip(&self.found);
        found.find_map(|((name, _), version)| version.as_ref().filter(|_| *name == tool))
    }
}
