//! Reads catalog entries: the built-in ones, and those that a suite adds.
//!
//! A `Node` is a YAML value with its place in the file. `parts` are the names of the parts of an entry's key, which its
//! calls use as placeholders. A *holder* is a resource type that manages or lists the object. *Handlers* are the calls
//! by which the sandbox's Cloud Control acts on the type. `schema::fields` checks a map's keys: its second argument
//! names the map in errors, and its third names the definition in the schema.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use indexmap::IndexMap;
use itertools::Itertools;

use super::object_type::{
    Content, Creation, Fetch, Handlers, Holder, ObjectType, Property, Read, Request, Tagging,
    USUAL_LAG,
};
use super::types::Catalog;
use crate::api::{Api, Direction, names};
use crate::model::schema;
use crate::support::yaml::{self, Fields, Node};
use crate::support::{Problem, Query, template};

/// Reads the built-in catalog. Only a test checks it against the models, so a run need not load them all.
pub fn built_in() -> Result<Catalog, Problem> {
    static READ: LazyLock<Result<Catalog, Problem>> =
        LazyLock::new(|| shipped("catalog.yaml", Catalog::BUILT_IN));
    READ.clone()
}

/// Reads a file of entries that is part of stackquake.
fn shipped(file_name: &str, text: &str) -> Result<Catalog, Problem> {
    let mut catalog = Catalog::default();
    read(&mut catalog, &yaml::parse(file_name, text)?, None)?;
    Ok(catalog)
}

/// The entries by which writes to a real account are undone: those of `undo.yaml`, and then those of `known`.
pub fn for_undoing(known: &Catalog) -> Result<Catalog, Problem> {
    let mut catalog = shipped("undo.yaml", Catalog::FOR_UNDOING)?;
    for object_type in known.types() {
        if catalog.get(&object_type.name).is_none() {
            catalog.insert(object_type.clone());
        }
    }
    Ok(catalog)
}

/// Adds an entry that a journal has kept.
pub fn restore(
    catalog: &mut Catalog,
    name: &str,
    source: &serde_json::Value,
) -> Result<(), Problem> {
    let node = yaml::parse(name, &source.to_string())?;
    catalog.insert(object_type(name, &node, None)?);
    Ok(())
}

/// Adds a suite's entries, and checks their calls against the API.
pub fn extend(catalog: &mut Catalog, node: &Node, api: &dyn Api) -> Result<(), Problem> {
    read(catalog, node, Some(api))
}

/// Adds the entries of a map. Their calls are checked only if there is an `api`.
fn read(catalog: &mut Catalog, node: &Node, api: Option<&dyn Api>) -> Result<(), Problem> {
    for (name, entry) in node.entries()? {
        // A key that starts with `x-` is not an entry.
        if !name.key().starts_with("x-") {
            catalog.insert(object_type(name.key(), entry, api)?);
        }
    }
    Ok(())
}

