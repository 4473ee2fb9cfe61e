//! Reads a fault rule.

use crate::api::{Api, Direction, Operation, StandardError, names};
use crate::model::{Edit, Fault, Kill, LONGEST_HOLD, Refusal, Rule, Signal, Span, Victim, schema};
use crate::support::Problem;
use crate::support::yaml::{Fields, Node};

/// Each fault, and the keys that only some faults take.
const FAULTS: [(&str, &[&str]); 14] = [
    ("drop-request", &[]),
    ("drop-response", &[]),
    ("error", &["code", "message", "status"]),
    ("throttle", &[]),
    ("deny", &[]),
    ("hold", &[]),
    ("delay", &["by"]),
    ("stale", &[]),
    ("edit", &["set", "remove"]),
    ("kill", &["signal", "who", "when", "count"]),
    ("barrier", &["count"]),
    ("conflict", &["code", "message", "status"]),
    ("fail", &["code", "message", "when"]),
    ("stall", &["by"]),
];

pub(super) fn read_all(step: &Fields<'_>, api: &dyn Api) -> Result<Vec<Rule>, Problem> {
    step.get("faults").map_or(&[][..], Node::one_or_many).iter().map(|node| read(node, api)).collect()
}

fn read(node: &Node, api: &dyn Api) -> Result<Rule, Problem> {
    let fields = schema::fields(node, "a fault", "fault")?;
    let (call, operations) = names::pattern(fields.need("call")?, api)?;
    let (name, own) = fields.need("do")?.choice("fault", &FAULTS.map(|fault| (fault.0, fault)))?;
    for (owner, keys) in FAULTS {
        let foreign: Vec<_> = keys.iter().copied().filter(|key| !own.contains(key)).collect();
        fields.refuse(&foreign, &format!("belongs to `{owner}`, not to `{name}`"))?;
    }
    if fields.get("until").is_none() && !matches!(name, "barrier" | "conflict") {
        fields
            .refuse(&["within"], "limits the wait of `until`, a barrier or a conflict, and there is none")?;
    }
    let other_call = |node| names::pattern(node, api).map(|(pattern, _)| pattern);
    let fault = fault(name, node, &fields, &operations, api)?;
    Ok(Rule {
        call,
        name: name.parse().expect("every fault has a kind"),
        filter: fields.read("where", |node| names::filter(node, &operations))?.unwrap_or_default(),
        after: fields.read("after", other_call)?,
        until: fields.read("until", other_call)?,
        within: fields.read("within", Node::duration)?.unwrap_or(LONGEST_HOLD),
        nth: fields.read("nth", |node| node.whole(1))?.unwrap_or(1),
        span: span(&fields, if let Fault::Barrier(count) = fault { count as u32 } else { 1 })?,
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
    let Some(node) = fields.get("times") else { return Ok(Span::Times(batch)) };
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
    name: &str,
    node: &Node,
    fields: &Fields<'_>,
    operations: &[Operation],
    api: &dyn Api,
) -> Result<Fault, Problem> {
    let asynchronous = api.async_writes().calls();
    Ok(match name {
        "drop-request" => Fault::DropRequest,
        "drop-response" => Fault::DropResponse,
        "throttle" => Fault::Throttle,
        "deny" => Fault::Deny,
        "error" => Fault::Error(fields.need("code").and_then(|_| refusal(fields))?),
        "barrier" => Fault::Barrier(fields.read("count", |node| node.whole(2))?.unwrap_or(2) as usize),
        "conflict" => {
            let has_own = |operation: &Operation| operation.standard_error(StandardError::Conflict).is_some();
            if fields.get("code").is_none() && !operations.is_empty() && !operations.iter().any(has_own) {
                return Err(node
                    .problem("this service's model has no conflict error")
                    .hint("name one with `code`"));
            }
            Fault::Conflict(refusal(fields)?)
        }
        "fail" | "stall"
            if operations.is_empty() || operations.iter().any(|it| !asynchronous.contains(&&*it.call())) =>
        {
            return Err(fields
                .need("call")?
                .problem(format!("`{name}` acts on a request that Cloud Control has accepted"))
                .hint(format!("name one of {}", asynchronous.join(", "))));
        }
        "fail" => Fault::Fail { refusal: refusal(fields)?, before: is_before(fields)? },
        "stall" => Fault::Stall(fields.read("by", Node::duration)?),
        "hold" => fields.need("until").map(|_| Fault::Hold)?,
        "delay" => Fault::Delay(fields.need("by")?.duration()?),
        "stale" if !operations.is_empty() && !operations.iter().any(|operation| operation.is_read()) => {
            return Err(fields
                .need("call")?
                .problem("only a read can be stale")
                .hint("name a Get, List or Describe"));
        }
        "stale" => Fault::Stale,
        "edit" => Fault::Edit(edit(node, fields, operations)?),
        _ => Fault::Kill(kill(fields)?),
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
        .read("when", |node| node.choice("moment", &[("after", false), ("before", true)]))?
        .unwrap_or(false))
}

fn code(node: &Node) -> Result<String, Problem> {
    let code = node.text()?;
    if code.is_empty() || !code.chars().all(|c| c.is_ascii_graphic()) {
        return Err(node.problem("an error code is one word").hint("put the text in `message`"));
    }
    Ok(code.to_owned())
}

fn status(node: &Node) -> Result<u16, Problem> {
    let status = node.key().parse().ok().filter(|status| (400..600).contains(status));
    status.ok_or_else(|| {
        node.problem("an error's status is from 400 to 599").hint("leave it out to use the model's")
    })
}

fn edit(node: &Node, fields: &Fields<'_>, operations: &[Operation]) -> Result<Edit, Problem> {
    let path = |node: &Node| {
        let text = node.text()?.replace('[', ".").replace(']', "");
        let path: Vec<_> = text.split('.').collect();
        names::check_path(node, operations, Direction::Output, &path)?;
        Ok(path.into_iter().map(str::to_owned).collect::<Vec<_>>())
    };
    let set = fields.read("set", Node::entries)?.unwrap_or_default();
    let remove = fields.get("remove").map_or(&[][..], Node::one_or_many);
    if set.is_empty() && remove.is_empty() {
        return Err(node.problem("this `edit` changes nothing").hint("add `set` or `remove`"));
    }
    Ok(Edit {
        set: set.iter().map(|(key, value)| Ok((path(key)?, value.json()))).collect::<Result<_, Problem>>()?,
        remove: remove.iter().map(path).collect::<Result<_, Problem>>()?,
    })
}

fn kill(fields: &Fields<'_>) -> Result<Kill, Problem> {
    let signals =
        [("kill", Signal::Kill), ("interrupt", Signal::Interrupt), ("terminate", Signal::Terminate)];
    let victims = [("all", Victim::All), ("engine", Victim::Engine), ("provider", Victim::Provider)];
    Ok(Kill {
        signal: fields.read("signal", |node| node.choice("signal", &signals))?.unwrap_or(Signal::Kill),
        victim: fields.read("who", |node| node.choice("process", &victims))?.unwrap_or(Victim::All),
        before: is_before(fields)?,
        count: fields.read("count", |node| node.whole(1))?.unwrap_or(1),
    })
}
