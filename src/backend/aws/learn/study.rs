//! A sandbox that watches a case's calls, asks its own questions between them, and learns from both at the end.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use http::Request;
use itertools::Itertools;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::log::{Seen, distance};
use super::{entry, tags};
use crate::api::aws::{AwsOperation, Kind};
use crate::api::{ApiOperation, Call, Direction, Reply};
use crate::backend::account::{Account, Caller, Forwarded, Upstream};
use crate::backend::aws::rules::{Effect, effect, kind_of, stem};
use crate::backend::aws::tag;
use crate::backend::interface::{Backend, CaseSettings};
use crate::support::{leaves, members};

/// How many reads follow one write, at most.
const MOST_PROBES: usize = 24;
/// The size of a page, for a listing that must be told one.
const PAGE: f64 = 50.0;
/// The value of the tag that is tried on new objects.
const TRIED_TAG: &str = "rehearsal";

pub struct Study {
    sandbox: Arc<dyn Backend>,
    entries: parking_lot::Mutex<Map<String, Value>>,
}

impl Study {
    pub fn new(sandbox: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self {
            sandbox,
            entries: Default::default(),
        })
    }

    /// The catalog entries that were learnt, once the case has ended.
    pub fn entries(&self) -> Map<String, Value> {
        self.entries.lock().clone()
    }
}

impl Backend for Study {
    fn isolate(self: Arc<Self>, case: CaseSettings) -> Result<Arc<Account>> {
        let lag = case.lag.clone();
        let account = self.sandbox.clone().isolate(CaseSettings {
            lag: Arc::default(),
            ..case
        })?;
        Ok(Account::new(
            &account.id,
            account.api.clone(),
            lag,
            Watched {
                study: self,
                account: account.clone(),
                log: Mutex::default(),
            },
        ))
    }
}

struct Watched {
    study: Arc<Study>,
    account: Arc<Account>,
    log: Mutex<Vec<Seen>>,
}

#[async_trait]
impl Upstream for Watched {
    async fn forward(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded {
        let Some(call) = call else {
            return self.account.forward(request, None, caller).await;
        };
        let mut log = self.log.lock().await;
        let (tag, reply) = match self.send_tagged(call).await {
            Some((tag, output)) => (Some(tag), Reply::success(call, output)),
            None => (
                None,
                self.account.forward(request, Some(call), caller).await.0,
            ),
        };
        if let Some(output) = reply.output().cloned() {
            let reads = match effect(&*call.operation) {
                _ if call.operation.is_read() => Vec::new(),
                Effect::Deletes | Effect::Detaches => earlier_reads(&log, call),
                Effect::Changes => Vec::new(),
                Effect::Makes | Effect::Adds | Effect::Unknown => finders(call, &output),
            };
            let mut probes = Vec::new();
            for (name, params) in reads.into_iter().take(MOST_PROBES) {
                probes.extend(self.probe(&name, &call.region, &params).await);
            }
            log.push(Seen {
                call: call.clone(),
                output,
                tag,
                probes,
            });
        }
        (tag::hidden(reply, call), None)
    }

    fn is_emulated(&self) -> bool {
        true
    }

    fn failure(&self) -> Option<String> {
        self.account.upstream.failure()
    }

    async fn finish(&self) {
        *self.study.entries.lock() = entry::all(&self.log.lock().await, &self.account).await;
    }
}

impl Watched {
    /// The tag and the answer, if the call makes something that takes the run's tag.
    async fn send_tagged(&self, call: &Call) -> Option<(Value, Value)> {
        let add = tags::to_add(AwsOperation::of(call)?)
            .filter(|_| effect(&*call.operation) == Effect::Makes)?;
        let (_, reply) = self
            .probe(
                &call.operation.call(),
                &call.region,
                &tag::added(&call.params, &add, TRIED_TAG),
            )
            .await?;
        Some((add, reply.output()?.clone()))
    }

    async fn probe(&self, name: &str, region: &str, params: &Value) -> Option<(Call, Reply)> {
        let (request, call) = self
            .account
            .api
            .operation(name)
            .ok()?
            .request(region, params)
            .ok()?;
        let (reply, _) = self
            .account
            .forward(request, Some(&call), Caller::Harness)
            .await;
        Some((call, reply))
    }
}

/// The reads whose answers a delete may have changed, the latest first.
fn earlier_reads(log: &[Seen], delete: &Call) -> Vec<(String, Value)> {
    let named = leaves(&delete.params);
    let may_change = |read: &&Call| {
        let asked = leaves(&read.params);
        let is_close = distance(&kind_of(&*read.operation), &kind_of(&*delete.operation)).is_some();
        read.signing_name == delete.signing_name
            && read.region == delete.region
            && (is_close || asked.iter().any(|text| named.contains(text)))
    };
    let reads = log
        .iter()
        .rev()
        .flat_map(Seen::reads)
        .map(|(call, _)| call)
        .filter(may_change);
    reads
        .map(|it| (it.operation.call(), it.params.clone()))
        .unique()
        .collect()
}

/// The service's reads of what the create has made that need nothing but its request, or but its answer too.
fn finders(create: &Call, output: &Value) -> Vec<(String, Value)> {
    let Some(operation) = AwsOperation::of(create) else {
        return Vec::new();
    };
    let (kind, exchange) = (kind_of(operation), json!([create.params, output]));
    let given = members(&exchange);
    let value_for = |member: &str| {
        let forms = [
            stem(member),
            stem(&format!("{kind}{member}")),
            stem(member).trim_start_matches(&kind).to_owned(),
        ];
        let texts = given
            .iter()
            .filter(|(path, value)| path.len() <= 2 && value.is_string());
        forms
            .iter()
            .find_map(|form| {
                texts
                    .clone()
                    .find(|(path, _)| stem(path[path.len() - 1]) == *form)
            })
            .map(|(_, value)| *value)
    };
    let filled = |read: &AwsOperation| {
        let input = read.shape(Direction::Input);
        let mut params = Map::new();
        for (member, typed) in input.fields() {
            // A listing takes the parent or the scope under the same name as the create does.
            let is_container = create.params[member].is_string()
                && (typed.shape.choices.is_empty() || member == "Scope")
                && !stem(member).ends_with("token")
                && !stem(member).ends_with("name")
                && !stem(member).ends_with("description");
            if input.requires(member) && typed.kind() == Kind::Integer {
                params.insert(
                    member.into(),
                    (typed.shape.max.unwrap_or(PAGE).min(PAGE) as u64).into(),
                );
            } else if input.requires(member)
                || is_container
                || member == "EventBusName" && create.params[member].is_string()
            {
                params.insert(member.into(), value_for(member)?.clone());
            }
        }
        Some((read.call(), Value::Object(params)))
    };
    let is_listing = |read: &AwsOperation| {
        ["List", "Describe", "Get", "Search"].contains(&read.verb_and_noun().0)
    };
    let close = operation
        .siblings()
        .filter(is_listing)
        .filter_map(|read| Some((distance(&kind_of(&read), &kind)?, read)));
    let mut all = close
        .sorted_by_key(|(far, _)| *far)
        .filter_map(|(_, read)| filled(&read))
        .take(MOST_PROBES / 3)
        .collect_vec();
    all.extend(tags::reads(operation, output));
    all
}
