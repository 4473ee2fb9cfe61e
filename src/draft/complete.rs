//! Makes a quoted program stand by itself, with stand-ins for what it takes from the rest of the reporter's setup.
//!
//! A reference is *missing* if no block of the program defines it. A missing block of a common type is added. Any other
//! missing reference, and the content of a file, is replaced by a value that suits the argument which it is given to.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Attribute, Block, Body, Structure};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use regex::Regex;

use super::repair::LEFT_OUT;
use super::stand_ins::{self, INTERPOLATION};
use crate::support::pattern;

/// A stand-in may refer to another, as a subnet does to its VPC. No chain of them is longer than this.
const MOST_ROUNDS: usize = 4;

/// A reference, and the index or splat that may follow it.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|[^\w.-])((?:(?:data|ephemeral)\.\w+|[a-z][a-z0-9]*_\w+|module|local|var)\.[A-Za-z_][\w-]*)(\[|\.[*\d])?",
    )
});
/// The names that a `for` expression or a dynamic block binds, which can look like a resource's type.
static BINDING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"\bfor +(\w+)(?: *, *(\w+))? +in\b|\bdynamic +"?(\w+)|\biterator *= *"?(\w+)"#)
});
static PLAIN_STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\$]|\\.)*""#));
static FILE_CALL: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:template)?file\w*\("));
/// The id of a network object in the reporter's account.
static FOREIGN_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:vpc|subnet|sg)-[\w.*]+$"));
/// A resource that mounts one of Vault's engines.
static MOUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^vault_(?:mount|\w+_backend)\."));

pub(super) struct Completed {
    pub text: String,
    /// What has a stand-in: addresses, and a few things in words.
    pub lacking: IndexSet<String>,
}

/// Completes a program, which must be valid HCL. Its `required_version` is dropped, as are the requirements for
/// providers that it does not use, since either could keep it from running. `manifest` is YAML that the report quotes,
/// which stands for a file that a `manifest` argument reads.
pub(super) fn completed(program: &str, manifest: Option<&str>) -> Completed {
    let mut text = program.to_owned();
    let mut lacking = IndexSet::new();
    for round in 0..MOST_ROUNDS {
        let Ok(body) = hcl_edit::parser::parse_body(&text) else {
            break;
        };
        let mut completer = Completer::new(&text, &body, manifest);
        for block in body.blocks() {
            completer.complete_block(block);
        }
        if round == 0 {
            lacking = completer.lacking.clone();
        }
        text = completer.finish();
    }
    Completed { text, lacking }
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct Position<'a> {
    /// The type of the resource, or the keyword of any other top-level block.
    type_name: &'a str,
    /// The name of the argument, or of the key in an object.
    name: &'a str,
    is_list_item: bool,
}

impl Position<'_> {
    /// The position as `TYPE.ARGUMENT`. The item of a list has the list's name in the singular.
    fn argument(&self) -> String {
        let name = if self.is_list_item {
            self.name.trim_end_matches('s')
        } else {
            self.name
        };
        format!("{}.{name}", self.type_name)
    }

    fn takes_list(&self) -> bool {
        let singular_endings = ["ss", "us", "as", "seconds", "days"];
        !self.is_list_item
            && self.name.ends_with('s')
            && !singular_endings.iter().any(|end| self.name.ends_with(end))
    }

    /// An expression that suits the position, if its name says what it takes.
    fn known_value(self, number: usize) -> Option<String> {
        if let Some(value) = stand_ins::value(&self.argument(), number) {
            return Some(value);
        }
        if !self.takes_list() {
            return None;
        }
        let item = Self {
            is_list_item: true,
            ..self
        };
        Some(format!("[{}]", item.known_value(number)?))
    }
}

