//! Reads a command's events. They hold secrets in the clear, so they come through a pipe and reach no file.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use itertools::Itertools;
use nix::sys::stat::Mode;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe;

use super::properties::SIGNATURE;
use super::{errors, state};
use crate::engine::child::Finished;
use crate::engine::terraform::panic_in;
use crate::history::{
    Change, ChangeKind, Diagnostic, Difference, Exit, Outcome, PanicSite, Refresh, Seconds, Source,
    Work,
};
use crate::model::urn;
use crate::proxy::StepProxy;
use crate::support::leaves;

/// An event's own time is in whole seconds, so it is timed as it arrives. That can be this much too late.
const LATENESS: Seconds = 0.1;
const LOCKED: &str = "the stack is currently locked";
/// How the engine words the loss of a plugin.
const DEATHS: [&str; 2] = ["error reading from server", "connection refused"];
/// From 3.144 the engine reports that loss in errors of its own, and then gives all that the plugin printed.
const EXITED: &str = "exited prematurely";
const DUMP: &str = "streams of the plugin:";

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
            let (event, now): (Value, _) = (
                serde_json::from_slice(&line).unwrap_or_default(),
                recorder.now(),
            );
            let second = recorder.time_of(
                UNIX_EPOCH + Duration::from_secs(event["timestamp"].as_u64().unwrap_or_default()),
            );
            // The program may have timers of its own, so time is skipped only while a provider is at work.
            let begun = address(&event["resourcePreEvent"]["metadata"]).zip(step_proxy.engine());
            operations.extend(
                begun.map(|(address, engine)| (address, recorder.clock.awaiting_provider(engine))),
            );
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
    pub fn outcome(&self, finished: &Finished, project: &str, is_refresh: bool) -> Outcome {
        let mut outcome = Outcome {
            exit: finished.exit,
            refreshes: self.refreshes(),
            ..Outcome::default()
        };
        let (mut plan, mut printed) = (Vec::<Change>::new(), String::new());
        for (earliest, latest, event) in &self.0 {
            let begun = &event["resourcePreEvent"];
            let change = planned(&begun["metadata"]);
            match change.map(|new| (plan.iter().position(|old| old.address == new.address), new)) {
                Some((None, new)) => plan.push(new),
                // From 3.174 one run can import a resource and then update it.
                Some((Some(at), new)) if plan[at].kind == ChangeKind::Import => plan[at] = new,
                _ => {}
            }
            let urn = begun["metadata"]["urn"].as_str().map(str::to_owned);
            outcome.urns.extend(address(&begun["metadata"]).zip(urn));
            outcome.state_changes.extend(state_changes(
                &event["resOutputsEvent"]["metadata"],
                is_refresh,
            ));
            outcome
                .work
                .extend(work(&begun["metadata"], *earliest).filter(|_| begun["planning"] != true));
            for (name, completed) in [("resOutputsEvent", true), ("resOpFailedEvent", false)] {
                let Some(ended) = work(&event[name]["metadata"], 0.0) else {
                    continue;
                };
                let mut open = outcome.work.iter_mut().filter(|work| work.ended.is_none());
                if let Some(work) =
                    open.find(|it| it.address == ended.address && it.kind == ended.kind)
                {
                    (work.ended, work.completed) = (Some(*latest), completed);
                }
            }
            let diagnostic = &event["diagnosticEvent"];
            let message = diagnostic["message"].as_str().unwrap_or_default();
            let is_summary =
                message.trim_end().ends_with(" failed") && message.split_whitespace().count() <= 2;
            match diagnostic["severity"].as_str() {
                Some("error")
                    if diagnostic["urn"].is_null()
                        && (outcome.provider_died || message.contains(EXITED)) =>
                {
                    outcome.provider_died = true;
                    printed += &format!(
                        "\n{}",
                        message.split_once(DUMP).map_or(message, |(_, dump)| dump)
                    );
                }
                Some("error") if !is_summary => {
                    let urn = diagnostic["urn"]
                        .as_str()
                        .filter(|urn| !urn.contains("::pulumi:"));
                    outcome.errors.push(Diagnostic::classify(
                        urn.map(urn::address),
                        errors::plain(message, project),
                    ));
                }
                // What a plugin prints comes a line at a time.
                Some("info#err") => printed += &format!("{}\n", message.trim_end_matches('\n')),
                _ => {}
            }
        }
        outcome.plan = outcome.succeeded().then_some(plan);
        outcome.panic = panic_in(&printed)
            .or_else(|| panic_in(&finished.stderr))
            .filter(|_| !outcome.succeeded());
        if let Some((_, own)) = finished.stderr.split_once("The Pulumi CLI encountered a") {
            outcome.panic = Some(format!("!!! PULUMI CRASH:{own}"));
        }
        if outcome.exit == Exit::Failed && outcome.errors.is_empty() && outcome.panic.is_none() {
            let text = finished
                .stderr
                .split_once("error: ")
                .map_or(&*finished.stderr, |(_, error)| error);
            outcome
                .errors
                .push(Diagnostic::classify(None, errors::plain(text, project)));
        }
        outcome.panic_site = outcome.panic.as_deref().map(PanicSite::classify);
        let says = |words: &str| {
            outcome
                .errors
                .iter()
                .any(|error| error.message.contains(words))
        };
        (outcome.locked_out, outcome.provider_died) = (
            says(LOCKED),
            outcome.provider_died || DEATHS.into_iter().any(says),
        );
        outcome
    }

    /// The spans in which the engine was reading a resource.
    fn refreshes(&self) -> Vec<Refresh> {
        let mut refreshes: Vec<Refresh> = Vec::new();
        for (earliest, latest, event) in &self.0 {
            let begun = &event["resourcePreEvent"]["metadata"];
            if matches!(begun["op"].as_str(), Some("refresh" | "read"))
                && let Some(address) = address(begun)
            {
                refreshes.push(Refresh {
                    address,
                    started: *earliest,
                    ended: None,
                });
            }
            for name in ["resOutputsEvent", "resOpFailedEvent"] {
                let Some(ended) = event[name]["metadata"]["urn"].as_str().map(urn::address) else {
                    continue;
                };
                if let Some(open) = refreshes
                    .iter_mut()
                    .find(|open| open.ended.is_none() && open.address == ended)
                {
                    open.ended = Some(*latest);
                }
            }
        }
        refreshes
    }

    /// Each resource that a refresh has looked at: its URN, and its new state, which is null if it is gone.
    pub fn refreshed(&self) -> Vec<(&str, &Value)> {
        let mut open = Vec::new();
        let mut done = Vec::new();
        for (_, _, event) in &self.0 {
            let (begun, ended) = (
                &event["resourcePreEvent"]["metadata"],
                &event["resOutputsEvent"]["metadata"],
            );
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
    step["urn"].as_str().filter(|_| is_cloud).map(urn::address)
}

/// What a finished step did to the state alone.
fn state_changes(step: &Value, is_refresh: bool) -> Vec<String> {
    let (old, new) = (&step["old"], &step["new"]);
    let Some(own) = address(step) else {
        let is_stack = step["type"] == state::STACK && step["op"] == "same" && !is_refresh;
        let sides = [old, new].map(|side| side["outputs"].as_object().filter(|_| is_stack));
        let names = sides
            .into_iter()
            .flatten()
            .flat_map(|outputs| outputs.keys())
            .unique();
        let changed = names.filter(|name| old["outputs"][name] != new["outputs"][name]);
        return changed
            .map(|name| format!("change the output {name}"))
            .collect();
    };
    let change = match (step["op"].as_str(), old["urn"].as_str().map(urn::address)) {
        (Some(op @ ("update" | "delete")), _) if is_refresh => format!("{op} {own} in the state"),
        (Some("same" | "update"), Some(from)) if from != own => format!("move {from} to {own}"),
        _ => return Vec::new(),
    };
    vec![change]
}

fn planned(step: &Value) -> Option<Change> {
    let (kind, attributes) = match step["op"].as_str()? {
        "create" => (ChangeKind::Create, &Value::Null),
        "update" => (ChangeKind::Update, &step["diffs"]),
        "replace" | "create-replacement" | "import-replacement" => {
            (ChangeKind::Replace, &step["keys"])
        }
        // A replacement can begin with its delete. With none to follow, it is one that an earlier update left.
        "delete-replaced" if step["old"]["delete"] != true => return None,
        "delete" | "delete-replaced" => (ChangeKind::Delete, &Value::Null),
        "import" => (ChangeKind::Import, &Value::Null),
        _ => return None,
    };
    let mut change = Change::new(address(step)?, kind);
    for key in leaves(attributes) {
        let (name, before, after) = (
            urn::snake(key),
            &step["old"]["outputs"][key],
            &step["new"]["inputs"][key],
        );
        // A secret is an object with a signature. The engine sends every input as the program worked it out.
        if ![before, after]
            .iter()
            .any(|value| value.to_string().contains(SIGNATURE))
        {
            let differences = Difference::between(&name, before, after, &Value::Null).into_iter();
            change.differences.extend(differences.map(|it| Difference {
                source: Source::Expression,
                ..it
            }));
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
    let type_name = urn::type_name(step["type"].as_str()?);
    Some(Work {
        address: address(step)?,
        type_name,
        kind,
        started,
        ended: None,
        completed: false,
    })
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
        Events(
            all.iter()
                .zip(0..)
                .map(|(event, at)| (f64::from(at), f64::from(at), event.clone()))
                .collect(),
        )
    }

    fn outcome(exit: Exit, stderr: &str, all: &[Value]) -> Outcome {
        events(all).outcome(
            &Finished {
                exit,
                stdout: String::new(),
                stderr: stderr.into(),
            },
            "p",
            false,
        )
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
        steps
            .iter_mut()
            .for_each(|step| step["resourcePreEvent"]["planning"] = true.into());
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
                diagnostic(
                    "error",
                    "urn:pulumi:main::p::pulumi:pulumi:Stack::p-main",
                    "update failed\n",
                ),
            ],
        );
        let work: Vec<_> = outcome
            .work
            .iter()
            .map(|work| (work.started, work.ended, work.completed))
            .collect();
        assert_eq!(
            work,
            [
                (0.0, Some(4.0), true),
                (1.0, Some(3.0), false),
                (2.0, None, false)
            ]
        );
        let errors: Vec<_> = outcome
            .errors
            .iter()
            .map(|it| (it.address.as_deref(), &*it.message))
            .collect();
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
        let plan: Vec<_> = outcome
            .plan
            .iter()
            .flatten()
            .map(|change| &change.address)
            .collect();
        assert_eq!(plan, ["aws_iam_role.a"]);
        assert_eq!((outcome.work.len(), outcome.errors.len()), (1, 0));
    }

    #[test]
    fn a_lock_a_death_and_a_panic_are_told_apart() {
        let told = |stderr, all: &[Value]| {
            let outcome = outcome(Exit::Failed, stderr, all);
            (
                outcome.locked_out,
                outcome.provider_died,
                outcome.panic_site.map(|site| site.is_in_engine),
            )
        };
        assert_eq!(
            told("error: the stack is currently locked by 1 lock(s)", &[]),
            (true, false, None)
        );
        let death = diagnostic("error", &urn("a"), "error reading from server: EOF");
        assert_eq!(told("", std::slice::from_ref(&death)), (false, true, None));
        let printed = |line| diagnostic("info#err", "", line);
        let panic = [
            printed("panic: runtime error\n"),
            printed("\n"),
            printed("goroutine 1 [running]:\n"),
            death,
        ];
        assert_eq!(told("", &panic), (false, true, Some(false)));
        assert_eq!(
            told(
                "The Pulumi CLI encountered a fatal error. This is a bug!",
                &[]
            ),
            (false, false, Some(true))
        );
    }

    /// The events have the shapes that `plugin.go` gives them in 3.144 and from 3.165.
    #[test]
    fn a_later_release_gives_a_panic_in_its_dump_of_the_plugins_output() {
        let dump = "panic: runtime error\ngoroutine 1 [running]:\n";
        let error = |message: &str| json!({"diagnosticEvent": {"severity": "error", "message": message, "streamID": 3}});
        let parts = [
            "\n\n Detected that aws exited prematurely.\n",
            "A bug in the provider.\n",
            "The streams of the plugin:",
            dump,
        ];
        for reported in [parts.map(error).to_vec(), vec![error(&parts.concat())]] {
            let before = [
                diagnostic("debug", "", "panic: runtime error\n"),
                diagnostic("error", &urn("a"), "EOF"),
            ];
            let outcome = outcome(Exit::Failed, "", &[&before[..], &reported].concat());
            assert_eq!(
                (outcome.panic.as_deref(), outcome.provider_died),
                (Some(dump.trim_end()), true)
            );
            assert_eq!(outcome.errors.len(), 1);
        }
        let failed = outcome(
            Exit::Failed,
            "",
            &[
                diagnostic("debug", "", "panic: only a word\n"),
                error("denied"),
            ],
        );
        assert_eq!(
            (failed.panic, failed.provider_died, failed.errors.len()),
            (None, false, 1)
        );
    }

    #[test]
    fn a_refresh_gives_the_new_state_of_what_it_finished() {
        let mut gone = step("resOutputsEvent", "delete", "b");
        gone["resOutputsEvent"]["metadata"]["new"] = Value::Null;
        let begun = ["a", "b", "c"].map(|name| step("resourcePreEvent", "refresh", name));
        let ended = [
            gone,
            step("resOutputsEvent", "same", "a"),
            step("resOutputsEvent", "same", "a"),
        ];
        let events = events(&[begun, ended].concat());
        let ids: Vec<_> = events
            .refreshed()
            .into_iter()
            .map(|(urn, new)| (urn.to_owned(), new["id"].as_str()))
            .collect();
        assert_eq!(ids, [(urn("b"), None), (urn("a"), Some("a"))]);
    }
}
