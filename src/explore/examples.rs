//! What a provider's own tests and docs give to the resource types that are being explored.

use std::collections::BTreeSet;
use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use walkdir::WalkDir;

use super::types::resource_types;
use crate::program::Literals;

/// The folders in which the registry looks for the pages of a provider's resource types.
const DOCS: [&str; 2] = ["website/docs/r", "docs/resources"];
const LANGUAGES: [&str; 3] = ["terraform", "hcl", "tf"];

/// Adds those of the programs that declare a resource of one of the types.
pub(super) fn add_programs<'a>(
    literals: &mut Literals,
    texts: impl Iterator<Item = &'a str>,
    types: &BTreeSet<String>,
) {
    for text in texts {
        if resource_types(text).any(|name| types.contains(name)) {
            literals.add_text(text);
        }
    }
}

/// The examples on the pages of a checkout's resource types. A page that cannot be read has none.
pub(super) fn in_docs(checkout: &Path) -> Vec<String> {
    let mut examples = Vec::new();
    for folder in DOCS {
        for page in WalkDir::new(checkout.join(folder))
            .sort_by_file_name()
            .into_iter()
            .flatten()
        {
            if let Ok(markdown) = std::fs::read_to_string(page.path()) {
                examples.extend(code_blocks(&markdown));
            }
        }
    }
    examples
}

fn code_blocks(markdown: &str) -> Vec<String> {
    let mut blocks = Vec::new();
    let mut open: Option<String> = None;
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language)))
                if LANGUAGES.contains(&&*language) =>
            {
                open = Some(String::new());
            }
            Event::Text(text) => {
                if let Some(code) = &mut open {
                    code.push_str(&text);
                }
            }
            Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pages_examples_lend_their_values_to_the_explored_types_alone() {
        let page = "# t\n\n```terraform\nresource \"t\" \"a\" { size = 3 }\n```\n\n```console\n% terraform import t.a b\n```\n\n\
            ```hcl\nresource \"u\" \"a\" { size = 4 }\n```\n";
        let examples = code_blocks(page);
        assert_eq!(examples.len(), 2);
        let mut literals = Literals::default();
        add_programs(
            &mut literals,
            examples.iter().map(String::as_str),
            &["t".into()].into(),
        );
        assert_eq!(literals.values("t.size"), [3]);
        assert!(literals.values("u.size").is_empty());
    }
}
