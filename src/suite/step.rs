//! Reads steps.
//!
//! A step's *body* is the value under its name, and `Fields` are the keys of that body. A *verb* is the engine's
//! command, such as apply, with the options that only that command has. A command's *reach* is the options that say
//! which resources it works on.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::expect::expectations;
use super::model::{CloudStep, EngineStep, MAIN_STACK, STORED_IDENTITY, Step, StepKind, Wait};
use super::reader::Reader;
use super::values::{self, PLACEHOLDERS, stack};
use super::{assertion, edit, fault, parallel, program};
use crate::api::names;
use crate::model::{Action, Address, Pending, Reach, StateEdit, Verb, schema};
use crate::program::{Program, Programs};
use crate::support::yaml::{Fields, Node};
use crate::support::{Problem, template};

/// The key that starts a step.
#[derive(Clone, Copy, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
enum StepName {
    Apply,
    Plan,
    Refresh,
    Destroy,
    Import,
    State,
    Cloud,
    Disappear,
    Assert,
    Recover,
    Wait,
    Parallel,
}

/// What reading a step needs, including the programs and saved plans of earlier steps.
struct Context<'a> {
    reader: &'a Reader<'a>,
    first_program: &'a Programs,
    /// The latest program of each stack that a step has updated.
    programs: HashMap<String, Programs>,
    /// Stacks and the names of their saved plans.
    plans: Vec<(String, String)>,
}

impl Context<'_> {
    fn program_of(&self, stack: &str) -> &Programs {
        self.programs.get(stack).unwrap_or(self.first_program)
    }

    /// The case's first program and each stack's latest, in all their languages.
    fn programs_so_far(&self) -> Vec<&Arc<Program>> {
        let mut programs = Vec::from_iter(&self.first_program.0);
        for latest in self.programs.values() {
            programs.extend(&latest.0);
        }
        programs
    }
}

/// Reads a case's steps. At least one must run the engine, and a wait for a call must be inside a `parallel`. `program`
/// is the case's first program.
pub(super) fn read_all(
    node: &Node,
    reader: &Reader<'_>,
    program: &Programs,
) -> Result<Vec<Step>, Problem> {
    let mut context = Context {
        reader,
        first_program: program,
        programs: HashMap::new(),
        plans: Vec::new(),
    };
    let mut steps = Vec::new();
    for step in node.list()? {
        steps.push(read(step, &mut context)?);
    }
    for step in &steps {
        if matches!(step.kind, StepKind::Wait(Wait::Call(_))) {
            let message = "outside a `parallel`, nothing can make the call that this waits for";
            return Err(step.problem(message).hint("move it into a branch"));
        }
    }
    let runs_program = steps
        .iter()
        .flat_map(Step::with_inner)
        .any(|step| matches!(step.kind, StepKind::Engine(_)));
    if !runs_program {
        let problem = node.problem("no step runs the program");
        return Err(problem.hint("add `- apply`"));
    }
    Ok(steps)
}

/// Reads one step of any kind. A program that the step gives or a plan that it saves is noted in `context`, for later
/// steps.
fn read(node: &Node, context: &mut Context<'_>) -> Result<Step, Problem> {
    let reader = context.reader;
    let (name, body) = name_and_body(node)?;
    // A step with no body is read as if it had an empty one.
    let nothing = node.emptied();
    let body = body.unwrap_or(&nothing);
    let step_name: StepName = name.variant("step")?;
    let fields = || checked_fields(step_name, body);
    let kind = match step_name {
        StepName::Apply => command(apply, &fields()?, context)?,
        StepName::Plan => command(plan, &fields()?, context)?,
        StepName::Refresh => command(|_, _, _| Ok(Verb::Refresh), &fields()?, context)?,
        StepName::Destroy => command(|_, _, _| Ok(Verb::Destroy), &fields()?, context)?,
        StepName::Import => command(import, &fields()?, context)?,
        StepName::State => command(state, &fields()?, context)?,
        StepName::Cloud => StepKind::Cloud(cloud(&fields()?, reader)?.into()),
        StepName::Disappear => StepKind::Engine(disappear(body)?.into()),
        StepName::Assert => StepKind::Assert(assertion::read(body, &fields()?, reader)?.into()),
        StepName::Recover => StepKind::Recover {
            stack: stack(&fields()?)?,
            pending: pending(&fields()?)?,
        },
        StepName::Wait => StepKind::Wait(wait(body, reader)?),
        StepName::Parallel => {
            let mut read_step = |node: &Node| read(node, context);
            StepKind::Parallel(parallel::read(body, reader, &mut read_step)?)
        }
    };
    Ok(Step {
        place: Some(name.place()),
        kind,
    })
}

