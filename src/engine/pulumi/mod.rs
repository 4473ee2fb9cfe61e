//! Pulumi, through its stock CLI.

pub mod adapter;
mod arguments;
mod checkpoint;
mod driver;
mod errors;
mod event_pipe;
mod events;
mod properties;
mod provider;
mod saved_plan;
mod state;
mod workspace;

pub use self::driver::Pulumi;
