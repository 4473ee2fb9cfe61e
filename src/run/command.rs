//! Runs an engine's commands on a case's stacks.
//!
//! A *verb* is the kind of command, such as apply. A command's *reach* is the options that say which resources it works
//! on, such as `-target`. By default it works on all. A *branch* is one of the sequences of steps in a `parallel` step.
//! The *observer* reads state and cloud into the history.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::context::CaseContext;
use super::import_check::Verification;
use super::observer::Observer;
use super::placeholders::Placeholders;
use super::replay::Execution;
use super::stack::Stack;
use super::tools::{JobTools, StackTools};
use super::{sdk, secrecy, trust};
use crate::engine::{self, Command, Config, Engine, Executed, Host, Recovery};
use crate::history::{Change, ChangeKind, Event, Outcome, Phase, StepInfo};
use crate::model::{Reach, StateEdit, Verb, urn};
use crate::proxy::{Faults, StepProxy};
use crate::suite::SETUP_STACK;

pub(super) struct Commands<'a> {
    pub case: &'a CaseContext<'a>,
    pub observer: Observer<'a>,
    pub tools: &'a JobTools,
}

impl Commands<'_> {
    /// Runs a command that the suite did not write, with faults off.
    pub async fn run_unfaulted(&self, phase: Phase, stack: &str, verb: Verb) -> Result<Outcome> {
        let config = self.case.stack(stack, |stack| stack.config.clone())?;
        let info = StepInfo {
            phase,
            action: verb.action(),
            stack: stack.into(),
            ..StepInfo::default()
        };
        let is_destroy = matches!(verb, Verb::Destroy);
        let command = Command {
            config,
            verb,
            reach: Reach::default(),
            refresh: true,
            is_undone_on_failure: false,
            is_teardown: phase != Phase::Suite && is_destroy,
            timeout: self.case.job.time_limit(None),
        };
        self.run(info, &command, Faults::default()).await
    }

    /// The command with the case's `only` as its targets, if it takes targets and has none of its own. To the checks
    /// those resources are the whole program, so the step is not recorded as targeted.
    fn limited(&self, command: &Command, stack: &str) -> Result<Command> {
        let mut command = command.clone();
        let only = &self.case.job.case.only;
        let takes_targets = matches!(
            command.verb,
            Verb::Apply { plan: None } | Verb::Plan { .. } | Verb::Refresh | Verb::Destroy
        );
        let has_own = !command.reach.targets.is_empty();
        if only.is_empty() || !takes_targets || has_own || stack == SETUP_STACK {
            return Ok(command);
        }
        command.reach.targets.clone_from(only);
        // An apply makes what its targets depend on, but a destroy removes only what it is told to.
        if matches!(command.verb, Verb::Destroy) {
            let made = self.addresses_in_state(stack)?.into_iter();
            let others = made.filter(|address| !only.contains(address));
            command.reach.targets.extend(others);
        }
        Ok(command)
    }

    fn addresses_in_state(&self, stack: &str) -> Result<Vec<String>> {
        self.case.stack(stack, |stack| {
            let resources = stack.state.managed();
            resources.map(|resource| resource.address.clone()).collect()
        })
    }

    /// Fails if the stack's first apply has made nothing for an entry of the case's `only`. The engine accepts such a
    /// target in silence, so the case would pass without having tested that entry.
    fn refuse_unmatched_only(&self, stack: &str) -> Result<()> {
        let made = self.addresses_in_state(stack)?;
        for entry in &self.case.job.case.only {
            let mut endings = made
                .iter()
                .filter_map(|address| address.strip_prefix(entry));
            if !endings.any(|ending| ending.is_empty() || ending.starts_with(['.', '['])) {
                bail!("`only` names {entry}, and the apply made no such resource");
            }
        }
        Ok(())
    }

    /// Runs a command as one step, with `faults` on its calls. Then records what state and cloud hold.
    pub async fn run(
        &self,
        mut info: StepInfo,
        command: &Command,
        faults: Faults,
    ) -> Result<Outcome> {
        let name = info.stack.clone();
        info.targeted = !command.reach.targets.is_empty() || !command.refresh;
        info.replaced.clone_from(&command.reach.replaced);
        if let Verb::Disappear { address } = &command.verb {
            info.disappeared = Some(address.clone());
        }
        // The history numbers the case's lag rules after the step's own rules.
        info.faults = [faults.infos(), self.case.traffic.account.lag.infos()].concat();
        info.soft_timeout = self.case.job.soft_timeout(command.timeout);

        if let Verb::Apply { plan: Some(plan) } = &command.verb {
            info.saved_plan = self
                .case
                .stack(&name, |stack| stack.plans.get(plan).copied())?;
        }
        let limited = self.limited(command, &name)?;
        let is_first_limited_apply = matches!(command.verb, Verb::Apply { .. })
            && limited.reach.targets != command.reach.targets
            && self.addresses_in_state(&name)?.is_empty();
        let engine = self.case.stack(&name, |stack| stack.engine.clone())?;
        let id = self.case.begin(info.clone());
        *self.case.last_commands.lock() = id..id + 1;
        secrecy::note_inputs(
            &command.config.program,
            &command.config.vars,
            &self.case.traffic.secrets,
        );

        // To learn what each delete removes, earlier reads are repeated after each write of the destroy.
        if self.case.job.mode.learns && matches!(command.verb, Verb::Destroy) {
            self.case.traffic.start_probing();
        }
        let step_proxy = StepProxy::new(self.case.traffic.clone(), id, faults);
        let execution = Execution {
            case: self.case,
            engine: &*engine,
            info: &info,
            command: &limited,
            step_proxy: &step_proxy,
        };
        let Executed {
            mut outcome,
            refreshed,
            imported,
            log,
        } = execution.execute().await?;
        // A failure may be due to confinement, if the log shows that a file was refused.
        outcome.was_confined = !outcome.succeeded()
            && self.case.run.confinement.is_some()
            && trust::shows_denial(&log);
        if let Verb::EditState { address, edit } = &command.verb
            && outcome.succeeded()
        {
            outcome.plan = plan_of_edit(address, edit);
        }

        if let Verb::Import {
            address,
            verify: Some(ignored),
            ..
        } = &command.verb
            && let Some(imported) = imported
        {
            let verification = Verification {
                step: id,
                place: info.place.clone().unwrap_or_default(),
                address,
                ignored,
            };
            self.observer.note_secrets_in(&name, &imported).await?;
            let applied = self.case.stack(&name, |stack| stack.state.clone())?;
            verification.record(self.case, &applied, &imported);
        }

        self.observer
            .read_state(id, &name, info.branch.is_none())
            .await?;
        if let Some(state) = refreshed {
            let snapshot = self.observer.snapshot(&name, &state).await?;
            self.case.record(id, Event::StateRefreshed(snapshot));
        }
        self.case
            .traffic
            .recorder
            .keep_log(format!("{id:02}-{}.log", info.action), log);
        self.case
            .record(id, Event::StepEnded(outcome.clone().into()));
        if info.phase != Phase::Setup {
            self.observer.name_unchecked(id, &name, &outcome).await?;
        }
        // Other branches may still be at work, so inside a `parallel` the lock and the cloud are not looked at.
        if info.branch.is_none() {
            if !outcome.succeeded() && !outcome.locked_out && engine.is_locked().await? {
                self.case.record(id, Event::LockLeft);
            }
            self.observer.read_cloud(id).await;
        }
        if is_first_limited_apply && outcome.succeeded() && info.branch.is_none() {
            self.refuse_unmatched_only(&name)?;
        }
        self.case.complete_step(id);
        self.case.stack(&name, |stack| {
            stack.note(id, command, &info, &outcome, step_proxy.has_lagged())
        })?;
        Ok(outcome)
    }

    /// Has the engine repair what an interrupted command left, such as a lock, and records what it did.
    pub async fn recover(&self, how: &Recovery, info: StepInfo) -> Result<()> {
        let (engine, config) = self.case.stack(&info.stack, |stack| {
            (stack.engine.clone(), stack.config.clone())
        })?;
        let id = self.case.begin(info.clone());
        let step_proxy = StepProxy::new(self.case.traffic.clone(), id, Faults::default());
        let done = engine.recover(how, &config, &step_proxy).await;
        step_proxy.close().await;
        for what in done? {
            self.case.record(id, Event::Recovered { what });
        }
        self.observer
            .read_state(id, &info.stack, info.branch.is_none())
            .await
    }

    /// Opens the stack if it is new, and gives it `tools` and `vars` from now on. `tools` are its program and its
    /// providers' builds, and `vars` are added to its earlier variables. Returns the configuration for its next
    /// command, with sensitive inputs swapped.
    pub async fn configure(
        &self,
        name: &str,
        tools: StackTools,
        vars: &Map<String, Value>,
    ) -> Result<Config> {
        let providers = tools.binaries(&self.case.run.toolchain).await?;
        let python = sdk::python_for(&tools.program, &providers, &self.case.run.toolchain).await?;
        // Nothing is awaited from here on, so no other branch of a `parallel` can change the stack meanwhile.
        let mut all_vars = match self.case.stack(name, |stack| stack.config.vars.clone()) {
            Ok(earlier) => earlier,
            Err(_) => self.first_vars(name, &tools)?,
        };
        all_vars.extend(Placeholders::of(self.case, name).vars(vars)?);
        let job = self.case.job;
        job.mode.swap.apply(&mut all_vars);
        let config = Config {
            program: job.mode.swap.program(&tools.program),
            providers,
            python,
            parallelism: job.case.parallelism,
            retries: job.case.retries,
            vars: all_vars,
        };
        let mut stacks = self.case.stacks.lock();
        if let Some(stack) = stacks.get_mut(name) {
            stack.tools = tools;
            stack.config = config.clone();
        } else {
            let engine = self.open_engine(name, stacks.len())?;
            stacks.insert(name.to_owned(), Stack::new(engine, tools, config.clone()));
        }
        Ok(config)
    }

    /// Opens the engine of a new stack. `index` is the stack's place among those of the case, and names its folder.
    fn open_engine(&self, name: &str, index: usize) -> Result<Arc<dyn Engine>> {
        let CaseContext { run, job, .. } = self.case;
        let is_setup = name == SETUP_STACK;
        let (kind, binary) = match job.setup() {
            Some((kind, _)) if is_setup => (kind, &self.tools.setup_engine),
            _ => (job.engine, &self.tools.engine),
        };
        let folder = self.case.folder.path();
        let mut confinement = run.confinement.clone();
        if let Some(confinement) = &mut confinement {
            trust::widen_for_engine(
                confinement,
                kind.language(),
                job,
                self.tools,
                &run.toolchain,
                folder,
            )?;
        }
        // The setup's state is always local, even if the case keeps its own in S3.
        let bucket = if is_setup {
            None
        } else {
            self.case.state_bucket.clone()
        };
        // Ties are learnt on the fast path. A rehearsal is not judged, so it takes that path in an isolated run too.
        // So does a search for a site, since only a warm provider's stacks can be read, and a case with a fault on
        // the engine's request to a provider.
        let is_rehearsal = job.mode.learns && job.mode.is_private;
        let needs_fast_path =
            is_rehearsal || job.mode.stack_probe.is_some() || job.case.has_plugin_fault();
        let is_isolated = (run.options.isolated || job.mode.isolated) && !needs_fast_path;
        let is_debugged = run.debugged_pool.is_some() && !job.mode.is_private;
        let pool = if is_debugged {
            run.debugged_pool.clone()
        } else if is_isolated {
            None
        } else {
            Some(run.pool.clone())
        };
        // Nothing of a private job is kept, and it may run with the real values of secrets.
        let log_levels = match &run.debug_log {
            Some(debug_log) if !job.mode.is_private => debug_log.levels.clone(),
            _ => Vec::new(),
        };
        let host = Host {
            confinement,
            binary: binary.path.clone(),
            version: binary.version.clone(),
            schemas: run.toolchain.root().join("schemas"),
            folder: folder.join(index.to_string()),
            region: job.case.region.clone(),
            environment: self.case.environment.clone(),
            bucket,
            stack: name.to_owned(),
            proxy: run.proxy.clone(),
            reaper: run.reaper.clone(),
            pool,
            is_debugged,
            log_levels,
        };
        engine::open(kind, host)
    }

    /// The variables that a new stack starts with. From weakest to strongest, they are `prefix` and `stack`, the
    /// setup's outputs, the case's own variables, and those of the command line.
    fn first_vars(&self, name: &str, tools: &StackTools) -> Result<Map<String, Value>> {
        let mut vars = Map::from_iter([
            ("prefix".into(), self.case.prefix.as_str().into()),
            ("stack".into(), name.into()),
        ]);
        if let Ok(outputs) = self
            .case
            .stack(SETUP_STACK, |setup| setup.state.outputs.clone())
        {
            vars.extend(outputs);
        }
        let mut case_vars = self.case.job.case.vars.clone();
        if name == SETUP_STACK {
            // The setup program cannot be given what it has yet to output.
            case_vars.retain(|key, _| tools.program.variables().any(|used| used == key));
        }
        vars.extend(Placeholders::of(self.case, name).vars(&case_vars)?);
        vars.extend(self.case.run.options.vars.clone());
        Ok(vars)
    }
}

/// Describes a successful edit of state as a plan. Deleting a resource from state forgets its object. Returns `None`
/// for any other edit.
fn plan_of_edit(address: &str, edit: &StateEdit) -> Option<Vec<Change>> {
    if *edit != StateEdit::Delete {
        return None;
    }
    Some(vec![Change::new(urn::address(address), ChangeKind::Forget)])
}
