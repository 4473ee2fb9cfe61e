//! Finds suite files and reads them, gathering every case's first mistake.
//!
//! A suite's *head* is all of its keys but `cases`. A *place* is a position in the suite's text, at which a mistake or
//! a step is shown. A *built* suite is made from JSON values, as `explore` makes its suites, and not read from a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Map, Value};
use walkdir::{DirEntry, WalkDir};

use super::model::Suite;
use super::reader::{FORMAT, Reader, Sources, check_format, folder_of};
use super::{case, contract, program};
use crate::api;
use crate::catalog::{self, Catalog};
use crate::model::schema;
use crate::support::yaml::{self, Fields, Listing, Node};
use crate::support::{Problem, Problems};
use crate::target::{self, Target};

/// Reads the suites in these files and folders. Fails with the problems of all of them if any has a mistake.
pub fn load(paths: &[PathBuf], sources: Sources<'_>) -> Result<Vec<Arc<Suite>>, Problems> {
    on_large_stack(|| read_all(paths, sources))
}

/// Runs `read` on a thread with a large stack, since parsers recurse and a program's expressions can be deep. Only the
/// pages in use cost memory.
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

/// Makes a suite from values, and leaves out each case that has a mistake. The caller is to write its text to `path`.
pub fn build(
    path: &Path,
    catalog: &Value,
    cases: &[Value],
    sources: Sources<'_>,
    targets: &[Arc<Target>],
) -> Result<Built, Problems> {
    on_large_stack(|| {
        let api = api::naming(sources.api.clone(), targets);
        let sources = Sources {
            api: &api,
            ..sources
        };
        let reader = Reader::new(path, sources, targets);
        let head = head_of(catalog, targets);
        let built = read_values(path, &head, &cases.iter().collect_vec(), &reader)?;
        if built.accepted.iter().all(Result::is_ok) {
            return Ok(built);
        }

        // Leaving a case out moves the later ones up in the text, so the others are read again to get their places.
        let mut kept = Vec::new();
        for (case, accepted) in cases.iter().zip(&built.accepted) {
            if accepted.is_ok() {
                kept.push(case);
            }
        }
        reader.case_names.borrow_mut().clear();
        Ok(Built {
            accepted: built.accepted,
            ..read_values(path, &head, &kept, &reader)?
        })
    })
}

/// The keys of a built suite that come before its cases.
fn head_of(catalog: &Value, targets: &[Arc<Target>]) -> Map<String, Value> {
    let mut head = Map::new();
    head.insert("format".into(), FORMAT.into());
    let targets = target::file::written(targets);
    if !targets.is_null() {
        head.insert("targets".into(), targets);
    }
    head.insert("catalog".into(), catalog.clone());
    head
}

/// Reads a suite from values. The text has a line for every case, even one that has a mistake.
fn read_values(
    path: &Path,
    head: &Map<String, Value>,
    cases: &[&Value],
    reader: &Reader<'_>,
) -> Result<Built, Problems> {
    let listing = Listing::new(&path.display().to_string(), head, "cases", cases);
    let fields = schema::fields(&listing.head, "a suite", "suite")?;
    let mut suite = read_head(path, &fields, reader, &catalog::built_in()?)?;
    let mut accepted = Vec::new();
    for case in &listing.items {
        accepted.push(add_case(&mut suite, case, reader));
    }
    Ok(Built {
        suite,
        text: listing.text,
        accepted,
    })
}

/// Finds and reads every suite under `paths`, going on after a mistake so that all the problems are reported together.
fn read_all(paths: &[PathBuf], sources: Sources<'_>) -> Result<Vec<Arc<Suite>>, Problems> {
    let mut suites = Vec::new();
    let mut problems = Vec::new();
    let built_in = catalog::built_in()?;
    for path in discover(paths)? {
        match read_file(&path, sources, &built_in) {
            Ok(suite) => suites.push(suite),
            Err(Problems(found)) => problems.extend(found),
        }
    }
    // A mistake inside an anchor shows once for each alias.
    problems.dedup();
    if !problems.is_empty() {
        return Err(Problems(problems));
    }
    // Suites whose files have the same stem go by their paths.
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

/// The suite files that the paths stand for, each once.
fn discover(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Problem> {
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(suites_under(path)?);
        } else {
            files.push(path.clone());
        }
    }
    let identity = |file: &PathBuf| file.canonicalize().unwrap_or_else(|_| file.clone());
    Ok(files.into_iter().unique_by(identity).collect())
}

