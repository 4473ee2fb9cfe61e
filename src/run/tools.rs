//! Which binaries a job runs with.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::job::Job;
use super::options::Options;
use crate::history::Tool;
use crate::model::{EngineKind, Language, ProviderAddress, Source, Version};
use crate::program::Program;
use crate::suite::{EngineStep, ProviderChoice, Providers};
use crate::support::Problem;
use crate::toolchain::{Binary, ToolError, Toolchain};

/// Providers that act only through the proxy, or on this machine as the program plainly says. Any other
/// may have its own way out, such as a database's wire protocol, and would apply and destroy for real.
const CONTAINED: [&str; 14] = [
    "archive",
    "aws",
    "awscc",
    "cloudinit",
    "external",
    "http",
    "local",
    "null",
    "pulumi-aws",
    "pulumi-aws-native",
    "random",
    "template",
    "time",
    "tls",
];

/// A stack's program and providers, as its steps so far have left them.
#[derive(Clone)]
pub(super) struct StackTools {
    pub program: Arc<Program>,
    choices: Providers,
    /// Providers that earlier programs used stay, since state may still hold their resources.
    sources: BTreeMap<ProviderAddress, Source>,
    /// The names in `--provider` that this stack has used.
    pub candidates: Vec<String>,
}

impl StackTools {
    pub fn new(job: &Job, options: &Options, program: &Arc<Program>) -> Self {
        let choices = job.case.providers.clone();
        let mut wanted =
            Self { program: program.clone(), choices, sources: BTreeMap::new(), candidates: Vec::new() };
        wanted.resolve(job, options);
        wanted
    }

    /// For a stack's first step, `earlier` is `None`.
    pub fn after(earlier: Option<&Self>, job: &Job, options: &Options, step: &EngineStep) -> Self {
        let first = || Self {
            sources: BTreeMap::new(),
            candidates: Vec::new(),
            ..Self::new(job, options, job.program())
        };
        let mut wanted = earlier.cloned().unwrap_or_else(first);
        wanted.program =
            step.program.as_ref().and_then(|update| update.of(job.engine)).cloned().unwrap_or(wanted.program);
        wanted.choices.extend(step.providers.clone());
        wanted.resolve(job, options);
        wanted
    }

    /// The case's or step's own choice, then `--provider`, the suite's default, the program's constraint.
    fn resolve(&mut self, job: &Job, options: &Options) {
        let mut addresses: Vec<_> =
            self.program.providers().keys().chain(self.sources.keys()).cloned().collect();
        if self.program.language == Language::Pulumi {
            let unused = self.unused_aws(job, options);
            self.sources.remove(&unused);
            addresses.retain(|address| *address != unused);
        }
        for address in addresses {
            let given = |choices: &Providers| match choices.iter().find(|(name, _)| address.is_named(name))?.1
            {
                ProviderChoice::Given(source) => Some(source.clone()),
                ProviderChoice::Candidate => None,
            };
            let candidate = options.providers.iter().find(|(name, _)| address.is_named(name));
            let own = given(&self.choices);
            self.candidates.extend(candidate.filter(|_| own.is_none()).map(|(name, _)| name.clone()));
            let source = own
                .or_else(|| candidate.map(|(_, source)| source.clone()))
                .or_else(|| given(&job.suite.providers))
                .or_else(|| self.program.constraint(&address).map(Source::Matching));
            self.sources.insert(address, source.unwrap_or(Source::Default));
        }
    }

    /// Of Pulumi's own plugin and the adapter, the one that is named more closely serves. The plugin wins a tie.
    fn unused_aws(&self, job: &Job, options: &Options) -> ProviderAddress {
        let (plugin, adapted) = (ProviderAddress::plugin("aws"), ProviderAddress::hashicorp("aws"));
        let closeness = |address: &ProviderAddress| {
            let names_it = |(name, choice): (&String, &ProviderChoice)| {
                address.is_named(name) && *choice != ProviderChoice::Candidate
            };
            let is_in = |choices: &Providers| choices.iter().any(names_it);
            let has_flag = options.providers.keys().any(|name| address.is_named(name));
            [is_in(&job.suite.providers), has_flag, is_in(&self.choices)]
                .iter()
                .rposition(|is_named| *is_named)
        };
        if closeness(&plugin).is_some() && closeness(&plugin) >= closeness(&adapted) {
            adapted
        } else {
            plugin
        }
    }

