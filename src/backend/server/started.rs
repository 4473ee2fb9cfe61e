//! One case's use of a server that the run has started.
//!
//! A `Footprint` records the URL paths that the case has created on that server. A server is *clean* if it is as the case
//! found it, so that another case may use it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use bytes::Bytes;
use http::{Method, Request};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::RwLock;
use tokio_util::task::AbortOnDropHandle;

use super::cluster::Cluster;
use super::footprint::{Footprint, Write};
use super::process::Server;
use crate::api::rest::{RestApi, RestOperation};
use crate::api::{ApiOperation, Call, Reply};
use crate::backend::account::Caller;
use crate::clock::Clock;

/// The servers of one target that no case is using.
#[derive(Clone, Default)]
pub struct Idle(Arc<Mutex<Vec<Arc<Server>>>>);

impl Idle {
    pub fn add(&self, server: Arc<Server>) {
        self.0.lock().push(server);
    }

    /// Takes a server that is still running, and discards the dead servers that it meets on the way.
    pub fn take(&self) -> Option<Arc<Server>> {
        loop {
            let server = self.0.lock().pop()?;
            if server.death().is_none() {
                return Some(server);
            }
        }
    }
}

/// A server that is lent to one case. It is stopped afterwards, unless the case has left it clean.
pub struct Loan {
    pub server: Arc<Server>,
    is_clean: AtomicBool,
    idle: Idle,
}

impl Loan {
    pub fn new(server: Arc<Server>, idle: Idle) -> Self {
        Self {
            server,
            // Until the case has made a call, there is nothing to clean.
            is_clean: true.into(),
            idle,
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.is_clean.load(Ordering::Relaxed) {
            self.idle.add(self.server.clone());
        }
    }
}

/// A server that the case holds, and what the case has done to it.
pub struct StartedServer {
    loan: Loan,
    api: Arc<RestApi>,
    footprint: RwLock<Footprint>,
    /// The task that keeps the case's clock in step with a cluster's controllers.
    _pacing: Option<AbortOnDropHandle<()>>,
}

impl StartedServer {
    pub fn new(loan: Loan, api: Arc<RestApi>, clock: &Arc<Clock>) -> Self {
        // Nothing shows what a provider does to a server that it reaches with no proxy.
        loan.is_clean
            .store(api.server.is_proxied(), Ordering::Relaxed);
        let cluster = loan.server.cluster.as_ref();
        Self {
            _pacing: cluster.map(|cluster| cluster.pace(clock.clone())),
            loan,
            api,
            footprint: RwLock::default(),
        }
    }

    /// Cleans the server and records whether it can be reused.
    pub async fn finish(&self) {
        if !self.api.server.is_proxied() {
            return self.loan.server.stop().await;
        }
        let is_clean = self.clean().await.unwrap_or_default();
        tracing::debug!(
            target = self.api.server.name,
            is_clean,
            "a case gave its server back"
        );
        self.loan.is_clean.store(is_clean, Ordering::Relaxed);
    }

    pub fn death(&self) -> Option<String> {
        self.loan.server.death()
    }

    fn cluster(&self) -> Option<&Cluster> {
        self.loan.server.cluster.as_ref()
    }

    pub async fn forward(
        &self,
        request: Request<Bytes>,
        call: &Call,
        operation: &RestOperation,
        caller: Caller,
    ) -> Reply {
        if !operation.is_read() {
            return self.write(request, call, operation, caller).await;
        }
        let reply = self
            .loan
            .server
            .link
            .call(request, call, operation, caller)
            .await;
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
        let link = &self.loan.server.link;
        let path = request.uri().path().to_owned();
        let is_delete = request.method() == Method::DELETE;
        self.loan.is_clean.store(false, Ordering::Relaxed);
        // Read the path before the write, to tell afterwards whether the write created it.
        let was_there = self.footprint.read().await.is_there(link, &path).await;

        let reply = link.call(request, call, operation, caller).await;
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
        let spec = &self.api.server;
        let link = &self.loan.server.link;
        for finalizer in &spec.finalize {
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
            params["body"] = spec.fill(&finalizer.body, &|name| delete.params.get(name).cloned());
            let operation = RestOperation::new(spec, method, template);
            let (request, _) = operation.request(&delete.region, &params)?;
            link.send_own(request).await?;
        }
        Ok(())
    }

    /// Deletes whatever the case has left, and says whether the server is now as it was. Deletes nothing, and returns
    /// false, if the case changed something that it does not own.
    async fn clean(&self) -> Result<bool> {
        let link = &self.loan.server.link;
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
