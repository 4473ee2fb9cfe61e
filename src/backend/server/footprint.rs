//! What a case has done to its server, so that the next case can be given the same one.
//!
//! An address here is a URL path. The case owns an address that could not be read before one of its writes, and could
//! be read afterwards. The server is reused only if every write was to or under an owned address, and all of those
//! addresses are gone in the end.
//!
//! A *container* is an owned object whose name may appear in the paths of other objects. A *stray* write changed
//! something that the case does not own. A `Link` sends requests to the server.

use std::collections::HashSet;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::link::Link;
use crate::api::rest::{escaped, given_names};

#[derive(Default)]
pub struct Footprint {
    /// The addresses that the case owns, the oldest first.
    owned: Vec<String>,
    /// The names of owned objects that may hold others at unrelated addresses, as a mount holds its settings.
    containers: HashSet<String>,
    /// The parameter values in the paths of successful calls. A name that was used before its object was made also
    /// names something else, so it does not become a container.
    used: HashSet<String>,
    /// A write has changed something that the case does not own.
    has_stray_write: bool,
}

/// A write that the server did not refuse.
pub struct Write<'a> {
    pub path: &'a str,
    /// The values of the parameters in the path.
    pub values: &'a [String],
    pub is_delete: bool,
    /// Whether the path could be read before.
    pub was_there: bool,
}

impl Footprint {
    /// Whether an address is the case's own, or can be read.
    pub async fn is_there(&self, link: &Link, path: &str) -> bool {
        self.owns(path) || link.can_read(path).await
    }

    fn owns(&self, path: &str) -> bool {
        self.owned.iter().any(|own| own == path)
    }

    /// Notes the values in the path of a call that the server did not refuse.
    pub fn note_used(&mut self, values: &[String]) {
        self.used.extend(values.iter().cloned());
    }

    /// Records the address that a write created, or that the write changed something which the case does not own.
    /// `output` is `None` if the server failed or did not respond.
    pub async fn note_write(&mut self, link: &Link, write: Write<'_>, output: Option<&Value>) {
        if let Some(made) = self.made_by(link, &write, output).await {
            if made == write.path
                && let Some(name) = write.values.last()
                && !self.used.contains(name)
            {
                self.containers.insert(name.clone());
            }
            self.owned.push(made);
        } else if !self.is_within_own(&write) && !write.deletes_nothing() {
            self.has_stray_write = true;
        }
        self.note_used(write.values);
    }

    /// Whether a write is to an owned address, to one below it, or to one that names an owned container.
    fn is_within_own(&self, write: &Write<'_>) -> bool {
        for owned in &self.owned {
            if let Some(rest) = write.path.strip_prefix(owned)
                && (rest.is_empty() || rest.starts_with('/'))
            {
                return true;
            }
        }
        write
            .values
            .iter()
            .any(|value| self.containers.contains(value))
    }

    /// Finds the address of the object that a write made: the write's path, or a path below it with a name from the
    /// response. `None` if no new object is found.
    async fn made_by(
        &self,
        link: &Link,
        write: &Write<'_>,
        output: Option<&Value>,
    ) -> Option<String> {
        if write.is_delete || self.owns(write.path) {
            return None;
        }
        if !write.was_there && self.is_there(link, write.path).await {
            return Some(write.path.into());
        }
        // The path is that of one object and not of a collection, so no new object is looked for below it.
        if write.names_its_object() {
            return None;
        }
        let above = write.path.trim_end_matches('/');
        for (member, name) in given_names(output?) {
            let name = escaped(&name);
            for path in [
                format!("{above}/{name}"),
                format!("{above}/{member}/{name}"),
            ] {
                if self.is_there(link, &path).await {
                    return Some(path);
                }
            }
        }
        None
    }

    /// The owned addresses that lie within the object at this path, in any group of the API.
    pub fn within(&self, path: &str) -> Vec<String> {
        // The last two segments, such as `/namespaces/a`, name the object in every group.
        let start = path
            .rmatch_indices('/')
            .nth(1)
            .map_or(0, |(index, _)| index);
        let object = format!("{}/", &path[start..]);
        self.owned
            .iter()
            .filter(|owned| owned.contains(&object))
            .cloned()
            .collect()
    }

    /// The addresses to delete, the newest first. `None` if the case changed something that it does not own, so that
    /// deleting would not restore the server.
    pub fn to_remove(&self) -> Option<Vec<String>> {
        if self.has_stray_write {
            return None;
        }
        Some(self.owned.iter().rev().cloned().collect())
    }
}

impl Write<'_> {
    /// Whether the path ends in a parameter, and so is the address of one object and not of a collection.
    fn names_its_object(&self) -> bool {
        let path = percent_decode_str(self.path).decode_utf8_lossy();
        self.values.last().is_some_and(|name| path.ends_with(name))
    }

    /// Whether the write deletes an object that was not there.
    fn deletes_nothing(&self) -> bool {
        self.is_delete && !self.was_there && self.names_its_object()
    }
}
