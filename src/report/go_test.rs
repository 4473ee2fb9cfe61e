//! Writes a finding's plain steps as an acceptance test in Go, laid out as `gofmt` would.
//!
//! The testing library plans after every step, and destroys at the end. So those commands need no steps of their own.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::check::Finding;
use crate::history::{FindingKind, PLAIN_PREFIX, PlainCommand, PlainStep, TestManner};

pub(super) struct GoTest<'a> {
    pub finding: &'a Finding,
    pub steps: &'a [PlainStep],
    /// With `None`, the test is in the manner of HashiCorp's template for new providers.
    pub manner: Option<&'a TestManner>,
    /// This ends the test's name, so that the tests of several reports can be in one package.
    pub number: usize,
}

/// The names and the values of a struct literal's fields.
type Fields = Vec<(String, String)>;

impl GoTest<'_> {
    /// The text of the test's file. Returns `None` if the library cannot take the steps.
    pub fn source(&self) -> Option<String> {
        let template = template_manner();
        let manner = self.manner.unwrap_or(&template);
        let mut steps = "[]resource.TestStep{\n".to_owned();
        for step in self.test_steps()? {
            steps += &format!("\t\t\t{{\n{}\t\t\t}},\n", aligned(&step, 4));
        }
        let mut fields = manner.fields.clone();
        fields.push(("Steps".into(), steps + "\t\t}"));

        let mut code = format!(
            "func TestAcc{}_{}(t *testing.T) {{\n",
            self.subject(),
            self.variant()
        );
        for statement in &manner.statements {
            code += &format!("\t{statement}\n");
        }
        code += "\treproName := \"tf-\" + sdkacctest.RandString(8)\n\n";
        let arguments = manner.arguments.join(", ");
        code += &format!(
            "\t{}({arguments}, resource.TestCase{{\n{}\t}})\n}}\n",
            manner.runner,
            aligned(&fields, 2)
        );
        let programs = self.steps.iter().flat_map(|step| &step.program);
        for (index, program) in programs.enumerate() {
            let name = self.config_function(index + 1);
            code += &format!(
                "\nfunc {name}(name string) string {{\n\treturn {}\n}}\n",
                expression_of(program)
            );
        }
        Some(format!(
            "package {}\n\n{}\n{code}",
            manner.package,
            imports(manner, &code)?
        ))
    }

    /// The fields of each `TestStep`.
    fn test_steps(&self) -> Option<Vec<Fields>> {
        let flag = |name: &str| (name.to_owned(), "true".to_owned());
        let mut all = Vec::new();
        let mut version = 0;
        let mut has_applied = false;
        let mut has_imported = false;
        for (index, PlainStep { program, command }) in self.steps.iter().enumerate() {
            version += usize::from(program.is_some());
            let config = (
                "Config".to_owned(),
                format!("{}(reproName)", self.config_function(version)),
            );
            match command {
                PlainCommand::Plan if program.is_none() => {}
                // The library imports into a state of its own, which no later step can use.
                _ if has_imported => return None,
                PlainCommand::Plan
                    if has_applied && self.finding.kind == FindingKind::UnstablePlan =>
                {
                    all.push(vec![config, flag("PlanOnly")]);
                }
                PlainCommand::Plan => {
                    all.push(vec![config, flag("PlanOnly"), flag("ExpectNonEmptyPlan")])
                }
                PlainCommand::Apply => {
                    has_applied = true;
                    all.push(vec![config]);
                }
                PlainCommand::Destroy if index + 1 == self.steps.len() && program.is_none() => {}
                PlainCommand::Destroy => all.push(vec![config, flag("Destroy")]),
                PlainCommand::Import { address, attribute } => {
                    has_imported = true;
                    let address = quoted(address);
                    let mut fields = vec![
                        ("ResourceName".into(), address.clone()),
                        flag("ImportState"),
                        flag("ImportStateVerify"),
                    ];
                    if attribute != "id" {
                        fields.push((
                            "ImportStateIdFunc".into(),
                            id_function(&address, &quoted(attribute)),
                        ));
                    }
                    all.push(fields);
                }
            }
        }
        Some(all)
    }

    /// The type without its provider's name, as in `IamUser`.
    fn subject(&self) -> String {
        let type_name = self
            .finding
            .setting
            .type_name
            .as_deref()
            .unwrap_or_default();
        camel_case(
            type_name
                .split_once('_')
                .map_or(type_name, |(_, rest)| rest),
        )
    }

    /// The kind of finding with the report's number, as in `repro2UnstablePlan`.
    fn variant(&self) -> String {
        format!(
            "repro{}{}",
            self.number,
            camel_case(&self.finding.kind.to_string())
        )
    }

    fn config_function(&self, version: usize) -> String {
        format!(
            "testAcc{}Config_{}{version}",
            self.subject(),
            self.variant()
        )
    }
}

