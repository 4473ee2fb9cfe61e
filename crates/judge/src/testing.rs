//! Writes short histories for tests, in the runner's order of events, carrying state and cloud from step to step.
//!
//! An object is its type and key, `"policy role name"`. A resource's type is the type of its object,
//! `"role.a"`. The cloud chooses the keys of `vpc` and `table`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::check::{Judgement, Verdict, judge};
use crate::history::*;
use crate::model::{Action, ObjectId, PendingOperation, Signal};
use crate::support::Place;

/// The error code of a create whose name is in use.
pub const TAKEN: &str = "EntityAlreadyExists";

/// A case in which `role.a` has been applied, and owns the role `a`.
pub fn applied() -> Case {
    let mut case = Case::default();
    case.apply().creates("role.a", "role a");
    case
}

/// A case in which the response to the creation of `role.a` was lost, and the retry collided.
pub fn orphaned() -> Case {
    let mut case = Case::default();
    case.apply().loses("role.a", "role a");
    case
}

#[derive(Default)]
pub struct Case {
    pub info: CaseInfo,
    steps: Vec<Draft>,
    clock: u64,
}

#[derive(Default)]
pub struct Draft {
    pub info: StepInfo,
    pub outcome: Outcome,
    seconds: Seconds,
    calls: Vec<CallRecord>,
    events: Vec<Event>,
    /// `None` for a state that cannot be read.
    states: BTreeMap<String, Option<Vec<StateEntry>>>,
    /// `None` for an engine that keeps no such record.
    pending: Option<Vec<PendingOperation>>,
    pub cloud: Vec<ObjectReading>,
}

pub fn object(text: &str) -> ObjectId {
    let mut words = text.split(' ').map(str::to_owned);
    ObjectId {
        type_name: words.next().unwrap(),
        key: words.collect(),
        region: None,
    }
}

pub fn values(value: &str) -> Attributes {
    Attributes::from([(
        "value".into(),
        AttributeValue {
            digest: value.into(),
            shown: json!(value).to_string(),
        },
    )])
}

fn type_of(address: &str) -> String {
    address.split('.').next().unwrap().into()
}

/// Steps.
impl Case {
    fn step(&mut self, phase: Phase, action: Action) -> &mut Self {
        let carried = |last: &Draft| {
            (
                last.states.clone(),
                last.pending.clone(),
                last.cloud.clone(),
            )
        };
        let (states, pending, cloud) = self.steps.last().map(carried).unwrap_or_default();
        let info = StepInfo {
            phase,
            action,
            stack: "main".into(),
            ..StepInfo::default()
        };
        let plan = matches!(action, Action::Apply | Action::Plan).then(Vec::new);
        let outcome = Outcome {
            plan,
            ..Outcome::default()
        };
        self.steps.push(Draft {
            info,
            outcome,
            states,
            pending,
            cloud,
            ..Draft::default()
        });
        self
    }
    pub fn apply(&mut self) -> &mut Self {
        self.step(Phase::Suite, Action::Apply)
    }
    pub fn plan(&mut self) -> &mut Self {
        self.step(Phase::Suite, Action::Plan)
    }
    pub fn refresh(&mut self) -> &mut Self {
        self.step(Phase::Suite, Action::Refresh)
    }
    pub fn import(&mut self) -> &mut Self {
        self.step(Phase::Suite, Action::Import)
    }

    pub fn compare(&mut self) -> &mut Self {
        self.step(Phase::Suite, Action::Compare)
    }

