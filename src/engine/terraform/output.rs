//! Reads what a command printed.
//!
//! With `-json`, the engine prints one JSON *message* to a line. A message's `hook` member names the resource and the
//! action whose progress it reports. A `Work` is the span of time in which the engine was changing one resource, and a
//! `Refresh` the span in which it was reading one.

use std::sync::LazyLock;
use std::time::SystemTime;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use crate::engine::child::Finished;
use crate::history::{
    Change, ChangeKind, Diagnostic, Exit, Outcome, PanicSite, Refresh, Seconds, Work,
};
use crate::model::{Address, address};
use crate::support::{one_line, pattern};

/// The start of a Go panic, from the engine itself or relayed from a provider.
static PANIC: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(panic: |fatal error: |!+ (TERRAFORM|OPENTOFU) CRASH)")
        .expect("a valid pattern")
});

/// What comes before the address, in the engine's complaints about a provider.
static BEFORE_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^When (applying changes to|expanding the plan for) |^Provider \S+ planned an invalid value for ",
    )
});

/// Reads what a command did from its output. `clock` places the engine's timestamps on the history's clock.
pub(super) fn outcome(
    finished: &Finished,
    is_refresh: bool,
    clock: &dyn Fn(SystemTime) -> Seconds,
) -> Outcome {
    let mut reader = Reader {
        outcome: Outcome {
            exit: finished.exit,
            panic: panic_in(&finished.stderr),
            ..Outcome::default()
        },
        planned: Vec::new(),
        is_refresh,
    };
    for line in finished.stdout.lines() {
        let Ok(message) = serde_json::from_str::<Value>(line) else {
            continue;
        };
        let timestamp = message["@timestamp"].as_str().and_then(parse_timestamp);
        reader.read(&message, timestamp.map(clock).unwrap_or_default());
    }
    let mut outcome = reader.outcome;
    address_delete_error(&mut outcome);
    // `import` and `get` have no JSON output, and neither has an engine that cannot start.
    if outcome.exit == Exit::Failed && outcome.errors.is_empty() && outcome.panic.is_none() {
        outcome.errors.push(error_in(&finished.stderr));
    }
    outcome.panic_site = outcome.panic.as_deref().map(PanicSite::classify);
    for error in &outcome.errors {
        outcome.provider_died |= is_lost_plugin(&error.message);
        outcome.locked_out |= error.message.starts_with("Error acquiring the state lock");
    }
    outcome
}

/// Builds an outcome from the engine's JSON messages, one at a time.
struct Reader {
    outcome: Outcome,
    /// The changes announced so far. They count as a plan only once the engine has summed them up.
    planned: Vec<Change>,
    is_refresh: bool,
}

impl Reader {
    /// Adds what one message says to the outcome.
    fn read(&mut self, message: &Value, time: Seconds) {
        let outcome = &mut self.outcome;
        let hook = &message["hook"];
        // The engine reports the read of a data source as an apply.
        let is_read = hook["action"] == "read";
        match message["type"].as_str().unwrap_or_default() {
            "planned_change" => {
                self.planned.extend(change(&message["change"]));
                outcome.state_changes.extend(movement(&message["change"]));
            }
            "resource_drift" if self.is_refresh => {
                if let Some(Change { kind, address, .. }) = change(&message["change"]) {
                    let description = format!("{kind} {address} in the state");
                    outcome.state_changes.push(description);
                }
            }
            "outputs" if !self.is_refresh => {
                let changes = output_changes(&message["outputs"]);
                outcome.state_changes.extend(changes);
            }
            "change_summary" if message["changes"]["operation"] == "plan" => {
                outcome.plan = Some(self.planned.clone());
            }
            "refresh_start" => outcome.refreshes.extend(refresh(hook, time)),
            "refresh_complete" => end_refresh(&mut outcome.refreshes, hook, time),
            "apply_start" if is_read => outcome.refreshes.extend(refresh(hook, time)),
            "apply_complete" | "apply_errored" if is_read => {
                end_refresh(&mut outcome.refreshes, hook, time);
            }
            "apply_start" => outcome.work.extend(work(hook, time)),
            ending @ ("apply_complete" | "apply_errored") => {
                if let Some(work) = open_work(&mut outcome.work, hook) {
                    work.ended = Some(time);
                    work.completed = ending == "apply_complete";
                }
            }
            "diagnostic" if message["diagnostic"]["severity"] == "error" => {
                outcome.errors.push(diagnostic(&message["diagnostic"]));
            }
            _ => {}
        }
    }
}

/// Describes each output that a plan would change, in the words of `Outcome::state_changes`.
fn output_changes(outputs: &Value) -> Vec<String> {
    let mut changes = Vec::new();
    for (name, output) in outputs.as_object().into_iter().flatten() {
        if kind(&output["action"]).is_some() {
            changes.push(format!("change the output {name}"));
        }
    }
    changes
}

/// Finds the first unfinished `Work` on the resource that a message's `hook` member names.
fn open_work<'a>(works: &'a mut [Work], hook: &Value) -> Option<&'a mut Work> {
    let address = address_of(&hook["resource"])?.to_string();
    works
        .iter_mut()
        .find(|work| work.ended.is_none() && work.address == address)
}

