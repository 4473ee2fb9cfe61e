//! Gives services and ingresses the address that a cloud's load balancer would.

use anyhow::Result;
use serde_json::{Value, json};

use super::client::{Client, is_being_deleted, path_of};

/// The address is in a range that is reserved for documentation, and so is never routed.
const ADDRESS: &str = "192.0.2.1";

/// Gives an address to an object that has just been written, if it needs one. This is done before the writer gets its
/// response, so that the writer's next read does not race with it.
pub async fn give_address(client: &Client, object: &Value) -> Result<()> {
    let has_address = !object["status"]["loadBalancer"]["ingress"].is_null();
    if has_address || is_being_deleted(object) {
        return Ok(());
    }
    let spec = &object["spec"];
    let path = match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some("networking.k8s.io/v1"), Some("Ingress")) => {
            path_of("/apis/networking.k8s.io/v1", "ingresses", object)?
        }
        // A cloud leaves a service with a class of its own to the controller of that class.
        (Some("v1"), Some("Service"))
            if spec["type"] == "LoadBalancer" && spec["loadBalancerClass"].is_null() =>
        {
            path_of("/api/v1", "services", object)?
        }
        _ => return Ok(()),
    };
    let status = json!({ "loadBalancer": { "ingress": [{ "ip": ADDRESS }] } });
    client.set_status(&path, object, status).await
}
