//! Reads a fault rule.
//!
//! `operations` are the API's operations that the rule's `call` matches. The list is empty if they are not known. A
//! rule's *span* is how long it goes on firing, and a *refusal* is the error that a fault returns.

use crate::api::{Api, Direction, Operation, StandardError, names};
use crate::model::{
    CallPattern, Edit, Fault, FaultKind, Kill, LONGEST_HOLD, PLUGIN_APPLY, Refusal, Rule, Signal,
    Span, Victim, schema,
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

/// Reads a step's `faults`, which is one rule or a list. A step without that key has no rules.
pub(super) fn read_all(step: &Fields<'_>, api: &dyn Api) -> Result<Vec<Rule>, Problem> {
    let Some(faults) = step.get("faults") else {
        return Ok(Vec::new());
    };
    let nodes = faults.one_or_many().iter();
    nodes.map(|node| read(node, api)).collect()
}

/// Reads one fault rule: which calls it matches, when and for how long it fires, and what it does.
fn read(node: &Node, api: &dyn Api) -> Result<Rule, Problem> {
    let fields = schema::fields(node, "a fault", "fault")?;
    let (call, operations) = calls(&fields, api)?;
    let name = kind(&fields)?;
    if fields.get("until").is_none() && !matches!(name, FaultKind::Barrier | FaultKind::Conflict) {
        fields.refuse(
            &["within"],
            "limits the wait of `until`, a barrier or a conflict, and there is none",
        )?;
    }
    let other_call = |node| names::pattern(node, api).map(|(pattern, _)| pattern);
    let fault = fault(name, node, &fields, &operations)?;
    // A barrier fires once on each call that it holds, so its `times` must be a multiple of its count.
    let batch = match fault {
        Fault::Barrier(count) => count as u32,
        _ => 1,
    };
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
        span: span(&fields, batch)?,
        fault,
        place: node.place(),
    })
}

/// Reads `call`, and returns it with the operations that it matches. The engine's request to a provider is no operation
/// of an API, and takes only a `kill`.
fn calls(fields: &Fields<'_>, api: &dyn Api) -> Result<(CallPattern, Vec<Operation>), Problem> {
    let call = fields.need("call")?;
    if call.text()? != PLUGIN_APPLY {
        return names::pattern(call, api);
    }
    if kind(fields)? != FaultKind::Kill {
        let problem = call.problem("only a `kill` can land on the engine's request to a provider");
        return Err(problem.hint("write `do: kill`, or name a call to the cloud"));
    }
    fields.refuse(
        &["after", "until"],
        &format!("cannot be given with `{PLUGIN_APPLY}`"),
    )?;
    Ok((CallPattern::new(PLUGIN_APPLY), Vec::new()))
}

/// Reads `do`, and rejects the keys that belong only to other kinds of fault.
fn kind(fields: &Fields<'_>) -> Result<FaultKind, Problem> {
    let choices = FAULTS.map(|(kind, keys)| (kind.into(), (kind, keys)));
    let (kind, own_keys) = fields.need("do")?.choice("fault", &choices)?;
    for (owner, keys) in FAULTS {
        let mut foreign = keys.to_vec();
        foreign.retain(|key| !own_keys.contains(key));
        fields.refuse(&foreign, &format!("belongs to `{owner}`, not to `{kind}`"))?;
    }
    Ok(kind)
}

/// Reads how long a fault lasts, from `for` or `times`. The fault acts on `batch` calls at a time. With neither key, it
/// acts on one batch. A `times` that is no multiple of `batch` is rejected.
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
    let times = node.whole(1).map_err(|problem| problem.hint("or `all`"))?;
    if !times.is_multiple_of(batch) {
        let problem = node.problem("the barrier could never fill");
        return Err(problem.hint(format!("give a multiple of {batch}, or leave it out")));
    }
    Ok(Span::Times(times))
}

