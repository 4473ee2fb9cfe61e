//! Reads a step's `expect`.

use std::collections::BTreeMap;

use super::model::Expectations;
use super::values::regex;
use crate::history::{ChangeKind, Expect};
use crate::model::{Action, EngineKind, schema, urn};
use crate::support::Problem;
use crate::support::yaml::Node;

/// Reads `expect`, which is one expectation for every engine, or a map from engines to expectations.
pub(super) fn expectations(node: &Node, action: Action) -> Result<Expectations, Problem> {
    if !is_by_engine(node)? {
        // An engine of `None` stands for every engine that has no entry of its own.
        let for_all = (None, expect(node, action)?, node.place());
        return Ok(Expectations(vec![for_all]));
    }
    let mut by_engine = Vec::new();
    for (key, value) in node.entries()? {
        let engine = match key.key() {
            extension if extension.starts_with("x-") => continue,
            "default" => None,
            _ => Some(key.choice("engine", &EngineKind::NAMES)?),
        };
        by_engine.push((engine, expect(value, action)?, value.place()));
    }
    Ok(Expectations(by_engine))
}

/// Whether `expect` is a map from engines to expectations, and not a single expectation.
fn is_by_engine(node: &Node) -> Result<bool, Problem> {
    if !node.is_map() {
        return Ok(false);
    }
    let fields = schema::fields(node, "`expect`", "expectations")?;
    let is_one_expectation = fields.get("error").is_some() || fields.get("actions").is_some();
    Ok(!is_one_expectation && !node.entries()?.is_empty())
}

/// Reads one expectation, and checks that a step with this action can meet it.
fn expect(node: &Node, action: Action) -> Result<Expect, Problem> {
    let expect = if node.is_map() {
        error_or_actions(node)?
    } else {
        outcome_word(node)?
    };
    let needed_step = match expect {
        Expect::Empty | Expect::Changes if !matches!(action, Action::Plan | Action::Refresh) => {
            "`plan` or `refresh`"
        }
        Expect::Stable | Expect::Actions(_) if action != Action::Plan => "`plan`",
        _ => return Ok(expect),
    };
    let problem = node.problem(format!("only a {needed_step} step can expect this"));
    Err(problem.hint("put a `plan` step before this one"))
}

/// Reads an expectation that is one word, such as `failure`.
fn outcome_word(node: &Node) -> Result<Expect, Problem> {
    let words = [
        ("success", Expect::Success),
        ("any", Expect::Any),
        ("failure", Expect::Failure),
        ("empty", Expect::Empty),
        ("changes", Expect::Changes),
        ("clean", Expect::Clean),
        ("stable", Expect::Stable),
    ];
    node.choice("expectation", &words)
}

/// Reads `{ error: PATTERN }` or `{ actions: { ADDRESS: ACTION } }`.
fn error_or_actions(node: &Node) -> Result<Expect, Problem> {
    let keys = ["error", "actions"];
    let fields = node.fields("`expect`", &keys)?;
    let (key, value) = fields.one_of(&keys)?;
    if key == "error" {
        return Ok(Expect::Error(regex(value)?));
    }
    let kinds = [
        ("create", Some(ChangeKind::Create)),
        ("update", Some(ChangeKind::Update)),
        ("replace", Some(ChangeKind::Replace)),
        ("delete", Some(ChangeKind::Delete)),
        ("none", None),
    ];
    let mut actions = BTreeMap::new();
    for (address, kind) in value.entries()? {
        actions.insert(urn::address(address.key()), kind.choice("action", &kinds)?);
    }
    Ok(Expect::Actions(actions))
}
