//! What came of a write, for the journal and for the writes that follow.

use serde_json::{Value, json};

use super::state::{Admission, Guard, Ledger, LiveObject};
use crate::api::aws::AwsOperation;
use crate::api::{Call, Reply};
use crate::backend::aws::journal::Record;
use crate::backend::aws::rules::{Effect, effect, kind_of, references};
use crate::catalog::{ObjectType, keys};
use crate::model::ObjectId;
use crate::support::{leaves, members, plain_text};
use crate::vocabulary::stem;

impl Guard {
    pub(super) fn note_outcome(
        &self,
        write: u64,
        call: &Call,
        admission: &Admission,
        reply: &Reply,
    ) {
        let (journal, ledger) = (&self.account.journal, &mut *self.ledger.lock());
        let Some(output) = reply.output() else {
            // After a server error, or with no response, the write may have happened.
            if reply.error().is_some_and(|error| error.status < 500) {
                journal.note(Record::Refused { write });
            }
            return;
        };
        if let Some(token) = output["ProgressEvent"]["RequestToken"]
            .as_str()
            .filter(|_| admission.creates)
        {
            ledger
                .accepted
                .insert(token.to_owned(), (write, admission.clone()));
            return journal.note(Record::Accepted {
                write,
                token: token.to_owned(),
            });
        }
        self.note_deletes(ledger, call);
        for (kinds, name) in &admission.names {
            kinds.iter().for_each(|kind| {
                ledger
                    .owned
                    .add_name(&call.signing_name, &call.region, kind, name)
            });
        }
        // A create that took over a listed object, or that only changes one, has made nothing to own.
        let has_made = admission.creates
            || admission.parent.is_some()
            || self.aws().rehearsal().is_some()
            || !references(call).iter().any(|it| self.is_listed(it.text));
        let issued = if has_made {
            ledger.owned.add_issued(call, output)
        } else {
            Vec::new()
        };
        let (mut objects, mut others) = (Vec::new(), Vec::new());
        match &admission.object_type {
            Some(kind) => {
                let scope = json!({ "request": call.params, "answer": output });
                let creations = kind
                    .created
                    .iter()
                    .filter(|it| it.call == call.operation.call());
                objects.extend(
                    creations
                        .flat_map(|it| keys(&it.key, &scope))
                        .map(|key| kind.id(key, &call.region)),
                );
                objects
                    .iter()
                    .for_each(|object| self.own(ledger, kind, object, call));
            }
            None if admission.creates => others.extend(
                admission
                    .names
                    .iter()
                    .map(|(_, name)| name.clone())
                    .chain(issued),
            ),
            None => {}
        }
        if admission.creates {
            let identifiers = objects
                .iter()
                .flat_map(|object| object.key.clone())
                .chain(others.clone())
                .collect();
            let (admission, region, kind) = (
                admission.clone(),
                call.region.clone(),
                kind_of(&*call.operation),
            );
            ledger.live.push(LiveObject {
                write,
                admission,
                region,
                kind,
                identifiers,
            });
        }
        journal.note(Record::Done {
            write,
            objects,
            others,
        });
    }

    /// The case may name the object as its delete does, and so may always delete what it was allowed to make.
    fn own(&self, ledger: &mut Ledger, kind: &ObjectType, object: &ObjectId, made_by: &Call) {
        ledger.made.push(object.clone());
        let Some((request, operation)) = kind.delete.as_ref().zip(self.delete_of(kind)) else {
            return;
        };
        let delete = AwsOperation::unchecked_call(
            operation,
            &made_by.region,
            kind.params(request, &object.key),
        );
        for it in references(&delete)
            .into_iter()
            .filter(|it| object.key.iter().any(|part| part == it.text))
        {
            if !leaves(&made_by.params).contains(&it.text) {
                ledger.owned.add_id(&delete.signing_name, it.text);
            } else if !it.kinds.contains(&kind_of(&*delete.operation))
                || !it.is_name && it.text.starts_with("arn:")
                || effect(&*delete.operation) != Effect::Deletes
            {
                continue;
            }
            it.kinds.iter().for_each(|kind| {
                ledger
                    .owned
                    .add_name(&delete.signing_name, &made_by.region, kind, it.text)
            });
        }
    }

