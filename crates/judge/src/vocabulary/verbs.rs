//! What an operation does, going by the first word of its name.

use serde::{Deserialize, Serialize};

use crate::support::kebab;

const READING_VERBS: [&str; 12] = [
    "Count", "Describe", "Exists", "Fetch", "Find", "Get", "Info", "List", "Query", "Read",
    "Search", "Version",
];

/// The kinds of verb that the names of writes start with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Makes an object.
    Make,
    /// Makes a link or a registration, which is an object with a key of its own.
    Register,
    /// Adds an item to a collection of another object.
    Add,
    /// Hands something to a service, which may or may not keep it.
    Submit,
    /// Creates something, or replaces the whole of it.
    Put,
    /// Gives a setting a value.
    Set,
    /// Changes some members of an object that exists.
    Update,
    /// Changes an object, or agrees to something that another account has offered.
    Configure,
    /// Acts on an object without being told its new members, as a reboot does.
    Operate,
    Reset,
    Start,
    Stop,
    Delete,
    /// Takes an item or a link away, and leaves the objects that it joined.
    Detach,
    /// Ends something that is under way.
    Cancel,
    Unknown,
}

impl Verb {
    /// The kind of an operation's first word.
    pub fn of(word: &str) -> Self {
        match word {
            "Allocate" | "Clone" | "Copy" | "Create" | "Import" | "Insert" | "Provision"
            | "Request" | "Run" | "Subscribe" => Self::Make,
            "Associate" | "Authorize" | "Register" => Self::Register,
            "Add" | "Attach" | "Grant" => Self::Add,
            "Assign" | "Define" | "Publish" | "Send" | "Upload" => Self::Submit,
            "Put" => Self::Put,
            "Set" | "Upsert" => Self::Set,
            "Change" | "Modify" | "Replace" | "Update" => Self::Update,
            "Accept" | "Configure" | "Edit" => Self::Configure,
            "Complete" | "Decrease" | "Increase" | "Invoke" | "Label" | "Monitor" | "Purge"
            | "Reboot" | "Rotate" | "Suspend" | "Tag" | "Unmonitor" | "Untag" => Self::Operate,
            "Reset" => Self::Reset,
            "Activate" | "Enable" | "Resume" | "Start" => Self::Start,
            "Deactivate" | "Disable" | "Pause" | "Stop" => Self::Stop,
            "Delete" | "Deprecate" | "Deregister" | "Destroy" | "Release" | "Terminate"
            | "Unsubscribe" => Self::Delete,
            "Detach" | "Disassociate" | "Remove" | "Revoke" | "Unassign" | "Unregister" => {
                Self::Detach
            }
            "Abort" | "Cancel" | "Retire" => Self::Cancel,
            _ => Self::Unknown,
        }
    }

    /// The kind of the verb that an operation's name starts with. `ScheduleKeyDeletion` is a delete.
    pub fn of_operation(operation: &str) -> Self {
        match verb_and_noun(operation) {
            ("Schedule", noun) if noun.ends_with("Deletion") => Self::Delete,
            (word, _) => Self::of(word),
        }
    }
}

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
        match Verb::of_operation(operation) {
            Verb::Make | Verb::Register | Verb::Put => Self::Create,
            Verb::Delete | Verb::Detach => Self::Delete,
            _ => Self::Write,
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
/// end it. So `DELETE /roles/{name}` is split into `Delete` and `/roles`. A GraphQL or JSON-RPC call has its own name after a
/// `#`, and that name gives both. A dotted name has its verb last, so `topics.create` is split into `Create` and `topics`,
/// and `topics.getIamPolicy` into `Get` and `IamPolicy`.
pub fn verb_and_noun(operation: &str) -> (&str, &str) {
    if let Some((_, procedure)) = operation.split_once('#') {
        return (verb_of_procedure(procedure), procedure);
    }
    if let Some((method, path)) = operation.split_once(' ') {
        return (verb_of_method(method), without_last_parameters(path));
    }
    if let Some((collection, method)) = operation.rsplit_once('.') {
        let noun = method
            .find(char::is_uppercase)
            .map_or(collection, |start| &method[start..]);
        return (verb_of_procedure(method), noun);
    }
    let second_word = operation
        .char_indices()
        .skip(1)
        .find(|(_, letter)| letter.is_uppercase());
    operation.split_at(second_word.map_or(operation.len(), |(index, _)| index))
}

/// Whether a GraphQL or JSON-RPC call only reads, by a name such as `query.user` or `host.get`. GraphQL says so itself.
/// A JSON-RPC method reads if its name has a verb that reads, and none that writes.
pub fn only_reads(procedure: &str) -> bool {
    procedure.split('+').all(|one| match one.split_once('.') {
        Some(("query" | "subscription", _)) => true,
        Some(("mutation", _)) => false,
        _ => {
            let words = capitalised_words(one);
            let reads = words.iter().any(|word| READING_VERBS.contains(&&**word));
            reads && words.iter().all(|word| Verb::of(word) == Verb::Unknown)
        }
    })
}

/// The verb that AWS's operations use for what a GraphQL or JSON-RPC call does.
fn verb_of_procedure(procedure: &str) -> &'static str {
    if only_reads(procedure) {
        return "Get";
    }
    for word in capitalised_words(procedure) {
        match Verb::of(&word) {
            Verb::Make | Verb::Register | Verb::Add => return "Create",
            Verb::Put => return "Put",
            Verb::Delete | Verb::Detach => return "Delete",
            _ => {}
        }
    }
    "Update"
}

/// The words of a name in any style, as `Host` and `Get` for `host.get`, `host_get` or `hostGet`.
fn capitalised_words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in kebab(name).split(|letter: char| !letter.is_ascii_alphanumeric()) {
        if let Some((first, rest)) = word.split_at_checked(1) {
            words.push(first.to_uppercase() + rest);
        }
    }
    words
}

/// The verb that AWS's operations use for what an HTTP method does.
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

/// Removes the parameters at the end of a path, so that `/roles/{name}` becomes `/roles`.
fn without_last_parameters(mut path: &str) -> &str {
    while path.ends_with('}')
        && let Some((above, _)) = path.rsplit_once("/{")
    {
        path = above;
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_procedure_reads_only_if_all_its_verbs_do() {
        for name in ["query.deleteLog", "host.get", "user_list+getGroup"] {
            assert!(only_reads(name), "{name}");
        }
        for name in [
            "mutation.getToken",
            "get_and_delete",
            "host.frob",
            "host.get+host.create",
        ] {
            assert!(!only_reads(name), "{name}");
        }
    }

    #[test]
    fn a_procedure_has_the_role_of_its_verb_and_not_of_its_method() {
        for (name, role) in [
            ("POST /graphql#mutation.userCreate", Role::Create),
            ("POST /graphql#mutation.DeleteUser", Role::Delete),
            ("POST /rpc#host.update", Role::Write),
        ] {
            assert_eq!(Role::of_write(name), role, "{name}");
        }
    }
}
