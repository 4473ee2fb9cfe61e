//! Writes one resource and what it depends on as a small program with no module, from the arguments that the
//! engine gave the provider. A value that came from another resource refers to that resource again.
//!
//! The *focus* is the resource that the small program is written for. A *source* is an attribute of a dependency, such
//! as its ARN. Where an argument has a source's value, a reference to that attribute is written in place of the value.
//! `runs.0` is the first of the two fault-free runs. A method of `Writer` that writes text returns `None` if it needs a
//! resource whose arguments are missing or secret, or whose address cannot be parsed.

use std::cmp::Reverse;

use ipnet::Ipv4Net;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::values::FaultFreeRuns;
use crate::model::address::hcl_escaped;
use crate::model::{Address, Arguments, Resource, block_of, provider_of, variant};
use crate::support::leaves;

/// The least length of a value that counts as a reference when found inside a longer text. A shorter value may be there
/// by chance.
const SHORTEST_INSIDE: usize = 8;
const WIDTH: usize = 100;
pub(super) const ACCOUNT: &str = "data.aws_caller_identity.current.account_id";
pub(super) const ACCOUNT_BLOCK: &str = "data \"aws_caller_identity\" \"current\" {}\n";

/// A value of one resource that the arguments of another may hold.
struct Source<'a> {
    value: &'a str,
    resource: &'a Resource,
    attribute: &'a str,
    /// The value counts also where it is only a part of a text.
    may_be_inside: bool,
}

impl Source<'_> {
    fn is_inside(&self, text: &str) -> bool {
        self.may_be_inside && text.contains(self.value)
    }
}

/// Returns the small program, and for each resource its address there and in the whole program. Returns `None` if
/// arguments are missing or secret.
pub(super) fn flatten(
    runs: FaultFreeRuns<'_>,
    focus: &Resource,
) -> Option<(String, Vec<(String, String)>)> {
    let provider = provider_of(&focus.type_name);
    let mut writer = Writer::new(runs, focus);
    // The provider's block refers to no resource, so it gets no sources. Its lines are indented by one level.
    let settings = writer.body(writer.arguments_of(provider)?, &[], 1)?;
    writer.resource(focus)?;
    let resources = writer.blocks.concat();

    let mut text = String::new();
    if !settings.is_empty() {
        text += &block("", &format!("provider \"{provider}\""), &settings);
    }
    if settings.contains(ACCOUNT) || resources.contains(ACCOUNT) {
        text += ACCOUNT_BLOCK;
    }
    text += &resources;
    Some((text, writer.addresses))
}

/// Writes one value as an HCL expression for `focus` in the unchanged program, with references to the resources that
/// `focus` depends on. Returns `None` if the value holds a secret.
pub(super) fn expression(
    runs: FaultFreeRuns<'_>,
    focus: &Resource,
    value: &Value,
) -> Option<String> {
    let mut writer = Writer::in_unchanged_program(runs, focus);
    let sources = writer.sources_for(focus);
    let text = match variant::document(value) {
        Some(document) => format!("jsonencode({})", writer.value(&document, &sources)?),
        None => writer.value(value, &sources)?,
    };
    if runs.0.is_secret(&text) || leaves(value).iter().any(|leaf| runs.0.is_secret(leaf)) {
        return None;
    }
    Some(text)
}

/// A second resource like one of the program's.
pub(super) struct Twin {
    pub address: String,
    /// The resource's block, with any block that it needs and that the program may lack.
    pub block: String,
}

