//! The local sandbox: moto, patches to its responses, and the services that it lacks.
//!
//! The patches and services work on calls, outside moto, so they also hold for an emulator that the user started.

mod backend;
mod cloud_control;
mod describe_type;
mod desired_state;
mod endpoint;
mod failure;
mod filters;
mod functions;
mod generated;
mod google;
mod handlers;
mod kept;
mod link;
mod modelled;
mod moto;
mod patches;
mod pool;
mod property_paths;
mod references;
mod refusals;
mod repeats;
mod resource_type;
mod schema_check;
mod seeded;
mod serve;
mod services;
mod stacks;
mod statuses;
mod template;
#[cfg(test)]
mod tests;
mod type_schema;

pub use self::backend::Sandbox;
pub use self::endpoint::Endpoint;
pub use self::google::GoogleCloud;
pub use self::pool::EmulatorPool;
pub use self::serve::serve_account;

#[cfg(test)]
pub use self::moto::Moto;
