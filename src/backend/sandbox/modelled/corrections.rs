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
    MadeUp,
    Names,
    ComesWith,
}

/// The rows of one section, by service. Each has a glob for the names that it applies to.
type Rows = HashMap<String, Vec<(WildMatch, Value)>>;

/// The rows of the whole file, by section.
pub(super) static ROWS: LazyLock<HashMap<Section, Rows>> = LazyLock::new(|| {
    let file = yaml::parse("corrections.yaml", include_str!("corrections.yaml"))
        .expect("a valid file")
        .json();
    let mut sections = HashMap::new();
    for (name, section) in members(&file) {
        sections.insert(name.parse().expect("a known section"), rows_of(section));
    }
    sections
});

/// Groups the rows of one section by service. Each key in the file has the form `service:glob`.
fn rows_of(section: &Value) -> Rows {
    let mut rows = Rows::new();
    for (key, value) in members(section) {
        let (service, glob) = key
            .split_once(':')
            .expect("a key that starts with a service");
        let row = (WildMatch::new_case_insensitive(glob), value.clone());
        rows.entry(service.into()).or_default().push(row);
    }
    rows
}

/// The first row of a section whose key, which may hold globs, matches `service:name`.
pub(super) fn find(section: Section, service: &str, name: &str) -> Option<&'static Value> {
    find_in(section, service, || name.to_owned())
}

/// Finds a row as `find` does, but builds the name only if the section has rows for the service.
pub(super) fn find_in(
    section: Section,
    service: &str,
    name: impl FnOnce() -> String,
) -> Option<&'static Value> {
    let rows = ROWS.get(&section)?.get(service)?;
    let name = name();
    rows.iter()
        .find(|(glob, _)| glob.matches(&name))
        .map(|(_, value)| value)
}
