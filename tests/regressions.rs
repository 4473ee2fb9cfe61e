//! Bugs that a release has fixed: each must show on the version before, and not on the one after.
//!
//! `cargo test --test regressions` runs these. A plain `cargo test` does not, since they download many providers.

#[expect(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "e2e/support.rs"]
mod support;

use std::path::Path;

use serde_json::{Value, json};

use self::support::{Project, installed, stackquake, workflow_step};

fn pair(suite: &str, bad: &str, good: &str, kind: &str) {
    let run = |version| {
        let project = Project::new();
        let provider = format!("--provider=aws={version}");
        project
            .finish(&mut project.command(format!("suites/regressions/{suite}.yaml"), &[&provider]))
    };
    let (bad, good) = (run(bad), run(good));
    assert_eq!((bad.code, bad.verdicts()), (1, vec!["fail", "pass"]));
    assert_eq!(bad.results["cases"][0]["findings"][0]["kind"], kind);
    assert_eq!((good.code, good.verdicts()), (0, vec!["pass", "pass"]));
}

/// `explore` gets the program and nothing else. `wanted` is the finding's kind, call and fault.
fn explored(program: &str, bad: &str, good: &str, wanted: [&str; 3]) {
    let finds = |version| {
        let (project, program) = (
            Project::new(),
            format!("suites/regressions/programs/{program}"),
        );
        let ran =
            project.finish(&mut project.explore(program, &[&format!("--provider=aws={version}")]));
        assert_eq!(ran.results["explore"]["is_cut_short"], false);
        let is_it = |found: &&Value| {
            json!([found["kind"], found["fault"]["call"], found["fault"]["do"]]) == json!(wanted)
        };
        let mut all = ran.results["explore"]["findings"]
            .as_array()
            .unwrap()
            .iter();
        all.find(is_it)
            .map(|found| found["confirmed"] == true || found["kind"] == "gave-up")
    };
    assert_eq!((finds(bad), finds(good)), (Some(true), None));
}

/// The same for the trials of one kind, which `flags` name. `wanted` is the finding's signature.
fn explored_for(program: &str, bad: &str, good: &str, flags: &[&str], wanted: &str) {
    let finds = |version| {
        let (project, program) = (
            Project::new(),
            format!("suites/regressions/programs/{program}"),
        );
        let ran = project.finish(
            project
                .explore(program, flags)
                .arg(format!("--provider=aws={version}")),
        );
        assert_eq!(ran.results["explore"]["is_cut_short"], false);
        let mut all = ran.results["explore"]["findings"]
            .as_array()
            .unwrap()
            .iter();
        all.find(|found| found["signature"] == wanted)
            .map(|found| found["confirmed"] == true)
    };
    assert_eq!((finds(bad), finds(good)), (Some(true), None));
}

/// Runs the release gate's own step in a folder that holds one program, and gives its exit code.
fn gate(program: &str, build: &str, last: &str, from: &str, budget: &str) -> i32 {
    let project = Project::new();
    let source =
        std::fs::read_to_string(format!("suites/regressions/programs/{program}/main.tf")).unwrap();
    project.write(&format!("{program}/main.tf"), &source);
    std::fs::create_dir(project.path("built")).unwrap();
    let link =
        |target: &Path, name| std::os::unix::fs::symlink(target, project.path(name)).unwrap();
    link(
        Path::new(env!("CARGO_BIN_EXE_stackquake")),
        "built/stackquake",
    );
    link(
        &installed(&format!("aws={build}")),
        "built/terraform-provider-aws",
    );
    let mut step = workflow_step("ci/release-gate.yml", "Explore");
    step.current_dir(project.path(""))
        .env("GITHUB_STEP_SUMMARY", project.path("summary.md"));
    step.envs([
        ("LAST", last),
        ("FROM", from),
        ("PROGRAMS", "*"),
        ("SHARD", "hash:1/1"),
        ("BUDGET", budget),
    ]);
    project.finish(&mut step).code
}

