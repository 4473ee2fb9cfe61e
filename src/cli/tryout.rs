//! The runs by which `init` completes the targets that it drafts, and sees which calls a program makes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::session::Interrupts;
use crate::backend::Permissions;
use crate::draft::target::{TargetDraft, entries};
use crate::draft::variables;
use crate::model::{Language, ProviderAddress, Source};
use crate::program::{Fetcher, Subject};
use crate::results::CaseResult;
use crate::run::{Harness, Installation, Job, Options, Trace, TracedCall, is_contained};
use crate::support::{Problem, one_line, yaml};
use crate::target::file::{self, BUILT_IN};
use crate::target::{ServerAddress, Targets};

pub(super) struct Tryout<'a> {
    /// The program with its own provider settings.
    as_written: &'a Subject,
    /// The user's values for variables.
    pub given: Map<String, Value>,
    permissions: Permissions,
    fetcher: Arc<dyn Fetcher>,
    interrupts: Interrupts,
    pub drafts: Vec<TargetDraft>,
    /// What the runs have left on a server.
    pub left: Vec<String>,
}

/// One run of the program.
struct Tried {
    harness: Arc<Harness>,
    result: CaseResult,
    trace: Trace,
}

impl<'a> Tryout<'a> {
    pub fn new(
        as_written: &'a Subject,
        given: Map<String, Value>,
        permissions: Permissions,
        fetcher: Arc<dyn Fetcher>,
    ) -> Result<Self> {
        Ok(Self {
            as_written,
            given,
            permissions,
            fetcher,
            interrupts: Interrupts::new()?,
            drafts: Vec::new(),
            left: Vec::new(),
        })
    }

    /// Drafts a target for each provider that has none. `address` is that of a running server, for the one provider that
    /// has no target, or else for the one server that the program's built-in targets have.
    pub async fn draft_targets(&mut self, mut address: Option<ServerAddress>) -> Result<()> {
        let program = &self.as_written.program;
        let mut servers = Vec::new();
        let mut unknown = Vec::new();
        for provider in program.providers().keys() {
            match BUILT_IN.iter().find(|target| target.is_for(provider)) {
                Some(target) => servers.push(&target.server.name),
                None if is_contained(&provider.name) || program.language != Language::Terraform => {
                }
                None => unknown.push(provider),
            }
        }
        let candidates = if unknown.is_empty() {
            servers.iter().unique().count()
        } else {
            unknown.len()
        };
        if address.is_some() && candidates != 1 {
            let problem = Problem::new(format!(
                "--url is for one server, and the program has {candidates} that it could mean"
            ));
            bail!(problem.hint("leave it out, and put each address in its `provider` block"));
        }
        if unknown.is_empty() {
            self.drafts.extend(
                address
                    .take()
                    .map(|address| TargetDraft::of_built_in(servers[0], address)),
            );
        }
        for provider in unknown {
            let draft = self.draft_of(provider, address.take()).await?;
            self.drafts.push(draft);
        }
        Ok(())
    }

    /// Installs a provider, and drafts its target from its schema. The provider is not configured.
    async fn draft_of(
        &mut self,
        provider: &ProviderAddress,
        address: Option<ServerAddress>,
    ) -> Result<TargetDraft> {
        let program = &self.as_written.program;
        let source = match (program.locked.get(provider), program.constraint(provider)) {
            (Some(version), _) => Source::Version(version.clone()),
            (None, Some(constraint)) => Source::Matching(constraint),
            (None, None) => Source::Default,
        };
        let harness = self.harness(Options::default()).await?;
        let reading = async {
            let build = harness.build(provider, &source).await?;
            anyhow::Ok((harness.interface(&build).await?, build.version))
        };
        let (interface, version) = self.interrupts.unless(reading).await?;
        let settings = program.provider_settings(provider, &self.given);
        Ok(TargetDraft::of_provider(
            provider,
            version.as_ref(),
            &interface.provider,
            &settings,
            address,
        ))
    }

