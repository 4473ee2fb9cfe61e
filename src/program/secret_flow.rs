//! Follows the literals of a Terraform program to where they are used, to tell the secret ones from the public ones.
//!
//! A literal is secret if it leads into a sensitive or write-only argument, a sensitive variable or output, or a call
//! of `sensitive`. It is public if it leads into any other argument without passing one of those. References are
//! followed by name alone, whatever module they are in, and into the very member that they name. Where that cannot be
//! told, as with `each.value`, a literal may be secret and is never taken for public.

use std::collections::{HashMap, HashSet};

use hcl_edit::expr::{Expression, FuncCall, Object, ObjectKey, Traversal};
use hcl_edit::structure::{Block, Body, Structure};
use hcl_edit::visit::{Visit, visit_expr};
use hcl_edit::{Decorated, Formatted, Number, Spanned};

use super::hcl::name_of;
use super::reference::{Reference, key_name};
use super::var_file::literal;
use crate::history::SourceFacts;
use crate::history::words::{is_about_secrets, is_secret_name};
use crate::support::plain_text;

/// What the providers' schemas say of the arguments of each kind of block, such as `resource.aws_db_instance`.
#[derive(Default)]
pub struct SecretArguments {
    /// The paths of the sensitive and write-only arguments, with the names of nested blocks before theirs.
    pub paths: HashMap<String, HashSet<String>>,
    /// The names of all arguments and blocks.
    pub names: HashSet<String>,
}

/// Where an expression stands.
#[derive(Clone)]
struct Site {
    block: String,
    path: String,
}

impl Site {
    fn inner(&self, name: &str) -> Self {
        let path = if self.path.is_empty() {
            name.to_owned()
        } else {
            format!("{}.{name}", self.path)
        };
        Self {
            block: self.block.clone(),
            path,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Open,
    Vague,
    Secret,
}

pub(super) struct Flow<'a> {
    schemas: &'a SecretArguments,
    /// The expressions behind each `var.NAME`, `local.NAME` and `output.NAME`.
    definitions: HashMap<String, Vec<&'a Expression>>,
    /// Those of the names that are marked as sensitive or as ephemeral.
    marked: HashSet<String>,
    /// The names that have been followed from an open argument, and from a secret one.
    pub used_openly: HashSet<String>,
    pub used_secretly: HashSet<String>,
    /// The references that have been followed, each with how, so that none is followed for ever.
    followed: HashSet<(Reference, Use)>,
    /// Only a part of the expression at hand is used openly, and nothing shows which.
    is_vague: bool,
    /// Each kind of block, with the path of each argument that the program gives it.
    pub arguments: Vec<(String, String)>,
    pub facts: SourceFacts,
}

impl<'a> Flow<'a> {
    /// `given` are values of the root module's variables.
    pub fn of(
        bodies: &'a [Body],
        given: &'a [(String, Expression)],
        schemas: &'a SecretArguments,
    ) -> Self {
        let mut flow = Self {
            schemas,
            definitions: HashMap::new(),
            marked: HashSet::new(),
            used_openly: HashSet::new(),
            used_secretly: HashSet::new(),
            followed: HashSet::new(),
            is_vague: false,
            arguments: Vec::new(),
            facts: SourceFacts::default(),
        };
        for (name, value) in given {
            flow.define(format!("var.{name}"), value);
        }
        let blocks = || bodies.iter().flat_map(Body::blocks);
        for block in blocks() {
            flow.declare(block);
        }
        for name in flow.marked.clone() {
            flow.follow_secretly(Reference::to(name), true);
        }
        for block in blocks() {
            let kind = block.ident.as_str();
            let type_name = block.labels.first().map_or("", |label| label.as_str());
            if ["resource", "data", "ephemeral", "provider"].contains(&kind) {
                flow.open_body(
                    &block.body,
                    &Site {
                        block: format!("{kind}.{type_name}"),
                        path: String::new(),
                    },
                );
            }
        }
        // What no block uses is not public, but the source may still spell out a secret there.
        let public = std::mem::take(&mut flow.facts.public);
        let used_openly = flow.used_openly.clone();
        for name in flow.definitions.keys().cloned().collect::<Vec<_>>() {
            if !flow.used_secretly.contains(&name) {
                flow.follow_openly(
                    Reference::to(name),
                    &Site {
                        block: String::new(),
                        path: String::new(),
                    },
                );
            }
        }
        flow.facts.public = public;
        flow.used_openly = used_openly;
        flow
    }

    fn define(&mut self, name: String, value: &'a Expression) {
        self.definitions.entry(name).or_default().push(value);
    }

