//! The trials that need no fault: changes, odd values, varied answers, drift of values, import and upgrade.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Project, Ran, installed};

const USER: &str =
    "resource \"aws_iam_user\" \"u\" {\n  name = var.prefix\n  tags = { team = \"red\" }\n}\n";

pub fn explore(program: &str, flags: &[&str]) -> (Project, Ran) {
    let project = Project::new();
    project.write("program/main.tf", program);
    let ran = project.finish(&mut project.explore(project.path("program"), flags));
    (project, ran)
}

pub fn bugs(ran: &Ran) -> Vec<&Value> {
    let all = ran.results["explore"]["findings"]
        .as_array()
        .unwrap()
        .iter();
    all.filter(|found| found["blame"] == "provider").collect()
}

pub fn passed(ran: &Ran) -> Vec<&str> {
    let trials = ran.results["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|case| !case["trial"].is_null());
    trials
        .filter(|case| case["verdict"] == "pass")
        .map(|case| case["name"].as_str().unwrap())
        .collect()
}

/// 6.26.0 tags a user under its new name before it has renamed it.
#[test]
fn a_batch_is_cut_down_to_the_two_arguments_that_go_wrong_together_and_handed_over_as_a_suite() {
    let flags = ["--trials=change", "--filter=/set/", "--no-confirm"];
    let (project, ran) = explore(USER, &[&flags[..], &["--provider=aws=6.26.0"]].concat());
    let [bug] = bugs(&ran)[..] else {
        panic!("not one bug")
    };
    assert_eq!(
        (ran.code, &bug["kind"], &bug["trials"]),
        (
            1,
            &json!("residue"),
            &json!(["change/aws_iam_user.u/set/name+tags"])
        )
    );
    assert_eq!(
        std::fs::read_to_string(project.path("program/main.tf")).unwrap(),
        USER
    );

    let (other, repro) = (
        Project::new(),
        project.path("out").join(bug["repro"].as_str().unwrap()),
    );
    assert_eq!(
        other.finish(&mut other.command(&repro, &[])).finding()["signature"],
        bug["signature"]
    );
    assert_eq!(
        other
            .finish(&mut other.command(&repro, &["--provider=aws=6.46.0"]))
            .code,
        0
    );

    let (_, fixed) = explore(USER, &[&flags[..], &["--against=aws=6.26.0"]].concat());
    assert_eq!((fixed.code, bugs(&fixed).len()), (0, 0));
    assert!(
        passed(&fixed)
            .iter()
            .any(|name| name.contains("/TagUser/denied/"))
    );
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
        assert!(
            passed(&ran).iter().any(|name| name.contains(trial)),
            "{trial} did not pass"
        );
    }
}

#[test]
fn arguments_and_nested_blocks_that_a_modules_resource_lacks_are_reached_and_what_is_refused_is_dropped()
 {
    let project = Project::new();
    project.write("program/main.tf", "module \"m\" { source = \"./m\" }\n");
    project.write(
        "program/m/main.tf",
        "resource \"aws_ecr_repository\" \"r\" { name = \"app\" }\n",
    );
    let ran = project.finish(&mut project.explore(
        project.path("program"),
        &["--list", "--trials=change,value"],
    ));
    let named = |start: &str| {
        ran.text
            .lines()
            .filter(|line| line.starts_with(start))
            .collect::<String>()
    };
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
    // The program gives the list's other element, so the finding rests on no value that the trial made up.
    let program = "resource \"aws_vpc_dhcp_options\" \"o\" { ntp_servers = [\"10.0.0.2\"] }\n";
    let (_, ran) = explore(program, &["--trials=value", "--filter=empty-element/"]);
    let bug = bugs(&ran)
        .into_iter()
        .find(|item| {
            item["trials"][0]
                .as_str()
                .unwrap()
                .ends_with("/ntp_servers")
        })
        .unwrap();
    assert_eq!(
        json!([bug["kind"], bug["confirmed"]]),
        json!(["unstable-plan", true])
    );
}

