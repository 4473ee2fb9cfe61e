//! From trials to distinct findings. Each is cut down to a small suite, which is run again to confirm it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::explorer::Explorer;
use super::plan::PlannedTrial;
use super::saved_plan::Plan;
use super::scope::Scope;
use crate::check::{Blame, Finding, Reason, Verdict};
use crate::history::FindingKind::*;
use crate::history::Reproduction;
use crate::program::{Subject, Swap};
use crate::results::{CaseResult, Discovery, OldRuns, REPROS};
use crate::support::{counted, has_word, yaml};
use crate::target;
use crate::vocabulary::operation_name;

/// One finding, the first trial that gave it, and the names of all that did.
pub(super) struct Group<'a> {
    finding: &'a Finding,
    planned: &'a PlannedTrial,
    result: &'a CaseResult,
    pub trials: Vec<String>,
}

/// The distinct findings, the provider's first and then by harm.
pub(super) fn group(tried: &[(PlannedTrial, CaseResult)]) -> Vec<Group<'_>> {
    let mut groups: Vec<Group<'_>> = Vec::new();
    for (planned, result) in tried
        .iter()
        .filter(|(_, it)| it.judgement.verdict != Verdict::Inconclusive)
    {
        for finding in result
            .judgement
            .findings
            .iter()
            .filter(|finding| finding.blame != Blame::Sandbox)
        {
            match groups
                .iter_mut()
                .find(|group| group.finding.signature == finding.signature)
            {
                Some(group) if group.trials.last() == Some(&planned.name) => {}
                Some(group) => group.trials.push(planned.name.clone()),
                None => groups.push(Group {
                    finding,
                    planned,
                    result,
                    trials: vec![planned.name.clone()],
                }),
            }
        }
    }
    groups.sort_by_key(|group| group.finding.urgency());
    groups
}

