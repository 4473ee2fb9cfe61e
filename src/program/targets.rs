//! Points a program's providers at the servers of their targets.

use std::sync::Arc;

use serde_json::{Value, json};

use super::files::{Program, shown};
use super::hcl;
use super::terraform::is_source;
use crate::model::{Language, ProviderAddress};
use crate::support::Problem;
use crate::target::Target;

const OVERRIDES: &str = "stackquake_targets_override.tf.json";
const BLOCKS: &str = "stackquake_targets.tf.json";

impl Program {
    /// Takes the program's own addresses and credentials out of the blocks of these targets' providers.
    pub fn pointed_at(mut self, targets: &[Arc<Target>]) -> Result<Self, Problem> {
        self.targets = targets
            .iter()
            .filter(|it| self.providers.contains_key(&it.provider))
            .cloned()
            .collect();
        if self.targets.is_empty() || self.language != Language::Terraform {
            return Ok(self);
        }
        let (mut files, mut overrides) = (std::mem::take(&mut self.files), Vec::new());
        let is_unsafe = |provider: &str, setting: &str| {
            self.called(provider).any(|it| {
                it.arguments.contains_key(setting)
                    || it.remove.iter().any(|glob| glob.matches(setting))
            })
        };
        for (path, text) in &mut files {
            let Some(text) = text
                .as_mut()
                .filter(|_| is_source(&path.file_name().unwrap_or_default().to_string_lossy()))
            else {
                continue;
            };
            let source = hcl::read(&shown(path), text, &is_unsafe)?;
            *text = source.safe;
            for block in source
                .declarations
                .iter()
                .filter(|it| it.kind == "provider" && path.parent() == Some(&self.root))
            {
                let name = block.labels.concat();
                overrides.extend(self.called(&name).map(|target| {
                    (
                        target.clone(),
                        name.clone(),
                        block.body.get("alias").cloned(),
                    )
                }));
            }
        }
        let has_block = |target: &Target| {
            overrides
                .iter()
                .any(|(it, _, alias)| it.name == target.name && alias.is_none())
        };
        let added: Vec<_> = self
            .targets
            .iter()
            .filter(|it| !has_block(it))
            .map(|it| (it.clone(), self.local_name(it), None))
            .collect();
        self.target_files = [(OVERRIDES, overrides), (BLOCKS, added)]
            .into_iter()
            .filter_map(|(file, it)| Some((file, blocks(it)?)))
            .collect();
        self.files = files;
        Ok(self)
    }

    pub fn target_of(&self, provider: &ProviderAddress) -> Option<&Arc<Target>> {
        self.targets
            .iter()
            .find(|target| target.provider == *provider)
    }

    /// The targets whose provider has this name in some module.
    fn called<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arc<Target>> {
        self.targets.iter().filter(move |it| {
            it.provider.name == name
                || self
                    .local_names
                    .contains(&(name.into(), it.provider.clone()))
        })
    }

    fn local_name(&self, target: &Target) -> String {
        let declared = self
            .local_names
            .iter()
            .find(|(_, address)| *address == target.provider);
        declared
            .map_or(&target.provider.name, |(name, _)| name)
            .clone()
    }
}

/// A file with a provider block for each target, local name and alias. There is none if no target has arguments.
fn blocks(all: Vec<(Arc<Target>, String, Option<Value>)>) -> Option<Value> {
    let block = |(target, name, alias): (Arc<Target>, String, Option<Value>)| {
        let text = target
            .fill(&target.arguments.clone().into(), &|_| None)
            .to_string();
        let mut body: Value =
            serde_json::from_str(&text.replace("${", "$${").replace("%{", "%%{")).ok()?;
        body.as_object_mut()
            .filter(|it| !it.is_empty())?
            .extend(alias.map(|alias| ("alias".to_owned(), alias)));
        Some(json!({ name: body }))
    };
    let blocks: Vec<_> = all.into_iter().filter_map(block).collect();
    (!blocks.is_empty()).then(|| json!({ "provider": blocks }))
}
