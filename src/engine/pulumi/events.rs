//! Reads a command's events. They hold secrets in the clear, so they come through a pipe and reach no file.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use nix::sys::stat::Mode;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

use super::{state, types};
use crate::engine::child::Finished;
use crate::engine::terraform::panic_in;
use crate::history::{
    Change, ChangeKind, Diagnostic, Difference, Exit, Outcome, PanicSite, Seconds, Source, Work,
};
use crate::proxy::StepProxy;
use crate::support::{leaves, one_line};

/// An event's own time is in whole seconds, so it is timed as it arrives. That can be this much too late.
const LATENESS: Seconds = 0.1;
const LOCKED: &str = "the stack is currently locked";
/// How the engine words the loss of a plugin.
const DEATHS: [&str; 3] = ["error reading from server", "connection refused", "exited prematurely"];

/// Each event, with the earliest and the latest time at which it can have happened.
pub(super) struct Events(Vec<(Seconds, Seconds, Value)>);

/// Runs a command that writes its event log to `path`.
pub(super) async fn during(
    path: &Path,
    step_proxy: &StepProxy,
    command: impl Future<Output = Result<Finished>>,
) -> Result<(Finished, Events)> {
    nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR)?;
    let mut lines = BufReader::new(pipe::OpenOptions::new().open_receiver(path)?).split(b'\n');
    // While this is open the pipe has no end, whether or not the engine has opened it.
    let writer = pipe::OpenOptions::new().open_sender(path)?;
    let reading = async {
        let (mut events, mut operations, recorder) =
            (Vec::new(), HashMap::new(), &step_proxy.traffic.recorder);
        while let Ok(Some(line)) = lines.next_segment().await {
            let (event, now): (Value, _) =
                (serde_json::from_slice(&line).unwrap_or_default(), recorder.now());
            let second = recorder
                .time_of(UNIX_EPOCH + Duration::from_secs(event["timestamp"].as_u64().unwrap_or_default()));
            // The program may have timers of its own, so time is skipped only while a provider is at work.
            let begun = address(&event["resourcePreEvent"]["metadata"]).zip(step_proxy.engine());
            operations
                .extend(begun.map(|(address, engine)| (address, recorder.clock.awaiting_provider(engine))));
            let ended = ["resOutputsEvent", "resOpFailedEvent"]
                .iter()
                .find_map(|name| address(&event[name]["metadata"]));
            drop(ended.map(|address| operations.remove(&address)));
            events.push((second.max(now - LATENESS).min(now), now, event));
        }
        Events(events)
    };
    let running = async move { (command.await, drop(writer)).0 };
    let (finished, events) = tokio::join!(running, reading);
    Ok((finished?, events))
}

impl Events {
    /// Any exit code but 0 is a failure: releases differ in which they use, and the events say more.
    pub fn outcome(&self, finished: &Finished) -> Outcome {
        let mut outcome = Outcome { exit: finished.exit, ..Outcome::default() };
        let (mut plan, mut printed) = (Vec::<Change>::new(), String::new());
        for (earliest, latest, event) in &self.0 {
            let begun = &event["resourcePreEvent"];
            let change = planned(&begun["metadata"]);
            plan.extend(change.filter(|new| plan.iter().all(|old| old.address != new.address)));
            outcome.work.extend(work(&begun["metadata"], *earliest).filter(|_| begun["planning"] != true));
            for (name, completed) in [("resOutputsEvent", true), ("resOpFailedEvent", false)] {
                let Some(ended) = work(&event[name]["metadata"], 0.0) else { continue };
                let mut open = outcome.work.iter_mut().filter(|work| work.ended.is_none());
                if let Some(work) = open.find(|it| it.address == ended.address && it.kind == ended.kind) {
                    (work.ended, work.completed) = (Some(*latest), completed);
                }
            }
            let diagnostic = &event["diagnosticEvent"];
            let message = diagnostic["message"].as_str().unwrap_or_default();
            let is_summary =
                message.trim_end().ends_with(" failed") && message.split_whitespace().count() <= 2;
            match diagnostic["severity"].as_str() {
                Some("error") if !is_summary => {
                    let urn = diagnostic["urn"].as_str().filter(|urn| !urn.contains("::pulumi:"));
                    outcome
                        .errors
                        .push(Diagnostic::classify(urn.and_then(types::address), one_line(message)));
                }
                // What a plugin prints comes a line at a time.
                Some("info#err") => printed += &format!("{}\n", message.trim_end_matches('\n')),
                _ => {}
            }
        }
        outcome.plan = outcome.succeeded().then_some(plan);
        outcome.panic =
            panic_in(&printed).or_else(|| panic_in(&finished.stderr)).filter(|_| !outcome.succeeded());
        if let Some((_, own)) = finished.stderr.split_once("The Pulumi CLI encountered a fatal error") {
            outcome.panic = Some(format!("!!! PULUMI CRASH{own}"));
        }
        if outcome.exit == Exit::Failed && outcome.errors.is_empty() && outcome.panic.is_none() {
            let text = finished.stderr.split_once("error: ").map_or(&*finished.stderr, |(_, error)| error);
            outcome.errors.push(Diagnostic::classify(None, one_line(text)));
        }
        outcome.panic_site = outcome.panic.as_deref().map(PanicSite::classify);
        let says = |words: &str| outcome.errors.iter().any(|error| error.message.contains(words));
        (outcome.locked_out, outcome.provider_died) = (says(LOCKED), DEATHS.into_iter().any(says));
        outcome
    }

