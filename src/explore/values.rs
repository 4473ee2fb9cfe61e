//! Tells what is the same on every run of a program from what is not, and writes the rest as placeholders.

use serde_json::Value;

use crate::run::{Trace, TracedCall};
use crate::support::leaves;

/// Two fault-free runs of one program.
pub(super) struct Runs<'a>(pub &'a Trace, pub &'a Trace);

impl Runs<'_> {
    /// The call's own parameters that single it out on any run, before its resource is in state.
    pub fn filter(&self, call: &TracedCall) -> Value {
        let params = call.seen.call.params.as_object().into_iter().flatten();
        let names = |(name, value): (&String, &Value)| {
            let text = Some(generic(self.0, value.as_str()?))
                .filter(|text| text.len() < 200 && !text.contains(['*', '?', '"']))?;
            let is_name = ["name", "arn", "bucket", "id", "url", "key"]
                .iter()
                .any(|ending| name.to_lowercase().ends_with(ending));
            (is_name && self.recurs(call, &text, generic)).then(|| (name.clone(), text))
        };
        Some(params.filter_map(names).collect::<Value>())
            .filter(|filter| !leaves(filter).is_empty())
            .unwrap_or_default()
    }

    /// The parameters with which the call can be made again on any run. `None` if one has no known source.
    pub fn replay(&self, call: &TracedCall) -> Option<Value> {
        let mut params = call.seen.call.params.clone();
        if let (Some(token), Some(members)) = (call.seen.call.operation.token(), params.as_object_mut()) {
            members.shift_remove(token);
        }
        self.rewrite(call, &params)
    }

    fn rewrite(&self, call: &TracedCall, value: &Value) -> Option<Value> {
        match value {
            Value::Array(items) => items.iter().map(|item| self.rewrite(call, item)).collect(),
            Value::Object(members) => {
                members.iter().map(|(name, member)| Some((name, self.rewrite(call, member)?))).collect()
            }
            Value::String(text) => {
                let ways: [fn(&Trace, &str) -> String; 2] = [generic, from_state];
                ways.into_iter()
                    .map(|way| (way(self.0, text), way))
                    .find(|(text, way)| self.recurs(call, text, *way))
                    .map(|(text, _)| text.into())
            }
            other => Some(other.clone()),
        }
    }

    /// Whether the other run gave the same operation a value that is written the same.
    fn recurs(&self, call: &TracedCall, text: &str, way: fn(&Trace, &str) -> String) -> bool {
        let same = self
            .1
            .calls
            .iter()
            .filter(|other| other.seen.call.operation.call() == call.seen.call.operation.call());
        same.flat_map(|other| leaves(&other.seen.call.params)).any(|other| way(self.1, other) == text)
    }
}

fn generic(trace: &Trace, text: &str) -> String {
    text.replace("{{", r"\{{").replace(&trace.prefix, "{{ prefix }}").replace(&trace.account, "{{ account }}")
}

/// The object's own `id` is preferred to an attribute that merely refers to it.
fn from_state(trace: &Trace, text: &str) -> String {
    let attributes = trace.resources.iter().flat_map(|resource| {
        resource
            .attributes
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| *value == text)
            .map(move |(name, _)| (name != "id", &resource.address, name))
    });
    attributes.min().map_or_else(
        || generic(trace, text),
        |(_, address, name)| format!("{{{{ state.{address}.{name} }}}}"),
    )
}
