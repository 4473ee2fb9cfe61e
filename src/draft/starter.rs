//! The suite that `init` writes.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::template::{case, comment, shared};
use crate::api::Api;
use crate::program::Subject;

/// The call that creates one of the resources that the program is sure to have.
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

/// `folder` and `schema` are the paths to the program and to the JSON Schema from the suite. The faults are aimed at `create`.
pub fn starter(
    subject: &Subject,
    folder: &Path,
    schema: &str,
    given: &Map<String, Value>,
    create: Option<&str>,
) -> String {
    let program = shared(subject, &json!({ "dir": folder }), json!({}), given);
    let mut text =
        format!("# yaml-language-server: $schema={schema}\nformat: 1\n\n{program}\ncases:\n");
    let about = "It applies, the next plan is empty, state agrees with the cloud, and destroy leaves nothing.";
    text += &case("converges", about);
    let faulted = |name, about, call: &str, rest| {
        let head = case(name, about);
        format!(
            "{head}    steps:\n      - apply:\n          faults:\n            - {{ call: \"{call}\", {rest}"
        )
    };
    if let Some(call) = create {
        let rest = "do: throttle }\n          expect: success\n";
        text += "\n";
        text += &faulted(
            "throttled",
            "A passing fault must not fail the apply.",
            call,
            rest,
        );
    }
    text += "\n";
    text += &comment(
        2,
        "Most resources fail this one. `stackquake explore` tries every fault on every call.",
    );
    let about = "The cloud does the call, and its answer is lost.";
    let lost = faulted(
        "lost-answer",
        about,
        create.unwrap_or("*:Create*"),
        "do: drop-response }\n",
    );
    text + &lost
        .lines()
        .map(|line| format!("  # {}\n", &line[2..]))
        .collect::<String>()
}
