//! The objects that a case has to do with: those its calls made and those its state names.
//! Each is asked for by its key. The account is never scanned, so what AWS makes on its own, and what
//! belongs to others, is never seen.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::consistency;
use crate::backend::Reader;
use crate::catalog::{Catalog, ObjectType, Read, cloud_control, keys};
use crate::history::{
    AttributeValue, Attributes, Claim, Event, Flaw, ObjectReading, Origin, Presence, StateEntry,
    WHOLE_OBJECT,
};
use crate::model::canonical;
use crate::model::{ObjectId, Resource};
use crate::proxy::{CapturedCall, Traffic};
use crate::support::{leaves, squashed};

/// Attributes by which a program asks that destroy leave the object.
const RETAINING: [&str; 2] = ["skip_destroy", "retain_on_delete"];

const READINGS_LAST: Duration = Duration::from_secs(30);

struct Tracked {
    object_type: Arc<ObjectType>,
    origin: Option<Origin>,
    /// The last reading, dropped by any write. Nobody else can reach an emulator's account.
    presence: Option<Presence>,
    /// The flaws in the responses that `presence` rests on.
    flaws: Vec<Flaw>,
}

pub struct Inventory {
    catalog: Catalog,
    traffic: Arc<Traffic>,
    reader: Reader,
    /// Writes that Cloud Control has accepted, and may still be at work on.
    requests: Vec<Arc<CapturedCall>>,
    tracked: IndexMap<ObjectId, Tracked>,
    /// How many of the traffic's calls have been looked at.
    calls_tracked: usize,
    last_read: Option<Instant>,
}

impl Inventory {
    pub fn new(catalog: Catalog, traffic: Arc<Traffic>, region: &str) -> Self {
        let reader = Reader::new(traffic.account.clone(), region);
        Self {
            catalog,
            traffic,
            reader,
            requests: Vec::new(),
            tracked: IndexMap::new(),
            calls_tracked: 0,
            last_read: None,
        }
    }

    /// Whether the checks can see what a resource of this type holds.
    pub fn covers(&self, resource_type: &str) -> bool {
        self.catalog.covers(resource_type)
            || resource_type == cloud_control::GENERIC
            || self.awscc_type(resource_type).is_some()
    }

    /// What one resource in state says of the cloud. Its objects are tracked from now on.
    pub fn entry(&mut self, resource: &Resource) -> StateEntry {
        self.track_calls();
        let attributes = &resource.attributes;
        let mut claims = Vec::from_iter(self.controlled_claim(resource));
        for object_type in self.catalog.clone().types() {
            let Some(holder) = object_type.holders.get(&resource.type_name) else {
                continue;
            };
            for key in keys(&holder.key, attributes) {
                let object = self.locate(object_type, key, attributes);
                self.track(&object, object_type);
                let mapped = object_type.values.iter().filter(|_| holder.owns);
                let present = mapped.filter_map(|(name, _)| Some((name, attributes.get(name)?)));
                let values =
                    present.map(|(name, value)| (name.clone(), self.attribute_value(value)));
                claims.push(Claim {
                    object,
                    owns: holder.owns,
                    values: values.collect(),
                });
            }
        }
        if claims.is_empty() {
            claims = self.likely_claims(resource);
        }
        let mut mentions = Vec::new();
        if !self.covers(&resource.type_name) {
            let strings = leaves(attributes);
            let is_mentioned = |object: &&ObjectId| {
                object
                    .key
                    .iter()
                    .all(|part| strings.contains(&part.as_str()))
            };
            mentions.extend(self.tracked.keys().filter(is_mentioned).cloned());
        }
        StateEntry {
            address: resource.address.clone(),
            type_name: resource.type_name.clone(),
            id: attributes["id"].as_str().map(str::to_owned),
            retained: RETAINING.iter().any(|name| attributes[name] == true)
                || self
                    .catalog
                    .types()
                    .filter_map(|it| it.holders.get(&resource.type_name))
                    .any(|holder| holder.retained),
            claims,
            mentions,
        }
    }

