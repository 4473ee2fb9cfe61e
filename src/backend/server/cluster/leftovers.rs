//! Removes what controllers have made. They write outside the proxy, so a case's footprint does not have their objects.

use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;

use super::client::{Client, collection_of, is_being_deleted};
use crate::backend::json::items;

/// How long the node and the controllers get to finish a deletion. A finalizer that nothing removes holds it for ever.
const TIME_TO_GO: Duration = Duration::from_secs(3);
const BETWEEN_CHECKS: Duration = Duration::from_millis(20);

/// The path of an API group, and the plural name of a kind in it.
type Kind = (&'static str, &'static str);

/// The kinds that the target's controllers make in a namespace, owners first. A new cluster has none of these.
const MADE_FOR_WORKLOADS: [Kind; 6] = [
    ("/apis/apps/v1", "replicasets"),
    ("/apis/apps/v1", "controllerrevisions"),
    ("/api/v1", "pods"),
    ("/api/v1", "persistentvolumeclaims"),
    ("/api/v1", "endpoints"),
    ("/apis/discovery.k8s.io/v1", "endpointslices"),
];
/// The kinds of which every namespace is given one.
const MADE_FOR_NAMESPACES: [Kind; 2] = [("/api/v1", "serviceaccounts"), ("/api/v1", "configmaps")];
const VOLUMES: Kind = ("/api/v1", "persistentvolumes");
const EVENTS: Kind = ("/api/v1", "events");

/// Waits a short while for an object to go, if it is being deleted.
pub async fn await_deletion(client: &Client, path: &str) -> Result<()> {
    let started = Instant::now();
    while is_being_deleted(&client.get(path).await?) && started.elapsed() < TIME_TO_GO {
        tokio::time::sleep(BETWEEN_CHECKS).await;
    }
    Ok(())
}

/// Empties a namespace that is being deleted. Kubernetes's own controller would first wait for five seconds.
pub async fn remove_within(client: &Client, namespace: &str) -> Result<()> {
    let scope = format!("/namespaces/{namespace}");
    let kinds = [&MADE_FOR_WORKLOADS[..], &MADE_FOR_NAMESPACES].concat();
    remove(client, &scope, &kinds).await?;
    delete_once(client, &scope, EVENTS).await?;
    Ok(())
}

/// Removes what was made for workloads in any namespace, such as the pods of a job and the claims of a stateful set.
/// Says whether all of it has gone.
pub async fn remove_all(client: &Client) -> Result<bool> {
    let kinds = [&MADE_FOR_WORKLOADS[..], &[VOLUMES]].concat();
    let have_gone = remove(client, "", &kinds).await?;
    // Events may trickle in for a while yet, and are not worth waiting for.
    delete_once(client, "", EVENTS).await?;
    Ok(have_gone)
}

/// Deletes the objects of these kinds until none is found, since a controller may replace one that was deleted. Returns
/// false if some are still there when the time is up.
async fn remove(client: &Client, scope: &str, kinds: &[Kind]) -> Result<bool> {
    let started = Instant::now();
    loop {
        let is_last_try = started.elapsed() > TIME_TO_GO;
        let mut found_any = false;
        for kind in kinds {
            found_any |= delete_once(client, scope, *kind).await?;
        }
        if !found_any || is_last_try {
            return Ok(!found_any);
        }
        tokio::time::sleep(BETWEEN_CHECKS).await;
    }
}

/// Deletes the objects of a kind, and says whether there were any. `scope` is a namespace's part of a path, or is empty
/// for the whole cluster.
async fn delete_once(client: &Client, scope: &str, (group, plural): Kind) -> Result<bool> {
    let list = client.get(&format!("{group}{scope}/{plural}")).await?;
    let collections = items(&list["items"])
        .map(|object| collection_of(group, plural, object))
        .unique()
        .collect_vec();
    for collection in &collections {
        client.delete_all(collection).await?;
    }
    Ok(!collections.is_empty())
}
