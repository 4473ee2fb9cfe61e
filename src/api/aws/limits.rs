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
            return Some(of(typed));
        }
        // Shapes can be recursive, so each is searched only once.
        if seen.insert(&typed.member.shape) {
            queue.extend(typed.fields());
        }
    }
    None
}

/// The limits of the member at a path of names, which goes through lists and has the keys of maps. `None` if there is
/// no such member, or if it is a time or a blob.
pub fn at(message: Typed<'_>, path: &[&str]) -> Option<Limits> {
    let typed = member_at(message, path)?;
    if matches!(typed.kind(), Kind::Timestamp | Kind::Blob) {
        return None;
    }
    Some(of(typed))
}

/// The shape of the member at a path of names. For a list, this is the shape of its items.
pub(super) fn member_at<'a>(message: Typed<'a>, path: &[&str]) -> Option<Typed<'a>> {
    let mut typed = message;
    for name in path {
        typed = match typed.kind() {
            Kind::Map => typed.item(),
            // A document may hold anything.
            Kind::Structure if typed.shape.document => return Some(typed),
            _ => typed.field(name)?,
        };
        while typed.kind() == Kind::List {
            typed = typed.item();
        }
    }
    Some(typed)
}

fn of(typed: Typed<'_>) -> Limits {
    let shape = typed.shape;
    Limits {
        choices: shape.choices.clone(),
        least: shape.min,
        most: shape.max,
        pattern: shape.whole_pattern().cloned(),
    }
}
