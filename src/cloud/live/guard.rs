//! One case's calls to a real account. A write goes through only if it touches nothing but the case's own
//! objects, and only once the journal has it.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, OwnedMutexGuard};
use wildmatch::WildMatch;

use super::identity::{Aws, Identity, Role};
use super::journal::{Intent, Record};
use super::owned::{self, Owned, Reach};
use super::swap::{self, Issued};
use super::{Caller, Visit, delegated, names, tag};
use crate::aws::{Call, Keys};
use crate::cloud::catalog::keys;
use crate::cloud::reader::Reader;
use crate::cloud::{Account, Catalog, Creation, ObjectType, Reply, holding};
use crate::history::{ObjectId, leaves};
use crate::sync::Locked;

/// Well within a step's default timeout.
const LONGEST_TURN: Duration = Duration::from_secs(240);

pub struct Guard {
    visit: Arc<Visit>,
    catalog: Catalog,
    /// Also the case's name in the journal.
    prefix: String,
    started: SystemTime,
    issued: Issued,
    known: Mutex<Known>,
    turn: OnceCell<OwnedMutexGuard<()>>,
}

#[derive(Default)]
struct Known {
    owned: Owned,
    /// The objects whose names were free before the case first asked for them.
    claimed: Vec<ObjectId>,
    /// The objects that the case's creates made, and did not take over.
    made: Vec<ObjectId>,
    standing: Vec<Standing>,
    /// Cloud Control's creates, by their tokens.
    accepted: HashMap<String, u64>,
    /// Where the case's first write went. The harness reads there, and no write may go elsewhere.
    home: Option<Option<Role>>,
}

/// A write whose object exists.
struct Standing {
    write: u64,
    object_type: Option<Arc<ObjectType>>,
    region: String,
    /// What a delete would name it by.
    texts: Vec<String>,
}

/// What a write is to make.
#[derive(Default)]
struct Plan {
    object_type: Option<Arc<ObjectType>>,
    free: Option<ObjectId>,
    creates: bool,
    names: Vec<String>,
    /// Its object was there before, and is on the user's list.
    takes_over: bool,
}

impl Guard {
    pub fn new(visit: Arc<Visit>, catalog: Catalog, prefix: &str) -> Self {
        let (issued, known, turn) = Default::default();
        Self { visit, catalog, prefix: prefix.to_owned(), started: SystemTime::now(), issued, known, turn }
    }

    pub(in crate::cloud) fn aws(&self) -> &Aws {
        &self.visit.aws
    }

    pub(in crate::cloud) fn has_made(&self, object: &ObjectId) -> bool {
        self.known.locked().made.contains(object)
    }

    /// Spares the case's objects from the run's own sweep.
    pub fn keep(&self) {
        self.visit.journal.note(Record::Kept { case: self.prefix.clone() });
    }

    pub(in crate::cloud) async fn send(&self, request: Request<Bytes>, call: &Call, caller: Caller) -> Reply {
        self.pass(request, call, caller).await.unwrap_or_else(Reply::Forbidden)
    }

    async fn pass(&self, request: Request<Bytes>, call: &Call, caller: Caller) -> Result<Reply, String> {
        let session = if caller == Caller::Child { self.issued.signer(&request)? } else { None };
        let role = match caller {
            Caller::Child => session.as_ref().and_then(|session| session.role.clone()),
            Caller::Harness => self.known.locked().home.clone().flatten(),
        };
        let identity = Identity { aws: self.visit.aws.clone(), role };
        let keys = match session {
            Some(session) => session.keys,
            None => identity.keys().await.map_err(|error| format!("{error:#}"))?,
        };
        if swap::is_unswappable(call) {
            return Err("its answer is a credential, and no child may hold one".into());
        }
        let assumed = self.assumed(call, &identity).await?;
        let reply = match call.operation.is_read() {
            true => self.aws().send(request, call, &keys).await,
            false => self.write(request, call, &identity, &keys).await?,
        };
        reply.answer().inspect(|answer| self.note_progress(call, &answer["ProgressEvent"]));
        Ok(self.issued.swap(tag::hidden(reply, call), call, assumed))
    }

