//! Reads the keys of a target that describe its server.

use std::path::Path;

use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::address::ServerAddress;
use super::credentials::{Credential, names_in};
use super::process_file::processes;
use super::server::{Calls, Finalizer, OpenApi, SecretRule, ServerSpec};
use super::values::{FOR_SERVER, Settings, each, entries_of, globs, path, settings};
use crate::model::schema::fields;
use crate::support::yaml::{self, Fields, Node};
use crate::support::{Place, Problem, template};

/// How many ports a server may name beside its own.
pub const MOST_NAMED_PORTS: usize = 7;

/// The key of a built-in target that has no server, since the sandbox serves its calls.
const MODELLED: &str = "x-modelled";

/// The keys that only a server which stackquake starts can have.
pub(super) const OF_STARTED: [&str; 4] = ["start", "files", "finalize", "cluster"];
/// The keys that only a server which speaks HTTP can have.
const OF_HTTP: [&str; 12] = [
    "headers",
    "ready",
    "openapi",
    "paths",
    "errors",
    "secrets",
    "housekeeping",
    "streams",
    "finalize",
    "cluster",
    "eventual",
    "remains",
];

/// Reads the server of the target whose entry is `node`.
pub(super) fn read(
    name: &Node,
    node: &Node,
    written: Option<Value>,
) -> Result<ServerSpec, Problem> {
    let own = fields(node, "a target", "target")?;
    let start = own.read("start", processes)?.unwrap_or_default();
    let is_running = start.is_empty();
    let address = address(&own, is_running)?;
    let is_modelled = written.is_none() && node.json()[MODELLED] == true;
    if names_in(&node.json(), "ports.").len() > MOST_NAMED_PORTS {
        let message = format!("a target may name at most {MOST_NAMED_PORTS} ports");
        return Err(name.problem(message).hint("turn some off"));
    }
    let errors = own.read("errors", |node| fields(node, "`errors`", "target_errors"))?;
    let in_headers: &[&str] = if is_running {
        &["token", "env.NAME"]
    } else {
        &["token"]
    };
    let mut server = ServerSpec {
        name: name.string()?,
        start,
        files: files(own.get("files"))?,
        address,
        is_disposable: flag(&own, "disposable")?,
        is_modelled,
        credentials: Vec::new(),
        token: None,
        headers: settings(own.get("headers"), in_headers)?,
        ready: each(own.get("ready"), path)?,
        openapi: own.read("openapi", openapi)?,
        paths: each(own.get("paths"), path)?,
        error_body: error_body(errors.as_ref().and_then(|errors| errors.get("body")))?,
        error_codes: error_codes(errors.as_ref().and_then(|errors| errors.get("codes")))?,
        secrets: each(own.get("secrets"), secret_rule)?,
        housekeeping: each(own.get("housekeeping"), chosen_calls)?,
        streams: each(own.get("streams"), chosen_calls)?,
        finalize: each(own.get("finalize"), finalizer)?,
        is_cluster: flag(&own, "cluster")?,
        eventual: flag(&own, "eventual")?,
        remains: settings(own.get("remains"), &[])?,
        written,
        place: place_of(name),
    };
    if server.is_running() {
        add_credentials(&mut server, &node.json());
        refuse_unsigned_calls(&server, name)?;
    }
    Ok(server)
}

/// The place of a target's name, without the text of its line.
pub(super) fn place_of(name: &Node) -> Place {
    Place {
        text: String::new(),
        ..name.place()
    }
}

fn flag(own: &Fields<'_>, key: &str) -> Result<bool, Problem> {
    Ok(own.read(key, Node::boolean)?.unwrap_or_default())
}

/// Reads `url`, and refuses the keys that a server of its kind cannot have.
fn address(own: &Fields<'_>, is_running: bool) -> Result<ServerAddress, Problem> {
    let url = own.need("url")?;
    let address = if is_running {
        own.refuse(
            &OF_STARTED,
            "is for a server that stackquake starts, and this target has no `start`",
        )?;
        ServerAddress::of_running(url)?
    } else {
        own.refuse(
            &["disposable"],
            "is for a server that is already running, and this target has `start`",
        )?;
        ServerAddress::of_started(url)?
    };
    if address.is_http() {
        if !is_running {
            own.need("ready")?;
        }
        return Ok(address);
    }
    own.refuse(
        &OF_HTTP,
        "is for a server that speaks HTTP, and this `url` has another scheme",
    )?;
    if is_running && !flag(own, "disposable")? {
        let problem =
            url.problem("calls to this server pass no proxy, so nothing can guard its data");
        return Err(problem.hint(
            "have stackquake `start` the server, or say `disposable: true` if it holds nothing of value",
        ));
    }
    Ok(address)
}

/// Notes the credentials that the entry of a running server names, and which of them `{{ token }}` stands for. That is
/// the one in `headers`, or else the user's own value of the variable that gives the provider its token.
fn add_credentials(server: &mut ServerSpec, entry: &Value) {
    let credentials_in = |value: &Value| {
        let names = names_in(value, "env.").into_iter();
        Vec::from_iter(names.map(|variable| Credential { variable }))
    };
    server.credentials = credentials_in(entry);
    if let [only] = &credentials_in(&entry["headers"])[..] {
        server.token = Some(only.clone());
        return;
    }
    for (variable, text) in entry["provider"]["environment"]
        .as_object()
        .into_iter()
        .flatten()
    {
        let credential = Credential {
            variable: variable.clone(),
        };
        if names_in(text, "token").contains("")
            && server.token.is_none()
            && credential.real().is_some()
        {
            server.credentials.push(credential.clone());
            server.token = Some(credential);
        }
    }
}

/// Refuses a target whose provider signs in, while the harness's own calls would not. Many servers hide an object from
/// such calls, so the checks and the sweep would take it to be gone.
fn refuse_unsigned_calls(server: &ServerSpec, name: &Node) -> Result<(), Problem> {
    let Some(credential) = server.credentials.first() else {
        return Ok(());
    };
    if !server.is_proxied() || server.headers.iter().any(|(_, text)| text.contains("{{")) {
        return Ok(());
    }
    let problem =
        name.problem("the provider has a credential, and stackquake's own calls have none");
    Err(problem.hint(format!(
        "add it to `headers`, as in `headers: {{ Authorization: \"Bearer {}\" }}`",
        credential.placeholder()
    )))
}

/// Reads the template for the body of an injected error. The default body has only a message.
fn error_body(node: Option<&Node>) -> Result<Value, Problem> {
    let Some(node) = node else {
        return Ok(json!({ "message": "{{ message }}" }));
    };
    template::check(node, &["message", "code", "status"])?;
    Ok(node.json())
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
