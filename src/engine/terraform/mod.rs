//! Terraform and OpenTofu, whose commands, JSON output and state are alike in all that is used here.

mod arguments;
mod attach;
mod backend;
mod driver;
mod output;
mod plan;
mod state;
mod workspace;

pub use self::driver::Terraform;
pub use self::output::panic_in;
