//! A chaos and conformance harness for infrastructure-as-code providers.
//!
//! The product is the `stackquake` command. This library offers two entry points: [`main`] is that
//! command, and [`test_main`] makes each case of some suites a test for `cargo test`.

mod aws;
mod check;
mod cli;
mod cloud;
mod draft;
mod engine;
mod explore;
mod files;
mod history;
mod libtest;
mod plugin;
mod problem;
mod process;
mod proxy;
mod query;
mod report;
mod run;
mod runtime;
mod spool;
mod suggest;
mod suite;
mod sync;
mod template;
#[cfg(test)]
mod testing;
mod toolchain;
mod version;
mod yaml;

pub use cli::main;
pub use libtest::test_main;
