//! Finds the *rest* of a program whose first apply fails: the resources that neither fail nor depend on a failure.
//!
//! An engine that cannot plan some blocks still announces the changes of all those that do not depend on them. So the
//! rest is known whether the apply failed in its plan or later. A case runs the rest by naming it under `only`.

use std::collections::HashSet;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Map;

use super::fault_free::{Extent, Rehearsal};
use super::saved_plan::Plan;
use super::scope::Scope;
use crate::model::{Address, Language, block_of};
use crate::results::Why;
use crate::run::Trace;

/// One failure may hide another, so the rest of a rest may be needed. This many are tried at most.
const MOST_ROUNDS: usize = 4;

impl Scope<'_> {
    /// Runs ever smaller rests of the program with no fault, until one applies. Returns the runs of the last rest that
    /// was tried, or `None` if nothing can be left out or nothing would remain.
    pub(super) async fn rehearse_rest(&self, whole: &Rehearsal) -> Result<Option<Rehearsal>> {
        if self.subject().program.language != Language::Terraform {
            return Ok(None);
        }
        let mut latest = None;
        for _ in 0..MOST_ROUNDS {
            let failed = latest.as_ref().unwrap_or(whole);
            if failed.traces.iter().all(|trace| trace.failure.is_none()) {
                break;
            }
            let only = self.rest_after(&failed.traces);
            if only.is_empty() || only == failed.only {
                break;
            }
            let jobs = self.fault_free_jobs(Extent::Only(&only), &Map::new())?;
            latest = Some(self.rehearse(jobs, only).await);
        }
        Ok(latest)
    }

    /// The resources that every run planned, but for those that failed and what depends on their blocks.
    fn rest_after(&self, traces: &[Trace]) -> Vec<String> {
        let failed = failed_addresses(traces);
        let failed_blocks = failed.iter().map(|address| block_of(address)).collect_vec();
        let blocks = self.subject().program.resource_blocks(&failed_blocks);
        let dependents = blocks.iter().filter(|block| block.is_dependent);
        let dependents: HashSet<_> = dependents.map(|block| &block.address).collect();
        let mut rest = traces[0].planned.clone();
        rest.retain(|address| {
            traces.iter().all(|trace| trace.planned.contains(address))
                && !failed.contains(&address)
                && !dependents.contains(&block_of(address))
        });
        // The rest is written under `--out`, so an instance whose key holds a secret is named by its block.
        let secrets = traces[0].secrets.as_ref();
        let is_secret = |address: &str| secrets.is_some_and(|known| known.is_real_one_in(address));
        rest.retain(|address| !is_secret(address) || !failed_blocks.contains(&block_of(address)));
        for address in rest.iter_mut().filter(|address| is_secret(address)) {
            *address = block_of(address);
        }
        rest.sort();
        rest.dedup();
        rest
    }

    /// Adds to a plan the resources of the `whole` program that it lacks, since they could not run for the reason `why`.
    ///
    /// The engine never expands a block that waits for a failed plan. Unless that block is sure to have one instance, it
    /// may have none, so it is listed as an omission and is not counted as a resource.
    pub(super) fn add_left_out(&self, plan: &mut Plan, whole: &Rehearsal, why: Why) {
        let failed = failed_addresses(&whole.traces);
        let mut addresses = whole.traces[0].planned.clone();
        for &address in &failed {
            if Address::parse(address).is_some_and(|parsed| !parsed.is_data) {
                addresses.push(address.clone());
            }
        }
        let failure = whole.traces[0].failure.as_ref();
        if failure.is_some_and(|failure| failure.is_in_plan) {
            let expanded: HashSet<_> = addresses.iter().map(|address| block_of(address)).collect();
            let failed_blocks = failed.iter().map(|address| block_of(address)).collect_vec();
            for block in self.subject().program.resource_blocks(&failed_blocks) {
                if expanded.contains(&block.address) {
                    continue;
                }
                if block.is_single {
                    addresses.push(block.address);
                } else if block.is_dependent {
                    let line = format!("{}: it depends on what cannot be planned", block.address);
                    plan.left_out.push(self.named(&line));
                }
            }
        }
        let known = plan.resources.iter().map(|(address, _)| address.clone());
        let mut known: HashSet<_> = known.collect();
        for address in addresses {
            if known.insert(address.clone()) {
                plan.resources.push((address, Some(why)));
            }
        }
    }
}

/// The resources and data sources on which the first apply of any of the runs failed.
fn failed_addresses(traces: &[Trace]) -> Vec<&String> {
    let failures = traces.iter().filter_map(|trace| trace.failure.as_ref());
    failures.flat_map(|failure| &failure.addresses).collect()
}
