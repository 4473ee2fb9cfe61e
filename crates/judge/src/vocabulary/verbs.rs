//! What an operation does, going by the first word of its name.

use serde::{Deserialize, Serialize};

const CREATING_VERBS: [&str; 10] = [
    "Allocate",
    "Associate",
    "Authorize",
    "Copy",
    "Create",
    "Import",
    "Put",
    "Register",
    "Request",
    "Run",
];
const DELETING_VERBS: [&str; 5] = ["Delete", "Deregister", "Release", "Schedule", "Terminate"];
const DETACHING_VERBS: [&str; 5] = ["Detach", "Disassociate", "Remove", "Revoke", "Unsubscribe"];

/// What a call does to its object.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    #[default]
    Read,
    Create,
    Write,
    Delete,
}

impl Role {
    /// The role of an operation that is known to change the cloud.
    pub fn of_write(operation: &str) -> Self {
        let (verb, _) = verb_and_noun(operation);
        if CREATING_VERBS.contains(&verb) {
            Self::Create
        } else if DELETING_VERBS.contains(&verb) || DETACHING_VERBS.contains(&verb) {
            Self::Delete
        } else {
            Self::Write
        }
    }
}

/// `CreateRole` for `iam:CreateRole`.
pub fn operation_name(call: &str) -> &str {
    call.rsplit(':').next().unwrap_or(call)
}

/// Splits `CreateRouteTable` into `Create` and `RouteTable`.
///
/// An HTTP method is given as the verb that AWS has for the same, and its noun is the path without the parameters that
/// end it. So `DELETE /roles/{name}` is split into `Delete` and `/roles`.
pub fn verb_and_noun(operation: &str) -> (&str, &str) {
    if let Some((method, path)) = operation.split_once(' ') {
        return (verb_of_method(method), without_last_parameters(path));
    }
    let second_word = operation
        .char_indices()
        .skip(1)
        .find(|(_, letter)| letter.is_uppercase());
    operation.split_at(second_word.map_or(operation.len(), |(index, _)| index))
}

fn verb_of_method(method: &str) -> &'static str {
    match method {
        "LIST" => "List",
        "POST" => "Create",
        "PUT" => "Put",
        "PATCH" => "Update",
        "DELETE" => "Delete",
        _ => "Get",
    }
}

fn without_last_parameters(mut path: &str) -> &str {
    while path.ends_with('}')
        && let Some((above, _)) = path.rsplit_once("/{")
    {
        path = above;
    }
    path
}
