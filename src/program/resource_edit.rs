//! What a step's `edit` asks to change in one resource.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::support::one_line;

/// An edit names this in place of a resource to change the root module's block for the AWS provider.
pub const AWS_PROVIDER: &str = "provider.aws";

/// A resource with no cloud behind it, whose id is unknown until it is applied.
pub(super) const LATER_BLOCK: &str = "resource \"terraform_data\" \"later\" {}\n";
/// Put before an expression, this makes the expression's value unknown until the apply.
const LATER: &str = "terraform_data.later.id == \"\" ? null :";

/// The changes to one resource, which are made in the order of these fields.
///
/// A path names an argument and the blocks around it, with an index after each block's name:
/// `rule.0.expiration.0.days`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ResourceEdit {
    pub resource: String,
    /// Arguments, single blocks, or all the blocks of one name.
    pub remove: Vec<String>,
    /// Each path with an HCL expression. A missing block in the path is added if its index is the next unused one.
    pub set: IndexMap<String, String>,
    /// The arguments that keep their values, but do not have them until the apply.
    pub unknown: IndexMap<String, Unknown>,
    /// The resource's new type and name, to which a `moved` block leads.
    pub move_to: Option<String>,
    /// Top-level blocks for the resource's module. A block that the module already has is left as it is.
    pub add: String,
}

impl ResourceEdit {
    /// The paths that are removed, set or made unknown.
    pub fn paths(&self) -> Vec<&String> {
        self.remove
            .iter()
            .chain(self.set.keys())
            .chain(self.unknown.keys())
            .collect()
    }

    /// Each change in words, with its value, as in `aws_iam_user.app.path = "/staff/"`.
    pub fn in_words(&self) -> Vec<String> {
        let resource = &self.resource;
        let mut changes = Vec::new();
        for path in &self.remove {
            changes.push(format!("{resource}.{path} removed"));
        }
        for (path, expression) in &self.set {
            changes.push(format!("{resource}.{path} = {}", expression.trim()));
        }
        for (path, extent) in &self.unknown {
            let part = match extent {
                Unknown::Whole => "",
                Unknown::ListItems => "the items of ",
                Unknown::MapValues => "the values of ",
            };
            changes.push(format!("{part}{resource}.{path} unknown until apply"));
        }
        if let Some(address) = &self.move_to {
            changes.push(format!("{resource} moved to {address}"));
        }
        if !self.add.is_empty() {
            changes.push(format!("this added: {}", one_line(&self.add)));
        }
        changes
    }
}

/// How much of an argument is unknown until the apply.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Unknown {
    Whole,
    ListItems,
    MapValues,
}

impl Unknown {
    /// An expression with the same value as `known`, of which this much is unknown until the apply.
    pub(super) fn hiding(self, known: &str) -> String {
        // The line break lets `known` be a heredoc, or end in a comment.
        let known = format!("({}\n)", known.trim());
        match self {
            Self::Whole => format!("{LATER} {known}"),
            Self::ListItems => format!("[for item in {known} : {LATER} item]"),
            Self::MapValues => format!("{{ for key, item in {known} : key => {LATER} item }}"),
        }
    }
}
