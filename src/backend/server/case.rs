//! Carries a case's calls to its servers, and any others to its cloud account.
//!
//! A `ServerLease` is a case's exclusive hold on a server.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use http::Request;
use tokio::sync::OwnedSemaphorePermit;

use super::guard::Guard;
use super::pool::{Hold, ServerLease};
use super::started::StartedServer;
use crate::api::rest::{RestApi, RestOperation, with_targets};
use crate::api::{Api, ApiOperation, Call, Reply};
use crate::backend::account::{Account, Caller, Forwarded, Upstream};
use crate::backend::lag::Lag;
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
        if let Some(call) = call
            && let Some(operation) = RestOperation::of(call)
        {
            for held in &self.servers {
                if held.api.server.name != operation.service() {
                    continue;
                }
                let reply = match &held.way {
                    Way::Started(server) => server.forward(request, call, operation, caller).await,
                    Way::Running(guard) => guard.forward(request, call, operation, caller).await,
                };
                return (reply, None);
            }
        } else if let Some(cloud) = &self.cloud {
            return cloud.upstream.forward(request, call, caller).await;
        }
        let reason = "no program of the case uses the provider that this call is for";
        (Reply::Unsupported(reason.into()), None)
    }

    fn is_emulated(&self) -> bool {
        self.cloud
            .as_ref()
            .is_some_and(|cloud| cloud.upstream.is_emulated())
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
        self.servers.iter().any(|held| !held.api.server.is_cluster)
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
}

impl HeldServer {
    /// Whether a call's name belongs to this server: it starts with the target's name, and has a method and a path.
    fn serves(&self, call: &str) -> bool {
        call.strip_prefix(&self.api.server.name)
            .is_some_and(|operation| operation.contains(" /"))
    }
}
