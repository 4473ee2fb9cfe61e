//! A user's Terraform or Pulumi program, read once and made safe to run.

mod cut;
mod files;
mod go;
mod hcl;
mod outside;
mod provider_tests;
mod pulumi;
mod remote;
mod subject;
mod terraform;
pub mod var_file;

pub use self::files::{Program, Programs};
pub use self::provider_tests::ProviderTests;
pub use self::remote::{Download, Fetcher};
pub use self::subject::Subject;

#[cfg(test)]
pub use self::remote::Offline;
