//! The made-up values that take the place of a case's sensitive inputs.
//!
//! A *sensitive input* is the value of a variable that is marked as sensitive. It is either *given* from outside, or is
//! the program's own, as a default is. A `Maker` makes up values that have the form of the real ones.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value};

use super::files::Program;
use super::made_up::Maker;
use super::secret_inputs::{is_variable_file, secret_texts};
use crate::model::Language;

/// The real and the made-up values of a case's sensitive inputs. The default swaps nothing.
#[derive(Default)]
pub struct Swap {
    /// Each program that has sensitive values of its own, with its copy that has made-up ones.
    programs: Vec<(Arc<Program>, Arc<Program>)>,
    variables: Vec<SwappedVariable>,
    texts: Vec<(String, String)>,
}

struct SwappedVariable {
    name: String,
    real: Value,
    made_up: Value,
}

impl Swap {
    /// Makes up a value for each sensitive input. `given` are the values that the programs' variables get from outside.
    pub fn new(programs: &[&Arc<Program>], given: &[&Map<String, Value>]) -> Self {
        let mut swap = Self::default();
        if programs
            .iter()
            .all(|program| program.sensitive_variables.is_empty())
        {
            return swap;
        }
        let mut maker = Maker::for_programs(programs);
        for (name, real) in given.iter().copied().flatten() {
            if programs.iter().any(|program| program.is_sensitive(name)) {
                let made_up = maker.value(name, real);
                swap.variables.push(SwappedVariable {
                    name: name.clone(),
                    real: real.clone(),
                    made_up,
                });
            }
        }
        for program in programs.iter().unique_by(|program| Arc::as_ptr(program)) {
            if !program.secret_inputs().is_empty() {
                // An expression in a file of variables cannot be rewritten, so the engine gets its real value.
                let copy = program.with_secret_inputs(&mut |name, value| {
                    if program.computed_values.contains(name) {
                        value.clone()
                    } else {
                        maker.value(name, value)
                    }
                });
                swap.programs.push((Arc::clone(program), copy.into()));
            }
        }
        swap.texts = maker.made;
        swap
    }

    /// Each secret, with its made-up value.
    pub fn texts(&self) -> &[(String, String)] {
        &self.texts
    }

    /// The program's copy with made-up values, or the program itself if it has no sensitive values of its own.
    pub fn program(&self, program: &Arc<Program>) -> Arc<Program> {
        for (real, copy) in &self.programs {
            if Arc::ptr_eq(real, program) {
                return copy.clone();
            }
        }
        program.clone()
    }

    /// The made-up value that replaces `real` for the variable `name`. Returns `None` if that value was not swapped, or
    /// if the made-up value still holds one of the real value's texts.
    pub fn wholly_made_up(&self, name: &str, real: &Value) -> Option<Value> {
        let made_up = self.made_up(name, real)?;
        if !is_wholly_made_up(made_up, real) {
            return None;
        }
        Some(made_up.clone())
    }

    /// Puts the made-up values in the place of these variables' real ones.
    pub fn apply(&self, vars: &mut Map<String, Value>) {
        for (name, value) in vars {
            if let Some(made_up) = self.made_up(name, value) {
                *value = made_up.clone();
            }
        }
    }

    fn made_up(&self, name: &str, real: &Value) -> Option<&Value> {
        self.variables
            .iter()
            .find(|variable| variable.name == name && variable.real == *real)
            .map(|variable| &variable.made_up)
    }
}

/// Whether a value has nothing left in it of the real one that it was made from.
pub fn is_wholly_made_up(made_up: &Value, real: &Value) -> bool {
    let secrets = secret_texts(real);
    let keeps_secret = secret_texts(made_up)
        .iter()
        .any(|text| secrets.iter().any(|secret| text.contains(secret)));
    made_up != real && !keeps_secret
}

