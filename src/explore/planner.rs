//! Plans a program's fault, drift and race trials from the calls of its fault-free runs.
//!
//! A *site* is a place in a run where a call is made: the command, the resource, the operation and, for a read, the
//! write before it. An *aim* is the keys by which a fault rule hits only that call. A *target* here is the one resource
//! that the engine is told to work on, as with `-target`. A *fallback* is a scenario that is tried if the cloud refuses
//! the one before. A trial of lower *rank* runs earlier. `runs.0` is the first fault-free run.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::fault::{Phase, TrialFault, faults_for};
use super::likeness::Likeness;
use super::plan::PlannedTrial;
use super::rank;
use super::scenario::{Aim, Drift, Injection, OutOfBandCall, Scenario};
use super::values::FaultFreeRuns;
use crate::check::type_at;
use crate::model::{Action, PLUGIN_APPLY, provider_of};
use crate::run::TracedCall;
use crate::support::leaves;
use crate::vocabulary::operation_name;

/// The limit on a provider's retries of a server error in real time. Two show that the provider tries again, and avoid
/// an hour of backing off.
const FEW_RETRIES: u32 = 2;

pub(super) struct Planner<'a> {
    runs: FaultFreeRuns<'a>,
    /// The keys of the step that updates the program.
    update: Option<Value>,
    is_real_time: bool,
    pub planned: Vec<PlannedTrial>,
    /// The trials that cannot be made: each one's resource, and its name with the reason.
    pub left_out: Vec<(String, String)>,
}

/// Where in a run a call is made. Of the calls at one site, only the first gets faults.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Site<'a> {
    phase: Phase,
    resource: &'a str,
    call: String,
    /// For a read, the resource's last write before it in the same command.
    after: Option<String>,
    /// The call is a write that the resource has already made in the same command.
    is_repeat: bool,
}

impl Site<'_> {
    /// The name of the trial that injects `fault` here, such as
    /// `create/aws_iam_role.app/GetRole-after-CreateRole/stale`.
    fn trial_name(&self, fault: &TrialFault) -> String {
        let position = match &self.after {
            Some(write) => format!("-after-{}", operation_name(write)),
            None if self.is_repeat => "-again".to_owned(),
            None => String::new(),
        };
        let operation = operation_name(&self.call);
        let Self {
            phase, resource, ..
        } = self;
        format!("{phase}/{resource}/{operation}{position}/{fault}")
    }
}

impl<'a> Planner<'a> {
    /// Plans the fault, drift and race trials of a program, sorted by rank. `update` has the keys of the step that
    /// updates the program, if there is one.
    pub fn plan(runs: FaultFreeRuns<'a>, update: Option<Value>, is_real_time: bool) -> Self {
        let mut planner = Self {
            runs,
            update,
            is_real_time,
            planned: Vec::new(),
            left_out: Vec::new(),
        };
        planner.faults();
        planner.kills_with_no_call();
        planner.drifts();
        planner.race();
        planner.planned.sort_by_key(|planned| planned.rank);
        planner
    }