    fn note_deletes(&self, ledger: &mut Ledger, call: &Call) {
        if !matches!(effect(&*call.operation), Effect::Deletes | Effect::Detaches) {
            return;
        }
        let values = members(&call.params).into_iter().flat_map(|(_, it)| {
            it.as_array()
                .map_or(std::slice::from_ref(it), Vec::as_slice)
        });
        let named: Vec<_> = values.map(plain_text).collect();
        let (references, kind) = (references(call), kind_of(&*call.operation));
        ledger.live.retain(
            |LiveObject {
                 write,
                 admission,
                 region,
                 identifiers,
                 kind: made_kind,
             }| {
                let (write, object_type) = (*write, admission.object_type.as_ref());
                let has_lost_parent = admission.parent.as_ref().is_some_and(|(kinds, parent)| {
                    effect(&*call.operation) == Effect::Deletes
                        && kinds.contains(&kind)
                        && references
                            .iter()
                            .any(|it| it.text == parent && it.kinds.contains(&kind))
                });
                let record = match object_type.and_then(|it| it.delete.as_ref()) {
                    _ if *region != call.region && !object_type.is_some_and(|it| it.global) => None,
                    _ if has_lost_parent => Some(Record::Gone { write }),
                    Some(delete) => {
                        let is_deleted = delete.call == call.operation.call()
                            && !identifiers.is_empty()
                            && identifiers.iter().all(|part| named.contains(part));
                        is_deleted.then_some(if admission.parent.is_some() {
                            Record::Gone { write }
                        } else {
                            Record::Deleting { write }
                        })
                    }
                    None => (object_type.is_none()
                        && *made_kind == kind
                        && identifiers.iter().any(|text| named.contains(text)))
                    .then_some(Record::Gone { write }),
                };
                record
                    .map(|record| self.account.journal.note(record))
                    .is_none()
            },
        );
    }

    /// Takes note of the end of one of Cloud Control's requests.
    pub(super) fn note_progress(&self, call: &Call, event: &Value) {
        let members = ["RequestToken", "TypeName", "Identifier", "OperationStatus"]
            .map(|name| event[name].as_str());
        let [
            Some(token),
            Some(type_name),
            Some(id),
            Some(status @ ("SUCCESS" | "FAILED")),
        ] = members
        else {
            return;
        };
        let (ledger, kind) = (&mut *self.ledger.lock(), self.catalog.controlled(type_name));
        let object = kind.id(kind.key_of(id), &call.region);
        if event["Operation"] == "DELETE" && status == "SUCCESS" {
            let is_it = |it: &mut LiveObject| {
                it.kind == type_name && it.identifiers == object.key && it.region == call.region
            };
            ledger.live.extract_if(.., is_it).for_each(|it| {
                self.account
                    .journal
                    .note(Record::Deleting { write: it.write })
            });
        }
        let Some((write, admission)) = ledger.accepted.remove(token) else {
            return;
        };
        // A create that fails may have made its object first. One that met another's object names that.
        if event["ErrorCode"] == "AlreadyExists" {
            return self.account.journal.note(Record::Refused { write });
        }
        if status == "SUCCESS"
            || event["ErrorCode"] == "NotStabilized"
            || admission.free.as_ref() == Some(&object)
            || self.is_fresh(id)
        {
            let lower = type_name.to_lowercase();
            let (service, noun) = lower
                .trim_start_matches("aws::")
                .split_once("::")
                .unwrap_or_default();
            ledger
                .owned
                .add_name(service, &call.region, &stem(noun), id);
            ledger.made.push(object.clone());
            let (region, identifiers) = (call.region.clone(), object.key.clone());
            ledger.live.push(LiveObject {
                write,
                admission,
                region,
                kind: type_name.into(),
                identifiers,
            });
            self.account.journal.note(Record::Done {
                write,
                objects: vec![object],
                others: Vec::new(),
            });
        }
    }
}