    /// A create that fails halfway saves its `id` and little else, so parts of its key can be missing. It is
    /// then taken to list the objects that fit the rest, and of those the ones that its `id` points to.
    fn likely_claims(&self, resource: &Resource) -> Vec<Claim> {
        let attributes = &resource.attributes;
        let fits = |(object, tracked): &(&ObjectId, &Tracked)| {
            let holder = tracked
                .object_type
                .holders
                .get(&resource.type_name)
                .filter(|holder| holder.owns);
            holder.is_some_and(|holder| {
                let mut parts = holder
                    .key
                    .iter()
                    .map(|part| part.pick(attributes))
                    .zip(&object.key);
                parts.all(|(value, part)| value.is_null() || value == "" || value == **part)
            })
        };
        let mut objects: Vec<_> = self
            .tracked
            .iter()
            .filter(fits)
            .map(|(object, _)| object)
            .collect();
        let id = attributes["id"].as_str().unwrap_or_default();
        let is_named = |object: &&ObjectId| {
            object
                .key
                .iter()
                .all(|part| id.contains(part) || part.contains(id))
        };
        if objects.iter().any(is_named) {
            objects.retain(is_named);
        }
        objects
            .into_iter()
            .map(|object| Claim {
                object: object.clone(),
                ..Claim::default()
            })
            .collect()
    }

    pub async fn read(&mut self) -> Vec<ObjectReading> {
        self.track_calls();
        self.await_requests().await;
        if self.traffic.account.upstream.shows_writes_at_once() {
            // Objects also change with time alone.
            let now = self.traffic.clock().now();
            if self
                .last_read
                .replace(now)
                .is_some_and(|last| now - last > READINGS_LAST)
            {
                self.forget_readings();
            }
            return self.read_once().await;
        }
        self.forget_readings();
        let (started, calls, mut last) =
            (Instant::now(), self.traffic.seen(), self.read_once().await);
        let lag = self
            .tracked
            .values()
            .map(|it| it.object_type.lag)
            .max()
            .unwrap_or_default();
        let is_unsettled = consistency::is_unsettled(&calls, lag);
        while is_unsettled && !last.is_empty() {
            tokio::time::sleep(consistency::PAUSE).await;
            self.forget_readings();
            let before = std::mem::replace(&mut last, self.read_once().await);
            let is_in_doubt = |(now, before): &(&mut ObjectReading, ObjectReading)| {
                let object_type = &self.tracked[&now.object].object_type;
                now.presence != before.presence
                    || consistency::may_be_stale(now, object_type, &calls)
            };
            let doubtful: Vec<_> = last.iter_mut().zip(before).filter(is_in_doubt).collect();
            if doubtful.is_empty() {
                break;
            }
            if started.elapsed() > lag + consistency::PATIENCE {
                for (now, _) in doubtful {
                    now.presence = Presence::Unknown("its readings never held still".into());
                }
                break;
            }
        }
        last
    }

    async fn read_once(&mut self) -> Vec<ObjectReading> {
        let mut readings = Vec::new();
        for (object, tracked) in &self.tracked {
            let (presence, flaws) = match &tracked.presence {
                Some(presence) => (presence.clone(), tracked.flaws.clone()),
                None => self.ask_cloud(&tracked.object_type, object).await,
            };
            readings.push(ObjectReading {
                object: object.clone(),
                origin: tracked.origin.clone(),
                presence,
                flaws,
            });
        }
        for (tracked, reading) in self.tracked.values_mut().zip(&readings) {
            if !matches!(reading.presence, Presence::Unknown(_)) {
                tracked.presence = Some(reading.presence.clone());
                tracked.flaws.clone_from(&reading.flaws);
            }
        }
        readings
    }

    /// Reads one object. Only a reading that finds its object rests on the response's body, and so has its flaws.
    async fn ask_cloud(
        &self,
        object_type: &ObjectType,
        object: &ObjectId,
    ) -> (Presence, Vec<Flaw>) {
        self.reader.take_flaws();
        match self.reader.fetch(object_type, object).await {
            Ok(Some(found)) => (
                Presence::Present(self.values(object_type, &found)),
                self.reader.take_flaws(),
            ),
            Ok(None) => (Presence::Absent, Vec::new()),
            Err(error) => (Presence::Unknown(format!("{error:#}")), Vec::new()),
        }
    }

