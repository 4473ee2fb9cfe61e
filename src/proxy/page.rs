//! The `page` fault: a list comes as an empty page with a token, and then as the page that the cloud gave.

use std::sync::Arc;

use serde_json::{Value, json};

use super::traffic::CapturedCall;
use crate::api::{Call, Reply};

const TOKEN: &str = "c3RhY2txdWFrZS1zZWNvbmQtcGFnZQ";

/// The empty page that stands for a real first page. `None` if that has no results to hold back.
pub(super) fn empty(call: &Call, real: &Value) -> Option<Value> {
    let paging = call
        .operation
        .paging()
        .filter(|paging| call.params[&paging.request_token].is_null())?;
    let mut page = real.clone();
    for name in paging.results.iter().filter(|name| real[name].is_array()) {
        page[name] = json!([]);
    }
    (page != *real).then(|| {
        page[&paging.answer_token] = TOKEN.into();
        paging.more.iter().for_each(|flag| page[flag] = true.into());
        page
    })
}

pub(super) fn asks_for_rest(call: &Call) -> bool {
    call.params
        .as_object()
        .is_some_and(|params| params.values().any(|value| value == TOKEN))
}

/// The answer that was held back from the caller who now asks for the rest.
pub(super) fn held_back(call: &Call, earlier: &[Arc<CapturedCall>]) -> Option<Reply> {
    let mut first = call.params.as_object()?.clone();
    first.retain(|_, value| value != TOKEN);
    let is_first = |it: &Call| {
        it.operation.call() == call.operation.call() && it.params.as_object() == Some(&first)
    };
    earlier.iter().rfind(|it| is_first(&it.call))?.reply.clone()
}
