//! An engine's errors and panics, and the one place that reads their text.
//!
//! Only the text is stored, with secrets masked. The other fields are taken from it before masking, so they
//! stay in memory, and loading a history classifies the text again.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::support::pattern;

/// The engine's own complaints about a program, which involve no provider.
const PROGRAM_ERRORS: [&str; 11] = [
    "Invalid count argument",
    "Invalid for_each argument",
    "Invalid dynamic for_each value",
    "Unsupported argument",
    "Unsupported block type",
    "Missing required argument",
    "Reference to undeclared",
    "Invalid reference",
    "No value for required variable",
    "Instance cannot be destroyed",
    "marked for protection",
];

/// The words by which an engine, or a provider's framework, says that the provider has broken the plugin protocol.
const BREACHES: [(&str, Breach); 9] = [
    (
        "Provider produced inconsistent final plan",
        Breach::InconsistentPlan,
    ),
    ("Provider produced invalid plan", Breach::InvalidPlan),
    (
        "Provider produced inconsistent result",
        Breach::InconsistentResult,
    ),
    (
        "Provider returned invalid result object",
        Breach::InvalidResult,
    ),
    ("Provider produced invalid object", Breach::InvalidResult),
    ("Value Conversion Error", Breach::Conversion),
    ("Missing Resource Identity", Breach::Identity),
    ("Unexpected Identity Change", Breach::Identity),
    ("Provider produced different identity", Breach::Identity),
];

/// The words by which a provider says that it gave up waiting for an object.
const WAITER_TIMEOUTS: [&str; 2] = ["timeout while waiting", "exceeded max wait time"];

/// The methods in a provider's stack which show that it was validating, planning or upgrading a state.
const PLANNING_METHODS: [&str; 3] = [
    ".ValidateResource",
    ".PlanResourceChange(",
    ".UpgradeResource",
];

/// The methods through which AWS's SDKs for Go make a call.
const SDK_METHODS: [&str; 2] = [").invokeOperation(", "(*Request).Send("];

/// The words of a panic that a null, an unknown value, or a wrong assertion of a value's type caused.
const OWN_VALUE_PANICS: [&str; 3] = ["interface {} is ", "value is null", "value is unknown"];

/// What an inconsistent result says of its first attribute, as in ".tags: was cty.MapValEmpty(cty.String), but now null".
static NULLED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"new value: \S*?\.(\w+): was cty\..*?, but now null"));

/// The member that an SDK's own validation misses in a request, which the SDK then does not send.
static MISSING_IN_REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"missing required field, ([\w.\[\]]*\w)|input member (\w+) must not be empty")
});

/// A way in which a provider broke the plugin protocol. The names of the variants are part of signatures.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Breach {
    InconsistentPlan,
    InvalidPlan,
    InconsistentResult,
    InvalidResult,
    Conversion,
    Identity,
}

/// The operation in an SDK's error, as in "operation error IAM: CreateRole, context canceled".
static OPERATION: LazyLock<Regex> = LazyLock::new(|| pattern(r": (\w+),"));

/// One error that a command reported, with the resource that it names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnostic {
    pub address: Option<String>,
    pub message: String,
    #[serde(skip)]
    pub facts: ErrorFacts,
}

/// What the checks need to know of an error, as read from its text.
#[derive(Clone, Debug, Default)]
pub struct ErrorFacts {
    /// The engine refuses the program itself.
    pub is_invalid_program: bool,
    /// Something that the program refers to does not exist.
    pub is_missing_object: bool,
    /// The provider gave up waiting for an object to reach some state.
    pub is_waiter_timeout: bool,
    /// The words that could be the name of an API operation.
    pub operations: Vec<String>,
    /// The operations that the provider cancelled before their response came.
    pub cancelled: Vec<String>,
    /// Whether the error reports a cancelled call without naming it, as version 1 of AWS's SDK does.
    pub cancelled_unnamed: bool,
    pub breach: Option<Breach>,
    /// The attribute that the program gave a value, and that the provider returned as null.
    pub nulled: Option<String>,
    /// The value that the program gave the nulled attribute was an empty text or collection.
    pub was_empty: bool,
    /// A set in the plan has a null element, which the result lacks.
    pub lost_null_element: bool,
    /// The member for whose lack the provider's own SDK refused to send a request, as in `UpdateRoleInput.RoleName`.
    pub missing_in_request: Option<String>,
}

