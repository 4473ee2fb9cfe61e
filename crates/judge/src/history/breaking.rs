//! A change of a provider's schema that breaks programs which an older build accepts.

use serde::{Deserialize, Serialize};

use crate::model::Site;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BreakingChange {
    /// The type as a program refers to it, such as `aws_eip`, `data.aws_ami` or `provider.aws`.
    pub subject: String,
    /// The names on the way to the argument or attribute, joined by dots. `None` if the whole type is gone.
    pub path: Option<String>,
    pub rule: SchemaRule,
    /// What has changed, in words that follow the name of the type or of the argument, as in "is now required".
    pub change: String,
    /// Where the provider's source declares the argument or the type, if a checkout is at hand.
    pub site: Option<Site>,
}

/// The ways in which a schema can break a program. Users store these names in baseline files, as parts of signatures.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum SchemaRule {
    TypeRemoved,
    Removed,
    Required,
    ReadOnly,
    MoreItems,
    FewerItems,
    Retyped,
    OtherSyntax,
}

impl BreakingChange {
    /// The type, followed by the path within it if there is one.
    pub fn name(&self) -> String {
        match &self.path {
            Some(path) => format!("{}.{path}", self.subject),
            None => self.subject.clone(),
        }
    }

    /// Says which programs the change breaks.
    pub fn broken_programs(&self) -> String {
        let path = self.path.as_deref().unwrap_or(&self.subject);
        let program = match self.rule {
            SchemaRule::TypeRemoved | SchemaRule::Removed => format!("uses {path}"),
            SchemaRule::Required => format!("leaves out {path}"),
            SchemaRule::ReadOnly => format!("sets {path}"),
            SchemaRule::MoreItems => format!("has too few {path} blocks"),
            SchemaRule::FewerItems => format!("has too many {path} blocks"),
            SchemaRule::Retyped => format!("relies on the old type of {path}"),
            SchemaRule::OtherSyntax => format!("writes {path} in the old syntax"),
        };
        format!("its schema refuses a program that {program}")
    }
}
