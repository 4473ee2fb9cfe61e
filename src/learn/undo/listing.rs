//! The reads that give an object's key when all that is known is the request of its create.
//!
//! Such a read is a `Listing`, and a `Mark` is a string of the create's request. A `KeyPart` is one value of the key,
//! with its `source` in the create's request or response. An *item* is the structure in the read's response that
//! describes one object. Expressions are JMESPath, in which `@` is the current value.

use itertools::Itertools;
use serde_json::{Value, json};

use super::kinds::root;
use super::params::is_from_request;
use crate::api::Call;
use crate::learn::entry;
use crate::learn::key::KeyPart;
use crate::learn::path::{exact, flattened, is_in_list, last_name, nodes, object_around};
use crate::support::{leaves, plain_text};

/// A value of the create's request that a listing may show.
pub(super) struct Mark {
    pub placeholder: String,
    /// The root of the name of the member that has the value.
    pub member: String,
    pub value: String,
    /// The value is the object's own name. A listing that is asked for a name may also give those that start with it.
    pub is_name: bool,
}

/// A read that needs only the create's request, and has the object's key in its response.
pub(super) struct Listing<'a> {
    pub call: &'a Call,
    /// The read's parameters, with the placeholders of marks in them.
    params: Value,
    /// The expression for all the items.
    base: String,
    /// The item that is the object.
    item: &'a Value,
    /// For each part of the key, its expression in an item.
    key: Vec<String>,
}

impl<'a> Listing<'a> {
    /// Makes a listing of a read and its output. Returns `None` if the read needs a value that the create's request
    /// lacks, or if the output lacks a part of the key. It also returns `None` if every part of the key comes from the
    /// request, since the object then needs no listing.
    pub fn of(
        call: &'a Call,
        output: &'a Value,
        parts: &[KeyPart],
        marks: &[Mark],
    ) -> Option<Self> {
        let params = with_placeholders(&call.params, marks)?;
        // A part that only the response gives shows which item of the output is the object.
        let issued = parts.iter().find(|part| !has_placeholder(part))?;
        let in_response = nodes(output);
        let (issued_path, _) = in_response
            .iter()
            .find(|(_, value)| expression_in_value("@", value, &issued.value).is_some())?;
        let item_path = object_around(issued_path);
        let item = in_response
            .iter()
            .find(|(path, _)| path == item_path)
            .map_or(output, |(_, item)| item);
        // Later filters need a list, so a single structure is wrapped in one.
        let base = if is_in_list(item_path) {
            flattened(item_path)
        } else {
            format!("[{}]", flattened(item_path))
        };
        let mut key = Vec::new();
        for part in parts {
            if has_placeholder(part) {
                key.push(format!("'{{{{ {} }}}}'", part.source));
            } else {
                key.push(expression_in_item(item, &part.value)?);
            }
        }
        Some(Self {
            call,
            params,
            base,
            item,
            key,
        })
    }

    /// Whether the response has a list of objects, rather than a single one.
    fn gives_list(&self) -> bool {
        self.base.ends_with("[]")
    }

    /// Whether the listing gives every object of its type, being asked for nothing in particular.
    pub fn gives_all(&self) -> bool {
        self.gives_list() && leaves(&self.params).is_empty()
    }

    /// How many values of the create's request are among the listing's parameters.
    pub fn asked_marks(&self) -> usize {
        self.params.to_string().matches("{{").count()
    }

    /// The JMESPath condition that selects the items which hold a mark's value. The condition is empty if the listing's
    /// parameters already select by that value, and `None` if the listing cannot select by it.
    pub fn condition(&self, mark: &Mark) -> Option<String> {
        let of_same_name = nodes(self.item)
            .into_iter()
            .find(|(path, value)| **value == mark.value && root(last_name(path)) == mark.member);
        let expression = match of_same_name {
            Some((path, _)) => Some(exact(&path)),
            None => expression_in_item(self.item, &mark.value),
        };
        if let Some(expression) = expression {
            return Some(format!("{expression} == '{}'", mark.placeholder));
        }
        let is_asked = self.params.to_string().contains(&mark.placeholder);
        let may_match_by_prefix = mark.is_name && self.gives_list();
        if is_asked && !may_match_by_prefix {
            return Some(String::new());
        }
        None
    }

    /// The entry's `found`, which picks the keys of the items that meet the conditions.
    pub fn found(&self, conditions: &[String]) -> Value {
        let conditions = conditions
            .iter()
            .filter(|condition| !condition.is_empty())
            .join(" && ");
        let filter = if conditions.is_empty() {
            "*".into()
        } else {
            format!("?{conditions}")
        };
        let mut found = entry::request(self.call, self.params.clone());
        found["at"] = format!("{} | [{filter}].[{}]", self.base, self.key.join(", ")).into();
        found
    }

    /// The `list` of the entry's `tagging`, which picks the one part of the key from every item.
    pub fn all_keys(&self) -> Value {
        let expression = format!("map(&{}, {} || `[]`)", self.key[0], self.base);
        json!({ "call": self.call.operation.call(), "at": expression })
    }
}

/// Whether a part of the key comes from the request and can be written as `{{ request.PATH }}` inside an expression. A
/// path with a quoted member cannot be.
fn has_placeholder(part: &KeyPart) -> bool {
    is_from_request(part) && !part.source.contains('"')
}

/// A read's parameters, with each one that is not a number replaced by the placeholder of a mark with its value. A mark
/// of the same name is preferred. `None` if some parameter has no such mark.
fn with_placeholders(params: &Value, marks: &[Mark]) -> Option<Value> {
    let mut params = params.clone();
    for (member, value) in params.as_object_mut()? {
        if value.is_number() {
            continue;
        }
        let mark = marks
            .iter()
            .filter(|mark| *value == mark.value)
            .min_by_key(|mark| mark.member != root(member))?;
        *value = mark.placeholder.as_str().into();
    }
    Some(params)
}

/// The expression for a text in an item. A whole value is preferred to a segment of one.
fn expression_in_item(item: &Value, text: &str) -> Option<String> {
    let mut expressions = Vec::from_iter(expression_in_value("@", item, text));
    for (path, value) in nodes(item) {
        expressions.extend(expression_in_value(&exact(&path), value, text));
    }
    expressions
        .into_iter()
        .min_by_key(|expression| expression.starts_with("split("))
}

/// The expression for a text in the value at `path`, which may be the text itself or an ARN with it as a segment.
fn expression_in_value(path: &str, value: &Value, text: &str) -> Option<String> {
    if plain_text(value) == text {
        return Some(path.into());
    }
    let whole = value.as_str()?;
    for separator in ['/', ':'] {
        if let Some(from_end) = whole.rsplit(separator).position(|segment| segment == text) {
            return Some(format!("split({path}, '{separator}')[-{}]", from_end + 1));
        }
    }
    // An ARN may end in a name and a revision.
    let last_segment = whole.rsplit('/').next()?;
    if last_segment.split(':').next() == Some(text) {
        return Some(format!("split(split({path}, '/')[-1], ':')[0]"));
    }
    None
}
