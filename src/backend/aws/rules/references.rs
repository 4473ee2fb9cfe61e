//! The parameters of a call that stand for objects.
//!
//! A *handle* is a name, an id, an ARN or a URL. A *stem* is a noun in lower case and singular. A parameter's *word* is
//! the stem of its name without the handle's ending, such as `role` for `RoleName`. A *kind* is the stem of an
//! operation's noun. A *remover* is an operation that deletes or detaches, and a parameter's *deleters* are the
//! removers that delete the kind of object which it names. A *part* exists only inside another object, its *container*.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;
use strum::VariantArray;

use super::kinds::{Effect, Remover, effect, is_account, kind_of};
use crate::api::aws::{AwsOperation, Kind, Location, Typed};
use crate::api::{ApiOperation, Call, Direction};
use crate::backend::aws::values::one_or_many;
use crate::catalog::is_revision;
use crate::support::{pattern, squashed};
use crate::vocabulary::stem;

/// The endings of the members that hold a handle, which is a name, an id, an ARN or a URL.
const ENDINGS: [&str; 12] = [
    "nameorarn",
    "nameorid",
    "identifiers",
    "identifier",
    "names",
    "name",
    "arnlist",
    "arns",
    "arn",
    "ids",
    "id",
    "url",
];
/// The kinds of object that other services refer to by name, as many services do with a role or a bucket.
const SHARED: [&str; 16] = [
    "bucket",
    "certificate",
    "cluster",
    "database",
    "function",
    "group",
    "instance",
    "instanceprofile",
    "loadbalancer",
    "queue",
    "repository",
    "role",
    "stream",
    "table",
    "topic",
    "vault",
];

/// Matches an id in EC2's manner, or a UUID.
static ISSUED_ID: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[a-z-]+-([0-9a-f]{8}|[0-9a-f]{17})$|^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$")
});

/// One value of a call that stands for an object.
pub struct Reference<'a> {
    pub member: &'a str,
    pub text: &'a str,
    /// What the parameter is named for, as a stem: `role` for `RoleName`, and nothing for `Name`.
    pub word: String,
    /// The kinds of the call's own service that the object may be of. With none, it may be any service's.
    pub kinds: Vec<String>,
    /// The value is a name that the caller chooses, and not an id that AWS issues.
    pub is_name: bool,
    pub is_required: bool,
    /// The value means something only inside an object that another of the call's parameters names.
    pub is_scoped: bool,
}

/// Splits a member's name into the stem of its noun and its ending from `ENDINGS`, so that `RoleName` gives `("role",
/// Some("name"))`. The ending is `None` if the name has none of them.
pub(super) fn word_of(member: &str) -> (String, Option<&'static str>) {
    let lower = squashed(member);
    for ending in ENDINGS {
        let Some(word) = lower.strip_suffix(ending) else {
            continue;
        };
        // The ending must be a word of its own, as it is not in `Grid`.
        let spelt_ending = member.get(word.len()..).unwrap_or_default();
        if word.is_empty() || spelt_ending.starts_with(char::is_uppercase) {
            return (stem(word), Some(ending));
        }
    }
    (stem(member), None)
}

/// Finds the parameters of a call that refer to objects. If there are none at the top level, looks inside the
/// structures that the call requires.
pub fn references(call: &Call) -> Vec<Reference<'_>> {
    let Some(operation) = AwsOperation::of(call) else {
        return Vec::new();
    };
    let input = operation.shape(Direction::Input);
    let reader = Reader {
        operation,
        removers: Remover::all(operation),
    };
    let top = reader.within(input, &call.params);
    if !top.is_empty() {
        return top;
    }
    let wrappers = input.fields().filter(|(name, _)| input.requires(name));
    wrappers
        .flat_map(|(name, typed)| reader.within(typed, &call.params[name]))
        .collect()
}

/// Reads the references in the calls of one operation.
struct Reader<'a> {
    operation: &'a AwsOperation,
    removers: Arc<[Remover]>,
}

