//! Whether a write may go through, and what it would make.

use anyhow::{Result, bail, ensure};
use http::Method;
use itertools::Itertools;
use percent_encoding::percent_decode_str;

use super::case::{Admission, Create, Guard, Made, Write};
use super::item::{self, Item};
use super::view::{Address, Reading, View};
use crate::api::rest::RestOperation;
use crate::backend::custody::Collection;

/// Where a write's address lies.
#[derive(PartialEq)]
enum Ground {
    /// The address is that of the object with this index in `made`.
    Own(usize),
    /// The address lies below an object of the case's that no other object can lie below.
    WithinOwn,
    /// The address has the case's prefix in it.
    Fresh,
    Shared,
}

/// A listing of the collection that a write would add to.
pub(super) struct Listing {
    pub address: Address,
    pub items: Vec<Item>,
}

impl Guard {
    /// Decides whether a write may be sent. The error is the reason to refuse it. A create with a fixed name still needs
    /// an experiment after this.
    pub(super) async fn admission(&self, write: &Write, made: &mut [Made]) -> Result<Admission> {
        let operation = RestOperation::of(&write.call);
        ensure!(
            operation.is_none_or(|operation| operation.procedure().is_none()),
            "no read shows what a GraphQL or JSON-RPC write would change"
        );
        // The server would resolve such a path to another than the one that the guard has judged.
        let path = percent_decode_str(&write.address.path).decode_utf8_lossy();
        ensure!(
            !path
                .split(['/', '\\'])
                .any(|segment| segment == ".." || segment == "."),
            "its path has a segment of dots"
        );
        let ground = self.ground_of(write, made).await?;
        if let Ground::Own(index) = ground {
            if made[index].is_gone && !write.is_delete() {
                // Nothing is there now, so the write either fails or makes the object again.
                return Ok(Admission::Create(Create {
                    free: Some(write.address.clone()),
                    has_fixed_name: !write.address.path.contains(&self.prefix),
                    is_repeat: true,
                    ..Create::default()
                }));
            }
            self.refuse_rename(write, &made[index])?;
            return Ok(Admission::Change(index));
        }
        let is_shared = ground == Ground::Shared;
        let foreign = || format!("this case did not make `{}`", write.address.path);
        if write.is_delete() {
            ensure!(!is_shared, foreign());
            return Ok(Admission::Other);
        }

        let reading = self.view(write).read(&write.address).await?;
        let mut create = Create {
            is_part: ground == Ground::WithinOwn,
            ..Create::default()
        };
        if let Some(listing) = self.listing_for(write, &reading).await? {
            if is_shared {
                self.refuse_taken_name(write, &listing, made).await?;
            }
            let mark = write.item.mark(&self.prefix);
            let (member, value) = match mark.or_else(|| write.item.name()) {
                Some(named) => named,
                None if is_shared => bail!(
                    "nothing that it sends has the case's prefix, by which a sweep would find what it makes; use `var.prefix` in a name"
                ),
                None => ("", ""),
            };
            create.has_fixed_name = is_shared && mark.is_none();
            create.collection = Some(Collection {
                path: write.address.to_string(),
                listing: listing.address.to_string(),
                member: member.into(),
                value: value.into(),
            });
            return Ok(Admission::Create(create));
        }
        match reading {
            Reading::Found(_) if is_shared => bail!(foreign()),
            Reading::Found(_) => return Ok(Admission::Other),
            Reading::Refused(error) if is_shared => bail!(
                "no read shows that it only creates: its own path gives {} to a GET, and no listing lies beside that",
                error.status
            ),
            Reading::Refused(error) if error.status >= 500 && !create.is_part => bail!(
                "no sweep could read what it makes, since its path gives {}: {}",
                error.status,
                error.message
            ),
            Reading::Refused(_) | Reading::Absent => {}
        }
        create.has_fixed_name = is_shared;
        create.free = Some(write.address.clone());
        Ok(Admission::Create(create))
    }

    /// Works out where a write's address lies. An address that a read proves to be an object's is added to that object.
    async fn ground_of(&self, write: &Write, made: &mut [Made]) -> Result<Ground> {
        let view = self.view(write);
        for address in write.address.upwards() {
            let is_whole = address == write.address;
            for (index, object) in made.iter_mut().enumerate().rev() {
                if !self.is_at(&view, object, &address, write).await? {
                    continue;
                }
                if is_whole {
                    return Ok(Ground::Own(index));
                }
                // In a store of keys, anybody's key may start with a fixed one.
                if !object.is_named_by_fixed_address() && !object.is_gone {
                    return Ok(Ground::WithinOwn);
                }
            }
        }
        Ok(if write.address.path.contains(&self.prefix) {
            Ground::Fresh
        } else {
            Ground::Shared
        })
    }

    /// Whether an address on the way to a write's is that of one of the case's objects.
    async fn is_at(
        &self,
        view: &View<'_>,
        object: &mut Made,
        address: &Address,
        write: &Write,
    ) -> Result<bool> {
        let known = object
            .addresses
            .iter()
            .find(|known| known.path == address.path);
        let Some(known) = known else {
            let (_, name) = address.parent_and_name();
            let is_named = object.item.handles().any(|handle| handle == name);
            let Create {
                collection,
                has_fixed_name,
                ..
            } = &object.create;
            let is_new = *has_fixed_name || object.item.has_fresh_name(&self.prefix);
            let may_be_own = is_new || address.is_within(collection.as_ref(), &self.prefix);
            if object.is_gone || !is_named || !may_be_own {
                return Ok(false);
            }
            let Reading::Found(found) = view.read(address).await? else {
                return Ok(false);
            };
            let is_same = object.item.is_same(&Item::of(&found), &self.prefix);
            if is_same {
                object.addresses.push(address.clone());
            }
            return Ok(is_same);
        };
        if object.is_gone {
            let is_free = !matches!(view.read(address).await?, Reading::Found(_));
            return Ok(is_free && (write.is_delete() || known == address));
        }
        if known == address || *address != write.address {
            return Ok(true);
        }
        if address.path.contains(&self.prefix) {
            // Another query may choose another place for the same path, such as a datacentre.
            return Ok(write.is_delete() || !matches!(view.read(address).await?, Reading::Absent));
        }
        // Another query may reach further, as one that deletes every key with this start does.
        Ok(view.digest(known).await? == view.digest(address).await?)
    }

