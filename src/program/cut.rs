//! Cuts a program down to some of its resources and what those refer to.

use std::path::{Path, PathBuf};
use std::{fs, io};

use hcl_edit::Span;
use hcl_edit::structure::Structure;
use itertools::Itertools;

use super::files::{Program, read_source};
use super::secret_inputs::is_variable_file;
use super::{pulumi, var_file};
use crate::model::Language;
use crate::support::has_word;

/// A block of the root module, or one of its local values.
struct Piece<'a> {
    file: &'a Path,
    /// How the rest refers to it. `None` for what is always kept.
    name: Option<String>,
    text: String,
}

impl Program {
    /// The program as one text, if it is only HCL in one folder. `keep` of `None` keeps everything.
    pub fn as_text(&self, keep: Option<&[&str]>) -> Option<String> {
        let is_plain = self
            .files
            .iter()
            .all(|(path, text)| text.is_some() && self.is_root_hcl(path));
        is_plain.then(|| {
            self.pieces(keep)
                .into_iter()
                .map(|piece| piece.text + "\n")
                .join("\n")
        })
    }

    /// The program without the files in which people keep secrets beside it, unless a source names them. Those are
    /// hidden files such as `.env`, and files of variables that the engine does not load. The other files of variables lose
    /// their comments, and the values that the program has no use for.
    pub fn without_stray_files(&self) -> Self {
        let mut sources = String::new();
        for (path, text) in self
            .files
            .iter()
            .filter(|(path, _)| !is_variable_file(path))
        {
            if self.language == Language::Pulumi && pulumi::is_source(path) {
                sources += &text
                    .clone()
                    .or_else(|| read_source(path).ok())
                    .unwrap_or_default();
            } else {
                sources.extend(text.as_deref());
            }
        }
        let mut program = self.clone();
        program.files.retain(|path, _| {
            let folder = self
                .modules
                .iter()
                .chain([&self.root])
                .filter(|folder| path.starts_with(folder))
                .max();
            let inner = folder
                .and_then(|folder| path.strip_prefix(folder).ok())
                .or(path.file_name().map(Path::new));
            let mut names = inner
                .into_iter()
                .flatten()
                .map(|name| name.to_string_lossy());
            let is_loaded = path.parent() == Some(&self.root) && var_file::is_loaded(path);
            let stray = if is_variable_file(path) && !is_loaded {
                names.next_back()
            } else {
                names.find(|name| name.starts_with('.'))
            };
            stray.is_none_or(|name| has_word(&sources, &name))
        });
        let is_used = |name: &str| self.variables().any(|used| used == name);
        for (path, text) in &mut program.files {
            if path.parent() == Some(&self.root) && var_file::is_loaded(path) {
                let whole = text
                    .take()
                    .or_else(|| read_source(path).ok())
                    .unwrap_or_default();
                *text = Some(var_file::cut_down(path, &whole, &is_used));
            }
        }
        program
    }

    /// Writes a copy under `base`, and returns its root. A Pulumi program is copied whole.
    pub fn write_cut(&self, keep: Option<&[&str]>, base: &Path) -> io::Result<PathBuf> {
        let (root, pieces) = (self.copy_to(base)?, self.pieces(keep));
        if self.language == Language::Pulumi {
            fs::write(root.join("Pulumi.yaml"), format!("{:#}\n", self.project))?;
        }
        for file in self.files.keys().filter(|path| self.is_root_hcl(path)) {
            let own = pieces.iter().filter(|piece| piece.file == file);
            let text = own.map(|piece| format!("{}\n", piece.text)).join("\n");
            fs::write(root.join(file.file_name().unwrap_or_default()), text)?;
        }
        Ok(root)
    }

    fn is_root_hcl(&self, path: &Path) -> bool {
        self.language == Language::Terraform
            && path.parent() == Some(&self.root)
            && path.extension().is_some_and(|ending| ending == "tf")
    }

    fn pieces(&self, keep: Option<&[&str]>) -> Vec<Piece<'_>> {
        let mut all = Vec::new();
        for (file, text) in self.files.iter().filter(|(path, _)| self.is_root_hcl(path)) {
            let text = text.as_deref().unwrap_or_default();
            let own = |structure: &Structure| {
                structure
                    .span()
                    .and_then(|span| text.get(span))
                    .unwrap_or_default()
                    .to_owned()
            };
            for structure in hcl_edit::parser::parse_body(text)
                .unwrap_or_default()
                .iter()
            {
                let Some(block) = structure.as_block() else {
                    continue;
                };
                let labels = block.labels.iter().map(|label| label.as_str()).join(".");
                let name = match block.ident.as_str() {
                    "terraform" | "provider" | "variable" => None,
                    "resource" => Some(labels),
                    "locals" => {
                        let name = |local: &Structure| {
                            Some(format!("local.{}", local.as_attribute()?.key.as_str()))
                        };
                        all.extend(block.body.iter().map(|local| Piece {
                            file,
                            name: name(local),
                            text: format!("locals {{\n  {}\n}}", own(local)),
                        }));
                        continue;
                    }
                    kind => Some(format!("{kind}.{labels}")),
                };
                all.push(Piece {
                    file,
                    name,
                    text: own(structure),
                });
            }
        }
        let Some(keep) = keep else { return all };
        let mut wanted = keep.join(" ");
        let mut kept = vec![false; all.len()];
        let is_wanted =
            |piece: &Piece, by: &str| piece.name.as_ref().is_none_or(|name| has_word(by, name));
        while let Some(index) =
            (0..all.len()).find(|at| !kept[*at] && is_wanted(&all[*at], &wanted))
        {
            kept[index] = true;
            wanted += &format!(" {}", all[index].text);
        }
        all.into_iter()
            .zip(kept)
            .filter_map(|(piece, kept)| kept.then_some(piece))
            .collect()
    }
}

#[cfg(test)]
mod tests {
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

    #[test]
    fn only_what_a_resource_refers_to_stays() {
        let text = "locals {\n  used = aws_vpc.a.id\n  unused = aws_vpc.ab.id\n}\nresource \"aws_vpc\" \"a\" {}\nresource \"aws_vpc\" \"ab\" {}\n\
            resource \"aws_subnet\" \"s\" { vpc_id = local.used }\noutput \"o\" { value = aws_vpc.ab.id }\n";
        let cut = Program::inline_hcl(text, Path::new("."), &crate::program::Offline)
            .unwrap()
            .as_text(Some(&["aws_subnet.s[0]"]))
            .unwrap();
        assert_eq!(
            cut,
            "locals {\n  used = aws_vpc.a.id\n}\n\nresource \"aws_vpc\" \"a\" {}\n\nresource \"aws_subnet\" \"s\" { vpc_id = local.used }\n"
        );
    }
}
