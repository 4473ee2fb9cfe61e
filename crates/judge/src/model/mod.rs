//! Plain types that every layer shares.

pub mod address;
mod canonical;
mod edit;
mod engine;
mod fault;
mod fault_kind;
pub mod filter;
pub mod flat;
mod goroutines;
mod partition;
mod pooled;
mod provider;
pub mod schema;
mod site;
mod state;
pub mod urn;
pub mod variant;
mod version;

pub use self::address::{Address, block_of};
pub use self::canonical::canonical;
pub use self::edit::Edit;
pub use self::engine::{Action, EngineKind, Language, Pending, Reach, StateEdit, Verb};
pub use self::fault::{
    CallPattern, Fault, Kill, LONGEST_HOLD, LagRule, PLUGIN_APPLY, Refusal, Rule, Signal, Span,
    Victim, without_procedure,
};
pub use self::fault_kind::FaultKind;
pub use self::goroutines::Goroutines;
pub use self::partition::Partition;
pub use self::pooled::{argument_values, pooled, pooled_argument};
pub use self::provider::{ProviderAddress, Source, is_package_word};
pub use self::site::Site;
pub use self::state::{Arguments, ObjectId, PendingOperation, Resource, State, provider_of};
pub use self::version::{Constraint, Version};
