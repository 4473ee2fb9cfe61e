//! Reads what a command printed.

use std::sync::LazyLock;
use std::time::SystemTime;

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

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

/// `clock` places the engine's timestamps on the history's clock.
pub(super) fn outcome(
    (exit, is_refresh): (Exit, bool),
    stdout: &str,
    stderr: &str,
    clock: &dyn Fn(SystemTime) -> Seconds,
) -> Outcome {
    let mut outcome = Outcome {
        exit,
        panic: panic_in(stderr),
        ..Outcome::default()
    };
    let mut planned = Vec::new();
    for line in stdout
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
    {
        let stamp = line["@timestamp"].as_str().and_then(time);
        let at = stamp.map(clock).unwrap_or_default();
        match line["type"].as_str().unwrap_or_default() {
            "planned_change" => {
                planned.extend(change(&line["change"]));
                outcome.state_changes.extend(movement(&line["change"]));
            }
            "resource_drift" if is_refresh => outcome.state_changes.extend(
                change(&line["change"])
                    .map(|change| format!("{} {} in the state", change.kind, change.address)),
            ),
            "outputs" if !is_refresh => {
                let outputs = line["outputs"].as_object().into_iter().flatten();
                let changed = outputs.filter(|(_, output)| kind(&output["action"]).is_some());
                outcome
                    .state_changes
                    .extend(changed.map(|(name, _)| format!("change the output {name}")));
            }
            "change_summary" if line["changes"]["operation"] == "plan" => {
                outcome.plan = Some(planned.clone())
            }
            "refresh_start" => outcome.refreshes.extend(refresh(&line["hook"], at)),
            "refresh_complete" => end_refresh(&mut outcome.refreshes, &line["hook"], at),
            "apply_start" if line["hook"]["action"] == "read" => {
                outcome.refreshes.extend(refresh(&line["hook"], at))
            }
            "apply_complete" | "apply_errored" if line["hook"]["action"] == "read" => {
                end_refresh(&mut outcome.refreshes, &line["hook"], at)
            }
            "apply_start" => outcome.work.extend(work(&line["hook"], at)),
            end @ ("apply_complete" | "apply_errored") => {
                let address =
                    address_of(&line["hook"]["resource"]).map(|address| address.to_string());
                let mut open = outcome.work.iter_mut().filter(|work| work.ended.is_none());
                if let Some(work) = open.find(|work| address.as_ref() == Some(&work.address)) {
                    (work.ended, work.completed) = (Some(at), end == "apply_complete");
                }
            }
            "diagnostic" if line["diagnostic"]["severity"] == "error" => {
                outcome.errors.push(diagnostic(&line["diagnostic"]));
            }
            _ => {}
        }
    }
    // The error of a delete has no address.
    let mut failed = outcome
        .work
        .iter()
        .filter(|work| work.ended.is_some() && !work.completed);
    if let (Some(work), None, [error]) = (failed.next(), failed.next(), &mut outcome.errors[..])
        && work.kind == ChangeKind::Delete
    {
        error.address.get_or_insert_with(|| work.address.clone());
    }
    // `import` and `get` have no JSON output, and neither has an engine that cannot start.
    if exit == Exit::Failed && outcome.errors.is_empty() && outcome.panic.is_none() {
        let text = stderr
            .split_once("Error: ")
            .map_or(stderr, |(_, error)| error);
        outcome
            .errors
            .push(Diagnostic::classify(None, one_line(text)));
    }
    outcome.panic_site = outcome.panic.as_deref().map(PanicSite::classify);
    outcome.provider_died = outcome
        .errors
        .iter()
        .any(|error| is_lost_plugin(&error.message));
    outcome.locked_out = outcome
        .errors
        .iter()
        .any(|error| error.message.starts_with("Error acquiring the state lock"));
    outcome
}

/// The engine says one thing if it sees the provider's connection close first, and another if it sees the process exit
/// first. If a provider dies while it gives its schema, the words come inside another error.
fn is_lost_plugin(message: &str) -> bool {
    message.contains("Plugin did not respond") || message.contains("Request cancelled: The plugin")
}

pub fn panic_in(stderr: &str) -> Option<String> {
    let stack = &stderr[PANIC.find(stderr)?.start()..];
    Some(
        stack
            .split("\nError: The ")
            .next()
            .unwrap_or(stack)
            .trim_end()
            .to_owned(),
    )
}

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

fn change(change: &Value) -> Option<Change> {
    let address = address_of(&change["resource"])?;
    if address.is_data {
        return None;
    }
    Some(Change::new(address.to_string(), kind(&change["action"])?))
}

fn movement(change: &Value) -> Option<String> {
    let from = address_of(&change["previous_resource"])?;
    Some(format!(
        "move {from} to {}",
        address_of(&change["resource"])?
    ))
}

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

fn refresh(hook: &Value, started: Seconds) -> Option<Refresh> {
    let address = address_of(&hook["resource"])?.to_string();
    Some(Refresh {
        address,
        started,
        ended: None,
    })
}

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

fn diagnostic(diagnostic: &Value) -> Diagnostic {
    let parts = [&diagnostic["summary"], &diagnostic["detail"]];
    let text = parts
        .iter()
        .filter_map(|part| part.as_str())
        .filter(|part| !part.is_empty())
        .join(": ");
    // The engine's complaints about a provider name the resource only in their text.
    let named = || {
        let detail = diagnostic["detail"].as_str()?;
        let (address, _) = Address::parse_start(&detail[BEFORE_ADDRESS.find(detail)?.end()..])?;
        Some(address.to_string())
    };
    let address = diagnostic["address"]
        .as_str()
        .map(address::canonical)
        .or_else(named);
    Diagnostic::classify(address, one_line(&text))
}

fn time(stamp: &str) -> Option<SystemTime> {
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
