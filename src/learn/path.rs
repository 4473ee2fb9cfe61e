//! The paths to the values inside a JSON value, and how JMESPath writes them.

use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
pub enum Segment<'a> {
    Member(&'a str),
    Item(usize),
}

pub type Path<'a> = Vec<Segment<'a>>;

/// A value with the path that leads to it.
pub type Node<'a> = (Path<'a>, &'a Value);

/// Every value inside `value`, with its path. The shortest paths come first.
pub fn nodes(value: &Value) -> Vec<Node<'_>> {
    let mut all = vec![(Path::new(), value)];
    let mut next = 0;
    while let Some((path, parent)) = all.get(next).cloned() {
        for (segment, child) in children(parent) {
            let mut longer = path.clone();
            longer.push(segment);
            all.push((longer, child));
        }
        next += 1;
    }
    // Leave out the first node, which is `value` itself.
    all.split_off(1)
}

fn children(value: &Value) -> Vec<(Segment<'_>, &Value)> {
    match value {
        Value::Object(members) => members
            .iter()
            .map(|(name, member)| (Segment::Member(name), member))
            .collect(),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .map(|(index, item)| (Segment::Item(index), item))
            .collect(),
        _ => Vec::new(),
    }
}

/// The values inside `value` that are in no list, and at most `depth` members deep.
pub fn shallow_nodes(value: &Value, depth: usize) -> Vec<Node<'_>> {
    let mut all = nodes(value);
    all.retain(|(path, _)| path.len() <= depth && !is_in_list(path));
    all
}

/// The name of the last member on a path.
pub fn last_name<'a>(path: &[Segment<'a>]) -> &'a str {
    for segment in path.iter().rev() {
        if let Segment::Member(name) = segment {
            return name;
        }
    }
    ""
}

/// The start of a path, up to and including its last item of a list. It is empty if the path enters no list.
pub fn innermost_item<'p, 'a>(path: &'p [Segment<'a>]) -> &'p [Segment<'a>] {
    let is_item = |segment: &Segment<'_>| matches!(segment, Segment::Item(_));
    match path.iter().rposition(is_item) {
        Some(index) => &path[..=index],
        None => &[],
    }
}

pub fn is_in_list(path: &[Segment<'_>]) -> bool {
    !innermost_item(path).is_empty()
}

/// The path of the structure that describes an object, given the path of the object's key in a response.
/// That structure is the list item that the key is in, or else the key's parent.
pub fn object_around<'p, 'a>(key: &'p [Segment<'a>]) -> &'p [Segment<'a>] {
    if is_in_list(key) {
        innermost_item(key)
    } else {
        &key[..key.len() - 1]
    }
}

/// The expression for the one value at a path, such as `Users[0].Name`.
pub fn exact(path: &[Segment<'_>]) -> String {
    expression(path, |index| format!("[{index}]"))
}

/// The expression for the values at a path in every item of each list, such as `Users[].Name`.
pub fn flattened(path: &[Segment<'_>]) -> String {
    expression(path, |_| "[]".into())
}

/// Writes a path in JMESPath. `write_item` writes each step into a list, and the empty path is `@`.
fn expression(path: &[Segment<'_>], write_item: fn(usize) -> String) -> String {
    if path.is_empty() {
        return "@".into();
    }
    let mut text = String::new();
    for segment in path {
        text += &match *segment {
            Segment::Item(index) => write_item(index),
            Segment::Member(name) if is_identifier(name) => format!(".{name}"),
            Segment::Member(name) => format!(".{}", Value::from(name)),
        };
    }
    text.trim_start_matches('.').into()
}

/// Whether JMESPath takes a member's name without quotes.
fn is_identifier(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
