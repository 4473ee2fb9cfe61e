//! What a job may do on this machine without `--trust-program`, and how its children are held to that.
//!
//! To *allow* a path is to add it to a `Confinement`, the list of what an engine and its children may read, write and
//! run.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::job::Job;
use super::options::Options;
use super::tools::JobTools;
use crate::engine::go_build_cache;
use crate::model::{Language, Source};
use crate::program::Program;
use crate::proxy::Proxy;
use crate::suite::ProviderChoice;
use crate::support::{Confinement, Problem, holds_home, pattern};
use crate::target::Target;
use crate::toolchain::Toolchain;

const CANNOT_CONFINE: &str = "this system cannot confine it, which takes Linux 6.2 with Landlock";
/// The providers whose purpose is to write files wherever the program says.
pub const FILE_WRITERS: [&str; 3] = ["archive", "local", "template"];
/// The parts of a Python environment, or of any installation that shares its prefix with others.
const INSTALLED: [&str; 5] = ["bin", "lib", "lib64", "libexec", "pyvenv.cfg"];

/// How Go, Python, Node.js and a shell each say that the system refused them a file.
static DENIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(open|openat|mkdir|remove|unlinkat|rename|symlink|fork/exec) \S+: permission denied|PermissionError: \[Errno 13\]|\bEACCES\b|: /\S+: Permission denied",
    )
});

/// Refuses a job that could only run unconfined, unless the user trusts it. A job needs trust if a program asks for it,
/// or if the suite's own target does. Where the kernel cannot confine, a Pulumi program, a provider that
/// writes files and a provider named by its path need trust too.
pub(super) fn refuse_untrusted(job: &Job, options: &Options) -> Result<(), Problem> {
    if options.trusts_program {
        return Ok(());
    }
    let mut reasons = Vec::new();
    for program in programs_of(job) {
        reasons.extend(program.needs_trust.clone());
        if !Confinement::is_enforced() {
            reasons.extend(unconfinable(program));
        }
    }
    if !Confinement::is_enforced() && names_own_build(job) {
        reasons.push(format!(
            "its suite names a provider by its path, and {CANNOT_CONFINE}"
        ));
    }
    for target in job.case.targets() {
        if let Some(reason) = target.why_untrusted()
            && !is_the_users_own(&target, options)
        {
            reasons.push(format!("its target `{}` {reason}", target.name));
        }
    }
    let Some(reason) = reasons.first() else {
        return Ok(());
    };
    let subject = job.subject();
    Err(
        Problem::new(format!("{subject} needs --trust-program, since {reason}")).hint(
            "read it first: with that flag it runs as you, and can read and write all your files",
        ),
    )
}

/// Whether a target is named by `--targets`. The suite has not chosen the commands of such a target.
fn is_the_users_own(target: &Target, options: &Options) -> bool {
    let mut named = options.named_targets.iter();
    named.any(|named| {
        named.written == target.written && named.server.written == target.server.written
    })
}

/// Whether the suite, the case or a step names a provider by its path.
fn names_own_build(job: &Job) -> bool {
    let of_steps = job.case.engine_steps().map(|step| &step.providers);
    let mut choices = of_steps
        .chain([&job.case.providers, &job.suite.providers])
        .flat_map(|named| named.values());
    choices.any(|choice| matches!(choice, ProviderChoice::Given(Source::Path(_))))
}

/// Why a program is not safe to run where the kernel cannot confine it, or `None` if it is safe.
fn unconfinable(program: &Program) -> Option<String> {
    if program.language == Language::Pulumi {
        return Some(format!(
            "a Pulumi program can do anything, and {CANNOT_CONFINE}"
        ));
    }
    let writer = program
        .providers()
        .keys()
        .find(|address| FILE_WRITERS.contains(&address.name.as_str()))?;
    Some(format!(
        "the provider `{}` can write any file, and {CANNOT_CONFINE}",
        writer.name
    ))
}

/// The programs that the job's engines will run. A case may also have some in another language.
fn programs_of(job: &Job) -> impl Iterator<Item = &Program> {
    let setup = job.setup().map(|(_, program)| &**program);
    let all = job.case.programs().map(|program| &**program);
    all.filter(|program| program.language == job.engine.language())
        .chain(setup)
}

/// What every engine and provider of a run may read. `None` if the user trusts the programs.
pub(super) fn of_run(
    options: &Options,
    toolchain: &Toolchain,
    proxy: &Proxy,
) -> Option<Confinement> {
    if options.trusts_program {
        return None;
    }
    let mut confinement = Confinement::system();
    confinement.allow_reading(toolchain.root().join("tools"));
    confinement.allow_reading(toolchain.root().join("schemas"));
    confinement.allow_reading(proxy.authority.bundle().with_file_name(""));
    Some(confinement)
}

