//! Compares the names of members and of kinds of object, which every API spells in several ways.
//!
//! The functions here take names as `stem` gives them.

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

/// The ways in which a call can name an object.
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

/// Splits `queuearn` into the kind of object that it names, and how it names it.
pub(super) fn handle(member: &str) -> Option<(&str, Handle)> {
    let member = member.strip_suffix("list").unwrap_or(member);
    HANDLES
        .iter()
        .find_map(|(ending, handle)| Some((member.strip_suffix(ending)?, *handle)))
}

/// Whether a word stands for this kind of object, as `group` does for `subnetgroup`.
pub(super) fn means(word: &str, kind: &str) -> bool {
    word.is_empty() || word.len() > 2 && kind.ends_with(word) || word == kind || stem(word) == kind
}

/// How a member names an object of this kind, if it does.
pub(super) fn own_handle(member: &str, kind: &str) -> Option<Handle> {
    let by_ending = handle(member).filter(|(word, _)| means(word, kind));
    by_ending
        .map(|(_, handle)| handle)
        .or((member == kind).then_some(Handle::Identifier))
}

/// The name without its packaging, so that `vpcconfig` and `vpcconfigresponse` are both `vpc`.
pub(super) fn core(member: &str) -> String {
    let shorter = PACKAGING
        .iter()
        .find_map(|ending| member.strip_suffix(ending).filter(|rest| rest.len() > 1));
    shorter.map_or_else(|| member.to_owned(), |rest| core(&stem(rest)))
}

/// How well the name under which a value was sent fits the member that is wanted. Lower is better.
pub(super) fn likeness(sent: &str, wanted: &str, kind: &str, is_scalar: bool) -> Option<u8> {
    let is_qualified = |long: &str, short: &str| {
        long.strip_suffix(short)
            .is_some_and(|word| means(word, kind))
    };
    let is_reference =
        |long: &str, short: &str| handle(long).is_some_and(|(word, _)| word == short);
    let unwrapped = |name: &str| core(handle(name).map_or(name, |(word, _)| word));
    match () {
        () if sent == wanted => Some(0),
        () if is_qualified(sent, wanted) || is_qualified(wanted, sent) => Some(1),
        () if is_reference(sent, wanted) || is_reference(wanted, sent) => Some(2),
        () if is_scalar => None,
        () if core(sent) == core(wanted) => Some(2),
        () => (!unwrapped(sent).is_empty() && unwrapped(sent) == unwrapped(wanted)).then_some(3),
    }
}
