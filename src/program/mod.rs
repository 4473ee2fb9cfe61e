//! A user's Terraform or Pulumi program, read once and made safe to run.

mod cut;
mod files;
mod hcl;
mod pulumi;
mod subject;
mod terraform;

pub use self::files::{Program, Programs};
pub use self::subject::Subject;
