//! The ways to the values inside a JSON value, as JMESPath writes them.

use itertools::Itertools;
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Step<'a> {
    Member(&'a str),
    Item(usize),
}

pub type Path<'a> = Vec<Step<'a>>;

/// Every value inside `value`, with the way to it. The nearest come first.
pub fn nodes(value: &Value) -> Vec<(Path<'_>, &Value)> {
    let (mut all, mut next) = (vec![(Path::new(), value)], 0);
    while let Some((path, value)) = all.get(next).cloned() {
        let members = value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, it)| (Step::Member(name), it));
        let items = value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(at, it)| (Step::Item(at), it));
        all.extend(
            members
                .chain(items)
                .map(|(step, it)| ([&path[..], &[step]].concat(), it)),
        );
        next += 1;
    }
    all.split_off(1)
}

/// The name of the last member on the way.
pub fn last_name<'a>(path: &[Step<'a>]) -> &'a str {
    path.iter()
        .rev()
        .find_map(|step| {
            if let Step::Member(name) = step {
                Some(*name)
            } else {
                None
            }
        })
        .unwrap_or_default()
}

/// How much of the way leads up to and includes its last item of a list.
pub fn through_lists(path: &[Step<'_>]) -> usize {
    path.iter()
        .rposition(|step| matches!(step, Step::Item(_)))
        .map_or(0, |at| at + 1)
}

/// The expression for this very value.
pub fn exact(path: &[Step<'_>]) -> String {
    written(path, |at| format!("[{at}]"))
}

/// The expression for the values at this way in every item of each list.
pub fn flattened(path: &[Step<'_>]) -> String {
    written(path, |_| "[]".into())
}

fn written(path: &[Step<'_>], item: fn(usize) -> String) -> String {
    let step = |step: &Step<'_>| match *step {
        Step::Item(at) => item(at),
        Step::Member(name)
            if name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') =>
        {
            format!(".{name}")
        }
        Step::Member(name) => format!(".{}", Value::from(name)),
    };
    if path.is_empty() {
        "@".into()
    } else {
        path.iter()
            .map(step)
            .join("")
            .trim_start_matches('.')
            .into()
    }
}
