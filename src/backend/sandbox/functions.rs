//! Responds to the invocation of a Lambda function, without running the function's code.

use serde_json::json;

use super::link::Link;
use crate::api::{Call, Reply};
use crate::history::{Flaw, Modelled};

pub(super) const INVOKE: &str = "lambda:Invoke";

/// Responds as a function that returns nothing would. A function that does not exist is refused.
pub(super) async fn invoke(link: &Link, call: &Call) -> Reply {
    let function = json!({ "FunctionName": call.params["FunctionName"] });
    let found = match link.call("lambda:GetFunction", call, &function).await {
        Ok(found) => found,
        Err(error) => return Reply::Unsupported(format!("{error:#}")),
    };
    if let Some(error) = found.error() {
        return Reply::refusal(call, error.clone());
    }
    if found.output().is_none() {
        return found;
    }
    let output = match call.params["InvocationType"].as_str() {
        Some("Event") => json!({ "StatusCode": 202 }),
        Some("DryRun") => json!({ "StatusCode": 204 }),
        _ => {
            json!({ "StatusCode": 200, "ExecutedVersion": "$LATEST", "Payload": "null" })
        }
    };
    let guess = Flaw::guessed("the function that lambda:Invoke runs returns null");
    Reply::success(call, output)
        .marked(Modelled::Served)
        .audited([guess])
}
