//! A running server as a sweep sees it. Its objects are read and deleted at their addresses.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use http::{HeaderMap, Method, StatusCode};
use serde_json::Value;

use super::item::{Item, is_unique};
use super::view::{Address, Reading, View};
use crate::backend::custody::{Collection, Entry, Obstacle, SweptCloud, now};
use crate::backend::server::link::Link;
use crate::clock::Clock;
use crate::model::ObjectId;
use crate::support::shell_word;
use crate::target::ServerSpec;

/// For this many seconds after a create whose outcome is unknown, an object with its fixed name is taken to be its own.
const RECENT: u64 = 15 * 60;

pub struct SweptServer {
    pub spec: Arc<ServerSpec>,
    pub link: Link,
    /// The sweep is the run's own. After a run has ended, somebody else may have taken a name or a number that it used.
    pub is_run_alive: bool,
    /// The headers of a provider's write, to use in place of the target's.
    pub headers: Option<HeaderMap>,
}

/// How a journal names the object at an address.
pub(super) fn object_at(spec: &ServerSpec, address: &Address) -> ObjectId {
    ObjectId {
        type_name: spec.name.clone(),
        key: vec![address.to_string()],
        region: None,
    }
}

fn address_of(object: &ObjectId) -> Address {
    Address::parse(&object.key.concat())
}

impl SweptServer {
    pub(super) fn view(&self) -> View<'_> {
        View {
            spec: &self.spec,
            link: &self.link,
            headers: self.headers.as_ref(),
        }
    }

    /// The addresses that the journal has for what a write made, and at which that still is.
    async fn known_addresses(&self, entry: &Entry) -> Result<Vec<Address>> {
        let made = entry.made.iter().flat_map(|made| &made.objects);
        let Some(address) = made.chain(&entry.intent.free).next().map(address_of) else {
            return Ok(Vec::new());
        };
        match self.view().read(&address).await? {
            Reading::Absent => return Ok(Vec::new()),
            Reading::Found(found) => self.prove_own(entry, &address, &found).await?,
            // The listing decides.
            Reading::Refused(_) if entry.intent.collection.is_some() => return Ok(Vec::new()),
            // The write was an action on its parent, or made something that only the parent's delete reaches.
            Reading::Refused(_) if entry.intent.is_part => return Ok(Vec::new()),
            // No read is served there. The address has the case's prefix, so a delete can do no harm.
            Reading::Refused(error) if error.status == StatusCode::METHOD_NOT_ALLOWED => {
                ensure!(
                    address.path.contains(&entry.intent.case),
                    "{address} cannot be read"
                );
            }
            Reading::Refused(error) => bail!("{address} gave {}: {}", error.status, error.message),
        }
        Ok(vec![address])
    }

    /// Fails unless what was found at a write's address is still the write's own.
    async fn prove_own(&self, entry: &Entry, address: &Address, found: &Value) -> Result<()> {
        let intent = &entry.intent;
        if self.is_run_alive || address.path.contains(&intent.case) {
            return Ok(());
        }
        let (_, name) = address.parent_and_name();
        let is_own = match (&intent.collection, &intent.free, &entry.digest) {
            (Some(_), None, _) if is_unique(&name) => true,
            (_, _, Some(digest)) => self.view().digest(address).await?.as_ref() == Some(digest),
            (Some(collection), _, _) if !intent.has_fixed_name => {
                Item::of(found).is_marked(&collection.member, &intent.case)
            }
            _ => now() < intent.at + RECENT,
        };
        ensure!(
            is_own,
            "{address} may have been written by somebody else since"
        );
        Ok(())
    }

    /// The items of a collection that the case with this prefix has added.
    async fn listed(&self, collection: &Collection, prefix: &str) -> Result<Vec<Item>> {
        let listing = Address::parse(&collection.listing);
        let Some(mut items) = self.view().list(&listing).await? else {
            // The collection has gone with the object that it belonged to.
            ensure!(
                matches!(self.view().read(&listing).await?, Reading::Absent),
                "{listing} cannot be read"
            );
            return Ok(Vec::new());
        };
        if collection.value.contains(prefix) {
            items.retain(|item| item.is_marked(&collection.member, prefix));
        } else {
            items.retain(|item| item.get(&collection.member) == Some(&collection.value));
        }
        Ok(items)
    }

    /// Deletes the object at an address, which may be in a collection. Succeeds only if it is then seen to be gone.
    pub(super) async fn delete(
        &self,
        address: &Address,
        collection: Option<&Collection>,
        prefix: &str,
    ) -> Result<(), Obstacle> {
        let response = self.view().ask(Method::DELETE, &address.to_string()).await;
        let refusal = match self.view().reading_of(&response.map_err(passing)?) {
            Reading::Refused(error) => Some(error),
            Reading::Found(_) | Reading::Absent => None,
        };
        if let (None, Some(remains)) = (&refusal, self.view().remains_of(address)) {
            let purged = self.view().ask(Method::DELETE, &remains.to_string()).await;
            purged.map_err(passing)?;
        }
        let is_there = self
            .is_there(address, collection, prefix)
            .await
            .map_err(passing)?;
        match (is_there, refusal) {
            // An object that no call can read counts as gone if its delete succeeded.
            (Some(false), _) | (None, None) => Ok(()),
            (_, Some(error)) => Err(Obstacle {
                reason: format!("its delete gave {}: {}", error.status, error.message),
                is_lasting: [401, 403, 405, 501].contains(&error.status),
            }),
            (Some(true), None) => Err(still_there()),
        }
    }

    /// Whether there is an object at an address. `None` if neither a read nor a listing says.
    async fn is_there(
        &self,
        address: &Address,
        collection: Option<&Collection>,
        prefix: &str,
    ) -> Result<Option<bool>> {
        Ok(match (self.view().read(address).await?, collection) {
            (Reading::Found(_), _) => Some(true),
            (Reading::Absent, _) => Some(false),
            (Reading::Refused(_), None) => None,
            (Reading::Refused(_), Some(collection)) => {
                let (_, name) = address.parent_and_name();
                let items = self.listed(collection, prefix).await?;
                Some(
                    items
                        .iter()
                        .flat_map(Item::handles)
                        .any(|handle| handle == name),
                )
            }
        })
    }
}

