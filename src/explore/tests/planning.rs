//! Which trials a program's calls lead to, and how their values are written.

use serde_json::{Value, json};

use crate::explore::plan::PlannedTrial;
use crate::explore::planner::Planner;
use crate::explore::values::FaultFreeRuns;
use crate::model::Action::{Apply, Destroy, Refresh};
use crate::run::Trace;
use crate::testing::TraceBuilder;

/// Two users are created, read back, refreshed and deleted. The first is also tagged twice.
async fn users(prefix: &str) -> Trace {
    let mut run = TraceBuilder::new(prefix);
    let user = |name: &str| json!({ "UserName": format!("{prefix}-{name}") });
    for name in ["a", "b"] {
        let address = format!("aws_iam_user.{name}");
        run.call(Apply, &address, "iam:CreateUser", user(name))
            .await;
        run.call(Apply, &address, "iam:GetUser", user(name)).await;
        run.save(&address, json!({ "id": format!("{prefix}-{name}") }));
    }
    for key in ["one", "two", "three"] {
        let tags =
            json!({ "UserName": format!("{prefix}-a"), "Tags": [{ "Key": key, "Value": "" }] });
        run.call(Apply, "aws_iam_user.a", "iam:TagUser", tags).await;
    }
    run.call(Refresh, "aws_iam_user.a", "iam:GetUser", user("a"))
        .await;
    run.call(Refresh, "aws_iam_user.b", "iam:ListUserTags", user("b"))
        .await;
    run.call(Refresh, "", "iam:ListRoles", json!({})).await;
    run.call(Destroy, "aws_iam_user.a", "iam:ListUserPolicies", user("a"))
        .await;
    run.call(Destroy, "aws_iam_user.a", "iam:DeleteUser", user("a"))
        .await;
    run.call(Destroy, "aws_iam_user.b", "iam:DeleteUser", user("b"))
        .await;
    run.trace
}

/// The cloud chooses a VPC's id, so it differs between runs.
async fn vpc(is_in_state: bool) -> Trace {
    let mut run = TraceBuilder::new("sq1");
    let made = run
        .call(
            Apply,
            "aws_vpc.a",
            "ec2:CreateVpc",
            json!({ "CidrBlock": "10.0.0.0/16" }),
        )
        .await;
    let id = &made["Vpc"]["VpcId"];
    if is_in_state {
        run.save("aws_vpc.a", json!({ "alias": id, "id": id }));
    }
    run.call(
        Destroy,
        "aws_vpc.a",
        "ec2:DeleteVpc",
        json!({ "VpcId": id }),
    )
    .await;
    run.trace
}

async fn trials() -> Vec<PlannedTrial> {
    Planner::plan(
        FaultFreeRuns(&users("sq1").await, &users("sq2").await),
        None,
        true,
    )
    .planned
}

fn named<'a>(trials: &'a [PlannedTrial], name: &str) -> &'a PlannedTrial {
    trials
        .iter()
        .find(|trial| trial.name == name)
        .unwrap_or_else(|| panic!("no trial {name}"))
}

fn faults_under<'a>(trials: &'a [PlannedTrial], prefix: &str) -> Vec<&'a str> {
    trials
        .iter()
        .filter_map(|trial| trial.name.strip_prefix(prefix))
        .collect()
}

