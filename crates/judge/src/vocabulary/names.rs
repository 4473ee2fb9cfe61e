//! The names of members and of kinds of object, which every API spells in several ways.

use crate::support::squashed;

/// A plural with one of these endings loses `es`.
const PLURALS_IN_ES: [&str; 8] = [
    "sses", "xes", "tches", "nches", "shes", "aliases", "statuses", "buses",
];
/// A name with one of these endings is a singular, though it ends in `s`.
const SINGULARS_IN_S: [&str; 5] = ["ss", "status", "bus", "alias", "sis"];

/// The endings of the names under which APIs store a user's text without interpreting it.
const FREE_TEXTS: [&str; 8] = [
    "description",
    "comment",
    "displayname",
    "note",
    "tag",
    "label",
    "annotation",
    "sid",
];

const REQUEST_IDS: [&str; 3] = ["requestid", "traceid", "correlationid"];

/// A name in lower case and in the singular, so that `RolePolicies` and `role_policy` are both `rolepolicy`.
pub fn stem(name: &str) -> String {
    let mut name = squashed(name);
    if has_ending(&name, &["ies"]) {
        name.replace_range(name.len() - 3.., "y");
    } else if has_ending(&name, &PLURALS_IN_ES) {
        name.truncate(name.len() - 2);
    } else if name.ends_with('s') && !has_ending(&name, &SINGULARS_IN_S) {
        name.pop();
    }
    name
}

/// Whether an argument or a member of this name takes any text, as a description or a tag does.
pub fn is_free_text(name: &str) -> bool {
    has_ending(&stem(name), &FREE_TEXTS)
}

/// Whether a member of a response identifies the request, and so differs between two responses that say the same.
pub fn is_request_id(name: &str) -> bool {
    has_ending(&stem(name), &REQUEST_IDS)
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_and_its_plural_have_one_stem() {
        for (one, many) in [
            ("role_policy", "RolePolicies"),
            ("Address", "Addresses"),
            ("alias", "Aliases"),
            ("Index", "Indexes"),
            ("Status", "Statuses"),
            ("Key", "keys"),
        ] {
            assert_eq!(stem(one), stem(many));
        }
    }

    #[test]
    fn a_description_is_free_text_and_a_reference_is_not() {
        assert!(is_free_text("GroupDescription"));
        assert!(!is_free_text("kms_key_id"));
    }
}
