//! Evaluates `assert` steps. Values are compared here, in memory, so that no secret need be stored.
//!
//! An assertion's *subject* is what it is about: a resource in state, an output, the response to a read, or a count of
//! calls. A subject that does not exist has the value null.

use anyhow::{Result, bail};
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::context::CaseContext;
use super::placeholders::Placeholders;
use crate::api::is_not_found;
use crate::history::{AttributeValue, Event, StepId};
use crate::model::{filter, flat};
use crate::suite::{Assertion, Comparison, MAIN_STACK, Subject};
use crate::support::{Query, nearest, plain_text};

/// The value that an assertion is about.
struct Actual {
    /// What the value is, in words, such as "output arn".
    name: String,
    /// The value is null if there is no such thing.
    value: Value,
}

/// The result of one comparison.
struct Checked {
    held: bool,
    /// The words that follow "must" in the message, such as "be at least 3".
    requirement: String,
}

/// Makes each comparison of the assertion, and records whether it held.
pub(super) async fn evaluate(
    case: &CaseContext<'_>,
    step: StepId,
    assertion: &Assertion,
) -> Result<()> {
    let mut actual = read_subject(case, step, &assertion.subject).await?;
    if let Some(path) = &assertion.path {
        if matches!(assertion.subject, Subject::State { .. }) {
            refuse_unknown_attribute(&actual, path)?;
        }
        actual = Actual {
            name: format!("{} of {}", path.as_str(), actual.name),
            value: path.pick(&actual.value),
        };
    }
    let (stack, resource) = match &assertion.subject {
        Subject::State { stack, address } => (stack.as_str(), Some(address.clone())),
        Subject::Output { stack, .. } => (stack.as_str(), None),
        Subject::Cloud { .. } | Subject::Calls { .. } => (MAIN_STACK, None),
    };
    let is_missing = assertion.attribute.is_some() && actual.value.is_null();
    let candidates = match &assertion.attribute {
        Some(key) if !is_missing => {
            actual.name = format!("{key} of {}", actual.name);
            candidates_at(&actual.value, key)
        }
        _ => vec![actual.value],
    };
    let shown = match &candidates[..] {
        [only] => comparable(case, only).shown,
        several => comparable(case, &several.into()).shown,
    };
    for (comparison, place) in &assertion.comparisons {
        let Checked { held, requirement } = check_any(case, stack, comparison, &candidates)?;
        let message = if is_missing {
            format!("{} is not in the state", actual.name)
        } else {
            format!("{} is {shown}, and must {requirement}", actual.name)
        };
        let event = Event::Asserted {
            held: held && !is_missing,
            message,
            resource: resource.clone(),
            keys: Vec::from_iter(assertion.attribute.clone()),
            is_of_pair: matches!(comparison, Comparison::SameAs { attribute, .. } if Some(attribute) == assertion.attribute.as_ref()),
            place: place.clone(),
        };
        case.record(step, event);
    }
    Ok(())
}

/// The values that a flat key names. If it names none, the one candidate is null.
fn candidates_at(value: &Value, key: &str) -> Vec<Value> {
    let mut candidates = flat::values_at(value, key);
    if candidates.is_empty() {
        candidates.push(Value::Null);
    }
    candidates
}

/// Makes one comparison with each of the candidates, of which there must be at least one. It holds if any meets it.
fn check_any(
    case: &CaseContext<'_>,
    stack: &str,
    comparison: &Comparison,
    candidates: &[Value],
) -> Result<Checked> {
    let mut results = Vec::new();
    for candidate in candidates {
        results.push(check(case, stack, comparison, candidate)?);
    }
    let best = results.iter().position(|result| result.held).unwrap_or(0);
    Ok(results.swap_remove(best))
}

/// Refuses a path that starts with an attribute which the resource lacks. Otherwise `exists: false` on a mistyped
/// attribute would hold for ever. Nothing is checked if the resource is not in state, or if the path does not start
/// with a name.
fn refuse_unknown_attribute(resource: &Actual, path: &Query) -> Result<()> {
    let Some(attributes) = resource.value.as_object() else {
        return Ok(());
    };
    let Some(first) = path.leading_path().first().copied() else {
        return Ok(());
    };
    if attributes.contains_key(first) {
        return Ok(());
    }
    let suggestion = match nearest(first, attributes.keys()) {
        Some(near) => format!("; did you mean `{near}`?"),
        None => String::new(),
    };
    bail!("{} has no attribute `{first}`{suggestion}", resource.name)
}

