//! Works out what a command did from its events.
//!
//! An *event* is one JSON line of Pulumi's `--event-log`. A `resourcePreEvent` begins an operation on a resource, a
//! `resOutputsEvent` ends it in success, and a `resOpFailedEvent` in failure. In this file a *step* is the `metadata`
//! of such an event, with the operation in `op` and the resource's `old` and `new` state. A `Work` is the span of time
//! in which the engine was changing one resource.

use itertools::Itertools;
use serde_json::Value;

use super::properties::SIGNATURE;
use super::{errors, state};
use crate::engine::child::Finished;
use crate::engine::terraform::panic_in;
use crate::history::{
    Change, ChangeKind, Diagnostic, Difference, Exit, Outcome, PanicSite, Refresh, Seconds, Source,
    Work,
};
use crate::model::urn;
use crate::support::leaves;

const LOCKED: &str = "the stack is currently locked";
/// How the engine words the loss of a plugin.
const DEATHS: [&str; 2] = ["error reading from server", "connection refused"];
/// From 3.144 the engine reports that loss in errors of its own, and then gives all that the plugin printed.
const EXITED: &str = "exited prematurely";
const DUMP: &str = "streams of the plugin:";

/// A command's events, in the order in which they came.
pub(super) struct Events(pub Vec<TimedEvent>);

/// An event, with the earliest and the latest time at which it can have happened.
pub(super) struct TimedEvent {
    pub earliest: Seconds,
    pub latest: Seconds,
    pub event: Value,
}

impl Events {
    /// Works out a command's outcome from its events and output. Any exit code but 0 is simply a failure, since
    /// Pulumi's releases differ in which codes they use.
    pub fn outcome(&self, finished: &Finished, project: &str, is_refresh: bool) -> Outcome {
        let mut outcome = Outcome {
            exit: finished.exit,
            refreshes: self.refreshes(),
            ..Outcome::default()
        };
        if outcome.succeeded() {
            outcome.plan = Some(self.plan());
        }
        let mut plugin_output = String::new();
        for timed in &self.0 {
            let event = &timed.event;
            let begun = &event["resourcePreEvent"]["metadata"];
            if let Some(address) = cloud_address(begun)
                && let Some(urn) = begun["urn"].as_str()
            {
                outcome.urns.insert(address, urn.to_owned());
            }
            let ended = &event["resOutputsEvent"]["metadata"];
            outcome
                .state_changes
                .extend(state_changes(ended, is_refresh));
            track_work(&mut outcome.work, timed);
            read_diagnostic(
                &event["diagnosticEvent"],
                project,
                &mut outcome,
                &mut plugin_output,
            );
        }
        outcome.panic = panic_of(&outcome, &plugin_output, &finished.stderr);
        if outcome.exit == Exit::Failed && outcome.errors.is_empty() && outcome.panic.is_none() {
            outcome.errors.push(error_in(&finished.stderr, project));
        }
        outcome.panic_site = outcome.panic.as_deref().map(PanicSite::classify);
        for error in &outcome.errors {
            outcome.locked_out |= error.message.contains(LOCKED);
            outcome.provider_died |= DEATHS.iter().any(|words| error.message.contains(words));
        }
        outcome
    }

    /// Lists one change for each resource that the engine set out to change. A resource's first announced change
    /// counts, except that an import gives way to a later change.
    fn plan(&self) -> Vec<Change> {
        let mut plan: Vec<Change> = Vec::new();
        for timed in &self.0 {
            let Some(change) = planned(&timed.event["resourcePreEvent"]["metadata"]) else {
                continue;
            };
            match plan.iter_mut().find(|old| old.address == change.address) {
                None => plan.push(change),
                // From 3.174 one run can import a resource and then update it.
                Some(old) if old.kind == ChangeKind::Import => *old = change,
                Some(_) => {}
            }
        }
        plan
    }

