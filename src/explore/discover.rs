//! From trials to distinct findings: each is cut down to a small suite, and seen again on the plain path.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::{Map, Value, json};

use super::plan::Planned;
use super::subject;
use super::survey::{Progress, Survey};
use crate::check::{Blame, Finding, Verdict};
use crate::history::FindingKind::{self, *};
use crate::program::Program;
use crate::results::{CaseResult, Discovery};
use crate::run::Harness;
use crate::support::{counted, unless_missing, write_whole, yaml};

/// The most harmful first.
const HARM: [FindingKind; 15] = [
    CorruptState,
    Crash,
    LostUpdate,
    Orphan,
    Alias,
    WriteOnRead,
    MissedDrift,
    Stuck,
    Ghost,
    Mismatch,
    Leak,
    Hang,
    UnstablePlan,
    Expectation,
    GaveUp,
];

pub(super) struct Group<'a> {
    finding: &'a Finding,
    first: &'a (Planned, CaseResult),
    pub trials: Vec<String>,
}

/// The distinct findings of each phase, the provider's first and then by harm.
pub(super) fn group(tried: &[(Planned, CaseResult)]) -> Vec<Group<'_>> {
    let mut groups: Vec<Group<'_>> = Vec::new();
    for trial in tried.iter().filter(|(_, result)| result.judgement.verdict != Verdict::Inconclusive) {
        for finding in trial.1.judgement.findings.iter().filter(|finding| finding.blame != Blame::Sandbox) {
            match groups.iter_mut().find(|group| {
                group.finding.is_like(finding) && group.first.0.trial.phase == trial.0.trial.phase
            }) {
                Some(group) => group.trials.push(trial.0.name.clone()),
                None => groups.push(Group { finding, first: trial, trials: vec![trial.0.name.clone()] }),
            }
        }
    }
    groups.sort_by_key(|group| {
        (group.finding.blame != Blame::Provider, HARM.iter().position(|kind| *kind == group.finding.kind))
    });
    groups
}

pub(super) async fn hand_over(
    survey: &Survey<'_>,
    harness: &Arc<Harness>,
    tried: &[(Planned, CaseResult)],
    learned: &Map<String, Value>,
) -> Result<Vec<Discovery>> {
    let groups = group(tried);
    let folder = survey.out.join("repro");
    unless_missing(std::fs::remove_dir_all(&folder))?;
    if !groups.is_empty() {
        let what = if survey.confirms { "cutting down and confirming" } else { "cutting down" };
        (survey.show)(Progress::Said(format!("{what} {}", counted(groups.len(), "distinct finding"))));
    }
    let each = groups.iter().enumerate().map(|(index, group)| {
        let cause = group
            .finding
            .fault
            .as_ref()
            .map_or("", |cause| cause.call.rsplit(':').next().unwrap_or_default());
        let file = folder.join(format!("{:02}-{}-{cause}.yaml", index + 1, group.finding.kind));
        Repro { survey, harness, group, learned, file }.make()
    });
    try_join_all(each).await
}

struct Repro<'a> {
    survey: &'a Survey<'a>,
    harness: &'a Arc<Harness>,
    group: &'a Group<'a>,
    learned: &'a Map<String, Value>,
    file: PathBuf,
}