/// Gives a command's only error the address of its only failed work, if that is a delete.
/// The engine reports the error of a delete with no address.
fn address_delete_error(outcome: &mut Outcome) {
    let failed = outcome
        .work
        .iter()
        .filter(|work| work.ended.is_some() && !work.completed);
    if let Ok(work) = failed.exactly_one()
        && work.kind == ChangeKind::Delete
        && let [error] = &mut outcome.errors[..]
    {
        error.address.get_or_insert_with(|| work.address.clone());
    }
}

/// The error of a command that reported none in JSON.
fn error_in(stderr: &str) -> Diagnostic {
    let text = match stderr.split_once("Error: ") {
        Some((_, error)) => error,
        None => stderr,
    };
    Diagnostic::classify(None, one_line(text))
}

/// Whether an error reports that a provider has died.
///
/// The engine words the error in two ways, depending on whether it first sees the connection close or the process exit.
/// If a provider dies while it gives its schema, the words come inside another error.
fn is_lost_plugin(message: &str) -> bool {
    message.contains("Plugin did not respond") || message.contains("Request cancelled: The plugin")
}

/// The Go panic in a process's standard error, without the engine's own report of the crash that follows it. `None` if
/// there is no panic.
pub fn panic_in(stderr: &str) -> Option<String> {
    let from_panic = &stderr[PANIC.find(stderr)?.start()..];
    let stack = match from_panic.split_once("\nError: The ") {
        Some((stack, _)) => stack,
        None => from_panic,
    };
    Some(stack.trim_end().to_owned())
}

/// The kind of change for an `action` in the engine's JSON. `None` for an action such as `noop` or `read`.
fn kind(action: &Value) -> Option<ChangeKind> {
    Some(match action.as_str()? {
        "create" => ChangeKind::Create,
        "update" => ChangeKind::Update,
        "replace" => ChangeKind::Replace,
        "delete" => ChangeKind::Delete,
        "import" => ChangeKind::Import,
        "remove" | "forget" => ChangeKind::Forget,
        _ => return None,
    })
}

fn address_of(resource: &Value) -> Option<Address> {
    Address::parse(resource["addr"].as_str()?)
}

/// Reads the change in a message's `change` or `hook` member. `None` for a data source, an address that cannot be
/// parsed, or an action that changes nothing.
fn change(change: &Value) -> Option<Change> {
    let address = address_of(&change["resource"])?;
    if address.is_data {
        return None;
    }
    Some(Change::new(address.to_string(), kind(&change["action"])?))
}

/// Describes a planned change that moves a resource to another address. `None` if the change is not a move.
fn movement(change: &Value) -> Option<String> {
    let from = address_of(&change["previous_resource"])?;
    let to = address_of(&change["resource"])?;
    Some(format!("move {from} to {to}"))
}

/// Builds the unfinished `Work` from the `hook` member of an `apply_start` message.
fn work(hook: &Value, started: Seconds) -> Option<Work> {
    let Change { address, kind, .. } = change(hook)?;
    let type_name = hook["resource"]["resource_type"].as_str()?.to_owned();
    Some(Work {
        address,
        type_name,
        kind,
        started,
        ended: None,
        completed: false,
    })
}

/// Builds the unfinished `Refresh` from the `hook` member of a message that says a read has begun.
fn refresh(hook: &Value, started: Seconds) -> Option<Refresh> {
    let address = address_of(&hook["resource"])?.to_string();
    Some(Refresh {
        address,
        started,
        ended: None,
    })
}

/// Ends the latest read of the hook's resource that is still open.
fn end_refresh(refreshes: &mut [Refresh], hook: &Value, ended: Seconds) {
    let Some(address) = address_of(&hook["resource"]).map(|address| address.to_string()) else {
        return;
    };
    if let Some(open) = refreshes
        .iter_mut()
        .rfind(|open| open.ended.is_none() && open.address == address)
    {
        open.ended = Some(ended);
    }
}

/// Converts one of the engine's JSON diagnostics to a classified one-line error, with its resource's address if known.
fn diagnostic(diagnostic: &Value) -> Diagnostic {
    let parts = [&diagnostic["summary"], &diagnostic["detail"]];
    let text = parts
        .iter()
        .filter_map(|part| part.as_str())
        .filter(|part| !part.is_empty())
        .join(": ");
    let address = match diagnostic["address"].as_str() {
        Some(address) => Some(address::canonical(address)),
        None => diagnostic["detail"].as_str().and_then(address_in_text),
    };
    Diagnostic::classify(address, one_line(&text))
}

/// Extracts the resource's address from the text of an engine's complaint about a provider. Such an error has no
/// `address` member.
fn address_in_text(detail: &str) -> Option<String> {
    let start = BEFORE_ADDRESS.find(detail)?.end();
    let (address, _) = Address::parse_start(&detail[start..])?;
    Some(address.to_string())
}

fn parse_timestamp(stamp: &str) -> Option<SystemTime> {
    stamp.parse::<jiff::Timestamp>().ok().map(Into::into)
}

#[cfg(test)]
mod tests {
    use super::is_lost_plugin;

    #[test]
    fn both_of_the_engines_words_for_a_dead_provider_are_known_and_a_cancelled_call_is_not_one() {
        assert!(is_lost_plugin(
            "Plugin did not respond: The plugin encountered an error"
        ));
        assert!(is_lost_plugin(
            "Request cancelled: The plugin.(*GRPCProvider).ReadResource request was cancelled."
        ));
        assert!(!is_lost_plugin(
            "creating IAM User: operation error IAM: CreateUser, request canceled"
        ));
    }
}
