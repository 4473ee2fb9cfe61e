//! The part of a report that shows a bug without stackquake: `.tf` files, the engine's commands, and a Go test.

use super::fence::fenced;
use super::go_test::GoTest;
use crate::check::Finding;
use crate::history::{FindingKind, PlainCommand, PlainStep, Reproduction};
use crate::model::{EngineKind, Version};
use crate::results::Example;
use crate::support::shell_word;

pub(super) struct Plain<'a> {
    example: Example<'a>,
    sources: &'a Reproduction,
    /// The number of the report, which keeps the names in its Go test apart from those of other reports.
    number: usize,
}

impl<'a> Plain<'a> {
    /// Returns `None` if the finding needs a fault, or if its steps need stackquake.
    pub fn of(example: Example<'a>, sources: &'a Reproduction, number: usize) -> Option<Self> {
        if example.finding.fault.is_some() || sources.plain.is_empty() {
            return None;
        }
        Some(Self {
            example,
            sources,
            number,
        })
    }

    /// Each version of the program, by its path.
    pub fn files(&self) -> Vec<(String, String)> {
        let programs = self.sources.plain.iter().flat_map(|step| &step.program);
        let numbered = programs.enumerate();
        numbered
            .map(|(index, program)| (format!("{}/main.tf", index + 1), self.pinned(program)))
            .collect()
    }

    /// The program with the versions of its providers, unless it has requirements of its own.
    fn pinned(&self, program: &str) -> String {
        let mut requirements = String::new();
        for (name, version) in &self.example.case.providers {
            // A build of the user's own has a path in the place of a version.
            if version.parse::<Version>().is_ok() && program.contains(&format!("\"{name}_")) {
                requirements += &format!("    {name} = {{ version = \"{version}\" }}\n");
            }
        }
        if requirements.is_empty() || program.contains("required_providers") {
            return program.into();
        }
        format!("terraform {{\n  required_providers {{\n{requirements}  }}\n}}\n\n{program}")
    }

    /// The report's sections with the files and the commands, and with the Go test.
    pub fn sections(&self) -> String {
        let mut text = "### To see it with the engine alone\n\n".to_owned();
        for (path, program) in self.files() {
            text += &format!("`{path}`:\n\n{}", fenced("hcl", &program));
        }
        text +=
            "These commands make real objects wherever your environment points the provider.\n\n";
        text += &fenced("sh", &self.commands().join("\n"));
        let test = GoTest {
            finding: self.example.finding,
            steps: &self.sources.plain,
            manner: self.sources.manner.as_ref(),
            number: self.number,
        };
        let Some(source) = test.source() else {
            return text;
        };
        text += "### As an acceptance test\n\n";
        if !is_seen_by_engine(self.example.finding) {
            text += "The engine may not notice this bug. If the test passes, add a check of the object itself.\n\n";
        }
        text + &fenced("go", &source)
    }

    /// The commands of the steps, then a plan if the bug may show only in that, and then a destroy.
    fn commands(&self) -> Vec<String> {
        let is_opentofu = self.example.case.engine == EngineKind::OpenTofu.name();
        let engine = if is_opentofu { "tofu" } else { "terraform" };
        let mut lines = Vec::new();
        let mut version = 0;
        for PlainStep { program, command } in &self.sources.plain {
            if program.is_some() {
                version += 1;
                lines.push(format!("cp {version}/main.tf . && {engine} init"));
            }
            lines.extend(command_lines(engine, command));
        }
        let last = self.sources.plain.last().map(|step| &step.command);
        if !matches!(last, Some(PlainCommand::Plan | PlainCommand::Destroy)) {
            lines.extend(command_lines(engine, &PlainCommand::Plan));
        }
        if last != Some(&PlainCommand::Destroy) {
            lines.extend(command_lines(engine, &PlainCommand::Destroy));
        }
        lines
    }
}

fn command_lines(engine: &str, command: &PlainCommand) -> Vec<String> {
    match command {
        PlainCommand::Plan => vec![format!("{engine} plan")],
        PlainCommand::Apply => vec![format!("{engine} apply")],
        PlainCommand::Destroy => vec![format!("{engine} destroy")],
        PlainCommand::Import { address, attribute } => {
            let expression = shell_word(&format!("{address}.{attribute}"));
            let address = shell_word(address);
            vec![
                format!("id=$(echo {expression} | {engine} console | tr -d '\"')"),
                format!("{engine} state rm {address}"),
                format!("{engine} import {address} \"$id\""),
            ]
        }
    }
}

/// Whether a finding always makes a command fail, or leaves a plan that is not empty.
fn is_seen_by_engine(finding: &Finding) -> bool {
    use FindingKind::{Crash, Expectation, Hang, Stuck, UnstablePlan};
    matches!(
        finding.kind,
        Crash | Expectation | Hang | Stuck | UnstablePlan
    ) || finding.is_failed_update()
}
