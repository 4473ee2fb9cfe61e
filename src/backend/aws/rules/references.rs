//! The parameters of a call that stand for objects.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use super::kinds::{Effect, Remover, effect, is_account, kind_of};
use crate::api::aws::{AwsOperation, Kind, Location, Typed};
use crate::api::{ApiOperation, Call, Direction};
use crate::catalog::is_revision;
use crate::support::{pattern, squashed};
use crate::vocabulary::stem;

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
/// The kinds of object that other services than their own take by name.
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

/// An ARN, an id in EC2's manner, or a UUID.
static ISSUED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^arn:|^[a-z-]+-([0-9a-f]{8}|[0-9a-f]{17})$|^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$",
    )
});

pub struct Reference<'a> {
    pub member: &'a str,
    pub text: &'a str,
    /// What the parameter is named for, as a stem: `role` for `RoleName`, and nothing for `Name`.
    pub word: String,
    /// The kinds of the call's own service that it may be of. With none, it may be any service's.
    pub kinds: Vec<String>,
    /// The caller chooses such a value. AWS issues any other.
    pub is_name: bool,
    pub is_required: bool,
    /// It means something only inside an object that another of the call's parameters names.
    pub is_scoped: bool,
}

/// What a member is named for, and its ending if it is named as a handle is.
pub(super) fn word_of(member: &str) -> (String, Option<&'static str>) {
    let lower = squashed(member);
    let starts_word = |word: &&str| {
        word.is_empty()
            || member
                .get(word.len()..)
                .is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    let split = ENDINGS
        .into_iter()
        .find_map(|ending| Some((lower.strip_suffix(ending).filter(starts_word)?, ending)));
    split.map_or_else(
        || (stem(member), None),
        |(word, ending)| (stem(word), Some(ending)),
    )
}

/// The references at the top of the parameters. If there are none, those in the structures that the call requires.
pub fn references(call: &Call) -> Vec<Reference<'_>> {
    let Some(operation) = AwsOperation::of(call) else {
        return Vec::new();
    };
    let (input, reader) = (
        operation.shape(Direction::Input),
        Reader {
            operation,
            removers: Remover::all(operation),
        },
    );
    let top = reader.within(input, &call.params);
    if !top.is_empty() {
        return top;
    }
    let wrappers = input.fields().filter(|(name, _)| input.requires(name));
    wrappers
        .flat_map(|(name, typed)| reader.within(typed, &call.params[name]))
        .collect()
}

struct Reader<'a> {
    operation: &'a AwsOperation,
    removers: Arc<[Remover]>,
}

