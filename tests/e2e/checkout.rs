//! A provider's own acceptance tests, read from its checkout and run.

use std::process::Command;

use serde_json::json;

use crate::stand_in::StandIn;
use crate::support::{Project, Ran, stackquake};

const PROVIDER: &str = "--provider=aws=6.46.0";

const TESTS: &str = r#"package iam_test

import (
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/acctest"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/terraform"
)

func TestAccUser_whole(t *testing.T) {
	name := acctest.RandomWithPrefix("tf")
	resource.Test(t, resource.TestCase{Steps: []resource.TestStep{
		{Config: testAccUserConfig_basic(name, "no-slashes"), ExpectError: regexp.MustCompile(`Error: creating .*Path`)},
		{
			Config: testAccUserConfig_basic(name, "/staff/"),
			Check: resource.ComposeTestCheckFunc(
				func(*terraform.State) error { return nil },
				resource.TestCheckResourceAttr("aws_iam_user.test", "path", "/staff/"),
				resource.TestCheckResourceAttr("aws_iam_user.test", "tags.motto", "from a file"),
			),
		},
		{ResourceName: "aws_iam_user.test", ImportState: true, ImportStateVerify: true, ImportStateVerifyIgnore: []string{"force_destroy"}},
		{Config: testAccUserConfig_basic(name, "/staff/"), Check: checkDisappears("aws_iam_user.test"), ExpectNonEmptyPlan: true},
	}})
}

func TestAccUser_wrong(t *testing.T) {
	resource.Test(t, resource.TestCase{Steps: []resource.TestStep{
		{Config: testAccUserConfig_basic("a", "/staff/"), Check: resource.TestCheckResourceAttr("aws_iam_user.test", "path", "/other/")},
		{Config: testAccUserConfig_basic("a", "/never/")},
	}})
}

func TestAccUser_secondAccount(t *testing.T) {
	resource.Test(t, resource.TestCase{PreCheck: func() {
		if os.Getenv("HOME") == "" {
			t.Skip("a home is needed")
		}
	}})
}

func TestAccUser_command(t *testing.T) {
	resource.Test(t, resource.TestCase{Steps: []resource.TestStep{{Config: `
resource "terraform_data" "test" {
  provisioner "local-exec" { command = "true" }
}`}}})
}

func TestAccUser_unread(t *testing.T) {
	resource.Test(t, resource.TestCase{Steps: []resource.TestStep{{Config: testAccUserConfig_host(os.Hostname())}}})
}

func checkDisappears(name string) resource.TestCheckFunc {
	return func(*terraform.State) error { return nil }
}

func testAccUserConfig_host(name string, _ error) string { return name }

func testAccUserConfig_basic(name, path string) string {
	return fmt.Sprintf(`
resource "aws_iam_user" "test" {
  name          = %[1]q
  path          = %[2]q
  force_destroy = true
  tags          = { motto = file("test-fixtures/motto.txt") }
}
`, name, path)
}
"#;

/// A project whose folder `checkout` is a small checkout of the AWS provider.
fn with_checkout() -> Project {
    let project = Project::new();
    project.write(
        "checkout/go.mod",
        "module example.test/terraform-provider-aws\n\nrequire github.com/hashicorp/terraform-plugin-testing v1.7.0\n",
    );
    project.write("checkout/internal/service/iam/user_test.go", TESTS);
    project.write(
        "checkout/internal/service/iam/test-fixtures/motto.txt",
        "from a file",
    );
    project
}

fn run(project: &Project, flags: &[&str]) -> Ran {
    project.finish(&mut project.command(project.path("checkout"), flags))
}

#[test]
fn each_test_runs_whole_or_says_why_not_and_a_failure_points_into_the_test() {
    let project = with_checkout();
    let ran = run(&project, &[PROVIDER]);
    assert_eq!(
        (ran.code, ran.verdicts()),
        (1, vec!["pass", "fail", "skipped", "skipped", "skipped"])
    );
    for line in [
        "note: 1 check of the test could not be made",
        r#"path of aws_iam_user.test is "/staff/", and must be "/other/""#,
        "user_test.go:33",
        "the test skips itself: a home is needed",
        "the test needs --trust-program",
        "could not be read, because of a call of `os.Hostname`",
    ] {
        assert!(ran.text.contains(line), "{line}");
    }
    // The test that failed went no further.
    let history = project
        .path("out")
        .join(ran.results["cases"][1]["history"].as_str().unwrap());
    assert!(
        !std::fs::read_to_string(history)
            .unwrap()
            .contains("iam:UpdateUser")
    );
}

#[test]
fn in_an_account_a_test_runs_behind_the_guard_and_leaves_nothing() {
    let (aws, project) = (StandIn::start(), with_checkout());
    aws.plant_bystanders();
    let before = aws.contents();
    let flags = [PROVIDER, "--cloud=aws", "--filter=TestAccUser_whole"];
    let ran = project.finish(aws.as_user(
        &mut project.command(project.path("checkout"), &flags),
        &project,
    ));
    assert_eq!((ran.code, ran.verdicts()), (0, vec!["pass"]));
    assert!(aws.writes() > 0 && aws.contents() == before);
}

