//! The context that is shared while a suite is read.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::api::Api;
use crate::model::Language;
use crate::program::{Fetcher, Program};
use crate::support::Problem;
use crate::support::yaml::Node;
use crate::target::Target;

pub(super) const FORMAT: u32 = 1;

/// Where a suite's calls are looked up, and where its remote modules come from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub api: &'a Arc<dyn Api>,
    pub fetcher: &'a dyn Fetcher,
}

pub(super) struct Reader<'a> {
    pub api: &'a dyn Api,
    pub fetcher: &'a dyn Fetcher,
    /// Relative paths in the suite start here.
    pub folder: &'a Path,
    pub targets: &'a [Arc<Target>],
    /// The programs that have been read, so that each is read once.
    pub programs: RefCell<HashMap<ProgramSource, Arc<Program>>>,
    pub case_names: RefCell<HashSet<String>>,
    /// The programs are those of a provider's tests. They are public, and may use the files in their package's folder.
    pub is_checkout: bool,
}

/// A program as a suite gives it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ProgramSource {
    pub language: Language,
    pub is_folder: bool,
    /// The path of the folder, or else the program itself.
    pub text: String,
}

/// Gives a problem the place of a node, unless it has a place of its own.
pub(super) fn placed_at(node: &Node, problem: Problem) -> Problem {
    if problem.place.is_some() {
        problem
    } else {
        problem.at(node.place())
    }
}

/// Rejects a newer suite format. Call this first, since such a suite may have keys that are unknown here.
pub(super) fn check_format(root: &Node) -> Result<(), Problem> {
    let entries = root.entries()?;
    let Some((_, format)) = entries.iter().find(|(key, _)| key.key() == "format") else {
        return Ok(());
    };
    if format.whole(1)? > FORMAT {
        let problem = format.problem(format!("this release reads suite format {FORMAT}"));
        return Err(problem.hint("upgrade stackquake to run this suite"));
    }
    Ok(())
}

impl<'a> Reader<'a> {
    pub fn new(
        suite: &'a Path,
        Sources { api, fetcher }: Sources<'a>,
        targets: &'a [Arc<Target>],
    ) -> Self {
        Self {
            api: &**api,
            fetcher,
            folder: folder_of(suite),
            targets,
            programs: RefCell::default(),
            case_names: RefCell::default(),
            is_checkout: false,
        }
    }
}

/// The folder that holds a suite's file, which is `.` for a bare file name.
pub(super) fn folder_of(suite: &Path) -> &Path {
    suite
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
