//! The engines, and the commands that they can be given.

use serde::{Deserialize, Serialize};

use super::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum EngineKind {
    Terraform,
    OpenTofu,
    Pulumi,
}

impl EngineKind {
    pub const NAMES: [(&str, Self); 3] = [
        ("terraform", Self::Terraform),
        ("opentofu", Self::OpenTofu),
        ("pulumi", Self::Pulumi),
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The oldest release that works. Before Terraform 1.1, a signal reaches only a wrapper process.
    pub fn oldest(self) -> Option<Version> {
        match self {
            Self::Terraform => Some(Version::new(1, 1, 0)),
            Self::OpenTofu => Some(Version::new(1, 6, 0)),
            Self::Pulumi => None,
        }
    }

    /// Whether this release is sure to mark in its state what a provider's schema calls sensitive.
    pub fn marks_secrets(self, version: Option<&Version>) -> bool {
        let first = match self {
            Self::Terraform => Version::new(1, 9, 0),
            Self::OpenTofu => Version::new(1, 11, 0),
            Self::Pulumi => return true,
        };
        version.is_some_and(|version| *version >= first)
    }

    /// Whether this release can lock a state with a file in its S3 bucket. An older one needs a DynamoDB table.
    pub fn locks_in_bucket(version: Option<&Version>) -> bool {
        version.is_none_or(|version| *version >= Version::new(1, 10, 0))
    }

    pub fn language(self) -> Language {
        match self {
            Self::Terraform | Self::OpenTofu => Language::Terraform,
            Self::Pulumi => Language::Pulumi,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Language {
    #[default]
    Terraform,
    Pulumi,
}

impl Language {
    pub const ALL: [Self; 2] = [Self::Terraform, Self::Pulumi];

    /// The engine that runs the language unless another is asked for. The engine's name is the language's key in a suite.
    pub fn engine(self) -> EngineKind {
        match self {
            Self::Terraform => EngineKind::Terraform,
            Self::Pulumi => EngineKind::Pulumi,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    #[default]
    Apply,
    Plan,
    Refresh,
    Destroy,
    Import,
    Cloud,
    Assert,
    Recover,
    Wait,
    Parallel,
    Sweep,
    /// The harness reads the cloud, to compare an update with a fresh apply.
    Compare,
    /// An edit of the state.
    State,
}

/// A command for an engine, with its arguments.
#[derive(Clone, Debug)]
pub enum Verb {
    Apply {
        plan: Option<String>,
    },
    Plan {
        save: Option<String>,
    },
    Refresh,
    Destroy,
    /// With `afresh`, the address is first dropped from state.
    Import {
        address: String,
        id: String,
        /// The object's identity. If the identity is not null, the import goes by it, and `id` is empty.
        identity: serde_json::Value,
        afresh: bool,
        /// With this, the imported resource is only compared with the one in state, which stays as it is. An attribute
        /// is not compared if its flat key starts with one of these texts.
        verify: Option<Vec<String>>,
    },
    /// The provider deletes the resource's object, and the state stays as it is.
    Disappear {
        address: String,
    },
    EditState {
        address: String,
        edit: StateEdit,
    },
}

/// A change to one resource's entry in the state, which reaches no cloud.
#[derive(Clone, Debug, PartialEq)]
pub enum StateEdit {
    Delete,
    /// The resource gets this name.
    Rename(String),
    Unprotect,
}

/// The options that change which resources a command works on. By default it works on all that need a change.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    pub targets: Vec<String>,
    /// The resources to replace, whether or not they have changed.
    pub replaced: Vec<String>,
    /// What depends on a target is a target too.
    pub has_dependents: bool,
    /// A failure stops only what depends on the resource that failed.
    pub continues_on_error: bool,
}

impl Default for Verb {
    fn default() -> Self {
        Self::Apply { plan: None }
    }
}

impl Verb {
    pub fn action(&self) -> Action {
        match self {
            Self::Apply { .. } => Action::Apply,
            Self::Plan { .. } => Action::Plan,
            Self::Refresh => Action::Refresh,
            Self::Destroy => Action::Destroy,
            Self::Import { .. } => Action::Import,
            Self::Disappear { .. } => Action::Cloud,
            Self::EditState { .. } => Action::State,
        }
    }
}

/// Pulumi's ways to deal with a create that it began and never saw end.
#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    Keep,
    /// A refresh drops the pending create, whether or not the object exists.
    Clear,
    /// The state is exported and imported again, which drops the pending create with no call to the cloud.
    Edit,
    /// A refresh is told the ids that these addresses got.
    Import(Vec<(String, String)>),
}
