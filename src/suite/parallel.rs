//! Reads a `parallel` step.
//!
//! A *branch* is one of the sequences of steps that the `parallel` runs at once.

use super::expect::expectations;
use super::fault;
use super::model::{Parallel, Step, StepKind};
use super::reader::Reader;
use super::values::PLACEHOLDERS;
use crate::model::{Action, schema};
use crate::support::yaml::Node;
use crate::support::{Problem, template};

/// Branches are limited because each runs its own engine and provider processes.
const MAX_BRANCHES: usize = 16;

/// Reads a `parallel` step: its branches, and the faults and expectation that they share. `read_step` reads each step
/// of a branch.
pub(super) fn read(
    node: &Node,
    reader: &Reader<'_>,
    read_step: &mut dyn FnMut(&Node) -> Result<Step, Problem>,
) -> Result<Parallel, Problem> {
    let fields = schema::fields(node, "`parallel`", "parallel")?;
    let listed = fields.need("branches")?;
    if !(2..=MAX_BRANCHES).contains(&listed.list()?.len()) {
        let problem = listed.problem(format!(
            "a `parallel` has from 2 to {MAX_BRANCHES} branches"
        ));
        return Err(problem.hint("write `branches: [[apply], [apply]]`"));
    }
    let mut branches: Vec<Vec<Step>> = Vec::new();
    for branch in listed.list()? {
        if branch.one_or_many().is_empty() {
            return Err(branch
                .problem("this branch has no step")
                .hint("write `[apply]`, for example"));
        }
        let mut steps = Vec::new();
        for step in branch.one_or_many() {
            steps.push(read_step(step)?);
        }
        branches.push(steps);
    }
    check_branches(&branches)?;
    for key in ["faults", "expect"] {
        fields.read(key, |node| template::check(node, &PLACEHOLDERS))?;
    }
    Ok(Parallel {
        branches,
        faults: fault::read_all(&fields, reader.api)?,
        expect: fields
            .read("expect", |node| expectations(node, Action::Parallel))?
            .unwrap_or_default(),
    })
}

/// Rejects a nested `parallel`, and a step that changes the program or the providers of a stack that branches share.
fn check_branches(branches: &[Vec<Step>]) -> Result<(), Problem> {
    for step in branches.iter().flatten() {
        match &step.kind {
            StepKind::Parallel(_) => {
                let problem = step.problem("a `parallel` cannot hold another");
                return Err(problem.hint("add its branches to the outer one"));
            }
            StepKind::Engine(command) => {
                let changes_stack = command.program.is_some() || !command.providers.is_empty();
                if changes_stack && is_shared(&command.stack, branches) {
                    let message = "branches that share a state share its program and providers";
                    let hint = "give this branch a `stack` of its own, or let the branches differ in `vars`";
                    return Err(step.problem(message).hint(hint));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether more than one branch runs a command on this stack.
fn is_shared(stack: &str, branches: &[Vec<Step>]) -> bool {
    let uses_stack =
        |step: &Step| matches!(&step.kind, StepKind::Engine(command) if command.stack == stack);
    let users = branches
        .iter()
        .filter(|branch| branch.iter().any(uses_stack));
    users.count() > 1
}
