//! What programs give their resources, which other programs' trials can borrow.
//!
//! A *key* is a resource type followed by the path of an argument or a block, as in `aws_s3_bucket.versioning.enabled`.
//! A *constant* is a value with no reference and no function call in it.

use std::collections::{BTreeSet, HashMap};

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::{Block, Body, Structure};
use serde_json::{Map, Value};

use super::files::Program;
use super::hcl::parse_hcl;

/// The most distinct constants that are kept for one key.
const MOST_KEPT: usize = 16;

#[derive(Default)]
pub struct Literals {
    arguments: HashMap<String, Vec<Value>>,
    /// The nested blocks that hold only constants. The name of a block within one holds a list of such blocks.
    blocks: HashMap<String, Vec<Value>>,
    /// The key of every argument that is set, to a constant or not.
    keys: BTreeSet<String>,
}

impl Literals {
    pub fn add_program(&mut self, program: &Program) {
        for (_, body) in program.bodies() {
            self.add_resources(&body);
        }
    }

    /// Adds the resources of a text in HCL. A text that cannot be parsed adds nothing.
    pub fn add_text(&mut self, text: &str) {
        if let Ok(body) = parse_hcl(Program::INLINE, text) {
            self.add_resources(&body);
        }
    }

    /// The constants that an argument has been given.
    pub fn values(&self, key: &str) -> &[Value] {
        self.arguments.get(key).map_or(&[], Vec::as_slice)
    }

    pub fn blocks(&self, key: &str) -> &[Value] {
        self.blocks.get(key).map_or(&[], Vec::as_slice)
    }

    /// The paths of the arguments that are set in any resource of a type.
    pub fn paths_of(&self, type_name: &str) -> BTreeSet<String> {
        let start = format!("{type_name}.");
        let from_start = self.keys.range(start.clone()..);
        from_start
            .map_while(|key| key.strip_prefix(&start))
            .map(str::to_owned)
            .collect()
    }

    fn add_resources(&mut self, file: &Body) {
        for block in file.get_blocks("resource") {
            if let Some(type_name) = block.labels.first() {
                self.add_body(&block.body, type_name);
            }
        }
    }

    /// Adds the arguments and nested blocks of the body whose own key is `above`. Returns the body as a value, if it
    /// holds only constants.
    fn add_body(&mut self, body: &Body, above: &str) -> Option<Value> {
        let mut members = Map::new();
        let mut is_constant = true;
        for structure in body {
            let was_constant = match structure {
                Structure::Attribute(attribute) => {
                    let name = attribute.key.as_str();
                    let value = self.add_argument(format!("{above}.{name}"), &attribute.value);
                    members.extend(value.clone().map(|value| (name.to_owned(), value)));
                    value.is_some()
                }
                Structure::Block(block) => match self.add_block(block, above) {
                    Some(value) => {
                        let blocks = members
                            .entry(block.ident.as_str())
                            .or_insert(Value::Array(Vec::new()));
                        blocks
                            .as_array_mut()
                            .map(|blocks| blocks.push(value))
                            .is_some()
                    }
                    None => false,
                },
            };
            is_constant &= was_constant;
        }
        is_constant.then(|| members.into())
    }

    fn add_argument(&mut self, key: String, expression: &Expression) -> Option<Value> {
        self.keys.insert(key.clone());
        let value = constant(expression)?;
        keep(self.arguments.entry(key).or_default(), &value);
        Some(value)
    }

    /// Adds a nested block, and returns it if it holds only constants. A `dynamic` block never counts as constant.
    fn add_block(&mut self, block: &Block, above: &str) -> Option<Value> {
        if block.has_ident("dynamic") {
            let key = format!("{above}.{}", block.labels.first()?.as_str());
            for content in block.body.get_blocks("content") {
                self.add_body(&content.body, &key);
            }
            return None;
        }
        let key = format!("{above}.{}", block.ident.as_str());
        let value = self.add_body(&block.body, &key)?;
        keep(self.blocks.entry(key).or_default(), &value);
        Some(value)
    }
}

fn keep(kept: &mut Vec<Value>, value: &Value) {
    if kept.len() < MOST_KEPT && !kept.contains(value) {
        kept.push(value.clone());
    }
}

/// The value of a text, a whole number, a boolean, or a list or a map of those. Returns `None` for any other expression,
/// and for a collection that holds one.
fn constant(expression: &Expression) -> Option<Value> {
    match expression {
        Expression::String(text) => Some(text.as_str().into()),
        Expression::Number(number) => number.as_i64().map(Into::into),
        Expression::Bool(flag) => Some((*flag.value()).into()),
        Expression::Array(items) => items.iter().map(constant).collect(),
        Expression::Object(members) => members
            .iter()
            .map(|(key, member)| Some((constant_key(key)?, constant(member.expr())?)))
            .collect(),
        _ => None,
    }
}

fn constant_key(key: &ObjectKey) -> Option<&str> {
    match key {
        ObjectKey::Ident(name) => Some(name.as_str()),
        ObjectKey::Expression(expression) => expression.as_str(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn literals() -> Literals {
        let mut literals = Literals::default();
        literals.add_text(
            "resource \"t\" \"a\" {\n  size = 3\n  rule {\n    on = true\n    filter { tags = { a = \"b\" } }\n  }\n  \
             rule { on = var.on }\n  dynamic \"grant\" {\n    for_each = []\n    content { to = grant.value }\n  }\n}\n",
        );
        literals
    }

    #[test]
    fn only_a_block_that_is_all_constants_can_be_borrowed() {
        let block = json!({"on": true, "filter": [{"tags": {"a": "b"}}]});
        assert_eq!(literals().blocks("t.rule"), [block]);
    }

    #[test]
    fn an_argument_counts_as_set_whatever_its_value_and_in_a_dynamic_block_too() {
        let paths = Vec::from_iter(literals().paths_of("t"));
        assert_eq!(paths, ["grant.to", "rule.filter.tags", "rule.on", "size"]);
    }
}
