//! `explore`, and the comparison with a baseline.

use serde_json::{Value, json};

use crate::support::{Project, Ran, stackquake};

fn found(ran: &Ran) -> Vec<Value> {
    let one = |it: &Value| {
        json!([
            it["kind"],
            it["blame"],
            it["fault"]["call"],
            it["fault"]["do"]
        ])
    };
    ran.results["explore"]["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(one)
        .collect()
}

/// The repository's key has a part that a create which fails halfway does not save.
#[test]
fn a_type_outside_the_catalog_is_learnt_and_its_finding_is_confirmed_cut_down_and_not_tried_twice()
{
    let project = Project::new();
    project.write("program/main.tf", "resource \"aws_ecr_repository\" \"it\" { name = \"app\" }\nresource \"aws_iam_group\" \"bystander\" { name = \"b\" }\n");
    let flags = [
        "--filter=*ecr*CreateRepository/answer-lost",
        "--filter=*ecr*/denied",
        "--filter=drift/aws_ecr",
    ];
    let ran = project.finish(&mut project.explore(project.path("program"), &flags));
    assert_eq!(
        (ran.code, found(&ran)),
        (
            1,
            vec![json!([
                "orphan",
                "provider",
                "ecr:CreateRepository",
                "drop-response"
            ])]
        )
    );
    assert!(
        ran.verdicts().len() > 8
            && ran
                .verdicts()
                .iter()
                .filter(|verdict| **verdict != "pass")
                .count()
                == 1
    );
    let finding = &ran.results["explore"]["findings"][0];
    assert_eq!(finding["confirmed"], true);

    let repro = project.path("out").join(finding["repro"].as_str().unwrap());
    assert!(
        !std::fs::read_to_string(&repro)
            .unwrap()
            .contains("bystander")
    );
    let other = Project::new();
    let again = other.finish(&mut other.command(repro, &[]));
    assert_eq!(
        (again.code, &again.finding()["fault"]),
        (1, &finding["fault"])
    );

    let resumed = project.finish(project.explore(project.path("program"), &flags).args([
        "--no-confirm",
        "--budget=0s",
        "--filter=race",
    ]));
    assert_eq!(
        resumed.results["cases"].as_array().unwrap()[2..],
        ran.results["cases"].as_array().unwrap()[2..]
    );
    assert!(resumed.text.contains("1 trial: the budget had run out"));
}

#[test]
fn run_learns_a_type_too_unless_it_is_told_not_to() {
    let project = Project::with(
        "cases: [{ name: a, terraform: 'resource \"aws_internet_gateway\" \"it\" {}',
                   steps: [apply: { faults: [{ call: ec2:CreateInternetGateway, do: drop-response }] }] }]",
    );
    assert_eq!(project.run(&[]).finding()["kind"], "orphan");
    assert_eq!(
        project.run(&["--no-learning"]).results["cases"][0]["unchecked"],
        json!(["aws_internet_gateway.it"])
    );
}

#[test]
fn a_pulumi_project_is_explored() {
    let project = Project::new();
    project.write("program/Pulumi.yaml", "name: app\nruntime: python\n");
    project.write(
        "program/__main__.py",
        "import pulumi_aws as aws\n\naws.iam.Group('it', name='app')\naws.iam.User('next', name='next')\n",
    );
    let ran = project.finish(&mut project.explore(
        project.path("program"),
        &["--no-confirm", "--filter=CreateGroup/answer-lost"],
    ));
    assert_eq!(
        found(&ran),
        [json!([
            "orphan",
            "provider",
            "iam:CreateGroup",
            "drop-response"
        ])]
    );
    let trials = std::fs::read_to_string(project.path("out/trials.yaml")).unwrap();
    assert!(
        !trials.contains("aws_iam_user.next/GetGroup")
            && !trials.contains("aws_iam_group.it/CreateUser")
    );
}

