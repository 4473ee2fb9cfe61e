//! Reads what a test's step runs: its program, its variables, and the versions of its providers.

use std::collections::BTreeMap;

use serde_json::{Map, Value as Json, json};
use stackquake_judge::model::Version;
use stackquake_judge::support::template;

use super::Writer;
use super::fields::{Record, entries_of, term_of, text_of, unsuitable};
use crate::go::{Halt, Origin, Value};

/// The version of each provider, by its name.
pub(super) type Versions = BTreeMap<String, String>;

impl Writer<'_> {
    /// The keys `terraform`, `vars` and `providers` of a suite's step. The first program of a test becomes the case's
    /// own, and so do the providers that go with it.
    pub(super) fn program_keys(
        &mut self,
        step: &Record,
        test: &Record,
    ) -> Result<Map<String, Json>, Halt> {
        let mut keys = Map::new();
        if let Some(variables) = step.get("ConfigVariables") {
            let variables = variables_of(variables, &step.origin)?;
            keys.insert("vars".into(), template::literal(&variables));
        }
        let Some(program) = self.program_of(step)? else {
            return Ok(keys);
        };
        let mut providers = external_providers(test)?;
        providers.extend(external_providers(step)?);
        if self.case.program.is_null() {
            self.case.program = program;
            self.case.providers = providers.clone();
        } else {
            keys.insert("terraform".into(), program);
            let changes = changed_versions(&self.providers, &providers);
            if !changes.is_empty() {
                keys.insert("providers".into(), changes.into());
            }
        }
        self.providers = providers;
        Ok(keys)
    }

    /// The step's program, as a text or as `{ dir: FOLDER }`. `None` if the step keeps the earlier program.
    fn program_of(&self, step: &Record) -> Result<Option<Json>, Halt> {
        let origin = &step.origin;
        if let Some(text) = step.text("Config")? {
            let text = self.stand_ins.with_aliases(text);
            // A suite would take a text of one line with no block in it for a path.
            let ending = if text.contains('\n') { "" } else { "\n" };
            return Ok(Some(format!("{text}{ending}").into()));
        }
        if step.get("ConfigFile").is_some() {
            return Err(origin.gap("a step with `ConfigFile`").into());
        }
        let Some(directory) = step.get("ConfigDirectory") else {
            return Ok(None);
        };
        let term = term_of(directory, origin)?;
        let test = self.stand_ins.test_name();
        let folder = match (&*term.name, &term.arguments[..]) {
            ("config.StaticDirectory", [path]) => text_of(path, origin)?.to_owned(),
            ("config.TestNameDirectory", []) => format!("testdata/{test}"),
            ("config.TestStepDirectory", []) => format!("testdata/{test}/{}", self.number),
            _ => return Err(unsuitable(directory, "a folder", origin)),
        };
        Ok(Some(json!({ "dir": folder })))
    }
}

/// The providers to which a step's or a test's `ExternalProviders` gives one exact version. Any other provider gets the
/// version that it would have in a suite.
pub(super) fn external_providers(record: &Record) -> Result<Versions, Halt> {
    let mut versions = Versions::new();
    let Some(providers) = record.get("ExternalProviders") else {
        return Ok(versions);
    };
    for (name, provider) in entries_of(providers, &record.origin)? {
        let provider = Record::of(&provider, &record.origin)?;
        let constraint = provider.text("VersionConstraint")?.unwrap_or_default();
        if let Ok(version) = constraint.trim_start_matches(['=', ' ']).parse::<Version>() {
            versions.insert(name, version.to_string());
        }
    }
    Ok(versions)
}

/// The value of a step's `providers`. A provider that is no longer named goes back to the build under test.
fn changed_versions(old: &Versions, new: &Versions) -> Map<String, Json> {
    let mut changes = Map::new();
    for name in old.keys().chain(new.keys()) {
        if old.get(name) != new.get(name) {
            let version = new.get(name).map_or("candidate", String::as_str);
            changes.insert(name.clone(), version.into());
        }
    }
    changes
}

fn variables_of(map: &Value, origin: &Origin) -> Result<Json, Halt> {
    let entries = entries_of(map, origin)?.into_iter();
    entries
        .map(|(name, variable)| Ok((name, value_of(&variable, origin)?)))
        .collect()
}

/// The value that a call such as `config.StringVariable` describes.
fn value_of(variable: &Value, origin: &Origin) -> Result<Json, Halt> {
    if matches!(variable, Value::Nil) {
        return Ok(Json::Null);
    }
    let term = term_of(variable, origin)?;
    match (&*term.name, &term.arguments[..]) {
        ("config.ListVariable" | "config.SetVariable" | "config.TupleVariable", items) => {
            items.iter().map(|item| value_of(item, origin)).collect()
        }
        ("config.MapVariable" | "config.ObjectVariable", [map]) => variables_of(map, origin),
        (_, [value]) => value
            .scalar()
            .ok_or_else(|| unsuitable(value, "a scalar", origin)),
        _ => Err(unsuitable(variable, "a variable", origin)),
    }
}
