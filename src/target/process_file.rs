//! Reads a target's `start`.

use itertools::Itertools;

use super::server::Process;
use super::values::{FOR_SERVER, each, path, settings};
use crate::model::schema::fields;
use crate::model::{Constraint, Source, Version, is_package_word};
use crate::support::yaml::{Fields, Node};
use crate::support::{Problem, template};

/// Reads `start`, which must have at least one process.
pub(super) fn processes(node: &Node) -> Result<Vec<Process>, Problem> {
    let processes = each(Some(node), process)?;
    if processes.is_empty() {
        let problem = node.problem("`start` is empty");
        return Err(problem.hint("give the server's `command`"));
    }
    if !processes[0].after.is_empty() {
        let problem = node.problem("the first process has `after`, but nothing would answer");
        return Err(problem.hint("list the server before the processes that wait for it"));
    }
    Ok(processes)
}

/// Reads one entry of `start`: a server's command, with its optional package and environment.
fn process(node: &Node) -> Result<Process, Problem> {
    let own = fields(node, "an entry of `start`", "target_process")?;
    let command = own.need("command")?;
    template::check(command, &FOR_SERVER)?;
    let [program, arguments @ ..] = command.list()? else {
        let problem = command.problem("the command is empty");
        return Err(problem.hint("name a program"));
    };
    let program = program.string()?;
    let package = package_for(std::env::consts::ARCH, &own, &program)?;
    let environment = settings(own.get("environment"), &FOR_SERVER)?;
    if package.is_none() {
        own.refuse(&["with_dependencies"], "needs a `package`")?;
    }
    let flag = |key| Ok::<_, Problem>(own.read(key, Node::boolean)?.unwrap_or_default());
    Ok(Process {
        has_dependencies: flag("with_dependencies")?,
        runs_once: flag("once")?,
        is_unprivileged: flag("unprivileged")?,
        logs: own.read("logs", Node::string)?,
        package,
        program,
        arguments: arguments.iter().map(Node::string).try_collect()?,
        after: each(own.get("after"), path)?,
        environment,
    })
}

/// Reads which package holds a process's program, and which version of it a machine of this architecture installs.
fn package_for(
    arch: &str,
    process: &Fields<'_>,
    program: &str,
) -> Result<Option<(String, Source)>, Problem> {
    let on_arm = process.read("on_arm", constraint)?;
    let Some((name, version)) = process.read("package", |node| package(node, program))? else {
        return match process.get("on_arm") {
            Some(node) => Err(node
                .problem("there is no package to choose a version of")
                .hint("add `package`")),
            None => Ok(None),
        };
    };
    let source = match on_arm {
        Some(constraint) if arch == "aarch64" => Source::Matching(constraint),
        _ => Source::Version(version),
    };
    Ok(Some((name, source)))
}

fn constraint(node: &Node) -> Result<Constraint, Problem> {
    node.text()?.parse().map_err(|_| {
        node.problem("expected a constraint on the package's version")
            .hint("write one such as \">= 3.6\"")
    })
}

/// Reads `NAME=VERSION`, the package that holds a program. The program must then be a plain name, and not a path.
fn package(node: &Node, program: &str) -> Result<(String, Version), Problem> {
    if let Some((name, number)) = node.text()?.split_once('=')
        && is_package_word(name)
        && is_package_word(program)
        && let Some(version) = Version::of_package(number)
    {
        return Ok((name.into(), version));
    }
    let problem = node.problem("expected a package that holds the command's program");
    Err(problem.hint("write NAME=VERSION, as in `consul=1.7.3`"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::yaml;

    fn source_on(arch: &str, entry: &str) -> Result<Source, Problem> {
        let node = yaml::parse("targets.yaml", entry)?;
        let process = fields(&node, "an entry of `start`", "target_process")?;
        let (_, source) = package_for(arch, &process, "etcd")?.unwrap();
        Ok(source)
    }

    #[test]
    fn only_an_arm_machine_takes_the_other_version_of_a_package() {
        let entry = "{ package: etcd=3.4.16, on_arm: '>= 3.6' }";
        let pinned = Source::Version("3.4.16".parse().unwrap());
        let newer = Source::Matching(">= 3.6".parse().unwrap());
        assert_eq!(source_on("x86_64", entry).unwrap(), pinned);
        assert_eq!(source_on("aarch64", entry).unwrap(), newer);
    }

    #[test]
    fn a_package_may_have_a_version_of_two_numbers() {
        let source = source_on("x86_64", "{ package: etcd=18.6 }").unwrap();
        assert_eq!(source, Source::Version(Version::new(18, 6, 0)));
    }

    #[test]
    fn a_bad_version_for_arm_is_refused_on_every_machine() {
        assert!(source_on("x86_64", "{ package: etcd=3.4.16, on_arm: newest }").is_err());
        assert!(source_on("x86_64", "{ on_arm: '>= 3.6' }").is_err());
    }
}