#[test]
fn a_program_that_does_not_apply_has_no_fault_tried_or_blamed() {
    let project = Project::new();
    project.write("program/main.tf", r#"resource "aws_iam_user" "u" {}"#);
    let ran = project.finish(&mut project.explore(project.path("program"), &[]));
    assert!(
        ran.code == 3 && found(&ran).is_empty() && ran.text.contains("the program is at fault")
    );
}

#[test]
fn against_a_baseline_only_a_new_finding_fails() {
    let run = |own: &str, baseline: &str| {
        let project = Project::new();
        let flags = [
            &format!("--provider=aws={own}"),
            &format!("--against=aws={baseline}"),
            "--filter=::password-changed",
        ];
        let ran = project
            .finish(&mut project.command("suites/regressions/36926-password-changed.yaml", &flags));
        assert_eq!(
            project
                .finish(stackquake().arg("report").arg(project.path("out")))
                .code,
            ran.code
        );
        ran
    };
    let (broken, fixed, same) = (
        run("5.45.0", "5.46.0"),
        run("5.46.0", "5.45.0"),
        run("5.45.0", "5.45.0"),
    );
    assert_eq!((broken.code, &broken.finding()["new"]), (1, &json!(true)));
    assert_eq!(
        (fixed.code, &fixed.results["cases"][0]["fixed"][0]["kind"]),
        (0, &json!("unstable-plan"))
    );
    assert_eq!((same.code, &same.finding()["new"]), (0, &json!(false)));
}

#[test]
fn an_inconclusive_baseline_is_no_pass() {
    // Only 6.x knows a resource's own `region`.
    let project = Project::with(
        r#"cases: [{ name: a, terraform: "resource \"aws_cloudwatch_log_group\" \"g\" {\n name = var.prefix\n region = \"us-east-1\"\n}" }]"#,
    );
    let ran = project.run(&["--against=aws=5.45.0"]);
    assert!(ran.code == 3 && ran.text.contains("the baseline is inconclusive"));
}

#[test]
fn an_exploration_that_tries_nothing_is_no_pass() {
    let project = Project::new();
    project.write(
        "program/main.tf",
        r#"resource "aws_iam_group" "g" { name = "g" }"#,
    );
    let code = |flag| {
        project
            .finish(&mut project.explore(project.path("program"), &[flag]))
            .code
    };
    assert_eq!((code("--filter=nothing"), code("--budget=0s")), (2, 3));
}

#[test]
fn runs_of_one_case_with_two_builds_stay_apart_when_merged() {
    let runs = ["--provider=aws=5.45.0", "--provider=aws=5.46.0"].map(|build| {
        let project = Project::new();
        project.finish(&mut project.command(
            "suites/regressions/36926-password-changed.yaml",
            &[build, "--filter=::password"],
        ));
        project
    });
    let merged = Project::new();
    merged.finish(
        stackquake()
            .arg("report")
            .args(runs.iter().map(|run| run.path("out")))
            .arg("--out")
            .arg(merged.path("out")),
    );
    let again = merged.finish(stackquake().arg("report").arg(merged.path("out")));
    assert!(again.code == 1 && again.text.contains("1 pass, 1 fail"));
}

#[test]
fn what_a_resource_depends_on_is_deleted_under_it_also_where_the_two_are_the_whole_program() {
    let project = Project::new();
    project.write("program/main.tf", "resource \"aws_iam_user\" \"u\" { name = \"u\" }\nresource \"aws_iam_access_key\" \"k\" { user = aws_iam_user.u.name }\n");
    let ran = project
        .finish(&mut project.explore(project.path("program"), &["--list", "--filter=drift/"]));
    assert!(
        ran.text
            .contains("\ndrift/aws_iam_user.u/DeleteUser-under-aws_iam_access_key.k\n")
    );
}

#[test]
fn a_resource_that_cannot_run_costs_only_itself_and_what_depends_on_it() {
    let project = Project::new();
    project.write(
        "program/main.tf",
        r#"
resource "aws_iam_user" "sound" { name = var.prefix }
resource "aws_iam_group_policy_attachment" "broken" {
  group      = "no-such-group"
  policy_arn = "arn:aws:iam::123456789012:policy/none"
}
resource "aws_iam_group" "behind" {
  name       = var.prefix
  depends_on = [aws_iam_group_policy_attachment.broken]
}"#,
    );
    let flags = ["--no-confirm", "--filter=/answer-lost", "--trials=fault"];
    for _ in 0..2 {
        let ran = project.finish(&mut project.explore(project.path("program"), &flags));
        assert_eq!(
            (ran.code, &ran.results["explore"]["findings"][0]["trials"]),
            (
                1,
                &serde_json::json!(["create/aws_iam_user.sound/CreateUser/answer-lost"])
            )
        );
        assert!(
            ran.text.contains("3 resources: 1 fail, 2 not tried")
                && ran.text.contains("aws_iam_group.behind")
        );
    }
}

#[test]
fn a_data_source_that_cannot_be_read_costs_only_what_depends_on_it() {
    let project = Project::new();
    project.write(
        "program/group/main.tf",
        "variable \"name\" {}\nresource \"aws_iam_group\" \"it\" { name = var.name }\n",
    );
    project.write(
        "program/main.tf",
        r#"
data "aws_iam_role" "missing" { name = "no-such-role" }
module "behind" {
  source = "./group"
  name   = data.aws_iam_role.missing.id
}
module "sound" {
  source = "./group"
  name   = var.prefix
}
resource "aws_iam_user" "each" {
  for_each = data.aws_iam_role.missing.tags
  name     = each.key
}
resource "aws_iam_group_policy_attachment" "fails_later" {
  group      = "no-such-group"
  policy_arn = "arn:aws:iam::123456789012:policy/none"
}"#,
    );
    let flags = ["--no-confirm", "--filter=CreateGroup/answer-lost"];
    let ran = project.finish(&mut project.explore(project.path("program"), &flags));
    assert_eq!(
        ran.results["explore"]["findings"][0]["trials"],
        serde_json::json!(["create/module.sound.aws_iam_group.it/CreateGroup/answer-lost"])
    );
    for line in [
        "3 resources: 1 fail, 2 not tried",
        "module.behind.aws_iam_group.it",
        "aws_iam_user.each: it depends on what cannot be planned",
    ] {
        assert!(ran.text.contains(line), "{line}");
    }
}
