//! `results.json`. Its fields are a contract: add to them, and never rename or remove one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use itertools::Itertools;
use serde::Serialize;

use super::baseline::Baseline;
use super::exploration::{Discovery, Exploration};
use super::gap::Why;
use super::on_aws::OnAws;
use crate::check::{self, Blame, Finding, Judgement, Reason, Signature, Verdict, Weight};
use crate::history::{
    ArgumentUses, CaseInfo, CommandCounts, Entry, Event, FindingKind, History, Outline,
    Reproduction, Seconds, SkipReason, Summary, ToldStep, Tool, Trial,
};
use crate::model::Partition;

pub const FORMAT: u32 = 1;
pub const FILE: &str = "results.json";

#[derive(Default, Serialize)]
pub struct Results {
    pub format: u32,
    /// The release that judged the cases.
    pub stackquake: &'static str,
    /// The share of the cases that the run had.
    pub partition: Option<Partition>,
    /// The objects that are left in a real account.
    pub left: Vec<String>,
    /// What `confirm` has seen of each finding in a real account.
    pub on_aws: Vec<OnAws>,
    /// The shares that a merged report lacks, as `--partition` takes them.
    pub missing: Vec<String>,
    /// What an exploration keeps beside its cases. `saved.rs` writes it to the file, with its counts.
    #[serde(skip)]
    pub explore: Option<Exploration>,
    /// The baseline's providers. What was run on the baseline is in the folder `against`.
    pub against: Option<String>,
    /// The ids of the cases of suites that neither build can run.
    #[serde(skip)]
    pub shared_cases: BTreeSet<String>,
    /// The file of `--baseline`, as it was when the run was judged.
    pub baseline: Option<Baseline>,
    pub cases: Vec<CaseResult>,
}

#[derive(Clone, Serialize)]
pub struct CaseResult {
    pub suite: String,
    pub file: String,
    pub name: String,
    pub about: Option<String>,
    pub issue: Option<String>,
    pub engine: String,
    pub engine_version: String,
    /// The versions that the case starts with.
    pub providers: BTreeMap<String, String>,
    /// Under Pulumi, `aws` was terraform-provider-aws behind the adapter, and not pulumi-aws.
    pub adapter: bool,
    /// The versions of the Python SDKs that a Pulumi program was given.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sdks: BTreeMap<String, String>,
    pub cloud: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// With `--against`: the baseline's findings that are gone.
    pub fixed: Vec<Finding>,
    /// In an exploration, the name of the program that the case tests.
    pub program: Option<String>,
    pub trial: Option<Trial>,
    /// The type of the trial's resource.
    pub trial_type: Option<String>,
    pub repeat: Option<u16>,
    /// The real time that the case took.
    pub seconds: Seconds,
    /// The time that a user would have waited.
    pub virtual_seconds: Seconds,
    pub commands: CommandCounts,
    /// The services that were served from their API models.
    pub modelled: BTreeSet<String>,
    /// The engine, then each build of each provider in the order of use.
    pub binaries: Vec<BinaryUsed>,
    /// What chose the engine and each provider.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub chosen_by: BTreeMap<String, String>,
    pub rerun: String,
    #[serde(skip)]
    pub flags: Vec<String>,
    /// The types of the resources that the case changed.
    #[serde(skip)]
    pub types: BTreeSet<String>,
    /// The types of the changed resources that made a call which was served from an API model.
    #[serde(skip)]
    pub modelled_types: BTreeSet<String>,
    /// The case's steps, in words.
    #[serde(skip)]
    pub steps: Vec<ToldStep>,
    #[serde(skip)]
    pub reproduction: Reproduction,
    #[serde(skip)]
    pub outline: Outline,
    #[serde(skip)]
    pub arguments: ArgumentUses,
    /// The reasons of the flaws in the case's responses.
    #[serde(skip)]
    pub flaws: BTreeSet<String>,
    /// The path of the case's history, relative to the folder of `results.json`.
    pub history: Option<PathBuf>,
}

#[derive(Clone, Serialize)]
pub struct BinaryUsed {
    pub name: String,
    #[serde(flatten)]
    pub tool: Tool,
}

