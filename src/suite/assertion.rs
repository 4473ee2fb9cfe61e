//! Reads an `assert` step.
//!
//! An assertion's *subject* is what it is about: a resource in state, an output, the response to a read, or a count of
//! calls.

use super::model::{Assertion, Comparison, Subject};
use super::reader::Reader;
use super::values;
use crate::api::{Direction, names};
use crate::model::urn::{self, Urn};
use crate::model::{Address, schema};
use crate::support::yaml::{Fields, Node};
use crate::support::{Place, Problem, Query};

/// Reads an `assert` step: its one subject (`state`, `output`, `cloud` or `calls`), its path and its comparisons. Keys
/// that do not go with the subject are rejected.
pub(super) fn read(
    node: &Node,
    fields: &Fields<'_>,
    reader: &Reader<'_>,
) -> Result<Assertion, Problem> {
    let mut path = fields.read("path", Query::read)?;
    let (name, value) = fields.one_of(&["state", "output", "cloud", "calls"])?;
    let refuse = |keys: &[&str]| fields.refuse(keys, &format!("does not go with `{name}`"));
    let attribute = fields.read("attribute", Node::string)?;
    if name != "state" {
        refuse(&["attribute", "same_as"])?;
    }
    let subject = match name {
        "state" => {
            refuse(&["params", "region", "where", "scope"])?;
            let (address, own_path) = address_and_attribute(value, fields)?;
            path = own_path.or(path);
            if path.is_some() {
                fields.refuse(&["attribute"], "cannot follow a path")?;
            }
            Subject::State {
                stack: values::stack(fields)?,
                address,
            }
        }
        "output" => {
            refuse(&["params", "region", "where", "scope"])?;
            Subject::Output {
                stack: values::stack(fields)?,
                name: value.string()?,
            }
        }
        "cloud" => {
            refuse(&["stack", "where", "scope"])?;
            cloud_subject(value, fields, path.as_ref(), reader)?
        }
        "calls" => {
            refuse(&["stack", "params", "region", "path"])?;
            calls_subject(value, fields, reader)?
        }
        other => unreachable!("`{other}` is not among the subjects listed above"),
    };
    Ok(Assertion {
        subject,
        path,
        attribute,
        comparisons: comparisons(node)?,
    })
}

/// Reads the value of `state`: a URN, or an address that may go on to an attribute, as `aws_iam_role.app.name` does.
/// Returns the resource's address, and the path of the attribute if one is named. A `path` key is then rejected.
fn address_and_attribute(
    node: &Node,
    fields: &Fields<'_>,
) -> Result<(String, Option<Query>), Problem> {
    let text = node.text()?;
    if let Some(urn) = Urn::parse(text) {
        return Ok((urn.address(), None));
    }
    let malformed = || {
        node.problem("this is not a resource's address")
            .hint("for example `aws_iam_role.app.name`")
    };
    let (address, rest) = Address::parse_start(text).ok_or_else(malformed)?;
    if rest.is_empty() {
        return Ok((address.to_string(), None));
    }
    let attribute = rest.strip_prefix('.').ok_or_else(malformed)?;
    fields.refuse(
        &["path"],
        "cannot follow an address that already names an attribute",
    )?;
    let attribute = Query::parse(attribute).map_err(|problem| problem.at(node.place()))?;
    Ok((address.to_string(), Some(attribute)))
}

/// Reads an assertion about the response to a read, and checks that the response can have `path`.
fn cloud_subject(
    call: &Node,
    fields: &Fields<'_>,
    path: Option<&Query>,
    reader: &Reader<'_>,
) -> Result<Subject, Problem> {
    let operation = names::operation(call, reader.api)?;
    if !operation.is_read() {
        let problem = call.problem("an assertion may only read");
        return Err(problem.hint("make a change with a `cloud` step"));
    }
    if let Some(path) = path
        && let Some(node) = fields.get("path")
    {
        let operations = std::slice::from_ref(&operation);
        names::check_path(node, operations, Direction::Output, &path.leading_path())?;
    }
    let params = names::params(call, fields.get("params"), &operation)?;
    Ok(Subject::Cloud {
        operation,
        params,
        region: fields.read("region", values::region)?,
    })
}

/// Reads an assertion about the number of calls that match a pattern.
fn calls_subject(
    calls: &Node,
    fields: &Fields<'_>,
    reader: &Reader<'_>,
) -> Result<Subject, Problem> {
    let (pattern, operations) = names::pattern(calls, reader.api)?;
    let last_step_only = fields.read("scope", |node| {
        node.choice("scope", &[("case", false), ("step", true)])
    })?;
    let filter = fields.read("where", |node| names::filter(node, &operations))?;
    Ok(Subject::Calls {
        pattern,
        filter: filter.unwrap_or_default(),
        last_step_only: last_step_only.unwrap_or(false),
    })
}

/// Reads an assertion's comparisons, of which it must have at least one.
fn comparisons(node: &Node) -> Result<Vec<(Comparison, Place)>, Problem> {
    let mut comparisons = Vec::new();
    for (key, value) in node.entries()? {
        let comparison = match key.key() {
            "equals" => Comparison::Equals(value.json()),
            "not_equals" => Comparison::NotEquals(value.json()),
            "matches" => Comparison::Matches(values::regex(value)?),
            "exists" => Comparison::Exists(value.boolean()?),
            "at_least" => Comparison::AtLeast(number(value)?),
            "at_most" => Comparison::AtMost(number(value)?),
            "same_as" => same_as(value)?,
            "has" => has(value)?,
            _ => continue,
        };
        comparisons.push((comparison, value.place()));
    }
    if comparisons.is_empty() {
        let problem = node.problem("this assertion compares nothing");
        return Err(problem
            .hint("add `equals`, `not_equals`, `matches`, `exists`, `at_least` or `at_most`"));
    }
    Ok(comparisons)
}

fn same_as(node: &Node) -> Result<Comparison, Problem> {
    let fields = schema::fields(node, "`same_as`", "same_as")?;
    Ok(Comparison::SameAs {
        address: urn::address(fields.need("state")?.text()?),
        attribute: fields.need("attribute")?.string()?,
    })
}

/// Reads `has`, which maps flat keys to comparisons.
fn has(node: &Node) -> Result<Comparison, Problem> {
    let mut wanted = Vec::new();
    for (key, value) in node.entries()? {
        let names = [
            "equals",
            "not_equals",
            "matches",
            "exists",
            "at_least",
            "at_most",
        ];
        value.fields("a comparison", &names)?;
        for (comparison, _) in comparisons(value)? {
            wanted.push((key.string()?, comparison));
        }
    }
    if wanted.is_empty() {
        let problem = node.problem("`has` compares nothing");
        return Err(problem.hint("write `has: { KEY: { equals: VALUE } }`"));
    }
    Ok(Comparison::Has(wanted))
}

fn number(node: &Node) -> Result<f64, Problem> {
    match node.text()?.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => Err(node.problem("expected a number").hint("for example `2`")),
    }
}
