//! Writes a program as one text that the engine can run with no variable given.

use hcl_edit::structure::{Attribute, Block, Body};
use hcl_edit::{Decorate, Ident, RawString};
use serde_json::{Map, Value};

use super::files::Program;
use super::var_file::expression_text;

impl Program {
    /// The program as one text, in which each variable that has a value in `vars` has that value as its default. Returns
    /// `None` unless the program is only `.tf` files in one folder.
    pub fn standalone_text(&self, vars: &Map<String, Value>) -> Option<String> {
        let mut body = hcl_edit::parser::parse_body(&self.as_text(None)?).ok()?;
        let mut declarations = String::new();
        for name in self.variables() {
            let Some(value) = vars.get(name) else {
                continue;
            };
            let default = expression_text(value);
            let mut blocks = body.get_blocks_mut("variable");
            match blocks.find(|block| block.has_exact_labels(&[name])) {
                Some(block) => set_default(block, &default)?,
                None => {
                    declarations +=
                        &format!("variable \"{name}\" {{\n  default = {default}\n}}\n\n")
                }
            }
        }
        indent(&mut body, "");
        Some(format!("{declarations}{body}"))
    }
}

/// Indents the arguments and blocks that have no indentation, as those that an edit has added.
fn indent(body: &mut Body, margin: &str) {
    let is_blank = |text: Option<&RawString>| text.is_none_or(|text| text.is_empty());
    for mut structure in body.iter_mut() {
        if is_blank(structure.decor().prefix()) {
            structure.decor_mut().set_prefix(margin);
        }
        if let Some(block) = structure.as_block_mut()
            && !(block.body.prefer_oneline() && block.body.len() <= 1)
        {
            indent(&mut block.body, &format!("{margin}  "));
            if is_blank(block.body.decor().suffix()) {
                block.body.decor_mut().set_suffix(margin);
            }
        }
    }
}

/// Gives a variable's block this default, in place of any that it has. Returns `None` if the default is not valid HCL.
fn set_default(block: &mut Block, default: &str) -> Option<()> {
    let value = hcl_edit::parser::parse_expr(default).ok()?;
    let attribute = Attribute::new(Ident::new("default"), value);
    block.body.remove_attribute("default");
    block.body.push(attribute);
    block.body.set_prefer_oneline(false);
    Some(())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;
    use crate::program::Offline;

    #[test]
    fn what_an_edit_has_added_is_indented() {
        let source = "resource \"a_b\" \"c\" {\n  # Kept.\n  d { e = 1 }\nf {\ng = 2\n}\n}\n";
        let program = Program::inline_hcl(source, Path::new("."), &Offline).unwrap();
        assert_eq!(
            program.standalone_text(&Map::new()).unwrap().trim_end(),
            "resource \"a_b\" \"c\" {\n  # Kept.\n  d { e = 1 }\n  f {\n    g = 2\n  }\n}"
        );
    }

    #[test]
    fn every_given_variable_gets_its_value_as_text() {
        let source = "variable \"a\" { type = string }\nvariable \"b\" { default = 1 }\nvariable \"c\" { default = 3 }\n\
            resource \"aws_iam_user\" \"u\" { name = var.prefix }";
        let program = Program::inline_hcl(source, Path::new("."), &Offline).unwrap();
        let vars = json!({ "a": "${x}", "b": [2], "prefix": "p", "unused": 1 });
        let text = program.standalone_text(vars.as_object().unwrap()).unwrap();
        let body = hcl_edit::parser::parse_body(&text).unwrap();
        let defaults: Vec<_> = body
            .get_blocks("variable")
            .map(|block| {
                let default = &block.body.get_attribute("default").unwrap().value;
                format!(
                    "{}={}",
                    block.labels[0].as_str(),
                    default.to_string().trim()
                )
            })
            .collect();
        assert_eq!(defaults, [r#"prefix="p""#, r#"a="$${x}""#, "b=[2]", "c=3"]);
    }
}
