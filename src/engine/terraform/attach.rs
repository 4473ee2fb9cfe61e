//! Attaches a stack's commands to warm providers, wherever that cannot change what they do.
//!
//! A *plain* provider is one that the engine starts itself, as opposed to a warm one. An `Attachment` says how to
//! launch one warm provider, and which configuration that provider had last.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Map, Value};

use super::workspace::{Workspace, sources};
use crate::engine::interface::Config;
use crate::history::Event;
use crate::model::ProviderAddress;
use crate::plugin::{Attachment, Launch, Pool, Shim};
use crate::proxy::StepProxy;
use crate::target::ProviderEnvironment;

/// An attached engine lives for a fraction of a second, and mostly waits.
const ENGINE_TUNING: [(&str, &str); 2] = [("GOGC", "400"), ("GOMAXPROCS", "1")];

#[derive(Clone)]
pub(super) struct Attachments {
    pool: Arc<Pool>,
    region: String,
    environment: ProviderEnvironment,
    warm: BTreeMap<ProviderAddress, Attachment>,
    /// Providers that the engine starts itself, each with the reason, until that reason has been recorded.
    plain: BTreeMap<ProviderAddress, Option<String>>,
    /// Every word in the source of every program that the stack has had. Providers' schemas are cut down to these
    /// names, which include every type in the stack's state, and any type that only a `moved` or `removed` block names.
    type_names: Arc<BTreeSet<String>>,
}

/// The shims of one command.
#[derive(Default)]
pub(super) struct Attached {
    shims: Vec<(ProviderAddress, Shim)>,
    /// Every provider is attached. The engine then starts none, so no provider can inherit `ENGINE_TUNING`.
    is_complete: bool,
}

impl Attachments {
    pub fn new(pool: Arc<Pool>, region: String, environment: ProviderEnvironment) -> Self {
        Self {
            pool,
            region,
            environment,
            warm: BTreeMap::new(),
            plain: BTreeMap::new(),
            type_names: Arc::default(),
        }
    }

    /// Keeps a program's types in the providers' schemas from now on, since the state may have resources of them.
    pub fn add_type_names(&mut self, config: &Config) {
        Arc::make_mut(&mut self.type_names).extend(config.program.words.iter().cloned());
    }

    /// Decides, for a new program or new builds, which providers are served warm and how each is launched.
    pub fn configure(&mut self, config: &Config, workspace: &Workspace) {
        // A provider resolves relative paths from its working directory, so it must then run in the program's folder.
        let folder = if config.program.may_use_files() {
            Some(workspace.root.clone())
        } else {
            None
        };
        self.add_type_names(config);
        let mut previous = std::mem::take(&mut self.warm);
        self.plain.clear();
        for (address, binary) in &config.providers {
            if let Some(reason) = config.program.needs_own_process(address) {
                self.plain.insert(address.clone(), Some(reason.to_owned()));
                continue;
            }
            let launch = Launch {
                binary: binary.clone(),
                region: self.region.clone(),
                environment: self.environment.clone(),
                folder: folder.clone(),
            };
            // Keep the provider's last configuration, so that the pool can pick a process that already has it.
            let config = previous.remove(address).and_then(|old| old.config);
            self.warm
                .insert(address.clone(), Attachment { launch, config });
        }
    }

    /// Opens a shim, the gRPC server that the engine attaches to, for each warm provider. If a provider's shim cannot
    /// be opened, the engine starts that provider itself from now on, and the history notes why.
    pub async fn attach(&mut self, workspace: &Workspace, step_proxy: &Arc<StepProxy>) -> Attached {
        let mut shims = Vec::new();
        for (index, (address, attachment)) in self.warm.iter().enumerate() {
            let socket = workspace.socket(index);
            let type_names = self.type_names.clone();
            match Shim::open(&self.pool, attachment, socket, type_names, step_proxy).await {
                Ok(shim) => shims.push((address.clone(), shim)),
                Err(error) => {
                    let reason = format!("{error:#}");
                    self.plain.insert(address.clone(), Some(reason));
                }
            }
        }
        for (address, reason) in &mut self.plain {
            self.warm.remove(address);
            if let Some(reason) = reason.take() {
                let message = format!("{} runs on the plain, slower path: {reason}", address.name);
                step_proxy.record(Event::Noted { message });
            }
        }
        Attached {
            shims,
            is_complete: self.plain.is_empty(),
        }
    }

    /// Closes a command's shims, and returns the providers' panics. `is_orderly` is whether the engine exited by
    /// itself, with no signal from a fault. If it is false, the provider processes are not used again.
    pub async fn detach(&mut self, attached: Attached, is_orderly: bool) -> Result<String> {
        let mut panics = String::new();
        for (address, shim) in attached.shims {
            if let Some(attachment) = self.warm.get_mut(&address) {
                panics += &shim.close(attachment, is_orderly).await?;
            }
        }
        Ok(panics)
    }
}

impl Attached {
    /// The variables that make the engine attach to these shims.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let mut variables = Vec::new();
        if self.is_complete {
            for (name, value) in ENGINE_TUNING {
                variables.push((name, value.to_owned()));
            }
        }
        let mut reattach = Map::new();
        for (address, shim) in &self.shims {
            for source in sources(address) {
                reattach.insert(source, shim.reattach());
            }
        }
        if !reattach.is_empty() {
            variables.push(("TF_REATTACH_PROVIDERS", Value::from(reattach).to_string()));
        }
        variables
    }
}
