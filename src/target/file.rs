//! Reads `targets`, from a suite or from a file of their own.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use serde_json::{Map, Value};

use super::credentials::withheld;
use super::definition::{Target, Targets};
use super::server::ServerSpec;
use super::server_file::{self, OF_STARTED, place_of};
use super::values::{each, entries_of, globs, settings};
use crate::model::Version;
use crate::model::schema::fields;
use crate::support::yaml::{self, Node};
use crate::support::{Problem, template};

const FOR_ARGUMENTS: [&str; 4] = ["address", "host", "port", "token"];
/// The key of a built-in target whose entries replace its own when the server is one that is already running.
const WHEN_RUNNING: &str = "x-running";

static BUILT_IN_FILE: LazyLock<Node> = LazyLock::new(|| {
    yaml::parse("targets.yaml", include_str!("targets.yaml")).expect("valid YAML")
});

pub static BUILT_IN: LazyLock<Targets> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for (name, node) in BUILT_IN_FILE.entries().expect("a map") {
        entries.push(Entry {
            name,
            node: node.clone(),
            written: None,
        });
    }
    targets_of(&entries, &[]).expect("valid targets")
});

/// One entry of `targets`, ready to be read.
struct Entry<'a> {
    name: &'a Node,
    /// The entry with what it takes over from a built-in target.
    node: Node,
    /// The entry as a copy of it is to be written. A built-in target has none.
    written: Option<Value>,
}

/// Reads the key `targets` of a file, which may be a suite.
pub fn open(path: &Path) -> Result<Targets, Problem> {
    let root = yaml::read(path)?;
    let targets = fields(&root, "this file", "suite")?.need("targets")?;
    read(Some(targets), path.parent().unwrap_or(Path::new("")))
}

/// The targets of this map, followed by the built-in ones that it does not replace. `folder` is where its file lies.
pub fn read(node: Option<&Node>, folder: &Path) -> Result<Targets, Problem> {
    let mut entries = Vec::new();
    for (name, node) in entries_of(node)? {
        entries.push(Entry::new(name, node, folder)?);
    }
    let mut targets = targets_of(&entries, &BUILT_IN)?;
    let mut providers = HashSet::new();
    for target in &targets {
        if !providers.insert(&target.provider) {
            let problem = Problem::new("two targets have this provider").at(target.place.clone());
            return Err(problem.hint("keep one of them"));
        }
    }
    let own = targets.clone();
    for built_in in BUILT_IN.iter() {
        let replaces_it = |target: &Arc<Target>| {
            target.name == built_in.name || target.provider.name == built_in.provider.name
        };
        if own.iter().any(replaces_it) {
            continue;
        }
        // A built-in target that shares a server follows the user's target of that name.
        let shared = own
            .iter()
            .find(|target| target.name == built_in.server.name);
        targets.push(match shared {
            Some(shared) => Arc::new(Target {
                server: shared.server.clone(),
                ..Target::clone(built_in)
            }),
            None => built_in.clone(),
        });
    }
    Ok(targets)
}

/// The value of the key `targets` in a suite that needs these targets. It is null if they are all built in.
pub fn written(targets: &[Arc<Target>]) -> Value {
    let mut entries = Map::new();
    for target in targets {
        let server = &target.server;
        for (name, written) in [
            (&server.name, &server.written),
            (&target.name, &target.written),
        ] {
            if let Some(written) = written {
                entries.insert(name.clone(), written.clone());
            }
        }
    }
    if entries.is_empty() {
        Value::Null
    } else {
        entries.into()
    }
}

/// Reads one target from the entry that `written` gave for it.
pub fn restore(name: &str, entry: &Value) -> Result<Arc<Target>, Problem> {
    let text = serde_json::json!({ name: entry }).to_string();
    let mut targets = read(Some(&yaml::parse(name, &text)?), Path::new(""))?;
    Ok(targets.remove(0))
}

impl<'a> Entry<'a> {
    fn new(name: &'a Node, node: &Node, folder: &Path) -> Result<Self, Problem> {
        check_name(name)?;
        let here = std::path::absolute(folder.join(".")).unwrap_or_default();
        let mut node = node.rewritten(&|text| Ok(with_folder(text, &here)))?;
        let own = node.json();
        let is_running = !own["url"].is_null() && own["start"].is_null();
        if is_running {
            node = withheld(name.key(), &node);
        }
        let written = Some(node.json());
        if is_running && own["provider"].is_null() {
            node = completed_by_built_in(name.key(), &node)?;
        }
        Ok(Self {
            name,
            node,
            written,
        })
    }

    /// The name of the target whose server this one shares, if it has no server of its own.
    fn shared_server(&self) -> Result<Option<&Node>, Problem> {
        let Some(shared) = fields(&self.node, "a target", "target")?.get("server") else {
            return Ok(None);
        };
        for (key, _) in self.node.entries()? {
            if !["provider", "server"].contains(&key.key()) && !key.key().starts_with("x-") {
                let problem = key.problem("a target that shares a `server` has only `provider`");
                return Err(problem.hint(format!("move this to the target `{}`", shared.key())));
            }
        }
        Ok(Some(shared))
    }