    /// Each resource that a refresh has looked at: its URN, and its new state, which is null if it is gone.
    pub fn refreshed(&self) -> Vec<(&str, &Value)> {
        let mut open = Vec::new();
        let mut done = Vec::new();
        for (_, _, event) in &self.0 {
            let (begun, ended) =
                (&event["resourcePreEvent"]["metadata"], &event["resOutputsEvent"]["metadata"]);
            open.extend(begun["urn"].as_str().filter(|_| begun["op"] == "refresh"));
            if let Some(at) = open.iter().position(|urn| ended["urn"] == *urn) {
                done.push((open.remove(at), &ended["new"]));
            }
        }
        done
    }
}

fn address(step: &Value) -> Option<String> {
    let is_cloud = state::is_cloud(&step["new"]) || state::is_cloud(&step["old"]);
    types::address(step["urn"].as_str().filter(|_| is_cloud)?)
}

fn planned(step: &Value) -> Option<Change> {
    let (kind, attributes) = match step["op"].as_str()? {
        "create" => (ChangeKind::Create, &Value::Null),
        "update" => (ChangeKind::Update, &step["diffs"]),
        "replace" | "create-replacement" | "import-replacement" => (ChangeKind::Replace, &step["keys"]),
        // A replacement can begin with its delete. With none to follow, it is one that an earlier update left.
        "delete-replaced" if step["old"]["delete"] != true => return None,
        "delete" | "delete-replaced" => (ChangeKind::Delete, &Value::Null),
        "import" => (ChangeKind::Import, &Value::Null),
        _ => return None,
    };
    let mut change = Change::new(address(step)?, kind);
    for key in leaves(attributes) {
        let (name, before, after) =
            (types::snake(key), &step["old"]["outputs"][key], &step["new"]["inputs"][key]);
        // A secret is an object with a signature. The engine sends every input as the program worked it out.
        if ![before, after].iter().any(|value| value.to_string().contains(types::SIGNATURE)) {
            let differences = Difference::between(&name, before, after, &Value::Null).into_iter();
            change.differences.extend(differences.map(|it| Difference { source: Source::Expression, ..it }));
        }
        change.attributes.push(name);
    }
    Some(change)
}

