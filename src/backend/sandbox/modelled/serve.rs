//! Decides whether the emulator or the store answers a call. One of them owns each object.

use serde_json::Value;

use super::complete::complete;
use super::corrections::{self, Section};
use super::layout::Verb;
use super::mend::{Mender, note_names};
use super::request::Request;
use super::store::Store;
use super::writes::Write;
use crate::api::{ApiError, ApiOperation, Call, Reply, is_not_found};
use crate::backend::sandbox::failure::{Failure, Handled, into_reply};
use crate::history::{Flaw, Modelled};

/// `emulator` is awaited only if the call may be about one of its objects.
pub async fn send(store: &mut Store, call: &Call, emulator: impl Future<Output = Reply>) -> Reply {
    let Some(request) = Request::new(call) else {
        return emulator.await;
    };
    if !request.operation.is_read() {
        note_names(&call.params, &mut store.sent);
    }
    let is_excepted = corrections::find(
        Section::NotEmulated,
        request.service(),
        request.operation.name(),
    )
    .is_some();
    if is_excepted || store.owns(&request) {
        return serve(store, &request);
    }
    let reply = emulator.await;
    match (&reply, reply.output()) {
        (Reply::Unsupported(reason), _) => {
            tracing::debug!(
                call = call.operation.call(),
                failure = reason.split(':').next(),
                "serving a call from its model"
            );
            serve(store, &request)
        }
        (_, Some(output)) => follow(store, &request, output.clone()).unwrap_or(reply),
        // moto keeps the tags of only some kinds of object, and says of the others that they do not exist.
        (_, None)
            if request.is_about_tags()
                && reply.error().is_some_and(|it| {
                    request.operation.is_read()
                        || is_not_found(it)
                        || it.code.contains("InvalidResource")
                })
                && store.is_sure_of(&request) =>
        {
            serve(store, &request)
        }
        (_, None) => match reply
            .error()
            .and_then(|error| undeclared_absence(store, &request, error))
        {
            Some(rule) => reply.audited([Flaw::guessed(rule)]),
            None => reply,
        },
    }
}

pub(super) fn serve(store: &mut Store, request: &Request<'_>) -> Reply {
    let (handled, assumed) = match request.meaning.verb {
        Verb::Read => (store.read(request), None),
        Verb::ListTags => (store.list_tags(request), None),
        _ => {
            let mut write = Write {
                store,
                request,
                emulated: None,
                assumed: None,
            };
            (write.run(), write.assumed)
        }
    };
    let assumed = assumed.or_else(|| guess_at_absence(store, request, &handled));
    let mended = |mut output| {
        Mender {
            request,
            sent: &store.sent,
            is_emulated: false,
        }
        .mend(request.output(), &mut output);
        output
    };
    into_reply(request.call, handled.map(mended))
        .marked(Modelled::Served)
        .audited(assumed.map(Flaw::guessed))
}

/// A provider acts on just how it is told that an object is missing, and a model does not always say how that is.
fn guess_at_absence(store: &Store, request: &Request<'_>, handled: &Handled) -> Option<String> {
    let (name, has_own_error) = (request.operation.name(), request.own_not_found().is_some());
    match (handled, request.not_found()) {
        (Err(Failure::Refused(error)), Failure::Refused(missing))
            if *error == missing && !has_own_error =>
        {
            Some(format!(
                "{name} answers {} for a missing object",
                error.code
            ))
        }
        (Ok(_), _)
            if request.meaning.verb == Verb::Read
                && request.names_own()
                && store.has_deleted(request) =>
        {
            Some(format!("{name} gives no error for a missing object"))
        }
        _ => None,
    }
}

/// The emulator may say that an object is missing with another code than the one that the model has for that.
fn undeclared_absence(store: &Store, request: &Request<'_>, error: &ApiError) -> Option<String> {
    let (operation, own) = (request.operation, request.own_not_found()?);
    let is_declared = own.code == error.code
        || operation
            .error_names()
            .any(|name| name.starts_with(&error.code));
    let is_gone = matches!(request.meaning.verb, Verb::Read | Verb::Delete)
        && request.names_own()
        && store.has_deleted(request);
    (if is_not_found(error) {
        operation.speaks_json() && !is_declared
    } else {
        is_gone && own.code != error.code
    })
    .then(|| {
        format!(
            "{} answers {} for a missing object",
            operation.name(),
            error.code
        )
    })
}

/// Follows a call that the emulator has answered, and gives a better answer if there is one.
fn follow(store: &mut Store, request: &Request<'_>, mut output: Value) -> Option<Reply> {
    let before = output.clone();
    Mender {
        request,
        sent: &store.sent,
        is_emulated: true,
    }
    .mend(request.output(), &mut output);
    if request.operation.is_read() {
        complete(store, request, &mut output);
    } else {
        // The emulator has the last word, so what the store would have refused is of no account.
        let _ = Write {
            store,
            request,
            emulated: Some(&output),
            assumed: None,
        }
        .run();
    }
    let is_completed = output != before;
    // moto writes some of JSON's numbers and times as text, which SDKs refuse. Decoding has put that right.
    let is_rewritten = request.operation.speaks_json()
        && request
            .output()
            .payload()
            .is_none_or(|(_, payload)| !payload.is_raw());
    let reply = (is_completed || is_rewritten)
        .then(|| Reply::success(request.call, output))
        .filter(|it| it.output().is_some())?;
    Some(if is_completed {
        reply.marked(Modelled::Completed)
    } else {
        reply
    })
}
