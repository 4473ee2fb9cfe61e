//! Finds the arguments that refer to another resource, and plans the `change` trials that make them refer to a twin.
//!
//! A *twin* is a second resource like the one that is referred to, which a trial adds to the program. The *focus* is the
//! resource that the trials are planned for.

use serde_json::Value;

use super::config::{self, Path};
use super::edits::Editor;
use super::focus::{Focus, is_top_level};
use crate::explore::batch::Script;
use crate::explore::flatten::{self, Twin};
use crate::explore::plan::PlannedTrial;
use crate::explore::rank;
use crate::history::TrialKind;
use crate::model::Resource;
use crate::plugin::tfplugin::Block;

const RANK: u32 = rank::POOR;
/// The attributes by which one resource may refer to another.
const HANDLES: [&str; 3] = ["id", "arn", "name"];

/// What a value refers to.
pub(super) struct Referent {
    pub twin: Twin,
    /// The attribute that has the value.
    pub attribute: &'static str,
}

/// Finds the dependency that has `value` as its id, ARN or name. `None` if there is none, or if it can have no twin.
pub(super) fn referent(focus: &Focus<'_>, value: &Value) -> Option<Referent> {
    if !focus.is_top_level_block() || !value.is_string() {
        return None;
    }
    let mut dependencies = focus.dependencies();
    dependencies.retain(|dependency| is_top_level(dependency));
    // A resource that only configures another has that one's id, so those with the fewest dependencies come first.
    dependencies.sort_by_key(|dependency| dependency.dependencies.as_ref().map(Vec::len));
    let handle_of = |dependency: &Resource| {
        HANDLES
            .into_iter()
            .find(|name| dependency.attributes[name] == *value)
    };
    let (dependency, attribute) = dependencies
        .into_iter()
        .find_map(|dependency| Some((dependency, handle_of(dependency)?)))?;
    let twin = flatten::twin(focus.runs, dependency)?;
    Some(Referent { twin, attribute })
}

/// Plans a trial for each argument that refers to another resource, in which the argument comes to refer to a twin.
pub(super) fn changes(editor: &Editor<'_>) -> Vec<PlannedTrial> {
    let focus = editor.focus;
    let mut trials = Vec::new();
    for path in argument_paths(editor.schema, editor.base, &[]) {
        let value = config::at(editor.base, &path);
        // A resource's own name may equal another's by chance.
        if path == ["name"] {
            continue;
        }
        let first = if value.is_array() { &value[0] } else { value };
        let Some(Referent { twin, attribute }) = referent(focus, first) else {
            continue;
        };
        let mut expression = format!("{}.{attribute}", twin.address);
        if value.is_array() {
            expression = format!("[{expression}]");
        }
        if let Some(mut variation) = editor.without_values(&path) {
            variation.context.add.push(twin.block);
            variation.after.set.insert(path.join("."), expression);
            trials.push(focus.batch(
                TrialKind::Change,
                "reference",
                RANK,
                Script::Update,
                vec![variation],
            ));
        }
    }
    trials
}

/// The paths of the arguments that are set in `block`, and in the first of each of its nested blocks.
fn argument_paths(schema: &Block, block: &Value, above: &[String]) -> Vec<Path> {
    let mut paths = Vec::new();
    for (name, value) in block.as_object().into_iter().flatten() {
        let path = config::child(above, name);
        match config::nested(schema, name) {
            Some((_, inner)) => {
                paths.extend(argument_paths(inner, &value[0], &config::child(&path, 0)))
            }
            None => paths.push(path),
        }
    }
    paths
}