/// Reads the keys of one kind of fault, and checks that it can act on the operations that the rule names.
fn fault(
    name: FaultKind,
    node: &Node,
    fields: &Fields<'_>,
    operations: &[Operation],
) -> Result<Fault, Problem> {
    Ok(match name {
        FaultKind::DropRequest => Fault::DropRequest,
        FaultKind::DropResponse => Fault::DropResponse,
        FaultKind::Throttle => Fault::Throttle,
        FaultKind::Deny => Fault::Deny,
        FaultKind::Error => {
            fields.need("code")?;
            Fault::Error(refusal(fields)?)
        }
        FaultKind::Barrier => {
            let count = fields.read("count", |node| node.whole(2))?.unwrap_or(2);
            Fault::Barrier(count as usize)
        }
        FaultKind::Conflict => {
            if fields.get("code").is_none() && none_of(operations, has_conflict_error) {
                let problem = node.problem("this service's model has no conflict error");
                return Err(problem.hint("name one with `code`"));
            }
            Fault::Conflict(refusal(fields)?)
        }
        FaultKind::Fail => {
            check_asynchronous(name, fields, operations)?;
            Fault::Fail {
                refusal: refusal(fields)?,
                before: is_before(fields)?,
            }
        }
        FaultKind::Stall => {
            check_asynchronous(name, fields, operations)?;
            Fault::Stall(fields.read("by", Node::duration)?)
        }
        FaultKind::Hold => {
            fields.need("until")?;
            Fault::Hold
        }
        FaultKind::Delay => Fault::Delay(fields.need("by")?.duration()?),
        FaultKind::Stale => {
            if none_of(operations, |operation| operation.is_read()) {
                let problem = fields.need("call")?.problem("only a read can be stale");
                return Err(problem.hint("name a Get, List or Describe"));
            }
            Fault::Stale
        }
        FaultKind::Edit => Fault::Edit(edit(node, fields, operations)?),
        FaultKind::Reorder => Fault::Reorder(paths(fields.need("at")?, operations)?),
        FaultKind::Respell => Fault::Respell(paths(fields.need("at")?, operations)?),
        FaultKind::Page => {
            if none_of(operations, |operation| operation.paging().is_some()) {
                let problem = fields.need("call")?.problem("this call has no pages");
                return Err(problem.hint("name a List or Describe that takes a token"));
            }
            Fault::Page
        }
        FaultKind::Kill => Fault::Kill(kill(fields)?),
        FaultKind::Lag => {
            return Err(node.problem("a lag is a key of the case, and no fault of a step"));
        }
    })
}

/// Whether a rule's operations are known, and none of them passes a test. An empty list means that they are not known.
fn none_of(operations: &[Operation], test: impl Fn(&Operation) -> bool) -> bool {
    !operations.is_empty() && !operations.iter().any(test)
}

fn has_conflict_error(operation: &Operation) -> bool {
    operation.standard_error(StandardError::Conflict).is_some()
}

/// Rejects a rule unless all that it names are writes that finish after their response.
fn check_asynchronous(
    name: FaultKind,
    fields: &Fields<'_>,
    operations: &[Operation],
) -> Result<(), Problem> {
    let is_asynchronous = |operation: &Operation| operation.async_writes().is_some();
    if !operations.is_empty() && operations.iter().all(is_asynchronous) {
        return Ok(());
    }
    let message =
        format!("`{name}` acts on a write that the cloud accepts at once and carries out later");
    let hint = "name one of cloudcontrol:CreateResource, cloudcontrol:UpdateResource, cloudcontrol:DeleteResource, or a call of Google's that returns an operation";
    Err(fields.need("call")?.problem(message).hint(hint))
}

/// Reads the `code`, `message` and `status` of the error that a fault returns. Each is optional.
fn refusal(fields: &Fields<'_>) -> Result<Refusal, Problem> {
    Ok(Refusal {
        code: fields.read("code", code)?,
        message: fields.read("message", Node::string)?,
        status: fields.read("status", status)?,
    })
}

/// Reads `when`, which says whether the fault comes before the call takes effect. The default is after.
fn is_before(fields: &Fields<'_>) -> Result<bool, Problem> {
    let moments = [("after", false), ("before", true)];
    let is_before = fields.read("when", |node| node.choice("moment", &moments))?;
    Ok(is_before.unwrap_or(false))
}

/// Reads an error code, which must be one word of printable ASCII.
fn code(node: &Node) -> Result<String, Problem> {
    let code = node.text()?;
    if code.is_empty() || !code.chars().all(|c| c.is_ascii_graphic()) {
        return Err(node
            .problem("an error code is one word")
            .hint("put the text in `message`"));
    }
    Ok(code.to_owned())
}

/// Reads an error's HTTP status, which must be from 400 to 599.
fn status(node: &Node) -> Result<u16, Problem> {
    if let Ok(status @ 400..600) = node.key().parse() {
        return Ok(status);
    }
    let problem = node.problem("an error's status is from 400 to 599");
    Err(problem.hint("leave it out to use the model's"))
}

/// Reads a dotted path in the response, and checks that the operations' responses can have it.
fn path(node: &Node, operations: &[Operation]) -> Result<Vec<String>, Problem> {
    let text = node.text()?.replace('[', ".").replace(']', "");
    let path: Vec<_> = text.split('.').collect();
    names::check_path(node, operations, Direction::Output, &path)?;
    Ok(path.into_iter().map(str::to_owned).collect())
}

/// Reads one dotted path in the response, or a list of them.
fn paths(node: &Node, operations: &[Operation]) -> Result<Vec<Vec<String>>, Problem> {
    node.one_or_many()
        .iter()
        .map(|node| path(node, operations))
        .collect()
}

/// Reads the response members that an `edit` fault sets and removes, of which there must be at least one.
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
    let mut values = Vec::new();
    for (key, value) in set {
        values.push((path(key, operations)?, value.json()));
    }
    Ok(Edit {
        set: values,
        remove,
    })
}

/// Reads the keys of a `kill` fault. By default it kills both the engine and the provider, after the call takes effect.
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