/// One pass over a program, which collects the changes to make.
struct Completer<'a> {
    source: &'a str,
    manifest: Option<&'a str>,
    /// The addresses that the program defines. A variable counts only if it has a default.
    defined: BTreeSet<String>,
    bound_names: BTreeSet<&'a str>,
    replacements: Vec<(Range<usize>, String)>,
    /// The blocks to add, by their addresses.
    added: IndexMap<String, String>,
    lacking: IndexSet<String>,
}

impl<'a> Completer<'a> {
    fn new(source: &'a str, body: &Body, manifest: Option<&'a str>) -> Self {
        let mut bound_names = BTreeSet::new();
        for found in BINDING.captures_iter(source) {
            bound_names.extend(found.iter().skip(1).flatten().map(|name| name.as_str()));
        }
        Self {
            source,
            manifest,
            defined: body.blocks().flat_map(addresses_defined_by).collect(),
            bound_names,
            replacements: Vec::new(),
            added: IndexMap::new(),
            lacking: IndexSet::new(),
        }
    }

    /// The program with the changes made.
    fn finish(mut self) -> String {
        let mut text = self.source.to_owned();
        // Making the last replacement first keeps the other spans valid.
        self.replacements.sort_by_key(|(span, _)| span.start);
        for (span, replacement) in self.replacements.into_iter().rev() {
            text.replace_range(span, &replacement);
        }
        for block in self.added.values() {
            text += &format!("\n{block}");
        }
        text
    }

    fn replace(&mut self, span: Option<Range<usize>>, replacement: String) {
        self.replacements
            .extend(span.map(|span| (span, replacement)));
    }

