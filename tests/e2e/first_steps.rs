//! What a newcomer meets: `init`, the shipped suites, the manual's examples, and the flags for a second look.

use crate::support::{Project, USER, stackquake};

#[test]
fn init_writes_a_suite_that_passes_and_overwrites_nothing() {
    let project = Project::new();
    project.write("main.tf", "variable \"name\" {}\nvariable \"path\" {}\nresource \"aws_iam_user\" \"u\" {\nname = var.name\npath = var.path\n}\n");
    project.write("terraform.tfvars", "path = \"/own/\"\n");
    let in_folder =
        |words: &[&str]| project.finish(stackquake().current_dir(project.path("")).args(words));
    assert_eq!(in_folder(&["init"]).code, 0);
    let suite = std::fs::read_to_string(project.path("stackquake.yaml")).unwrap();
    let (_, schema) = suite
        .lines()
        .next()
        .unwrap()
        .split_once("$schema=")
        .unwrap();
    assert!(project.path(schema).is_file());
    assert_eq!(
        in_folder(&["run", "stackquake.yaml", "--out", "out"]).verdicts(),
        ["pass", "pass"]
    );
    assert_eq!(in_folder(&["init"]).code, 2);
}

#[test]
fn validate_installs_the_models_and_not_the_emulator() {
    let project = Project::with("cases: [{ name: a, terraform: 'locals {}' }]");
    let run = |words: &[&str]| {
        let mut command = stackquake();
        command
            .current_dir(project.path(""))
            .env("STACKQUAKE_CACHE", project.path("cache"));
        project.finish(command.args(words))
    };
    let validated = run(&["validate", "suite.yaml"]);
    assert_eq!(validated.code, 0, "{}", validated.text);
    let tools = run(&["tools"]).text;
    assert!(
        tools.starts_with("botocore ") && !tools.contains("moto "),
        "{tools}"
    );
    assert!(
        run(&["tools", "prune", "botocore"])
            .text
            .contains("removed botocore")
    );
}

#[test]
fn the_shipped_suites_need_no_checkout_and_never_stand_in_for_the_users_own() {
    let project = Project::new();
    let list = |path| {
        project.finish(
            stackquake()
                .current_dir(project.path(""))
                .args(["list", path]),
        )
    };
    let in_checkout = project
        .finish(stackquake().args(["list", "suites/conformance"]))
        .text;
    assert_eq!(
        (list("suites/conformance").text, list("suites").code),
        (in_checkout.clone(), 2)
    );
    project.write("suites/own.yaml", "");
    assert_eq!(
        (
            list("shipped:conformance").text,
            list("suites/conformance").code
        ),
        (in_checkout, 2)
    );
    assert!(
        list("shipped:reportd")
            .text
            .contains("did you mean `shipped:reported`?")
    );
}

#[test]
fn a_case_can_be_repeated_watched_and_rerun_if_it_failed() {
    let project = Project::new();
    let mark = project.path("mark");
    let flaky = format!(
        r#"resource "terraform_data" "d" {{ input = fileexists("{0}") }}
          resource "terraform_data" "e" {{
            depends_on = [terraform_data.d]
            provisioner "local-exec" {{ command = "touch {0}" }}
          }}"#,
        mark.display()
    );
    project.write("suite.yaml", &format!("cases:\n  - {{ name: sound, terraform: {USER} }}\n  - name: flaky\n    terraform: |\n      {flaky}\n"));
    let ran = project.run(&["--repeat=2", "--jobs=1", "-v", "--trust-program"]);
    assert_eq!(ran.verdicts(), ["pass", "pass", "fail", "pass"]);
    assert!(
        ran.text
            .contains("flaky: suite::flaky::terraform: 1 fail unstable-plan, 1 pass")
            && !ran.text.contains("flaky: suite::sound")
    );
    assert!(
        ran.text
            .lines()
            .any(|line| line.starts_with("sound#2") && line.ends_with("iam:CreateUser  200"))
            && !ran.text.contains('\x1b')
    );

    let rerun = || {
        project.finish(
            stackquake()
                .args(["run", "--trust-program", "--rerun-failed"])
                .arg(project.path("out"))
                .arg("--out")
                .arg(project.path("out")),
        )
    };
    let again = rerun();
    assert_eq!(
        (again.verdicts(), &again.results["cases"][0]["name"]),
        (vec!["pass"], &"flaky".into())
    );
    assert!(rerun().text.contains("no case failed"));
}

