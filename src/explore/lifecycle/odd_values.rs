//! The values of the `value` trials: empty ones, null ones, and those that are unknown until apply.
//!
//! An argument's *shape* is its scalar type and its *holder*, which says whether it has one value, a list or a map.
//! `current` is the value that the program has, and `usual` is that value, or else one that the program could have.

use serde_json::{Value, json};

use super::config::Group;
use super::samples::{Holder, Scalar, Shape, items};
use crate::plugin::tfplugin::Attribute;

/// Lists the empty and null values to try for an argument.
pub(super) fn empty_and_null(
    shape: Shape,
    attribute: &Attribute,
    current: &Value,
    usual: &Value,
) -> Vec<(Group, Value)> {
    let empty = match (shape.holder, shape.scalar) {
        (Holder::One, Scalar::Text) => json!(""),
        (Holder::One, Scalar::Number) => json!(0),
        (Holder::One, Scalar::Flag) => json!(false),
        _ => shape.holding(&[]),
    };
    let mut values = Vec::new();
    if attribute.optional && *current != empty {
        values.push((Group::Empty, empty));
    }
    if shape.holder != Holder::One {
        values.push((
            Group::NullElement,
            with_odd_element(shape, current, usual, Value::Null),
        ));
        if shape.scalar == Scalar::Text {
            values.push((
                Group::EmptyElement,
                with_odd_element(shape, current, usual, json!("")),
            ));
        }
    }
    values
}

/// The groups in which an argument's usual value is made unknown. `is_programs_own` says whether the program has it.
pub(super) fn unknown_groups(usual: &Value, is_programs_own: bool) -> Vec<Group> {
    if usual.is_null() {
        return Vec::new();
    }
    let is_collection = usual.is_array() || usual.is_object();
    let mut groups = match (is_programs_own, is_collection) {
        (true, _) => vec![Group::Unknown, Group::UnknownAlone],
        (false, true) => vec![Group::Unknown],
        (false, false) => vec![Group::UnknownAdded],
    };
    if is_collection && !items(usual).is_empty() {
        groups.push(Group::UnknownElement);
    }
    groups
}

/// Returns a list or a map that has the `odd` element.
///
/// A list keeps all of the program's own elements and gets no made-up one, so that it is valid once the odd element is
/// dropped. In a map the odd element stands beside a usual one, as it does where one variable of several is not set.
fn with_odd_element(shape: Shape, current: &Value, usual: &Value, odd: Value) -> Value {
    let mut elements = match shape.holder {
        Holder::Map => items(usual).into_iter().take(1).collect(),
        _ => items(current),
    };
    elements.push(&odd);
    shape.holding(&elements)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_element_joins_all_of_a_lists_own_elements_and_no_made_up_one() {
        let list = Shape {
            holder: Holder::List,
            scalar: Scalar::Text,
        };
        let own = json!(["a", "b"]);
        assert_eq!(
            with_odd_element(list, &own, &own, json!("")),
            json!(["a", "b", ""])
        );
        assert_eq!(
            with_odd_element(list, &Value::Null, &json!(["made-up"]), json!("")),
            json!([""])
        );
    }
}
