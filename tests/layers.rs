//! Holds the source to the layers in `docs/architecture.md`, by reading the paths that each file names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// A module may use only those on the lines below its own. Cargo keeps the crates in order.
type Layers = &'static [&'static [&'static str]];

const COMMAND: Layers = &[
    &["cli"],
    &["explore", "draft", "report"],
    &["run"],
    &["engine", "learn", "observe"],
    &["plugin"],
    &["proxy"],
    &["backend"],
    &["suite"],
    &["catalog", "program"],
    &["api"],
    &["record", "saved", "target"],
    &["clock"],
    &["support"],
];

const JUDGE: Layers = &[
    &["results"],
    &["check"],
    &["history"],
    &["model", "vocabulary"],
    &["support"],
];

static PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b((?:crate|super|self)(?:::\w+)*)(?:::\{([^;]*)\})?").unwrap());
static DECLARATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap());

/// Each module's path, such as `proxy::port`, and its code without comments and tests.
type Sources = BTreeMap<String, String>;

fn sources(folder: &str) -> Sources {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let mut sources = Sources::new();
    for file in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(path) = path.strip_suffix(".rs") else {
            continue;
        };
        if ["lib", "main", "testing"].contains(&path) || path.split('/').any(|part| part == "tests")
        {
            continue;
        }
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code: Vec<_> = code
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        sources.insert(
            path.trim_end_matches("/mod").replace('/', "::"),
            code.join("\n"),
        );
    }
    sources
}

/// The other modules that a module declares, imports from, or names in a path.
fn used_by(module: &str, sources: &Sources) -> BTreeSet<String> {
    let code = &sources[module];
    let mut paths = Vec::new();
    for found in PATH.captures_iter(code) {
        match found.get(2) {
            Some(list) => paths.extend(
                list.as_str()
                    .split(',')
                    .map(|name| format!("{}::{}", &found[1], name.trim())),
            ),
            None if found[1].contains("::") => paths.push(found[1].to_owned()),
            None => {}
        }
    }
    paths.retain(|path| !path.ends_with("::"));
    paths.extend(
        DECLARATION
            .captures_iter(code)
            .map(|found| format!("self::{}", &found[1])),
    );

    paths
        .iter()
        .filter_map(|path| resolve(path, module, sources))
        .filter(|used| used != module)
        .collect()
}

/// The module that a path leads into, when the path is written in `module`.
fn resolve(path: &str, module: &str, sources: &Sources) -> Option<String> {
    let mut parts: Vec<_> = module.split("::").collect();
    for part in path.split("::") {
        match part {
            "crate" => parts.clear(),
            "super" => {
                parts.pop();
            }
            "self" => {}
            name => parts.push(name),
        }
    }
    while !parts.is_empty() {
        let name = parts.join("::");
        if sources.contains_key(&name) {
            return Some(name);
        }
        parts.pop();
    }
    None
}

fn top(module: &str) -> &str {
    module.split("::").next().unwrap()
}

/// Each use of a module that is not on a lower line.
fn upward_uses(sources: &Sources, layers: Layers) -> Vec<String> {
    let mut uses = Vec::new();
    for user in sources.keys() {
        for used in used_by(user, sources) {
            if line_of(&used, layers) <= line_of(user, layers) && top(user) != top(&used) {
                uses.push(format!("{user} uses {used}"));
            }
        }
    }
    uses
}

fn line_of(module: &str, layers: Layers) -> usize {
    let line = layers.iter().position(|line| line.contains(&top(module)));
    line.unwrap_or_else(|| panic!("`{module}` is in no layer"))
}

/// The files that are left once all that lie outside every circle have been taken away.
fn files_in_circles(sources: &Sources) -> Vec<String> {
    let mut left: BTreeMap<_, _> = sources
        .keys()
        .map(|module| (module.clone(), used_by(module, sources)))
        .collect();
    loop {
        let before = left.clone();
        left.retain(|module, used| {
            used.iter().any(|other| before.contains_key(other))
                && before.values().any(|used| used.contains(module))
        });
        if left.len() == before.len() {
            return left.into_keys().collect();
        }
    }
}

#[test]
fn a_module_uses_only_the_layers_below_it() {
    assert_eq!(upward_uses(&sources("src"), COMMAND), [""; 0]);
    assert_eq!(upward_uses(&sources("crates/judge/src"), JUDGE), [""; 0]);
}

#[test]
fn no_files_form_a_circle() {
    for folder in ["src", "crates/judge/src", "crates/tools/src"] {
        assert_eq!(files_in_circles(&sources(folder)), [""; 0], "{folder}");
    }
}

#[test]
fn the_judge_reads_no_file_and_starts_no_process() {
    let outside = Regex::new(r"\bstd::(fs|process|net|env)\b|\bFile::|\.exists\(\)").unwrap();
    for (module, code) in sources("crates/judge/src") {
        assert!(!outside.is_match(&code), "{module}");
    }
}

#[test]
fn only_the_api_the_back_ends_and_the_undo_learner_use_aws_code() {
    let sources = sources("src");
    let sdk = Regex::new(r"\baws_(sdk|smithy|config|sigv4)\w*::").unwrap();
    for (module, code) in &sources {
        if ["api", "backend"].contains(&top(module)) {
            continue;
        }
        assert!(!sdk.is_match(code), "{module} uses an SDK");
        // Undoing is learnt only for a real AWS account, and from the shapes in AWS's models.
        if module.starts_with("learn::undo") {
            continue;
        }
        for used in used_by(module, &sources) {
            assert!(!used.contains("::aws"), "{module} uses {used}");
        }
    }
}

#[test]
fn an_upward_use_and_a_circle_are_both_noticed() {
    let files = [
        ("run", "mod a;\nmod b;"),
        ("run::a", "use super::b::B;\nuse crate::{api, support};"),
        ("run::b", "fn f() { super::a::g() }"),
        ("api", "use crate::run::{Job, Mode};"),
        ("support", ""),
    ];
    let mut sources: Sources = files
        .map(|(module, code)| (module.into(), code.into()))
        .into();
    assert_eq!(upward_uses(&sources, COMMAND), ["api uses run"]);
    sources.remove("api");
    assert_eq!(files_in_circles(&sources), ["run::a", "run::b"]);
}