/// Writes a suite under `repro/` for each distinct finding. `old` is what was run on the `--against` build.
pub(super) async fn write_repros(
    explorer: &Explorer<'_>,
    programs: &[(Scope<'_>, Plan)],
    tried: &[(PlannedTrial, CaseResult)],
    old: &[CaseResult],
) -> Result<Vec<Discovery>> {
    let groups = group(tried);
    let old = OldRuns::new(old);
    explorer.out.remove(REPROS)?;
    if !groups.is_empty() {
        let what = if explorer.confirms {
            "cutting down and confirming"
        } else {
            "cutting down"
        };
        explorer.say(format!(
            "{what} {}",
            counted(groups.len(), "distinct finding")
        ));
    }
    let each = groups.iter().enumerate().map(|(index, group)| {
        let cause = group
            .finding
            .fault
            .as_ref()
            .map_or(&*group.planned.trial.phase, |cause| {
                operation_name(&cause.call)
            });
        let cause = cause
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .join("-");
        let file = Path::new(REPROS).join(format!(
            "{:02}-{}-{cause}.yaml",
            index + 1,
            group.finding.kind
        ));
        let (scope, plan) = &programs[group.planned.program];
        // An isolated run is slow, so it is kept for the findings that can fail the exploration.
        let can_fail = match explorer.against {
            Some(_) => group.finding.can_be_new() && !old.have(&group.result.id(), group.finding),
            None => group.finding.is_providers_bug(),
        };
        Repro {
            scope: *scope,
            plan,
            group,
            file,
        }
        .make(explorer.confirms && can_fail)
    });
    try_join_all(each).await
}

struct Repro<'a> {
    scope: Scope<'a>,
    plan: &'a Plan,
    group: &'a Group<'a>,
    /// The suite's path, from `--out`.
    file: PathBuf,
}

impl Repro<'_> {
    async fn make(self, confirms: bool) -> Result<Discovery> {
        let Group {
            finding,
            planned,
            trials,
            ..
        } = self.group;
        let program = self.swap().program(&self.scope.subject().program);
        let affected = finding.consequences.iter().map(|effect| &effect.resource);
        let resources = affected
            .chain([&finding.resource, &planned.trial.resource])
            .flatten();
        let keep = resources
            .chain(&planned.state_paths)
            .map(String::as_str)
            .collect_vec();
        let can_cut = planned.part.is_none()
            && !keep.is_empty()
            && !planned.is_update
            && program
                .as_text(Some(&keep))
                .is_none_or(|cut| Some(cut) != program.as_text(None));
        let is_cut = can_cut && self.shows(Some(&keep), false).await? == Some(true);
        let keep = is_cut.then_some(&keep[..]);
        let confirmed = if confirms {
            self.shows(keep, true).await?
        } else {
            None
        };
        let suite = self.write(keep, true)?;
        let program = planned
            .part
            .as_ref()
            .map(|it| it.text.clone())
            .or_else(|| program.as_text(keep))
            .filter(|_| !self.plan.secrecy.is_about);
        let reproduction = Reproduction {
            suite: Some(suite).filter(|_| program.is_some()),
            program,
        };
        let repro = Some(self.file.clone());
        Ok(Discovery {
            finding: Finding::clone(finding),
            trials: trials.clone(),
            confirmed,
            repro,
            reproduction,
        })
    }

    /// Whether `run` on the file that the user will get gives the finding; `None` if the run cannot tell.
    async fn shows(&self, keep: Option<&[&str]>, isolated: bool) -> Result<Option<bool>> {
        let wanted = self.group.finding;
        // Settling is most of the cost of an isolated run, so it is left out where it is not needed.
        let shows_at_once = matches!(wanted.kind, Orphan | Alias | Crash | GaveUp);
        self.write(
            keep,
            !shows_at_once
                || wanted
                    .timeline
                    .iter()
                    .any(|key_event| key_event.is_settling),
        )?;
        let Ok(suites) = crate::suite::load(
            &[self.scope.explorer.out.path().join(&self.file)],
            self.scope.harness.shared.sources(),
        ) else {
            return Ok(None);
        };
        let mut job = self.scope.jobs(&suites[0]).remove(0);
        job.mode.isolated = isolated;
        job.mode.is_private = true;
        if isolated && self.scope.explorer.against.is_some() {
            // The comparison may have used up the budget, and a release must not be stopped by what happened only once.
            job = job.unbounded();
        }
        let judgement = self.scope.harness.clone().run(job).await.judgement;

        let shows = judgement.verdict == Verdict::Fail
            && judgement.findings.iter().any(|it| it.reproduces(wanted));
        Ok((shows || !judgement.reasons.iter().any(Reason::is_doubt)).then_some(shows))
    }

    /// Returns the text of the suite.
    fn write(&self, keep: Option<&[&str]>, settles: bool) -> Result<String> {
        let (
            subject,
            Group {
                finding,
                planned,
                result,
                ..
            },
        ) = (self.scope.subject(), self.group);
        let mut keys = planned.keys.clone();
        let steps = keys["steps"].as_array_mut().into_iter().flatten();
        for step in steps.filter_map(|step| step.as_object_mut()?.values_mut().next()) {
            if finding.kind == GaveUp && step["faults"].is_array() {
                step["expect"] = "success".into();
            }
            if let Some(update) = self
                .scope
                .explorer
                .update
                .filter(|_| step[subject.key()].is_object())
            {
                step[subject.key()] = self.program(update, None, "update")?;
            }
        }
        self.scope.mask_update(&mut keys);
        if !settles {
            keys["settle"] = false.into();
        }
        let program = match &planned.part {
            Some(part) => part.text.as_str().into(),
            None => self.program(subject, keep, "program")?,
        };
        let is_used = |name: &str| match &planned.part {
            Some(part) => {
                has_word(&part.text, &format!("var.{name}"))
                    || part.text.contains(&format!("variable \"{name}\""))
            }
            None => {
                name.contains(':')
                    || self
                        .scope
                        .subjects()
                        .any(|it| it.program.variables().any(|own| own == name))
            }
        };
        let vars = self
            .scope
            .harness
            .shared
            .options
            .vars
            .clone()
            .into_iter()
            .filter(|(name, _)| is_used(name));
        // A secret that has no made-up value is not written, so the suite asks for it again.
        let (secret, mut plain): (Map<_, _>, Map<_, _>) =
            vars.partition(|(name, _)| self.plan.secrecy.vars.contains(name));
        self.swap().apply(&mut plain);
        let tried = [&planned.trial.call, &planned.trial.phase]
            .into_iter()
            .find(|it| !it.is_empty())
            .cloned()
            .unwrap_or_default();
        let about = format!("{}: {tried}, {}", finding.kind, planned.trial.fault);
        let mut case = self.scope.case(&planned.name, program, &keys);
        let requires = Value::from_iter(secret.keys().cloned());
        for (key, value) in [
            ("about", about.into()),
            ("vars", plain.into()),
            ("requires", requires),
        ] {
            if value != json!({}) && value != json!([]) {
                case.shift_insert(1, key.into(), value);
            }
        }
        let text = serde_json::to_string(&case)?;
        // After an upgrade, the build under test is the last that was used.
        let builds = result
            .binaries
            .iter()
            .filter(|it| result.providers.contains_key(&it.name));
        let mut providers: BTreeMap<_, _> = builds.map(|it| (&it.name, &it.tool.version)).collect();
        let mut catalog = self.plan.learnt.clone();
        catalog.retain(|name, _| case[subject.key()].is_object() || has_word(&text, name));
        providers.retain(|name, _| name.contains("aws") || text.contains(*name));
        let steps = case.shift_remove("steps").unwrap_or_default();
        let steps = steps
            .as_array()
            .into_iter()
            .flatten()
            .map(|step| format!("      - {}\n", yaml::flow(step)))
            .join("");
        let mut suite = json!({ "format": 1, "providers": providers, "targets": target::file::written(&subject.program.targets), "cases": [case] });
        suite
            .as_object_mut()
            .into_iter()
            .for_each(|own| own.retain(|_, value| *value != json!({}) && !value.is_null()));
        // Each step and each learnt type takes one line, so that the program is most of what there is to read.
        let types = catalog
            .iter()
            .map(|(name, entry)| format!("  {name}: {}\n", yaml::flow(entry)))
            .join("");
        let text = yaml::block(&suite, 0)
            + "    steps:\n"
            + &steps
            + if types.is_empty() { "" } else { "catalog:\n" }
            + &types;
        self.scope
            .explorer
            .out
            .write(&self.file, text.as_bytes())
            .map(|()| text)
    }

    fn swap(&self) -> Swap {
        if self.plan.secrecy.is_swapped {
            self.scope.swap()
        } else {
            Swap::default()
        }
    }

    /// The program as inline text if it can be, and else as a folder beside the suite.
    fn program(
        &self,
        Subject { program, .. }: &Subject,
        keep: Option<&[&str]>,
        role: &str,
    ) -> Result<Value> {
        // A program that holds a secret is not copied.
        if self.plan.secrecy.in_files {
            return Ok(json!({ "dir": program.root }));
        }
        let program = self.swap().program(program).without_stray_files();
        if let Some(text) = program.as_text(keep) {
            return Ok(text.into());
        }
        let scratch = tempfile::tempdir()?;
        let root = program
            .write_cut(keep, scratch.path())
            .context("cannot copy the program")?;
        let base = self.file.with_extension(role);
        self.scope.explorer.out.remove(&base)?;
        self.scope.explorer.out.copy_tree(scratch.path(), &base)?;
        Ok(json!({ "dir": base.strip_prefix(REPROS)?.join(root.strip_prefix(scratch.path())?) }))
    }
}