    /// Takes the text of its line out of a problem of a running server's target, since that may hold a credential.
    fn censored(&self, mut problem: Problem) -> Problem {
        let has_credential = self.node.json().to_string().contains("env.STACKQUAKE_");
        if has_credential && let Some(place) = &mut problem.place {
            place.text.clear();
        }
        problem
    }
}

/// Reads the entries, in their order. They may share each other's servers, and those of `others`.
fn targets_of(entries: &[Entry<'_>], others: &[Arc<Target>]) -> Result<Targets, Problem> {
    let mut servers = Vec::new();
    for entry in entries {
        if entry
            .shared_server()
            .map_err(|problem| entry.censored(problem))?
            .is_none()
        {
            let server = server_file::read(entry.name, &entry.node, entry.written.clone());
            servers.push(Arc::new(server.map_err(|problem| entry.censored(problem))?));
        }
    }
    servers.extend(others.iter().map(|target| target.server.clone()));
    let mut targets = Targets::new();
    for entry in entries {
        let name = entry.shared_server()?.unwrap_or(entry.name);
        let Some(server) = servers.iter().find(|server| server.name == name.key()) else {
            let names = servers.iter().map(|server| &server.name).unique();
            let problem = name.problem("no target of this name has a server of its own");
            return Err(problem.suggest(name.key(), &names.collect_vec()));
        };
        let is_shared = entry.shared_server()?.is_some();
        if is_shared
            && server.is_running()
            && withheld(name.key(), &entry.node).json() != entry.node.json()
        {
            let problem =
                Problem::new("this target spells out a credential for a server that it shares");
            let hint = "write `{{ token }}`, or the `{{ env.NAME }}` of the server's own target";
            return Err(problem.at(place_of(entry.name)).hint(hint));
        }
        let target = target(entry, server).map_err(|problem| entry.censored(problem))?;
        targets.push(Arc::new(target));
    }
    Ok(targets)
}

/// The entry of a running server, with all that it leaves out taken from the built-in target of the same name. Without
/// such a target, the entry stays as it is.
fn completed_by_built_in(name: &str, node: &Node) -> Result<Node, Problem> {
    let mut built_in = BUILT_IN_FILE.entries()?.iter();
    let Some((_, built_in)) = built_in.find(|(key, _)| key.key() == name) else {
        return Ok(node.clone());
    };
    let mut entries = Vec::new();
    for (key, value) in built_in.entries()? {
        if key.key() == WHEN_RUNNING {
            entries.extend_from_slice(value.entries()?);
        } else if !OF_STARTED.contains(&key.key()) {
            entries.push((key.clone(), value.clone()));
        }
    }
    entries.extend_from_slice(node.entries()?);
    Ok(node.with_entries(entries))
}

/// Reads an entry's `provider`.
fn target(entry: &Entry<'_>, server: &Arc<ServerSpec>) -> Result<Target, Problem> {
    let own = fields(&entry.node, "a target", "target")?;
    let provider = fields(
        own.need("provider")?,
        "a target's provider",
        "target_provider",
    )?;
    let source = provider.need("source")?;
    let mut for_arguments = FOR_ARGUMENTS.map(String::from).to_vec();
    for credential in &server.credentials {
        for_arguments.push(format!("env.{}", credential.variable));
    }
    let mut for_environment = for_arguments.iter().map(String::as_str).collect_vec();
    for_environment.extend(["ca_file", "ca_pem"]);
    Ok(Target {
        name: entry.name.string()?,
        provider: source
            .text()?
            .parse()
            .map_err(|error| source.problem(format!("{error}")))?,
        version: provider.read("version", version)?,
        environment: settings(provider.get("environment"), &for_environment)?,
        arguments: arguments(provider.get("arguments"), &for_arguments)?,
        remove: globs(provider.get("remove"))?,
        test_variables: each(provider.get("test_variables"), Node::string)?,
        test_values: settings(provider.get("test_values"), &[])?,
        server: server.clone(),
        written: entry.written.clone(),
        place: place_of(entry.name),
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

/// Reads the `arguments` of a target's provider: an optional map, whose values may use these placeholders.
fn arguments(node: Option<&Node>, placeholders: &[String]) -> Result<Map<String, Value>, Problem> {
    let Some(node) = node else {
        return Ok(Map::new());
    };
    // The arguments must be a map.
    node.entries()?;
    template::check(node, placeholders)?;
    Ok(node.json().as_object().cloned().unwrap_or_default())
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

fn version(node: &Node) -> Result<Version, Problem> {
    let text = node.text()?;
    text.parse().map_err(|_| {
        node.problem(format!("`{text}` is not a whole version"))
            .hint("write all three parts")
    })
}
