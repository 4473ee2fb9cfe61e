//! A reference to a variable, a local value, a module's output or a block's element, and the members that it goes on
//! to.
//!
//! In `var.db.password`, the reference's *name* is `var.db` and its *path* is `password`. A *definition* is an
//! expression that gives the name its value, such as a variable's default. An *element* is the current item of a
//! `for_each`, as in `each.value`. A *traversal* is HCL's term for a name followed by members or indexes.

use hcl_edit::expr::{Expression, ObjectKey, Traversal, TraversalOperator};

/// The limit on a path's length. Without it, a value that refers to a part of itself could lead to ever longer paths.
const LONGEST_PATH: usize = 16;

/// The name of a member, or `None` for any member or item.
type Member = Option<String>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Reference {
    /// `var.NAME`, `local.NAME`, `output.NAME`, or `each.value` and the like.
    pub name: String,
    /// Whether the name stands for any element of the collection that defines it.
    pub is_element: bool,
    path: Vec<Member>,
}

impl Reference {
    /// A reference to the whole of a value.
    pub fn to(name: String) -> Self {
        Self {
            name,
            is_element: false,
            path: Vec::new(),
        }
    }

    /// Reads a traversal such as `var.db.password` as a reference. `module.app.id` gets the name `output.id`, whatever
    /// the module. Returns `None` for a resource or a data source, for a module with no output after it, and where a
    /// name is computed.
    pub fn of(traversal: &Traversal) -> Option<Self> {
        let root = traversal.expr.as_variable()?.as_str();
        let operators = traversal.operators.iter();
        let members: Vec<_> = operators.map(|operator| member_of(operator)).collect();
        let (first, rest) = members.split_first()?;
        let first = first.as_deref()?;
        match root {
            "var" | "local" => Some(Self {
                name: format!("{root}.{first}"),
                is_element: false,
                path: rest.to_vec(),
            }),
            "module" => {
                // The key of a module's instance may come between the module and its output.
                let after_key = match traversal.operators.get(1)?.value() {
                    TraversalOperator::GetAttr(_) => rest,
                    _ => &rest[1..],
                };
                let (output, path) = after_key.split_first()?;
                Some(Self {
                    name: format!("output.{}", output.as_deref()?),
                    is_element: false,
                    path: path.to_vec(),
                })
            }
            "data" | "ephemeral" => None,
            // This is `each.value`, or the `NAME.value` of a dynamic block.
            _ if first == "value" => Some(Self {
                name: format!("{root}.value"),
                is_element: true,
                // The element is any member of its collection.
                path: [&[None], rest].concat(),
            }),
            _ => None,
        }
    }

    /// Reads an expression as a reference, and adds `rest` to its path. Returns `None` if the expression is no
    /// reference, or if the path would be longer than `LONGEST_PATH`.
    pub fn continued(expression: &Expression, rest: &[Member]) -> Option<Self> {
        let mut reference = Self::of(expression.as_traversal()?)?;
        reference.path.extend_from_slice(rest);
        (reference.path.len() <= LONGEST_PATH).then_some(reference)
    }

    /// The names in the reference, such as `db` and `password` for `var.db.password`.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let own = self.name.split_once('.').map_or("", |(_, own)| own);
        [own]
            .into_iter()
            .chain(self.path.iter().flatten().map(String::as_str))
    }

    /// The parts of a definition that the path leads to, each with the rest of the path that could not be followed in
    /// it.
    pub fn parts_of<'e>(&self, definition: &'e Expression) -> Vec<(&'e Expression, &[Member])> {
        descend(definition, &self.path)
    }
}

/// The member that `.name` or `["name"]` selects, or `None` for any other index or a splat.
fn member_of(operator: &TraversalOperator) -> Member {
    match operator {
        TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
        TraversalOperator::Index(key) => key.as_str().map(str::to_owned),
        _ => None,
    }
}

/// Follows a path into the objects and lists that an expression writes out, as far as it can. Returns each expression
/// that is reached, with the rest of the path that could not be followed.
fn descend<'e, 'p>(
    expression: &'e Expression,
    path: &'p [Member],
) -> Vec<(&'e Expression, &'p [Member])> {
    match (expression, path) {
        (Expression::Object(object), [wanted, rest @ ..]) => {
            let mut parts = Vec::new();
            for (key, member) in object {
                // A computed key may have any name.
                let name = key_name(key);
                if wanted.is_none() || name.is_none() || name == *wanted {
                    parts.extend(descend(member.expr(), rest));
                }
            }
            parts
        }
        (Expression::Array(items), [_, rest @ ..]) => {
            items.iter().flat_map(|item| descend(item, rest)).collect()
        }
        _ => vec![(expression, path)],
    }
}

/// The name of an object's key, unless it is computed.
pub(super) fn key_name(key: &ObjectKey) -> Option<String> {
    match key {
        ObjectKey::Ident(name) => Some(name.to_string().trim().to_owned()),
        ObjectKey::Expression(key) => key.as_str().map(str::to_owned),
    }
}