    /// Deletes the objects, newest first and again while that makes way for more. Each comes back with
    /// the error that kept it, if any.
    pub async fn sweep(&mut self, mut left: Vec<ObjectId>) -> Vec<(ObjectId, Option<String>)> {
        let call = |object: &ObjectId| {
            Some(
                self.catalog
                    .get(&object.type_name)?
                    .delete
                    .as_ref()?
                    .call
                    .as_str(),
            )
        };
        left.retain(|object| {
            self.traffic
                .account
                .upstream
                .may_delete(object, call(object).unwrap_or_default())
        });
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
        let tracked = self.tracked.get(object).context("it is not this case's")?;
        self.reader.delete(&tracked.object_type, object).await
    }

    /// Waits for the Cloud Control requests that calls have started, and tracks what they made.
    async fn await_requests(&mut self) {
        for write in std::mem::take(&mut self.requests) {
            let event = write.output().map(|output| &output["ProgressEvent"]);
            let Some(token) = event.and_then(|event| event["RequestToken"].as_str()) else {
                continue;
            };
            let (call, type_name) = (
                &write.call,
                write.call.params["TypeName"].as_str().unwrap_or_default(),
            );
            let created = match self.reader.created_by_request(&call.region, token).await {
                Ok(created) => created,
                Err(error) => {
                    let reason =
                        format!("the end of a Cloud Control request is unknown: {error:#}");

                    self.traffic
                        .recorder
                        .record(Some(write.step), Event::HarnessFailed { reason });
                    continue;
                }
            };
            if let Some(id) = created
                .as_deref()
                .filter(|_| call.operation.name() == "CreateResource")
            {
                let object_type = self.controlled(type_name);
                let desired =
                    serde_json::from_str(call.params["DesiredState"].as_str().unwrap_or_default())
                        .unwrap_or_default();
                let named = id.split('|').all(|part| leaves(&desired).contains(&part));
                let origin = Origin {
                    call: write.id,
                    named,
                    resource_types: cloud_control::holders(type_name),
                };
                self.made(&object_type, object_type.key_of(id), &call.region, origin);
            }
        }
    }

    /// The catalog's entry for a CloudFormation type, which is added if it has none.
    fn controlled(&mut self, type_name: &str) -> Arc<ObjectType> {
        self.catalog.insert(self.catalog.controlled(type_name))
    }

    /// An awscc type is known once a call has named it: its own name has lost the capitals.
    fn awscc_type(&self, resource_type: &str) -> Option<&str> {
        let mut names = self
            .catalog
            .types()
            .filter_map(|object_type| object_type.cloudformation_type());
        names.find(|name| cloud_control::is_awscc_for(resource_type, name))
    }

    fn controlled_claim(&mut self, resource: &Resource) -> Option<Claim> {
        let attributes = &resource.attributes;
        let generic = attributes["type_name"]
            .as_str()
            .filter(|_| resource.type_name == cloud_control::GENERIC);
        let type_name = generic
            .or_else(|| self.awscc_type(&resource.type_name))?
            .to_owned();
        let object_type = self.controlled(&type_name);
        let key = object_type.key_of(attributes["id"].as_str().filter(|id| !id.is_empty())?);
        let object = self.locate(&object_type, key, attributes);
        self.track(&object, &object_type);
        let name_of = |property: String| {
            let mapped = object_type
                .values
                .iter()
                .find(|(name, _)| squashed(name) == property);
            mapped.map_or(property, |(name, _)| name.clone())
        };
        let properties = cloud_control::properties(resource).into_iter();
        let values = properties.map(|(name, value)| (name_of(name), self.attribute_value(&value)));
        Some(Claim {
            object,
            owns: true,
            values: values.collect(),
        })
    }

