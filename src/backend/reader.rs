//! Asks the cloud for one object, or deletes it, in the way that its type has.

use std::any::Any;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde_json::Value;

use super::account::Account;
use super::iam::Iam;
use super::json::items;
use super::{control, sdk};
use crate::api::aws::AwsOperation;
use crate::api::{ApiError, Operation};
use crate::catalog::{Fetch, ObjectType, Read, Request, Search};
use crate::history::Flaw;
use crate::model::ObjectId;

/// The names that services give to a page token, where the model has no paginator: first in the output, then in the next request.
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
pub fn next_page(operation: &Operation, params: &mut Value, output: &Value) -> bool {
    let has_more = |(in_output, in_request): &(&str, &str)| {
        output[in_output]
            .as_str()
            .is_some_and(|token| !token.is_empty() && params[in_request] != token)
    };
    let paging = operation.paging();
    let own = paging
        .iter()
        .map(|it| (it.answer_token.as_str(), it.request_token.as_str()));
    let next = own.chain(PAGE_TOKENS).find(has_more);
    next.inspect(|(in_output, in_request)| params[in_request] = output[in_output].clone())
        .is_some()
}

pub struct Reader {
    account: Arc<Account>,
    /// The region in which the objects of global services are read.
    pub region: String,
    iam: Iam,
    /// The flaws in the responses that have been read since `take_flaws`.
    flaws: Mutex<Vec<Flaw>>,
}

impl Reader {
    pub fn new(account: Arc<Account>, region: &str) -> Self {
        Self {
            iam: Iam::new(&sdk::config(account.clone(), region)),
            account,
            region: region.to_owned(),
            flaws: Mutex::default(),
        }
    }

    /// The flaws in the responses to the reads since the last call of this.
    pub fn take_flaws(&self) -> Vec<Flaw> {
        std::mem::take(&mut self.flaws.lock())
    }

    /// `None` only if the cloud says that there is no such object.
    pub async fn fetch(
        &self,
        object_type: &ObjectType,
        object: &ObjectId,
    ) -> Result<Option<Value>> {
        match &object_type.read {
            Read::Iam(kind) => self.iam.read(*kind, &object.key).await,
            Read::Control(name) => {
                control::read(
                    &self.control(self.region_of(object)),
                    name,
                    &object.key.join("|"),
                )
                .await
            }
            Read::Call(fetch) => self.fetch_with(fetch, object_type, object).await,
            Read::Never => bail!("no call reads its type"),
        }
    }

    /// An object that is picked from a listing may be on any of its pages.
    pub async fn fetch_with(
        &self,
        fetch: &Fetch,
        kind: &ObjectType,
        id: &ObjectId,
    ) -> Result<Option<Value>> {
        let mut found = None;
        let read = |output: &Value| {
            found = Some(fetch.pick(output, &kind.parts, &id.key)).filter(|found| !found.is_null());
            found.is_none()
        };
        self.pages(
            fetch,
            self.region_of(id),
            kind.params(&fetch.request, &id.key),
            read,
        )
        .await?;
        Ok(found)
    }

