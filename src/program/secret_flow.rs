//! Follows the literals of a Terraform program to where they are used, to tell the secret ones from the public ones.
//!
//! A literal is secret if it leads into a sensitive or write-only argument, a sensitive variable or output, or a call
//! of `sensitive`. It is public if it leads into any other argument without passing one of those. References are
//! followed by name alone, whatever module they are in, and into the very member that they name. Where that cannot be
//! told, as with `each.value`, a literal may be secret and is never taken for public.
//!
//! A value is used *openly* if it goes into an argument that is not secret. It is used *vaguely* if only some unknown
//! part of it does. A *whole* secret is a literal that is the entire secret value. A *piece* is a literal that is only
//! a part of a secret, or that only a name suggests is secret. A literal is *unfollowed* if it is known to be neither
//! secret nor public.
//!
//! A *site* is the block and the argument in which an expression stands. To *take in* an expression is to sort its
//! literals into those classes, in `Flow::facts`. A variable or an output is *marked* if it is declared sensitive or
//! ephemeral.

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
#[derive(Clone, Default)]
struct Site {
    /// The kind of the top-level block, such as `resource.aws_db_instance`.
    block: String,
    /// The dotted names on the way to the expression within that block.
    path: String,
}

impl Site {
    /// The site of the argument or block `name` inside this site.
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

/// How a value is used.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    /// The value goes into an argument that is not secret.
    Open,
    /// Some part of the value goes into such an argument, and nothing shows which.
    Vague,
    Secret,
}

