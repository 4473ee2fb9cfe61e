//! A chaos and conformance harness for infrastructure-as-code providers.
//!
//! The product is the `stackquake` command. This library offers two entry points: [`main`] is that
//! command, and [`test_main`] makes each case of some suites a test for `cargo test`.

mod api;
mod backend;
mod catalog;
mod check;
mod cli;
mod clock;
mod draft;
mod engine;
mod explore;
mod history;
mod model;
mod observe;
mod plugin;
mod program;
mod proxy;
mod report;
mod results;
mod run;
mod suite;
mod support;
#[cfg(test)]
mod testing;
mod toolchain;

pub use cli::{main, test_main};
