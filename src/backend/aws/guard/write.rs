//! Sends a write: checks it, records it in the journal, and then passes it to AWS.
//!
//! An `Admission` is the guard's permission for one write. It says what the write will make, and how a sweep can find
//! that object. An `Intent` is the journal's record of a write that is about to be sent. An `Identity` is the user, or
//! a role that a program has assumed. The guard's `ledger` is its record of what the case has made.

use bytes::Bytes;
use http::Request;
use serde_json::Value;

use super::admit::{Refusal, unless_listed};
use super::quota;
use super::state::{Admission, Guard, LiveObject};
use crate::api::aws::Keys;
use crate::api::{Call, Reply};
use crate::backend::aws::identity::Identity;
use crate::backend::aws::rules::Reach;
use crate::backend::aws::sweep;
use crate::backend::aws::tag;
use crate::backend::custody::{Entry, Intent};
use crate::backend::json::members;
use crate::catalog::ObjectType;
use crate::support::template;
use crate::vocabulary::verb_and_noun;

impl Guard {
    /// Checks a write and sends it. A create that hits a quota is sent again each time another case ends. An error is
    /// the guard's reason for refusing the write.
    pub(super) async fn write(
        &self,
        request: Request<Bytes>,
        call: &Call,
        identity: &Identity,
        keys: &Keys,
    ) -> Result<Reply, String> {
        self.keep_to_one_account(identity)?;
        let admission = match self.admit(call, identity).await {
            Ok(admission) => admission,
            Err(refusal) => {
                // `refuse` fails on real AWS, so only a rehearsal goes on to the next line.
                self.refuse(call, refusal)?;
                self.unchecked_admission(call)
            }
        };
        if admission.creates {
            self.account.custody.count_create()?;
        }
        // A limit on the parts of one parent is not shared with other cases, so waiting would not help.
        let may_wait_for_room =
            admission.creates && admission.parent.is_none() && self.aws().rehearsal().is_none();
        loop {
            let reply = self
                .attempt(request.clone(), call, &admission, identity, keys)
                .await?;
            match reply.error() {
                Some(error) if may_wait_for_room && quota::is_reached(error) => {
                    self.await_room(error).await?;
                }
                _ => return Ok(reply),
            }
        }
    }

    /// Refuses a write to another account than the one that the case's first write went to.
    fn keep_to_one_account(&self, identity: &Identity) -> Result<(), String> {
        let mut ledger = self.ledger.lock();
        let home = Identity {
            aws: identity.aws.clone(),
            role: ledger.home.get_or_insert(identity.role.clone()).clone(),
        };
        if home.account() != identity.account() {
            return Err("a case may write to only one account".into());
        }
        Ok(())
    }

    /// Decides whether a write may be sent, with the extra rules for Cloud Control and CloudFormation.
    async fn admit(&self, call: &Call, identity: &Identity) -> Result<Admission, Refusal> {
        let service = call.operation.service();
        if service == "cloudcontrol" {
            return self.cloud_control_admission(call, identity).await;
        }
        if service == "cloudformation" {
            self.vet_template(call)?;
        }
        self.admission(call, identity).await
    }

    /// The admission with which a rehearsal goes on after a refusal, as if the user had listed every object.
    fn unchecked_admission(&self, call: &Call) -> Admission {
        let ledger = self.ledger.lock();
        // The write has no known delete (`None`) and no key (`&[]`), and every name counts as listed.
        Admission::of_reach(&Reach::of(call, None, &[], &ledger.owned, &|_| true))
    }

    /// Returns the refusal as an error. A rehearsal records the refusal in its forecast and returns `Ok`, so that the
    /// case goes on and later refusals are found too.
    pub(super) fn refuse(&self, call: &Call, refusal: Refusal) -> Result<(), String> {
        let Some((_, forecast)) = self.aws().rehearsal() else {
            return Err(refusal.into());
        };
        // The objects that the user listed do not exist in the sandbox, and their stand-ins have other ids. So a
        // foreign object here may well be a listed one on AWS.
        if matches!(refusal, Refusal::Foreign(_))
            && !self.account.custody.permissions.objects.is_empty()
        {
            return Ok(());
        }
        let start = format!("{}: ", call.operation.call());
        let refused = &mut forecast.lock().refused;
        if !refused.iter().any(|line| line.starts_with(&start)) {
            refused.insert(start + &String::from(refusal));
        }
        Ok(())
    }

    /// Journals a write, sends it once, and journals what came of it. Fails without sending if the run is ending, the
    /// run's tag cannot be added, or the journal cannot be written.
    async fn attempt(
        &self,
        request: Request<Bytes>,
        call: &Call,
        admission: &Admission,
        identity: &Identity,
        keys: &Keys,
    ) -> Result<Reply, String> {
        let _writing = self.account.custody.begin_write().await?;
        let rewritten = self
            .with_run_tag(call, admission)
            .map_err(|error| format!("the run's tag cannot be added: {error:#}"))?;
        let intent = self.intent(call, admission, identity);
        let id = self
            .account
            .custody
            .journal
            .intend(intent.clone(), admission.object_type.as_deref())?;
        let reply = match &rewritten {
            Some((request, sent)) => self.aws().send(request.clone(), sent, keys).await,
            None => self.aws().send(request, call, keys).await,
        };
        self.note_outcome(id, call, admission, &reply);
        if admission.creates && reply.output().is_some() {
            self.forecast(intent, call, admission, identity).await;
        }
        // The caller may speak another of the service's protocols than the rewritten request did.
        match reply {
            Reply::Responded { output, .. } if rewritten.is_some() => match output {
                Ok(output) => Ok(Reply::success(call, output)),
                Err(error) => Ok(Reply::refusal(call, error)),
            },
            reply => Ok(reply),
        }
    }

