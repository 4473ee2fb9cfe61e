//! Reads a case.
//!
//! A `Node` is a YAML value with its place in the file, and `Fields` are the keys of a YAML map. A `Problem` is a
//! mistake that is shown to the user at such a place.

use std::time::Duration;

use itertools::Itertools;

use super::model::{
    Case, EngineStep, KnownEntry, MAIN_STACK, Providers, Requires, StateBackend, Step, StepKind,
    Subject, Wait,
};
use super::reader::Reader;
use super::values::{self, region};
use super::{lag, program, step};
use crate::history::{FindingKind, Known};
use crate::model::{Constraint, EngineKind, Language, StateEdit, Verb, block_of, schema, urn};
use crate::program::{Program, Programs};
use crate::support::yaml::{Fields, Node};
use crate::support::{Problem, nearest, template};

const PROGRAM_HINT: &str = "add `terraform: ...` or `pulumi: ...`";
pub const DEFAULT_REGION: &str = "us-east-1";
/// The default limit on one command. It is longer than the provider's own waits for propagation, and far shorter than
/// its SDK's retries.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Reads one case, and checks that its programs, providers, engines and steps agree. `defaults` are the suite's own
/// `providers`.
pub(super) fn read(
    node: &Node,
    reader: &Reader<'_>,
    defaults: &Providers,
) -> Result<Case, Problem> {
    let fields = schema::fields(node, "a case", "case")?;
    let name = fields.need("name")?;
    if name.text()?.trim().is_empty() || name.text()?.contains(char::is_control) {
        let problem = name.problem("a case's name must be one line of text");
        return Err(problem.hint("for example `lost-create-response`"));
    }
    let missing = || node.problem("a case needs a program").hint(PROGRAM_HINT);
    let program = program::read_all(&fields, reader)?.ok_or_else(missing)?;
    let steps = match fields.get("steps") {
        Some(steps) => step::read_all(steps, reader, &program)?,
        None => vec![default_step(name)],
    };
    let known = fields.get("known").into_iter().flat_map(Node::one_or_many);
    let mut case = Case {
        name: name.string()?,
        about: fields.read("about", Node::string)?,
        issue: fields.read("issue", Node::string)?,
        tags: fields.read("tags", Node::strings)?.unwrap_or_default(),
        engines: fields.read("engines", engines)?,
        providers: fields
            .read("providers", |node| program::providers(node, reader))?
            .unwrap_or_default(),
        program,
        setup: fields.read("setup", |node| setup(node, reader))?,
        region: fields
            .read("region", region)?
            .unwrap_or_else(|| DEFAULT_REGION.into()),
        vars: serde_json::Map::new(),
        requires: fields.read("requires", requires)?.unwrap_or_default(),
        exclusive: fields.read("exclusive", Node::string)?,
        timeout: fields
            .read("timeout", Node::duration)?
            .unwrap_or(DEFAULT_TIMEOUT),
        parallelism: fields.read("parallelism", |node| node.whole(1))?,
        retries: fields.read("retries", |node| node.whole(1))?,
        only: fields.read("only", Node::strings)?.unwrap_or_default(),
        backend: fields
            .read("backend", |node| node.variant("backend"))?
            .unwrap_or_default(),
        lag: fields
            .read("lag", |node| lag::read(node, reader.api))?
            .unwrap_or_default(),
        steps,
        settle: fields.read("settle", Node::boolean)?.unwrap_or(true),
        known: known.map(known_entry).try_collect()?,
        source: Some(node.clone()),
        acceptance: None,
    };
    if let Some(providers) = fields.get("providers") {
        program::check_providers_used(providers, &case.programs().collect_vec())?;
    }
    check_defaults(name, &case, defaults)?;
    check_subjects(&case)?;
    check_engines(&fields, &case)?;
    check_lag_waits(&case)?;
    if let Some(vars) = fields.get("vars") {
        template::check(vars, &values::PLACEHOLDERS)?;
        case.vars = program::vars(vars, &case.programs().collect_vec())?;
    }
    Ok(case)
}

/// The one apply that a case runs if it lists no steps. Its problems are shown at the case's name.
fn default_step(case_name: &Node) -> Step {
    let apply = EngineStep {
        stack: MAIN_STACK.into(),
        ..EngineStep::default()
    };
    Step {
        place: Some(case_name.place()),
        kind: StepKind::Engine(Box::new(apply)),
    }
}

