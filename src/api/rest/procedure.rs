//! APIs that send every call to one path, and say in the body what is wanted: GraphQL and JSON-RPC.
//!
//! A call's *procedure* is what its name has after a `#`: `query.NAME` or `mutation.NAME` for GraphQL, and the method for
//! JSON-RPC. The procedures of a batch are joined by `+`.

use graphql_parser::query::{Definition, OperationDefinition, Selection, SelectionSet};
use itertools::Itertools;
use serde_json::Value;

const GRAPHQL_MEMBERS: [&str; 4] = ["query", "variables", "operationName", "extensions"];

/// The procedure of a request with this body. `None` if the request is neither GraphQL nor JSON-RPC.
pub fn of(body: &Value) -> Option<String> {
    let requests = match body {
        Value::Array(batch) => batch.as_slice(),
        single => std::slice::from_ref(single),
    };
    let mut names = Vec::new();
    for request in requests {
        names.push(json_rpc_method(request).or_else(|| graphql_operation(request))?);
    }
    Some(names.iter().unique().join("+")).filter(|name| !name.is_empty())
}

fn json_rpc_method(request: &Value) -> Option<String> {
    request.get("jsonrpc")?;
    let method = request["method"].as_str()?;
    // Other characters have a meaning of their own in a call's name or in a glob.
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-/".contains(letter);
    Some(method.replace(|letter| !is_plain(letter), "_"))
}

/// The kind and the name of the operation that a GraphQL request runs. An operation with no name goes by its first field.
fn graphql_operation(request: &Value) -> Option<String> {
    // An object of an ordinary API may have a member `query` too, but not that alone.
    let mut members = request.as_object()?.keys();
    if !members.all(|member| GRAPHQL_MEMBERS.contains(&member.as_str())) {
        return None;
    }
    let document = graphql_parser::parse_query::<&str>(request["query"].as_str()?).ok()?;
    let chosen = request["operationName"]
        .as_str()
        .filter(|name| !name.is_empty());
    for definition in &document.definitions {
        let Definition::Operation(operation) = definition else {
            continue;
        };
        let (kind, name, selections) = match operation {
            OperationDefinition::SelectionSet(selections) => ("query", None, selections),
            OperationDefinition::Query(query) => ("query", query.name, &query.selection_set),
            OperationDefinition::Mutation(mutation) => {
                ("mutation", mutation.name, &mutation.selection_set)
            }
            OperationDefinition::Subscription(subscription) => (
                "subscription",
                subscription.name,
                &subscription.selection_set,
            ),
        };
        if chosen.is_none() || chosen == name {
            return Some(format!("{kind}.{}", name.or(first_field(selections))?));
        }
    }
    None
}

fn first_field<'a>(selections: &SelectionSet<'a, &'a str>) -> Option<&'a str> {
    selections
        .items
        .iter()
        .find_map(|selection| match selection {
            Selection::Field(field) => Some(field.name),
            Selection::FragmentSpread(spread) => Some(spread.fragment_name),
            Selection::InlineFragment(fragment) => first_field(&fragment.selection_set),
        })
}

/// Takes the `id` out of a JSON-RPC request's body. It only pairs the request with its response, and differs between
/// calls that ask for the same.
pub fn remove_id(body: &mut Value) {
    if let Some(members) = body.as_object_mut()
        && members.contains_key("jsonrpc")
    {
        members.shift_remove("id");
    }
}

/// The body to send for a procedure's parameters. A JSON-RPC request with no `id` would get no response.
pub fn with_id(body: &Value) -> Value {
    let mut body = body.clone();
    if let Some(members) = body.as_object_mut()
        && members.contains_key("jsonrpc")
    {
        members.entry("id").or_insert(1.into());
    }
    body
}

/// The error that a response reports in its body, whatever its status. A GraphQL response that has data too is a success.
pub fn error_in(response: &Value) -> Option<&Value> {
    if response["error"].is_object() {
        return Some(&response["error"]);
    }
    let mut fields = response["data"].as_object().into_iter().flatten();
    if fields.any(|(_, value)| !value.is_null()) {
        return None;
    }
    response["errors"].get(0)
}