/// The YAML files under a folder, except hidden ones, contracts and those in a program's folder.
fn suites_under(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    for entry in walk.into_iter().filter_entry(is_searched) {
        let entry = entry
            .map_err(|error| Problem::new(format!("cannot read {}: {error}", folder.display())))?;
        if is_suite(&entry) {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        let problem = Problem::new(format!("there is no suite under {}", folder.display()));
        return Err(problem.hint("a suite is a file that ends in .yaml or .yml"));
    }
    Ok(files)
}

/// Whether the search for suites looks at a file or enters a folder. Hidden entries and programs' folders are skipped.
fn is_searched(entry: &DirEntry) -> bool {
    // The user named the top folder, so it is searched whatever it is.
    if entry.depth() == 0 {
        return true;
    }
    if entry.file_name().as_encoded_bytes().starts_with(b".") {
        return false;
    }
    !entry.file_type().is_dir() || !holds_program(entry.path())
}

fn is_suite(entry: &DirEntry) -> bool {
    let name = entry.file_name().as_encoded_bytes();
    entry.file_type().is_file()
        && !name.ends_with(contract::ENDING.as_bytes())
        && has_extension(entry.path(), &["yaml", "yml"])
}

/// Whether a folder directly contains a Terraform source or a Pulumi project file.
fn holds_program(folder: &Path) -> bool {
    let Ok(files) = std::fs::read_dir(folder) else {
        return false;
    };
    files.flatten().any(|file| {
        has_extension(&file.path(), &["tf", "tofu"]) || file.file_name() == "Pulumi.yaml"
    })
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let Some(own) = path.extension() else {
        return false;
    };
    extensions
        .iter()
        .any(|extension| own.eq_ignore_ascii_case(extension))
}

fn read_file(path: &Path, sources: Sources<'_>, built_in: &Catalog) -> Result<Suite, Problems> {
    read(path, &yaml::read(path)?, sources, built_in)
}

/// Reads one suite from its parsed YAML, and expands its contracts into cases. Fails with the first mistake of each
/// case that has one.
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
    let sources = Sources {
        api: &api,
        ..sources
    };
    let reader = Reader::new(path, sources, &targets);
    let cases = fields.need("cases")?;
    if cases.list()?.is_empty() {
        let problem = cases.problem("the suite has no case");
        return Err(problem
            .hint("add one, with a `name` and a `terraform` or `pulumi` program")
            .into());
    }
    let mut suite = read_head(path, &fields, &reader, built_in)?;
    let mut nodes = Vec::new();
    let mut problems = Vec::new();
    for node in cases.list()? {
        match contract::expand(node, &reader) {
            Ok(expanded) => nodes.extend(expanded),
            Err(problem) => problems.push(problem),
        }
    }
    for node in &nodes {
        if let Err(problem) = add_case(&mut suite, node, &reader) {
            problems.push(problem);
        }
    }
    if problems.is_empty() {
        Ok(suite)
    } else {
        Err(Problems(problems))
    }
}

/// Reads a case and adds it to the suite. A name that another case has is rejected.
fn add_case(suite: &mut Suite, node: &Node, reader: &Reader<'_>) -> Result<(), Problem> {
    let case = case::read(node, reader, &suite.providers)?;
    if !reader.case_names.borrow_mut().insert(case.name.clone()) {
        let problem = node.problem(format!("two cases are named `{}`", case.name));
        return Err(problem.hint("give each its own name"));
    }
    suite.cases.push(Arc::new(case));
    Ok(())
}

/// Reads all of a suite but its cases.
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
