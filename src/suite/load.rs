//! Finds suite files and reads them, gathering every case's first mistake.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::model::Suite;
use super::reader::{FORMAT, Reader, Sources, check_format, folder_of};
use super::{case, contract, program};
use crate::api;
use crate::catalog::{self, Catalog};
use crate::model::schema;
use crate::support::yaml::{self, Fields, Node};
use crate::support::{Problem, Problems};
use crate::target;
use crate::target::Target;

pub fn load(paths: &[PathBuf], sources: Sources<'_>) -> Result<Vec<Arc<Suite>>, Problems> {
    on_large_stack(|| read_all(paths, sources))
}

/// Parsers recurse, and a program's expressions can be deep. Only the pages in use cost memory.
fn on_large_stack<T: Send>(
    read: impl FnOnce() -> Result<T, Problems> + Send,
) -> Result<T, Problems> {
    let thread = std::thread::Builder::new().stack_size(512 << 20);
    let loaded = std::thread::scope(|scope| thread.spawn_scoped(scope, read).ok()?.join().ok());
    loaded.unwrap_or_else(|| Err(Problem::new("reading the suites failed").into()))
}

/// A suite that was made from values.
pub struct Built {
    pub suite: Suite,
    /// The suite as YAML. The places in its cases refer to this text.
    pub text: String,
    /// For each case that was given, whether it is in the suite or why not.
    pub accepted: Vec<Result<(), Problem>>,
}

/// Makes a suite from values, one case at a time. The caller is to write its text to `path`.
pub fn build(
    path: &Path,
    catalog: &Value,
    cases: &[Value],
    sources: Sources<'_>,
    targets: &[Arc<Target>],
) -> Result<Built, Problems> {
    on_large_stack(|| {
        let (name, api) = (
            path.display().to_string(),
            api::naming(sources.api.clone(), targets),
        );
        let reader = Reader::new(
            path,
            Sources {
                api: &api,
                ..sources
            },
            targets,
        );
        let own = Some(target::file::written(targets)).filter(|own| !own.is_null());
        let own = own
            .map(|own| format!("targets: {}\n", yaml::flow(&own)))
            .unwrap_or_default();
        let mut text = format!(
            "format: {FORMAT}\n{own}catalog: {}\ncases:\n",
            yaml::flow(catalog)
        );
        let head = yaml::parse(&name, &text)?;
        let fields = schema::fields(&head, "a suite", "suite")?;
        let mut suite = read_head(path, &fields, &reader, &catalog::built_in()?)?;
        let add = |case: &Value| {
            let line = format!("  - {}\n", yaml::flow(case));
            // Blank lines stand for the text so far, so that the case's places are those of the file.
            let list = yaml::parse(&name, &("\n".repeat(text.lines().count()) + &line))?;
            add_case(&mut suite, &list.one_or_many()[0], &reader).map(|()| text += &line)
        };
        Ok(Built {
            accepted: cases.iter().map(add).collect(),
            suite,
            text,
        })
    })
}

fn read_all(paths: &[PathBuf], sources: Sources<'_>) -> Result<Vec<Arc<Suite>>, Problems> {
    let (mut suites, mut problems) = (Vec::new(), Vec::new());
    let built_in = catalog::built_in()?;
    for path in discover(paths)? {
        match yaml::read(&path)
            .map_err(Into::into)
            .and_then(|root| read(&path, &root, sources, &built_in))
        {
            Ok(suite) => suites.push(suite),
            Err(Problems(found)) => problems.extend(found),
        }
    }
    // A mistake inside an anchor shows once for each alias.
    problems.dedup();
    if !problems.is_empty() {
        return Err(Problems(problems));
    }
    let names: Vec<_> = suites.iter().map(|suite| suite.name.clone()).collect();
    for suite in &mut suites {
        if names.iter().filter(|name| **name == suite.name).count() > 1 {
            suite.name = suite.path.display().to_string();
        }
    }
    Ok(suites.into_iter().map(Arc::new).collect())
}