pub(super) struct Flow<'a> {
    schemas: &'a SecretArguments,
    /// The expressions behind each `var.NAME`, `local.NAME` and `output.NAME`.
    definitions: HashMap<String, Vec<&'a Expression>>,
    /// The variables and outputs that are marked as sensitive or as ephemeral.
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
    /// Follows every argument of a program. `given` are values of the root module's variables.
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
            // `true`: the value of a marked variable or output is a whole secret.
            flow.follow_secretly(Reference::to(name), true);
        }
        for block in blocks() {
            let kind = block.ident.as_str();
            if ["resource", "data", "ephemeral", "provider"].contains(&kind) {
                let site = Site {
                    block: format!("{kind}.{}", first_label(block)),
                    path: String::new(),
                };
                flow.take_in_body(&block.body, &site);
            }
        }
        flow.look_for_unused_secrets();
        flow
    }

    /// Searches the variables, locals and outputs that no secret uses for literals that look secret, since a source may
    /// spell out a secret in a value that nothing uses. Being visited here does not make a value public, so the record
    /// of open uses is restored afterwards.
    fn look_for_unused_secrets(&mut self) {
        let public = std::mem::take(&mut self.facts.public);
        let used_openly = self.used_openly.clone();
        let names: Vec<_> = self.definitions.keys().cloned().collect();
        for name in names {
            if !self.used_secretly.contains(&name) {
                // The value stands in no block, so its site is empty.
                self.follow_openly(Reference::to(name), &Site::default());
            }
        }
        self.facts.public = public;
        self.used_openly = used_openly;
    }

    fn definitions_of(&self, reference: &Reference) -> Vec<&'a Expression> {
        let definitions = self.definitions.get(&reference.name);
        definitions.cloned().unwrap_or_default()
    }

    fn define(&mut self, name: String, value: &'a Expression) {
        self.definitions.entry(name).or_default().push(value);
    }

    /// Notes the names in a top-level block, the values that it defines, and whether it marks one as sensitive.
    fn declare(&mut self, block: &'a Block) {
        self.facts
            .names
            .extend(block.labels.iter().map(|label| label.as_str().to_owned()));
        let label = first_label(block);
        self.declare_iterators(block);
        for attribute in block.body.attributes() {
            let key = attribute.key.as_str();
            self.facts.names.push(key.to_owned());
            let is_mark = ["sensitive", "ephemeral"].contains(&key)
                && literal(&attribute.value).is_some_and(|flag| plain_text(&flag) == "true");
            match (block.ident.as_str(), key) {
                ("locals", _) => self.define(format!("local.{key}"), &attribute.value),
                // An argument of a module call is the value of that module's variable.
                ("module", _) => self.define(format!("var.{key}"), &attribute.value),
                ("variable", "default") => self.define(format!("var.{label}"), &attribute.value),
                ("output", "value") => self.define(format!("output.{label}"), &attribute.value),
                ("variable", _) if is_mark => {
                    self.marked.insert(format!("var.{label}"));
                }
                ("output", _) if is_mark => {
                    self.marked.insert(format!("output.{label}"));
                }
                _ => {}
            }
        }
    }

    /// Defines `each.value`, and the `NAME.value` of each dynamic block, as the collection that it is an element of.
    fn declare_iterators(&mut self, block: &'a Block) {
        if let Some(collection) = block.body.get_attribute("for_each") {
            self.define(format!("{}.value", iterator_name(block)), &collection.value);
        }
        for inner in block.body.blocks() {
            self.declare_iterators(inner);
        }
    }

    /// Classifies the literals in every argument of a body and of its nested blocks.
    fn take_in_body(&mut self, body: &Body, site: &Site) {
        for structure in body {
            let name = name_of(structure);
            self.facts.names.push(name.to_owned());
            match structure {
                // Nothing shows which parts of the collection the block uses.
                Structure::Attribute(attribute) if name == "for_each" => {
                    self.take_in_vaguely(name, &attribute.value, site)
                }
                Structure::Attribute(attribute) => {
                    self.take_in_member(name, &attribute.value, site)
                }
                // The `content` of a dynamic block stands for the block itself.
                Structure::Block(block) if block.has_ident("content") => {
                    self.take_in_body(&block.body, site)
                }
                Structure::Block(block) => self.take_in_body(&block.body, &site.inner(name)),
            }
        }
    }

    /// Classifies the literals in one argument of a block, or in one member of an object. They are secret if the
    /// provider's schema marks the argument as sensitive or write-only. `outer` is the site of the block or object that
    /// holds `name`.
    fn take_in_member(&mut self, name: &str, value: &Expression, outer: &Site) {
        let site = outer.inner(name);
        self.arguments.push((site.block.clone(), site.path.clone()));
        match self.schemas.paths.get(&site.block) {
            Some(paths) if paths.contains(&site.path) => self.take_in_secret(value, true),
            // With no schema, only the convention for its name tells that an argument is write-only.
            None if name.ends_with("_wo") => self.take_in_secret(value, true),
            _ => self.take_in_unmarked(name, value, site),
        }
    }

    /// Classifies the literals in a value that nothing marks as sensitive. They are used openly, unless `name` suggests
    /// a secret. A name is weak evidence, since an argument `secret` may hold only a secret's name. So the literals
    /// then count as pieces of a secret, which are not searched for as whole secrets are.
    fn take_in_unmarked(&mut self, name: &str, value: &Expression, site: Site) {
        if is_secret_name(name) {
            self.take_in_secret(value, false);
            return;
        }
        // `may_spell_secret` records that a source may hold a secret as a literal.
        self.facts.may_spell_secret |= value.is_str() && is_about_secrets(name);
        OpenUse { flow: self, site }.visit_expr(value);
    }

    /// Classifies the literals in a value of which only some unknown part is used, so that none of its literals counts
    /// as public.
    fn take_in_vaguely(&mut self, name: &str, value: &Expression, site: &Site) {
        let before = std::mem::replace(&mut self.is_vague, true);
        self.take_in_unmarked(name, value, site.clone());
        self.is_vague = before;
    }

    /// Records a literal as public, or as unfollowed if nothing shows that this part of its value is used.
    fn take_in_open_literal(&mut self, text: String) {
        if self.is_vague {
            self.facts.unfollowed.push(text)
        } else {
            self.facts.public.push(text)
        }
    }

    /// Records the literals of an expression that goes into a secret, following its references. `is_whole` says that
    /// the expression's value is a secret by itself, and not only a piece of one.
    fn take_in_secret(&mut self, expression: &Expression, is_whole: bool) {
        match expression {
            Expression::String(text) if is_whole => self.facts.secrets.push(text.to_string()),
            Expression::Traversal(traversal) => {
                if let Some(reference) = Reference::of(traversal)
                    && !reference.is_element
                {
                    self.follow_secretly(reference, is_whole);
                    return;
                }
            }
            _ => {}
        }
        // The literals of any other expression are only pieces of the secret.
        SecretUse(self).visit_expr(expression);
    }

    /// Follows a reference in an argument that is not secret, and classifies the literals in its definitions. A
    /// variable or an output that is marked as sensitive is not followed. Nor is an element, or a reference that has
    /// already been followed in the same way.
    fn follow_openly(&mut self, reference: Reference, site: &Site) {
        // The collection behind an element has been classified at its `for_each`.
        if reference.is_element || self.marked.contains(&reference.name) {
            return;
        }
        self.used_openly.insert(reference.name.clone());
        let usage = if self.is_vague { Use::Vague } else { Use::Open };
        if !self.followed.insert((reference.clone(), usage)) {
            return;
        }
        // The value goes by its innermost name, unless a name on the way suggests a secret.
        let secret_name = reference.words().find(|word| is_secret_name(word));
        let name = secret_name.or(reference.words().last()).unwrap_or_default();
        for definition in self.definitions_of(&reference) {
            for (part, rest) in reference.parts_of(definition) {
                // `rest` is what remains of the reference's path at `part`. If some remains, it is followed through
                // `part` where that is a reference too. Otherwise nothing shows which part is used.
                if rest.is_empty() || is_secret_name(name) {
                    self.take_in_unmarked(name, part, site.clone());
                } else if let Some(further) = Reference::continued(part, rest) {
                    self.follow_openly(further, site);
                } else {
                    self.take_in_vaguely(name, part, site);
                }
            }
        }
    }

    /// Follows a reference that goes into a secret, and records the literals in its definitions as secrets if
    /// `is_whole`, and otherwise as pieces of one. A reference that has already been followed into a secret is skipped.
    fn follow_secretly(&mut self, reference: Reference, is_whole: bool) {
        self.used_secretly.insert(reference.name.clone());
        if !self.followed.insert((reference.clone(), Use::Secret)) {
            return;
        }
        for definition in self.definitions_of(&reference) {
            for (part, rest) in reference.parts_of(definition) {
                // `rest` is what remains of the reference's path at `part`. If some remains, the secret is only some
                // member of `part`, whose literals are then pieces.
                match Reference::continued(part, rest) {
                    Some(further) if !further.is_element => self.follow_secretly(further, is_whole),
                    _ => self.take_in_secret(part, is_whole && rest.is_empty()),
                }
            }
        }
    }
}

