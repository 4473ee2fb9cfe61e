//! Which binaries a job runs with.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Job, Options};
use crate::engine::Program;
use crate::history::Tool;
use crate::suite::{EngineStep, ProviderChoice, Providers};
use crate::toolchain::{Binary, ProviderAddress, Source, ToolError, Toolchain};

/// A stack's program and providers, as its steps so far have left them.
#[derive(Clone)]
pub(super) struct Wanted {
    pub program: Arc<Program>,
    choices: Providers,
    /// Providers that earlier programs used stay, since state may still hold their resources.
    sources: BTreeMap<ProviderAddress, Source>,
    /// The names in `--provider` that this stack has used.
    pub candidates: Vec<String>,
}

impl Wanted {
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
            ..Self::new(job, options, &job.case.program)
        };
        let mut wanted = earlier.cloned().unwrap_or_else(first);
        wanted.program = step.program.clone().unwrap_or(wanted.program);
        wanted.choices.extend(step.providers.clone());
        wanted.resolve(job, options);
        wanted
    }

    /// The case's or step's own choice, then `--provider`, the suite's default, the program's constraint.
    fn resolve(&mut self, job: &Job, options: &Options) {
        let addresses: Vec<_> = self.program.providers().keys().chain(self.sources.keys()).cloned().collect();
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

    pub async fn binaries(
        &self,
        toolchain: &Toolchain,
    ) -> Result<BTreeMap<ProviderAddress, Binary>, ToolError> {
        let each = self.sources.iter().map(|(address, source)| async move {
            Ok((address.clone(), toolchain.provider(address, source).await?))
        });
        Ok(futures::future::try_join_all(each.collect::<Vec<_>>()).await?.into_iter().collect())
    }
}

/// All that a job will want, in order, its setup first.
pub(super) fn all_wanted(job: &Job, options: &Options) -> Vec<Wanted> {
    let mut all: Vec<_> = job.case.setup.iter().map(|setup| Wanted::new(job, options, setup)).collect();
    let mut stacks: HashMap<&str, Wanted> = HashMap::new();
    for step in job.case.engine_steps() {
        let wanted = Wanted::after(stacks.get(step.stack.as_str()), job, options, step);
        all.push(wanted.clone());
        stacks.insert(&step.stack, wanted);
    }
    all
}

/// A job's binaries, installed.
#[derive(Clone)]
pub(super) struct Kit {
    pub engine: Binary,
    /// Each build of each provider, in the order of first use.
    pub providers: Vec<(ProviderAddress, Binary)>,
}

impl Kit {
    pub async fn install(job: &Job, options: &Options, toolchain: &Toolchain) -> Result<Self, ToolError> {
        let source =
            options.engines.iter().find(|(engine, _)| *engine == job.engine).map(|(_, source)| source);
        let engine = toolchain.engine(job.engine.name(), source.unwrap_or(&Source::Default));
        let wanted = all_wanted(job, options);
        let each: Vec<_> = wanted.iter().map(|wanted| wanted.binaries(toolchain)).collect();
        let (engine, all) = futures::try_join!(engine, futures::future::try_join_all(each))?;
        let mut providers: Vec<(ProviderAddress, Binary)> = Vec::new();
        for (address, binary) in all.into_iter().flatten() {
            if !providers.iter().any(|(known, build)| *known == address && build.path == binary.path) {
                providers.push((address, binary));
            }
        }
        Ok(Self { engine, providers })
    }
}

pub(super) fn described(binary: &Binary) -> Tool {
    let version =
        binary.version.as_ref().map_or_else(|| binary.path.display().to_string(), ToString::to_string);
    Tool { version, sha256: binary.sha256.clone() }
}
