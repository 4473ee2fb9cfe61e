//! Tells the values that are the same on every run from those that vary, and writes those as placeholders.

use serde_json::{Map, Value};

use crate::model::Resource;
use crate::model::address::state_placeholder;
use crate::run::{Trace, TracedCall};
use crate::support::leaves;

/// Two fault-free runs of one program.
#[derive(Clone, Copy)]
pub(super) struct FaultFreeRuns<'a>(pub &'a Trace, pub &'a Trace);

impl FaultFreeRuns<'_> {
    /// The parameters that single a call out on any run, before its resource is in state. Null if none does.
    pub fn filter(&self, call: &TracedCall) -> Value {
        let identifier = |(path, value): (String, &str)| {
            let text = with_placeholders(self.0, value);
            let is_usable =
                !self.0.is_secret(value) && text.len() < 200 && !text.contains(['*', '?', '"']);
            (is_usable && self.recurs(call, &text, with_placeholders)).then(|| (path, text.into()))
        };
        let identifiers = call.seen.call.operation.identifiers(call.params());
        let filter = Map::from_iter(identifiers.into_iter().filter_map(identifier));
        if filter.is_empty() {
            Value::Null
        } else {
            filter.into()
        }
    }

    /// Writes parameters so that the call can be made again on any run. `None` if one has no known source.
    /// The attributes that they take from state are added to `paths`, as `address.name`.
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
                .map(|(name, it)| Some((name, self.replay(call, it, paths)?)))
                .collect(),
            Value::String(text)
                if !self.0.is_secret(text)
                    && self.recurs(call, &with_placeholders(self.0, text), with_placeholders) =>
            {
                Some(with_placeholders(self.0, text).into())
            }
            Value::String(text) => {
                paths.extend(
                    holder(self.0, text).map(|(address, name)| format!("{address}.{name}")),
                );
                let written = from_state(self.0, text);
                (self.recurs(call, &written, from_state) && !self.0.is_secret(&written))
                    .then(|| written.into())
            }
            other => Some(other.clone()),
        }
    }

    /// A value with the first run's own names as placeholders, so that it holds on any run.
    pub fn on_any_run(&self, value: &Value) -> Value {
        match value.as_str() {
            Some(text) => text
                .replace(&self.0.prefix, "{{ prefix }}")
                .replace(&self.0.account, "{{ account }}")
                .into(),
            None => value.clone(),
        }
    }

    /// A text of the state as a suite can write it. `None` for a secret.
    pub fn written(&self, text: &str) -> Option<String> {
        (!self.0.is_secret(text)).then(|| from_state(self.0, text))
    }

    /// Whether an attribute of the first run's resource is another in the second, by more than the run's own names.
    pub fn varies(&self, resource: &Resource, attribute: &str) -> bool {
        let of = |trace: &Trace| {
            let same = trace
                .resources
                .iter()
                .find(|it| it.address == resource.address)?;
            Some(with_placeholders(
                trace,
                same.attributes[attribute].as_str()?,
            ))
        };
        of(self.0) != of(self.1)
    }

    /// Whether the other run gave the same operation a value that `write` turns into the same text.
    fn recurs(&self, call: &TracedCall, text: &str, write: fn(&Trace, &str) -> String) -> bool {
        let same = self
            .1
            .calls
            .iter()
            .filter(|other| other.name() == call.name());
        same.flat_map(|other| leaves(other.params()))
            .any(|other| write(self.1, other) == text)
    }
}

fn with_placeholders(trace: &Trace, text: &str) -> String {
    text.replace("{{", r"\{{")
        .replace(&trace.prefix, "{{ prefix }}")
        .replace(&trace.account, "{{ account }}")
}

fn from_state(trace: &Trace, text: &str) -> String {
    match holder(trace, text) {
        Some((address, name)) => state_placeholder(address, name),
        None => with_placeholders(trace, text),
    }
}

/// The resource and the attribute that hold a value. An object's own `id` is preferred to one that merely refers to it.
fn holder<'a>(trace: &'a Trace, text: &str) -> Option<(&'a str, &'a str)> {
    let holders = trace.resources.iter().flat_map(|it| {
        it.attributes_with(text)
            .map(|name| (name != "id", &it.address, name))
    });
    holders
        .min()
        .map(|(_, address, name)| (address.as_str(), name.as_str()))
}
