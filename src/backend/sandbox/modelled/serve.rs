//! Decides whether the emulator or the store responds to a call. One of them owns each object.
//!
//! The store *follows* a call that the emulator served, by updating its own copy of the object. A `Mender` repairs a
//! response so that it fits its shape. A call *names its own* object if it has the id, ARN or name of the kind that it
//! acts on, and not only of a parent. An *absence* is a response which says that an object is missing.

use serde_json::Value;

use super::complete::complete;
use super::corrections::{self, Section};
use super::layout::Verb;
use super::mend::{Mender, note_names};
use super::request::Request;
use super::store::Store;
use super::writes::Write;
use super::{companions, offerings};
use crate::api::{ApiError, ApiOperation, Call, Reply, is_not_found};
use crate::backend::sandbox::failure::{Failure, Handled, into_reply};
use crate::history::{Flaw, Modelled};
use crate::support::{leaves, squashed};

/// Serves a call from the emulator or from the store. `emulator` is awaited only if the call may be about one of its
/// objects. The store serves a call that `corrections.yaml` lists as not emulated, that is about an object which only
/// the store has, that the emulator does not support, or that is about tags which the emulator does not keep.
pub async fn send(store: &mut Store, call: &Call, emulator: impl Future<Output = Reply>) -> Reply {
    let Some(request) = Request::new(call) else {
        return emulator.await;
    };
    if !request.operation.is_read() {
        note_names(&call.params, &mut store.sent);
    }
    if let Some(offered) = offerings::list(&request) {
        return Reply::success(call, offered).marked(Modelled::Served);
    }
    let known = store.objects.len();
    let reply = route(store, &request, emulator).await;
    if reply.output().is_some() && store.objects.len() > known {
        companions::add(store, &request, known);
    }
    reply
}

/// Gives a call to the store or to the emulator, as `send` describes.
async fn route(
    store: &mut Store,
    request: &Request<'_>,
    emulator: impl Future<Output = Reply>,
) -> Reply {
    let call = request.call;
    let exception = corrections::find(
        Section::NotEmulated,
        request.service(),
        request.operation.name(),
    );
    if exception.is_some() || store.owns(request) {
        return serve(store, request);
    }

    let reply = emulator.await;
    if let Reply::Unsupported(reason) = &reply {
        tracing::debug!(
            call = call.operation.call(),
            failure = reason.split(':').next(),
            "serving a call from its model"
        );
        if has_crashed_on_unknown_object(store, request, reason) {
            let error = request.not_found_error();
            let guess = Flaw::guessed(absence_rule(request, &error));
            return Reply::refusal(call, error).audited([guess]);
        }
        return serve(store, request);
    }
    if let Some(output) = reply.output() {
        if is_never_done_deleting(store, request, output) {
            return serve(store, request);
        }
        return follow(store, request, output.clone()).unwrap_or(reply);
    }
    let Some(error) = reply.error() else {
        return reply;
    };
    if emulator_lacks_tags(store, request, error) {
        return serve(store, request);
    }
    if !is_undeclared_absence(store, request, error) {
        return reply;
    }
    // The code that the model declares is likelier than the emulator's, but some services use neither.
    let declared = request.not_found_error();
    let guess = Flaw::guessed(absence_rule(request, &declared));
    Reply::refusal(call, declared).audited([guess])
}

/// Whether the emulator failed to look up an object that the call names, and that no call has made.
fn has_crashed_on_unknown_object(store: &Store, request: &Request<'_>, failure: &str) -> bool {
    let mut names = request.keys.iter().filter(|key| store.names_an_object(key));
    failure.starts_with("KeyError")
        && names.any(|key| failure.contains(key.values[0]))
        && store.subjects(request).is_empty()
        && store.parent(request).is_none()
        && request.meaning.verb != Verb::Create
}

/// Whether the emulator shows an object that was deleted as still being deleted. moto keeps some in that state for ever.
fn is_never_done_deleting(store: &Store, request: &Request<'_>, output: &Value) -> bool {
    let is_deleting =
        |text: &&str| matches!(squashed(text).as_str(), "deleting" | "deleteinprogress");
    request.meaning.verb == Verb::Read
        && request.names_own()
        && store.has_deleted(request)
        && leaves(output).iter().any(is_deleting)
}

