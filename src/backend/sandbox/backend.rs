//! The local sandbox as a [`Backend`]. Each case gets an account of its own in an emulator.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use http::Request;
use tokio::sync::Mutex;

use super::cloud_control::{AsyncRequest, CloudControl};
use super::failure::into_reply;
use super::link::Link;
use super::pool::{EmulatorLease, EmulatorPool};
use super::seeded::SeededAccount;
use super::services::Services;
use super::stacks::{Stack, Stacks};
use super::statuses::Statuses;
use serde_json::Value;

use crate::api::Operation;
use crate::api::aws::ResourceSchemas;
use crate::api::{Api, Call, Reply};
use crate::backend::account::{Account, Caller, Forwarded, Upstream};
use crate::backend::interface::{AwaitedStatus, Backend, CaseSettings, random_account_id};
use crate::toolchain::Toolchain;

pub struct Sandbox {
    api: Arc<dyn Api>,
    toolchain: Arc<Toolchain>,
    /// The schemas are installed by `prepare`, since a run that uses only real servers never needs them.
    pub schemas: OnceLock<Arc<ResourceSchemas>>,
    emulators: EmulatorPool,
    statuses: Statuses,
}

impl Sandbox {
    pub fn new(api: Arc<dyn Api>, toolchain: Arc<Toolchain>, emulators: EmulatorPool) -> Self {
        Self {
            api,
            toolchain,
            schemas: OnceLock::new(),
            emulators,
            statuses: Statuses::default(),
        }
    }
}

#[async_trait]
impl Backend for Sandbox {
    async fn prepare(&self) -> Result<()> {
        self.emulators.prepare().await?;
        if self.schemas.get().is_none() {
            let folder = self.toolchain.resource_schemas().await?;
            self.schemas
                .get_or_init(|| Arc::new(ResourceSchemas::new(folder)));
        }
        Ok(())
    }

    fn isolate(self: Arc<Self>, case: CaseSettings) -> Result<Arc<Account>> {
        let id = match &case.seed {
            Some(seed) => seed.account.clone(),
            None => random_account_id(),
        };
        let seeded = case
            .seed
            .map(|seed| SeededAccount::new(seed, case.clock.clone()));
        let lease = self.emulators.lease()?;
        let link = Link::new(&id, lease.endpoint.clone(), self.api.clone(), case.clock);
        let schemas = self.schemas.get().cloned().unwrap_or_default();
        let state = Mutex::new(AccountState {
            services: Services::new(
                link.clone(),
                schemas,
                case.catalog,
                case.lag.clone(),
                self.statuses.clone(),
            ),
            requests: Vec::new(),
            stacks: Vec::new(),
            seeded,
        });
        let upstream = SandboxAccount { lease, link, state };
        Ok(Account::new(&id, self.api.clone(), case.lag, upstream))
    }

    fn learn_status(&self, awaited: AwaitedStatus) -> bool {
        self.statuses.learn(&*self.api, awaited)
    }

    fn has_learnt_statuses(&self) -> bool {
        !self.statuses.is_empty()
    }

    /// The default in CloudFormation's schema of the type that is named like the object.
    fn documented_default(&self, create: &Operation, member: &[String]) -> Option<Value> {
        let schema = self
            .schemas
            .get()?
            .named_like(create.service(), create.verb_and_noun().1)?;
        // A response may wrap the object in one member of its own.
        let property = schema
            .property(member)
            .or_else(|| schema.property(member.get(1..)?))?;
        property.default().cloned()
    }

    /// True only for emulators that stackquake starts. An emulator that the user started runs in real time.
    fn follows_case_clock(&self) -> bool {
        matches!(self.emulators, EmulatorPool::Local { .. })
    }
}

struct SandboxAccount {
    lease: EmulatorLease,
    link: Link,
    /// The state is locked for each call, since moto is not safe against concurrent calls within an account.
    state: Mutex<AccountState>,
}

struct AccountState {
    services: Services,
    /// The requests that Cloud Control has accepted.
    requests: Vec<AsyncRequest>,
    stacks: Vec<Stack>,
    seeded: Option<SeededAccount>,
}

impl Drop for SandboxAccount {
    /// Frees the account's objects in an emulator of the harness's own, however the case has ended.
    fn drop(&mut self) {
        if let Some(moto) = self.lease.moto.clone()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let link = self.link.clone();
            runtime.spawn(async move {
                // An emulator that cannot be reached has ended, and its objects are gone with it.
                let _ = link.free().await;
                drop(moto);
            });
        }
    }
}

impl AccountState {
    /// Serves a request. In a seeded account, the call's occasion decides all that is made up for it.
    async fn serve(
        &mut self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded {
        // No API model identifies the request, so only the emulator can try to serve it.
        let Some(call) = call else {
            return match self.services.link.send(request, None).await {
                Reply::Unsupported(_) => (Reply::Unsupported("no API model has it".into()), None),
                reply => (reply, None),
            };
        };
        let occasion = self.seeded.as_ref().map(|seeded| seeded.occasion_of(call));
        let routing = self.route(request, call, caller);
        match occasion {
            Some(occasion) => occasion.govern(routing).await,
            None => routing.await,
        }
    }

    /// Routes a call to Cloud Control, the stacks or the plain services. A repeat of an idempotent call gets the
    /// earlier reply.
    async fn route(&mut self, request: Request<Bytes>, call: &Call, caller: Caller) -> Forwarded {
        let Self {
            services,
            requests,
            stacks,
            seeded,
        } = self;
        if let Some(reply) = services.repeats.reply_to(call) {
            return (reply, None);
        }
        services.lag_applies = caller == Caller::Child;
        let reply = match (call.operation.service(), call.operation.name()) {
            ("cloudcontrol", _) | ("cloudformation", "DescribeType") => {
                CloudControl::new(services, requests).reply_to(call).await
            }
            ("cloudformation", _) if Stacks::is_served_here(stacks, call) => {
                into_reply(call, Stacks { services, stacks }.serve(call).await)
            }
            _ => services.send(request, call).await,
        };
        services.repeats.remember(call, &reply);
        if let Some(seeded) = seeded {
            seeded.note(call, &reply);
        }
        (reply, services.lagged.take())
    }
}

#[async_trait]
impl Upstream for SandboxAccount {
    async fn forward(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded {
        let (reply, lagged) = self.state.lock().await.serve(request, call, caller).await;
        // Mark the reply as audited, without adding any flaw to those already found.
        (reply.audited([]), lagged)
    }

    async fn holdings(&self) -> Result<Vec<String>> {
        self.state.lock().await.services.holdings().await
    }

    async fn digest_of_writes(&self) -> Option<String> {
        let state = self.state.lock().await;
        state.seeded.as_ref().map(SeededAccount::digest_of_writes)
    }

    fn is_emulated(&self) -> bool {
        true
    }

    fn failure(&self) -> Option<String> {
        self.lease.moto.as_ref()?.death()
    }
}
