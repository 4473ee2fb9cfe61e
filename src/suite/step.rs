//! Reads steps.

use std::collections::HashMap;

use itertools::Itertools;
use serde_json::Value;

use super::expect::expectations;
use super::model::{CloudStep, EngineStep, Step, StepKind, Wait};
use super::reader::Reader;
use super::values::{self, PLACEHOLDERS, stack};
use super::{assertion, edit, fault, parallel, program};
use crate::api::names;
use crate::model::{Action, Pending, Reach, StateEdit, Verb, schema};
use crate::program::Programs;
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
    Assert,
    Recover,
    Wait,
    Parallel,
}

/// What reading a step needs, including the programs and saved plans of earlier steps.
struct Context<'a> {
    reader: &'a Reader<'a>,
    first_program: &'a Programs,
    programs: HashMap<String, Programs>,
    /// Stacks and the names of their saved plans.
    plans: Vec<(String, String)>,
}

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
    let steps: Vec<_> = node
        .list()?
        .iter()
        .map(|node| read(node, &mut context))
        .try_collect()?;
    if let Some(step) = steps
        .iter()
        .find(|step| matches!(step.kind, StepKind::Wait(Wait::Call(_))))
    {
        let problem =
            step.problem("outside a `parallel`, nothing can make the call that this waits for");
        return Err(problem.hint("move it into a branch"));
    }
    if !steps
        .iter()
        .flat_map(Step::with_inner)
        .any(|step| matches!(step.kind, StepKind::Engine(_)))
    {
        return Err(node
            .problem("no step runs the program")
            .hint("add `- apply`"));
    }
    Ok(steps)
}

fn read(node: &Node, context: &mut Context<'_>) -> Result<Step, Problem> {
    let (reader, nothing) = (context.reader, node.emptied());
    let (name, body) = match node.is_map().then(|| node.entries()).transpose()? {
        None => (node, &nothing),
        Some([(name, body)]) => (name, body),
        Some([]) => {
            return Err(node
                .problem("this step is empty")
                .hint("write `- apply`, for example"));
        }
        Some([(name, _), (extra, _), ..]) => {
            let name = name.key();
            let message = format!(
                "`{}` stands beside `{name}`, but a step has one key",
                extra.key()
            );
            let hint = format!("indent it under `{name}`, or start a new step with `- `");
            return Err(extra.problem(message).hint(hint));
        }
    };
    let step_name: StepName = name.variant("step")?;
    let fields = || {
        let fields = schema::fields(body, &format!("`{step_name}`"), &step_name.to_string())?;
        let values = body
            .entries()?
            .iter()
            .filter(|(key, _)| !["terraform", "pulumi", "edit"].contains(&key.key()));
        values
            .into_iter()
            .try_for_each(|(_, value)| template::check(value, &PLACEHOLDERS))
            .map(|()| fields)
    };
    let mut command = |verb: ReadVerb| {
        engine(verb, &fields()?, context)
            .map(Box::new)
            .map(StepKind::Engine)
    };
    let kind = match step_name {
        StepName::Apply => command(apply)?,
        StepName::Plan => command(plan)?,
        StepName::Refresh => command(|_, _, _| Ok(Verb::Refresh))?,
        StepName::Destroy => command(|_, _, _| Ok(Verb::Destroy))?,
        StepName::Import => command(import)?,
        StepName::State => command(state)?,
        StepName::Cloud => StepKind::Cloud(cloud(&fields()?, reader)?.into()),
        StepName::Assert => StepKind::Assert(assertion::read(body, &fields()?, reader)?.into()),
        StepName::Recover => StepKind::Recover {
            stack: stack(&fields()?)?,
            pending: pending(&fields()?)?,
        },
        StepName::Wait => StepKind::Wait(wait(body, reader)?),
        StepName::Parallel => StepKind::Parallel(parallel::read(body, reader, &mut |node| {
            read(node, context)
        })?),
    };
    Ok(Step {
        place: Some(name.place()),
        kind,
    })
}

