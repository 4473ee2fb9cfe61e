//! Calls that are refused even when they could be undone. `--allow-object` lets one through.

use std::sync::LazyLock;

use serde_json::Value;
use wildmatch::WildMatch;

use crate::api::Call;
use crate::backend::json::items;
use crate::support::{leaves, members, plain_text, squashed, yaml};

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
    let rule = |rule: &Value| {
        let [reads, writes, except] = ["reads", "writes", "except"]
            .map(|key| leaves(&rule[key]).into_iter().map(WildMatch::new).collect());
        Rule {
            why: plain_text(&rule["why"]),
            reads,
            writes,
            except,
        }
    };
    items(&rules).map(rule).collect()
});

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

pub fn reason(call: &Call) -> Option<String> {
    let (name, is_read) = (call.operation.call(), call.operation.is_read());
    let any = |globs: &[WildMatch]| globs.iter().any(|glob| glob.matches(&name));
    let rule = RULES
        .iter()
        .find(|rule| any(if is_read { &rule.reads } else { &rule.writes }) && !any(&rule.except));
    rule.map(|rule| rule.why.clone())
        .or_else(|| if is_read { None } else { harmful_setting(call) })
}

fn harmful_setting(call: &Call) -> Option<String> {
    let all = members(&call.params);
    let settings = all.iter().flat_map(|(path, value)| {
        // Some services give their settings as pairs of a key and a value.
        let pairs = value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| Some((it["Key"].as_str()?.to_owned(), &it["Value"])));
        [(path.join("."), *value)]
            .into_iter()
            .chain(pairs)
            .filter(|_| !path.iter().any(|name| name.to_lowercase().contains("tag")))
    });
    let mut settings = settings.filter(|(_, value)| !value.is_object() && !value.is_array());
    let found = settings.find_map(|(name, value)| {
        let has = |words: &[&str]| words.iter().any(|word| squashed(&name).contains(word));
        if has(&PROTECTIONS) && !is_off(value) {
            return Some(format!("`{name}` would keep the object from being deleted"));
        }
        // A network interface that a launch only joins is not deleted with the instance, and is undone on its own.
        (has(&LEAVING)
            && is_off(value)
            && !name.contains("Attachment")
            && !name.contains("NetworkInterface"))
        .then(|| format!("with `{name}` off, a delete leaves something behind"))
    });
    let skips_backup = all
        .iter()
        .any(|(path, value)| path.last() == Some(&"SkipFinalBackup") && **value == true);
    let leaves_backup = call.operation.is_removing()
        && call.operation.limits("SkipFinalBackup").is_some()
        && !skips_backup;
    found.or(leaves_backup.then(|| "it may leave a final backup".into()))
}

fn is_off(value: &Value) -> bool {
    ["false", "inactive", "disabled", "off", "none", "null", ""]
        .contains(&plain_text(value).to_lowercase().as_str())
}
