//! What a case is, and what it was run with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::breaking::BreakingChange;
use super::reproduction::Reproduction;
use crate::support::Place;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CaseInfo {
    pub suite: String,
    /// The suite's path, as it was given.
    pub file: String,
    pub name: String,
    pub about: Option<String>,
    pub issue: Option<String>,
    pub engine: String,
    pub engine_binary: Tool,
    /// The providers that the case starts with.
    pub providers: BTreeMap<String, Tool>,
    /// The builds that later steps change to, or that only the setup uses.
    pub other_builds: Vec<(String, Tool)>,
    /// What chose the build of the engine, and of each provider that the case starts with.
    #[serde(default)]
    pub chosen_by: BTreeMap<String, String>,
    /// The AWS provider ran behind the adapter, in the place of Pulumi's own plugin.
    #[serde(default)]
    pub adapter: bool,
    /// The versions of the Python SDKs that a Pulumi program was given.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sdks: BTreeMap<String, String>,
    pub cloud: String,
    /// The entries of the suite's `known` that apply to this engine and provider version.
    pub known: Vec<Known>,
    pub strict: bool,
    /// The command that runs this case alone.
    pub rerun: String,
    /// The flags of `rerun`, without their values.
    #[serde(default)]
    pub flags: Vec<String>,
    /// A digest of every build that the case uses, by which a later exploration knows that it may reuse the result.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub builds: String,
    /// In an exploration, the name of the program that the case tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// Set for a case that `explore` made. Such a case is judged by the rules for trials.
    #[serde(default)]
    pub trial: Option<Trial>,
    /// Which of the runs of `--repeat` this is, from 1.
    #[serde(default)]
    pub repeat: Option<u16>,
    #[serde(default)]
    pub reproduction: Reproduction,
    /// The program's rehearsal, which has no fault, did not pass.
    #[serde(default)]
    pub failed_rehearsal: bool,
    /// The case is one of a provider's own tests, each of whose plans says whether it is to be empty.
    #[serde(default)]
    pub is_acceptance_test: bool,
    /// The providers that reach their servers with no proxy, so that the history lacks their calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unproxied: Vec<String>,
    /// Set for a case that runs nothing, and stands for one difference between the schemas of two builds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub breaking_change: Option<BreakingChange>,
}

impl CaseInfo {
    /// The `cloud` of a case that ran only on the real servers of its targets.
    pub const SERVER: &str = "server";

    pub fn is_local(&self) -> bool {
        self.cloud != "aws"
    }

    pub fn is_emulated(&self) -> bool {
        self.is_local() && self.cloud != Self::SERVER
    }
}

/// What a trial of `explore` tries, and the facts that the checks need to judge it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// The faulted command for a trial of a fault, and otherwise the trial's kind. See `kind`.
    pub phase: String,
    pub resource: Option<String>,
    pub call: String,
    /// The fault in words, such as "answer lost".
    pub fault: String,
    /// The fault is transient, so the command should still succeed.
    pub transient: bool,
    /// Whether the fault tells the resource that its object is gone, which the provider may rightly believe.
    pub misled: bool,
    /// The resources that make the same call. The fault may hit any of them.
    #[serde(default)]
    pub alike: Vec<String>,
    /// The kinds and resources of the findings that the program has with no fault at all.
    pub usual: Vec<(FindingKind, Option<String>)>,
    /// A hash of the program and the trial, so that a resumed run reuses only its own results.
    pub digest: String,
    /// Nothing shows that the API may vary its response in this way, so only a panic can be the provider's bug.
    #[serde(default)]
    pub speculative: bool,
    /// The trial invented its out-of-band change, and did not copy it from a call that the provider made.
    #[serde(default)]
    pub is_made_up: bool,
    /// The values that the trial made up, and that nothing shows the real API to accept.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invented: Vec<Invention>,
    /// The trial deletes an object out of band while others that the program made still depend on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_dependents: bool,
    /// The reasons of the flaws that the program's fault-free run also met. That run passed in spite of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usual_flaws: Vec<String>,
    /// The path of the argument whose value the trial changes out of band.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drifted_argument: Option<String>,
}

/// A value or a block that a trial made up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invention {
    /// The names on the way to the argument, or to the member of an out-of-band call.
    pub path: Vec<String>,
    /// A scalar, or an empty object for a block that has none. A text may hold `{{ prefix }}` and `{{ account }}`.
    pub value: Value,
}

/// The kinds of trial that `--trials` chooses among.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TrialKind {
    Fault,
    Drift,
    Race,
    Change,
    Value,
    Answer,
    Import,
    Upgrade,
    Convention,
}

impl Trial {
    /// Reads the trial's kind from `phase`. A fault's trial stores the faulted command there, and every other trial
    /// stores its kind.
    pub fn kind(&self) -> TrialKind {
        self.phase.parse().unwrap_or(TrialKind::Fault)
    }

    /// Whether the trial varies the program, the state or the responses, and does not only disturb the program's calls.
    pub fn is_variation(&self) -> bool {
        self.is_made_up
            || !matches!(
                self.kind(),
                TrialKind::Fault | TrialKind::Drift | TrialKind::Race
            )
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// The version, or the path of a build that has none.
    pub version: String,
    pub sha256: String,
}

/// An entry of `known`. It excuses up to `count` findings, and demands as many.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Known {
    pub kind: FindingKind,
    pub resource: Option<String>,
    pub count: u32,
    pub place: Place,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    EnumIter,
    IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    Orphan,
    Alias,
    Ghost,
    Mismatch,
    LostUpdate,
    MissedDrift,
    UnstablePlan,
    Stuck,
    Leak,
    Hang,
    Crash,
    WriteOnRead,
    CorruptState,
    Residue,
    #[default]
    Expectation,
    /// Only `explore` raises it, so no suite can name it.
    GaveUp,
    /// Only `explore --against` raises it, so no suite can name it.
    BreakingChange,
}

impl FindingKind {
    /// The kinds that a suite can name, each with its name.
    pub fn names() -> Vec<(&'static str, Self)> {
        Self::iter()
            .filter(|kind| !matches!(kind, Self::GaveUp | Self::BreakingChange))
            .map(|kind| (kind.into(), kind))
            .collect()
    }
}

/// The flags among a command's words, without their values: `--var`, or `--engine terraform=` for a chosen build.
pub fn flags_among(words: &[&str]) -> Vec<String> {
    let mut flags = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if *word == "--engine"
            && let Some(value) = words.get(index + 1)
            && let Some((engine, _build)) = value.split_once('=')
        {
            flags.push(format!("--engine {engine}="));
        } else if word.starts_with("--") {
            flags.push((*word).to_owned());
        }
    }
    flags
}