#[cfg(test)]
pub fn parse(text: &str) -> Result<Suite, Problems> {
    let api = crate::testing::models();
    let root = yaml::parse("s.yaml", text)?;
    read(
        Path::new("s.yaml"),
        &root,
        Sources {
            api: &api,
            fetcher: &crate::program::Offline,
        },
        &catalog::built_in().unwrap(),
    )
}

/// A folder stands for the YAML files under it, except hidden ones, contracts and those in a program's folder.
fn discover(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Problem> {
    let has_extension = |path: &Path, wanted: &[&str]| {
        path.extension().is_some_and(|found| {
            wanted
                .iter()
                .any(|wanted| found.eq_ignore_ascii_case(wanted))
        })
    };
    let is_program = |folder: &Path| {
        let mut files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        files.any(|file| {
            has_extension(&file.path(), &["tf", "tofu"]) || file.file_name() == "Pulumi.yaml"
        })
    };
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        let walk = walkdir::WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        for entry in walk.filter_entry(|entry| {
            let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0
                || !(hidden || entry.file_type().is_dir() && is_program(entry.path()))
        }) {
            let entry = entry.map_err(|error| {
                Problem::new(format!("cannot read {}: {error}", path.display()))
            })?;
            let is_contract = entry
                .file_name()
                .as_encoded_bytes()
                .ends_with(contract::ENDING.as_bytes());
            if entry.file_type().is_file()
                && !is_contract
                && has_extension(entry.path(), &["yaml", "yml"])
            {
                files.push(entry.into_path());
            }
        }
        if files.len() == before {
            return Err(
                Problem::new(format!("there is no suite under {}", path.display()))
                    .hint("a suite is a file that ends in .yaml or .yml"),
            );
        }
    }
    Ok(files
        .into_iter()
        .unique_by(|file| file.canonicalize().unwrap_or_else(|_| file.clone()))
        .collect())
}

fn read(
    path: &Path,
    root: &Node,
    sources: Sources<'_>,
    built_in: &Catalog,
) -> Result<Suite, Problems> {
    check_format(root)?;
    let fields = schema::fields(root, "a suite", "suite")?;
    let targets = target::file::read(fields.get("targets"), folder_of(path))?;
    let api = api::naming(sources.api.clone(), &targets);
    let reader = Reader::new(
        path,
        Sources {
            api: &api,
            ..sources
        },
        &targets,
    );
    let cases = fields.need("cases")?;
    if cases.list()?.is_empty() {
        let problem = cases.problem("the suite has no case");
        return Err(problem
            .hint("add one, with a `name` and a `terraform` or `pulumi` program")
            .into());
    }
    let mut suite = read_head(path, &fields, &reader, built_in)?;
    let expanded = cases
        .list()?
        .iter()
        .map(|node| contract::expand(node, &reader));
    let (nodes, mut problems): (Vec<_>, Vec<_>) = expanded.partition_result();
    problems.extend(
        nodes
            .iter()
            .flatten()
            .filter_map(|node| add_case(&mut suite, node, &reader).err()),
    );
    if problems.is_empty() {
        Ok(suite)
    } else {
        Err(Problems(problems))
    }
}

fn add_case(suite: &mut Suite, node: &Node, reader: &Reader<'_>) -> Result<(), Problem> {
    let case = case::read(node, reader, &suite.providers)?;
    if !reader.case_names.borrow_mut().insert(case.name.clone()) {
        let problem = node.problem(format!("two cases are named `{}`", case.name));
        return Err(problem.hint("give each its own name"));
    }
    suite.cases.push(Arc::new(case));
    Ok(())
}

/// The suite without its cases.
fn read_head(
    path: &Path,
    keys: &Fields<'_>,
    reader: &Reader<'_>,
    base: &Catalog,
) -> Result<Suite, Problem> {
    let mut catalog = base.clone();
    keys.read("catalog", |node| {
        catalog::extend(&mut catalog, node, reader.api)
    })?;
    let providers = keys
        .read("providers", |node| program::providers(node, reader))?
        .unwrap_or_default();
    let own_types = keys.get("catalog").map(Node::json).unwrap_or_default();
    let name = path
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    Ok(Suite {
        path: path.to_owned(),
        name,
        providers,
        catalog,
        own_types,
        cases: Vec::new(),
    })
}

#[cfg(test)]
mod tests;