#[tokio::test]
async fn a_write_gets_every_fault_with_the_likeliest_first_and_only_a_kill_is_recovered_from() {
    let trials = trials().await;
    let mut faults = faults_under(&trials, "create/aws_iam_user.a/CreateUser/");
    faults.retain(|fault| *fault != "conflict");
    assert_eq!(
        faults,
        [
            "answer-lost",
            "denied",
            "throttled",
            "request-lost",
            "killed",
            "interrupted"
        ]
    );
    let lost = named(&trials, "create/aws_iam_user.a/CreateUser/answer-lost");
    let rule =
        r#"{"call":"iam:CreateUser","do":"drop-response","where":{"UserName":"{{ prefix }}-a"}}"#;
    assert_eq!(
        lost.keys()["steps"].to_string(),
        format!(r#"[{{"apply":{{"faults":[{rule}]}}}}]"#)
    );
    let killed = named(&trials, "create/aws_iam_user.a/CreateUser/killed");
    assert_eq!(killed.keys()["steps"][1], "recover");
    assert!(lost.record().transient && !killed.record().transient);
}

#[tokio::test]
async fn a_read_is_made_stale_only_after_a_write_of_its_own_step() {
    let trials = trials().await;
    assert_eq!(
        faults_under(&trials, "create/aws_iam_user.a/GetUser-after-CreateUser/"),
        ["denied", "stale"]
    );
    assert!(faults_under(&trials, "destroy/aws_iam_user.a/ListUserPolicies").is_empty());
}

#[tokio::test]
async fn a_repeated_write_is_tried_once_more_and_no_further() {
    let trials = trials().await;
    let nth = |name| named(&trials, name).keys()["steps"][0]["apply"]["faults"][0]["nth"].clone();
    assert_eq!(nth("create/aws_iam_user.a/TagUser/denied"), Value::Null);
    assert_eq!(nth("create/aws_iam_user.a/TagUser-again/denied"), 2);
    assert_eq!(
        faults_under(&trials, "create/aws_iam_user.a/TagUser-again/denied").len(),
        1
    );
}

#[tokio::test]
async fn a_refresh_read_gets_trials_under_its_owner_and_none_if_it_has_no_owner() {
    let trials = trials().await;
    assert_eq!(
        faults_under(&trials, "refresh/aws_iam_user.a/GetUser/"),
        ["denied", "server-error", "not-found"]
    );
    assert!(!faults_under(&trials, "refresh/aws_iam_user.b/ListUserTags/").is_empty());
    assert!(
        trials
            .iter()
            .all(|planned| planned.record().call != "iam:ListRoles")
    );
}

#[tokio::test]
async fn only_not_found_misleads_and_neither_it_nor_a_destroy_is_settled() {
    let trials = trials().await;
    let gone = named(&trials, "refresh/aws_iam_user.a/GetUser/not-found");
    assert!(gone.record().misled && gone.keys()["settle"] == false);
    assert_eq!(gone.record().alike, ["aws_iam_user.a", "aws_iam_user.b"]);
    let failing = named(&trials, "refresh/aws_iam_user.a/GetUser/server-error");
    assert!(
        !failing.record().misled
            && failing.keys()["settle"].is_null()
            && failing.keys()["retries"] == 2
    );
    assert_eq!(
        named(&trials, "destroy/aws_iam_user.a/DeleteUser/denied").keys()["settle"],
        false
    );
}

#[tokio::test]
async fn a_drift_falls_back_on_the_deletes_before_it_and_the_first_write_is_raced() {
    let trials = trials().await;
    assert!(
        named(&trials, "drift/aws_iam_user.a/DeleteUser")
            .fallbacks
            .is_empty()
    );
    let second = named(&trials, "drift/aws_iam_user.b/DeleteUser");
    assert_eq!(
        second.keys()["steps"][1]["cloud"]["params"],
        json!({ "UserName": "{{ prefix }}-b" })
    );
    assert_eq!(second.fallbacks.len(), 1);
    assert_eq!(named(&trials, "race").record().call, "iam:CreateUser");
}

#[tokio::test]
async fn a_drift_skips_dependents_only_while_it_leaves_out_a_related_write() {
    let mut run = TraceBuilder::new("sq1");
    let user = json!({ "UserName": "sq1-a" });
    let tags = json!({ "UserName": "sq1-a", "TagKeys": ["team"] });
    let calls = [
        (Apply, ("iam:CreateUser", user.clone())),
        (Destroy, ("iam:UntagUser", tags)),
        (Destroy, ("iam:DeleteUser", user)),
    ];
    for (action, (call, params)) in calls {
        run.call(action, "aws_iam_user.a", call, params).await;
    }
    let trials = Planner::plan(FaultFreeRuns(&run.trace, &run.trace), None, true).planned;
    let drift = named(&trials, "drift/aws_iam_user.a/DeleteUser");
    assert!(drift.record().skips_dependents);
    assert!(!drift.fallbacks[0].record().skips_dependents);
}

#[tokio::test]
async fn a_value_that_varies_filters_nothing_and_is_replayed_from_state() {
    let (first, second) = (vpc(true).await, vpc(true).await);
    assert_eq!(
        FaultFreeRuns(&first, &second).filter(&first.calls[1]),
        Value::Null
    );
    let planner = Planner::plan(FaultFreeRuns(&first, &second), None, true);
    let drift = named(&planner.planned, "drift/aws_vpc.a/DeleteVpc");
    assert_eq!(
        drift.keys()["steps"][1]["cloud"]["params"],
        json!({ "VpcId": "{{ state.aws_vpc.a.id }}" })
    );
    assert!(planner.left_out.is_empty());
}

#[tokio::test]
async fn a_drift_whose_value_varies_and_is_in_no_state_is_left_out() {
    let (first, second) = (vpc(false).await, vpc(false).await);
    let planner = Planner::plan(FaultFreeRuns(&first, &second), None, true);
    assert!(faults_under(&planner.planned, "drift/").is_empty());
    assert!(
        planner.left_out[0]
            .1
            .starts_with("drift/aws_vpc.a/DeleteVpc: ")
    );
}

#[tokio::test]
async fn in_virtual_time_faults_outlast_the_provider_and_its_retries_are_left_alone() {
    let trials = Planner::plan(
        FaultFreeRuns(&users("sq1").await, &users("sq2").await),
        None,
        false,
    )
    .planned;
    for name in [
        "CreateUser/answer-late",
        "GetUser-after-CreateUser/stays-stale",
    ] {
        let patient = named(&trials, &format!("create/aws_iam_user.a/{name}"));
        assert!(
            !patient.record().transient && patient.keys()["steps"][0]["apply"]["timeout"] == "3h"
        );
    }
    assert!(
        trials
            .iter()
            .all(|planned| planned.keys()["retries"].is_null())
    );
}

#[tokio::test]
async fn where_resources_that_come_in_any_order_share_a_call_the_engine_is_told_which_to_work_on() {
    let vpcs = async |b_needs: &[&str]| {
        let mut run = TraceBuilder::new("sq1");
        for (address, needs) in [("aws_vpc.a", &[][..]), ("aws_vpc.b", b_needs)] {
            let made = run
                .call(
                    Apply,
                    address,
                    "ec2:CreateVpc",
                    json!({ "CidrBlock": "10.0.0.0/16" }),
                )
                .await;
            run.save(address, json!({ "id": made["Vpc"]["VpcId"] }));
            run.trace.resources.last_mut().unwrap().dependencies =
                Some(needs.iter().map(|need| need.to_string()).collect());
        }
        let planned = Planner::plan(FaultFreeRuns(&run.trace, &run.trace), None, true).planned;
        let step =
            &named(&planned, "create/aws_vpc.b/CreateVpc/denied").keys()["steps"][0]["apply"];
        json!([step["target"], step["faults"][0]["nth"]])
    };
    assert_eq!(vpcs(&[]).await, json!(["aws_vpc.b", null]));
    assert_eq!(vpcs(&["aws_vpc.a"]).await, json!([null, 2]));
}
