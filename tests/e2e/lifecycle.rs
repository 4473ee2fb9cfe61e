//! The trials that need no fault: changes, odd values, varied answers, drift of values, import and upgrade.

use serde_json::{Value, json};

use crate::support::{Project, Ran};

const USER: &str = "resource \"aws_iam_user\" \"u\" {\n  name = var.prefix\n  tags = { team = \"red\" }\n}\n";

fn explore(program: &str, flags: &[&str]) -> (Project, Ran) {
    let project = Project::new();
    project.write("program/main.tf", program);
    let ran = project.finish(&mut project.explore(project.path("program"), flags));
    (project, ran)
}

fn bugs(ran: &Ran) -> Vec<&Value> {
    let all = ran.results["explore"]["findings"].as_array().unwrap().iter();
    all.filter(|found| found["blame"] == "provider").collect()
}

fn passed(ran: &Ran) -> Vec<&str> {
    let trials = ran.results["cases"].as_array().unwrap().iter().filter(|case| !case["trial"].is_null());
    trials.filter(|case| case["verdict"] == "pass").map(|case| case["name"].as_str().unwrap()).collect()
}

/// 6.26.0 tags a user under its new name before it has renamed it.
#[test]
fn a_batch_is_cut_down_to_the_two_arguments_that_go_wrong_together_and_handed_over_as_a_suite() {
    let flags = ["--trials=change", "--filter=/set/", "--no-confirm"];
    let (project, ran) = explore(USER, &[&flags[..], &["--provider=aws=6.26.0"]].concat());
    let [bug] = bugs(&ran)[..] else { panic!("not one bug") };
    assert_eq!(
        (ran.code, &bug["kind"], &bug["trials"]),
        (1, &json!("residue"), &json!(["change/aws_iam_user.u/set/name+tags"]))
    );
    assert_eq!(std::fs::read_to_string(project.path("program/main.tf")).unwrap(), USER);

    let (other, repro) = (Project::new(), project.path("out").join(bug["repro"].as_str().unwrap()));
    assert_eq!(other.finish(&mut other.command(&repro, &[])).finding()["signature"], bug["signature"]);
    assert_eq!(other.finish(&mut other.command(&repro, &["--provider=aws=6.46.0"])).code, 0);

    let (_, fixed) = explore(USER, &[&flags[..], &["--against=aws=6.26.0"]].concat());
    assert_eq!((fixed.code, &fixed.results["explore"]["fixed"][0]["signature"]), (0, &bug["signature"]));
    assert!(passed(&fixed).iter().any(|name| name.contains("/TagUser/denied/")));
}

#[test]
fn a_sound_resource_passes_every_kind() {
    let kinds = "--trials=drift,value,answer,import,upgrade";
    let (_, ran) = explore(
        USER,
        &[
            kinds,
            "--from=aws=5.45.0",
            "--no-confirm",
            "--filter=drift/",
            "--filter=value/",
            "--filter=answer/",
            "--filter=import/",
            "--filter=/plan",
        ],
    );
    assert_eq!((ran.code, bugs(&ran).len()), (0, 0));
    for trial in [
        "TagUser/Tags.Value/changed",
        "then-destroy",
        "null-element/tags",
        "unknown/",
        "by-id",
        "by-identity",
        "plan-with-no-refresh",
    ] {
        assert!(passed(&ran).iter().any(|name| name.contains(trial)), "{trial} did not pass");
    }
}

#[test]
fn arguments_and_nested_blocks_that_a_modules_resource_lacks_are_reached_and_what_is_refused_is_dropped() {
    let project = Project::new();
    project.write("program/main.tf", "module \"m\" { source = \"./m\" }\n");
    project.write("program/m/main.tf", "resource \"aws_ecr_repository\" \"r\" { name = \"app\" }\n");
    let ran =
        project.finish(&mut project.explore(project.path("program"), &["--list", "--trials=change,value"]));
    let named = |start: &str| ran.text.lines().filter(|line| line.starts_with(start)).collect::<String>();
    assert!(
        named("change/module.m.aws_ecr_repository.r/alter/")
            .contains("image_scanning_configuration.scan_on_push")
    );
    assert!(named("change/module.m.aws_ecr_repository.r/set/").contains("image_tag_mutability"));
    assert!(!named("value/module.m.aws_ecr_repository.r/empty/").contains("image_tag_mutability+"));
    assert!(named("create/").is_empty());
}

#[test]
fn an_empty_element_that_the_provider_drops_is_found_and_confirmed() {
    let program = "resource \"aws_vpc_dhcp_options\" \"o\" { domain_name = \"example.test\" }\n";
    let (_, ran) = explore(program, &["--trials=value", "--filter=empty-element/"]);
    let bug = bugs(&ran)
        .into_iter()
        .find(|it| it["trials"][0].as_str().unwrap().ends_with("/ntp_servers"))
        .unwrap();
    assert_eq!(json!([bug["kind"], bug["confirmed"]]), json!(["unstable-plan", true]));
}

#[test]
fn a_pulumi_project_gets_the_trials_that_need_no_edit_and_is_told_of_the_others() {
    let project = Project::new();
    project.write("program/Pulumi.yaml", "name: app\nruntime: python\n");
    let program = "import pulumi_aws as aws\n\nuser = aws.iam.User('it', name='app', tags={'team': 'red'})\n\
        aws.iam.UserPolicyAttachment('deny', user=user.name, policy_arn='arn:aws:iam::aws:policy/AWSDenyAll')\n";
    project.write("program/__main__.py", program);
    let flags = [
        "--no-confirm",
        "--from=aws=5.45.0",
        "--filter=import/aws_iam_user.it",
        "--filter=/changed",
        "--filter=empty-page",
        "--filter=upgrade/aws_iam_user.it/plan::",
    ];
    let ran = project.finish(&mut project.explore(project.path("program"), &flags));
    assert!(ran.text.contains("change and value trials: they need a Terraform program"));
    for kind in ["drift/", "answer/", "import/", "upgrade/"] {
        assert!(passed(&ran).iter().any(|name| name.starts_with(kind)), "no {kind} trial passed");
    }
}

#[test]
fn a_kind_that_is_mistyped_or_cannot_run_is_bad_input() {
    let (_, mistyped) = explore(USER, &["--trials=chnage"]);
    assert!(mistyped.code == 2 && mistyped.text.contains("did you mean `change`"));
    let (_, alone) = explore(USER, &["--trials=upgrade"]);
    assert!(alone.code == 2 && alone.text.contains("--from aws="));
}

#[test]
fn an_edit_of_what_is_not_there_is_shown_at_its_line() {
    let project = Project::with(&format!(
        "cases:\n  - name: a\n    terraform: {}\n    steps:\n      - apply:\n          edit: {{ resource: aws_iam_user.u, remove: path }}\n",
        crate::support::USER
    ));
    let ran = project.run(&[]);
    assert!(ran.code == 2 && ran.text.contains("suite.yaml:6") && ran.text.contains("no `path` to remove"));
}