    fn written(&self, expression: &Expression) -> &'a str {
        let span = expression.span().unwrap_or_default();
        self.source.get(span).unwrap_or_default()
    }

    fn complete_block(&mut self, block: &Block) {
        match (block.ident.as_str(), &block.labels[..]) {
            ("variable", _) => {}
            ("terraform", _) => self.relax_requirements(&block.body),
            ("resource", [type_name, _]) => {
                self.complete_body(&block.body, type_name.as_str());
                // People paste a resource from state, with the id that no program can set.
                if let Some(id) = block.body.get_attribute("id").and_then(Span::span) {
                    self.replacements
                        .retain(|(span, _)| !id.contains(&span.start));
                    self.replace(Some(id), String::new());
                }
            }
            (_, [type_name, _]) => self.complete_body(&block.body, type_name.as_str()),
            (keyword, _) => self.complete_body(&block.body, keyword),
        }
    }

    fn relax_requirements(&mut self, settings: &Body) {
        for structure in settings {
            match structure {
                Structure::Attribute(setting) if setting.has_key("required_version") => {
                    self.replace(setting.span(), String::new());
                }
                Structure::Block(block) if block.has_ident("required_providers") => {
                    for requirement in block.body.attributes() {
                        if !self.uses_provider(requirement.key.as_str()) {
                            self.replace(requirement.span(), String::new());
                        }
                    }
                }
                _ => {}
            }
        }
    }

    fn uses_provider(&self, name: &str) -> bool {
        self.source.contains(&format!("\"{name}_"))
            || self.defined.contains(&format!("provider.{name}"))
    }

    fn complete_body(&mut self, body: &Body, type_name: &str) {
        for structure in body {
            match structure {
                // The names in `ignore_changes` are the resource's own attributes.
                Structure::Block(block) if block.has_ident("lifecycle") => {}
                Structure::Block(block) => self.complete_body(&block.body, type_name),
                Structure::Attribute(attribute) => self.complete_attribute(attribute, type_name),
            }
        }
    }

    fn complete_attribute(&mut self, attribute: &Attribute, type_name: &str) {
        let value = &attribute.value;
        match (attribute.key.as_str(), value) {
            ("provider", Expression::Traversal(_)) => {
                let configuration = format!("provider.{}", self.written(value));
                if !self.defined.contains(&configuration) {
                    self.replace(attribute.span(), String::new());
                    self.lacking.insert(configuration);
                }
            }
            ("depends_on", Expression::Array(items)) => {
                let mut kept: Vec<_> = items.iter().map(|item| self.written(item)).collect();
                kept.retain(|item| self.missing_in(item.trim_matches('"')).is_empty());
                self.replace(value.span(), format!("[{}]", kept.join(", ")));
            }
            (name, _) => {
                let position = Position {
                    type_name,
                    name,
                    is_list_item: false,
                };
                self.complete_value(value, position);
            }
        }
    }

    /// Goes into lists, objects, documents and templates, so that as much as possible of the reporter's value stays.
    fn complete_value(&mut self, expression: &Expression, position: Position<'_>) {
        match expression {
            Expression::Array(items) => {
                let position = Position {
                    is_list_item: true,
                    ..position
                };
                for item in items {
                    self.complete_value(item, position);
                }
            }
            Expression::Object(members) => {
                for (key, member) in members {
                    let name = match key {
                        ObjectKey::Ident(name) => name.as_str(),
                        ObjectKey::Expression(key) => key.as_str().unwrap_or_default(),
                    };
                    let position = Position {
                        name,
                        is_list_item: false,
                        ..position
                    };
                    self.complete_value(member.expr(), position);
                }
            }
            Expression::FuncCall(call)
                if call.name.name.ends_with("encode")
                    && call.args.iter().all(Expression::is_object) =>
            {
                for document in &call.args {
                    self.complete_value(document, position);
                }
            }
            Expression::String(literal) => self.complete_literal(expression, literal, position),
            Expression::StringTemplate(template) if template.len() > 1 => {
                self.complete_template(expression, position);
            }
            Expression::HeredocTemplate(_) => self.complete_template(expression, position),
            _ => self.complete_whole(expression, position),
        }
    }

    /// Replaces a text that names an object which only the reporter has: a network's id, a namespace or a mount.
    fn complete_literal(&mut self, expression: &Expression, text: &str, position: Position<'_>) {
        let defines = |test: &dyn Fn(&str) -> bool| self.defined.iter().any(|own| test(own));
        let what = if FOREIGN_ID.is_match(text) {
            "the reporter's network"
        } else if position.name == "namespace"
            && !["default", "kube-system", ""].contains(&text)
            && !defines(&|address| address.starts_with("kubernetes_namespace"))
        {
            "the reporter's namespace"
        } else if ["backend", "mount"].contains(&position.name)
            && !defines(&|address| MOUNT.is_match(address))
        {
            "the reporter's mount"
        } else {
            return;
        };
        let number = self.replacements.len();
        if let Some(value) = self.mount_for(position).or(position.known_value(number)) {
            self.replace(expression.span(), value);
            self.lacking.insert(what.to_owned());
        }
    }

    /// Completes each `${...}` of a template by itself.
    fn complete_template(&mut self, template: &Expression, position: Position<'_>) {
        let start = template.span().unwrap_or_default().start;
        for found in INTERPOLATION.captures_iter(self.written(template)) {
            let Some(code) = found.get(1) else { continue };
            if found[0].starts_with("$$") {
                continue;
            }
            // The last word of a reference, such as `account_id`, says more than the name of the argument.
            let position = Position {
                name: code.as_str().rsplit('.').next().unwrap_or_default(),
                is_list_item: true,
                ..position
            };
            if let Some(mut value) = self.replacement_for(code.as_str(), position) {
                if value.starts_with(['{', '[']) {
                    value = "\"stand-in\"".to_owned();
                }
                self.replace(Some(start + code.start()..start + code.end()), value);
            }
        }
    }

    fn complete_whole(&mut self, expression: &Expression, position: Position<'_>) {
        if let Some(value) = self.replacement_for(self.written(expression), position) {
            self.replace(expression.span(), value);
        }
    }

    /// Returns an expression to take the place of `code`. Returns `None` if the code can stay, because nothing is
    /// missing from it, because the missing blocks have been added, or because the suite's `vars` will do.
    fn replacement_for(&mut self, code: &str, position: Position<'_>) -> Option<String> {
        let reads_file = FILE_CALL.is_match(code);
        if reads_file && position.name == "manifest" {
            let quoted = self.manifest.and_then(stand_ins::manifest);
            if quoted.is_some() {
                return quoted;
            }
        }
        // Where the argument's name does not say what it takes, the last word of the reference may.
        let by_reference = Position {
            name: code.rsplit('.').next().unwrap_or_default(),
            ..position
        };
        let known_value = |number: usize| {
            let own = position.known_value(number);
            let referred = || by_reference.known_value(number);
            stand_ins::arn(code, number).or(own).or_else(referred)
        };
        let mut missing = self.missing_in(code);
        let has_only_variables = missing.keys().all(|address| address.starts_with("var."));
        if reads_file {
            missing.insert(format!("the file for {}", position.name), true);
        } else if has_only_variables
            && known_value(0).is_none()
            && stand_ins::mount(&position.argument()).is_none()
        {
            return None;
        }
        let mut number = None;
        for address in missing.keys() {
            let what = if address == LEFT_OUT {
                format!("the value of {}", position.name)
            } else {
                address.clone()
            };
            number = Some(self.lacking.insert_full(what).0 + 1);
        }
        let number = number?;
        if let Some(mount) = self.mount_for(position) {
            return Some(mount);
        }
        if self.add_blocks(&missing) {
            return None;
        }
        let text = format!("\"stand-in-{number}\"");
        Some(match known_value(number) {
            Some(value) => value,
            None if position.takes_list() => format!("[{text}]"),
            None => text,
        })
    }

    /// The references in `code` that the program does not define, each with whether it is to one of many instances.
    fn missing_in(&self, code: &str) -> IndexMap<String, bool> {
        let mut missing = IndexMap::new();
        for found in REFERENCE.captures_iter(&PLAIN_STRING.replace_all(code, "\"\"")) {
            let address = &found[1];
            let root = address.split('.').next().unwrap_or_default();
            if !self.defined.contains(address) && !self.bound_names.contains(root) {
                *missing.entry(address.to_owned()).or_default() |= found.get(2).is_some();
            }
        }
        missing
    }

    /// Adds a block for each missing reference, if all of them can have one, and says whether they can.
    fn add_blocks(&mut self, missing: &IndexMap<String, bool>) -> bool {
        let mut blocks = IndexMap::new();
        for (address, is_indexed) in missing {
            let number = self.defined.len() + self.added.len() + blocks.len();
            match stand_ins::block(address, number) {
                Some(block) if !is_indexed => blocks.insert(address.clone(), block),
                _ => return false,
            };
        }
        for (address, block) in blocks {
            self.added.entry(address).or_insert(block);
        }
        true
    }

    /// Adds a mount if the position takes the path of one, and returns the reference to that path.
    fn mount_for(&mut self, position: Position<'_>) -> Option<String> {
        let (address, block) = stand_ins::mount(&position.argument())?;
        let reference = format!("{address}.path");
        if !self.defined.contains(&address) {
            self.added.insert(address, block);
        }
        Some(reference)
    }
}

/// The addresses by which a program can refer to what a top-level block defines.
fn addresses_defined_by(block: &Block) -> Vec<String> {
    let labels = block.labels.iter().map(|label| label.as_str()).join(".");
    match block.ident.as_str() {
        "resource" => vec![labels],
        "variable" if block.body.has_attribute("default") => vec![format!("var.{labels}")],
        "locals" => {
            let names = block.body.attributes().map(|local| local.key.as_str());
            names.map(|name| format!("local.{name}")).collect()
        }
        "provider" => {
            let mut addresses = vec![format!("provider.{labels}")];
            let alias = block.body.get_attribute("alias");
            if let Some(alias) = alias.and_then(|alias| alias.value.as_str()) {
                addresses.push(format!("provider.{labels}.{alias}"));
            }
            addresses
        }
        keyword => vec![format!("{keyword}.{labels}")],
    }
}
