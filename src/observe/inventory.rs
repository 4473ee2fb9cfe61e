//! The objects that a case has to do with: those its calls made and those its state names.
//! Each is asked for by its key. The account is never scanned, so what AWS makes on its own, and what
//! belongs to others, is never seen.
//!
//! An object is *tracked* once it is in the inventory. A `Claim` is a resource's record in state that it owns or lists
//! an object. A *holder* is the catalog's description of a resource type that makes such claims, and says which
//! attributes hold the key. An object's `Origin` is the call that created it, and its `Presence` is whether a read
//! found it, with its values. `traffic` holds the calls that the proxy has seen. awscc is the provider that manages
//! objects through Cloud Control.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{consistency, tied};
use crate::backend::Reader;
use crate::catalog::{BoundRead, Catalog, ObjectType, Read, cloud_control, keys};
use crate::history::{
    AttributeValue, Attributes, Claim, Event, Flaw, ObjectReading, Origin, Presence, StateEntry,
    WHOLE_OBJECT,
};
use crate::model::{ObjectId, Resource, canonical};
use crate::proxy::{CapturedCall, Traffic};
use crate::support::{leaves, squashed};

/// Attributes by which a program asks that destroy leave the object.
const RETAINING: [&str; 2] = ["skip_destroy", "retain_on_delete"];

/// Objects also change with time alone, so a reading that is older than this is taken again.
const READINGS_LAST: Duration = Duration::from_secs(30);

struct Tracked {
    object_type: Arc<ObjectType>,
    origin: Option<Origin>,
    /// The last reading, which is dropped after any write. Until then it holds, since nobody else can reach an
    /// emulator's account.
    presence: Option<Presence>,
    /// The flaws in the responses that `presence` rests on.
    flaws: Vec<Flaw>,
    /// The reads that give the values of the tied arguments of the resource that owns the object.
    tied_reads: Vec<BoundRead>,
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

    /// Builds the history's entry for one resource in state, with its claims: the objects that the resource says exist,
    /// and their values. Those objects are tracked from now on.
    pub fn entry(&mut self, resource: &Resource) -> StateEntry {
        self.track_calls();
        let mut claims = Vec::new();
        if let Some(claim) = self.cloud_control_claim(resource) {
            claims.push(claim);
        }
        claims.extend(self.catalog_claims(resource));
        if claims.is_empty() {
            claims = self.likely_claims(resource);
        }
        // The checks cannot see this type's own object, so record which tracked objects its attributes refer to.
        let mentions = if self.covers(&resource.type_name) {
            Vec::new()
        } else {
            self.objects_mentioned_in(&resource.attributes)
        };
        StateEntry {
            address: resource.address.clone(),
            type_name: resource.type_name.clone(),
            id: resource.attributes["id"].as_str().map(str::to_owned),
            retained: self.is_retained(resource),
            claims,
            mentions,
        }
    }

    /// Tracks and claims the objects that, by the catalog, a resource of this type holds.
    fn catalog_claims(&mut self, resource: &Resource) -> Vec<Claim> {
        let attributes = &resource.attributes;
        let mut claims = Vec::new();
        for object_type in self.catalog.clone().types() {
            let Some(holder) = object_type.holders.get(&resource.type_name) else {
                continue;
            };
            for key in keys(&holder.key, attributes) {
                let object = self.locate(object_type, key, attributes);
                self.track(&object, object_type);
                let values = if holder.owns {
                    self.values_in_state(object_type, attributes)
                } else {
                    Attributes::default()
                };
                claims.push(Claim {
                    key_attributes: tied::key_attributes(attributes, &Vec::from_iter(&object.key)),
                    object,
                    owns: holder.owns,
                    values,
                    ..Claim::default()
                });
            }
        }
        if let Some(own) = claims.iter_mut().find(|claim| claim.owns) {
            self.add_ties(own, resource);
        }
        claims
    }

