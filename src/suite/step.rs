//! Reads steps, and what each expects.

use std::collections::HashMap;

use regex::Regex;

use super::load::Reader;
use super::model::{CloudStep, EngineStep, Expectations, MAIN_STACK, SETUP_STACK, Step, StepKind, Wait};
use super::{assertion, case, fault, parallel, program};
use crate::api::names;
use crate::history::{ChangeKind, Expect};
use crate::model::{EngineKind, Pending, Verb, schema};
use crate::program::Programs;
use crate::support::yaml::{Fields, Node};
use crate::support::{Problem, plain_text, template};

pub(super) const PLACEHOLDERS: [&str; 6] =
    ["prefix", "stack", "account", "region", "output.NAME", "state.NAME"];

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
    let names: Vec<_> = schema::keys("steps").into_iter().map(|name| (name, name)).collect();
    let name_text = name.choice("step", &names)?;
    let kind = if name_text == "wait" {
        StepKind::Wait(wait(body, reader)?)
    } else if name_text == "parallel" {
        StepKind::Parallel(parallel::read(body, reader, earlier)?)
    } else {
        let fields = schema::fields(body, &format!("`{name_text}`"), name_text)?;
        for (_, value) in
            body.entries()?.iter().filter(|(key, _)| !["terraform", "pulumi"].contains(&key.key()))
        {
            template::check(value, &PLACEHOLDERS)?;
        }
        match name_text {
            "cloud" => StepKind::Cloud(Box::new(cloud(&fields, reader)?)),
            "assert" => StepKind::Assert(Box::new(assertion::read(body, &fields, reader)?)),
            "recover" => StepKind::Recover { stack: stack(&fields)?, pending: pending(&fields)? },
            verb => StepKind::Engine(Box::new(engine(verb, &fields, reader, earlier)?)),
        }
    };
    Ok(Step { place: Some(name.place()), kind })
}

fn pending(fields: &Fields<'_>) -> Result<Pending, Problem> {
    if let Some(ids) = fields.get("import") {
        fields.refuse(&["pending"], "cannot be given with `import`")?;
        return ids
            .entries()?
            .iter()
            .map(|(address, id)| Ok((address.string()?, id.string()?)))
            .collect::<Result<_, _>>()
            .map(Pending::Import);
    }
    let ways = [("clear", Pending::Clear), ("keep", Pending::Keep), ("edit", Pending::Edit)];
    Ok(fields.read("pending", |node| node.choice("way", &ways))?.unwrap_or(Pending::Clear))
}

fn wait(node: &Node, reader: &Reader<'_>) -> Result<Wait, Problem> {
    if node.is_map() {
        let call = schema::fields(node, "`wait`", "wait")?.need("call")?;
        return Ok(Wait::Call(names::pattern(call, reader.models)?.0));
    }
    if node.key() == "lag" { Ok(Wait::Lag) } else { node.duration().map(Wait::For) }
}

pub(super) fn stack(fields: &Fields<'_>) -> Result<String, Problem> {
    let Some(node) = fields.get("stack") else { return Ok(MAIN_STACK.into()) };
    let name = node.text()?;
    if name == SETUP_STACK {
        return Err(node.problem("this is the setup program's stack").hint("choose another name"));
    }
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        return Err(node
            .problem(format!("`{name}` cannot name a stack"))
            .hint("use letters, digits, `-` and `_`"));
    }
    Ok(name.to_owned())
}

