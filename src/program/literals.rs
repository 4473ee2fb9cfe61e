//! The constants that a program gives its resources, which other programs' trials can borrow.

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Body, Structure};
use serde_json::Value;

use super::files::Program;

impl Program {
    /// Lists the constant arguments of the program's resources. Each is keyed by its resource type and its path, as in
    /// `aws_s3_bucket.versioning.enabled`.
    pub fn literals(&self) -> Vec<(String, Value)> {
        let mut literals = Vec::new();
        for (_, body) in self.bodies() {
            for block in body.get_blocks("resource") {
                if let Some(type_name) = block.labels.first() {
                    gather(&block.body, type_name, &mut literals);
                }
            }
        }
        literals
    }
}

/// Adds the constants of a body and of its nested blocks. `above` is the dotted name of the body itself.
fn gather(body: &Body, above: &str, literals: &mut Vec<(String, Value)>) {
    for structure in body {
        match structure {
            Structure::Attribute(attribute) => {
                if let Some(value) = constant(&attribute.value) {
                    literals.push((format!("{above}.{}", attribute.key.as_str()), value));
                }
            }
            Structure::Block(block) => {
                let name = format!("{above}.{}", block.ident.as_str());
                gather(&block.body, &name, literals);
            }
        }
    }
}

/// The value of a text, a whole number, or a list of those. Returns `None` for any other expression, and for a list
/// that holds one.
fn constant(expression: &Expression) -> Option<Value> {
    match expression {
        Expression::String(text) => Some(text.as_str().into()),
        Expression::Number(number) => number.as_i64().map(Into::into),
        Expression::Array(items) => items.iter().map(constant).collect(),
        _ => None,
    }
}