/// Reads one catalog entry. Its calls are checked against the models only if there is an `api`.
fn object_type(name: &str, node: &Node, api: Option<&dyn Api>) -> Result<ObjectType, Problem> {
    let fields = schema::fields(node, "a catalog entry", "type")?;
    let mut parts = Vec::new();
    let created = read_each(&fields, "created", |node| creation(node, &mut parts, api))?;
    if created.is_empty()
        && (fields.get("created").is_some() || fields.get("cloudformation").is_some())
    {
        return Err(node
            .problem("`created` names no call")
            .hint("add `{ call: ..., key: { ... } }`"));
    }
    // The default for `named`: true if the first create takes the whole key from its request, or there is no create.
    let is_key_chosen = created
        .first()
        .is_none_or(|first| is_from_request(&first.key));
    let holders = holders(fields.need("resources")?, &mut parts)?;
    let value_nodes = fields.read("values", Node::entries)?.unwrap_or_default();
    let read = match fields.get("read") {
        // `read` may be left out only if no resource holds the object, as in an entry that is used only to undo writes.
        None if holders.is_empty() => Read::Never,
        _ => reading(fields.need("read")?, &parts, api)?,
    };
    // These are the placeholders that `prepare` and `delete` may have.
    let mut names = parts.clone();
    if fields.get("revision").is_some() {
        names.push("value.NAME".into());
    }
    Ok(ObjectType {
        name: name.to_owned(),
        global: fields.read("global", Node::boolean)?.unwrap_or(false),
        named: fields
            .read("named", Node::boolean)?
            .unwrap_or(is_key_chosen),
        handlers: fields.read("cloudformation", |node| {
            handlers(node, &read, &parts, api).map(Into::into)
        })?,
        read,
        delete: fields.read("delete", |node| write_call(node, "`delete`", &names, api))?,
        prepare: read_each(&fields, "prepare", |node| {
            write_call(node, "`prepare`", &names, api)
        })?,
        revision: fields.read("revision", |node| fetch(node, &parts, api))?,
        companions: read_each(&fields, "companions", |node| fetch(node, &parts, api))?,
        lag: fields.read("lag", Node::duration)?.unwrap_or(USUAL_LAG),
        values: values(value_nodes)?,
        contents: read_each(&fields, "contents", |node| content(node, &parts, api))?,
        tagging: fields.read("tagging", |node| tagging(node, &parts, api))?,
        source: node.json(),
        parts,
        created,
        holders,
    })
}

/// Reads a field that may be missing, or hold one item or a list of them.
fn read_each<T>(
    fields: &Fields<'_>,
    key: &str,
    read_item: impl FnMut(&Node) -> Result<T, Problem>,
) -> Result<Vec<T>, Problem> {
    let items = fields.get(key).into_iter().flat_map(Node::one_or_many);
    items.map(read_item).try_collect()
}

/// Whether every part of a key is picked from the request of the create.
fn is_from_request(key: &[Query]) -> bool {
    key.iter().all(|part| part.as_str().starts_with("request."))
}

/// Reads an entry's `resources`.
fn holders(node: &Node, parts: &mut Vec<String>) -> Result<BTreeMap<String, Holder>, Problem> {
    let mut holders = BTreeMap::new();
    for (resource_type, node) in node.entries()? {
        let fields = schema::fields(node, "a resource", "holder")?;
        let holder = Holder {
            owns: fields.read("owns", Node::boolean)?.unwrap_or(true),
            key: key(fields.need("key")?, parts)?,
            retained: fields.read("retained", Node::boolean)?.unwrap_or(false),
        };
        holders.insert(resource_type.key().to_owned(), holder);
    }
    Ok(holders)
}

fn values(entries: &[(Node, Node)]) -> Result<Vec<(String, Query)>, Problem> {
    let mut values = Vec::new();
    for (attribute, path) in entries {
        values.push((attribute.string()?, Query::read(path)?));
    }
    Ok(values)
}

/// Reads an item of an entry's `contents`: a listing, and the call that deletes each listed item.
fn content(node: &Node, parts: &[String], api: Option<&dyn Api>) -> Result<Content, Problem> {
    let fields = schema::fields(node, "`contents`", "content")?;
    let names = [parts, &["value".into(), "value.NAME".into()]].concat();
    Ok(Content {
        list: fetch(fields.need("list")?, parts, api)?,
        delete: write_call(fields.need("delete")?, "`delete`", &names, api)?,
    })
}

/// Reads an entry's `tagging`.
fn tagging(node: &Node, parts: &[String], api: Option<&dyn Api>) -> Result<Tagging, Problem> {
    let fields = schema::fields(node, "`tagging`", "tagging")?;
    template::check(fields.need("add")?, &["run"])?;
    Ok(Tagging {
        add: fields.need("add")?.json(),
        list: fetch(fields.need("list")?, &[], api)?,
        set: fields.read("set", |node| {
            write_call(node, "`set`", &[parts, &["run".into()]].concat(), api)
        })?,
        read: fields.read("read", |node| fetch(node, parts, api))?,
    })
}

