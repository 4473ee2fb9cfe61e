//! A trial as it is planned: its scenario, the program that it runs, and its place in the order.
//!
//! A trial's *scenario* says what the trial does, such as injecting one fault or importing one resource.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::likeness::Likeness;
use super::scenario::Scenario;
use super::step_parts::StepOptions;
use super::steps::case_keys;
use crate::check::type_at;
use crate::history::{FindingKind, Trial, TrialKind};
use crate::results::Gap;
use crate::run::Job;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PlannedTrial {
    pub name: String,
    /// The address of the resource that the trial is aimed at.
    pub resource: Option<String>,
    pub scenario: Scenario,
    /// The scenarios to try in turn if an out-of-band call or an import is refused.
    pub fallbacks: Vec<Scenario>,
    /// A trial of lower rank is likelier to find something, and runs earlier.
    pub rank: u32,
    /// What the trial has in common with others, if a sample of those may imply it.
    pub likeness: Option<Likeness>,
    /// The part of the program that the trial runs, or `None` if it runs the whole.
    pub part: Option<Part>,
    pub control: Control,
    /// A hash of the program and the scenario, so that a resumed run reuses only its own results.
    pub digest: String,
    /// How much real time the trial is likely to take.
    pub seconds: f64,
    /// The index of the trial's program in the exploration.
    #[serde(skip)]
    pub program: usize,
    /// The job that the trial ran as, if it may have to run on the `--against` build too.
    #[serde(skip)]
    pub job: Option<Job>,
}

/// What goes wrong with a trial's program even with no fault. The trial is not blamed for any of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Control {
    /// The kind and the resource of each finding.
    pub findings: Vec<(FindingKind, Option<String>)>,
    /// The reason of each flaw that the fault-free runs passed in spite of.
    pub flaws: Vec<String>,
}

/// A program of one resource and what that depends on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Part {
    pub text: String,
    /// Each resource's address in the text, and in the whole program, where the two may differ.
    pub addresses: Vec<(String, String)>,
}

impl PlannedTrial {
    pub fn kind(&self) -> TrialKind {
        self.scenario.kind()
    }

    pub fn resource_type(&self) -> Option<String> {
        self.resource.as_deref().map(type_at)
    }

    /// A gap of this trial, with the program, the resource and the kind under which the ledger counts it.
    pub fn placed(&self, gap: Gap, program: Option<String>) -> Gap {
        Gap {
            program,
            resource: self.resource.clone(),
            kind: Some(self.kind()),
            ..gap
        }
    }

    /// The keys of the case that the exploration runs for this trial.
    pub fn keys(&self) -> Value {
        case_keys(&self.scenario, &StepOptions::default())
    }

    /// The description of the trial that is stored in its case's history.
    pub fn record(&self) -> Trial {
        let mut record = Trial {
            resource: self.resource.clone(),
            usual: self.control.findings.clone(),
            usual_flaws: self.control.flaws.clone(),
            digest: self.digest.clone(),
            ..self.scenario.record()
        };
        if let Some(part) = &self.part {
            // `alike` lists the resources that make the faulted call. The history names resources by their addresses in
            // the whole program.
            for address in &mut record.alike {
                *address = part.address_in_whole(address);
            }
        }
        record
    }
}

impl Part {
    /// The address in the whole program of the resource that has `address` in this part.
    pub fn address_in_whole(&self, address: &str) -> String {
        let renamed = self.addresses.iter().find(|(own, _)| own == address);
        renamed.map_or(address, |(_, whole)| whole).to_owned()
    }
}
