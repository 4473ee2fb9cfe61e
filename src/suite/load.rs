//! Finds suite files and reads them, gathering every case's first mistake.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::model::Suite;
use super::reader::{Reader, check_format};
use super::{case, contract, program};
use crate::api::Api;
use crate::catalog::{self, Catalog};
use crate::model::schema;
use crate::support::yaml::{self, Node};
use crate::support::{Problem, Problems};

pub fn load(paths: &[PathBuf], api: &dyn Api) -> Result<Vec<Arc<Suite>>, Problems> {
    // Parsers recurse, and a program's expressions can be deep. Only the pages in use cost memory.
    let reader = std::thread::Builder::new().stack_size(512 << 20);
    let loaded =
        std::thread::scope(|scope| reader.spawn_scoped(scope, || read_all(paths, api)).ok()?.join().ok());
    loaded.unwrap_or_else(|| Err(Problems(vec![Problem::new("reading the suites failed")])))
}

fn read_all(paths: &[PathBuf], api: &dyn Api) -> Result<Vec<Arc<Suite>>, Problems> {
    let (mut suites, mut problems) = (Vec::new(), Vec::new());
    let built_in = catalog::built_in().map_err(|problem| Problems(vec![problem]))?;
    for path in discover(paths).map_err(|problem| Problems(vec![problem]))? {
        match yaml::read(&path)
            .map_err(|problem| vec![problem])
            .and_then(|root| read(&path, &root, api, &built_in))
        {
            Ok(suite) => suites.push(suite),
            Err(found) => problems.extend(found),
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
    let root = yaml::parse("s.yaml", text).map_err(|problem| Problems(vec![problem]))?;
    read(Path::new("s.yaml"), &root, &*api, &catalog::built_in().unwrap()).map_err(Problems)
}

/// A folder stands for the YAML files under it, except hidden ones, contracts and those in a program's folder.
fn discover(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Problem> {
    let has_extension = |path: &Path, wanted: &[&str]| {
        path.extension().is_some_and(|found| wanted.iter().any(|wanted| found.eq_ignore_ascii_case(wanted)))
    };
    let is_program = |folder: &Path| {
        let mut files = std::fs::read_dir(folder).into_iter().flatten().flatten();
        files.any(|file| has_extension(&file.path(), &["tf", "tofu"]) || file.file_name() == "Pulumi.yaml")
    };
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        let walk = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| {
            let hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            entry.depth() == 0 || !(hidden || entry.file_type().is_dir() && is_program(entry.path()))
        }) {
            let entry =
                entry.map_err(|error| Problem::new(format!("cannot read {}: {error}", path.display())))?;
            let is_contract = entry.file_name().as_encoded_bytes().ends_with(contract::ENDING.as_bytes());
            if entry.file_type().is_file() && !is_contract && has_extension(entry.path(), &["yaml", "yml"]) {
                files.push(entry.into_path());
            }
        }
        if files.len() == before {
            return Err(Problem::new(format!("there is no suite under {}", path.display()))
                .hint("a suite is a file that ends in .yaml or .yml"));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    Ok(files)
}

fn read(path: &Path, root: &Node, api: &dyn Api, built_in: &Catalog) -> Result<Suite, Vec<Problem>> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let reader = Reader { api, folder, programs: Default::default() };
    let (mut suite, cases) = read_head(path, root, &reader, built_in).map_err(|problem| vec![problem])?;
    let mut problems = Vec::new();
    let expanded =
        cases.iter().map(|node| contract::expand(node, &reader).map_err(|problem| problems.push(problem)));
    for node in &expanded.flatten().flatten().collect::<Vec<_>>() {
        match case::read(node, &reader, &suite.providers) {
            Ok(case) if suite.cases.iter().any(|other| other.name == case.name) => problems.push(
                node.problem(format!("two cases are named `{}`", case.name)).hint("give each its own name"),
            ),
            Ok(case) => suite.cases.push(Arc::new(case)),
            Err(problem) => problems.push(problem),
        }
    }
    if problems.is_empty() { Ok(suite) } else { Err(problems) }
}

fn read_head<'a>(
    path: &Path,
    root: &'a Node,
    reader: &Reader<'_>,
    built_in: &Catalog,
) -> Result<(Suite, &'a [Node]), Problem> {
    check_format(root)?;
    let fields = schema::fields(root, "a suite", "suite")?;
    let cases = fields.need("cases")?;
    if cases.list()?.is_empty() {
        return Err(cases
            .problem("the suite has no case")
            .hint("add one, with a `name` and a `terraform` or `pulumi` program"));
    }
    let mut catalog = built_in.clone();
    fields.read("catalog", |node| catalog::extend(&mut catalog, node, reader.api))?;
    let suite = Suite {
        path: path.to_owned(),
        name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
        providers: fields.read("providers", |node| program::providers(node, reader))?.unwrap_or_default(),
        catalog,
        cases: Vec::new(),
    };
    Ok((suite, cases.list()?))
}

#[cfg(test)]
mod tests;
