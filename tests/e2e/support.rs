use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

pub const USER: &str = r#"'resource "aws_iam_user" "u" { name = var.prefix }'"#;

pub fn stackquake() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stackquake"));
    command
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env("NO_COLOR", "1");
    command
}

/// A folder for a test's suite and output.
pub struct Project(TempDir);

pub struct Ran {
    pub code: i32,
    /// Standard output, then standard error.
    pub text: String,
    pub results: Value,
}

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(suite: &str) -> Self {
        let project = Self::new();
        project.write("suite.yaml", suite);
        project
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, suite: impl AsRef<Path>, flags: &[&str]) -> Command {
        let mut command = stackquake();
        command
            .arg("run")
            .arg(suite.as_ref())
            .arg("--out")
            .arg(self.path("out"))
            .args(flags);
        command
    }

    pub fn explore(&self, program: impl AsRef<Path>, flags: &[&str]) -> Command {
        let mut command = stackquake();
        command
            .arg("explore")
            .arg(program.as_ref())
            .arg("--out")
            .arg(self.path("out"))
            .args(flags);
        command
    }

    pub fn run(&self, flags: &[&str]) -> Ran {
        self.finish(&mut self.command(self.path("suite.yaml"), flags))
    }

    pub fn finish(&self, command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        // Shown when the test fails.
        println!("{text}");
        let results = std::fs::read(self.path("out/results.json"))
            .map(|bytes| serde_json::from_slice(&bytes).unwrap());
        Ran {
            code: output.status.code().unwrap(),
            text,
            results: results.unwrap_or_default(),
        }
    }

    /// All the text that a run stored.
    pub fn stored(&self) -> String {
        let files = walkdir::WalkDir::new(self.path("out"))
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        files
            .map(|file| std::fs::read_to_string(file.path()).unwrap())
            .collect()
    }
}

impl Ran {
    pub fn verdicts(&self) -> Vec<&str> {
        self.results["cases"]
            .as_array()
            .unwrap()
            .iter()
            .map(|case| case["verdict"].as_str().unwrap())
            .collect()
    }

    /// The first case's one finding.
    pub fn finding(&self) -> &Value {
        let findings = self.results["cases"][0]["findings"].as_array().unwrap();
        assert_eq!(findings.len(), 1, "{findings:#?}");
        &findings[0]
    }
}

/// The path of a tool's executable.
pub fn installed(tool: &str) -> PathBuf {
    let line = String::from_utf8(
        stackquake()
            .args(["tools", "fetch", tool])
            .output()
            .unwrap()
            .stdout,
    )
    .unwrap();
    line.trim().split_once("  ").unwrap().1.into()
}

/// What must be the same however a suite is run: all but times, names and wording.
pub fn essence(ran: &Ran) -> Vec<Value> {
    let kinds = |all: &Value| {
        all.as_array()
            .unwrap()
            .iter()
            .map(|one| one["kind"].clone())
            .collect::<Vec<_>>()
    };
    let finding = |f: &Value| {
        json!([
            f["kind"],
            f["blame"],
            f["resource"],
            f["fault"],
            kinds(&f["consequences"])
        ])
    };
    let case = |c: &Value| {
        json!([
            c["name"],
            c["verdict"],
            c["findings"]
                .as_array()
                .unwrap()
                .iter()
                .map(finding)
                .collect::<Value>()
        ])
    };
    ran.results["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(case)
        .collect()
}

/// The script of one step of a workflow or an action, to be run as GitHub runs it. `file` is a path in this repository.
pub fn workflow_step(file: &str, name: &str) -> Command {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap();
    let (_, step) = text.split_once(&format!("- name: {name}\n")).unwrap();
    let (_, rest) = step.split_once(" run: |\n").unwrap();
    let indent = &rest[..rest.len() - rest.trim_start().len()];
    let script: String = rest
        .split_inclusive('\n')
        .take_while(|line| line.starts_with(indent))
        .collect();
    let mut command = Command::new("bash");
    command
        .args(["--noprofile", "--norc", "-eo", "pipefail", "-c", &script])
        .env("NO_COLOR", "1");
    command
}
