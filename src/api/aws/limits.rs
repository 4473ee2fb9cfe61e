//! What a model allows for a parameter: its choices, its range and its pattern.

use std::collections::{HashSet, VecDeque};

use regex::Regex;

use super::model::{Kind, Typed};
use crate::api::operation::Limits;
use crate::vocabulary::stem;

/// The limits of the nearest member with this name.
pub fn find(input: Typed<'_>, name: &str) -> Option<Limits> {
    let (wanted, mut seen) = (stem(name), HashSet::new());
    let mut queue = VecDeque::from_iter(input.fields());
    while let Some((name, field)) = queue.pop_front() {
        let typed = if field.kind() == Kind::List {
            field.item()
        } else {
            field
        };
        if typed.kind() != Kind::Structure && stem(name) == wanted {
            let shape = typed.shape;
            // Some patterns use what only Java's regular expressions have. They then rule nothing out.
            let pattern = shape
                .pattern
                .as_ref()
                .and_then(|pattern| Regex::new(&format!("^(?:{pattern})$")).ok());
            return Some(Limits {
                choices: shape.choices.clone(),
                least: shape.min,
                most: shape.max,
                pattern,
            });
        }
        if seen.insert(&typed.member.shape) {
            queue.extend(typed.fields());
        }
    }
    None
}