#[test]
fn a_rerun_must_name_the_build_that_failed() {
    let project = Project::with(&format!(
        "cases: [{{ name: a, terraform: {USER}, steps: [plan: {{ expect: empty }}], settle: false }}]"
    ));
    let summary = project.path("summary.md");
    assert_eq!(
        project
            .run(&[
                "--provider=aws=5.45.0",
                &format!("--markdown={}", summary.display())
            ])
            .code,
        1
    );
    assert!(
        std::fs::read_to_string(summary)
            .unwrap()
            .contains("## Failed\n\n```text\nFAIL  suite::a  [terraform 1.15.5, aws 5.45.0")
    );
    let ran = project.finish(
        stackquake()
            .args(["run", "--rerun-failed"])
            .arg(project.path("out")),
    );
    assert!(ran.code == 2 && ran.text.contains("--provider aws=5.45.0"));
}

#[test]
fn completions_know_the_commands() {
    let ran = Project::new().finish(stackquake().args(["completions", "bash"]));
    assert!(ran.text.contains("from-log") && ran.text.contains("--rerun-failed"));
}

/// A block with no `cases` is a part of a suite, and is put in its place by its first key.
#[test]
fn the_manuals_examples_are_valid() {
    let (project, root) = (
        Project::new(),
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")),
    );
    let pages = walkdir::WalkDir::new(root.join("docs"))
        .into_iter()
        .flatten()
        .map(|entry| entry.into_path());
    let mut count = 0;
    for page in pages
        .chain([root.join("README.md")])
        .filter(|page| page.extension().is_some_and(|ending| ending == "md"))
    {
        for block in std::fs::read_to_string(&page)
            .unwrap()
            .split("```yaml\n")
            .skip(1)
        {
            let example = block.split("```").next().unwrap();
            let indented = |depth| {
                example
                    .lines()
                    .map(|line| format!("{}{line}\n", " ".repeat(depth)))
                    .collect::<String>()
            };
            let case = format!("cases:\n  - name: a\n    terraform: {USER}\n");
            let suite = match example.split(':').next().unwrap() {
                _ if example.lines().any(|line| line == "cases:") => example.to_owned(),
                // This is a baseline file, which `baseline.rs` tests.
                "format" if example.contains("signature:") => continue,
                "- name" => format!("cases:\n{example}"),
                "targets" => format!("{example}{case}"),
                "cloudformation" => format!(
                    "{case}catalog:\n  it:\n    created: {{ call: ecr:CreateRepository, key: {{ name: request.repositoryName }} }}\n    \
                     read: {{ call: ecr:DescribeRepositories }}\n    delete: {{ call: ecr:DeleteRepository, params: {{ repositoryName: a }} }}\n    resources: {{}}\n{}",
                    indented(4)
                ),
                _ => case + &indented(4),
            };
            count += 1;
            project.write(
                &format!("{}-{count}.yaml", page.file_stem().unwrap().display()),
                &suite,
            );
        }
    }
    let contract = "lifecycle.contract.yaml";
    project.write(
        contract,
        &std::fs::read_to_string(root.join("suites/conformance").join(contract)).unwrap(),
    );
    assert!(count > 10);
    assert_eq!(
        project
            .finish(stackquake().arg("validate").arg(project.path("")))
            .code,
        0
    );
}

#[test]
fn every_case_of_the_shipped_suites_has_a_recorded_history() {
    let suites = [
        "suites/reported",
        "suites/regressions",
        "suites/conformance/storage.yaml",
    ];
    let listed = Project::new()
        .finish(stackquake().arg("list").args(suites))
        .text;
    let recorded = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus/shipped"));
    assert_eq!(
        listed.lines().count(),
        recorded.unwrap().count(),
        "record them again with `corpus/record.py STACKQUAKE shipped`"
    );
}