    /// Returns the items of every page of a listing.
    pub async fn list(
        &self,
        fetch: &Fetch,
        kind: &ObjectType,
        parent: &ObjectId,
    ) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        let read = |output: &Value| {
            all.extend(items(&fetch.pick(output, &kind.parts, &parent.key)).cloned());
            true
        };
        self.pages(
            fetch,
            self.region_of(parent),
            kind.params(&fetch.request, &parent.key),
            read,
        )
        .await?;
        Ok(all)
    }

    /// The keys that the search gives now, and did not give before.
    pub async fn search(&self, search: &Search) -> Result<Vec<Vec<String>>> {
        let request = Request {
            call: search.call.clone(),
            params: Value::Null,
        };
        let (fetch, mut all) = (
            Fetch {
                request,
                at: None,
                missing: search.missing.clone(),
            },
            Vec::new(),
        );
        let read = |output: &Value| {
            all.extend(
                search
                    .keys(output)
                    .into_iter()
                    .filter(|key| !search.before.contains(key)),
            );
            true
        };
        self.pages(&fetch, &self.region, search.params.clone(), read)
            .await?;
        Ok(all)
    }

    /// Gives `read` one page after another, for as long as it asks for more. An absent object has no page.
    async fn pages(
        &self,
        fetch: &Fetch,
        region: &str,
        mut params: Value,
        mut read: impl FnMut(&Value) -> bool,
    ) -> Result<()> {
        let operation = self.account.api.operation(&fetch.request.call)?;
        loop {
            let reply = self
                .account
                .call(&fetch.request.call, region, &params)
                .await?;
            self.flaws
                .lock()
                .extend_from_slice(reply.audit().unwrap_or_default());
            match (reply.output(), reply.error()) {
                (Some(output), _) if read(output) && next_page(&operation, &mut params, output) => {
                }
                (Some(_), _) => return Ok(()),
                (_, Some(error)) if self.says_absent(&operation, fetch, error) => return Ok(()),
                _ => bail!("{} answered {}", fetch.request.call, reply.explanation()),
            }
        }
    }

    /// An entry's codes hold for the sandbox, where they may have been learnt. AWS itself goes by the operation's model.
    fn says_absent(&self, operation: &Operation, fetch: &Fetch, error: &ApiError) -> bool {
        match (&**operation as &dyn Any).downcast_ref::<AwsOperation>() {
            Some(aws) if !self.account.upstream.is_emulated() => {
                aws.says_absent(error, &fetch.missing)
            }
            _ => fetch.means_absent(error),
        }
    }

    /// Makes way for the delete, and then deletes the object. Only the delete's own answer counts.
    pub async fn delete(&self, object_type: &ObjectType, object: &ObjectId) -> Result<()> {
        for content in &object_type.contents {
            for item in self.list(&content.list, object_type, object).await? {
                let params = object_type.params_with(&content.delete, &object.key, &item);
                let _ = self.remove(&content.delete, object, params).await;
            }
        }
        let send = async |request| {
            let revision = match &object_type.revision {
                Some(fetch) => self
                    .fetch_with(fetch, object_type, object)
                    .await?
                    .unwrap_or_default(),
                None => Value::Null,
            };
            self.remove(
                request,
                object,
                object_type.params_with(request, &object.key, &revision),
            )
            .await
        };
        for request in &object_type.prepare {
            let _ = send(request).await;
        }
        match (&object_type.delete, &object_type.read) {
            (Some(request), _) => send(request).await,
            (None, Read::Control(name)) => {
                control::delete(
                    &self.control(self.region_of(object)),
                    name,
                    &object.key.join("|"),
                )
                .await
            }
            (None, _) => bail!("the catalog has no `delete` for its type"),
        }
    }

    async fn remove(&self, request: &Request, object: &ObjectId, params: Value) -> Result<()> {
        let reply = self
            .account
            .call(&request.call, self.region_of(object), &params)
            .await?;
        let operation = self.account.api.operation(&request.call)?;
        let fetch = Fetch {
            request: request.clone(),
            at: None,
            missing: Vec::new(),
        };
        let was_absent = reply
            .error()
            .is_some_and(|error| self.says_absent(&operation, &fetch, error));
        if reply.output().is_none() && !was_absent {
            bail!("{} answered {}", request.call, reply.explanation());
        }
        Ok(())
    }

    /// Waits for the Cloud Control request with this token to end, and gives the id of the object that it made.
    pub async fn created_by_request(&self, region: &str, token: &str) -> Result<Option<String>> {
        Ok(
            control::made_by(&control::outcome(&self.control(region), token).await?)
                .map(str::to_owned),
        )
    }

    /// The identifiers of the objects of a CloudFormation type that have this text in a property.
    pub async fn controlled_with(&self, type_name: &str, text: &str) -> Result<Vec<String>> {
        control::holding(&self.control(&self.region), type_name, text).await
    }

    fn control(&self, region: &str) -> aws_sdk_cloudcontrol::Client {
        aws_sdk_cloudcontrol::Client::new(&sdk::config(self.account.clone(), region))
    }

    fn region_of<'a>(&'a self, object: &'a ObjectId) -> &'a str {
        object.region.as_deref().unwrap_or(&self.region)
    }
}