/// Writes a twin of a top-level resource, to be added to the unchanged program. The arguments that name the resource's
/// object, and those that give it a range of addresses, get other values. Returns `None` if arguments are missing or
/// secret.
pub(super) fn twin(runs: FaultFreeRuns<'_>, resource: &Resource) -> Option<Twin> {
    let mut writer = Writer::in_unchanged_program(runs, resource);
    let sources = writer.sources_for(resource);
    let mut arguments = writer.arguments_of(&resource.address)?.clone();
    for (name, value) in &mut arguments.attributes {
        let Some(text) = value.as_str() else {
            continue;
        };
        let is_in_handle = |handle: &str| {
            resource.attributes[handle]
                .as_str()
                .is_some_and(|own| own.ends_with(text))
        };
        let is_reference = sources.iter().any(|source| source.value == text);
        if let Some(next) = next_range(text) {
            *value = next.into();
        } else if !is_reference && (name == "name" || is_in_handle("id") || is_in_handle("arn")) {
            *value = format!("b{text}").into();
        }
    }
    let body = writer.body(&arguments, &sources, 1)?;
    let name = format!("{}_twin", Address::parse(&resource.address)?.resource.name);
    let mut text = block(
        "",
        &format!("resource \"{}\" \"{name}\"", resource.type_name),
        &body,
    );
    if text.contains(ACCOUNT) {
        text += ACCOUNT_BLOCK;
    }
    if runs.0.is_secret(&text)
        || arguments
            .texts()
            .into_iter()
            .any(|text| runs.0.is_secret(text))
    {
        return None;
    }
    Some(Twin {
        address: format!("{}.{name}", resource.type_name),
        block: text,
    })
}

/// For the range of a subnet, a range of the same size that is unlikely to be taken and likely to be in the same network.
/// A network's own range may be used again, and the ranges within it must stay valid, so it gets none.
fn next_range(text: &str) -> Option<String> {
    let range: Ipv4Net = text.parse().ok()?;
    let wider = Ipv4Net::new(range.addr(), range.prefix_len().checked_sub(3)?).ok()?;
    if wider.prefix_len() < 16 {
        return None;
    }
    let others = wider.trunc().subnets(range.prefix_len()).ok()?;
    Some(others.filter(|other| *other != range).last()?.to_string())
}

struct Writer<'a> {
    runs: FaultFreeRuns<'a>,
    /// The resources that may be written.
    resources: Vec<&'a Resource>,
    /// For each resource that has been started, its new address and its address in the whole program.
    addresses: Vec<(String, String)>,
    /// The text of each resource that has been written.
    blocks: Vec<String>,
}

impl<'a> Writer<'a> {
    /// Makes a writer that may write the managed resources of the same provider as `focus`, and has written none yet.
    fn new(runs: FaultFreeRuns<'a>, focus: &Resource) -> Self {
        // What another provider made is written as the value that it had.
        let provider = provider_of(&focus.type_name);
        let all = runs.0.resources.iter();
        let resources = all
            .filter(|resource| resource.managed && provider_of(&resource.type_name) == provider)
            .unique_by(|resource| &resource.address)
            .collect_vec();
        Self {
            runs,
            resources,
            addresses: Vec::new(),
            blocks: Vec::new(),
        }
    }

    /// Makes a writer for which every resource counts as written already, under its own address.
    fn in_unchanged_program(runs: FaultFreeRuns<'a>, focus: &Resource) -> Self {
        let mut writer = Self::new(runs, focus);
        for resource in &writer.resources {
            let address = &resource.address;
            writer.addresses.push((address.clone(), address.clone()));
        }
        writer
    }

