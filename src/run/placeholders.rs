//! Fills a step's placeholders from the case as it stands.

use anyhow::{Result, anyhow};
use serde_json::{Map, Value};

use super::context::CaseContext;
use crate::history::Expect;
use crate::model::{Pending, Rule, address};
use crate::support::{plain_text, template};

pub(super) struct Placeholders<'a> {
    case: &'a CaseContext<'a>,
    /// An output or an attribute is looked for in this stack first, and then in the others.
    stack: &'a str,
}

impl<'a> Placeholders<'a> {
    pub fn of(case: &'a CaseContext<'a>, stack: &'a str) -> Self {
        Self { case, stack }
    }

    pub fn value(&self, value: &Value) -> Result<Value> {
        let filled = template::fill(value, &|name| self.look_up(name));
        filled.map_err(|name| anyhow!("`{name}` has no value: no state has it"))
    }

    fn look_up(&self, name: &str) -> Option<Value> {
        let (case, stacks) = (self.case, self.case.stacks.lock());
        let home = stacks.get(self.stack);
        match name {
            "prefix" => {
                let given = home.and_then(|stack| stack.config.vars.get(name)).or(case
                    .run
                    .options
                    .vars
                    .get(name));
                Some(
                    given
                        .cloned()
                        .unwrap_or_else(|| case.prefix.as_str().into()),
                )
            }
            "stack" => Some(self.stack.into()),
            "account" => Some(case.traffic.account.id.as_str().into()),
            "region" => Some(case.job.case.region.as_str().into()),
            _ => {
                let mut stacks = home.into_iter().chain(stacks.values().rev());
                if let Some(output) = name.strip_prefix("output.") {
                    return stacks.find_map(|stack| stack.state.outputs.get(output).cloned());
                }
                let (address, attribute) = name.strip_prefix("state.")?.rsplit_once('.')?;
                let address = address::canonical(address);
                let mut resources = stacks.flat_map(|stack| &stack.state.resources);
                resources
                    .find(|resource| resource.address == address)?
                    .attributes
                    .get(attribute)
                    .cloned()
            }
        }
    }

    pub fn text(&self, text: &str) -> Result<String> {
        self.value(&text.into()).map(|value| plain_text(&value))
    }

    pub fn vars(&self, vars: &Map<String, Value>) -> Result<Map<String, Value>> {
        vars.iter()
            .map(|(name, value)| Ok((name.clone(), self.value(value)?)))
            .collect()
    }

    pub fn rules(&self, rules: &[Rule]) -> Result<Vec<Rule>> {
        rules
            .iter()
            .map(|rule| rule.filled(|value| self.value(value)))
            .collect()
    }

    pub fn pending(&self, pending: &Pending) -> Result<Pending> {
        let Pending::Import(ids) = pending else {
            return Ok(pending.clone());
        };
        let each = ids
            .iter()
            .map(|(address, id)| Ok((address.clone(), self.text(id)?)));
        each.collect::<Result<_>>().map(Pending::Import)
    }

    pub fn expect(&self, expect: Expect) -> Result<Expect> {
        let Expect::Error(pattern) = &expect else {
            return Ok(expect);
        };
        self.text(pattern).map(Expect::Error)
    }
}
