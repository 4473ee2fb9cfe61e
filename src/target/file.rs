//! Reads `targets`, from a suite or from a file of their own.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::definition::{
    Calls, Finalizer, OpenApi, Process, SecretRule, Settings, Target, Targets,
};
use crate::model::schema::fields;
use crate::model::{Constraint, Source, Version, is_package_word};
use crate::support::yaml::{self, Fields, Node};
use crate::support::{Problem, plain_text, template};

/// How many ports a server may name beside its own.
pub const MOST_NAMED_PORTS: usize = 7;
const FOR_PROVIDER: [&str; 3] = ["address", "host", "token"];
const FOR_PROVIDERS_ENVIRONMENT: [&str; 5] = ["address", "host", "token", "ca_file", "ca_pem"];
const FOR_SERVER: [&str; 4] = ["port", "ports.NAME", "token", "here"];

pub static BUILT_IN: LazyLock<Targets> = LazyLock::new(|| {
    let file = yaml::parse("targets.yaml", include_str!("targets.yaml")).expect("valid YAML");
    let mut targets = Targets::new();
    for (name, node) in file.entries().expect("a map") {
        let mut target = target(name, node, Path::new("")).expect("a valid target");
        target.written = None;
        targets.push(Arc::new(target));
    }
    targets
});

/// Reads the key `targets` of a file, which may be a suite.
pub fn open(path: &Path) -> Result<Targets, Problem> {
    let root = yaml::read(path)?;
    let targets = fields(&root, "this file", "suite")?.need("targets")?;
    read(Some(targets), path.parent().unwrap_or(Path::new("")))
}

/// The targets of this map, followed by the built-in ones that it does not replace.
pub fn read(node: Option<&Node>, folder: &Path) -> Result<Targets, Problem> {
    let entries = entries_of(node)?;
    let mut targets = Targets::new();
    for (name, node) in entries {
        targets.push(Arc::new(target(name, node, folder)?));
    }
    let mut providers = HashSet::new();
    for ((name, _), target) in entries.iter().zip(&targets) {
        if !providers.insert(&target.provider) {
            let problem = name.problem("two targets have this provider");
            return Err(problem.hint("keep one of them"));
        }
    }
    let mut built_in = BUILT_IN.clone();
    for target in &targets {
        built_in.retain(|old| old.name != target.name && old.provider != target.provider);
    }
    targets.extend(built_in);
    Ok(targets)
}

/// The value of the key `targets` in a suite that needs these targets. It is null if they are all built in.
pub fn written(targets: &[Arc<Target>]) -> Value {
    let mut entries = serde_json::Map::new();
    for target in targets {
        if let Some(written) = &target.written {
            entries.insert(target.name.clone(), written.clone());
        }
    }
    if entries.is_empty() {
        Value::Null
    } else {
        entries.into()
    }
}

/// Reads one entry of `targets`. `folder` is where its file lies.
fn target(name: &Node, node: &Node, folder: &Path) -> Result<Target, Problem> {
    check_name(name)?;
    let here = std::path::absolute(folder.join(".")).unwrap_or_default();
    let node = &node.rewritten(&|text| Ok(with_folder(text, &here)))?;
    let own = fields(node, "a target", "target")?;
    let provider = fields(
        own.need("provider")?,
        "a target's provider",
        "target_provider",
    )?;
    let source = provider.need("source")?;
    let errors = own.read("errors", |node| fields(node, "`errors`", "target_errors"))?;
    let error_body = error_body(errors.as_ref().and_then(|errors| errors.get("body")))?;
    let arguments = provider_arguments(provider.get("arguments"))?;
    let start = processes(own.need("start")?)?;
    if named_ports(&node.json()).len() > MOST_NAMED_PORTS {
        let message = format!("a target may name at most {MOST_NAMED_PORTS} ports");
        return Err(name.problem(message).hint("turn some off"));
    }
    Ok(Target {
        name: name.string()?,
        provider: source
            .text()?
            .parse()
            .map_err(|error| source.problem(format!("{error}")))?,
        version: provider.read("version", |node| version(node, node.text()?))?,
        environment: settings(provider.get("environment"), &FOR_PROVIDERS_ENVIRONMENT)?,
        arguments,
        remove: globs(provider.get("remove"))?,
        test_variables: each(provider.get("test_variables"), Node::string)?,
        start,
        files: files(own.get("files"))?,
        url: url(own.need("url")?)?,
        headers: settings(own.get("headers"), &["token"])?,
        ready: each(Some(own.need("ready")?), path)?,
        openapi: own.read("openapi", openapi)?,
        paths: each(own.get("paths"), path)?,
        error_body,
        error_codes: error_codes(errors.as_ref().and_then(|errors| errors.get("codes")))?,
        secrets: each(own.get("secrets"), secret_rule)?,
        housekeeping: each(own.get("housekeeping"), chosen_calls)?,
        streams: each(own.get("streams"), chosen_calls)?,
        finalize: each(own.get("finalize"), finalizer)?,
        is_cluster: own.read("cluster", Node::boolean)?.unwrap_or_default(),
        eventual: own.read("eventual", Node::boolean)?.unwrap_or_default(),
        written: Some(node.json()),
    })
}