/// Splits a step into its name and its body. A step that is only a name, such as `- apply`, has no body.
fn name_and_body(step: &Node) -> Result<(&Node, Option<&Node>), Problem> {
    if !step.is_map() {
        return Ok((step, None));
    }
    match step.entries()? {
        [(name, body)] => Ok((name, Some(body))),
        [] => {
            let problem = step.problem("this step is empty");
            Err(problem.hint("write `- apply`, for example"))
        }
        [(name, _), (extra, _), ..] => {
            let name = name.key();
            let message = format!(
                "`{}` stands beside `{name}`, but a step has one key",
                extra.key()
            );
            let hint = format!("indent it under `{name}`, or start a new step with `- `");
            Err(extra.problem(message).hint(hint))
        }
    }
}

/// Checks the keys of a step's body, and the placeholders in its values. The text of a program has no placeholders.
fn checked_fields(name: StepName, body: &Node) -> Result<Fields<'_>, Problem> {
    let fields = schema::fields(body, &format!("`{name}`"), &name.to_string())?;
    for (key, value) in body.entries()? {
        if !["terraform", "pulumi", "edit"].contains(&key.key()) {
            template::check(value, &PLACEHOLDERS)?;
        }
    }
    Ok(fields)
}

/// Reads what a `recover` step does about a create that Pulumi began and never saw end. The step either gives ids under
/// `import`, or names a method under `pending`. The default is `clear`.
fn pending(fields: &Fields<'_>) -> Result<Pending, Problem> {
    if let Some(ids) = fields.get("import") {
        fields.refuse(&["pending"], "cannot be given with `import`")?;
        let mut imports = Vec::new();
        for (address, id) in ids.entries()? {
            imports.push((address.string()?, id.string()?));
        }
        return Ok(Pending::Import(imports));
    }
    let ways = [
        ("clear", Pending::Clear),
        ("keep", Pending::Keep),
        ("edit", Pending::Edit),
    ];
    Ok(fields
        .read("pending", |node| node.choice("way", &ways))?
        .unwrap_or(Pending::Clear))
}

/// Reads a `wait` step, which is a duration, the word `lag`, or `{ call: PATTERN }`.
fn wait(node: &Node, reader: &Reader<'_>) -> Result<Wait, Problem> {
    if node.is_map() {
        let call = schema::fields(node, "`wait`", "wait")?.need("call")?;
        let (pattern, _) = names::pattern(call, reader.api)?;
        return Ok(Wait::Call(pattern));
    }
    if node.key() == "lag" {
        Ok(Wait::Lag)
    } else {
        node.duration().map(Wait::For)
    }
}

/// Reads a step that runs the engine. If the step gives or edits a program, later steps of its stack use the new one.
fn command(
    read_verb: ReadVerb,
    fields: &Fields<'_>,
    context: &mut Context<'_>,
) -> Result<StepKind, Problem> {
    let reader = context.reader;
    let stack = stack(fields)?;
    let mut update = program::read_all(fields, reader)?;
    if let Some(update) = &update {
        check_same_languages(update, context.first_program, fields)?;
        context.programs.insert(stack.clone(), update.clone());
    }
    let mut edits = Vec::new();
    if let Some(node) = fields.get("edit") {
        let (program, made) = edit::read(node, context.program_of(&stack))?;
        context.programs.insert(stack.clone(), program.clone());
        update = Some(program);
        edits = made;
    }
    let verb = read_verb(fields, &stack, context)?;
    if let Some(providers) = fields.get("providers") {
        program::check_providers_used(providers, &context.programs_so_far())?;
    }
    let action = verb.action();
    let current = Vec::from_iter(&context.program_of(&stack).0);
    let step = EngineStep {
        verb,
        stack,
        faults: fault::read_all(fields, reader.api)?,
        expect: fields
            .read("expect", |node| expectations(node, action))?
            .unwrap_or_default(),
        timeout: fields.read("timeout", Node::duration)?,
        reach: reach(fields)?,
        vars: fields
            .read("vars", |node| program::vars(node, &current))?
            .unwrap_or_default(),
        program: update,
        edits,
        compares: fields.read("compare", Node::boolean)?.unwrap_or(false),
        skips_refresh: fields.read("refresh", Node::boolean)? == Some(false),
        providers: fields
            .read("providers", |node| program::providers(node, reader))?
            .unwrap_or_default(),
    };
    Ok(StepKind::Engine(Box::new(step)))
}

/// Checks that an update is given in exactly the languages of the case's first program.
fn check_same_languages(
    update: &Programs,
    first: &Programs,
    fields: &Fields<'_>,
) -> Result<(), Problem> {
    for program in &first.0 {
        fields
            .need(program.language.engine().name())
            .map_err(|problem| problem.hint("an update has each of the case's languages"))?;
    }
    for program in &update.0 {
        let engine = program.language.engine();
        if first.of(engine).is_none() {
            let reason = "updates a program that the case does not have";
            fields.refuse(&[engine.name()], reason)?;
        }
    }
    Ok(())
}

