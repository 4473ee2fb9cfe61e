//! Carries a case's calls to its servers, and any others to its cloud account.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, Request};
use tokio::sync::RwLock;

use super::footprint::{Footprint, Write};
use super::pool::ServerLease;
use crate::api::rest::{RestApi, RestOperation, with_targets};
use crate::api::{Api, ApiOperation, Call, Reply};
use crate::backend::account::{Account, Caller, Forwarded, Upstream};
use crate::backend::lag::Lag;
use crate::model::ObjectId;

/// The id of a case's account when it has none in a cloud.
const NO_ACCOUNT: &str = "000000000000";

/// An account that holds these servers, and `cloud` if the case uses one.
pub fn with_servers(
    leases: Vec<ServerLease>,
    cloud: Option<Arc<Account>>,
    api: Arc<dyn Api>,
    prefix: &str,
    region: &str,
    lag: Arc<Lag>,
) -> Arc<Account> {
    let held = |lease: ServerLease| {
        let api = RestApi::new(&lease.target, lease.description.clone(), prefix, region);
        HeldServer {
            lease,
            api,
            footprint: RwLock::default(),
        }
    };
    let servers: Vec<_> = leases.into_iter().map(held).collect();
    let api = with_targets(api, servers.iter().map(|held| held.api.clone()).collect());
    let id = cloud
        .as_ref()
        .map_or(NO_ACCOUNT, |cloud| &cloud.id)
        .to_owned();
    Account::new(&id, api, lag, Servers { servers, cloud })
}

struct Servers {
    servers: Vec<HeldServer>,
    cloud: Option<Arc<Account>>,
}

#[async_trait]
impl Upstream for Servers {
    async fn forward(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded {
        let rest = call.and_then(|call| Some((call, RestOperation::of(call)?)));
        let held = rest.and_then(|(_, it)| {
            self.servers
                .iter()
                .find(|held| held.api.target.name == it.service())
        });
        match (rest, held, &self.cloud) {
            (Some((call, operation)), Some(held), _) => {
                (held.forward(request, call, operation, caller).await, None)
            }
            (None, _, Some(cloud)) => cloud.upstream.forward(request, call, caller).await,
            _ => (
                Reply::Unsupported(
                    "no program of the case uses the provider that this call is for".into(),
                ),
                None,
            ),
        }
    }

    fn is_emulated(&self) -> bool {
        self.cloud
            .as_ref()
            .is_some_and(|cloud| cloud.upstream.is_emulated())
    }

    fn shows_writes_at_once(&self) -> bool {
        self.cloud
            .as_ref()
            .is_none_or(|cloud| cloud.upstream.shows_writes_at_once())
    }

    fn may_delete(&self, object: &ObjectId, call: &str) -> bool {
        let is_served = |held: &HeldServer| {
            call.strip_prefix(&held.api.target.name)
                .is_some_and(|it| it.contains(" /"))
        };
        self.servers.iter().any(is_served)
            || self
                .cloud
                .iter()
                .all(|cloud| cloud.upstream.may_delete(object, call))
    }

    fn keep_objects(&self) {
        self.cloud
            .iter()
            .for_each(|cloud| cloud.upstream.keep_objects());
    }

    async fn finish(&self) {
        for held in &self.servers {
            let is_clean = held.clean().await.unwrap_or_default();
            tracing::debug!(
                target = held.api.target.name,
                is_clean,
                "a case gave its server back"
            );
            held.lease.is_clean.store(is_clean, Ordering::Relaxed);
        }
        if let Some(cloud) = &self.cloud {
            cloud.upstream.finish().await;
        }
    }

    fn failure(&self) -> Option<String> {
        let died = |held: &HeldServer| {
            Some(format!(
                "the {} server died: {}",
                held.api.target.name,
                held.lease.server.death()?
            ))
        };
        self.servers
            .iter()
            .find_map(died)
            .or_else(|| self.cloud.as_ref()?.upstream.failure())
    }
}

struct HeldServer {
    lease: ServerLease,
    api: Arc<RestApi>,
    footprint: RwLock<Footprint>,
}

impl HeldServer {
    async fn forward(
        &self,
        request: Request<Bytes>,
        call: &Call,
        operation: &RestOperation,
        caller: Caller,
    ) -> Reply {
        let (link, path) = (&self.lease.server.link, request.uri().path().to_owned());
        let (is_delete, values) = (
            request.method() == Method::DELETE,
            operation.path_values(&call.params),
        );
        let was_there = !operation.is_read() && {
            self.lease.is_clean.store(false, Ordering::Relaxed);
            self.footprint.read().await.is_there(link, &path).await
        };
        let sent = match caller {
            Caller::Harness => link.own(request).await,
            Caller::Child => link.send(request, operation.is_stream).await,
        };
        let reply = match sent {
            Ok(response) => Reply::read(response, Some(call)),
            Err(error) => Reply::Unsupported(format!(
                "the {} server did not answer: {error:#}",
                operation.service()
            )),
        };
        if operation.is_read() {
            if reply.output().is_some() {
                self.footprint.write().await.note_read(&values);
            }
        } else if reply.error().is_none_or(|error| error.status >= 500) {
            let write = Write {
                path: &path,
                values: &values,
                is_delete,
                was_there,
            };
            self.footprint
                .write()
                .await
                .note_write(link, write, reply.output())
                .await;
        }
        if let Some(output) = reply.output().filter(|_| !operation.is_read()) {
            self.api.note_write(operation, &call.params, output);
            if let Err(error) = self.finalize(call, &path).await {
                return Reply::Unsupported(format!(
                    "cannot finish {}: {error:#}",
                    operation.name()
                ));
            }
        }
        reply
    }

    /// Does the work of a controller after a delete: removes what the object held, and then lets it go.
    async fn finalize(&self, delete: &Call, path: &str) -> Result<()> {
        let (target, link) = (&self.api.target, &self.lease.server.link);
        for finalizer in target
            .finalize
            .iter()
            .filter(|it| it.after == delete.operation.name())
        {
            let held = self.footprint.read().await.within(path);
            for path in held {
                link.ask(Method::DELETE, &path).await?;
            }
            let (method, template) = finalizer.call.split_once(' ').unwrap_or_default();
            let mut params = delete.params.clone();
            params["body"] = target.fill(&finalizer.body, &|name| delete.params.get(name).cloned());
            link.own(
                RestOperation::new(target, method, template)
                    .request(&delete.region, &params)?
                    .0,
            )
            .await?;
        }
        Ok(())
    }

    /// Deletes whatever the case has left, and says whether the server is now as it was.
    async fn clean(&self) -> Result<bool> {
        let link = &self.lease.server.link;
        let Some(paths) = self.footprint.read().await.to_remove() else {
            return Ok(false);
        };
        let is_gone = async |path: &str| {
            anyhow::Ok(
                link.ask(Method::GET, path)
                    .await?
                    .status()
                    .is_client_error(),
            )
        };
        for path in &paths {
            if !is_gone(path).await? {
                let request = Request::delete(path).body(Bytes::new())?;
                let call = self.api.identify(&request);
                link.own(request).await?;
                self.finalize(&call, path).await?;
            }
        }
        for path in &paths {
            if !is_gone(path).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
