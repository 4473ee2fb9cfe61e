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
const PROGRAM_ERRORS: [&str; 8] = [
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

/// What an inconsistent result says of its first attribute, as in ".tags: was cty.MapValEmpty(cty.String), but now null".
static NULLED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"new value: \S*?\.(\w+): was cty\..*?, but now null"));

/// An error that is never a refusal of what the user asked for. The words are part of signatures.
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
static OPERATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r": (\w+),").expect("a valid pattern"));

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diagnostic {
    pub address: Option<String>,
    pub message: String,
    #[serde(skip)]
    pub facts: ErrorFacts,
}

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
    /// Version 1 of AWS's SDK reports a cancelled call without naming it.
    pub cancelled_unnamed: bool,
    pub breach: Option<Breach>,
    /// The attribute that the program gave a value, and that the provider returned as null.
    pub nulled: Option<String>,
    /// That value was an empty text or collection.
    pub was_empty: bool,
}

impl Diagnostic {
    pub fn classify(address: Option<String>, message: String) -> Self {
        let words = message.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
        let cancelled = OPERATION
            .captures_iter(&message)
            .filter(|_| message.contains("context canceled"));
        let facts = ErrorFacts {
            is_invalid_program: PROGRAM_ERRORS.iter().any(|error| message.contains(error)),
            is_missing_object: message.contains("does not exist"),
            is_waiter_timeout: ["timeout while waiting", "exceeded max wait time"]
                .iter()
                .any(|it| message.contains(it)),
            operations: words
                .filter(|word| word.starts_with(char::is_uppercase))
                .map(Into::into)
                .collect(),
            cancelled: cancelled.map(|found| found[1].to_owned()).collect(),
            cancelled_unnamed: message.contains("RequestCanceled"),
            breach: BREACHES
                .iter()
                .find(|(words, _)| message.contains(words))
                .map(|(_, breach)| *breach),
            was_empty: NULLED.find(&message).is_some_and(|it| {
                it.as_str().contains("Empty(") || it.as_str().contains(r#"Val("")"#)
            }),
            nulled: NULLED.captures(&message).map(|found| found[1].to_owned()),
        };
        Self {
            address,
            message,
            facts,
        }
    }
}

/// Where a Go program panicked. Two panics at one site are one bug.
#[derive(Clone, Debug, PartialEq)]
pub struct PanicSite {
    /// False for a provider's panic.
    pub is_in_engine: bool,
    message: String,
    /// The first frame outside Go's runtime, since every nil dereference has the same message.
    frame: Option<String>,
    /// The function of that frame, without its module's path, so that it is the same in every release.
    pub function: Option<String>,
    /// The provider was validating, planning or upgrading a state, which it does with no answer of the cloud in hand.
    pub is_in_planning: bool,
    /// The provider was inside a call of the cloud's SDK.
    pub is_in_sdk: bool,
    /// It took a null value for something else. An SDK's answers are typed, so only a program or a state has such values.
    pub is_on_null: bool,
}

impl PanicSite {
    pub fn classify(stack: &str) -> Self {
        let lines = stack.lines();
        let message = lines.clone().next().unwrap_or_default().to_owned();
        let found = lines
            .tuple_windows()
            .find(|(_, file)| file.contains(".go:") && !file.contains("runtime/"));
        let frame = found
            .and_then(|(_, file)| file.split_whitespace().next())
            .map(Into::into);
        let function =
            found.and_then(|(call, _)| Some(call.rsplit_once('(')?.0.rsplit('/').next()?.into()));
        let is_in_planning = [
            ".ValidateResource",
            ".PlanResourceChange(",
            ".UpgradeResource",
        ]
        .iter()
        .any(|method| stack.contains(method));
        let is_in_sdk = [").invokeOperation(", "(*Request).Send("]
            .iter()
            .any(|method| stack.contains(method));
        let is_on_null = ["interface {} is nil", "value is null", "value is unknown"]
            .iter()
            .any(|it| message.contains(it));
        Self {
            is_on_null,
            is_in_engine: stack.starts_with('!'),
            message,
            frame,
            function,
            is_in_planning,
            is_in_sdk,
        }
    }
}