    /// Refuses a write that would move an object to an address at which no sweep would look.
    fn refuse_rename(&self, write: &Write, object: &Made) -> Result<()> {
        let Some(collection) = &object.create.collection else {
            return Ok(());
        };
        let is_found_by_name = object.addresses.iter().all(|address| {
            let (_, name) = address.parent_and_name();
            name.contains(&self.prefix) || name == collection.value
        });
        let Some(new_name) = write.item.get(&collection.member) else {
            return Ok(());
        };
        // A sweep looks in the listing for the prefix, but never for an object that had a fixed name and an address.
        let can_be_found = new_name == collection.value
            || (new_name.contains(&self.prefix) && !object.create.has_fixed_name);
        ensure!(
            can_be_found || !is_found_by_name,
            "it would give the object a name by which no sweep could find it; keep `var.prefix` in the name"
        );
        Ok(())
    }

    /// The listing of the collection that a write adds to. That is the write's own path, its plural, or the path of the
    /// kind that the body names. `reading` is what the write's own path gave.
    pub(super) async fn listing_for(
        &self,
        write: &Write,
        reading: &Reading,
    ) -> Result<Option<Listing>> {
        let method = write.request.method();
        let (parent, last) = write.address.parent_and_name();
        let operation = RestOperation::of(&write.call);
        let values = operation.map(|operation| operation.path_values(&write.call.params));
        let names_object = values.iter().flatten().any(|value| value.ends_with(&last));
        if names_object || ![Method::POST, Method::PUT].contains(method) {
            return Ok(None);
        }
        let mut addresses = Vec::new();
        match reading {
            // A PUT replaces what its path has, even if that is a list.
            Reading::Found(_) if method == Method::PUT => {}
            Reading::Found(found) => {
                if item::listed(found, &write.address.path).is_some() {
                    addresses.push(write.address.clone());
                }
            }
            Reading::Absent if method == Method::PUT => {}
            Reading::Absent | Reading::Refused(_) => {
                let plural = match last.strip_suffix('y') {
                    Some(start) => format!("{start}ies"),
                    None => format!("{last}s"),
                };
                addresses.push(write.address.beside(parent).child(&plural));
                addresses.extend(write.item.get("kind").map(|kind| write.address.child(kind)));
            }
        }
        for address in addresses {
            if let Some(items) = self.view(write).list(&address).await? {
                return Ok(Some(Listing { address, items }));
            }
        }
        Ok(None)
    }

    /// Refuses a create that has the name of somebody's object, since it might overwrite that object. If the create has
    /// no name, any member in which all the listed objects differ may be their key.
    async fn refuse_taken_name(
        &self,
        write: &Write,
        listing: &Listing,
        made: &[Made],
    ) -> Result<()> {
        let is_own = |item: &&Item| {
            let mut live = made.iter().filter(|object| !object.is_gone);
            live.any(|object| {
                object.item.is_same(item, &self.prefix) || object.has_fixed_name_of(item, listing)
            })
        };
        // A member such as `source_name` is part of the key, so with the prefix in it the key is new.
        let mark = write.item.mark(&self.prefix).map(|(member, _)| member);
        let has_known_key = write.item.names().next().is_some()
            || mark.is_some_and(|member| member.ends_with("name") && member != "displayname");
        let others = listing
            .items
            .iter()
            .filter(|item| !is_own(item))
            .collect_vec();
        for (member, value) in write.item.members() {
            if value.contains(&self.prefix) {
                continue;
            }
            let is_name = write.item.names().any(|(name, _)| name == member);
            let values = others
                .iter()
                .filter_map(|item| item.get(member))
                .collect_vec();
            let may_be_key = !has_known_key && values.iter().all_unique();
            let is_listed = values.iter().any(|other| other.eq_ignore_ascii_case(value));
            let mut is_taken = is_listed && (is_name || may_be_key);
            // The listing may have more pages than were read.
            if is_name && !is_taken {
                let reading = self.view(write).read(&listing.address.child(value)).await?;
                is_taken = matches!(reading, Reading::Found(found) if !is_own(&&Item::of(&found)));
            }
            ensure!(
                !is_taken,
                "{} already has `{value}`, which this case did not make",
                listing.address.path
            );
        }
        Ok(())
    }
}

impl Made {
    /// Whether the object was created with a fixed name in this listing, and the item has that name.
    fn has_fixed_name_of(&self, item: &Item, listing: &Listing) -> bool {
        let collection = self.create.collection.as_ref();
        self.create.has_fixed_name
            && collection.is_some_and(|collection| {
                collection.listing == listing.address.to_string()
                    && item.get(&collection.member) == Some(&collection.value)
            })
    }

    fn is_named_by_fixed_address(&self) -> bool {
        self.create.has_fixed_name && self.create.free.is_some()
    }
}