#[test]
fn a_pulumi_project_gets_trials_of_every_kind_that_needs_no_fault() {
    let project = Project::new();
    project.write("program/Pulumi.yaml", "name: app\nruntime: python\n");
    let program = "import pulumi_aws as aws\n\nuser = aws.iam.User('it', name='app', tags={'team': 'red'})\n\
        aws.iam.UserPolicyAttachment('deny', user=user.name, policy_arn='arn:aws:iam::aws:policy/AWSDenyAll')\n";
    project.write("program/__main__.py", program);
    let flags = [
        "--no-confirm",
        "--from=aws=5.45.0",
        "--filter=import/aws_iam_user.it/by-id",
        "--filter=change/aws_iam_user.it/alter",
        "--filter=unknown-alone/tags",
        "--filter=/changed",
        "--filter=empty-page",
        "--filter=upgrade/aws_iam_user.it/plan::",
    ];
    let ran = project.finish(&mut project.explore(project.path("program"), &flags));
    for kind in [
        "drift/", "answer/", "import/", "upgrade/", "change/", "value/",
    ] {
        assert!(
            passed(&ran).iter().any(|name| name.starts_with(kind)),
            "no {kind} trial passed"
        );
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
    assert!(
        ran.code == 2
            && ran.text.contains("suite.yaml:6")
            && ran.text.contains("no `path` to remove")
    );
}

/// The names of the trials that `explore --list` prints.
fn listed(program: &str, flags: &[&str]) -> Vec<String> {
    let (_, ran) = explore(program, &[&["--list"], flags].concat());
    ran.text
        .lines()
        .filter(|line| line.contains("/aws_"))
        .map(str::to_owned)
        .collect()
}

/// A group in a module, where both have an instance with this key, as HCL spells it.
fn keyed(key: &str, flags: &[&str]) -> Ran {
    let project = Project::new();
    let each = format!("for_each = toset([\"{key}\"])");
    project.write(
        "program/main.tf",
        &format!("module \"m\" {{\n  source = \"./m\"\n  {each}\n}}\n"),
    );
    project.write(
        "program/m/main.tf",
        &format!("resource \"aws_iam_group\" \"g\" {{\n  {each}\n  name = \"team\"\n}}\n"),
    );
    project.finish(&mut project.explore(project.path("program"), flags))
}

const ODD_KEY: &str = r#"$${a} %%{b} \"c\" \\ d.e[0], é\n{{ prefix }}\u00a0/"#;

#[test]
fn an_odd_key_gets_as_many_trials_as_a_plain_one() {
    let count = |key| {
        keyed(key, &["--list"])
            .text
            .lines()
            .filter(|line| line.contains("/module.m["))
            .count()
    };
    let plain = count("plain");
    assert!(plain > 20);
    assert_eq!(count(ODD_KEY), plain);
}

#[test]
fn a_suite_can_name_a_resource_by_an_odd_key() {
    let address = format!("aws_iam_group.g[\"{}\"]", ODD_KEY.replace("{{", r"{\u007b"));
    let program = format!(
        "resource \"aws_iam_group\" \"g\" {{\n  for_each = toset([\"{ODD_KEY}\"])\n  name = var.prefix\n}}\n"
    );
    let steps = json!([
        "apply",
        { "assert": { "state": format!("{address}.path"), "equals": "/" } },
        { "import": { "address": address, "id": format!("{{{{ state.{address}.id }}}}"), "afresh": true } },
        { "plan": { "replace": [address], "expect": { "actions": { &address: "replace" } } } },
    ]);
    let suite = json!({ "cases": [{ "name": "odd", "terraform": program, "steps": steps }] });
    let ran = Project::with(&suite.to_string()).run(&["--engine=terraform", "--engine=opentofu"]);
    assert_eq!(ran.verdicts(), ["pass", "pass"]);
}

#[test]
fn a_write_only_argument_costs_no_trial() {
    let count = |arguments: &str| {
        let program = format!(
            "resource \"aws_ssm_parameter\" \"p\" {{\n  name = var.prefix\n  type = \"SecureString\"\n{arguments}\n}}\n"
        );
        // Each argument of the program's has one trial in which it alone is unknown, so those are not counted.
        let names = listed(&program, &["--trials=change,value"]);
        names
            .iter()
            .filter(|name| !name.contains("/unknown-alone/"))
            .count()
    };
    let stored = count("value = \"planted-value\"");
    assert!(stored > 0);
    assert_eq!(
        count("value_wo = \"planted-value\"\nvalue_wo_version = 1"),
        stored
    );
}

/// The path of a provider that dies in its first call to IAM, and prints nothing.
fn dying_provider(project: &Project) -> String {
    let script =
        include_str!("dying_provider.py").replace("@PROVIDER@", installed("aws").to_str().unwrap());
    let python = installed("pulumi").with_file_name("python");
    let path = project.write(
        "dying/terraform-provider-aws",
        &format!("#!{}\n{script}", python.display()),
    );
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path.to_str().unwrap().to_owned()
}

#[test]
fn an_old_build_that_dies_in_an_upgrade_has_crashed_and_fails_nothing() {
    let builds = Project::new();
    let old = dying_provider(&builds);
    let (_, ran) = explore(
        USER,
        &[
            "--trials=upgrade",
            "--filter=/plan",
            &format!("--against=aws={old}"),
        ],
    );
    let found = &ran.results["explore"]["findings"][0];
    assert_eq!(found["kind"], "crash");
    assert!(
        found["message"]
            .as_str()
            .unwrap()
            .contains(&format!("the old build, aws {old}"))
    );
    assert!(!ran.text.contains("refused"));
    assert_ne!(ran.code, 1);
}

#[test]
fn a_new_build_that_dies_in_an_upgrade_has_crashed_on_either_path() {
    let project = Project::new();
    let new = dying_provider(&project);
    let steps = json!([
        { "apply": { "providers": { "aws": "6.46.0" } } },
        { "plan": { "providers": { "aws": "candidate" }, "expect": "clean" } },
    ]);
    project.write(
        "suite.yaml",
        &json!({ "cases": [{ "name": "a", "terraform": USER, "steps": steps }] }).to_string(),
    );
    let flag = format!("--provider=aws={new}");
    for flags in [vec![flag.as_str()], vec![flag.as_str(), "--isolated"]] {
        let ran = project.run(&flags);
        assert_eq!(ran.code, 1);
        assert_eq!(ran.finding()["signature"], "-/crash/refresh/-/- (died)");
        assert!(
            ran.finding()["message"]
                .as_str()
                .unwrap()
                .ends_with(&format!("the build was aws {new}"))
        );
    }
    assert_eq!(project.run(&["--provider=aws=6.46.0"]).verdicts(), ["pass"]);
}
