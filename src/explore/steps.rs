//! Turns a scenario into the keys of a suite's case.
//!
//! A *scenario* says what a trial does. *Keys* are the YAML keys of a case or a step, held as JSON. In a step's
//! `expect`, `clean` means that the command succeeds or is refused with an ordinary error, and `stable` means that a
//! plan succeeds and has no change.

use serde_json::{Value, json};

use super::batch::ImportBy;
use super::batch_steps::batch_steps;
use super::fault::Phase;
use super::scenario::{Drift, Injection, OutOfBandCall, Scenario, ValueDrift};
use super::step_parts::{StepOptions, candidates, import_step, merged, response_steps, step};

/// The timeout of a command whose fault lasts until the provider gives up. It is long, so that the provider's own
/// waiting is not taken for a hang.
const PATIENT_TIMEOUT: &str = "3h";

/// The keys of a case that its scenario decides, such as `steps`.
pub(super) fn case_keys(scenario: &Scenario, options: &StepOptions) -> Value {
    let mut keys = json!({});
    if matches!(
        scenario,
        Scenario::Fault(_)
            | Scenario::Batch(_)
            | Scenario::Update { .. }
            | Scenario::Convention { .. }
            | Scenario::MustApply
    ) {
        // With one resource at a time, the calls come in the order of the fault-free run.
        keys["parallelism"] = 1.into();
    }
    if let Scenario::Fault(injection) = scenario
        && let Some(retries) = injection.retries
    {
        keys["retries"] = retries.into();
    }
    keys["steps"] = steps(scenario, options).into();
    if options.skips_settling || !settles(scenario) {
        keys["settle"] = false.into();
    }
    keys
}

/// The keys of a case that runs a program with no fault. `update` has the keys of the step that updates it.
pub(super) fn fault_free_keys(update: Option<Value>) -> Value {
    let mut steps = vec![json!("apply"), json!("refresh")];
    if let Some(update) = update {
        steps.push(json!({ "apply": update }));
    }
    json!({ "parallelism": 1, "steps": steps })
}

/// The keys of a case, limited to the resources in `only` if there are any.
pub(super) fn limited_to(only: &[String], mut keys: Value) -> Value {
    if !only.is_empty() {
        keys["only"] = only.into();
    }
    keys
}

/// Whether a scenario's case ends by settling, which is to plan, apply and destroy with faults off.
fn settles(scenario: &Scenario) -> bool {
    match scenario {
        // Settling would create again what was half destroyed, or what the provider was told is gone.
        Scenario::Fault(injection) => {
            injection.phase != Phase::Destroy && !injection.fault.misleads()
        }
        // After a failed update, settling shows whether the next one puts things right.
        Scenario::Batch(batch) => batch.failing.is_some(),
        // The loser of a race can never converge.
        Scenario::Race { .. } => false,
        Scenario::EmptyPage { .. }
        | Scenario::Update { .. }
        | Scenario::Upgrade { .. }
        | Scenario::Convention { .. } => false,
        Scenario::Import { then_destroy, .. } => !then_destroy,
        Scenario::Drift(_) | Scenario::ValueDrift(_) | Scenario::MustApply => true,
    }
}

/// The steps of the case that carries out a scenario.
fn steps(scenario: &Scenario, options: &StepOptions) -> Vec<Value> {
    match scenario {
        Scenario::Fault(injection) => fault_steps(injection, options),
        Scenario::Drift(drift) => drift_steps(drift),
        Scenario::ValueDrift(drift) => value_drift_steps(drift),
        Scenario::Race { call } => race_steps(call, options),
        Scenario::Batch(batch) => batch_steps(batch, options),
        Scenario::Update { to } => update_steps(to),
        Scenario::EmptyPage {
            read,
            is_speculative,
        } => {
            let expect = if *is_speculative { "clean" } else { "stable" };
            response_steps(read, "page", &json!({}), expect, options)
        }
        Scenario::Import {
            address,
            by,
            then_destroy,
        } => import_steps(address, by, *then_destroy),
        Scenario::Convention {
            address,
            convention,
        } => convention.steps(address),
        Scenario::Upgrade {
            old_providers,
            refreshes,
        } => upgrade_steps(old_providers, *refreshes),
        Scenario::MustApply => vec![step("apply", &[&json!({ "expect": "success" })])],
    }
}

