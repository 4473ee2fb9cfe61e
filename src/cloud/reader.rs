//! Asks the cloud for one object, or deletes it, in the way that its type has.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::Value;

use super::iam::Iam;
use super::{Account, ObjectType, Read, control, is_not_found};
use crate::history::ObjectId;

pub(super) struct Reader {
    account: Arc<Account>,
    /// For the objects of global services.
    pub region: String,
    iam: Iam,
}

impl Reader {
    pub fn new(account: Arc<Account>, region: &str) -> Self {
        Self { iam: Iam::new(account.clone(), region), account, region: region.to_owned() }
    }

    /// `None` only if the cloud says that there is no such object.
    pub async fn fetch(&self, object_type: &ObjectType, object: &ObjectId) -> Result<Option<Value>> {
        let fetch = match &object_type.read {
            Read::Iam(kind) => return self.iam.read(*kind, &object.key).await,
            Read::Control(name) => {
                return control::read(&self.control(self.region_of(object)), name, &object.key.join("|"))
                    .await;
            }
            Read::Call(fetch) => fetch,
        };
        let params = object_type.params(&fetch.request, &object.key);
        let reply = self.account.call(&fetch.request.call, self.region_of(object), &params).await?;
        match (reply.answer(), reply.error()) {
            (Some(answer), _) => {
                Ok(Some(fetch.pick(answer, &object_type.parts, &object.key)).filter(|found| !found.is_null()))
            }
            (_, Some(error)) if fetch.means_absent(error) => Ok(None),
            _ => bail!("{} answered {}", fetch.request.call, reply.explanation()),
        }
    }

    pub async fn delete(&self, object_type: &ObjectType, object: &ObjectId) -> Result<()> {
        let region = self.region_of(object);
        let request = match (&object_type.delete, &object_type.read) {
            (Some(request), _) => request,
            (None, Read::Control(name)) => {
                return control::delete(&self.control(region), name, &object.key.join("|")).await;
            }
            (None, _) => bail!("the catalog has no `delete` for its type"),
        };
        let reply =
            self.account.call(&request.call, region, &object_type.params(request, &object.key)).await?;
        if reply.answer().is_none() && !reply.error().is_some_and(is_not_found) {
            bail!("{} answered {}", request.call, reply.explanation());
        }
        Ok(())
    }

    pub fn control(&self, region: &str) -> aws_sdk_cloudcontrol::Client {
        control::client(self.account.clone(), region)
    }

    fn region_of<'a>(&'a self, object: &'a ObjectId) -> &'a str {
        object.region.as_deref().unwrap_or(&self.region)
    }
}
