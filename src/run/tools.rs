//! Which binaries a job runs with.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use sha2::{Digest, Sha256};

use super::choice::{Chooser, engine_source, refuse_old};
use super::job::Job;
use super::options::Options;
use super::sdk;
use crate::backend::programs_of;
use crate::history::Tool;
use crate::model::{EngineKind, Language, ProviderAddress, Source, Version};
use crate::program::Program;
use crate::suite::{EngineStep, ProviderChoice, Providers};
use crate::support::{Problem, is_script, uuid};
use crate::toolchain::{Binary, ToolError, Toolchain};

/// Providers that reach other machines only through the proxy.
const PROXIED: [&str; 5] = ["aws", "awscc", "http", "pulumi-aws", "pulumi-aws-native"];
/// Providers that act only on this machine, as the program plainly says.
const LOCAL: [&str; 9] = [
    "archive",
    "cloudinit",
    "external",
    "local",
    "null",
    "random",
    "template",
    "time",
    "tls",
];

type Binaries = BTreeMap<ProviderAddress, Binary>;

/// A stack's program and providers, as its steps so far have left them.
#[derive(Clone)]
pub(super) struct StackTools {
    pub program: Arc<Program>,
    choices: Providers,
    /// Providers that earlier programs used stay, since state may still hold their resources.
    sources: BTreeMap<ProviderAddress, (Source, Chooser)>,
    /// The names in `--provider` that this stack has used.
    pub candidates: Vec<String>,
}

impl StackTools {
    fn unresolved(job: &Job, program: &Arc<Program>) -> Self {
        let choices = job.case.providers.clone();
        Self {
            program: program.clone(),
            choices,
            sources: BTreeMap::new(),
            candidates: Vec::new(),
        }
    }

    pub fn new(job: &Job, options: &Options, program: &Arc<Program>) -> Self {
        Self::unresolved(job, program).resolve(job, options)
    }

    /// For a stack's first step, `earlier` is `None`.
    pub fn after(earlier: Option<&Self>, job: &Job, options: &Options, step: &EngineStep) -> Self {
        let mut tools = earlier
            .cloned()
            .unwrap_or_else(|| Self::unresolved(job, job.program()));
        tools.program = step
            .program
            .as_ref()
            .and_then(|update| update.of(job.engine))
            .cloned()
            .unwrap_or(tools.program);
        tools.choices.extend(step.providers.clone());
        tools.resolve(job, options)
    }

    /// Picks each provider's source from the first of: the case or step, `--provider`, the suite, the program.
    fn resolve(mut self, job: &Job, options: &Options) -> Self {
        let mut addresses: Vec<_> = self
            .program
            .providers()
            .keys()
            .chain(self.sources.keys())
            .cloned()
            .collect();
        if self.program.language == Language::Pulumi {
            let unused = self.unused_aws(job, options);
            self.sources.remove(&unused);
            addresses.retain(|address| *address != unused);
        }
        for address in addresses {
            let given = |choices: &Providers| match choices
                .iter()
                .find(|(name, _)| address.is_named(name))?
                .1
            {
                ProviderChoice::Given(source) => Some(source.clone()),
                ProviderChoice::Candidate => None,
            };
            let candidate = job
                .candidates(options)
                .find(|(name, _)| address.is_named(name));
            let chosen = given(&self.choices);
            let is_named =
                chosen.is_some() || candidate.is_some() || given(&job.suite.providers).is_some();
            if self.program.indirect.contains(&address) && !is_named {
                continue;
            }
            self.candidates.extend(
                candidate
                    .filter(|_| chosen.is_none())
                    .map(|(name, _)| name.clone()),
            );
            let pinned = |source: Source| {
                let own = self
                    .program
                    .target_of(&address)
                    .and_then(|it| it.version.clone());
                own.filter(|it| source.allows(it))
                    .map_or(source, Source::Version)
            };
            let in_order = [
                (chosen, Chooser::Case),
                (candidate.map(|(_, source)| source.clone()), Chooser::Flag),
                (given(&job.suite.providers), Chooser::Suite),
                (
                    job.mode
                        .whole
                        .as_ref()
                        .unwrap_or(&self.program)
                        .locked
                        .get(&address)
                        .cloned()
                        .map(Source::Version),
                    Chooser::LockFile,
                ),
                (
                    self.program
                        .constraint(&address)
                        .map(Source::Matching)
                        .map(pinned),
                    Chooser::Constraint,
                ),
            ];
            let first = in_order
                .into_iter()
                .find_map(|(source, chooser)| Some((source?, chooser)));
            let choice = first.unwrap_or_else(|| (pinned(Source::Default), Chooser::Default));
            self.sources.insert(address, choice);
        }
        self
    }

