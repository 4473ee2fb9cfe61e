//! What came of a write, for the journal and for the writes that follow.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Guard;
use super::admit::Plan;
use crate::api::Reply;
use crate::api::aws::Call;
use crate::backend::aws::journal::{Journal, Record};
use crate::backend::aws::owned;
use crate::catalog::{ObjectType, keys};
use crate::model::ObjectId;
use crate::support::leaves;

/// A write whose object exists.
pub(super) struct Standing {
    write: u64,
    object_type: Option<Arc<ObjectType>>,
    region: String,
    /// What a delete would name it by.
    texts: Vec<String>,
}

impl Guard {
    pub(super) fn note_outcome(&self, write: u64, call: &Call, plan: &Plan, reply: &Reply) {
        let (journal, mut known) = (&self.visit.journal, self.known.lock());
        let Some(answer) = reply.output() else {
            // After a server error, or with no answer, the write may have happened.
            if reply.error().is_some_and(|error| error.status < 500) {
                journal.note(Record::Refused { write });
            }
            return;
        };
        if let Some(token) = answer["ProgressEvent"]["RequestToken"].as_str().filter(|_| plan.creates) {
            known.accepted.insert(token.to_owned(), write);
            return journal.note(Record::Accepted { write, token: token.to_owned() });
        }
        let mut others = known.owned.note(call, answer);
        let made = self.creation(call).filter(|_| plan.creates).into_iter().flat_map(|(own, creation)| {
            let object = |key| ObjectId {
                type_name: own.name.clone(),
                key,
                region: (!own.global).then(|| call.region.clone()),
            };
            keys(&creation.key, &json!({ "request": call.params, "answer": answer })).into_iter().map(object)
        });
        let objects: Vec<_> = made.collect();
        others.retain(|_| plan.creates && plan.object_type.is_none());
        if plan.creates {
            let texts = objects.first().map_or_else(|| others.clone(), |object| object.key.clone());
            known.standing.push(Standing {
                write,
                object_type: plan.object_type.clone(),
                region: call.region.clone(),
                texts,
            });
        }
        known.made.extend(objects.iter().cloned());
        journal.note(Record::Done { write, objects, others });
        let named = leaves(&call.params);
        known.standing.retain(|Standing { write: made, object_type, region, texts }| {
            let is_here = *region == call.region || object_type.as_ref().is_some_and(|own| own.global);
            // A stack's delete is only begun, and can still fail.
            let is_deleted = is_here
                && call.operation.service() != "cloudformation"
                && match object_type {
                    Some(own) => {
                        own.delete.as_ref().is_some_and(|delete| delete.call == call.operation.call())
                            && texts.iter().all(|part| named.contains(&part.as_str()))
                    }
                    None => {
                        owned::is_removing(&call.operation)
                            && !call.operation.name().contains("Tag")
                            && texts.iter().any(|text| named.contains(&text.as_str()))
                            && is_same_noun(journal, *made, call)
                    }
                };
            is_deleted.then(|| journal.note(Record::Gone { write: *made })).is_none()
        });
    }

    pub(super) fn note_progress(&self, call: &Call, event: &Value) {
        let (Some(token), Some(type_name), Some(id)) =
            (event["RequestToken"].as_str(), event["TypeName"].as_str(), event["Identifier"].as_str())
        else {
            return;
        };
        let is_made = event["OperationStatus"] == "SUCCESS" || event["ErrorCode"] == "NotStabilized";
        let mut known = self.known.lock();
        if let Some(write) = is_made.then(|| known.accepted.remove(token)).flatten() {
            known.owned.note_controlled(type_name, &call.region, id);
            let own = self.controlled(type_name);
            let object = ObjectId {
                type_name: own.name.clone(),
                key: own.key_of(id),
                region: (!own.global).then(|| call.region.clone()),
            };
            known.made.push(object.clone());
            self.visit.journal.note(Record::Done { write, objects: vec![object], others: Vec::new() });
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
