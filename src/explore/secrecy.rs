//! What of a program and its variables an exploration may write out.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::program::{Program, Swap, secret_texts};
use crate::run::Trace;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Secrecy {
    /// The sources may spell out a secret, so no report quotes them.
    pub sources_may_hold_secret: bool,
    /// A file of the program, or of its update, holds a secret that was not swapped.
    pub files_hold_secret: bool,
    /// The variables whose values hold such a secret.
    pub vars: Vec<String>,
    /// The fault-free runs had made-up values for the sensitive inputs, so a reproduction can have them too.
    #[serde(default)]
    pub is_swapped: bool,
}

impl Secrecy {
    /// Works out whether the programs' files, and which of `vars`, still hold a secret once the sensitive inputs have
    /// the made-up values in `swap`. `trace` is of a fault-free run of the programs with `vars`. If the trace has no
    /// record of secrets, because its case never started, nothing is marked as secret.
    pub fn of(
        trace: &Trace,
        programs: &[&Arc<Program>],
        vars: &Map<String, Value>,
        swap: Swap,
    ) -> Self {
        let Some(secrets) = &trace.secrets else {
            return Self::default();
        };
        let is_swapped = secrets.has_swap();
        // If the run had the real inputs, a reproduction needs them too, so nothing is swapped.
        let swap = if is_swapped { swap } else { Swap::default() };
        let programs = programs
            .iter()
            .map(|program| swap.program(program))
            .collect_vec();
        let any_text = |test: &dyn Fn(&str) -> bool| {
            programs
                .iter()
                .any(|program| program.has_text(test) || test(&program.project.to_string()))
        };
        // A sensitive variable stays secret unless all of its value is made up. Any other variable is secret if its
        // value contains a real secret.
        let is_secret = |name: &str, value: &Value| {
            if programs.iter().any(|program| program.is_sensitive(name)) {
                return swap.wholly_made_up(name, value).is_none();
            }
            secret_texts(value)
                .iter()
                .any(|text| secrets.is_real_one_in(text))
        };
        let secret_vars = vars.iter().filter(|(name, value)| is_secret(name, value));
        Self {
            sources_may_hold_secret: any_text(&|text| !secrets.may_quote(text)),
            files_hold_secret: any_text(&|text| secrets.is_real_one_in(text)),
            vars: secret_vars.map(|(name, _)| name.clone()).collect(),
            is_swapped,
        }
    }

    /// Adds what another run of the same program has shown to be secret.
    pub fn include(&mut self, other: Self) {
        self.sources_may_hold_secret |= other.sources_may_hold_secret;
        self.files_hold_secret |= other.files_hold_secret;
        self.vars.extend(other.vars);
    }
}
