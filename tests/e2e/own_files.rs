//! stackquake removes and overwrites only the files that it wrote.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::PathBuf;

use crate::support::{Project, Ran, USER, stackquake};

const GROUP: &str = "resource \"aws_iam_group\" \"it\" { name = \"g\" }\n";
const ONE_FINDING: [&str; 2] = ["--no-confirm", "--filter=CreateGroup/answer-lost"];

fn within(project: &Project, words: &[&str]) -> Ran {
    project.finish(stackquake().current_dir(project.path("")).args(words))
}

fn contents(project: &Project) -> BTreeMap<PathBuf, Vec<u8>> {
    let walk = walkdir::WalkDir::new(project.path(""))
        .into_iter()
        .flatten();
    let files = walk.filter(|entry| entry.file_type().is_file());
    files
        .map(|file| (file.path().to_owned(), std::fs::read(file.path()).unwrap()))
        .collect()
}

#[test]
fn a_program_in_the_place_of_the_reproductions_is_named_and_kept() {
    let project = Project::new();
    project.write("repro/main.tf", GROUP);
    let before = contents(&project);
    let ran = within(&project, &["explore", "repro", "--out", "."]);
    assert_eq!(ran.code, 2);
    assert!(ran.text.contains("repro/main.tf is in the way"));
    assert_eq!(contents(&project), before);
}

#[test]
fn a_file_of_the_users_in_the_place_of_any_output_stops_the_command_before_it_starts() {
    let run: &[&str] = &["run", "suite.yaml", "--out", "out"];
    let explore: &[&str] = &["explore", "program", "--out", "out"];
    let obstacles: [(&str, &[&str]); 14] = [
        ("out/results.json", run),
        ("out/report.html", run),
        ("out/stackquake-files.jsonl", run),
        ("out/cases", run),
        ("out/cases/suite.a.terraform/history.jsonl", run),
        ("out/findings/01-orphan-aws_iam_user.md", run),
        (
            "out/against/results.json",
            &[
                "run",
                "suite.yaml",
                "--out",
                "out",
                "--against",
                "aws=6.46.0",
            ],
        ),
        ("out/trials.yaml", explore),
        ("out/plan.json", explore),
        (
            "out/programs/program/learn.yaml",
            &["explore", ".", "--out", "out"],
        ),
        ("notes.md", &["run", "suite.yaml", "--markdown", "notes.md"]),
        (
            "other-tests.xml",
            &["explore", "program", "--junit", "other-tests.xml"],
        ),
        ("stackquake.schema.json", &["init", "program"]),
        (
            "stackquake-policy.json",
            &["run", "suite.yaml", "--dry-run"],
        ),
    ];
    for (file, words) in obstacles {
        let project = Project::with(&format!("cases: [{{ name: a, terraform: {USER} }}]"));
        project.write("program/main.tf", GROUP);
        project.write(file, "\"the user's own\"\n");
        let before = contents(&project);
        let ran = within(&project, words);
        assert_eq!(ran.code, 2, "{file}");
        assert!(
            ran.text.contains(&format!("{file} is in the way")),
            "{file}"
        );
        assert_eq!(contents(&project), before, "{file}");
    }
}

#[test]
fn the_users_files_inside_and_beside_out_are_the_same_after_run_explore_and_accept() {
    let project = Project::with(
        "cases: [{ name: a, terraform: { dir: program }, steps: [apply: { faults: [{ call: iam:CreateGroup, do: drop-response }] }] }]",
    );
    project.write("program/main.tf", GROUP);
    for file in [
        "notes.txt",
        "out/notes.txt",
        "out/findings/mine.md",
        "out/cases/suite.a.terraform/my.log",
    ] {
        project.write(file, "the user's own\n");
    }
    let before = contents(&project);
    let outputs = [
        "--out=out",
        "--junit=junit.xml",
        "--markdown=out/summary.md",
        "--baseline=known.yaml",
    ];
    let explore = [&["explore", "program"], &ONE_FINDING[..]].concat();
    for command in [
        &["run", "suite.yaml"][..],
        &explore,
        &["run", "suite.yaml"],
        &explore,
    ] {
        assert_eq!(
            within(&project, &[command, &outputs, &["--accept"]].concat()).code,
            0
        );
    }
    let mut after = contents(&project);
    after.retain(|file, _| before.contains_key(file));
    assert_eq!(after, before);

    let summary = std::fs::read_to_string(project.path("out/summary.md")).unwrap();
    project.write("edited.md", &format!("{summary}A remark of the user's.\n"));
    assert!(
        within(&project, &["report", "out", "--markdown=edited.md"])
            .text
            .contains("edited.md is in the way")
    );

    // A reproduction that the user has worked on is the user's from then on.
    let edited = project.write(
        "out/repro/01-orphan-CreateGroup.yaml",
        "# Half way to a fix.\n",
    );
    let ran = within(&project, &[&explore[..], &outputs].concat());
    assert!(
        ran.text
            .contains("01-orphan-CreateGroup.yaml is in the way: it has been changed")
    );
    assert_eq!(
        std::fs::read_to_string(edited).unwrap(),
        "# Half way to a fix.\n"
    );
}

#[test]
fn a_folder_that_a_release_wrote_with_no_manifest_is_used_again() {
    let project = Project::new();
    project.write("program/main.tf", GROUP);
    let explore = || project.finish(&mut project.explore(project.path("program"), &ONE_FINDING));
    assert_eq!(explore().code, 1);
    // Such a release wrote neither of these files.
    for entry in walkdir::WalkDir::new(project.path("out")) {
        let path = entry.unwrap().into_path();
        if path.ends_with("stackquake-files.jsonl") || path.ends_with("findings.json") {
            std::fs::remove_file(path).unwrap();
        }
    }
    let notes = project.write(
        "out/findings/notes.md",
        "An edited copy.\n\nFound with stackquake.\n",
    );
    assert_eq!(explore().code, 1);
    assert!(notes.exists());
}

#[test]
fn pruning_a_cache_in_a_folder_of_the_users_spares_the_users_files() {
    let project = Project::new();
    for file in [
        "suites/mine.yaml",
        "schemas/mine.json",
        "tools/node@20.1.0/mine",
    ] {
        project.write(file, "the user's own\n");
    }
    let before = contents(&project);
    project.write(
        &format!("schemas/{}", "0".repeat(64)),
        "a provider's schema",
    );
    let mut prune = stackquake();
    prune
        .env("STACKQUAKE_CACHE", project.path(""))
        .args(["tools", "prune", "--all"]);
    assert_eq!(project.finish(&mut prune).code, 0);
    assert_eq!(contents(&project), before);
}

#[test]
fn remote_modules_are_downloaded_only_for_a_program_that_is_named() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let source = format!("http://{}/module.zip", server.local_addr().unwrap());
    let project = Project::new();
    project.write(
        "tree/program/main.tf",
        &format!("module \"far\" {{ source = \"{source}\" }}\n"),
    );
    let explore = |folder: &str| {
        project.finish(
            project
                .explore(project.path(folder), &[])
                .env("NO_PROXY", "127.0.0.1"),
        )
    };

    server.set_nonblocking(true).unwrap();
    let ran = explore("tree");
    assert_eq!(ran.code, 3);
    assert!(
        ran.text
            .contains("only for a program whose own folder is named")
    );
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    server.set_nonblocking(false).unwrap();
    let asked = std::thread::spawn(move || server.accept().is_ok());
    assert_eq!(explore("tree/program").code, 2);
    assert!(asked.join().unwrap());
}
