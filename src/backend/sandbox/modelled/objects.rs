//! The store's list of objects, with an index by which a call finds its own without looking at all the others.
//!
//! A *handle* is an id, an ARN or a name. The index only narrows a search: it may offer an object that has since lost a
//! text, but never leaves out one that has the text.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Deref, Index, IndexMut};

use parking_lot::{Mutex, MutexGuard};

use super::object::{Object, last_part};
use crate::support::leaves;

/// A longer text is a document, which names no object.
const LONGEST_HANDLE: usize = 2048;

#[derive(Default)]
pub(super) struct Objects {
    /// The oldest object is first.
    all: Vec<Object>,
    lookup: Mutex<Lookup>,
}

#[derive(Default)]
struct Lookup {
    by_handle: Table,
    /// This has each object under its handles and under every text of its members.
    by_text: Table,
    /// The objects that have been added or changed since they were last entered.
    stale: BTreeSet<usize>,
}

/// The indexes of the objects that have each text. An ARN or a URL is entered under its last part too.
#[derive(Default)]
struct Table(HashMap<String, BTreeSet<usize>>);

impl Table {
    fn enter(&mut self, text: &str, index: usize) {
        for spelling in spellings(text) {
            self.0.entry(spelling.into()).or_default().insert(index);
        }
    }

    fn find(&self, text: &str) -> impl Iterator<Item = usize> {
        let found = spellings(text).filter_map(|spelling| self.0.get(spelling));
        found.flatten().copied()
    }
}

fn spellings(text: &str) -> impl Iterator<Item = &str> {
    let whole = [text]
        .into_iter()
        .filter(|text| text.len() <= LONGEST_HANDLE);
    whole.chain(last_part(text))
}

impl Objects {
    pub fn push(&mut self, object: Object) {
        self.lookup.get_mut().stale.insert(self.all.len());
        self.all.push(object);
    }

    /// The objects that may have this value as a handle, or as a URL of their own.
    pub fn maybe_named(&self, value: &str) -> BTreeSet<usize> {
        self.current_lookup().by_handle.find(value).collect()
    }

    /// The objects that may have this value among their texts, or another handle of the object that the value names.
    pub fn maybe_mentioning(&self, value: &str) -> BTreeSet<usize> {
        let lookup = self.current_lookup();
        let mut found: BTreeSet<_> = lookup.by_text.find(value).collect();
        for named in lookup.by_handle.find(value) {
            for handle in self.all[named].handles() {
                found.extend(lookup.by_text.find(handle));
            }
        }
        found
    }

    fn current_lookup(&self) -> MutexGuard<'_, Lookup> {
        let mut lookup = self.lookup.lock();
        for index in std::mem::take(&mut lookup.stale) {
            let object = &self.all[index];
            for handle in object.handles() {
                lookup.by_handle.enter(handle, index);
                lookup.by_text.enter(handle, index);
            }
            for (name, value) in &object.members {
                for text in leaves(value) {
                    lookup.by_text.enter(text, index);
                    if name.ends_with("url") {
                        lookup.by_handle.enter(text, index);
                    }
                }
            }
        }
        lookup
    }
}

impl Deref for Objects {
    type Target = [Object];

    fn deref(&self) -> &[Object] {
        &self.all
    }
}

impl Index<usize> for Objects {
    type Output = Object;

    fn index(&self, index: usize) -> &Object {
        &self.all[index]
    }
}

impl IndexMut<usize> for Objects {
    fn index_mut(&mut self, index: usize) -> &mut Object {
        self.lookup.get_mut().stale.insert(index);
        &mut self.all[index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(name: &str) -> Object {
        Object {
            id: format!("id-{name}"),
            arn: format!("arn:aws:service:::thing/{name}"),
            name: Some(name.into()),
            ..Object::default()
        }
    }

    fn three() -> Objects {
        let mut objects = Objects::default();
        for name in ["parent", "child", "stranger"] {
            objects.push(named(name));
        }
        objects
    }

    #[test]
    fn an_arn_that_a_provider_built_finds_the_object_by_its_last_part() {
        assert_eq!(three().maybe_named("arn:aws:other:::x/child"), [1].into());
    }

    #[test]
    fn a_member_that_is_set_later_is_found_by_any_handle_of_what_it_names() {
        let mut objects = three();
        assert_eq!(objects.maybe_mentioning("parent"), [0].into());
        objects[1]
            .members
            .insert("owner".into(), "id-parent".into());
        assert_eq!(objects.maybe_mentioning("parent"), [0, 1].into());
    }
}
