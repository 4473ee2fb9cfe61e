//! Calls that are refused even when they could be undone. `--allow-object` lets one through.

use std::sync::LazyLock;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::api::Call;
use crate::backend::json::items;
use crate::support::{leaves, members, plain_text, squashed, yaml};

/// A row of `refusals.yaml`.
struct Rule {
    why: String,
    reads: Vec<WildMatch>,
    writes: Vec<WildMatch>,
    except: Vec<WildMatch>,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let rules = yaml::parse("refusals.yaml", include_str!("refusals.yaml"))
        .expect("valid YAML")
        .json();
    items(&rules).map(Rule::of_row).collect()
});

impl Rule {
    fn of_row(row: &Value) -> Self {
        let globs = |key: &str| leaves(&row[key]).into_iter().map(WildMatch::new).collect();
        Self {
            why: plain_text(&row["why"]),
            reads: globs("reads"),
            writes: globs("writes"),
            except: globs("except"),
        }
    }

    fn refuses(&self, call: &Call) -> bool {
        let name = call.operation.call();
        let refused = if call.operation.is_read() {
            &self.reads
        } else {
            &self.writes
        };
        refused.iter().any(|glob| glob.matches(&name))
            && !self.except.iter().any(|glob| glob.matches(&name))
    }
}

/// Parts of the names of settings that keep an object from being deleted, when they are on.
const PROTECTIONS: [&str; 7] = [
    "deletionprotect",
    "deleteprotect",
    "terminationprotect",
    "disableapitermination",
    "objectlockenabled",
    "objectlocklegalhold",
    "objectlockmode",
];
/// Settings that leave something behind after a delete, when they are off.
const LEAVING: [&str; 2] = ["deleteontermination", "deleteautomatedbackups"];

/// Why a call is refused whatever it touches, if it is.
pub fn reason(call: &Call) -> Option<String> {
    if let Some(rule) = RULES.iter().find(|rule| rule.refuses(call)) {
        return Some(rule.why.clone());
    }
    if call.operation.is_read() {
        return None;
    }
    for (name, value) in settings(&call.params) {
        if let Some(harm) = harm_of(&name, value) {
            return Some(harm);
        }
    }
    if may_leave_backup(call) {
        return Some("it may leave a final backup".into());
    }
    None
}

/// The single values among a call's parameters, with their names. Tags are left out.
fn settings(params: &Value) -> Vec<(String, &Value)> {
    let mut settings = Vec::new();
    for (path, value) in members(params) {
        if path.iter().any(|name| name.to_lowercase().contains("tag")) {
            continue;
        }
        settings.push((path.join("."), value));
        // Some services give their settings as pairs of a key and a value.
        for pair in items(value) {
            if let Some(key) = pair["Key"].as_str() {
                settings.push((key.to_owned(), &pair["Value"]));
            }
        }
    }
    settings.retain(|(_, value)| !value.is_object() && !value.is_array());
    settings
}

/// How a setting would get in the way of a sweep, if it would.
fn harm_of(name: &str, value: &Value) -> Option<String> {
    let squashed_name = squashed(name);
    let protects = PROTECTIONS.iter().any(|word| squashed_name.contains(word));
    if protects && !is_off(value) {
        return Some(format!("`{name}` would keep the object from being deleted"));
    }
    let cleans_up = LEAVING.iter().any(|word| squashed_name.contains(word));
    // A network interface that a launch only joins is not deleted with the instance, and is undone on its own.
    let is_of_interface = name.contains("Attachment") || name.contains("NetworkInterface");
    if cleans_up && is_off(value) && !is_of_interface {
        return Some(format!(
            "with `{name}` off, a delete leaves something behind"
        ));
    }
    None
}

/// Whether a delete could be told to skip a final backup, and has not been.
fn may_leave_backup(call: &Call) -> bool {
    let skips_backup = members(&call.params)
        .iter()
        .any(|(path, value)| path.last() == Some(&"SkipFinalBackup") && **value == true);
    call.operation.is_removing()
        && call.operation.limits("SkipFinalBackup").is_some()
        && !skips_backup
}

fn is_off(value: &Value) -> bool {
    ["false", "inactive", "disabled", "off", "none", "null", ""]
        .contains(&plain_text(value).to_lowercase().as_str())
}
