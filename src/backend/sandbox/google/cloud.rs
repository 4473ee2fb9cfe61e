//! One case's Google Cloud. It gives each call to the convention for its kind of method, and audits the response.

use std::collections::HashMap;

use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};

use super::corrections;
use super::serving::{Serving, not_found};
use crate::api::google::{GoogleOperation, long_running};
use crate::api::{ApiOperation, Call, Reply};
use crate::backend::sandbox::failure::{Handled, into_reply};
use crate::backend::sandbox::modelled::Store;
use crate::backend::sandbox::repeats::Repeats;
use crate::history::{Flaw, Modelled};

#[derive(Default)]
pub struct GoogleCloud {
    store: Store,
    repeats: Repeats,
    /// The finished status of each long-running write, by its id.
    statuses: HashMap<String, Value>,
}

impl GoogleCloud {
    /// `call` is `None` for a request that no discovery document has.
    pub fn serve(&mut self, request: &Request<Bytes>, call: Option<&Call>) -> Reply {
        let Some((call, operation)) =
            call.and_then(|call| Some((call, GoogleOperation::of(call)?)))
        else {
            let host = request.uri().host().unwrap_or_default();
            return Reply::Unsupported(format!("no discovery document of {host} has it"));
        };
        if operation.is_housekeeping() {
            return Reply::success(call, json!({ "email": corrections::CALLER })).audited([]);
        }
        if let Some(reply) = self.repeats.reply_to(call) {
            return reply;
        }
        let mut serving = Serving::new(&mut self.store, operation, &call.params);
        let handled = if long_running::is_poll(operation.method()) {
            let path = operation.resource_path(&call.params);
            let status = path.iter().find_map(|id| self.statuses.get(id));
            status.cloned().ok_or_else(|| not_found(&serving.name))
        } else {
            carry_out(&mut serving).map(|object| respond(&mut serving, object, &mut self.statuses))
        };
        let flaws = serving.flaws;
        let reply = into_reply(call, handled)
            .marked(Modelled::Served)
            .audited(flaws);
        self.repeats.remember(call, &reply);
        reply
    }
}

/// Does what a call asks. The result is the object that the call is about, or the listing that it asks for.
fn carry_out(serving: &mut Serving<'_>) -> Handled {
    if let Some(handled) = serving.particular() {
        return handled;
    }
    let method = serving.operation.method();
    let name = method.short_name();
    match (method.http_method.as_str(), name) {
        (_, "getIamPolicy") => serving.read_policy(),
        (_, "setIamPolicy") => serving.write_policy(),
        (_, "testIamPermissions") => Ok(serving.body.clone()),
        ("GET", _) if serving.is_listing() => serving.list(),
        (_, "create" | "insert") => serving.create(),
        (_, "patch" | "update") => serving.update(),
        _ if serving.is_action() => serving.act(),
        ("GET", _) => serving.read(),
        ("DELETE", _) => serving.delete(),
        ("PATCH" | "PUT", _) => serving.update(),
        _ if name.starts_with("create") => serving.create(),
        _ => serving.act(),
    }
}

/// Makes the response that gives an object. For a long-running write that is a status, which the first poll finds finished.
fn respond(
    serving: &mut Serving<'_>,
    mut object: Value,
    statuses: &mut HashMap<String, Value>,
) -> Value {
    let operation = serving.operation;
    let output = operation.output();
    if operation.async_writes().is_some() {
        if let Some(read) = serving.reader() {
            read.output().remove_input_only(&mut object);
        }
        let pending = operation.pending(&serving.name);
        let finished = long_running::finished(pending.clone(), &object);
        let id = long_running::id_of(&pending);
        if id.is_empty() {
            return finished;
        }
        statuses.insert(id.into(), finished);
        return pending;
    }
    output.remove_input_only(&mut object);
    if output.fields().next().is_none() {
        return json!({});
    }
    for misfit in operation.misfits(&object) {
        let reason = format!("{} can give a response in which {misfit}", operation.call());
        serving
            .flaws
            .push(Flaw::guessed(reason).in_member(misfit.member));
    }
    object
}
