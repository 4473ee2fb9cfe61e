//! Carries a case's calls to its servers, and any others to its cloud account.
//!
//! A `ServerLease` is a case's exclusive hold on a server. A `Footprint` records the URL paths that the case has
//! created on that server. A server is *clean* if it is as the case found it, so that another case may use it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, Request};
use serde_json::Value;
use tokio::sync::RwLock;
use tokio_util::task::AbortOnDropHandle;

use super::cluster::Cluster;
use super::footprint::{Footprint, Write};
use super::pool::ServerLease;
use crate::api::rest::{RestApi, RestOperation, with_targets};
use crate::api::{Api, ApiOperation, Call, Reply};
use crate::backend::account::{Account, Caller, Forwarded, Upstream};
use crate::backend::lag::Lag;
use crate::clock::Clock;
use crate::model::ObjectId;

/// The id of a case's account when it has none in a cloud.
const NO_ACCOUNT: &str = "000000000000";

/// Builds an account that sends each call to the leased server of its target, and any other call to `cloud`.
pub fn with_servers(
    leases: Vec<ServerLease>,
    cloud: Option<Arc<Account>>,
    api: Arc<dyn Api>,
    prefix: &str,
    region: &str,
    lag: Arc<Lag>,
    clock: &Arc<Clock>,
) -> Arc<Account> {
    let mut servers = Vec::new();
    for lease in leases {
        let api = RestApi::new(&lease.target, lease.description.clone(), prefix, region);
        let cluster = lease.server.cluster.as_ref();
        servers.push(HeldServer {
            _pacing: cluster.map(|cluster| cluster.pace(clock.clone())),
            lease,
            api,
            footprint: RwLock::default(),
        });
    }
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
        if let Some(call) = call
            && let Some(operation) = RestOperation::of(call)
        {
            for held in &self.servers {
                if held.api.target.name == operation.service() {
                    return (held.forward(request, call, operation, caller).await, None);
                }
            }
        } else if let Some(cloud) = &self.cloud {
            return cloud.upstream.forward(request, call, caller).await;
        }
        let reason = "no program of the case uses the provider that this call is for";
        (Reply::Unsupported(reason.into()), None)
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
        if self.servers.iter().any(|held| held.serves(call)) {
            return true;
        }
        self.cloud
            .as_ref()
            .is_none_or(|cloud| cloud.upstream.may_delete(object, call))
    }

    fn keep_objects(&self) {
        if let Some(cloud) = &self.cloud {
            cloud.upstream.keep_objects();
        }
    }

    /// Cleans each server and records whether it can be reused, and then finishes the cloud account.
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
        for held in &self.servers {
            if let Some(death) = held.lease.server.death() {
                return Some(format!("the {} server died: {death}", held.api.target.name));
            }
        }
        self.cloud.as_ref()?.upstream.failure()
    }
}

/// A server that the case holds, and what the case has done to it.
struct HeldServer {
    lease: ServerLease,
    api: Arc<RestApi>,
    footprint: RwLock<Footprint>,
    /// The task that keeps the case's clock in step with a cluster's controllers.
    _pacing: Option<AbortOnDropHandle<()>>,
}

impl HeldServer {
    fn cluster(&self) -> Option<&Cluster> {
        self.lease.server.cluster.as_ref()
    }

    /// Whether a call's name belongs to this server: it starts with the target's name, and has a method and a path.
    fn serves(&self, call: &str) -> bool {
        call.strip_prefix(&self.api.target.name)
            .is_some_and(|operation| operation.contains(" /"))
    }

    async fn forward(
        &self,
        request: Request<Bytes>,
        call: &Call,
        operation: &RestOperation,
        caller: Caller,
    ) -> Reply {
        if !operation.is_read() {
            return self.write(request, call, operation, caller).await;
        }
        let reply = self.send(request, call, operation, caller).await;
        if reply.output().is_some() {
            let values = operation.path_values(&call.params);
            self.footprint.write().await.note_used(&values);
        }
        reply
    }

