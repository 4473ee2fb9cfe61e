//! Which binaries a job runs with.
//!
//! A *source* says which build to install, such as a version, a constraint or a path. A `Chooser` says where that
//! choice was made, such as in the case or in a lock file. A stack's `choices` are the `providers` entries of its case
//! and of its steps so far.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use futures::future::try_join_all;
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
use crate::target::refuse_clash;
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

/// Whether a provider with no target can reach no real system round the proxy.
pub fn is_contained(provider: &str) -> bool {
    PROXIED.contains(&provider) || LOCAL.contains(&provider)
}

/// The names of a program's providers whose resources are worth trials, although they make no call that the proxy sees.
/// Those are the providers of servers that speak no HTTP. Providers that act only on this machine count if the program
/// has no other, since they are otherwise only its helpers.
pub(super) fn unproxied_providers(program: &Program) -> BTreeSet<String> {
    let names = program
        .providers()
        .keys()
        .map(|address| address.name.clone());
    let mut names: BTreeSet<_> = names.collect();
    if !names.iter().all(|name| LOCAL.contains(&name.as_str())) {
        let targets = program
            .targets
            .iter()
            .filter(|target| !target.server.is_proxied());
        names = targets.map(|target| target.provider.name.clone()).collect();
    }
    names
}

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

    /// The tools that a stack has once `step` has changed them. For a stack's first step, `earlier` is `None`.
    pub fn after(earlier: Option<&Self>, job: &Job, options: &Options, step: &EngineStep) -> Self {
        let mut tools = earlier
            .cloned()
            .unwrap_or_else(|| Self::unresolved(job, job.program()));
        if let Some(update) = &step.program
            && let Some(program) = update.of(job.engine)
        {
            tools.program = program.clone();
        }
        tools.choices.extend(step.providers.clone());
        tools.resolve(job, options)
    }

    /// Chooses a build for each provider that the stack uses, or has used. The first of these that names a build
    /// decides: the step or case, the command line, the suite, and the program itself.
    fn resolve(mut self, job: &Job, options: &Options) -> Self {
        let mut addresses: Vec<_> = self.program.providers().keys().cloned().collect();
        addresses.extend(self.sources.keys().cloned());
        if self.program.language == Language::Pulumi {
            let unused = self.unused_aws(job, options);
            self.sources.remove(&unused);
            addresses.retain(|address| *address != unused);
        }
        for address in addresses {
            let choice = if let Some(source) = given_source(&self.choices, &address) {
                (source, Chooser::Case)
            } else if let Some((name, source)) = candidate_for(&address, job, options) {
                self.candidates.push(name.clone());
                (source.clone(), Chooser::Flag)
            } else if let Some(source) = given_source(&job.suite.providers, &address) {
                (source, Chooser::Suite)
            } else if self.program.indirect.contains(&address) {
                // A provider that the program uses only indirectly gets a build only if one is named.
                continue;
            } else {
                self.choice_of_program(&address, job)
            };
            self.sources.insert(address, choice);
        }
        self
    }

    /// Chooses a build by the program's lock file, or else by its constraint, or else takes the pinned version.
    fn choice_of_program(&self, address: &ProviderAddress, job: &Job) -> (Source, Chooser) {
        let whole_program = job.mode.whole.as_ref().unwrap_or(&self.program);
        if let Some(version) = whole_program.locked.get(address) {
            return (Source::Version(version.clone()), Chooser::LockFile);
        }
        let (source, chooser) = match self.program.constraint(address) {
            Some(constraint) => (Source::Matching(constraint), Chooser::Constraint),
            None => (Source::Default, Chooser::Default),
        };
        // A target may pin a version of its provider.
        if let Some(target) = self.program.target_of(address)
            && let Some(version) = &target.version
            && source.allows(version)
        {
            return (Source::Version(version.clone()), chooser);
        }
        (source, chooser)
    }

    /// Returns the AWS provider that a Pulumi program will not use: either the `pulumi-aws` plugin, or
    /// terraform-provider-aws behind the adapter. The provider whose build is named with higher precedence is used:
    /// case, then flag, then suite. The plugin wins a tie, but the adapter is used if neither is named.
    fn unused_aws(&self, job: &Job, options: &Options) -> ProviderAddress {
        let plugin = ProviderAddress::plugin("aws");
        let adapted = ProviderAddress::hashicorp("aws");
        let plugin_named = self.where_named(&plugin, job, options);
        let adapted_named = self.where_named(&adapted, job, options);
        let plugin_serves = plugin_named != Named::Nowhere && plugin_named >= adapted_named;
        if plugin_serves { adapted } else { plugin }
    }

    /// The place of highest precedence that names a build of this provider.
    fn where_named(&self, address: &ProviderAddress, job: &Job, options: &Options) -> Named {
        if names_build(&self.choices, address) {
            Named::InCase
        } else if candidate_for(address, job, options).is_some() {
            Named::InFlag
        } else if names_build(&job.suite.providers, address) {
            Named::InSuite
        } else {
            Named::Nowhere
        }
    }

    /// Refuses a provider that is neither proxied nor local, unless the user has named its build. Such a provider may
    /// bypass the proxy, for example with a database's wire protocol, and would then apply and destroy for real. Naming
    /// a build counts as the user's consent.
    fn refuse_uncontained(&self, job: &Job) -> Result<(), Problem> {
        for (address, (source, chooser)) in &self.sources {
            let name = address.name.as_str();
            let is_named_by_user = *source != Source::Default
                && matches!(chooser, Chooser::Case | Chooser::Flag | Chooser::Suite);
            let is_safe = is_contained(name) || self.program.target_of(address).is_some();
            if is_named_by_user || is_safe {
                continue;
            }
            let message = format!(
                "{} uses the provider `{name}`, which may reach real systems round the proxy",
                job.subject()
            );
            let hint = format!(
                "describe its server under `targets`, as `stackquake init` does; or, if it is safe, name its version: \
                 `providers: {{ {name}: VERSION }}`, or --provider {name}=VERSION"
            );
            return Err(Problem::new(message).hint(hint));
        }
        Ok(())
    }

    /// Installs the stack's providers, all at once.
    pub async fn binaries(&self, toolchain: &Toolchain) -> Result<Binaries, ToolError> {
        let mut installs = Vec::new();
        for (address, (source, chooser)) in &self.sources {
            installs.push(install_provider(toolchain, address, source, *chooser));
        }
        let binaries = try_join_all(installs).await?;
        Ok(self.sources.keys().cloned().zip(binaries).collect())
    }
}

