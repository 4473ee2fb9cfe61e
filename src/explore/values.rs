//! Tells the values that are the same on every run from those that vary, and writes the varying values as placeholders.
//!
//! `self.0` and `self.1` are the *traces* of two fault-free runs of one program, which have each run's calls and
//! resources. A *placeholder* is a name in double braces, such as `{{ prefix }}`, that a suite fills in when it runs. A
//! text *recurs* if the second run sent it too, once both are written with placeholders. A text's *holder* is the
//! attribute in state that has that text as its value.

use serde_json::{Map, Value};

use crate::model::Resource;
use crate::model::address::state_placeholder;
use crate::run::{Trace, TracedCall};
use crate::support::leaves;

/// The length from which a value is too long to put in a rule's filter.
const TOO_LONG_FOR_FILTER: usize = 200;

/// Two fault-free runs of one program. Trials are planned from the first, and the second shows which values vary.
#[derive(Clone, Copy)]
pub(super) struct FaultFreeRuns<'a>(pub &'a Trace, pub &'a Trace);

impl FaultFreeRuns<'_> {
    /// Builds the `where` of a fault rule for this call, from its identifying parameters that are the same on every run
    /// and not secret. The rule cannot use state, which may not have the resource yet. Returns null if no parameter
    /// qualifies.
    pub fn filter(&self, call: &TracedCall) -> Value {
        let mut filter = Map::new();
        for (path, value) in call.seen.call.operation.identifiers(call.params()) {
            let text = with_placeholders(self.0, value);
            // A filter reads `*` and `?` as wildcards. Values with those or with quotes are left out, as are long ones.
            let is_usable = !self.0.is_secret(value)
                && text.len() < TOO_LONG_FOR_FILTER
                && !text.contains(['*', '?', '"']);
            if is_usable && self.recurs(call, &text, with_placeholders) {
                filter.insert(path, text.into());
            }
        }
        if filter.is_empty() {
            Value::Null
        } else {
            filter.into()
        }
    }

    /// Rewrites a call's parameters with placeholders, so that the call can be made again on any run. Returns `None` if
    /// a value is secret or varies between runs, and no attribute in state holds it. The attributes that the parameters
    /// take from state are added to `paths`, as `address.name`.
    pub fn replay(
        &self,
        call: &TracedCall,
        params: &Value,
        paths: &mut Vec<String>,
    ) -> Option<Value> {
        match params {
            Value::Array(items) => items
                .iter()
                .map(|item| self.replay(call, item, paths))
                .collect(),
            Value::Object(members) => members
                .iter()
                .map(|(name, member)| Some((name, self.replay(call, member, paths)?)))
                .collect(),
            Value::String(text) => self.replay_text(call, text, paths).map(Value::from),
            other => Some(other.clone()),
        }
    }

    /// Writes a text as itself if it is the same on every run, and else as a placeholder for the attribute in state
    /// that holds it, which is added to `paths`. Returns `None` if neither form works on the second run.
    fn replay_text(
        &self,
        call: &TracedCall,
        text: &str,
        paths: &mut Vec<String>,
    ) -> Option<String> {
        let literal = with_placeholders(self.0, text);
        if !self.0.is_secret(text) && self.recurs(call, &literal, with_placeholders) {
            return Some(literal);
        }
        if let Some((address, name)) = holder(self.0, text) {
            paths.push(format!("{address}.{name}"));
        }
        let written = from_state(self.0, text);
        if self.recurs(call, &written, from_state) && !self.0.is_secret(&written) {
            return Some(written);
        }
        None
    }

    /// A call's region, if that is not the case's own. A provider block may name another.
    pub fn other_region(&self, call: &TracedCall) -> Option<String> {
        let region = &call.seen.call.region;
        if *region == self.0.region {
            return None;
        }
        Some(region.clone())
    }

    /// Replaces the first run's prefix and account in a string with placeholders, so that the value is right on any
    /// run.
    pub fn on_any_run(&self, value: &Value) -> Value {
        match value.as_str() {
            Some(text) => text
                .replace(&self.0.prefix, "{{ prefix }}")
                .replace(&self.0.account, "{{ account }}")
                .into(),
            None => value.clone(),
        }
    }

    /// Writes a text from state for a suite, as a placeholder for the attribute that holds it if there is one. Returns
    /// `None` for a secret.
    pub fn written(&self, text: &str) -> Option<String> {
        if self.0.is_secret(text) {
            return None;
        }
        Some(from_state(self.0, text))
    }

    /// Whether an attribute of a resource differs between the two runs, apart from each run's prefix and account.
    pub fn varies(&self, resource: &Resource, attribute: &str) -> bool {
        let value_in = |trace: &Trace| {
            let mut resources = trace.resources.iter();
            let same = resources.find(|other| other.address == resource.address)?;
            let text = same.attributes[attribute].as_str()?;
            Some(with_placeholders(trace, text))
        };
        value_in(self.0) != value_in(self.1)
    }

    /// Whether the second run passed the same operation a parameter that `write` turns into `text`. If so, `text` is
    /// taken to be right on any run.
    fn recurs(&self, call: &TracedCall, text: &str, write: fn(&Trace, &str) -> String) -> bool {
        let second = self.1;
        let same_operation = |other: &&TracedCall| other.name() == call.name();
        let calls = second.calls.iter().filter(same_operation);
        let mut values = calls.flat_map(|other| leaves(other.params()));
        values.any(|value| write(second, value) == text)
    }
}

/// A text as a suite writes it, with placeholders for the run's prefix and account.
fn with_placeholders(trace: &Trace, text: &str) -> String {
    // Braces that the text already has are escaped first, so that they start no placeholder.
    text.replace("{{", r"\{{")
        .replace(&trace.prefix, "{{ prefix }}")
        .replace(&trace.account, "{{ account }}")
}

/// A text as the placeholder of the attribute that holds it, if any does.
fn from_state(trace: &Trace, text: &str) -> String {
    match holder(trace, text) {
        Some((address, name)) => state_placeholder(address, name),
        None => with_placeholders(trace, text),
    }
}

/// Finds the address and the attribute that hold `text` in state, or `None` if no resource has it. An `id` is
/// preferred, since another attribute with that value probably only refers to the object.
fn holder<'a>(trace: &'a Trace, text: &str) -> Option<(&'a str, &'a str)> {
    let mut holders = Vec::new();
    for resource in &trace.resources {
        for name in resource.attributes_with(text) {
            holders.push((resource.address.as_str(), name.as_str()));
        }
    }
    holders
        .into_iter()
        .min_by_key(|&holder| (holder.1 != "id", holder))
}
