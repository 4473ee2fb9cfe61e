//! What a report says went wrong, where no call need have failed.
//!
//! A *symptom* is a kind of bug that needs no fault. It is read from the engine's own messages, and from the *prose*,
//! which is every line that is neither a log's record nor inside a quoted block.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::regression::Mentions;
use crate::support::pattern;

/// No more prose than this is read, so that the lines between a long log's records cost no time.
const MOST_PROSE: usize = 256 << 10;
const MOST_TYPES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Symptom {
    Panic,
    Inconsistency,
    EndlessDiff,
    Regression,
}

static PANIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:crash(?:es|ed|ing)|panic(?:s|ked|king)|(?:panic|crash) (?:when|on|in|with|if|during|while|after)|(?:provider|plugin|terraform) (?:panic|crash)|nil pointer dereference|plugin did not respond)\b",
    )
});
static INCONSISTENCY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)inconsistent (?:result|final plan)|produced (?:an )?(?:invalid (?:plan|object)|(?:invalid|unexpected) new value)|invalid result object",
    )
});
static ENDLESS_DIFF: LazyLock<Regex> = LazyLock::new(|| {
    let change = r"(?:diffs?|differences?|drifts?|chang\w+|updat\w+|re-?creat\w+|replac\w+|modif\w+|delta)\b";
    let forms = [
        r"perma-?diff|(?:not |non-?|n't )idempotent|never (?:converges|settles)|non-?empty plan|plan (?:is|was) not empty".to_owned(),
        format!(r"\b(?:perpetual|permanent|persistent|constant|continu(?:ous|al)|endless|spurious|phantom|recurring|repeated|always|keeps?\b)[^.]{{0,50}}\b{change}"),
        r"\b(?:every|each|subsequent|second|consecutive) (?:\S+ )?`?(?:plans?|appl(?:y|ies)|runs?)\b".to_owned(),
        format!(r"\b{change}[^.]{{0,60}}\b(?:every|each) ?time|\b(?:every|each) ?time[^.]{{0,60}}\b{change}"),
    ];
    pattern(&format!("(?i){}", forms.join("|")))
});
static REGRESSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\bregression\b|\b(?:after|since) (?:upgrading|updating|bumping)[^.]{0,30}\bprovider|\bused to work|\bprovider upgrade",
    )
});
static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\b(?:terraform|tofu|after|on|during) import\b|\bimport(?:ing|ed)\b|^import \{")
});
static TYPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[a-z][a-z0-9]*_[a-z0-9_]+\b"));
/// The type in the address that an error or a plan is about.
static FAILING_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:with|When applying changes to|When expanding the plan for) (?:module\.\S+\.)?(?:data\.)?([a-z][a-z0-9]*_\w+)\.",
    )
});

#[derive(Default)]
pub(super) struct Symptoms {
    pub found: BTreeSet<Symptom>,
    pub mentions_import: bool,
    pub has_stack_trace: bool,
    /// The words of the prose that could be resource types, in the order of their first mention.
    pub named_types: IndexSet<String>,
    /// The type that the first error with an address is about.
    pub failing_type: Option<String>,
    pub versions: Mentions,
    prose_bytes: usize,
}

impl Symptoms {
    /// Takes in the next line that is not inside a quoted block, without its margin.
    pub fn note(&mut self, line: &str, is_record: bool) {
        self.has_stack_trace |= line.starts_with("goroutine ");
        // These two come at the end of a log, however long it is.
        if line.contains("panic: ") {
            self.found.insert(Symptom::Panic);
        }
        if line.starts_with("Error: ") && INCONSISTENCY.is_match(line) {
            self.found.insert(Symptom::Inconsistency);
        }
        // An issue's form has its instructions in comments, and a log has a body's lines after a bar.
        if is_record || line.starts_with("<!--") || line.starts_with("| ") {
            return;
        }
        self.prose_bytes += line.len();
        if self.prose_bytes <= MOST_PROSE {
            self.note_prose(line);
        }
    }

    fn note_prose(&mut self, line: &str) {
        for (symptom, wording) in [
            (Symptom::Panic, &PANIC),
            (Symptom::Inconsistency, &INCONSISTENCY),
            (Symptom::EndlessDiff, &ENDLESS_DIFF),
            (Symptom::Regression, &REGRESSION),
        ] {
            if wording.is_match(line) {
                self.found.insert(symptom);
            }
        }
        self.mentions_import |= IMPORT.is_match(line);
        for word in TYPE.find_iter(line) {
            if self.named_types.len() < MOST_TYPES {
                self.named_types.insert(word.as_str().to_owned());
            }
        }
        if self.failing_type.is_none()
            && let Some(found) = FAILING_TYPE.captures(line)
        {
            self.failing_type = Some(found[1].to_owned());
        }
        self.versions.note(line);
    }
}
