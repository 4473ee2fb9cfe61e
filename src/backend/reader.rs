//! Reads or deletes one object in the cloud, with the calls that the catalog gives for its type.
//!
//! A `Fetch` is a read from the catalog: a call, the query `at` that picks a value from its response, and the error
//! codes `missing` that mean "absent". A `Search` is a listing that finds what one create made. A *revision* is a value
//! such as an ETag, which changes with each write and which a delete must quote.

use std::any::Any;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;
use serde_json::Value;

use super::account::Account;
use super::iam::Iam;
use super::json::items;
use super::{control, sdk};
use crate::api::PAGE_TOKENS;
use crate::api::aws::AwsOperation;
use crate::api::{ApiError, Operation};
use crate::catalog::{BoundRead, Fetch, ObjectType, Read, Request, Search};
use crate::history::Flaw;
use crate::model::ObjectId;

/// Sets a listing's parameters for its next page, and says whether there is one.
pub fn next_page(operation: &Operation, params: &mut Value, output: &Value) -> bool {
    let paging = operation.paging();
    let modelled = paging
        .iter()
        .map(|paging| (paging.answer_token.as_str(), paging.request_token.as_str()));
    for (in_output, in_request) in modelled.chain(PAGE_TOKENS) {
        // A service that repeats the token which it was sent has no further page.
        if let Some(token) = output[in_output].as_str()
            && !token.is_empty()
            && params[in_request] != token
        {
            params[in_request] = token.into();
            return true;
        }
    }
    false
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

    /// The flaws in the responses to the reads since this was last called.
    pub fn take_flaws(&self) -> Vec<Flaw> {
        std::mem::take(&mut self.flaws.lock())
    }

    /// Reads one object. `None` only if the cloud says that there is no such object.
    pub async fn fetch(
        &self,
        object_type: &ObjectType,
        object: &ObjectId,
    ) -> Result<Option<Value>> {
        match &object_type.read {
            Read::Iam(kind) => self.iam.read(*kind, &object.key).await,
            Read::Control(name) => {
                let client = self.control(self.region_of(object));
                control::read(&client, name, &object.key.join("|")).await
            }
            Read::Call(fetch) => self.fetch_with(fetch, object_type, object).await,
            Read::Never => bail!("no call reads its type"),
        }
    }

    /// Reads an object with the given call. An object that is picked from a listing may be on any of its pages.
    pub async fn fetch_with(
        &self,
        fetch: &Fetch,
        kind: &ObjectType,
        id: &ObjectId,
    ) -> Result<Option<Value>> {
        let mut found = None;
        let visit = |output: &Value| {
            let picked = fetch.pick(output, &kind.parts, &id.key);
            if picked.is_null() {
                return ControlFlow::Continue(());
            }
            found = Some(picked);
            ControlFlow::Break(())
        };
        let params = kind.params(&fetch.request, &id.key);
        self.visit_pages(fetch, self.region_of(id), params, visit)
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
        let mut listed = Vec::new();
        let visit = |output: &Value| {
            let page = fetch.pick(output, &kind.parts, &parent.key);
            listed.extend(items(&page).cloned());
            ControlFlow::Continue(())
        };
        let params = kind.params(&fetch.request, &parent.key);
        self.visit_pages(fetch, self.region_of(parent), params, visit)
            .await?;
        Ok(listed)
    }

    /// Makes a tied read of an object, and returns what each page of the response has of the object. There are no pages
    /// if the cloud says that there is no such thing, as it does for a setting that is not set.
    pub async fn tied(&self, read: &BoundRead, object: &ObjectId) -> Result<Vec<Value>> {
        let fetch = read.fetch();
        let mut pages = Vec::new();
        let visit = |output: &Value| {
            pages.push(read.object_in(output));
            ControlFlow::Continue(())
        };
        let params = fetch.request.params.clone();
        self.visit_pages(&fetch, self.region_of(object), params, visit)
            .await?;
        Ok(pages)
    }

    /// Runs a search over all its pages, and returns the keys that it finds, except those in `search.before`.
    pub async fn search(&self, search: &Search) -> Result<Vec<Vec<String>>> {
        let request = Request {
            call: search.call.clone(),
            params: Value::Null,
        };
        // `visit_pages` needs only the call's name and the `missing` codes. The search has its own parameters and
        // query.
        let fetch = Fetch {
            request,
            at: None,
            missing: search.missing.clone(),
        };
        let mut keys = Vec::new();
        let visit = |output: &Value| {
            keys.extend(search.keys(output));
            ControlFlow::Continue(())
        };
        self.visit_pages(&fetch, &self.region, search.params.clone(), visit)
            .await?;
        keys.retain(|key| !search.before.contains(key));
        Ok(keys)
    }

    /// Gives `visit` one page after another, until it breaks off or there are no more. An absent object has no page.
    async fn visit_pages(
        &self,
        fetch: &Fetch,
        region: &str,
        mut params: Value,
        mut visit: impl FnMut(&Value) -> ControlFlow<()>,
    ) -> Result<()> {
        let call = &fetch.request.call;
        let operation = self.account.api.operation(call)?;
        loop {
            let reply = self.account.call(call, region, &params).await?;
            let flaws = reply.audit().unwrap_or_default();
            self.flaws.lock().extend_from_slice(flaws);
            let Some(output) = reply.output() else {
                if let Some(error) = reply.error()
                    && self.says_absent(&operation, fetch, error)
                {
                    return Ok(());
                }
                bail!("{call} answered {}", reply.explanation());
            };
            if visit(output).is_break() || !next_page(&operation, &mut params, output) {
                return Ok(());
            }
        }
    }

    /// Whether an error says that the object does not exist.
    ///
    /// In the sandbox, the catalog entry's error codes decide, since they may have been learnt there. On real AWS, the
    /// operation's model is consulted.
    fn says_absent(&self, operation: &Operation, fetch: &Fetch, error: &ApiError) -> bool {
        match (&**operation as &dyn Any).downcast_ref::<AwsOperation>() {
            Some(aws) if !self.account.upstream.is_emulated() => {
                aws.says_absent(error, &fetch.missing)
            }
            _ => fetch.means_absent(error),
        }
    }

    /// Deletes an object, after emptying it and sending its type's `prepare` calls. Failures of those earlier writes
    /// are ignored, since the delete itself fails if they mattered.
    pub async fn delete(&self, object_type: &ObjectType, object: &ObjectId) -> Result<()> {
        for content in &object_type.contents {
            for item in self.list(&content.list, object_type, object).await? {
                let params = object_type.params_with(&content.delete, &object.key, &item);
                let _ = self.remove(&content.delete, object, params).await;
            }
        }
        for request in &object_type.prepare {
            let _ = self.remove_at_revision(request, object_type, object).await;
        }
        if let Some(request) = &object_type.delete {
            return self.remove_at_revision(request, object_type, object).await;
        }
        let Read::Control(name) = &object_type.read else {
            bail!("the catalog has no `delete` for its type");
        };
        let client = self.control(self.region_of(object));
        control::delete(&client, name, &object.key.join("|")).await
    }

    /// Sends one write of an object's removal, with the object's present revision if its type has one.
    async fn remove_at_revision(
        &self,
        request: &Request,
        object_type: &ObjectType,
        object: &ObjectId,
    ) -> Result<()> {
        let revision = match &object_type.revision {
            Some(fetch) => self.fetch_with(fetch, object_type, object).await?,
            None => None,
        };
        let params = object_type.params_with(request, &object.key, &revision.unwrap_or_default());
        self.remove(request, object, params).await
    }

    /// Sends one write of an object's removal. It is no error if what the write removes is absent already.
    async fn remove(&self, request: &Request, object: &ObjectId, params: Value) -> Result<()> {
        let reply = self
            .account
            .call(&request.call, self.region_of(object), &params)
            .await?;
        let operation = self.account.api.operation(&request.call)?;
        // With no `missing` codes, the usual not-found errors mean that the object is absent.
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
        let ended = control::outcome(&self.control(region), token).await?;
        Ok(control::made_by(&ended).map(str::to_owned))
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
