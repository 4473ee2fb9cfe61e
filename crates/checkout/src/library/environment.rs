//! Keeps the changes that a test makes to its environment, and decides which of them its provider gets.

use std::collections::BTreeMap;

use super::StandIns;
use crate::go::{Call, Halt, Origin, Value};
use crate::test::Variable;

/// The latest change to each variable, by the variable's name.
pub(super) type Changes = BTreeMap<String, Change>;

#[derive(Clone)]
pub(super) struct Change {
    /// `None` if the test has unset the variable.
    value: Option<Value>,
    origin: Origin,
}

impl StandIns<'_> {
    /// An environment variable's value, and whether the variable is set. `None` if its name is unknown.
    pub(super) fn variable(&self, name: &Value, origin: &Origin) -> Option<(Value, bool)> {
        let name = name.text()?;
        if let Some(Change { value, .. }) = self.environment.borrow().get(name) {
            return Some((value.clone().unwrap_or_else(|| "".into()), value.is_some()));
        }
        Some(match self.request.surroundings.variable(name) {
            Variable::Unset => ("".into(), false),
            Variable::Known(value) => (value.into(), true),
            Variable::Hidden => (origin.unknown(format!("the value of `{name}`")), true),
        })
    }

    /// Handles a call that sets an environment variable, or that unsets one if it has no second argument.
    pub(super) fn set_variable(&self, call: &Call<'_>) -> Result<Value, Halt> {
        let Some(name) = call.arguments.first().and_then(Value::text) else {
            let construct = "a change to an environment variable whose name is not known";
            return Err(Halt::Unreadable(call.origin.gap(construct)));
        };
        let change = Change {
            value: call.arguments.get(1).cloned(),
            origin: call.origin.clone(),
        };
        self.environment.borrow_mut().insert(name.into(), change);
        Ok(Value::Nil)
    }

    /// The variables that the provider must be given, for its environment to be as the test has left it by now. Fails if
    /// the provider cannot be given one of the changes, since the test would then test something else.
    pub fn provider_environment(&self) -> Result<BTreeMap<String, String>, Halt> {
        let surroundings = self.request.surroundings;
        let mut given = BTreeMap::new();
        for (name, Change { value, origin }) in &*self.environment.borrow() {
            let text = value.as_ref().map_or(Some(""), Value::text);
            match (surroundings.variable(name), text) {
                (Variable::Unset, Some("")) => {}
                (Variable::Known(usual), Some(text)) if usual == text => {}
                // The value is that of a server which the test would start, and the run's own server stands in for it.
                (Variable::Hidden, None) => {}
                (Variable::Unset, Some(text)) if surroundings.passes_on(name, text) => {
                    given.insert(name.clone(), text.into());
                }
                _ => {
                    let construct =
                        format!("a change to `{name}` that its provider cannot be given");
                    return Err(origin.gap(construct).into());
                }
            }
        }
        Ok(given)
    }
}