    /// The spans in which the engine was reading a resource.
    fn refreshes(&self) -> Vec<Refresh> {
        let mut refreshes: Vec<Refresh> = Vec::new();
        for timed in &self.0 {
            let begun = &timed.event["resourcePreEvent"]["metadata"];
            if matches!(begun["op"].as_str(), Some("refresh" | "read"))
                && let Some(address) = cloud_address(begun)
            {
                refreshes.push(Refresh {
                    address,
                    started: timed.earliest,
                    ended: None,
                });
            }
            for name in ["resOutputsEvent", "resOpFailedEvent"] {
                let Some(urn) = timed.event[name]["metadata"]["urn"].as_str() else {
                    continue;
                };
                let address = urn::address(urn);
                let open = refreshes
                    .iter_mut()
                    .find(|refresh| refresh.ended.is_none() && refresh.address == address);
                if let Some(open) = open {
                    open.ended = Some(timed.latest);
                }
            }
        }
        refreshes
    }

    /// Each resource that a refresh has looked at: its URN, and its new state, which is null if it is gone.
    pub fn refreshed(&self) -> Vec<(&str, &Value)> {
        let mut open = Vec::new();
        let mut done = Vec::new();
        for timed in &self.0 {
            let begun = &timed.event["resourcePreEvent"]["metadata"];
            if begun["op"] == "refresh"
                && let Some(urn) = begun["urn"].as_str()
            {
                open.push(urn);
            }
            let ended = &timed.event["resOutputsEvent"]["metadata"];
            if let Some(index) = open.iter().position(|urn| ended["urn"] == *urn) {
                done.push((open.remove(index), &ended["new"]));
            }
        }
        done
    }
}

/// Updates the list of creates, updates, deletes and imports from one event, which may begin or end one. Those that a
/// preview announces are not added.
fn track_work(works: &mut Vec<Work>, timed: &TimedEvent) {
    let begun = &timed.event["resourcePreEvent"];
    if begun["planning"] != true {
        works.extend(work(&begun["metadata"], timed.earliest));
    }
    for (name, completed) in [("resOutputsEvent", true), ("resOpFailedEvent", false)] {
        // `ended` only supplies the address and the kind to match, so its start time of 0.0 is never used.
        let Some(ended) = work(&timed.event[name]["metadata"], 0.0) else {
            continue;
        };
        let open = works.iter_mut().find(|work| {
            work.ended.is_none() && work.address == ended.address && work.kind == ended.kind
        });
        if let Some(open) = open {
            open.ended = Some(timed.latest);
            open.completed = completed;
        }
    }
}

/// Adds an error diagnostic to the outcome, and what a plugin printed to `plugin_output`. The engine's report that a
/// plugin exited, and every later error that names no resource, count as plugin output and set `provider_died`. Other
/// severities, and errors that only sum up the rest, are ignored.
fn read_diagnostic(
    diagnostic: &Value,
    project: &str,
    outcome: &mut Outcome,
    plugin_output: &mut String,
) {
    let message = diagnostic["message"].as_str().unwrap_or_default();
    // What a plugin prints comes a line at a time.
    if diagnostic["severity"] == "info#err" {
        plugin_output.push_str(message.trim_end_matches('\n'));
        plugin_output.push('\n');
        return;
    }
    if diagnostic["severity"] != "error" {
        return;
    }
    if diagnostic["urn"].is_null() && (outcome.provider_died || message.contains(EXITED)) {
        outcome.provider_died = true;
        let printed = message.split_once(DUMP).map_or(message, |(_, dump)| dump);
        plugin_output.push('\n');
        plugin_output.push_str(printed);
        return;
    }
    if is_summary(message) {
        return;
    }
    // Pulumi's own resources, such as the stack and the providers, have no address.
    let address = match diagnostic["urn"].as_str() {
        Some(urn) if !urn.contains("::pulumi:") => Some(urn::address(urn)),
        _ => None,
    };
    let message = errors::plain(message, project);
    outcome.errors.push(Diagnostic::classify(address, message));
}

/// Whether an error only sums up the others, as "update failed" does.
fn is_summary(message: &str) -> bool {
    message.trim_end().ends_with(" failed") && message.split_whitespace().count() <= 2
}

/// The CLI's own crash, or else the panic of a plugin in a command that did not succeed.
fn panic_of(outcome: &Outcome, plugin_output: &str, stderr: &str) -> Option<String> {
    if let Some((_, crash)) = stderr.split_once("The Pulumi CLI encountered a") {
        return Some(format!("!!! PULUMI CRASH:{crash}"));
    }
    if outcome.succeeded() {
        return None;
    }
    panic_in(plugin_output).or_else(|| panic_in(stderr))
}

