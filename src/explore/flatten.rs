//! Writes one resource and what it depends on as a small program with no module, from the arguments that the
//! engine gave the provider. A value that came from another resource refers to that resource again.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::Value;

use super::values::FaultFreeRuns;
use crate::model::address::hcl_escaped;
use crate::model::{Address, Arguments, Resource, block_of, provider_of, variant};
use crate::support::leaves;

/// A shorter value may be inside another by chance.
const SHORTEST_INSIDE: usize = 8;
const WIDTH: usize = 100;
pub(super) const ACCOUNT: &str = "data.aws_caller_identity.current.account_id";
pub(super) const ACCOUNT_BLOCK: &str = "data \"aws_caller_identity\" \"current\" {}\n";

/// A value of one resource that the arguments of another may hold.
struct Source<'a> {
    value: &'a str,
    resource: &'a Resource,
    attribute: &'a str,
    /// It counts also where it is only a part of a text.
    may_be_inside: bool,
}

/// The program, and for each resource its address in it and in the whole. `None` if arguments are missing or secret.
pub(super) fn flatten(
    runs: FaultFreeRuns<'_>,
    focus: &Resource,
) -> Option<(String, Vec<(String, String)>)> {
    let (provider, mut writer) = (provider_of(&focus.type_name), Writer::new(runs, focus));
    let settings = runs
        .0
        .arguments
        .get(provider)
        .filter(|it| !it.is_withheld)?;
    let settings = Some(writer.body(settings, &[], 1)?).filter(|it| !it.is_empty());
    writer.resource(focus)?;
    let account = writer
        .blocks
        .iter()
        .chain(&settings)
        .any(|it| it.contains(ACCOUNT))
        .then(|| ACCOUNT_BLOCK.into());
    let settings = settings.map(|body| block("", &format!("provider \"{provider}\""), &body));
    Some((
        settings
            .into_iter()
            .chain(account)
            .chain(writer.blocks)
            .join(""),
        writer.addresses,
    ))
}

/// One value as an expression for a resource of the program as it is. `None` if it holds a secret.
pub(super) fn expression(
    runs: FaultFreeRuns<'_>,
    focus: &Resource,
    value: &Value,
) -> Option<String> {
    let mut writer = Writer::new(runs, focus);
    writer.addresses = writer
        .all
        .iter()
        .map(|it| (it.address.clone(), it.address.clone()))
        .collect();
    let sources = writer.sources_of(focus);
    let text = match variant::document(value) {
        Some(document) => format!("jsonencode({})", writer.value(&document, &sources)?),
        None => writer.value(value, &sources)?,
    };
    (!runs.0.is_secret(&text) && !leaves(value).iter().any(|text| runs.0.is_secret(text)))
        .then_some(text)
}

struct Writer<'a> {
    runs: FaultFreeRuns<'a>,
    all: Vec<&'a Resource>,
    addresses: Vec<(String, String)>,
    blocks: Vec<String>,
}

impl<'a> Writer<'a> {
    fn new(runs: FaultFreeRuns<'a>, focus: &Resource) -> Self {
        // What another provider made is written as the value that it had.
        let is_own = |it: &&Resource| {
            it.managed && provider_of(&it.type_name) == provider_of(&focus.type_name)
        };
        let all = runs
            .0
            .resources
            .iter()
            .filter(is_own)
            .unique_by(|it| &it.address)
            .collect_vec();
        Self {
            runs,
            all,
            addresses: Vec::new(),
            blocks: Vec::new(),
        }
    }

