//! Finds the expressions by which a program tests its values, so that a made-up value can still pass them.

use hcl_edit::expr::{BinaryOperator, Expression};
use hcl_edit::structure::Attribute;
use hcl_edit::visit::{Visit, visit_attr, visit_expr};

use super::files::Program;

const COMPARING_FUNCTIONS: [&str; 7] = [
    "contains",
    "endswith",
    "lookup",
    "regex",
    "regexall",
    "startswith",
    "strcontains",
];

impl Program {
    /// The text of each validation of a variable, and of each expression by which the program compares or looks up a
    /// value.
    pub(super) fn conditions(&self) -> String {
        let mut conditions = Conditions::default();
        for (_, body) in self.bodies() {
            conditions.visit_body(&body);
        }
        conditions.0
    }
}

/// Gathers the text of each condition, one to a line.
#[derive(Default)]
struct Conditions(String);

impl Visit for Conditions {
    fn visit_attr(&mut self, attribute: &Attribute) {
        if attribute.has_key("condition") {
            self.0 += &format!("{}\n", attribute.value);
        } else {
            visit_attr(self, attribute);
        }
    }

    fn visit_expr(&mut self, expression: &Expression) {
        let is_condition = match expression {
            Expression::BinaryOp(operation) => {
                matches!(
                    *operation.operator,
                    BinaryOperator::Eq | BinaryOperator::NotEq
                )
            }
            Expression::FuncCall(call) => COMPARING_FUNCTIONS.contains(&call.name.name.as_str()),
            _ => false,
        };
        if is_condition {
            self.0 += &format!("{expression}\n");
        } else {
            visit_expr(self, expression);
        }
    }
}
