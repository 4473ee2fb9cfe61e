//! YAML to validated cases.

mod assertion;
mod calls;
mod case;
mod catalog;
mod fault;
mod load;
mod model;
mod program;
mod schema;
mod step;

pub use load::load;
#[cfg(test)]
pub use load::parse;
pub use model::{
    Assertion, Case, CloudStep, Comparison, EngineStep, MAIN_STACK, ProviderChoice, Providers, SETUP_STACK,
    Step, StepKind, Subject, Suite, Verb,
};
pub use program::provider_choice;
pub use schema::SCHEMA;
