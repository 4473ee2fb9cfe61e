//! Judged cases as `results.json` stores them, their ledger, their patterns, and their comparison with a baseline.

mod accept;
mod against;
mod baseline;
mod confirm;
mod coverage;
mod doubts;
mod exploration;
mod gap;
mod ledger;
mod migrate;
mod old_runs;
mod on_aws;
mod patterns;
mod run;
mod saved;
mod since;
mod sites;
mod title;

pub use self::against::BASELINE;
pub use self::baseline::Baseline;
pub use self::doubts::Doubt;
pub use self::exploration::{Budget, Discovery, Exploration, ExploredProgram, REPROS};
pub use self::gap::{Gap, Unit, Why};
pub use self::ledger::{Ledger, State, Untried};
pub use self::old_runs::OldRuns;
pub use self::on_aws::{OnAws, Outcome, Wanted};
pub use self::patterns::{Example, Pattern};
pub use self::run::{CaseResult, FILE, Results};
pub use self::since::Since;