/// Reads a key, as one query for each part. The first key of an entry fills `parts` with the names of the parts, and
/// every later key must have the same names.
fn key(node: &Node, parts: &mut Vec<String>) -> Result<Vec<Query>, Problem> {
    if parts.is_empty() {
        for (name, _) in node.entries()? {
            parts.push(name.key().to_owned());
        }
    }
    if parts.is_empty() {
        return Err(node
            .problem("a key needs a part")
            .hint("for example `{ id: answer.Vpc.VpcId }`"));
    }
    let fields = node.fields("this type's key", parts)?;
    parts
        .iter()
        .map(|part| Query::read(fields.need(part)?))
        .collect()
}

/// Reads an item of an entry's `created`. A key that comes wholly from the request is also the default `foreseen`.
fn creation(
    node: &Node,
    parts: &mut Vec<String>,
    api: Option<&dyn Api>,
) -> Result<Creation, Problem> {
    let fields = schema::fields(node, "`created`", "created")?;
    let call = fields.need("call")?;
    let key_node = fields.need("key")?;
    let key = key(key_node, parts)?;
    let mut foreseen = fields.read("foreseen", |node| self::key(node, parts))?;
    if foreseen.is_none() && is_from_request(&key) {
        foreseen = Some(key.clone());
    }
    if let Some(api) = api {
        check_key(key_node, call, api)?;
    }
    let found = fields.read("found", |node| fetch(node, &["request.NAME".into()], api))?;
    let call = call.text()?;
    Ok(Creation {
        call: api.map_or(call.into(), |api| api.canonical(call)),
        key,
        foreseen,
        found,
    })
}

/// Checks that each part of a key picks a member that the create's request or response has.
fn check_key(key: &Node, call: &Node, api: &dyn Api) -> Result<(), Problem> {
    let operation = [names::operation(call, api)?];
    for (_, part) in key.entries()? {
        let query = Query::read(part)?;
        match &query.leading_path()[..] {
            ["request", path @ ..] => names::check_path(part, &operation, Direction::Input, path)?,
            ["answer", path @ ..] => names::check_path(part, &operation, Direction::Output, path)?,
            [] => {}
            _ => {
                let problem = part.problem("this picks nothing");
                return Err(problem.hint("start with `request.` or `answer.`"));
            }
        }
    }
    Ok(())
}

/// Reads an entry's `read`: the name of a built-in reader, a CloudFormation type, or a call.
fn reading(node: &Node, parts: &[String], api: Option<&dyn Api>) -> Result<Read, Problem> {
    if !node.is_map() {
        return node.variant("built-in reader").map(Read::Iam);
    }
    match node.entries()? {
        [(key, name)] if key.key() == "cloudformation" => type_name(name).map(Read::Control),
        _ => fetch(node, parts, api).map(|fetch| Read::Call(fetch.into())),
    }
}

/// Reads the description of a read. With an `api`, it checks that the call is a read whose response has the path `at`.
fn fetch(node: &Node, parts: &[String], api: Option<&dyn Api>) -> Result<Fetch, Problem> {
    let fields = schema::fields(node, "`read`", "read")?;
    fields.read("at", |node| template::check(node, parts))?;
    let query = fields.read("at", Query::read)?;
    if let Some(api) = api {
        let call = fields.need("call")?;
        let operation = [names::operation(call, api)?];
        if !operation[0].is_read() {
            return Err(call
                .problem("this call is not a read")
                .hint("name a Get, List or Describe"));
        }
        if let Some(query) = &query
            && let Some(node) = fields.get("at")
        {
            names::check_path(node, &operation, Direction::Output, &query.leading_path())?;
        }
    }
    let missing = fields.read("missing", Node::strings)?.unwrap_or_default();
    Ok(Fetch {
        request: request(&fields, parts, api)?,
        at: query,
        missing,
    })
}

/// Reads the description of a write, such as an entry's `delete`. `what` names the field in error messages.
fn write_call(
    node: &Node,
    what: &str,
    parts: &[String],
    api: Option<&dyn Api>,
) -> Result<Request, Problem> {
    request(&schema::fields(node, what, "delete")?, parts, api)
}

