//! The workflows in `ci/` are red unless stackquake exits with 0. The action may also let an inconclusive run through.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, stackquake, workflow_step};

/// Runs a step with a script in the place of stackquake, and says whether the step succeeds.
fn succeeds(workflow: &str, step: &str, ending: &str) -> bool {
    let project = Project::new();
    for file in [
        "built/stackquake",
        "stackquake-binaries/stackquake",
        "stackquake",
    ] {
        let path = project.write(file, &format!("#!/bin/sh\n{ending}\n"));
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:/usr/bin:/bin", project.path("").display());
    let mut command = workflow_step(&format!("ci/{workflow}"), step);
    command
        .current_dir(project.path(""))
        .env("PATH", path)
        .env("REGIONS", "us-east-1 us-west-2");
    command.output().unwrap().status.success()
}

#[test]
fn each_step_that_runs_stackquake_fails_on_every_exit_code_but_0_and_when_it_is_killed() {
    for (workflow, step) in [
        ("release-gate.yml", "Run the suites"),
        ("release-gate.yml", "Explore"),
        ("explore.yml", "Explore"),
        ("explore.yml", "Merge the shards"),
        ("nightly.yml", "Run this shard"),
        ("nightly.yml", "Merge the shards"),
        ("nightly.yml", "Sweep by the run's tag"),
    ] {
        assert!(succeeds(workflow, step, "exit 0"), "{workflow}: {step}");
        for ending in [
            "exit 1",
            "exit 2",
            "exit 3",
            "exit 4",
            "exit 101",
            "kill -KILL $$",
        ] {
            assert!(
                !succeeds(workflow, step, ending),
                "{workflow}: {step}: {ending}"
            );
        }
    }
}

#[test]
fn no_workflow_overlooks_a_failed_step() {
    for workflow in ["release-gate.yml", "explore.yml", "nightly.yml"] {
        let text = std::fs::read_to_string(format!("{}/ci/{workflow}", env!("CARGO_MANIFEST_DIR")))
            .unwrap();
        assert!(!text.contains("continue-on-error"), "{workflow}");
    }
}

/// Runs the action's main step with a script in the place of stackquake. Returns whether the step succeeds, and its output.
fn action(script: &str, fails_if_inconclusive: bool) -> (bool, String) {
    let project = Project::new();
    let path = project.write("stackquake", &format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    let output = workflow_step("action.yml", "Explore the change")
        .current_dir(project.path(""))
        .env("HOME", project.path(""))
        .env("RUNNER_TEMP", project.path(""))
        .env("GITHUB_OUTPUT", project.path("output"))
        .env("GITHUB_STEP_SUMMARY", project.path("summary"))
        .env("PROVIDER", "terraform-provider-widget_v1.1.0")
        .env("AGAINST", "1.0.0")
        .env("SINCE", "main")
        .env("BUDGET", "4m")
        .env("TARGETS", "my targets.yaml")
        .env("FAIL_IF_INCONCLUSIVE", fails_if_inconclusive.to_string())
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    (output.status.success(), text)
}

#[test]
fn the_action_fails_on_a_new_finding_and_on_an_inconclusive_run_only_if_asked() {
    assert!(action("exit 0", true).0);
    for ending in ["exit 1", "exit 2", "exit 101", "kill -KILL $$"] {
        assert!(!action(ending, false).0, "{ending}");
    }
    assert!(!action("exit 3", true).0);
    let (succeeds, output) = action("exit 3", false);
    assert!(succeeds);
    assert!(output.starts_with("::warning::"));
}

#[test]
fn the_action_names_the_provider_by_its_file_and_gives_only_flags_that_exist() {
    let (_, words) = action(r#"printf '%s\n' "$@""#, false);
    assert!(words.contains("--against\nwidget=1.0.0\n"), "{words}");
    assert!(words.contains("\nmy targets.yaml\n"), "{words}");
    let help = stackquake().args(["explore", "--help"]).output().unwrap();
    let help = String::from_utf8(help.stdout).unwrap();
    for flag in words.lines().filter(|word| word.starts_with("--")) {
        assert!(help.contains(&format!("{flag} <")), "{flag}");
    }
}
