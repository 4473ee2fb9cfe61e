//! Works out which objects a write would touch, and whether deleting the case's objects would undo all of its effects.
//!
//! The result is the write's `Reach`. A `Reference` is a parameter that names an object. Its `word` is the noun in the
//! parameter's name (`role` for `RoleName`), and a *scoped* reference has meaning only inside another object that the
//! call names. A *kind* is the normalised noun for a type of object. A *remover* is an operation that deletes or
//! detaches an object. The *subjects* of a write are the existing objects that it acts on. *Listed* means allowed with
//! `--allow-object`.

use super::kinds::{Effect, Remover, effect, kind_of};
use super::owned::Owned;
use super::references::{Reference, references};
use crate::api::aws::AwsOperation;
use crate::api::{ApiOperation, Call};

pub struct Reach<'a> {
    /// An object that the case did not make, and that the user has not listed.
    pub foreign: Option<&'a str>,
    /// The names that the write gives to a new object.
    pub names: Vec<Reference<'a>>,
    /// The case's own object of which the write makes a part. The API can name that part only through this parent.
    pub parent: Option<Reference<'a>>,
    /// The write only changes objects that are the case's or listed, or makes parts of them.
    pub is_contained: bool,
}

impl<'a> Reach<'a> {
    /// Sorts the objects that a write refers to into new names, a parent, and objects that are not the case's.
    /// `undone_by` is the delete of the object that the call makes, and `key` is that object's key, if they are known.
    pub fn of(
        call: &'a Call,
        undone_by: Option<&dyn ApiOperation>,
        key: &[String],
        owned: &Owned,
        is_listed: &dyn Fn(&str) -> bool,
    ) -> Self {
        let service_removers = AwsOperation::of(call).map(Remover::all).unwrap_or_default();
        let write = Write::new(call, undone_by, key, &service_removers);
        let (names, mut existing): (Vec<_>, Vec<_>) = references(call)
            .into_iter()
            .partition(|reference| write.gives_name(reference));
        // Whether the write names one of the case's objects by an id that AWS issued.
        let has_own_id = existing
            .iter()
            .any(|reference| !reference.is_name && owned.service_of(call, reference).is_some());
        // Keep only the objects that the write could change.
        existing.retain(|reference| {
            !reference.is_scoped
                && !write.only_mentions(reference, has_own_id)
                && !is_everyones(reference)
        });
        let foreign = existing
            .iter()
            .find(|reference| {
                owned.service_of(call, reference).is_none() && !is_listed(reference.text)
            })
            .map(|reference| reference.text);

        // An object of another service, such as a role that is passed, is not what the write is about.
        let mut subjects = existing;
        subjects.retain(|reference| {
            let service = owned.service_of(call, reference);
            service.is_none_or(|service| service == call.signing_name)
                || reference.word == "resource"
        });
        // A rename is not contained unless the object is known by id, since the journal would still have the old name.
        let loses_object = write.effect == Effect::Changes && !names.is_empty() && !has_own_id;
        let is_contained = foreign.is_none() && !loses_object && write.stays_within(&subjects);
        let parent = subjects.into_iter().find(|reference| {
            write.is_parent(reference)
                && owned.service_of(call, reference) == Some(&call.signing_name)
        });
        Self {
            foreign,
            names,
            parent,
            is_contained,
        }
    }
}

/// A write, with what is known of the object that it makes or is named for.
struct Write<'a> {
    call: &'a Call,
    effect: Effect,
    /// The kind of object that the write is named for.
    kind: String,
    /// Whether a catalog entry says how to delete what the write makes.
    has_undo: bool,
    /// The kind of object that the entry's delete is named for. It is empty if there is no entry.
    undo_kind: String,
    /// The key of the object that the write makes, as far as it is known.
    key: &'a [String],
    /// The operations that would take the write's object away.
    removers: Vec<&'a Remover>,
}

impl<'a> Write<'a> {
    fn new(
        call: &'a Call,
        undone_by: Option<&dyn ApiOperation>,
        key: &'a [String],
        service_removers: &'a [Remover],
    ) -> Self {
        let kind = kind_of(&*call.operation);
        let mut removers = Vec::from_iter(service_removers);
        match undone_by {
            Some(delete) => removers.retain(|remover| remover.operation.name() == delete.name()),
            None => removers.retain(|remover| remover.kind == kind),
        }
        Self {
            call,
            effect: effect(&*call.operation),
            kind,
            has_undo: undone_by.is_some(),
            undo_kind: undone_by.map(kind_of).unwrap_or_default(),
            key,
            removers,
        }
    }

