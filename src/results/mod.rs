//! Judged cases as `results.json` stores them, their patterns, and their comparison with a baseline.

mod accept;
mod against;
mod baseline;
mod confirm;
mod coverage;
mod migrate;
mod on_aws;
mod patterns;
mod run;
mod saved;

pub use self::against::BASELINE;
pub use self::baseline::Baseline;
pub use self::on_aws::{OnAws, Outcome, Wanted};
pub use self::patterns::Pattern;
pub use self::run::{CaseResult, Discovery, Exploration, FILE, REPROS, Results};
