//! From a program's calls to trials: one for each distinct phase, resource, operation and position.

use crate::check::attribute_call;
use itertools::Itertools;
use std::collections::HashSet;

use serde_json::{Value, json};

use super::values::Runs;
use crate::api::aws::StandardError;
use crate::history::Trial;
use crate::model::Action;
use crate::run::TracedCall;
use crate::support::leaves;

/// Enough to show that a provider tries again, without its hour of backing off.
const FEW_RETRIES: u32 = 2;

/// The fault-free run's commands, in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Phase {
    Create,
    Refresh,
    Update,
    Destroy,
}

#[derive(Clone, Default)]
pub(super) struct Planned {
    pub name: String,
    pub trial: Trial,
    /// The case's own keys.
    pub keys: Value,
    /// The keys to try in turn if the cloud refuses an out-of-band call.
    pub otherwise: Vec<Value>,
    /// Lower is likelier to find something.
    rank: u32,
}

/// A fault in words, its rank, whether it passes by itself, and its rule.
type Kind = (&'static str, u32, bool, Value);

pub(super) struct Planner<'a> {
    runs: Runs<'a>,
    update: Option<Value>,
    pub planned: Vec<Planned>,
    /// What cannot be tried, and why.
    pub left_out: Vec<String>,
}

impl<'a> Planner<'a> {
    pub fn plan(runs: Runs<'a>, update: Option<Value>) -> Self {
        let mut planner = Self { runs, update, planned: Vec::new(), left_out: Vec::new() };
        planner.faults();
        planner.drifts();
        planner.race();
        planner.planned.sort_by_key(|planned| planned.rank);
        planner
    }