impl<'a> Reader<'a> {
    /// The references among the members of one structure.
    fn within(&self, shape: Typed<'a>, params: &'a Value) -> Vec<Reference<'a>> {
        let mut all = Vec::new();
        for (member, typed) in shape.fields() {
            if !may_hold_handle(member, typed) {
                continue;
            }
            for value in one_or_many(&params[member]) {
                if let Some(text) = value.as_str()
                    && !text.is_empty()
                {
                    all.extend(self.reference(member, text, shape.requires(member), params));
                }
            }
        }
        all
    }

    /// Interprets one value of a parameter as a reference to an object. `None` if the value names no object. `params`
    /// is the structure that holds the parameter.
    fn reference(
        &self,
        member: &'a str,
        text: &'a str,
        is_required: bool,
        params: &Value,
    ) -> Option<Reference<'a>> {
        let (word, ending) = word_of(member);
        let is_handle = ending.is_some();
        let takes_name = ending
            .is_some_and(|ending| ending.starts_with("name") || ending.starts_with("identifier"));
        let is_issued = is_issued_by_aws(text, takes_name);
        let mut deleters = self.deleters_of(member);

        // A policy or a script names no object, unless a delete takes that same parameter.
        let is_document = !is_handle
            && text.contains(['{', '\n'])
            && !deleters.iter().any(|deleter| deleter.takes(member));
        if is_document {
            return None;
        }
        let is_part =
            deleters.is_empty() && !text.starts_with("arn:") && self.names_part(member, &word);
        let is_object = !deleters.is_empty()
            || (is_issued && (is_handle || is_required))
            || word == "resource"
            || is_of_shared_kind(&word, is_handle, is_required);
        // This operation as a deleter, for use below if the parameter has no other.
        let this_operation = Remover {
            kind: kind_of(self.operation),
            deletes: true,
            operation: self.operation.clone(),
        };
        if !is_object {
            // Whatever a delete requires is taken to name the object that it deletes.
            if !is_required || effect(self.operation) != Effect::Deletes {
                return None;
            }
            deleters = vec![&this_operation];
        }

        // An ARN or one of EC2's ids means the same everywhere. A UUID may be that of something inside an object.
        let is_uuid = text.len() == 36 && text.starts_with(|first: char| first.is_ascii_hexdigit());
        let is_global_id = is_issued && !is_uuid;
        let has_container = !is_global_id
            && !deleters.is_empty()
            && deleters
                .iter()
                .all(|deleter| self.gives_container(deleter, &word, params));
        Some(Reference {
            member,
            text,
            is_name: !is_issued && (takes_name || !is_handle),
            is_required,
            is_scoped: is_part || has_container,
            kinds: deleters
                .iter()
                .map(|deleter| deleter.kind.clone())
                .collect(),
            word,
        })
    }

    /// Whether `params` also names the object that contains the deleter's object, as a role contains its inline policy.
    /// The container is any object of another kind that the deleter requires. `word` is the stem of the parameter that
    /// names the inner object.
    fn gives_container(&self, deleter: &Remover, word: &str, params: &Value) -> bool {
        for other in deleter.required() {
            let (other_word, _) = word_of(other);
            if params[other].is_null() || other_word == word {
                continue;
            }
            let other_deleters = self.deleters_of(other);
            if other_deleters
                .iter()
                .any(|outer| outer.kind != deleter.kind)
            {
                return true;
            }
        }
        false
    }

    /// Whether a parameter, for which the service has no delete, names something inside an object that the call must
    /// also name. Such a value may look like any id, as the id of a version or the key of an S3 object does.
    fn names_part(&self, member: &str, word: &str) -> bool {
        let input = self.operation.shape(Direction::Input);
        if !input
            .fields()
            .any(|(other, _)| self.is_container_of(other, member))
        {
            return false;
        }
        if word.ends_with("version") || word.ends_with("revision") {
            return true;
        }
        // A parameter of the URL's path whose name is no handle, such as S3's `Key`, lies under the container.
        let is_in_path = input
            .field(member)
            .is_some_and(|field| field.member.location == Some(Location::Uri));
        let (_, ending) = word_of(member);
        if is_in_path && ending.is_none() {
            return true;
        }
        !word.is_empty()
            && self
                .removers
                .iter()
                .any(|remover| self.ends_part(remover, member, word))
    }

    /// Whether `other` is a second parameter that the call requires, and names an object that can be deleted.
    fn is_container_of(&self, other: &str, member: &str) -> bool {
        other != member
            && self.operation.shape(Direction::Input).requires(other)
            && !self.deleters_of(other).is_empty()
    }

    /// Whether `remover` destroys the thing that `member` names, and requires a container that this call also requires.
    /// If so, that thing is a part of the container.
    fn ends_part(&self, remover: &Remover, member: &str, word: &str) -> bool {
        // What is detached or disassociated lives on, and so is an object in its own right.
        let (verb, _) = remover.operation.verb_and_noun();
        if ["Detach", "Disassociate", "Remove"].contains(&verb) {
            return false;
        }
        remover.kind.ends_with(word)
            && remover.takes(member)
            && remover
                .required()
                .iter()
                .any(|other| self.is_container_of(other, member))
    }

    /// The operations that delete the kind of object which a parameter names. Each [`Reading`] of the name is tried in
    /// turn, and the first that matches any operation decides.
    fn deleters_of(&self, member: &str) -> Vec<&Remover> {
        let (word, ending) = word_of(member);
        let parameter = Parameter {
            member,
            word: &word,
            is_handle: ending.is_some(),
            call_kind: &kind_of(self.operation),
        };
        for &reading in Reading::VARIANTS {
            let mut deleters = Vec::from_iter(self.removers.iter());
            deleters.retain(|remover| remover.deletes && parameter.fits(remover, reading));
            if !deleters.is_empty() {
                return deleters;
            }
        }
        Vec::new()
    }
}

