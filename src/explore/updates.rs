//! Plans a `change` trial for each update that a provider's own test makes from one of its programs to the next.

use std::path::Path;

use stackquake_checkout::Update;

use super::plan::{Part, PlannedTrial};
use super::rank;
use super::scenario::Scenario;
use super::scope::Scope;
use crate::program::{Offline, Program};

/// An update that a maintainer wrote has real values, so it runs before the changes that a trial makes up.
const RANK: u32 = rank::FRUITFUL;

impl Scope<'_> {
    /// The trials of the program's updates, and a line for each update that can have none.
    pub(super) fn update_trials(&self) -> (Vec<PlannedTrial>, Vec<String>) {
        let mut trials = Vec::new();
        let mut left_out = Vec::new();
        // No `change` trial runs in a real account.
        if self.harness.shared.options.cloud.is_real() {
            return (trials, left_out);
        }
        for Update { name, from, to } in &self.found.updates {
            let name = format!("change/{name}");
            if let Some(why) = self.why_unfit(from).or_else(|| self.why_unfit(to)) {
                left_out.push(format!("{name}: {why}"));
                continue;
            }
            trials.push(PlannedTrial {
                name,
                scenario: Scenario::Update { to: to.clone() },
                rank: RANK,
                part: Some(Part {
                    text: from.clone(),
                    addresses: Vec::new(),
                }),
                ..PlannedTrial::default()
            });
        }
        (trials, left_out)
    }

    /// Why one of a test's programs cannot be a trial's, or `None` if it can. Only the explored program has been given
    /// its files, and has been checked for what needs the user's consent.
    fn why_unfit(&self, text: &str) -> Option<&'static str> {
        let package = self.found.package.as_deref().unwrap_or(Path::new("."));
        let Ok(mut program) = Program::inline_hcl(text, package, &Offline) else {
            return Some("one of its programs cannot be read");
        };
        program.adopt_as_test();
        if program.needs_trust.is_some() || program.files.len() > 1 {
            return Some("one of its programs runs a command or needs a file");
        }
        let known = self.subject().program.providers();
        let mut providers = program.providers().keys();
        if !providers.all(|provider| known.contains_key(provider)) {
            return Some("one of its programs needs another provider");
        }
        None
    }
}