    /// Whose the keys in the call's answer would be. Another account is checked as the user's own was.
    async fn assumed(&self, call: &Call, caller: &Identity) -> Result<Option<Role>, String> {
        if !call.operation.call().starts_with("sts:Assume") {
            return Ok(caller.role.clone());
        }
        let arn = call.params["RoleArn"].as_str().ok_or("only a role may be assumed")?.to_owned();
        let role = Role { arn, external_id: call.params["ExternalId"].as_str().map(str::to_owned) };
        let other = Identity { aws: caller.aws.clone(), role: Some(role) };
        match other.account() {
            account if account == self.aws().account => Ok(None),
            account if !self.aws().allows(account) => {
                Err(format!("the role is in account {account}, which is not allowed"))
            }
            _ => other.keys().await.map(|_| other.role.clone()).map_err(|error| format!("{error:#}")),
        }
    }

    async fn write(
        &self,
        mut request: Request<Bytes>,
        call: &Call,
        identity: &Identity,
        keys: &Keys,
    ) -> Result<Reply, String> {
        let home = Identity {
            role: self.known.locked().home.get_or_insert(identity.role.clone()).clone(),
            ..identity.clone()
        };
        if home.account() != identity.account() {
            return Err("a case may write to only one account".into());
        }
        let plan = self.plan(call, identity).await?;
        let closed = self.visit.closed.read().await;
        if *closed {
            return Err("the run is ending".into());
        }
        let most = self.visit.permit.max_objects;
        if plan.creates && self.visit.created.fetch_add(1, Ordering::SeqCst) >= most {
            return Err(format!("the run has reached its limit of {most} objects; see --max-objects"));
        }
        let own = plan
            .object_type
            .as_deref()
            .filter(|own| own.created.first().is_some_and(|first| first.call == call.operation.call()));
        let tagging = own.and_then(|own| own.tagging.as_ref()).filter(|_| !plan.takes_over);
        let tagged = tagging.and_then(|tagging| {
            call.operation
                .request(&call.region, &tag::added(&call.params, tagging, &self.visit.journal.header.tag))
                .ok()
        });
        let intent = Intent {
            case: self.prefix.clone(),
            call: call.operation.call(),
            region: call.region.clone(),
            role: identity.role.clone(),
            creates: plan.creates,
            type_name: plan.object_type.as_ref().map(|own| own.name.clone()),
            free: plan.free.clone(),
            names: plan.names.clone(),
            tagged: tagged.is_some(),
            ..Intent::default()
        };
        let id = self.visit.journal.intend(intent, plan.object_type.as_deref())?;
        let mut sent = call;
        if let Some((rewritten, as_sent)) = &tagged {
            (request, sent) = (rewritten.clone(), as_sent);
        }
        let reply = self.aws().send(request, sent, keys).await;
        self.note_outcome(id, call, &plan, &reply);
        // The caller may speak another of the service's protocols than the rewritten request did.
        Ok(match reply {
            Reply::Answered { answer: Ok(answer), .. } if tagged.is_some() => Reply::success(call, answer),
            Reply::Answered { answer: Err(error), .. } if tagged.is_some() => Reply::refusal(call, error),
            reply => reply,
        })
    }

    fn is_listed(&self, text: &str) -> bool {
        self.visit.permit.objects.iter().any(|pattern| WildMatch::new(pattern).matches(text))
    }

    /// Nothing that was there before the case can have this name.
    fn is_fresh(&self, name: &str) -> bool {
        name.contains(&self.prefix) || names::is_made_up_since(name, self.started)
    }

    async fn plan(&self, call: &Call, identity: &Identity) -> Result<Plan, String> {
        let name = call.operation.call();
        let is_vetted =
            |own: &String| self.catalog.by_cloudformation_type(own).is_some() || self.is_listed(own);
        if let Some(own) = delegated::types(call).into_iter().find(|own| !is_vetted(own)) {
            return Err(format!(
                "nothing can tell what {own} would change; --allow-object {own} lets it through"
            ));
        }
        let reach = self.known.locked().owned.reach(call, &|text| self.is_listed(text));
        let names = match reach {
            Reach::Foreign(text) => {
                return Err(format!("this case did not make `{text}`; --allow-object lets it be changed"));
            }
            Reach::Unknown if !self.is_listed(&name) => {
                return Err(format!(
                    "it names no object that this case made; --allow-object {name} lets it through"
                ));
            }
            Reach::New(names) => Some(names),
            _ => None,
        };
        let (object_type, key) = self.foresee(call, identity).unzip();
        let mut plan =
            Plan { creates: names.is_some() || object_type.is_some(), object_type, ..Plan::default() };
        plan.names = names.iter().flatten().map(|name| name.to_string()).collect();
        let fixed = plan.names.iter().find(|name| !self.is_fresh(name)).cloned();
        if fixed.as_ref().is_some_and(|name| !names::looks_made_up(name))
            && plan.object_type.as_ref().is_none_or(|own| own.named)
        {
            let turn = self.turn.get_or_init(|| self.visit.fixed_names.clone().lock_owned());
            tokio::time::timeout(LONGEST_TURN, turn)
                .await
                .map_err(|_| "another case with a fixed name is still running")?;
        }
        match (&plan.object_type, key.flatten(), fixed) {
            (Some(own), Some(key), _) => {
                let object = ObjectId {
                    type_name: own.name.clone(),
                    key,
                    region: (!own.global).then(|| call.region.clone()),
                };
                plan.takes_over = !self.claim(own, &object, identity, &call.region).await?;
                if plan.takes_over && !object.key.iter().chain(&plan.names).any(|part| self.is_listed(part)) {
                    return Err(format!("{object} is already there, and this case did not make it"));
                }
                (plan.creates, plan.free) = (!plan.takes_over, Some(object).filter(|_| !plan.takes_over));
            }
            // Some creates answer with an object that was already there.
            (None, _, Some(name)) if !self.is_listed(&name) => {
                return Err(format!(
                    "nothing can tell whether the name `{name}` is free; put the case's prefix in it, or add its type to the catalog"
                ));
            }
            _ => {}
        }
        Ok(plan)
    }

