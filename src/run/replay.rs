//! Runs a command, or replays it if another trial has already run the very same one.
//!
//! Two commands are the same if they have the same program, variables, builds, arguments and raw state, and if their
//! accounts have accepted the same writes. To *replay* a command is to send its calls to this case's cloud again, with no
//! engine and no provider. If every response is the same, nothing could have made the command end otherwise, so the case
//! takes over its outcome and its state. A command with a fault is always run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::context::CaseContext;
use super::precedents::{Precedent, Precedents};
use crate::api::Reply;
use crate::engine::{Command, Engine, Executed};
use crate::history::{Entry, Event, Exit, Seconds, StepId, StepInfo, shifted};
use crate::model::Verb;
use crate::proxy::StepProxy;

/// One command of a case, as it is about to run.
pub(super) struct Execution<'a> {
    pub case: &'a CaseContext<'a>,
    pub engine: &'a dyn Engine,
    pub info: &'a StepInfo,
    pub command: &'a Command,
    pub step_proxy: &'a Arc<StepProxy>,
}

/// What came of sending a precedent's calls again.
enum Resent {
    /// Every call got the response that it had before. These are the new replies, in the order of the calls.
    Same(Vec<Reply>),
    /// A response differs, and no call has changed the cloud, so the command can still be run.
    Differs,
    /// A response differs, and the cloud has been changed by calls that no provider of this case has made.
    Spoilt,
}

