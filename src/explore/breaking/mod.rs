//! Finds the changes of a provider's schema that break programs which the `--against` build accepts.
//!
//! Each such change becomes a case of its own, with a history that holds only the change. So reports, baseline files and
//! merges treat its finding as they treat any other. A *subject* is a type as a program refers to it, such as `aws_eip`
//! or `data.aws_ami`, or else the provider's own block.

mod rules;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde_json::Map;
use stackquake_checkout::SourceMap;

use super::digest::digest_of;
use super::explorer::Explorer;
use super::types::no_such_type;
use crate::history::{BreakingChange, CaseInfo, Entry, Event, History};
use crate::model::{EngineKind, ProviderAddress, Source};
use crate::plugin::Interface;
use crate::results::{CaseResult, Discovery, Exploration, Gap, Unit, Why};
use crate::run::{Against, Harness, Job, described};
use crate::support::{Problem, one_line, shell_word};
use crate::toolchain::Binary;

const SUITE: &str = "schema";
/// The `cloud` of a case that makes no call.
const NO_CLOUD: &str = "none";

/// The two builds of the provider that `--against` names.
struct Builds {
    provider: ProviderAddress,
    old: Binary,
    new: Binary,
}

impl Explorer<'_> {
    /// Compares the schemas of the two builds, adds each breaking change to `report`, and returns their cases. If the
    /// schemas cannot be had, that is a gap which makes the run inconclusive.
    pub(super) async fn compare_schemas(
        &self,
        harness: &Harness,
        against: &Against,
        report: &mut Exploration,
    ) -> Result<Vec<CaseResult>> {
        let (builds, changes) = match self.breaking_changes(harness, against).await {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(Vec::new()),
            Err(error) if error.is::<Problem>() => return Err(error),
            Err(error) => {
                let why = one_line(&format!("{error:#}"));
                self.say(format!("the schemas cannot be compared: {why}"));
                let gap = Gap::new(Unit::Omission, SUITE, Why::HarnessFailed);
                report.gaps.push(gap.because(why));
                return Ok(Vec::new());
            }
        };
        let mut cases = Vec::new();
        for change in changes {
            let case = self.record_change(change, &builds, harness, against)?;
            for finding in &case.judgement.findings {
                report.findings.push(Discovery {
                    finding: finding.clone(),
                    trials: vec![case.name.clone()],
                    confirmed: None,
                    repro: None,
                    reproduction: Default::default(),
                });
            }
            cases.push(case);
        }
        Ok(cases)
    }

    /// The breaking changes in the subjects that the exploration is about. `None` if there is nothing to compare.
    async fn breaking_changes(
        &self,
        harness: &Harness,
        against: &Against,
    ) -> Result<Option<(Builds, Vec<BreakingChange>)>> {
        let Some(builds) = self.builds(harness, against).await? else {
            return Ok(None);
        };
        // What a later release has added is missing from an earlier one, but no user upgrades in that direction.
        if let (Some(old), Some(new)) = (&builds.old.version, &builds.new.version)
            && old > new
        {
            self.say(format!(
                "the schemas are not compared, since {old} came after {new}"
            ));
            return Ok(None);
        }
        let old = harness.interface(&builds.old).await;
        let old = old.context("the build of --against gives no schema")?;
        let new = harness.interface(&builds.new).await;
        let new = new.context("the build under test gives no schema")?;
        self.refuse_unknown_types(&old, &new)?;

        let mut changes = Vec::new();
        if self.programs.has_provider_block() {
            let subject = format!("provider.{}", builds.provider.name);
            changes.extend(rules::compare(&subject, &old.provider, Some(&new.provider)));
        }
        for (subject, members) in &old.types {
            if self.programs.has_subject(subject) {
                changes.extend(rules::compare(subject, members, new.types.get(subject)));
            }
        }
        self.add_sites(&mut changes);
        Ok(Some((builds, changes)))
    }

    /// Installs both builds. `None` if the provider is a plugin of Pulumi's, which has no such schema, or if none of
    /// this shard's programs uses it.
    async fn builds(&self, harness: &Harness, against: &Against) -> Result<Option<Builds>> {
        let name = &against.provider;
        let used = self
            .programs
            .subjects()
            .flat_map(|subject| subject.program.providers().keys());
        let mut known = used.chain(self.targets.iter().map(|target| &target.provider));
        let provider = match known.find(|address| address.is_named(name)) {
            Some(address) => address.clone(),
            None => name.parse()?,
        };
        if provider.pulumi_package().is_some() {
            return Ok(None);
        }
        let Some(new) = self.build_under_test(harness, &provider).await? else {
            return Ok(None);
        };
        let old = harness.build(&provider, &against.source).await?;
        Ok(Some(Builds { provider, old, new }))
    }

    /// The build that `--provider` names, or else the one that the first program to use the provider runs with.
    async fn build_under_test(
        &self,
        harness: &Harness,
        provider: &ProviderAddress,
    ) -> Result<Option<Binary>> {
        if let Some(source) = named_build(harness, provider) {
            return Ok(Some(harness.build(provider, source).await?));
        }
        for subject in self.programs.subjects() {
            // A program whose tools cannot be installed is reported when it is planned.
            if subject.program.providers().contains_key(provider)
                && let Ok(job) = Job::applying(subject, Map::new())
                && let Ok(Some(binary)) = harness.build_in(&job, provider).await
            {
                return Ok(Some(binary));
            }
        }
        Ok(None)
    }

    /// Refuses a `--type` that matches no program, and no type of either build.
    fn refuse_unknown_types(&self, old: &Interface, new: &Interface) -> Result<()> {
        let subjects = old.types.keys().chain(new.types.keys());
        let names = subjects.map(|subject| type_of(subject)).collect_vec();
        for glob in &self.programs.unmatched_globs {
            if !names.iter().any(|name| glob.matches(name)) {
                bail!(no_such_type(glob, &names));
            }
        }
        Ok(())
    }

    /// Points each change at the source of its type, if a checkout is being explored.
    fn add_sites(&self, changes: &mut [BreakingChange]) {
        let Some(checkout) = &self.programs.checkout else {
            return;
        };
        if changes.is_empty() {
            return;
        }
        let source_map = SourceMap::of(checkout);
        for change in changes {
            change.site = source_map.site_of(&change.subject, change.path.as_deref());
        }
    }

    /// Saves the history of one change under `--out`, and judges it.
    fn record_change(
        &self,
        change: BreakingChange,
        builds: &Builds,
        harness: &Harness,
        against: &Against,
    ) -> Result<CaseResult> {
        let name = format!("{SUITE}/{}/{}", change.name(), change.rule);
        // The names come from the provider, so none of them goes into a path.
        let folder = format!("{SUITE}-{}", &digest_of(&name)[..16]);
        let file = Path::new("cases").join(folder).join("history.jsonl");
        let provider = builds.provider.name.clone();
        let engine = self
            .programs
            .subjects()
            .next()
            .map(|subject| subject.engine);
        let case = CaseInfo {
            suite: SUITE.into(),
            file: self.source_of_programs().display().to_string(),
            name,
            engine: engine.unwrap_or(EngineKind::Terraform).name().into(),
            providers: BTreeMap::from([(provider.clone(), described(&builds.new))]),
            other_builds: vec![(provider, described(&builds.old))],
            cloud: NO_CLOUD.into(),
            rerun: self.rerun(&change, named_build(harness, &builds.provider), against),
            breaking_change: Some(change),
            ..CaseInfo::default()
        };
        let end = Entry {
            at: 0.0,
            step: None,
            event: Event::CaseEnded,
        };
        let history = History {
            case,
            entries: vec![end],
        };
        self.out.write(&file, &history.to_lines()?)?;
        Ok(CaseResult::judge(&history, Some(file)))
    }

    /// What stands for the suite of a change's case: the checkout's `go.mod`, or else the first folder of programs.
    fn source_of_programs(&self) -> PathBuf {
        match &self.programs.checkout {
            Some(checkout) => checkout.root.join("go.mod"),
            None => self.programs.folders.first().cloned().unwrap_or_default(),
        }
    }

    /// The command that compares the schemas of a change's type again.
    fn rerun(&self, change: &BreakingChange, new: Option<&Source>, against: &Against) -> String {
        let mut words = vec!["stackquake".to_owned(), "explore".to_owned()];
        for folder in &self.programs.folders {
            words.push(folder.display().to_string());
        }
        if change.subject.starts_with("provider.") {
            words.push("--budget=0s".into());
        } else {
            words.push(format!("--type={}", type_of(&change.subject)));
        }
        for (flag, source) in [("--provider", new), ("--against", Some(&against.source))] {
            if let Some(build) = source.and_then(Source::written) {
                words.push(format!("{flag}={}={build}", against.provider));
            }
        }
        words.iter().map(|word| shell_word(word)).join(" ")
    }
}

/// The build that `--provider` names for a provider.
fn named_build<'a>(harness: &'a Harness, provider: &ProviderAddress) -> Option<&'a Source> {
    let mut named = harness.shared.options.providers.iter();
    let found = named.find(|(name, _)| provider.is_named(name));
    found.map(|(_, source)| source)
}

/// A subject without its `data.` or `ephemeral.`.
fn type_of(subject: &str) -> &str {
    subject.rsplit('.').next().unwrap_or(subject)
}
