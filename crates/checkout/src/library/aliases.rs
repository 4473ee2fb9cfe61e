//! Turns the further names that a test gives to its provider into aliases.
//!
//! In Go, a test can serve its provider under a second name, such as `demoalternate` for `demo`, and then configure that
//! as if it were another provider. An engine on its own does the same with an alias.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use stackquake_judge::support::pattern;

/// Matches the head of a `provider` block, unless the block has arguments on that line.
static BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^[ \t]*provider[ \t]+"(?<name>[a-z0-9]+)"[ \t]*\{[ \t]*(?<end>\}|$)"#)
});
/// Matches a resource's `provider` argument, with or without quotes.
static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^(?<key>[ \t]*provider[ \t]*=[ \t]*)"?(?<name>[a-z0-9]+)"?[ \t]*$"#)
});

/// Rewrites each `provider` block whose name is a longer form of `provider` as an alias, and with it the resources that
/// name that block.
pub(super) fn with_aliases(program: &str, provider: &str) -> String {
    let mut aliases = Vec::new();
    for found in BLOCK.captures_iter(program) {
        let name = found.name("name").map_or("", |name| name.as_str());
        // A provider of its own has types that start with its name, or has a source.
        let is_another =
            program.contains(&format!("\"{name}_")) || program.contains(&format!("/{name}\""));
        if name != provider && name.starts_with(provider) && !is_another {
            aliases.push(name);
        }
    }
    if aliases.is_empty() {
        return program.into();
    }
    let program = BLOCK.replace_all(program, |found: &Captures<'_>| {
        let name = &found["name"];
        if !aliases.contains(&name) {
            return found[0].to_owned();
        }
        let end = if found["end"].is_empty() { "" } else { "\n}" };
        format!("provider \"{provider}\" {{\n  alias = \"{name}\"{end}")
    });
    let program = ARGUMENT.replace_all(&program, |found: &Captures<'_>| {
        if !aliases.contains(&&found["name"]) {
            return found[0].to_owned();
        }
        format!("{}{provider}.{}", &found["key"], &found["name"])
    });
    program.into_owned()
}
