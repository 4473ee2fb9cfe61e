//! Turns tree-sitter's expressions into `syntax`.

use tree_sitter::Node;

use super::{DEEPEST, Lowering, children, kind_of, line_of};
use crate::go::literals;
use crate::go::syntax::{Element, Expression, ExpressionKind, Name, Type};

/// The expression `Type(value)`.
pub(super) fn conversion(kind: Type, value: Expression) -> ExpressionKind {
    let function = Expression {
        line: value.line,
        kind: ExpressionKind::Type(kind),
    };
    ExpressionKind::Call {
        function: function.into(),
        arguments: vec![value],
        spreads: false,
    }
}

impl Lowering<'_> {
    pub(super) fn expressions(&mut self, list: Node<'_>) -> Vec<Expression> {
        let nodes = children(list).into_iter();
        nodes.map(|node| self.expression(node)).collect()
    }

    pub(super) fn expressions_in(&mut self, node: Node<'_>, field: &str) -> Vec<Expression> {
        let list = node.child_by_field_name(field);
        list.map_or_else(Vec::new, |list| self.expressions(list))
    }

    pub(super) fn expression_in(&mut self, node: Node<'_>, field: &str) -> Expression {
        match node.child_by_field_name(field) {
            Some(child) => self.expression(child),
            None => Expression {
                line: line_of(node),
                kind: ExpressionKind::Unsupported(kind_of(node)),
            },
        }
    }

    pub(super) fn expression(&mut self, node: Node<'_>) -> Expression {
        self.depth += 1;
        let kind = if self.depth < DEEPEST {
            self.expression_kind(node)
        } else {
            None
        };
        self.depth -= 1;
        Expression {
            line: line_of(node),
            kind: kind.unwrap_or(ExpressionKind::Unsupported(kind_of(node))),
        }
    }

    fn operand(&mut self, node: Node<'_>, field: &str) -> Option<Box<Expression>> {
        Some(self.expression(node.child_by_field_name(field)?).into())
    }

    /// Returns `None` for an expression that is unsupported.
    fn expression_kind(&mut self, node: Node<'_>) -> Option<ExpressionKind> {
        let text = self.text(node);
        let operator = || node.child_by_field_name("operator").map(kind_of);
        Some(match kind_of(node) {
            "raw_string_literal" | "interpreted_string_literal" => {
                ExpressionKind::Text(literals::string(text)?.into())
            }
            "rune_literal" => ExpressionKind::Integer(literals::rune(text)?),
            "int_literal" => ExpressionKind::Integer(literals::integer(text)?),
            "float_literal" => ExpressionKind::Float(text.replace('_', "").parse().ok()?),
            "identifier" | "true" | "false" | "nil" | "iota" => {
                let name = Name::from(text);
                self.mentioned.push(name.clone());
                ExpressionKind::Name(name)
            }
            "parenthesized_expression" | "literal_element" | "variadic_argument" => {
                self.expression(*children(node).first()?).kind
            }
            "selector_expression" => {
                ExpressionKind::Select(self.operand(node, "operand")?, self.name_in(node, "field"))
            }
            "index_expression" => {
                ExpressionKind::Index(self.operand(node, "operand")?, self.operand(node, "index")?)
            }
            "slice_expression" => ExpressionKind::Slice {
                operand: self.operand(node, "operand")?,
                start: self.operand(node, "start"),
                end: self.operand(node, "end"),
            },
            "call_expression" => self.call(node)?,
            "unary_expression" => {
                ExpressionKind::Unary(operator()?, self.operand(node, "operand")?)
            }
            "binary_expression" => ExpressionKind::Binary(
                operator()?,
                self.operand(node, "left")?,
                self.operand(node, "right")?,
            ),
            "composite_literal" => ExpressionKind::Literal(
                Some(self.type_in(node, "type")),
                self.elements(node.child_by_field_name("body")?)?,
            ),
            "literal_value" => ExpressionKind::Literal(None, self.elements(node)?),
            "func_literal" => ExpressionKind::Function(self.function(node).into()),
            "type_assertion_expression" => {
                ExpressionKind::Assertion(self.operand(node, "operand")?)
            }
            "type_conversion_expression" => conversion(
                self.type_in(node, "type"),
                self.expression_in(node, "operand"),
            ),
            other if other.ends_with("_type") || other == "type_identifier" => {
                ExpressionKind::Type(self.type_of(node))
            }
            _ => return None,
        })
    }

    fn call(&mut self, node: Node<'_>) -> Option<ExpressionKind> {
        let list = node.child_by_field_name("arguments")?;
        let spreads = children(list)
            .last()
            .is_some_and(|last| kind_of(*last) == "variadic_argument");
        Some(ExpressionKind::Call {
            function: self.operand(node, "function")?,
            arguments: self.expressions(list),
            spreads,
        })
    }

    /// Reads what stands between the braces of a composite literal.
    fn elements(&mut self, braces: Node<'_>) -> Option<Vec<Element>> {
        let mut elements = Vec::new();
        for node in children(braces) {
            elements.push(if kind_of(node) == "keyed_element" {
                Element {
                    key: Some(*self.operand(node, "key")?),
                    value: *self.operand(node, "value")?,
                }
            } else {
                Element {
                    key: None,
                    value: self.expression(node),
                }
            });
        }
        Some(elements)
    }
}
