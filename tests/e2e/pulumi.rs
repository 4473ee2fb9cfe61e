//! Pulumi: the ways to name its plugin, and what it must not leave behind. Each command takes seconds.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::json;

use crate::support::{Project, installed, stackquake};

const USER: &str = "aws.iam.User('u', name=config.require('prefix'))";
const PLUGIN: &str = "pulumi-resource-aws";

/// One case that does not settle, with these lines of Python and this one step.
fn project(lines: &[&str], step: &str) -> Project {
    let program = format!(
        "import pulumi, pulumi_aws as aws\nconfig = pulumi.Config()\n{}",
        lines.join("\n")
    );
    Project::with(&format!(
        "cases: [{{ name: a, pulumi: {}, steps: [{step}], settle: false }}]",
        json!(program)
    ))
}

/// Stands in for a build of Pulumi's own plugin, and leaves the file `started` when it runs, which needs trust.
fn plugin(project: &Project) -> PathBuf {
    let script = format!(
        "#!/bin/sh\n: > '{}'\nexec '{}' pulumi-adapter '{}'\n",
        project.path("started").display(),
        env!("CARGO_BIN_EXE_stackquake"),
        installed("aws=5.45.0").display()
    );
    let path = project.path(PLUGIN);
    std::fs::write(&path, script).unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700)).unwrap();
    path
}

#[test]
fn a_plugin_given_by_path_runs_in_the_place_of_the_adapter() {
    let project = project(&[USER], "apply");
    let path = plugin(&project);
    let ran = project.run(&[
        "--trust-program",
        "--provider",
        &format!("pulumi-aws={}", path.display()),
    ]);
    let case = &ran.results["cases"][0];
    assert_eq!(
        (ran.code, &case["adapter"], &case["providers"]),
        (0, &json!(false), &json!({"pulumi-aws": path}))
    );
    assert!(project.path("started").exists() && !ran.text.contains("through the adapter"));
}

/// Answers one request with `body`. Returns the server's URL, and the request's first line when it comes.
fn serve_once(body: Vec<u8>) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, asked)) = (
        format!("http://{}", listener.local_addr().unwrap()),
        mpsc::channel(),
    );
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head = BufReader::new(&stream)
            .lines()
            .map(Result::unwrap)
            .take_while(|line| !line.is_empty());
        sender.send(head.collect::<Vec<_>>().remove(0)).unwrap();
        write!(
            stream,
            "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
            body.len()
        )
        .unwrap();
        stream.write_all(&body).unwrap();
    });
    (url, asked)
}

/// Takes a tool out of the cache, which is the user's own.
struct Pruned(String);

impl Drop for Pruned {
    fn drop(&mut self) {
        let _ = stackquake().args(["tools", "prune", &self.0]).output();
    }
}

#[test]
fn a_plugin_given_by_version_is_fetched_and_run() {
    let project = project(&[USER], "apply");
    let folder = plugin(&project).with_file_name("");
    let archive = Command::new("tar")
        .args(["-czf", "-", PLUGIN])
        .current_dir(folder)
        .output()
        .unwrap();
    let (url, asked) = serve_once(archive.stdout);
    let version = format!("0.0.{}", std::process::id());
    let choice = Pruned(format!("pulumi-aws={version}"));
    let mut command = project.command(
        project.path("suite.yaml"),
        &["--trust-program", "--provider", &choice.0],
    );
    let ran = project.finish(command.env("STACKQUAKE_PULUMI_PLUGINS", url));
    let case = &ran.results["cases"][0];
    assert_eq!(
        (ran.code, &case["adapter"], &case["providers"]),
        (0, &json!(false), &json!({"pulumi-aws": version}))
    );
    assert!(
        asked
            .try_recv()
            .unwrap()
            .starts_with(&format!("GET /{PLUGIN}-v{version}-"))
    );
    assert!(project.path("started").exists());
}

/// Every process of the run inherits one extra pipe, which closes only when the last has died.
#[test]
fn no_process_survives_a_case_whose_engine_alone_was_killed() {
    let lingering = [
        "import subprocess",
        "subprocess.Popen(['sh', '-c', 'echo started >&9; exec sleep 600'], pass_fds=[9])",
        USER,
    ];
    let project = project(
        &lingering,
        "apply: { faults: [{ call: iam:CreateUser, do: kill, who: engine }] }",
    );
    let run = project.command(project.path("suite.yaml"), &[]);
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "exec \"$@\" 9>&1 >/dev/null", "sh"])
        .arg(run.get_program())
        .args(run.get_args());
    let mut harness = shell.stdout(Stdio::piped()).spawn().unwrap();
    let (mut pipe, (sender, closed)) = (harness.stdout.take().unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        let mut text = String::new();
        pipe.read_to_string(&mut text).unwrap();
        sender.send(text)
    });
    assert_eq!(harness.wait().unwrap().code(), Some(1));
    assert!(
        closed
            .recv_timeout(Duration::from_secs(60))
            .expect("a process survived")
            .contains("started")
    );
    assert!(project.stored().contains("still has its create as pending"));
}

