//! Reads `corrections.yaml`, which says what the models leave out.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::backend::json::members;
use crate::support::yaml;

/// The sections of the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub(super) enum Section {
    NotEmulated,
    Meanings,
    NotFound,
    Arns,
    Values,
    Names,
    Answers,
}

type Rows = HashMap<String, Vec<(WildMatch, Value)>>;

/// By section and service.
pub(super) static ROWS: LazyLock<HashMap<Section, Rows>> = LazyLock::new(|| {
    let file = yaml::parse("corrections.yaml", include_str!("corrections.yaml"))
        .expect("a valid file")
        .json();
    let section = |(name, own): (&String, &Value)| {
        let mut rows = Rows::new();
        for (key, value) in members(own) {
            let (service, glob) = key
                .split_once(':')
                .expect("a key that starts with a service");
            rows.entry(service.into())
                .or_default()
                .push((WildMatch::new_case_insensitive(glob), value.clone()));
        }
        (name.parse().expect("a known section"), rows)
    };
    members(&file).map(section).collect()
});

/// The first row of a section whose key, which may hold globs, matches `service:name`.
pub(super) fn find(section: Section, service: &str, name: &str) -> Option<&'static Value> {
    find_in(section, service, || name.to_owned())
}

/// The same, for a name that is worth making only if the service has rows.
pub(super) fn find_in(
    section: Section,
    service: &str,
    name: impl FnOnce() -> String,
) -> Option<&'static Value> {
    let (rows, name) = (ROWS.get(&section)?.get(service)?, name());
    rows.iter()
        .find(|(glob, _)| glob.matches(&name))
        .map(|(_, value)| value)
}