    fn declare(&mut self, block: &'a Block) {
        self.facts
            .names
            .extend(block.labels.iter().map(|label| label.as_str().to_owned()));
        let label = block.labels.first().map_or("", |label| label.as_str());
        self.declare_iterators(block);
        for attribute in block.body.attributes() {
            let key = attribute.key.as_str();
            self.facts.names.push(key.to_owned());
            let is_mark = ["sensitive", "ephemeral"].contains(&key)
                && literal(&attribute.value).is_some_and(|flag| plain_text(&flag) == "true");
            match (block.ident.as_str(), key) {
                ("locals", _) => self.define(format!("local.{key}"), &attribute.value),
                ("module", _) => self.define(format!("var.{key}"), &attribute.value),
                ("variable", "default") => self.define(format!("var.{label}"), &attribute.value),
                ("output", "value") => self.define(format!("output.{label}"), &attribute.value),
                ("variable", _) if is_mark => drop(self.marked.insert(format!("var.{label}"))),
                ("output", _) if is_mark => drop(self.marked.insert(format!("output.{label}"))),
                _ => {}
            }
        }
    }

    /// Defines `each.value`, and the `NAME.value` of each dynamic block, as the collection that it is an element of.
    fn declare_iterators(&mut self, block: &'a Block) {
        if let Some(collection) = block.body.get_attribute("for_each") {
            let named = block
                .body
                .get_attribute("iterator")
                .and_then(|iterator| iterator.value.as_variable());
            let label = block.labels.first().map_or("", |label| label.as_str());
            let iterator = if block.has_ident("dynamic") {
                named.map_or(label, |name| name.as_str())
            } else {
                "each"
            };
            self.define(format!("{iterator}.value"), &collection.value);
        }
        for inner in block.body.blocks() {
            self.declare_iterators(inner);
        }
    }

    fn open_body(&mut self, body: &Body, site: &Site) {
        for structure in body {
            let name = name_of(structure);
            self.facts.names.push(name.to_owned());
            match structure {
                Structure::Attribute(attribute) if name == "for_each" => {
                    self.vaguely(name, &attribute.value, site)
                }
                Structure::Attribute(attribute) => self.member(name, &attribute.value, site),
                // The `content` of a dynamic block stands for the block itself.
                Structure::Block(block) if block.has_ident("content") => {
                    self.open_body(&block.body, site)
                }
                Structure::Block(block) => self.open_body(&block.body, &site.inner(name)),
            }
        }
    }

    /// Takes in an argument of a block, or a member of an object within one.
    fn member(&mut self, name: &str, value: &Expression, outer: &Site) {
        let site = outer.inner(name);
        self.arguments.push((site.block.clone(), site.path.clone()));
        match self.schemas.paths.get(&site.block) {
            Some(paths) if paths.contains(&site.path) => self.secret(value, true),
            // With no schema, only the convention for its name tells that an argument is write-only.
            None if name.ends_with("_wo") => self.secret(value, true),
            _ => self.named(name, value, site),
        }
    }

    /// Takes in a value that nothing marks. Its name is weaker evidence, since `secret` may hold the name of one. So
    /// such a value counts as a piece, and is not searched for.
    fn named(&mut self, name: &str, value: &Expression, site: Site) {
        if is_secret_name(name) {
            return self.secret(value, false);
        }
        self.facts.may_spell_secret |= value.is_str() && is_about_secrets(name);
        OpenUse { flow: self, site }.visit_expr(value);
    }

    fn vaguely(&mut self, name: &str, value: &Expression, site: &Site) {
        let before = std::mem::replace(&mut self.is_vague, true);
        self.named(name, value, site.clone());
        self.is_vague = before;
    }

    /// Takes in a literal that is used openly.
    fn open_literal(&mut self, text: String) {
        if self.is_vague {
            self.facts.unfollowed.push(text)
        } else {
            self.facts.public.push(text)
        }
    }

    /// `is_whole` says that the expression's value is a secret by itself, and not only a piece of one.
    fn secret(&mut self, expression: &Expression, is_whole: bool) {
        match expression {
            Expression::String(text) if is_whole => self.facts.secrets.push(text.to_string()),
            Expression::Traversal(traversal) => {
                if let Some(reference) = Reference::of(traversal)
                    && !reference.is_element
                {
                    return self.follow_secretly(reference, is_whole);
                }
            }
            _ => {}
        }
        SecretUse(self).visit_expr(expression);
    }