/// Fails unless a target's name is made of lowercase letters, digits and `-`.
fn check_name(name: &Node) -> Result<(), Problem> {
    let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
    if name.key().is_empty() || !name.key().chars().all(is_allowed) {
        let problem = name.problem("a target's name is lowercase letters, digits and `-`");
        return Err(problem.hint("rename it"));
    }
    Ok(())
}

/// Reads the template for the body of an injected error. The default body has only a message.
fn error_body(node: Option<&Node>) -> Result<Value, Problem> {
    let Some(node) = node else {
        return Ok(json!({ "message": "{{ message }}" }));
    };
    template::check(node, &["message", "code", "status"])?;
    Ok(node.json())
}

/// Reads the `arguments` of a target's provider: an optional map, whose values may use the `FOR_PROVIDER` placeholders.
fn provider_arguments(node: Option<&Node>) -> Result<serde_json::Map<String, Value>, Problem> {
    let Some(node) = node else {
        return Ok(serde_json::Map::new());
    };
    // The arguments must be a map.
    node.entries()?;
    template::check(node, &FOR_PROVIDER)?;
    Ok(node.json().as_object().cloned().unwrap_or_default())
}

/// Reads `start`, which must have at least one process.
fn processes(node: &Node) -> Result<Vec<Process>, Problem> {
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

/// Reads one entry of `secrets`, which says where some calls carry secret strings.
fn secret_rule(node: &Node) -> Result<SecretRule, Problem> {
    let entry = fields(node, "an entry of `secrets`", "target_secrets")?;
    Ok(SecretRule {
        calls: calls(&entry)?,
        within: entry.read("within", chosen_calls)?,
        at: globs(Some(entry.need("at")?))?,
    })
}

/// The names in the `{{ ports.NAME }}` placeholders of a value.
fn named_ports(value: &Value) -> HashSet<String> {
    let names = RefCell::new(HashSet::new());
    // The value is filled in only to visit its placeholders.
    let _ = template::fill(value, &|placeholder| {
        if let Some(name) = placeholder.strip_prefix("ports.") {
            names.borrow_mut().insert(name.to_owned());
        }
        Some(Value::Null)
    });
    names.into_inner()
}

/// Replaces `{{ here }}` in a node with the folder of the target's file. This is done while the file is read, so that
/// the entry still works when it is copied into a reproduction in another folder.
fn with_folder(node: &Node, folder: &Path) -> Node {
    for placeholder in ["{{ here }}", "{{here}}"] {
        if node.key().contains(placeholder) {
            return node.with_text(node.key().replace(placeholder, &folder.to_string_lossy()));
        }
    }
    node.clone()
}

/// The entries of a map that may be left out.
fn entries_of(node: Option<&Node>) -> Result<&[(Node, Node)], Problem> {
    match node {
        Some(node) => node.entries(),
        None => Ok(&[]),
    }
}

/// Reads a value that may be left out, be one item, or be a list of items.
fn each<T>(
    node: Option<&Node>,
    read: impl Fn(&Node) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    match node {
        Some(node) => node.one_or_many().iter().map(read).collect(),
        None => Ok(Vec::new()),
    }
}

/// Reads an optional glob, or list of globs.
fn globs(node: Option<&Node>) -> Result<Vec<WildMatch>, Problem> {
    let Some(node) = node else {
        return Ok(Vec::new());
    };
    let globs = node.strings()?;
    Ok(globs.iter().map(|glob| WildMatch::new(glob)).collect())
}

/// Reads a map from names to texts, which may have these placeholders.
fn settings(node: Option<&Node>, placeholders: &[&str]) -> Result<Settings, Problem> {
    let Some(node) = node else {
        return Ok(Vec::new());
    };
    template::check(node, placeholders)?;
    node.entries()?
        .iter()
        .map(|(name, value)| Ok((name.string()?, value.string()?)))
        .collect()
}

/// Reads the files to write for a server, each of which must have a name without a folder.
fn files(node: Option<&Node>) -> Result<Settings, Problem> {
    for (name, _) in entries_of(node)? {
        if Path::new(name.key()).file_name() != Some(name.key().as_ref()) {
            let problem = name.problem("this is not a plain file name");
            return Err(problem.hint("leave out the folders"));
        }
    }
    settings(node, &FOR_SERVER)
}

/// Reads the path of a URL.
fn path(node: &Node) -> Result<String, Problem> {
    let text = node.string()?;
    if !text.starts_with('/') {
        return Err(node.problem("expected a path").hint("start it with `/`"));
    }
    Ok(text)
}

/// Reads a server's address, which must be on loopback and end with `{{ port }}`.
fn url(node: &Node) -> Result<String, Problem> {
    const SAMPLE_PORT: u16 = 20001;
    template::check(node, &["port"])?;
    let sample =
        template::fill(&node.text()?.into(), &|_| Some(SAMPLE_PORT.into())).unwrap_or_default();
    let refusal = |message: &str| {
        node.problem(message)
            .hint("write `url: http://127.0.0.1:{{ port }}`")
    };
    let url = match url::Url::parse(&plain_text(&sample)) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => url,
        _ => return Err(refusal("this is not an HTTP address")),
    };
    if !matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
        return Err(refusal(
            "a target must be on loopback, since the guard that protects a real account knows only AWS",
        ));
    }
    if url.port() != Some(SAMPLE_PORT) || url.path() != "/" || url.query().is_some() {
        return Err(refusal(
            "a target's address ends with the port that stackquake chooses for each server",
        ));
    }
    Ok(node.text()?.trim_end_matches('/').into())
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
    Ok(Process {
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
    {
        return Ok((name.into(), version(node, number)?));
    }
    let problem = node.problem("expected a package that holds the command's program");
    Err(problem.hint("write NAME=VERSION, as in `consul=1.7.3`"))
}

fn version(node: &Node, text: &str) -> Result<Version, Problem> {
    text.parse().map_err(|_| {
        node.problem(format!("`{text}` is not a whole version"))
            .hint("write all three parts")
    })
}

/// Reads `openapi`: either the path `at` which the server serves its description, or a `file`, which is loaded now.
fn openapi(node: &Node) -> Result<OpenApi, Problem> {
    let own = fields(node, "`openapi`", "target_openapi")?;
    let base = own.read("base", path)?;
    let (key, value) = own.one_of(&["at", "file"])?;
    if key == "at" {
        return Ok(OpenApi::Served {
            at: path(value)?,
            base,
        });
    }
    let file = Path::new(value.text()?);
    if file.is_relative() {
        let problem = value.problem("this path does not say where it starts");
        return Err(problem.hint("start it with `{{ here }}/`"));
    }
    Ok(OpenApi::Given {
        document: yaml::read(file)?.json(),
        base,
    })
}

/// Reads a map from error codes to globs over messages, as one pair for each glob.
fn error_codes(node: Option<&Node>) -> Result<Vec<(String, WildMatch)>, Problem> {
    let mut codes = Vec::new();
    for (code, messages) in entries_of(node)? {
        for glob in globs(Some(messages))? {
            codes.push((code.key().to_owned(), glob));
        }
    }
    Ok(codes)
}

/// Reads the keys `call` and `params`, which choose some of a target's calls.
fn calls(own: &Fields<'_>) -> Result<Calls, Problem> {
    let params = own.read("params", |node| {
        // The parameters must be a map.
        node.entries()?;
        Ok(node.json())
    })?;
    Ok(Calls {
        names: globs(own.get("call"))?,
        params: params.unwrap_or_default(),
    })
}

/// Reads a map that has only `call` and `params`.
fn chosen_calls(node: &Node) -> Result<Calls, Problem> {
    calls(&fields(node, "a choice of calls", "target_calls")?)
}

/// Reads one entry of `finalize`, a call that finishes a delete.
fn finalizer(node: &Node) -> Result<Finalizer, Problem> {
    let own = fields(node, "an entry of `finalize`", "target_finalize")?;
    let body = own.get("body").map(Node::json).unwrap_or_default();
    Ok(Finalizer {
        after: own.need("after")?.string()?,
        call: own.need("call")?.string()?,
        body,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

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
    fn a_bad_version_for_arm_is_refused_on_every_machine() {
        assert!(source_on("x86_64", "{ package: etcd=3.4.16, on_arm: newest }").is_err());
        assert!(source_on("x86_64", "{ on_arm: '>= 3.6' }").is_err());
    }
}
