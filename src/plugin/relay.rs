//! Answers one command's plugin calls: the schema from the cache, and the rest by way of a warm process.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use parking_lot::Mutex;
use prost::Message;

use super::arguments;
use super::grpc::{self, Body, Status};
use super::pool::{Lease, Need, Pool};
use super::schema::Schemas;
use super::tfplugin::{
    ChangeRequest, ConfigureRequest, Diagnostic, DiagnosticsResponse, Named, ValueResponse,
};
use super::warm::{Attachment, WarmProvider};
use crate::clock::Guard;
use crate::history::{Event, Seconds};
use crate::proxy::{Routed, StepProxy};

/// Each pair is a method's name in protocol 5 and in 6.
const CONFIGURE: [&str; 2] = ["Configure", "ConfigureProvider"];
const VALIDATE: [&str; 2] = ["PrepareProviderConfig", "ValidateProviderConfig"];
const STOP: [&str; 2] = ["Stop", "StopProvider"];
const APPLY: &str = "ApplyResourceChange";

pub(super) struct Relay {
    pool: Arc<Pool>,
    of: Attachment,
    pub schemas: Arc<Schemas>,
    type_names: Arc<BTreeSet<String>>,
    step_proxy: Arc<StepProxy>,
    /// The last process is the one in use. There are others only if configuring needed a fresh one.
    leases: tokio::sync::Mutex<Vec<(Lease, (Routed, Guard))>>,
    in_flight: AtomicUsize,
    /// The processes are not to be used again.
    must_discard: AtomicBool,
    failure: Mutex<Option<String>>,
}

/// A unary response that has been read whole.
struct Buffered {
    response: Response<Body>,
    body: Bytes,
    called_cloud: bool,
}

impl Relay {
    pub async fn new(
        pool: &Arc<Pool>,
        of: &Attachment,
        type_names: Arc<BTreeSet<String>>,
        step_proxy: &Arc<StepProxy>,
    ) -> Result<Self> {
        let (leases, in_flight, must_discard, failure) = Default::default();
        let schemas = pool.schemas(&of.launch).await?;
        let (pool, of, step_proxy) = (pool.clone(), of.clone(), step_proxy.clone());
        Ok(Self {
            pool,
            of,
            schemas,
            type_names,
            step_proxy,
            leases,
            in_flight,
            must_discard,
            failure,
        })
    }

    /// A relay for the same command that has no process yet.
    pub fn another(&self) -> Self {
        let (leases, in_flight, must_discard, failure) = Default::default();
        let (pool, of, step_proxy) = (self.pool.clone(), self.of.clone(), self.step_proxy.clone());
        let (schemas, type_names) = (self.schemas.clone(), self.type_names.clone());
        Self {
            pool,
            of,
            schemas,
            type_names,
            step_proxy,
            leases,
            in_flight,
            must_discard,
            failure,
        }
    }

