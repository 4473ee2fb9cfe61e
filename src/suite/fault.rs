//! Reads a fault rule.

use super::{calls, schema};
use crate::aws::{Models, Operation, Side};
use crate::history::Signal;
use crate::problem::Problem;
use crate::proxy::{Edit, Fault, Kill, Rule, Span, Victim};
use crate::yaml::{Fields, Node};

/// Each fault, and the keys that belong to it alone.
const FAULTS: [(&str, &[&str]); 10] = [
    ("drop-request", &[]),
    ("drop-response", &[]),
    ("error", &["code", "message", "status"]),
    ("throttle", &[]),
    ("deny", &[]),
    ("hold", &[]),
    ("delay", &["by"]),
    ("stale", &[]),
    ("edit", &["set", "remove"]),
    ("kill", &["signal", "who", "when"]),
];

pub(super) fn read(node: &Node, models: &Models) -> Result<Rule, Problem> {
    let fields = schema::fields(node, "a fault", "fault")?;
    let (call, operations) = calls::pattern(fields.need("call")?, models)?;
    let kind = fields.need("do")?;
    if matches!(kind.key(), "barrier" | "conflict") {
        return Err(kind.problem(format!("`{}` is not supported by this release", kind.key())));
    }
    let name = kind.choice("fault", &FAULTS.map(|(name, _)| (name, name)))?;
    for (owner, keys) in FAULTS.iter().filter(|(owner, _)| *owner != name) {
        fields.refuse(keys, &format!("belongs to `{owner}`, not to `{name}`"))?;
    }
    let other_call = |node| calls::pattern(node, models).map(|(pattern, _)| pattern);
    Ok(Rule {
        call,
        name,
        fault: fault(name, node, &fields, &operations)?,
        filter: fields.read("where", |node| calls::filter(node, &operations))?.unwrap_or_default(),
        after: fields.read("after", other_call)?,
        until: fields.read("until", other_call)?,
        nth: fields.read("nth", |node| node.whole(1))?.unwrap_or(1),
        span: span(&fields)?,
        place: node.place(),
    })
}

fn span(fields: &Fields<'_>) -> Result<Span, Problem> {
    if let Some(duration) = fields.read("for", Node::duration)? {
        fields.refuse(&["times"], "cannot be given with `for`")?;
        return Ok(Span::For(duration));
    }
    Ok(match fields.get("times") {
        None => Span::Times(1),
        Some(times) if times.key() == "all" => Span::All,
        Some(times) => Span::Times(times.whole(1).map_err(|problem| problem.hint("or `all`"))?),
    })
}

fn fault(name: &str, node: &Node, fields: &Fields<'_>, operations: &[Operation]) -> Result<Fault, Problem> {
    Ok(match name {
        "drop-request" => Fault::DropRequest,
        "drop-response" => Fault::DropResponse,
        "throttle" => Fault::Throttle,
        "deny" => Fault::Deny,
        "error" => Fault::Error {
            code: code(fields.need("code")?)?,
            message: fields.read("message", Node::string)?,
            status: fields.read("status", status)?,
        },
        "hold" => fields.need("until").map(|_| Fault::Hold)?,
        "delay" => Fault::Delay(fields.need("by")?.duration()?),
        "stale" if !operations.is_empty() && !operations.iter().any(Operation::is_read) => {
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
        calls::check_path(node, operations, Side::Output, &path)?;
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
    let moments = [("after", false), ("before", true)];
    Ok(Kill {
        signal: fields.read("signal", |node| node.choice("signal", &signals))?.unwrap_or(Signal::Kill),
        victim: fields.read("who", |node| node.choice("process", &victims))?.unwrap_or(Victim::All),
        before: fields.read("when", |node| node.choice("moment", &moments))?.unwrap_or(false),
    })
}