/// Reads the keys that say which resources a command acts on.
fn reach(fields: &Fields<'_>) -> Result<Reach, Problem> {
    if fields.get("target").is_none() {
        fields.refuse(&["target_dependents"], "needs a `target`")?;
    }
    Ok(Reach {
        targets: fields.read("target", Node::strings)?.unwrap_or_default(),
        replaced: fields.read("replace", Node::strings)?.unwrap_or_default(),
        has_dependents: fields
            .read("target_dependents", Node::boolean)?
            .unwrap_or(false),
        continues_on_error: fields
            .read("continue_on_error", Node::boolean)?
            .unwrap_or(false),
    })
}

/// A function that reads the keys that only one command has. It is given the name of the step's stack.
type ReadVerb = fn(&Fields<'_>, &str, &mut Context<'_>) -> Result<Verb, Problem>;

/// Reads a `plan` step's `save`, and notes the name so that a later `apply` of the stack can use the saved plan.
fn plan(fields: &Fields<'_>, stack: &str, context: &mut Context<'_>) -> Result<Verb, Problem> {
    let save = fields.read("save", Node::string)?;
    if let Some(name) = &save {
        context.plans.push((stack.to_owned(), name.clone()));
    }
    Ok(Verb::Plan { save })
}

/// Reads an `import` step's address, its `id` or its `identity`, and `afresh` or `verify`.
fn import(fields: &Fields<'_>, _: &str, _: &mut Context<'_>) -> Result<Verb, Problem> {
    let (id, identity) = match fields.one_of(&["id", "identity"])? {
        ("id", id) => (id.string()?, Value::Null),
        (_, identity) => {
            if identity.key() != STORED_IDENTITY {
                // Any other identity must be a map.
                identity.entries()?;
            }
            (String::new(), identity.json())
        }
    };
    let verify = fields.read("verify", |node| {
        fields.refuse(&["afresh"], "cannot be given with `verify`")?;
        let ignored = schema::fields(node, "`verify`", "verify")?.read("ignore", Node::strings)?;
        Ok(ignored.unwrap_or_default())
    })?;
    Ok(Verb::Import {
        address: fields.need("address")?.string()?,
        id,
        identity,
        afresh: fields.read("afresh", Node::boolean)?.unwrap_or(false),
        verify,
    })
}

/// Reads a `disappear` step, whose body is a resource's address.
fn disappear(body: &Node) -> Result<EngineStep, Problem> {
    let address = Address::parse(body.text()?).ok_or_else(|| {
        body.problem("this is not a resource's address")
            .hint("for example `aws_iam_role.app`")
    })?;
    Ok(EngineStep {
        verb: Verb::Disappear {
            address: address.to_string(),
        },
        stack: MAIN_STACK.into(),
        ..EngineStep::default()
    })
}

/// Reads a `state` step, which deletes, renames or unprotects one resource in state.
fn state(fields: &Fields<'_>, _: &str, _: &mut Context<'_>) -> Result<Verb, Problem> {
    let (key, address) = fields.one_of(&["delete", "rename", "unprotect"])?;
    if key != "rename" {
        fields.refuse(&["to"], "goes only with `rename`")?;
    }
    let edit = match key {
        "delete" => StateEdit::Delete,
        "rename" => StateEdit::Rename(fields.need("to")?.string()?),
        _ => StateEdit::Unprotect,
    };
    Ok(Verb::EditState {
        address: address.string()?,
        edit,
    })
}

/// Reads an `apply` step's `plan`, if it has one. An earlier step of the stack must have saved that plan, and the step
/// may have no key that would change the plan.
fn apply(fields: &Fields<'_>, stack: &str, context: &mut Context<'_>) -> Result<Verb, Problem> {
    let Some(node) = fields.get("plan") else {
        return Ok(Verb::Apply { plan: None });
    };
    let changes = [
        "vars",
        "target",
        "replace",
        "refresh",
        "terraform",
        "pulumi",
        "providers",
        "edit",
        "compare",
    ];
    fields.refuse(&changes, "cannot change a saved plan")?;
    let name = node.string()?;
    let saved: Vec<_> = context
        .plans
        .iter()
        .filter(|(owner, _)| owner == stack)
        .map(|(_, name)| name)
        .collect();
    if !saved.contains(&&name) {
        let message = format!("no earlier step of this stack saves a plan `{name}`");
        return Err(node
            .problem(message)
            .hint(format!("add `- plan: {{ save: {name} }}`"))
            .suggest(&name, &saved));
    }
    Ok(Verb::Apply { plan: Some(name) })
}

/// Reads a `cloud` step, which is an out-of-band call, and checks its parameters against the API's model.
fn cloud(fields: &Fields<'_>, reader: &Reader<'_>) -> Result<CloudStep, Problem> {
    let call = fields.need("call")?;
    let operation = names::operation(call, reader.api)?;
    Ok(CloudStep {
        params: names::params(call, fields.get("params"), &operation)?,
        operation,
        region: fields.read("region", values::region)?,
        keep: fields.read("keep", Node::boolean)?.unwrap_or(false),
        expect: fields
            .read("expect", |node| expectations(node, Action::Cloud))?
            .unwrap_or_default(),
    })
}
