//! What a case has done to its server, so that the next case can be given the same one.
//!
//! The case owns an address that could not be read before one of its writes and could be read after it. The server
//! is used again only if every write was to or within such an address, and all of them are gone in the end.

use std::collections::HashSet;

use http::Method;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::link::Link;
use crate::api::rest::{escaped, given_names};

#[derive(Default)]
pub struct Footprint {
    owned: Vec<String>,
    /// The names of owned objects that may hold others at unrelated addresses, as a mount holds its settings.
    containers: HashSet<String>,
    /// The values in the paths of successful calls. One that is here before an object takes it names something else.
    used: HashSet<String>,
    has_stray_write: bool,
}

pub struct Write<'a> {
    pub path: &'a str,
    pub values: &'a [String],
    pub is_delete: bool,
    /// Whether the path could be read before.
    pub was_there: bool,
}

impl Footprint {
    pub async fn is_there(&self, link: &Link, path: &str) -> bool {
        self.owns(path)
            || link
                .ask(Method::GET, path)
                .await
                .is_ok_and(|it| it.status().is_success())
    }

    fn owns(&self, path: &str) -> bool {
        self.owned.iter().any(|own| own == path)
    }

    pub fn note_read(&mut self, values: &[String]) {
        self.used.extend(values.iter().cloned());
    }

    /// A write that the server did not refuse. It has no output if the server failed or did not answer.
    pub async fn note_write(&mut self, link: &Link, write: Write<'_>, output: Option<&Value>) {
        let made = if write.is_delete || self.owns(write.path) {
            None
        } else {
            self.made(link, &write, output).await
        };
        let is_within = |own: &String| {
            write
                .path
                .strip_prefix(own)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let is_own = self.owned.iter().any(is_within)
            || write.values.iter().any(|it| self.containers.contains(it));
        let changes_nothing = write.is_delete && !write.was_there && write.names_its_object();
        self.has_stray_write |= !(made.is_some() || is_own || changes_nothing);
        if made.as_deref() == Some(write.path) {
            self.containers.extend(
                write
                    .values
                    .last()
                    .filter(|name| !self.used.contains(*name))
                    .cloned(),
            );
        }
        self.owned.extend(made);
        self.note_read(write.values);
    }

    /// The address of the object that a write has made: its own path, or one below it that the answer names.
    async fn made(&self, link: &Link, write: &Write<'_>, output: Option<&Value>) -> Option<String> {
        if !write.was_there && self.is_there(link, write.path).await {
            return Some(write.path.into());
        }
        for (member, name) in output
            .filter(|_| !write.names_its_object())
            .into_iter()
            .flat_map(given_names)
        {
            let (above, name) = (write.path.trim_end_matches('/'), escaped(&name));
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
        let start = path.rmatch_indices('/').nth(1).map_or(0, |(at, _)| at);
        self.owned
            .iter()
            .filter(|own| own.contains(&format!("{}/", &path[start..])))
            .cloned()
            .collect()
    }

    /// The addresses to delete, the newest first. `None` means that deleting would not put the server back.
    pub fn to_remove(&self) -> Option<Vec<String>> {
        (!self.has_stray_write).then(|| self.owned.iter().rev().cloned().collect())
    }
}

impl Write<'_> {
    fn names_its_object(&self) -> bool {
        self.values.last().is_some_and(|name| {
            percent_decode_str(self.path)
                .decode_utf8_lossy()
                .ends_with(name)
        })
    }
}
