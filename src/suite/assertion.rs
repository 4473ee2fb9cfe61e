//! Reads an `assert` step.

use super::model::{Assertion, Comparison, Subject};
use super::reader::Reader;
use super::values;
use crate::api::{Direction, names};
use crate::model::Address;
use crate::model::urn::Urn;
use crate::support::yaml::{Fields, Node};
use crate::support::{Problem, Query};

pub(super) fn read(
    node: &Node,
    fields: &Fields<'_>,
    reader: &Reader<'_>,
) -> Result<Assertion, Problem> {
    let mut path = fields.read("path", Query::read)?;
    let (name, value) = fields.one_of(&["state", "output", "cloud", "calls"])?;
    let refuse = |keys: &[&str]| fields.refuse(keys, &format!("does not go with `{name}`"));
    let subject = match name {
        "state" if let Some(urn) = Urn::parse(value.text()?) => {
            refuse(&["params", "region", "where", "scope"])?;
            Subject::State {
                stack: values::stack(fields)?,
                address: urn.address(),
            }
        }
        "state" => {
            refuse(&["params", "region", "where", "scope"])?;
            let start = Address::parse_start(value.text()?)
                .filter(|(_, rest)| rest.is_empty() || rest.starts_with('.'));
            let (address, rest) = start.ok_or_else(|| {
                value
                    .problem("this is not a resource's address")
                    .hint("for example `aws_iam_role.app.name`")
            })?;
            if let Some(attribute) = rest.strip_prefix('.') {
                fields.refuse(
                    &["path"],
                    "cannot follow an address that already names an attribute",
                )?;
                path = Some(Query::parse(attribute).map_err(|problem| problem.at(value.place()))?);
            }
            Subject::State {
                stack: values::stack(fields)?,
                address: address.to_string(),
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
            let operation = names::operation(value, reader.api)?;
            if !operation.is_read() {
                let problem = value.problem("an assertion may only read");
                return Err(problem.hint("make a change with a `cloud` step"));
            }
            if let (Some(path), Some(node)) = (&path, fields.get("path")) {
                let operations = std::slice::from_ref(&operation);
                names::check_path(node, operations, Direction::Output, &path.leading_path())?;
            }
            let params = names::params(value, fields.get("params"), &operation)?;
            Subject::Cloud {
                operation,
                params,
                region: fields.read("region", values::region)?,
            }
        }
        "calls" => {
            refuse(&["stack", "params", "region", "path"])?;
            let (pattern, operations) = names::pattern(value, reader.api)?;
            let scope = fields.read("scope", |node| {
                node.choice("scope", &[("case", false), ("step", true)])
            })?;
            let filter = fields
                .read("where", |node| names::filter(node, &operations))?
                .unwrap_or_default();
            Subject::Calls {
                pattern,
                filter,
                last_step_only: scope.unwrap_or(false),
            }
        }
        other => unreachable!("`{other}` is not among the subjects listed above"),
    };
    let mut comparisons = Vec::new();
    for (key, value) in node.entries()? {
        let comparison = match key.key() {
            "equals" => Comparison::Equals(value.json()),
            "not_equals" => Comparison::NotEquals(value.json()),
            "matches" => Comparison::Matches(values::regex(value)?),
            "exists" => Comparison::Exists(value.boolean()?),
            "at_least" => Comparison::AtLeast(number(value)?),
            "at_most" => Comparison::AtMost(number(value)?),
            _ => continue,
        };
        comparisons.push((comparison, value.place()));
    }
    if comparisons.is_empty() {
        let problem = node.problem("this assertion compares nothing");
        return Err(problem
            .hint("add `equals`, `not_equals`, `matches`, `exists`, `at_least` or `at_most`"));
    }
    Ok(Assertion {
        subject,
        path,
        comparisons,
    })
}

fn number(node: &Node) -> Result<f64, Problem> {
    let number = node
        .text()?
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| node.problem("expected a number").hint("for example `2`"))
}