    pub fn cloud(&mut self) -> &mut Self {
        self.step(Phase::Suite, Action::Cloud)
    }
    pub fn setup(&mut self) -> &mut Self {
        self.step(Phase::Setup, Action::Apply).stack("(setup)")
    }
    pub fn settle_plan(&mut self) -> &mut Self {
        self.step(Phase::Settle, Action::Plan)
    }
    pub fn settle_apply(&mut self) -> &mut Self {
        self.step(Phase::Settle, Action::Apply)
    }
    pub fn destroy(&mut self) -> &mut Self {
        self.step(Phase::Settle, Action::Destroy)
    }
    pub fn last_look(&mut self) -> &mut Self {
        self.step(Phase::Settle, Action::Sweep)
    }
    /// Ends a `parallel`, whose branches are the steps just before.
    pub fn join(&mut self) -> &mut Self {
        let last = &self.now().info;
        let shared = last.faults[..last.branch.unwrap().shared_faults].to_vec();
        self.step(Phase::Suite, Action::Parallel)
            .with(|step| (step.info.faults, step.info.expect) = (shared, Expect::Any))
    }
    pub fn assertion(&mut self, held: bool, address: &str) -> &mut Self {
        let (resource, place) = (Some(address.into()), Place::default());
        self.step(Phase::Suite, Action::Assert)
            .event(Event::Asserted {
                held,
                message: "so".into(),
                resource,
                keys: Vec::new(),
                is_of_pair: false,
                place,
            })
    }
    pub fn known(&mut self, kind: FindingKind, resource: Option<&str>, count: u32) -> &mut Self {
        self.info.known.push(Known {
            kind,
            resource: resource.map(Into::into),
            count,
            place: Place::default(),
        });
        self
    }
}

/// What happens in the latest step.
impl Case {
    fn now(&mut self) -> &mut Draft {
        self.steps.last_mut().unwrap()
    }
    fn tick(&mut self) -> f64 {
        self.clock += 1;
        self.clock as f64
    }
    pub fn with(&mut self, edit: impl FnOnce(&mut Draft)) -> &mut Self {
        edit(self.now());
        self
    }
    pub fn stack(&mut self, name: &str) -> &mut Self {
        self.with(|step| step.info.stack = name.into())
    }
    /// Puts the step in a branch, with the faults that all branches share.
    pub fn branch(&mut self, index: usize, shared: &[&str]) -> &mut Self {
        self.now().info.branch = Some(Branch {
            index,
            shared_faults: shared.len(),
        });
        shared.iter().fold(self, |case, kind| case.rule(kind))
    }
    pub fn keep(&mut self) -> &mut Self {
        self.with(|step| step.info.keep = true)
    }
    pub fn new_program(&mut self) -> &mut Self {
        self.with(|step| step.info.reconfigured = true)
    }
    pub fn expect(&mut self, expect: Expect) -> &mut Self {
        self.with(|step| {
            (step.info.expect, step.info.expect_place) = (expect, Some(Place::default()))
        })
    }
    pub fn event(&mut self, event: Event) -> &mut Self {
        self.with(|step| step.events.push(event))
    }
    pub fn exit(&mut self, exit: Exit) -> &mut Self {
        self.with(|step| step.outcome.exit = exit)
    }
    pub fn lasts(&mut self, seconds: Seconds) -> &mut Self {
        self.with(|step| step.seconds = seconds)
    }
    pub fn panics(&mut self, stack: &str) -> &mut Self {
        self.now().outcome.panic_site = Some(PanicSite::classify(stack));
        self.with(|step| step.outcome.panic = Some(stack.into()))
            .exit(Exit::Failed)
    }
    pub fn plans(&mut self, kind: ChangeKind, address: &str) -> &mut Self {
        let change = Change::new(address.into(), kind);
        self.with(|step| step.outcome.plan.get_or_insert_default().push(change))
    }
    /// The latest planned change has this difference.
    pub fn differs(&mut self, path: &str, before: Value, after: Value) -> &mut Self {
        let path: Vec<String> = path.split('.').map(Into::into).collect();
        let change = self
            .now()
            .outcome
            .plan
            .as_mut()
            .unwrap()
            .last_mut()
            .unwrap();
        change.attributes.push(path[0].clone());
        change.differences.push(Difference {
            path,
            before,
            after,
            ..Difference::default()
        });
        self
    }

