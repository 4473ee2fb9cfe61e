//! Fills a step's placeholders from the case as it stands.
//!
//! A *placeholder* is a name in double braces, such as `{{ prefix }}` or `{{ output.arn }}`.

use anyhow::{Result, anyhow};
use serde_json::{Map, Value};

use super::context::CaseContext;
use crate::history::Expect;
use crate::model::{Address, Pending, Rule, flat};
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

    /// The value of the placeholder with this name, or `None` if it has none.
    fn look_up(&self, name: &str) -> Option<Value> {
        match name {
            "prefix" => Some(self.prefix()),
            "stack" => Some(self.stack.into()),
            "account" => Some(self.case.traffic.account.id.as_str().into()),
            "region" => Some(self.case.job.case.region.as_str().into()),
            _ => self.look_up_in_states(name),
        }
    }

    /// The stack's variable `prefix`, or else that of the command line, or else the case's own prefix.
    fn prefix(&self) -> Value {
        if let Some(stack) = self.case.stacks.lock().get(self.stack)
            && let Some(prefix) = stack.config.vars.get("prefix")
        {
            return prefix.clone();
        }
        match self.case.run.options.vars.get("prefix") {
            Some(prefix) => prefix.clone(),
            None => self.case.prefix.as_str().into(),
        }
    }

    /// Finds `output.NAME` or `state.ADDRESS.ATTRIBUTE` in this stack, or else in the newest stack that has it. Returns
    /// `None` for a name of any other form, or if no stack has the value.
    fn look_up_in_states(&self, name: &str) -> Option<Value> {
        let stacks = self.case.stacks.lock();
        let newest_first = stacks.values().rev();
        let mut in_order = stacks.get(self.stack).into_iter().chain(newest_first);
        if let Some(output) = name.strip_prefix("output.") {
            return in_order.find_map(|stack| stack.state.outputs.get(output).cloned());
        }
        let (address, rest) = Address::parse_start(name.strip_prefix("state.")?)?;
        let (address, key) = (address.to_string(), rest.strip_prefix('.')?);
        let mut resources = in_order.flat_map(|stack| &stack.state.resources);
        let resource = resources.find(|resource| resource.address == address)?;
        // An attribute that the resource has may be null, and a flat key names no null.
        let own = resource.attributes.get(key).cloned();
        own.or_else(|| {
            flat::values_at(&resource.attributes, key)
                .into_iter()
                .next()
        })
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

    /// Fills the placeholders in the ids that a `recover` step imports.
    pub fn pending(&self, pending: &Pending) -> Result<Pending> {
        let Pending::Import(ids) = pending else {
            return Ok(pending.clone());
        };
        let filled = ids
            .iter()
            .map(|(address, id)| Ok((address.clone(), self.text(id)?)));
        Ok(Pending::Import(filled.collect::<Result<_>>()?))
    }

    pub fn expect(&self, expect: Expect) -> Result<Expect> {
        let Expect::Error(pattern) = &expect else {
            return Ok(expect);
        };
        self.text(pattern).map(Expect::Error)
    }
}
