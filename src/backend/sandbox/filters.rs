//! Applies the filters of a listing that moto does not know, to the list that moto gives without them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use wildmatch::WildMatch;

use super::link::Link;
use crate::api::{Call, Reply};
use crate::backend::json::items;
use crate::support::{leaves, members, pattern, plain_text};
use crate::vocabulary::stem;

/// The words in which moto says that it lacks a filter.
static UNKNOWN_FILTER: LazyLock<Regex> = LazyLock::new(|| pattern("The filter '([^']+)'"));

/// Returns `reply`, unless it says that moto lacks one of the call's filters. The call is then made again without that
/// filter, which is applied here.
pub(super) async fn apply_unknown(link: &Link, call: &Call, mut reply: Reply) -> Reply {
    let mut known: Vec<_> = items(&call.params["Filters"]).cloned().collect();
    let mut unknown = Vec::new();
    while let Reply::Unsupported(reason) = &reply
        && let Some(found) = UNKNOWN_FILTER.captures(reason)
        && let Some(index) = known.iter().position(|filter| filter["Name"] == found[1])
    {
        unknown.push(known.remove(index));
        let mut params = call.params.clone();
        params["Filters"] = known.clone().into();
        match link.call(&call.operation.call(), call, &params).await {
            Ok(wider) => reply = wider,
            Err(error) => return Reply::Unsupported(format!("{error:#}")),
        }
    }
    if unknown.is_empty() {
        return reply;
    }
    let Some(Value::Object(mut output)) = reply.output().cloned() else {
        return reply;
    };
    for list in output.values_mut().filter_map(Value::as_array_mut) {
        list.retain(|item| unknown.iter().all(|filter| passes(item, filter)));
    }
    Reply::success(call, output.into())
}

/// Whether an item holds one of a filter's values, which may be globs. The filter `attachment.vpc-id` looks at each
/// `VpcId` that is somewhere inside an `Attachment`.
fn passes(item: &Value, filter: &Value) -> bool {
    let name = plain_text(&filter["Name"]);
    let globs: Vec<_> = leaves(&filter["Values"])
        .into_iter()
        .map(WildMatch::new)
        .collect();
    members(item).iter().any(|(path, value)| {
        let spelt: String = path.iter().map(|part| stem(part)).collect();
        name.split('.').all(|part| spelt.contains(&stem(part)))
            && globs.iter().any(|glob| glob.matches(&plain_text(value)))
    })
}