/// Reads a `call` and its `params`. `parts` are the placeholders that the parameters may use.
fn request(
    fields: &Fields<'_>,
    parts: &[String],
    api: Option<&dyn Api>,
) -> Result<Request, Problem> {
    let call = fields.need("call")?;
    fields.read("params", |node| template::check(node, parts))?;
    if let Some(api) = api {
        names::params(call, fields.get("params"), &names::operation(call, api)?)?;
    }
    let params = fields.get("params").filter(|node| !node.is_null());
    Ok(Request {
        call: call.string()?,
        params: params.map_or_else(|| serde_json::json!({}), Node::json),
    })
}

const KINDS: [&str; 5] = ["string", "integer", "boolean", "array", "object"];

/// Reads the name of a CloudFormation type, which has three parts, as in `AWS::IAM::Role`.
fn type_name(node: &Node) -> Result<String, Problem> {
    match node.text()?.split("::").count() {
        3 => node.string(),
        _ => Err(node
            .problem("this is not a CloudFormation type")
            .hint("for example `AWS::IAM::Role`")),
    }
}

/// Reads an entry's `cloudformation`. `own` is how the entry itself reads its object.
fn handlers(
    node: &Node,
    own: &Read,
    parts: &[String],
    api: Option<&dyn Api>,
) -> Result<Handlers, Problem> {
    let fields = schema::fields(node, "`cloudformation`", "handlers")?;
    if parts.len() != 1 {
        return Err(node
            .problem("handlers need a key of one part")
            .hint("remove `cloudformation`"));
    }
    let mut properties = IndexMap::new();
    for (name, node) in fields.need("properties")?.entries()? {
        properties.insert(name.string()?, property(node, parts, api)?);
    }
    let names: Vec<_> = properties
        .keys()
        .map(|name| (name.as_str(), name.clone()))
        .collect();
    Ok(Handlers {
        type_name: type_name(fields.need("type")?)?,
        identifier: fields.need("identifier")?.choice("property", &names)?,
        read: match (fields.get("read"), own) {
            (None, Read::Call(own)) => (**own).clone(),
            _ => fetch(fields.need("read")?, parts, api)?,
        },
        list: fields.read("list", |node| fetch(node, &[], api))?,
        properties,
    })
}

/// Reads one of the `properties` in an entry's `cloudformation`. A property with `add` must have `remove` too.
fn property(node: &Node, parts: &[String], api: Option<&dyn Api>) -> Result<Property, Problem> {
    let fields = schema::fields(node, "a property", "property")?;
    let names = [parts, &["value".into(), "value.NAME".into()]].concat();
    let write = |key| fields.read(key, |node| write_call(node, "a call", &names, api));
    if fields.get("add").is_some() {
        fields.need("remove")?;
    }
    let kind = fields.read("type", |node| {
        node.choice("type", &KINDS.map(|kind| (kind, kind)))
    })?;
    Ok(Property {
        kind: kind.unwrap_or("string"),
        required: fields.read("required", Node::boolean)?.unwrap_or(false),
        generated: fields.read("generated", Node::boolean)?.unwrap_or(false),
        param: fields.read("param", Node::string)?,
        at: fields.read("at", Query::read)?,
        read: fields.read("read", |node| fetch(node, parts, api))?,
        update: write("update")?,
        add: write("add")?,
        remove: write("remove")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_catalog_agrees_with_the_models() {
        let root = yaml::parse("catalog.yaml", Catalog::BUILT_IN).unwrap();
        let mut catalog = Catalog::default();
        extend(&mut catalog, &root, &*crate::testing::models())
            .unwrap_or_else(|problem| panic!("{problem}"));
        let undo = yaml::parse("undo.yaml", Catalog::FOR_UNDOING).unwrap();
        extend(&mut catalog, &undo, &*crate::testing::models())
            .unwrap_or_else(|problem| panic!("{problem}"));
        assert!(catalog.covers("aws_iam_role") && !catalog.covers("aws_instance"));
    }
}
