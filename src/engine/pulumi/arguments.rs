//! The words of a step's command, as a user would type them.
//!
//! *Words* are command-line arguments. A `Reach` says which resources a command works on: its targets, its forced
//! replacements and the like. A *URN* is Pulumi's full name for a resource, and a *token* its name for a type, such as
//! `aws:iam/role:Role`. The *checkpoint* is the file that holds a stack's state.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde_json::Value;

use super::checkpoint::Checkpoint;
use super::state;
use super::workspace::Workspace;
use crate::engine::interface::{Command, Config};
use crate::model::urn::{self, Urn};
use crate::model::{Address, Reach, StateEdit, Verb};

/// Finds the URN of a resource that a suite names.
pub(super) struct Names<'a> {
    workspace: &'a Workspace,
    config: &'a Config,
    checkpoint: Vec<u8>,
    /// The URNs in the checkpoint.
    stored: Vec<String>,
}

impl<'a> Names<'a> {
    pub fn new(workspace: &'a Workspace, config: &'a Config) -> Self {
        let checkpoint = std::fs::read(workspace.checkpoint()).unwrap_or_default();
        let stored = state::parse(&checkpoint)
            .map(|stored| stored.urns)
            .unwrap_or_default();
        Self {
            workspace,
            config,
            checkpoint,
            stored,
        }
    }

    /// The URN of a resource that a suite names by URN or by address. A URN from another stack is rewritten for this
    /// stack. An address is looked up in the state, and failing that its URN is built from the program's source. Fails
    /// if neither works.
    pub fn urn(&self, resource: &str) -> Result<String> {
        if let Some(urn) = Urn::parse(resource) {
            return Ok(self.workspace.urn(urn));
        }
        let address = urn::address(resource);
        if let Some(stored) = self.stored.iter().find(|urn| urn::address(urn) == address) {
            return Ok(stored.clone());
        }
        let hint = "write its URN, or its token and name, as in `aws:iam/role:Role::app`";
        self.new_urn(resource)
            .with_context(|| format!("Pulumi's name for `{resource}` is not known; {hint}"))
    }

    /// Builds the URN for an address that is not in the state yet. Returns `None` if `resource` is not an address, if
    /// the address is inside a module, or if the program's source does not show the type's Pulumi token.
    fn new_urn(&self, resource: &str) -> Option<String> {
        let address = Address::parse(resource)?;
        if !address.modules.is_empty() {
            return None;
        }
        let tokens = urn::token_among(&address.type_name, &self.config.program.words)?;
        Some(self.workspace.urn(Urn {
            tokens: &tokens,
            name: &address.resource.to_string(),
        }))
    }

    /// The flags that give an imported resource the parent and the provider that the state has for it. If the state
    /// records no parent for the resource, the parent is the only stored resource of the parent's type. Fails if the
    /// URN calls for a parent and none is found.
    fn relations(&self, urn: &str) -> Result<Vec<String>> {
        let checkpoint = Checkpoint::parse(&self.checkpoint)?;
        let old = checkpoint.resource(urn).unwrap_or(&Value::Null);
        let mut flags = Vec::new();
        if let Some(tokens) = parent_tokens(urn) {
            let parent = old["parent"]
                .as_str()
                .or_else(|| self.only_stored_with(tokens))
                .context("the state does not tell its parent")?;
            flags.push(format!("--parent=parent={parent}"));
        }
        if let Some(provider) = explicit_provider(old) {
            flags.push(format!("--provider=provider={provider}"));
        }
        Ok(flags)
    }

    /// The URN in the state that has these type tokens, if there is exactly one.
    fn only_stored_with(&self, tokens: &str) -> Option<&str> {
        let candidates = self
            .stored
            .iter()
            .filter(|stored| Urn::parse(stored).is_some_and(|urn| urn.tokens == tokens));
        candidates.exactly_one().ok().map(String::as_str)
    }
}

/// The type tokens of a resource's parent. A URN has them before its own token, separated by `$`.
fn parent_tokens(urn: &str) -> Option<&str> {
    let (parents, _own) = Urn::parse(urn)?.tokens.rsplit_once('$')?;
    Some(parents)
}

/// The URN of a stored resource's provider, unless that is a default provider.
fn explicit_provider(resource: &Value) -> Option<&str> {
    // A reference to a provider ends in its id.
    let (provider, _id) = resource["provider"].as_str()?.rsplit_once("::")?;
    if Urn::parse(provider)?.name.starts_with("default") {
        return None;
    }
    Some(provider)
}

/// The arguments that follow `pulumi` for a command, with the flags for the targets and replacements in `reach`. A
/// state edit takes none of those flags. Fails for an import by identity, or if a resource's URN or an imported
/// resource's parent cannot be worked out.
pub(super) fn of(command: &Command, reach: &Reach, names: &Names<'_>) -> Result<Vec<String>> {
    let refresh = if command.refresh {
        "--refresh"
    } else {
        "--refresh=false"
    };
    let mut words = match &command.verb {
        Verb::Apply { .. } => owned(&["up", "--yes", "--skip-preview", refresh]),
        Verb::Plan { .. } => owned(&["preview", refresh]),
        Verb::Refresh => owned(&["refresh", "--yes", "--skip-preview"]),
        Verb::Destroy => owned(&["destroy", "--yes", "--skip-preview", refresh]),
        Verb::Import {
            address,
            id,
            identity,
            ..
        } => {
            ensure!(
                identity.is_null(),
                "Pulumi imports by `id`, and not by `identity`"
            );
            of_import(&names.urn(address)?, id, names)?
        }
        Verb::Disappear { .. } => bail!("Pulumi has no `disappear`"),
        Verb::EditState { address, edit } => return Ok(of_state_edit(&names.urn(address)?, edit)),
    };
    if let Some(count) = command.config.parallelism {
        words.push(format!("--parallel={count}"));
    }
    for resource in &reach.targets {
        words.extend(["--target".into(), names.urn(resource)?]);
    }
    for resource in &reach.replaced {
        words.extend(["--replace".into(), names.urn(resource)?]);
    }
    if reach.has_dependents {
        words.push("--target-dependents".into());
    }
    if reach.continues_on_error {
        words.push("--continue-on-error".into());
    }
    Ok(words)
}

/// The arguments of `pulumi import` for the resource with this URN and the object with this id.
fn of_import(urn: &str, id: &str, names: &Names<'_>) -> Result<Vec<String>> {
    let parsed = Urn::parse(urn).context("that is not a URN")?;
    let mut words = owned(&[
        "import",
        parsed.token(),
        parsed.name,
        id,
        "--yes",
        "--skip-preview",
        "--protect=false",
        "--generate-code=false",
    ]);
    words.extend(names.relations(urn)?);
    Ok(words)
}

fn of_state_edit(urn: &str, edit: &StateEdit) -> Vec<String> {
    match edit {
        StateEdit::Delete => owned(&["state", "delete", "--yes", urn]),
        StateEdit::Rename(name) => owned(&["state", "rename", "--yes", urn, name]),
        StateEdit::Unprotect => owned(&["state", "unprotect", "--yes", urn]),
    }
}

pub(super) fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}