    fn follow_openly(&mut self, reference: Reference, site: &Site) {
        // The collection behind an element has been taken in at its `for_each`.
        if reference.is_element || self.marked.contains(&reference.name) {
            return;
        }
        self.used_openly.insert(reference.name.clone());
        if !self.followed.insert((
            reference.clone(),
            if self.is_vague { Use::Vague } else { Use::Open },
        )) {
            return;
        }
        let name = reference
            .words()
            .find(|word| is_secret_name(word))
            .or(reference.words().last())
            .unwrap_or_default();
        for definition in self
            .definitions
            .get(&reference.name)
            .cloned()
            .unwrap_or_default()
        {
            for (part, rest) in reference.parts_of(definition) {
                if rest.is_empty() || is_secret_name(name) {
                    self.named(name, part, site.clone());
                } else if let Some(further) = Reference::continued(part, rest) {
                    self.follow_openly(further, site);
                } else {
                    self.vaguely(name, part, site);
                }
            }
        }
    }

    fn follow_secretly(&mut self, reference: Reference, is_whole: bool) {
        self.used_secretly.insert(reference.name.clone());
        if !self.followed.insert((reference.clone(), Use::Secret)) {
            return;
        }
        for definition in self
            .definitions
            .get(&reference.name)
            .cloned()
            .unwrap_or_default()
        {
            for (part, rest) in reference.parts_of(definition) {
                match Reference::continued(part, rest) {
                    Some(further) if !further.is_element => self.follow_secretly(further, is_whole),
                    _ => self.secret(part, is_whole && rest.is_empty()),
                }
            }
        }
    }
}

/// Visits an expression whose value is not secret.
struct OpenUse<'f, 'a> {
    flow: &'f mut Flow<'a>,
    site: Site,
}

impl OpenUse<'_, '_> {
    fn object(&mut self, object: &Object) {
        // An environment variable is often given as `{ name = "DB_PASSWORD", value = "..." }`.
        let names_secret = object.iter().any(|(key, member)| {
            key_name(key).is_some_and(|key| ["name", "key"].contains(&key.to_lowercase().as_str()))
                && member.expr().as_str().is_some_and(is_secret_name)
        });
        for (key, member) in object {
            let Some(name) = key_name(key) else {
                self.visit_object_item(key, member);
                continue;
            };
            if names_secret && name.eq_ignore_ascii_case("value") {
                self.flow.secret(member.expr(), false);
            } else {
                self.flow.member(&name, member.expr(), &self.site);
            }
            self.flow.facts.public.push(name);
        }
    }
}

impl Visit for OpenUse<'_, '_> {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Object(object) => return self.object(object),
            Expression::FuncCall(call) if call.name.name.as_str() == "sensitive" => {
                return call
                    .args
                    .iter()
                    .for_each(|argument| self.flow.secret(argument, true));
            }
            Expression::Traversal(traversal) => {
                if let Some(reference) = Reference::of(traversal) {
                    self.flow.follow_openly(reference, &self.site);
                }
            }
            _ => {}
        }
        visit_expr(self, expression);
    }

    fn visit_string(&mut self, text: &Decorated<String>) {
        self.flow.open_literal(text.to_string());
    }

    fn visit_literal(&mut self, text: &Spanned<String>) {
        self.flow.open_literal(text.to_string());
    }

    fn visit_number(&mut self, number: &Formatted<Number>) {
        self.flow.open_literal(number.value().to_string());
    }
}

/// Visits an expression whose value is a secret, or a piece of one.
struct SecretUse<'f, 'a>(&'f mut Flow<'a>);

impl Visit for SecretUse<'_, '_> {
    fn visit_traversal(&mut self, traversal: &Traversal) {
        if let Some(reference) = Reference::of(traversal) {
            return self.0.follow_secretly(reference, false);
        }
        let root = traversal.expr.as_variable().map(|root| root.as_str());
        self.0.facts.has_unseen_secret |= matches!(root, Some("ephemeral" | "data"));
        self.visit_expr(&traversal.expr);
    }

    fn visit_func_call(&mut self, call: &FuncCall) {
        let function = call.name.name.as_str();
        let reads_file = function.starts_with("file") || function == "templatefile";
        self.0.facts.has_unseen_secret |= reads_file;
        // The path of a file is no part of what it holds.
        for argument in call.args.iter().skip(usize::from(reads_file)) {
            self.visit_expr(argument);
        }
    }

    fn visit_object_key(&mut self, key: &ObjectKey) {
        match (key_name(key), key) {
            (Some(name), _) => self.0.facts.unfollowed.push(name),
            (None, ObjectKey::Expression(key)) => self.visit_expr(key),
            (None, ObjectKey::Ident(_)) => {}
        }
    }

    fn visit_string(&mut self, text: &Decorated<String>) {
        self.0.facts.pieces.push(text.to_string());
    }

    fn visit_literal(&mut self, text: &Spanned<String>) {
        self.0.facts.pieces.push(text.to_string());
    }

    fn visit_number(&mut self, number: &Formatted<Number>) {
        self.0.facts.pieces.push(number.value().to_string());
    }
}
