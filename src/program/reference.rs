//! A reference to a variable, a local value, a module's output or a block's element, and the members that it goes on to.

use hcl_edit::expr::{Expression, ObjectKey, Traversal, TraversalOperator};

/// A value that refers to a part of itself could lead to ever longer paths. No real one is this deep.
const LONGEST_PATH: usize = 16;

/// The name of a member, or `None` for any member or item.
type Step = Option<String>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Reference {
    /// `var.NAME`, `local.NAME`, `output.NAME`, or `each.value` and the like.
    pub name: String,
    /// The name stands for any element of the collection that defines it.
    pub is_element: bool,
    path: Vec<Step>,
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

    pub fn of(traversal: &Traversal) -> Option<Self> {
        let mut steps = traversal
            .operators
            .iter()
            .map(|operator| match operator.value() {
                TraversalOperator::GetAttr(name) => Some(name.as_str().to_owned()),
                TraversalOperator::Index(key) => key.as_str().map(str::to_owned),
                _ => None,
            });
        let root = traversal.expr.as_variable()?.as_str();
        let first = steps.next()??;
        match root {
            "var" | "local" => Some(Self {
                path: steps.collect(),
                ..Self::to(format!("{root}.{first}"))
            }),
            "module" => {
                // The key of a module's instance may come between the module and its output.
                let has_key = !matches!(
                    traversal.operators.get(1)?.value(),
                    TraversalOperator::GetAttr(_)
                );
                let output = steps.nth(usize::from(has_key))??;
                Some(Self {
                    path: steps.collect(),
                    ..Self::to(format!("output.{output}"))
                })
            }
            "data" | "ephemeral" => None,
            _ if first == "value" => {
                let path = [None].into_iter().chain(steps).collect();
                Some(Self {
                    name: format!("{root}.value"),
                    is_element: true,
                    path,
                })
            }
            _ => None,
        }
    }

    /// The reference that an expression is, with further steps after its own.
    pub fn continued(expression: &Expression, rest: &[Step]) -> Option<Self> {
        let mut reference = Self::of(expression.as_traversal()?)?;
        reference.path.extend_from_slice(rest);
        (reference.path.len() <= LONGEST_PATH).then_some(reference)
    }

    /// The value's own name, and those of the members on the way.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        let own = self.name.split_once('.').map_or("", |(_, own)| own);
        [own]
            .into_iter()
            .chain(self.path.iter().flatten().map(String::as_str))
    }

    /// The parts of a definition that the path leads to, each with the steps that could not be taken in it.
    pub fn parts_of<'e>(&self, definition: &'e Expression) -> Vec<(&'e Expression, &[Step])> {
        descend(definition, &self.path)
    }
}

fn descend<'e, 'p>(
    expression: &'e Expression,
    path: &'p [Step],
) -> Vec<(&'e Expression, &'p [Step])> {
    match (expression, path) {
        (Expression::Object(object), [step, rest @ ..]) => {
            let may_be_it = |key: &ObjectKey| {
                step.is_none() || key_name(key).is_none_or(|name| Some(name) == *step)
            };
            let members = object.iter().filter(|(key, _)| may_be_it(key));
            members
                .flat_map(|(_, member)| descend(member.expr(), rest))
                .collect()
        }
        (Expression::Array(items), [_, rest @ ..]) => {
            items.iter().flat_map(|item| descend(item, rest)).collect()
        }
        _ => vec![(expression, path)],
    }
}

pub(super) fn key_name(key: &ObjectKey) -> Option<String> {
    match key {
        ObjectKey::Ident(name) => Some(name.to_string().trim().to_owned()),
        ObjectKey::Expression(key) => key.as_str().map(str::to_owned),
    }
}
