//! What every drafted suite has: comments, and the keys that its cases share.
//!
//! A *subject* here is the program with its folder and its engine. A *stand-in* is a simple value of a variable's type,
//! for a variable that has no value.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::program::{Maker, Subject, is_wholly_made_up};
use crate::support::{template, yaml};

const WIDTH: usize = 116;

/// The text as a comment, wrapped.
pub(super) fn comment(indent: usize, text: &str) -> String {
    let margin = format!("{}#", " ".repeat(indent));
    let mut text_so_far = String::new();
    let mut line = margin.clone();
    for word in text.split_whitespace() {
        if line.len() + word.len() >= WIDTH && line != margin {
            text_so_far += &format!("{line}\n");
            line = margin.clone();
        }
        line += &format!(" {word}");
    }
    format!("{text_so_far}{line}\n")
}

/// The YAML anchor `program`, which each case merges: the program, the non-null `keys`, and the variables. `source` is
/// the program as the suite gives it, and `given` holds the user's values for variables.
pub(super) fn shared(
    subject: &Subject,
    source: &Value,
    mut keys: Value,
    given: &Map<String, Value>,
) -> String {
    keys[subject.key()] = source.clone();
    if let Some(keys) = keys.as_object_mut() {
        keys.retain(|_, value| !value.is_null());
    }
    let mut text = format!("x-program: &program\n{}", yaml::block(&keys, 2));
    let vars = variables(subject, given);
    let made_up = vars
        .iter()
        .filter(|(name, value)| given.get(*name) != Some(value))
        .map(|(name, _)| name)
        .collect_vec();
    if made_up.len() == vars.len() && !vars.is_empty() {
        text += &comment(
            2,
            "The program gives these no value, so these are made up. Put in ones that it accepts.",
        );
    } else if !made_up.is_empty() {
        text += &comment(
            2,
            &format!(
                "The values of {} are made up. Put in ones that the program accepts.",
                made_up.iter().join(", ")
            ),
        );
    }
    if !vars.is_empty() {
        text += &format!("  vars:\n{}", yaml::block(&vars.into(), 4));
    }
    text
}

/// The `vars` of a drafted suite. A variable that the program leaves unset gets a stand-in for its type. A value in
/// `given` is used if the program has that variable, but a secret value is replaced by a made-up one.
pub fn variables(subject: &Subject, given: &Map<String, Value>) -> Map<String, Value> {
    let program = &subject.program;
    // The harness itself supplies `prefix` and `stack`.
    let unset = program
        .unset_variables()
        .filter(|(name, _)| !["prefix", "stack"].contains(name));
    let mut vars: Map<_, _> = unset
        .map(|(name, type_name)| (name.to_owned(), stand_in(type_name)))
        .collect();
    let used_secretly = program.variables_used_secretly();
    let mut maker = Maker::for_programs(&[program]);
    for name in program.variables() {
        let Some(value) = given.get(name) else {
            continue;
        };
        if !program.is_sensitive(name) && !used_secretly.contains(name) {
            vars.insert(name.to_owned(), template::literal(value));
            continue;
        }
        // A secret that cannot be made up in its own form is left out, or keeps the plain stand-in for its type.
        let made_up = maker.value(name, value);
        if is_wholly_made_up(&made_up, value) {
            vars.insert(name.to_owned(), template::literal(&made_up));
        }
    }
    vars
}

/// A plain value for a variable of this type, such as `number` or `list(string)`.
fn stand_in(type_name: &str) -> Value {
    let outermost = type_name.split('(').next().unwrap_or_default();
    match outermost.trim() {
        "number" => json!(1),
        "bool" => json!(false),
        "list" | "set" | "tuple" => json!([]),
        "map" | "object" => json!({}),
        _ => json!("{{ prefix }}"),
    }
}

/// The first lines of a case, which merges the `program` anchor.
pub(super) fn case(name: &str, about: &str) -> String {
    format!(
        "  - name: {name}\n    <<: *program\n    about: {}\n",
        yaml::flow(&about.into())
    )
}