#[test]
fn no_secret_is_stored_and_the_adapter_is_named() {
    let lines = [
        "aws.ssm.Parameter('given', type='SecureString', value=config.require_secret('password'))",
        "made = pulumi.Output.secret('planted-' + 'by-the-program')",
        "aws.iam.User('u', name=config.require('prefix'), tags={'note': made})",
        "pulumi.export('made', made)",
    ];
    let project = project(&lines, "apply");
    let ran = project.run(&["--var", "password=planted-by-the-user"]);
    assert_eq!(
        (ran.code, &ran.results["cases"][0]["adapter"]),
        (0, &json!(true))
    );
    assert!(ran.text.contains("through the adapter"));
    let stored = project.stored() + &ran.text;
    assert!(stored.contains("ssm:PutParameter") && stored.contains("iam:CreateUser"));
    assert_eq!(
        stored
            .lines()
            .filter(|line| line.contains("planted-by"))
            .collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_providers_panic_is_a_crash_with_its_stack() {
    let project = project(
        &[USER],
        "apply: { faults: [{ call: iam:CreateUser, do: edit, remove: User }] }",
    );
    let ran = project.run(&[]);
    let finding = ran.finding();
    assert_eq!(
        (ran.code, &finding["kind"], &finding["blame"]),
        (1, &json!("crash"), &json!("provider"))
    );
    assert!(finding["detail"].as_str().unwrap().contains("nil pointer"));
    assert_eq!(
        finding["urn"],
        "urn:pulumi:main::stackquake::aws:iam/user:User::u"
    );
    assert!(
        ran.text.contains("`up` failed")
            && finding["timeline"].to_string().contains("apply failed")
    );
    let sent = project.stored();
    assert!(
        sent.contains("1. pulumi up --yes --skip-preview --refresh, with `edit` on iam:CreateUser"),
        "{sent}"
    );
}

#[test]
fn a_changed_password_replaces_the_login_profile_only_before_the_fix() {
    let run = |provider| {
        let project = Project::new();
        let flags = [
            "--engine",
            "pulumi",
            "--filter",
            "password-changed",
            "--provider",
            provider,
        ];
        project
            .finish(&mut project.command("suites/reported/5-login-profile-replaced.yaml", &flags))
    };
    let bad = run("aws=5.45.0");
    assert_eq!(
        (bad.code, &bad.finding()["kind"]),
        (1, &json!("unstable-plan"))
    );
    assert!(
        bad.finding()["consequences"]
            .to_string()
            .contains("EntityAlreadyExists")
    );
    assert_eq!(run("aws=5.47.0").verdicts(), ["pass"]);
}

#[test]
fn a_later_release_has_its_panic_seen_and_its_delete_hooks_run() {
    let project = Project::with(
        "cases:\n- { name: a, pulumi: import pulumi, steps: [apply: { stack: crash }] }\n- { name: b, pulumi: import pulumi }",
    );
    let ran = project.run(&[
        "--engine",
        concat!(
            "pulumi=",
            env!("CARGO_MANIFEST_DIR"),
            "/tests/e2e/later_pulumi.py"
        ),
    ]);
    assert_eq!(ran.verdicts(), ["fail", "pass"], "{}", ran.text);
    assert!(
        ran.text.contains("crash: ") && ran.text.contains("| panic: planted"),
        "{}",
        ran.text
    );
    assert!(project.stored().contains("pulumi destroy"));
}

/// The environment is as uv makes one: it has no pip. Its SDKs are those of the cache.
#[test]
fn a_project_runs_in_its_own_environment_with_a_secret_setting_and_is_left_as_it_was() {
    let project = Project::with("cases: [{ name: a, pulumi: { dir: app }, settle: false }]");
    let settings = "config:\n  aws:profile: live\n  token: { type: string, secret: true }\n";
    project.write(
        "app/Pulumi.yaml",
        &format!(
            "name: app\nruntime: {{ name: python, options: {{ toolchain: uv }} }}\n{settings}"
        ),
    );
    project.write("app/__main__.py", "import team\n");
    let (python, environment) = (
        installed("pulumi").with_file_name("python"),
        project.path("app/.venv"),
    );
    assert!(
        Command::new(python)
            .args(["-m", "venv", "--without-pip"])
            .arg(&environment)
            .status()
            .unwrap()
            .success()
    );
    let packages = environment.join("lib/python3.12/site-packages");
    let sdks = ["pulumi.py", "pulumi-aws.py"].map(|sdk| {
        installed(sdk)
            .ancestors()
            .nth(2)
            .unwrap()
            .display()
            .to_string()
    });
    std::fs::write(packages.join("sdks.pth"), sdks.join("\n")).unwrap();
    std::os::unix::fs::symlink(format!("{}/pulumi", sdks[0]), packages.join("pulumi")).unwrap();
    let library = "import pulumi, pulumi_aws\npulumi_aws.iam.User('u', tags={'a': pulumi.Config().require('token')})";
    std::fs::write(packages.join("team.py"), library).unwrap();
    project.write(
        "app/pyproject.toml",
        "[project]\ndependencies = [\"pulumi-aws>=7,<8\"]\n",
    );
    let files = || {
        Vec::from_iter(
            walkdir::WalkDir::new(project.path("app"))
                .into_iter()
                .map(|entry| entry.unwrap().into_path()),
        )
    };
    let before = files();

    let lacking = project.run(&[]);
    assert_eq!(lacking.verdicts(), ["inconclusive"]);
    assert!(
        lacking.text.contains("token") && lacking.text.contains("--var"),
        "{}",
        lacking.text
    );
    let ran = project.run(&["--var", "token=planted-by-the-user"]);
    assert_eq!(ran.verdicts(), ["pass"], "{}", ran.text);
    let stored = project.stored() + &ran.text;
    assert!(stored.contains("iam:CreateUser") && !stored.contains("planted-by"));
    assert_eq!(files(), before);
}
