//! Each fault, as a client sees it through real TLS, in front of the real emulator.

mod lag;
mod progress;
mod race;

use std::sync::Arc;

use serde_json::{Value, json};

use super::authority::Authority;
use super::faults::Faults;
use super::port::{Port, Routed};
use super::step_proxy::StepProxy;
use super::traffic::Traffic;
use crate::api::aws::{self, Keys};
use crate::backend::Lag;
use crate::history::{CallRecord, CloudResponse, Event};
use crate::suite::StepKind;
use crate::testing::{TRUST_POLICY, lagging, models, traffic};

struct Proxy {
    step_proxy: Arc<StepProxy>,
    client: reqwest::Client,
    traffic: Arc<Traffic>,
    port: Port,
    routed: Option<Routed>,
    _folder: tempfile::TempDir,
}

impl Proxy {
    async fn with(faults: &str) -> Self {
        Self::open(faults, "").await
    }

    async fn with_lag(lag: &str) -> Self {
        Self::open("", lag).await
    }

    async fn open(faults: &str, lag: &str) -> Self {
        let text = format!(
            "cases: [{{ name: a, terraform: 'locals {{}}', lag: {{ {lag} }}, steps: [apply: {{ faults: [{faults}] }}] }}]"
        );
        let suite = crate::suite::parse(&text).unwrap_or_else(|problems| panic!("{problems}"));
        let StepKind::Engine(step) = &suite.cases[0].steps[0].kind else {
            unreachable!()
        };
        let folder = tempfile::tempdir().unwrap();
        let authority = Authority::new(folder.path()).unwrap();
        let certificate =
            reqwest::Certificate::from_pem(&std::fs::read(authority.bundle()).unwrap()).unwrap();
        let port = Port::open(
            super::port::Proxy {
                authority,
                api: crate::testing::models(),
            }
            .into(),
        )
        .await
        .unwrap();
        let traffic = lagging(Lag::new(suite.cases[0].lag.clone(), Arc::default()));
        traffic.account.lag.start();
        let step_proxy = StepProxy::new(
            traffic.clone(),
            0,
            Faults::default().with(step.faults.clone()),
        );
        let client = reqwest::Client::builder()
            .proxy(reqwest::Proxy::all(port.url()).unwrap())
            .tls_certs_only([certificate]);
        Self {
            client: client.build().unwrap(),
            traffic,
            routed: Some(port.lead_to(&step_proxy)),
            port,
            _folder: folder,
            step_proxy,
        }
    }

    /// The answer; or the error's status and code, or "reset".
    async fn call(&self, name: &str, params: Value) -> Result<Value, String> {
        let (mut request, call) = models()
            .operation(name)
            .unwrap()
            .request("us-east-1", &params)
            .unwrap();
        let keys = Keys {
            id: "dummy".into(),
            secret: "dummy".into(),
            token: None,
        };
        aws::sign(&mut request, &keys, &call.signing_name, &call.region).unwrap();
        let response = self
            .client
            .execute(request.try_into().unwrap())
            .await
            .map_err(|_| "reset")?;
        let mut whole = http::Response::builder().status(response.status());
        *whole.headers_mut().unwrap() = response.headers().clone();
        let whole = whole.body(response.bytes().await.unwrap()).unwrap();
        call.operation
            .decode_response(&whole)
            .unwrap()
            .map_err(|error| format!("{} {}", error.status, error.code))
    }

    async fn create_user(&self, name: &str) -> Result<(), String> {
        self.call("iam:CreateUser", json!({ "UserName": name }))
            .await
            .map(drop)
    }

    async fn users(&self) -> Vec<String> {
        let answer = self.call("iam:ListUsers", json!({})).await.unwrap();
        answer["Users"]
            .as_array()
            .unwrap()
            .iter()
            .map(|user| user["UserName"].as_str().unwrap().to_owned())
            .collect()
    }

    async fn events(&self) -> Vec<Event> {
        self.step_proxy.close().await;
        self.traffic.recorder.read(|history| {
            history
                .entries
                .iter()
                .map(|entry| entry.event.clone())
                .collect()
        })
    }

    /// The rule that fired on each call, in the order in which the calls began.
    async fn fired(&self) -> Vec<Option<usize>> {
        let mut records = self.records().await;
        records.sort_by_key(|call| call.id);
        records
            .into_iter()
            .map(|call| Some(call.fault?.rule))
            .collect()
    }

    async fn records(&self) -> Vec<CallRecord> {
        let calls = self.events().await.into_iter();
        calls
            .filter_map(|event| {
                if let Event::CallEnded(call) = event {
                    Some(*call)
                } else {
                    None
                }
            })
            .collect()
    }
}

#[tokio::test]
async fn a_dropped_request_never_reaches_the_cloud() {
    let proxy = Proxy::with("{ call: iam:CreateUser, do: drop-request }").await;
    assert_eq!(proxy.create_user("a").await, Err("reset".into()));
    assert_eq!(proxy.create_user("a").await, Ok(()));
    assert_eq!(proxy.records().await[0].cloud, CloudResponse::NotSent);
}