fn template_manner() -> TestManner {
    let field = |name: &str, value: &str| (name.to_owned(), value.to_owned());
    TestManner {
        package: "provider".into(),
        imports: vec![r#""github.com/hashicorp/terraform-plugin-testing/helper/resource""#.into()],
        statements: Vec::new(),
        runner: "resource.Test".into(),
        arguments: vec!["t".into()],
        fields: vec![
            field("PreCheck", "func() { testAccPreCheck(t) }"),
            field(
                "ProtoV6ProviderFactories",
                "testAccProtoV6ProviderFactories",
            ),
        ],
    }
}

/// The import declaration that `code` needs, with the standard library first. Returns `None` if the manner does not
/// show which module has the testing library.
fn imports(manner: &TestManner, code: &str) -> Option<String> {
    let path_of = |import: &str| import.split('"').nth(1).unwrap_or_default().to_owned();
    let mut paths = manner.imports.iter().map(|import| path_of(import));
    let library = paths.find_map(|path| Some(path.strip_suffix("/helper/resource")?.to_owned()))?;
    let mut all: BTreeSet<String> = manner.imports.iter().cloned().collect();
    all.insert(r#""testing""#.into());
    all.insert(format!(r#"sdkacctest "{library}/helper/acctest""#));
    if code.contains("\treturn fmt.Sprintf(") {
        all.insert(r#""fmt""#.into());
    }
    if code.contains("ImportStateIdFunc: func(") {
        all.insert(format!(r#""{library}/terraform""#));
    }
    let sorted = all.into_iter().sorted_by_key(|import| path_of(import));
    let lines = sorted.map(|import| format!("\t{import}\n"));
    let (others, standard): (Vec<_>, Vec<_>) = lines.partition(|line| line.contains('.'));
    Some(format!(
        "import (\n{}\n{})\n",
        standard.concat(),
        others.concat()
    ))
}

/// The lines of a struct literal's fields. The values of neighbouring fields start in one column, unless a value takes
/// several lines.
fn aligned(fields: &Fields, depth: usize) -> String {
    let indent = "\t".repeat(depth);
    let mut text = String::new();
    for run in
        fields.chunk_by(|(_, first), (_, second)| !first.contains('\n') && !second.contains('\n'))
    {
        let width = run
            .iter()
            .map(|(name, _)| name.len() + 1)
            .max()
            .unwrap_or_default();
        for (name, value) in run {
            text += &format!("{indent}{:width$} {value},\n", format!("{name}:"));
        }
    }
    text
}

/// A Go expression for a program, in which the variable `name` takes the place of the plain prefix.
fn expression_of(program: &str) -> String {
    let has_backtick = program.contains('`');
    if !has_backtick && !program.contains(PLAIN_PREFIX) {
        return format!("`\n{}\n`", program.trim());
    }
    let format = program
        .trim()
        .replace('%', "%%")
        .replace(PLAIN_PREFIX, "%[1]s")
        .replace('`', "%[2]s");
    let backtick = if has_backtick { r#", "`""# } else { "" };
    format!("fmt.Sprintf(`\n{format}\n`, name{backtick})")
}

/// A function that gives an import its id from state. Both arguments are Go strings.
fn id_function(address: &str, attribute: &str) -> String {
    format!(
        "func(state *terraform.State) (string, error) {{\n\
         \t\t\t\t\treturn state.RootModule().Resources[{address}].Primary.Attributes[{attribute}], nil\n\
         \t\t\t\t}}"
    )
}

/// A Go string. Every escape that JSON writes means the same in Go.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn camel_case(name: &str) -> String {
    let mut text = String::new();
    for word in name.split(|letter: char| !letter.is_ascii_alphanumeric()) {
        let (first, rest) = word.split_at(word.len().min(1));
        text += &(first.to_ascii_uppercase() + rest);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source_of(commands: Vec<PlainCommand>) -> Option<String> {
        let mut steps = commands
            .into_iter()
            .map(|command| PlainStep {
                program: None,
                command,
            })
            .collect_vec();
        steps[0].program = Some("resource \"a_b\" \"c\" {}".into());
        let test = GoTest {
            finding: &Finding::of_lost_program("terraform", ""),
            steps: &steps,
            manner: None,
            number: 1,
        };
        test.source()
    }

    fn import_by(attribute: &str) -> PlainCommand {
        PlainCommand::Import {
            address: "a_b.c".into(),
            attribute: attribute.into(),
        }
    }

    #[test]
    fn a_programs_text_stays_text() {
        assert_eq!(
            expression_of("a = \"tf-repro 5% `x`\""),
            "fmt.Sprintf(`\na = \"%[1]s 5%% %[2]sx%[2]s\"\n`, name, \"`\")"
        );
    }

    #[test]
    fn only_the_packages_that_are_used_are_imported() {
        let by_id = source_of(vec![PlainCommand::Apply, import_by("id")]).unwrap();
        assert!(!by_id.contains("\"fmt\""));
        assert!(!by_id.contains("/terraform\""));
        let by_name = source_of(vec![PlainCommand::Apply, import_by("name")]).unwrap();
        assert!(by_name.contains("/terraform\""));
    }

    #[test]
    fn there_is_no_test_of_an_apply_after_an_import() {
        assert_eq!(
            source_of(vec![
                PlainCommand::Apply,
                import_by("id"),
                PlainCommand::Apply
            ]),
            None
        );
    }

    #[test]
    fn a_value_of_several_lines_ends_a_run_of_aligned_fields() {
        let fields = [("A", "1"), ("Long", "2"), ("Steps", "{\n}"), ("B", "3")];
        let fields = fields.map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(
            aligned(&fields.into(), 0),
            "A:    1,\nLong: 2,\nSteps: {\n},\nB: 3,\n"
        );
    }
}
