//! Bad input is refused before anything runs, and the commands that only read.

use crate::support::{Project, USER, stackquake};

#[test]
fn bad_input_exits_2_with_a_hint_and_runs_nothing() {
    let project = Project::with(&format!(
        "cases: [{{ name: plain, terraform: &u {USER} }}, {{ name: pinned, terraform: *u, providers: {{ aws: 6.46.0 }} }}]"
    ));
    for (flags, expected) in [
        (&["--filter", "plian"][..], "did you mean `plain`?"),
        (&["--provider", "awss=6.46.0"], "did you mean `aws`?"),
        (
            &["--provider", "aws=5.45.0", "--filter", "pinned"],
            "keeps it",
        ),
        (&["--provider", "aws=5.45"], "not a whole version"),
        (
            &["--provider", "aws=./nowhere"],
            "neither a version nor a path",
        ),
        (&["--engine", "terrafrom"], "did you mean `terraform`?"),
        (&["--var", "prefx=a"], "did you mean `prefix`?"),
        (&["--cloud", "localhost"], "is not a cloud"),
        (&["--partition", "hash:3/2"], "M from 1 to N"),
    ] {
        let ran = project.run(flags);
        assert!(
            ran.code == 2 && ran.text.contains(expected) && ran.results.is_null(),
            "{flags:?}"
        );
    }
}

#[test]
fn validate_names_file_line_and_fix() {
    let project = Project::with(&format!(
        "cases:\n  - name: a\n    terraform: {USER}\n    stpes: []\n"
    ));
    let ran = project.finish(stackquake().arg("validate").arg(project.path("suite.yaml")));
    assert!(
        ran.code == 2
            && ran.text.contains("suite.yaml:4:5")
            && ran.text.contains("did you mean `steps`?")
    );
    assert_eq!(
        project
            .finish(stackquake().args(["validate", "suites"]))
            .code,
        0
    );
}

#[test]
fn list_shows_each_case_under_each_engine() {
    let ran = Project::new().finish(stackquake().args([
        "list",
        "suites/reported",
        "--filter",
        "lost-create",
    ]));
    let engines: Vec<_> = ran
        .text
        .lines()
        .filter_map(|line| line.split_whitespace().next()?.rsplit("::").next())
        .collect();
    assert_eq!(engines, ["terraform", "opentofu", "pulumi"]);
}

/// Python's jsonschema, which the emulator brings, stands in for an editor.
#[test]
fn the_schema_accepts_the_shipped_suites_and_refuses_an_unknown_key() {
    let project = Project::with(&format!(
        "cases: [{{ name: a, terraform: {USER}, steps: [apply: {{ fualts: [] }}] }}]"
    ));
    std::fs::write(
        project.path("schema.json"),
        stackquake().arg("schema").output().unwrap().stdout,
    )
    .unwrap();
    let python = crate::support::installed("moto");
    let accepts = |suite: &std::path::Path| {
        let script = "import json, sys, jsonschema, yaml
schema = json.load(open(sys.argv[1]))
if sys.argv[2].endswith('.contract.yaml'):
    schema = {'definitions': schema['definitions'], **schema['definitions']['contract']}
jsonschema.validate(yaml.safe_load(open(sys.argv[2])), schema)";
        let mut command = std::process::Command::new(&python);
        project
            .finish(
                command
                    .args(["-c", script])
                    .arg(project.path("schema.json"))
                    .arg(suite),
            )
            .code
            == 0
    };
    // The files below a suite's own folder belong to its programs, such as a Helm chart.
    let shipped = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/suites"))
        .max_depth(2)
        .into_iter()
        .flatten();
    let shipped: Vec<_> = shipped
        .filter(|entry| entry.path().extension().is_some_and(|end| end == "yaml"))
        .collect();
    assert!(!shipped.is_empty() && shipped.iter().all(|suite| accepts(suite.path())));
    assert!(!accepts(&project.path("suite.yaml")));
}