/// Rejects `wait: lag` in a case that has no lag.
fn check_lag_waits(case: &Case) -> Result<(), Problem> {
    for step in case.all_steps() {
        if matches!(step.kind, StepKind::Wait(Wait::Lag)) && case.lag.is_empty() {
            let problem = step.problem("the case has no lag to wait for");
            return Err(problem.hint("add `lag: { iam: 10s }`, for example"));
        }
    }
    Ok(())
}

/// Rejects a suite-wide provider that this case does not use if its name looks like a misspelling of a provider that
/// the case does use.
fn check_defaults(name: &Node, case: &Case, defaults: &Providers) -> Result<(), Problem> {
    let used: Vec<_> = case
        .programs()
        .flat_map(|program| program.providers().keys())
        .collect();
    for default in defaults.keys() {
        if used.iter().any(|address| address.is_named(default)) {
            continue;
        }
        if let Some(near) = nearest(default, used.iter().map(|address| &address.name)) {
            let message =
                format!("the suite's `providers` names `{default}`, which this case does not use");
            return Err(name
                .problem(message)
                .hint(format!("did you mean `{near}`?")));
        }
    }
    Ok(())
}

/// Checks that asserted addresses appear in a program, since `exists: false` would always pass on a typo. The names of
/// asserted outputs are checked too. A name that a `state` step gives by renaming is accepted.
fn check_subjects(case: &Case) -> Result<(), Problem> {
    for step in case.all_steps() {
        let StepKind::Assert(assertion) = &step.kind else {
            continue;
        };
        let (Subject::State { address: name, .. } | Subject::Output { name, .. }) =
            &assertion.subject
        else {
            continue;
        };
        let block = block_of(name);
        for word in block.split('.') {
            let is_in_program = case
                .programs()
                .any(|program| may_have_word(program, &block, word));
            if !is_in_program && !is_given_by_rename(case, word) {
                let problem = step.problem(format!("no program of this case has `{word}`"));
                return Err(problem.hint("check its spelling"));
            }
        }
    }
    Ok(())
}

/// Whether a program contains `word`, which is one part of `address`. A Pulumi program spells types differently, so it
/// needs to contain only the address's last part, the resource's name.
fn may_have_word(program: &Program, address: &str, word: &str) -> bool {
    program.has_word(word) || (program.language == Language::Pulumi && !address.ends_with(word))
}

/// Whether a `state` step of the case renames a resource to this name.
fn is_given_by_rename(case: &Case, name: &str) -> bool {
    case.engine_steps().any(|step| match &step.verb {
        Verb::EditState {
            edit: StateEdit::Rename(new_name),
            ..
        } => new_name == name,
        _ => false,
    })
}

/// Checks that each of the case's engines has a program, and can do what the case asks of it.
fn check_engines(fields: &Fields<'_>, case: &Case) -> Result<(), Problem> {
    for &engine in case.engines.iter().flatten() {
        if case.program.of(engine).is_none() {
            let message = format!("the case has no program for {engine}");
            let hint = format!("add `{}: ...`", engine.language().engine());
            return Err(fields.need("engines")?.problem(message).hint(hint));
        }
    }
    if may_run(case, Language::Pulumi) && case.backend != StateBackend::Local {
        let problem = fields
            .need("backend")?
            .problem("Pulumi keeps its state in a folder here");
        return Err(problem.hint("name the other engines in `engines`"));
    }
    if !case.only.is_empty() && may_run(case, Language::Pulumi) {
        let problem = fields.need("only")?.problem("Pulumi has no `only` here");
        return Err(problem.hint("give the case only a `terraform` program"));
    }
    for step in case.all_steps() {
        let StepKind::Engine(command) = &step.kind else {
            continue;
        };
        if may_run(case, Language::Pulumi)
            && let Some(feature) = terraform_only_feature(command)
        {
            let problem = step.problem(format!("Pulumi has no {feature} here"));
            return Err(problem.hint("give the case only a `terraform` program"));
        }
        if may_run(case, Language::Terraform)
            && let Some(feature) = pulumi_only_feature(command)
        {
            let problem = step.problem(format!("Terraform has no {feature} here"));
            return Err(problem.hint("give the case only a `pulumi` program"));
        }
    }
    Ok(())
}