    /// Sends a write, notes what it has done to the server, and does any work that follows it.
    async fn write(
        &self,
        request: Request<Bytes>,
        call: &Call,
        operation: &RestOperation,
        caller: Caller,
    ) -> Reply {
        let link = &self.lease.server.link;
        let path = request.uri().path().to_owned();
        let is_delete = request.method() == Method::DELETE;
        self.lease.is_clean.store(false, Ordering::Relaxed);
        // Read the path before the write, to tell afterwards whether the write created it.
        let was_there = self.footprint.read().await.is_there(link, &path).await;

        let reply = self.send(request, call, operation, caller).await;
        // After a server error, or with no response, the write may have happened.
        let was_refused = reply.error().is_some_and(|error| error.status < 500);
        if !was_refused {
            let values = operation.path_values(&call.params);
            let write = Write {
                path: &path,
                values: &values,
                is_delete,
                was_there,
            };
            let mut footprint = self.footprint.write().await;
            footprint.note_write(link, write, reply.output()).await;
        }
        if let Some(output) = reply.output() {
            self.api.note_write(operation, &call.params, output);
            if let Err(error) = self.follow_up(call, &path, is_delete, output).await {
                let name = operation.name();
                return Reply::Unsupported(format!("cannot finish {name}: {error:#}"));
            }
        }
        reply
    }

    /// Sends a request to the server. The harness's calls get the target's credentials, and a provider's keep their
    /// own.
    async fn send(
        &self,
        request: Request<Bytes>,
        call: &Call,
        operation: &RestOperation,
        caller: Caller,
    ) -> Reply {
        let link = &self.lease.server.link;
        let sent = match caller {
            Caller::Harness => link.send_own(request).await,
            Caller::Child => link.send(request, operation.is_stream).await,
        };
        match sent {
            Ok(response) => Reply::read(response, Some(call)),
            Err(error) => {
                let name = operation.service();
                Reply::Unsupported(format!("the {name} server did not answer: {error:#}"))
            }
        }
    }

    /// Does the work that follows a successful write, before the caller gets the response.
    async fn follow_up(
        &self,
        call: &Call,
        path: &str,
        is_delete: bool,
        output: &Value,
    ) -> Result<()> {
        if let Some(cluster) = self.cluster() {
            cluster.after_write(output).await?;
        }
        self.finalize(call, path).await?;
        if is_delete {
            self.await_deletion(path).await?;
        }
        Ok(())
    }

    /// In a cluster, waits for a deletion that the node or a controller has to finish. Other servers delete at once.
    async fn await_deletion(&self, path: &str) -> Result<()> {
        match self.cluster() {
            Some(cluster) => cluster.await_deletion(path).await,
            None => Ok(()),
        }
    }

    /// Runs the target's `finalize` rules after a delete, in place of a controller such as Kubernetes would run.
    /// Deletes the case's objects inside the deleted object, and then sends the call that completes the deletion.
    async fn finalize(&self, delete: &Call, path: &str) -> Result<()> {
        let target = &self.api.target;
        let link = &self.lease.server.link;
        for finalizer in &target.finalize {
            if finalizer.after != delete.operation.name() {
                continue;
            }
            let held = self.footprint.read().await.within(path);
            for path in held {
                link.ask(Method::DELETE, &path).await?;
                self.await_deletion(&path).await?;
            }
            if let Some(cluster) = self.cluster() {
                cluster.empty(path).await?;
            }
            let (method, template) = finalizer.call.split_once(' ').unwrap_or_default();
            let mut params = delete.params.clone();
            params["body"] = target.fill(&finalizer.body, &|name| delete.params.get(name).cloned());
            let operation = RestOperation::new(target, method, template);
            let (request, _) = operation.request(&delete.region, &params)?;
            link.send_own(request).await?;
        }
        Ok(())
    }

    /// Deletes whatever the case has left, and says whether the server is now as it was. Deletes nothing, and returns
    /// false, if the case changed something that it does not own.
    async fn clean(&self) -> Result<bool> {
        let link = &self.lease.server.link;
        let Some(paths) = self.footprint.read().await.to_remove() else {
            return Ok(false);
        };
        for path in &paths {
            if !link.is_absent(path).await? {
                let request = Request::delete(path).body(Bytes::new())?;
                let call = self.api.identify(&request);
                link.send_own(request).await?;
                self.finalize(&call, path).await?;
                self.await_deletion(path).await?;
            }
        }
        if let Some(cluster) = self.cluster()
            && !paths.is_empty()
            && !cluster.clean().await?
        {
            return Ok(false);
        }
        for path in &paths {
            if !link.is_absent(path).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
