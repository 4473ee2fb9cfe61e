//! Reads a step's `expect`.

use super::model::Expectations;
use super::values::regex;
use crate::history::{ChangeKind, Expect};
use crate::model::{Action, EngineKind, schema, urn};
use crate::support::Problem;
use crate::support::yaml::Node;

pub(super) fn expectations(node: &Node, action: Action) -> Result<Expectations, Problem> {
    let by_engine = node.is_map() && {
        let fields = schema::fields(node, "`expect`", "expectations")?;
        fields.get("error").or(fields.get("actions")).is_none() && !node.entries()?.is_empty()
    };
    if !by_engine {
        return Ok(Expectations(vec![(
            None,
            expect(node, action)?,
            node.place(),
        )]));
    }
    let each = node
        .entries()?
        .iter()
        .filter(|(key, _)| !key.key().starts_with("x-"))
        .map(|(key, value)| {
            let engine = (key.key() != "default").then(|| key.choice("engine", &EngineKind::NAMES));
            Ok((engine.transpose()?, expect(value, action)?, value.place()))
        });
    each.collect::<Result<_, _>>().map(Expectations)
}

fn expect(node: &Node, action: Action) -> Result<Expect, Problem> {
    let expect = if node.is_map() {
        match node
            .fields("`expect`", &["error", "actions"])?
            .one_of(&["error", "actions"])?
        {
            ("error", pattern) => Expect::Error(regex(pattern)?),
            (_, actions) => {
                let kinds = [
                    ("create", Some(ChangeKind::Create)),
                    ("update", Some(ChangeKind::Update)),
                    ("replace", Some(ChangeKind::Replace)),
                    ("delete", Some(ChangeKind::Delete)),
                    ("none", None),
                ];
                let each = actions.entries()?.iter();
                let each = each.map(|(address, kind)| {
                    Ok((urn::address(address.key()), kind.choice("action", &kinds)?))
                });
                Expect::Actions(each.collect::<Result<_, Problem>>()?)
            }
        }
    } else {
        let words = [
            ("success", Expect::Success),
            ("any", Expect::Any),
            ("failure", Expect::Failure),
            ("empty", Expect::Empty),
            ("changes", Expect::Changes),
            ("clean", Expect::Clean),
            ("stable", Expect::Stable),
        ];
        node.choice("expectation", &words)?
    };
    let (is_allowed, steps) = match expect {
        Expect::Empty | Expect::Changes => (
            matches!(action, Action::Plan | Action::Refresh),
            "`plan` or `refresh`",
        ),
        Expect::Stable | Expect::Actions(_) => (action == Action::Plan, "`plan`"),
        _ => (true, ""),
    };
    if !is_allowed {
        let problem = node.problem(format!("only a {steps} step can expect this"));
        return Err(problem.hint("put a `plan` step before this one"));
    }
    Ok(expect)
}
