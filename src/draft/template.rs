//! What every drafted suite has: comments, and the keys that its cases share.

use std::path::Path;

use serde_json::{Value, json};

use crate::program::Subject;
use crate::support::yaml;

const WIDTH: usize = 116;

/// The text as a comment, wrapped.
pub(super) fn comment(indent: usize, text: &str) -> String {
    let margin = format!("{}#", " ".repeat(indent));
    let (mut all, mut line) = (String::new(), margin.clone());
    for word in text.split_whitespace() {
        if line.len() + word.len() >= WIDTH && line != margin {
            all += &(std::mem::replace(&mut line, margin.clone()) + "\n");
        }
        line += &format!(" {word}");
    }
    all + &line + "\n"
}

/// An anchor named `program`, for each case to merge. `folder` is the way to the program from the suite.
pub(super) fn shared(subject: &Subject, folder: &Path, mut keys: Value) -> String {
    keys[subject.key()] = json!({ "dir": folder });
    keys.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
    let mut text = format!("x-program: &program\n{}", yaml::block(&keys, 2));
    let stand_in = |type_name: &str| match type_name.split('(').next().unwrap_or_default().trim() {
        "number" => json!(1),
        "bool" => json!(false),
        "list" | "set" | "tuple" => json!([]),
        "map" | "object" => json!({}),
        _ => json!("{{ prefix }}"),
    };
    let unset = subject.program.unset_variables().filter(|(name, _)| !["prefix", "stack"].contains(name));
    let vars: Value = unset.map(|(name, type_name)| (name, stand_in(type_name))).collect();
    if vars != json!({}) {
        let note = "The program gives these no value, so these are made up. Put in ones that it accepts.";
        text += &comment(2, note);
        text += &format!("  vars:\n{}", yaml::block(&vars, 4));
    }
    text
}

pub(super) fn case(name: &str, about: &str) -> String {
    format!("  - name: {name}\n    <<: *program\n    about: {}\n", yaml::flow(&about.into()))
}
