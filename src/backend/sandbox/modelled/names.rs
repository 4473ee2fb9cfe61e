//! Compares the names of members and of kinds of object, which every API spells in several ways.
//!
//! The functions here take names as `stem` gives them.
//!
//! A *stem* is a name in lower case and singular, and a *kind* is the stem of the noun for a type of object. A *handle*
//! is an object's id, ARN or name.

pub(super) use crate::vocabulary::stem;

/// Endings that say how a value is packed, and not what it is.
const PACKAGING: [&str; 18] = [
    "list",
    "descriptor",
    "record",
    "summary",
    "description",
    "detail",
    "info",
    "request",
    "response",
    "input",
    "output",
    "configuration",
    "config",
    "specification",
    "setting",
    "option",
    "definition",
    "set",
];

const SHORTEST_END: usize = 7;

/// The ways in which a call can name an object. A "handle" is an object's id, ARN or name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Handle {
    Id,
    Arn,
    Name,
    /// Any of the three.
    Identifier,
}

const HANDLES: [(&str, Handle); 9] = [
    ("nameorarn", Handle::Identifier),
    ("nameorid", Handle::Identifier),
    ("idorarn", Handle::Identifier),
    ("idorname", Handle::Identifier),
    ("identifier", Handle::Identifier),
    ("arn", Handle::Arn),
    ("uuid", Handle::Id),
    ("id", Handle::Id),
    ("name", Handle::Name),
];

pub(super) fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}

pub(super) fn contains_any(name: &str, words: &[&str]) -> bool {
    words.iter().any(|word| name.contains(word))
}

/// Splits a stem such as `queuearn` into a kind of object and a sort of handle. `None` if the stem names no handle.
pub(super) fn handle(member: &str) -> Option<(&str, Handle)> {
    let member = member.strip_suffix("list").unwrap_or(member);
    HANDLES
        .iter()
        .find_map(|(ending, handle)| Some((member.strip_suffix(ending)?, *handle)))
}

/// The name without the ending that makes it a handle, so that `queuearn` is `queue`.
pub(super) fn without_handle(member: &str) -> &str {
    handle(member).map_or(member, |(word, _)| word)
}

/// Whether a word stands for this kind of object, as `group` does for `subnetgroup`. The empty word, which is what
/// remains of a bare `Name` or `Id`, stands for every kind.
pub(super) fn means(word: &str, kind: &str) -> bool {
    word.is_empty()
        || (word.len() > 2 && kind.ends_with(word))
        || word == kind
        || stem(word) == kind
}

/// How a member names an object of this kind, if it does.
pub(super) fn own_handle(member: &str, kind: &str) -> Option<Handle> {
    if let Some((word, handle)) = handle(member)
        && (means(word, kind) || drops_middle_of(word, kind))
    {
        return Some(handle);
    }
    if member == kind {
        return Some(Handle::Identifier);
    }
    None
}

/// Whether a word is a kind without a word in its middle, as `transitgatewayattachment` is of
/// `transitgatewayvpcattachment`. Both ends must be long enough not to match by chance.
fn drops_middle_of(word: &str, kind: &str) -> bool {
    let mut splits = SHORTEST_END..=word.len().saturating_sub(SHORTEST_END);
    word.len() < kind.len()
        && splits.any(|index| {
            let parts = word.split_at_checked(index);
            parts.is_some_and(|(start, end)| kind.starts_with(start) && kind.ends_with(end))
        })
}

/// Strips the endings in `PACKAGING` from a name, so that `vpcconfig` and `vpcconfigresponse` both give `vpc`.
pub(super) fn core(member: &str) -> String {
    for ending in PACKAGING {
        if let Some(rest) = member.strip_suffix(ending)
            && rest.len() > 1
        {
            return core(&stem(rest));
        }
    }
    member.to_owned()
}

/// Ranks how well the name under which a value was sent matches the wanted member. 0 is an exact match, higher is
/// worse, and `None` is no match. Names that differ by the object's `kind` in front rank 1, and by a handle's ending
/// rank 2. Unless the member is a scalar, names that differ by a `PACKAGING` ending rank 2, and by both endings rank 3.
pub(super) fn likeness(sent: &str, wanted: &str, kind: &str, is_scalar: bool) -> Option<u8> {
    if sent == wanted {
        return Some(0);
    }
    if adds_kind(sent, wanted, kind) || adds_kind(wanted, sent, kind) {
        return Some(1);
    }
    if adds_handle(sent, wanted) || adds_handle(wanted, sent) {
        return Some(2);
    }
    if is_scalar {
        return None;
    }
    if core(sent) == core(wanted) {
        return Some(2);
    }
    let bare_name = core(without_handle(sent));
    if !bare_name.is_empty() && bare_name == core(without_handle(wanted)) {
        return Some(3);
    }
    None
}

/// Whether `long` is `short` with the kind before it, as `queuename` is for `name`.
fn adds_kind(long: &str, short: &str, kind: &str) -> bool {
    long.strip_suffix(short)
        .is_some_and(|word| means(word, kind))
}

/// Whether `long` is `short` with a handle after it, as `rolearn` is for `role`.
fn adds_handle(long: &str, short: &str) -> bool {
    handle(long).is_some_and(|(word, _)| word == short)
}
