//! What a model allows for a parameter: its choices, its range and its pattern.

use std::collections::{HashSet, VecDeque};

use super::model::{Kind, Typed};
use crate::api::operation::Limits;
use crate::vocabulary::stem;

/// The limits of the least deeply nested member whose name has the same stem as `name`. For a list, these are the
/// limits of its items. `None` if the input has no such member.
pub fn find(input: Typed<'_>, name: &str) -> Option<Limits> {
    // A stem is in lower case and in the singular, so that an argument's name can match a member's.
    let wanted = stem(name);
    let mut seen = HashSet::new();
    let mut queue = VecDeque::from_iter(input.fields());
    while let Some((name, field)) = queue.pop_front() {
        let typed = if field.kind() == Kind::List {
            field.item()
        } else {
            field
        };
        if typed.kind() != Kind::Structure && stem(name) == wanted {
            let shape = typed.shape;
            let pattern = shape.whole_pattern().cloned();
            return Some(Limits {
                choices: shape.choices.clone(),
                least: shape.min,
                most: shape.max,
                pattern,
            });
        }
        // Shapes can be recursive, so each is searched only once.
        if seen.insert(&typed.member.shape) {
            queue.extend(typed.fields());
        }
    }
    None
}
