//! The words of a step's command, as a user would type them.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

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

    /// A URN from another stack is taken for the same resource of this one.
    pub fn urn(&self, resource: &str) -> Result<String> {
        let spelt = urn::address(resource);
        let stored = || {
            self.stored
                .iter()
                .find(|urn| urn::address(urn) == spelt)
                .cloned()
        };
        let new = || {
            let address = Address::parse(resource).filter(|address| address.modules.is_empty())?;
            let tokens = &urn::token_among(&address.type_name, &self.config.program.words)?;
            Some(self.workspace.urn(Urn {
                tokens,
                name: &address.resource.to_string(),
            }))
        };
        let found = Urn::parse(resource)
            .map(|urn| self.workspace.urn(urn))
            .or_else(stored)
            .or_else(new);
        let hint = "write its URN, or its token and name, as in `aws:iam/role:Role::app`";
        found.with_context(|| format!("Pulumi's name for `{resource}` is not known; {hint}"))
    }

    /// The flags that give an imported resource the parent and the provider that the state has for it.
    fn relations(&self, urn: &str) -> Result<Vec<String>> {
        let checkpoint = Checkpoint::parse(&self.checkpoint)?;
        let old = |part: &str| checkpoint.resource(urn)?[part].as_str();
        // A reference to a provider ends in its id.
        let provider = old("provider").and_then(|reference| Some(reference.rsplit_once("::")?.0));
        let provider =
            provider.filter(|it| Urn::parse(it).is_some_and(|it| !it.name.starts_with("default")));
        let parents = Urn::parse(urn).and_then(|it| Some(it.tokens.rsplit_once('$')?.0));
        let is_parent = |other: &&String| Urn::parse(other).map(|it| it.tokens) == parents;
        let only_parent = || {
            self.stored
                .iter()
                .filter(is_parent)
                .exactly_one()
                .ok()
                .map(String::as_str)
        };
        let parent = parents.map(|_| {
            old("parent")
                .or_else(only_parent)
                .context("the state does not tell its parent")
        });
        let flags = [("parent", parent.transpose()?), ("provider", provider)];
        Ok(flags
            .into_iter()
            .filter_map(|(flag, urn)| Some(format!("--{flag}={flag}={}", urn?)))
            .collect())
    }
}

pub(super) fn of(command: &Command, reach: &Reach, names: &Names<'_>) -> Result<Vec<String>> {
    let refresh = if command.refresh {
        "--refresh"
    } else {
        "--refresh=false"
    };
    let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect_vec();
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
            let urn = names.urn(address)?;
            let own = Urn::parse(&urn).context("that is not a URN")?;
            let flags = [
                "--yes",
                "--skip-preview",
                "--protect=false",
                "--generate-code=false",
            ];
            [
                owned(&["import", own.token(), own.name, id]),
                owned(&flags),
                names.relations(&urn)?,
            ]
            .concat()
        }
        Verb::EditState { address, edit } => {
            let urn = &names.urn(address)?;
            return Ok(match edit {
                StateEdit::Delete => owned(&["state", "delete", "--yes", urn]),
                StateEdit::Rename(name) => owned(&["state", "rename", "--yes", urn, name]),
                StateEdit::Unprotect => owned(&["state", "unprotect", "--yes", urn]),
            });
        }
    };
    words.extend(
        command
            .config
            .parallelism
            .map(|count| format!("--parallel={count}")),
    );
    for (flag, resources) in [("--target", &reach.targets), ("--replace", &reach.replaced)] {
        for resource in resources {
            words.extend([flag.into(), names.urn(resource)?]);
        }
    }
    words.extend(reach.has_dependents.then(|| "--target-dependents".into()));
    words.extend(
        reach
            .continues_on_error
            .then(|| "--continue-on-error".into()),
    );
    Ok(words)
}
