//! Finds how a package's acceptance tests are written, so that a new test can be written like them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use stackquake_judge::history::TestManner;
use tree_sitter::Node;

use crate::checkout::Checkout;
use crate::go::parse::{
    children, fields, import_of, key_and_value, kind_of, specifications, tree, walk,
};
use crate::go::{is_test_file, read_text};

impl Checkout {
    /// The manner of the first plain test in that file of a package which has most resources of a type. Returns `None`
    /// if no file with such a resource has a plain test.
    pub fn test_manner(&self, package: &Path, type_name: &str) -> Option<TestManner> {
        let header = format!("resource \"{type_name}\"");
        let paths = std::fs::read_dir(package)
            .ok()?
            .flatten()
            .map(|entry| entry.path());
        let tests = paths.filter(|path| is_test_file(path)).sorted();
        let texts = tests.filter_map(|path| read_text(&path).ok());
        let mut texts = texts.filter(|text| text.contains(&header)).collect_vec();
        texts.sort_by_cached_key(|text| Reverse(text.matches(&header).count()));
        texts
            .iter()
            .find_map(|text| manner_in(&text.replace("\r\n", "\n")))
    }
}

/// The manner of a file's first plain test, which is one that calls the library itself, at the top of its body.
fn manner_in(source: &str) -> Option<TestManner> {
    let tree = tree(source);
    let top = children(tree.root_node());
    let of_kind = |kind| {
        top.iter()
            .copied()
            .filter(move |node| kind_of(*node) == kind)
    };
    let (mut manner, names) =
        of_kind("function_declaration").find_map(|function| manner_of(function, source))?;
    manner.package = text(of_kind("package_clause").next()?.named_child(0)?, source).into();
    for specification in of_kind("import_declaration").flat_map(specifications) {
        if names.contains(import_of(specification, source).name.as_str()) {
            manner.imports.push(text(specification, source).into());
        }
    }
    Some(manner)
}

/// A function's manner without its package and imports, and the names that the manner uses.
fn manner_of<'s>(function: Node<'_>, source: &'s str) -> Option<(TestManner, BTreeSet<&'s str>)> {
    if text(function.child_by_field_name("parameters")?, source) != "(t *testing.T)" {
        return None;
    }
    let statements = specifications(function.child_by_field_name("body")?);
    let (position, call) = statements
        .iter()
        .enumerate()
        .find_map(|(position, statement)| {
            let call = statement.named_child(0)?;
            let last = children(call.child_by_field_name("arguments")?).pop()?;
            text(last, source)
                .starts_with("resource.TestCase{")
                .then_some((position, call))
        })?;
    let runner = call.child_by_field_name("function")?;
    let mut arguments = children(call.child_by_field_name("arguments")?);
    let elements = children(arguments.pop()?.child_by_field_name("body")?);
    let mut fields = elements.into_iter().filter_map(key_and_value).collect_vec();
    fields.retain(|(key, _)| sets_up_provider(text(*key, source)));

    let mut names = BTreeSet::from(["resource"]);
    let values = fields.iter().map(|(_, value)| value);
    for node in values.chain(&arguments).chain([&runner]) {
        names.extend(names_in(*node, source));
    }
    let mut needed = Vec::new();
    for statement in statements[..position].iter().rev() {
        let declared = declared_by(*statement, source);
        if declared.is_disjoint(&names) {
            continue;
        }
        // Go refuses a variable that is never used.
        if !declared.is_subset(&names) {
            return None;
        }
        names.extend(names_in(*statement, source));
        needed.insert(0, text(*statement, source).to_owned());
    }
    let owned = |node: &Node<'_>| text(*node, source).to_owned();
    let manner = TestManner {
        package: String::new(),
        imports: Vec::new(),
        statements: needed,
        runner: owned(&runner),
        arguments: arguments.iter().map(owned).collect(),
        fields: fields
            .iter()
            .map(|(key, value)| (owned(key), owned(value)))
            .collect(),
    };
    Some((manner, names))
}

/// Whether a field of a test case would be the same in any test of its type.
fn sets_up_provider(field: &str) -> bool {
    ["PreCheck", "ErrorCheck", "Providers"].contains(&field) || field.ends_with("ProviderFactories")
}

/// The variables that a statement declares.
fn declared_by<'s>(statement: Node<'_>, source: &'s str) -> BTreeSet<&'s str> {
    let names = match kind_of(statement) {
        "short_var_declaration" => statement
            .child_by_field_name("left")
            .map(children)
            .unwrap_or_default(),
        "var_declaration" | "const_declaration" => {
            let specifications = specifications(statement).into_iter();
            specifications
                .flat_map(|specification| fields(specification, "name"))
                .collect()
        }
        _ => Vec::new(),
    };
    let names = names.into_iter().map(|name| text(name, source));
    names.filter(|name| *name != "_").collect()
}

/// The names of the variables, functions and packages in a node.
fn names_in<'s>(node: Node<'_>, source: &'s str) -> Vec<&'s str> {
    let mut names = Vec::new();
    walk(node, |inner| {
        if ["identifier", "package_identifier"].contains(&kind_of(inner)) {
            names.push(text(inner, source));
        }
        true
    });
    names
}

fn text<'s>(node: Node<'_>, source: &'s str) -> &'s str {
    &source[node.byte_range()]
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = r#"package shop_test

import (
	"fmt"
	"testing"

	"example.test/terraform-provider-a/internal/acctest"
	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
)

func TestWrapped(t *testing.T) { runAll(t) }

func TestPlain(t *testing.T) {
	ctx := acctest.Context(t)
	name := fmt.Sprint(1)
	resource.ParallelTest(t, resource.TestCase{
		PreCheck:                 func() { acctest.PreCheck(ctx, t) },
		ProtoV5ProviderFactories: acctest.Factories,
		CheckDestroy:             gone(name),
	})
}
"#;

    #[test]
    fn a_manner_has_only_what_its_provider_needs() {
        let manner = manner_in(SOURCE).unwrap();
        assert_eq!(manner.package, "shop_test");
        assert_eq!(manner.runner, "resource.ParallelTest");
        assert_eq!(manner.statements, ["ctx := acctest.Context(t)"]);
        assert_eq!(manner.imports.len(), 2);
        let names = manner.fields.iter().map(|(name, _)| name).collect_vec();
        assert_eq!(names, ["PreCheck", "ProtoV5ProviderFactories"]);
    }

    #[test]
    fn a_test_that_would_leave_a_variable_unused_is_not_followed() {
        assert_eq!(manner_in(&SOURCE.replace("ctx :=", "ctx, cancel :=")), None);
    }
}
