//! The constants that a program gives its resources, which other programs' trials can borrow.

use hcl_edit::expr::Expression;
use hcl_edit::structure::{Body, Structure};
use serde_json::Value;

use super::files::Program;

impl Program {
    /// Each constant under its type and the names on the way to it, as in `aws_s3_bucket.versioning.enabled`.
    pub fn literals(&self) -> Vec<(String, Value)> {
        let mut all = Vec::new();
        for (_, body) in self.bodies() {
            for block in body.get_blocks("resource") {
                block
                    .labels
                    .iter()
                    .take(1)
                    .for_each(|type_name| gather(&block.body, type_name, &mut all));
            }
        }
        all
    }
}

fn gather(body: &Body, above: &str, all: &mut Vec<(String, Value)>) {
    for structure in body {
        match structure {
            Structure::Attribute(it) => all.extend(
                constant(&it.value).map(|value| (format!("{above}.{}", it.key.as_str()), value)),
            ),
            Structure::Block(block) => gather(
                &block.body,
                &format!("{above}.{}", block.ident.as_str()),
                all,
            ),
        }
    }
}

fn constant(expression: &Expression) -> Option<Value> {
    match expression {
        Expression::String(text) => Some(text.as_str().into()),
        Expression::Number(number) => number.as_i64().map(Into::into),
        Expression::Array(items) => items.iter().map(constant).collect(),
        _ => None,
    }
}