/// Makes one comparison. Its placeholders are filled from `stack`. A missing value fails both `not_equals` and
/// `matches`.
fn check(
    case: &CaseContext<'_>,
    stack: &str,
    comparison: &Comparison,
    actual: &Value,
) -> Result<Checked> {
    let found = &comparable(case, actual);
    let placeholders = Placeholders::of(case, stack);
    let number = plain_text(actual).parse::<f64>().ok();
    Ok(match comparison {
        Comparison::Equals(value) => {
            let expected = comparable(case, &placeholders.value(value)?);
            Checked {
                held: *found == expected,
                requirement: format!("be {}", safe_to_show(&expected, found)),
            }
        }
        Comparison::NotEquals(value) => {
            let unwanted = comparable(case, &placeholders.value(value)?);
            Checked {
                held: *found != unwanted && !actual.is_null(),
                requirement: format!("differ from {}", safe_to_show(&unwanted, found)),
            }
        }
        Comparison::Matches(pattern) => {
            let pattern = Regex::new(&placeholders.text(pattern)?)?;
            Checked {
                held: !actual.is_null() && pattern.is_match(&plain_text(actual)),
                requirement: format!("match /{pattern}/"),
            }
        }
        Comparison::Exists(true) => Checked {
            held: !actual.is_null(),
            requirement: "exist".into(),
        },
        Comparison::Exists(false) => Checked {
            held: actual.is_null(),
            requirement: "not exist".into(),
        },
        Comparison::AtLeast(least) => Checked {
            held: number.is_some_and(|number| number >= *least),
            requirement: format!("be at least {least}"),
        },
        Comparison::AtMost(most) => Checked {
            held: number.is_some_and(|number| number <= *most),
            requirement: format!("be at most {most}"),
        },
        Comparison::SameAs { address, attribute } => {
            let attributes = attributes_of(case, stack, address)?;
            let others = candidates_at(&attributes, attribute);
            let others = others
                .iter()
                .map(|other| comparable(case, other))
                .collect_vec();
            Checked {
                held: !attributes.is_null() && others.contains(found),
                requirement: format!("be {}, as {attribute} of {address} is", others[0].shown),
            }
        }
        Comparison::Has(wanted) => {
            let mut held = true;
            let mut requirements = Vec::new();
            for (key, comparison) in wanted {
                let member = check_any(case, stack, comparison, &candidates_at(actual, key))?;
                held &= member.held;
                requirements.push(format!("{key} must {}", member.requirement));
            }
            Checked {
                held,
                requirement: format!(
                    "have an element whose {}",
                    requirements.join(", and whose ")
                ),
            }
        }
    })
}

/// Puts a value in a form that can be compared, and shown without its secrets.
fn comparable(case: &CaseContext<'_>, value: &Value) -> AttributeValue {
    case.traffic.secrets.attribute_value(&as_text(value), value)
}

/// The text to print for the value that the suite gave. The value is hidden if `found` contains a secret, since a value
/// that is compared with a secret is very likely a secret too.
fn safe_to_show<'a>(given: &'a AttributeValue, found: &AttributeValue) -> &'a str {
    if found.shown.contains("<secret ") {
        "the value given"
    } else {
        &given.shown
    }
}

/// Reads what an assertion is about from state, from the cloud, or from the case's calls. A not-found error from the
/// cloud gives null, and any other error fails the step. A count leaves out the setup's calls and out-of-band calls.
async fn read_subject(case: &CaseContext<'_>, step: StepId, subject: &Subject) -> Result<Actual> {
    Ok(match subject {
        Subject::State { stack, address } => Actual {
            name: address.clone(),
            value: attributes_of(case, stack, address)?,
        },
        Subject::Output { stack, name } => {
            let value = case.stack(stack, |stack| stack.state.outputs.get(name).cloned())?;
            Actual {
                name: format!("output {name}"),
                value: value.unwrap_or_default(),
            }
        }
        Subject::Cloud {
            operation,
            params,
            region,
        } => {
            let region = region.as_ref().unwrap_or(&case.job.case.region);
            let params = Placeholders::of(case, MAIN_STACK).value(params)?;
            let response = case
                .traffic
                .out_of_band(step, operation, region, &params)
                .await?;
            if response.output().is_none() && !response.error().is_some_and(is_not_found) {
                bail!("{} answered {}", operation.call(), response.explanation());
            }
            Actual {
                name: format!("the answer to {}", operation.call()),
                value: response.output().cloned().unwrap_or_default(),
            }
        }
        Subject::Calls {
            pattern,
            filter,
            last_step_only,
        } => {
            let filter = Placeholders::of(case, MAIN_STACK).value(filter)?;
            let mut count: usize = 0;
            for seen in case.traffic.seen() {
                if seen.out_of_band || case.is_setup(seen.step) {
                    continue;
                }
                if *last_step_only && !case.last_commands.lock().contains(&seen.step) {
                    continue;
                }
                if pattern.matches(&seen.call.operation.call())
                    && filter::matches(&filter, &seen.call.params)
                {
                    count += 1;
                }
            }
            Actual {
                name: format!("the count of {pattern} calls"),
                value: count.into(),
            }
        }
    })
}

/// The attributes of a resource in a stack's state. They are null if the state lacks the resource.
fn attributes_of(case: &CaseContext<'_>, stack: &str, address: &str) -> Result<Value> {
    case.stack(stack, |stack| {
        let mut resources = stack.state.resources.iter();
        let resource = resources.find(|resource| resource.address == address);
        resource.map_or(Value::Null, |resource| resource.attributes.clone())
    })
}

/// Turns scalars into their text and sorts the keys of maps, so that `3600` equals `"3600"`.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Object(members) => members
            .iter()
            .sorted_by_key(|(key, _)| *key)
            .map(|(key, member)| (key, as_text(member)))
            .collect(),
        scalar => plain_text(scalar).into(),
    }
}
