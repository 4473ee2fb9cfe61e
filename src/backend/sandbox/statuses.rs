//! Gives objects the statuses that the provider's waiters have been seen to wait for.
//!
//! An API's model seldom says which status an object settles in, but a waiter that fails names the status that it wants.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::api::aws::{AwsOperation, Kind};
use crate::api::{Api, Call, Direction, Reply};
use crate::backend::interface::AwaitedStatus;
use crate::history::Flaw;

/// The statuses that a run has learnt, which all its accounts share.
#[derive(Clone, Default)]
pub struct Statuses(Arc<Mutex<Vec<AwaitedStatus>>>);

impl Statuses {
    /// Keeps a status for later calls, and says whether it did. It does not if the API's model forbids the status, or
    /// if one is known for the same calls already. A provider that waits for such a status is left to fail.
    pub(super) fn learn(&self, api: &dyn Api, awaited: AwaitedStatus) -> bool {
        let mut known = self.0.lock();
        if let Some(earlier) = known.iter().find(|other| other.is_for_same_calls(&awaited)) {
            // Another case may have learnt the same while this one ran.
            return earlier.status == awaited.status;
        }
        if !is_allowed(api, &awaited) {
            return false;
        }
        known.push(awaited);
        true
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    /// Puts the awaited status into the reply to a read. `writes` are the calls that have changed the account, in order,
    /// and the latest of them for which a status is known decides.
    pub(super) fn apply(&self, writes: &[String], call: &Call, reply: Reply) -> Reply {
        let name = call.operation.call();
        let known = self.0.lock();
        let of_read: Vec<_> = known.iter().filter(|status| status.read == name).collect();
        if of_read.is_empty() {
            return reply;
        }
        let mut latest_first = writes.iter().rev();
        let awaited =
            latest_first.find_map(|write| of_read.iter().find(|status| status.write == *write));
        let (Some(awaited), Some(output)) = (awaited, reply.output()) else {
            return reply;
        };
        // Only a status that a waiter has refused is replaced. Any other, such as that of a stopped object, is a change.
        let refused: Vec<_> = of_read.iter().map(|status| status.given.as_str()).collect();
        let mut output = output.clone();
        if !replace(&mut output, &awaited.member, &refused, &awaited.status) {
            return reply;
        }
        let guess = Flaw::guessed(awaited.to_string()).in_member(awaited.member.clone());
        let mut changed = Reply::success(call, output).audited([guess]);
        if let Some(modelled) = reply.modelled() {
            changed = changed.marked(modelled.clone());
        }
        changed.audited(reply.audit().unwrap_or_default().iter().cloned())
    }
}

/// Whether the member is a text whose enum, if it has one, lists the status in some case of letters.
fn is_allowed(api: &dyn Api, awaited: &AwaitedStatus) -> bool {
    let Ok(operation) = api.operation(&awaited.read) else {
        return false;
    };
    let call = AwsOperation::unchecked_call(operation, "", Value::Null);
    let Some(operation) = AwsOperation::of(&call) else {
        return false;
    };
    let mut typed = operation.shape(Direction::Output);
    for name in &awaited.member {
        if typed.kind() == Kind::List {
            typed = typed.item();
        }
        match typed.field(name) {
            Some(field) => typed = field,
            None => return false,
        }
    }
    let choices = &typed.shape.choices;
    let is_listed = choices
        .iter()
        .any(|choice| choice.eq_ignore_ascii_case(&awaited.status));
    typed.kind() == Kind::String && (choices.is_empty() || is_listed)
}

/// Gives the member at a path a new text if it has one of the `old` ones, in each item of any list on the way. Returns
/// whether anything was replaced.
fn replace(value: &mut Value, path: &[String], old: &[&str], new: &str) -> bool {
    if let Value::Array(items) = value {
        let mut has_replaced = false;
        for item in items {
            has_replaced |= replace(item, path, old, new);
        }
        return has_replaced;
    }
    if let [name, rest @ ..] = path {
        let inner = value.get_mut(name);
        return inner.is_some_and(|inner| replace(inner, rest, old, new));
    }
    let is_old = value.as_str().is_some_and(|text| old.contains(&text));
    if is_old {
        *value = new.into();
    }
    is_old
}
