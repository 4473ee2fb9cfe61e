//! What came of a write, for the journal and for the writes that follow.

use serde_json::{Value, json};

use super::admit::Admission;
use super::state::{Guard, LiveObject};
use crate::api::{Call, Reply};
use crate::backend::aws::journal::{Journal, Record};
use crate::catalog::keys;
use crate::support::leaves;

impl Guard {
    pub(super) fn note_outcome(&self, write: u64, call: &Call, admission: &Admission, reply: &Reply) {
        let (journal, mut ledger) = (&self.account.journal, self.ledger.lock());
        let Some(output) = reply.output() else {
            // After a server error, or with no response, the write may have happened.
            if reply.error().is_some_and(|error| error.status < 500) {
                journal.note(Record::Refused { write });
            }
            return;
        };
        if let Some(token) = output["ProgressEvent"]["RequestToken"].as_str().filter(|_| admission.creates) {
            ledger.accepted.insert(token.to_owned(), write);
            return journal.note(Record::Accepted { write, token: token.to_owned() });
        }
        let mut others = ledger.owned.note(call, output);
        let mut objects = Vec::new();
        if let Some((kind, creation)) = self.creation(call).filter(|_| admission.creates) {
            let scope = json!({ "request": call.params, "answer": output });
            objects.extend(keys(&creation.key, &scope).into_iter().map(|key| kind.id(key, &call.region)));
        }
        others.retain(|_| admission.creates && admission.object_type.is_none());
        if admission.creates {
            let identifiers = objects.first().map_or_else(|| others.clone(), |object| object.key.clone());
            let (object_type, region) = (admission.object_type.clone(), call.region.clone());
            ledger.live.push(LiveObject { write, object_type, region, identifiers });
        }
        ledger.made.extend(objects.iter().cloned());
        journal.note(Record::Done { write, objects, others });
        let named = leaves(&call.params);
        ledger.live.retain(|LiveObject { write: made, object_type, region, identifiers }| {
            let is_here = *region == call.region || object_type.as_ref().is_some_and(|kind| kind.global);
            // A stack's delete is only begun, and can still fail.
            let is_deleted = is_here
                && call.operation.service() != "cloudformation"
                && match object_type {
                    Some(kind) => {
                        kind.delete.as_ref().is_some_and(|delete| delete.call == call.operation.call())
                            && identifiers.iter().all(|part| named.contains(&part.as_str()))
                    }
                    None => {
                        call.operation.is_removing()
                            && !call.operation.name().contains("Tag")
                            && identifiers.iter().any(|text| named.contains(&text.as_str()))
                            && is_same_noun(journal, *made, call)
                    }
                };
            is_deleted.then(|| journal.note(Record::Gone { write: *made })).is_none()
        });
    }

    pub(super) fn note_progress(&self, call: &Call, event: &Value) {
        let members = ["RequestToken", "TypeName", "Identifier"].map(|name| event[name].as_str());
        let [Some(token), Some(type_name), Some(id)] = members else { return };
        let is_made = event["OperationStatus"] == "SUCCESS" || event["ErrorCode"] == "NotStabilized";
        let mut ledger = self.ledger.lock();
        if let Some(write) = is_made.then(|| ledger.accepted.remove(token)).flatten() {
            ledger.owned.note_controlled(type_name, &call.region, id);
            let kind = self.catalog.controlled(type_name);
            let object = kind.id(kind.key_of(id), &call.region);
            ledger.made.push(object.clone());
            self.account.journal.note(Record::Done { write, objects: vec![object], others: Vec::new() });
        }
    }
}

/// `DeleteRoute` names a route table without deleting it.
fn is_same_noun(journal: &Journal, write: u64, removal: &Call) -> bool {
    let noun = removal.operation.verb_and_noun().1;
    journal.records().iter().any(
        |record| matches!(record, Record::Write(intent) if intent.id == write && intent.call.ends_with(noun)),
    )
}
