//! Asks the cloud for one object, or deletes it, in the way that its type has.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::Value;

use super::account::Account;
use super::iam::Iam;
use super::json::items;
use super::{control, sdk};
use crate::api::is_not_found;
use crate::catalog::{Fetch, ObjectType, Read, Request};
use crate::model::ObjectId;

/// The names that services give to a page token: first in the output, then in the next request.
const PAGE_TOKENS: [(&str, &str); 7] = [
    ("NextMarker", "Marker"),
    ("Marker", "Marker"),
    ("NextToken", "NextToken"),
    ("nextToken", "nextToken"),
    ("position", "position"),
    ("NextKeyMarker", "KeyMarker"),
    ("ContinuationToken", "ContinuationToken"),
];

/// Sets a listing's parameters for its next page, and says whether there is one.
pub fn next_page(params: &mut Value, output: &Value) -> bool {
    let has_more = |(in_output, in_request): &(&str, &str)| {
        output[in_output].as_str().is_some_and(|token| !token.is_empty() && params[in_request] != token)
    };
    let next = PAGE_TOKENS.into_iter().find(has_more);
    next.inspect(|(in_output, in_request)| params[in_request] = output[in_output].clone()).is_some()
}

pub struct Reader {
    account: Arc<Account>,
    /// The region in which the objects of global services are read.
    pub region: String,
    iam: Iam,
}

impl Reader {
    pub fn new(account: Arc<Account>, region: &str) -> Self {
        Self { iam: Iam::new(&sdk::config(account.clone(), region)), account, region: region.to_owned() }
    }

    /// `None` only if the cloud says that there is no such object.
    pub async fn fetch(&self, object_type: &ObjectType, object: &ObjectId) -> Result<Option<Value>> {
        match &object_type.read {
            Read::Iam(kind) => self.iam.read(*kind, &object.key).await,
            Read::Control(name) => {
                control::read(&self.control(self.region_of(object)), name, &object.key.join("|")).await
            }
            Read::Call(fetch) => self.fetch_with(fetch, object_type, object).await,
        }
    }

    pub async fn fetch_with(&self, fetch: &Fetch, kind: &ObjectType, id: &ObjectId) -> Result<Option<Value>> {
        let output = self.output(fetch, id, &kind.params(&fetch.request, &id.key)).await?;
        let found = output.map(|output| fetch.pick(&output, &kind.parts, &id.key));
        Ok(found.filter(|found| !found.is_null()))
    }

    /// Returns the items of every page of a listing.
    pub async fn list(&self, fetch: &Fetch, kind: &ObjectType, parent: &ObjectId) -> Result<Vec<Value>> {
        let (mut params, mut all) = (kind.params(&fetch.request, &parent.key), Vec::new());
        while let Some(output) = self.output(fetch, parent, &params).await? {
            all.extend(items(&fetch.pick(&output, &kind.parts, &parent.key)).cloned());
            if !next_page(&mut params, &output) {
                break;
            }
        }
        Ok(all)
    }

    async fn output(&self, fetch: &Fetch, object: &ObjectId, params: &Value) -> Result<Option<Value>> {
        let reply = self.account.call(&fetch.request.call, self.region_of(object), params).await?;
        match (reply.output(), reply.error()) {
            (Some(output), _) => Ok(Some(output.clone())),
            (_, Some(error)) if fetch.means_absent(error) => Ok(None),
            _ => bail!("{} answered {}", fetch.request.call, reply.explanation()),
        }
    }

    /// Deletes the object's contents, and then the object.
    pub async fn delete(&self, object_type: &ObjectType, object: &ObjectId) -> Result<()> {
        for content in &object_type.contents {
            for item in self.list(&content.list, object_type, object).await? {
                let params = object_type.params_with(&content.delete, &object.key, &item);
                self.remove(&content.delete, object, params).await?;
            }
        }
        match (&object_type.delete, &object_type.read) {
            (Some(request), _) => {
                self.remove(request, object, object_type.params(request, &object.key)).await
            }
            (None, Read::Control(name)) => {
                control::delete(&self.control(self.region_of(object)), name, &object.key.join("|")).await
            }
            (None, _) => bail!("the catalog has no `delete` for its type"),
        }
    }

    async fn remove(&self, request: &Request, object: &ObjectId, params: Value) -> Result<()> {
        let reply = self.account.call(&request.call, self.region_of(object), &params).await?;
        if reply.output().is_none() && !reply.error().is_some_and(is_not_found) {
            bail!("{} answered {}", request.call, reply.explanation());
        }
        Ok(())
    }

    /// Waits for the Cloud Control request with this token to end, and gives the id of the object that it made.
    pub async fn created_by_request(&self, region: &str, token: &str) -> Result<Option<String>> {
        Ok(control::made_by(&control::outcome(&self.control(region), token).await?).map(str::to_owned))
    }

    fn control(&self, region: &str) -> aws_sdk_cloudcontrol::Client {
        aws_sdk_cloudcontrol::Client::new(&sdk::config(self.account.clone(), region))
    }

    fn region_of<'a>(&'a self, object: &'a ObjectId) -> &'a str {
        object.region.as_deref().unwrap_or(&self.region)
    }
}