    fn verb(&self) -> &str {
        self.call.operation.verb_and_noun().0
    }

    /// Whether a reference is the name that the write gives to an object, rather than that of one which exists.
    fn gives_name(&self, reference: &Reference<'_>) -> bool {
        if reference.is_name && reference.word.starts_with("new") {
            return true;
        }
        let may_make = self.has_undo || matches!(self.effect, Effect::Makes | Effect::Adds);
        // Attaching joins objects that exist, and the source of a copy exists too, so neither gives a new name.
        let joins = ["Associate", "Attach"].contains(&self.verb());
        if !may_make || joins || reference.word.starts_with("source") {
            return false;
        }
        // A delete may make a final snapshot. Only the snapshot's name is new, and not that of the deleted object.
        let is_of_made_kind = if self.effect == Effect::Deletes {
            reference.kinds.contains(&self.undo_kind)
        } else {
            self.is_of_own_kind(reference)
        };
        let is_chosen_name = reference.is_name && (self.effect == Effect::Makes || self.has_undo);
        let is_in_key = self.key.iter().any(|part| part == reference.text)
            && !reference.text.starts_with("arn:");
        is_of_made_kind && (is_chosen_name || is_in_key)
    }

    /// Whether an optional parameter only points at an object, which the write does not change. `has_own_id` says that
    /// the write names one of the case's objects by its id.
    fn only_mentions(&self, reference: &Reference<'_>, has_own_id: bool) -> bool {
        if reference.is_required {
            return false;
        }
        match self.effect {
            // A create only points at an object that is neither what it makes, nor named in the operation's noun.
            Effect::Makes => !self.is_about(reference) && !self.kind.contains(&reference.word),
            Effect::Adds if self.verb() == "Put" => {
                !self.is_about(reference) && reference.kinds.is_empty()
            }
            // An update that names its object by id may give it a new `Name`.
            _ => reference.is_name && reference.word.is_empty() && has_own_id,
        }
    }

    /// Whether the write does nothing but change these objects, or make parts of them.
    fn stays_within(&self, subjects: &[Reference<'_>]) -> bool {
        if subjects.is_empty() {
            return false;
        }
        match self.effect {
            // A new object is undone with the case's objects only if one of them is its parent.
            Effect::Makes => subjects.iter().any(|subject| self.is_parent(subject)),
            // What no operation removes is taken to be a setting of the subject, and not an object of its own.
            Effect::Adds => {
                self.removers.is_empty() || subjects.iter().any(|subject| self.is_about(subject))
            }
            Effect::Changes | Effect::Deletes | Effect::Detaches => true,
            Effect::Unknown => false,
        }
    }

    fn is_of_own_kind(&self, reference: &Reference<'_>) -> bool {
        reference.kinds.contains(&self.kind) || reference.kinds.contains(&self.undo_kind)
    }

    /// Whether a reference is to the write's own kind of object, or is a parameter that the object's removers also
    /// take.
    fn is_about(&self, reference: &Reference<'_>) -> bool {
        self.is_of_own_kind(reference)
            || self
                .removers
                .iter()
                .any(|remover| remover.takes(reference.member))
    }

    /// Whether the write's object can be removed only by naming the referenced one too.
    fn is_parent(&self, reference: &Reference<'_>) -> bool {
        // IAM defaults `UserName` to the caller, so its model marks that parent as optional.
        let is_iam = self.call.signing_name == "iam";
        self.removers.iter().any(|remover| {
            remover.requires(reference.member) || (is_iam && remover.takes(reference.member))
        })
    }
}

/// Whether a reference is to an object that any case may refer to: one that AWS manages, which cannot be changed, or
/// the default event bus, which all of an account's rules share.
fn is_everyones(Reference { text, word, .. }: &Reference<'_>) -> bool {
    let is_managed_arn = text.starts_with("arn:") && text.split(':').nth(4) == Some("aws");
    let is_default_bus = *text == "default" && word == "eventbus";
    text.starts_with("alias/aws/") || is_managed_arn || is_default_bus
}
