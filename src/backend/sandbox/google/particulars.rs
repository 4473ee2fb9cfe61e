//! The few much-used methods that follow none of Google's conventions.

use serde_json::{Value, json};

use super::filled::add_missing;
use super::serving::{Serving, already_exists, not_found, split};
use crate::api::google::long_running::root_url;
use crate::backend::json::items;
use crate::backend::sandbox::failure::Handled;
use crate::support::{plain_text, squashed};

impl Serving<'_> {
    /// Serves the call if it is one of these methods.
    pub(super) fn particular(&mut self) -> Option<Handled> {
        Some(
            match (self.service, self.operation.method().name.as_str()) {
                ("serviceusage", "services.batchEnable") => Ok(self.enable_services()),
                ("serviceusage", "services.list") => Ok(self.enabled_services()),
                ("serviceusage", "services.generateServiceIdentity") => Ok(self.service_identity()),
                ("dns", "changes.create") => self.change_records(),
                ("compute", "instances.insert") => self.create_instance(),
                ("secretmanager", name) if name.ends_with(".addVersion") => {
                    self.add_secret_version()
                }
                ("secretmanager", name) if name.ends_with(".access") => {
                    self.access_secret_version()
                }
                _ => return None,
            },
        )
    }

    fn enable_services(&mut self) -> Value {
        for id in items(&self.body["serviceIds"]).map(plain_text) {
            let name = format!("{}/{id}", self.name);
            self.store.put_at(
                self.service,
                &name,
                &json!({ "name": name, "state": "ENABLED" }),
            );
        }
        json!({})
    }

    fn enabled_services(&self) -> Value {
        let names = self
            .store
            .paths_in(self.service)
            .filter(|name| split(name).0 == self.name);
        let services = names.filter_map(|name| self.store.at(self.service, name));
        self.page_of(
            services
                .filter(|service| service["state"] == "ENABLED")
                .collect(),
        )
    }

    fn service_identity(&self) -> Value {
        let service = split(&self.name).1.split('.').next().unwrap_or_default();
        let email = format!(
            "service-{{{{ project_number }}}}@gcp-sa-{}.iam.gserviceaccount.com",
            squashed(service)
        );
        self.with_placeholders_filled(&json!({ "email": email }))
    }

    /// Carries out a change to a DNS zone, which deletes some sets of records and adds others.
    fn change_records(&mut self) -> Handled {
        let records = format!("{}/rrsets", split(&self.name).0);
        // A set is named by its name and its type together, and is still an object of the collection.
        let name_of = |set: &Value| {
            format!(
                "{records}/{} {}",
                plain_text(&set["name"]),
                plain_text(&set["type"])
            )
        };
        let deleted: Vec<_> = items(&self.body["deletions"]).map(name_of).collect();
        if let Some(missing) = deleted
            .iter()
            .find(|name| self.store.at(self.service, name).is_none())
        {
            return Err(not_found(missing));
        }
        let added: Vec<_> = items(&self.body["additions"])
            .map(|set| (name_of(set), set.clone()))
            .collect();
        let is_taken =
            |name: &String| !deleted.contains(name) && self.store.at(self.service, name).is_some();
        if let Some((taken, _)) = added.iter().find(|(name, _)| is_taken(name)) {
            return Err(already_exists(taken));
        }
        let mut change = self.create()?;
        for name in &deleted {
            self.store.delete_at(self.service, name);
        }
        for (name, set) in &added {
            self.store.put_at(self.service, name, set);
        }
        change["status"] = "done".into();
        Ok(self.save(change))
    }

    /// Creates a virtual machine, with each disk that it describes in place of naming.
    fn create_instance(&mut self) -> Handled {
        let mut instance = self.create()?;
        let (collection, machine) = split(&self.name);
        let root = root_url(self.service, &self.operation.document.version);
        for (index, attached) in list_in(&mut instance, "disks").enumerate() {
            let described = &attached["initializeParams"];
            if attached["source"].is_null() && attached["type"] != "SCRATCH" {
                let usual = if index == 0 {
                    machine.into()
                } else {
                    format!("{machine}-{index}")
                };
                let id = described["diskName"].as_str().unwrap_or(&usual);
                let name = format!("{}/disks/{id}", split(collection).0);
                let link = format!("{root}{name}");
                let mut disk = json!({ "name": id, "selfLink": link, "type": described["diskType"], "sizeGb": described["diskSizeGb"] });
                add_missing(&mut disk, described);
                add_missing(
                    &mut disk,
                    &json!({ "type": "pd-standard", "sizeGb": "10", "status": "READY" }),
                );
                self.store.put_at(self.service, &name, &disk);
                attached["source"] = link.into();
            }
            let usual = json!({ "deviceName": format!("persistent-disk-{index}"), "mode": "READ_WRITE", "type": "PERSISTENT" });
            add_missing(attached, &usual);
        }
        for (index, interface) in list_in(&mut instance, "networkInterfaces").enumerate() {
            add_missing(
                interface,
                &json!({ "name": format!("nic{index}"), "networkIP": "10.128.0.2" }),
            );
        }
        Ok(self.save(instance))
    }

    /// The versions of the secret with this name, the oldest first.
    fn secret_versions(&self, secret: &str) -> Vec<String> {
        let collection = format!("{secret}/versions");
        let names = self.store.paths_in(self.service);
        names
            .filter(|name| split(name).0 == collection)
            .map(str::to_owned)
            .collect()
    }

    fn add_secret_version(&mut self) -> Handled {
        self.object()?;
        self.name = format!(
            "{}/versions/{}",
            self.name,
            self.secret_versions(&self.name).len() + 1
        );
        let payload = format!("{}/:payload/of", self.name);
        let version = self.save(json!({ "name": self.name, "state": "ENABLED" }));
        self.store.put_at(self.service, &payload, &self.body);
        Ok(version)
    }

    fn access_secret_version(&mut self) -> Handled {
        if let Some(secret) = self.name.strip_suffix("/versions/latest") {
            self.name = self.secret_versions(secret).pop().unwrap_or_default();
        }
        let stored = self
            .store
            .at(self.service, &format!("{}/:payload/of", self.name));
        let stored = stored.ok_or_else(|| not_found(&self.name))?;
        Ok(json!({ "name": self.name, "payload": stored["payload"] }))
    }
}

/// The objects in one of an object's lists.
fn list_in<'a>(object: &'a mut Value, member: &str) -> impl Iterator<Item = &'a mut Value> {
    let list = object.get_mut(member).and_then(Value::as_array_mut);
    list.into_iter().flatten().filter(|item| item.is_object())
}
