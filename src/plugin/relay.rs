//! Responds to one command's plugin calls: the schema from the cache, and the rest by way of a warm process.
//!
//! In this file a *plugin call* is a gRPC request from the engine to the provider. A `Lease` is the exclusive use of
//! one of the pool's processes, and a `Need` says which earlier configuration that process may have had. An
//! `Attachment` says how to launch the provider, and which configuration it had last. A `StepProxy` is the proxy's
//! handler for one step, which records the step's calls and injects its faults.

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
use super::warm::{Attachment, Configured, Validated, WarmProvider};
use crate::clock::Guard;
use crate::history::{Event, Seconds};
use crate::model::Arguments;
use crate::proxy::{PluginRead, Routed, StepProxy};

/// Each pair is a method's name in protocol 5 and in 6.
const CONFIGURE: [&str; 2] = ["Configure", "ConfigureProvider"];
const VALIDATE: [&str; 2] = ["PrepareProviderConfig", "ValidateProviderConfig"];
const STOP: [&str; 2] = ["Stop", "StopProvider"];
const APPLY: &str = "ApplyResourceChange";
const READ: &str = "ReadResource";

pub(super) struct Relay {
    pool: Arc<Pool>,
    attachment: Attachment,
    pub schemas: Arc<Schemas>,
    type_names: Arc<BTreeSet<String>>,
    step_proxy: Arc<StepProxy>,
    /// The last process is the one in use. There are others only if configuring needed a fresh one.
    leases: tokio::sync::Mutex<Vec<InUse>>,
    /// How many of the engine's calls have had no response from the provider.
    in_flight: AtomicUsize,
    /// The processes are not to be used again.
    must_discard: AtomicBool,
    /// Why a process could not be had.
    failure: Mutex<Option<String>>,
    /// The engine's request to configure the provider, once it has come.
    configure_request: Mutex<Option<Request<Bytes>>>,
}