    /// The arguments of a resource or a provider, unless they are missing or secret.
    fn arguments_of(&self, name: &str) -> Option<&'a Arguments> {
        let arguments = self.runs.0.arguments.get(name)?;
        if arguments.is_withheld {
            return None;
        }
        Some(arguments)
    }

    fn dependencies_of(&self, resource: &Resource) -> Vec<&'a Resource> {
        let mut dependencies = self.resources.clone();
        dependencies.retain(|other| resource.depends_on(other));
        dependencies
    }

    /// The values that a resource's arguments may have taken from its dependencies, the longest first.
    fn sources_for(&self, resource: &Resource) -> Vec<Source<'a>> {
        let mut sources = Vec::new();
        for dependency in self.dependencies_of(resource) {
            sources.extend(self.sources_in(dependency));
        }
        // Of several attributes with one value, an `id` is preferred, and then an `arn`.
        sources.sort_by_key(|source| (source.attribute != "id", source.attribute != "arn"));
        sources
            .into_iter()
            .unique_by(|source| source.value)
            .sorted_by_key(|source| Reverse(source.value.len()))
            .collect()
    }

    /// The attributes of a resource that other resources' arguments may refer to: its `id`, `name` and `arn`, and any
    /// long text that differs from run to run.
    fn sources_in(&self, resource: &'a Resource) -> Vec<Source<'a>> {
        let mut sources = Vec::new();
        for (attribute, value) in resource.attributes.as_object().into_iter().flatten() {
            let value = value.as_str().unwrap_or_default();
            if value.is_empty() {
                continue;
            }
            let is_distinctive = attribute == "arn" || self.runs.varies(resource, attribute);
            let may_be_inside = is_distinctive && value.len() >= SHORTEST_INSIDE;
            if may_be_inside || attribute == "id" || attribute == "name" {
                sources.push(Source {
                    value,
                    resource,
                    attribute,
                    may_be_inside,
                });
            }
        }
        sources
    }

    /// Writes a resource after those that it needs, unless it has been written, and gives its new address.
    fn resource(&mut self, resource: &Resource) -> Option<String> {
        let mut started = self.addresses.iter();
        if let Some((address, _)) = started.find(|(_, whole)| *whole == resource.address) {
            return Some(address.clone());
        }
        let address = self.free_address(resource)?;
        self.addresses
            .push((address.clone(), resource.address.clone()));

        let sources = self.sources_for(resource);
        let mut body = self.body(self.arguments_of(&resource.address)?, &sources, 1)?;
        let awaited = self.remaining_dependencies(resource)?;
        if !awaited.is_empty() {
            body += &format!("  depends_on = [{}]\n", awaited.join(", "));
        }
        // The address `TYPE.NAME` becomes the block's two quoted labels.
        let labels = address.replacen('.', "\" \"", 1);
        let head = format!("resource \"{labels}\"");
        self.blocks.push(block("", &head, &body));
        Some(address)
    }

    /// A top-level address for a resource, from its own type and name, with a number added if the address is taken.
    fn free_address(&self, resource: &Resource) -> Option<String> {
        let name = Address::parse(&resource.address)?.resource.name;
        let mut address = format!("{}.{name}", resource.type_name);
        let mut number = 1;
        while self.addresses.iter().any(|(taken, _)| *taken == address) {
            number += 1;
            address = format!("{}.{name}_{number}", resource.type_name);
        }
        Some(address)
    }

    /// Writes one instance of each block that a resource depends on and that has not been written, and gives their new
    /// addresses. The resource only waits for these, so none of its arguments refers to them.
    fn remaining_dependencies(&mut self, resource: &Resource) -> Option<Vec<String>> {
        let mut dependencies = self.dependencies_of(resource);
        // Writing a resource also writes its dependencies. So those with the most go first, which keeps `depends_on`
        // short.
        dependencies.sort_by_key(|other| Reverse(other.dependencies.as_ref().map(Vec::len)));
        let mut awaited = Vec::new();
        for dependency in dependencies {
            let block = block_of(&dependency.address);
            let mut started = self.addresses.iter();
            let is_written = started.any(|(_, whole)| block_of(whole) == block);
            if !is_written {
                awaited.push(self.resource(dependency)?);
            }
        }
        Some(awaited)
    }

    /// Writes the arguments and nested blocks inside a block, indented by `depth` levels. A value that one of `sources`
    /// has becomes a reference, and the resource that it refers to is written too.
    fn body(
        &mut self,
        arguments: &Arguments,
        sources: &[Source<'a>],
        depth: usize,
    ) -> Option<String> {
        let margin = "  ".repeat(depth);
        let mut body = String::new();
        for (name, value) in &arguments.attributes {
            let sources = if may_refer(name, value, sources) {
                sources
            } else {
                &[]
            };
            let written = self.attribute_value(value, sources, &margin)?;
            body += &format!("{margin}{name} = {written}\n");
        }
        for (name, inner) in &arguments.blocks {
            body += &block(&margin, name, &self.body(inner, sources, depth + 1)?);
        }
        Some(body)
    }

    /// Writes a value on one line, but for a long list, which gets a line for each item.
    fn attribute_value(
        &mut self,
        value: &Value,
        sources: &[Source<'a>],
        margin: &str,
    ) -> Option<String> {
        let line = self.value(value, sources)?;
        if let Value::Array(items) = value
            && items.len() > 1
            && line.len() > WIDTH
        {
            let mut lines = String::new();
            for item in items {
                lines += &format!("{margin}  {},\n", self.value(item, sources)?);
            }
            return Some(format!("[\n{lines}{margin}]"));
        }
        Some(line)
    }

    /// Writes a value on one line, with a reference for each text that one of the sources holds.
    fn value(&mut self, value: &Value, sources: &[Source<'a>]) -> Option<String> {
        match value {
            Value::String(text) => match sources.iter().find(|source| source.value == text) {
                Some(source) => self.reference(source),
                None => self.quoted(text, sources),
            },
            Value::Array(items) => {
                let mut written = Vec::new();
                for item in items {
                    written.push(self.value(item, sources)?);
                }
                Some(format!("[{}]", written.join(", ")))
            }
            Value::Object(members) if !members.is_empty() => self.object(members, sources),
            other => Some(other.to_string()),
        }
    }

    /// Writes a map on one line, as an HCL object.
    fn object(&mut self, members: &Map<String, Value>, sources: &[Source<'a>]) -> Option<String> {
        let mut written = Vec::new();
        for (name, value) in members {
            let key = if is_bare_key(name) {
                name.clone()
            } else {
                self.quoted(name, sources)?
            };
            written.push(format!("{key} = {}", self.value(value, sources)?));
        }
        Some(format!("{{ {} }}", written.join(", ")))
    }

    /// Writes the source's resource if need be, and gives the expression that refers to its attribute.
    fn reference(&mut self, source: &Source<'a>) -> Option<String> {
        let address = self.resource(source.resource)?;
        Some(format!("{address}.{}", source.attribute))
    }

    fn quoted(&mut self, text: &str, sources: &[Source<'a>]) -> Option<String> {
        Some(format!("\"{}\"", self.template(text, sources)?))
    }

    /// Escapes a text for use between quotes in HCL. Each source's value, the run's prefix and the account's id in the
    /// text become interpolations.
    fn template(&mut self, text: &str, sources: &[Source<'a>]) -> Option<String> {
        let trace = self.runs.0;
        // The text is split at the first value that applies, and each piece is then searched for the other values.
        let (value, expression) = match sources.iter().find(|source| source.is_inside(text)) {
            Some(source) => (source.value, self.reference(source)?),
            None if text.contains(&trace.prefix) => (trace.prefix.as_str(), "var.prefix".into()),
            None if text.contains(&trace.account) => (trace.account.as_str(), ACCOUNT.into()),
            None => return Some(hcl_escaped(text)),
        };
        let mut pieces = Vec::new();
        for piece in text.split(value) {
            let mut written = self.template(piece, sources)?;
            // A dollar sign at the end would turn the reference after it into text.
            if written.ends_with('$') {
                written += r#"{"$"}"#;
            }
            pieces.push(written);
        }
        Some(pieces.join(&format!("${{{expression}}}")))
    }
}

/// Whether an argument may be written with references to other resources. A name, a tag or a description may equal
/// another resource's by chance, so these three qualify only if they contain a distinctive value, such as an ARN.
fn may_refer(name: &str, value: &Value, sources: &[Source<'_>]) -> bool {
    if !["name", "tags", "description"].contains(&name) {
        return true;
    }
    let holds_source = |text: &&str| sources.iter().any(|source| source.is_inside(text));
    leaves(value).iter().any(holds_source)
}

/// Whether a key of an object needs no quotes. A leading `for` would start a `for` expression.
fn is_bare_key(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name != "for"
}

/// Writes a block around its body. A block of one plain argument takes one line.
fn block(margin: &str, head: &str, body: &str) -> String {
    match body.lines().collect_vec()[..] {
        [] => format!("{margin}{head} {{}}\n"),
        [only] if only.split_whitespace().nth(1) == Some("=") => {
            format!("{margin}{head} {{ {} }}\n", only.trim())
        }
        _ => format!("{margin}{head} {{\n{body}{margin}}}\n"),
    }
}