#[tokio::test]
async fn a_dropped_response_has_happened_all_the_same() {
    let proxy = Proxy::with("{ call: iam:CreateUser, do: drop-response }").await;
    assert_eq!(proxy.create_user("a").await, Err("reset".into()));
    assert_eq!(
        proxy.create_user("a").await,
        Err("409 EntityAlreadyExists".into())
    );
    let first = &proxy.records().await[0];
    assert!(first.succeeded() && first.told.is_none());
}

#[tokio::test]
async fn errors_are_the_services_own() {
    let proxy = Proxy::with(
        "{ call: iam:CreateUser, do: error, code: ConcurrentModificationException }, { call: 'iam:List*', do: throttle },
         { call: 'ec2:*', do: deny }, { call: apigateway:GetRestApis, do: error, code: Odd, status: 418 }",
    )
    .await;
    assert_eq!(
        proxy.create_user("a").await,
        Err("409 ConcurrentModification".into())
    );
    assert_eq!(
        proxy.call("iam:ListUsers", json!({})).await,
        Err("400 Throttling".into())
    );
    assert_eq!(
        proxy.call("ec2:DescribeVpcs", json!({})).await,
        Err("403 UnauthorizedOperation".into())
    );
    assert_eq!(
        proxy.call("apigateway:GetRestApis", json!({})).await,
        Err("418 Odd".into())
    );
    assert_eq!(proxy.users().await, [""; 0]);
}

#[tokio::test]
async fn rules_count_their_own_attempts_and_the_first_that_is_not_used_up_wins() {
    let proxy = Proxy::with(
        "{ call: iam:CreateUser, do: deny, nth: 2, times: 2, where: { UserName: 'x*' } },
         { call: iam:CreateUser, do: throttle, nth: 3 }",
    )
    .await;
    let mut told = Vec::new();
    for name in ["x1", "y1", "x2", "x3", "x4", "x5"] {
        told.push(proxy.create_user(name).await.err().unwrap_or_default());
    }
    assert_eq!(
        told,
        [
            "",
            "",
            "403 AccessDenied",
            "403 AccessDenied",
            "400 Throttling",
            ""
        ]
    );
}

#[tokio::test]
async fn after_arms_a_rule_and_for_keeps_it_firing() {
    let proxy =
        Proxy::with("{ call: iam:ListUsers, do: deny, after: iam:CreateUser, for: 1h }").await;
    assert_eq!(proxy.users().await, [""; 0]);
    proxy.create_user("a").await.unwrap();
    for _ in 0..3 {
        assert_eq!(
            proxy.call("iam:ListUsers", json!({})).await,
            Err("403 AccessDenied".into())
        );
    }
}

#[tokio::test]
async fn a_held_call_goes_after_the_one_that_it_waits_for() {
    let proxy = Proxy::with("{ call: iam:ListUsers, do: hold, until: iam:CreateUser }").await;
    let create_once_held = async {
        while proxy.step_proxy.in_flight.is_empty() {
            tokio::task::yield_now().await;
        }
        proxy.create_user("a").await
    };
    assert_eq!(
        tokio::join!(proxy.users(), create_once_held),
        (vec!["a".to_owned()], Ok(()))
    );
}

#[tokio::test]
async fn a_hold_that_is_never_released_is_recorded_and_never_forwarded() {
    let proxy = Proxy::with("{ call: iam:CreateUser, do: hold, until: iam:CreateRole }").await;
    let close_once_held = async {
        while proxy.step_proxy.in_flight.is_empty() {
            tokio::task::yield_now().await;
        }
        proxy.events().await
    };
    let (told, events) = tokio::join!(proxy.create_user("a"), close_once_held);
    assert_eq!(told, Err("reset".into()));
    assert!(
        matches!(&events[..], [Event::HoldExpired { rule: 0 }, Event::CallEnded(call)] if !call.succeeded())
    );
}

#[tokio::test]
async fn a_delayed_answer_is_held_after_the_cloud_has_acted() {
    let proxy = Proxy::with("{ call: iam:CreateUser, do: delay, by: 1h }, { call: iam:ListUsers, do: hold, until: iam:CreateUser }").await;
    tokio::select! {
        told = proxy.create_user("a") => panic!("answered at once: {told:?}"),
        users = proxy.users() => assert_eq!(users, ["a"]),
    }
}