    fn creation(&self, call: &Call) -> Option<(&Arc<ObjectType>, &Creation)> {
        let name = call.operation.call();
        // An update makes an object only if it gives it a new name.
        let applies = |creation: &&Creation| {
            creation.call == name
                && (owned::is_creating(&call.operation)
                    || !keys(&creation.key, &json!({ "request": call.params })).is_empty())
        };
        self.catalog.types().find_map(|own| Some((own, own.created.iter().find(applies)?)))
    }

    /// The type of the object that the call would make, and its key if that can be known beforehand.
    fn foresee(&self, call: &Call, identity: &Identity) -> Option<(Arc<ObjectType>, Option<Vec<String>>)> {
        if call.operation.call() == "cloudcontrol:CreateResource" {
            let own = self.controlled(call.params["TypeName"].as_str()?);
            let asked: Value =
                serde_json::from_str(call.params["DesiredState"].as_str()?).unwrap_or_default();
            // It refuses a name that is in use, so a failed look is no reason to stop it.
            let key = own
                .handlers
                .as_ref()
                .and_then(|handlers| asked[&handlers.identifier].as_str())
                .map(|name| vec![name.to_owned()]);
            return Some((own, key));
        }
        let (own, creation) = self.creation(call)?;
        let scope = json!({ "request": call.params, "account": identity.account(), "region": call.region, "partition": self.aws().partition });
        Some((own.clone(), creation.foreseen.as_ref().and_then(|parts| keys(parts, &scope).pop())))
    }

    fn controlled(&self, type_name: &str) -> Arc<ObjectType> {
        self.catalog
            .by_cloudformation_type(type_name)
            .cloned()
            .unwrap_or_else(|| holding::object_type(type_name).into())
    }

    /// Says whether the name is the case's: it is free now, or was when the case first asked for it.
    async fn claim(
        &self,
        own: &ObjectType,
        object: &ObjectId,
        identity: &Identity,
        region: &str,
    ) -> Result<bool, String> {
        let is_claimed = || self.known.locked().claimed.contains(object);
        if is_claimed() {
            return Ok(true);
        }
        let found = Reader::new(Account::direct(identity.clone()).into(), region).fetch(own, object).await;
        if found.map_err(|error| format!("whether {object} exists cannot be read: {error:#}"))?.is_none() {
            self.known.locked().claimed.push(object.clone());
        }
        Ok(is_claimed())
    }

    fn note_outcome(&self, write: u64, call: &Call, plan: &Plan, reply: &Reply) {
        let (journal, mut known) = (&self.visit.journal, self.known.locked());
        let Some(answer) = reply.answer() else {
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

    fn note_progress(&self, call: &Call, event: &Value) {
        let (Some(token), Some(type_name), Some(id)) =
            (event["RequestToken"].as_str(), event["TypeName"].as_str(), event["Identifier"].as_str())
        else {
            return;
        };
        let is_made = event["OperationStatus"] == "SUCCESS" || event["ErrorCode"] == "NotStabilized";
        let mut known = self.known.locked();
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
fn is_same_noun(journal: &super::Journal, write: u64, removal: &Call) -> bool {
    let noun = removal.operation.verb_and_noun().1;
    journal.records().iter().any(
        |record| matches!(record, Record::Write(intent) if intent.id == write && intent.call.ends_with(noun)),
    )
}
