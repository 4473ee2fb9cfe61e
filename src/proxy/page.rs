//! The `page` fault: a list comes as an empty page with a token, and then as the page that the cloud gave.

use std::sync::Arc;

use serde_json::{Value, json};

use super::traffic::CapturedCall;
use crate::api::{Call, Reply};

const TOKEN: &str = "c3RhY2txdWFrZS1zZWNvbmQtcGFnZQ";

/// Builds an empty page, with a token for the next page, to give in place of the `real` first page. Returns `None` if
/// the call is not for the first page of a list, or if that page has no results to hold back.
pub(super) fn empty(call: &Call, real: &Value) -> Option<Value> {
    let paging = call.operation.paging()?;
    let is_first_page = call.params[&paging.request_token].is_null();
    if !is_first_page {
        return None;
    }
    let mut page = real.clone();
    for name in paging.results.iter().filter(|name| real[name].is_array()) {
        page[name] = json!([]);
    }
    if page == *real {
        return None;
    }
    page[&paging.answer_token] = TOKEN.into();
    if let Some(flag) = &paging.more {
        page[flag] = true.into();
    }
    Some(page)
}

/// Whether a call carries the token of an empty page.
pub(super) fn asks_for_rest(call: &Call) -> bool {
    call.params
        .as_object()
        .is_some_and(|params| params.values().any(|value| value == TOKEN))
}

/// Finds the real first page, for a call that carries the token of an empty page. That page is the cloud's reply to the
/// latest `earlier` call with the same operation and the same parameters apart from the token. Returns `None` if there
/// is no such call, or if the cloud never saw it.
pub(super) fn held_back(call: &Call, earlier: &[Arc<CapturedCall>]) -> Option<Reply> {
    let mut first_params = call.params.as_object()?.clone();
    first_params.retain(|_, value| value != TOKEN);
    let first_request = earlier.iter().rfind(|other| {
        other.call.operation.call() == call.operation.call()
            && other.call.params.as_object() == Some(&first_params)
    })?;
    first_request.reply.clone()
}
