//! The workflows in `ci/` are red unless stackquake exits with 0.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Project, workflow_step};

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
    let mut command = workflow_step(workflow, step);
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
