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
    /// Caches programs by language, whether they are folders, and path or text, so that each is read once.
    pub programs: RefCell<HashMap<(Language, bool, String), Arc<Program>>>,
    pub case_names: RefCell<HashSet<String>>,
}

/// Rejects a newer suite format. Call this first, since such a suite may have keys that are unknown here.
pub(super) fn check_format(root: &Node) -> Result<(), Problem> {
    match root
        .entries()?
        .iter()
        .find(|(key, _)| key.key() == "format")
    {
        Some((_, format)) if format.whole(1)? > FORMAT => Err(format
            .problem(format!("this release reads suite format {FORMAT}"))
            .hint("upgrade stackquake to run this suite")),
        _ => Ok(()),
    }
}

impl<'a> Reader<'a> {
    pub fn new(
        suite: &'a Path,
        Sources { api, fetcher }: Sources<'a>,
        targets: &'a [Arc<Target>],
    ) -> Self {
        let (programs, case_names) = Default::default();
        Self {
            api: &**api,
            fetcher,
            folder: folder_of(suite),
            targets,
            programs,
            case_names,
        }
    }
}

pub(super) fn folder_of(suite: &Path) -> &Path {
    suite
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}
