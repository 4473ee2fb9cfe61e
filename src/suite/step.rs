//! Reads steps.

use std::collections::HashMap;

use super::expect::expectations;
use super::model::{CloudStep, EngineStep, Step, StepKind, Wait};
use super::reader::Reader;
use super::values::{self, PLACEHOLDERS, stack};
use super::{assertion, fault, parallel, program};
use crate::api::names;
use crate::model::{Pending, Verb, schema};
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
    Cloud,
    Assert,
    Recover,
    Wait,
    Parallel,
}

/// What earlier steps have left for later ones to refer to.
pub(super) struct Earlier<'a> {
    first_program: &'a Programs,
    programs: HashMap<String, Programs>,
    /// Stacks and the names of their saved plans.
    plans: Vec<(String, String)>,
}

pub(super) fn read_all(node: &Node, reader: &Reader<'_>, program: &Programs) -> Result<Vec<Step>, Problem> {
    let mut earlier = Earlier { first_program: program, programs: HashMap::new(), plans: Vec::new() };
    let steps: Vec<_> =
        node.list()?.iter().map(|node| read(node, reader, &mut earlier)).collect::<Result<_, _>>()?;
    if let Some(step) = steps.iter().find(|step| matches!(step.kind, StepKind::Wait(Wait::Call(_)))) {
        let problem = Problem::new("outside a `parallel`, nothing can make the call that this waits for");
        return Err(problem.at(step.place.clone().unwrap_or_default()).hint("move it into a branch"));
    }
    if !steps.iter().flat_map(Step::with_inner).any(|step| matches!(step.kind, StepKind::Engine(_))) {
        return Err(node.problem("no step runs the program").hint("add `- apply`"));
    }
    Ok(steps)
}

pub(super) fn read(node: &Node, reader: &Reader<'_>, earlier: &mut Earlier<'_>) -> Result<Step, Problem> {
    let nothing = node.emptied();
    let (name, body) = if node.is_map() {
        match node.entries()? {
            [(name, body)] => (name, body),
            [(name, _), (extra, _), ..] => {
                return Err(extra
                    .problem(format!(
                        "`{}` stands beside `{}`, but a step has one key",
                        extra.key(),
                        name.key()
                    ))
                    .hint(format!("indent it under `{}`, or start a new step with `- `", name.key())));
            }
            [] => return Err(node.problem("this step is empty").hint("write `- apply`, for example")),
        }
    } else {
        (node, &nothing)
    };
    let step_name: StepName = name.variant("step")?;
    let fields = || {
        let fields = schema::fields(body, &format!("`{step_name}`"), &step_name.to_string())?;
        let values = body.entries()?.iter().filter(|(key, _)| !["terraform", "pulumi"].contains(&key.key()));
        values.into_iter().try_for_each(|(_, value)| template::check(value, &PLACEHOLDERS)).map(|()| fields)
    };
    let mut command = |verb: ReadVerb| {
        Ok::<_, Problem>(StepKind::Engine(engine(verb, &fields()?, reader, earlier)?.into()))
    };
    let kind = match step_name {
        StepName::Apply => command(apply)?,
        StepName::Plan => command(plan)?,
        StepName::Refresh => command(|_, _, _| Ok(Verb::Refresh))?,
        StepName::Destroy => command(|_, _, _| Ok(Verb::Destroy))?,
        StepName::Import => command(import)?,
        StepName::Cloud => StepKind::Cloud(cloud(&fields()?, reader)?.into()),
        StepName::Assert => StepKind::Assert(assertion::read(body, &fields()?, reader)?.into()),
        StepName::Recover => StepKind::Recover { stack: stack(&fields()?)?, pending: pending(&fields()?)? },
        StepName::Wait => StepKind::Wait(wait(body, reader)?),
        StepName::Parallel => {
            StepKind::Parallel(parallel::read(body, reader, &mut |node| read(node, reader, earlier))?)
        }
    };
    Ok(Step { place: Some(name.place()), kind })
}

