//! Small questions about the shapes of an API's model.

use serde_json::{Value, json};

use crate::api::aws::{Kind, Typed};

pub(super) fn is_scalar(typed: Typed<'_>) -> bool {
    !matches!(typed.kind(), Kind::Structure | Kind::List | Kind::Map)
}

/// The shape of a list's items. Any other shape is returned as it is.
pub(super) fn item_or_self(typed: Typed<'_>) -> Typed<'_> {
    if typed.kind() == Kind::List {
        typed.item()
    } else {
        typed
    }
}

/// A value as the only item of a list, if the shape is a list. For any other shape it is returned as it is.
pub(super) fn wrap_if_list(typed: Typed<'_>, value: Value) -> Value {
    if typed.kind() == Kind::List {
        json!([value])
    } else {
        value
    }
}