    fn calls(&self) -> &'a [TracedCall] {
        &self.runs.0.calls
    }

    /// The calls of resources that changed the cloud.
    fn writes(&self) -> impl Iterator<Item = &'a TracedCall> + use<'a> {
        self.calls()
            .iter()
            .filter(|call| call.seen.changed_cloud() && call.resource.is_some())
    }

    /// The command of the fault-free run that made a call. The first apply is the create, and a later apply is the
    /// update.
    fn phase(&self, call: &TracedCall) -> Phase {
        match call.action {
            Action::Refresh => Phase::Refresh,
            Action::Destroy => Phase::Destroy,
            _ if call.step == self.calls()[0].step => Phase::Create,
            _ => Phase::Update,
        }
    }

    /// Plans a trial for each fault that suits each site.
    fn faults(&mut self) {
        let mut planned_sites = HashSet::new();
        for (index, call) in self.calls().iter().enumerate() {
            let Some(resource) = call.resource.as_deref() else {
                continue;
            };
            let (site, aim) = self.locate(index, resource);
            let mut faults = faults_for(call, site.phase, site.after.is_some());
            if self.is_real_time {
                faults.retain(|fault| !fault.outlasts_provider());
            }
            if faults.is_empty() || !planned_sites.insert(site.clone()) {
                continue;
            }
            let is_first_of_create = site.phase == Phase::Create && self.is_first_write(call);
            let service = call.seen.call.operation.service();
            let retrying_service = call.has_invocation.then_some(service);
            let type_name = type_at(resource);
            for fault in faults {
                self.planned.push(PlannedTrial {
                    likeness: Likeness::of(
                        &fault,
                        is_first_of_create,
                        provider_of(&type_name),
                        retrying_service,
                    ),
                    ..self.fault_trial(&site, &aim, fault)
                });
            }
        }
    }

    /// Plans the kills of each resource whose provider makes no call through the proxy. They land on the engine's request
    /// to the provider. The faults that need a call go to `left_out`.
    fn kills_with_no_call(&mut self) {
        let trace = self.runs.0;
        let resources = trace.resources.iter().filter(|resource| resource.managed);
        let resources = resources
            .unique_by(|resource| &resource.address)
            .collect_vec();
        for resource in resources
            .iter()
            .filter(|resource| trace.is_unproxied(resource))
        {
            let address = &resource.address;
            let mut alike = resources.clone();
            alike
                .retain(|other| other.type_name == resource.type_name && other.address != *address);
            // Under a target, a create makes the resource's dependencies first, and a destroy starts with the resource.
            let earlier = alike
                .iter()
                .filter(|other| resource.depends_on(other))
                .count();
            for (phase, nth) in [(Phase::Create, earlier + 1), (Phase::Destroy, 1)] {
                let site = Site {
                    phase,
                    resource: address,
                    call: PLUGIN_APPLY.into(),
                    after: None,
                    is_repeat: false,
                };
                let aim = Aim {
                    filter: json!({ "type": resource.type_name }),
                    after: None,
                    nth: (nth > 1).then_some(nth),
                    target: (!alike.is_empty()).then(|| address.clone()),
                };
                for fault in [TrialFault::Killed, TrialFault::Interrupted] {
                    self.planned.push(self.fault_trial(&site, &aim, fault));
                }
            }
            let why = "faults on calls, drifts, races and answers need calls that pass the proxy";
            self.left_out
                .push((address.clone(), format!("{address}: {why}")));
        }
    }

    /// Whether a call is the first write that its resource makes in the command.
    fn is_first_write(&self, call: &TracedCall) -> bool {
        let mut siblings = self
            .writes()
            .filter(|write| write.step == call.step && write.resource == call.resource);
        siblings
            .next()
            .is_some_and(|first| first.seen.id == call.seen.id)
    }

    /// Returns the site of the call at `index`, which `resource` made, and the aim by which a fault rule hits that call
    /// and no other.
    fn locate(&self, index: usize, resource: &'a str) -> (Site<'a>, Aim) {
        let call = &self.calls()[index];
        let phase = self.phase(call);
        let is_read = call.seen.call.operation.is_read();
        let filter = self.runs.filter(call);
        let looks_alike =
            |other: &TracedCall| other.name() == call.name() && self.runs.filter(other) == filter;

        // The engine takes resources that do not depend on each other in any order. So where others make the same
        // call, the engine is told to work on this resource alone.
        let needs_target = self.calls().iter().any(|other| {
            other.step == call.step
                && looks_alike(other)
                && !self.is_made_under_target(other, resource, phase)
        });
        let mut earlier = self.calls()[..index]
            .iter()
            .filter(|other| other.step == call.step)
            .collect_vec();
        let mut target = None;
        if needs_target {
            earlier.retain(|other| self.is_made_under_target(other, resource, phase));
            target = Some(resource.to_owned());
        }

        let last_write = earlier
            .iter()
            .rfind(|other| other.seen.changed_cloud() && other.resource == call.resource);
        let after = match last_write {
            Some(write) if is_read => Some(write.name()),
            _ => None,
        };

        // A rule's `nth` counts the matching calls from the write in its `after`, or else from the start of the
        // command.
        let armed_from = earlier
            .iter()
            .position(|other| Some(other.name()) == after)
            .unwrap_or(0);
        let mut twins = earlier.split_off(armed_from);
        twins.retain(|other| looks_alike(other));
        let nth = match twins.len() {
            0 => None,
            count => Some(count + 1),
        };

        let site = Site {
            phase,
            resource,
            call: call.name(),
            after: after.clone(),
            is_repeat: !is_read && twins.iter().any(|twin| twin.resource == call.resource),
        };
        let aim = Aim {
            filter,
            after,
            nth,
            target,
        };
        (site, aim)
    }

    /// Whether a call is still made when the engine is told to work on `target` alone. The target's own calls are, and
    /// so are those of its dependencies, except in a destroy. The answer is also yes if the target, the caller or the
    /// target's dependencies are not known.
    fn is_made_under_target(&self, call: &TracedCall, target: &str, phase: Phase) -> bool {
        let resources = &self.runs.0.resources;
        let find = |address: &str| resources.iter().find(|known| known.address == address);
        let Some(target) = find(target) else {
            return true;
        };
        let Some(caller) = call.resource.as_deref().and_then(find) else {
            return true;
        };
        target.address == caller.address
            || target.dependencies.is_none()
            || (phase != Phase::Destroy && target.depends_on(caller))
    }

    /// Plans the trial that injects one fault into the call at `site`. `aim` says how the fault's rule singles that
    /// call out.
    fn fault_trial(&self, site: &Site<'_>, aim: &Aim, fault: TrialFault) -> PlannedTrial {
        let name = site.trial_name(&fault);
        let rank = fault.rank(site.phase);
        let mut injection = Injection {
            phase: site.phase,
            call: site.call.clone(),
            fault,
            aim: aim.clone(),
            update: None,
            retries: None,
            alike: Vec::new(),
        };
        if site.phase == Phase::Update {
            injection.update = self.update.clone();
        }
        if self.is_real_time && injection.fault == TrialFault::ServerError {
            injection.retries = Some(FEW_RETRIES);
        }
        // A false not-found error may hit any resource that makes this call, so the checks are told of them all.
        if injection.fault.misleads() {
            injection.alike = self.resources_that_call(&site.call);
        }
        PlannedTrial {
            name,
            resource: Some(site.resource.to_owned()),
            scenario: Scenario::Fault(injection),
            rank,
            ..PlannedTrial::default()
        }
    }

    fn resources_that_call(&self, name: &str) -> Vec<String> {
        let calls = self.calls().iter().filter(|call| call.name() == name);
        calls
            .filter_map(|call| call.resource.clone())
            .unique()
            .collect()
    }

    /// Plans a trial that makes each distinct write of the destroy out of band. The simplest way to make the write is
    /// tried first, and the other ways are its fallbacks. A write that cannot be repeated on another run goes to
    /// `left_out`.
    fn drifts(&mut self) {
        let writes = self
            .writes()
            .filter(|call| call.action == Action::Destroy)
            .collect_vec();
        let mut planned_writes = HashSet::new();
        for (index, write) in writes.iter().enumerate() {
            let call = write.name();
            if !planned_writes.insert((&write.resource, call.clone())) {
                continue;
            }
            let resource = write.resource.clone().unwrap_or_default();
            let name = format!("drift/{resource}/{}", operation_name(&call));
            let ways = self.ways_to_delete(write, &writes[..index]);
            let mut scenarios = ways.into_iter().map(Scenario::Drift);
            let Some(scenario) = scenarios.next() else {
                let why = "it takes a value that differs on every run and is in no state";
                self.left_out.push((resource, format!("{name}: {why}")));
                continue;
            };
            self.planned.push(PlannedTrial {
                name,
                resource: Some(resource),
                scenario,
                fallbacks: scenarios.collect(),
                rank: rank::POOR,
                ..PlannedTrial::default()
            });
        }
    }

    /// The distinct ways to make a write of the destroy out of band: alone, after those earlier writes that share a
    /// parameter value with it, or after all the earlier writes. The cloud may refuse a deletion until other writes
    /// have detached what depends on the object. A way is left out if one of its calls cannot be repeated on another
    /// run.
    fn ways_to_delete(&self, deletion: &TracedCall, earlier: &[&TracedCall]) -> Vec<Drift> {
        let values = leaves(deletion.params());
        let is_related = |write: &TracedCall| {
            leaves(write.params())
                .iter()
                .any(|value| values.contains(value))
        };
        let mut related = earlier.to_vec();
        related.retain(|write| is_related(write));

        let mut ways = Vec::new();
        for first in [&[], &related[..], earlier] {
            let related_made = first.iter().filter(|write| is_related(write)).count();
            let skips_dependents = related_made < related.len();
            ways.extend(self.drift(first, deletion, skips_dependents));
        }
        ways.dedup();
        ways
    }

    /// Makes a drift that repeats the `earlier` writes and then `deletion` out of band. Returns `None` if one of the
    /// calls has a parameter that cannot be reproduced on another run. `skips_dependents` says that `earlier` lacks a
    /// write which shares a parameter value with the deletion, so that the real API might refuse the deletion.
    fn drift(
        &self,
        earlier: &[&TracedCall],
        deletion: &TracedCall,
        skips_dependents: bool,
    ) -> Option<Drift> {
        let mut state_paths = Vec::new();
        let mut earlier_calls = Vec::new();
        for write in earlier {
            earlier_calls.push(self.out_of_band(write, &mut state_paths)?);
        }
        let deletion = self.out_of_band(deletion, &mut state_paths)?;
        Some(Drift {
            earlier: earlier_calls,
            deletion,
            state_paths,
            skips_dependents,
            then_destroy: false,
        })
    }

    /// Turns a recorded write into a call that a `cloud` step can make on any run. The attributes that it takes from
    /// state are added to `state_paths`. Returns `None` if a parameter cannot be reproduced.
    fn out_of_band(
        &self,
        write: &TracedCall,
        state_paths: &mut Vec<String>,
    ) -> Option<OutOfBandCall> {
        let params = write.seen.call.params_without_token();
        Some(OutOfBandCall {
            call: write.name(),
            region: self.runs.other_region(write),
            params: self.runs.replay(write, &params, state_paths)?,
        })
    }

    /// Plans a trial in which two copies of the program race on its first write. Plans nothing if the program makes no
    /// write.
    fn race(&mut self) {
        let Some(first_write) = self.writes().next() else {
            return;
        };
        self.planned.push(PlannedTrial {
            name: "race".into(),
            scenario: Scenario::Race {
                call: first_write.name(),
            },
            rank: rank::LEAST,
            ..PlannedTrial::default()
        });
    }
}
