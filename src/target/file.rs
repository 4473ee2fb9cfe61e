//! Reads `targets`, from a suite or from a file of their own.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::definition::{
    Calls, Finalizer, OpenApi, Process, SecretRule, Settings, Target, Targets,
};
use crate::model::schema::fields;
use crate::model::{Version, is_package_word};
use crate::support::plain_text;
use crate::support::yaml::{self, Fields, Node};
use crate::support::{Problem, template};

/// How many ports a server may name beside its own.
pub const MOST_NAMED_PORTS: usize = 7;
const FOR_PROVIDER: [&str; 3] = ["address", "host", "token"];
const FOR_SERVER: [&str; 4] = ["port", "ports.NAME", "token", "here"];

pub static BUILT_IN: LazyLock<Targets> = LazyLock::new(|| {
    let file = yaml::parse("targets.yaml", include_str!("targets.yaml")).expect("valid YAML");
    let each = file
        .entries()
        .expect("a map")
        .iter()
        .map(|(name, node)| target(name, node, Path::new("")));
    each.map(|target| {
        Arc::new(Target {
            written: None,
            ..target.expect("a valid target")
        })
    })
    .collect()
});

/// Reads the key `targets` of a file, which may be a suite.
pub fn open(path: &Path) -> Result<Targets, Problem> {
    let root = yaml::read(path)?;
    read(
        Some(fields(&root, "this file", "suite")?.need("targets")?),
        path.parent().unwrap_or(Path::new("")),
    )
}

/// The targets of this map, followed by the built-in ones that it does not replace.
pub fn read(node: Option<&Node>, folder: &Path) -> Result<Targets, Problem> {
    let entries = node.map(Node::entries).transpose()?.unwrap_or_default();
    let own: Targets = entries
        .iter()
        .map(|(name, node)| target(name, node, folder).map(Arc::new))
        .try_collect()?;
    if let Some(at) =
        (0..own.len()).find(|at| own[..*at].iter().any(|it| it.provider == own[*at].provider))
    {
        return Err(entries[at]
            .0
            .problem("two targets have this provider")
            .hint("keep one of them"));
    }
    let is_replaced = |old: &Target| {
        own.iter()
            .any(|it| it.name == old.name || it.provider == old.provider)
    };
    Ok(own
        .iter()
        .chain(BUILT_IN.iter().filter(|it| !is_replaced(it)))
        .cloned()
        .collect())
}

/// The value of the key `targets` in a suite that needs these, which is null if they are all built in.
pub fn written(targets: &[Arc<Target>]) -> Value {
    let own: serde_json::Map<_, _> = targets
        .iter()
        .filter_map(|it| Some((it.name.clone(), it.written.clone()?)))
        .collect();
    if own.is_empty() {
        Value::Null
    } else {
        own.into()
    }
}

fn target(name: &Node, node: &Node, folder: &Path) -> Result<Target, Problem> {
    if name.key().is_empty()
        || !name
            .key()
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    {
        return Err(name
            .problem("a target's name is lowercase letters, digits and `-`")
            .hint("rename it"));
    }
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
    let error_body = errors.as_ref().and_then(|errors| errors.get("body"));
    error_body
        .map(|body| template::check(body, &["message", "code", "status"]))
        .transpose()?;
    let arguments = provider.get("arguments");
    arguments
        .map(|node| node.entries().and(template::check(node, &FOR_PROVIDER)))
        .transpose()?;
    let start: Vec<_> = own
        .need("start")?
        .one_or_many()
        .iter()
        .map(process)
        .try_collect()?;
    if start.is_empty() {
        return Err(own
            .need("start")?
            .problem("`start` is empty")
            .hint("give the server's `command`"));
    }
    if named_ports(&node.json()).len() > MOST_NAMED_PORTS {
        return Err(name
            .problem(format!(
                "a target may name at most {MOST_NAMED_PORTS} ports"
            ))
            .hint("turn some off"));
    }
    Ok(Target {
        name: name.string()?,
        provider: source
            .text()?
            .parse()
            .map_err(|error| source.problem(format!("{error}")))?,
        version: provider.read("version", |node| version(node, node.text()?))?,
        environment: settings(provider.get("environment"), &FOR_PROVIDER)?,
        arguments: arguments
            .and_then(|node| node.json().as_object().cloned())
            .unwrap_or_default(),
        remove: globs(provider.get("remove"))?,
        start,
        files: files(own.get("files"))?,
        url: url(own.need("url")?)?,
        headers: settings(own.get("headers"), &["token"])?,
        ready: own
            .need("ready")?
            .one_or_many()
            .iter()
            .map(path)
            .try_collect()?,
        openapi: own.read("openapi", openapi)?,
        paths: each(&own, "paths", path)?,
        error_body: error_body.map_or_else(|| json!({ "message": "{{ message }}" }), Node::json),
        error_codes: error_codes(errors.as_ref().and_then(|errors| errors.get("codes")))?,
        secrets: each(&own, "secrets", |node| {
            let entry = fields(node, "an entry of `secrets`", "target_secrets")?;
            Ok(SecretRule {
                calls: calls(&entry)?,
                within: entry.read("within", chosen)?,
                at: globs(Some(entry.need("at")?))?,
            })
        })?,
        housekeeping: each(&own, "housekeeping", chosen)?,
        streams: each(&own, "streams", chosen)?,
        finalize: each(&own, "finalize", finalizer)?,
        eventual: own.read("eventual", Node::boolean)?.unwrap_or_default(),
        written: Some(node.json()),
    })
}

