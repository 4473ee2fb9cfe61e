//! Terraform and OpenTofu, whose commands, JSON output and state are alike in all that is used here.

mod attach;
mod backend;
mod cut;
mod driver;
mod output;
mod program;
mod source;
mod state;
mod workspace;

pub use driver::Terraform;
pub(super) use output::{one_line, panic_in};
