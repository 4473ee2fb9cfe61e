//! From a program's calls to trials: one for each distinct phase, resource, operation and position.

use std::collections::HashSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::batch::Batch;
use super::explorer::merged;
use super::values::FaultFreeRuns;
use crate::api::StandardError;
use crate::history::Trial;
use crate::model::Action;
use crate::run::{Job, TracedCall};
use crate::support::leaves;
use crate::vocabulary::operation_name;

/// In real time, two retries show that a provider tries again, without its hour of backing off.
const FEW_RETRIES: u32 = 2;
/// Few providers wait this long for one response.
const LATENESS: &str = "1h";
/// The timeout of a command whose fault is meant to use up the provider's own patience, so that this is no hang.
const PATIENT_TIMEOUT: &str = "3h";

/// The fault-free run's commands, in order.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Phase {
    Create,
    Refresh,
    Update,
    Destroy,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PlannedTrial {
    pub name: String,
    pub trial: Trial,
    /// The keys of the case that are its own, such as `steps`.
    pub keys: Value,
    /// The attributes that the steps take from state, as `address.name`.
    pub state_paths: Vec<String>,
    /// The keys and state paths to try in turn if the cloud refuses an out-of-band call.
    pub fallbacks: Vec<(Value, Vec<String>)>,
    pub is_update: bool,
    /// A trial of lower rank is likelier to find something, and runs earlier.
    pub rank: u32,
    /// `None` for a trial that runs the whole program.
    pub part: Option<Part>,
    /// What `keys` was made from, if the trial can be narrowed down.
    #[serde(default)]
    pub batch: Option<Batch>,
    /// How much real time it is likely to take.
    pub seconds: f64,
    /// Which of the exploration's programs it is of.
    #[serde(skip)]
    pub program: usize,
    /// The job that it ran as, once it has run.
    #[serde(skip)]
    pub job: Option<Job>,
}

/// A program of one resource and what that depends on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Part {
    pub text: String,
    /// Each resource's address in the text, and in the whole program, where the two may differ.
    pub addresses: Vec<(String, String)>,
}

/// The faults that trials inject. The names are part of the trials' names.
#[derive(Clone, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
enum TrialFault {
    #[strum(to_string = "answer-lost")]
    ResponseLost,
    #[strum(to_string = "answer-late")]
    ResponseLate,
    RequestLost,
    Stale,
    StaysStale,
    Denied,
    Throttled,
    Killed,
    Interrupted,
    ServerError,
    /// The error, and whether it is in the cloud's own words. A provider may go by those to tell that it passes.
    Conflict(Value, bool),
    NotFound(Value),
}

impl TrialFault {
    /// Whether it lasts until the provider gives up, which only virtual time makes affordable.
    fn outlasts_provider(&self) -> bool {
        matches!(self, Self::ResponseLate | Self::StaysStale)
    }

    /// The fault's rank, whether it is transient, and its keys in a rule.
    fn settings(&self) -> (u32, bool, Value) {
        match self {
            Self::ResponseLost => (0, true, json!({ "do": "drop-response" })),
            Self::Stale => (1, true, json!({ "do": "stale" })),
            Self::ResponseLate => (2, false, json!({ "do": "delay", "by": LATENESS })),
            Self::StaysStale => (3, false, json!({ "do": "stale", "times": "all" })),
            Self::Denied => (2, false, json!({ "do": "deny", "times": "all" })),
            Self::Conflict(error, is_known) => (2, *is_known, error.clone()),
            Self::ServerError => (
                3,
                false,
                json!({ "do": "error", "code": "InternalFailure", "status": 500, "times": "all" }),
            ),
            Self::NotFound(error) => (3, false, error.clone()),
            Self::Throttled => (4, true, json!({ "do": "throttle" })),
            Self::RequestLost => (4, true, json!({ "do": "drop-request" })),
            Self::Killed => (5, false, json!({ "do": "kill" })),
            Self::Interrupted => (5, false, json!({ "do": "kill", "signal": "interrupt" })),
        }
    }
}

/// What singles a call out: keys of the rule, and the resource that the engine is to work on, if it is to work on one.
struct Aim<'a> {
    keys: Value,
    target: Option<&'a str>,
}

pub(super) struct Planner<'a> {
    runs: FaultFreeRuns<'a>,
    update: Option<Value>,
    is_real_time: bool,
    pub planned: Vec<PlannedTrial>,
    /// The trials that cannot be made: each one's resource, and its name with the reason.
    pub left_out: Vec<(String, String)>,
}

