//! `fail` and `stall`: what becomes of a Cloud Control request once it has been accepted.

use std::time::{Instant, SystemTime};

use serde_json::{Value, json};

use super::exchange::{Exchange, Told};
use crate::api::aws::Call;
use crate::history::Fired;
use crate::model::Fault;
use crate::support::uuid;

const POLL: &str = "cloudcontrol:GetResourceRequestStatus";

/// A request whose progress a rule has taken over.
#[derive(Clone)]
pub(super) struct Accepted {
    rule: usize,
    event: Value,
    at: Instant,
}

impl Exchange {
    /// With `invent`, the cloud never sees the request, and its acceptance is made up.
    pub(super) async fn accept(&mut self, rule: usize, invent: bool, call: &Call) -> Option<Told> {
        let (event, told) = if invent {
            let event = json!({
                "TypeName": call.params["TypeName"],
                "Identifier": call.params["Identifier"],
                "RequestToken": uuid(),
                "Operation": call.operation.name().trim_end_matches("Resource").to_uppercase(),
                "OperationStatus": "IN_PROGRESS",
                "EventTime": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            });
            self.describe("accepted, and not forwarded");
            (event.clone(), self.tell(call, &json!({ "ProgressEvent": event })))
        } else {
            let reply = self.forward().await;
            let Some(answer) = reply.output() else {
                self.unfire();
                return self.relay(reply);
            };
            self.describe("accepted");
            (answer["ProgressEvent"].clone(), self.relay(reply))
        };
        self.step_proxy.accepted.lock().push(Accepted { rule, event, at: Instant::now() });
        told
    }

    /// The request that a call asks about, if a rule still has a say in the answer.
    pub(super) fn polled(&self, call: &Call) -> Option<Accepted> {
        let accepted = self.step_proxy.accepted.lock();
        let is_asked = |request: &&Accepted| request.event["RequestToken"] == call.params["RequestToken"];
        let request = accepted.iter().find(is_asked).filter(|_| self.record.call == POLL)?;
        match self.step_proxy.faults.armed[request.rule].rule.fault {
            Fault::Stall(Some(by)) if request.at.elapsed() >= by => None,
            _ => Some(request.clone()),
        }
    }

    pub(super) async fn answer_poll(&mut self, request: Accepted, call: &Call) -> Option<Told> {
        let Accepted { rule, mut event, .. } = request;
        let mut effect = "still in progress";
        if let Fault::Fail { refusal, before } = &self.step_proxy.clone().faults.armed[rule].rule.fault {
            if !before {
                let reply = self.forward().await;
                match reply.output().map(|answer| &answer["ProgressEvent"]) {
                    Some(real) if real["OperationStatus"] == "SUCCESS" => event = real.clone(),
                    _ => return self.relay(reply),
                }
            }
            event["OperationStatus"] = "FAILED".into();
            event["ErrorCode"] = refusal.code.as_deref().unwrap_or("InternalFailure").into();
            event["StatusMessage"] = refusal.message.as_deref().unwrap_or("Internal Failure").into();
            effect = "request failed";
        }
        self.record.fault = Some(Fired { rule, effect: effect.into(), signal: None });
        self.tell(call, &json!({ "ProgressEvent": event }))
    }
}