    /// Naming a build is how a user says that they know what the provider will do.
    fn refuse_uncontained(&self, job: &Job) -> Result<(), Problem> {
        let unnamed =
            self.sources.iter().filter(|(_, source)| matches!(source, Source::Default | Source::Matching(_)));
        match unnamed.map(|(address, _)| &address.name).find(|name| !CONTAINED.contains(&name.as_str())) {
            Some(name) => Err(Problem::new(format!("{} uses the provider `{name}`, which may reach real systems round the proxy", job.id()))
                .hint(format!("if that is safe, name its version: `providers: {{ {name}: VERSION }}`, or --provider {name}=VERSION"))),
            None => Ok(()),
        }
    }

    pub async fn binaries(
        &self,
        toolchain: &Toolchain,
    ) -> Result<BTreeMap<ProviderAddress, Binary>, ToolError> {
        let each = self.sources.iter().map(|(address, source)| async move {
            Ok::<_, ToolError>((address.clone(), toolchain.provider(address, source).await?))
        });
        Ok(futures::future::try_join_all(each.collect::<Vec<_>>()).await?.into_iter().collect())
    }
}

/// What a job's steps will want, in order.
pub(super) fn tools_by_step(job: &Job, options: &Options) -> Vec<StackTools> {
    let mut all = Vec::new();
    let mut stacks: HashMap<&str, StackTools> = HashMap::new();
    for step in job.case.engine_steps() {
        let wanted = StackTools::after(stacks.get(step.stack.as_str()), job, options, step);
        all.push(wanted.clone());
        stacks.insert(&step.stack, wanted);
    }
    all
}

/// A job's binaries, installed.
#[derive(Clone)]
pub(super) struct JobTools {
    pub engine: Binary,
    /// Another engine only if the setup has no program for the job's.
    pub setup_engine: Binary,
    pub python: Option<PathBuf>,
    /// Each build that the steps use, in the order of first use.
    pub providers: Vec<(ProviderAddress, Binary)>,
    /// Those that only the setup uses.
    pub setup_providers: Vec<(ProviderAddress, Binary)>,
}

impl JobTools {
    pub async fn install(job: &Job, options: &Options, toolchain: &Toolchain) -> anyhow::Result<Self> {
        let mut wanted = tools_by_step(job, options);
        let steps = wanted.len();
        wanted.extend(job.setup().map(|(_, setup)| StackTools::new(job, options, setup)));
        wanted.iter().try_for_each(|wanted| wanted.refuse_uncontained(job))?;
        let binary = async |kind: EngineKind| {
            let source = options.engines.iter().find(|(engine, _)| *engine == kind).map(|(_, source)| source);
            toolchain.engine(kind.name(), source.unwrap_or(&Source::Default)).await
        };
        let (engine, setup_kind) = (binary(job.engine), job.setup().map_or(job.engine, |(kind, _)| kind));
        let each: Vec<_> = wanted.iter().map(|wanted| wanted.binaries(toolchain)).collect();
        let (engine, mut all) = futures::try_join!(engine, futures::future::try_join_all(each))?;
        let mut seen = HashSet::new();
        let mut new = |builds: Vec<BTreeMap<_, Binary>>| {
            builds.into_iter().flatten().filter(|(_, binary)| seen.insert(binary.path.clone())).collect()
        };
        let setup = all.split_off(steps);
        let python = match [job.engine, setup_kind].contains(&EngineKind::Pulumi) {
            true => Some(toolchain.pulumi_python().await?),
            false => None,
        };
        Ok(Self {
            engine,
            setup_engine: binary(setup_kind).await?,
            python,
            providers: new(all),
            setup_providers: new(setup),
        })
    }

    /// The version that a `known` entry's `versions` is held to.
    pub fn aws_version(&self) -> Option<&Version> {
        self.providers.iter().rfind(|(address, _)| address.name == "aws")?.1.version.as_ref()
    }
}

pub(super) fn described(binary: &Binary) -> Tool {
    let version =
        binary.version.as_ref().map_or_else(|| binary.path.display().to_string(), ToString::to_string);
    Tool { version, sha256: binary.sha256.clone() }
}