/// The names in the `{{ ports.NAME }}` placeholders of a value.
fn named_ports(value: &Value) -> Vec<String> {
    let names = std::cell::RefCell::new(Vec::new());
    let _ = template::fill(value, &|name| {
        names
            .borrow_mut()
            .extend(name.strip_prefix("ports.").map(str::to_owned));
        Some(Value::Null)
    });
    names.into_inner().into_iter().unique().collect()
}

/// Fills in `{{ here }}` at once, so that a reproduction in another folder can repeat the entry.
fn with_folder(node: &Node, folder: &Path) -> Node {
    let pieces = ["{{ here }}", "{{here}}"]
        .into_iter()
        .find(|it| node.key().contains(it));
    pieces.map_or_else(
        || node.clone(),
        |it| node.with_text(node.key().replace(it, &folder.to_string_lossy())),
    )
}

fn each<T>(
    own: &Fields<'_>,
    key: &str,
    read: impl Fn(&Node) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    own.get(key)
        .into_iter()
        .flat_map(Node::one_or_many)
        .map(read)
        .collect()
}

fn globs(node: Option<&Node>) -> Result<Vec<WildMatch>, Problem> {
    Ok(node
        .map(Node::strings)
        .transpose()?
        .iter()
        .flatten()
        .map(|glob| WildMatch::new(glob))
        .collect())
}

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

fn files(node: Option<&Node>) -> Result<Settings, Problem> {
    let entries = node.map(Node::entries).transpose()?.unwrap_or_default();
    match entries
        .iter()
        .find(|(name, _)| Path::new(name.key()).file_name() != Some(name.key().as_ref()))
    {
        Some((name, _)) => Err(name
            .problem("this is not a plain file name")
            .hint("leave out the folders")),
        None => settings(node, &FOR_SERVER),
    }
}

fn path(node: &Node) -> Result<String, Problem> {
    let text = node.string()?;
    text.starts_with('/')
        .then_some(text)
        .ok_or_else(|| node.problem("expected a path").hint("start it with `/`"))
}

fn url(node: &Node) -> Result<String, Problem> {
    const SAMPLE_PORT: u16 = 20001;
    template::check(node, &["port"])?;
    let sample =
        template::fill(&node.text()?.into(), &|_| Some(SAMPLE_PORT.into())).unwrap_or_default();
    let refusal = |message: &str| {
        node.problem(message)
            .hint("write `url: http://127.0.0.1:{{ port }}`")
    };
    let url = url::Url::parse(&plain_text(&sample))
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or_else(|| refusal("this is not an HTTP address"))?;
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

fn process(node: &Node) -> Result<Process, Problem> {
    let own = fields(node, "an entry of `start`", "target_process")?;
    let command = own.need("command")?;
    template::check(command, &FOR_SERVER)?;
    let mut words = command.list()?.iter().map(Node::string);
    let program = words.next().ok_or_else(|| {
        command
            .problem("the command is empty")
            .hint("name a program")
    })??;
    let package = own.read("package", |node| {
        let parts = node
            .text()?
            .split_once('=')
            .filter(|(name, _)| is_package_word(name) && is_package_word(&program));
        let (name, number) = parts.ok_or_else(|| {
            node.problem("expected a package that holds the command's program")
                .hint("write NAME=VERSION, as in `consul=1.7.3`")
        })?;
        Ok((name.into(), version(node, number)?))
    })?;
    let environment = settings(own.get("environment"), &FOR_SERVER)?;
    Ok(Process {
        package,
        program,
        arguments: words.try_collect()?,
        environment,
    })
}

fn version(node: &Node, text: &str) -> Result<Version, Problem> {
    text.parse().map_err(|_| {
        node.problem(format!("`{text}` is not a whole version"))
            .hint("write all three parts")
    })
}

fn openapi(node: &Node) -> Result<OpenApi, Problem> {
    let own = fields(node, "`openapi`", "target_openapi")?;
    let base = own.read("base", path)?;
    match own.one_of(&["at", "file"])? {
        ("at", at) => Ok(OpenApi::Served {
            at: path(at)?,
            base,
        }),
        (_, file) if Path::new(file.text()?).is_relative() => Err(file
            .problem("this path does not say where it starts")
            .hint("start it with `{{ here }}/`")),
        (_, file) => Ok(OpenApi::Given {
            document: yaml::read(Path::new(file.text()?))?.json(),
            base,
        }),
    }
}

fn error_codes(node: Option<&Node>) -> Result<Vec<(String, WildMatch)>, Problem> {
    let mut codes = Vec::new();
    for (code, messages) in node.map(Node::entries).transpose()?.unwrap_or_default() {
        codes.extend(
            globs(Some(messages))?
                .into_iter()
                .map(|glob| (code.key().to_owned(), glob)),
        );
    }
    Ok(codes)
}

fn calls(own: &Fields<'_>) -> Result<Calls, Problem> {
    let params = own.read("params", |node| node.entries().map(|_| node.json()))?;
    Ok(Calls {
        names: globs(own.get("call"))?,
        params: params.unwrap_or_default(),
    })
}

fn chosen(node: &Node) -> Result<Calls, Problem> {
    calls(&fields(node, "a choice of calls", "target_calls")?)
}

fn finalizer(node: &Node) -> Result<Finalizer, Problem> {
    let own = fields(node, "an entry of `finalize`", "target_finalize")?;
    let body = own.get("body").map(Node::json).unwrap_or_default();
    Ok(Finalizer {
        after: own.need("after")?.string()?,
        call: own.need("call")?.string()?,
        body,
    })
}