/// The ways in which the name of a parameter may show the kind of its object, the likeliest first.
#[derive(Clone, Copy, VariantArray)]
enum Reading {
    /// `PolicyName` is the name of a `RolePolicy` in a call about one.
    EndOfCallKind,
    /// `PolicyName` is the name of a `Policy`.
    WholeKind,
    /// `GroupId` is the id of a `SecurityGroup` in a call about a `SecurityGroupIngress`.
    EndOfKindWithinCallKind,
    /// `GroupId` is the id of any kind of group whose delete takes that parameter.
    EndOfKind,
    /// `SourceVolumeId` is the id of a `Volume`.
    QualifiedKind,
    /// The parameter is all that a delete requires, whatever the delete is named for.
    SoleRequirement,
    /// `KeyName` is the name of a `KeyPair` in a call about one.
    StartOfCallKind,
}

/// The words in the names of a parameter and its call, from which the kind of the parameter's object is guessed.
struct Parameter<'a> {
    member: &'a str,
    word: &'a str,
    is_handle: bool,
    /// The kind of object that the call is named for.
    call_kind: &'a str,
}

impl Parameter<'_> {
    /// Whether the parameter names the object of a delete, when it is read in this way.
    fn fits(&self, delete: &Remover, reading: Reading) -> bool {
        let Self {
            member,
            word,
            is_handle,
            call_kind,
        } = *self;
        let kind = delete.kind.as_str();
        match reading {
            Reading::EndOfCallKind => {
                kind == call_kind
                    && kind.ends_with(word)
                    && (word.is_empty() || delete.takes(member))
            }
            Reading::WholeKind => kind == word && !word.is_empty(),
            Reading::EndOfKindWithinCallKind => {
                call_kind.contains(kind) && kind.ends_with(word) && delete.takes(member)
            }
            Reading::EndOfKind => kind.ends_with(word) && !word.is_empty() && delete.takes(member),
            Reading::QualifiedKind => is_handle && word.ends_with(kind) && !kind.is_empty(),
            Reading::SoleRequirement => {
                word != "resource"
                    && !word.is_empty()
                    && delete.operation.requires(member)
                    && delete.required() == [member]
            }
            Reading::StartOfCallKind => {
                is_handle && kind == call_kind && kind.starts_with(word) && delete.takes(member)
            }
        }
    }
}

/// Whether a member's name and shape let it stand for an object.
fn may_hold_handle(member: &str, typed: Typed<'_>) -> bool {
    let is_choice = !typed.shape.choices.is_empty() || !typed.item().shape.choices.is_empty();
    let is_text = typed.kind() == Kind::String || typed.item().kind() == Kind::String;
    is_text
        && !is_choice
        && !is_account(member)
        && !is_revision(member)
        && !typed.member.idempotency_token
}

/// Whether AWS, and not the caller, chose a text. `takes_name` says that its parameter is meant for a name.
fn is_issued_by_aws(text: &str, takes_name: bool) -> bool {
    if text.starts_with("arn:") {
        return true;
    }
    // A case's own prefix looks like one of EC2's ids.
    ISSUED_ID.is_match(text) && !text.starts_with("sq-") && !takes_name
}

/// Whether a parameter names an object of a kind that other services than its own take by name.
fn is_of_shared_kind(word: &str, is_handle: bool, is_required: bool) -> bool {
    if is_handle {
        SHARED.iter().any(|kind| word.ends_with(kind))
    } else {
        is_required && SHARED.contains(&word)
    }
}
