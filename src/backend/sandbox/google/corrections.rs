//! The facts about Google Cloud that its discovery documents leave out, from `corrections.yaml`.

use std::sync::LazyLock;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::backend::json::members;
use crate::backend::sandbox::modelled::Store;
use crate::support::yaml;

/// The account that a provider is told it has signed in as.
pub(super) const CALLER: &str = "stackquake@example.com";
const PROJECTS: &str = "cloudresourcemanager";

static ROWS: LazyLock<Value> = LazyLock::new(|| {
    let file = yaml::parse("corrections.yaml", include_str!("corrections.yaml"));
    file.expect("valid YAML").json()
});

/// The values of a section's rows whose globs match a service's resource name.
fn rows(section: &str, service: &str, name: &str) -> impl Iterator<Item = &'static Value> {
    let wanted = format!("{service}/{name}");
    let depth = wanted.matches('/').count();
    let is_match = move |glob: &str| {
        glob.matches('/').count() == depth && WildMatch::new(glob).matches(&wanted)
    };
    members(&ROWS[section])
        .filter(move |(glob, _)| is_match(glob))
        .map(|(_, row)| row)
}

/// The members of an object that Google provides, though objects like it can also be created.
pub(super) fn given(service: &str, name: &str) -> Option<&'static Value> {
    rows("given", service, name).next()
}

/// The members that Google gives a new object, unless its create has them.
pub(super) fn defaults(service: &str, name: &str) -> impl Iterator<Item = &'static Value> {
    rows("defaults", service, name)
}

/// The template for the id of a new object of a collection, if that is not the id which its create asks for.
pub(super) fn id_in(service: &str, collection: &str) -> Option<&'static Value> {
    rows("ids", service, collection).next()
}

/// The number of the project with this id.
pub(super) fn number_of_project(store: &Store, id: &str) -> String {
    let name = format!("projects/{id}");
    let project = store
        .at(PROJECTS, &name)
        .or_else(|| given(PROJECTS, &name).cloned());
    let number = project
        .as_ref()
        .and_then(|project| project["projectNumber"].as_str());
    number.unwrap_or(id).into()
}

/// The id of the project that has this number.
pub(super) fn project_with_number(store: &Store, number: &str) -> Option<String> {
    let made: Vec<_> = store
        .paths_in(PROJECTS)
        .filter_map(|name| store.at(PROJECTS, name))
        .collect();
    let given = members(&ROWS["given"]).map(|(_, row)| row);
    let project = given
        .chain(&made)
        .find(|project| project["projectNumber"] == number)?;
    project["projectId"].as_str().map(str::to_owned)
}
