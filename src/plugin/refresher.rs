//! Has a warm provider refresh one resource again and again, with no engine, on responses that an experiment prepares.
//!
//! The provider gets the very requests that the engine once sent it. A `Playback` responds to its calls.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;

use super::grpc;
use super::pool::Pool;
use super::relay::Relay;
use super::tfplugin::{Block, Diagnostic, ValueResponse};
use super::value::from_dynamic;
use super::warm::{Attachment, Launch};
use crate::proxy::{Faults, Playback, PlayedRead, PluginRead, StepProxy, Traffic};

/// A provider that takes longer than this over one refresh is waiting for something that a changed response lacks.
const LONGEST_REFRESH: Duration = Duration::from_secs(10);

pub struct Refresher {
    relay: Relay,
    attachment: Attachment,
    step_proxy: Arc<StepProxy>,
    /// The body of the request that last configured the provider.
    configuration: Option<bytes::Bytes>,
    /// How often the provider has died, or has not ended a refresh in time.
    pub losses: usize,
}

/// What one refresh led to.
pub struct Refreshed {
    /// The resource's new attributes. They are null if the provider failed, or took the object to be gone.
    pub state: Value,
    /// The reads that went to the cloud, since no response was prepared for them.
    pub forwarded: Vec<PlayedRead>,
}

impl Refresher {
    /// Prepares to refresh resources of the case that `traffic` belongs to. `like` is one of the requests to be made.
    pub async fn open(
        pool: &Arc<Pool>,
        launch: Launch,
        traffic: &Arc<Traffic>,
        like: &PluginRead,
    ) -> Result<Self> {
        let step_proxy = StepProxy::new(traffic.clone(), like.step, Faults::default());
        let attachment = Attachment {
            launch,
            config: None,
        };
        let no_types = Arc::new(BTreeSet::new());
        Ok(Self {
            relay: Relay::new(pool, &attachment, no_types, &step_proxy).await?,
            attachment,
            step_proxy,
            configuration: None,
            losses: 0,
        })
    }

    pub fn schema(&self, type_name: &str) -> Result<Block> {
        let schema = self.relay.schemas.block(Some(type_name));
        schema.context("the provider has no such type")
    }

    /// Refreshes the resource of `request`. A read that is among `prepared` gets the response that it has there.
    pub async fn refresh(&mut self, request: &PluginRead, prepared: Vec<PlayedRead>) -> Refreshed {
        let playback = Arc::new(Playback::new(prepared));
        let state = match self.read(request, &playback).await {
            Some(response) => new_state(&response),
            None => {
                self.replace_process().await;
                Value::Null
            }
        };
        Refreshed {
            state,
            forwarded: playback.forwarded(),
        }
    }

    /// Configures the provider if need be, and sends it the request to refresh. Returns `None` if no response comes.
    async fn read(
        &mut self,
        request: &PluginRead,
        playback: &Arc<Playback>,
    ) -> Option<ValueResponse> {
        if self.configuration.as_ref() != Some(request.configure.body()) {
            *self.step_proxy.playback.lock() = Some(Arc::default());
            self.relay.configure(request.configure.clone()).await?;
            self.configuration = Some(request.configure.body().clone());
        }
        *self.step_proxy.playback.lock() = Some(playback.clone());
        let reading = self.relay.exchange(request.read.clone());
        let body = tokio::time::timeout(LONGEST_REFRESH, reading)
            .await
            .ok()??;
        grpc::decode(&body)
    }

    /// Stops the process in use, so that the next refresh gets another.
    async fn replace_process(&mut self) {
        self.losses += 1;
        self.configuration = None;
        // A panic on a made-up response is no finding, and a process that cannot be started fails the next refresh too.
        let _ = self.relay.finish(&mut self.attachment, false).await;
    }

    /// Returns the provider's process to the pool.
    pub async fn close(mut self) {
        let _ = self.relay.finish(&mut self.attachment, true).await;
        self.step_proxy.close().await;
    }
}

/// The attributes in a provider's response, or null if the response has an error.
fn new_state(response: &ValueResponse) -> Value {
    if response.diagnostics.iter().any(Diagnostic::is_error) {
        return Value::Null;
    }
    from_dynamic(response.value.clone()).unwrap_or_default()
}
