//! What a write would touch, and whether all that it leaves behind goes with what the case has made.

use super::kinds::{Effect, Remover, effect, kind_of};
use super::owned::Owned;
use super::references::{Reference, references};
use crate::api::aws::AwsOperation;
use crate::api::{ApiOperation, Call};

pub struct Reach<'a> {
    /// An object that the case did not make, and that the user has not listed.
    pub foreign: Option<&'a str>,
    /// The names that it gives to a new object.
    pub names: Vec<Reference<'a>>,
    /// The case's own object of which it makes a part. The API can name that part only through this parent.
    pub parent: Option<Reference<'a>>,
    /// It only changes objects that are the case's or listed, or makes parts of them.
    pub is_contained: bool,
}

impl<'a> Reach<'a> {
    /// `undone_by` is the delete of the object that the call makes, and `key` that object's key, as far as they are known.
    pub fn of(
        call: &'a Call,
        undone_by: Option<&dyn ApiOperation>,
        key: &[String],
        owned: &Owned,
        is_listed: &dyn Fn(&str) -> bool,
    ) -> Self {
        let (effect, kind) = (effect(&*call.operation), kind_of(&*call.operation));
        let own_kinds = [kind, undone_by.map(kind_of).unwrap_or_default()];
        let all = AwsOperation::of(call).map(Remover::all).unwrap_or_default();
        let mut removers = Vec::from_iter(&*all);
        removers.retain(|it| {
            undone_by.map_or(it.kind == own_kinds[0], |delete| {
                delete.name() == it.operation.name()
            })
        });
        let may_make = undone_by.is_some() || matches!(effect, Effect::Makes | Effect::Adds);
        let is_own_kind = |it: &Reference<'_>| it.kinds.iter().any(|kind| own_kinds.contains(kind));
        let is_new = |it: &Reference<'_>| {
            let is_chosen = it.is_name && (effect == Effect::Makes || undone_by.is_some())
                || key.iter().any(|part| part == it.text) && !it.text.starts_with("arn:");
            // A delete that makes a final snapshot still names its own object.
            let is_made = if effect == Effect::Deletes {
                it.kinds.contains(&own_kinds[1])
            } else {
                is_own_kind(it)
            };
            let joins = ["Associate", "Attach"].contains(&call.operation.verb_and_noun().0);
            it.is_name && it.word.starts_with("new")
                || may_make && is_made && is_chosen && !joins && !it.word.starts_with("source")
        };
        let (names, mut old): (Vec<_>, Vec<_>) = references(call).into_iter().partition(is_new);
        let has_id = old
            .iter()
            .any(|it| !it.is_name && owned.service_of(call, it).is_some());
        old.retain(|it| {
            let is_container = removers.iter().any(|remover| remover.takes(it.member));
            let is_only_mentioned = !it.is_required
                && match effect {
                    Effect::Makes => {
                        !is_container && !is_own_kind(it) && !own_kinds[0].contains(&it.word)
                    }
                    Effect::Adds if call.operation.verb_and_noun().0 == "Put" => {
                        !is_container && !is_own_kind(it) && it.kinds.is_empty()
                    }
                    // An update that names its object by id may give it a new `Name`.
                    _ => it.is_name && it.word.is_empty() && has_id,
                };
            !it.is_scoped && !is_only_mentioned && !is_everyones(it)
        });
        let service = |it: &Reference<'_>| owned.service_of(call, it);
        let foreign = old
            .iter()
            .find(|it| service(it).is_none() && !is_listed(it.text))
            .map(|it| it.text);
        // An object of another service, such as a role that is passed, is not what the write is about.
        old.retain(|it| {
            service(it).is_none_or(|own| own == call.signing_name) || it.word == "resource"
        });
        // IAM takes the caller for a user who is not named, so its model requires none.
        let is_parent = |it: &Reference<'_>| {
            removers.iter().any(|remover| {
                remover.requires(it.member)
                    || call.signing_name == "iam" && remover.takes(it.member)
            })
        };
        let is_contained = foreign.is_none()
            && !old.is_empty()
            && match effect {
                Effect::Makes => old.iter().any(is_parent),
                Effect::Adds => {
                    removers.is_empty()
                        || old.iter().any(|it| {
                            is_own_kind(it)
                                || removers.iter().any(|remover| remover.takes(it.member))
                        })
                }
                // The journal would lose an object that it knows by its old name.
                Effect::Changes => names.is_empty() || has_id,
                Effect::Deletes | Effect::Detaches => true,
                Effect::Unknown => false,
            };
        let parent = old
            .into_iter()
            .find(|it| is_parent(it) && service(it) == Some(&call.signing_name));
        Self {
            foreign,
            names,
            parent,
            is_contained,
        }
    }
}

/// What AWS manages can be referred to and never changed, and every account's rules share one event bus.
fn is_everyones(Reference { text, word, .. }: &Reference<'_>) -> bool {
    text.starts_with("alias/aws/")
        || text.starts_with("arn:") && text.split(':').nth(4) == Some("aws")
        || *text == "default" && word == "eventbus"
}