/// Extends a confinement with the paths that one stack's engine needs to write and run. `folder` is the case's folder,
/// inside the run's scratch folder.
pub(super) fn widen_for_engine(
    confinement: &mut Confinement,
    language: Language,
    job: &Job,
    tools: &JobTools,
    toolchain: &Toolchain,
    folder: &Path,
) -> anyhow::Result<()> {
    confinement.allow_writing(folder);
    for binary in tools.binaries() {
        confinement.allow_program(&binary.path);
    }
    if language == Language::Terraform {
        // An attached engine sends the harness a null signal, to see that its providers are still there.
        confinement.allow_signals();
        return Ok(());
    }

    // A Pulumi program is itself code, so keeping it from commands would protect nothing.
    confinement.allow_system_commands();
    confinement.allow_running(folder);
    confinement.allow_running(toolchain.root().join("tools"));
    // The adapter is stackquake's own binary.
    confinement.allow_running(env::current_exe()?);
    for engine in [&tools.engine, &tools.setup_engine] {
        allow_language_hosts(confinement, &engine.path.canonicalize()?);
    }
    for program in programs_of(job).filter(|program| program.language == Language::Pulumi) {
        if let Some(python) = program.own_python().or(Toolchain::users_python()?) {
            allow_installed(confinement, &python);
            allow_installed(confinement, &python.canonicalize().unwrap_or_default());
        }
        for link in &program.links {
            allow_if_named(confinement, link, &["node_modules"]);
        }
        allow_language(confinement, program.runtime(), folder);
    }
    Ok(())
}

/// Allows Pulumi's language hosts. They lie beside its CLI, which may be in a folder of the user's.
fn allow_language_hosts(confinement: &mut Confinement, engine: &Path) {
    let Ok(entries) = std::fs::read_dir(engine.with_file_name("")) else {
        return;
    };
    for entry in entries.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"pulumi-") && entry.path().is_file() {
            confinement.allow_running(entry.path());
        }
    }
}

/// Allows the compiler or interpreter of a language other than Python, and the dependencies that the user has fetched.
fn allow_language(confinement: &mut Confinement, runtime: &str, folder: &Path) {
    let setting = |name: &str| env::var_os(name).map(PathBuf::from);
    let in_home = |path: &str| Some(dirs::home_dir()?.join(path));
    // `packages` is the folder of the language's downloaded dependencies, or for Java its JDK. Any other runtime needs
    // nothing more.
    let (commands, packages): (&[&str], _) = match runtime {
        "nodejs" => (&["node", "npm"], None),
        "java" => (&["java", "mvn", "gradle"], setting("JAVA_HOME")),
        "dotnet" => (
            &["dotnet"],
            setting("NUGET_PACKAGES").or_else(|| in_home(".nuget/packages")),
        ),
        "go" => {
            let builds = go_build_cache(folder);
            // Landlock can allow only a path that exists, so make the folder before Go would.
            let _ = std::fs::create_dir_all(&builds);
            confinement.allow_writing(builds);
            let workspace = setting("GOPATH").or_else(|| in_home("go"));
            (
                &["go"],
                setting("GOMODCACHE").or_else(|| Some(workspace?.join("pkg/mod"))),
            )
        }
        _ => return,
    };
    if let Some(packages) = packages {
        confinement.allow_running(packages);
    }
    for command in commands {
        allow_command(confinement, command);
    }
}

/// Allows a command on `PATH`, with the installation that it is part of. Where that installation's folder also holds
/// other things, as the user's home does, only its installed parts are allowed.
fn allow_command(confinement: &mut Confinement, command: &str) {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).find_map(|folder| folder.join(command).canonicalize().ok());
    let Some(program) = found else { return };
    // The installation is the folder that holds the command, or the parent of that folder if it is `bin`.
    let beside = program.with_file_name("");
    let prefix = if beside.ends_with("bin") {
        beside.with_file_name("")
    } else {
        beside
    };
    if holds_home(&prefix) || prefix.ends_with(".local") || prefix == Path::new("/usr") {
        allow_installed(confinement, &program);
    } else {
        confinement.allow_running(prefix);
    }
}

/// For a program at `PREFIX/bin/NAME`, allows running what is in `PREFIX/bin`, `PREFIX/lib` and the other `INSTALLED`
/// parts, but not the rest of `PREFIX`.
fn allow_installed(confinement: &mut Confinement, program: &Path) {
    let Some(prefix) = program.ancestors().nth(2) else {
        return;
    };
    for part in INSTALLED {
        allow_if_named(confinement, &prefix.join(part), &INSTALLED);
    }
}

/// Allows running what is under a path, but only if its name is one of `names` once symlinks are resolved. The project
/// controls such a path, and could make it a symlink to anything.
fn allow_if_named(confinement: &mut Confinement, path: &Path, names: &[&str]) {
    if let Ok(real) = path.canonicalize()
        && names.iter().any(|name| real.ends_with(name))
    {
        confinement.allow_running(real);
    }
}

/// Whether an engine's output says that it, a provider or the program was refused a file.
pub(super) fn shows_denial(log: &str) -> bool {
    DENIAL.is_match(log)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_file_is_a_denial() {
        for log in [
            "Original Error: open /home/ann/.profile: permission denied",
            "fork/exec /bin/sh: permission denied",
            "PermissionError: [Errno 13] Permission denied: '/home/ann/.profile'",
            "./wrapper: 2: exec: /opt/provider: Permission denied",
        ] {
            assert!(shows_denial(log), "{log}");
        }
    }

    #[test]
    fn a_call_that_a_server_refuses_is_no_denial() {
        for log in [
            "URL: PUT https://vault.example/v1/sys/mounts/a\nCode: 403. Errors:\n\n* permission denied",
            "error reading secret/app: permission denied",
            "Unexpected response code: 403 (Permission denied)",
        ] {
            assert!(!shows_denial(log), "{log}");
        }
    }
}