/// The gate is red for `bad` with a budget too short for one trial of each kind and with an ample one, and green for
/// `good` against `other`. A budget in between may end before the bug's trial, so its exit code is only printed.
fn gated(program: &str, bad: &str, good: &str, other: &str, from: &str) {
    let codes = ["3s", "40s", "20m"].map(|budget| gate(program, bad, good, from, budget));
    println!("{program}: {bad} against {good} gives {codes:?}");
    assert!([1, 3].contains(&codes[0]), "{codes:?}");
    assert_eq!(codes[2], 1);
    assert_eq!(gate(program, good, other, from, "20m"), 0);
}

macro_rules! tests {
    ($($name:ident: $check:expr;)*) => { $(#[test] fn $name() { $check })* };
}

tests! {
    suite_18435: pair("18435-stale-role", "3.31.0", "3.35.0", "orphan");
    suite_23124: pair("23124-refused-inline-policy", "5.58.0", "5.62.0", "orphan");
    suite_23510: pair("23510-bucket-deleted", "4.11.0", "4.14.0", "stuck");
    suite_27543: pair("27543-late-instance", "4.37.0", "4.38.0", "orphan");
    suite_34099: pair("34099-role-removed-from-profile", "5.38.0", "5.43.0", "missed-drift");
    suite_34378: pair("34378-attachment-conflict", "5.25.0", "5.26.0", "expectation");
    suite_35502: pair("35502-lost-route-table", "5.34.0", "5.35.0", "orphan");
    suite_36926: pair("36926-password-changed", "5.45.0", "5.46.0", "unstable-plan");
    suite_39833: pair("39833-refused-condition", "5.72.1", "5.73.0", "stuck");
    suite_14584: pair("14584-member-left-out", "3.1.0", "3.2.0", "crash");
    suite_25326: pair("25326-item-key-removed", "4.14.0", "4.23.0", "residue");
    suite_31253: pair("31253-list-reordered", "4.66.1", "4.67.0", "unstable-plan");
    suite_33531: pair("33531-conflict-on-delete", "5.17.0", "5.18.0", "expectation");
    suite_38869: pair("38869-null-tag", "5.65.0", "5.66.0", "unstable-plan");
    suite_39427: pair("39427-empty-element", "5.68.0", "5.69.0", "crash");
    suite_44330: pair("44330-update-after-upgrade", "6.13.0", "6.14.1", "stuck");
    suite_44442: pair("44442-argument-unset", "6.14.1", "6.15.0", "expectation");
    suite_45608: pair("45608-name-and-tags", "6.26.0", "6.27.0", "residue");
    suite_45985: pair("45985-destroy-without-refresh", "6.26.0", "6.30.0", "expectation");

    gate_44330: gated("policy", "6.14.0", "6.13.0", "6.13.0", "5.100.0");
    gate_45608: gated("tagged-user", "6.26.0", "6.27.0", "6.30.0", "6.27.0");
    gate_45985: gated("zone", "6.26.0", "6.30.0", "6.46.0", "6.30.0");
    gate_39427: gated("dhcp-options", "5.68.0", "5.69.0", "5.100.0", "5.69.0");
    gate_34099: gated("instance-profile", "5.38.0", "5.45.0", "5.46.0", "5.45.0");

    explore_18435: explored("role", "3.31.0", "3.35.0", ["orphan", "iam:GetRole", "stale"]);
    explore_23510: explored("versioned-bucket", "4.11.0", "4.14.0", ["stuck", "s3:DeleteBucket", "cloud"]);
    explore_27543: explored("instance", "4.37.0", "4.38.0", ["orphan", "ec2:RunInstances", "delay"]);
    explore_34099: explored("instance-profile", "5.38.0", "5.43.0", ["missed-drift", "iam:RemoveRoleFromInstanceProfile", "cloud"]);
    explore_34378: explored("attachment", "5.25.0", "5.26.0", ["gave-up", "iam:AttachRolePolicy", "error"]);
    explore_35502: explored("route-table", "5.34.0", "5.35.0", ["orphan", "ec2:CreateRouteTable", "drop-response"]);
    explore_33531: explored("bucket-policy", "5.17.0", "5.18.0", ["gave-up", "s3:DeleteBucketPolicy", "error"]);

    explore_14584: explored_for("repository", "3.1.0", "3.2.0", &["--trials=answer"],
        "-/crash/refresh/answer-edited/ecr:DescribeRepositories aws.flattenEcrRepositoryEncryptionConfiguration");
    explore_25326: explored_for("table-item", "4.14.0", "4.23.0", &["--trials=change", "--filter=table_item"],
        "aws_dynamodb_table_item/residue/update/-/- item");
    explore_31253: explored_for("oidc-provider", "4.66.1", "4.67.0", &["--trials=answer"],
        "aws_iam_openid_connect_provider/unstable-plan/refresh/list-reordered/iam:GetOpenIDConnectProvider (replace) client_id_list");
    // In 5.66.0 an empty map of tags is still unstable, which is another bug with the same signature.
    explore_38869: explored_for("ingress-rule", "5.65.0", "5.66.0", &["--trials=value", "--filter=*ingress_rule*/null-element/*"],
        "aws_vpc_security_group_ingress_rule/unstable-plan/refresh/-/- tags");
    explore_39427: explored_for("dhcp-options", "5.68.0", "5.69.0", &["--trials=value"],
        "aws_vpc_dhcp_options/crash/create/-/- ec2.(*dhcpOptionsMap).resourceDataToDHCPConfigurations");
    explore_44330: explored_for("policy", "6.13.0", "6.14.1", &["--trials=upgrade", "--from=aws=5.100.0"],
        "aws_iam_policy/expectation/refresh/-/- (fails) error=identity");
    explore_45608: explored_for("tagged-user", "6.26.0", "6.27.0", &["--trials=change"],
        "aws_iam_user/residue/update/-/- (fails) TagUser");
    explore_45985: explored_for("zone", "6.26.0", "6.30.0", &["--trials=drift"],
        "aws_route53_zone/expectation/drift/out-of-band/route53:DeleteHostedZone (fails) error=other");
}

#[test]
fn the_release_guides_command_names_the_regression_of_6_14_0() {
    let (project, flags) = (
        Project::new(),
        [
            "--provider=aws=6.14.0",
            "--against=aws=6.13.0",
            "--from=aws=5.100.0",
            "--trials=upgrade",
        ],
    );
    let ran = project.finish(&mut project.explore("suites/regressions/programs/policy", &flags));
    let new = ran.results["explore"]["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|found| found["new"] == true);
    assert_eq!(ran.code, 1);
    assert!(
        new.map(|found| found["message"].to_string())
            .any(|message| message.contains("Missing Resource Identity"))
    );
}

/// The batch that holds `port` cannot be compared as a whole, because of another of its arguments.
#[test]
fn a_bug_in_a_batch_that_cannot_be_compared_is_found() {
    let project = Project::new();
    project.write(
        "program/main.tf",
        r#"resource "aws_redshift_cluster" "it" {
  cluster_identifier  = "analytics"
  node_type           = "ra3.large"
  master_username     = "analyst"
  master_password     = "Invented-456"
  port                = 5439
  skip_final_snapshot = true
}"#,
    );
    let flags = [
        "--provider=aws=6.28.0",
        "--no-confirm",
        "--filter=change/*/set/*+port+*",
    ];
    let ran = project.finish(&mut project.explore(project.path("program"), &flags));
    let mut findings = ran.results["explore"]["findings"]
        .as_array()
        .unwrap()
        .iter();
    assert!(
        findings.any(|found| found["signature"] == "aws_redshift_cluster/residue/update/-/- port")
    );
}

#[test]
fn bisect_names_the_release_that_fixed_report_5() {
    let suite = "suites/reported/5-login-profile-replaced.yaml";
    let ran = Project::new()
        .finish(stackquake().args(["bisect", suite, "--bad", "5.21.0", "--good", "5.58.0"]));
    assert_eq!(ran.code, 0);
    assert!(ran.text.contains("fixed in aws 5.46.0"));
}

/// Each case lists its bug as known, and is followed by a control that must pass.
#[test]
fn the_newest_providers_still_have_the_bugs_that_the_manual_lists() {
    let project = Project::new();
    let ran = project.finish(&mut project.command("suites/live", &[]));
    assert_eq!(ran.code, 0);
    assert!(
        ran.verdicts()
            .chunks(2)
            .all(|pair| pair == ["known", "pass"])
    );
}
