//! The outline of one Go file: what it declares, what each declaration uses, and which types it registers.
//!
//! A *subject* is a type as a program refers to it, such as `aws_eip` or `data.aws_ami`. A *registration* ties a subject
//! to its *roots*, which are the declarations that implement it.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use tree_sitter::Node;

use crate::go::parse::{
    children, fields, import_of, key_and_value, kind_of, line_of, specifications, tree, walk,
};
use crate::go::syntax::Import;

#[derive(Default)]
pub(crate) struct Outline {
    pub package: String,
    pub declarations: Vec<Declaration>,
    pub registrations: Vec<Registration>,
}

/// A name in some package.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Symbol {
    /// The package's import path.
    pub package: String,
    pub name: String,
}

pub(crate) struct Declaration {
    /// A method counts as a part of its type, and has that type's symbol.
    pub symbol: Symbol,
    /// The name of a function, or of a method with its type.
    pub title: String,
    pub lines: std::ops::RangeInclusive<u32>,
    /// The names that the declaration uses, other than in a registration. Some may be its own variables.
    pub uses: BTreeSet<Symbol>,
    /// A hash of the declaration without its comments, its layout and its registrations.
    pub digest: u64,
}

#[derive(PartialEq)]
pub(crate) struct Registration {
    pub subject: String,
    pub roots: BTreeSet<Symbol>,
}

/// Where a file is, and what its module calls things.
pub(crate) struct Setting<'a> {
    pub module: &'a str,
    /// The import path of the file's package.
    pub package: &'a str,
    /// What the name of each of the provider's types starts with, such as `aws_`.
    pub prefix: &'a str,
}

struct Reader<'a> {
    source: &'a str,
    setting: &'a Setting<'a>,
    imports: Vec<Import>,
    outline: Outline,
}

impl Outline {
    pub fn of(source: &str, setting: &Setting<'_>) -> Self {
        let tree = tree(source);
        let mut reader = Reader {
            source,
            setting,
            imports: Vec::new(),
            outline: Self::default(),
        };
        for node in children(tree.root_node()) {
            reader.read_top_level(node);
        }
        reader.outline
    }
}