impl Repro<'_> {
    async fn make(self) -> Result<Discovery> {
        let (finding, planned) = (self.group.finding, &self.group.first.0);
        let resources = finding
            .consequences
            .iter()
            .map(|effect| &effect.resource)
            .chain([&finding.resource, &planned.trial.resource]);
        let mut keep: Vec<_> = resources.flatten().map(String::as_str).collect();
        // Its steps may take values from other resources' state.
        let steps = planned.keys.to_string();
        keep.extend(steps.split("{{ state.").skip(1).filter_map(|rest| rest.split(' ').next()));
        let can_cut = !keep.is_empty()
            && planned.trial.phase != "update"
            && self
                .survey
                .subject
                .program
                .as_text(Some(&keep))
                .is_none_or(|cut| Some(cut) != self.survey.subject.program.as_text(None));
        let mut keep = Some(&keep[..]).filter(|_| can_cut);
        if keep.is_some() && self.shows(keep, false).await? != Some(true) {
            keep = None;
        }
        let confirmed = if self.survey.confirms { self.shows(keep, true).await? } else { None };
        self.write(keep, true)?;
        let repro = self.file.strip_prefix(self.survey.out).ok().map(Path::to_owned);
        Ok(Discovery { finding: finding.clone(), trials: self.group.trials.clone(), confirmed, repro })
    }

    /// Whether `run` on the suite gives the finding; `None` if the run was interrupted.
    async fn shows(&self, keep: Option<&[&str]>, isolated: bool) -> Result<Option<bool>> {
        let wanted = self.group.finding;
        // These show at once, and settling is most of what the plain path costs.
        self.write(
            keep,
            !matches!(wanted.kind, Orphan | Alias | Crash | GaveUp)
                || wanted.timeline.iter().any(|moment| moment.is_settling),
        )?;
        let Ok(suites) = crate::suite::load(std::slice::from_ref(&self.file), &self.harness.models) else {
            return Ok(Some(false));
        };
        let mut job = self.survey.subject.jobs(&suites[0]).remove(0);
        (job.mode.isolated, job.mode.is_private) = (isolated, true);
        let judgement = self.harness.clone().run(job).await.judgement;
        let is_it = |found: &Finding| {
            if wanted.kind == GaveUp { found.kind == Expectation } else { found.is_like(wanted) }
        };
        Ok((!self.harness.is_stopping())
            .then(|| judgement.verdict == Verdict::Fail && judgement.findings.iter().any(is_it)))
    }

    fn write(&self, keep: Option<&[&str]>, settles: bool) -> Result<()> {
        let (subject, finding, (planned, result)) =
            (self.survey.subject, self.group.finding, self.group.first);
        let mut keys = planned.keys.clone();
        for step in keys["steps"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter_map(|step| step.as_object_mut()?.values_mut().next())
        {
            if finding.kind == GaveUp && step["faults"].is_array() {
                step["expect"] = "success".into();
            }
            if let (Some(folder), true) = (&subject.update, step[subject.key()].is_object()) {
                step[subject.key()] =
                    self.program(&subject::read(folder, subject.engine)?, None, "update")?;
            }
        }
        if !settles {
            keys["settle"] = false.into();
        }
        // A sensitive value is asked for again.
        let (secret, plain): (Map<_, _>, Map<_, _>) = self
            .harness
            .options
            .vars
            .clone()
            .into_iter()
            .partition(|(name, _)| subject.program.sensitive_variables().any(|own| own == name));
        let about = format!("{}: {}, {}", finding.kind, planned.trial.call, planned.trial.fault);
        let mut case = subject.case(&planned.name, self.program(&subject.program, keep, "program")?, &keys);
        for (key, value) in [
            ("about", about.into()),
            ("vars", plain.into()),
            ("requires", Value::from_iter(secret.keys().cloned())),
        ] {
            if value != json!({}) && value != json!([]) {
                case.as_object_mut().map(|own| own.shift_insert(1, key.into(), value));
            }
        }
        let text = case.to_string();
        let used = self
            .learned
            .iter()
            .filter(|(name, _)| subject.program.as_text(None).is_none() || text.contains(name.as_str()));
        let mut suite = json!({ "format": 1, "providers": result.providers, "catalog": used.map(|(name, entry)| (name, entry.clone())).collect::<Value>(), "cases": [case] });
        suite["providers"]
            .as_object_mut()
            .into_iter()
            .for_each(|all| all.retain(|name, _| name.contains("aws") || text.contains(name.as_str())));
        suite.as_object_mut().into_iter().for_each(|own| own.retain(|_, value| *value != json!({})));
        write_whole(&self.file, yaml::block(&suite, 0).as_bytes())
    }

    /// Inline if it can be, and else a folder beside the suite.
    fn program(&self, program: &Program, keep: Option<&[&str]>, role: &str) -> Result<Value> {
        if let Some(text) = program.as_text(keep) {
            return Ok(text.into());
        }
        let base = self.file.with_extension(role);
        unless_missing(std::fs::remove_dir_all(&base))?;
        let root =
            program.write_cut(keep, &base).with_context(|| format!("cannot write {}", base.display()))?;
        Ok(json!({ "dir": root.strip_prefix(self.file.parent().unwrap_or(&base))? }))
    }
}