impl CaseResult {
    /// Runs the checks on a history. `file` is where the history is saved.
    pub fn judge(history: &History, file: Option<PathBuf>) -> Self {
        let case = history.case.clone();
        let summary = check::summarise(history);
        Self {
            binaries: binaries_used(&case),
            chosen_by: case.chosen_by,
            suite: case.suite,
            file: case.file,
            name: case.name,
            about: case.about,
            issue: case.issue,
            engine: case.engine,
            engine_version: case.engine_binary.version,
            providers: case
                .providers
                .into_iter()
                .map(|(name, tool)| (name, tool.version))
                .collect(),
            adapter: case.adapter,
            sdks: case.sdks,
            cloud: case.cloud,
            judgement: check::judge(history),
            seconds: history.real_seconds(),
            virtual_seconds: history.virtual_seconds(),
            commands: summary.commands,
            modelled: summary.modelled,
            fixed: Vec::new(),
            trial_type: case
                .trial
                .as_ref()
                .and_then(|trial| trial.resource.as_deref())
                .map(check::type_at),
            types: summary.types,
            modelled_types: summary.modelled_types,
            steps: history.told_steps(),
            outline: summary.outline,
            arguments: summary.arguments,
            flaws: history.flaw_reasons(),
            reproduction: case.reproduction,
            program: case.program,
            trial: case.trial,
            repeat: case.repeat,
            rerun: case.rerun,
            flags: case.flags,
            history: file,
        }
    }

    /// A short history that is judged as the whole `history` of this case is. Returns `None` unless the case passed with
    /// no finding and no refusal, since a reader may want to see the steps of any other.
    pub fn summary_of_pass(&self, history: &History) -> Option<History> {
        let judgement = &self.judgement;
        if judgement.verdict != Verdict::Pass
            || !judgement.findings.is_empty()
            || self.outline.refusal.is_some()
        {
            return None;
        }
        let mut events = Vec::new();
        for address in judgement.unchecked.iter().cloned() {
            events.push(Event::ResourceUnchecked { address });
        }
        for host in judgement.refused_hosts.iter().cloned() {
            events.push(Event::HostRefused { host });
        }
        for message in judgement.notes.iter().cloned() {
            events.push(Event::Noted { message });
        }
        let summary = Summary {
            types: self.types.clone(),
            modelled: self.modelled.clone(),
            modelled_types: self.modelled_types.clone(),
            outline: self.outline.clone(),
            arguments: self.arguments.clone(),
            commands: self.commands,
        };
        let seconds = self.virtual_seconds - self.seconds;
        events.extend([
            Event::TimeSkipped { seconds },
            Event::Summarised(summary.into()),
            Event::CaseEnded,
        ]);
        let at_end = |event| Entry {
            at: self.virtual_seconds,
            step: None,
            event,
        };
        Some(History {
            case: history.case.clone(),
            entries: events.into_iter().map(at_end).collect(),
        })
    }

    /// The case's id, as `list` prints it.
    pub fn id(&self) -> String {
        format!("{}::{}::{}", self.suite, self.name, self.engine)
    }

    /// What the case does beyond running its program as it is, with the values of its edits and faults.
    pub fn trigger(&self) -> String {
        if self.is_breaking_change() {
            return "a program that was written for the old build".into();
        }
        let triggers = self.steps.iter().filter(|step| step.is_trigger);
        let text = triggers.map(|step| &step.text).join("; then ");
        if text.is_empty() {
            return "the program as it is, with no edit and no fault".into();
        }
        text
    }

    /// Whether the case ran nothing, and stands for a breaking change of a schema.
    pub fn is_breaking_change(&self) -> bool {
        let mut findings = self.judgement.findings.iter();
        findings.any(|finding| finding.kind == FindingKind::BreakingChange)
    }

    /// Whether the case tested what it set out to, so that the absence of a finding can be trusted. An outdated `known`
    /// entry does not make a case inconclusive.
    pub fn is_conclusive(&self) -> bool {
        !self.judgement.reasons.iter().any(Reason::is_doubt)
    }

    /// Whether the case's findings can be believed: nothing is in doubt, or they came before what is in doubt.
    pub fn has_sound_findings(&self) -> bool {
        self.is_conclusive() || self.judgement.verdict == Verdict::Fail
    }

    /// Why the case reached no verdict, or `None` if it reached one.
    pub fn why_untried(&self) -> Option<Why> {
        let why = Why::of_reasons(&self.judgement.reasons)?;
        let findings = &self.judgement.findings;
        if why == Why::ProgramFails && findings.iter().any(Finding::is_providers_bug) {
            return Some(Why::ProviderFails);
        }
        Some(why)
    }