    /// A call with these parameters and this answer.
    pub fn exchange(&mut self, name: &str, params: Value, answer: Value) -> &mut Self {
        self.call(name, "it").with_call(|call| {
            (call.params, call.cloud) = (
                params,
                CloudResponse::Done {
                    status: 200,
                    answer,
                },
            )
        })
    }

    pub fn no_plan(&mut self) -> &mut Self {
        self.with(|step| step.outcome.plan = None)
    }
    pub fn begins(&mut self, kind: ChangeKind, address: &str) -> &mut Self {
        let (type_name, started) = (type_of(address), self.tick());
        let work = Work {
            address: address.into(),
            type_name,
            kind,
            started,
            ended: None,
            completed: false,
        };
        self.plans(kind, address)
            .with(|step| step.outcome.work.push(work))
    }
    fn ends(&mut self, address: &str, completed: bool) -> &mut Self {
        let ended = Some(self.tick());
        if let Some(work) = self
            .now()
            .outcome
            .work
            .iter_mut()
            .rfind(|work| work.address == address)
        {
            (work.ended, work.completed) = (ended, completed);
        }
        self
    }
    pub fn finishes(&mut self, address: &str) -> &mut Self {
        self.ends(address, true)
    }
    /// An empty address stands for none.
    pub fn fails(&mut self, address: &str, message: &str) -> &mut Self {
        let error = Diagnostic::classify(
            (!address.is_empty()).then(|| address.into()),
            message.into(),
        );
        self.ends(address, false)
            .with(|step| step.outcome.errors.push(error))
            .exit(Exit::Failed)
    }

