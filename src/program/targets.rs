//! Points a program's providers at the servers of their targets.
//!
//! The program's own settings for such a provider are removed, and generated files supply the target's `arguments`. An
//! *override* is a block in a Terraform override file, which the engine merges into the program's block of the same
//! name and alias. A provider's *local name* is the name that a module uses for it. Its *default configuration* is its
//! block with no alias.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::files::{Program, shown};
use super::hcl::{self, Declaration};
use super::terraform::{VARIABLE, is_source};
use super::var_file::expression_text;
use crate::model::{Language, ProviderAddress};
use crate::support::Problem;
use crate::target::Target;

const OVERRIDES: &str = "stackquake_targets_override.tf.json";
const BLOCKS: &str = "stackquake_targets.tf.json";
const VARIABLES: &str = "stackquake_targets_variables.tf.json";
const DEFAULTS: &str = "stackquake_targets_variables_override.tf.json";
/// This holds the place of a server's port in the arguments, until they have been escaped.
const PORT_MARK: &str = "<the port of the server>";

/// A provider block that gives a provider its target's arguments.
struct ProviderBlock {
    target: Arc<Target>,
    local_name: String,
    alias: Option<Value>,
}

impl ProviderBlock {
    /// The block in Terraform's JSON syntax, or `None` if the target has no arguments.
    fn to_json(&self) -> Option<Value> {
        let arguments = Value::from(self.target.arguments.clone());
        let arguments = self.target.fill(&arguments, PORT_MARK);
        // `expression_text` escapes `${` and `%{`, which the engine would take for templates.
        let mut text = expression_text(&arguments);
        if let Some(variable) = self.target.port_variable() {
            text = text.replace(PORT_MARK, &format!("${{var.{variable}}}"));
        }
        let mut body: Map<String, Value> = serde_json::from_str(&text).ok()?;
        if body.is_empty() {
            return None;
        }
        if let Some(alias) = &self.alias {
            body.insert("alias".into(), alias.clone());
        }
        Some(json!({ &self.local_name: body }))
    }
}

impl Program {
    /// Takes the program's own addresses and credentials out of the blocks of these targets' providers, and makes the
    /// files that give those providers their targets' arguments. A Pulumi program only has its targets noted.
    pub fn pointed_at(mut self, targets: &[Arc<Target>]) -> Result<Self, Problem> {
        self.targets = targets
            .iter()
            .filter(|target| {
                self.providers
                    .keys()
                    .any(|provider| target.is_for(provider))
            })
            .cloned()
            .collect();
        if self.targets.is_empty() || self.language != Language::Terraform {
            return Ok(self);
        }
        let overrides = self.strip_provider_blocks()?;
        self.replaced_variables = &self.declared_variables - &self.variables_in_root();
        let added = self.missing_default_blocks(&overrides);
        self.target_files.clear();
        for (file, blocks) in [(OVERRIDES, overrides), (BLOCKS, added)] {
            let blocks: Vec<_> = blocks.iter().filter_map(ProviderBlock::to_json).collect();
            if !blocks.is_empty() {
                self.target_files
                    .push((file, json!({ "provider": blocks })));
            }
        }
        let ports = self
            .targets
            .iter()
            .filter_map(|target| target.port_variable());
        let variables: Map<_, _> = ports.map(|name| (name, json!({}))).collect();
        if !variables.is_empty() {
            self.target_files
                .push((VARIABLES, json!({ "variable": variables })));
        }
        let mut defaults = Map::new();
        for name in &self.replaced_variables {
            if self.unset_variables.remove(name).is_some() {
                defaults.insert(name.clone(), json!({ "default": null, "nullable": true }));
            }
        }
        if !defaults.is_empty() {
            self.target_files
                .push((DEFAULTS, json!({ "variable": defaults })));
        }
        Ok(self)
    }

    /// The variables that the root module's sources refer to.
    fn variables_in_root(&self) -> BTreeSet<String> {
        let texts = self.root_sources().map(|(_, text)| text);
        let uses = texts.flat_map(|text| VARIABLE.captures_iter(text));
        uses.map(|found| found[1].to_owned()).collect()
    }

    /// Takes the settings that a target replaces out of every source. Returns a block to override each of the root
    /// module's blocks for a target's provider.
    fn strip_provider_blocks(&mut self) -> Result<Vec<ProviderBlock>, Problem> {
        // The files are taken out so that `self` can be read while they are edited.
        let mut files = std::mem::take(&mut self.files);
        let mut overrides = Vec::new();
        for (path, text) in &mut files {
            let Some(text) = text else { continue };
            if !is_source(&path.file_name().unwrap_or_default().to_string_lossy()) {
                continue;
            }
            let source = hcl::read(&shown(path), text, &|provider, setting| {
                self.is_replaced_by_target(provider, setting)
            })?;
            *text = source.safe;
            if path.parent() == Some(&self.root) {
                overrides.extend(self.overrides_of(&source.declarations));
            }
        }
        self.files = files;
        Ok(overrides)
    }

    /// Whether a target sets or removes this setting of the provider that has this local name.
    fn is_replaced_by_target(&self, provider: &str, setting: &str) -> bool {
        self.targets_called(provider)
            .any(|target| target.replaces(setting))
    }

    /// Makes a block to override each of these declarations that configures a target's provider.
    fn overrides_of(&self, declarations: &[Declaration]) -> Vec<ProviderBlock> {
        let mut overrides = Vec::new();
        for declaration in declarations {
            if declaration.kind != "provider" {
                continue;
            }
            let local_name = declaration.labels.concat();
            for target in self.targets_called(&local_name) {
                overrides.push(ProviderBlock {
                    target: target.clone(),
                    local_name: local_name.clone(),
                    alias: declaration.body.get("alias").cloned(),
                });
            }
        }
        overrides
    }

    /// Makes a block for each target whose provider has no default configuration to override.
    fn missing_default_blocks(&self, overrides: &[ProviderBlock]) -> Vec<ProviderBlock> {
        let mut missing = Vec::new();
        for target in &self.targets {
            let has_default = overrides
                .iter()
                .any(|block| block.target.name == target.name && block.alias.is_none());
            if !has_default {
                missing.push(ProviderBlock {
                    target: target.clone(),
                    local_name: self.local_name(target),
                    alias: None,
                });
            }
        }
        missing
    }

    pub fn target_of(&self, provider: &ProviderAddress) -> Option<&Arc<Target>> {
        self.targets.iter().find(|target| target.is_for(provider))
    }

    /// The targets whose provider has this name in some module.
    fn targets_called<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Arc<Target>> {
        self.targets.iter().filter(move |target| {
            let mut declared = self.local_names.iter();
            target.provider.name == name
                || declared.any(|(local, provider)| local == name && target.is_for(provider))
        })
    }

    /// The name that `required_providers` gives to a target's provider, or else the provider's own name.
    fn local_name(&self, target: &Target) -> String {
        for (name, address) in &self.local_names {
            if target.is_for(address) {
                return name.clone();
            }
        }
        target.provider.name.clone()
    }
}
