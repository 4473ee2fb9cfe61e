//! Writes the suite that the user gets for one finding.
//!
//! `keep` has the addresses of the resources that the program is cut down to, or is `None` for the whole program.
//! `settles` says whether the suite's case ends with settling.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::plan::PlannedTrial;
use super::saved_plan::Plan;
use super::scope::Scope;
use super::step_parts::{StepOptions, merged};
use crate::check::Finding;
use crate::history::FindingKind;
use crate::program::{Subject, Swap};
use crate::results::{CaseResult, REPROS};
use crate::support::{has_word, template, yaml};
use crate::target;

/// The tag of the suites whose findings can fail the exploration, so that those alone can be run after a fix.
const BLOCKING: &str = "blocking";

pub(super) struct ReproSuite<'a> {
    pub scope: Scope<'a>,
    pub plan: &'a Plan,
    pub finding: &'a Finding,
    /// The first trial that gave the finding, and its result.
    pub planned: &'a PlannedTrial,
    pub result: &'a CaseResult,
    /// The suite's path, from `--out`.
    pub file: PathBuf,
    /// Whether the finding can fail the exploration.
    pub is_blocking: bool,
}

impl ReproSuite<'_> {
    /// Writes the suite and returns its text. With `keep`, the program is cut down to those addresses and what they need.
    pub fn write(&self, keep: Option<&[&str]>, settles: bool) -> Result<String> {
        let subject = self.scope.subject();
        let mut case = self.case(keep, settles)?;
        let case_text = serde_json::to_string(&case)?;

        // A program in a folder may use any of the learnt types.
        let is_in_folder = case[subject.key()].is_object();
        let mut catalog = self.plan.learnt.clone();
        catalog.retain(|type_name, _| is_in_folder || has_word(&case_text, type_name));

        // The steps are written apart from the rest of the case, each on one line.
        let steps = case.shift_remove("steps").unwrap_or_default();
        let mut suite = merged(&[&json!({
            "format": 1,
            "providers": self.provider_versions(&case_text),
            "targets": target::file::written(&subject.program.targets),
            "cases": [case],
        })]);
        suite.retain(|_, value| *value != json!({}));

        let text = suite_text(&suite.into(), &steps, &catalog);
        self.scope.explorer.out.write(&self.file, text.as_bytes())?;
        Ok(text)
    }

    /// The made-up values for the program's sensitive inputs, if the fault-free runs had them too.
    pub fn swap(&self) -> Swap {
        if self.plan.secrecy.is_swapped {
            self.scope.swap()
        } else {
            Swap::default()
        }
    }

    /// Builds the suite's one case: the trial's program and steps, and the variables that the program uses. A secret
    /// variable gets its made-up value, or else is listed under `requires`.
    fn case(&self, keep: Option<&[&str]>, settles: bool) -> Result<Map<String, Value>> {
        let options = StepOptions {
            expects_success: self.finding.kind == FindingKind::GaveUp,
            skips_settling: !settles,
            update: self.update_step()?,
        };
        let keys = self.plan.case_keys(self.planned, &options);
        let program = match &self.planned.part {
            Some(part) => part.text.as_str().into(),
            None => self.program(self.scope.subject(), keep, "program")?,
        };
        let mut case = self.scope.case(&self.planned.name, program, &keys);

        // A secret that has no made-up value is not written, so the suite asks for it again.
        let mut required = Vec::new();
        let mut vars = Map::new();
        for (name, value) in &self.scope.harness.shared.options.vars {
            if !self.uses_variable(name) {
                continue;
            }
            if self.plan.secrecy.vars.contains(name) {
                required.push(name.clone());
            } else {
                vars.insert(name.clone(), value.clone());
            }
        }
        self.swap().apply(&mut vars);

        // Each of these keys goes straight after the name.
        case.shift_insert(1, "about".into(), self.about().into());
        if self.is_blocking {
            case.shift_insert(1, "tags".into(), json!([BLOCKING]));
        }
        if !vars.is_empty() {
            // A value from the command line has no placeholders, whatever braces it holds.
            case.shift_insert(1, "vars".into(), template::literal(&vars.into()));
        }
        if !required.is_empty() {
            case.shift_insert(1, "requires".into(), required.into());
        }
        Ok(case)
    }

    /// The keys of the step that updates the program, if the trial has one, with no secret and none of the user's
    /// paths. Returns `None` unless the trial runs the whole program and its fault is in the update.
    fn update_step(&self) -> Result<Option<Value>> {
        if !self.planned.scenario.is_fault_in_update() || self.planned.part.is_some() {
            return Ok(None);
        }
        let program = match self.scope.explorer.update {
            Some(update) => Some(self.program(update, None, "update")?),
            None => None,
        };
        Ok(self.scope.masked_update_step(program))
    }

    /// The case's `about` line: the kind of finding, the call or phase that the trial disturbed, and the fault.
    fn about(&self) -> String {
        let trial = self.planned.scenario.record();
        let disturbed = if trial.call.is_empty() {
            trial.phase
        } else {
            trial.call
        };
        format!("{}: {disturbed}, {}", self.finding.kind, trial.fault)
    }

    /// Whether the program or part that the suite runs declares or uses this variable.
    fn uses_variable(&self, name: &str) -> bool {
        if let Some(part) = &self.planned.part {
            return has_word(&part.text, &format!("var.{name}"))
                || part.text.contains(&format!("variable \"{name}\""));
        }
        // A name such as `aws:region` is a Pulumi setting, which no program declares.
        let declares = |subject: &Subject| subject.program.variables().any(|own| own == name);
        name.contains(':') || self.scope.subjects().any(declares)
    }

    /// The version of the AWS provider, and of each other provider that the case names.
    fn provider_versions(&self, case_text: &str) -> BTreeMap<&String, &String> {
        let mut versions = BTreeMap::new();
        for binary in &self.result.binaries {
            let name = &binary.name;
            let is_needed = name.contains("aws") || case_text.contains(name);
            if is_needed && self.result.providers.contains_key(name) {
                // A later build replaces an earlier one, since after an upgrade the last is the build under test.
                versions.insert(name, &binary.tool.version);
            }
        }
        versions
    }

    /// The value that gives the program in the suite: inline text if possible, and otherwise the `dir` of a copy. The
    /// copy is written beside the suite, and is named like it with `role` as its extension. If the program's files hold
    /// a secret, the value is the `dir` of the user's own folder, as a path from the suite.
    fn program(&self, subject: &Subject, keep: Option<&[&str]>, role: &str) -> Result<Value> {
        // A program that holds a secret is not copied.
        if self.plan.secrecy.files_hold_secret {
            let root = subject.program.root.canonicalize()?;
            let home = self.scope.explorer.out.path().canonicalize()?.join(REPROS);
            return Ok(json!({ "dir": pathdiff::diff_paths(&root, home).unwrap_or(root) }));
        }
        let program = self.swap().program(&subject.program).without_stray_files();
        if let Some(text) = program.as_text(keep) {
            return Ok(text.into());
        }
        let scratch = tempfile::tempdir()?;
        let root = program
            .write_cut(keep, scratch.path())
            .context("cannot copy the program")?;
        let copy = self.file.with_extension(role);
        self.scope.explorer.out.remove(&copy)?;
        self.scope.explorer.out.copy_tree(scratch.path(), &copy)?;
        let root_in_copy = root.strip_prefix(scratch.path())?;
        Ok(json!({ "dir": copy.strip_prefix(REPROS)?.join(root_in_copy) }))
    }
}

/// Writes a suite whose one case lacks its steps, and then those steps and the catalog. Each step and each learnt type
/// takes one line, so that the program is most of what there is to read.
fn suite_text(suite: &Value, steps: &Value, catalog: &Map<String, Value>) -> String {
    let mut text = yaml::block(suite, 0);
    text += "    steps:\n";
    for step in steps.as_array().into_iter().flatten() {
        text += &format!("      - {}\n", yaml::flow(step));
    }
    if !catalog.is_empty() {
        text += "catalog:\n";
    }
    for (type_name, entry) in catalog {
        text += &format!("  {type_name}: {}\n", yaml::flow(entry));
    }
    text
}
