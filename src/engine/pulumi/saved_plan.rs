//! Reads the file that `preview --save-plan` writes. The secrets in it are encrypted, and are not read.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::state::STACK;

/// The outputs of the stack whose values the plan would change, in the words of `Outcome::state_changes`.
pub(super) fn output_changes(file: &Path) -> Result<Vec<String>> {
    let failed = "cannot read the plan that Pulumi saved";
    let bytes = std::fs::read(file).context(failed)?;
    let plan: Value = serde_json::from_slice(&bytes).context(failed)?;
    let mut changes = Vec::new();
    for (_, resource) in plan["resourcePlans"].as_object().into_iter().flatten() {
        let goal = &resource["goal"];
        if goal["type"] == STACK
            && let Some(updates) = goal["outputDiff"]["updates"].as_object()
        {
            for name in updates.keys() {
                changes.push(format!("change the output {name}"));
            }
        }
    }
    Ok(changes)
}
