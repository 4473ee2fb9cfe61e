//! Turns the library's checks of state and of plans into `assert` and `plan` steps. Any other check is dropped and
//! counted.

use serde_json::{Map, Value as Json, json};
use stackquake_judge::support::template;

use super::fields::{Record, address_of, entries_of, pattern_of, term_of, text_of, unsuitable};
use super::{Writer, known_values, suite_text};
use crate::go::{Halt, Origin, Term, Value};

/// What a step's checks do besides checking.
#[derive(Default)]
pub(super) struct Effects {
    pub has_disappearance: bool,
    /// A check that is written in Go was dropped, and may have changed the cloud.
    pub has_dropped_function: bool,
}

impl Writer<'_> {
    /// Adds a step's `Check` and its `ConfigStateChecks`.
    pub(super) fn add_checks(&mut self, step: &Record) -> Result<Effects, Halt> {
        let mut effects = Effects::default();
        let mut waiting: Vec<Value> = step
            .list("ConfigStateChecks")?
            .iter()
            .rev()
            .cloned()
            .collect();
        waiting.extend(step.get("Check").cloned());
        while let Some(check) = waiting.pop() {
            self.machine.spend(1, || step.origin.clone())?;
            match check.plain() {
                Value::Nil => {}
                Value::Term(term) if term.name.starts_with("resource.Compose") => {
                    waiting.extend(term.arguments.iter().rev().cloned());
                }
                Value::Term(term) => match assertions_of(term) {
                    Ok(assertions) => {
                        self.case.kept_checks += 1;
                        for assertion in assertions {
                            self.add("assert", assertion, &term.origin);
                        }
                    }
                    Err(_) => self.drop_check(&check, &term.origin),
                },
                Value::Function(function)
                    if let Some(address) = self.stand_ins.deleted_by(function) =>
                {
                    self.case.kept_checks += 1;
                    effects.has_disappearance = true;
                    self.add("disappear", address, &step.origin);
                }
                _ => {
                    effects.has_dropped_function = true;
                    self.drop_check(&check, &step.origin);
                }
            }
        }
        Ok(effects)
    }

    /// Counts a check as dropped. Whatever it would have stored for later steps is unknown from now on.
    pub(super) fn drop_check(&mut self, check: &Value, origin: &Origin) {
        self.case.dropped_checks += 1;
        let gap = origin.gap("a value that a check in Go stores");
        self.machine.leave_out(check, &gap);
        if let Value::Term(term) = check {
            for argument in &term.arguments {
                self.machine.leave_out(argument, &gap);
            }
        }
    }

    /// Adds a `plan` step for each of the step's plan checks at one `moment`, such as `PreApply`. The first plan takes
    /// the step's `keys` with it, so that it is a plan of the step's program.
    pub(super) fn add_plan_checks(
        &mut self,
        step: &Record,
        moment: &str,
        keys: &mut Map<String, Json>,
    ) -> Result<(), Halt> {
        let Some(checks) = step.get("ConfigPlanChecks") else {
            return Ok(());
        };
        let checks = Record::of(checks, &step.origin)?;
        for check in checks.list(moment)? {
            let Ok((expectation, origin)) = expectation_of(check, &step.origin) else {
                continue;
            };
            self.case.dropped_checks -= 1;
            self.case.kept_checks += 1;
            let mut plan = std::mem::take(keys);
            // A forced replacement holds for one command only.
            if let Some(replaced) = plan.get("replace") {
                keys.insert("replace".into(), replaced.clone());
            }
            plan.insert("expect".into(), expectation);
            self.add("plan", plan, &origin);
        }
        Ok(())
    }
}

/// How many plan checks a step has, at all moments.
pub(super) fn count_plan_checks(step: &Record) -> Result<usize, Halt> {
    let mut count = 0;
    for field in ["ConfigPlanChecks", "RefreshPlanChecks", "ImportPlanChecks"] {
        let Some(checks) = step.get(field) else {
            continue;
        };
        let checks = Record::of(checks, &step.origin)?;
        for moment in [
            "PreApply",
            "PostApplyPreRefresh",
            "PostApplyPostRefresh",
            "PostRefresh",
        ] {
            count += checks.list(moment)?.len();
        }
    }
    Ok(count)
}