/// Whether the emulator refused a call about the tags of an object that does exist.
///
/// moto keeps the tags of only some kinds of object, and says of the others that they do not exist.
fn emulator_lacks_tags(store: &Store, request: &Request<'_>, error: &ApiError) -> bool {
    let may_deny_object = request.operation.is_read()
        || is_not_found(error)
        || error.code.contains("InvalidResource");
    request.is_about_tags() && may_deny_object && store.is_sure_of(request)
}

/// Serves a call from the store alone. The reply gets a `guessed` flaw if it rests on a rule that the API model does
/// not state.
pub(super) fn serve(store: &mut Store, request: &Request<'_>) -> Reply {
    let (mut handled, assumed) = match request.meaning.verb {
        Verb::Read => (store.read(request), None),
        Verb::ListTags => (store.list_tags(request), None),
        _ => {
            let mut write = Write {
                store,
                request,
                emulated: None,
                assumed: None,
            };
            let handled = write.run();
            (handled, write.assumed)
        }
    };
    let assumed = assumed.or_else(|| guess_at_absence(store, request, &handled));
    if let Ok(output) = &mut handled {
        let mender = Mender {
            request,
            sent: &store.sent,
            is_emulated: false,
        };
        mender.mend(request.output(), output);
    }
    into_reply(request.call, handled)
        .marked(Modelled::Served)
        .audited(assumed.map(Flaw::guessed))
}

/// Describes the guess that the store made about how this operation reports a missing object. `None` if it made no
/// guess. Providers depend on the exact response, and API models do not always say what it is.
fn guess_at_absence(store: &Store, request: &Request<'_>, handled: &Handled) -> Option<String> {
    if let Err(Failure::Refused(error)) = handled
        && request.own_not_found().is_none()
        && *error == request.not_found_error()
    {
        return Some(absence_rule(request, error));
    }
    if handled.is_ok()
        && request.meaning.verb == Verb::Read
        && request.names_own()
        && store.has_deleted(request)
    {
        let name = request.operation.name();
        return Some(format!("{name} gives no error for a missing object"));
    }
    None
}

/// Whether the emulator says that an object is missing with another code than the one that the model has for that.
fn is_undeclared_absence(store: &Store, request: &Request<'_>, error: &ApiError) -> bool {
    let Some(own_error) = request.own_not_found() else {
        return false;
    };
    if own_error.code == error.code {
        return false;
    }
    if is_not_found(error) {
        let mut declared = request.operation.error_names();
        let is_declared = declared.any(|name| name.starts_with(&error.code));
        return request.operation.speaks_json() && !is_declared;
    }
    matches!(request.meaning.verb, Verb::Read | Verb::Delete)
        && request.names_own()
        && store.has_deleted(request)
}

/// States, for the audit, which code the operation gives for a missing object.
fn absence_rule(request: &Request<'_>, error: &ApiError) -> String {
    let name = request.operation.name();
    format!("{name} answers {} for a missing object", error.code)
}

/// Updates the store from a call that the emulator served, and repairs the emulator's output. Returns a new reply, or
/// `None` if the emulator's reply should be sent as it is.
fn follow(store: &mut Store, request: &Request<'_>, mut output: Value) -> Option<Reply> {
    let original = output.clone();
    let mender = Mender {
        request,
        sent: &store.sent,
        is_emulated: true,
    };
    mender.mend(request.output(), &mut output);
    if request.operation.is_read() {
        complete(store, request, &mut output);
    } else {
        let mut write = Write {
            store,
            request,
            emulated: Some(&output),
            assumed: None,
        };
        // The emulator has accepted the write, so ignore any refusal by the store.
        let _ = write.run();
        if request.meaning.verb != Verb::Create {
            let texts = leaves(&output).into_iter().map(str::to_owned);
            store.reported.extend(texts);
        }
    }

    // A raw body may have been too large to decode, and would then be lost in a new response.
    let payload = request.output().payload();
    if payload.is_some_and(|(_, payload)| payload.is_raw()) {
        return None;
    }
    let is_completed = output != original;
    // moto writes some of JSON's numbers and times as text, which SDKs refuse. Decoding has put that right.
    if !is_completed && !request.operation.speaks_json() {
        return None;
    }
    let reply = Reply::success(request.call, output);
    // If the output cannot be encoded, the emulator's own response stands.
    reply.output()?;
    if is_completed {
        return Some(reply.marked(Modelled::Completed));
    }
    Some(reply)
}