#[test]
fn a_listing_counts_the_tests_and_names_a_file_that_is_not_go() {
    let project = with_checkout();
    project.write(
        "checkout/internal/service/iam/broken_test.go",
        "package iam_test\nfunc (\n",
    );
    let ran = project.finish(stackquake().arg("list").arg(project.path("checkout")));
    assert_eq!(ran.code, 0);
    assert!(
        ran.text.starts_with("iam::TestAccUser_whole::terraform\n")
            && ran.text.contains("broken_test.go:2")
    );
    assert!(
        ran.text
            .contains("5 tests: 3 read, 1 skipped, 1 not read; 5 checks kept, 1 dropped")
    );
}

#[test]
fn a_fixture_that_links_out_of_the_checkout_needs_trust() {
    let (project, elsewhere) = (with_checkout(), Project::new());
    let private = elsewhere.write(".keys/motto.txt", "planted-private-text");
    let link = project.path("checkout/internal/service/iam/test-fixtures/motto.txt");
    std::fs::remove_file(&link).unwrap();
    std::os::unix::fs::symlink(private, link).unwrap();
    let ran = run(&project, &[PROVIDER, "--filter=TestAccUser_wrong"]);
    assert!(
        ran.text.contains("the test needs --trust-program")
            && !project.stored().contains("planted-private")
    );
}

#[test]
fn with_no_flag_only_a_clean_checkout_at_a_release_runs() {
    let project = with_checkout();
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.args(["-c", "user.name=test", "-c", "user.email=test@example.test"]);
        command
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .current_dir(project.path("checkout"));
        assert!(command.args(arguments).status().unwrap().success());
    };
    let refusal = |why: &str| {
        let ran = run(&project, &["--filter=TestAccUser_wrong"]);
        assert!(
            ran.code == 2 && ran.text.contains(why) && ran.text.contains("go build"),
            "{why}"
        );
    };
    refusal("git does not know which release it is");
    git(&["init", "--quiet"]);
    git(&["add", "."]);
    git(&["commit", "--quiet", "--message=Start"]);
    refusal("it is not at the tag of a release");
    git(&["tag", "v5.45.0"]);
    let ran = run(&project, &["--filter=TestAccUser_wrong"]);
    assert!(ran.code == 1 && ran.text.contains("aws 5.45.0"));
    project.write("checkout/internal/service/iam/user.go", "package iam\n");
    refusal("it has changes since its release");
}

#[test]
fn a_tests_program_is_explored_under_its_functions_name_and_a_second_run_does_nothing_again() {
    let project = with_checkout();
    let explore = |flags: &[&str]| {
        let mut command = project.explore(project.path("checkout"), &[PROVIDER, "--no-confirm"]);
        project.finish(
            command
                .args(["--filter=CreateUser/answer-lost", "--programs=*_basic"])
                .args(flags),
        )
    };
    let source = TESTS.replace(r#"name, "no-slashes""#, r#"name, "/""#);
    project.write("checkout/internal/service/iam/user_test.go", &source);
    let ran = explore(&[]);
    assert_eq!(
        (ran.code, &ran.results["explore"]["findings"][0]["trials"]),
        (
            1,
            &json!(["iam/User_basic/create/aws_iam_user.test/CreateUser/answer-lost"])
        )
    );
    assert_eq!(
        explore(&["--budget=0s"]).results["cases"],
        ran.results["cases"]
    );
    let unread = explore(&["--budget=0s", "--programs=*_host"]).text;
    assert!(unread.contains(
        "1 program: the source cannot be read\n    iam/User_host: the test could not be read"
    ));
}

#[test]
fn a_tests_later_program_is_a_change_trial() {
    let project = with_checkout();
    let source = TESTS.replace(
        r#"  tags          = { motto = file("test-fixtures/motto.txt") }"#,
        "",
    );
    let source = source.replace(r#"name, "no-slashes""#, r#"name, "/""#);
    project.write("checkout/internal/service/iam/user_test.go", &source);
    let flags = [
        PROVIDER,
        "--programs=*_basic",
        "--trials=change",
        "--filter=/step-",
    ];
    let ran = project.finish(&mut project.explore(project.path("checkout"), &flags));
    let trial = &ran.results["cases"][2];
    assert_eq!(
        (&trial["name"], &trial["verdict"]),
        (
            &json!("iam/User_basic/change/TestAccUser_wrong/step-2"),
            &json!("pass")
        )
    );
    let history = project.path("out").join(trial["history"].as_str().unwrap());
    assert!(
        std::fs::read_to_string(history)
            .unwrap()
            .contains("iam:UpdateUser")
    );
}
