//! Parses a file with tree-sitter, and turns its declarations, functions and types into `syntax`.

mod expressions;
mod statements;

use std::rc::Rc;
use std::sync::LazyLock;

use itertools::Itertools;
use tree_sitter::{Language, Node, Parser, Tree};

use super::syntax::{
    Declaration, Expression, ExpressionKind, File, Function, Import, Name, Parameter, Type,
};

/// Syntax that is nested deeper than this is unsupported.
const DEEPEST: usize = 400;

static GO: LazyLock<Language> = LazyLock::new(|| tree_sitter_go::LANGUAGE.into());
/// The name of each kind of node, by its id. The grammar itself measures and validates a name each time it is asked.
static KINDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let ids = 0..GO.node_kind_count() as u16;
    ids.map(|id| GO.node_kind_for_id(id).unwrap_or("ERROR"))
        .collect()
});

pub fn tree(source: &str) -> Tree {
    let mut parser = Parser::new();
    parser
        .set_language(&GO)
        .expect("the grammar suits this version of tree-sitter");
    parser
        .parse(source, None)
        .expect("parsing is never cancelled")
}

pub fn file(source: &str) -> File {
    let tree = tree(source);
    let mut file = File::default();
    for node in children(tree.root_node()) {
        if node.has_error() {
            file.invalid_line.get_or_insert(first_invalid_line(node));
            continue;
        }
        let mut lowering = Lowering {
            source,
            depth: 0,
            assigned: Vec::new(),
            mentioned: Vec::new(),
        };
        lowering.add_declaration(node, &mut file);
    }
    file
}

fn first_invalid_line(mut node: Node<'_>) -> u32 {
    while !node.is_error()
        && let Some(child) = node.children(&mut node.walk()).find(Node::has_error)
    {
        node = child;
    }
    line_of(node)
}

pub fn line_of(node: Node<'_>) -> u32 {
    node.start_position().row as u32 + 1
}

/// The grammar's name for a node, such as `call_expression`.
pub fn kind_of(node: Node<'_>) -> &'static str {
    KINDS.get(usize::from(node.kind_id())).unwrap_or(&"ERROR")
}

/// A node's named children, without its comments.
pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk())
        .filter(|child| kind_of(*child) != "comment")
        .collect()
}

/// The named nodes in a field that can have several, such as the names in `a, b string`.
pub fn fields<'t>(node: Node<'t>, field: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(field, &mut node.walk())
        .filter(Node::is_named)
        .collect()
}

