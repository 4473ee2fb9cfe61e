//! Carries a case's calls to its servers, and any others to its cloud account.
//!
//! A `ServerLease` is a case's exclusive hold on a server.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::Request;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::guard::Guard;
use super::pool::{Hold, ServerLease};
use super::started::StartedServer;
use crate::api::rest::{RestApi, RestOperation, with_targets};
use crate::api::{Api, ApiOperation, Call, Reply, google};
use crate::backend::account::{Account, Caller, Forwarded, Upstream};
use crate::backend::lag::Lag;
use crate::backend::sandbox::GoogleCloud;
use crate::clock::Clock;
use crate::model::ObjectId;

/// The id of a case's account when it has none in a cloud.
const NO_ACCOUNT: &str = "000000000000";

/// Builds an account that sends each call to the leased server of its target, and any other call to `cloud`.
pub fn with_servers(
    leases: Vec<ServerLease>,
    cloud: Option<Arc<Account>>,
    api: Arc<dyn Api>,
    prefix: &str,
    region: &str,
    lag: Arc<Lag>,
    clock: &Arc<Clock>,
) -> Arc<Account> {
    let mut servers = Vec::new();
    for lease in leases {
        let api = RestApi::new(&lease.spec, lease.description, prefix, region);
        let way = match lease.hold {
            Hold::Started(loan) => Way::Started(StartedServer::new(loan, api.clone(), clock)),
            Hold::Modelled => Way::Modelled(Box::default()),
            Hold::Running(server) => {
                Way::Running(Guard::new(server.keeper.clone(), api.clone(), prefix))
            }
        };
        servers.push(HeldServer {
            api,
            way,
            _turn: lease.turn,
        });
    }
    let api = with_targets(api, servers.iter().map(|held| held.api.clone()).collect());
    let id = cloud
        .as_ref()
        .map_or(NO_ACCOUNT, |cloud| &cloud.id)
        .to_owned();
    Account::new(&id, api, lag, Servers { servers, cloud })
}

struct Servers {
    servers: Vec<HeldServer>,
    cloud: Option<Arc<Account>>,
}

#[async_trait]
impl Upstream for Servers {
    async fn forward(
        &self,
        request: Request<Bytes>,
        call: Option<&Call>,
        caller: Caller,
    ) -> Forwarded {
        let operation = call.and_then(RestOperation::of);
        let host = request.uri().host().unwrap_or_default();
        let held = self.servers.iter().find(|held| match operation {
            Some(operation) => held.api.server.name == operation.service(),
            None => held.api.server.is_modelled && google::is_its_host(host),
        });
        match (held.map(|held| &held.way), call.zip(operation)) {
            (Some(Way::Modelled(cloud)), _) => return (cloud.lock().serve(&request, call), None),
            (Some(Way::Started(server)), Some((call, operation))) => {
                return (server.forward(request, call, operation, caller).await, None);
            }
            (Some(Way::Running(guard)), Some((call, operation))) => {
                return (guard.forward(request, call, operation, caller).await, None);
            }
            _ => {}
        }
        if let (None, Some(cloud)) = (operation, &self.cloud) {
            return cloud.upstream.forward(request, call, caller).await;
        }
        let reason = "no program of the case uses the provider that this call is for";
        (Reply::Unsupported(reason.into()), None)
    }

    fn is_emulated(&self) -> bool {
        match &self.cloud {
            Some(cloud) => cloud.upstream.is_emulated(),
            None => self.servers.iter().any(|held| held.api.server.is_modelled),
        }
    }

    fn shows_writes_at_once(&self) -> bool {
        self.cloud
            .as_ref()
            .is_none_or(|cloud| cloud.upstream.shows_writes_at_once())
    }

    fn may_delete(&self, object: &ObjectId, call: &str) -> bool {
        if self.servers.iter().any(|held| held.serves(call)) {
            return true;
        }
        self.cloud
            .as_ref()
            .is_none_or(|cloud| cloud.upstream.may_delete(object, call))
    }

    fn may_work_unseen(&self) -> bool {
        let mut servers = self.servers.iter().map(|held| &held.api.server);
        servers.any(|server| !server.is_cluster && !server.is_modelled)
    }

    fn keep_objects(&self) {
        for held in &self.servers {
            if let Way::Running(guard) = &held.way {
                guard.keep_objects();
            }
        }
        if let Some(cloud) = &self.cloud {
            cloud.upstream.keep_objects();
        }
    }

    /// Cleans each server, and then finishes the cloud account.
    async fn finish(&self) {
        for held in &self.servers {
            match &held.way {
                Way::Started(server) => server.finish().await,
                Way::Running(guard) => guard.finish().await,
                Way::Modelled(_) => {}
            }
        }
        if let Some(cloud) = &self.cloud {
            cloud.upstream.finish().await;
        }
    }

    fn failure(&self) -> Option<String> {
        for held in &self.servers {
            if let Way::Started(server) = &held.way
                && let Some(death) = server.death()
            {
                return Some(format!("the {} server died: {death}", held.api.server.name));
            }
        }
        self.cloud.as_ref()?.upstream.failure()
    }
}

/// A server that the case holds.
struct HeldServer {
    api: Arc<RestApi>,
    way: Way,
    /// This is dropped last, so that the next case finds a clean server idle.
    _turn: OwnedSemaphorePermit,
}

/// How the case's calls reach a server.
enum Way {
    Started(StartedServer),
    Running(Guard),
    Modelled(Box<Mutex<GoogleCloud>>),
}

impl HeldServer {
    /// Whether a call's name belongs to this server: it starts with the target's name, and has a method and a path.
    fn serves(&self, call: &str) -> bool {
        call.strip_prefix(&self.api.server.name)
            .is_some_and(|operation| self.api.server.is_modelled || operation.contains(" /"))
    }
}