impl Diagnostic {
    /// Makes a diagnostic, with the facts that its message shows.
    pub fn classify(address: Option<String>, message: String) -> Self {
        let mut facts = ErrorFacts {
            is_invalid_program: contains_any(&message, &PROGRAM_ERRORS),
            is_missing_object: message.contains("does not exist"),
            is_waiter_timeout: contains_any(&message, &WAITER_TIMEOUTS),
            operations: capitalised_words(&message),
            cancelled: cancelled_operations(&message),
            cancelled_unnamed: message.contains("RequestCanceled"),
            breach: breach_in(&message),
            nulled: None,
            was_empty: false,
            lost_null_element: message.contains("planned set element cty.NullVal("),
            missing_in_request: missing_in_request(&message),
        };
        if let Some(found) = NULLED.captures(&message) {
            facts.nulled = Some(found[1].to_owned());
            facts.was_empty = contains_any(&found[0], &["Empty(", r#"Val("")"#]);
        }
        Self {
            address,
            message,
            facts,
        }
    }
}

fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The words of a message that start with a capital letter, any of which may name an API operation.
fn capitalised_words(message: &str) -> Vec<String> {
    let words = message.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
    words
        .filter(|word| word.starts_with(char::is_uppercase))
        .map(str::to_owned)
        .collect()
}

/// The operations that an SDK's error names, if the error says that a call was cancelled.
fn cancelled_operations(message: &str) -> Vec<String> {
    if !message.contains("context canceled") {
        return Vec::new();
    }
    OPERATION
        .captures_iter(message)
        .map(|found| found[1].to_owned())
        .collect()
}

/// The member that an SDK's error names as missing, without the indexes of lists.
fn missing_in_request(message: &str) -> Option<String> {
    let found = MISSING_IN_REQUEST.captures(message)?;
    let member = found.get(1).or(found.get(2))?.as_str();
    let names = member.split('.').filter_map(|part| part.split('[').next());
    Some(names.collect_vec().join("."))
}

fn breach_in(message: &str) -> Option<Breach> {
    let (_, breach) = BREACHES.iter().find(|(words, _)| message.contains(words))?;
    Some(*breach)
}

/// Where a Go program panicked. Two panics at one site are one bug.
#[derive(Clone, Debug, PartialEq)]
pub struct PanicSite {
    /// The engine panicked, and not a provider.
    pub is_in_engine: bool,
    message: String,
    /// The first frame outside Go's runtime, since every nil dereference has the same message.
    frame: Option<String>,
    /// The function of that frame, without its module's path, so that it is the same in every release.
    pub function: Option<String>,
    /// The provider was validating, planning or upgrading a state, which it does with no response of the cloud in hand.
    pub is_in_planning: bool,
    /// The provider was inside a call of the cloud's SDK.
    pub is_in_sdk: bool,
    /// The provider used a null, or a value of one type, as another type. An SDK's responses are typed, so only a program
    /// or a state has such values.
    pub is_on_own_value: bool,
}

impl PanicSite {
    /// Reads the site from a panic's message and stack trace.
    pub fn classify(stack: &str) -> Self {
        let message = stack.lines().next().unwrap_or_default();
        let mut site = Self {
            // An engine starts its own crash report with a line of exclamation marks.
            is_in_engine: stack.starts_with('!'),
            message: message.to_owned(),
            frame: None,
            function: None,
            is_in_planning: contains_any(stack, &PLANNING_METHODS),
            is_in_sdk: contains_any(stack, &SDK_METHODS),
            is_on_own_value: contains_any(message, &OWN_VALUE_PANICS),
        };
        // Go prints each frame as two lines: the call, and then its file.
        for (call, file) in stack.lines().tuple_windows() {
            if file.contains(".go:") && !file.contains("runtime/") {
                site.frame = file.split_whitespace().next().map(str::to_owned);
                site.function = function_of(call).map(str::to_owned);
                break;
            }
        }
        site
    }
}

/// The function in a frame's first line, without its arguments and its module's path.
fn function_of(call: &str) -> Option<&str> {
    let (path, _arguments) = call.rsplit_once('(')?;
    path.rsplit('/').next()
}