fn passing(error: anyhow::Error) -> Obstacle {
    Obstacle {
        reason: format!("{error:#}"),
        is_lasting: false,
    }
}

fn still_there() -> Obstacle {
    passing(anyhow::anyhow!("it is still there after its delete"))
}

#[async_trait]
impl SweptCloud for SweptServer {
    fn clock(&self) -> Arc<Clock> {
        Arc::default()
    }

    fn permitting_flag(&self) -> Vec<String> {
        let address = &self.spec.address;
        if address.is_loopback() {
            return Vec::new();
        }
        vec!["--allow-host".into(), address.bare_host().into()]
    }

    /// In a store of keys, a key outlives the one that it starts with.
    fn deletes_parts_with_parent(&self) -> bool {
        false
    }

    fn can_find(&self, entry: &Entry) -> bool {
        entry.intent.free.is_some() || entry.intent.collection.is_some()
    }

    async fn find(&self, entry: &Entry, _run: &str) -> Result<Vec<ObjectId>> {
        let intent = &entry.intent;
        let mut addresses = self.known_addresses(entry).await?;
        // An object with a fixed name and a known address is at that address or gone. Another of its name is not ours.
        let has_address = intent.free.is_some()
            || entry
                .made
                .as_ref()
                .is_some_and(|made| !made.objects.is_empty());
        if addresses.is_empty()
            && !(intent.has_fixed_name && has_address)
            && let Some(collection) = &intent.collection
        {
            for item in self.listed(collection, &intent.case).await? {
                ensure!(
                    !intent.has_fixed_name || self.is_run_alive || now() < intent.at + RECENT,
                    "{} may have been made by somebody else since",
                    collection.value
                );
                let Some(address) = self
                    .view()
                    .locate(collection, &item, &intent.case, intent.has_fixed_name)
                    .await?
                else {
                    bail!(
                        "{} lists it, and no address was found to delete it at",
                        collection.listing
                    );
                };
                addresses.push(address);
            }
        }
        Ok(addresses
            .iter()
            .map(|address| object_at(&self.spec, address))
            .collect())
    }

    /// The server may still be at work on a write that got no response.
    fn may_show_late(&self, entry: &Entry, round: u32) -> bool {
        round == 0 && entry.made.is_none()
    }

    async fn remove(
        &self,
        entry: &Entry,
        object: &ObjectId,
        is_only_watched: bool,
    ) -> Result<(), Obstacle> {
        let address = address_of(object);
        let collection = entry.intent.collection.as_ref();
        if !is_only_watched {
            return self.delete(&address, collection, &entry.intent.case).await;
        }
        let is_there = self
            .is_there(&address, collection, &entry.intent.case)
            .await;
        match is_there.map_err(passing)? {
            Some(true) => Err(still_there()),
            Some(false) | None => Ok(()),
        }
    }

    fn removal(&self, _entry: &Entry, object: &ObjectId) -> Option<String> {
        let url = format!("{}{}", self.spec.address.origin(), address_of(object));
        Some(format!("send DELETE to {}", shell_word(&url)))
    }
}
