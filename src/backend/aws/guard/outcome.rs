//! Records the outcome of a write in the journal, and in the ledger against which later writes are checked.
//!
//! The *ledger* here is the guard's record of what the case has made. Its `owned` holds the names and ids that later
//! calls may refer to, its `made` holds the objects that the case may clean up, and its `live` holds the creates whose
//! objects have not been deleted. An `Admission` is the guard's permission for one write, and says what the write was
//! to make. A `write` number is the id of a write in the journal. A `Reference` is a parameter that names an object.

use serde_json::{Value, json};

use super::state::{Admission, Guard, Ledger, LiveObject};
use crate::api::aws::AwsOperation;
use crate::api::{Call, Reply};
use crate::backend::aws::rules::{Effect, Reference, effect, kind_of, references};
use crate::backend::aws::values::one_or_many;
use crate::backend::custody::Record;
use crate::catalog::{ObjectType, keys};
use crate::model::ObjectId;
use crate::support::{leaves, members, plain_text};
use crate::vocabulary::stem;

impl Guard {
    /// Journals the reply to a write, and brings the ledger up to date with what the write has made or deleted.
    pub(super) fn note_outcome(
        &self,
        write: u64,
        call: &Call,
        admission: &Admission,
        reply: &Reply,
    ) {
        let journal = &self.account.custody.journal;
        let ledger = &mut *self.ledger.lock();
        let Some(output) = reply.output() else {
            // After a server error, or with no response, the write may have happened.
            if reply.error().is_some_and(|error| error.status < 500) {
                journal.note(Record::Refused { write });
            }
            return;
        };
        // Cloud Control has only accepted the create. `note_progress` records the object once the request has ended.
        if admission.creates
            && let Some(token) = output["ProgressEvent"]["RequestToken"].as_str()
        {
            let token = token.to_owned();
            ledger
                .accepted
                .insert(token.clone(), (write, admission.clone()));
            journal.note(Record::Accepted { write, token });
            return;
        }
        self.note_deletes(ledger, call);
        let issued = self.own_names_and_ids(ledger, call, admission, output);

        let mut objects = Vec::new();
        let mut others = Vec::new();
        if let Some(kind) = &admission.object_type {
            objects = objects_made(kind, call, output);
            for object in &objects {
                self.own(ledger, kind, object, call);
            }
        } else if admission.creates {
            others = [admission.given_names(), issued].concat();
        }
        if admission.creates {
            let keys = objects.iter().flat_map(|object| object.key.clone());
            ledger.live.push(LiveObject {
                write,
                admission: admission.clone(),
                region: call.region.clone(),
                kind: kind_of(&*call.operation),
                identifiers: keys.chain(others.clone()).collect(),
            });
        }
        journal.note(Record::Done {
            write,
            objects,
            others,
        });
    }

    /// Notes that the case owns the names that a write gave, and the ids that AWS issued for it. Returns those ids.
    fn own_names_and_ids(
        &self,
        ledger: &mut Ledger,
        call: &Call,
        admission: &Admission,
        output: &Value,
    ) -> Vec<String> {
        let owned = &mut ledger.owned;
        for name in &admission.names {
            for kind in &name.kinds {
                owned.add_name(&call.signing_name, &call.region, kind, &name.text);
            }
        }
        // A write that only takes over or changes an object listed with `--allow-object` has made nothing, so the ids
        // in its response are not the case's.
        let has_made = admission.creates
            || admission.parent.is_some()
            || self.aws().rehearsal().is_some()
            || !references(call)
                .iter()
                .any(|reference| self.is_listed(reference.text));
        if has_made {
            owned.add_issued(call, output)
        } else {
            Vec::new()
        }
    }

    /// Records an object as made by the case. Its key is also recorded under the kinds that its delete call refers to,
    /// so that the guard will admit that delete.
    fn own(&self, ledger: &mut Ledger, kind: &ObjectType, object: &ObjectId, create: &Call) {
        ledger.made.push(object.clone());
        let Some((request, operation)) = kind.delete.as_ref().zip(self.delete_of(kind)) else {
            return;
        };
        // Build the delete without sending it, to see how the guard would read its parameters.
        let params = kind.params(request, &object.key);
        let delete = AwsOperation::unchecked_call(operation, &create.region, params);
        let owned = &mut ledger.owned;
        for reference in references(&delete) {
            if !object.key.iter().any(|part| part == reference.text) {
                continue;
            }
            // A part of the key that the create did not send was chosen by AWS.
            let is_issued = !leaves(&create.params).contains(&reference.text);
            if is_issued {
                owned.add_id(&delete.signing_name, reference.text);
            }
            if is_issued || names_deleted_object(&reference, &delete) {
                for kind in &reference.kinds {
                    owned.add_name(&delete.signing_name, &create.region, kind, reference.text);
                }
            }
        }
    }

    /// Journals the deletion of each live object that a call has deleted, and removes the object from `ledger.live`.
    fn note_deletes(&self, ledger: &mut Ledger, call: &Call) {
        if !effect(&*call.operation).removes() {
            return;
        }
        let removal = Removal::of(call);
        for object in std::mem::take(&mut ledger.live) {
            match removal.record_for(&object) {
                Some(record) => self.account.custody.journal.note(record),
                None => ledger.live.push(object),
            }
        }
    }

