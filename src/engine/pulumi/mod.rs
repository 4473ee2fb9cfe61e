//! Pulumi, through its stock CLI.

mod driver;
mod events;
mod program;
mod state;
pub mod types;
mod workspace;

pub use driver::Pulumi;
