//! Journals an admitted write, sends it, and journals what came of it.

use anyhow::Result;
use http::StatusCode;

use super::case::{Admission, Create, Guard, Made, Write};
use super::item::Item;
use super::swept::object_at;
use super::view::{Address, Reading};
use crate::api::rest::RestOperation;
use crate::api::{ApiError, Reply};
use crate::backend::custody::{Intent, Journal, Record, now};

impl Guard {
    /// Sends a write. The error is the reason why it was not sent.
    pub(super) async fn carry_out(
        &self,
        write: &Write,
        admission: Admission,
        made: &mut Vec<Made>,
    ) -> Result<Reply, String> {
        let custody = self.keeper.custody()?;
        let journal = &custody.journal;
        let _writing = custody.begin_write().await?;
        match &admission {
            Admission::Create(_) => custody.count_create()?,
            Admission::Change(index) if made[*index].create.has_fixed_name => {
                let write = made[*index].write;
                journal.note(Record::Left {
                    write,
                    digest: None,
                });
            }
            Admission::Change(_) | Admission::Other => {}
        }
        let id = journal.intend(self.intent(write, &admission), None)?;

        let operation = RestOperation::of(&write.call).ok_or("it is no call to a server")?;
        let link = &self.keeper.link;
        let reply = link
            .call(write.request.clone(), &write.call, operation, write.caller)
            .await;
        if let Some(output) = reply.output() {
            self.api.note_write(operation, &write.call.params, output);
        }
        // If a read fails here, the journal keeps the write as one whose outcome is unknown, which a sweep can deal with.
        let _ = match admission {
            // After a server error, or with no response, the write may have happened.
            Admission::Create(_) if reply.error().is_some_and(is_refusal) => {
                journal.note(Record::Refused { write: id });
                Ok(())
            }
            Admission::Create(create) => {
                made.push(Made {
                    write: id,
                    addresses: Vec::from_iter(create.free.clone()),
                    item: reply.output().map(Item::of).unwrap_or_default(),
                    create,
                    is_gone: false,
                });
                let index = made.len() - 1;
                let object = &mut made[index];
                let noted = self.note_create(write, &reply, object, journal).await;
                self.undo_if_hidden(write, object, journal).await?;
                noted
            }
            Admission::Change(index) => {
                self.note_change(write, &reply, &mut made[index], journal)
                    .await
            }
            Admission::Other => Ok(()),
        };
        Ok(reply)
    }

    fn intent(&self, write: &Write, admission: &Admission) -> Intent {
        let intent = Intent {
            at: now(),
            case: self.prefix.clone(),
            call: write.call.operation.call(),
            ..Intent::default()
        };
        let Admission::Create(create) = admission else {
            return intent;
        };
        let Create {
            free,
            collection,
            has_fixed_name,
            is_part,
            ..
        } = create.clone();
        Intent {
            creates: true,
            free: free.map(|address| object_at(&self.keeper.spec, &address)),
            names: collection
                .iter()
                .map(|collection| collection.value.clone())
                .collect(),
            collection,
            has_fixed_name,
            is_part,
            ..intent
        }
    }

    /// Finds the address of what a create has made, and journals it.
    async fn note_create(
        &self,
        write: &Write,
        reply: &Reply,
        object: &mut Made,
        journal: &Journal,
    ) -> Result<()> {
        let view = self.view(write);
        if let Some(collection) = &object.create.collection {
            if object.item.names().next().is_none() && object.item.id().is_none() {
                let items = view.list(&Address::parse(&collection.listing)).await?;
                let mut items = items.into_iter().flatten();
                let listed =
                    items.rfind(|item| item.get(&collection.member) == Some(&collection.value));
                object.item = listed.unwrap_or_default();
            }
            if object.addresses.is_empty() {
                let has_fixed_name = object.create.has_fixed_name;
                let locating = view.locate(collection, &object.item, &self.prefix, has_fixed_name);
                object.addresses.extend(locating.await?);
            }
        }
        let remains = object
            .addresses
            .first()
            .and_then(|first| view.remains_of(first));
        object.addresses.extend(remains);
        if matches!(reply, Reply::Responded { .. }) {
            self.note_whereabouts(write, object, journal).await?;
        }
        Ok(())
    }

    /// Deletes a new object if the target's headers do not show it, as when a header of the provider's chooses a namespace.
    /// A sweep would miss that object, or delete another in its place. The error is the reason to refuse the create.
    async fn undo_if_hidden(
        &self,
        write: &Write,
        object: &mut Made,
        journal: &Journal,
    ) -> Result<(), String> {
        let Some(address) = object.addresses.first() else {
            return Ok(());
        };
        let mut swept = self.keeper.swept();
        let is_missed = async || matches!(swept.view().read(address).await, Ok(Reading::Absent));
        // The second look is for a server that shows a write late.
        let is_hidden = is_missed().await
            && matches!(self.view(write).read(address).await, Ok(Reading::Found(_)))
            && is_missed().await;
        if !is_hidden || self.is_let_through(write) {
            return Ok(());
        }
        swept.headers = Some(write.request.headers().clone());
        let collection = object.create.collection.as_ref();
        let mut reason = format!(
            "the target's `headers` do not show {address}, so no sweep could delete it; add the provider's header for the namespace or the account"
        );
        if let Err(obstacle) = swept.delete(address, collection, &self.prefix).await {
            reason += &format!(", and delete it by hand, since {}", obstacle.reason);
            self.keeper.undeleted.lock().get_or_insert(reason.clone());
        }
        object.is_gone = true;
        journal.note(Record::Gone {
            write: object.write,
        });
        Err(reason)
    }

    /// Journals that a write has deleted one of the case's objects, or else how it has left the object.
    async fn note_change(
        &self,
        write: &Write,
        reply: &Reply,
        object: &mut Made,
        journal: &Journal,
    ) -> Result<()> {
        if object.is_gone {
            return Ok(());
        }
        if write.is_delete() {
            let address = object.addresses.first().unwrap_or(&write.address);
            if matches!(self.view(write).read(address).await?, Reading::Absent) {
                object.is_gone = true;
                journal.note(Record::Gone {
                    write: object.write,
                });
                return Ok(());
            }
            if reply.given().status == StatusCode::ACCEPTED {
                journal.note(Record::Deleting {
                    write: object.write,
                });
            }
        }
        self.note_whereabouts(write, object, journal).await
    }

    /// Journals an object's address. For a fixed name it also journals a digest, by which a later sweep can tell that
    /// nobody has written there since.
    async fn note_whereabouts(
        &self,
        write: &Write,
        object: &Made,
        journal: &Journal,
    ) -> Result<()> {
        let address = object.addresses.first();
        journal.note(Record::Done {
            write: object.write,
            objects: Vec::from_iter(address.map(|address| object_at(&self.keeper.spec, address))),
            others: Vec::new(),
        });
        if object.create.has_fixed_name
            && let Some(address) = address
        {
            let digest = self.view(write).digest(address).await?;
            journal.note(Record::Left {
                write: object.write,
                digest,
            });
        }
        Ok(())
    }
}

/// Whether an error shows that a write did nothing. A server may answer a create that it has done with a 302 or a 303.
fn is_refusal(error: &ApiError) -> bool {
    error.status < 500 && ![302, 303].contains(&error.status)
}
