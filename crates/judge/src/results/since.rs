//! Which resource types `explore --since` chose, and why.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::support::counted;

/// How many types a line of a report names. `results.json` has them all.
const MOST_NAMED: usize = 12;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Since {
    /// The revision as the user wrote it.
    pub revision: String,
    /// The types whose own source or tests have changed.
    pub changed: BTreeSet<String>,
    /// The types that only shared code reaches, and that are explored as a sample of such types.
    pub sampled: BTreeSet<String>,
    /// The other types that only shared code reaches.
    pub left_out: BTreeSet<String>,
}

impl Since {
    /// The choice in words, with a line for each group that has a type.
    pub fn lines(&self) -> Vec<String> {
        let changed = format!("changed since {}", self.revision);
        let groups = [
            (changed.as_str(), &self.changed),
            ("reached through shared code, and sampled", &self.sampled),
            ("reached through shared code, and left out", &self.left_out),
        ];
        let mut lines = Vec::new();
        for (heading, types) in groups {
            if types.is_empty() {
                continue;
            }
            let mut line = format!("{heading}: {}", types.iter().take(MOST_NAMED).join(", "));
            if types.len() > MOST_NAMED {
                line += &format!(" and {}", counted(types.len() - MOST_NAMED, "more type"));
            }
            lines.push(line);
        }
        if lines.is_empty() {
            lines.push(format!("no resource type has {changed}"));
        }
        lines
    }
}