impl<'a> Reader<'a> {
    fn within(&self, shape: Typed<'a>, params: &'a Value) -> Vec<Reference<'a>> {
        let mut all = Vec::new();
        for (member, typed) in shape.fields() {
            let is_choice =
                !typed.shape.choices.is_empty() || !typed.item().shape.choices.is_empty();
            let is_text = typed.kind() == Kind::String || typed.item().kind() == Kind::String;
            if !is_text
                || is_choice
                || is_account(member)
                || is_revision(member)
                || typed.member.idempotency_token
            {
                continue;
            }
            let values = params[member]
                .as_array()
                .map_or(std::slice::from_ref(&params[member]), Vec::as_slice);
            let texts = values
                .iter()
                .filter_map(Value::as_str)
                .filter(|text| !text.is_empty());
            all.extend(
                texts.filter_map(|text| {
                    self.reference(member, text, shape.requires(member), params)
                }),
            );
        }
        all
    }

    fn reference(
        &self,
        member: &'a str,
        text: &'a str,
        is_required: bool,
        params: &Value,
    ) -> Option<Reference<'a>> {
        let (word, ending) = word_of(member);
        let is_named =
            ending.is_some_and(|it| it.starts_with("name") || it.starts_with("identifier"));
        // A case's own prefix looks like one of EC2's ids.
        let is_issued = ISSUED.is_match(text)
            && (text.starts_with("arn:") || !text.starts_with("sq-") && !is_named);
        let deleters = self.deleters_of(member, &word, ending.is_some());
        let is_document = ending.is_none()
            && text.contains(['{', '\n'])
            && !deleters.iter().any(|it| it.takes(member));
        let is_subject = is_required && effect(self.operation) == Effect::Deletes;
        let is_shared = SHARED.iter().any(|kind| {
            if ending.is_some() {
                word.ends_with(kind)
            } else {
                is_required && word == *kind
            }
        });
        let is_object = !deleters.is_empty()
            || is_issued && (ending.is_some() || is_required)
            || word == "resource"
            || is_shared;
        if is_document || !is_object && !is_subject {
            return None;
        }
        let is_part =
            deleters.is_empty() && !text.starts_with("arn:") && self.names_part(member, &word);
        let own = [Remover {
            kind: kind_of(self.operation),
            deletes: true,
            operation: self.operation.clone(),
        }];
        let deleters = if is_object {
            deleters
        } else {
            own.iter().collect()
        };
        let has_scope = |deleter: &&Remover| {
            let is_scope = |other: &str| {
                let (outer, is_handle) = word_of(other);
                !params[other].is_null()
                    && outer != word
                    && self
                        .deleters_of(other, &outer, is_handle.is_some())
                        .iter()
                        .any(|it| it.kind != deleter.kind)
            };
            deleter.required().into_iter().any(is_scope)
        };
        let is_global_id =
            is_issued && !text.starts_with(|c: char| c.is_ascii_hexdigit() && text.len() == 36);
        Some(Reference {
            member,
            text,
            is_name: !is_issued && (is_named || ending.is_none()),
            is_required,
            is_scoped: is_part
                || !is_global_id && !deleters.is_empty() && deleters.iter().all(has_scope),
            kinds: deleters.iter().map(|it| it.kind.clone()).collect(),
            word,
        })
    }

    /// Whether a parameter, for which the service has no delete, names something inside an object that the call must
    /// also name. Such a value may look like any id, as the id of a version or the key of an S3 object does.
    fn names_part(&self, member: &str, word: &str) -> bool {
        let input = self.operation.shape(Direction::Input);
        let is_container = |other: &str| {
            let (outer, ending) = word_of(other);
            other != member
                && input.requires(other)
                && !self.deleters_of(other, &outer, ending.is_some()).is_empty()
        };
        if !input.fields().any(|(other, _)| is_container(other)) {
            return false;
        }
        let is_in_path = input
            .field(member)
            .is_some_and(|field| field.member.location == Some(Location::Uri));
        let is_key = is_in_path && word_of(member).1.is_none();
        // What is detached or disassociated lives on, and so is an object in its own right.
        let ends_part = |remover: &Remover| {
            let parts_ways =
                ["Detach", "Disassociate", "Remove"].contains(&remover.operation.verb_and_noun().0);
            !parts_ways
                && remover.kind.ends_with(word)
                && remover.takes(member)
                && remover.required().into_iter().any(is_container)
        };
        word.ends_with("version")
            || word.ends_with("revision")
            || is_key
            || !word.is_empty() && self.removers.iter().any(ends_part)
    }

    /// The operations that delete what a parameter names, by the first of these readings that fits any.
    fn deleters_of(&self, member: &str, word: &str, is_handle: bool) -> Vec<&Remover> {
        let own = kind_of(self.operation);
        let readings: [&dyn Fn(&Remover) -> bool; 7] = [
            // `PolicyName` is the name of a `RolePolicy` in a call about one, and of a `Policy` otherwise.
            &|it| it.kind == own && own.ends_with(word) && (it.takes(member) || word.is_empty()),
            &|it| it.kind == word && !word.is_empty(),
            &|it| own.contains(&it.kind) && it.kind.ends_with(word) && it.takes(member),
            &|it| it.kind.ends_with(word) && !word.is_empty() && it.takes(member),
            &|it| is_handle && word.ends_with(&it.kind) && !it.kind.is_empty(),
            &|it| {
                word != "resource"
                    && !word.is_empty()
                    && it.operation.requires(member)
                    && it.required() == [member]
            },
            // `KeyName` is the name of a `KeyPair`.
            &|it| is_handle && it.kind == own && own.starts_with(word) && it.takes(member),
        ];
        let mut fits = readings.iter().map(|fits| {
            self.removers
                .iter()
                .filter(|it| it.deletes && fits(it))
                .collect::<Vec<_>>()
        });
        fits.find(|found| !found.is_empty()).unwrap_or_default()
    }
}