    /// The values of all that a resource depends on, the longest first.
    fn sources_of(&self, resource: &Resource) -> Vec<Source<'a>> {
        let sources = self
            .all
            .iter()
            .filter(|other| resource.depends_on(other))
            .flat_map(|it| self.sources(it));
        let sources = sources.sorted_by_key(|it| (it.attribute != "id", it.attribute != "arn"));
        sources
            .unique_by(|it| it.value)
            .sorted_by_key(|it| Reverse(it.value.len()))
            .collect()
    }

    /// Writes a resource after those that it needs, unless it has been written, and gives its new address.
    fn resource(&mut self, resource: &Resource) -> Option<String> {
        if let Some((own, _)) = self
            .addresses
            .iter()
            .find(|(_, whole)| *whole == resource.address)
        {
            return Some(own.clone());
        }
        let name = Address::parse(&resource.address)?.resource.name;
        let mut free = (1..).map(|nth| {
            if nth == 1 {
                format!("{}.{name}", resource.type_name)
            } else {
                format!("{}.{name}_{nth}", resource.type_name)
            }
        });
        let own = free.find(|it| self.addresses.iter().all(|(taken, _)| taken != it))?;
        self.addresses.push((own.clone(), resource.address.clone()));

        let needed = self
            .all
            .iter()
            .copied()
            .filter(|other| resource.depends_on(other))
            .collect_vec();
        let sources = self.sources_of(resource);
        let mut body = self.body(
            self.runs
                .0
                .arguments
                .get(&resource.address)
                .filter(|it| !it.is_withheld)?,
            &sources,
            1,
        )?;
        // What it only waits for is in no argument.
        let mut awaited = Vec::new();
        for other in needed
            .iter()
            .sorted_by_key(|it| Reverse(it.dependencies.as_ref().map(Vec::len)))
        {
            let block = block_of(&other.address);
            if self
                .addresses
                .iter()
                .all(|(_, whole)| block_of(whole) != block)
            {
                awaited.push(self.resource(other)?);
            }
        }
        if !awaited.is_empty() {
            body += &format!("  depends_on = [{}]\n", awaited.join(", "));
        }
        let labels = own.replacen('.', "\" \"", 1);
        self.blocks
            .push(block("", &format!("resource \"{labels}\""), &body));
        Some(own)
    }

    /// A resource's handles, and whatever else of it differs from run to run.
    fn sources(&self, resource: &'a Resource) -> Vec<Source<'a>> {
        let source = |(attribute, value): (&'a String, &'a Value)| {
            let value = value.as_str().filter(|it| !it.is_empty())?;
            let varies = self.runs.varies(resource, attribute);
            let may_be_inside = (varies || attribute == "arn") && value.len() >= SHORTEST_INSIDE;
            (may_be_inside || ["id", "name"].contains(&attribute.as_str())).then_some(Source {
                value,
                resource,
                attribute,
                may_be_inside,
            })
        };
        resource
            .attributes
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(source)
            .collect()
    }

    fn body(
        &mut self,
        arguments: &Arguments,
        sources: &[Source<'a>],
        depth: usize,
    ) -> Option<String> {
        let (margin, mut body) = ("  ".repeat(depth), String::new());
        for (name, value) in &arguments.attributes {
            // A name or a tag that is the same as another resource's is no reference to it.
            let is_label = name == "name" || name == "tags" || name == "description";
            let sources = if is_label
                && !leaves(value).iter().any(|text| {
                    sources
                        .iter()
                        .any(|it| it.may_be_inside && text.contains(it.value))
                }) {
                &[]
            } else {
                sources
            };
            let written = match (self.value(value, sources)?, value) {
                (line, Value::Array(items)) if line.len() > WIDTH && items.len() > 1 => {
                    let lines: Option<String> = items
                        .iter()
                        .map(|it| Some(format!("{margin}  {},\n", self.value(it, sources)?)))
                        .collect();
                    format!("[\n{}{margin}]", lines?)
                }
                (line, _) => line,
            };
            body += &format!("{margin}{name} = {written}\n");
        }
        for (name, inner) in &arguments.blocks {
            body += &block(&margin, name, &self.body(inner, sources, depth + 1)?);
        }
        Some(body)
    }

    fn value(&mut self, value: &Value, sources: &[Source<'a>]) -> Option<String> {
        Some(match value {
            Value::String(text) => match sources.iter().find(|it| it.value == text) {
                Some(source) => self.reference(source)?,
                None => format!("\"{}\"", self.template(text, sources)?),
            },
            Value::Array(items) => format!(
                "[{}]",
                items
                    .iter()
                    .map(|it| self.value(it, sources))
                    .collect::<Option<Vec<_>>>()?
                    .join(", ")
            ),
            Value::Object(members) if !members.is_empty() => {
                let member = |(name, value): (&String, &Value)| {
                    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
                        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
                    let name = if is_word && name != "for" {
                        name.clone()
                    } else {
                        format!("\"{}\"", self.template(name, sources)?)
                    };
                    Some(format!("{name} = {}", self.value(value, sources)?))
                };
                format!(
                    "{{ {} }}",
                    members
                        .iter()
                        .map(member)
                        .collect::<Option<Vec<_>>>()?
                        .join(", ")
                )
            }
            other => other.to_string(),
        })
    }

    fn reference(&mut self, source: &Source<'a>) -> Option<String> {
        Some(format!(
            "{}.{}",
            self.resource(source.resource)?,
            source.attribute
        ))
    }

    /// The inside of a quoted text.
    fn template(&mut self, text: &str, sources: &[Source<'a>]) -> Option<String> {
        let trace = self.runs.0;
        let (value, expression) = match sources
            .iter()
            .find(|it| it.may_be_inside && text.contains(it.value))
        {
            Some(source) => (source.value, self.reference(source)?),
            None if text.contains(&trace.prefix) => (trace.prefix.as_str(), "var.prefix".into()),
            None if text.contains(&trace.account) => (trace.account.as_str(), ACCOUNT.into()),
            None => return Some(hcl_escaped(text)),
        };
        let pieces = text
            .split(value)
            .map(|piece| self.template(piece, sources))
            .collect::<Option<Vec<_>>>()?;
        // A dollar sign would turn the reference after it into text.
        let guarded = |piece: &String| {
            piece
                .strip_suffix('$')
                .map_or(piece.clone(), |rest| format!("{rest}${{\"$\"}}"))
        };
        Some(
            pieces
                .iter()
                .map(guarded)
                .join(&format!("${{{expression}}}")),
        )
    }
}

/// A block of one plain argument takes one line.
fn block(margin: &str, head: &str, body: &str) -> String {
    match body.lines().collect_vec()[..] {
        [] => format!("{margin}{head} {{}}\n"),
        [only] if only.split_whitespace().nth(1) == Some("=") => {
            format!("{margin}{head} {{ {} }}\n", only.trim())
        }
        _ => format!("{margin}{head} {{\n{body}{margin}}}\n"),
    }
}
