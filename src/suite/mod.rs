//! YAML to validated cases.

mod assertion;
mod calls;
mod case;
mod catalog;
mod contract;
mod fault;
mod handlers;
mod lag;
mod load;
mod model;
mod parallel;
mod program;
mod schema;
pub mod shipped;
mod step;

pub use catalog::{built_in as built_in_catalog, restore as restore_catalog_entry};
pub use load::load;
#[cfg(test)]
pub use load::parse;
pub use model::{
    Assertion, Backend, Case, CloudStep, Comparison, EngineStep, MAIN_STACK, Parallel, ProviderChoice,
    Providers, SETUP_STACK, Step, StepKind, Subject, Suite, Verb, Wait,
};
pub use program::provider_choice;
pub use schema::SCHEMA;
