//! What reading any part of a suite needs.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use crate::api::Api;
use crate::model::Language;
use crate::program::Program;
use crate::support::Problem;
use crate::support::yaml::Node;

const FORMAT: u32 = 1;

pub(super) struct Reader<'a> {
    pub api: &'a dyn Api,
    /// Relative paths in the suite start here.
    pub folder: &'a Path,
    /// By language, whether it is a folder, and its path or text, so that cases which share a program read it once.
    pub programs: RefCell<HashMap<(Language, bool, String), Arc<Program>>>,
}

/// The format comes first: a newer one explains keys that this release does not know.
pub(super) fn check_format(root: &Node) -> Result<(), Problem> {
    match root.entries()?.iter().find(|(key, _)| key.key() == "format") {
        Some((_, format)) if format.whole(1)? > FORMAT => Err(format
            .problem(format!("this release reads suite format {FORMAT}"))
            .hint("upgrade stackquake to run this suite")),
        _ => Ok(()),
    }
}
