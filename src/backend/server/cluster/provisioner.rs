//! Makes a volume for each claim that asks a provisioner for one, whichever provisioner that is. The volumes hold no
//! data.

use anyhow::Result;
use serde_json::{Value, json};

use super::client::{Client, is_being_deleted, path_of};

/// The controller that binds volumes puts this annotation on a claim for which it wants a new volume.
const WANTED_FROM: &str = "volume.kubernetes.io/storage-provisioner";
/// This annotation on a volume names the provisioner that made it, and that must delete it.
const MADE_BY: &str = "pv.kubernetes.io/provisioned-by";
const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";

/// Adds the default storage class, under the name that kind, minikube and GKE give theirs.
pub async fn register(client: &Client) -> Result<()> {
    let class = json!({
        "metadata": {
            "name": "standard",
            "annotations": { "storageclass.kubernetes.io/is-default-class": "true" },
        },
        "provisioner": "stackquake.invalid/volumes",
        "allowVolumeExpansion": true,
    });
    client.create(CLASSES, class).await
}

/// Makes a volume for a claim that waits for one. The real controller then binds the two.
pub async fn provide(client: Client, claim: Value) -> Result<()> {
    let metadata = &claim["metadata"];
    let spec = &claim["spec"];
    let provisioner = &metadata["annotations"][WANTED_FROM];
    if provisioner.is_null() || !spec["volumeName"].is_null() || is_being_deleted(&claim) {
        return Ok(());
    }
    let class_name = spec["storageClassName"].as_str().unwrap_or_default();
    let class = client.get(&format!("{CLASSES}/{class_name}")).await?;
    let name = format!("pvc-{}", metadata["uid"].as_str().unwrap_or_default());
    let volume = json!({
        "metadata": { "name": name, "annotations": { MADE_BY: provisioner } },
        "spec": {
            "capacity": { "storage": spec["resources"]["requests"]["storage"] },
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": class_name,
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "claimRef": { "namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"] },
            "csi": { "driver": "stackquake.invalid", "volumeHandle": name },
        },
    });
    client.create("/api/v1/persistentvolumes", volume).await
}

/// Deletes a provisioned volume whose claim has gone, unless its policy is to keep it.
pub async fn reclaim(client: Client, volume: Value) -> Result<()> {
    let was_provisioned = !volume["metadata"]["annotations"][MADE_BY].is_null();
    let is_unwanted = volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
    if !was_provisioned || !is_unwanted {
        return Ok(());
    }
    let path = path_of("/api/v1", "persistentvolumes", &volume)?;
    client.delete(&path, &volume).await
}
