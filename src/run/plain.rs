//! Turns a case into *plain steps*, which the engine can take without stackquake.
//!
//! Only a case with no fault has them, and only if its program is one text and its commands need no special option.

use serde_json::{Map, Value};

use super::job::Job;
use crate::history::{PLAIN_PREFIX, PlainCommand, PlainStep};
use crate::model::{Language, Verb};
use crate::suite::{EngineStep, MAIN_STACK, StepKind};
use crate::support::template;

/// The job's steps as plain steps, with made-up values for its sensitive inputs. Returns `None` if any step needs
/// stackquake. Assertions are left out.
pub fn plain_steps(job: &Job) -> Option<Vec<PlainStep>> {
    let case = &job.case;
    let is_simple = job.engine.language() == Language::Terraform
        && case.setup.is_none()
        && case.lag.is_empty()
        && case.only.is_empty()
        && case.requires.vars.is_empty();
    if !is_simple {
        return None;
    }
    let mut program = job.program();
    let mut vars = Map::from_iter([
        ("prefix".into(), PLAIN_PREFIX.into()),
        ("stack".into(), MAIN_STACK.into()),
    ]);
    vars.extend(filled(job, &case.vars)?);
    let mut last_text = None;
    let mut steps = Vec::new();
    for step in &case.steps {
        let step = match &step.kind {
            StepKind::Engine(step) => step,
            StepKind::Assert(_) => continue,
            _ => return None,
        };
        let command = plain_command(step)?;
        if let Some(programs) = &step.program {
            program = programs.of(job.engine)?;
        }
        vars.extend(filled(job, &step.vars)?);
        job.mode.swap.apply(&mut vars);
        let text = Some(job.mode.swap.program(program).standalone_text(&vars)?);
        let is_new = text != last_text;
        last_text.clone_from(&text);
        steps.push(PlainStep {
            program: if is_new { text } else { None },
            command,
        });
    }
    Some(steps)
}

/// A step's command, unless the step has a fault, another stack or build, or an option.
fn plain_command(step: &EngineStep) -> Option<PlainCommand> {
    let is_simple = step.faults.is_empty()
        && step.stack == MAIN_STACK
        && step.providers.is_empty()
        && step.reach.targets.is_empty()
        && step.reach.replaced.is_empty()
        && !step.skips_refresh;
    if !is_simple {
        return None;
    }
    match &step.verb {
        Verb::Apply { plan: None } => Some(PlainCommand::Apply),
        // A plan refreshes too, and shows what a refresh would.
        Verb::Plan { .. } | Verb::Refresh => Some(PlainCommand::Plan),
        Verb::Destroy => Some(PlainCommand::Destroy),
        Verb::Import {
            address,
            id,
            afresh: true,
            ..
        } => {
            let name = id.strip_prefix("{{")?.strip_suffix("}}")?.trim();
            let attribute = name.strip_prefix(&format!("state.{address}."))?;
            let is_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
            attribute
                .chars()
                .all(is_name)
                .then(|| PlainCommand::Import {
                    address: address.clone(),
                    attribute: attribute.into(),
                })
        }
        _ => None,
    }
}

/// Fills the placeholders in variables. Returns `None` if one has a value only while the case runs.
fn filled(job: &Job, vars: &Map<String, Value>) -> Option<Map<String, Value>> {
    let look_up = |name: &str| match name {
        "prefix" => Some(PLAIN_PREFIX.into()),
        "stack" => Some(MAIN_STACK.into()),
        "region" => Some(job.case.region.as_str().into()),
        _ => None,
    };
    vars.iter()
        .map(|(name, value)| Some((name.clone(), template::fill(value, &look_up).ok()?)))
        .collect()
}
