//! Pulumi, through its stock CLI.

pub mod adapter;
mod driver;
mod events;
mod state;
pub mod types;
mod workspace;

pub use self::driver::Pulumi;
