//! Fills a step's placeholders from the case as it stands.

use anyhow::{Result, anyhow};
use serde_json::{Map, Value};

use super::case::CaseRun;
use crate::history::Expect;
use crate::model::Pending;
use crate::support::{plain_text, template};

impl CaseRun<'_> {
    /// An output or an attribute is looked for in `stack`, then in the others.
    pub fn fill(&self, value: &Value, stack: &str) -> Result<Value> {
        let stacks = self.stacks.lock();
        let lookup = |name: &str| match name {
            "prefix" => {
                let given = stacks.get(stack).and_then(|stack| stack.config.vars.get(name));
                Some(
                    given
                        .or(self.harness.options.vars.get(name))
                        .cloned()
                        .unwrap_or_else(|| self.prefix.as_str().into()),
                )
            }
            "stack" => Some(stack.into()),
            "account" => Some(self.traffic.account.id().into()),
            "region" => Some(self.job.case.region.as_str().into()),
            _ => {
                let mut stacks = stacks.get(stack).into_iter().chain(stacks.values().rev());
                if let Some(output) = name.strip_prefix("output.") {
                    return stacks.find_map(|stack| stack.state.outputs.get(output).cloned());
                }
                let (address, attribute) = name.strip_prefix("state.")?.rsplit_once('.')?;
                let mut resources = stacks.flat_map(|stack| &stack.state.resources);
                resources.find(|resource| resource.address == address)?.attributes.get(attribute).cloned()
            }
        };
        template::fill(value, &lookup).map_err(|name| anyhow!("`{name}` has no value: no state has it"))
    }

    pub fn fill_all(&self, vars: &Map<String, Value>, stack: &str) -> Result<Map<String, Value>> {
        vars.iter().map(|(name, value)| Ok((name.clone(), self.fill(value, stack)?))).collect()
    }

    pub fn fill_pending(&self, pending: &Pending, stack: &str) -> Result<Pending> {
        let Pending::Import(ids) = pending else { return Ok(pending.clone()) };
        let each = ids
            .iter()
            .map(|(address, id)| Ok((address.clone(), plain_text(&self.fill(&id.as_str().into(), stack)?))));
        each.collect::<Result<_>>().map(Pending::Import)
    }

    pub fn fill_expect(&self, expect: Expect, stack: &str) -> Result<Expect> {
        Ok(match expect {
            Expect::Error(pattern) => Expect::Error(plain_text(&self.fill(&pattern.into(), stack)?)),
            other => other,
        })
    }
}