fn engine(
    verb: &str,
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
    let verb = match verb {
        "apply" => {
            Verb::Apply { plan: fields.read("plan", |node| saved_plan(node, fields, &stack, earlier))? }
        }
        "plan" => {
            let save = fields.read("save", Node::string)?;
            earlier.plans.extend(save.clone().map(|name| (stack.clone(), name)));
            Verb::Plan { save }
        }
        "refresh" => Verb::Refresh,
        "destroy" => Verb::Destroy,
        _ => Verb::Import {
            address: fields.need("address")?.string()?,
            id: fields.need("id")?.string()?,
            afresh: fields.read("afresh", Node::boolean)?.unwrap_or(false),
        },
    };
    let programs =
        [earlier.first_program].into_iter().chain(earlier.programs.values()).flat_map(|programs| &programs.0);
    let is_plan = matches!(verb, Verb::Plan { .. });
    fields.read("providers", |node| program::check_providers_used(node, programs))?;
    Ok(EngineStep {
        verb,
        stack,
        faults: fault::read_all(fields, reader.models)?,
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

fn saved_plan(
    node: &Node,
    fields: &Fields<'_>,
    stack: &str,
    earlier: &Earlier<'_>,
) -> Result<String, Problem> {
    fields.refuse(
        &["vars", "target", "refresh", "terraform", "pulumi", "providers"],
        "cannot change a saved plan",
    )?;
    let name = node.string()?;
    let saved: Vec<_> =
        earlier.plans.iter().filter(|(owner, _)| owner == stack).map(|(_, name)| name).collect();
    if !saved.contains(&&name) {
        return Err(node
            .problem(format!("no earlier step of this stack saves a plan `{name}`"))
            .hint(format!("add `- plan: {{ save: {name} }}`"))
            .suggest(&name, &saved));
    }
    Ok(name)
}

fn cloud(fields: &Fields<'_>, reader: &Reader<'_>) -> Result<CloudStep, Problem> {
    let call = fields.need("call")?;
    let operation = names::operation(call, reader.models)?;
    Ok(CloudStep {
        params: names::params(call, fields.get("params"), &operation)?,
        operation,
        region: fields.read("region", case::region)?,
        keep: fields.read("keep", Node::boolean)?.unwrap_or(false),
        expect: fields.read("expect", |node| expectations(node, false))?.unwrap_or_default(),
    })
}

pub(super) fn expectations(node: &Node, is_plan: bool) -> Result<Expectations, Problem> {
    let by_engine = node.is_map() && {
        let fields = schema::fields(node, "`expect`", "expectations")?;
        fields.get("error").or(fields.get("actions")).is_none() && !node.entries()?.is_empty()
    };
    if !by_engine {
        return Ok(Expectations(vec![(None, expect(node, is_plan)?, node.place())]));
    }
    let each = node.entries()?.iter().filter(|(key, _)| !key.key().starts_with("x-")).map(|(key, value)| {
        let engine =
            (key.key() != "default").then(|| key.choice("engine", &EngineKind::NAMES)).transpose()?;
        Ok((engine, expect(value, is_plan)?, value.place()))
    });
    each.collect::<Result<_, _>>().map(Expectations)
}

fn expect(node: &Node, is_plan: bool) -> Result<Expect, Problem> {
    let expect = if node.is_map() {
        match node.fields("`expect`", &["error", "actions"])?.one_of(&["error", "actions"])? {
            ("error", pattern) => Expect::Error(regex(pattern)?),
            (_, actions) => {
                let kinds = [
                    ("create", Some(ChangeKind::Create)),
                    ("update", Some(ChangeKind::Update)),
                    ("replace", Some(ChangeKind::Replace)),
                    ("delete", Some(ChangeKind::Delete)),
                    ("none", None),
                ];
                let each = actions.entries()?.iter();
                let each =
                    each.map(|(address, kind)| Ok((address.key().into(), kind.choice("action", &kinds)?)));
                Expect::Actions(each.collect::<Result<_, Problem>>()?)
            }
        }
    } else {
        let words = [
            ("success", Expect::Success),
            ("any", Expect::Any),
            ("failure", Expect::Failure),
            ("empty", Expect::Empty),
            ("changes", Expect::Changes),
        ];
        node.choice("expectation", &words)?
    };
    if !is_plan && matches!(expect, Expect::Empty | Expect::Changes | Expect::Actions(_)) {
        return Err(node
            .problem("only a `plan` step can expect this")
            .hint("put a `plan` step before this one"));
    }
    Ok(expect)
}

/// A regular expression's text, which may hold placeholders.
pub(super) fn regex(node: &Node) -> Result<String, Problem> {
    let sample = template::fill(&node.text()?.into(), &|_| Some("x".into())).unwrap_or_default();
    Regex::new(&plain_text(&sample)).map(|_| node.key().to_owned()).map_err(|error| {
        let reason = error.to_string();
        let reason = reason.lines().last().unwrap_or_default().trim_start_matches("error: ");
        node.problem(format!("not a regular expression: {reason}"))
            .hint("put `\\` before a literal `(`, `[` or `*`")
    })
}