fn first_label(block: &Block) -> &str {
    block.labels.first().map_or("", |label| label.as_str())
}

/// The name by which a block with `for_each` refers to the current element.
fn iterator_name(block: &Block) -> &str {
    if !block.has_ident("dynamic") {
        return "each";
    }
    let iterator = block.body.get_attribute("iterator");
    match iterator.and_then(|iterator| iterator.value.as_variable()) {
        Some(name) => name.as_str(),
        None => first_label(block),
    }
}

/// Whether an object's `name` or `key` says that its `value` is a secret. An environment variable is often given as
/// `{ name = "DB_PASSWORD", value = "..." }`.
fn names_a_secret(object: &Object) -> bool {
    object.iter().any(|(key, member)| {
        let key = key_name(key).unwrap_or_default().to_lowercase();
        (key == "name" || key == "key") && member.expr().as_str().is_some_and(is_secret_name)
    })
}

/// Visits an expression whose value is not secret.
struct OpenUse<'f, 'a> {
    flow: &'f mut Flow<'a>,
    site: Site,
}

impl OpenUse<'_, '_> {
    /// Classifies each member of an object as if it were an argument, and records the keys as public. The `value` in `{
    /// name = "DB_PASSWORD", value = "..." }` counts as a piece of a secret.
    fn object(&mut self, object: &Object) {
        let names_secret = names_a_secret(object);
        for (key, member) in object {
            let Some(name) = key_name(key) else {
                self.visit_object_item(key, member);
                continue;
            };
            if names_secret && name.eq_ignore_ascii_case("value") {
                self.flow.take_in_secret(member.expr(), false);
            } else {
                self.flow.take_in_member(&name, member.expr(), &self.site);
            }
            self.flow.facts.public.push(name);
        }
    }
}

impl Visit for OpenUse<'_, '_> {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::Object(object) => self.object(object),
            Expression::FuncCall(call) if call.name.name.as_str() == "sensitive" => {
                for argument in call.args.iter() {
                    self.flow.take_in_secret(argument, true);
                }
            }
            Expression::Traversal(traversal) => {
                if let Some(reference) = Reference::of(traversal) {
                    self.flow.follow_openly(reference, &self.site);
                }
                visit_expr(self, expression);
            }
            _ => visit_expr(self, expression),
        }
    }

    fn visit_string(&mut self, text: &Decorated<String>) {
        self.flow.take_in_open_literal(text.to_string());
    }

    fn visit_literal(&mut self, text: &Spanned<String>) {
        self.flow.take_in_open_literal(text.to_string());
    }

    fn visit_number(&mut self, number: &Formatted<Number>) {
        self.flow.take_in_open_literal(number.value().to_string());
    }
}

/// Visits an expression whose value is a secret, or a piece of one.
struct SecretUse<'f, 'a>(&'f mut Flow<'a>);

impl Visit for SecretUse<'_, '_> {
    fn visit_traversal(&mut self, traversal: &Traversal) {
        if let Some(reference) = Reference::of(traversal) {
            self.0.follow_secretly(reference, false);
            return;
        }
        let root = traversal.expr.as_variable().map(|root| root.as_str());
        // The value of a data source or an ephemeral resource is not in the sources, so this secret cannot be seen.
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
