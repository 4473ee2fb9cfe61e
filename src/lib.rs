//! A chaos and conformance harness for infrastructure-as-code providers.
//!
//! The product is the `stackquake` command. This library offers two entry points: [`main`] is that
//! command, and [`test_main`] makes each case of some suites a test for `cargo test`.

mod api;
mod backend;
mod catalog;
mod cli;
mod clock;
mod draft;
mod engine;
mod explore;
mod learn;
mod observe;
mod plugin;
mod program;
mod proxy;
mod record;
mod report;
mod run;
mod saved;
mod suite;
mod support;
mod target;
#[cfg(test)]
mod testing;

use stackquake_judge::{check, history, model, results, vocabulary};
use stackquake_tools as toolchain;

pub use cli::{main, test_main};
