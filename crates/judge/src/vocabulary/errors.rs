//! What an error code means, going by the words in it.

use serde::{Deserialize, Serialize};

/// The parts of an error code that mean "not found". They are matched in any case of letters, since WAF writes
/// `Nonexistent` and SQS `NonExistent`.
const NOT_FOUND: [&str; 5] = [
    "notfound",
    "nosuch",
    "doesnotexist",
    "notexists",
    "nonexistent",
];
/// The parts of an error code that mean that a name is taken. Cloud Control answers `ConcurrentOperation` while another
/// request is creating an object of the same name.
const NAME_IN_USE: [&str; 6] = [
    "AlreadyExist",
    "AlreadyOwned",
    "ExistsException",
    "ExistsFault",
    "Duplicate",
    "ConcurrentOperation",
];
const DENIED: [&str; 5] = [
    "Denied",
    "Forbidden",
    "Unauthorized",
    "NotAuthorized",
    "AuthorizationError",
];
const THROTTLED: [&str; 4] = [
    "Throttl",
    "TooManyRequests",
    "RequestLimitExceeded",
    "SlowDown",
];
const NOTHING_TO_DO: [&str; 2] = ["NoUpdate", "Exists"];

/// What an error tells its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorClass {
    NotFound,
    NameInUse,
    /// The object is already as the write would make it.
    NothingToDo,
    Denied,
    Throttled,
    ServerError,
    Other,
}

impl ErrorClass {
    /// Classifies an error by its HTTP status and the words in its code. The first class that fits wins.
    pub fn of(status: u16, code: &str) -> Self {
        if status == 404 || not_found_word(code).is_some() {
            Self::NotFound
        } else if is_name_in_use(code) {
            Self::NameInUse
        } else if has_any(code, &NOTHING_TO_DO) {
            Self::NothingToDo
        } else if has_any(code, &THROTTLED) {
            Self::Throttled
        } else if has_any(code, &DENIED) {
            Self::Denied
        } else if status >= 500 {
            Self::ServerError
        } else {
            Self::Other
        }
    }
}

/// The part of an error's code which says that an object does not exist, as it is spelt there.
pub fn not_found_word(code: &str) -> Option<&str> {
    let lower = code.to_ascii_lowercase();
    for word in NOT_FOUND {
        if let Some(start) = lower.find(word) {
            return Some(&code[start..start + word.len()]);
        }
    }
    None
}

/// Whether an error's code, or a message that quotes the code, refuses a name that is in use.
pub fn is_name_in_use(text: &str) -> bool {
    has_any(text, &NAME_IN_USE)
}

fn has_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_is_told_by_its_code_or_its_status() {
        let errors = [
            (400, "WAFNonexistentItemException", ErrorClass::NotFound),
            (404, "404", ErrorClass::NotFound),
            (400, "ResourceNotExistsException", ErrorClass::NotFound),
            (409, "EntityAlreadyExists", ErrorClass::NameInUse),
            (503, "SlowDown", ErrorClass::Throttled),
            (403, "UnauthorizedOperation", ErrorClass::Denied),
            (500, "InternalFailure", ErrorClass::ServerError),
            (400, "ValidationException", ErrorClass::Other),
        ];
        for (status, code, class) in errors {
            assert_eq!(ErrorClass::of(status, code), class, "{code}");
        }
    }
}