impl<'a> Reader<'a> {
    fn text(&self, node: Node<'_>) -> &'a str {
        &self.source[node.byte_range()]
    }

    fn own(&self, name: &str) -> Symbol {
        Symbol {
            package: self.setting.package.into(),
            name: name.into(),
        }
    }

    fn read_top_level(&mut self, node: Node<'_>) {
        match kind_of(node) {
            "package_clause" => {
                self.outline.package = self.text(node).trim_start_matches("package").trim().into();
            }
            "import_declaration" => {
                for specification in specifications(node) {
                    self.imports.push(import_of(specification, self.source));
                }
            }
            "method_declaration" => self.add_method(node),
            "function_declaration" => self.add_named(node),
            "const_declaration" | "var_declaration" | "type_declaration" => {
                for specification in specifications(node) {
                    self.add_named(specification);
                }
            }
            _ => {}
        }
    }

    fn add_named(&mut self, node: Node<'_>) {
        for name in fields(node, "name") {
            let name = self.text(name);
            self.add(node, name, name.into());
        }
    }

    fn add_method(&mut self, node: Node<'_>) {
        let (Some(receiver), Some(name)) = (
            node.child_by_field_name("receiver"),
            node.child_by_field_name("name"),
        ) else {
            return;
        };
        let Some(type_name) = self
            .texts_of_kind(receiver, "type_identifier")
            .first()
            .copied()
        else {
            return;
        };
        let name = self.text(name);
        self.add(node, type_name, format!("{type_name}.{name}"));
        if name == "Metadata" {
            self.register_by_metadata(node, type_name);
        }
    }

    fn add(&mut self, node: Node<'_>, name: &str, title: String) {
        let mut uses = BTreeSet::new();
        let mut hasher = DefaultHasher::new();
        let mut registrations = Vec::new();
        walk(node, |inner| {
            if let Some(registration) = self.registration_at(inner, &title) {
                registrations.push(registration);
                return false;
            }
            uses.extend(self.symbol_at(inner));
            // Each registration is followed by a comma, so commas do not count either.
            if inner.child_count() == 0 && !["comment", ","].contains(&kind_of(inner)) {
                self.text(inner).trim_matches('\n').hash(&mut hasher);
            }
            true
        });
        self.outline.registrations.extend(registrations);
        self.outline.declarations.push(Declaration {
            symbol: self.own(name),
            title,
            lines: line_of(node)..=node.end_position().row as u32 + 1,
            uses,
            digest: hasher.finish(),
        });
    }

    /// The name in this module that a node may stand for.
    fn symbol_at(&self, node: Node<'_>) -> Option<Symbol> {
        match kind_of(node) {
            "identifier" | "type_identifier" => Some(self.own(self.text(node))),
            "selector_expression" | "qualified_type" => {
                let package = self.text(node.named_child(0)?);
                let import = self.imports.iter().find(|import| import.name == package)?;
                if !import.path.starts_with(self.setting.module) {
                    return None;
                }
                Some(Symbol {
                    package: import.path.to_string(),
                    name: self.text(node.named_child(1)?).into(),
                })
            }
            _ => None,
        }
    }

    /// Recognises `"a_type": factory()` in a map, and `{Factory: factory, TypeName: "a_type"}` in a list. `title` names
    /// the declaration that the node is in.
    fn registration_at(&self, node: Node<'_>, title: &str) -> Option<Registration> {
        let (type_name, implementation) = match kind_of(node) {
            "keyed_element" => {
                let (key, value) = key_and_value(node)?;
                (self.type_name_at(key)?, value)
            }
            "literal_value" => {
                let mut pairs = children(node).into_iter().filter_map(key_and_value);
                let (_, name) = pairs.find(|(key, _)| self.text(*key) == "TypeName")?;
                (self.type_name_at(name)?, node)
            }
            _ => return None,
        };
        let mut roots = BTreeSet::new();
        walk(implementation, |inner| {
            roots.extend(self.symbol_at(inner));
            true
        });
        let mut hints = format!("{title} ");
        hints.extend(roots.iter().map(|root| root.name.as_str()));
        // The name of the field that holds the map also says what is in it.
        let holder = std::iter::successors(node.parent(), Node::parent).find_map(key_and_value);
        hints.extend(holder.map(|(key, _)| self.text(key)));
        Some(Registration {
            subject: format!("{}{type_name}", mode_in(&hints)),
            roots,
        })
    }

    /// The type that a node names, if the node is a text with the provider's prefix.
    fn type_name_at(&self, node: Node<'_>) -> Option<&'a str> {
        let name = self.text(node).strip_prefix('"')?.strip_suffix('"')?;
        let is_word = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        (is_word && name.starts_with(self.setting.prefix)).then_some(name)
    }

    /// A type of the plugin framework gives its own name in this method, whole or as what follows the provider's name.
    fn register_by_metadata(&mut self, method: Node<'_>, receiver: &str) {
        let prefix = self.setting.prefix;
        let texts = self.texts_of_kind(method, "interpreted_string_literal");
        let mut names = texts.iter().map(|text| text.trim_matches('"'));
        let Some(rest) =
            names.find_map(|name| name.strip_prefix(prefix).or(name.strip_prefix('_')))
        else {
            return;
        };
        let parameters = method.child_by_field_name("parameters");
        let mode = mode_in(parameters.map_or("", |parameters| self.text(parameters)));
        self.outline.registrations.push(Registration {
            subject: format!("{mode}{prefix}{rest}"),
            roots: [self.own(receiver)].into(),
        });
    }

    fn texts_of_kind(&self, node: Node<'_>, kind: &str) -> Vec<&'a str> {
        let mut texts = Vec::new();
        walk(node, |inner| {
            if kind_of(inner) == kind {
                texts.push(self.text(inner));
            }
            true
        });
        texts
    }
}

/// What a subject starts with, going by the names around its registration.
fn mode_in(names: &str) -> &'static str {
    if names.contains("EphemeralResources") || names.contains("ephemeral.") {
        return "ephemeral.";
    }
    // A list of resources may have one that is itself called a data source.
    if names.to_lowercase().contains("datasource") && !names.contains("Resources") {
        return "data.";
    }
    ""
}