fn pending(fields: &Fields<'_>) -> Result<Pending, Problem> {
    if let Some(ids) = fields.get("import") {
        fields.refuse(&["pending"], "cannot be given with `import`")?;
        let each = ids.entries()?.iter().map(|(address, id)| Ok((address.string()?, id.string()?)));
        return each.collect::<Result<_, _>>().map(Pending::Import);
    }
    let ways = [("clear", Pending::Clear), ("keep", Pending::Keep), ("edit", Pending::Edit)];
    Ok(fields.read("pending", |node| node.choice("way", &ways))?.unwrap_or(Pending::Clear))
}

fn wait(node: &Node, reader: &Reader<'_>) -> Result<Wait, Problem> {
    if node.is_map() {
        let call = schema::fields(node, "`wait`", "wait")?.need("call")?;
        return Ok(Wait::Call(names::pattern(call, reader.api)?.0));
    }
    if node.key() == "lag" { Ok(Wait::Lag) } else { node.duration().map(Wait::For) }
}

fn engine(
    read_verb: ReadVerb,
    fields: &Fields<'_>,
    reader: &Reader<'_>,
    earlier: &mut Earlier<'_>,
) -> Result<EngineStep, Problem> {
    let stack = stack(fields)?;
    let update = program::read_all(fields, reader)?;
    if let Some(update) = &update {
        for program in &earlier.first_program.0 {
            fields
                .need(program.language.engine().name())
                .map_err(|problem| problem.hint("an update has each of the case's languages"))?;
        }
        if let Some(extra) =
            update.0.iter().find(|program| earlier.first_program.of(program.language.engine()).is_none())
        {
            fields
                .refuse(&[extra.language.engine().name()], "updates a program that the case does not have")?;
        }
        earlier.programs.insert(stack.clone(), update.clone());
    }
    let program = earlier.programs.get(&stack).unwrap_or(earlier.first_program).clone();
    let verb = read_verb(fields, &stack, earlier)?;
    let programs =
        [earlier.first_program].into_iter().chain(earlier.programs.values()).flat_map(|programs| &programs.0);
    let is_plan = matches!(verb, Verb::Plan { .. });
    fields.read("providers", |node| program::check_providers_used(node, programs))?;
    Ok(EngineStep {
        verb,
        stack,
        faults: fault::read_all(fields, reader.api)?,
        expect: fields.read("expect", |node| expectations(node, is_plan))?.unwrap_or_default(),
        timeout: fields.read("timeout", Node::duration)?,
        targets: fields.read("target", Node::strings)?.unwrap_or_default(),
        vars: fields
            .read("vars", |node| program::vars(node, &Vec::from_iter(&program.0)))?
            .unwrap_or_default(),
        program: update,
        skips_refresh: fields.read("refresh", Node::boolean)? == Some(false),
        providers: fields.read("providers", |node| program::providers(node, reader))?.unwrap_or_default(),
    })
}

/// Reads the keys that only one command has. It is given the name of the step's stack.
type ReadVerb = fn(&Fields<'_>, &str, &mut Earlier<'_>) -> Result<Verb, Problem>;

fn plan(fields: &Fields<'_>, stack: &str, earlier: &mut Earlier<'_>) -> Result<Verb, Problem> {
    let save = fields.read("save", Node::string)?;
    earlier.plans.extend(save.clone().map(|name| (stack.to_owned(), name)));
    Ok(Verb::Plan { save })
}

fn import(fields: &Fields<'_>, _: &str, _: &mut Earlier<'_>) -> Result<Verb, Problem> {
    let (address, id) = (fields.need("address")?.string()?, fields.need("id")?.string()?);
    Ok(Verb::Import { address, id, afresh: fields.read("afresh", Node::boolean)?.unwrap_or(false) })
}

fn apply(fields: &Fields<'_>, stack: &str, earlier: &mut Earlier<'_>) -> Result<Verb, Problem> {
    let Some(node) = fields.get("plan") else { return Ok(Verb::Apply { plan: None }) };
    let changes = ["vars", "target", "refresh", "terraform", "pulumi", "providers"];
    fields.refuse(&changes, "cannot change a saved plan")?;
    let name = node.string()?;
    let saved: Vec<_> =
        earlier.plans.iter().filter(|(owner, _)| owner == stack).map(|(_, name)| name).collect();
    if !saved.contains(&&name) {
        return Err(node
            .problem(format!("no earlier step of this stack saves a plan `{name}`"))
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
        expect: fields.read("expect", |node| expectations(node, false))?.unwrap_or_default(),
    })
}
