//! `--baseline` and `--accept`.

use crate::support::{Project, stackquake};

fn case(kind: &str, fault: &str) -> String {
    let (program, call) = (
        format!("resource \"aws_iam_{}\" \"it\" {{ name = var.prefix }}", kind.to_lowercase()),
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
    let lost = [case("User", "drop-response"), case("Group", "drop-response")];
    assert!(run(&lost[..1], &[]).text.contains("add --accept"));
    assert_eq!(run(&lost[..1], &["--accept", "--provider=aws=5.45.0"]).code, 0);
    assert!(
        read().contains("format: 1")
            && read().contains("aws_iam_user/orphan/create/answer-lost/iam:CreateUser")
    );
    project.write(
        "known.yaml",
        &read().replace("reason: \"\"", "reason: 'it is: \"old\"'").replace('\n', "\r\n"),
    );

    let next = run(&lost, &["--provider=aws=5.46.0"]);
    assert_eq!((next.code, next.verdicts()), (1, vec!["known", "fail"]));
    let mut report = stackquake();
    assert_eq!(project.finish(report.arg("report").arg(project.path("out"))).code, 1);
    assert_eq!(project.finish(report.arg("--accept").arg("--baseline").arg(&file)).code, 0);
    assert!(read().contains("it is: ") && read().find("aws_iam_group") < read().find("aws_iam_user"));

    let fixed = run(&[case("User", "throttle")], &["--accept"]);
    assert!(fixed.code == 0 && fixed.text.contains("Fixed since the baseline\n  aws_iam_user/orphan"));
    assert!(read().contains("aws_iam_group") && !read().contains("aws_iam_user"));
}