fn work(step: &Value, started: Seconds) -> Option<Work> {
    let kind = match step["op"].as_str()? {
        "create" | "create-replacement" => ChangeKind::Create,
        "update" => ChangeKind::Update,
        "delete" | "delete-replaced" => ChangeKind::Delete,
        "import" | "import-replacement" => ChangeKind::Import,
        _ => return None,
    };
    let type_name = types::type_name(step["type"].as_str()?);
    Some(Work { address: address(step)?, type_name, kind, started, ended: None, completed: false })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ROLE: &str = "aws:iam/role:Role";

    fn urn(name: &str) -> String {
        format!("urn:pulumi:main::p::{ROLE}::{name}")
    }

    fn step(event: &str, op: &str, name: &str) -> Value {
        let state = json!({"type": ROLE, "custom": true, "id": name});
        json!({event: {"metadata": {
            "op": op, "urn": urn(name), "type": ROLE, "new": state, "keys": ["namePrefix"], "diffs": ["tagsAll"],
        }}})
    }

    fn diagnostic(severity: &str, urn: &str, message: &str) -> Value {
        json!({"diagnosticEvent": {"severity": severity, "urn": urn, "message": message}})
    }

    /// Each event's time is its index.
    fn events(all: &[Value]) -> Events {
        Events(all.iter().zip(0..).map(|(event, at)| (f64::from(at), f64::from(at), event.clone())).collect())
    }

    fn outcome(exit: Exit, stderr: &str, all: &[Value]) -> Outcome {
        events(all).outcome(&Finished { exit, stdout: String::new(), stderr: stderr.into() })
    }

    #[test]
    fn a_preview_has_one_change_for_each_resource_and_no_work() {
        let mut steps = [
            ("same", "a"),
            ("update", "b"),
            ("create-replacement", "c"),
            ("replace", "c"),
            ("delete-replaced", "c"),
            ("delete-replaced", "d"),
            ("replace", "d"),
        ]
        .map(|(op, name)| step("resourcePreEvent", op, name));
        steps.iter_mut().for_each(|step| step["resourcePreEvent"]["planning"] = true.into());
        let outcome = outcome(Exit::Succeeded, "", &steps);
        let plan = outcome.plan.iter().flatten();
        assert_eq!(
            plan.map(|it| format!("{} {} {}", it.kind, it.address, it.attributes.concat()))
                .collect::<Vec<_>>(),
            [
                "update aws_iam_role.b tags_all",
                "replace aws_iam_role.c name_prefix",
                "replace aws_iam_role.d name_prefix"
            ]
        );
        assert!(outcome.work.is_empty());
    }

    #[test]
    fn work_is_finished_failed_or_left_open_and_an_error_names_its_resource() {
        let outcome = outcome(
            Exit::Failed,
            "",
            &[
                step("resourcePreEvent", "create", "a"),
                step("resourcePreEvent", "create", "b"),
                step("resourcePreEvent", "create", "c"),
                step("resOpFailedEvent", "create", "b"),
                step("resOutputsEvent", "create", "a"),
                diagnostic("warning", &urn("a"), "deprecated"),
                diagnostic("error", &urn("b"), "EntityAlreadyExists\n"),
                diagnostic("error", "urn:pulumi:main::p::pulumi:pulumi:Stack::p-main", "update failed\n"),
            ],
        );
        let work: Vec<_> =
            outcome.work.iter().map(|work| (work.started, work.ended, work.completed)).collect();
        assert_eq!(work, [(0.0, Some(4.0), true), (1.0, Some(3.0), false), (2.0, None, false)]);
        let errors: Vec<_> = outcome.errors.iter().map(|it| (it.address.as_deref(), &*it.message)).collect();
        assert_eq!(errors, [(Some("aws_iam_role.b"), "EntityAlreadyExists")]);
        assert!(
            outcome.plan.is_none()
                && outcome.panic.is_none()
                && !outcome.locked_out
                && !outcome.provider_died
        );
    }

    #[test]
    fn other_events_and_fields_and_resources_outside_the_cloud_are_passed_over() {
        let mut begun = step("resourcePreEvent", "create", "a");
        begun["resourcePreEvent"]["metadata"]["new"]["retainOnDelete"] = false.into();
        begun["resourcePreEvent"]["metadata"]["detailedDiff"] = Value::Null;
        let mut provider = step("resourcePreEvent", "create", "default");
        provider["resourcePreEvent"]["metadata"]["new"]["type"] = "pulumi:providers:aws".into();
        let outcome = outcome(
            Exit::Succeeded,
            "",
            &[
                json!({"preludeEvent": {"config": {}}}),
                json!({"progressEvent": {"type": "plugin-download", "id": "aws", "done": true}}),
                json!({"startDebuggingEvent": {"config": {}}}),
                json!({"policyLoadEvent": {}}),
                Value::Null,
                provider,
                step("resourcePreEvent", "an-op-of-a-later-release", "b"),
                begun,
                json!({"summaryEvent": {"resourceChanges": {"create": 1}, "isPreview": false}}),
                json!({"cancelEvent": {}}),
            ],
        );
        let plan: Vec<_> = outcome.plan.iter().flatten().map(|change| &change.address).collect();
        assert_eq!(plan, ["aws_iam_role.a"]);
        assert_eq!((outcome.work.len(), outcome.errors.len()), (1, 0));
    }

    #[test]
    fn a_lock_a_death_and_a_panic_are_told_apart() {
        let told = |stderr, all: &[Value]| {
            let outcome = outcome(Exit::Failed, stderr, all);
            (outcome.locked_out, outcome.provider_died, outcome.panic_site.map(|site| site.is_in_engine))
        };
        assert_eq!(told("error: the stack is currently locked by 1 lock(s)", &[]), (true, false, None));
        let death = diagnostic("error", &urn("a"), "error reading from server: EOF");
        assert_eq!(told("", std::slice::from_ref(&death)), (false, true, None));
        let printed = |line| diagnostic("info#err", "", line);
        let panic =
            [printed("panic: runtime error\n"), printed("\n"), printed("goroutine 1 [running]:\n"), death];
        assert_eq!(told("", &panic), (false, true, Some(false)));
        assert_eq!(
            told("The Pulumi CLI encountered a fatal error. This is a bug!", &[]),
            (false, false, Some(true))
        );
    }

    #[test]
    fn a_refresh_gives_the_new_state_of_what_it_finished() {
        let mut gone = step("resOutputsEvent", "delete", "b");
        gone["resOutputsEvent"]["metadata"]["new"] = Value::Null;
        let begun = ["a", "b", "c"].map(|name| step("resourcePreEvent", "refresh", name));
        let ended = [gone, step("resOutputsEvent", "same", "a"), step("resOutputsEvent", "same", "a")];
        let events = events(&[begun, ended].concat());
        let ids: Vec<_> =
            events.refreshed().into_iter().map(|(urn, new)| (urn.to_owned(), new["id"].as_str())).collect();
        assert_eq!(ids, [(urn("b"), None), (urn("a"), Some("a"))]);
    }
}