    /// Builds the journal's record of a write that is about to be sent. `id` is 0 until the journal assigns it.
    fn intent(&self, call: &Call, admission: &Admission, identity: &Identity) -> Intent {
        Intent {
            id: 0,
            at: self.aws().now(),
            case: self.prefix.clone(),
            call: call.operation.call(),
            region: call.region.clone(),
            role: identity.role.clone(),
            creates: admission.creates,
            type_name: admission.object_type.as_ref().map(|kind| kind.name.clone()),
            free: admission.free.clone(),
            names: admission.given_names(),
            tagged: admission.tagged.is_some(),
            search: admission.search.clone(),
            mark: admission.mark.clone(),
            collection: None,
            is_part: admission.parent.is_some(),
            has_fixed_name: admission.has_fixed_name,
        }
    }

    /// The request to send in the place of the caller's, if the run's tag has to be added or kept.
    fn with_run_tag(
        &self,
        call: &Call,
        admission: &Admission,
    ) -> anyhow::Result<Option<(Request<Bytes>, Call)>> {
        let replacement = match &admission.tagged {
            Some(params) => Some((call.operation.call(), params.clone())),
            None => {
                let ledger = self.ledger.lock();
                ledger
                    .live
                    .iter()
                    .find_map(|object| self.keeping_tag(call, object))
            }
        };
        let Some((name, params)) = replacement else {
            return Ok(None);
        };
        let operation = self.aws().api.operation(&name)?;
        Ok(Some(operation.request(&call.region, &params)?))
    }

    /// Rewrites a call that would replace or delete all of an object's tags, so that the run's tag survives. Returns
    /// the name and parameters of the call to send, or `None` if the call does not affect that tag.
    fn keeping_tag(&self, call: &Call, object: &LiveObject) -> Option<(String, Value)> {
        let kind = object.admission.object_type.as_ref()?;
        let set_tags = kind.tagging.as_ref()?.set.as_ref()?;
        let (service, operation) = set_tags.call.split_once(':')?;
        let is_about_tags = service == call.operation.service()
            && verb_and_noun(operation).1 == call.operation.verb_and_noun().1;
        let names_object = object
            .identifiers
            .iter()
            .all(|part| members(&call.params).any(|(_, value)| value == part));
        if object.admission.tagged.is_none() || !is_about_tags || !names_object {
            return None;
        }
        let only_run_tag = kind.params_with(set_tags, &object.identifiers, &self.run_tag().into());
        // The tag's value is already filled in, so there is no placeholder for the last argument to replace.
        let params = tag::added(&call.params, &template::literal(&only_run_tag), "");
        Some((set_tags.call.clone(), params))
    }

    /// In a rehearsal, adds what a write has made to the forecast. Also records a refusal if a sweep could not have
    /// found the object without the write's response.
    async fn forecast(
        &self,
        intent: Intent,
        call: &Call,
        admission: &Admission,
        identity: &Identity,
    ) {
        let Some((_, forecast)) = self.aws().rehearsal() else {
            return;
        };
        forecast.lock().made.push(describe_made(&intent));
        let Some(kind) = &admission.object_type else {
            return;
        };
        forecast.lock().note_type(kind, &*self.aws().api);
        // A part is swept with its parent, a Cloud Control create was checked on admission, and a listed call is
        // exempt.
        if intent.is_part
            || call.operation.service() == "cloudcontrol"
            || self.is_listed(&intent.call)
        {
            return;
        }
        if !self.would_be_swept(intent, kind, identity).await {
            let reason = "a sweep would not find what it makes, if its answer were lost";
            let _ = self.refuse(call, unless_listed(call, reason));
        }
    }

    /// Whether a sweep finds what a write has made, given only the write's intent.
    async fn would_be_swept(
        &self,
        mut intent: Intent,
        kind: &ObjectType,
        identity: &Identity,
    ) -> bool {
        // A sweep checks the creation time of an object with a fixed name. Skip that check, since some of the
        // emulator's times are not real.
        intent.has_fixed_name = false;
        let reader = identity.reader(&intent.region);
        // An entry with nothing but the intent is what a sweep would have after a crash.
        let entry = Entry {
            intent,
            ..Entry::default()
        };
        let found = sweep::objects(&reader, &entry, kind, self.run_tag()).await;
        found.is_ok_and(|objects| !objects.is_empty())
    }
}

/// A forecast's line for what a write makes: its type, its names and its region.
fn describe_made(intent: &Intent) -> String {
    let mut words = vec![match &intent.type_name {
        Some(type_name) => type_name.clone(),
        None => format!("what {} makes", intent.call),
    }];
    words.extend(intent.names.iter().cloned());
    format!("{} in {}", words.join(" "), intent.region)
}