impl Maker {
    /// Returns a maker that keeps the words of a secret that these programs test for, and the map keys that they may
    /// look up.
    pub fn for_programs(programs: &[&Arc<Program>]) -> Self {
        let mut maker = Self::default();
        maker.conditions = programs
            .iter()
            .map(|program| program.conditions())
            .join("\n");
        maker.words = programs
            .iter()
            .map(|program| program.words_outside_inputs())
            .join(" ");
        maker
    }
}

impl Program {
    /// The program's words, without those that only the values of its sensitive variables have.
    fn words_outside_inputs(&self) -> String {
        // Setting each sensitive value to null takes its words out of the sources.
        let emptied = self.with_secret_inputs(&mut |_, _| Value::Null);
        let sources = emptied
            .files
            .iter()
            .filter(|(path, _)| !is_variable_file(path));
        match self.language {
            Language::Terraform => sources.filter_map(|(_, text)| text.as_ref()).join(" "),
            Language::Pulumi => self.words.iter().join(" "),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::program::Offline;

    const VARIABLES: &str = r#"variable "a" {
  sensitive = true
  default   = <<-END
    planted one
  END
}
variable "b" { ephemeral = true }
variable "c" { sensitive = true }
variable "open" {}
"#;

    fn program() -> (tempfile::TempDir, Arc<Program>) {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("main.tf", VARIABLES),
            (
                "more.tf.json",
                r#"{"variable": {"d": {"sensitive": true, "default": ["planted two"]}}}"#,
            ),
            (
                "terraform.tfvars.json",
                r#"{"b": "planted three", "open": "kept"}"#,
            ),
            (
                "x.auto.tfvars.json",
                r#"{"c": {"planted": "planted four"}}"#,
            ),
            ("live.tfvars", "b = \"planted$${five}\"\n"),
        ] {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let program = Program::hcl_folder(folder.path(), &Offline).unwrap();
        (folder, program.into())
    }

    fn swapped_texts(files: &[(&str, &str)]) -> Vec<(String, String)> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        let program = Arc::new(Program::hcl_folder(folder.path(), &Offline).unwrap());
        Swap::new(&[&program], &[]).texts().to_vec()
    }

    #[test]
    fn a_value_that_decides_what_the_program_makes_is_not_swapped() {
        let with = |local: &str| {
            let text = format!(
                "variable \"tier\" {{\nsensitive = true\ndefault = \"platinum\"\n}}\nlocals {{ it = {local} }}"
            );
            swapped_texts(&[("main.tf", &text)]).len()
        };
        assert_eq!(with("var.tier == \"platinum\" ? 1 : 0"), 0);
        assert_eq!(with("contains([\"platinum\"], var.tier)"), 0);
        assert_eq!(with("var.tier"), 1);
    }

    #[test]
    fn a_loaded_value_with_an_expression_in_it_is_not_taken_for_swapped() {
        let with = |values| {
            swapped_texts(&[
                ("main.tf", "variable \"db\" { sensitive = true }"),
                ("terraform.tfvars", values),
            ])
            .len()
        };
        assert_eq!(with("db = { password = \"planted\", time = 60 * 60 }"), 0);
        assert_eq!(with("db = { password = \"planted\", time = 60 }"), 1);
    }

    #[test]
    fn values_in_json_variable_files_count_as_given() {
        assert_eq!(program().1.unset_variables().count(), 0);
    }

    #[test]
    fn a_swapped_copy_has_no_secret_in_any_file_and_can_still_be_read() {
        let (_folder, program) = program();
        let swapped = Swap::new(&[&program], &[]).program(&program);
        let base = tempfile::tempdir().unwrap();
        let copy = Program::hcl_folder(&swapped.copy_to(base.path()).unwrap(), &Offline).unwrap();
        assert!(!copy.has_text(|text| text.contains("planted")));
        assert_eq!(copy.loaded_values["open"], "kept");
        let main = fs::read_to_string(copy.root.join("main.tf")).unwrap();
        assert_eq!(main.lines().count(), VARIABLES.lines().count());
    }
}
