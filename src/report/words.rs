//! Says a finding in the words of its engine. `results.json` has Terraform's words under every engine.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::check::Finding;
use crate::model::EngineKind;
use crate::support::pattern;

static COMMAND: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^| )(apply|plan)\b([ ,.;]|$)"));

/// Under Pulumi, replaces "apply" and "plan" in a message with `up` and `preview`. Text after the first ": " is quoted
/// from a provider or a cloud, and is left unchanged. So is a message under any other engine.
pub(super) fn said(engine: &str, text: &str) -> String {
    if engine != EngineKind::Pulumi.name() {
        return text.into();
    }
    let (own, quoted) = text.split_at(text.find(": ").unwrap_or(text.len()));
    let word = |found: &Captures<'_>| {
        format!(
            "{}{}{}",
            &found[1],
            if &found[2] == "apply" {
                "`up`"
            } else {
                "`preview`"
            },
            &found[3]
        )
    };
    format!("{}{quoted}", COMMAND.replace_all(own, word))
}

/// Copies a finding, with all its messages reworded for its engine by `said`.
pub(super) fn worded(finding: &Finding) -> Finding {
    let mut own = finding.clone();
    let effects = own
        .consequences
        .iter_mut()
        .map(|effect| &mut effect.message);
    let events = own.timeline.iter_mut().map(|event| &mut event.text);
    for text in [&mut own.message, &mut own.reason]
        .into_iter()
        .chain(effects)
        .chain(events)
    {
        *text = said(&finding.engine, text);
    }
    own
}

/// Rewords, for its engine, each finding in the JSON of a run's results. A finding is recognised by its `blame`.
pub(super) fn word_all(value: &mut Value) {
    if value["blame"].is_string()
        && let Ok(finding) = serde_json::from_value(value.clone())
        && let (Value::Object(old), Ok(Value::Object(new))) =
            (&mut *value, serde_json::to_value(worded(&finding)))
    {
        return old.extend(new);
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(word_all),
        Value::Object(members) => members.values_mut().for_each(word_all),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_harnesss_own_words_for_commands_change_and_only_under_pulumi() {
        let text = "after a successful apply, the plan is to update aws_backup_plan.plan: cannot apply my plan";
        let expected = "after a successful `up`, the `preview` is to update aws_backup_plan.plan: cannot apply my plan";
        assert_eq!(
            [said("pulumi", text), said("terraform", text)],
            [expected, text]
        );
    }
}