/// The steps of a fault trial: an apply if the faulted command needs one first, the command with its fault, and a
/// `recover` if the fault kills or interrupts the engine.
fn fault_steps(injection: &Injection, options: &StepOptions) -> Vec<Value> {
    let Injection { fault, aim, .. } = injection;
    let rule = merged(&[
        &json!({ "call": injection.call }),
        &fault.rule_keys(),
        &json!({ "where": aim.filter, "after": aim.after, "nth": aim.nth }),
    ]);
    let mut faults = json!({ "faults": [rule], "target": aim.target });
    if fault.outlasts_provider() {
        faults["timeout"] = PATIENT_TIMEOUT.into();
    }
    let expectation = options.expectation_under_faults();
    let with_faults = |verb: &str| step(verb, &[&faults, &expectation]);

    let mut steps = match injection.phase {
        Phase::Create => vec![with_faults("apply")],
        Phase::Refresh => vec![json!("apply"), with_faults("refresh")],
        Phase::Update => {
            // A case that is written for the user has the update of `options`, which holds no secret.
            let update = match (&injection.update, &options.update) {
                (None, _) => &Value::Null,
                (Some(_), Some(replacement)) => replacement,
                (Some(own), None) => own,
            };
            vec![
                json!("apply"),
                step("apply", &[update, &faults, &expectation]),
            ]
        }
        // Only the target is created, since whatever depends on it would be destroyed before it.
        Phase::Destroy if aim.target.is_some() => vec![
            json!({ "apply": { "target": aim.target } }),
            with_faults("destroy"),
        ],
        Phase::Destroy => vec![json!("apply"), with_faults("destroy")],
    };
    if fault.ends_process() {
        steps.push(json!("recover"));
    }
    steps
}

/// The steps of a drift trial: an apply, the out-of-band calls that delete the object, and a destroy if the drift asks
/// for one.
fn drift_steps(drift: &Drift) -> Vec<Value> {
    let mut steps = vec![json!("apply")];
    steps.extend(drift.earlier.iter().map(cloud_step));
    steps.push(cloud_step(&drift.deletion));
    if drift.then_destroy {
        steps.push(json!({ "destroy": { "refresh": false } }));
    }
    steps
}

/// An apply, which also makes the twin if there is one, and the out-of-band call that changes the value.
fn value_drift_steps(drift: &ValueDrift) -> Vec<Value> {
    let apply = match &drift.twin {
        Some((block, beside)) => {
            json!({ "apply": { "edit": { "resource": beside, "add": block }, "expect": "clean" } })
        }
        None => json!("apply"),
    };
    vec![apply, cloud_step(&drift.update)]
}

fn cloud_step(call: &OutOfBandCall) -> Value {
    let keys = json!({ "call": call.call, "region": call.region, "params": call.params });
    step("cloud", &[&keys])
}

/// One step in which two stacks apply the program at once, with a barrier that holds `call` until both have made it.
fn race_steps(call: &str, options: &StepOptions) -> Vec<Value> {
    let branches = ["a", "b"].map(|stack| json!({ "apply": { "stack": stack } }));
    let barrier = json!({ "call": call, "do": "barrier" });
    let keys = json!({ "branches": branches, "faults": [barrier] });
    vec![step(
        "parallel",
        &[&keys, &options.expectation_under_faults()],
    )]
}

/// An apply, a plan that shows whether the result is stable, and an update to another program, which is compared with a
/// fresh apply of that program.
fn update_steps(program: &str) -> Vec<Value> {
    vec![
        json!({ "apply": { "expect": "clean" } }),
        json!("plan"),
        json!({ "apply": { "terraform": program, "compare": true, "expect": "clean" } }),
    ]
}

/// The steps of an import trial: an apply, an import of the resource into a fresh state, and then a destroy, or else a
/// plan that must be stable.
fn import_steps(address: &str, by: &ImportBy, then_destroy: bool) -> Vec<Value> {
    let last = if then_destroy {
        json!({ "destroy": { "expect": "clean" } })
    } else {
        json!({ "plan": { "expect": "stable" } })
    };
    vec![json!("apply"), import_step(address, by), last]
}

/// The steps of an upgrade trial: the old providers apply and plan, and then the builds under test must give a stable
/// plan. That plan is followed by an apply, or by a destroy if `refreshes` is false.
fn upgrade_steps(old_providers: &Value, refreshes: bool) -> Vec<Value> {
    let upgraded = json!({ "providers": candidates(old_providers) });
    let stable = json!({ "expect": "stable" });
    let mut steps = vec![
        json!({ "apply": { "providers": old_providers } }),
        // This plan shows the changes that even the old provider would plan, which are not due to the upgrade.
        json!("plan"),
    ];
    if refreshes {
        steps.push(step("plan", &[&upgraded, &stable]));
        steps.push(json!({ "apply": { "expect": "clean" } }));
    } else {
        let no_refresh = json!({ "refresh": false });
        steps.push(step("plan", &[&upgraded, &no_refresh, &stable]));
        steps.push(step("destroy", &[&no_refresh]));
    }
    steps
}