/// A process that is serving this command.
struct InUse {
    lease: Lease,
    /// While this guard lives, the process's cloud calls are routed to this command's step.
    routed: Routed,
    /// This guard keeps the process on the case's clock.
    driven: Guard,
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
        attachment: &Attachment,
        type_names: Arc<BTreeSet<String>>,
        step_proxy: &Arc<StepProxy>,
    ) -> Result<Self> {
        let schemas = pool.schemas(&attachment.launch).await?;
        pool.await_debugger(&attachment.launch).await?;
        Ok(Self {
            pool: pool.clone(),
            attachment: attachment.clone(),
            schemas,
            type_names,
            step_proxy: step_proxy.clone(),
            leases: tokio::sync::Mutex::default(),
            in_flight: AtomicUsize::new(0),
            must_discard: AtomicBool::new(false),
            failure: Mutex::default(),
            configure_request: Mutex::default(),
        })
    }

    /// A relay for the same command that has no process yet.
    pub fn another(&self) -> Self {
        Self {
            pool: self.pool.clone(),
            attachment: self.attachment.clone(),
            schemas: self.schemas.clone(),
            type_names: self.type_names.clone(),
            step_proxy: self.step_proxy.clone(),
            leases: tokio::sync::Mutex::default(),
            in_flight: AtomicUsize::new(0),
            must_discard: AtomicBool::new(false),
            failure: Mutex::default(),
            configure_request: Mutex::default(),
        }
    }

    /// Responds to one of the engine's calls. If the provider has died, the response is gRPC's `Unavailable`.
    pub async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Response<Body> {
        self.forward(request)
            .await
            .unwrap_or_else(|| grpc::error_response(Status::Unavailable))
    }

    /// Gets the response to a plugin call from the schema cache or from the provider, and records in the history each
    /// call that is relayed. Returns `None` if the request cannot be read, if no process can be started, or if the
    /// provider dies before it responds.
    async fn forward(&self, request: Request<Incoming>) -> Option<Response<Body>> {
        let (head, body) = request.into_parts();
        let (service, method) = head.uri.path().rsplit_once('/')?;
        // The calls of the `plugin` services would shut the process down, or take its output.
        if service.starts_with("/plugin.") {
            return Some(grpc::error_response(Status::Unimplemented));
        }
        let method = method.to_owned();
        let body = body.collect().await.ok()?.to_bytes();
        if let Some(schema) = self.schemas.response(&method, &self.type_names) {
            return Some(match schema {
                Some(schema) => grpc::response(&schema),
                None => grpc::error_response(Status::Unimplemented),
            });
        }
        let traffic = &self.step_proxy.traffic;
        let mut call = Call {
            step_proxy: &self.step_proxy,
            method: &method,
            type_name: self.type_name_in(&body),
            started: traffic.recorder.now(),
            answered: false,
            arguments: Vec::new(),
        };
        call.arguments = self.paths_set_in(&call, &body).unwrap_or_default();
        traffic.note_arguments(|| self.arguments_in(&call, &body));
        let request = Request::from_parts(head, body);
        self.keep_for_experiments(&call, &request);
        // A provider that has been told to stop cannot serve another command.
        if STOP.contains(&call.method) {
            self.must_discard.store(true, Ordering::SeqCst);
        }
        // The count stays raised if the engine hangs up first, since the provider may then still be at work.
        self.in_flight.fetch_add(1, Ordering::SeqCst);
        let engine = self.step_proxy.engine();
        // While this guard lives, the clock knows that the engine is only waiting for the provider.
        let _awaited = engine.map(|engine| traffic.clock().awaiting_provider(engine));
        let response = if CONFIGURE.contains(&call.method) {
            self.configure(request).await?
        } else if VALIDATE.contains(&call.method) {
            self.validate(request).await?
        } else if call.method == APPLY {
            let type_name = call.type_name.as_deref().unwrap_or_default();
            let applying = self.send_streamed(request);
            self.step_proxy.around_apply(type_name, applying).await?
        } else {
            self.send_streamed(request).await?
        };
        self.in_flight.fetch_sub(1, Ordering::SeqCst);
        call.answered = true;
        Some(response)
    }

    /// The type that a request is about, if it is one of the types in use.
    fn type_name_in(&self, body: &Bytes) -> Option<String> {
        let named = grpc::decode::<Named>(body).unwrap_or_default();
        let name = str::from_utf8(&named.type_name).ok()?;
        self.type_names.get(name).cloned()
    }

    /// The arguments of the provider's block or of a resource's, with the provider's or the type's name, in a request
    /// that configures or applies that block. Returns `None` for any other method, or if the request, its type or its
    /// schema cannot be read.
    fn arguments_in(&self, call: &Call<'_>, body: &Bytes) -> Option<(String, Arguments)> {
        if CONFIGURE.contains(&call.method) {
            let config = grpc::decode::<ConfigureRequest>(body)?.config;
            return arguments::read(&self.schemas, None, config);
        }
        if call.method != APPLY {
            return None;
        }
        let config = grpc::decode::<ChangeRequest>(body)?.config;
        arguments::read(&self.schemas, Some(call.type_name.as_ref()?), config)
    }

    /// The paths of the arguments that are set, in a request that creates or updates a resource.
    fn paths_set_in(&self, call: &Call<'_>, body: &Bytes) -> Option<Vec<String>> {
        if call.method != APPLY {
            return None;
        }
        let config = grpc::decode::<ChangeRequest>(body)?.config;
        arguments::paths(&self.schemas, call.type_name.as_ref()?, config)
    }

    /// Hands the case each request to refresh a resource, together with the request that configured the provider.
    fn keep_for_experiments(&self, call: &Call<'_>, request: &Request<Bytes>) {
        let mut configure = self.configure_request.lock();
        if CONFIGURE.contains(&call.method) {
            *configure = Some(request.clone());
        } else if call.method == READ
            && let Some(type_name) = &call.type_name
            && let Some(configure) = &*configure
        {
            self.step_proxy.traffic.note_plugin_read(PluginRead {
                step: self.step_proxy.step,
                type_name: type_name.clone(),
                configure: configure.clone(),
                read: request.clone(),
            });
        }
    }

    /// Sends a request to the current process, and returns the whole body of its response.
    pub async fn exchange(&self, request: Request<Bytes>) -> Option<Bytes> {
        let process = self.current().await?;
        Some(self.send_buffered(&process, request).await?.body)
    }

    /// Forwards a request to configure the provider, to a process that has the same configuration or has none yet.
    ///
    /// An engine configures each process once, and not every provider copes with a second time. So if a reused process
    /// makes no cloud call, and either fails or did call the cloud the first time, a fresh process replaces it.
    pub async fn configure(&self, request: Request<Bytes>) -> Option<Response<Body>> {
        let config = provider_block(request.body());
        let mut process = self.process(Need::Exactly(&config)).await?;
        let first_time = process.configuration.lock().configured.clone();
        let mut buffered = self.send_buffered(&process, request.clone()).await?;
        if let Some(first_time) = first_time
            && !buffered.called_cloud
            && (first_time.called_cloud || has_failed(&buffered.body))
        {
            tracing::debug!(session = ?process.id(), "replacing a provider: it cannot be configured twice");
            self.must_discard.store(true, Ordering::SeqCst);
            process = self.process(Need::Unconfigured).await?;
            buffered = self.send_buffered(&process, request).await?;
        }
        let configured = Configured {
            config,
            called_cloud: buffered.called_cloud,
        };
        process
            .configuration
            .lock()
            .configured
            .get_or_insert(configured);
        Some(buffered.response)
    }

    /// Has the provider validate its configuration.
    ///
    /// Providers built on the SDK check their whole schema on each of these calls, which costs more than
    /// all others together. So if a process had no diagnostics for a request and made no cloud call,
    /// its response is reused for the same request.
    async fn validate(&self, request: Request<Bytes>) -> Option<Response<Body>> {
        let process = self.current().await?;
        let asked = request.body().clone();
        if let Some(validated) = &process.configuration.lock().validated
            && validated.request == asked
        {
            return Some(grpc::response(&validated.response));
        }
        let buffered = self.send_buffered(&process, request).await?;
        let is_clean = grpc::decode::<ValueResponse>(&buffered.body)
            .is_some_and(|response| response.diagnostics.is_empty());
        process.configuration.lock().validated = match grpc::unframe(&buffered.body) {
            Some(response) if is_clean && !buffered.called_cloud => Some(Validated {
                request: asked,
                response,
            }),
            _ => None,
        };
        Some(buffered.response)
    }

    /// Sends a request to the current process, and returns as soon as the response begins.
    async fn send_streamed(&self, request: Request<Bytes>) -> Option<Response<Body>> {
        let process = self.current().await?;
        let response = process.client.send(request).await.ok()?;
        Some(response.map(BodyExt::boxed))
    }

    /// Sends a request, reads the whole response, and notes whether the cloud was called meanwhile.
    async fn send_buffered(
        &self,
        process: &WarmProvider,
        request: Request<Bytes>,
    ) -> Option<Buffered> {
        let calls_before = self.step_proxy.traffic.count();
        let (head, body) = process.client.send(request).await.ok()?.into_parts();
        let body = body.collect().await.ok()?;
        let trailers = body.trailers().cloned();
        let body = body.to_bytes();
        let response = Response::from_parts(head, grpc::body(body.clone(), trailers));
        Some(Buffered {
            response,
            body,
            called_cloud: self.step_proxy.traffic.count() > calls_before,
        })
    }

    /// The process in use, which is leased now if there is none yet.
    pub async fn current(&self) -> Option<Arc<WarmProvider>> {
        self.process(Need::Likely(self.attachment.config.as_ref()))
            .await
    }

    /// Returns the process in use if it meets the need. Otherwise leases another from the pool, routes its calls to
    /// this step, and uses it from now on. Returns `None` if no process can be started, and `finish` then reports why.
    async fn process(&self, need: Need<'_>) -> Option<Arc<WarmProvider>> {
        let mut leases = self.leases.lock().await;
        if let Some(last) = leases.last()
            && need.accepts(&last.lease.process)
        {
            return Some(last.lease.process.clone());
        }
        let clock = self.step_proxy.traffic.clock();
        let _working = clock.working();
        let lease = match self.pool.lease(&self.attachment.launch, need).await {
            Ok(lease) => lease,
            Err(error) => {
                *self.failure.lock() = Some(format!("{error:#}"));
                return None;
            }
        };
        let process = lease.process.clone();
        self.step_proxy.add_provider(process.id());
        let routed = process.port.lead_to(&self.step_proxy);
        let driven = clock.drive_provider(process.id());
        leases.push(InUse {
            lease,
            routed,
            driven,
        });
        Some(process)
    }

    /// Ends the command's use of its processes, and returns the provider's panic, if it had one.
    ///
    /// A process is kept only after a command that left it as a fresh one would be: not signalled, not told to stop,
    /// and with a response given to every call. `is_orderly` is whether the engine exited by itself, with no signal
    /// from a fault. The last process's configuration is stored in `attachment`. Fails if a process could not be
    /// started during the command.
    pub async fn finish(&self, attachment: &mut Attachment, is_orderly: bool) -> Result<String> {
        let is_clean = is_orderly
            && !self.must_discard.load(Ordering::SeqCst)
            && !self.step_proxy.may_have_abandoned_call()
            && self.in_flight.load(Ordering::SeqCst) == 0;
        let mut panic = String::new();
        for in_use in self.leases.lock().await.drain(..) {
            // The process leaves this step and this clock before another command can get it.
            drop(in_use.routed);
            drop(in_use.driven);
            let lease = in_use.lease;
            let last_output = lease.process.client.panic().await;
            match &self.step_proxy.traffic.stack_probe {
                Some(probe) if probe.has_fired() => probe.keep(&last_output),
                _ => panic += &last_output,
            }
            attachment.config = lease.process.config();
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
            attachment.launch.binary.path.display()
        )
    }
}

/// The part of a request to configure a provider that tells configurations apart, which is the provider's block.
/// The rest of the request describes the engine.
fn provider_block(body: &Bytes) -> Bytes {
    match grpc::decode::<ConfigureRequest>(body).and_then(|request| request.config) {
        Some(block) => block.encode_to_vec().into(),
        None => body.clone(),
    }
}

/// Whether the response to configuring a provider has an error, or cannot be read.
fn has_failed(body: &Bytes) -> bool {
    grpc::decode::<DiagnosticsResponse>(body)
        .is_none_or(|response| response.diagnostics.iter().any(Diagnostic::is_error))
}

/// A plugin call in progress. It is recorded in the history on drop, whether or not it got a response.
struct Call<'a> {
    step_proxy: &'a StepProxy,
    method: &'a str,
    type_name: Option<String>,
    started: Seconds,
    answered: bool,
    arguments: Vec<String>,
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.step_proxy.record(Event::PluginCalled {
            method: self.method.to_owned(),
            type_name: self.type_name.take(),
            started: self.started,
            answered: self.answered,
            arguments: std::mem::take(&mut self.arguments),
        });
    }
}
