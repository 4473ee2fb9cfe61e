//! Turns the `TestCase` that a test gives to the library into the steps of a suite.
//!
//! The steps follow the library's own order. For a step with a program, that is an apply, the step's checks, and a plan
//! that must be empty.

mod checks;
mod fields;
mod import;
mod known_values;
mod program;
mod updates;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value as Json, json};
use stackquake_judge::support::{pattern, template};

use self::fields::{Record, pattern_of, term_of, text_of};
use self::updates::Updates;
use crate::go::{Halt, Machine, Origin, Value};
use crate::library::StandIns;
use crate::test::{Case, Step, Update};

/// The fields of a step that ask for something that a suite cannot do.
const UNSUPPORTED: [&str; 4] = ["Query", "StateStore", "GenerateConfig", "PostApplyFunc"];
/// The checks of the engine's version that every engine from some version on passes.
const LOWER_BOUNDS: [&str; 2] = ["tfversion.SkipBelow", "tfversion.RequireAbove"];

/// Matches the line breaks in a pattern, where they do not stand in a class of characters.
static LINE_BREAKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?<before>^|[^\[\\^])(\\n|\n)+"));

/// Reads a `resource.TestCase`, and gives its case and its updates. Fails with `Halt::Skip` if the test declines to run.
pub fn read(
    machine: &Machine<'_>,
    stand_ins: &StandIns<'_>,
    given: &Value,
    origin: &Origin,
) -> Result<(Case, Vec<Update>), Halt> {
    let test = Record::of(given, origin)?;
    if let Some(pre_check) = test.get("PreCheck") {
        // What a precondition asks of a cloud or a server is taken to hold.
        machine.call(pre_check, &[], origin)?;
    }
    for check in test.list("TerraformVersionChecks")? {
        if !LOWER_BOUNDS.contains(&&*term_of(check, origin)?.name) {
            return Err(Halt::Skip(
                "it is only for certain versions of Terraform".into(),
            ));
        }
    }
    let mut writer = Writer {
        machine,
        stand_ins,
        case: Case::default(),
        number: 0,
        updates: Updates::default(),
        providers: program::external_providers(&test)?,
    };
    for step in test.list("Steps")? {
        writer.number += 1;
        writer.add_test_step(&Record::of(step, origin)?, &test)?;
    }
    if writer.case.program.is_null() {
        return Err(origin.gap("a test with no program").into());
    }
    Ok((writer.case, writer.updates.found))
}

/// Adds a test's steps to its case, one after another.
struct Writer<'a> {
    machine: &'a Machine<'a>,
    stand_ins: &'a StandIns<'a>,
    case: Case,
    /// The number of the test's step that is being read, from 1.
    number: usize,
    /// The versions that the latest step has named for providers.
    providers: program::Versions,
    updates: Updates,
}

