//! Reads a fault rule.

use crate::api::{Api, Direction, Operation, StandardError, names};
use crate::model::{
    Edit, Fault, FaultKind, Kill, LONGEST_HOLD, Refusal, Rule, Signal, Span, Victim, schema,
};
use crate::support::Problem;
use crate::support::yaml::{Fields, Node};

/// Each fault, and the keys that only some faults take.
const FAULTS: [(FaultKind, &[&str]); 17] = [
    (FaultKind::DropRequest, &[]),
    (FaultKind::DropResponse, &[]),
    (FaultKind::Error, &["code", "message", "status"]),
    (FaultKind::Throttle, &[]),
    (FaultKind::Deny, &[]),
    (FaultKind::Hold, &[]),
    (FaultKind::Delay, &["by"]),
    (FaultKind::Stale, &[]),
    (FaultKind::Edit, &["set", "remove"]),
    (FaultKind::Reorder, &["at"]),
    (FaultKind::Respell, &["at"]),
    (FaultKind::Page, &[]),
    (FaultKind::Kill, &["signal", "who", "when", "count"]),
    (FaultKind::Barrier, &["count"]),
    (FaultKind::Conflict, &["code", "message", "status"]),
    (FaultKind::Fail, &["code", "message", "when"]),
    (FaultKind::Stall, &["by"]),
];

pub(super) fn read_all(step: &Fields<'_>, api: &dyn Api) -> Result<Vec<Rule>, Problem> {
    step.get("faults")
        .map_or(&[][..], Node::one_or_many)
        .iter()
        .map(|node| read(node, api))
        .collect()
}

fn read(node: &Node, api: &dyn Api) -> Result<Rule, Problem> {
    let fields = schema::fields(node, "a fault", "fault")?;
    let (call, operations) = names::pattern(fields.need("call")?, api)?;
    let (name, own) = fields
        .need("do")?
        .choice("fault", &FAULTS.map(|fault| (fault.0.into(), fault)))?;
    for (owner, keys) in FAULTS {
        let foreign: Vec<_> = keys
            .iter()
            .copied()
            .filter(|key| !own.contains(key))
            .collect();
        fields.refuse(&foreign, &format!("belongs to `{owner}`, not to `{name}`"))?;
    }
    if fields.get("until").is_none() && !matches!(name, FaultKind::Barrier | FaultKind::Conflict) {
        fields.refuse(
            &["within"],
            "limits the wait of `until`, a barrier or a conflict, and there is none",
        )?;
    }
    let other_call = |node| names::pattern(node, api).map(|(pattern, _)| pattern);
    let fault = fault(name, node, &fields, &operations, api)?;
    Ok(Rule {
        call,
        name,
        filter: fields
            .read("where", |node| names::filter(node, &operations))?
            .unwrap_or_default(),
        after: fields.read("after", other_call)?,
        until: fields.read("until", other_call)?,
        within: fields
            .read("within", Node::duration)?
            .unwrap_or(LONGEST_HOLD),
        nth: fields.read("nth", |node| node.whole(1))?.unwrap_or(1),
        span: span(
            &fields,
            if let Fault::Barrier(count) = fault {
                count as u32
            } else {
                1
            },
        )?,
        fault,
        place: node.place(),
    })
}

/// The fault acts on `batch` calls at a time.
fn span(fields: &Fields<'_>, batch: u32) -> Result<Span, Problem> {
    if let Some(duration) = fields.read("for", Node::duration)? {
        fields.refuse(&["times"], "cannot be given with `for`")?;
        return Ok(Span::For(duration));
    }
    let Some(node) = fields.get("times") else {
        return Ok(Span::Times(batch));
    };
    if node.key() == "all" {
        return Ok(Span::All);
    }
    match node.whole(1).map_err(|problem| problem.hint("or `all`"))? {
        times if times % batch == 0 => Ok(Span::Times(times)),
        _ => Err(node
            .problem("the barrier could never fill")
            .hint(format!("give a multiple of {batch}, or leave it out"))),
    }
}

