//! Whether a write may go through, and what it would make.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{Guard, delegated, names};
use crate::api::aws::Call;
use crate::backend::account::Account;
use crate::backend::aws::identity::Identity;
use crate::backend::aws::owned::{self, Reach};
use crate::backend::reader::Reader;
use crate::catalog::{Creation, ObjectType, cloud_control, keys};
use crate::model::ObjectId;

/// Well within a step's default timeout.
const LONGEST_TURN: Duration = Duration::from_secs(240);

/// What a write is to make.
#[derive(Default)]
pub(super) struct Plan {
    pub object_type: Option<Arc<ObjectType>>,
    pub free: Option<ObjectId>,
    pub creates: bool,
    pub names: Vec<String>,
    /// Its object was there before, and is on the user's list.
    pub takes_over: bool,
}

impl Guard {
    fn is_listed(&self, text: &str) -> bool {
        self.visit.permissions.objects.iter().any(|pattern| WildMatch::new(pattern).matches(text))
    }

    /// Nothing that was there before the case can have this name.
    fn is_fresh(&self, name: &str) -> bool {
        name.contains(&self.prefix) || names::is_made_up_since(name, self.started)
    }

    pub(super) async fn plan(&self, call: &Call, identity: &Identity) -> Result<Plan, String> {
        let name = call.operation.call();
        let is_vetted =
            |own: &String| self.catalog.by_cloudformation_type(own).is_some() || self.is_listed(own);
        if let Some(own) = delegated::types(call).into_iter().find(|own| !is_vetted(own)) {
            return Err(format!(
                "nothing can tell what {own} would change; --allow-object {own} lets it through"
            ));
        }
        let reach = self.known.lock().owned.reach(call, &|text| self.is_listed(text));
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

    pub(super) fn creation(&self, call: &Call) -> Option<(&Arc<ObjectType>, &Creation)> {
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

    pub(super) fn controlled(&self, type_name: &str) -> Arc<ObjectType> {
        self.catalog
            .by_cloudformation_type(type_name)
            .cloned()
            .unwrap_or_else(|| cloud_control::object_type(type_name).into())
    }

    /// Says whether the name is the case's: it is free now, or was when the case first asked for it.
    async fn claim(
        &self,
        own: &ObjectType,
        object: &ObjectId,
        identity: &Identity,
        region: &str,
    ) -> Result<bool, String> {
        let is_claimed = || self.known.lock().claimed.contains(object);
        if is_claimed() {
            return Ok(true);
        }
        let found = Reader::new(Account::direct(identity.clone()).into(), region).fetch(own, object).await;
        if found.map_err(|error| format!("whether {object} exists cannot be read: {error:#}"))?.is_none() {
            self.known.lock().claimed.push(object.clone());
        }
        Ok(is_claimed())
    }
}
