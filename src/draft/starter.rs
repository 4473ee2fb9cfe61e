//! The suite that `init` writes.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::target::{self, TargetDraft};
use super::template::{case, comment, shared};
use crate::api::Api;
use crate::program::Subject;

/// Guesses the call, such as `iam:CreateRole`, that creates one of the resources that the program is sure to have.
/// Those are the root module's resources with neither `count` nor `for_each`. Returns `None` if no call can be guessed
/// for any of them.
pub fn sure_write(subject: &Subject, models: &dyn Api) -> Option<String> {
    let mut types = subject
        .program
        .certain_types
        .iter()
        .filter_map(|name| name.strip_prefix("aws_"));
    types
        .find_map(|name| models.guess("creating", name))
        .map(|operation| operation.call())
}

/// The text of a first suite for a program.
///
/// `folder` and `schema` are the paths to the program and to the JSON Schema from the suite. The faults are aimed at
/// `create`. That is the name of a call, and without one the suite has no `throttled` case. `given` holds the user's
/// values for variables.
pub fn starter(
    subject: &Subject,
    folder: &Path,
    schema: &str,
    given: &Map<String, Value>,
    create: Option<&str>,
    targets: &[TargetDraft],
) -> String {
    // The cases share no keys but the program and its variables.
    let program = shared(subject, &json!({ "dir": folder }), json!({}), given);
    let targets = target::text(targets);
    let mut text = format!(
        "# yaml-language-server: $schema={schema}\nformat: 1\n\n{targets}{program}\ncases:\n"
    );
    let about = "It applies, the next plan is empty, state agrees with the cloud, and destroy leaves nothing.";
    text += &case("converges", about);
    if let Some(call) = create {
        text += "\n";
        text += &case("throttled", "A passing fault must not fail the apply.");
        text += &faulted_apply(call, "throttle");
        text += "          expect: success\n";
    }
    text += "\n";
    text += &comment(
        2,
        "Most resources fail this one. `stackquake explore` tries every fault on every call.",
    );
    let mut lost_response = case(
        "lost-answer",
        "The cloud does the call, and its answer is lost.",
    );
    lost_response += &faulted_apply(create.unwrap_or("*:Create*"), "drop-response");
    text + &commented_out(&lost_response)
}

/// The steps of a case that is one apply with one fault.
fn faulted_apply(call: &str, action: &str) -> String {
    let fault = format!("{{ call: \"{call}\", do: {action} }}");
    format!("    steps:\n      - apply:\n          faults:\n            - {fault}\n")
}

/// The text of a case, with a `#` after the indent that all its lines have.
fn commented_out(case: &str) -> String {
    let mut text = String::new();
    for line in case.lines() {
        text += &format!("  # {}\n", &line[2..]);
    }
    text
}
