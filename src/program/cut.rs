//! Cuts a program down to some of its resources and what those refer to.
//!
//! A *piece* is the unit that is kept or dropped: one top-level block of the root module, or one local value. The
//! `terraform`, `provider` and `variable` blocks are always kept.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use hcl_edit::Span;
use hcl_edit::structure::{Block, Structure};
use itertools::Itertools;

use super::files::Program;
use crate::model::Language;
use crate::support::has_word;

/// A block of the root module, or one of its local values.
struct Piece<'a> {
    file: &'a Path,
    /// The name by which the rest of the program refers to the piece. `None` for a piece that is always kept.
    name: Option<String>,
    text: String,
}

impl Piece<'_> {
    /// Whether `text` has the piece's name as a word. A piece with no name is always needed.
    fn is_needed_by(&self, text: &str) -> bool {
        self.name.as_ref().is_none_or(|name| has_word(text, name))
    }
}

impl Program {
    /// Returns the program as one text, cut down to the addresses in `keep` and what they refer to. A `keep` of `None`
    /// keeps everything. Returns `None` unless the program is only `.tf` files in one folder.
    pub fn as_text(&self, keep: Option<&[&str]>) -> Option<String> {
        let is_plain = self
            .files
            .iter()
            .all(|(path, text)| text.is_some() && self.is_root_hcl(path));
        if !is_plain {
            return None;
        }
        Some(joined(&self.pieces(keep)))
    }

    /// Copies the program under `base`, cut down to the addresses in `keep` and what they refer to, and returns the
    /// copy's root folder. A Pulumi program is copied whole.
    pub fn write_cut(&self, keep: Option<&[&str]>, base: &Path) -> io::Result<PathBuf> {
        let root = self.copy_to(base)?;
        if self.language == Language::Pulumi {
            // The project file is not among the copied files. It is written from `project`, which lacks the unsafe
            // settings.
            fs::write(root.join("Pulumi.yaml"), format!("{:#}\n", self.project))?;
        }
        let pieces = self.pieces(keep);
        for file in self.files.keys().filter(|path| self.is_root_hcl(path)) {
            let text = joined(pieces.iter().filter(|piece| piece.file == file));
            fs::write(root.join(file.file_name().unwrap_or_default()), text)?;
        }
        Ok(root)
    }

    fn is_root_hcl(&self, path: &Path) -> bool {
        self.language == Language::Terraform
            && path.parent() == Some(&self.root)
            && path.extension().is_some_and(|ending| ending == "tf")
    }

    /// The pieces of the root module that `keep` needs, or all of them if it is `None`.
    fn pieces(&self, keep: Option<&[&str]>) -> Vec<Piece<'_>> {
        let mut pieces = Vec::new();
        for (file, text) in &self.files {
            if self.is_root_hcl(file) {
                pieces.extend(pieces_of_file(file, text.as_deref().unwrap_or_default()));
            }
        }
        match keep {
            Some(addresses) => needed_by(addresses, pieces),
            None => pieces,
        }
    }
}

/// Joins the texts of pieces, with an empty line between them.
fn joined<'a>(pieces: impl IntoIterator<Item = &'a Piece<'a>>) -> String {
    let mut texts = pieces.into_iter().map(|piece| format!("{}\n", piece.text));
    texts.join("\n")
}

/// Splits a source file into its top-level blocks. Each local value becomes a `locals` block of its own, so that it can
/// be kept or dropped alone.
fn pieces_of_file<'a>(file: &'a Path, source: &str) -> Vec<Piece<'a>> {
    let body = hcl_edit::parser::parse_body(source).unwrap_or_default();
    let mut pieces = Vec::new();
    for structure in &body {
        let Some(block) = structure.as_block() else {
            continue;
        };
        if !block.has_ident("locals") {
            pieces.push(Piece {
                file,
                name: name_of_block(block),
                text: written(structure, source).to_owned(),
            });
            continue;
        }
        for local in &block.body {
            let key = local.as_attribute().map(|local| local.key.as_str());
            pieces.push(Piece {
                file,
                name: key.map(|key| format!("local.{key}")),
                text: format!("locals {{\n  {}\n}}", written(local, source)),
            });
        }
    }
    pieces
}

/// The name by which a program refers to a block, or `None` for a kind of block that is always kept.
fn name_of_block(block: &Block) -> Option<String> {
    let labels = block.labels.iter().map(|label| label.as_str()).join(".");
    match block.ident.as_str() {
        "terraform" | "provider" | "variable" => None,
        "resource" => Some(labels),
        kind => Some(format!("{kind}.{labels}")),
    }
}

/// The part of a source that a block or an attribute was parsed from.
fn written<'s>(structure: &Structure, source: &'s str) -> &'s str {
    let span = structure.span().unwrap_or_default();
    source.get(span).unwrap_or_default()
}

/// Keeps the pieces that have these addresses, the pieces that are always kept, and all that any kept piece names.
fn needed_by<'a>(addresses: &[&str], pieces: Vec<Piece<'a>>) -> Vec<Piece<'a>> {
    // A kept piece may name further pieces, so its text joins `kept_text`, until a pass keeps nothing new.
    let mut kept_text = addresses.join(" ");
    let mut kept = BTreeSet::new();
    loop {
        let count_before = kept.len();
        for (index, piece) in pieces.iter().enumerate() {
            if !kept.contains(&index) && piece.is_needed_by(&kept_text) {
                kept.insert(index);
                kept_text += &format!(" {}", piece.text);
            }
        }
        if kept.len() == count_before {
            break;
        }
    }
    let numbered = pieces.into_iter().enumerate();
    numbered
        .filter(|(index, _)| kept.contains(index))
        .map(|(_, piece)| piece)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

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
