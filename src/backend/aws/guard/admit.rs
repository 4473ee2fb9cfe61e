//! Whether a write may go through, and what it would make.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::state::Guard;
use super::{delegated, names};
use crate::api::Call;
use crate::backend::aws::identity::Identity;
use crate::backend::aws::owned::Target;
use crate::catalog::{Creation, ObjectType, keys};
use crate::model::ObjectId;

/// How long a case waits for another that uses fixed names. It is well within a step's default timeout.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(240);

/// What a write is to make.
#[derive(Default)]
pub(super) struct Admission {
    pub object_type: Option<Arc<ObjectType>>,
    pub free: Option<ObjectId>,
    pub creates: bool,
    pub names: Vec<String>,
    /// Whether the object already existed, and is on the user's list.
    pub takes_over: bool,
}

impl Guard {
    fn is_listed(&self, text: &str) -> bool {
        self.account.permissions.objects.iter().any(|pattern| WildMatch::new(pattern).matches(text))
    }

    /// Whether the name is so new that no object from before the case can have it.
    fn is_fresh(&self, name: &str) -> bool {
        name.contains(&self.prefix) || names::is_made_up_since(name, self.started)
    }

    pub(super) async fn admission(&self, call: &Call, identity: &Identity) -> Result<Admission, String> {
        let name = call.operation.call();
        let is_vetted =
            |kind: &String| self.catalog.by_cloudformation_type(kind).is_some() || self.is_listed(kind);
        if let Some(kind) = delegated::types(call).into_iter().find(|kind| !is_vetted(kind)) {
            let hint = format!("--allow-object {kind} lets it through");
            return Err(format!("nothing can tell what {kind} would change; {hint}"));
        }
        let target = self.ledger.lock().owned.target(call, &|text| self.is_listed(text));
        let names = match target {
            Target::Foreign(text) => {
                return Err(format!("this case did not make `{text}`; --allow-object lets it be changed"));
            }
            Target::Unknown if !self.is_listed(&name) => {
                let hint = format!("--allow-object {name} lets it through");
                return Err(format!("it names no object that this case made; {hint}"));
            }
            Target::New(names) => Some(names),
            _ => None,
        };
        let (object_type, key) = self.predict_object(call, identity).unzip();
        let creates = names.is_some() || object_type.is_some();
        let names = names.iter().flatten().map(|name| name.to_string()).collect();
        let mut admission = Admission { creates, object_type, names, ..Admission::default() };
        let fixed = admission.names.iter().find(|name| !self.is_fresh(name)).cloned();
        if fixed.as_ref().is_some_and(|name| !names::looks_made_up(name))
            && admission.object_type.as_ref().is_none_or(|kind| kind.named)
        {
            let lock = self.fixed_name_lock.get_or_init(|| self.account.fixed_names.clone().lock_owned());
            let locked = tokio::time::timeout(LONGEST_LOCK_WAIT, lock).await;
            locked.map_err(|_| "another case with a fixed name is still running")?;
        }
        match (&admission.object_type, key.flatten(), fixed) {
            (Some(kind), Some(key), _) => {
                let object = kind.id(key, &call.region);
                admission.takes_over = !self.claim(kind, &object, identity, &call.region).await?;
                let mut parts = object.key.iter().chain(&admission.names);
                if admission.takes_over && !parts.any(|part| self.is_listed(part)) {
                    return Err(format!("{object} is already there, and this case did not make it"));
                }
                (admission.creates, admission.free) =
                    (!admission.takes_over, Some(object).filter(|_| !admission.takes_over));
            }
            // Some creates return an object that was already there.
            (None, _, Some(name)) if !self.is_listed(&name) => {
                let hint = "put the case's prefix in it, or add its type to the catalog";
                return Err(format!("nothing can tell whether the name `{name}` is free; {hint}"));
            }
            _ => {}
        }
        Ok(admission)
    }

    pub(super) fn creation(&self, call: &Call) -> Option<(&Arc<ObjectType>, &Creation)> {
        let name = call.operation.call();
        // An update makes an object only if it gives it a new name.
        let applies = |creation: &&Creation| {
            creation.call == name
                && (call.operation.is_creating()
                    || !keys(&creation.key, &json!({ "request": call.params })).is_empty())
        };
        self.catalog.types().find_map(|kind| Some((kind, kind.created.iter().find(applies)?)))
    }

    /// The type of the object that the call would make, and its key if that can be known beforehand.
    fn predict_object(
        &self,
        call: &Call,
        identity: &Identity,
    ) -> Option<(Arc<ObjectType>, Option<Vec<String>>)> {
        if call.operation.call() == "cloudcontrol:CreateResource" {
            let kind = self.catalog.controlled(call.params["TypeName"].as_str()?);
            let desired: Value =
                serde_json::from_str(call.params["DesiredState"].as_str()?).unwrap_or_default();
            // Cloud Control refuses a name that is in use, so a failed lookup is no reason to stop it.
            let name = kind.handlers.as_ref().and_then(|handlers| desired[&handlers.identifier].as_str());
            let key = name.map(|name| vec![name.to_owned()]);
            return Some((kind, key));
        }
        let (kind, creation) = self.creation(call)?;
        let scope = json!({ "request": call.params, "account": identity.account(), "region": call.region, "partition": self.aws().partition });
        Some((kind.clone(), creation.foreseen.as_ref().and_then(|parts| keys(parts, &scope).pop())))
    }

    /// Says whether the name is the case's: it is free now, or was when the case first asked for it.
    async fn claim(
        &self,
        kind: &ObjectType,
        object: &ObjectId,
        identity: &Identity,
        region: &str,
    ) -> Result<bool, String> {
        let is_claimed = || self.ledger.lock().claimed.contains(object);
        if is_claimed() {
            return Ok(true);
        }
        let found = identity.reader(region).fetch(kind, object).await;
        if found.map_err(|error| format!("whether {object} exists cannot be read: {error:#}"))?.is_none() {
            self.ledger.lock().claimed.push(object.clone());
        }
        Ok(is_claimed())
    }
}
