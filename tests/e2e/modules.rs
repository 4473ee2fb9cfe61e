//! Modules and their examples, with nothing edited.

use std::io::Write;

use serde_json::json;

use crate::support::{Project, stackquake};

const GROUP: &str = "variable \"name\" {}\nresource \"aws_iam_group\" \"it\" { name = var.name }\n";

fn files_in(project: &Project, folder: &str) -> usize {
    walkdir::WalkDir::new(project.path(folder))
        .into_iter()
        .count()
        - 1
}

#[test]
fn a_remote_module_is_downloaded_into_the_copy_and_made_safe_like_any_other() {
    let project = Project::with(
        "cases: [{ name: a, engines: [terraform, opentofu], terraform: { dir: program }, steps: [apply, assert: { state: module.far.aws_iam_group.it.name, equals: far }] }]",
    );
    let mut archive =
        zip::ZipWriter::new(std::fs::File::create(project.path("module.zip")).unwrap());
    archive
        .start_file("main.tf", zip::write::SimpleFileOptions::default())
        .unwrap();
    archive
        .write_all(format!("{GROUP}terraform {{\n  backend \"s3\" {{}}\n}}\n").as_bytes())
        .unwrap();
    archive.finish().unwrap();
    let calling = |source: &str| {
        project.write(
            "program/main.tf",
            &format!("module \"far\" {{\n  source = \"{source}\"\n  name = \"far\"\n}}\n"),
        )
    };
    calling(&format!("file://{}", project.path("module.zip").display()));
    assert_eq!(project.run(&[]).verdicts(), ["pass", "pass"]);
    assert_eq!(files_in(&project, "program"), 1);

    calling("http://user:planted@127.0.0.1:1/module.zip");
    let ran = project.finish(
        project
            .command(project.path("suite.yaml"), &[])
            .env("NO_PROXY", "127.0.0.1"),
    );
    assert!(
        ran.code == 2
            && ran.text.contains("cannot download module `far`")
            && !ran.text.contains("planted")
    );
}

#[test]
fn variables_come_from_files_and_so_do_values_from_outside_the_folder_and_a_missing_one_is_named_first()
 {
    let project = Project::with(
        "cases: [{ name: a, terraform: { dir: examples/one }, steps: [apply, assert: { state: aws_iam_group.it.path, equals: /outside/ }] }]",
    );
    project.write("data/path.txt", "/outside/");
    project.write("examples/one/main.tf", "variable \"names\" { type = list(string) }\nresource \"aws_iam_group\" \"it\" {\n  name = var.names[0]\n  path = file(\"${path.module}/../../data/path.txt\")\n}\n");
    let missing = project.run(&[]);
    assert!(
        missing.code == 2
            && missing.text.contains("has no value for `names`")
            && !project.path("out").exists()
    );
    let file = project.write("one.tfvars", "\u{feff}names = [\"a\"]\r\nunused = 1\r\n");
    let ran = project.run(&["--var-file", file.to_str().unwrap()]);
    assert!(
        ran.code == 0
            && ran.results["cases"][0]["rerun"]
                .as_str()
                .unwrap()
                .ends_with("one.tfvars")
    );
}

#[test]
fn init_aims_at_a_resource_that_exists() {
    let project = Project::new();
    project.write("program/main.tf", "resource \"aws_iam_group\" \"no\" {\n  count = 0\n  name = \"a\"\n}\nresource \"aws_iam_user\" \"yes\" {\n  count = 1\n  name = \"a\"\n}\n");
    project.finish(
        stackquake()
            .arg("init")
            .arg(project.path("program"))
            .arg("--out")
            .arg(project.path("suite.yaml")),
    );
    assert_eq!(project.run(&[]).verdicts(), ["pass", "pass"]);
}

#[test]
fn a_block_is_tried_once_on_a_small_program_and_its_finding_names_the_resource_that_was_hit() {
    let project = Project::new();
    project.write("repository/README.md", "Not a part of any reproduction.");
    project.write("repository/main.tf", "resource \"aws_vpc\" \"it\" { cidr_block = \"10.0.0.0/16\" }\nresource \"aws_subnet\" \"it\" {\n  count = 3\n  vpc_id = aws_vpc.it.id\n  cidr_block = \"10.0.${count.index}.0/24\"\n}\n");
    project.write("repository/example/main.tf", "provider \"aws\" { region = \"eu-west-1\" }\nmodule \"net\" { source = \"../\" }\nresource \"aws_vpc\" \"it\" { cidr_block = \"10.9.0.0/16\" }\n");
    let explore = |flags: &[&str]| {
        project.finish(
            project
                .explore(project.path("repository/example"), flags)
                .args([
                    "--filter=create/*/Create*/answer-lost",
                    "--filter=drift/*DeleteSubnet",
                ]),
        )
    };
    let subnet = "module.net.aws_subnet.it[0]";
    let listed = explore(&["--list"]);
    assert!(
        listed.code == 0 && listed.results.is_null() && listed.text.contains("4 trials, in about")
    );
    assert!(
        listed
            .text
            .contains(&format!("\ncreate/{subnet}/CreateSubnet/answer-lost\n"))
    );

    let ran = explore(&["--no-confirm"]);
    let trials = &ran.results["cases"].as_array().unwrap()[2..];
    let mut hit: Vec<_> = trials
        .iter()
        .map(|case| json!([case["trial"]["resource"], case["findings"][0]["resource"]]).to_string())
        .collect();
    hit.sort();
    let wanted = [
        json!(["aws_vpc.it", "aws_vpc.it"]),
        json!([subnet, subnet]),
        json!([subnet, null]),
        json!(["module.net.aws_vpc.it", "module.net.aws_vpc.it"]),
    ];
    assert_eq!(hit, wanted.map(|item| item.to_string()));
    let findings = ran.results["explore"]["findings"].as_array().unwrap();
    let repro = project.path("out").join(
        findings
            .iter()
            .find(|item| item["resource"] == subnet)
            .unwrap()["repro"]
            .as_str()
            .unwrap(),
    );
    let text = std::fs::read_to_string(&repro).unwrap();
    assert!(
        text.lines().count() < 25
            && !text.contains("10.9.")
            && files_in(&project, "out/repro") == 2,
        "{text}"
    );
    let other = Project::new();
    assert_eq!(
        other.finish(&mut other.command(repro, &[])).finding()["kind"],
        "orphan"
    );
}