    /// Adds a resource's tied arguments to the claim on its own object, whose readings have them from now on.
    fn add_ties(&mut self, claim: &mut Claim, resource: &Resource) {
        let Some(reads) = self.catalog.ties.get(&resource.type_name) else {
            return;
        };
        let bound = tied::add_to_claim(claim, reads, &resource.attributes, &self.traffic.secrets);
        let tracked = &mut self.tracked[&claim.object];
        if tracked.tied_reads != bound {
            tracked.tied_reads = bound;
            tracked.presence = None;
        }
    }

    /// The attributes of a resource that the catalog can compare with its object.
    fn values_in_state(&self, object_type: &ObjectType, attributes: &Value) -> Attributes {
        let mut values = Attributes::default();
        for (name, _) in &object_type.values {
            if let Some(value) = attributes.get(name) {
                values.insert(name.clone(), self.attribute_value(value));
            }
        }
        values
    }

    /// The tracked objects whose whole key is among the strings of these attributes.
    fn objects_mentioned_in(&self, attributes: &Value) -> Vec<ObjectId> {
        let strings = leaves(attributes);
        let mut mentioned = Vec::new();
        for object in self.tracked.keys() {
            if object
                .key
                .iter()
                .all(|part| strings.contains(&part.as_str()))
            {
                mentioned.push(object.clone());
            }
        }
        mentioned
    }

    /// Whether destroy leaves the resource's object, because the program asks for that or its type always does.
    fn is_retained(&self, resource: &Resource) -> bool {
        if RETAINING
            .iter()
            .any(|name| resource.attributes[name] == true)
        {
            return true;
        }
        self.catalog
            .types()
            .filter_map(|object_type| object_type.holders.get(&resource.type_name))
            .any(|holder| holder.retained)
    }

    /// Guesses the objects of a resource whose key is incomplete, as after a create that failed halfway and saved
    /// little but its `id`.
    ///
    /// The candidates are the tracked objects that match the parts of the key that the resource has. If the `id` names
    /// some of them, only those are claimed.
    fn likely_claims(&self, resource: &Resource) -> Vec<Claim> {
        let mut objects = Vec::new();
        for (object, tracked) in &self.tracked {
            if fits_partial_key(resource, &tracked.object_type, object) {
                objects.push(object);
            }
        }
        let id = resource.attributes["id"].as_str().unwrap_or_default();
        if objects.iter().any(|object| is_named_by_id(object, id)) {
            objects.retain(|object| is_named_by_id(object, id));
        }
        objects
            .into_iter()
            .map(|object| Claim {
                object: object.clone(),
                ..Claim::default()
            })
            .collect()
    }

    /// Reads every tracked object, to learn whether it exists and what values it has. On a cloud with no lag, a recent
    /// reading is reused if no write has followed it.
    pub async fn read(&mut self) -> Vec<ObjectReading> {
        self.track_calls();
        self.await_requests().await;
        if !self.traffic.account.upstream.shows_writes_at_once() {
            return self.read_until_steady().await;
        }
        let now = self.traffic.clock().now();
        if self
            .last_read
            .is_some_and(|last| now - last > READINGS_LAST)
        {
            self.forget_readings();
        }
        self.last_read = Some(now);
        self.read_once().await
    }

    /// Reads a cloud that may lag, again and again, until two readings in a row agree and fit the calls that were made.
    /// One reading is enough if no write is recent. A reading that is still in doubt after the lag and `PATIENCE`
    /// becomes unknown.
    async fn read_until_steady(&mut self) -> Vec<ObjectReading> {
        self.forget_readings();
        let started = Instant::now();
        let calls = self.traffic.seen();
        let mut readings = self.read_once().await;
        let lag = self.longest_lag();
        if !consistency::is_unsettled(&calls, lag) {
            return readings;
        }
        while !readings.is_empty() {
            tokio::time::sleep(consistency::PAUSE).await;
            self.forget_readings();
            let earlier_readings = readings;
            readings = self.read_once().await;

            let mut doubtful = Vec::new();
            for (reading, earlier) in readings.iter_mut().zip(earlier_readings) {
                let object_type = &self.tracked[&reading.object].object_type;
                if reading.presence != earlier.presence
                    || consistency::may_be_stale(reading, object_type, &calls)
                {
                    doubtful.push(reading);
                }
            }
            if doubtful.is_empty() {
                break;
            }
            if started.elapsed() > lag + consistency::PATIENCE {
                for reading in doubtful {
                    reading.presence = Presence::Unknown("its readings never held still".into());
                }
                break;
            }
        }
        readings
    }

