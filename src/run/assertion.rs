//! Evaluates `assert` steps. Values are compared here, in memory, so that no secret need be stored.

use anyhow::{Result, bail};
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::context::CaseContext;
use super::placeholders::Placeholders;
use crate::api::{Call, is_not_found};
use crate::history::{Event, StepId};
use crate::model::filter;
use crate::suite::{Assertion, Comparison, MAIN_STACK, Subject};
use crate::support::{nearest, plain_text};

pub(super) async fn evaluate(
    case: &CaseContext<'_>,
    step: StepId,
    assertion: &Assertion,
) -> Result<()> {
    let (mut name, mut actual) = subject(case, step, &assertion.subject).await?;
    if let Some(path) = &assertion.path {
        // `exists: false` on a mistyped attribute would hold for ever.
        if let (Subject::State { .. }, Some(members), Some(first)) = (
            &assertion.subject,
            actual.as_object(),
            path.leading_path().first(),
        ) && !members.contains_key(*first)
        {
            let near =
                nearest(first, members.keys()).map(|near| format!("; did you mean `{near}`?"));
            bail!(
                "{name} has no attribute `{first}`{}",
                near.unwrap_or_default()
            );
        }
        (name, actual) = (format!("{} of {name}", path.as_str()), path.pick(&actual));
    }
    let (stack, resource) = match &assertion.subject {
        Subject::State { stack, address } => (stack.as_str(), Some(address.clone())),
        Subject::Output { stack, .. } => (stack.as_str(), None),
        Subject::Cloud { .. } | Subject::Calls { .. } => (MAIN_STACK, None),
    };
    let secrets = &case.traffic.secrets;
    let attribute_value = |value: &Value| secrets.attribute_value(&as_text(value), value);
    let found = attribute_value(&actual);
    for (comparison, place) in &assertion.comparisons {
        let number = plain_text(&actual).parse::<f64>().ok();
        let (held, expected) = match comparison {
            Comparison::Equals(value) | Comparison::NotEquals(value) => {
                let expected = attribute_value(&Placeholders::of(case, stack).value(value)?);
                let equals = matches!(comparison, Comparison::Equals(_));
                // What is compared with a secret is very likely one too.
                let shown = if found.shown.contains("<secret ") {
                    "the value given"
                } else {
                    &expected.shown
                };
                let held = (found == expected) == equals && (equals || !actual.is_null());
                (
                    held,
                    format!("{} {shown}", if equals { "be" } else { "differ from" }),
                )
            }
            Comparison::Matches(pattern) => {
                let pattern = Regex::new(&Placeholders::of(case, stack).text(pattern)?)?;
                (
                    !actual.is_null() && pattern.is_match(&plain_text(&actual)),
                    format!("match /{pattern}/"),
                )
            }
            Comparison::Exists(expected) => (
                actual.is_null() != *expected,
                if *expected { "exist" } else { "not exist" }.into(),
            ),
            Comparison::AtLeast(least) => (
                number.is_some_and(|n| n >= *least),
                format!("be at least {least}"),
            ),
            Comparison::AtMost(most) => (
                number.is_some_and(|n| n <= *most),
                format!("be at most {most}"),
            ),
        };
        let message = format!("{name} is {}, and must {expected}", found.shown);
        let place = place.clone();
        case.record(
            step,
            Event::Asserted {
                held,
                message,
                resource: resource.clone(),
                place,
            },
        );
    }
    Ok(())
}

/// What the assertion is about, in words, and its value: null if there is no such thing.
async fn subject(
    case: &CaseContext<'_>,
    step: StepId,
    subject: &Subject,
) -> Result<(String, Value)> {
    Ok(match subject {
        Subject::State { stack, address } => {
            let resources = case.stack(stack, |stack| stack.state.resources.clone())?;
            let resource = resources
                .into_iter()
                .find(|resource| resource.address == *address);
            (
                address.clone(),
                resource
                    .map(|resource| resource.attributes)
                    .unwrap_or_default(),
            )
        }
        Subject::Output { stack, name } => {
            let value = case.stack(stack, |stack| stack.state.outputs.get(name).cloned())?;
            (format!("output {name}"), value.unwrap_or_default())
        }
        Subject::Cloud {
            operation,
            params,
            region,
        } => {
            let region = region.as_ref().unwrap_or(&case.job.case.region);
            let params = Placeholders::of(case, MAIN_STACK).value(params)?;
            let reply = case
                .traffic
                .out_of_band(step, operation, region, &params)
                .await?;
            if reply.output().is_none() && !reply.error().is_some_and(is_not_found) {
                bail!("{} answered {}", operation.call(), reply.explanation());
            }
            (
                format!("the answer to {}", operation.call()),
                reply.output().cloned().unwrap_or_default(),
            )
        }
        Subject::Calls {
            pattern,
            filter,
            last_step_only,
        } => {
            let filter = Placeholders::of(case, MAIN_STACK).value(filter)?;
            let is_in_scope = |step| {
                !case.is_setup(step)
                    && (!last_step_only || case.last_commands.lock().contains(&step))
            };
            let matches = |call: &Call| {
                pattern.matches(&call.operation.call()) && filter::matches(&filter, &call.params)
            };
            let calls = case.traffic.seen();
            let count = calls
                .iter()
                .filter(|it| !it.out_of_band && is_in_scope(it.step) && matches(&it.call))
                .count();
            (format!("the count of {pattern} calls"), count.into())
        }
    })
}

/// Scalars as their text and maps in order, so that `3600` equals `"3600"`.
fn as_text(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Object(members) => members
            .iter()
            .sorted_by_key(|(key, _)| *key)
            .map(|(key, it)| (key, as_text(it)))
            .collect(),
        scalar => plain_text(scalar).into(),
    }
}