fn fault(
    name: FaultKind,
    node: &Node,
    fields: &Fields<'_>,
    operations: &[Operation],
    api: &dyn Api,
) -> Result<Fault, Problem> {
    let asynchronous = api.async_writes().calls();
    Ok(match name {
        FaultKind::DropRequest => Fault::DropRequest,
        FaultKind::DropResponse => Fault::DropResponse,
        FaultKind::Throttle => Fault::Throttle,
        FaultKind::Deny => Fault::Deny,
        FaultKind::Error => Fault::Error(fields.need("code").and_then(|_| refusal(fields))?),
        FaultKind::Barrier => {
            Fault::Barrier(fields.read("count", |node| node.whole(2))?.unwrap_or(2) as usize)
        }
        FaultKind::Conflict => {
            let has_own =
                |operation: &Operation| operation.standard_error(StandardError::Conflict).is_some();
            if fields.get("code").is_none()
                && !operations.is_empty()
                && !operations.iter().any(has_own)
            {
                return Err(node
                    .problem("this service's model has no conflict error")
                    .hint("name one with `code`"));
            }
            Fault::Conflict(refusal(fields)?)
        }
        FaultKind::Fail | FaultKind::Stall
            if operations.is_empty()
                || operations
                    .iter()
                    .any(|it| !asynchronous.contains(&&*it.call())) =>
        {
            return Err(fields
                .need("call")?
                .problem(format!(
                    "`{name}` acts on a request that Cloud Control has accepted"
                ))
                .hint(format!("name one of {}", asynchronous.join(", "))));
        }
        FaultKind::Fail => Fault::Fail {
            refusal: refusal(fields)?,
            before: is_before(fields)?,
        },
        FaultKind::Stall => Fault::Stall(fields.read("by", Node::duration)?),
        FaultKind::Hold => fields.need("until").map(|_| Fault::Hold)?,
        FaultKind::Delay => Fault::Delay(fields.need("by")?.duration()?),
        FaultKind::Stale
            if !operations.is_empty()
                && !operations.iter().any(|operation| operation.is_read()) =>
        {
            return Err(fields
                .need("call")?
                .problem("only a read can be stale")
                .hint("name a Get, List or Describe"));
        }
        FaultKind::Stale => Fault::Stale,
        FaultKind::Edit => Fault::Edit(edit(node, fields, operations)?),
        FaultKind::Reorder => Fault::Reorder(paths(fields.need("at")?, operations)?),
        FaultKind::Respell => Fault::Respell(paths(fields.need("at")?, operations)?),
        FaultKind::Page
            if !operations.is_empty() && operations.iter().all(|it| it.paging().is_none()) =>
        {
            return Err(fields
                .need("call")?
                .problem("this call has no pages")
                .hint("name a List or Describe that takes a token"));
        }
        FaultKind::Page => Fault::Page,
        FaultKind::Kill => Fault::Kill(kill(fields)?),
        FaultKind::Lag => {
            return Err(node.problem("a lag is a key of the case, and no fault of a step"));
        }
    })
}

fn refusal(fields: &Fields<'_>) -> Result<Refusal, Problem> {
    Ok(Refusal {
        code: fields.read("code", code)?,
        message: fields.read("message", Node::string)?,
        status: fields.read("status", status)?,
    })
}

fn is_before(fields: &Fields<'_>) -> Result<bool, Problem> {
    Ok(fields
        .read("when", |node| {
            node.choice("moment", &[("after", false), ("before", true)])
        })?
        .unwrap_or(false))
}

fn code(node: &Node) -> Result<String, Problem> {
    let code = node.text()?;
    if code.is_empty() || !code.chars().all(|c| c.is_ascii_graphic()) {
        return Err(node
            .problem("an error code is one word")
            .hint("put the text in `message`"));
    }
    Ok(code.to_owned())
}

fn status(node: &Node) -> Result<u16, Problem> {
    let status = node
        .key()
        .parse()
        .ok()
        .filter(|status| (400..600).contains(status));
    status.ok_or_else(|| {
        node.problem("an error's status is from 400 to 599")
            .hint("leave it out to use the model's")
    })
}

/// A dotted path in the answer.
fn path(node: &Node, operations: &[Operation]) -> Result<Vec<String>, Problem> {
    let text = node.text()?.replace('[', ".").replace(']', "");
    let path: Vec<_> = text.split('.').collect();
    names::check_path(node, operations, Direction::Output, &path)?;
    Ok(path.into_iter().map(str::to_owned).collect())
}

fn paths(node: &Node, operations: &[Operation]) -> Result<Vec<Vec<String>>, Problem> {
    node.one_or_many()
        .iter()
        .map(|node| path(node, operations))
        .collect()
}

fn edit(node: &Node, fields: &Fields<'_>, operations: &[Operation]) -> Result<Edit, Problem> {
    let set = fields.read("set", Node::entries)?.unwrap_or_default();
    let remove = fields
        .read("remove", |node| paths(node, operations))?
        .unwrap_or_default();
    if set.is_empty() && remove.is_empty() {
        return Err(node
            .problem("this `edit` changes nothing")
            .hint("add `set` or `remove`"));
    }
    Ok(Edit {
        set: set
            .iter()
            .map(|(key, value)| Ok((path(key, operations)?, value.json())))
            .collect::<Result<_, Problem>>()?,
        remove,
    })
}

fn kill(fields: &Fields<'_>) -> Result<Kill, Problem> {
    let signals = [
        ("kill", Signal::Kill),
        ("interrupt", Signal::Interrupt),
        ("terminate", Signal::Terminate),
    ];
    let victims = [
        ("all", Victim::All),
        ("engine", Victim::Engine),
        ("provider", Victim::Provider),
    ];
    Ok(Kill {
        signal: fields
            .read("signal", |node| node.choice("signal", &signals))?
            .unwrap_or(Signal::Kill),
        victim: fields
            .read("who", |node| node.choice("process", &victims))?
            .unwrap_or(Victim::All),
        before: is_before(fields)?,
        count: fields.read("count", |node| node.whole(1))?.unwrap_or(1),
    })
}