    fn calls(&self) -> &'a [TracedCall] {
        &self.runs.0.calls
    }

    fn phase(&self, call: &TracedCall) -> Phase {
        match call.action {
            Action::Refresh => Phase::Refresh,
            Action::Destroy => Phase::Destroy,
            _ if call.step == self.calls()[0].step => Phase::Create,
            _ => Phase::Update,
        }
    }

    /// A refresh reports no work, so its read goes to a resource that made the same call before, or that it names.
    fn resource(&self, call: &'a TracedCall) -> Option<&'a str> {
        if self.phase(call) != Phase::Refresh {
            return call.resource.as_deref();
        }
        let same = self.calls().iter().filter(|it| it.name() == call.name() && it.params() == call.params());
        let mut candidates =
            same.clone().filter_map(|other| other.resource.as_deref()).unique().collect_vec();
        // Resources are read in the order in which they were made.
        let turn = same.filter(|other| other.step == call.step && other.seen.id < call.seen.id).count();
        let next = candidates.get(turn).copied();
        if candidates.is_empty() {
            let (values, managed) =
                (leaves(call.params()), self.runs.0.resources.iter().filter(|it| it.managed));
            let named =
                managed.filter(|it| it.attributes["id"].as_str().is_some_and(|id| values.contains(&id)));
            candidates.extend(named.map(|resource| resource.address.as_str()));
        }
        attribute_call(candidates, &[&|address| Some(address) == next]).latest()
    }

    fn faults(&mut self) {
        let mut tried = HashSet::new();
        for (index, call) in self.calls().iter().enumerate() {
            let (Some(resource), operation, phase) =
                (self.resource(call), &call.seen.call.operation, self.phase(call))
            else {
                continue;
            };
            let earlier = || self.calls()[..index].iter().filter(|other| other.step == call.step);
            let after = earlier()
                .rfind(|other| other.seen.changed_cloud() && other.resource == call.resource)
                .filter(|_| operation.is_read());
            let kinds = match (operation.is_read(), phase, after) {
                (false, ..) if call.seen.changed_cloud() => write_faults(call),
                (true, Phase::Refresh, _) => refresh_faults(call),
                (true, _, Some(_)) => vec![
                    ("stale", 1, true, json!({ "do": "stale" })),
                    ("denied", 2, false, json!({ "do": "deny", "times": "all" })),
                ],
                _ => continue,
            };
            let (name, after) = (operation.call(), after.map(|write| write.seen.call.operation.call()));
            let mut rule = json!({ "call": name, "where": self.runs.filter(call), "after": after });
            // The rule counts from when it is armed, among the calls that it cannot tell from this one.
            let since = after
                .as_ref()
                .and_then(|after| earlier().position(|other| other.seen.call.operation.call() == *after))
                .unwrap_or(0);
            let twins: Vec<_> = earlier()
                .skip(since)
                .filter(|other| {
                    other.seen.call.operation.call() == name && self.runs.filter(other) == rule["where"]
                })
                .collect();
            rule["nth"] = Some(twins.len() + 1).filter(|nth| *nth > 1).into();
            let repeats = twins.iter().any(|other| other.resource == call.resource) && !operation.is_read();
            if tried.insert((phase, resource, name.clone(), after.clone(), repeats)) {
                let position = after
                    .map(|write| format!("-after-{}", bare(&write)))
                    .unwrap_or_else(|| if repeats { "-again".into() } else { String::new() });
                kinds.into_iter().for_each(|kind| self.add_fault(phase, resource, &position, &rule, kind));
            }
        }
    }

    fn add_fault(
        &mut self,
        phase: Phase,
        resource: &str,
        position: &str,
        rule: &Value,
        (fault, rank, transient, own): Kind,
    ) {
        let mut rule: serde_json::Map<_, _> = [json!({ "call": rule["call"] }), own, rule.clone()]
            .iter()
            .filter_map(Value::as_object)
            .flatten()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        rule.retain(|_, value| !value.is_null());
        let (call, is_kill, misled) = (
            rule["call"].as_str().unwrap_or_default().to_owned(),
            rule["do"] == "kill",
            fault == "not found",
        );
        let faults = json!({ "faults": [rule] });
        let makes_it = |other: &&TracedCall| misled && other.seen.call.operation.call() == call;
        let alike = self.calls().iter().filter(makes_it).filter_map(|other| self.resource(other));
        let alike = alike.unique().map(Into::into).collect();
        let (word, mut steps) = match phase {
            Phase::Create => ("create", vec![json!({ "apply": faults })]),
            Phase::Refresh => ("refresh", vec!["apply".into(), json!({ "refresh": faults })]),
            Phase::Destroy => ("destroy", vec!["apply".into(), json!({ "destroy": faults })]),
            Phase::Update => {
                let mut update = self.update.clone().unwrap_or_default();
                update["faults"] = faults["faults"].clone();
                ("update", vec!["apply".into(), json!({ "apply": update })])
            }
        };
        steps.extend(is_kill.then(|| "recover".into()));
        // What was half destroyed is not made again, and neither is what the provider was told is gone.
        let settle = (phase == Phase::Destroy || misled).then_some(false);
        let retries = (fault == "server error").then_some(FEW_RETRIES);
        self.planned.push(Planned {
            name: format!("{word}/{resource}/{}{position}/{}", bare(&call), fault.replace(' ', "-")),
            trial: Trial {
                phase: word.into(),
                resource: Some(resource.into()),
                call,
                fault: fault.into(),
                transient,
                misled,
                alike,
                ..Trial::default()
            },
            keys: json!({ "parallelism": 1, "retries": retries, "steps": steps, "settle": settle }),
            otherwise: Vec::new(),
            rank: 2 * rank + u32::from(phase == Phase::Destroy) * 3,
        });
    }

    fn drifts(&mut self) {
        let writes: Vec<_> = self
            .calls()
            .iter()
            .filter(|call| {
                call.action == Action::Destroy && call.seen.changed_cloud() && call.resource.is_some()
            })
            .collect();
        let mut tried = HashSet::new();
        for (index, write) in writes
            .iter()
            .enumerate()
            .filter(|(_, write)| tried.insert((&write.resource, write.seen.call.operation.call())))
        {
            let (call, resource) = (write.seen.call.operation.call(), write.resource.clone());
            let name = format!("drift/{}/{}", resource.as_deref().unwrap_or_default(), bare(&call));
            let own = leaves(&write.seen.call.params);
            let is_related =
                |other: &&&TracedCall| leaves(&other.seen.call.params).iter().any(|text| own.contains(text));
            let needs = [
                Vec::new(),
                writes[..index].iter().filter(is_related).collect(),
                writes[..index].iter().collect(),
            ];
            let keys = |before: &Vec<&&TracedCall>| {
                let step = |call: &&TracedCall| {
                    Some(
                        json!({ "cloud": { "call": call.seen.call.operation.call(), "params": self.runs.replay(call)? } }),
                    )
                };
                let steps: Vec<_> = [Some("apply".into())]
                    .into_iter()
                    .chain(before.iter().copied().chain([write]).map(step))
                    .collect::<Option<_>>()?;
                Some(json!({ "steps": steps }))
            };
            let mut variants: Vec<_> = needs.iter().filter_map(keys).collect();
            variants.dedup();
            if variants.is_empty() {
                self.left_out
                    .push(format!("{name}: it takes a value that differs on every run and is in no state"));
                continue;
            }
            let trial = Trial {
                phase: "drift".into(),
                resource,
                call,
                fault: "out of band".into(),
                ..Trial::default()
            };
            self.planned.push(Planned {
                name,
                trial,
                keys: variants.remove(0),
                otherwise: variants,
                rank: 1,
            });
        }
    }

    /// The copy that loses a name could never converge, so neither is settled.
    fn race(&mut self) {
        let Some(first) =
            self.calls().iter().find(|call| call.seen.changed_cloud() && call.resource.is_some())
        else {
            return;
        };
        let call = first.seen.call.operation.call();
        let branches = ["a", "b"].map(|stack| json!({ "apply": { "stack": stack } }));
        self.planned.push(Planned {
            name: "race".into(),
            keys: json!({ "steps": [{ "parallel": { "branches": branches, "faults": [{ "call": call, "do": "barrier" }] } }], "settle": false }),
            trial: Trial { phase: "race".into(), call, fault: "raced".into(), ..Trial::default() },
            otherwise: Vec::new(),
            rank: 7,
        });
    }
}

