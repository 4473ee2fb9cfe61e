//! Bugs that a release has fixed: each must show on the version before, and not on the one after.
//!
//! `cargo test --test regressions` runs these. A plain `cargo test` does not, since they download many providers.

#[expect(dead_code, reason = "the end-to-end tests use the rest")]
#[path = "e2e/support.rs"]
mod support;

use serde_json::{Value, json};

use self::support::{Project, stackquake};

fn pair(suite: &str, bad: &str, good: &str, kind: &str) {
    let run = |version| {
        let project = Project::new();
        let provider = format!("--provider=aws={version}");
        project.finish(&mut project.command(format!("suites/regressions/{suite}.yaml"), &[&provider]))
    };
    let (bad, good) = (run(bad), run(good));
    assert_eq!((bad.code, bad.verdicts()), (1, vec!["fail", "pass"]));
    assert_eq!(bad.results["cases"][0]["findings"][0]["kind"], kind);
    assert_eq!((good.code, good.verdicts()), (0, vec!["pass", "pass"]));
}

/// `explore` gets the program and nothing else. `wanted` is the finding's kind, call and fault.
fn explored(program: &str, bad: &str, good: &str, wanted: [&str; 3]) {
    let finds = |version| {
        let (project, program) = (Project::new(), format!("suites/regressions/programs/{program}"));
        let ran = project.finish(&mut project.explore(program, &[&format!("--provider=aws={version}")]));
        assert_eq!(ran.results["explore"]["is_cut_short"], false);
        let is_it = |found: &&Value| {
            json!([found["kind"], found["fault"]["call"], found["fault"]["do"]]) == json!(wanted)
        };
        let mut all = ran.results["explore"]["findings"].as_array().unwrap().iter();
        all.find(is_it).map(|found| found["confirmed"] == true || found["kind"] == "gave-up")
    };
    assert_eq!((finds(bad), finds(good)), (Some(true), None));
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

    explore_18435: explored("role", "3.31.0", "3.35.0", ["orphan", "iam:GetRole", "stale"]);
    explore_23510: explored("versioned-bucket", "4.11.0", "4.14.0", ["stuck", "s3:DeleteBucket", "cloud"]);
    explore_27543: explored("instance", "4.37.0", "4.38.0", ["orphan", "ec2:RunInstances", "delay"]);
    explore_34099: explored("instance-profile", "5.38.0", "5.43.0", ["missed-drift", "iam:RemoveRoleFromInstanceProfile", "cloud"]);
    explore_34378: explored("attachment", "5.25.0", "5.26.0", ["gave-up", "iam:AttachRolePolicy", "error"]);
    explore_35502: explored("route-table", "5.34.0", "5.35.0", ["orphan", "ec2:CreateRouteTable", "drop-response"]);
}

#[test]
fn bisect_names_the_release_that_fixed_report_5() {
    let suite = "suites/reported/5-login-profile-replaced.yaml";
    let ran =
        Project::new().finish(stackquake().args(["bisect", suite, "--bad", "5.21.0", "--good", "5.58.0"]));
    assert_eq!(ran.code, 0);
    assert!(ran.text.contains("fixed in aws 5.46.0"));
}