#[tokio::test]
async fn a_stale_read_misses_a_new_object_a_new_item_or_a_new_value() {
    let proxy = Proxy::with(
        "{ call: iam:GetRole, do: stale }, { call: iam:GetRole, do: stale, after: iam:UpdateRole },
         { call: iam:ListUsers, do: stale }, { call: iam:ListRolePolicies, do: stale }, { call: ec2:DescribeVpcs, do: stale }",
    )
    .await;
    let role = json!({"RoleName": "r"});
    let description = async || {
        proxy
            .call("iam:GetRole", role.clone())
            .await
            .map(|answer| answer["Role"]["Description"].clone())
    };
    let create =
        json!({"RoleName": "r", "AssumeRolePolicyDocument": TRUST_POLICY, "Description": "old"});
    proxy.call("iam:CreateRole", create).await.unwrap();
    assert_eq!(
        (description().await, description().await),
        (Err("404 NoSuchEntity".into()), Ok(json!("old")))
    );
    proxy
        .call(
            "iam:UpdateRole",
            json!({"RoleName": "r", "Description": "new"}),
        )
        .await
        .unwrap();
    assert_eq!(
        (description().await, description().await),
        (Ok(json!("old")), Ok(json!("new")))
    );

    proxy.create_user("a").await.unwrap();
    proxy.create_user("b").await.unwrap();
    assert_eq!(
        (proxy.users().await, proxy.users().await),
        (vec!["a".into()], vec!["a".into(), "b".into()])
    );

    let policy =
        r#"{"Version":"2012-10-17","Statement":{"Effect":"Allow","Action":"*","Resource":"*"}}"#;
    proxy
        .call(
            "iam:PutRolePolicy",
            json!({"RoleName": "r", "PolicyName": "p", "PolicyDocument": policy}),
        )
        .await
        .unwrap();
    assert_eq!(
        proxy
            .call("iam:ListRolePolicies", role.clone())
            .await
            .unwrap()["PolicyNames"],
        json!([])
    );

    let vpc = proxy
        .call("ec2:CreateVpc", json!({"CidrBlock": "10.0.0.0/16"}))
        .await
        .unwrap();
    let stale = proxy
        .call("ec2:DescribeVpcs", json!({"VpcIds": [vpc["Vpc"]["VpcId"]]}))
        .await;
    assert_eq!(stale, Err("400 InvalidVpcID.NotFound".into()));
}

#[tokio::test]
async fn a_fault_with_nothing_to_act_on_has_not_fired() {
    let proxy = Proxy::with(
        "{ call: iam:ListUsers, do: stale }, { call: iam:GetUser, do: edit, remove: User.Path }",
    )
    .await;
    proxy.users().await;
    proxy
        .call("iam:GetUser", json!({"UserName": "nobody"}))
        .await
        .unwrap_err();
    assert!(
        proxy
            .records()
            .await
            .iter()
            .all(|call| call.fault.is_none())
    );
}

#[tokio::test]
async fn an_edit_changes_what_the_caller_sees_and_not_the_cloud() {
    let proxy = Proxy::with(
        "{ call: iam:GetUser, do: edit, set: { User.Path: /edited/ }, remove: [User.Arn] }",
    )
    .await;
    proxy.create_user("a").await.unwrap();
    let user = async || {
        proxy
            .call("iam:GetUser", json!({"UserName": "a"}))
            .await
            .unwrap()["User"]
            .clone()
    };
    let (edited, real) = (user().await, user().await);
    assert_eq!(
        (&edited["Path"], &edited["Arn"], &edited["UserId"]),
        (&json!("/edited/"), &Value::Null, &real["UserId"])
    );
    assert_eq!(real["Path"], "/");
}

#[tokio::test]
async fn any_other_host_is_refused_and_recorded() {
    let proxy = Proxy::with("").await;
    proxy
        .client
        .get("https://elsewhere.invalid/")
        .send()
        .await
        .unwrap_err();
    assert_eq!(
        proxy
            .client
            .get("http://plain.invalid/")
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
    let events = proxy.events().await;
    assert!(
        matches!(&events[..], [Event::HostRefused { host: a }, Event::HostRefused { host: b }]
        if a == "elsewhere.invalid" && b == "plain.invalid")
    );
}

#[tokio::test]
async fn no_call_lands_once_its_step_is_over() {
    let proxy = Proxy::with("").await;
    proxy.create_user("a").await.unwrap();
    proxy.step_proxy.close().await;
    assert_eq!(proxy.create_user("b").await, Err("reset".into()));
    assert_eq!(proxy.records().await.len(), 1);
}

#[tokio::test]
async fn secrets_in_calls_and_answers_are_not_recorded() {
    let proxy = Proxy::with("").await;
    proxy.create_user("a").await.unwrap();
    proxy
        .call(
            "iam:CreateLoginProfile",
            json!({"UserName": "a", "Password": "planted-password"}),
        )
        .await
        .unwrap();
    let key = proxy
        .call("iam:CreateAccessKey", json!({"UserName": "a"}))
        .await
        .unwrap();
    let stored = serde_json::to_string(&proxy.events().await).unwrap();
    assert!(stored.contains(key["AccessKey"]["AccessKeyId"].as_str().unwrap()));
    assert!(
        !stored.contains("planted-password")
            && !stored.contains(key["AccessKey"]["SecretAccessKey"].as_str().unwrap())
    );
}

#[tokio::test]
async fn a_kept_connection_does_not_follow_its_old_route() {
    let mut proxy = Proxy::with("").await;
    proxy.create_user("a").await.unwrap();
    proxy.routed = None;
    let _next_case = proxy
        .port
        .lead_to(&StepProxy::new(traffic(), 0, Faults::default()));
    // The first try may still meet the connection as it closes.
    let _ = proxy.call("iam:ListUsers", json!({})).await;
    assert_eq!(proxy.users().await, [""; 0]);
}