impl Execution<'_> {
    /// Runs or replays the command, and returns once the cloud has finished with its calls.
    pub async fn execute(&self) -> Result<Executed> {
        let Some(precedents) = &self.case.precedents else {
            return self.run().await;
        };
        let Some(key) = self.key().await? else {
            return self.run().await;
        };
        if let Some(precedent) = precedents.find(&key) {
            let delay = self.case.traffic.recorder.now() - precedent.started;
            match self.send_again(&precedent, delay).await {
                Resent::Same(replies) => return self.take_over(&precedent, replies, delay).await,
                Resent::Differs => {}
                Resent::Spoilt => {
                    precedents.mark_unrepeatable(key);
                    return self.case.start_over().await;
                }
            }
        }
        self.run_and_file(precedents, key).await
    }

    async fn run(&self) -> Result<Executed> {
        let executed = self.engine.execute(self.command, self.step_proxy).await;
        self.step_proxy.close().await;
        executed
    }

    /// A digest of all that the command starts from. `None` if the command must be run: it has a fault, runs beside
    /// another, or reads or leaves something that is in no checkpoint.
    async fn key(&self) -> Result<Option<String>> {
        let Command {
            config,
            verb,
            reach,
            refresh,
            is_teardown,
            is_undone_on_failure,
            timeout: _,
        } = self.command;
        let program = &config.program;
        let has_saved_plan = matches!(
            verb,
            Verb::Apply { plan: Some(_) } | Verb::Plan { save: Some(_) }
        );
        let is_disturbed = !self.info.faults.is_empty() || self.info.branch.is_some();
        if is_disturbed
            || has_saved_plan
            || program.may_use_files()
            || program.needs_trust.is_some()
        {
            return Ok(None);
        }
        let Some(state) = self.engine.checkpoint().await? else {
            return Ok(None);
        };
        let Some(writes) = self.case.traffic.account.upstream.digest_of_writes().await else {
            return Ok(None);
        };
        let builds = config.providers.values().map(|binary| &binary.sha256);
        let variables = program
            .variables()
            .map(|name| (name, config.vars.get(name)));
        // These tuples are only printed, to make the key.
        let inputs = (
            program.digest(),
            builds.collect_vec(),
            variables.collect_vec(),
        );
        let arguments = (verb, reach, refresh, config.parallelism, config.retries);
        let manner = (is_teardown, is_undone_on_failure);
        let text = format!(
            "{inputs:?} {arguments:?} {manner:?} {} {writes}",
            state.digest
        );
        Ok(Some(hex::encode(Sha256::digest(text))))
    }

    /// Runs the command, and files it as a precedent if it ended in order.
    async fn run_and_file(&self, precedents: &Precedents, key: String) -> Result<Executed> {
        let traffic = &self.case.traffic;
        let started = traffic.recorder.now();
        let first_entry = traffic.recorder.read(|history| history.entries.len());
        *self.step_proxy.transcript.lock() = Some(Vec::new());
        let executed = self.run().await?;

        let calls = self.step_proxy.transcript.lock().take().unwrap_or_default();
        let mut entries = traffic
            .recorder
            .read(|history| history.entries[first_entry..].to_vec());
        entries.retain(|entry| !matches!(entry.event, Event::TimeSkipped { .. }));
        let recorded_calls = entries.iter().filter_map(|entry| entry.event.as_call());
        // A request that no API model identifies is recorded, and is not in the transcript.
        let has_every_call = recorded_calls.count() == calls.len();
        if has_every_call
            && ended_in_order(&executed, &entries)
            && let Some(state) = self.engine.checkpoint().await?
        {
            let precedent = Precedent {
                started,
                ended: traffic.recorder.now(),
                calls,
                entries,
                executed: executed.clone(),
                state,
                secrets: traffic.secrets.known(),
            };
            precedents.file(key, precedent);
        }
        Ok(executed)
    }

    /// Sends a precedent's calls to the case's cloud, each at its own time on the case's clock, until a response
    /// differs. `delay` is how much later this command begins than the precedent did.
    async fn send_again(&self, precedent: &Precedent, delay: Seconds) -> Resent {
        let traffic = &self.case.traffic;
        let mut replies = Vec::new();
        let mut has_written = false;
        for earlier in &precedent.calls {
            self.skip_to(earlier.answered.as_secs_f64() + delay);
            let reply = earlier.send_again(traffic).await;
            // A write that the emulator failed on may have been half done.
            has_written |= !earlier.call.operation.is_read() && reply.error().is_none();
            if !earlier.has_reply(&reply) {
                let call = earlier.call.operation.call();
                tracing::debug!(call, has_written, "a replayed call got another response");
                return if has_written {
                    Resent::Spoilt
                } else {
                    Resent::Differs
                };
            }
            replies.push(reply);
        }
        Resent::Same(replies)
    }

    /// Makes the precedent this case's own: its calls and its other events, the state that it left, and its result.
    async fn take_over(
        &self,
        precedent: &Precedent,
        replies: Vec<Reply>,
        delay: Seconds,
    ) -> Result<Executed> {
        let traffic = &self.case.traffic;
        for secret in &precedent.secrets {
            traffic.secrets.mask(secret);
        }
        self.skip_to(precedent.ended + delay);
        let entries = self.own_entries(precedent, replies, self.step_proxy.step, delay);
        traffic
            .recorder
            .amend(|history| history.entries.extend(entries));
        self.engine
            .restore(&precedent.state, &self.command.config)
            .await?;

        let mut executed = precedent.executed.clone();
        executed.outcome.delay(delay);
        executed.outcome.is_replayed = true;
        Ok(executed)
    }

    /// The precedent's entries as this case's history is to have them.
    fn own_entries(
        &self,
        precedent: &Precedent,
        replies: Vec<Reply>,
        step: StepId,
        delay: Seconds,
    ) -> Vec<Entry> {
        let mut entries = precedent.entries.clone();
        let mut records = HashMap::new();
        for entry in &mut entries {
            entry.at = shifted(entry.at, delay);
            entry.step = Some(step);
            match &mut entry.event {
                Event::CallEnded(record) => {
                    records.insert(record.id, record);
                }
                Event::PluginCalled { started, .. } => *started = shifted(*started, delay),
                _ => {}
            }
        }
        // Calls get their ids in the order in which they began.
        let calls = precedent.calls.iter().zip(replies);
        for (call, reply) in calls.sorted_by_key(|(call, _)| call.id) {
            if let Some(record) = records.remove(&call.id) {
                let started = shifted(record.started, delay);
                **record = call.adopt(&self.case.traffic, step, record, reply);
                record.started = started;
            }
        }
        entries
    }

    fn skip_to(&self, elapsed: Seconds) {
        let elapsed = Duration::try_from_secs_f64(elapsed).unwrap_or_default();
        self.case.traffic.clock().skip_to(elapsed);
    }
}

/// Whether the engine ended by itself, and neither a provider nor the harness broke meanwhile.
fn ended_in_order(executed: &Executed, entries: &[Entry]) -> bool {
    let outcome = &executed.outcome;
    let is_failure = |entry: &Entry| matches!(entry.event, Event::HarnessFailed { .. });
    matches!(outcome.exit, Exit::Succeeded | Exit::Failed)
        && outcome.panic.is_none()
        && !outcome.provider_died
        && !entries.iter().any(is_failure)
}
