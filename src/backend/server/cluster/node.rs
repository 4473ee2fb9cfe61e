//! The cluster's one node. It reports on its pods as a kubelet would, but pulls no image and runs no container.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::client::{Client, is_being_deleted, path_of};
use crate::backend::json::items;

const NAME: &str = "stackquake";
/// The API server dials a node's address for logs and `exec`, so the address must not lead off the machine.
const ADDRESS: &str = "127.0.0.1";
/// A real pod is always pending when its creator first reads it, and a program may wait for just that phase.
const TIME_PENDING: Duration = Duration::from_millis(150);
/// A pod is reported to have been ready for this long, so that no controller waits out a `minReadySeconds`.
const READY_FOR: Duration = Duration::from_hours(1);

/// Adds the node to the cluster, ready and with room for whatever a program asks.
pub async fn register(client: &Client) -> Result<()> {
    let room =
        json!({ "cpu": "1000", "memory": "4Ti", "ephemeral-storage": "100Ti", "pods": "1000" });
    let node = json!({
        "metadata": {
            "name": NAME,
            "labels": {
                "kubernetes.io/hostname": NAME,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
                "topology.kubernetes.io/region": "local",
                "topology.kubernetes.io/zone": "local-a",
            },
        },
        "status": {
            "capacity": room,
            "allocatable": room,
            "addresses": [{ "type": "InternalIP", "address": ADDRESS }],
            "conditions": [{ "type": "Ready", "status": "True", "reason": "KubeletReady" }],
            "nodeInfo": { "operatingSystem": "linux", "architecture": "amd64" },
        },
    });
    client.create("/api/v1/nodes", node).await
}

/// Moves a pod on, once it is bound to a node. A job's pod succeeds, any other pod runs, and a deleted pod goes.
pub async fn tend(client: Client, pod: Value) -> Result<()> {
    if pod["spec"]["nodeName"].is_null() {
        return Ok(());
    }
    let path = path_of("/api/v1", "pods", &pod)?;
    if is_being_deleted(&pod) {
        // With no grace left, only a finalizer holds the pod, and that is for a controller to remove.
        if pod["metadata"]["deletionGracePeriodSeconds"] == 0 {
            return Ok(());
        }
        return client.delete(&path, &pod).await;
    }
    if pod["status"]["phase"] != "Pending" {
        return Ok(());
    }
    let owners: Vec<_> = items(&pod["metadata"]["ownerReferences"]).collect();
    if owners.is_empty() {
        tokio::time::sleep(TIME_PENDING).await;
    }
    let has_ended = owners.iter().any(|owner| owner["kind"] == "Job");
    client
        .set_status(&path, &pod, status(&pod, has_ended))
        .await
}

/// The status of a pod whose containers are all running, or have all ended well.
fn status(pod: &Value, has_ended: bool) -> Value {
    let now = Timestamp::now();
    let ready = if has_ended { "False" } else { "True" };
    let since = now - READY_FOR;

    let mut containers = Vec::new();
    for container in items(&pod["spec"]["containers"]) {
        containers.push(container_status(container, has_ended, now));
    }
    let mut init_containers = Vec::new();
    for container in items(&pod["spec"]["initContainers"]) {
        let is_sidecar = container["restartPolicy"] == "Always";
        init_containers.push(container_status(container, has_ended || !is_sidecar, now));
    }
    json!({
        "phase": if has_ended { "Succeeded" } else { "Running" },
        "conditions": [
            condition("PodScheduled", "True", since),
            condition("Initialized", "True", since),
            condition("ContainersReady", ready, since),
            condition("Ready", ready, since),
        ],
        "hostIP": ADDRESS,
        "podIP": made_up_address(),
        "podIPs": null,
        "startTime": now.to_string(),
        "containerStatuses": containers,
        "initContainerStatuses": init_containers,
    })
}

fn condition(kind: &str, status: &str, since: Timestamp) -> Value {
    json!({ "type": kind, "status": status, "lastTransitionTime": since.to_string() })
}

fn container_status(container: &Value, has_ended: bool, now: Timestamp) -> Value {
    let now = now.to_string();
    let state = if has_ended {
        json!({ "terminated": { "exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now } })
    } else {
        json!({ "running": { "startedAt": now } })
    };
    json!({
        "name": container["name"],
        "image": container["image"],
        "imageID": "",
        "ready": !has_ended,
        "started": !has_ended,
        "restartCount": 0,
        "state": state,
    })
}

/// An address for a pod, from a range that is reserved for documentation and so is never routed.
fn made_up_address() -> String {
    format!("198.51.100.{}", rand::random_range(1..255))
}
