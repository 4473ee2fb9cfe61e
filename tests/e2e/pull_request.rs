//! The check of a pull request: `--since`, `--type`, `--sarif` and `breaking-change`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, Ran};

const PROVIDER: &str = "--provider=aws=6.46.0";

/// The source of one IAM type, such as `User`.
fn source(kind: &str, description: &str) -> String {
    format!(
        "package iam\n\nfunc resource{kind}() *schema.Resource {{\n\
         \treturn &schema.Resource{{Description: \"{description}\"}}\n}}\n"
    )
}

const REGISTRATIONS: &str = r#"package iam

var resources = map[string]*schema.Resource{
	"aws_iam_group": resourceGroup(),
	"aws_iam_user":  resourceUser(),
}
"#;

fn test_of(kind: &str) -> String {
    let type_name = format!("aws_iam_{}", kind.to_lowercase());
    format!(
        r#"package iam_test

import (
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
)

func TestAcc{kind}_basic(t *testing.T) {{
	resource.Test(t, resource.TestCase{{Steps: []resource.TestStep{{{{Config: `
resource "{type_name}" "test" {{ name = "test" }}
`}}}}}})
}}
"#
    )
}

/// A project whose folder `checkout` is a repository with one commit, and with two types.
fn with_repository() -> Project {
    let project = Project::new();
    project.write(
        "checkout/go.mod",
        "module example.test/terraform-provider-aws\n\nrequire github.com/hashicorp/terraform-plugin-testing v1.7.0\n",
    );
    project.write("checkout/internal/service/iam/service.go", REGISTRATIONS);
    for kind in ["User", "Group"] {
        let stem = format!("checkout/internal/service/iam/{}", kind.to_lowercase());
        project.write(&format!("{stem}.go"), &source(kind, "first"));
        project.write(&format!("{stem}_test.go"), &test_of(kind));
    }
    for words in [&["init"][..], &["add", "."], &["commit", "--message=First"]] {
        let output = Command::new("git")
            .current_dir(project.path("checkout"))
            .args(["-c", "user.name=test", "-c", "user.email=test@example.test"])
            .args(words)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    project
}

/// Explores a folder of the project, and also returns the results in the SARIF.
fn explore(project: &Project, folder: &str, flags: &[&str]) -> (Ran, Value) {
    let path = project.path("findings.sarif");
    let mut command = project.explore(project.path(folder), flags);
    let ran = project.finish(command.arg("--sarif").arg(&path));
    let log: Value = match std::fs::read(path) {
        Ok(bytes) => serde_json::from_slice(&bytes).unwrap(),
        Err(_) => Value::Null,
    };
    (ran, log["runs"][0]["results"].clone())
}

#[test]
fn a_change_to_the_docs_passes_with_no_build_and_installs_nothing() {
    let project = with_repository();
    project.write("checkout/website/docs/r/iam_user.html.markdown", "# User\n");
    let mut command = project.explore(project.path("checkout"), &["--since=HEAD"]);
    let ran = project.finish(command.env("STACKQUAKE_CACHE", project.path("cache")));
    assert_eq!(ran.code, 0);
    assert!(ran.text.contains("no resource type has changed since HEAD"));
    assert!(!project.path("cache").exists());
}

#[test]
fn only_the_changed_type_is_explored_and_its_finding_points_into_the_source() {
    let project = with_repository();
    project.write(
        "checkout/internal/service/iam/group.go",
        &source("Group", "second"),
    );
    let flags = [
        "--since=HEAD",
        PROVIDER,
        "--filter=*/create/*/Create*/answer-lost::*",
        "--no-confirm",
    ];
    let (ran, results) = explore(&project, "checkout", &flags);
    assert_eq!(ran.code, 1);
    let explored = &ran.results["explore"];
    assert_eq!(explored["since"]["changed"], json!(["aws_iam_group"]));
    assert_eq!(explored["programs"].as_array().unwrap().len(), 1);
    let location = &results[0]["locations"][0];
    assert_eq!(
        location["physicalLocation"]["artifactLocation"]["uri"],
        "internal/service/iam/group.go"
    );
    assert_eq!(
        location["logicalLocations"][0]["fullyQualifiedName"],
        "iam.resourceGroupCreate"
    );
}

#[test]
fn an_unknown_revision_and_an_unknown_type_are_refused_with_a_hint() {
    let project = with_repository();
    for (flag, hint) in [
        ("--since=nowhere", "fetch-depth"),
        ("--type=aws_iam_usr", "aws_iam_user"),
    ] {
        let (ran, _) = explore(&project, "checkout", &[flag, PROVIDER]);
        assert_eq!(ran.code, 2);
        assert!(ran.text.contains(hint), "{hint}");
    }
}

/// Version 6 of the provider has no `vpc` in `aws_eip`.
#[test]
fn a_removed_argument_is_a_breaking_change_until_it_is_accepted_and_none_between_equal_builds() {
    let project = Project::new();
    project.write("program/main.tf", r#"resource "aws_eip" "it" {}"#);
    let compare = |more: &[&str]| {
        let flags = [&["--type=aws_eip", "--budget=0s", PROVIDER], more].concat();
        explore(&project, "program", &flags)
    };
    let (ran, results) = compare(&["--against=aws=5.45.0"]);
    assert_eq!(ran.code, 1);
    assert!(ran.text.contains("aws_eip.vpc"));
    assert_eq!(results[0]["ruleId"], "breaking-change");
    assert_eq!(results[0]["level"], "error");

    let baseline = format!("--baseline={}", project.path("known.yaml").display());
    compare(&["--against=aws=5.45.0", &baseline, "--accept"]);
    let (ran, results) = compare(&["--against=aws=5.45.0", &baseline]);
    assert_ne!(ran.code, 1);
    assert_eq!(results[0]["level"], "note");

    let (_, results) = compare(&["--against=aws=6.46.0"]);
    assert_eq!(results, json!([]));
}
