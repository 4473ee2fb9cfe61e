//! Refuses calls that name a missing IAM object, as AWS does. Only checks that a reported provider bug depends on are
//! here.

use serde_json::json;
use wildmatch::WildMatch;

use super::link::Link;
use crate::api::{ApiError, Call, is_not_found};
use crate::backend::lag::unknown_name_error;

/// The calls that look an instance profile up, and the parameter that names it.
const INSTANCE_PROFILES: [(&str, &str); 1] = [(
    "imagebuilder:*InfrastructureConfiguration",
    "instanceProfileName",
)];

/// The service's own error, if the call names an instance profile that does not exist. `None` if the call is not in
/// `INSTANCE_PROFILES`, names no profile, or IAM does not report the profile as missing.
pub(super) async fn refusal(link: &Link, call: &Call) -> Option<ApiError> {
    let (_, parameter) = INSTANCE_PROFILES
        .iter()
        .find(|(calls, _)| WildMatch::new(calls).matches(&call.operation.call()))?;
    let name = call.params[parameter].as_str()?;
    let params = json!({ "InstanceProfileName": name });
    let reply = link
        .call("iam:GetInstanceProfile", call, &params)
        .await
        .ok()?;
    if !reply.error().is_some_and(is_not_found) {
        return None;
    }
    unknown_name_error(call, name)
}