fn bare(call: &str) -> &str {
    call.rsplit(':').next().unwrap_or(call)
}

fn write_faults(call: &TracedCall) -> Vec<Kind> {
    let conflict = call.seen.call.operation.transient_conflict();
    let mut kinds = vec![
        ("answer lost", 0, true, json!({ "do": "drop-response" })),
        ("denied", 2, false, json!({ "do": "deny", "times": "all" })),
        ("throttled", 4, true, json!({ "do": "throttle" })),
        ("request lost", 4, true, json!({ "do": "drop-request" })),
        ("killed", 5, false, json!({ "do": "kill" })),
        ("interrupted", 5, false, json!({ "do": "kill", "signal": "interrupt" })),
    ];
    kinds.extend(conflict.map(|error| {
        ("conflict", 2, true, json!({ "do": "error", "code": error.code, "message": error.message }))
    }));
    kinds
}

fn refresh_faults(call: &TracedCall) -> Vec<Kind> {
    let mut kinds = vec![
        (
            "server error",
            3,
            false,
            json!({ "do": "error", "code": "InternalFailure", "status": 500, "times": "all" }),
        ),
        ("denied", 2, false, json!({ "do": "deny", "times": "all" })),
    ];
    // Once only: some resources wait minutes for a part of an object that they have just found.
    let absent = call
        .seen
        .call
        .operation
        .standard_error(StandardError::NotFound)
        .filter(|_| call.seen.output().is_some());
    kinds.extend(absent.map(|error| ("not found", 3, false, json!({ "do": "error", "code": error.code }))));
    kinds
}