    /// The result of a case for which the budget left no time.
    pub fn over_budget(mut case: CaseInfo) -> Self {
        case.strict = false;
        let reason = SkipReason::OverBudget;
        let entries = vec![entry_at_start(Event::Skipped { reason })];
        Self::judge(&History { case, entries }, None)
    }

    /// The result of a case that has no history, which is inconclusive.
    pub fn unrecorded(case: CaseInfo, reason: String) -> Self {
        let entries = vec![
            entry_at_start(Event::HarnessFailed { reason }),
            entry_at_start(Event::CaseEnded),
        ];
        Self::judge(&History { case, entries }, None)
    }

    /// Gives each finding of a trial its weight, and decides the verdict again.
    ///
    /// `refuted` are the exploration's findings that did not show again with `--isolated`.
    fn weigh_as_trial(&mut self, refuted: &[&Discovery]) {
        let is_variation = self.trial.as_ref().is_some_and(Trial::is_variation);
        let findings = &mut self.judgement.findings;
        for finding in findings.iter_mut() {
            let is_refuted = refuted.iter().any(|found| {
                found.finding.signature == finding.signature && found.trials.contains(&self.name)
            });
            finding.weight = if is_refuted {
                Weight::Ignored
            } else {
                weight_in_trial(finding, is_variation)
            };
        }
        let has_bug = findings.iter().any(Finding::is_providers_bug);
        let fails = findings
            .iter()
            .any(|finding| finding.weight == Weight::Fails);
        if has_bug && !fails {
            self.judgement.reasons.push(Reason::NotConfirmed);
        }
        self.judgement.decide_verdict();
    }
}

/// The weight of a trial's finding that has not been refuted.
fn weight_in_trial(finding: &Finding, is_variation: bool) -> Weight {
    if finding.is_providers_bug() {
        return Weight::Fails;
    }
    // The finding rests on a guess about the real API that only the trial's variation brought in. The user's
    // unchanged program does not depend on that guess.
    if is_variation && finding.rests_on_guess {
        return Weight::Ignored;
    }
    // A user would meet a finding that needs no fault too, unless the sandbox caused it.
    if finding.blame == Blame::Unknown && finding.fault.is_none() && !finding.of_old_build {
        return Weight::Undecided;
    }
    Weight::Ignored
}

/// The engine, then each build of each provider in the order of use. A tool that has no digest is left out.
fn binaries_used(case: &CaseInfo) -> Vec<BinaryUsed> {
    let mut tools = vec![(case.engine.clone(), case.engine_binary.clone())];
    tools.extend(case.providers.clone());
    tools.extend(case.other_builds.clone());
    tools
        .into_iter()
        .filter(|(_, tool)| !tool.sha256.is_empty())
        .map(|(name, tool)| BinaryUsed { name, tool })
        .collect()
}

/// An entry at time zero that belongs to no step.
fn entry_at_start(event: Event) -> Entry {
    Entry {
        at: 0.0,
        step: None,
        event,
    }
}

impl Results {
    pub fn new(cases: Vec<CaseResult>) -> Self {
        Self {
            format: FORMAT,
            stackquake: env!("CARGO_PKG_VERSION"),
            cases,
            ..Self::default()
        }
    }

    /// The results of an exploration. A trial fails only on a provider's bug that `--isolated` did not refute.
    pub fn explored(mut cases: Vec<CaseResult>, exploration: Exploration) -> Self {
        let refuted: Vec<_> = exploration
            .findings
            .iter()
            .filter(|found| found.is_refuted())
            .collect();
        for case in &mut cases {
            if case.has_sound_findings() {
                case.weigh_as_trial(&refuted);
            }
        }
        let mut results = Self {
            explore: Some(exploration),
            ..Self::new(cases)
        };
        results.share_sites();
        results
    }

    /// Whether a report shows a case by itself. Of an exploration's cases, it shows those that leave the run in doubt.
    pub fn is_listed(&self, case: &CaseResult) -> bool {
        if self.explore.is_none() {
            return true;
        }
        !case.has_sound_findings() && self.excuse_of(case).is_none()
    }

    pub fn listed_cases(&self) -> impl Iterator<Item = &CaseResult> {
        self.cases.iter().filter(|case| self.is_listed(case))
    }

    /// An exploration's distinct finding with this signature.
    pub fn discovery(&self, signature: &Signature) -> Option<&Discovery> {
        self.explore
            .as_ref()?
            .findings
            .iter()
            .find(|found| found.finding.signature == *signature)
    }
}