/// The specifications of a declaration, whether or not they are grouped in brackets.
pub fn specifications(declaration: Node<'_>) -> Vec<Node<'_>> {
    let mut found = Vec::new();
    for child in children(declaration) {
        if kind_of(child).ends_with("_list") {
            found.extend(children(child));
        } else {
            found.push(child);
        }
    }
    found
}

/// Reads one line of an import declaration.
pub fn import_of(specification: Node<'_>, source: &str) -> Import {
    let text_in = |field| Some(&source[specification.child_by_field_name(field)?.byte_range()]);
    let path = text_in("path").unwrap_or_default().trim_matches(['"', '`']);
    Import {
        name: text_in("name").unwrap_or(default_name(path)).into(),
        path: path.into(),
    }
}

/// Visits a node and everything in it, in the order of the source. `visit` says whether to go into a node.
pub fn walk<'t>(top: Node<'t>, mut visit: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = top.walk();
    loop {
        if visit(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

/// The key and the value of an element of a composite literal. `None` if the element has no key.
pub fn key_and_value(element: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    if kind_of(element) != "keyed_element" {
        return None;
    }
    children(element).into_iter().collect_tuple()
}

/// The name by which a package is known if its import gives none: the last part of its path that is not a version.
fn default_name(path: &str) -> &str {
    let is_version = |part: &&str| {
        part.strip_prefix('v')
            .is_some_and(|digits| digits.parse::<u32>().is_ok())
    };
    let last = path.rsplit('/').find(|part| !is_version(part));
    last.unwrap_or(path).trim_start_matches("go-")
}

/// Turns the nodes of one declaration into `syntax`.
struct Lowering<'s> {
    source: &'s str,
    depth: usize,
    /// What the function that is being read assigns to, and what it mentions.
    assigned: Vec<Name>,
    mentioned: Vec<Name>,
}

impl<'s> Lowering<'s> {
    fn text(&self, node: Node<'_>) -> &'s str {
        &self.source[node.byte_range()]
    }

    /// The text of one of a node's fields. It is empty if the node lacks that field.
    fn name_in(&self, node: Node<'_>, field: &str) -> Name {
        let child = node.child_by_field_name(field);
        child.map_or("", |child| self.text(child)).into()
    }

    fn add_declaration(&mut self, node: Node<'_>, file: &mut File) {
        match kind_of(node) {
            "package_clause" => {
                file.package = children(node).iter().map(|name| self.text(*name)).join("");
            }
            "import_declaration" => {
                for import in specifications(node) {
                    file.imports.push(import_of(import, self.source));
                }
            }
            "function_declaration" | "method_declaration" => {
                let function = self.function(node);
                let name = function.name.clone();
                file.declarations
                    .push((name, Declaration::Function(function.into())));
            }
            "const_declaration" | "var_declaration" => self.add_values(node, file),
            "type_declaration" => {
                for specification in specifications(node) {
                    let kind = self.type_in(specification, "type");
                    let name = self.name_in(specification, "name");
                    file.declarations
                        .push((name, Declaration::Type(kind.into())));
                }
            }
            _ => {}
        }
    }

    /// Adds the constants or variables of a declaration. A constant with no value repeats the expression above it.
    fn add_values(&mut self, declaration: Node<'_>, file: &mut File) {
        let mut values: Vec<Rc<Expression>> = Vec::new();
        for (iota, specification) in (0..).zip(specifications(declaration)) {
            let own = self.values_of(specification);
            if !own.is_empty() {
                values = own.into_iter().map(Rc::new).collect();
            }
            let names = self.names_of(specification);
            // Names that share the results of one call are left undeclared, and so are unknown.
            if names.len() == values.len() {
                for (name, value) in names.into_iter().zip(values.iter().cloned()) {
                    file.declarations
                        .push((name, Declaration::Value { value, iota }));
                }
            }
        }
    }

    fn names_of(&self, specification: Node<'_>) -> Vec<Name> {
        let names = fields(specification, "name");
        names.iter().map(|name| self.text(*name).into()).collect()
    }

    /// The values in one line of a `const` or `var` declaration, each converted to the line's type if it has one.
    fn values_of(&mut self, specification: Node<'_>) -> Vec<Expression> {
        let line = line_of(specification);
        let values = self.expressions_in(specification, "value");
        if specification.child_by_field_name("type").is_none() {
            return values;
        }
        let kind = self.type_in(specification, "type");
        if values.is_empty() {
            let zero = |_| Expression {
                line,
                kind: ExpressionKind::Zero(kind.clone()),
            };
            return self.names_of(specification).iter().map(zero).collect();
        }
        values
            .into_iter()
            .map(|value| Expression {
                line,
                kind: expressions::conversion(kind.clone(), value),
            })
            .collect()
    }

    /// Reads a function, a method or a function literal.
    fn function(&mut self, node: Node<'_>) -> Function {
        let first_assigned = self.assigned.len();
        let first_mentioned = self.mentioned.len();
        let mut parameters = self.parameters_in(node, "receiver");
        let mut name = self.name_in(node, "name");
        if let Some(receiver) = parameters.first().and_then(|first| type_name(&first.kind)) {
            name = format!("{receiver}.{name}").into();
        }
        parameters.extend(self.parameters_in(node, "parameters"));
        let declared = node.child_by_field_name("parameters").map(children);
        let is_variadic = declared
            .unwrap_or_default()
            .last()
            .is_some_and(|last| kind_of(*last) == "variadic_parameter_declaration");
        let results = self.parameters_in(node, "result");
        let body = self.block_in(node, "body");
        let own = |names: &[Name]| names.iter().unique().cloned().collect();
        Function {
            name,
            line: line_of(node),
            parameters,
            results,
            is_variadic,
            body,
            assigned: own(&self.assigned[first_assigned..]),
            mentioned: own(&self.mentioned[first_mentioned..]),
        }
    }

    /// Reads a field that holds a list of parameters, or the type of a function's only result.
    fn parameters_in(&mut self, node: Node<'_>, field: &str) -> Vec<Parameter> {
        match node.child_by_field_name(field) {
            None => Vec::new(),
            Some(list) if kind_of(list) == "parameter_list" => self.parameters(list),
            Some(kind) => vec![Parameter {
                name: "_".into(),
                kind: self.type_of(kind),
            }],
        }
    }

    /// Reads a list of a function's parameters, or of a struct's fields.
    fn parameters(&mut self, list: Node<'_>) -> Vec<Parameter> {
        let mut parameters = Vec::new();
        let declarations = children(list);
        let has_names = declarations
            .iter()
            .any(|declaration| declaration.child_by_field_name("name").is_some());
        for declaration in declarations {
            let kind = self.type_in(declaration, "type");
            let mut names = self.names_of(declaration);
            match &kind {
                // In a long list such as `a, b, c string`, tree-sitter may take the first names for types.
                Type::Named {
                    package: None,
                    name,
                } if names.is_empty() && has_names => names.push(name.clone()),
                _ if names.is_empty() => names.push("_".into()),
                _ => {}
            }
            for name in names {
                let kind = kind.clone();
                parameters.push(Parameter { name, kind });
            }
        }
        parameters
    }

    fn type_in(&mut self, node: Node<'_>, field: &str) -> Type {
        let child = node.child_by_field_name(field);
        child.map_or(Type::Other, |child| self.type_of(child))
    }

    fn type_of(&mut self, node: Node<'_>) -> Type {
        if self.depth >= DEEPEST {
            return Type::Other;
        }
        self.depth += 1;
        let kind = match (kind_of(node), children(node).first().copied()) {
            ("type_identifier", _) => Type::Named {
                package: None,
                name: self.text(node).into(),
            },
            ("qualified_type", _) => {
                let package = self.name_in(node, "package");
                let name = self.name_in(node, "name");
                self.mentioned.push(format!("{package}.{name}").into());
                Type::Named {
                    package: Some(package),
                    name,
                }
            }
            ("pointer_type", Some(inner)) => Type::Pointer(self.type_of(inner).into()),
            ("parenthesized_type" | "generic_type", Some(inner)) => self.type_of(inner),
            ("slice_type" | "array_type" | "implicit_length_array_type", _) => {
                Type::List(self.type_in(node, "element").into())
            }
            ("map_type", _) => Type::Map(self.type_in(node, "value").into()),
            ("struct_type", Some(list)) => Type::Struct(self.parameters(list).into()),
            _ => Type::Other,
        };
        self.depth -= 1;
        kind
    }
}

/// The name of a type, or of the type that it points to.
fn type_name(kind: &Type) -> Option<&Name> {
    match kind {
        Type::Named { name, .. } => Some(name),
        Type::Pointer(inner) => type_name(inner),
        _ => None,
    }
}
