//! Cloud Control's writes, whose status is a `ProgressEvent`.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::api::operation::{AsyncWrites, Call};
use crate::support::uuid;

pub struct CloudControlWrites;

impl CloudControlWrites {
    /// `None` unless the call is one of Cloud Control's writes.
    pub fn of(call: &str) -> Option<&'static dyn AsyncWrites> {
        let writes = [
            "cloudcontrol:CreateResource",
            "cloudcontrol:UpdateResource",
            "cloudcontrol:DeleteResource",
        ];
        writes.contains(&call).then_some(&Self)
    }
}

impl AsyncWrites for CloudControlWrites {
    fn accepted(&self, write: &Call) -> Value {
        json!({ "ProgressEvent": {
            "TypeName": write.params["TypeName"],
            "Identifier": write.params["Identifier"],
            "RequestToken": uuid(),
            "Operation": write.operation.verb_and_noun().0.to_uppercase(),
            "OperationStatus": "IN_PROGRESS",
            "EventTime": humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        }})
    }

    fn is_poll_for(&self, call: &Call, status: &Value) -> bool {
        call.operation.call() == "cloudcontrol:GetResourceRequestStatus"
            && call.params["RequestToken"] == status["ProgressEvent"]["RequestToken"]
    }

    fn has_succeeded(&self, status: &Value) -> bool {
        status["ProgressEvent"]["OperationStatus"] == "SUCCESS"
    }

    fn failed(&self, mut status: Value, code: Option<&str>, message: Option<&str>) -> Value {
        let event = &mut status["ProgressEvent"];
        event["OperationStatus"] = "FAILED".into();
        event["ErrorCode"] = code.unwrap_or("InternalFailure").into();
        event["StatusMessage"] = message.unwrap_or("Internal Failure").into();
        status
    }
}