    /// Of Pulumi's own plugin and the adapter, the one that is named more closely serves. The plugin wins a tie.
    fn unused_aws(&self, job: &Job, options: &Options) -> ProviderAddress {
        let (plugin, adapted) = (
            ProviderAddress::plugin("aws"),
            ProviderAddress::hashicorp("aws"),
        );
        let closeness = |address: &ProviderAddress| {
            let names_it = |(name, choice): (&String, &ProviderChoice)| {
                address.is_named(name) && *choice != ProviderChoice::Candidate
            };
            let is_in = |choices: &Providers| choices.iter().any(names_it);
            let has_flag = job
                .candidates(options)
                .any(|(name, _)| address.is_named(name));
            let named_in = [is_in(&job.suite.providers), has_flag, is_in(&self.choices)];
            named_in.iter().rposition(|is_named| *is_named)
        };
        let plugin_serves =
            closeness(&plugin).is_some() && closeness(&plugin) >= closeness(&adapted);
        if plugin_serves { adapted } else { plugin }
    }

    /// Any provider that is neither proxied nor local may have its own way out, such as a database's wire protocol,
    /// and would apply and destroy for real. By naming a build, a user says that they know what it will do.
    fn refuse_uncontained(&self, job: &Job) -> Result<(), Problem> {
        let unnamed = self.sources.iter().filter(|(_, (source, chooser))| {
            *source == Source::Default
                || !matches!(chooser, Chooser::Case | Chooser::Flag | Chooser::Suite)
        });
        let mut names = unnamed
            .filter(|(address, _)| self.program.target_of(address).is_none())
            .map(|(address, _)| address.name.as_str());
        match names.find(|name| !PROXIED.contains(name) && !LOCAL.contains(name)) {
            Some(name) => Err(Problem::new(format!("{} uses the provider `{name}`, which may reach real systems round the proxy", job.id()))
                .hint(format!("describe its server under `targets`; or, if it is safe, name its version: `providers: {{ {name}: VERSION }}`, or --provider {name}=VERSION"))),
            None => Ok(()),
        }
    }

    pub async fn binaries(&self, toolchain: &Toolchain) -> Result<Binaries, ToolError> {
        let each = self
            .sources
            .iter()
            .map(|(address, (source, chooser))| async move {
                let binary = toolchain.provider(address, source).await.map_err(|error| {
                    chooser.explain(error, &format!("--provider {}=VERSION", address.name))
                })?;
                Ok::<_, ToolError>((address.clone(), binary))
            });
        Ok(futures::future::try_join_all(each.collect::<Vec<_>>())
            .await?
            .into_iter()
            .collect())
    }
}

/// The names in `--provider` that a job's steps use.
pub(super) fn candidates(job: &Job, options: &Options) -> Vec<String> {
    tools_by_step(job, options)
        .into_iter()
        .flat_map(|tools| tools.candidates)
        .collect()
}

/// The tools of each of a job's engine steps, in order.
fn tools_by_step(job: &Job, options: &Options) -> Vec<StackTools> {
    let mut all = Vec::new();
    let mut stacks: HashMap<&str, StackTools> = HashMap::new();
    for step in job.case.engine_steps() {
        let tools = StackTools::after(stacks.get(step.stack.as_str()), job, options, step);
        all.push(tools.clone());
        stacks.insert(&step.stack, tools);
    }
    all
}

/// A job's binaries, installed.
#[derive(Clone)]
pub(super) struct JobTools {
    pub engine: Binary,
    /// This differs from `engine` only if the setup has no program for that one.
    pub setup_engine: Binary,
    /// The Python SDKs that the first step runs with, if they are not the user's own.
    pub sdks: BTreeMap<String, String>,
    /// Each build that the steps use, in the order of first use.
    pub providers: Vec<(ProviderAddress, Binary)>,
    /// The builds that only the setup uses.
    pub setup_providers: Vec<(ProviderAddress, Binary)>,
    /// What chose the engine, and the first build of each provider.
    pub choosers: BTreeMap<String, Chooser>,
}

