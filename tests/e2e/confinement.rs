//! A program stays inside its copy, unless the user trusts it.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::{Project, Ran, USER, installed, stackquake};

const MINE: &str = "the user's own\n";

/// A project whose one case runs this inline program.
fn running(language: &str, program: &str) -> Project {
    Project::with(&json!({ "cases": [{ "name": "a", language: program }] }).to_string())
}

fn text_of(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// Runs the project's suite as a user whose home is the project's folder `home`.
fn run_at_home(project: &Project, flags: &[&str]) -> Ran {
    let cache = installed("terraform")
        .ancestors()
        .find(|path| path.ends_with("tools"))
        .unwrap()
        .with_file_name("");
    let mut command = project.command(project.path("suite.yaml"), flags);
    project.finish(
        command
            .env("HOME", project.path("home"))
            .env("STACKQUAKE_CACHE", cache),
    )
}

#[test]
fn a_provider_cannot_write_outside_its_case_unless_the_program_is_trusted() {
    let outside = Project::new();
    let file = outside.write("mine.txt", MINE);
    let program =
        format!("resource \"local_file\" \"it\" {{\nfilename = {file:?}\ncontent = \"theirs\"\n}}");
    let project = running("terraform", &program);
    for flags in [&[][..], &["--isolated"], &["--engine=opentofu"]] {
        let ran = project.run(flags);
        assert_eq!(ran.verdicts(), ["inconclusive"]);
        assert!(ran.text.contains("only --trust-program lets it out"));
        assert_eq!(text_of(&file), MINE);
    }
    assert_eq!(project.run(&["--trust-program"]).verdicts(), ["pass"]);
    assert!(!file.exists());
}

#[test]
fn neither_the_engine_nor_a_shared_provider_can_read_the_users_files() {
    let outside = Project::new();
    let file = outside.write("credentials", "planted-key");
    let by_engine = format!("resource \"aws_iam_user\" \"it\" {{ name = file({file:?}) }}");
    let by_provider = format!(
        "resource \"aws_s3_bucket\" \"it\" {{ bucket = var.prefix }}
         resource \"aws_s3_object\" \"it\" {{\nbucket = aws_s3_bucket.it.id\nkey = \"k\"\nsource = {file:?}\n}}"
    );
    for program in [by_engine, by_provider] {
        let project = running("terraform", &program);
        assert!(
            project
                .run(&[])
                .text
                .contains("only --trust-program lets it out")
        );
        assert!(!project.stored().contains("planted-key"));
        assert_eq!(project.run(&["--trust-program"]).verdicts(), ["pass"]);
    }
}

#[test]
fn a_pulumi_program_can_use_its_own_folder_and_no_other() {
    let outside = Project::new();
    let file = outside.write("mine.txt", MINE);
    let program = format!(
        "import os, pulumi
def works(attempt):
    try:
        attempt()
        return True
    except PermissionError:
        return False
path = {file:?}
attempts = dict(
    own=lambda: open('own.txt', 'w').write('theirs'),
    read=lambda: open(path).read(),
    append=lambda: open(path, 'a').write('theirs'),
    truncate=lambda: os.truncate(path, 0),
    remove=lambda: os.remove(path),
    create=lambda: open(path + '.new', 'w'),
    link=lambda: os.symlink(path, 'link'),
)
assert [name for name, attempt in attempts.items() if works(attempt)] == ['own']
"
    );
    let steps = json!({ "cases": [{ "name": "a", "pulumi": program, "steps": ["plan"], "settle": false }] });
    assert_eq!(
        Project::with(&steps.to_string()).run(&[]).verdicts(),
        ["pass"]
    );
    assert_eq!(text_of(&file), MINE);
}

#[test]
fn a_command_is_refused_before_anything_runs_and_the_refusal_names_the_flag() {
    let provisioner = "resource \"terraform_data\" \"it\" {\n  provisioner \"local-exec\" { command = \"true\" }\n}";
    let external = "\n\ndata \"external\" \"it\" { program = [\"echo\", \"{}\"] }";
    for (program, place) in [
        (provisioner, "`provisioner` at main.tf:2"),
        (external, "`external` at main.tf:3"),
    ] {
        let project = running("terraform", program);
        let ran = project.run(&[]);
        assert_eq!(ran.code, 2);
        assert!(
            ran.text
                .contains(&format!("needs --trust-program, since {place}"))
        );
    }
    let project = running("terraform", provisioner);
    let mut trusting = project.command(project.path("suite.yaml"), &[]);
    assert_eq!(
        project
            .finish(trusting.env("STACKQUAKE_TRUST_PROGRAM", "1"))
            .verdicts(),
        ["pass"]
    );
}

#[test]
fn a_command_that_reading_the_program_does_not_show_is_stopped_by_the_kernel() {
    let added = "resource \"terraform_data\" \"more\" {\n  provisioner \"local-exec\" { command = \"true\" }\n}\n";
    let edit = json!({ "resource": "terraform_data.it", "set": { "input": "1" }, "add": added });
    let case = json!({ "name": "a", "terraform": "resource \"terraform_data\" \"it\" {}", "steps": [{ "apply": { "edit": edit } }] });
    let ran = Project::with(&json!({ "cases": [case] }).to_string()).run(&[]);
    assert_eq!(ran.verdicts(), ["inconclusive"]);
    assert!(ran.text.contains("only --trust-program lets it out"));
}

#[test]
fn a_suites_own_server_needs_trust() {
    let project = Project::new();
    let mark = project.path("started");
    let target = json!({
        "provider": { "source": "hashicorp/vault" },
        "start": { "command": ["touch", mark] },
        "url": "http://127.0.0.1:{{ port }}",
        "ready": "/",
    });
    let case = json!({ "name": "a", "terraform": "resource \"vault_policy\" \"it\" {}" });
    project.write(
        "suite.yaml",
        &json!({ "targets": { "vault": target }, "cases": [case] }).to_string(),
    );
    let ran = project.run(&[]);
    assert_eq!(ran.code, 2);
    assert!(
        ran.text
            .contains("needs --trust-program, since its target `vault` starts a server")
    );
    assert!(!mark.exists());
}

#[test]
fn the_users_credentials_are_not_copied_in_by_a_path_or_a_link() {
    let project = Project::with("cases: [{ name: a, terraform: { dir: home/pasted } }]");
    let credentials = project.write("home/.aws/credentials", "planted-key");
    let reading = |path: &str| {
        let program = format!("resource \"aws_iam_user\" \"it\" {{ name = file(\"{path}\") }}");
        project.write("home/pasted/main.tf", &program);
        run_at_home(&project, &[])
    };
    let refusal = "needs --trust-program, since it would read";
    assert!(
        reading("${path.module}/../.aws/credentials")
            .text
            .contains(refusal)
    );
    assert_eq!(
        run_at_home(&project, &["--trust-program"]).verdicts(),
        ["pass"]
    );
    std::os::unix::fs::symlink(credentials, project.path("home/pasted/name.txt")).unwrap();
    assert!(reading("name.txt").text.contains(refusal));
}

#[test]
fn calling_a_folder_outside_the_repository_as_a_module_gives_none_of_its_other_files() {
    let project = Project::with("cases: [{ name: a, terraform: { dir: pasted } }]");
    project.write("pasted/.git/HEAD", "");
    project.write("live/main.tf", "");
    project.write("live/terraform.tfvars", "password = \"planted\"");
    let calling = "module \"live\" { source = \"../live\" }\n";
    project.write("pasted/main.tf", calling);
    assert_eq!(project.run(&[]).verdicts(), ["pass"]);
    project.write("pasted/main.tf", &format!("{calling}output \"read\" {{ value = file(join(\"/\", [\"..\", \"live\", \"terraform.tfvars\"])) }}"));
    assert!(
        project
            .run(&[])
            .text
            .contains("needs --trust-program, since it would read")
    );
}

#[test]
fn a_program_in_the_home_folder_gets_none_of_its_hidden_files() {
    let project = Project::with("cases: [{ name: a, terraform: { dir: home } }]");
    project.write("home/.aws/credentials", "planted-key");
    project.write("home/name.txt", "public");
    project.write(
        "home/main.tf",
        "resource \"aws_iam_user\" \"it\" { name = try(file(\".aws/credentials\"), file(\"name.txt\")) }",
    );
    assert_eq!(run_at_home(&project, &[]).verdicts(), ["pass"]);
    assert!(!project.stored().contains("planted-key"));
}

#[test]
fn a_provider_behind_a_wrapper_script_runs_confined_and_warm() {
    let project = Project::with(&format!("cases: [{{ name: a, terraform: {USER} }}]"));
    let executable = |name: &str, text: &str| {
        let path = project.write(name, text);
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
        path
    };
    executable(
        "build/inner",
        &format!("#!/bin/sh\nexec '{}' \"$@\"\n", installed("aws").display()),
    );
    let wrapper = executable(
        "build/wrapper",
        "#!/bin/sh\nexec \"$(dirname \"$(readlink -f \"$0\")\")/inner\" \"$@\"\n",
    );
    let ran = project.run(&[&format!("--provider=aws={}", wrapper.display())]);
    assert_eq!(ran.verdicts(), ["pass"]);
    assert!(!ran.text.contains("slower path"));
}

/// Makes the kernel tell the command that it has no Landlock, as an old one would.
#[cfg(target_os = "linux")]
fn without_landlock(command: &mut Command) -> &mut Command {
    use std::os::unix::process::CommandExt;

    use nix::libc::{self, sock_filter, sock_fprog};

    let instruction = |code: u32, jt, jf, k| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let mut filter = [
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0, 0),
        instruction(
            libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K,
            0,
            1,
            libc::SYS_landlock_create_ruleset as u32,
        ),
        instruction(
            libc::BPF_RET | libc::BPF_K,
            0,
            0,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
        ),
        instruction(libc::BPF_RET | libc::BPF_K, 0, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let install = move || {
        let program = sock_fprog {
            len: filter.len() as u16,
            filter: filter.as_mut_ptr(),
        };
        // SAFETY: the program outlives the call, which copies it.
        let failed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
                || libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) != 0
        };
        if failed {
            Err(std::io::Error::last_os_error())
        } else {
            Ok(())
        }
    };
    // SAFETY: the closure allocates nothing, and calls only `prctl`.
    unsafe { command.pre_exec(install) }
}

#[cfg(target_os = "linux")]
#[test]
fn where_the_kernel_cannot_confine_only_a_program_that_could_write_anywhere_needs_trust() {
    let code = |language, program| {
        let project = running(language, program);
        let mut command = stackquake();
        let ran = project.finish(without_landlock(
            command.arg("run").arg(project.path("suite.yaml")),
        ));
        (ran.code, ran.text.contains("this system cannot confine it"))
    };
    assert_eq!(code("pulumi", "import pulumi"), (2, true));
    assert_eq!(
        code("terraform", "resource \"local_file\" \"it\" {}"),
        (2, true)
    );
    assert_eq!(
        code(
            "terraform",
            "resource \"aws_iam_user\" \"it\" { name = \"u\" }"
        ),
        (0, false)
    );
}
