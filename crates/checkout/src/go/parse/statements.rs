//! Turns tree-sitter's statements into `syntax`.

use tree_sitter::Node;

use super::{DEEPEST, Lowering, children, kind_of, line_of, specifications};
use crate::go::syntax::{Expression, ExpressionKind, Name, Statement, StatementKind};

impl Lowering<'_> {
    /// Reads the statements of the block in one of a node's fields.
    pub(super) fn block_in(&mut self, node: Node<'_>, field: &str) -> Vec<Statement> {
        let block = node.child_by_field_name(field);
        block.map_or_else(Vec::new, |block| self.statements_under(block))
    }

    /// Reads the statements of a block, or of an arm of a `switch`.
    fn statements_under(&mut self, node: Node<'_>) -> Vec<Statement> {
        let mut statements = Vec::new();
        for list in children(node) {
            if kind_of(list) == "statement_list" {
                for statement in children(list) {
                    statements.extend(self.statement(statement));
                }
            }
        }
        statements
    }

    fn statement_in(&mut self, node: Node<'_>, field: &str) -> Vec<Statement> {
        let statement = node.child_by_field_name(field);
        statement.map_or_else(Vec::new, |statement| self.statement(statement))
    }

    /// Reads one statement of the source. A declaration may give several statements, and a `defer` gives none.
    fn statement(&mut self, node: Node<'_>) -> Vec<Statement> {
        self.depth += 1;
        let kinds = match kind_of(node) {
            _ if self.depth >= DEEPEST => vec![StatementKind::Unsupported("deep_nesting")],
            // What is deferred happens after the test has run.
            "defer_statement" | "empty_statement" => Vec::new(),
            "var_declaration" | "const_declaration" | "type_declaration" => specifications(node)
                .into_iter()
                .map(|specification| self.local_declaration(specification))
                .collect(),
            _ => vec![self.single_statement(node)],
        };
        self.depth -= 1;
        let line = line_of(node);
        kinds
            .into_iter()
            .map(|kind| Statement { line, kind })
            .collect()
    }

    fn local_declaration(&mut self, specification: Node<'_>) -> StatementKind {
        if kind_of(specification).starts_with("type_") {
            let kind = self.type_in(specification, "type");
            return StatementKind::DeclareType(self.name_in(specification, "name"), kind.into());
        }
        StatementKind::Declare(self.names_of(specification), self.values_of(specification))
    }

    fn single_statement(&mut self, node: Node<'_>) -> StatementKind {
        match (kind_of(node), children(node).first().copied()) {
            ("expression_statement", Some(inner)) => {
                StatementKind::Expression(self.expression(inner))
            }
            ("short_var_declaration", _) => {
                StatementKind::Declare(self.names_in_list(node), self.expressions_in(node, "right"))
            }
            ("assignment_statement", _) => self.assignment(node),
            ("inc_statement", Some(target)) => self.step_by_one(target, "+"),
            ("dec_statement", Some(target)) => self.step_by_one(target, "-"),
            ("return_statement", None) => StatementKind::Return(Vec::new()),
            ("return_statement", Some(list)) => StatementKind::Return(self.expressions(list)),
            ("block", _) => StatementKind::Block(self.statements_under(node)),
            ("if_statement", _) => self.if_statement(node),
            ("for_statement", Some(head)) => self.for_statement(node, head),
            ("expression_switch_statement", _) => self.switch(node),
            ("break_statement", None) => StatementKind::Break,
            ("continue_statement", None) => StatementKind::Continue,
            (other, _) => StatementKind::Unsupported(other),
        }
    }

    /// The names on the left of `:=`.
    fn names_in_list(&self, node: Node<'_>) -> Vec<Name> {
        let names = node.child_by_field_name("left").map(children);
        let names = names.unwrap_or_default().into_iter();
        names.map(|name| self.text(name).into()).collect()
    }

    fn assignment(&mut self, node: Node<'_>) -> StatementKind {
        let targets = self.expressions_in(node, "left");
        self.assigned
            .extend(targets.iter().filter_map(Expression::variable).cloned());
        let mut values = self.expressions_in(node, "right");
        let operator = node.child_by_field_name("operator").map_or("=", kind_of);
        if operator != "="
            && let Some(old) = self.expressions_in(node, "left").pop()
            && let Some(operand) = values.pop()
        {
            let operator = operator.trim_end_matches('=');
            values.push(Expression {
                line: line_of(node),
                kind: ExpressionKind::Binary(operator, old.into(), operand.into()),
            });
        }
        StatementKind::Assign(targets, values)
    }

    /// Writes `a++` or `a--` as an assignment.
    fn step_by_one(&mut self, target: Node<'_>, operator: &'static str) -> StatementKind {
        let line = line_of(target);
        let one = Expression {
            line,
            kind: ExpressionKind::Integer(1),
        };
        let kind = ExpressionKind::Binary(operator, self.expression(target).into(), one.into());
        let target = self.expression(target);
        self.assigned.extend(target.variable().cloned());
        StatementKind::Assign(vec![target], vec![Expression { line, kind }])
    }

    /// Puts a statement in a block after its initializer, so that what the initializer declares ends with it.
    fn after_initializer(&mut self, head: Node<'_>, kind: StatementKind) -> StatementKind {
        let mut statements = self.statement_in(head, "initializer");
        statements.push(Statement {
            line: line_of(head),
            kind,
        });
        StatementKind::Block(statements)
    }

    fn if_statement(&mut self, node: Node<'_>) -> StatementKind {
        let otherwise = match node.child_by_field_name("alternative") {
            Some(block) if kind_of(block) == "block" => self.statements_under(block),
            _ => self.statement_in(node, "alternative"),
        };
        let statement = StatementKind::If {
            condition: self.expression_in(node, "condition"),
            then: self.block_in(node, "consequence"),
            otherwise,
        };
        self.after_initializer(node, statement)
    }

    /// Reads a loop. `head` is its first child, which is its body if it has no condition.
    fn for_statement(&mut self, node: Node<'_>, head: Node<'_>) -> StatementKind {
        let body = self.block_in(node, "body");
        let condition = match kind_of(head) {
            "range_clause" => {
                return StatementKind::Range {
                    names: self.names_in_list(head),
                    over: self.expression_in(head, "right"),
                    body,
                };
            }
            "for_clause" => head.child_by_field_name("condition"),
            "block" => None,
            _ => Some(head),
        };
        let statement = StatementKind::While {
            condition: condition.map(|condition| self.expression(condition)),
            after: self.statement_in(head, "update"),
            body,
        };
        self.after_initializer(head, statement)
    }

    fn switch(&mut self, node: Node<'_>) -> StatementKind {
        let mut arms = Vec::new();
        for arm in children(node) {
            if kind_of(arm).ends_with("_case") {
                arms.push((
                    self.expressions_in(arm, "value"),
                    self.statements_under(arm),
                ));
            }
        }
        let subject = node.child_by_field_name("value");
        let subject = subject.map(|subject| self.expression(subject));
        self.after_initializer(node, StatementKind::Switch { subject, arms })
    }
}
