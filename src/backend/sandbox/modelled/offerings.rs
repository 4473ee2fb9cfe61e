//! Serves the lists of what AWS itself offers, such as the versions of a database engine, from `offerings.yaml`.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::fit::fit;
use super::request::Request;
use crate::api::ApiOperation;
use crate::api::aws::Kind;
use crate::backend::json::{items, members};
use crate::support::yaml;

type Item = Map<String, Value>;

/// The whole file, by call.
pub(super) static OFFERINGS: LazyLock<Value> = LazyLock::new(|| {
    yaml::parse("offerings.yaml", include_str!("offerings.yaml"))
        .expect("a valid file")
        .json()
});

/// The response to a call that lists what AWS offers. `None` for any other call.
pub(super) fn list(request: &Request<'_>) -> Option<Value> {
    let offering = OFFERINGS.get(request.operation.call())?;
    let (list_name, list) = request
        .output()
        .fields()
        .find(|(_, field)| field.kind() == Kind::List)?;
    let mut listed = Vec::new();
    for row in items(&offering["rows"]) {
        let mut item = Item::new();
        for part in [&offering["common"], row] {
            item.extend(members(part).map(|(name, value)| (name.clone(), value.clone())));
        }
        if !is_asked_for(&item, &offering["each"], &request.call.params) {
            continue;
        }
        for variant in variants(item, &offering["each"], &request.call.params) {
            listed.extend(fit(list.item(), &variant.into()));
        }
    }
    Some(Map::from_iter([(list_name.to_owned(), listed.into())]).into())
}

/// Whether an item agrees with each parameter that has the name of one of its members, other than those of `each`. A flag that is off asks for
/// nothing, and a version such as `8.0` asks for all that start with it.
fn is_asked_for(item: &Item, each: &Value, params: &Value) -> bool {
    for (name, wanted) in members(params).filter(|(name, _)| each.get(name).is_none()) {
        let Some(held) = item.get(name) else {
            continue;
        };
        let is_its_start = match (held.as_str(), wanted.as_str()) {
            (Some(held), Some(wanted)) => held.starts_with(&format!("{wanted}.")),
            _ => false,
        };
        if held != wanted && *wanted != false && !is_its_start {
            return false;
        }
    }
    true
}

/// One copy of an item for each combination of the values in `each`. A parameter of the same name is taken to be
/// offered, and is then that member's only value.
fn variants(item: Item, each: &Value, params: &Value) -> Vec<Item> {
    let mut variants = vec![item];
    for (name, values) in members(each) {
        let values: Vec<_> = match params.get(name) {
            Some(asked) => vec![asked],
            None => items(values).collect(),
        };
        if values.is_empty() {
            continue;
        }
        let mut combined = Vec::new();
        for variant in &variants {
            for &value in &values {
                let mut copy = variant.clone();
                copy.insert(name.clone(), value.clone());
                combined.push(copy);
            }
        }
        variants = combined;
    }
    variants
}