    /// A call that succeeds, with the object's key for parameters. It writes unless it is a `Get`.
    pub fn call(&mut self, name: &str, about: &str) -> &mut Self {
        let call = CallRecord {
            started: self.tick(),
            id: self.clock,
            call: name.into(),
            write: !name.starts_with("Get"),
            params: json!(object(about).key),
            cloud: CloudResponse::Done {
                status: 200,
                answer: json!({}),
            },
            told: Some("200".into()),
            ..CallRecord::default()
        };
        self.with(|step| step.calls.push(call))
    }
    pub fn with_call(&mut self, edit: impl FnOnce(&mut CallRecord)) -> &mut Self {
        self.with(|step| edit(step.calls.last_mut().unwrap()))
    }
    /// The latest call's response has this flaw, as the audit or the proxy would have recorded it.
    pub fn flawed(&mut self, flaw: Flaw) -> &mut Self {
        self.with_call(|call| call.flaws.push(flaw))
    }
    pub fn refused(&mut self, code: &str) -> &mut Self {
        let cloud = CloudResponse::Refused {
            status: 409,
            code: code.into(),
            message: String::new(),
        };
        self.with_call(|call| (call.cloud, call.told) = (cloud, Some(format!("409 {code}"))))
    }
    pub fn rule(&mut self, kind: &str) -> &mut Self {
        self.with(|step| {
            step.info.faults.push(FaultInfo {
                kind: serde_json::from_value(json!(kind)).unwrap(),
                ..FaultInfo::default()
            });
            if step.info.expect_place.is_none() {
                step.info.expect = Expect::Any;
            }
        })
    }
    /// A rule that fired on the latest call.
    pub fn fault(&mut self, kind: &str) -> &mut Self {
        let rule = self.now().info.faults.len();
        self.rule(kind).with_call(|call| {
            call.fault = Some(Fired {
                rule,
                ..Fired::default()
            });
            match kind {
                "drop-response" | "kill" => call.told = None,
                "deny" => {
                    (call.cloud, call.told) =
                        (CloudResponse::NotSent, Some("403 AccessDenied".into()))
                }
                _ => {}
            }
        })
    }
    /// A rule that the step already has fired on the latest call.
    pub fn fires(&mut self, rule: usize) -> &mut Self {
        self.with_call(|call| {
            call.fault = Some(Fired {
                rule,
                ..Fired::default()
            })
        })
    }
    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        self.fault("kill")
            .with_call(|call| call.fault.as_mut().unwrap().signal = Some(signal));
        self.exit(if signal == Signal::Kill {
            Exit::Killed
        } else {
            Exit::Failed
        })
    }

    pub fn sees(&mut self, what: &str, presence: Presence) -> &mut Self {
        let (object, cloud) = (object(what), &mut self.now().cloud);
        match cloud.iter_mut().find(|seen| seen.object == object) {
            Some(seen) => seen.presence = presence,
            None => cloud.push(ObjectReading {
                object,
                origin: None,
                presence,
                flaws: Vec::new(),
            }),
        }
        self
    }
    pub fn makes(&mut self, what: &str) -> &mut Self {
        self.call("Create", what)
            .sees(what, Presence::Present(values("old")));
        let (object, call) = (object(what), self.clock);
        let named = !["vpc", "table"].contains(&object.type_name.as_str());
        let origin = Origin {
            call,
            named,
            resource_types: vec![object.type_name.clone()],
        };
        self.now()
            .cloud
            .iter_mut()
            .find(|seen| seen.object == object)
            .unwrap()
            .origin = Some(origin);
        self
    }
    pub fn alters(&mut self, what: &str, value: &str) -> &mut Self {
        self.call("Update", what)
            .with_call(|call| call.params = json!([object(what).key, value]));
        self.sees(what, Presence::Present(values(value)))
    }
    pub fn removes(&mut self, what: &str) -> &mut Self {
        self.call("Delete", what).sees(what, Presence::Absent)
    }

    pub fn state(&mut self) -> &mut Vec<StateEntry> {
        let step = self.now();
        step.states
            .entry(step.info.stack.clone())
            .or_default()
            .get_or_insert_default()
    }
    /// Adds an entry that owns the object, or, for `""`, one of a type that the catalog lacks.
    pub fn saves(&mut self, address: &str, what: &str) -> &mut Self {
        let claim = (!what.is_empty()).then(|| Claim {
            object: object(what),
            owns: true,
            values: values("old"),
            ..Claim::default()
        });
        let (type_name, claims) = (type_of(address), claim.into_iter().collect());
        self.state().push(StateEntry {
            address: address.into(),
            type_name,
            claims,
            ..StateEntry::default()
        });
        self
    }
    pub fn with_entry(&mut self, edit: impl FnOnce(&mut StateEntry)) -> &mut Self {
        edit(self.state().last_mut().unwrap());
        self
    }
    pub fn reads(&mut self, value: &str) -> &mut Self {
        self.with_entry(|entry| entry.claims[0].values = values(value))
    }
    pub fn drops(&mut self, address: &str) -> &mut Self {
        self.state().retain(|entry| entry.address != address);
        self
    }
    /// The creates that the engine has as pending from now on.
    pub fn pending(&mut self, addresses: &[&str]) -> &mut Self {
        let creating = |address: &&str| PendingOperation {
            address: (*address).into(),
            operation: "creating".into(),
        };
        self.with(|step| step.pending = Some(addresses.iter().map(creating).collect()))
    }
    pub fn corrupts(&mut self) -> &mut Self {
        self.with(|step| drop(step.states.insert(step.info.stack.clone(), None)))
    }

    pub fn creates(&mut self, address: &str, what: &str) -> &mut Self {
        self.begins(ChangeKind::Create, address)
            .makes(what)
            .saves(address, what)
            .finishes(address)
    }
    pub fn collides(&mut self, address: &str, what: &str) -> &mut Self {
        self.begins(ChangeKind::Create, address)
            .is_refused(address, what)
    }
    pub fn loses(&mut self, address: &str, what: &str) -> &mut Self {
        self.begins(ChangeKind::Create, address)
            .makes(what)
            .fault("drop-response")
            .is_refused(address, what)
    }
    fn is_refused(&mut self, address: &str, what: &str) -> &mut Self {
        self.call("Create", what)
            .refused(TAKEN)
            .fails(address, &format!("{what} exists"))
    }
}

