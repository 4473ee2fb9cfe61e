//! Receives a command's events. They hold secrets in the clear, so they come through a pipe and reach no file.
//!
//! An *event* is one JSON line of Pulumi's `--event-log`. A `resourcePreEvent` begins an operation on a resource, and a
//! `resOutputsEvent` or a `resOpFailedEvent` ends it. A `StepProxy` is the proxy's handler for one step, which records
//! the step's calls and injects its faults.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use nix::sys::stat::Mode;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

use super::events::{Events, TimedEvent, cloud_address};
use crate::engine::child::Finished;
use crate::history::Seconds;
use crate::proxy::StepProxy;

/// The most seconds by which an event may arrive after it happened. Events are timed on arrival, since their own
/// timestamps are in whole seconds.
const LATENESS: Seconds = 0.1;

/// Runs a command that writes its event log to `path`, and reads the events meanwhile.
pub(super) async fn read_during(
    path: &Path,
    step_proxy: &StepProxy,
    command: impl Future<Output = Result<Finished>>,
) -> Result<(Finished, Events)> {
    nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?;
    let mut reader = pipe::OpenOptions::new().open_receiver(path)?;
    // While this writer is open the pipe has no end, whether or not the engine has opened it.
    let writer = pipe::OpenOptions::new().open_sender(path)?;
    let running = async move {
        let finished = command.await;
        drop(writer);
        finished
    };
    let (finished, events) = tokio::join!(running, read_to_end(&mut reader, step_proxy));
    Ok((finished?, events))
}

/// Reads and times each event, and tells the case's clock when the engine is waiting for a provider.
async fn read_to_end(reader: &mut pipe::Receiver, step_proxy: &StepProxy) -> Events {
    let recorder = &step_proxy.traffic.recorder;
    let mut lines = BufReader::new(reader).split(b'\n');
    let mut events = Vec::new();
    // The program may have timers of its own, so time is skipped only while a provider is at work.
    // This map has a guard of the clock for each resource that is being worked on.
    let mut operations = HashMap::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let event: Value = serde_json::from_slice(&line).unwrap_or_default();
        let now = recorder.now();
        let timestamp = Duration::from_secs(event["timestamp"].as_u64().unwrap_or_default());
        let stamped = recorder.time_of(UNIX_EPOCH + timestamp);
        if let Some(address) = cloud_address(&event["resourcePreEvent"]["metadata"])
            && let Some(engine) = step_proxy.engine()
        {
            operations.insert(address, recorder.clock.awaiting_provider(engine));
        }
        let ended = cloud_address(&event["resOutputsEvent"]["metadata"])
            .or_else(|| cloud_address(&event["resOpFailedEvent"]["metadata"]));
        if let Some(address) = ended {
            operations.remove(&address);
        }
        // The event happened no earlier than its own timestamp, and at most `LATENESS` before it arrived.
        events.push(TimedEvent {
            earliest: stamped.max(now - LATENESS).min(now),
            latest: now,
            event,
        });
    }
    Events(events)
}