    /// Updates the journal and the ledger from a Cloud Control progress event, if the request has ended. A finished
    /// delete removes its object, and a finished create adds its object if that object must be the case's.
    pub(super) fn note_progress(&self, call: &Call, event: &Value) {
        let Some(ended) = EndedRequest::of(event) else {
            return;
        };
        let journal = &self.account.custody.journal;
        let ledger = &mut *self.ledger.lock();
        let kind = self.catalog.controlled(ended.type_name);
        let object = kind.id(kind.key_of(ended.identifier), &call.region);
        if event["Operation"] == "DELETE" && ended.has_succeeded {
            let is_deleted = |live: &mut LiveObject| {
                live.kind == ended.type_name
                    && live.identifiers == object.key
                    && live.region == call.region
            };
            for deleted in ledger.live.extract_if(.., is_deleted) {
                journal.note(Record::Deleting {
                    write: deleted.write,
                });
            }
        }
        // The rest applies only to a create of this case whose end has not been recorded yet.
        let Some((write, admission)) = ledger.accepted.remove(ended.token) else {
            return;
        };
        // After AlreadyExists, the identifier in the event is that of someone else's object.
        if event["ErrorCode"] == "AlreadyExists" {
            journal.note(Record::Refused { write });
            return;
        }
        // A create that fails may have made its object first.
        let is_own = ended.has_succeeded
            || event["ErrorCode"] == "NotStabilized"
            || admission.free.as_ref() == Some(&object)
            || self.is_fresh(ended.identifier);
        if !is_own {
            return;
        }
        let type_name = ended.type_name.to_lowercase();
        let (service, noun) = type_name
            .trim_start_matches("aws::")
            .split_once("::")
            .unwrap_or_default();
        ledger
            .owned
            .add_name(service, &call.region, &stem(noun), ended.identifier);
        ledger.made.push(object.clone());
        ledger.live.push(LiveObject {
            write,
            admission,
            region: call.region.clone(),
            kind: ended.type_name.into(),
            identifiers: object.key.clone(),
        });
        journal.note(Record::Done {
            write,
            objects: vec![object],
            others: Vec::new(),
        });
    }
}

/// The objects of a type that a create has made, with their keys taken from its request and response.
fn objects_made(kind: &ObjectType, create: &Call, output: &Value) -> Vec<ObjectId> {
    let exchange = json!({ "request": create.params, "answer": output });
    let mut objects = Vec::new();
    for creation in &kind.created {
        if creation.call == create.operation.call() {
            for key in keys(&creation.key, &exchange) {
                objects.push(kind.id(key, &create.region));
            }
        }
    }
    objects
}

/// Whether a reference names the object that `delete` deletes, and not a parent or an attached object. An ARN does not
/// count.
fn names_deleted_object(reference: &Reference<'_>, delete: &Call) -> bool {
    let is_arn = !reference.is_name && reference.text.starts_with("arn:");
    effect(&*delete.operation) == Effect::Deletes
        && reference.kinds.contains(&kind_of(&*delete.operation))
        && !is_arn
}

/// A delete or a detach that has succeeded.
struct Removal<'a> {
    call: &'a Call,
    /// The kind of object that the call is named for.
    kind: String,
    references: Vec<Reference<'a>>,
    /// Every value among the call's parameters, as text.
    texts: Vec<String>,
}

impl<'a> Removal<'a> {
    fn of(call: &'a Call) -> Self {
        let mut texts = Vec::new();
        for (_, value) in members(&call.params) {
            texts.extend(one_or_many(value).iter().map(plain_text));
        }
        Self {
            call,
            kind: kind_of(&*call.operation),
            references: references(call),
            texts,
        }
    }

    /// The record to journal if this call removed the object: `Gone`, or `Deleting` if AWS may still be working on the
    /// delete. `None` if the call did not remove the object.
    fn record_for(&self, object: &LiveObject) -> Option<Record> {
        let write = object.write;
        let object_type = object.admission.object_type.as_ref();
        let is_global = object_type.is_some_and(|object_type| object_type.global);
        if object.region != self.call.region && !is_global {
            return None;
        }
        if self.deletes_parent_of(object) {
            return Some(Record::Gone { write });
        }
        let is_named = |identifier: &String| self.texts.contains(identifier);
        let Some(object_type) = object_type else {
            // With no catalog entry, assume that the delete undoes the create if both have the same noun and share a
            // name.
            if object.kind == self.kind && object.identifiers.iter().any(is_named) {
                return Some(Record::Gone { write });
            }
            return None;
        };
        let is_deleted = object_type.delete.as_ref()?.call == self.call.operation.call()
            && !object.identifiers.is_empty()
            && object.identifiers.iter().all(is_named);
        // A part counts as gone at once. For any other object, a sweep still checks that the delete has finished.
        if !is_deleted {
            None
        } else if object.admission.parent.is_some() {
            Some(Record::Gone { write })
        } else {
            Some(Record::Deleting { write })
        }
    }

    /// Whether this call deletes the parent of `object`, which takes `object` with it.
    fn deletes_parent_of(&self, object: &LiveObject) -> bool {
        let Some(parent) = &object.admission.parent else {
            return false;
        };
        let names_parent = self
            .references
            .iter()
            .any(|reference| reference.text == parent.text && reference.kinds.contains(&self.kind));
        effect(&*self.call.operation) == Effect::Deletes
            && parent.kinds.contains(&self.kind)
            && names_parent
    }
}

/// One of Cloud Control's requests that has succeeded or failed, as its progress event tells of it.
struct EndedRequest<'a> {
    token: &'a str,
    type_name: &'a str,
    identifier: &'a str,
    has_succeeded: bool,
}

impl<'a> EndedRequest<'a> {
    /// Reads a progress event. `None` if the request has neither succeeded nor failed, or the event lacks a field.
    fn of(event: &'a Value) -> Option<Self> {
        let has_succeeded = match event["OperationStatus"].as_str()? {
            "SUCCESS" => true,
            "FAILED" => false,
            _ => return None,
        };
        Some(Self {
            token: event["RequestToken"].as_str()?,
            type_name: event["TypeName"].as_str()?,
            identifier: event["Identifier"].as_str()?,
            has_succeeded,
        })
    }
}