/// The `expect` of a plan that a plan check stands for, and the check's line.
fn expectation_of(check: &Value, origin: &Origin) -> Result<(Json, Origin), Halt> {
    let term = term_of(check, origin)?;
    let expectation = match (&*term.name, &term.arguments[..]) {
        ("plancheck.ExpectEmptyPlan", []) => json!("empty"),
        ("plancheck.ExpectNonEmptyPlan", []) => json!("changes"),
        ("plancheck.ExpectResourceAction", [name, Value::Foreign(action)]) => {
            let action = match action.name.trim_start_matches("ResourceAction") {
                "Noop" => "none",
                "Create" => "create",
                "Update" => "update",
                "Destroy" => "delete",
                "Replace" | "DestroyBeforeCreate" | "CreateBeforeDestroy" => "replace",
                _ => return Err(unsuitable(check, "a known action", origin)),
            };
            json!({ "actions": { address_of(name, origin)?: action } })
        }
        _ => return Err(unsuitable(check, "a known check", origin)),
    };
    Ok((expectation, term.origin.clone()))
}

/// The bodies of the `assert` steps that one of the library's checks stands for. Fails for a check that is not known
/// here, and for one that has an unknown argument.
fn assertions_of(check: &Term) -> Result<Vec<Json>, Halt> {
    let origin = &check.origin;
    let text = |value: &Value| suite_text(value, origin).map(Json::from);
    let pattern =
        |value: &Value| Ok::<_, Halt>(template::literal(&pattern_of(value, origin)?.into()));
    let attribute = |name, key| {
        Ok::<_, Halt>(json!({ "state": address_of(name, origin)?, "attribute": text(key)? }))
    };
    let name = check.name.trim_start_matches("resource.Test");
    let (mut assertion, comparison, value) = match (name, &check.arguments[..]) {
        ("CheckResourceAttr" | "CheckTypeSetElemAttr", [name, key, value]) => {
            (attribute(name, key)?, "equals", text(value)?)
        }
        ("CheckResourceAttrSet", [name, key]) => (attribute(name, key)?, "not_equals", "".into()),
        ("CheckNoResourceAttr", [name, key]) if text_of(key, origin)?.ends_with(['#', '%']) => {
            (attribute(name, key)?, "equals", "0".into())
        }
        ("CheckNoResourceAttr", [name, key]) => (attribute(name, key)?, "exists", false.into()),
        ("MatchResourceAttr", [name, key, regex]) => {
            (attribute(name, key)?, "matches", pattern(regex)?)
        }
        ("CheckResourceAttrPair" | "CheckTypeSetElemAttrPair", [name, key, other, other_key]) => (
            attribute(name, key)?,
            "same_as",
            attribute(other, other_key)?,
        ),
        (
            "CheckTypeSetElemNestedAttrs" | "MatchTypeSetElemNestedAttrs",
            [resource, key, values],
        ) => {
            let mut members = Map::new();
            for (member, value) in entries_of(values, origin)? {
                if name.starts_with("Match") {
                    members.insert(member, json!({ "matches": pattern(&value)? }));
                } else if value.text() != Some("") {
                    // The library passes over an empty value.
                    members.insert(member, json!({ "equals": text(&value)? }));
                }
            }
            (attribute(resource, key)?, "has", members.into())
        }
        ("CheckOutput", [output, value]) => {
            (json!({ "output": text(output)? }), "equals", text(value)?)
        }
        ("MatchOutput", [output, regex]) => (
            json!({ "output": text(output)? }),
            "matches",
            pattern(regex)?,
        ),
        ("statecheck.ExpectKnownValue", [name, path, known]) => {
            return known_values::assertions(&address_of(name, origin)?, path, known, origin);
        }
        _ => return Err(origin.gap("a check that is not known").into()),
    };
    assertion[comparison] = value;
    // Two attributes that are both unset are the same, but a set must have the element.
    if name == "CheckTypeSetElemAttrPair" {
        assertion["exists"] = true.into();
    }
    Ok(vec![assertion])
}
