//! A `kill` fault that lands on the engine's request that a provider apply a change. It needs no call to the cloud, so it
//! also works for a provider whose calls pass no proxy.

use serde_json::json;

use super::dispatch::{BETWEEN_SIGNALS, KILL_GRACE};
use super::step_proxy::StepProxy;
use crate::history::{CallRecord, CloudResponse, Event, Fired, Grade};
use crate::model::{Kill, PLUGIN_APPLY};
use crate::vocabulary::Role;

impl StepProxy {
    /// Awaits `applying`, which has a provider apply a change to a resource of this type. If a rule fires on it, the
    /// rule's signal is sent before the provider gets the request, or once the provider has done the work.
    pub async fn around_apply<T>(&self, type_name: &str, applying: impl Future<Output = T>) -> T {
        let params = json!({ "type": type_name });
        let now = self.traffic.clock().now();
        let Some((rule, kill)) = self.faults.choose_for_plugin(&params, now) else {
            return applying.await;
        };
        let mut record = CallRecord {
            call: PLUGIN_APPLY.into(),
            params,
            write: true,
            role: Role::Write,
            grade: Some(Grade::Permitted),
            fault: Some(Fired {
                rule,
                effect: kill.in_words(),
                signal: Some(kill.signal),
            }),
            ..self.traffic.open_record(None)
        };
        if kill.before {
            self.signal_and_hold(kill, record).await;
            return applying.await;
        }
        let response = applying.await;
        record.cloud = CloudResponse::Done {
            status: 200,
            answer: json!({}),
        };
        self.signal_and_hold(kill, record).await;
        response
    }

    /// Records the request, sends the fault's signals, and gives them time to act. The record comes first, since this
    /// future is dropped when the engine dies.
    async fn signal_and_hold(&self, kill: Kill, record: CallRecord) {
        self.record(Event::CallEnded(Box::new(record)));
        self.traffic.wait_for_fault();
        let clock = self.traffic.clock();
        self.kill(kill);
        for _ in 1..kill.count {
            clock.sleep(BETWEEN_SIGNALS).await;
            self.kill(kill);
        }
        clock.sleep(KILL_GRACE).await;
        self.traffic.wait_for_server();
    }
}
