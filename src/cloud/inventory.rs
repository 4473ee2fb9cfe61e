//! The objects that a case has to do with: those its calls made and those its state names.
//! Each is asked for by its key. The account is never scanned, so what AWS makes on its own, and what
//! belongs to others, is never seen.

use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::canonical::canonical;
use super::catalog::keys;
use super::iam::Iam;
use super::{Catalog, ObjectType, Read, is_not_found};
use crate::engine::Resource;
use crate::history::{
    Claim, Datum, ObjectId, Origin, Presence, Sighting, StateEntry, Values, WHOLE_OBJECT, leaves,
};
use crate::proxy::{Seen, Traffic};

/// Attributes by which a program asks that destroy leave the object.
const RETAINING: [&str; 2] = ["skip_destroy", "retain_on_delete"];

struct Tracked {
    object_type: Arc<ObjectType>,
    origin: Option<Origin>,
    /// The last reading, dropped by any write. Nobody else can reach a sandbox account.
    presence: Option<Presence>,
}

pub struct Inventory {
    catalog: Catalog,
    traffic: Arc<Traffic>,
    region: String,
    iam: Iam,
    tracked: IndexMap<ObjectId, Tracked>,
    /// How many of the traffic's calls have been looked at.
    noticed: usize,
}

impl Inventory {
    pub fn new(catalog: Catalog, traffic: Arc<Traffic>, region: &str) -> Self {
        let iam = Iam::new(traffic.account.clone(), region);
        Self { catalog, traffic, region: region.to_owned(), iam, tracked: IndexMap::new(), noticed: 0 }
    }

    /// What one resource in state says of the cloud. Its objects are tracked from now on.
    pub fn entry(&mut self, resource: &Resource) -> StateEntry {
        self.notice_calls();
        let attributes = &resource.attributes;
        let mut claims = Vec::new();
        for object_type in self.catalog.clone().types() {
            let Some(holder) = object_type.holders.get(&resource.type_name) else { continue };
            for key in keys(&holder.key, attributes) {
                let object = self.locate(object_type, key, attributes);
                self.track(&object, object_type);
                let mapped = object_type.values.iter().filter(|_| holder.owns);
                let values =
                    mapped.filter_map(|(name, _)| Some((name.clone(), self.datum(attributes.get(name)?))));
                claims.push(Claim { object, owns: holder.owns, values: values.collect() });
            }
        }
        let mut mentions = Vec::new();
        if !self.catalog.covers(&resource.type_name) {
            let texts = leaves(attributes);
            let is_mentioned =
                |object: &&ObjectId| object.key.iter().all(|part| texts.contains(&part.as_str()));
            mentions.extend(self.tracked.keys().filter(is_mentioned).cloned());
        }
        StateEntry {
            address: resource.address.clone(),
            type_name: resource.type_name.clone(),
            id: attributes["id"].as_str().map(|id| self.traffic.secrets.scrub(id)),
            retained: RETAINING.iter().any(|name| attributes[name] == true),
            claims,
            mentions,
        }
    }

    pub async fn read(&mut self) -> Vec<Sighting> {
        self.notice_calls();
        let mut sightings = Vec::new();
        for (object, tracked) in &self.tracked {
            let presence = match &tracked.presence {
                Some(presence) => presence.clone(),
                None => match self.fetch(&tracked.object_type, object).await {
                    Ok(Some(found)) => Presence::Present(self.values(&tracked.object_type, &found)),
                    Ok(None) => Presence::Absent,
                    Err(error) => Presence::Unknown(self.traffic.secrets.scrub(&format!("{error:#}"))),
                },
            };
            sightings.push(Sighting { object: object.clone(), origin: tracked.origin.clone(), presence });
        }
        for (tracked, sighting) in self.tracked.values_mut().zip(&sightings) {
            tracked.presence =
                Some(sighting.presence.clone()).filter(|seen| !matches!(seen, Presence::Unknown(_)));
        }
        sightings
    }

    /// Deletes the objects, newest first and again while that makes way for more. Each comes back with
    /// the error that kept it, if any.
    pub async fn sweep(&mut self, mut left: Vec<ObjectId>) -> Vec<(ObjectId, Option<String>)> {
        left.sort_by_key(|object| std::cmp::Reverse(self.tracked.get_index_of(object)));
        let mut swept = Vec::new();
        while !left.is_empty() {
            self.forget_readings();
            let mut failed = Vec::new();
            let tried = left.len();
            for object in left {
                match self.delete(&object).await {
                    Ok(()) => swept.push((object, None)),
                    Err(error) => failed.push((object, Some(format!("{error:#}")))),
                }
            }
            if failed.len() == tried {
                swept.append(&mut failed);
            }
            left = failed.into_iter().map(|(object, _)| object).collect();
        }
        swept
    }

