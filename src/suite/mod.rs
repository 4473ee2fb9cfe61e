//! Reads suite files into validated cases.

mod assertion;
mod case;
pub mod checkout;
mod contract;
mod edit;
mod expect;
mod fault;
mod lag;
mod load;
mod model;
mod parallel;
mod program;
mod reader;
pub mod shipped;
mod step;
mod values;

pub use self::case::{DEFAULT_REGION, DEFAULT_TIMEOUT};
pub use self::load::{Built, build, load};
pub use self::model::{
    Acceptance, Assertion, Case, CloudStep, Comparison, EngineStep, Expectations, MAIN_STACK,
    Obstacle, Parallel, ProviderChoice, Providers, SETUP_STACK, STORED_IDENTITY, StateBackend,
    Step, StepKind, Subject, Suite, Wait,
};
pub use self::program::provider_choice;
pub use self::reader::Sources;

#[cfg(test)]
pub use self::load::parse;