    fn longest_lag(&self) -> Duration {
        let lags = self.tracked.values().map(|tracked| tracked.object_type.lag);
        lags.max().unwrap_or_default()
    }

    /// Takes one reading of every tracked object, and reuses a cached reading where there is one. Each new reading is
    /// cached, unless it is unknown.
    async fn read_once(&mut self) -> Vec<ObjectReading> {
        let mut readings = Vec::new();
        for (object, tracked) in &self.tracked {
            let (presence, flaws) = match &tracked.presence {
                Some(presence) => (presence.clone(), tracked.flaws.clone()),
                None => self.ask_cloud(tracked, object).await,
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

    /// Reads one object from the cloud, and returns its presence with the flaws of the responses. Flaws are returned
    /// only if the object was found, since only then does the reading rely on a response's body.
    async fn ask_cloud(&self, tracked: &Tracked, object: &ObjectId) -> (Presence, Vec<Flaw>) {
        let object_type = &tracked.object_type;
        // Discard the flaws of earlier reads.
        self.reader.take_flaws();
        match self.reader.fetch(object_type, object).await {
            Ok(Some(found)) => {
                let mut flaws = self.reader.take_flaws();
                let secrets = &self.traffic.secrets;
                let mut values =
                    tied::in_cloud(&tracked.tied_reads, object, &self.reader, secrets).await;
                values.extend(self.values_in_cloud(object_type, &found));
                // Whether the object exists does not rest on a tied read, so only the flaws in its members count.
                let of_ties = self.reader.take_flaws().into_iter();
                flaws.extend(of_ties.filter(|flaw| !flaw.member.is_empty()));
                (Presence::Present(values), flaws)
            }
            Ok(None) => (Presence::Absent, Vec::new()),
            Err(error) => (Presence::Unknown(format!("{error:#}")), Vec::new()),
        }
    }

    /// Deletes the objects, newest first. Failed deletes are tried again for as long as a round deletes something,
    /// since one object may block another's delete. Returns each object that was tried, with the error if it remains.
    /// Objects that the case may not delete are skipped.
    pub async fn sweep(&mut self, mut left: Vec<ObjectId>) -> Vec<(ObjectId, Option<String>)> {
        left.retain(|object| self.may_delete(object));
        left.sort_by_key(|object| Reverse(self.tracked.get_index_of(object)));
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
            // This round deleted nothing, so give up. Moving the failures out leaves nothing to try, which ends the
            // loop.
            if failed.len() == tried {
                swept.append(&mut failed);
            }
            left = failed.into_iter().map(|(object, _)| object).collect();
        }
        swept
    }

    /// Whether the sweep may delete this object. On a real account, the case must have made the object.
    fn may_delete(&self, object: &ObjectId) -> bool {
        let object_type = self.catalog.get(&object.type_name);
        let delete = object_type.and_then(|object_type| object_type.delete.as_ref());
        let call = delete.map_or("", |delete| delete.call.as_str());
        self.traffic.account.upstream.may_delete(object, call)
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
            let call = &write.call;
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
                && call.operation.name() == "CreateResource"
            {
                self.track_cloud_control_create(&write, &id);
            }
        }
    }

    /// Tracks the object that a `CreateResource` has made. `id` has the parts of its key, with a bar between them.
    fn track_cloud_control_create(&mut self, write: &CapturedCall, id: &str) {
        let call = &write.call;
        let type_name = call.params["TypeName"].as_str().unwrap_or_default();
        let object_type = self.cloud_control_type(type_name);
        let desired = call.params["DesiredState"].as_str().unwrap_or_default();
        let desired: Value = serde_json::from_str(desired).unwrap_or_default();
        let origin = Origin {
            call: write.id,
            named: id.split('|').all(|part| leaves(&desired).contains(&part)),
            resource_types: cloud_control::holders(type_name),
        };
        self.track_created(&object_type, object_type.key_of(id), &call.region, origin);
    }

    /// The catalog's entry for a CloudFormation type, which is added if it has none.
    fn cloud_control_type(&mut self, type_name: &str) -> Arc<ObjectType> {
        self.catalog.insert(self.catalog.controlled(type_name))
    }

    /// The CloudFormation type of an awscc resource. The resource's own type has lost the capitals, so the
    /// CloudFormation type is known only once a call has named it.
    fn awscc_type(&self, resource_type: &str) -> Option<&str> {
        let mut names = self
            .catalog
            .types()
            .filter_map(|object_type| object_type.cloudformation_type());
        names.find(|name| cloud_control::is_awscc_for(resource_type, name))
    }

    /// Tracks and claims the object of a resource that is managed through Cloud Control. `None` for any other resource,
    /// for an awscc type that is not known yet, and for a resource with no `id`.
    fn cloud_control_claim(&mut self, resource: &Resource) -> Option<Claim> {
        let attributes = &resource.attributes;
        let type_name = if resource.type_name == cloud_control::GENERIC
            && let Some(type_name) = attributes["type_name"].as_str()
        {
            type_name.to_owned()
        } else {
            self.awscc_type(&resource.type_name)?.to_owned()
        };
        let object_type = self.cloud_control_type(&type_name);
        let id = attributes["id"].as_str().filter(|id| !id.is_empty())?;
        let object = self.locate(&object_type, object_type.key_of(id), attributes);
        self.track(&object, &object_type);

        let mut values = Attributes::default();
        for (property, value) in cloud_control::properties(resource) {
            let name = name_in_catalog(&object_type, property);
            values.insert(name, self.attribute_value(&value));
        }
        Some(Claim {
            object,
            owns: true,
            values,
            ..Claim::default()
        })
    }

    /// Processes the calls made since this was last called: tracks the objects that they created, queues Cloud
    /// Control's requests, and drops the cached readings if any call wrote.
    fn track_calls(&mut self) {
        let calls = self.traffic.seen_after(self.calls_tracked);
        for captured in &calls {
            if let Some(type_name) = cloud_control::type_named_by(&captured.call)
                && captured.output().is_some()
            {
                self.cloud_control_type(type_name);
                if captured.changed_cloud() {
                    self.requests.push(captured.clone());
                }
            }
            if captured.changed_cloud() {
                self.track_write(captured);
            }
        }
        if calls.iter().any(|captured| captured.changed_cloud()) {
            self.forget_readings();
        }
        self.calls_tracked += calls.len();
    }

    /// Tracks the objects that, by the catalog, a write has created.
    fn track_write(&mut self, write: &CapturedCall) {
        let name = write.call.operation.call();
        for object_type in self.catalog.clone().types() {
            for creation in &object_type.created {
                if creation.call != name {
                    continue;
                }
                let exchange = json!({ "request": write.call.params, "answer": write.output() });
                for key in keys(&creation.key, &exchange) {
                    let resource_types = object_type.holders.keys().cloned().collect();
                    let origin = Origin {
                        call: write.id,
                        named: object_type.named,
                        resource_types,
                    };
                    self.track_created(object_type, key, &write.call.region, origin);
                }
            }
        }
    }

    /// Tracks an object that a call has created, and records that call as its origin.
    fn track_created(
        &mut self,
        object_type: &Arc<ObjectType>,
        key: Vec<String>,
        region: &str,
        origin: Origin,
    ) {
        self.track(&object_type.id(key, region), object_type).origin = Some(origin);
    }

    /// Starts tracking an object, unless it is tracked already, and returns its entry.
    fn track(&mut self, object: &ObjectId, object_type: &Arc<ObjectType>) -> &mut Tracked {
        let new = || Tracked {
            object_type: object_type.clone(),
            origin: None,
            presence: None,
            flaws: Vec::new(),
            tied_reads: Vec::new(),
        };
        self.tracked.entry(object.clone()).or_insert_with(new)
    }

    fn forget_readings(&mut self) {
        for tracked in self.tracked.values_mut() {
            tracked.presence = None;
        }
    }

    /// Builds the id of the object with this key, which means working out the object's region.
    ///
    /// The region comes from the resource's `region` attribute, which only newer providers have, or else from its ARN,
    /// or else from the tracked object. Failing those, it is the case's region.
    fn locate(&self, object_type: &ObjectType, key: Vec<String>, attributes: &Value) -> ObjectId {
        let tracked = self
            .tracked
            .keys()
            .find(|object| object.type_name == object_type.name && object.key == key);
        // A key that the cloud made up names one object, even if its service takes calls in only one region.
        if let Some(object) = tracked
            && !object_type.named
        {
            return object.clone();
        }
        let in_state = attributes["region"].as_str();
        let in_arn = attributes["arn"]
            .as_str()
            .and_then(|arn| arn.split(':').nth(3));
        let when_tracked = tracked.and_then(|object| object.region.as_deref());
        let region = [in_state, in_arn, when_tracked]
            .into_iter()
            .flatten()
            .find(|region| !region.is_empty())
            .unwrap_or(&self.reader.region);
        // If the catalog has no create call for the type, the regions in which its service was called decide.
        if let Read::Call(fetch) = &object_type.read
            && object_type.created.is_empty()
            && let Some(service) = fetch.request.call.split(':').next()
            && let Some(called) = self.region_called_instead(service, region)
        {
            return object_type.id(key, &called);
        }
        object_type.id(key, region)
    }

    /// The region of the last call to a service, if the service was never called in the `expected` one.
    fn region_called_instead(&self, service: &str, expected: &str) -> Option<String> {
        let calls = self.traffic.seen();
        let mut last_region = None;
        for captured in calls.iter() {
            if captured.call.operation.service() != service {
                continue;
            }
            if captured.call.region == expected {
                return None;
            }
            last_region = Some(&captured.call.region);
        }
        last_region.cloned()
    }

    /// The values of an object as the cloud gave it, under the names by which they are compared with state.
    fn values_in_cloud(&self, object_type: &ObjectType, found: &Value) -> Attributes {
        let whole = self.traffic.secrets.attribute_value(found, &Value::Null);
        let mut values = Attributes::default();
        if matches!(object_type.read, Read::Control(_))
            && let Some(properties) = found.as_object()
        {
            for (name, value) in properties {
                values.insert(squashed(name), self.attribute_value(value));
            }
        }
        for (name, path) in &object_type.values {
            values.insert(name.clone(), self.attribute_value(&path.pick(found)));
        }
        values.insert(WHOLE_OBJECT.to_owned(), whole);
        values
    }

    /// Prepares an attribute's value for comparison between state and cloud. The value is put in canonical form, in
    /// which false counts as unset.
    fn attribute_value(&self, value: &Value) -> AttributeValue {
        let mut comparable = canonical(value);
        // Providers leave a flag unset where the cloud has it off.
        if comparable == "false" {
            comparable = Default::default();
        }
        self.traffic.secrets.attribute_value(&comparable, value)
    }
}

/// Whether a resource could own an object, going by those parts of the key that the resource has.
fn fits_partial_key(resource: &Resource, object_type: &ObjectType, object: &ObjectId) -> bool {
    let Some(holder) = object_type.holders.get(&resource.type_name) else {
        return false;
    };
    if !holder.owns {
        return false;
    }
    for (query, part) in holder.key.iter().zip(&object.key) {
        let value = query.pick(&resource.attributes);
        let is_missing = value.is_null() || value == "";
        if !is_missing && value != **part {
            return false;
        }
    }
    true
}

/// Whether a resource's `id` points to this object: each part of the key contains the id, or is contained in it.
fn is_named_by_id(object: &ObjectId, id: &str) -> bool {
    object
        .key
        .iter()
        .all(|part| id.contains(part) || part.contains(id))
}

/// The catalog's name for a Cloud Control property, or the property itself if the catalog has none. `property` must
/// already have been through `squashed`.
fn name_in_catalog(object_type: &ObjectType, property: String) -> String {
    for (name, _) in &object_type.values {
        if squashed(name) == property {
            return name.clone();
        }
    }
    property
}