/// Where a build of a provider is named, from lowest to highest precedence.
#[derive(PartialEq, PartialOrd)]
enum Named {
    Nowhere,
    InSuite,
    InFlag,
    InCase,
}

/// The build that the first entry for this provider names. `None` if there is no entry, or it says `candidate`.
fn given_source(choices: &Providers, address: &ProviderAddress) -> Option<Source> {
    let (_, choice) = choices.iter().find(|(name, _)| address.is_named(name))?;
    match choice {
        ProviderChoice::Given(source) => Some(source.clone()),
        ProviderChoice::Candidate => None,
    }
}

/// Whether any entry for this provider gives a build.
fn names_build(choices: &Providers, address: &ProviderAddress) -> bool {
    choices
        .iter()
        .any(|(name, choice)| address.is_named(name) && *choice != ProviderChoice::Candidate)
}

/// The build of this provider that is under test, with the name that the command line has for the provider.
fn candidate_for<'a>(
    address: &ProviderAddress,
    job: &'a Job,
    options: &'a Options,
) -> Option<(&'a String, &'a Source)> {
    job.candidates(options)
        .find(|(name, _)| address.is_named(name))
}

async fn install_provider(
    toolchain: &Toolchain,
    address: &ProviderAddress,
    source: &Source,
    chooser: Chooser,
) -> Result<Binary, ToolError> {
    let flag = format!("--provider {}=VERSION", address.name);
    let installed = toolchain.provider(address, source).await;
    installed.map_err(|error| chooser.explain(error, &flag))
}

/// Installs the build of an engine that the job is to use.
async fn install_engine(
    kind: EngineKind,
    job: &Job,
    options: &Options,
    toolchain: &Toolchain,
) -> Result<Binary, ToolError> {
    let (source, chooser) = engine_source(kind, job, options);
    let flag = format!("--engine {kind}=VERSION");
    let explain = |error| chooser.explain(error, &flag);
    if let Source::Version(version) = &source {
        refuse_old(kind, Some(version)).map_err(explain)?;
    }
    let binary = toolchain
        .engine(kind.name(), &source)
        .await
        .map_err(explain)?;
    refuse_old(kind, binary.version.as_ref()).map_err(explain)?;
    Ok(binary)
}

/// The names in `--provider` that a job's steps use.
pub(super) fn candidates(job: &Job, options: &Options) -> Vec<String> {
    tools_by_step(job, options)
        .into_iter()
        .flat_map(|tools| tools.candidates)
        .collect()
}