fn pending(fields: &Fields<'_>) -> Result<Pending, Problem> {
    if let Some(ids) = fields.get("import") {
        fields.refuse(&["pending"], "cannot be given with `import`")?;
        let each = ids
            .entries()?
            .iter()
            .map(|(address, id)| Ok((address.string()?, id.string()?)));
        return each.collect::<Result<_, _>>().map(Pending::Import);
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

fn wait(node: &Node, reader: &Reader<'_>) -> Result<Wait, Problem> {
    if node.is_map() {
        let call = schema::fields(node, "`wait`", "wait")?.need("call")?;
        return Ok(Wait::Call(names::pattern(call, reader.api)?.0));
    }
    if node.key() == "lag" {
        Ok(Wait::Lag)
    } else {
        node.duration().map(Wait::For)
    }
}

fn engine(
    read: ReadVerb,
    fields: &Fields<'_>,
    context: &mut Context<'_>,
) -> Result<EngineStep, Problem> {
    let (reader, stack) = (context.reader, stack(fields)?);
    let mut update = program::read_all(fields, reader)?;
    if let Some(update) = &update {
        for program in &context.first_program.0 {
            let given = fields.need(program.language.engine().name());
            given.map_err(|problem| problem.hint("an update has each of the case's languages"))?;
        }
        for engine in update.0.iter().map(|program| program.language.engine()) {
            if context.first_program.of(engine).is_none() {
                fields.refuse(
                    &[engine.name()],
                    "updates a program that the case does not have",
                )?;
            }
        }
        context.programs.insert(stack.clone(), update.clone());
    }
    let (mut program, mut edited) = (
        context
            .programs
            .get(&stack)
            .unwrap_or(context.first_program)
            .clone(),
        Vec::new(),
    );
    if let Some(node) = fields.get("edit") {
        (program, edited) = edit::read(node, &program)?;
        context
            .programs
            .insert(stack.clone(), update.insert(program.clone()).clone());
    }
    let current = Vec::from_iter(&program.0);
    let verb = read(fields, &stack, context)?;
    let so_far = [context.first_program]
        .into_iter()
        .chain(context.programs.values());
    let programs = so_far.flat_map(|programs| &programs.0).collect_vec();
    let action = verb.action();
    fields.read("providers", |node| {
        program::check_providers_used(node, &programs)
    })?;
    Ok(EngineStep {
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
        edited,
        compares: fields.read("compare", Node::boolean)?.unwrap_or(false),
        skips_refresh: fields.read("refresh", Node::boolean)? == Some(false),
        providers: fields
            .read("providers", |node| program::providers(node, reader))?
            .unwrap_or_default(),
    })
}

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

/// Reads the keys that only one command has. It is given the name of the step's stack.
type ReadVerb = fn(&Fields<'_>, &str, &mut Context<'_>) -> Result<Verb, Problem>;

fn plan(fields: &Fields<'_>, stack: &str, context: &mut Context<'_>) -> Result<Verb, Problem> {
    let save = fields.read("save", Node::string)?;
    context
        .plans
        .extend(save.clone().map(|name| (stack.to_owned(), name)));
    Ok(Verb::Plan { save })
}

fn import(fields: &Fields<'_>, _: &str, _: &mut Context<'_>) -> Result<Verb, Problem> {
    let (id, identity) = match fields.one_of(&["id", "identity"])? {
        ("id", id) => (id.string()?, Value::Null),
        (_, identity) => (String::new(), identity.entries().map(|_| identity.json())?),
    };
    let afresh = fields.read("afresh", Node::boolean)?.unwrap_or(false);
    Ok(Verb::Import {
        address: fields.need("address")?.string()?,
        id,
        identity,
        afresh,
    })
}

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
        return Err(node
            .problem(format!(
                "no earlier step of this stack saves a plan `{name}`"
            ))
            .hint(format!("add `- plan: {{ save: {name} }}`"))
            .suggest(&name, &saved));
    }
    Ok(Verb::Apply { plan: Some(name) })
}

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