/// Whether the case has a program in this language, and its `engines` allow an engine of that language.
fn may_run(case: &Case, language: Language) -> bool {
    let is_allowed = match &case.engines {
        Some(engines) => engines.iter().any(|engine| engine.language() == language),
        None => true,
    };
    is_allowed && case.program.of(language.engine()).is_some()
}

/// The key in a step that only Terraform and OpenTofu can carry out, if it has one.
fn terraform_only_feature(step: &EngineStep) -> Option<&'static str> {
    match &step.verb {
        Verb::Import {
            verify: Some(_), ..
        } => Some("`verify`"),
        Verb::Disappear { .. } => Some("`disappear`"),
        _ => None,
    }
}

/// The key in a step that only Pulumi can carry out, if it has one.
fn pulumi_only_feature(step: &EngineStep) -> Option<&'static str> {
    match &step.verb {
        Verb::EditState {
            edit: StateEdit::Unprotect,
            ..
        } => Some("`unprotect`"),
        // A targeted destroy always takes the dependents.
        Verb::Apply { .. } | Verb::Plan { .. } if step.reach.has_dependents => {
            Some("`target_dependents`")
        }
        _ => None,
    }
}

/// Reads `setup`. A program that names no language is taken to be Terraform.
fn setup(node: &Node, reader: &Reader<'_>) -> Result<Programs, Problem> {
    // A map with `dir` is one program's folder. Any other map gives programs by language.
    if node.is_map() && !node.entries()?.iter().any(|(key, _)| key.key() == "dir") {
        let programs = program::read_all(&schema::fields(node, "`setup`", "setup")?, reader)?;
        return programs.ok_or_else(|| node.problem("`setup` needs a program").hint(PROGRAM_HINT));
    }
    let program = program::read(node, Language::Terraform, reader)?;
    Ok(Programs(vec![program]))
}

/// Reads one engine's name or a list of them, without repeats. An empty list is rejected.
fn engines(node: &Node) -> Result<Vec<EngineKind>, Problem> {
    let mut engines = Vec::new();
    for item in node.one_or_many() {
        let engine = item.choice("engine", &EngineKind::NAMES)?;
        if !engines.contains(&engine) {
            engines.push(engine);
        }
    }
    if engines.is_empty() {
        return Err(node
            .problem("no engine is named")
            .hint("name one, or leave `engines` out"));
    }
    Ok(engines)
}

/// Reads `requires`, which is either a map of `providers`, `vars` and `cloud`, or names that each stand for a provider
/// or a variable.
fn requires(node: &Node) -> Result<Requires, Problem> {
    if !node.is_map() {
        return Ok(Requires {
            either: node.strings()?,
            ..Requires::default()
        });
    }
    let fields = schema::fields(node, "`requires`", "requires")?;
    Ok(Requires {
        providers: fields.read("providers", Node::strings)?.unwrap_or_default(),
        vars: fields.read("vars", Node::strings)?.unwrap_or_default(),
        either: Vec::new(),
        cloud: fields.read("cloud", |node| {
            node.choice("cloud", &[("local", "local"), ("aws", "aws")])
        })?,
    })
}

/// Reads one entry of `known`: a kind of finding, or a map that also gives a resource, a count, engines or versions.
fn known_entry(node: &Node) -> Result<KnownEntry, Problem> {
    let kind = |node: &Node| node.choice("finding kind", &FindingKind::names());
    if !node.is_map() {
        let known = Known {
            kind: kind(node)?,
            resource: None,
            count: 1,
            place: node.place(),
        };
        return Ok(KnownEntry {
            known,
            engines: None,
            versions: None,
        });
    }
    let fields = schema::fields(node, "a `known` entry", "known")?;
    let known = Known {
        kind: kind(fields.need("kind")?)?,
        resource: fields.read("resource", |node| node.text().map(urn::address))?,
        count: fields.read("count", |node| node.whole(1))?.unwrap_or(1),
        place: node.place(),
    };
    Ok(KnownEntry {
        known,
        engines: fields.read("engines", engines)?,
        versions: fields.read("versions", |node| {
            node.one_or_many().iter().map(constraint).collect()
        })?,
    })
}

fn constraint(node: &Node) -> Result<Constraint, Problem> {
    let hint = "write `5.45.0`, or \">= 5.0.0, < 5.46.0\"";
    node.text()?.parse().map_err(|_| {
        node.problem("this is not a version or a constraint")
            .hint(hint)
    })
}
