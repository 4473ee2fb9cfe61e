//! What a program's own `provider` block says, from which `init` drafts a target.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::files::{Program, shown};
use super::hcl::{self, Declaration};
use super::terraform::is_source;
use crate::model::ProviderAddress;
use crate::support::{pattern, plain_text};

/// A variable that is a whole expression, or that is put into a text.
static VARIABLE_USE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^var\.([\w-]+)$|\$\{\s*var\.([\w-]+)\s*\}"));

/// The settings in a provider's block.
pub struct ProviderSettings {
    /// An expression is given as its text.
    pub written: Map<String, Value>,
    /// The same, with each variable that has a value filled in.
    pub filled: Map<String, Value>,
}

impl Program {
    /// The sources of the root module, each with its path.
    pub(super) fn root_sources(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.files.iter().filter_map(|(path, text)| {
            let name = path.file_name()?.to_string_lossy();
            let is_of_root = path.parent() == Some(&self.root) && is_source(&name);
            let text = text.as_deref()?;
            is_of_root.then_some((path.as_path(), text))
        })
    }

    /// The settings in the root module's default block for a provider. `given` holds the user's values for variables.
    pub fn provider_settings(
        &self,
        provider: &ProviderAddress,
        given: &Map<String, Value>,
    ) -> ProviderSettings {
        let mut values = Map::new();
        let mut settings = Map::new();
        for (path, text) in self.root_sources() {
            let file = hcl::read(&shown(path), text, &|_, _| false);
            for Declaration { kind, labels, body } in
                file.into_iter().flat_map(|file| file.declarations)
            {
                let name = labels.concat();
                let is_it = name == provider.name
                    || self.local_names.contains(&(name.clone(), provider.clone()));
                if kind == "provider" && is_it && !body.contains_key("alias") {
                    settings = body;
                } else if kind == "variable" {
                    values.extend(body.get("default").map(|default| (name, default.clone())));
                }
            }
        }
        values.extend(self.loaded_values.clone());
        values.extend(given.clone());
        let mut filled = settings.clone();
        for value in filled.values_mut() {
            fill_variables(value, &values);
        }
        ProviderSettings {
            written: settings,
            filled,
        }
    }
}

fn fill_variables(value: &mut Value, values: &Map<String, Value>) {
    match value {
        Value::Object(members) => members
            .values_mut()
            .for_each(|member| fill_variables(member, values)),
        Value::String(text) => {
            // Only the text of a template still has its quotes.
            let bare = if text.contains("${") {
                text.trim_matches('"')
            } else {
                text.as_str()
            };
            let filled = VARIABLE_USE.replace_all(bare, |found: &Captures<'_>| {
                let name = found
                    .get(1)
                    .or(found.get(2))
                    .map_or("", |name| name.as_str());
                values
                    .get(name)
                    .map_or_else(|| format!("${{var.{name}}}"), plain_text)
            });
            *text = filled.into_owned();
        }
        _ => {}
    }
}