/// The error of a command that reported none in its events.
fn error_in(stderr: &str, project: &str) -> Diagnostic {
    let text = match stderr.split_once("error: ") {
        Some((_, error)) => error,
        None => stderr,
    };
    Diagnostic::classify(None, errors::plain(text, project))
}

/// The address of the resource in an event's metadata, which Pulumi calls a step. `None` if that resource has no object
/// in the cloud.
pub(super) fn cloud_address(step: &Value) -> Option<String> {
    if !state::is_cloud(&step["new"]) && !state::is_cloud(&step["old"]) {
        return None;
    }
    step["urn"].as_str().map(urn::address)
}

/// Describes the changes that a finished Pulumi step made to state without writing to the cloud: changed outputs, a
/// moved resource, or what a refresh updated or deleted.
fn state_changes(step: &Value, is_refresh: bool) -> Vec<String> {
    let Some(address) = cloud_address(step) else {
        if step["type"] == state::STACK && step["op"] == "same" && !is_refresh {
            return output_changes(&step["old"]["outputs"], &step["new"]["outputs"]);
        }
        return Vec::new();
    };
    let operation = step["op"].as_str().unwrap_or_default();
    if is_refresh && matches!(operation, "update" | "delete") {
        return vec![format!("{operation} {address} in the state")];
    }
    if matches!(operation, "same" | "update")
        && let Some(from) = step["old"]["urn"].as_str().map(urn::address)
        && from != address
    {
        return vec![format!("move {from} to {address}")];
    }
    Vec::new()
}

/// Describes each of the stack's outputs that is added, removed or given another value.
fn output_changes(old: &Value, new: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for outputs in [old, new] {
        if let Value::Object(outputs) = outputs {
            names.extend(outputs.keys());
        }
    }
    let mut changes = Vec::new();
    for name in names.into_iter().unique() {
        if old[name] != new[name] {
            changes.push(format!("change the output {name}"));
        }
    }
    changes
}

/// The change that a Pulumi step announces, with the attributes that cause it. `None` if the step plans no change to an
/// object in the cloud.
fn planned(step: &Value) -> Option<Change> {
    let (kind, attributes) = match step["op"].as_str()? {
        "create" => (ChangeKind::Create, &Value::Null),
        "update" => (ChangeKind::Update, &step["diffs"]),
        "replace" | "create-replacement" | "import-replacement" => {
            (ChangeKind::Replace, &step["keys"])
        }
        // A replacement can begin with its delete, which is no change of its own. A resource that is already marked for
        // deletion was left by an earlier update, and its delete does count.
        "delete-replaced" if step["old"]["delete"] != true => return None,
        "delete" | "delete-replaced" => (ChangeKind::Delete, &Value::Null),
        "import" => (ChangeKind::Import, &Value::Null),
        _ => return None,
    };
    let mut change = Change::new(cloud_address(step)?, kind);
    // Each key is a property that causes the change. Its values are recorded only if neither may be secret.
    for key in leaves(attributes) {
        let name = urn::snake(key);
        let before = &step["old"]["outputs"][key];
        let after = &step["new"]["inputs"][key];
        if !may_hold_secret(before) && !may_hold_secret(after) {
            // The null says that no part of the new value is marked as unknown.
            for mut difference in Difference::between(&name, before, after, &Value::Null) {
                // The engine sends every input as the program worked it out.
                difference.source = Source::Expression;
                change.differences.push(difference);
            }
        }
        change.attributes.push(name);
    }
    Some(change)
}

/// Whether a value contains `SIGNATURE`, the key by which Pulumi marks secrets and other special values.
fn may_hold_secret(value: &Value) -> bool {
    value.to_string().contains(SIGNATURE)
}

/// Builds the unfinished `Work` for a Pulumi step that creates, updates, deletes or imports an object. `None` for any
/// other step.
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
        address: cloud_address(step)?,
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
                .map(|(event, index)| TimedEvent {
                    earliest: f64::from(index),
                    latest: f64::from(index),
                    event: event.clone(),
                })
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
            plan.map(|change| format!(
                "{} {} {}",
                change.kind,
                change.address,
                change.attributes.concat()
            ))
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
            .map(|error| (error.address.as_deref(), &*error.message))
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