    /// To the engine, a provider that has died is one that is unavailable.
    pub async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        self.forward(request)
            .await
            .unwrap_or_else(|| grpc::error_response(Status::Unavailable))
    }

    /// Returns `None` if the provider or the engine has gone.
    async fn forward(&self, request: Request<Incoming>) -> Option<Response<Body>> {
        let (head, body) = request.into_parts();
        let (service, method) = head.uri.path().rsplit_once('/')?;
        // These would shut the process down, or take its output.
        if service.starts_with("/plugin.") {
            return Some(grpc::error_response(Status::Unimplemented));
        }
        let method = method.to_owned();
        let body = body.collect().await.ok()?.to_bytes();
        if let Some(schema) = self.schemas.response(&method, &self.type_names) {
            let missing = || grpc::error_response(Status::Unimplemented);
            return Some(schema.map_or_else(missing, |schema| grpc::response(&schema)));
        }
        let named = grpc::decode::<Named>(&body).unwrap_or_default();
        let type_name = str::from_utf8(&named.type_name)
            .ok()
            .and_then(|name| self.type_names.get(name))
            .cloned();
        let started = self.step_proxy.traffic.recorder.now();
        let mut call = Call {
            step_proxy: &self.step_proxy,
            method: &method,
            type_name,
            started,
            answered: false,
        };
        self.note_arguments(&call, &body);
        let request = Request::from_parts(head, body);
        self.must_discard
            .fetch_or(STOP.contains(&call.method), Ordering::SeqCst);
        // Stays raised if the engine hangs up first, since the provider may then still be at work.
        self.in_flight.fetch_add(1, Ordering::SeqCst);
        let _awaited = self
            .step_proxy
            .engine()
            .map(|it| self.step_proxy.traffic.clock().awaiting_provider(it));
        let response = match call.method {
            method if CONFIGURE.contains(&method) => self.configure(request).await?,
            method if VALIDATE.contains(&method) => self.validate(request).await?,
            _ => self
                .current()
                .await?
                .client
                .send(request)
                .await
                .ok()?
                .map(BodyExt::boxed),
        };
        self.in_flight.fetch_sub(1, Ordering::SeqCst);
        call.answered = true;
        Some(response)
    }

    fn note_arguments(&self, call: &Call<'_>, body: &Bytes) {
        self.step_proxy.traffic.note_arguments(|| {
            let config = match call.method {
                method if CONFIGURE.contains(&method) => {
                    return arguments::read(
                        &self.schemas,
                        None,
                        grpc::decode::<ConfigureRequest>(body)?.config,
                    );
                }
                APPLY => grpc::decode::<ChangeRequest>(body)?.config,
                _ => return None,
            };
            arguments::read(&self.schemas, Some(call.type_name.as_ref()?), config)
        });
    }

    /// An engine configures each process once, and not every provider copes with more. One that then
    /// fails by itself, or skips the calls that it made at first, is replaced by a fresh one.
    async fn configure(&self, request: Request<Bytes>) -> Option<Response<Body>> {
        // Only the provider block counts. The rest of the request describes the engine.
        let block =
            grpc::decode::<ConfigureRequest>(request.body()).and_then(|request| request.config);
        let config = block.map_or_else(
            || request.body().clone(),
            |block| block.encode_to_vec().into(),
        );
        let mut process = self.process(Need::Exactly(&config)).await?;
        let first_called_cloud = process
            .configuration
            .lock()
            .configured
            .as_ref()
            .map(|(_, called_cloud)| *called_cloud);
        let mut buffered = self.send_buffered(&process, request.clone()).await?;
        let response = grpc::decode::<DiagnosticsResponse>(&buffered.body);
        let has_failed =
            response.is_none_or(|response| response.diagnostics.iter().any(Diagnostic::is_error));
        if first_called_cloud.is_some_and(|called_cloud| called_cloud || has_failed)
            && !buffered.called_cloud
        {
            tracing::debug!(session = ?process.id(), "replacing a provider: it cannot be configured twice");
            self.must_discard.store(true, Ordering::SeqCst);
            process = self.process(Need::Unconfigured).await?;
            buffered = self.send_buffered(&process, request).await?;
        }
        process
            .configuration
            .lock()
            .configured
            .get_or_insert((config, buffered.called_cloud));
        Some(buffered.response)
    }

    /// Providers built on the SDK check their whole schema on each of these calls, which costs more than
    /// all others together. So if a process had no diagnostics for a request and made no cloud call,
    /// its response is reused for the same request.
    async fn validate(&self, request: Request<Bytes>) -> Option<Response<Body>> {
        let (process, asked) = (self.current().await?, request.body().clone());
        if let Some((before, response)) = &process.configuration.lock().validated
            && *before == asked
        {
            return Some(grpc::response(response));
        }
        let Buffered {
            response,
            body,
            called_cloud,
        } = self.send_buffered(&process, request).await?;
        let is_clean =
            grpc::decode::<ValueResponse>(&body).is_some_and(|it| it.diagnostics.is_empty());
        let reusable = grpc::unframe(&body).filter(|_| is_clean && !called_cloud);
        process.configuration.lock().validated = reusable.map(|message| (asked, message));
        Some(response)
    }

    async fn send_buffered(
        &self,
        process: &WarmProvider,
        request: Request<Bytes>,
    ) -> Option<Buffered> {
        let calls_before = self.step_proxy.traffic.count();
        let (head, body) = process.client.send(request).await.ok()?.into_parts();
        let body = body.collect().await.ok()?;
        let (trailers, body) = (body.trailers().cloned(), body.to_bytes());
        let response = Response::from_parts(head, grpc::body(body.clone(), trailers));
        Some(Buffered {
            response,
            body,
            called_cloud: self.step_proxy.traffic.count() > calls_before,
        })
    }

    pub async fn current(&self) -> Option<Arc<WarmProvider>> {
        self.process(Need::Likely(self.of.config.as_ref())).await
    }

    async fn process(&self, need: Need<'_>) -> Option<Arc<WarmProvider>> {
        let mut leases = self.leases.lock().await;
        if !leases
            .last()
            .is_some_and(|(lease, _)| need.accepts(&lease.process))
        {
            let clock = self.step_proxy.traffic.clock();
            let _working = clock.working();
            let leased = self.pool.lease(&self.of.launch, need).await;
            let lease = leased
                .map_err(|error| *self.failure.lock() = Some(format!("{error:#}")))
                .ok()?;
            self.step_proxy.add_provider(lease.process.id());
            let routed = lease.process.port.lead_to(&self.step_proxy);
            let driven = clock.drive_provider(lease.process.id());
            leases.push((lease, (routed, driven)));
        }
        Some(leases.last()?.0.process.clone())
    }

    /// Returns the provider's panic, if it had one. A process is kept only after a command that left it
    /// as a fresh one would be: not signalled, not told to stop, and with every call answered.
    pub async fn finish(&self, of: &mut Attachment, is_orderly: bool) -> Result<String> {
        let is_clean = is_orderly
            && !self.must_discard.load(Ordering::SeqCst)
            && !self.step_proxy.may_have_abandoned_call()
            && self.in_flight.load(Ordering::SeqCst) == 0;
        let mut panic = String::new();
        for (lease, routed) in self.leases.lock().await.drain(..) {
            drop(routed);
            panic += &lease.process.client.panic().await;
            of.config = lease.process.config();
            if is_clean {
                self.pool.give_back(lease);
            } else {
                let session = lease.process.id();
                tracing::debug!(
                    ?session,
                    is_orderly,
                    "discarding a provider: stopped or still busy"
                );
            }
        }
        let Some(reason) = self.failure.lock().take() else {
            return Ok(panic);
        };
        anyhow::bail!(
            "cannot start {}: {reason}; try --isolated",
            of.launch.binary.path.display()
        )
    }
}

/// Records a plugin call however it ends.
struct Call<'a> {
    step_proxy: &'a StepProxy,
    method: &'a str,
    type_name: Option<String>,
    started: Seconds,
    answered: bool,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.step_proxy.record(Event::PluginCalled {
            method: self.method.to_owned(),
            type_name: self.type_name.take(),
            started: self.started,
            answered: self.answered,
        });
    }
}