impl JobTools {
    pub async fn install(
        job: &Job,
        options: &Options,
        toolchain: &Toolchain,
    ) -> anyhow::Result<Self> {
        let mut tools = tools_by_step(job, options);
        let steps = tools.len();
        tools.extend(
            job.setup()
                .map(|(_, setup)| StackTools::new(job, options, setup)),
        );
        tools
            .iter()
            .try_for_each(|tools| tools.refuse_uncontained(job))?;
        let binary = async |kind: EngineKind| {
            let (source, chooser) = engine_source(kind, job, options);
            let flag = format!("--engine {kind}=VERSION");
            let named = if let Source::Version(version) = &source {
                Some(version)
            } else {
                None
            };
            let install = async {
                refuse_old(kind, named)?;
                let binary = toolchain.engine(kind.name(), &source).await?;
                refuse_old(kind, binary.version.as_ref()).map(|()| binary)
            };
            install.await.map_err(|error| chooser.explain(error, &flag))
        };
        let providers = tools
            .iter()
            .flat_map(|tools| &tools.sources)
            .map(|(address, (_, chooser))| (address.name.clone(), *chooser));
        let choosers = providers
            .rev()
            .chain([(
                job.engine.name().into(),
                engine_source(job.engine, job, options).1,
            )])
            .collect();
        let (engine, setup_kind) = (
            binary(job.engine),
            job.setup().map_or(job.engine, |(kind, _)| kind),
        );
        let each: Vec<_> = tools
            .iter()
            .map(|tools| tools.binaries(toolchain))
            .collect();
        let (engine, mut all) = futures::try_join!(engine, futures::future::try_join_all(each))?;
        let mut paths = HashSet::new();
        let mut new = |builds: Vec<Binaries>| {
            builds
                .into_iter()
                .flatten()
                .filter(|(_, binary)| paths.insert(binary.path.clone()))
                .collect()
        };
        let mut pythons = Vec::new();
        for (tools, providers) in tools.iter().zip(&all) {
            pythons.push(sdk::python_for(&tools.program, providers, toolchain).await?);
        }
        let sdks = pythons
            .into_iter()
            .next()
            .flatten()
            .map(|python| python.versions())
            .unwrap_or_default();
        let setup = all.split_off(steps);
        let setup_engine = binary(setup_kind).await?;
        for target in job.case.targets() {
            programs_of(&target, toolchain).await?;
        }
        Ok(Self {
            engine,
            setup_engine,
            choosers,
            sdks,
            providers: new(all),
            setup_providers: new(setup),
        })
    }

    /// Changes whenever any build of the job may have. The bytes behind a wrapper script, and those of a server that no
    /// package holds, are not known. With either, the digest holds only for as long as this process runs.
    pub fn digest(&self, job: &Job) -> String {
        static THIS_PROCESS: LazyLock<String> = LazyLock::new(uuid);
        let providers = self
            .providers
            .iter()
            .chain(&self.setup_providers)
            .map(|(_, binary)| binary);
        let mut digest = Sha256::new().chain_update(format!("{:?}", self.sdks));
        let mut is_known = job
            .case
            .targets()
            .iter()
            .flat_map(|target| &target.start)
            .all(|process| process.package.is_some());
        for binary in providers.chain([&self.engine, &self.setup_engine]) {
            digest.update(&binary.sha256);
            is_known &= !is_script(&binary.path);
        }
        if !is_known {
            digest.update(&*THIS_PROCESS);
        }
        hex::encode(digest.finalize())
    }

    /// The version that a `known` entry's `versions` is held to.
    pub fn tested_version(&self, job: &Job) -> Option<&Version> {
        let target = job
            .program()
            .targets
            .first()
            .filter(|_| job.case.is_only_on_servers());
        self.providers
            .iter()
            .rfind(|(address, _)| {
                target.map_or(address.name == "aws", |it| it.provider == *address)
            })?
            .1
            .version
            .as_ref()
    }
}

pub(super) fn described(binary: &Binary) -> Tool {
    let version = binary
        .version
        .as_ref()
        .map_or_else(|| binary.path.display().to_string(), ToString::to_string);
    Tool {
        version,
        sha256: binary.sha256.clone(),
    }
}