impl<'a> Planner<'a> {
    pub fn plan(runs: FaultFreeRuns<'a>, update: Option<Value>, is_real_time: bool) -> Self {
        let mut planner = Self {
            runs,
            update,
            is_real_time,
            planned: Vec::new(),
            left_out: Vec::new(),
        };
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

    fn faults(&mut self) {
        let mut tried = HashSet::new();
        for (index, call) in self.calls().iter().enumerate() {
            let Some(resource) = call.resource.as_deref() else {
                continue;
            };
            let (name, phase, is_read) = (
                call.name(),
                self.phase(call),
                call.seen.call.operation.is_read(),
            );
            // The engine takes resources that do not depend on each other in any order. So where others make the
            // same call, it is told to work on this one alone.
            let is_shared = |other: &'a TracedCall| {
                other.step == call.step
                    && other.name() == name
                    && self.runs.filter(other) == self.runs.filter(call)
            };
            let is_alone = self
                .calls()
                .iter()
                .any(|other| is_shared(other) && !self.is_with(resource, other, phase));
            let earlier = self.calls()[..index]
                .iter()
                .filter(|other| other.step == call.step);
            let earlier = earlier
                .filter(|other| !is_alone || self.is_with(resource, other, phase))
                .collect_vec();
            let write = earlier
                .iter()
                .rfind(|it| it.seen.changed_cloud() && it.resource == call.resource);
            let (after, filter) = (
                write.filter(|_| is_read).map(|it| it.name()),
                self.runs.filter(call),
            );
            // The rule counts from when it is armed, among the calls that it cannot tell from this one.
            let since = earlier
                .iter()
                .position(|other| Some(other.name()) == after)
                .unwrap_or(0);
            let mut twins = earlier[since..]
                .iter()
                .filter(|it| it.name() == name && self.runs.filter(it) == filter);
            let nth = Some(twins.clone().count() + 1).filter(|nth| *nth > 1);
            let repeats = !is_read && twins.any(|other| other.resource == call.resource);
            let position = match &after {
                Some(write) => format!("-after-{}", operation_name(write)),
                None => if repeats { "-again" } else { "" }.into(),
            };
            let mut faults = faults_for(call, phase, after.is_some());
            faults.retain(|fault| !(self.is_real_time && fault.outlasts_provider()));
            let aim = Aim {
                keys: json!({ "where": filter, "after": after, "nth": nth }),
                target: is_alone.then_some(resource),
            };
            if !faults.is_empty() && tried.insert((phase, resource, name, after, repeats)) {
                let trials = faults
                    .iter()
                    .map(|it| self.fault_trial(call, &position, &aim, it))
                    .collect_vec();
                self.planned.extend(trials);
            }
        }
    }

    /// Whether a call is still made when the engine is told to work on this resource alone.
    fn is_with(&self, resource: &str, call: &'a TracedCall, phase: Phase) -> bool {
        let find = |address: &str| {
            self.runs
                .0
                .resources
                .iter()
                .find(|it| it.address == address)
        };
        find(resource)
            .zip(call.resource.as_deref().and_then(find))
            .is_none_or(|(own, other)| {
                own.address == other.address
                    || own.dependencies.is_none()
                    || phase != Phase::Destroy && own.depends_on(other)
            })
    }

    fn fault_trial(
        &self,
        target: &'a TracedCall,
        position: &str,
        aim: &Aim<'_>,
        fault: &TrialFault,
    ) -> PlannedTrial {
        let (phase, resource, call) = (
            self.phase(target),
            target.resource.as_deref(),
            target.name(),
        );
        let (rank, transient, own) = fault.settings();
        let mut faults =
            json!({ "faults": [merged(&[&json!({ "call": call }), &own, &aim.keys])] });
        aim.target
            .inspect(|target| faults["target"] = (*target).into());
        if fault.outlasts_provider() {
            faults["timeout"] = PATIENT_TIMEOUT.into();
        }
        let mut steps = match phase {
            Phase::Create => vec![json!({ "apply": faults })],
            // What depends on the resource would be destroyed before it.
            Phase::Destroy if aim.target.is_some() => {
                vec![
                    json!({ "apply": { "target": aim.target } }),
                    json!({ "destroy": faults }),
                ]
            }
            Phase::Refresh | Phase::Destroy => {
                vec!["apply".into(), json!({ phase.to_string(): faults })]
            }
            Phase::Update => {
                vec![
                    "apply".into(),
                    json!({ "apply": merged(&[&json!(self.update), &faults]) }),
                ]
            }
        };
        steps.extend(
            matches!(fault, TrialFault::Killed | TrialFault::Interrupted).then(|| "recover".into()),
        );
        let misled = matches!(fault, TrialFault::NotFound(_));
        let same = self
            .calls()
            .iter()
            .filter(|other| misled && other.name() == call);
        let alike = same
            .filter_map(|other| other.resource.as_deref())
            .unique()
            .map(Into::into)
            .collect();
        // Settling would create again what was half destroyed, or what the provider was told is gone.
        let settle = (phase == Phase::Destroy || misled).then_some(false);
        let retries =
            (self.is_real_time && *fault == TrialFault::ServerError).then_some(FEW_RETRIES);
        PlannedTrial {
            name: format!(
                "{phase}/{}/{}{position}/{fault}",
                resource.unwrap_or(""),
                operation_name(&call)
            ),
            trial: Trial {
                transient,
                misled,
                alike,
                ..trial(phase, resource, call, fault)
            },
            keys: json!({ "parallelism": 1, "retries": retries, "steps": steps, "settle": settle }),
            is_update: phase == Phase::Update,
            rank: 2 * rank + u32::from(phase == Phase::Destroy) * 3,
            ..PlannedTrial::default()
        }
    }