/// Refuses a job if one of its steps uses a provider that may go round the proxy, and that the user has not named.
pub(super) fn refuse_uncontained(job: &Job, options: &Options) -> Result<(), Problem> {
    let steps = tools_by_step(job, options);
    steps
        .iter()
        .try_for_each(|tools| tools.refuse_uncontained(job))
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
    /// The engine that runs the setup. It differs from `engine` only if the setup has no program for the job's engine.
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
    /// Installs all that a job needs: its engines, the providers and SDKs of each step, and its targets' servers.
    pub async fn install(
        job: &Job,
        options: &Options,
        toolchain: &Toolchain,
    ) -> anyhow::Result<Self> {
        // The list has the tools of each step, and then those of the setup.
        let mut stacks = tools_by_step(job, options);
        let step_count = stacks.len();
        let mut setup_kind = job.engine;
        if let Some((kind, program)) = job.setup() {
            setup_kind = kind;
            stacks.push(StackTools::new(job, options, program));
        }
        refuse_clash(&job.case.targets())?;
        for stack in &stacks {
            stack.refuse_uncontained(job)?;
        }

        let installs: Vec<_> = stacks
            .iter()
            .map(|stack| stack.binaries(toolchain))
            .collect();
        let (engine, mut builds) = futures::try_join!(
            install_engine(job.engine, job, options, toolchain),
            try_join_all(installs)
        )?;
        let mut sdks = BTreeMap::new();
        for (index, stack) in stacks.iter().enumerate() {
            let python = sdk::python_for(&stack.program, &builds[index], toolchain).await?;
            if index == 0
                && let Some(python) = python
            {
                sdks = python.versions();
            }
        }
        let setup_engine = install_engine(setup_kind, job, options, toolchain).await?;
        for server in job.case.servers() {
            programs_of(&server, toolchain).await?;
            if server.is_modelled {
                toolchain.discovery_documents().await?;
            }
        }

        let setup_builds = builds.split_off(step_count);
        let mut listed = HashSet::new();
        let providers = not_yet_listed(builds, &mut listed);
        let setup_providers = not_yet_listed(setup_builds, &mut listed);
        Ok(Self {
            engine,
            setup_engine,
            choosers: choosers(&stacks, job, options),
            sdks,
            providers,
            setup_providers,
        })
    }

    /// A digest of the job's builds, which tells whether cached results still apply. The binary behind a wrapper script
    /// cannot be hashed, nor can a server that comes from no package or is already running. With either, a random id of this process is mixed
    /// in, so that no later run reuses the results.
    pub fn digest(&self, job: &Job) -> String {
        static THIS_PROCESS: LazyLock<String> = LazyLock::new(uuid);
        let mut digest = Sha256::new().chain_update(format!("{:?}", self.sdks));
        let mut is_known = job.case.servers().iter().all(|server| {
            !server.is_running() && server.start.iter().all(|process| process.package.is_some())
        });
        for binary in self.binaries() {
            digest.update(&binary.sha256);
            is_known &= !is_script(&binary.path);
        }
        if !is_known {
            digest.update(&*THIS_PROCESS);
        }
        hex::encode(digest.finalize())
    }

    /// Every provider's build, and then the engines.
    pub fn binaries(&self) -> impl Iterator<Item = &Binary> {
        let providers = self.providers.iter().chain(&self.setup_providers);
        providers
            .map(|(_, binary)| binary)
            .chain([&self.engine, &self.setup_engine])
    }

    /// The version that a `known` entry's `versions` is checked against: that of the last build of the AWS provider, or
    /// of the first target's provider if the case runs only on servers. `None` if that version is not known.
    pub fn tested_version(&self, job: &Job) -> Option<&Version> {
        let is_tested = |address: &ProviderAddress| match job.program().targets.first() {
            Some(target) if job.case.is_only_on_servers() => target.is_for(address),
            _ => address.name == "aws",
        };
        let (_, binary) = self
            .providers
            .iter()
            .rfind(|(address, _)| is_tested(address))?;
        binary.version.as_ref()
    }
}

/// What chose the job's engine, and the first build of each provider.
fn choosers(stacks: &[StackTools], job: &Job, options: &Options) -> BTreeMap<String, Chooser> {
    let mut choosers = BTreeMap::new();
    for stack in stacks {
        for (address, (_, chooser)) in &stack.sources {
            choosers.entry(address.name.clone()).or_insert(*chooser);
        }
    }
    let (_, chooser) = engine_source(job.engine, job, options);
    choosers.insert(job.engine.name().into(), chooser);
    choosers
}

/// The builds whose paths are not in `listed` yet, in order. Their paths are added to it.
fn not_yet_listed(
    builds: Vec<Binaries>,
    listed: &mut HashSet<PathBuf>,
) -> Vec<(ProviderAddress, Binary)> {
    let mut new = Vec::new();
    for (address, binary) in builds.into_iter().flatten() {
        if listed.insert(binary.path.clone()) {
            new.push((address, binary));
        }
    }
    new
}

/// Describes a binary for the history. Its path stands in for a version that is not known.
pub fn described(binary: &Binary) -> Tool {
    let version = binary
        .version
        .as_ref()
        .map_or_else(|| binary.path.display().to_string(), ToString::to_string);
    Tool {
        version,
        sha256: binary.sha256.clone(),
    }
}
