//! Reads programs, and the providers and variables that go with them.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::model::{ProviderChoice, Providers};
use super::reader::Reader;
use crate::model::{Language, ProviderAddress, Source, schema};
use crate::program::{Program, Programs};
use crate::support::yaml::{Fields, Node};
use crate::support::{Problem, nearest};

/// The programs under a map's `terraform` and `pulumi`; `None` if it has neither.
pub(super) fn read_all(
    fields: &Fields<'_>,
    reader: &Reader<'_>,
) -> Result<Option<Programs>, Problem> {
    let program = |language: Language| {
        Some(read(
            fields.get(language.engine().name())?,
            language,
            reader,
        ))
    };
    let programs: Vec<_> = Language::ALL
        .into_iter()
        .filter_map(program)
        .collect::<Result<_, _>>()?;
    Ok((!programs.is_empty()).then_some(Programs(programs)))
}

pub(super) fn read(
    node: &Node,
    language: Language,
    reader: &Reader<'_>,
) -> Result<Arc<Program>, Problem> {
    let source = if node.is_map() {
        schema::fields(node, "a program", "folder")?.need("dir")?
    } else {
        node
    };
    let key = (language, node.is_map(), source.string()?);
    if let Some(program) = reader.programs.borrow().get(&key) {
        return Ok(program.clone());
    }
    let text = key.2.as_str();
    let is_path = !text.contains(['{', '(', '\n']) && !text.starts_with("import ");
    let program = match (language, node.is_map()) {
        (_, false) if is_path => Err(node
            .problem("this is not a program")
            .hint(format!("for a folder, write `{{ dir: {text} }}`"))),
        (Language::Terraform, true) => {
            Program::hcl_folder(&reader.folder.join(text), reader.fetcher)
        }
        (Language::Pulumi, true) => Program::pulumi_folder(&reader.folder.join(text)),
        (Language::Pulumi, false) => Program::inline_python(text, reader.folder),
        (Language::Terraform, false) => Program::inline_hcl(text, reader.folder, reader.fetcher)
            .map_err(|problem| match &problem.place {
                Some(place) if place.file == Program::INLINE => {
                    problem.clone().at(node.place_within(place))
                }
                _ => problem,
            }),
    };
    let program = program
        .and_then(|program| program.pointed_at(reader.targets))
        .map_err(|problem| {
            if problem.place.is_some() {
                problem
            } else {
                problem.at(source.place())
            }
        })?;
    Ok(reader
        .programs
        .borrow_mut()
        .entry(key)
        .or_insert(Arc::new(program))
        .clone())
}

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

/// Text that looks like a version is one; anything else is a path from `folder`.
pub fn provider_choice(text: &str, folder: &Path) -> Result<Source, Problem> {
    let text = text.trim();
    let digits = text.strip_prefix('v').unwrap_or(text);
    if digits.starts_with(|c: char| c.is_ascii_digit()) && !text.contains('/') {
        return text.parse().map(Source::Version).map_err(|_| {
            Problem::new(format!("`{text}` is not a whole version"))
                .hint("write all three parts, as in 5.40.0; YAML and most tools read two parts as a number")
        });
    }
    if text.starts_with(['~', '>', '<', '=', '!', '^']) && !text.starts_with("~/") {
        return Err(Problem::new(format!("`{text}` is a range, not a version"))
            .hint("a verdict holds for one build: name it, as in 5.40.0"));
    }
    let path = match (text.strip_prefix("~/"), dirs::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(text),
    };
    // Links are kept: a version manager's shim goes by the name that it is called by.
    let path = std::path::absolute(path)
        .ok()
        .filter(|path| !text.is_empty() && path.exists());
    path.map(Source::Path).ok_or_else(|| {
        Problem::new(format!(
            "`{text}` is neither a version nor a path that exists"
        ))
        .hint("write a version such as 6.46.0, or the path of a build")
    })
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
