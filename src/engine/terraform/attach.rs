//! Attaches a stack's commands to warm providers, wherever that cannot change what they do.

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
use crate::target::Settings;

/// An attached engine lives for a fraction of a second, and mostly waits.
const ENGINE_TUNING: [(&str, &str); 2] = [("GOGC", "400"), ("GOMAXPROCS", "1")];

#[derive(Clone)]
pub(super) struct Attachments {
    pool: Arc<Pool>,
    region: String,
    environment: Settings,
    warm: BTreeMap<ProviderAddress, Attachment>,
    /// Providers that the engine starts itself, with the reason until it has been given.
    plain: BTreeMap<ProviderAddress, Option<String>>,
    /// Every word of every program that the stack has had. So every type in its state is among them,
    /// and so is one that only a `moved` or `removed` block names.
    type_names: Arc<BTreeSet<String>>,
}

/// The shims of one command.
#[derive(Default)]
pub(super) struct Attached {
    shims: Vec<(ProviderAddress, Shim)>,
    /// The engine starts no provider, so none inherits its tuning.
    is_complete: bool,
}

impl Attachments {
    pub fn new(pool: Arc<Pool>, region: String, environment: Settings) -> Self {
        Self {
            pool,
            region,
            environment,
            warm: BTreeMap::new(),
            plain: BTreeMap::new(),
            type_names: Arc::default(),
        }
    }

    pub fn configure(&mut self, config: &Config, workspace: &Workspace) {
        let folder = config
            .program
            .may_use_files()
            .then(|| workspace.root.clone());
        Arc::make_mut(&mut self.type_names).extend(config.program.words.iter().cloned());
        let mut before = std::mem::take(&mut self.warm);
        self.plain.clear();
        for (address, binary) in &config.providers {
            if let Some(reason) = config.program.needs_own_process(address) {
                self.plain.insert(address.clone(), Some(reason.to_owned()));
                continue;
            }
            let (binary, region, folder) = (binary.clone(), self.region.clone(), folder.clone());
            let environment = self.environment.clone();
            let config = before.remove(address).and_then(|before| before.config);
            self.warm.insert(
                address.clone(),
                Attachment {
                    launch: Launch {
                        binary,
                        region,
                        environment,
                        folder,
                    },
                    config,
                },
            );
        }
    }

    pub async fn attach(&mut self, workspace: &Workspace, step_proxy: &Arc<StepProxy>) -> Attached {
        let mut shims = Vec::new();
        for (index, (address, attachment)) in self.warm.iter().enumerate() {
            let socket = workspace.socket(index);
            match Shim::open(
                &self.pool,
                attachment,
                socket,
                self.type_names.clone(),
                step_proxy,
            )
            .await
            {
                Ok(shim) => shims.push((address.clone(), shim)),
                Err(error) => drop(
                    self.plain
                        .insert(address.clone(), Some(format!("{error:#}"))),
                ),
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

    /// Returns the providers' panics.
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
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let mut entries = Map::new();
        for (address, shim) in &self.shims {
            entries.extend(
                sources(address)
                    .into_iter()
                    .map(|source| (source, shim.reattach())),
            );
        }
        let reattach = (!entries.is_empty())
            .then(|| ("TF_REATTACH_PROVIDERS", Value::from(entries).to_string()));
        let tuning = ENGINE_TUNING
            .iter()
            .filter(|_| self.is_complete)
            .map(|(name, value)| (*name, value.to_string()));
        tuning.chain(reattach).collect()
    }
}