    /// The program, pointed at the drafted targets and the built-in ones.
    pub fn subject(&self) -> Result<Subject> {
        Subject::open(
            &self.as_written.folder,
            None,
            &*self.fetcher,
            &self.targets()?,
        )
    }

    fn targets(&self) -> Result<Targets, Problem> {
        let drafted = yaml::parse("the drafted targets", &entries(&self.drafts).to_string())?;
        file::read(Some(&drafted), Path::new(""))
    }

    /// Applies and destroys the program once, and returns the name of its first call that changed the cloud. Only a run
    /// shows which resources a `count` or a module makes. Returns `None` if there was no such call, or if the program
    /// cannot be run, as when it has a provisioner or a target lacks its address.
    pub async fn first_write(&mut self) -> Result<Option<String>> {
        let lacks_address = self.drafts.iter().any(|draft| draft.address.is_none());
        if lacks_address || self.as_written.program.has_word("provisioner") {
            return Ok(None);
        }
        let place = if self.drafts.is_empty() {
            "in the local sandbox"
        } else {
            "on its server, behind the guard"
        };
        eprintln!("applying the program {place}, to see which calls it makes");
        let tried = match self.complete_and_run().await {
            Ok(tried) => tried,
            // The target is still worth writing if its server is down, or its credential is not set.
            Err(error) => match (error.downcast_ref::<Problem>(), self.drafts.first_mut()) {
                (Some(Problem { message, hint, .. }), Some(draft)) => {
                    let advice = hint.iter().chain([message]).rev().join("; ");
                    draft
                        .left
                        .push(format!("it could not be tried, since {advice}"));
                    return Ok(None);
                }
                _ => return Err(error),
            },
        };
        if !tried.result.is_conclusive() {
            let reason = one_line(&tried.result.judgement.reason_text());
            eprintln!("note: it does not run there as it is: {reason}");
        }
        let write = tried
            .trace
            .calls
            .iter()
            .find(|call| call.seen.changed_cloud());
        Ok(write.map(TracedCall::name))
    }

    /// Runs the program with every write refused, until each drafted target gets calls, and completes the targets from
    /// those calls. Then runs the program with the finished targets.
    async fn complete_and_run(&mut self) -> Result<Tried> {
        let mut pending = (0..self.drafts.len()).collect_vec();
        pending.retain(|index| !self.drafts[*index].is_built_in());
        while !pending.is_empty() {
            let tried = self.run(true).await?;
            let targets = self.targets()?;
            pending.retain(|index| {
                let draft = &mut self.drafts[*index];
                let mut calls = tried.trace.calls.iter();
                let has_call = calls.any(|call| call.seen.call.operation.service() == draft.name);
                if !has_call && draft.try_next_address() {
                    return true;
                }
                if has_call {
                    draft.complete(&tried.harness.sightings(&targets[*index].server));
                } else {
                    draft.left.push(
                        "check `arguments`, since no call of the provider came to the proxy".into(),
                    );
                }
                false
            });
        }
        self.run(false).await
    }

    async fn run(&mut self, is_read_only: bool) -> Result<Tried> {
        let subject = self.subject()?;
        let mut vars = variables(&subject, &self.given);
        vars.extend(self.given.clone());
        let job = Job::applying(&subject, vars)?;
        let options = Options {
            permissions: Permissions {
                is_read_only,
                ..self.permissions.clone()
            },
            named_targets: self.targets()?,
            ..Options::default()
        };
        let harness = self.harness(options).await?;
        self.interrupts.unless(harness.check_servers(&job)).await?;
        let tracing = harness.clone().trace(job);
        let ((result, trace), left) = self.interrupts.around(&harness, tracing).await;
        self.left.extend(left);
        ensure!(!harness.is_stopping(), "interrupted");
        Ok(Tried {
            harness,
            result,
            trace,
        })
    }

    async fn harness(&mut self, options: Options) -> Result<Arc<Harness>> {
        let fetcher = self.fetcher.clone();
        let start =
            async { Harness::start(Installation::sharing(fetcher).await?, options, &[]).await };
        self.interrupts.unless(start).await
    }
}
