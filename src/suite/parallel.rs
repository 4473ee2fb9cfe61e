//! Reads a `parallel` step.

use super::expect::expectations;
use super::fault;
use super::model::{EngineStep, Parallel, Step, StepKind};
use super::reader::Reader;
use super::values::PLACEHOLDERS;
use crate::model::{Action, schema};
use crate::support::yaml::Node;
use crate::support::{Problem, template};

/// Branches are limited because each runs its own engine and provider processes.
const MAX_BRANCHES: usize = 16;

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
        branches.push(
            branch
                .one_or_many()
                .iter()
                .map(&mut *read_step)
                .collect::<Result<_, _>>()?,
        );
    }
    check(&branches)?;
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

fn check(branches: &[Vec<Step>]) -> Result<(), Problem> {
    let is_shared = |own: &EngineStep| {
        let uses =
            |step: &Step| matches!(&step.kind, StepKind::Engine(step) if step.stack == own.stack);
        branches
            .iter()
            .filter(|branch| branch.iter().any(uses))
            .count()
            > 1
    };
    for step in branches.iter().flatten() {
        let problem = match &step.kind {
            StepKind::Parallel(_) => {
                step.problem("a `parallel` cannot hold another").hint("add its branches to the outer one")
            }
            StepKind::Engine(own)
                if (own.program.is_some() || !own.providers.is_empty()) && is_shared(own) =>
            {
                step.problem("branches that share a state share its program and providers")
                    .hint("give this branch a `stack` of its own, or let the branches differ in `vars`")
            }
            _ => continue,
        };
        return Err(problem);
    }
    Ok(())
}