    fn track_calls(&mut self) {
        let known = self.traffic.seen();
        for captured in &known[self.calls_tracked..] {
            let type_name = cloud_control::type_named_by(&captured.call);
            if let Some(type_name) = type_name.filter(|_| captured.output().is_some()) {
                self.controlled(type_name);
                self.requests
                    .extend(Some(captured.clone()).filter(|captured| captured.changed_cloud()));
            }
            if captured.changed_cloud() {
                self.forget_readings();
                self.track_write(captured);
            }
        }
        self.calls_tracked = known.len();
    }

    fn track_write(&mut self, write: &CapturedCall) {
        let name = write.call.operation.call();
        for object_type in self.catalog.clone().types() {
            for creation in object_type
                .created
                .iter()
                .filter(|creation| creation.call == name)
            {
                let made = json!({ "request": write.call.params, "answer": write.output() });
                for key in keys(&creation.key, &made) {
                    let resource_types = object_type.holders.keys().cloned().collect();
                    let origin = Origin {
                        call: write.id,
                        named: object_type.named,
                        resource_types,
                    };
                    self.made(object_type, key, &write.call.region, origin);
                }
            }
        }
    }

    fn made(
        &mut self,
        object_type: &Arc<ObjectType>,
        key: Vec<String>,
        region: &str,
        origin: Origin,
    ) {
        self.track(&object_type.id(key, region), object_type).origin = Some(origin);
    }

    fn track(&mut self, object: &ObjectId, object_type: &Arc<ObjectType>) -> &mut Tracked {
        let new = || Tracked {
            object_type: object_type.clone(),
            origin: None,
            presence: None,
            flaws: Vec::new(),
        };
        self.tracked.entry(object.clone()).or_insert_with(new)
    }

    fn forget_readings(&mut self) {
        self.tracked
            .values_mut()
            .for_each(|tracked| tracked.presence = None);
    }

    /// State gives the region only in newer providers; else the ARN does, or the call that made it.
    fn locate(&self, object_type: &ObjectType, key: Vec<String>, attributes: &Value) -> ObjectId {
        let made = self
            .tracked
            .keys()
            .find(|object| object.type_name == object_type.name && object.key == key);
        // A key that the cloud made up names one object, even if its service takes calls in only one region.
        if let Some(made) = made.filter(|_| !object_type.named) {
            return made.clone();
        }
        let region = [
            attributes["region"].as_str(),
            attributes["arn"]
                .as_str()
                .and_then(|arn| arn.split(':').nth(3)),
            made.and_then(|object| object.region.as_deref()),
        ];
        let region = region
            .into_iter()
            .flatten()
            .find(|region| !region.is_empty())
            .unwrap_or(&self.reader.region);
        // With no create to go by, the calls to its service say where it can be.
        if let (Read::Call(fetch), []) = (&object_type.read, &object_type.created[..]) {
            let (seen, service) = (self.traffic.seen(), fetch.request.call.split(':').next());
            let mut regions = seen
                .iter()
                .filter(|it| Some(it.call.operation.service()) == service)
                .map(|it| &it.call.region);
            if let Some(called) = regions
                .clone()
                .next_back()
                .filter(|_| regions.all(|it| it != region))
            {
                return object_type.id(key, called);
            }
        }
        object_type.id(key, region)
    }

    fn values(&self, object_type: &ObjectType, found: &Value) -> Attributes {
        let properties = found
            .as_object()
            .filter(|_| matches!(object_type.read, Read::Control(_)));
        let properties = properties
            .into_iter()
            .flatten()
            .map(|(name, value)| (squashed(name), value.clone()));
        let mapped = object_type
            .values
            .iter()
            .map(|(name, path)| (name.clone(), path.pick(found)));
        let whole = (
            WHOLE_OBJECT.to_owned(),
            self.traffic.secrets.attribute_value(found, &Value::Null),
        );
        let values = properties
            .chain(mapped)
            .map(|(name, value)| (name, self.attribute_value(&value)));
        values.chain([whole]).collect()
    }

    fn attribute_value(&self, value: &Value) -> AttributeValue {
        // Providers leave a flag unset where the cloud has it off.
        let same = Some(canonical(value))
            .filter(|same| same != "false")
            .unwrap_or_default();
        self.traffic.secrets.attribute_value(&same, value)
    }
}
