//! Leaves out the files in which people keep secrets beside a program.
//!
//! A file is *stray* if it is hidden, as `.env` is, or is a variable file that the engine does not load. The engine
//! *loads* `terraform.tfvars` and `*.auto.tfvars` from the root module without being told to.

use std::path::Path;

use super::files::{Program, read_source};
use super::secret_inputs::is_variable_file;
use super::{pulumi, var_file};
use crate::model::Language;
use crate::support::has_word;

impl Program {
    /// Returns the program without its stray files, unless a source names them. Stray files are hidden files such as
    /// `.env`, and files of variables that the engine does not load. The other files of variables lose their comments,
    /// and the values that the program has no use for.
    pub fn without_stray_files(&self) -> Self {
        let sources = self.all_source_text();
        let mut program = self.clone();
        program.files.retain(|path, _| {
            self.stray_name(path)
                .is_none_or(|name| has_word(&sources, &name))
        });
        let is_used = |name: &str| self.variables().any(|used| used == name);
        for (path, text) in &mut program.files {
            if self.loads_variables_from(path) {
                let whole = text.take().or_else(|| read_source(path).ok());
                let whole = whole.unwrap_or_default();
                *text = Some(var_file::cut_down(path, &whole, &is_used));
            }
        }
        program
    }

    /// Joins the texts of all the sources. A Pulumi program's sources are not kept in memory, so they are read.
    fn all_source_text(&self) -> String {
        let mut sources = String::new();
        for (path, text) in &self.files {
            if is_variable_file(path) {
                continue;
            }
            if let Some(text) = text {
                sources += text;
            } else if self.language == Language::Pulumi && pulumi::is_source(path) {
                sources += &read_source(path).unwrap_or_default();
            }
        }
        sources
    }

    fn loads_variables_from(&self, path: &Path) -> bool {
        path.parent() == Some(&self.root) && var_file::is_loaded(path)
    }

    /// If a file is stray, returns the name that a source must mention for the file to be kept. That is the name of a
    /// file of variables, or else the first hidden name in the file's path within its module. Returns `None` for a file
    /// that is not stray.
    fn stray_name(&self, path: &Path) -> Option<String> {
        let mut names = self
            .path_within_module(path)?
            .iter()
            .map(|name| name.to_string_lossy().into_owned());
        if is_variable_file(path) && !self.loads_variables_from(path) {
            names.next_back()
        } else {
            names.find(|name| name.starts_with('.'))
        }
    }

    /// The path of a file from the innermost module that holds it, or only its name if no module does.
    fn path_within_module<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let folders = self.modules.iter().chain([&self.root]);
        // These folders all lie on one path, so the greatest is the innermost.
        match folders.filter(|folder| path.starts_with(folder)).max() {
            Some(innermost) => path.strip_prefix(innermost).ok(),
            None => path.file_name().map(Path::new),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use itertools::Itertools;

    use super::*;

    #[test]
    fn hidden_files_and_unloaded_variables_stay_out_of_a_reproduction_unless_a_source_names_them() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(
            folder.path().join("main.tf"),
            "locals { named = file(\".named\") }",
        )
        .unwrap();
        for name in [
            ".env",
            ".named",
            "live.tfvars",
            "policy.json",
            "terraform.tfvars",
        ] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        let program = Program::hcl_folder(folder.path(), &crate::program::Offline)
            .unwrap()
            .without_stray_files();
        let names = program
            .files
            .keys()
            .map(|path| path.file_name().unwrap())
            .collect_vec();
        assert_eq!(
            names,
            [".named", "main.tf", "policy.json", "terraform.tfvars"]
        );
    }

    #[test]
    fn a_reproductions_file_of_variables_has_only_the_values_that_are_used() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("main.tf"), "variable \"used\" {}").unwrap();
        let values = "# used = \"planted\"\nused = [1, 2] # planted\nother = \"planted\"\n";
        fs::write(folder.path().join("terraform.tfvars"), values).unwrap();
        let program = Program::hcl_folder(folder.path(), &crate::program::Offline)
            .unwrap()
            .without_stray_files();
        assert_eq!(
            program.files[&program.root.join("terraform.tfvars")].as_deref(),
            Some("used = [1,2]\n")
        );
    }
}
