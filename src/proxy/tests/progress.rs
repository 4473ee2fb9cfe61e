//! `fail` and `stall`.

use super::*;

/// Asks Cloud Control for a user, and returns the request's status and error code at the first poll.
async fn create(proxy: &Proxy, name: &str) -> (Value, Value) {
    let params = json!({"TypeName": "AWS::IAM::User", "DesiredState": json!({"UserName": name}).to_string()});
    let accepted = &proxy
        .call("cloudcontrol:CreateResource", params)
        .await
        .unwrap()["ProgressEvent"];
    assert_eq!(accepted["OperationStatus"], "IN_PROGRESS");
    let token = json!({"RequestToken": accepted["RequestToken"]});
    let event = &proxy
        .call("cloudcontrol:GetResourceRequestStatus", token)
        .await
        .unwrap()["ProgressEvent"];
    (event["OperationStatus"].clone(), event["ErrorCode"].clone())
}

#[tokio::test]
async fn a_request_fails_after_its_object_is_made_or_before() {
    for (when, made) in [("after", &["a", "b"][..]), ("before", &["b"])] {
        let fault = format!(
            "{{ call: cloudcontrol:CreateResource, do: fail, code: NotStabilized, when: {when} }}"
        );
        let proxy = Proxy::with(&fault).await;
        assert_eq!(
            create(&proxy, "a").await,
            (json!("FAILED"), json!("NotStabilized"))
        );
        assert_eq!(create(&proxy, "b").await, (json!("SUCCESS"), Value::Null));
        assert_eq!(proxy.users().await, made);
    }
}

#[tokio::test]
async fn a_stalled_request_stays_in_progress_for_its_time() {
    for (by, status) in [("1h", "IN_PROGRESS"), ("1ns", "SUCCESS")] {
        let proxy = Proxy::with(&format!(
            "{{ call: cloudcontrol:CreateResource, do: stall, by: {by} }}"
        ))
        .await;
        assert_eq!(create(&proxy, "a").await.0, status);
    }
}
