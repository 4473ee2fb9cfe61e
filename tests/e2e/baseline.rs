//! `--baseline` and `--accept`.

use crate::support::{Project, stackquake};

fn case(kind: &str, fault: &str) -> String {
    let (program, call) = (
        format!(
            "resource \"aws_iam_{}\" \"it\" {{ name = var.prefix }}",
            kind.to_lowercase()
        ),
        format!("iam:Create{kind}"),
    );
    format!(
        "  - {{ name: {kind}, terraform: '{program}', steps: [apply: {{ faults: [{{ call: {call}, do: {fault} }}] }}] }}\n"
    )
}

#[test]
fn a_baseline_holds_on_the_next_version_fails_on_what_is_new_and_says_what_is_fixed() {
    let project = Project::new();
    let file = project.path("known.yaml");
    let run = |cases: &[String], flags: &[&str]| {
        project.write("suite.yaml", &format!("cases:\n{}", cases.concat()));
        project.run(&[&["--baseline", file.to_str().unwrap()], flags].concat())
    };
    let read = || std::fs::read_to_string(&file).unwrap();
    let lost = [
        case("User", "drop-response"),
        case("Group", "drop-response"),
    ];
    assert!(run(&lost[..1], &[]).text.contains("add --accept"));
    assert_eq!(
        run(&lost[..1], &["--accept", "--provider=aws=5.45.0"]).code,
        0
    );
    assert!(
        read().contains("format: 1")
            && read().contains("aws_iam_user/orphan/create/answer-lost/iam:CreateUser")
    );
    project.write(
        "known.yaml",
        &read()
            .replace("reason: \"\"", "reason: 'it is: \"old\"'")
            .replace('\n', "\r\n"),
    );

    let next = run(&lost, &["--provider=aws=5.46.0"]);
    assert_eq!((next.code, next.verdicts()), (1, vec!["known", "fail"]));
    let mut report = stackquake();
    assert_eq!(
        project
            .finish(report.arg("report").arg(project.path("out")))
            .code,
        1
    );
    assert_eq!(
        project
            .finish(report.arg("--accept").arg("--baseline").arg(&file))
            .code,
        0
    );
    assert!(
        read().contains("it is: ") && read().find("aws_iam_group") < read().find("aws_iam_user")
    );

    let fixed = run(&[case("User", "throttle")], &["--accept"]);
    assert!(
        fixed.code == 0
            && fixed
                .text
                .contains("Fixed since the baseline\n  aws_iam_user/orphan")
    );
    assert!(read().contains("aws_iam_group") && !read().contains("aws_iam_user"));
}

/// Two updates of one type that fail for different reasons.
const FAILURES: &str = r#"
x-policy: &policy |
  resource "aws_iam_policy" "p" {
    name   = var.prefix
    policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = var.effect, Action = "s3:GetObject", Resource = "*" }] })
    tags   = { for n in range(var.tags) : "k${n}" => "v" }
  }
cases:
  - name: malformed
    terraform: *policy
    steps: [apply: { vars: { effect: Allow, tags: 1 } }, apply: { vars: { effect: Maybe } }]
    settle: false
  - name: too-many-tags
    terraform: *policy
    steps: [apply: { vars: { effect: Allow, tags: 1 } }, apply: { vars: { tags: 60 } }]
    settle: false
"#;

#[test]
fn a_released_baseline_is_migrated_and_excuses_no_other_failure_of_its_type() {
    let project = Project::with(FAILURES);
    let released = include_str!("../fixtures/29776aa-baseline.yaml");
    let file = project.write("known.yaml", released);
    let run =
        |flags: &[&str]| project.run(&[&["--baseline", file.to_str().unwrap()], flags].concat());
    let read = || std::fs::read_to_string(&file).unwrap();
    assert_eq!(run(&[]).verdicts(), ["known", "fail"]);
    assert_eq!(read(), released);

    assert_eq!(run(&["--accept", "--filter=malformed"]).code, 0);
    let renewed = released.replace(
        "(fails)",
        "(fails) error=iam:CreatePolicyVersion:MalformedPolicyDocument",
    );
    assert_eq!(read(), renewed);

    let elsewhere = run(&["--engine=opentofu", "--provider=aws=5.46.0"]);
    assert_eq!(
        (elsewhere.code, elsewhere.verdicts()),
        (1, vec!["known", "fail"])
    );
}
