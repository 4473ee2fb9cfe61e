//! The arguments of a step's command, as a user would type them.
//!
//! A command's `verb` says what it does, such as plan or apply. Its `reach` says which resources it targets or
//! replaces. An *identity* is a map of attributes by which an object is imported, and is null for an import by id.

use std::ffi::{OsStr, OsString};

use serde_json::Value;

use super::workspace::Workspace;
use crate::engine::interface::Command;
use crate::model::address::Instance;
use crate::model::{Address, StateEdit, Verb};

/// The whole command line that follows the engine's name.
pub(super) fn of(workspace: &Workspace, command: &Command) -> Vec<OsString> {
    let subcommand: &[&str] = match &command.verb {
        Verb::Apply { .. } => &["apply", "-json", "-auto-approve"],
        Verb::Plan { .. } => &["plan", "-json"],
        Verb::Import {
            identity: Value::Null,
            ..
        } => &["import", "-no-color"],
        // Only a block of the program can import by identity.
        Verb::Import { .. } => &["apply", "-json", "-auto-approve", "-refresh=false"],
        Verb::Refresh => &["apply", "-json", "-auto-approve", "-refresh-only"],
        Verb::Destroy => &["destroy", "-json", "-auto-approve"],
        Verb::Disappear { .. } => &["destroy", "-json", "-auto-approve", "-refresh=false"],
        Verb::EditState { address, edit } => return of_state_edit(address, edit),
    };
    let mut arguments = owned(subcommand);
    arguments.push("-input=false".into());
    for target in &command.reach.targets {
        arguments.push(flag("-target=", target));
    }
    for address in &command.reach.replaced {
        arguments.push(flag("-replace=", address));
    }
    if !command.refresh {
        arguments.push("-refresh=false".into());
    }
    if let Some(count) = command.config.parallelism {
        arguments.push(flag("-parallelism=", count.to_string()));
    }
    arguments.extend(operands(workspace, &command.verb));
    arguments
}

/// The arguments that end a command line: the files that the verb reads or writes, and what it imports.
fn operands(workspace: &Workspace, verb: &Verb) -> Vec<OsString> {
    let variables = flag("-var-file=", workspace.var_file());
    match verb {
        Verb::Apply { plan: Some(name) } => vec![workspace.plan_file(Some(name)).into()],
        Verb::Plan { save } => {
            let plan_file = workspace.plan_file(save.as_deref());
            vec![variables, flag("-out=", plan_file)]
        }
        Verb::Import {
            address,
            id,
            identity: Value::Null,
            ..
        } => vec![variables, address.into(), id.into()],
        Verb::Import { address, .. } | Verb::Disappear { address } => {
            vec![variables, flag("-target=", address)]
        }
        Verb::Apply { plan: None } | Verb::Refresh | Verb::Destroy | Verb::EditState { .. } => {
            vec![variables]
        }
    }
}

/// The arguments of the `state mv` or `state rm` command that makes this edit.
fn of_state_edit(address: &str, edit: &StateEdit) -> Vec<OsString> {
    match edit {
        StateEdit::Rename(name) => {
            // The new name replaces the old one together with its key.
            let mut renamed = Address::parse(address).unwrap_or_default();
            renamed.resource = Instance::named(name);
            owned(&["state", "mv", "-no-color", address, &renamed.to_string()])
        }
        // `Unprotect` never gets here: a suite that asks Terraform for it is refused when it is read.
        StateEdit::Delete | StateEdit::Unprotect => owned(&["state", "rm", "-no-color", address]),
    }
}

/// Joins a flag's name, which ends in `=`, to a value that need not be UTF-8.
fn flag(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut flag = OsString::from(name);
    flag.push(value);
    flag
}

fn owned(words: &[&str]) -> Vec<OsString> {
    words.iter().map(OsString::from).collect()
}
