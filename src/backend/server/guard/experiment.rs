//! Finds out whether what a create makes can be deleted, before the create may have a fixed name.
//!
//! The experiment sends the same create with the case's prefix added to the name, and deletes what that makes. It also
//! shows that the name is one: a path that only looks like an object's address gives an error.

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use http::HeaderValue;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde_json::Value;

use super::case::{Admission, Create, Guard, Made, Write};
use super::item::Item;
use super::keeper::Undo;
use super::view::{Address, Reading};
use crate::backend::custody::{Collection, Record};
use crate::support::squashed;

const ADVICE: &str = "use `var.prefix` in its name";

impl Guard {
    /// Completes the admission of a create with a fixed name. The error is the reason to refuse it.
    pub(super) async fn prove_undo(
        &self,
        write: &Write,
        create: &mut Create,
        made: &mut Vec<Made>,
    ) -> Result<()> {
        let method = write.request.method();
        // What holds for one listing may not hold for a longer one, which could have a second page.
        let place = match &create.collection {
            Some(collection) => {
                let count = self.count(write, collection).await?;
                format!("{method} {} beside {count}", collection.path)
            }
            None => format!("{method} under {}", write.address.parent_and_name().0),
        };
        // A header may choose a namespace, in which the same path is another place.
        let mut headers = write.request.headers().clone();
        headers.remove(CONTENT_LENGTH);
        let kind = format!("{place} with {headers:?}");
        let learnt = self.keeper.learnt.lock().get(&kind).cloned();
        let undo = match learnt {
            Some(undo) => undo,
            None => {
                let undo = self
                    .experiment(write, create.collection.as_ref(), made)
                    .await;
                undo.map_err(|why| {
                    anyhow!("no way to delete what it makes is known, since {why:#}; {ADVICE}")
                })?
            }
        };
        self.keeper.learnt.lock().insert(kind, undo.clone());

        if let (Undo::ByName(parent), Some(collection)) = (undo, &create.collection) {
            let address = write.address.beside(parent).child(&collection.value);
            let is_own = made
                .iter()
                .any(|own| !own.is_gone && own.addresses.contains(&address));
            let is_free = matches!(self.view(write).read(&address).await?, Reading::Absent);
            ensure!(
                is_free || is_own,
                "this case did not make `{}`",
                address.path
            );
            create.free = Some(address);
        }
        Ok(())
    }

    async fn experiment(
        &self,
        write: &Write,
        collection: Option<&Collection>,
        made: &mut Vec<Made>,
    ) -> Result<Undo> {
        let name = match collection {
            Some(collection) => collection.value.clone(),
            None => write.address.parent_and_name().1,
        };
        let fresh_name = format!("{name}-{}", self.prefix);
        let twin = self.renamed(write, collection.is_none(), &name, &fresh_name)?;
        let count_before = match collection {
            Some(collection) => self.count(write, collection).await?,
            None => 0,
        };
        let admission = self.admission(&twin, made).await?;
        ensure!(
            matches!(&admission, Admission::Create(create) if !create.has_fixed_name),
            "its name cannot be changed"
        );
        let reply = self
            .carry_out(&twin, admission, made)
            .await
            .map_err(anyhow::Error::msg)?;
        ensure!(
            reply.output().is_some(),
            "under another name it gives {}",
            reply.explanation()
        );
        let is_whole_listing = match collection {
            Some(collection) => self.count(write, collection).await? == count_before + 1,
            None => true,
        };

        let object = made.last_mut().context("it makes nothing")?;
        let address = object.addresses.first().cloned();
        let address = address.context("no read finds what it makes")?;
        let (parent, last) = address.parent_and_name();
        let by_name = address.beside(parent).child(&fresh_name);
        let has_named_address = matches!(self.view(write).read(&by_name).await?, Reading::Found(_));
        let swept = self.keeper.swept();
        if let Err(obstacle) = swept
            .delete(&address, object.create.collection.as_ref(), &self.prefix)
            .await
        {
            bail!(obstacle.reason);
        }
        object.is_gone = true;
        let custody = self.keeper.custody().map_err(anyhow::Error::msg)?;
        custody.journal.note(Record::Gone {
            write: object.write,
        });

        if has_named_address {
            return Ok(Undo::ByName(parent.into()));
        }
        ensure!(
            is_whole_listing && last != fresh_name,
            "its listing does not show every object"
        );
        Ok(Undo::ById)
    }

    async fn count(&self, write: &Write, collection: &Collection) -> Result<usize> {
        let items = self
            .view(write)
            .list(&Address::parse(&collection.listing))
            .await?;
        Ok(items.context("its listing cannot be read")?.len())
    }

    /// Makes a copy of a write for an object of another name. The name is replaced in the body, and also at the end of the path if
    /// `is_in_path`.
    fn renamed(
        &self,
        write: &Write,
        is_in_path: bool,
        name: &str,
        fresh_name: &str,
    ) -> Result<Write> {
        let mut request = write.request.clone();
        // The server would take the real create for a repeat of this one.
        request.headers_mut().remove("idempotency-key");
        if is_in_path {
            let (parent, _) = write.address.parent_and_name();
            let path = write.address.beside(parent).child(fresh_name).path;
            let query = request.uri().query().map(|query| format!("?{query}"));
            *request.uri_mut() = format!("{path}{}", query.unwrap_or_default()).parse()?;
        }
        let mut body = write.call.params["body"].clone();
        if rename(&mut body, &write.item, name, fresh_name) {
            *request.body_mut() = Bytes::from(body.to_string());
            request.headers_mut().remove(CONTENT_LENGTH);
            request
                .headers_mut()
                .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let call = self.api.identify(&request);
        Ok(self.write_of(request, call, write.caller))
    }
}

/// Replaces a name in those members of a body that name `item`, at any depth. Returns whether there was one.
fn rename(body: &mut Value, item: &Item, name: &str, fresh_name: &str) -> bool {
    let mut has_renamed = false;
    for (member, value) in body.as_object_mut().into_iter().flatten() {
        if value == name && item.names().any(|(naming, _)| naming == squashed(member)) {
            *value = fresh_name.into();
            has_renamed = true;
        }
        has_renamed |= rename(value, item, name, fresh_name);
    }
    has_renamed
}