/// Judging.
impl Case {
    pub fn history(&self) -> History {
        let mut entries = Vec::new();
        for (id, step) in self.steps.iter().enumerate() {
            let mut events = vec![Event::StepStarted(Box::new(step.info.clone()))];
            events.extend(
                step.calls
                    .iter()
                    .map(|call| Event::CallEnded(Box::new(call.clone()))),
            );
            // State and cloud are read at the join, and not in its branches.
            let is_observed = step.info.branch.is_none();
            let stacks = match step.info.action {
                Action::Parallel => step.states.keys().cloned().collect(),
                _ => vec![step.info.stack.clone()],
            };
            let is_command = !matches!(
                step.info.action,
                Action::Assert | Action::Compare | Action::Sweep
            );
            let has_state =
                is_command && step.info.action != Action::Cloud && step.info.phase != Phase::Setup;
            for stack in stacks.into_iter().filter(|_| has_state && is_observed) {
                match step.states.get(&stack).cloned().unwrap_or(Some(Vec::new())) {
                    Some(entries) => {
                        let state = Snapshot {
                            stack,
                            entries,
                            pending: step.pending.clone(),
                        };
                        events.extend(
                            (step.info.action == Action::Plan)
                                .then(|| Event::StateRefreshed(state.clone())),
                        );
                        events.push(Event::StateRead(state));
                    }
                    None => events.push(Event::StateUnreadable {
                        stack,
                        reason: "the state is damaged".into(),
                    }),
                }
            }
            events.extend(is_command.then(|| Event::StepEnded(step.outcome.clone().into())));
            events.extend(is_observed.then(|| Event::CloudRead(step.cloud.clone())));
            events.extend(step.events.iter().cloned());
            let at = |event: &Event| {
                if matches!(event, Event::StepEnded(_)) {
                    step.seconds
                } else {
                    0.0
                }
            };
            entries.extend(events.into_iter().map(|event| Entry {
                at: at(&event),
                step: Some(id),
                event,
            }));
        }
        entries.push(Entry {
            at: 0.0,
            step: None,
            event: Event::CaseEnded,
        });
        let mut history = History {
            case: self.info.clone(),
            entries,
        };
        history.add_missing_facts();
        history
    }
    pub fn judge(&self) -> Judgement {
        judge(&self.history())
    }
    pub fn verdict(&self) -> Verdict {
        self.judge().verdict
    }
    /// Each finding as `kind resource blame <- fault +consequence`.
    pub fn findings(&self) -> Vec<String> {
        let line = |finding: &crate::check::Finding| {
            let resource = finding.resource.as_deref().unwrap_or("-");
            let fault = finding
                .fault
                .as_ref()
                .map(|cause| format!(" <- {} {}", cause.kind, cause.call));
            let effects: String = finding
                .consequences
                .iter()
                .map(|effect| format!(" +{}", effect.kind))
                .collect();
            format!(
                "{} {resource} {}{}{effects}",
                finding.kind,
                finding.blame,
                fault.unwrap_or_default()
            )
        };
        self.judge().findings.iter().map(line).collect()
    }
    #[track_caller]
    pub fn assert_passes(&self) {
        let judgement = self.judge();
        assert_eq!(
            judgement.verdict,
            Verdict::Pass,
            "{:?} {:?}",
            self.findings(),
            judgement.reasons
        );
    }
    #[track_caller]
    pub fn assert_inconclusive(&self, reason: &str) {
        let Judgement {
            verdict, reasons, ..
        } = self.judge();
        assert_eq!(verdict, Verdict::Inconclusive, "{:?}", self.findings());
        assert!(
            reasons
                .iter()
                .any(|given| given.to_string().contains(reason)),
            "{reasons:?}"
        );
    }
}
