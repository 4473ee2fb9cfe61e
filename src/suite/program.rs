//! Reads programs, and the providers and variables that go with them.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::model::{ProviderChoice, Providers};
use super::reader::{ProgramSource, Reader, placed_at};
use crate::model::{Language, ProviderAddress, Source, schema};
use crate::program::{Program, Programs};
use crate::support::yaml::{Fields, Node};
use crate::support::{Problem, nearest};

/// The programs under a map's `terraform` and `pulumi`; `None` if it has neither.
pub(super) fn read_all(
    fields: &Fields<'_>,
    reader: &Reader<'_>,
) -> Result<Option<Programs>, Problem> {
    let mut programs = Vec::new();
    for language in Language::ALL {
        if let Some(node) = fields.get(language.engine().name()) {
            programs.push(read(node, language, reader)?);
        }
    }
    if programs.is_empty() {
        return Ok(None);
    }
    Ok(Some(Programs(programs)))
}

/// Reads a program that is given inline or as `{ dir: PATH }`, and points it at the suite's targets. A program that the
/// suite gives more than once is read only once.
pub(super) fn read(
    node: &Node,
    language: Language,
    reader: &Reader<'_>,
) -> Result<Arc<Program>, Problem> {
    let text_node = if node.is_map() {
        schema::fields(node, "a program", "folder")?.need("dir")?
    } else {
        node
    };
    let source = ProgramSource {
        language,
        is_folder: node.is_map(),
        text: text_node.string()?,
    };
    if let Some(program) = reader.programs.borrow().get(&source) {
        return Ok(program.clone());
    }
    let program = if source.is_folder {
        read_folder(&reader.folder.join(&source.text), language, reader)
    } else {
        read_inline(node, language, reader)
    };
    let mut program = program
        .and_then(|program| program.pointed_at(reader.targets))
        .map_err(|problem| placed_at(text_node, problem))?;
    if reader.is_checkout {
        program.adopt_as_test();
    }
    let program = Arc::new(program);
    reader.programs.borrow_mut().insert(source, program.clone());
    Ok(program)
}

fn read_folder(folder: &Path, language: Language, reader: &Reader<'_>) -> Result<Program, Problem> {
    match language {
        Language::Terraform => Program::hcl_folder(folder, reader.fetcher),
        Language::Pulumi => Program::pulumi_folder(folder),
    }
}

/// Reads a program that is written in the suite. A mistake in its HCL is shown at its line in the suite. Text that
/// looks like a folder's path is rejected, with a hint to write `dir`.
fn read_inline(node: &Node, language: Language, reader: &Reader<'_>) -> Result<Program, Problem> {
    let text = &node.string()?;
    let looks_like_path = !text.contains(['{', '(', '\n']) && !text.starts_with("import ");
    if looks_like_path {
        let problem = node.problem("this is not a program");
        return Err(problem.hint(format!("for a folder, write `{{ dir: {text} }}`")));
    }
    if language == Language::Pulumi {
        return Program::inline_python(text, reader.folder);
    }
    Program::inline_hcl(text, reader.folder, reader.fetcher).map_err(|problem| {
        match &problem.place {
            Some(place) if place.file == Program::INLINE => {
                let in_suite = node.place_within(place);
                problem.at(in_suite)
            }
            _ => problem,
        }
    })
}

/// Reads `providers`, which maps each provider's name to a version, the path of a build, or `candidate`.
pub(super) fn providers(node: &Node, reader: &Reader<'_>) -> Result<Providers, Problem> {
    let mut providers = Providers::new();
    for (name, value) in node.entries()? {
        if name.key().parse::<ProviderAddress>().is_err() {
            let problem = name.problem("this is not a provider's name");
            return Err(problem.hint("write `aws`, or `NAMESPACE/NAME`"));
        }
        let at_value = |problem: Problem| problem.at(value.place());
        let choice = match value.text()? {
            "candidate" => ProviderChoice::Candidate,
            text => ProviderChoice::Given(provider_choice(text, reader.folder).map_err(at_value)?),
        };
        providers.insert(name.key().to_owned(), choice);
    }
    Ok(providers)
}

/// Reads the choice of a provider's build. Text that looks like a version is one; anything else is a path from
/// `folder`. Fails for a version with too few parts, for a range of versions, and for a path that does not exist.
pub fn provider_choice(text: &str, folder: &Path) -> Result<Source, Problem> {
    let text = text.trim();
    let digits = text.strip_prefix('v').unwrap_or(text);
    if digits.starts_with(|c: char| c.is_ascii_digit()) && !text.contains('/') {
        let Ok(version) = text.parse() else {
            let hint = "write all three parts, as in 5.40.0; YAML and most tools read two parts as a number";
            return Err(Problem::new(format!("`{text}` is not a whole version")).hint(hint));
        };
        return Ok(Source::Version(version));
    }
    if text.starts_with(['~', '>', '<', '=', '!', '^']) && !text.starts_with("~/") {
        return Err(Problem::new(format!("`{text}` is a range, not a version"))
            .hint("a verdict holds for one build: name it, as in 5.40.0"));
    }
    let path = match (text.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(text),
    };
    // Symlinks are not resolved, since a version manager's shim picks its tool from the name that it is called by.
    if let Ok(path) = std::path::absolute(path)
        && !text.is_empty()
        && path.exists()
    {
        return Ok(Source::Path(path));
    }
    let message = format!("`{text}` is neither a version nor a path that exists");
    Err(Problem::new(message).hint("write a version such as 6.46.0, or the path of a build"))
}

/// Rejects a provider that no program uses, since the case would silently test the default version.
pub(super) fn check_providers_used(node: &Node, programs: &[&Arc<Program>]) -> Result<(), Problem> {
    let used: Vec<_> = programs
        .iter()
        .flat_map(|program| program.providers().keys())
        .collect();
    for (name, _) in node.entries()? {
        if !used.iter().any(|address| address.is_named(name.key())) {
            let names: Vec<_> = used.iter().map(|address| &address.name).collect();
            let problem = name.problem(format!("the program uses no provider `{}`", name.key()));
            return Err(problem.suggest(name.key(), &names));
        }
    }
    Ok(())
}

/// Reads `vars`. An undeclared variable is an error here, because the engine would only warn about it.
pub(super) fn vars(node: &Node, programs: &[&Arc<Program>]) -> Result<Map<String, Value>, Problem> {
    let known: Vec<_> = programs
        .iter()
        .flat_map(|program| program.variables())
        .collect();
    let mut vars = Map::new();
    for (name, value) in node.entries()? {
        // A Pulumi package's own setting, such as `aws:maxRetries`, is for its plugin.
        if !known.contains(&name.key()) && !name.key().contains(':') {
            let hint = match nearest(name.key(), &known) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("use it as `var.{}`, or remove it", name.key()),
            };
            return Err(name
                .problem(format!("the program has no variable `{}`", name.key()))
                .hint(hint));
        }
        vars.insert(name.key().to_owned(), value.json());
    }
    Ok(vars)
}