    async fn delete(&self, object: &ObjectId) -> Result<()> {
        let Some(Tracked { object_type, .. }) = self.tracked.get(object) else {
            bail!("it is not this case's")
        };
        let Some(request) = &object_type.delete else { bail!("the catalog has no `delete` for its type") };
        let params = object_type.params(request, &object.key);
        let reply = self.traffic.account.call(&request.call, self.region_of(object), &params).await?;
        if reply.answer().is_none() && !reply.error().is_some_and(is_not_found) {
            bail!("{} answered {}", request.call, reply.explanation());
        }
        Ok(())
    }

    async fn fetch(&self, object_type: &ObjectType, object: &ObjectId) -> Result<Option<Value>> {
        let (request, at, missing) = match &object_type.read {
            Read::Iam(kind) => return self.iam.read(*kind, &object.key).await,
            Read::Call { request, at, missing } => (request, at, missing),
        };
        let params = object_type.params(request, &object.key);
        let reply = self.traffic.account.call(&request.call, self.region_of(object), &params).await?;
        match (reply.answer(), reply.error()) {
            (Some(answer), _) => Ok(Some(at.as_ref().map_or_else(|| answer.clone(), |at| at.pick(answer)))
                .filter(|found| !found.is_null())),
            (_, Some(error))
                if missing.contains(&error.code) || missing.is_empty() && is_not_found(error) =>
            {
                Ok(None)
            }
            _ => bail!("{} answered {}", request.call, reply.explanation()),
        }
    }

    fn notice_calls(&mut self) {
        let seen = self.traffic.seen();
        for write in seen[self.noticed..].iter().filter(|seen| seen.changed_cloud()) {
            self.forget_readings();
            self.notice_write(write);
        }
        self.noticed = seen.len();
    }

    fn notice_write(&mut self, write: &Seen) {
        let name = write.call.operation.call();
        for object_type in self.catalog.clone().types() {
            for creation in object_type.created.iter().filter(|creation| creation.call == name) {
                for key in
                    keys(&creation.key, &json!({ "request": write.call.params, "answer": write.answer() }))
                {
                    let region = (!object_type.global).then(|| write.call.region.clone());
                    let object = ObjectId { type_name: object_type.name.clone(), key, region };
                    let resource_types = object_type.holders.keys().cloned().collect();
                    let origin = Origin { call: write.id, named: object_type.named, resource_types };
                    self.track(&object, object_type).origin = Some(origin);
                }
            }
        }
    }

    fn track(&mut self, object: &ObjectId, object_type: &Arc<ObjectType>) -> &mut Tracked {
        let new = || Tracked { object_type: object_type.clone(), origin: None, presence: None };
        self.tracked.entry(object.clone()).or_insert_with(new)
    }

    fn forget_readings(&mut self) {
        self.tracked.values_mut().for_each(|tracked| tracked.presence = None);
    }

    /// State gives the region only in newer providers; else the ARN does, or the call that made it.
    fn locate(&self, object_type: &ObjectType, key: Vec<String>, attributes: &Value) -> ObjectId {
        let made =
            self.tracked.keys().find(|object| object.type_name == object_type.name && object.key == key);
        let region = [
            attributes["region"].as_str(),
            attributes["arn"].as_str().and_then(|arn| arn.split(':').nth(3)),
            made.and_then(|object| object.region.as_deref()),
        ];
        let region = region.into_iter().flatten().find(|region| !region.is_empty()).unwrap_or(&self.region);
        ObjectId {
            type_name: object_type.name.clone(),
            region: (!object_type.global).then(|| region.to_owned()),
            key,
        }
    }

    fn region_of<'a>(&'a self, object: &'a ObjectId) -> &'a str {
        object.region.as_deref().unwrap_or(&self.region)
    }

    fn values(&self, object_type: &ObjectType, found: &Value) -> Values {
        let mapped =
            object_type.values.iter().map(|(name, path)| (name.clone(), self.datum(&path.pick(found))));
        mapped.chain([(WHOLE_OBJECT.to_owned(), self.traffic.secrets.datum(found, &Value::Null))]).collect()
    }

    fn datum(&self, value: &Value) -> Datum {
        self.traffic.secrets.datum(&canonical(value), value)
    }
}