impl Writer<'_> {
    fn add(&mut self, name: &str, body: impl Into<Json>, origin: &Origin) {
        self.case.steps.push(Step {
            written: json!({ name: body.into() }),
            place: origin.home.place(origin.line),
        });
    }

    fn add_test_step(&mut self, step: &Record, test: &Record) -> Result<(), Halt> {
        if let Some(field) = UNSUPPORTED.iter().find(|field| step.get(field).is_some()) {
            return Err(step.origin.gap(format!("a step with `{field}`")).into());
        }
        self.add_pre_config(step)?;
        if self.is_skipped(step)? {
            return Ok(());
        }
        self.take_environment(step)?;
        // Each plan check counts as dropped until it is added.
        self.case.dropped_checks += checks::count_plan_checks(step)?;
        let mut keys = self.program_keys(step, test)?;
        self.note_update(step, &keys)?;
        if let Some(error) = step.get("ExpectError") {
            let pattern = template::literal(&on_one_line(&pattern_of(error, &step.origin)?).into());
            keys.insert("expect".into(), json!({ "error": pattern }));
        }
        if step.flag("ImportState")? {
            self.add_import(step, keys)
        } else if step.flag("PlanOnly")? {
            self.add_plan_only(step, keys)
        } else {
            self.add_change(step, keys)
        }
    }

    /// Evaluates a step's `PreConfig`. It may log and sleep, and any other effect makes the test unreadable.
    fn add_pre_config(&mut self, step: &Record) -> Result<(), Halt> {
        let Some(function) = step.get("PreConfig") else {
            return Ok(());
        };
        self.machine.take_unknown_effect();
        self.stand_ins.take_sleep();
        self.machine.call(function, &[], &step.origin)?;
        if self.machine.take_unknown_effect().is_some() {
            return Err(step
                .origin
                .gap("a `PreConfig` that does more than wait")
                .into());
        }
        let milliseconds = self.stand_ins.take_sleep() / 1_000_000;
        if milliseconds > 0 {
            self.add("wait", format!("{milliseconds}ms"), &step.origin);
        }
        Ok(())
    }

    /// Gives the case the variables that the test has set by its first step. A case has one environment for all its steps.
    fn take_environment(&mut self, step: &Record) -> Result<(), Halt> {
        let environment = self.stand_ins.provider_environment()?;
        if !self.case.program.is_null() && environment != self.case.environment {
            let construct = "a change to the environment between steps";
            return Err(step.origin.gap(construct).into());
        }
        self.case.environment = environment;
        Ok(())
    }

    fn is_skipped(&self, step: &Record) -> Result<bool, Halt> {
        let Some(function) = step.get("SkipFunc") else {
            return Ok(false);
        };
        let answer = self.first_result(function, &[], &step.origin)?;
        let unknown = || {
            step.origin
                .gap("a `SkipFunc` whose answer is not in the source")
                .into()
        };
        answer.boolean().ok_or_else(unknown)
    }

    /// Calls a function that returns a value and an error, and gives the value.
    fn first_result(
        &self,
        function: &Value,
        arguments: &[Value],
        origin: &Origin,
    ) -> Result<Value, Halt> {
        Ok(match self.machine.call(function, arguments, origin)? {
            Value::Tuple(results) => results[0].clone(),
            result => result,
        })
    }

    fn add_plan_only(&mut self, step: &Record, mut keys: Map<String, Json>) -> Result<(), Halt> {
        let expectation = if step.flag("ExpectNonEmptyPlan")? {
            "changes"
        } else {
            "empty"
        };
        keys.entry("expect").or_insert(expectation.into());
        self.add("plan", keys, &step.origin);
        self.add_plan_checks(step, "PostApplyPostRefresh", &mut Map::new())
    }

    /// Adds a step that applies, refreshes or destroys, with its checks and the plan that follows it.
    fn add_change(&mut self, step: &Record, mut keys: Map<String, Json>) -> Result<(), Halt> {
        let origin = &step.origin;
        let mut tainted = Vec::new();
        for name in step.list("Taint")? {
            tainted.push(fields::address_of(name, origin)?);
        }
        if !tainted.is_empty() {
            keys.insert("replace".into(), tainted.into());
        }
        let command = if step.flag("RefreshState")? {
            "refresh"
        } else {
            "apply"
        };
        if step.flag("Destroy")? {
            if !keys.contains_key("expect") {
                // The library checks the state as it is before a destroy.
                self.add_checks(step)?;
            }
            self.add("destroy", keys, origin);
            return Ok(());
        }
        if keys.contains_key("expect") {
            self.add(command, keys, origin);
            return Ok(());
        }
        self.add_plan_checks(step, "PreApply", &mut keys)?;
        self.add(command, keys, origin);
        let effects = self.add_checks(step)?;
        let expectation = match step.flag("ExpectNonEmptyPlan")? {
            false => "stable",
            // After a refresh, the library allows a change and does not demand one.
            true if command == "refresh" => "success",
            // A check that is written in Go may have been meant to cause the change.
            true if effects.has_dropped_function && !effects.has_disappearance => "success",
            true => "changes",
        };
        self.add("plan", json!({ "expect": expectation }), origin);
        if expectation != "success" {
            self.add_plan_checks(step, "PostApplyPostRefresh", &mut Map::new())?;
        }
        Ok(())
    }
}

/// Rewrites the pattern of an `ExpectError`, which the library matches against the lines that the engine prints. A suite
/// matches it against one line, in which a colon follows the error's summary.
fn on_one_line(error_pattern: &str) -> String {
    LINE_BREAKS
        .replace_all(error_pattern, "${before}(?::?[[:space:]]*)")
        .into_owned()
}

/// A Go text as a value of a suite: its own braces are escaped, and each part that is known only later is a placeholder.
fn suite_text(value: &Value, origin: &Origin) -> Result<String, Halt> {
    let Some(parts) = value.parts() else {
        return text_of(value, origin).map(str::to_owned);
    };
    let mut text = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        if index % 2 == 0 {
            text += template::literal(&part.into()).as_str().unwrap_or_default();
        } else {
            text += &format!("{{{{ {part} }}}}");
        }
    }
    Ok(text)
}
