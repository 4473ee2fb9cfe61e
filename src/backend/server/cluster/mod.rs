//! Stands in for the parts of a Kubernetes cluster that need machines or a cloud.
//!
//! The API server, the controllers and the scheduler are real, and the target starts them. This module plays the
//! *node* that runs pods, the *provisioner* that makes volumes, and the load balancer. It also removes the *leftovers*:
//! the objects that controllers made for a case, and that outlive the case's own objects.

mod activity;
mod client;
mod leftovers;
mod load_balancer;
mod node;
mod provisioner;
mod signer;

use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use self::activity::Activity;
use self::client::Client;
pub use self::signer::write_signer;
use super::link::Link;
use crate::clock::Clock;

pub struct Cluster {
    client: Client,
    activity: Activity,
    /// The stand-ins' tasks, which end when the cluster is dropped.
    _tasks: JoinSet<()>,
}

impl Cluster {
    /// Registers the node and the default storage class with a server that is ready, and starts the stand-ins.
    pub async fn start(link: Link) -> Result<Self> {
        let activity = Activity::default();
        let client = Client::new(link, activity.clone());
        node::register(&client)
            .await
            .context("cannot register its node")?;
        provisioner::register(&client)
            .await
            .context("cannot make its storage class")?;

        let mut tasks = JoinSet::new();
        tasks.spawn(client.clone().follow("/api/v1/pods", node::tend));
        tasks.spawn(
            client
                .clone()
                .follow("/api/v1/persistentvolumeclaims", provisioner::provide),
        );
        tasks.spawn(
            client
                .clone()
                .follow("/api/v1/persistentvolumes", provisioner::reclaim),
        );
        Ok(Self {
            client,
            activity,
            _tasks: tasks,
        })
    }

    /// Keeps a case's clock from jumping while the controllers may be at work, until the handle is dropped.
    pub fn pace(&self, clock: Arc<Clock>) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(tokio::spawn(self.activity.clone().hold_clock(clock)))
    }

    /// Does what follows at once from a successful write of a case. `output` is the server's response.
    pub async fn after_write(&self, output: &Value) -> Result<()> {
        self.activity.note();
        load_balancer::give_address(&self.client, output).await
    }

    /// Gives the node and the controllers a moment to finish deleting the object at this path. Without that, what the
    /// harness reads after a delete would depend on a race.
    pub async fn await_deletion(&self, path: &str) -> Result<()> {
        leftovers::await_deletion(&self.client, path).await
    }

    /// If this is the path of a namespace, removes what the controllers have put in that namespace.
    pub async fn empty(&self, path: &str) -> Result<()> {
        match path.strip_prefix("/api/v1/namespaces/") {
            Some(name) if !name.contains('/') => leftovers::remove_within(&self.client, name).await,
            _ => Ok(()),
        }
    }

    /// Removes the leftovers of the whole cluster, and says whether they have all gone.
    pub async fn clean(&self) -> Result<bool> {
        leftovers::remove_all(&self.client).await
    }
}