    /// Makes each write of the destroy out of band: alone, after related writes, or after all earlier ones.
    fn drifts(&mut self) {
        let writes = self
            .writes()
            .filter(|call| call.action == Action::Destroy)
            .collect_vec();
        for (index, write) in writes
            .iter()
            .enumerate()
            .unique_by(|(_, it)| (&it.resource, it.name()))
        {
            let (call, resource, own) = (
                write.name(),
                write.resource.as_deref(),
                leaves(write.params()),
            );
            let name = format!(
                "drift/{}/{}",
                resource.unwrap_or_default(),
                operation_name(&call)
            );
            let mut related = writes[..index].to_vec();
            related.retain(|other| leaves(other.params()).iter().any(|text| own.contains(text)));
            let ways =
                [&[], &related[..], &writes[..index]].map(|before| [before, &[*write]].concat());
            let mut ways = ways
                .iter()
                .filter_map(|calls| self.drift_keys(calls))
                .dedup()
                .collect_vec()
                .into_iter();
            let Some((keys, state_paths)) = ways.next() else {
                let why = "it takes a value that differs on every run and is in no state";
                self.left_out.push((
                    resource.unwrap_or_default().into(),
                    format!("{name}: {why}"),
                ));
                continue;
            };
            let trial = Trial {
                skips_dependents: !related.is_empty(),
                ..trial("drift", resource, call, "out of band")
            };
            let fallbacks = ways.collect();
            self.planned.push(PlannedTrial {
                name,
                trial,
                keys,
                state_paths,
                fallbacks,
                rank: 1,
                ..PlannedTrial::default()
            });
        }
    }

    fn drift_keys(&self, calls: &[&TracedCall]) -> Option<(Value, Vec<String>)> {
        let (mut steps, mut state_paths) = (vec![json!("apply")], Vec::new());
        for call in calls {
            let params = self.runs.replay(
                call,
                &call.seen.call.params_without_token(),
                &mut state_paths,
            )?;
            // A provider block may have a region of its own.
            let region = Some(&call.seen.call.region).filter(|it| **it != self.runs.0.region);
            steps.push(json!({ "cloud": merged(&[&json!({ "call": call.name(), "region": region, "params": params })]) }));
        }
        Some((json!({ "steps": steps }), state_paths))
    }

    /// Two copies of the program race on its first write. The loser can never converge, so neither is settled.
    fn race(&mut self) {
        let Some(call) = self.writes().next().map(TracedCall::name) else {
            return;
        };
        let branches = ["a", "b"].map(|stack| json!({ "apply": { "stack": stack } }));
        let parallel =
            json!({ "branches": branches, "faults": [{ "call": call, "do": "barrier" }] });
        let keys = json!({ "steps": [{ "parallel": parallel }], "settle": false });
        let (name, trial) = ("race".into(), trial("race", None, call, "raced"));
        self.planned.push(PlannedTrial {
            name,
            keys,
            trial,
            rank: 7,
            ..PlannedTrial::default()
        });
    }

    fn writes(&self) -> impl Iterator<Item = &'a TracedCall> + use<'a> {
        self.calls()
            .iter()
            .filter(|call| call.seen.changed_cloud() && call.resource.is_some())
    }
}

fn trial(
    phase: impl ToString,
    resource: Option<&str>,
    call: String,
    fault: impl ToString,
) -> Trial {
    let (phase, fault) = (phase.to_string(), fault.to_string().replace('-', " "));
    Trial {
        phase,
        resource: resource.map(Into::into),
        call,
        fault,
        ..Trial::default()
    }
}

fn faults_for(call: &TracedCall, phase: Phase, follows_write: bool) -> Vec<TrialFault> {
    use TrialFault::*;
    let operation = &call.seen.call.operation;
    if call.seen.changed_cloud() {
        let known = operation.known_conflict();
        let error = known
            .clone()
            .or_else(|| operation.own_error(StandardError::Conflict));
        let conflict = error.map(|it| {
            Conflict(
                json!({ "do": "error", "code": it.code, "message": it.message }),
                known.is_some(),
            )
        });
        [
            ResponseLost,
            ResponseLate,
            Denied,
            Throttled,
            RequestLost,
            Killed,
            Interrupted,
        ]
        .into_iter()
        .chain(conflict)
        .collect()
    } else if operation.is_read() && phase == Phase::Refresh {
        // It fires only once, since some resources wait minutes for part of an object that they just found.
        let error = operation
            .standard_error(StandardError::NotFound)
            .filter(|_| call.seen.output().is_some());
        let not_found = error.map(|error| NotFound(json!({ "do": "error", "code": error.code })));
        [ServerError, Denied].into_iter().chain(not_found).collect()
    } else if follows_write && !operation.may_lag() {
        vec![Denied]
    } else if follows_write {
        vec![Stale, StaysStale, Denied]
    } else {
        Vec::new()
    }
}
